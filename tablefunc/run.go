package tablefunc

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/gadwall-db/gadwall/internal/files"
	"github.com/gadwall-db/gadwall/tablefunc/internal/intent"
	"github.com/gadwall-db/gadwall/tablefunc/internal/pushdown"
	"github.com/gadwall-db/gadwall/tablefunc/internal/reach"
)

// A request is one SQL statement to run.
type request struct {
	intent.Statement
	args   []driver.NamedValue
	shared *sync.Map // what the binds of a prepared statement have left, or nil
	// onlyBinds says that database/sql prepares it.
	onlyBinds bool
	// rebindable says that binding it has no effect, and that a failure to bind ends no transaction.
	rebindable bool
	// streams says that DuckDB reads a pipe of it as that comes.
	streams bool
	// write is the user's statement, if this one stands for a write to a Catalog.
	write *remoteWrite
	// missed is why the table that it writes is no remote one, or nil.
	missed *miss
}

// A driverCall gives a statement to DuckDB. The driver records its context, which is how
// callbacks find the statement.
type driverCall[T any] func(ctx context.Context, text string, args []driver.NamedValue) (T, error)

// maxRuns bounds the runs of a statement whose sources ask for a [Rebind] one after another.
const maxRuns = 64

// run is the way of every statement: it is checked, sent to a server if it is one's business,
// fitted to our functions, and given to DuckDB.
func run[T any](ctx context.Context, c *conn, r request, call driverCall[T]) (result T, err error) {
	if err := c.checkDefinition(r.Statement); err != nil {
		return result, err
	}
	if r.onlyBinds {
		return runInEngine(ctx, c, r, call)
	}
	defer c.noteDefinitions(r.Statement)
	if commit, ends := c.endsParticipant(r.Statement); ends {
		return finish(ctx, c, r, commit, call)
	}
	w, err := c.remoteWrite(ctx, &r)
	if err == nil && w == nil {
		result, err = runInEngine(ctx, c, r, call)
		c.followTransaction(r.Statement, err)
		return result, err
	}
	if err == nil {
		result, err = runRemotely(ctx, w, call)
	}
	if err != nil {
		c.abort()
	}
	return result, err
}

// runInEngine is the rest of the way, for a statement that DuckDB can run.
func runInEngine[T any](ctx context.Context, c *conn, r request, call driverCall[T]) (result T, err error) {
	ctx, endTask := files.Task(ctx)
	defer func() { endTask(err != nil) }()
	origin, err := c.originOf(ctx, &r)
	if err != nil {
		return result, err
	}
	m := c.newMemory(r, origin)
	if err := c.connector.db.checkFileTarget(m.copy); err != nil {
		c.abort()
		return result, err
	}
	if err := c.fitFiles(ctx, &r, m); err != nil {
		c.abort()
		return result, err
	}
	defer m.fitted.Close()
	if err := c.holdOrder(r); err != nil {
		return result, err
	}
	defer c.releaseOrder()
	r.rebindable = r.shared == nil && r.Runs() && c.transaction == nil && !r.Pivots() && !r.streams
	if result, err = runUntilSettled(ctx, c, r, m, origin, call); err == nil && r.Prepares != "" {
		c.prepared[r.Prepares] = &request{Statement: r.Statement, shared: m.shared}
	}
	return result, err
}

// originOf returns the PREPARE whose plan an EXECUTE uses, or nil. If that plan will not do, r
// becomes the whole statement: a pipe or a URL among its arguments must be seen, and so must types that have changed.
// And without arguments DuckDB would not bind it again, as pushdown needs.
func (c *conn) originOf(ctx context.Context, r *request) (*request, error) {
	origin := c.prepared[r.Executes]
	if origin == nil || !r.Begins("execute") {
		return origin, nil
	}
	switch whole := origin.ExecutedBy(r.Statement); {
	case reach.Find(c, whole, r.args).Any(), origin.reliesOnTypes() && c.spellsOut(r.Statement), wantsPlan(origin.shared) && len(r.Code) <= 4:
		r.Statement = whole
		return nil, nil
	case origin.reliesOnTypes():
		_, err := run(ctx, c, request{Statement: origin.Statement}, c.Conn.ExecContext)
		return c.prepared[r.Executes], err
	}
	return origin, nil
}

// spellsOut reports whether an EXECUTE means the same with its arguments written into the prepared
// text. There a volatile one would be worked out for each row, and another may rename a column.
func (c *conn) spellsOut(execute intent.Statement) bool {
	origin := c.prepared[execute.Executes]
	args := execute.Code.From(execute.Code.Index("execute") + 2)
	return origin != nil && pushdown.IsSteady(args) && !origin.NamesByParameter()
}

