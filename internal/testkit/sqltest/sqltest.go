// Package sqltest lets tests speak SQL and compare results as text.
package sqltest

import (
	"context"
	"database/sql"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gadwall-db/gadwall/internal/testkit/manual"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A DB is one connection to a database in memory, in the time zone UTC.
type DB struct {
	Pool *sql.DB
	Conn *sql.Conn

	mu      sync.Mutex
	notices []tablefunc.Notice
}

// Open returns a database with the given functions, closed when the test ends.
func Open(t testing.TB, functions ...tablefunc.Function) *DB {
	t.Helper()
	pool, err := tablefunc.Open(tablefunc.Config{Functions: functions})
	if err != nil {
		t.Fatal(err)
	}
	return Wrap(t, pool)
}

// Wrap takes over a go-duckdb database.
func Wrap(t testing.TB, pool *sql.DB) *DB {
	t.Helper()
	conn, err := pool.Conn(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	db := &DB{Pool: pool, Conn: conn}
	t.Cleanup(db.Close)
	db.Exec(t, "SET TimeZone = 'UTC'")
	return db
}

// Close closes the database before the test ends.
func (db *DB) Close() {
	_ = db.Conn.Close() // fails only if it is closed already
	_ = db.Pool.Close()
}

// Observe returns a context whose statements report to Notices.
func (db *DB) Observe(ctx context.Context) context.Context {
	return tablefunc.WithObserver(ctx, tablefunc.Observer{Notice: func(n tablefunc.Notice) {
		db.mu.Lock()
		defer db.mu.Unlock()
		db.notices = append(db.notices, n)
	}})
}

// Notices returns the notices since the last call.
func (db *DB) Notices() []tablefunc.Notice {
	db.mu.Lock()
	defer db.mu.Unlock()
	notices := db.notices
	db.notices = nil
	return notices
}

// Warnings returns the text of the warnings since the last call, a line each.
func (db *DB) Warnings() string {
	var lines []string
	for _, n := range db.Notices() {
		if !n.Verbose {
			lines = append(lines, n.Text)
		}
	}
	return strings.Join(lines, "\n")
}

// Try returns the rows of the last statement of query, with values cast to text,
// joined by "|", and NULL as "NULL".
func (db *DB) Try(ctx context.Context, query string) (rows []string, err error) {
	err = tablefunc.Stream(db.Observe(ctx), db.Conn, query, func(result *tablefunc.Result) error {
		rows = nil
		for batch, err := range result.Batches {
			if err != nil {
				return err
			}
			lines := make([][]string, batch.Len())
			for column := range result.Columns {
				text, err := batch.Column(column).Cast(tablefunc.Varchar)
				if err != nil {
					return err
				}
				for row := range lines {
					cell := "NULL"
					if !text.IsNull(row) {
						cell = text.Text(row)
					}
					lines[row] = append(lines[row], cell)
				}
			}
			for _, cells := range lines {
				rows = append(rows, strings.Join(cells, "|"))
			}
		}
		return nil
	})
	return rows, err
}

// Rows is Try for a query that must succeed.
func (db *DB) Rows(t testing.TB, query string) []string {
	t.Helper()
	rows, err := db.Try(t.Context(), query)
	if err != nil {
		t.Fatalf("%s\nfailed: %v", query, err)
	}
	return rows
}

// Exec runs statements that must succeed.
func (db *DB) Exec(t testing.TB, query string) {
	t.Helper()
	db.Rows(t, query)
}

// Want checks the rows of a query, in order.
func (db *DB) Want(t testing.TB, query string, want ...string) {
	t.Helper()
	if got := db.Rows(t, query); !slices.Equal(got, want) {
		t.Errorf("%s\n got %.2000q\nwant %.2000q", query, got[:min(len(got), 50)], want[:min(len(want), 50)])
	}
}

// WantError checks that a query fails with a message that holds every one of parts,
// and returns the message.
func (db *DB) WantError(t testing.TB, query string, parts ...string) string {
	t.Helper()
	rows, err := db.Try(t.Context(), query)
	if err == nil {
		t.Errorf("%s\ngave %.200q, want an error with %q", query, rows[:min(len(rows), 5)], parts)
		return ""
	}
	// What DuckDB quotes of the statement proves nothing.
	message, _, _ := strings.Cut(err.Error(), "\nLINE ")
	Contains(t, message, parts...)
	return err.Error()
}

// Contains checks that text holds every one of parts.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// Eventually waits for something that happens in the background.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Corpus returns a path among other people's test files, which are not part of the
// project. It skips the test if GADWALL_CORPORA does not name their folder.
func Corpus(t testing.TB, elem ...string) string {
	t.Helper()
	root := os.Getenv("GADWALL_CORPORA")
	if root == "" {
		t.Skip("GADWALL_CORPORA is not set")
	}
	return filepath.Join(root, filepath.Join(elem...))
}

// Examples returns the SQL blocks of a page in docs/, and then the examples that the
// functions declare.
func Examples(t testing.TB, page string, functions ...tablefunc.Function) (examples []string) {
	t.Helper()
	blocks, err := manual.Blocks("docs/" + page)
	if err != nil {
		t.Fatal(err)
	}
	for _, b := range blocks {
		if b.Language == "sql" {
			examples = append(examples, b.Text)
		}
	}
	for _, f := range functions {
		examples = append(examples, f.Describe().Examples...)
	}
	return examples
}
