package tablefunc

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/gadwall-db/gadwall/tablefunc/internal/intent"
)

// A request is one SQL statement to run.
type request struct {
	intent.Statement
	args   []driver.NamedValue
	shared *sync.Map // may be nil
	// rebindable says that binding it has no effect, and that a failure to bind ends no transaction.
	rebindable bool
}

// A driverCall gives a statement to DuckDB. The driver records its context, which is how
// callbacks find the statement.
type driverCall[T any] func(ctx context.Context, text string, args []driver.NamedValue) (T, error)

// maxRuns bounds the runs of a statement whose sources ask for a [Rebind] one after another.
const maxRuns = 64

// run is the way of every statement: it is checked, fitted to our functions, and given to
// DuckDB, once more for each function that asks.
func run[T any](ctx context.Context, c *conn, r request, call driverCall[T]) (result T, err error) {
	if err := c.checkDefinition(r.Statement); err != nil {
		return result, err
	}
	m := &memory{does: r.Statement, shared: r.shared}
	origin := c.prepared[r.Executes]
	if origin != nil {
		m.does, m.shared = origin.Statement, cloned(origin.shared)
	} else if m.shared == nil {
		m.shared = new(sync.Map)
	}
	m.copy = m.does.Copy()
	m.irreversible.Store(c.inTransaction || c.copiesToPipe(m.does, r.args))
	if c.inTransaction { // which a refusal would end
		m.shared.Store(copiesAllowed{}, true)
	}
	defer func() {
		c.inTransaction = r.Begins("begin", "start") && err == nil || c.inTransaction && !r.Begins("commit", "end", "rollback", "abort")
	}()
	given := len(r.args) // one more means that a pipe has been read
	cleanUp, err := c.takePipes(ctx, &r, m)
	defer cleanUp()
	if err != nil {
		return result, err
	}
	r.rebindable = r.shared == nil && r.Runs() && !c.inTransaction && !pivots(r.Statement) && len(r.args) == given
	var reasons []string
	for {
		s := c.newStatement(ctx, m)
		result, err = attempt(ctx, c, s, r, call)
		switch {
		case err == nil && r.Prepares != "":
			c.prepared[r.Prepares] = &prepared{r.Statement, m.shared}
			return result, nil
		case err != nil && strings.Contains(err.Error(), errNoCopy.Error()) && !s.allowsCopies() && len(r.args) == given:
			m.shared.Store(copiesAllowed{}, true)
		case err == nil || !s.wantsRerun() || slices.Contains(reasons, err.Error()) || len(reasons) == maxRuns:
			return result, err
		}
		if reasons = append(reasons, err.Error()); origin != nil {
			if _, again := run(ctx, c, request{Statement: origin.Statement, shared: m.shared}, c.Conn.ExecContext); again != nil {
				return result, err
			}
		}
	}
}

func attempt[T any](ctx context.Context, c *conn, s *statement, r request, call driverCall[T]) (result T, err error) {
	text, restore := s.connector.db.hideTarget(r.Statement)
	within := context.WithValue(ctx, statementKey{}, s)
	if err = c.study(within, s, r); err == nil {
		s.fields.mayAsk = r.rebindable
		result, err = call(within, text, r.args)
	}
	if err != nil && s.fields.asked && !s.scanning.Load() {
		s.fields.explain(&Query{SQL: text, ctx: within, conn: c, statement: s, args: r.args})
		result, err = call(within, text, r.args)
	}
	if err != nil {
		err = s.explain(ctx, err, r.Text, restore)
	}
	if closing := errors.Join(s.settle(err == nil), s.end()); err == nil && closing != nil {
		if rows, ok := any(result).(io.Closer); ok {
			_ = rows.Close() // nobody else will get them
		}
		return result, closing
	}
	return result, err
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
