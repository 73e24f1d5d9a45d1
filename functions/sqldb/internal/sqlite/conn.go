package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/mattn/go-sqlite3"

	"github.com/gadwall-db/gadwall/functions/sqldb/internal/generic"
	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/coding"
	"github.com/gadwall-db/gadwall/internal/outline"
)

func connect(ctx context.Context, a *rdbms.Address) (rdbms.Conn, error) {
	name, query, _ := strings.Cut(rdbms.FilePath(strings.TrimPrefix(a.Rest, "file:")), "?")
	if _, err := os.Stat(rdbms.FilePath(a.Rest)); err == nil { // a name with a question mark
		name, query = rdbms.FilePath(a.Rest), ""
	}
	if name == ":memory:" {
		return sqliteDriver.Connect(ctx, rawSQLite(name))
	}
	path, err := rdbms.ExistingFile(name)
	if err != nil {
		return nil, err
	}
	if target, err := filepath.EvalSymlinks(path); err == nil { // the -wal lies beside that
		path = target
	}
	given, _ := url.ParseQuery(query) // JDBC's options only tune its driver
	open := func(ctx context.Context, readOnly bool) (*generic.Conn, error) {
		options := url.Values{"mode": {"rw"}, "_mutex": {"no"}, "immutable": given["immutable"]}
		if readOnly || given.Get("mode") == "ro" {
			options.Set("mode", "ro")
		}
		if readOnly && exists(path+"-shm") {
			options.Set("readonly_shm", "1")
		}
		dsn := url.URL{Scheme: "file", Path: filepath.ToSlash(path), RawQuery: options.Encode()}
		c, err := sqliteDriver.Connect(ctx, rawSQLite(dsn.String()))
		if sqliteCode(err) == sqlite3.ErrNotADB {
			if other := coding.SQLite.Check(name); other != nil {
				return nil, other
			}
		}
		if err != nil {
			return nil, fmt.Errorf("cannot open %s: %w", name, err)
		}
		return c, nil
	}
	// Without a -wal, only a connection that may write takes away the one that it makes.
	if !exists(path + "-wal") {
		return open(ctx, false)
	}
	c, err := open(ctx, true)
	return &walConn{Conn: c, reopen: open}, err
}

// A lentConn is from a program's pool.
type lentConn struct{ *generic.Conn }

func borrow(ctx context.Context, db *sql.DB) (rdbms.Conn, error) {
	c, err := sqliteDriver.Take(ctx, db)
	return lentConn{c}, err
}

func (c lentConn) Configure(ctx context.Context, statement string) error {
	file, err := c.Texts(ctx, "SELECT file FROM pragma_database_list WHERE name = 'main'")
	if err != nil {
		return err
	}
	if file[0][0] == "" {
		return errors.New("it would outlive the call, since a database in memory ends with its connection: let the program run it")
	}
	return c.Conn.Configure(ctx, statement)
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
	*generic.Conn
	reopen func(ctx context.Context, readOnly bool) (*generic.Conn, error)
	setup  []string
}

// writing runs step, and once more on a connection that may write if that is what it lacked.
func (c *walConn) writing(ctx context.Context, step func() error) error {
	if err := step(); sqliteCode(err) != sqlite3.ErrReadonly || c.reopen == nil || c.InTransaction() {
		return err
	}
	if err := c.Close(); err != nil {
		return err
	}
	writer, err := c.reopen(ctx, false)
	if err != nil {
		return err
	}
	c.Conn, c.reopen = writer, nil
	for _, statement := range c.setup {
		if err := writer.Configure(ctx, statement); err != nil {
			return err
		}
	}
	return step()
}

func (c *walConn) Configure(ctx context.Context, statement string) error {
	err := c.writing(ctx, func() error { return c.Conn.Configure(ctx, statement) })
	c.setup = append(c.setup, statement)
	return err
}

func (c *walConn) Describe(ctx context.Context, s *outline.Statement, params []any) (columns []rdbms.Column, err error) {
	err = c.writing(ctx, func() (err error) {
		columns, err = c.Conn.Describe(ctx, s, params)
		return err
	})
	return columns, err
}

func (c *walConn) Open(ctx context.Context, q *rdbms.Query) (result rdbms.Cursor, err error) {
	err = c.writing(ctx, func() (err error) {
		result, err = c.Conn.Open(ctx, q)
		return err
	})
	return result, err
}

func (c *walConn) Exec(ctx context.Context, statement string, params ...any) (changed int64, err error) {
	err = c.writing(ctx, func() (err error) {
		changed, err = c.Conn.Exec(ctx, statement, params...)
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
