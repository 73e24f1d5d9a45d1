package sqldb_test

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/gadwall-db/gadwall/functions/sqldb"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/internal/testkit/proxy"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
	"github.com/gadwall-db/gadwall/tablefunc"
)

var withWriters = []string{"postgres", "mysql", "sqlite"}

// attached makes the table t, and attaches its database as crm.
func (r *remote) attached(t *testing.T, url string) {
	t.Helper()
	r.run(t, "CREATE TABLE t (id bigint PRIMARY KEY, price decimal(5,2), day date, note text)")
	r.Exec(t, "SET autoinstall_known_extensions = false; ATTACH "+sqltext.String(url)+" AS crm")
}

func (r *remote) wantRows(t *testing.T, where string, want int) {
	t.Helper()
	if got := r.number(t, "SELECT count(*) FROM t WHERE "+where); got != want {
		t.Errorf("%d rows have %s, not %d", got, where, want)
	}
}

func affected(t *testing.T, want int64) func(sql.Result, error) {
	return func(result sql.Result, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := result.RowsAffected(); got != want {
			t.Errorf("%d rows were affected, not %d", got, want)
		}
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func TestInsertFromGo(t *testing.T) {
	each(t, withWriters, func(t *testing.T, r *remote) {
		ctx, day := t.Context(), time.Date(2024, 1, 2, 0, 0, 0, 0, time.UTC)
		r.attached(t, r.url)
		affected(t, 1)(r.Conn.ExecContext(ctx, "INSERT INTO crm.t VALUES (?, ?, ?, ?)", 1, 0.1, day, "it's"))
		affected(t, 3)(r.Conn.ExecContext(ctx, "INSERT INTO crm.t VALUES (?, ?, ?, ?), (?, 1.5, ?, NULL), (?, ?, NULL, ?)",
			int64(1<<53+1), "0.10", "2024-01-02", 7, 3, day, "4", nil, "x"))
		r.wantRows(t, "price = 0.1 AND day = '2024-01-02' AND (id = 1 AND note = 'it''s' OR id = 9007199254740993 AND note = '7')", 2)
		affected(t, 1)(r.Conn.ExecContext(ctx, "INSERT OR IGNORE INTO crm.t (id) VALUES ($a), ($b)", sql.Named("a", 1), sql.Named("b", 5)))
		affected(t, 2)(r.Conn.ExecContext(ctx, "CREATE TABLE crm.made AS FROM range(?)", 2))

		_, err := r.Conn.ExecContext(ctx, "INSERT INTO crm.t (id) VALUES (?), (?)", 6, "7.5")
		sqltest.Contains(t, fmt.Sprint(err), "INSERT INTO crm.t: row 2", "7.5")

		insert := must(r.Conn.PrepareContext(ctx, "INSERT OR IGNORE INTO crm.t (id) SELECT i FROM range(?, ?) r(i)"))(t)
		defer insert.Close()
		affected(t, 2)(insert.ExecContext(ctx, 10, 12))
		var count int
		if err := insert.QueryRowContext(ctx, 10, 13).Scan(&count); err != nil || count != 1 {
			t.Errorf("the count is %d: %v", count, err)
		}
		r.wantRows(t, "id BETWEEN 5 AND 99", 4)

		// A name means the table that it has when the statement runs.
		r.Exec(t, "CREATE TABLE t (id INT)")
		either := must(r.Conn.PrepareContext(ctx, "INSERT INTO t (id) VALUES (?)"))(t)
		defer either.Close()
		affected(t, 1)(either.ExecContext(ctx, 100))
		r.Exec(t, "USE crm")
		affected(t, 1)(either.ExecContext(ctx, 101))
		r.Want(t, "SELECT id FROM memory.t UNION ALL SELECT id FROM crm.t WHERE id BETWEEN 100 AND 200", "100", "101")
	})
}

func TestTransactionsFromGo(t *testing.T) {
	each(t, withWriters, func(t *testing.T, r *remote) {
		ctx := t.Context()
		r.attached(t, r.url)
		counted := must(r.Pool.PrepareContext(ctx, "SELECT count(*) FROM crm.t"))(t)
		defer counted.Close()
		begin := func(id, wantRows int) *sql.Tx {
			tx := must(r.Pool.BeginTx(ctx, nil))(t)
			affected(t, 1)(tx.ExecContext(ctx, "INSERT INTO crm.t (id) VALUES (?)", id))
			var count int
			if err := tx.StmtContext(ctx, counted).QueryRowContext(ctx).Scan(&count); err != nil || count != wantRows {
				t.Errorf("the transaction sees %d rows: %v", count, err)
			}
			return tx
		}
		if err := begin(1, 1).Rollback(); err != nil {
			t.Error(err)
		}
		if err := begin(2, 1).Commit(); err != nil {
			t.Error(err)
		}
		failed := begin(3, 2)
		if _, err := failed.ExecContext(ctx, "SELECT error('no')"); err == nil {
			t.Error("there was no error")
		}
		sqltest.Contains(t, fmt.Sprint(failed.Commit()), "nothing was committed")

		// DuckDB's own part fails only at its COMMIT.
		r.Exec(t, "CREATE TABLE own (id INT PRIMARY KEY)")
		late := begin(4, 2)
		affected(t, 1)(late.ExecContext(ctx, "INSERT INTO own VALUES (1)"))
		r.Exec(t, "INSERT INTO own VALUES (1)")
		sqltest.Contains(t, fmt.Sprint(late.Commit()), "the other database are committed", "DuckDB's own tables are not")

		r.Exec(t, "BEGIN; INSERT INTO crm.t (id) VALUES (5)")
		r.Close()
		r.run(t, "INSERT INTO t (id) VALUES (5)") // which a lock would hold up
		r.wantRows(t, "id IN (1, 3)", 0)
		r.wantRows(t, "id IN (2, 4, 5)", 3)
	})
}

func TestAConnectionIsLostInATransaction(t *testing.T) {
	each(t, servers, func(t *testing.T, r *remote) {
		p := proxy.New(t, r.server.Address())
		r.attached(t, p.URL(r.url))
		r.Exec(t, "CREATE TABLE own (id INT); BEGIN; INSERT INTO crm.t (id) VALUES (1)")
		p.CutAll()
		r.WantError(t, "INSERT INTO crm.t (id) VALUES (2)", "lost")
		r.WantError(t, "COMMIT", "nothing was committed")

		r.Exec(t, "BEGIN; INSERT INTO own VALUES (3); INSERT INTO crm.t (id) VALUES (3)")
		p.SetFilter(func([]byte, bool, int64) (int, proxy.Fate) { return 0, proxy.Cut })
		r.WantError(t, "COMMIT", "either all of the writes or none", "DuckDB's own part of the transaction has been rolled back")
		r.Want(t, "FROM own")
		r.wantRows(t, "true", 0)

		if p.SetFilter(nil); r.product == "mysql" {
			r.run(t, "CREATE TABLE loose (n int) ENGINE = MyISAM")
			r.Exec(t, "BEGIN; FROM "+call("sql_query", p.URL(r.url), "INSERT INTO loose VALUES (1)"))
			p.CutAll()
			r.WantError(t, "ROLLBACK", "could not be rolled back", "loose")
		}
	})
}

func TestAStoredQueryCannotWriteByAFunction(t *testing.T) {
	r := newRemote(t, "postgres")
	t.Setenv("GADWALL_CONNECTION_CRM", r.url)
	r.run(t, "CREATE TABLE t (id int); CREATE FUNCTION note() RETURNS int LANGUAGE sql AS 'INSERT INTO t VALUES (1) RETURNING id'")
	r.WantError(t, "CREATE VIEW stored AS FROM sql_query('@crm', 'SELECT note()'); FROM stored", "may only read from a named connection")
	r.wantRows(t, "true", 0)
}

func TestCreateTableMakesTheFileOfAName(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new.db")
	t.Setenv("GADWALL_CONNECTION_LITE", "sqlite:"+path)
	db := sqltest.Open(t, sqldb.Functions()...)
	db.WantError(t, "INSERT INTO lite.t VALUES (1)", "cannot open")
	db.WantError(t, "CREATE TABLE lite.t AS SELECT error('no') AS n", "no")
	if _, err := os.Stat(path); err == nil {
		t.Error("a statement that failed has made the file")
	}
	db.Want(t, "CREATE TABLE lite.t AS SELECT 1 AS n; FROM lite.t", "1")
}

// After Register, COMMIT is the driver's business, so a write must not wait for it.
func TestARegisteredFunctionCommitsAtOnce(t *testing.T) {
	t.Parallel()
	r := newRemote(t, "sqlite")
	r.run(t, "CREATE TABLE t (id int)")
	plain := sqltest.Wrap(t, must(sql.Open("duckdb", ""))(t))
	if err := tablefunc.Register(plain.Conn, sqldb.Functions()[0]); err != nil {
		t.Fatal(err)
	}
	plain.Exec(t, "BEGIN; FROM "+r.query("INSERT INTO t VALUES (1)"))
	plain.Exec(t, "COMMIT")
	r.wantRows(t, "true", 1)
}
