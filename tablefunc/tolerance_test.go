package tablefunc_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// integers reads a list of words as numbers, as leniently as it is asked to.
var integers = &tablefunc.Table{
	Spec: tablefunc.Spec{Name: "integers", Params: []tablefunc.Param{{Name: "words", Type: tablefunc.Varchar}}, Named: tablefunc.LeniencyParams("on_error")},
	Bind: func(_ context.Context, args *tablefunc.Args) (*tablefunc.Plan, error) {
		tolerance, err := tablefunc.ToleranceOf(args, "on_error")
		return &tablefunc.Plan{
			Columns: []tablefunc.Column{{Name: "n", Type: tablefunc.Integer}},
			Init: func(ctx context.Context, _ tablefunc.Request) (*tablefunc.Scan, error) {
				tally, err := tolerance.Start(ctx)
				words := strings.Fields(args.String("words"))
				return tablefunc.Serial(tablefunc.FillFunc(func(_ context.Context, out *tablefunc.Chunk) (rows int, _ error) {
					for i, word := range words {
						err := out.Vector(0).SetString(rows, word)
						reject := tablefunc.Reject{Source: "words", Line: int64(i + 1), Reason: "no number", Text: word}
						switch {
						case err == nil:
						case tolerance.Leniency == tablefunc.SetNull:
							tally.Null(reject)
						case tolerance.Leniency == tablefunc.Fail:
							return 0, err
						default:
							if err := tally.Drop(reject); err != nil {
								return 0, err
							}
							continue
						}
						rows++
					}
					words = nil
					return rows, nil
				})), err
			},
		}, err
	},
}

func TestTolerance(t *testing.T) {
	sqltest.RunFiles(t, "testdata/tolerance", func() []tablefunc.Function { return []tablefunc.Function{integers} })
}

func TestAnObserverTakesRejectsAndMayStopACommit(t *testing.T) {
	committed := false
	db := sqltest.Open(t, integers, &tablefunc.Format{
		Spec: tablefunc.Spec{Name: "summing"},
		Bind: func(context.Context, tablefunc.Target) (*tablefunc.CopyPlan, error) {
			sink := &summingSink{commit: func(int64) { committed = true }}
			return &tablefunc.CopyPlan{Open: func(context.Context, string) (tablefunc.Sink, error) { return sink, nil }}, nil
		},
	})
	var seen []string
	tooMany := errors.New("too many")
	ctx := tablefunc.WithObserver(t.Context(), tablefunc.Observer{
		Reject: func(r tablefunc.Reject) error { seen = append(seen, r.Text); return nil },
		Commit: func() error { return fmt.Errorf("%w: %q", tooMany, seen) },
	})
	t.Chdir(t.TempDir())
	_, err := db.Try(ctx, "COPY (FROM integers('1 a b', on_error = 'drop')) TO 'out' (FORMAT summing)")
	if !errors.Is(err, tooMany) || !strings.Contains(err.Error(), `["a" "b"]`) || committed || db.Warnings() != "" {
		t.Errorf("committed: %v; error: %v", committed, err)
	}
}

// A countedPool is open while its counter is above 0.
type countedPool struct{ open *int }

func (p countedPool) Close() error    { *p.open--; return nil }
func (countedPool) Secrets() []string { return []string{"Hunter22"} }

func TestPoolsLastAsLongAsTheirDatabase(t *testing.T) {
	type address string
	var open, dialled int
	leaky := &tablefunc.Table{
		Spec: tablefunc.Spec{Name: "leaky", Params: []tablefunc.Param{{Name: "address", Type: tablefunc.Varchar}}},
		Bind: func(ctx context.Context, args *tablefunc.Args) (*tablefunc.Plan, error) {
			pool, _ := tablefunc.Connect(ctx, address(args.String("address")), func() (countedPool, error) {
				open, dialled = open+1, dialled+1
				return countedPool{&open}, nil
			})
			return nil, fmt.Errorf("%s was refused", pool.Secrets()[0])
		},
	}
	path := filepath.Join(t.TempDir(), "a.db")
	for round := 1; round <= 2; round++ {
		var dbs [2]*sqltest.DB
		for i := range dbs {
			pool, err := tablefunc.Open(tablefunc.Config{Path: path, Functions: []tablefunc.Function{leaky}})
			if err != nil {
				t.Fatal(err)
			}
			dbs[i] = sqltest.Wrap(t, pool)
			dbs[i].WantError(t, "FROM leaky('a')", "*** was refused")
			dbs[i].WantError(t, "FROM leaky('b')", "*** was refused")
		}
		dbs[0].Close()
		stillOpen := open
		if dbs[1].Close(); stillOpen != 2 || open != 0 || dialled != 2*round {
			t.Errorf("dialled %d; open after one Close: %d, after both: %d", dialled, stillOpen, open)
		}
		if err := os.Remove(path); err != nil {
			t.Fatal(err)
		}
	}
}

func TestTheManualsBadValues(t *testing.T) {
	example := sqltest.Examples(t, "sdk.md")[0]
	query, warning, _ := strings.Cut(example, "-- Warning: readings: ")
	t.Chdir(t.TempDir())
	db := sqltest.Open(t, readings)
	db.Want(t, query, "21.5", "19.0")
	sqltest.Contains(t, db.Warnings(), strings.TrimSpace(warning))
}
