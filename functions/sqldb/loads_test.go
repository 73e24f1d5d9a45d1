package sqldb_test

import (
	"bytes"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gadwall-db/gadwall/functions/sqldb"
	"github.com/gadwall-db/gadwall/internal/testkit/dbtest"
	"github.com/gadwall-db/gadwall/internal/testkit/proxy"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
	"github.com/gadwall-db/gadwall/internal/testkit/tools"
)

// TestLoads has what is particular to writing to MySQL and SQLite.
func TestLoads(t *testing.T) {
	sqltest.Files{Functions: sqldb.Functions, Commands: map[string]sqltest.Command{"copy": copyEach, "sqlite3": runSQLite3}}.Run(t, "testdata/loads")
}

// copyEach is the directive copy TABLE [MODE [KEY]]. It writes the query on each line, and gives a line for each.
func copyEach(t *testing.T, db *sqltest.DB, args []string, input string) string {
	options, url := fmt.Sprintf("table_name '%s'", args[0]), "sqlite:a.db"
	for i, arg := range args[1:] {
		options += fmt.Sprintf(", %s '%s'", []string{"write_mode", "key"}[i], arg)
	}
	if !strings.Contains(t.Name(), "/sqlite/") {
		url = os.Getenv("URL")
	}
	var lines []string
	for query := range strings.Lines(input) {
		outcome := sqltest.SQL(t, db, nil, fmt.Sprintf("COPY (%s) TO '%s' (FORMAT sql, %s)", query, url, options))
		lines = append(lines, strings.Replace(outcome, "Invalid Input Error: ", "", 1))
	}
	return strings.Join(lines, "\n")
}

// runSQLite3 gives its input to SQLite's own client, on a.db.
func runSQLite3(t *testing.T, _ *sqltest.DB, _ []string, input string) string {
	program, err := tools.Find("sqlite3", "sqlite")
	if err != nil {
		t.Fatal(err)
	}
	client := exec.Command(program, "-bail", "a.db")
	client.Stdin = strings.NewReader(input)
	output, err := client.CombinedOutput()
	if err != nil {
		t.Fatalf("%s\nfailed: %v\n%s", input, err, output)
	}
	return string(output)
}

// The server finishes making a table, and clears up, after the connection is cut.
func TestMySQLTableOutlivesItsConnection(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"mysql", "mariadb"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			server := dbtest.Named(t, kind)
			server.Exec(t, "CREATE TABLE t AS SELECT 1 AS id")
			p := proxy.New(t, server.Address())
			p.SetFilter(func(data []byte, _ bool, _ int64) (int, proxy.Fate) {
				if bytes.Contains(data, []byte("CREATE TABLE")) || bytes.Contains(data, []byte("DROP TABLE")) { // so that we cannot clear up
					return len(data) * bytes.Count(data, []byte("RENAME")), proxy.Cut
				}
				return len(data), proxy.GoOn
			})
			db := sqltest.Open(t, sqldb.Functions()...)
			_, err := db.Try(t.Context(), fmt.Sprintf("COPY (FROM range(5000)) TO '%s?ssl-mode=disabled' (FORMAT sql, table_name 't', create_table 'replace')", p.URL(server.URL())))
			if err == nil || !strings.Contains(err.Error(), "with all the rows or not at all") {
				t.Fatalf("got %v", err)
			}
			var tables, rows int
			for deadline := time.Now().Add(time.Minute); tables != 1 || rows != 5000; time.Sleep(20 * time.Millisecond) {
				err := server.DB.QueryRow("SELECT (SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = DATABASE()), COUNT(*) FROM t").Scan(&tables, &rows)
				if time.Now().After(deadline) {
					t.Fatalf("there are %d tables, and t has %d rows (%v)", tables, rows, err)
				}
			}
		})
	}
}

