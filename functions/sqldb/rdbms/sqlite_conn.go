package rdbms

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/mattn/go-sqlite3"

	"github.com/gadwall-db/gadwall/internal/files"
	"github.com/gadwall-db/gadwall/internal/outline"
)

func sqliteConnector(a *address) (func(context.Context) (conn, error), error) {
	name, query, _ := strings.Cut(filePath(strings.TrimPrefix(a.rest, "file:")), "?")
	if _, err := os.Stat(filePath(a.rest)); err == nil { // a name with a question mark
		name, query = filePath(a.rest), ""
	}
	if name == ":memory:" {
		return func(ctx context.Context) (conn, error) { return connectAlone(ctx, rawSQLite(name), a.dialect) }, nil
	}
	path, err := existingFile(name)
	if err != nil {
		return nil, err
	}
	if target, err := filepath.EvalSymlinks(path); err == nil { // the -wal lies beside that
		path = target
	}
	given, _ := url.ParseQuery(query) // JDBC's options only tune its driver
	open := func(ctx context.Context, readOnly bool) (*driverConn, error) {
		options := url.Values{"mode": {"rw"}, "_mutex": {"no"}, "immutable": given["immutable"]}
		if readOnly || given.Get("mode") == "ro" {
			options.Set("mode", "ro")
		}
		if readOnly && exists(path+"-shm") {
			options.Set("readonly_shm", "1")
		}
		dsn := url.URL{Scheme: "file", Path: filepath.ToSlash(path), RawQuery: options.Encode()}
		c, err := connectAlone(ctx, rawSQLite(dsn.String()), a.dialect)
		if sqliteCode(err) == sqlite3.ErrNotADB {
			if other := files.SQLite.Check(name); other != nil {
				return nil, other
			}
		}
		if err != nil {
			return nil, fmt.Errorf("cannot open %s: %w", name, err)
		}
		return c, nil
	}
	return func(ctx context.Context) (conn, error) {
		// Without a -wal, only a connection that may write takes away the one that it makes.
		if !exists(path + "-wal") {
			return open(ctx, false)
		}
		c, err := open(ctx, true)
		return &walConn{driverConn: c, reopen: open}, err
	}, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func sqliteCode(err error) sqlite3.ErrNo {
	failure, _ := errors.AsType[sqlite3.Error](err)
	return failure.Code
}

// A walConn is read-only until a statement wants to write. The last connection that may
// write moves the -wal into the database as it closes, whether or not it has written.
type walConn struct {
	*driverConn
	reopen func(ctx context.Context, readOnly bool) (*driverConn, error)
	setup  []string
}

// writing runs step, and once more on a connection that may write if that is what it lacked.
func (c *walConn) writing(ctx context.Context, step func() error) error {
	if err := step(); sqliteCode(err) != sqlite3.ErrReadonly || c.reopen == nil || c.tx != nil {
		return err
	}
	if err := c.close(); err != nil {
		return err
	}
	writer, err := c.reopen(ctx, false)
	if err != nil {
		return err
	}
	c.driverConn, c.reopen = writer, nil
	for _, statement := range c.setup {
		if err := writer.configure(ctx, statement); err != nil {
			return err
		}
	}
	return step()
}

func (c *walConn) configure(ctx context.Context, statement string) error {
	err := c.writing(ctx, func() error { return c.driverConn.configure(ctx, statement) })
	c.setup = append(c.setup, statement)
	return err
}

func (c *walConn) describe(ctx context.Context, s *outline.Statement, params []any) (columns []Column, err error) {
	err = c.writing(ctx, func() (err error) {
		columns, err = c.driverConn.describe(ctx, s, params)
		return err
	})
	return columns, err
}

func (c *walConn) open(ctx context.Context, q *Query) (result cursor, err error) {
	err = c.writing(ctx, func() (err error) {
		result, err = c.driverConn.open(ctx, q)
		return err
	})
	return result, err
}

func (c *walConn) exec(ctx context.Context, statement string, params ...any) (changed int64, err error) {
	err = c.writing(ctx, func() (err error) {
		changed, err = c.driverConn.exec(ctx, statement, params...)
		return err
	})
	return changed, err
}

// rawSQLite connects to the database that it names, and gives values as they are stored.
type rawSQLite string

func (rawSQLite) Driver() driver.Driver { return new(sqlite3.SQLiteDriver) }

func (dsn rawSQLite) Connect(context.Context) (driver.Conn, error) {
	conn, err := dsn.Driver().Open(string(dsn))
	if err != nil {
		return nil, err
	}
	return rawSQLiteConn{conn.(*sqlite3.SQLiteConn)}, nil
}

type rawSQLiteConn struct{ *sqlite3.SQLiteConn }

// QueryContext makes the driver forget the declared types. By them it would turn a date
// that it cannot parse into the year 1, and the BOOLEAN 2 into true.
func (c rawSQLiteConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	rows, err := c.SQLiteConn.QueryContext(ctx, query, args)
	if err == nil {
		clear(rows.(*sqlite3.SQLiteRows).DeclTypes())
	}
	return rows, err
}
