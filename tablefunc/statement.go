package tablefunc

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/duckdb/duckdb-go/v2"
	"github.com/duckdb/duckdb-go/v2/mapping"
	"github.com/tidwall/gjson"

	"github.com/gadwall-db/gadwall/tablefunc/internal/intent"
	"github.com/gadwall-db/gadwall/tablefunc/internal/reach"
)

// A Statement is what a function can know of the SQL statement that calls it.
type Statement struct {
	// TimeZone is the session's. It is [time.UTC] for each name of that zone, and nil for a
	// zone that Go does not know. An extension sees only the database's default.
	TimeZone *time.Location
	// Stores says that the rows go into a table or a file, as by INSERT, CREATE TABLE AS or
	// COPY. It is false where that cannot be known: in an extension, and after [Register].
	Stores bool
	// Repeatable says that the statement stores its rows where a [Rebind] can take them back.
	Repeatable bool
	// Star says that the statement selects columns without naming them, as * EXCLUDE (a) does,
	// so that it may mean columns which a Plan lacks. It is false where Stores cannot be known.
	Star bool
	// Known says that the database is from [Open], so that statements can be told apart.
	Known bool
	// Reruns says that a [Rebind] would, as things stand, run the statement again.
	Reruns bool
	// Format is that of a COPY, in lower case.
	Format string
	// InTransaction says that BEGIN has opened one, so that a write should [Enlist]. It is
	// false where Stores cannot be known.
	InTransaction bool
}

// StatementOf describes the statement that a callback's context came from.
func StatementOf(ctx context.Context) Statement {
	c, ok := ctx.Value(callKey{}).(*call)
	if !ok {
		return Statement{TimeZone: time.UTC}
	}
	s := Statement{TimeZone: c.db.timeZone(c.caller), Stores: c.statement.does.Stores(), Star: c.statement.does.Star()}
	s.Known = c.statement.connector != nil
	s.Reruns = s.Known && !c.statement.irreversible.Load()
	s.InTransaction = c.statement.transaction != nil
	if c.statement.copy != nil {
		s.Format = c.statement.copy.Format
	}
	s.Repeatable = s.Stores && c.db.formatOf(c.statement.copy).Target != Server && !c.statement.irreversible.Load() && !c.statement.does.Mentions("returning")
	return s
}

// A memory is what lasts from one run of a statement to the next.
type memory struct {
	// does is the statement, or for EXECUTE the one that was prepared.
	does   intent.Statement
	copy   *intent.Copy
	shared *sync.Map
	// planned says that it was prepared earlier.
	planned bool
	// givenFraction says that it was given one as an argument.
	givenFraction bool
	write         *remoteWrite   // that it stands for, or nil
	fitted        *reach.Fitting // nil unless DuckDB needs help to reach its files
	// irreversible is set once another run would show.
	irreversible atomic.Bool
	// said maps each Notice to the run that first gave it.
	said sync.Map
}

// A statement is what the calls made for one run of an SQL statement share.
type statement struct {
	*memory
	ctx       context.Context
	stop      context.CancelCauseFunc
	connector *connector // nil unless the database is from Open
	rows      atomic.Int64
	scanning  atomic.Bool
	recast    func(*Plan) *Plan         // may be nil
	plans     sync.Map                  // has the *Plan of each function and its arguments, or the error that a catalog met
	failure   atomic.Pointer[callError] // the last
	loss      atomic.Pointer[loss]      // that has not been told yet
	recorder  recorder
	target    atomic.Pointer[copyTarget] // that the statement commits and closes
	count     *int64                     // that its Sink has given, or nil
	bindings  sync.Map                   // has each *binding that DuckDB holds
	names     remoteNames

	hidesQuery bool // is false until the database remembers types

	transaction  *transaction // nil outside BEGIN
	followsWrite bool         // the transaction had a participant when the statement began
	enlisted     atomic.Bool  // the statement has written through that

	mayPlan    bool         // see errPlanFirst
	planner    *planner     // nil unless it has been planned
	asksFields atomic.Bool  // one of its Plans does
	explained  gjson.Result // for that Plan

	holding sync.Mutex
	held    map[any]io.Closer
}

type statementKey struct{}

// statementIn returns the statement whose context a driverCall has been given.
func statementIn(ctx context.Context) *statement { return ctx.Value(statementKey{}).(*statement) }

