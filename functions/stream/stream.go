// Package stream declares stream_read, which makes rows out of nothing: constants,
// random values and counters.
package stream

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync/atomic"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// Functions returns the package's functions, for one database.
func Functions() []tablefunc.Function {
	return []tablefunc.Function{&tablefunc.Table{Spec: spec, Bind: bind, Ordered: true}}
}

var spec = tablefunc.Spec{
	Name: "stream_read",
	Doc: "Generates rows of constant, random and counting columns. " +
		"The columns are those of Addax's streamreader, each with an optional name.",
	Params: []tablefunc.Param{{
		Name: "columns",
		Doc: "A JSON array of objects, or a list of structs. Each has a type (string, long, double, bool, date, bytes or timestamp) " +
			"and one of value, random ('min,max[,scale]') and incr ('start[,step[,unit]]'). It may have a name and a dateFormat.",
	}},
	Named: []tablefunc.Param{
		{Name: "rows", Type: tablefunc.BigInt, Default: "10", Doc: "How many rows to make."},
		{Name: "seed", Type: tablefunc.BigInt, Doc: "Makes the random columns the same on every run."},
	},
	Examples: []string{
		`FROM stream_read('[{"name": "id", "type": "long", "incr": "1"}, {"name": "code", "random": "4,8"}]', rows = 5)`,
		`FROM stream_read([{name: 'day', type: 'date', incr: '2024-01-31,1,month'}], rows = 3)`,
	},
}

func bind(_ context.Context, args *tablefunc.Args) (*tablefunc.Plan, error) {
	rows := args.Int("rows")
	if rows < 0 {
		return nil, fmt.Errorf("rows is %d, and must not be negative", rows)
	}
	declared, err := args.Declarations("columns", "value", "random", "incr", "rule", "dateFormat")
	if err != nil {
		return nil, err
	}
	names := each.Map(declared, func(d tablefunc.Declaration) string { return d.Name })
	plan := &tablefunc.Plan{Rows: rows, Threads: int(min(int64(runtime.NumCPU()), rows/partRows+1))}
	generators := make([]generator, len(declared))
	for i, name := range tablefunc.UniqueNames(names) {
		column := tablefunc.Column{Name: name}
		if column.Type, generators[i], err = compile(declared[i], i, rows); err != nil {
			return nil, err
		}
		plan.Columns = append(plan.Columns, column)
	}
	seed, seeded := uint64(args.Int("seed")), args.Has("seed")
	plan.Init = func(_ context.Context, req tablefunc.Request) (*tablefunc.Scan, error) {
		s := &scan{rows: rows, seed: seed, columns: req.Columns, generators: generators}
		if !seeded {
			s.seed = rand.Uint64()
		}
		return &tablefunc.Scan{NewScanner: s.newScanner}, nil
	}
	return plan, nil
}

// partRows is how many rows a thread takes at a time: one row group of DuckDB's.
const partRows = 60 * tablefunc.ChunkRows

type scan struct {
	rows       int64
	seed       uint64
	columns    []int
	generators []generator
	parts      atomic.Int64
}

func (s *scan) newScanner(context.Context) (tablefunc.Scanner, error) {
	var part, next, end int64
	source := new(rand.PCG)
	random := rand.New(source)
	return tablefunc.FillFunc(func(_ context.Context, out *tablefunc.Chunk) (int, error) {
		if next == end {
			part = s.parts.Add(1) - 1
			next = min(part*partRows, s.rows)
			end = next + min(partRows, s.rows-next)
		}
		n := int(min(end-next, tablefunc.ChunkRows))
		out.SetPart(part)
		for i, column := range s.columns {
			// A value depends on its place alone, not on the thread or the other columns.
			source.Seed(s.seed+uint64(column)*0x9E3779B97F4A7C15, uint64(next))
			vector, generate := out.Vector(i), s.generators[column]
			for row := range n {
				if err := generate(cell{vector, row, next + int64(row), random}); err != nil {
					return 0, err
				}
			}
		}
		next += int64(n)
		return n, nil
	}), nil
}