// fitFiles makes r read each pipe only once, and reach remote files.
func (c *conn) fitFiles(ctx context.Context, r *request, m *memory) (err error) {
	needs := reach.Find(c, r.Statement, r.args)
	if !needs.Any() {
		return nil
	}
	if m.fitted, err = reach.Fit(ctx, c, r.Statement, r.args, needs); m.fitted == nil {
		return err
	}
	if r.Statement, r.args, r.streams = m.fitted.Statement, m.fitted.Args, m.fitted.Streams; r.streams {
		m.irreversible.Store(true)
	}
	ctx = context.WithValue(ctx, observerKey{}, observerOf(ctx).or(c.connector.observer))
	for _, warning := range m.fitted.Warnings {
		Notify(ctx, Notice{Function: "files", Text: warning})
	}
	return nil
}

// runUntilSettled makes one attempt, and another for each function that asks.
func runUntilSettled[T any](ctx context.Context, c *conn, r request, m *memory, origin *request, call driverCall[T]) (T, error) {
	for reasons := []string(nil); ; {
		s := c.newStatement(ctx, m)
		s.names.missed.Store(r.missed)
		result, err := attempt(ctx, c, s, r, call)
		switch {
		case err != nil && strings.Contains(err.Error(), errNoCopy.Error()) && !s.allowsCopies() && !r.streams:
			m.shared.Store(copiesAllowed{}, true)
		case err == nil || !s.wantsRerun() || slices.Contains(reasons, err.Error()) && !metTwoCatalogs(err) || len(reasons) == maxRuns:
			return result, err
		}
		if reasons = append(reasons, err.Error()); origin != nil {
			if _, again := run(ctx, c, request{Statement: origin.Statement, shared: m.shared}, c.Conn.ExecContext); again != nil {
				return result, err
			}
		}
	}
}

func (c *conn) newMemory(r request, origin *request) *memory {
	m := &memory{does: r.Statement, shared: cmp.Or(r.shared, new(sync.Map)), planned: r.shared != nil || origin != nil, write: r.write}
	if origin != nil {
		m.does, m.shared = origin.Statement, cloned(origin.shared)
	}
	m.copy, m.givenFraction = m.does.Copy(), r.givesFraction()
	if c.transaction != nil { // which a refusal would end
		m.shared.Store(copiesAllowed{}, true)
	}
	// To evaluate a server's URL would put that in a profile.
	toFile := m.copy != nil && c.connector.db.formatOf(m.copy).Target != Server
	m.irreversible.Store(c.transaction != nil || toFile && reach.IsPipe(c, m.does, m.copy.Target, r.args))
	return m
}

// attempt is one run of a statement.
func attempt[T any](ctx context.Context, c *conn, s *statement, r request, call driverCall[T]) (result T, err error) {
	if report := observerOf(s.ctx).Progress; report != nil {
		defer s.watch(c.inside.Handle, report)()
	}
	succeeded := false // also if the caller of Stream panics
	defer func() {
		if closing := errors.Join(s.settle(succeeded), s.end()); succeeded && closing != nil {
			succeeded, result, err = false, discard(result), closing
		}
		if succeeded {
			result = recounted(result, s.count)
		} else if s.enlisted.Load() || errors.As(err, new(*loss)) {
			c.abort()
		}
	}()
	db := c.connector.db
	within := context.WithValue(ctx, statementKey{}, s)
	if r, err = c.browse(within, s, r); err != nil {
		return result, s.explain(ctx, err, s.does)
	}
	if r.ChangesCatalogs() {
		defer c.session(s).holdCatalogs()()
	}
	s.hidesQuery = db.remembers.Load() && c.hidesQuery(within, s)
	given := db.given(r.Statement)
	if err = c.study(within, s, r); err == nil {
		result, err = callPlanned(within, c, s, r, &given, call)
	}
	if succeeded = err == nil; !succeeded {
		err = s.explain(ctx, err, given)
		c.lookAgain(ctx, s, err)
	}
	return result, err
}

// given returns the statement that DuckDB is given for s.
func (db *database) given(s intent.Statement) intent.Statement {
	return db.vault.Hide(db.moveTarget(s), db, db.finder())
}

// discard closes a result that nobody will get, and returns none.
func discard[T any](result T) (none T) {
	if rows, ok := any(result).(io.Closer); ok {
		_ = rows.Close() // there is an error to report already
	}
	return none
}

func cloned(m *sync.Map) *sync.Map {
	clone := new(sync.Map)
	for key, value := range m.Range {
		clone.Store(key, value)
	}
	return clone
}

// Rebind wraps the error of a scan that has found its Plan too narrow, as when a sample has
// missed a field. The statement is then bound and run again, where nobody could tell: no
// row has reached the user, a server or a pipe, and no transaction is open. Elsewhere err is
// the statement's error, so it should name the cure.
//
// The next Bind finds what the scan has left in [Shared].
func Rebind(err error) error { return &rebindError{err} }

var errRebind = errors.New("the statement must be bound again")

type rebindError struct{ error }

func (e *rebindError) Unwrap() []error { return []error{e.error, errRebind} }
