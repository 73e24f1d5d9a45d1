// Command probe is an extension whose functions try each part of the SDK.
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"os"
	"sync/atomic"
	"time"

	"github.com/gadwall-db/gadwall/tablefunc"
	"github.com/gadwall-db/gadwall/tablefunc/extension"
)

func init() {
	extension.Register(functions)
	if name := os.Getenv("PROBE_ALSO"); name != "" {
		extension.Register(func() []tablefunc.Function { return []tablefunc.Function{answer(spec(name), misbehave)} })
	}
}

func main() {}

func spec(name string, params ...string) tablefunc.Spec {
	s := tablefunc.Spec{Name: name}
	for _, p := range params {
		s.Params = append(s.Params, tablefunc.Param{Name: p})
	}
	return s
}

// answer makes a function with one row of one text, which its scan computes.
func answer(s tablefunc.Spec, text func(context.Context, *tablefunc.Args) (string, error)) *tablefunc.Table {
	type row struct{ Text string }
	return tablefunc.FromSeq(s, func(ctx context.Context, args *tablefunc.Args) iter.Seq2[row, error] {
		return func(yield func(row, error) bool) {
			t, err := text(ctx, args)
			yield(row{t}, err)
		}
	})
}

func functions() []tablefunc.Function {
	var open, binds atomic.Int64 // of this database
	reach, echo := spec("reach"), spec("echo", "value")
	reach.External = true
	echo.Named = []tablefunc.Param{{Name: "suffix", Type: tablefunc.Varchar, Default: "."}}

	status := answer(spec("open_scans"), func(context.Context, *tablefunc.Args) (string, error) { return fmt.Sprint(open.Load()), nil })
	status.Close = func() error {
		_, err := fmt.Fprintln(os.Stderr, "probe closed")
		return err
	}
	return []tablefunc.Function{
		status, counter(&open), typed(), nested(), shout(),
		&tablefunc.Format{Spec: spec("nothing"), Bind: func(context.Context, tablefunc.Target) (*tablefunc.CopyPlan, error) { return nil, nil }},
		answer(reach, func(context.Context, *tablefunc.Args) (string, error) { return "reached", nil }),
		answer(echo, func(_ context.Context, args *tablefunc.Args) (string, error) {
			return fmt.Sprint(args.Value("value").Type(), " ", args.String("value"), args.String("suffix")), nil
		}),
		answer(spec("run_sql", "sql"), func(ctx context.Context, args *tablefunc.Args) (string, error) {
			err := tablefunc.Exec(ctx, args.String("sql"))
			if errors.Is(err, errAsked) {
				return "found the cause", nil
			}
			return "ran", err
		}),
		&tablefunc.Table{Spec: spec("unbindable"), Bind: func(context.Context, *tablefunc.Args) (*tablefunc.Plan, error) { return nil, errAsked }},
		answer(spec("variable", "name"), func(_ context.Context, args *tablefunc.Args) (string, error) {
			value, ok := os.LookupEnv(args.String("name"))
			return fmt.Sprintf("%s %v", value, ok), nil
		}),
		answer(spec("misbehave", "how"), misbehave),
		&tablefunc.Table{Spec: spec("bind_number"), Bind: func(context.Context, *tablefunc.Args) (*tablefunc.Plan, error) {
			number := binds.Add(1)
			return serial([]tablefunc.Column{{Name: "n", Type: tablefunc.BigInt}}, 1, func(v *tablefunc.Vector, _, row, _ int) error { return v.SetInt(row, number) }), nil
		}},
	}
}

var errAsked = errors.New("as asked")

func misbehave(ctx context.Context, args *tablefunc.Args) (string, error) {
	switch how := args.String("how"); how {
	case "warn":
		tablefunc.Warn(ctx, "mind the gap")
		return "warned", nil
	case "nil":
		var p *string
		return *p, nil
	case "unstable":
		return "", unstableCall()
	case "open memory", "open file":
		_, err := sql.Open("duckdb", map[string]string{"open file": "other.duckdb"}[how])
		return "", err
	}
	return "", errAsked
}

// counter counts up to last in parts of one chunk, on four threads. It fails at fail_at.
func counter(open *atomic.Int64) *tablefunc.Table {
	s := spec("counter", "last")
	s.Named = []tablefunc.Param{{Name: "fail_at", Type: tablefunc.BigInt, Default: "-1"}, {Name: "slow", Type: tablefunc.Boolean}}
	return &tablefunc.Table{Spec: s, Ordered: true, Bind: func(_ context.Context, args *tablefunc.Args) (*tablefunc.Plan, error) {
		columns := []tablefunc.Column{{Name: "n", Type: tablefunc.BigInt}, {Name: "thread", Type: tablefunc.BigInt}}
		return &tablefunc.Plan{Columns: columns, Threads: 4, Init: func(ctx context.Context, req tablefunc.Request) (*tablefunc.Scan, error) {
			var parts, threads atomic.Int64
			open.Add(1)
			if args.Bool("slow") {
				tablefunc.Warn(ctx, "scanning")
			}
			return &tablefunc.Scan{
				Close: func() error { open.Add(-1); return nil },
				NewScanner: func(context.Context) (tablefunc.Scanner, error) {
					thread := threads.Add(1)
					return tablefunc.FillFunc(func(_ context.Context, out *tablefunc.Chunk) (rows int, err error) {
						if args.Bool("slow") {
							time.Sleep(time.Millisecond)
						}
						part, last, failAt := parts.Add(1)-1, args.Int("last"), args.Int("fail_at")
						out.SetPart(part)
						for n := part * tablefunc.ChunkRows; rows < tablefunc.ChunkRows && n < last; n, rows = n+1, rows+1 {
							if n == failAt {
								return 0, fmt.Errorf("failed at %d", n)
							}
							for i, column := range req.Columns {
								err = errors.Join(err, out.Vector(i).SetInt(rows, []int64{n, thread}[column]))
							}
						}
						return rows, err
					}), nil
				},
			}, nil
		}}, nil
	}}
}

// shout is a scalar function that reaches outside, or says that it does.
func shout() *tablefunc.Scalar {
	return &tablefunc.Scalar{
		Spec:    tablefunc.Spec{Name: "shout", External: true, Params: []tablefunc.Param{{Name: "text", Type: tablefunc.Varchar}}},
		Returns: tablefunc.Varchar,
		Call: func(_ context.Context, in *tablefunc.Batch, out *tablefunc.Vector) (err error) {
			for row := range in.Len() {
				if !in.Column(0).IsNull(row) {
					err = errors.Join(err, out.SetString(row, in.Column(0).Text(row)+"!"))
				}
			}
			return err
		},
	}
}
