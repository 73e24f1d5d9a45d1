package tablefunc_test

// Each test here guards a fact about DuckDB or its driver that no API promises. The others
// that do are TestLongList, and TestTheExtensionDoesNotKeepADatabaseOpen in extension/build.

import (
	"context"
	"fmt"
	"iter"
	"testing"

	"github.com/duckdb/duckdb-go/v2"
	"github.com/duckdb/duckdb-go/v2/mapping"

	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
	tf "github.com/gadwall-db/gadwall/tablefunc"
	"github.com/gadwall-db/gadwall/tablefunc/internal/capi"
)

func TestTheDriverShowsItsConnection(t *testing.T) {
	db := sqltest.Open(t)
	check(t, db.Conn.Raw(func(raw any) error {
		inside, err := capi.Inspect(raw.(interface{ Unwrap() *duckdb.Conn }).Unwrap())
		check(t, err)
		if caller := capi.CallerOf(inside.Handle); caller.ID != inside.ID || caller.TimeZone != "UTC" {
			t.Errorf("the connection %d is %+v", inside.ID, caller)
		}
		return nil
	}))
}

func TestCallbacksKnowTheirConnection(t *testing.T) {
	type who struct{}
	type row struct{ Who string }
	whoami := func() []tf.Function {
		return []tf.Function{tf.FromSeq(tf.Spec{Name: "whoami"}, func(ctx context.Context, _ *tf.Args) iter.Seq2[row, error] {
			return func(yield func(row, error) bool) {
				yield(row{fmt.Sprint(ctx.Value(who{}), " ", tf.StatementOf(ctx).TimeZone)}, nil)
			}
		})}
	}
	bothRoutes(t, whoami, func(t *testing.T, db *sqltest.DB) {
		for _, zone := range []string{"Asia/Tokyo", "Europe/Oslo", "America/Lima"} {
			conn, err := db.Pool.Conn(t.Context())
			check(t, err)
			defer conn.Close()
			var got string
			ctx := context.WithValue(t.Context(), who{}, zone)
			check(t, conn.QueryRowContext(ctx, "SET TimeZone = '"+zone+"'; FROM whoami()").Scan(&got))
			if got != zone+" "+zone {
				t.Errorf("the connection in %s passed for %s", zone, got)
			}
		}
	})
}

func TestTheOptimizersCopyOfACallIsToldApart(t *testing.T) {
	source := new(fickle)
	db := sqltest.Open(t, source.functions()...)
	db.Want(t, "SELECT count(n) FROM (SELECT count(*) OVER (PARTITION BY k) n FROM fickle())", "4")
	db.Want(t, "SELECT count(*) FROM (FROM fickle() UNION FROM fickle())", "8")
	if scans := source.scans.Load(); scans != 3 {
		t.Errorf("three calls made %d scans", scans)
	}
}

func TestCastsFollowTheSession(t *testing.T) {
	db := sqltest.Open(t)
	const instant = "SELECT to_timestamp(1710504000)"
	db.Want(t, "SET TimeZone = 'Asia/Tokyo';"+instant, "2024-03-15 21:00:00+09")
	db.Want(t, "SET Calendar = 'hebrew';"+instant, "5784-07-05 21:00:00+09")
}

// A table function gives its types to API v2, and a format takes them from it.
func TestTypesCrossBetweenTheAPIs(t *testing.T) {
	nested, err := tf.ParseType("STRUCT(d DECIMAL(21,2), e ENUM('x', 'y')[], m MAP(DATE, JSON))")
	check(t, err)
	var got tf.Type
	db := sqltest.Open(t, &tf.Table{Spec: tf.Spec{Name: "typed"}, Bind: func(context.Context, *tf.Args) (*tf.Plan, error) {
		return &tf.Plan{Columns: []tf.Column{{Name: "v", Type: nested}}, Init: func(context.Context, tf.Request) (*tf.Scan, error) { return nil, errBroken }}, nil
	}}, &tf.Format{Spec: tf.Spec{Name: "seeing"}, Bind: func(_ context.Context, target tf.Target) (*tf.CopyPlan, error) {
		got = target.Columns[0].Type
		return nil, errBroken
	}})
	db.WantError(t, "COPY (FROM typed()) TO 'unwritten' (FORMAT seeing)", errBroken.Error())
	if fmt.Sprint(got) != nested.String() {
		t.Errorf("DuckDB %s made %v of %v", mapping.LibraryVersion(), got, nested)
	}
}
