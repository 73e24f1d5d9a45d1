package tablefunc_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
	tf "github.com/gadwall-db/gadwall/tablefunc"
)

// A scan that asks for a Rebind shows whether the connection is known to be in a transaction.
func TestOnlyAStatementThatRunsMovesTheTransaction(t *testing.T) {
	const late = "CREATE OR REPLACE TABLE t AS FROM fickle(late = true)"
	db := sqltest.Open(t, new(fickle).functions()...)
	prepare := func(query string) {
		stmt, err := db.Conn.PrepareContext(t.Context(), query)
		check(t, err)
		check(t, stmt.Close())
	}
	prepare("BEGIN")
	db.Exec(t, late)

	db.Exec(t, "BEGIN")
	prepare("COMMIT")
	db.WantError(t, late, "a column is missing")
	db.Exec(t, "ROLLBACK")
	db.Exec(t, late)
}

func TestAPanicInTheCallerOfStreamEndsTheStatement(t *testing.T) {
	var p probe
	db := sqltest.Open(t, p.functions()...)
	// Its watcher would outlive the connection, which TestMain would see.
	ctx := tf.WithObserver(t.Context(), tf.Observer{Progress: func(tf.Progress) {}})
	defer func() {
		if r := recover(); r != errBroken { //nolint:errorlint // it is the value of the panic
			t.Errorf("recovered %v", r)
		}
		p.wantAllClosed(t)
	}()
	_ = tf.Stream(ctx, db.Conn, "FROM numbers(100000000)", func(*tf.Result) error { panic(errBroken) })
}

func TestExecNeedsADatabaseFromOpen(t *testing.T) {
	plain, err := sql.Open("duckdb", "")
	check(t, err)
	db := sqltest.Wrap(t, plain)
	check(t, tf.Register(db.Conn, &tf.Table{Spec: tf.Spec{Name: "execs"}, Bind: func(ctx context.Context, _ *tf.Args) (*tf.Plan, error) {
		return nil, tf.Exec(ctx, "SELECT 1")
	}}))
	db.WantError(t, "FROM execs()", "needs a database that Gadwall opened")
}

// BenchmarkPreparedInsert shows what the statement layer adds to go-duckdb.
func BenchmarkPreparedInsert(b *testing.B) {
	plain, err := sql.Open("duckdb", "")
	if err != nil {
		b.Fatal(err)
	}
	for i, db := range []*sqltest.DB{sqltest.Wrap(b, plain), sqltest.Open(b)} {
		db.Exec(b, "CREATE TABLE t(a INT, b TEXT); BEGIN")
		b.Run(fmt.Sprint("layer=", i == 1), func(b *testing.B) {
			stmt, err := db.Conn.PrepareContext(b.Context(), "INSERT INTO t VALUES (?, ?)")
			for err == nil && b.Loop() {
				_, err = stmt.Exec(1, "one")
			}
			if err = errors.Join(err, stmt.Close()); err != nil {
				b.Fatal(err)
			}
		})
	}
}
