package tablefunc

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/gadwall-db/gadwall/tablefunc/internal/capi"
)

// A conn is go-duckdb's connection, with each query made a statement.
type conn struct {
	*duckdb.Conn
	inside    capi.Conn
	connector *connector
}

// Unwrap returns the connection that go-duckdb's own functions expect.
func (c *conn) Unwrap() *duckdb.Conn { return c.Conn }

// within runs a query's work with a context that carries its statement. The driver
// records that context, which is how callbacks find it.
func within[T any](ctx context.Context, c *conn, query string, work func(context.Context) (T, error)) (T, error) {
	s := &statement{connector: c.connector, plans: map[string]*Plan{}}
	observer := observerOf(ctx).or(c.connector.observer)
	s.ctx, s.stop = context.WithCancelCause(context.WithValue(ctx, observerKey{}, observer))
	defer s.stop(nil)
	if observer.Progress != nil {
		defer s.watch(c.inside.Handle, observer.Progress)()
	}
	result, err := work(context.WithValue(ctx, statementKey{}, s))
	if err != nil {
		err = s.explain(ctx, err, query)
	}
	return result, err
}

func (c *conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	return within(ctx, c, query, func(ctx context.Context) (driver.Result, error) { return c.Conn.ExecContext(ctx, query, args) })
}

func (c *conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	return within(ctx, c, query, func(ctx context.Context) (driver.Rows, error) { return c.Conn.QueryContext(ctx, query, args) })
}

func (c *conn) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	return within(ctx, c, query, func(ctx context.Context) (driver.Stmt, error) {
		inner, err := c.Conn.PrepareContext(ctx, query)
		if err != nil {
			return nil, err
		}
		return &stmt{inner.(*duckdb.Stmt), c, query}, nil
	})
}

func (c *conn) functionNames() (names map[string]bool, err error) {
	rows, err := c.QueryContext(context.Background(), "SELECT DISTINCT function_name FROM duckdb_functions()", nil)
	if err != nil {
		return nil, err
	}
	names = map[string]bool{}
	row := make([]driver.Value, 1)
	for err = rows.Next(row); err == nil; err = rows.Next(row) {
		names[row[0].(string)] = true
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return names, errors.Join(err, rows.Close())
}

type stmt struct {
	*duckdb.Stmt
	conn  *conn
	query string
}

func (s *stmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return within(ctx, s.conn, s.query, func(ctx context.Context) (driver.Result, error) { return s.Stmt.ExecContext(ctx, args) })
}

func (s *stmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return within(ctx, s.conn, s.query, func(ctx context.Context) (driver.Rows, error) { return s.Stmt.QueryContext(ctx, args) })
}
