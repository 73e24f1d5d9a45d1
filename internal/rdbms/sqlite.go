package rdbms

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mattn/go-sqlite3"

	"github.com/gadwall-db/gadwall/internal/rdbms/outline"
	"github.com/gadwall-db/gadwall/tablefunc"
)

var sqlite = &dialect{
	schemes:   []string{"sqlite", "sqlite3"},
	drivers:   []string{"sqlite3.SQLiteDriver", "sqlite.Driver"},
	flavor:    outline.SQLite,
	connector: sqliteConnector,
	// SQLite would take an unknown name in double quotes for a string.
	quote:         backquote,
	bytewise:      "CAST(%s AS TEXT) COLLATE BINARY",
	blobsAsText:   true,
	textsAsFloats: true,
	tables:        `SELECT 'main', name, type, NULL FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite\_%' ESCAPE '\'`,
	// A key without an index is the rowid. Only a plain table converts values to its
	// columns' types, and only UTF-8 sorts as DuckDB does.
	facts: func(schema, table string) (string, []any) {
		return `SELECT name, "notnull" OR pk AND NOT EXISTS (SELECT 1 FROM pragma_index_list(?2, ?1) WHERE origin = 'pk'),
				(SELECT 'all' FROM pragma_table_list(?2), pragma_encoding WHERE schema = ?1 AND type = 'table' AND encoding = 'UTF-8'), NULL,
				lower(?1 || '.' || ?2)
			FROM pragma_table_xinfo(?2, ?1)`, []any{cmp.Or(schema, "main"), table}
	},
	column: sqliteColumn,
	// The driver shows no columns before the first step.
	probe: func(s *outline.Statement) (string, error) {
		switch {
		case s.IsQuery():
			return "SELECT * FROM " + subquery(s.Text) + " LIMIT 0", nil
		case s.Mentions("returning"), s.Begins("pragma", "explain"):
			return s.Text, nil
		}
		return "", nil
	},
}

// sqliteColumn follows SQLite's rules of affinity, and takes the names of other types at
// their word. An expression has no type, so only text can hold its values.
func sqliteColumn(_ *driverConn, t *sql.ColumnType) (c Column) {
	name := strings.ToUpper(t.DatabaseTypeName())
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(name, part) })
	}
	if strings.HasPrefix(name, "TIME") || strings.HasPrefix(name, "DATETIME") {
		name, _, _ = strings.Cut(name, "(") // the digits of a second
	}
	known, isKnown := typeNamed(name)
	switch {
	case has("INT") && !has("POINT", "INTERVAL"):
		c = plainColumn(tablefunc.BigInt)
	case has("CHAR", "CLOB", "TEXT") && !has("INT"):
		return plainColumn(tablefunc.Varchar)
	case has("BLOB", "BINARY", "BYTEA"):
		return Column{Type: tablefunc.Blob}
	case has("REAL", "FLOA", "DOUB"): //nolint:misspell // the letters that SQLite looks for
		c = plainColumn(tablefunc.Double)
	case name == "NUMERIC", name == "DECIMAL", name == "NUMBER":
		c = Column{Type: unsizedDecimal, unsized: true}
	case isKnown && !isList(known) && !has("INTERVAL", "BIT"):
		return Column{Type: known}
	default:
		return Column{Type: tablefunc.Varchar}
	}
	// Read as digits, a blob would match conditions here that it does not match there.
	c.fromBytes = func(v *tablefunc.Vector, row int, b []byte) error {
		if t := v.Type(); t != tablefunc.Varchar && t != tablefunc.Blob {
			return unfit("it is a blob")
		}
		return setText(v, row, b)
	}
	return c
}

func sqliteConnector(a *address) (func(context.Context) (conn, error), error) {
	name, query, _ := strings.Cut(filePath(strings.TrimPrefix(a.rest, "file:")), "?")
	if _, err := os.Stat(filePath(a.rest)); err == nil { // a name with a question mark
		name, query = filePath(a.rest), ""
	}
	dsn := ":memory:"
	if name != dsn {
		path, err := existingFile(name)
		if err != nil {
			return nil, err
		}
		given, _ := url.ParseQuery(query) // JDBC's options only tune its driver
		options := url.Values{"mode": {"rw"}, "_mutex": {"no"}}
		if given.Get("mode") == "ro" {
			options.Set("mode", "ro")
		}
		if given.Has("immutable") {
			options.Set("immutable", given.Get("immutable"))
		}
		dsn = (&url.URL{Scheme: "file", Path: filepath.ToSlash(path), RawQuery: options.Encode()}).String()
	}
	return func(ctx context.Context) (conn, error) {
		c, err := connectAlone(ctx, rawSQLite(dsn), a.dialect)
		if err != nil {
			return nil, fmt.Errorf("cannot open %s: %w", name, err)
		}
		return c, nil
	}, nil
}

// existingFile returns the absolute path of a database, which must not be created by a typo.
func existingFile(name string) (string, error) {
	if name == "" {
		return "", errors.New("the URL names no file")
	}
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		name = filepath.Join(home, rest)
	}
	if _, err := os.Stat(name); err != nil {
		return "", fmt.Errorf("cannot open %s: %w", name, errors.Unwrap(err))
	}
	return filepath.Abs(name)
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