func (c *conn) newStatement(ctx context.Context, m *memory) *statement {
	s := &statement{memory: m, connector: c.connector, held: map[any]io.Closer{}}
	if c.connector.inner != nil { // else its COMMIT may pass us by
		s.transaction, s.followsWrite = c.transaction, c.transaction.enlisted() != nil
	}
	s.ctx, s.stop = context.WithCancelCause(context.WithValue(ctx, observerKey{}, observerOf(ctx).or(c.connector.observer)))
	return s
}

func (s *statement) end() (err error) {
	s.stop(nil)
	s.recorder.close()
	s.loss.Swap(tooLate).warn()
	for _, resource := range s.held {
		err = errors.Join(err, resource.Close())
	}
	return err
}

func (s *statement) wantsRerun() bool {
	failed := s.failure.Load()
	return s.connector != nil && failed != nil && errors.Is(failed, errRebind) && !s.irreversible.Load()
}

// admits reports whether the user should hear n: not twice, and not from a run that is void.
func (s *statement) admits(n Notice) bool {
	if s.wantsRerun() {
		return false
	}
	first, _ := s.said.LoadOrStore(n, s)
	return first == s
}

// A queryError is DuckDB's error without passwords, joined to the Go error or the
// cancellation behind it.
type queryError struct {
	message string
	causes  []error
}

func (e *queryError) Error() string   { return e.message }
func (e *queryError) Unwrap() []error { return e.causes }

// explain returns the driver's error about the query that it was given, as the user should see it.
func (s *statement) explain(ctx context.Context, err error, given intent.Statement) error {
	var engine *duckdb.Error
	if !errors.As(err, &engine) || engine.Msg == "" { // as for an argument that the driver cannot bind
		return err
	}
	message, written := given.Restore(engine.Msg)
	message = reach.WithCure(s.fitted.Reword(message))
	if w := s.write; w != nil && w.copy != nil {
		message = w.copy.Reword(message, w.label())
	}
	if !strings.Contains(written, nowhere) {
		message = strings.ReplaceAll(message, nowhere, "")
	}
	engine.Msg = s.connector.db.withCure(s.connector.db.finder().Message(s.withMiss(message), written))
	explained := &queryError{engine.Msg, []error{engine}}
	if ctx.Err() != nil {
		explained.message, explained.causes = context.Cause(ctx).Error(), append(explained.causes, ctx.Err(), context.Cause(ctx))
	}
	if failed := s.failure.Load(); failed != nil && strings.Contains(engine.Msg, failed.function+": ") {
		explained.causes = append(explained.causes, failed)
	}
	return explained
}

// watch reports the statement's progress until the function it returns is called.
func (s *statement) watch(conn mapping.Connection, report func(Progress)) (stop func()) {
	const period = 100 * time.Millisecond
	return repeat(time.After(period), period, func() {
		progress := mapping.QueryProgress(conn)
		percent, _, _ := mapping.QueryProgressTypeMembers(&progress)
		report(Progress{Rows: s.rows.Load(), Done: max(0, percent/100)})
	})
}

// repeat calls do when start says so, and after each period from then on, until stop has returned.
func repeat[T any](start <-chan T, period time.Duration, do func()) (stop func()) {
	stopped := make(chan struct{})
	var repeater sync.WaitGroup
	repeater.Go(func() {
		for again := (<-chan time.Time)(nil); ; start, again = nil, time.After(period) {
			select {
			case <-stopped:
				return
			case <-start:
			case <-again:
			}
			do()
		}
	})
	return func() {
		close(stopped)
		repeater.Wait()
	}
}

// Shared returns a map that the calls of one statement have in common, so that a
// Format can learn what a Table has bound. It lasts through a [Rebind], and each execution
// of a prepared statement starts with a copy of what the binds have put in it. Keys should
// be of a type of the caller's own.
func Shared(ctx context.Context) *sync.Map {
	if c, ok := ctx.Value(callKey{}).(*call); ok {
		return c.statement.shared
	}
	return new(sync.Map)
}

// Hold returns the resource that this run of the statement has under key, opening it if there
// is none, so that two scans can write one file. The resource is closed when the statement ends,
// or where that moment is not known, when the bind or the scan does: in an extension, and after
// [Register].
func Hold[T io.Closer](ctx context.Context, key any, open func() (T, error)) (resource T, err error) {
	s := callOf(ctx).statement
	s.holding.Lock()
	defer s.holding.Unlock()
	resource, ok := s.held[key].(T)
	if !ok {
		if resource, err = open(); err == nil {
			s.held[key] = resource
		}
	}
	return resource, err
}
