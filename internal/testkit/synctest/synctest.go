// Package synctest runs the built command between real databases, and reads them with their own clients.
//
//	func TestMain(m *testing.M) { synctest.Main(m) }
//
//	from, to := synctest.New(t, "postgres"), synctest.New(t, "duckdb")
//	from.Exec(t, "CREATE TABLE a (id int PRIMARY KEY); INSERT INTO a VALUES (1)")
//	synctest.Sync(t, from.URL, to.URL).Says(t, "a: 1 inserted, 0 updated, 0 deleted")
//	to.Want(t, "SELECT id FROM a", "1")
package synctest

import (
	"cmp"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	_ "github.com/duckdb/duckdb-go/v2" // the driver "duckdb"
	_ "github.com/mattn/go-sqlite3"    // the driver "sqlite3"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/testkit/dbtest"
	"github.com/gadwall-db/gadwall/internal/testkit/mongotest"
)

// Targets has one of each kind of target.
var Targets = []string{"duckdb", "sqlite", "postgres", "mysql"}

// Main is a package's TestMain. It stops the servers that the tests have shared.
func Main(m *testing.M) {
	m.Run()
	dbtest.StopAll()
	mongotest.StopAll()
	_ = os.RemoveAll(buildDir) // it is in the system's temporary folder
}

// A DB is an SQL database at either end.
type DB struct {
	Kind string
	// URL is for --from or --to.
	URL string
	// Server is nil for a file.
	Server *dbtest.Database

	driver, dsn string
}

// New returns an empty database: "duckdb" or "sqlite", whose file does not exist yet, or a kind of [dbtest.Named].
func New(t testing.TB, kind string) *DB {
	t.Helper()
	switch path := filepath.Join(t.TempDir(), "copy.db"); kind {
	case "duckdb":
		return &DB{Kind: kind, URL: path, driver: "duckdb", dsn: path}
	case "sqlite":
		return &DB{Kind: kind, URL: "sqlite:" + path, driver: "sqlite3", dsn: path + "?_busy_timeout=30000"}
	}
	server := dbtest.Named(t, kind)
	return &DB{Kind: kind, URL: server.URL(), Server: server}
}

// use holds a file open no longer than it must, since DuckDB lets one process have it.
func (d *DB) use(work func(*sql.DB) error) error {
	if d.Server != nil {
		return work(d.Server.DB)
	}
	db, err := sql.Open(d.driver, d.dsn)
	if err != nil {
		return err
	}
	return cmp.Or(work(db), db.Close())
}

// Exec runs statements that must succeed.
func (d *DB) Exec(t testing.TB, statements string) {
	t.Helper()
	if err := d.use(func(db *sql.DB) error { _, err := db.Exec(statements); return err }); err != nil {
		t.Fatalf("%s: %.2000s\nfailed: %v", d.Kind, statements, err)
	}
}

// Try returns the rows of a query, with "|" between the values and NULL as "NULL".
func (d *DB) Try(query string) (lines []string, err error) {
	err = d.use(func(db *sql.DB) error {
		rows, err := db.Query(query)
		if err != nil {
			return err
		}
		defer rows.Close()
		names, err := rows.Columns()
		cells := each.Map(names, func(string) any { return new(cell) })
		for err == nil && rows.Next() {
			err = rows.Scan(cells...)
			lines = append(lines, each.Join(cells, "|", func(c any) string { return string(*c.(*cell)) }))
		}
		return cmp.Or(err, rows.Err())
	})
	return lines, err
}

// A cell is the text of a value.
type cell string

func (c *cell) Scan(value any) error {
	var text sql.NullString
	switch err := text.Scan(value); {
	case err != nil: // as for DuckDB's decimals and lists
		*c = cell(fmt.Sprint(value))
	case text.Valid:
		*c = cell(text.String)
	default:
		*c = "NULL"
	}
	return nil
}

// Rows is Try for a query that must succeed.
func (d *DB) Rows(t testing.TB, query string) []string {
	t.Helper()
	rows, err := d.Try(query)
	if err != nil {
		t.Fatalf("%s: %s\nfailed: %v", d.Kind, query, err)
	}
	return rows
}

// Want checks the rows of a query, in order.
func (d *DB) Want(t testing.TB, query string, want ...string) {
	t.Helper()
	if got := d.Rows(t, query); !slices.Equal(got, want) {
		t.Errorf("%s: %s\ngot:\n%.2000s\nwant:\n%.2000s", d.Kind, query, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// Same checks that a query gives the same rows here as in another database.
func (d *DB) Same(t testing.TB, other *DB, query string) {
	t.Helper()
	d.Want(t, query, other.Rows(t, query)...)
}
