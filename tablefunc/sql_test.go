package tablefunc_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A fickle source gives other rows on each scan, and counts its scans. Row i of scan s has
// k = 1000000 s + i, g = i % 2, and the name of its scan.
type fickle struct{ scans atomic.Int64 }

type widened struct{}

func (f *fickle) functions() []tablefunc.Function {
	return []tablefunc.Function{&tablefunc.Table{
		Spec: tablefunc.Spec{Name: "fickle", Named: []tablefunc.Param{
			{Name: "rows", Type: tablefunc.BigInt, Default: "4"},
			{Name: "effects", Type: tablefunc.Boolean},
			{Name: "broken", Type: tablefunc.Boolean},
			{Name: "late", Type: tablefunc.Boolean, Doc: "The first plan proves to lack a column."},
		}},
		Bind: f.bind,
	}}
}

func (f *fickle) bind(ctx context.Context, args *tablefunc.Args) (*tablefunc.Plan, error) {
	columns := []tablefunc.Column{{Name: "k", Type: tablefunc.BigInt}, {Name: "g", Type: tablefunc.BigInt}, {Name: "scan", Type: tablefunc.Varchar}}
	_, wide := tablefunc.Shared(ctx).Load(widened{})
	if wide {
		columns = append(columns, tablefunc.Column{Name: "late", Type: tablefunc.Varchar})
	}
	return &tablefunc.Plan{Columns: columns, Effects: args.Bool("effects"), Init: func(_ context.Context, req tablefunc.Request) (*tablefunc.Scan, error) {
		if args.Bool("broken") {
			return nil, errors.New("it cannot start")
		}
		scan, i := f.scans.Add(1), int64(0)
		return tablefunc.Serial(tablefunc.FillFunc(func(ctx context.Context, out *tablefunc.Chunk) (n int, err error) {
			if i == args.Int("rows") && args.Bool("late") && !wide {
				tablefunc.Shared(ctx).Store(widened{}, true)
				return 0, tablefunc.Rebind(errors.New("a column is missing"))
			}
			for ; n < tablefunc.ChunkRows && i < args.Int("rows"); n, i = n+1, i+1 {
				values := []string{fmt.Sprint(1000000*scan + i), fmt.Sprint(i % 2), fmt.Sprint("the scan number ", scan), "late"}
				for at, column := range req.Columns {
					err = errors.Join(err, out.Vector(at).SetString(n, values[column]))
				}
			}
			return n, err
		})), nil
	}}, nil
}

func TestSQL(t *testing.T) {
	source := new(fickle)
	sqltest.Files{Functions: source.functions, Commands: map[string]sqltest.Command{
		// count is sql with a last line for the number of scans.
		"count": func(t *testing.T, db *sqltest.DB, args []string, query string) string {
			source.scans.Store(0)
			return fmt.Sprintf("%s\nscans: %d", sqltest.SQL(t, db, args, query), source.scans.Load())
		},
	}}.Run(t, "testdata/sql")
}

func TestGoProgramsGetOneScanAndReruns(t *testing.T) {
	source := new(fickle)
	db := sqltest.Open(t, source.functions()...)
	for _, c := range []struct {
		query string
		scans int64
	}{
		{"SELECT count(*) FROM (PIVOT fickle(effects = true) ON scan USING count(*) GROUP BY k) WHERE COLUMNS('scan') = 1", 1},
		{"SELECT count(n) FROM (SELECT count(*) OVER (PARTITION BY k) n FROM fickle())", 1},
		{"SELECT count(*) FROM fickle(late = true)", 2},
	} {
		source.scans.Store(0)
		prepared, err := db.Conn.PrepareContext(t.Context(), c.query)
		if err != nil {
			t.Fatal(err)
		}
		var rows [3]int
		err = errors.Join(prepared.QueryRow().Scan(&rows[0]), prepared.QueryRow().Scan(&rows[1]), prepared.Close(), db.Pool.QueryRow(c.query).Scan(&rows[2]))
		if err != nil || rows != [3]int{4, 4, 4} || source.scans.Load() != 3*c.scans {
			t.Errorf("%s\nthree runs gave %v rows in %d scans: %v", c.query, rows, source.scans.Load(), err)
		}
	}
	tx, err := db.Conn.BeginTx(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	_, err = tx.Exec("CREATE TABLE t AS FROM fickle(late = true)")
	sqltest.Contains(t, fmt.Sprint(err, tx.Rollback()), "a column is missing")
	db.Want(t, "CREATE TABLE t AS FROM fickle(late = true); SELECT count(late) FROM t", "4")
}