// What would stop the swap of a MySQL table does so before there is a second table.
func TestMySQLSwapLeavesNoTable(t *testing.T) {
	onKinds(t, []string{"mysql", "mariadb"}, func(t *testing.T, r *remote) {
		user, limited := r.server.Name, *r
		r.run(t, fmt.Sprintf("CREATE USER %s IDENTIFIED BY '%s'; GRANT SELECT, INSERT, CREATE, CREATE TEMPORARY TABLES ON %[1]s.* TO %[1]s", user, dbtest.Password))
		limited.url = strings.Replace(r.url, "//"+dbtest.User, "//"+user, 1)
		r.WantError(t, limited.copyTo("t", "SELECT 2 AS id", "create_table 'replace'"), "Error 1142")
		r.Want(t, limited.copyTo("t", "SELECT 1 AS id", "write_mode 'ignore'"), "0")
		r.wantOld(t, "a refusal")

		reader, err := r.own.BeginTx(t.Context(), nil)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = reader.Rollback() }() // if the test ends early
		if _, err := reader.Exec("SELECT id FROM t"); err != nil {
			t.Fatal(err)
		}
		done := make(chan error, 1)
		go func() {
			_, err := r.Try(t.Context(), r.copyTo("t", "SELECT 2 AS id", "create_table 'replace'"))
			done <- err
		}()
		for len(done) == 0 && r.number(t, "SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE() AND state LIKE 'Waiting for table%'") == 0 {
			time.Sleep(20 * time.Millisecond)
		}
		if tables := r.number(t, "SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = DATABASE() AND table_type = 'BASE TABLE'"); tables != 1 {
			t.Errorf("a kill during the wait for a reader would leave %d tables", tables)
		}
		if err := errors.Join(reader.Rollback(), <-done); err != nil {
			t.Error(err)
		}
	})
}

func TestWritingThroughAPool(t *testing.T) {
	onKinds(t, []string{"mysql", "mariadb", "sqlite"}, func(t *testing.T, r *remote) {
		r.own.SetMaxOpenConns(1)
		state := map[string]string{"mysql": "SELECT CRC32(CONCAT(@@sql_mode, @@time_zone, @@autocommit))", "sqlite": "PRAGMA foreign_keys"}[r.product]
		before, name := r.number(t, state), "writing_"+filepath.Base(t.Name())
		defer sqldb.Offer(name, r.own)()
		lent := *r
		lent.url = "go:" + name
		r.WantError(t, lent.copyTo("t", "SELECT i % 2000 AS id FROM range(2001) r(i)", "write_mode 'truncate'"), "row 2001")
		r.wantOld(t, "a failure")
		for _, how := range append(kindsOfWrite, []string{"t", "write_mode 'delete'", "key 'id'"}) {
			r.Want(t, lent.copyTo(how[0], "SELECT i AS id, 'new' AS v FROM range(2000) r(i)", how[1:]...), "2000")
		}
		if r.number(t, state) != before || r.number(t, "SELECT (SELECT COUNT(*) FROM fresh) - (SELECT COUNT(*) FROM t)") != 2000 {
			t.Error("the session has changed, or rows are missing")
		}
	})
}

// A write waits for a connection that holds a SQLite file, and then says so.
func TestBusySQLiteFile(t *testing.T) {
	t.Parallel()
	for holder, write := range map[string]string{
		"BEGIN IMMEDIATE":               "SELECT 'a' s",
		"BEGIN; SELECT count(*) FROM t": "SELECT 'a' s",
		// More than the cache holds, so that SQLite needs the file before COMMIT.
		"BEGIN; SELECT * FROM t": "SELECT repeat('a', 1000) s FROM range(100000)",
	} {
		t.Run(holder, func(t *testing.T) {
			t.Parallel()
			path := filepath.Join(t.TempDir(), "a.db")
			other, err := sql.Open("sqlite3", path)
			if err != nil {
				t.Fatal(err)
			}
			defer other.Close()
			other.SetMaxOpenConns(1)
			if _, err := other.Exec("CREATE TABLE t (s TEXT); " + holder); err != nil {
				t.Fatal(err)
			}
			db := sqltest.Open(t, sqldb.Functions()...)
			_, err = db.Try(t.Context(), fmt.Sprintf("COPY (%s) TO 'sqlite:%s' (FORMAT sql, table_name 't', session ['PRAGMA busy_timeout = 1000'])", write, path))
			if err == nil || !strings.Contains(err.Error(), "locked by another connection") {
				t.Errorf("got %v", err)
			}
			var rows int
			if err := other.QueryRow("SELECT count(*) FROM t").Scan(&rows); err != nil || rows > 0 {
				t.Errorf("the table has %d rows (%v)", rows, err)
			}
		})
	}
}
