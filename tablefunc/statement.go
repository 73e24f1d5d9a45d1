package tablefunc

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/duckdb/duckdb-go/v2"
	"github.com/duckdb/duckdb-go/v2/mapping"
)

// A statement is what the calls made for one SQL statement share.
type statement struct {
	ctx       context.Context
	stop      context.CancelCauseFunc
	connector *connector // nil unless the database is from Open
	rows      atomic.Int64
	shared    sync.Map

	mu      sync.Mutex
	plans   map[string]*Plan
	failure error
}

type statementKey struct{}

// plan returns the statement's plan for key, making it if there is none.
func (s *statement) plan(key string, bind func() (*Plan, error)) (*Plan, error) {
	s.mu.Lock()
	plan := s.plans[key]
	s.mu.Unlock()
	if plan != nil {
		return plan, nil
	}
	plan, err := bind()
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.plans != nil {
		s.plans[key] = plan
	}
	return plan, nil
}

// forgetPlans runs when binding is over. The same query text may hold a further
// statement, which must see the source as it is by then.
func (s *statement) forgetPlans() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.plans)
}

func (s *statement) record(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.failure = err
	}
}

// A queryError is DuckDB's error without passwords, joined to the Go error or the
// cancellation behind it.
type queryError struct {
	message string
	causes  []error
}

func (e *queryError) Error() string   { return e.message }
func (e *queryError) Unwrap() []error { return e.causes }

// explain returns the driver's error about query as the user should see it.
func (s *statement) explain(ctx context.Context, err error, query string) error {
	var engine *duckdb.Error
	if !errors.As(err, &engine) {
		return err
	}
	engine.Msg = s.connector.db.finder().Message(engine.Msg, query)
	explained := &queryError{engine.Msg, []error{engine}}
	if ctx.Err() != nil {
		explained.message, explained.causes = context.Cause(ctx).Error(), append(explained.causes, ctx.Err(), context.Cause(ctx))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var failed *callError
	if errors.As(s.failure, &failed) && strings.Contains(engine.Msg, failed.function+": ") {
		explained.causes = append(explained.causes, s.failure)
	}
	return explained
}

// watch reports the statement's progress until the function it returns is called.
func (s *statement) watch(conn mapping.Connection, report func(Progress)) (stop func()) {
	done := make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() {
		ticker := time.NewTicker(100 * time.Millisecond)
		defer ticker.Stop()
		for {
			select {
			case <-done:
				return
			case <-ticker.C:
				progress := mapping.QueryProgress(conn)
				percent, _, _ := mapping.QueryProgressTypeMembers(&progress)
				report(Progress{Rows: s.rows.Load(), Done: max(0, percent/100)})
			}
		}
	})
	return func() {
		close(done)
		watcher.Wait()
	}
}

// Shared returns a map that the calls of one statement have in common, so that a
// Format can learn what a Table has bound. Statements that are sent as one text may
// share it too. Keys should be of a type of the caller's own.
func Shared(ctx context.Context) *sync.Map {
	if c, ok := ctx.Value(callKey{}).(*call); ok {
		return &c.statement.shared
	}
	return new(sync.Map)
}

// Exec runs SQL from within a function's scan, on another connection to the same
// database and outside the caller's transaction. The database must be from [Open],
// or have loaded the function as an extension.
func Exec(ctx context.Context, query string) error {
	c, ok := ctx.Value(callKey{}).(*call)
	if !ok {
		return errors.New("tablefunc.Exec needs the context of a callback")
	}
	if c.db.host != nil {
		// Once the scan has closed, the database may be gone.
		if err := ctx.Err(); err != nil {
			return err
		}
		_, err := c.db.askHost(query)
		return err
	}
	if c.statement.connector == nil {
		return errors.New("this needs a database that Gadwall opened")
	}
	conn, err := c.statement.connector.connect(ctx)
	if err != nil {
		return err
	}
	_, err = conn.ExecContext(ctx, query, nil)
	return errors.Join(err, conn.Close())
}
