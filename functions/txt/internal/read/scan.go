package read

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/gadwall-db/gadwall/functions/txt/internal/convert"
	"github.com/gadwall-db/gadwall/functions/txt/internal/record"
	"github.com/gadwall-db/gadwall/internal/coding"
	"github.com/gadwall-db/gadwall/internal/files"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// smallFile is the size up to which one thread reads a file among several on its own,
// so that a folder of archives is unpacked in parallel. DuckDB may hold all its rows.
const smallFile = 2 << 20

// A scan is one execution of a plan. It deals out the files as numbered parts: a
// small file whole, and a large one block by block.
type scan struct {
	*plan
	used      []int
	report    report
	tally     *tablefunc.Tally
	bytesRead atomic.Int64

	mu      sync.Mutex
	waiting []*files.Source
	shared  *fileReader
	parts   int64
	err     error
}

func (p *plan) start(ctx context.Context, req tablefunc.Request) (*tablefunc.Scan, error) {
	tally, err := p.tolerance.Start(ctx)
	if err != nil {
		return nil, err
	}
	for _, doubt := range p.Doubts {
		tablefunc.Warn(ctx, "%s", doubt)
	}
	for _, i := range req.Columns {
		if warning := p.columns[i].Warning; warning != "" {
			tablefunc.Warn(ctx, "%s", warning)
		}
	}
	s := &scan{plan: p, used: req.Columns, tally: tally, waiting: p.found.Sources}
	s.report.quotesMeant.Store(p.quotesMeant)
	size := float64(max(1, p.found.Size()))
	return &tablefunc.Scan{
		NewScanner: s.newScanner,
		Progress:   func() float64 { return min(1, float64(s.bytesRead.Load())/size) },
		Close: func() error {
			s.shared.close()
			if hidden := p.found.PassedOver(); hidden != "" {
				tablefunc.Warn(ctx, "%s", hidden)
			}
			s.report.warn(ctx)
			return nil
		},
	}, nil
}

// take gives w the next part: a block, or a file of its own. It returns io.EOF at the end.
func (s *scan) take(w *scanner) (b block, own *files.Source, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w.part, s.parts = s.parts, s.parts+1
	for s.err == nil {
		if s.shared != nil {
			if b, err = s.shared.nextBlock(s.plan, w.data); !errors.Is(err, io.EOF) {
				s.err = err
				return b, nil, err
			}
			s.shared.close()
			s.shared = nil
		}
		if len(s.waiting) == 0 {
			return block{}, nil, io.EOF
		}
		file := s.waiting[0]
		if s.waiting = s.waiting[1:]; file.Size <= smallFile && len(s.found.Sources) > 1 {
			return block{}, file, nil
		}
		s.shared, s.err = s.open(coding.Open, file, &s.bytesRead)
	}
	return block{}, nil, s.err
}

// A scanner converts blocks for one thread.
type scanner struct {
	cursor
	scan    *scan
	part    int64
	own     *fileReader
	targets []target
}

// A target is a column that a scanner converts.
type target struct {
	*column
	index  int // in the plan
	set    convert.Setter
	vector *tablefunc.Vector
}

func (s *scan) newScanner(context.Context) (tablefunc.Scanner, error) {
	w := &scanner{scan: s, cursor: cursor{plan: s.plan}}
	for _, i := range s.used {
		w.targets = append(w.targets, target{column: s.columns[i], index: i, set: s.columns[i].NewSetter()})
	}
	return w, nil
}

func (w *scanner) Fill(ctx context.Context, out *tablefunc.Chunk) (rows int, err error) {
	for i := range w.targets {
		w.targets[i].vector = out.Vector(i)
	}
	for ctx.Err() == nil {
		for rows < tablefunc.ChunkRows && w.next() {
			problem := w.check()
			if problem == nil && w.Quoted && !w.plan.quotesMeant && w.spansLines() {
				if problem = w.joinFault(); problem == nil {
					w.scan.report.noteQuotes(&w.cursor)
				}
			}
			if problem == nil {
				problem = w.convert(rows)
			}
			if problem == nil {
				rows++
			} else if err := w.drop(ctx, rows, *problem); err != nil {
				return 0, err
			}
		}
		w.scan.report.emptyRows.Add(w.emptyRows)
		w.scan.report.blankLines.Add(w.blankLines)
		if w.emptyRows, w.blankLines = 0, 0; rows > 0 {
			out.SetPart(w.part)
			return rows, nil
		}
		b, err := w.nextBlock()
		if errors.Is(err, io.EOF) {
			return 0, nil
		} else if err != nil {
			return 0, err
		}
		w.scan.report.noteTitle(b)
		w.reset(b)
	}
	return 0, ctx.Err()
}

func (w *scanner) nextBlock() (block, error) {
	for {
		if w.own != nil {
			b, err := w.own.nextBlock(w.plan, w.data)
			if !errors.Is(err, io.EOF) {
				return b, err
			}
			w.own.close()
			w.own = nil
		}
		b, file, err := w.scan.take(w)
		if file == nil {
			return b, err
		}
		if w.own, err = w.plan.open(coding.Open, file, &w.scan.bytesRead); err != nil {
			return block{}, err
		}
	}
}

// convert writes the cursor's record to a row of the vectors.
func (w *scanner) convert(row int) *record.Fault {
	targets, places, fields, nulls := w.targets, w.places, w.Fields, &w.plan.NullMarkers
	for i := range targets {
		t := &targets[i]
		var text []byte
		switch place := places[t.index]; {
		case uint(place) < uint(len(fields)):
			if text = fields[place].Text; nulls.IsNull(&fields[place]) {
				continue
			}
		case place == constantPlace:
			text = t.constant
		case place == filenamePlace:
			text = w.filename
		default:
			if place < w.least {
				w.scan.tally.Null(w.reject(*w.widthFault(w.least)))
			}
			continue
		}
		if err := t.set(t.vector, row, text); err != nil {
			problem := t.ValueFault(text, err)
			if w.plan.tolerance.Leniency != tablefunc.SetNull {
				return problem
			}
			w.scan.tally.Null(w.reject(*problem))
		}
	}
	return nil
}

// drop gives up the cursor's record, or returns the error that it is.
func (w *scanner) drop(ctx context.Context, row int, problem record.Fault) error {
	if problem.Fatal || w.plan.tolerance.Leniency == tablefunc.Fail {
		err := w.explain(problem)
		if problem.Mistyped && !w.plan.inspected && tablefunc.StatementOf(ctx).Stores {
			tablefunc.Shared(ctx).Store(inspectAll{}, true)
			return tablefunc.Rebind(err)
		}
		return err
	}
	for _, t := range w.targets {
		t.vector.SetNull(row)
	}
	reject := w.reject(problem)
	reject.Text = string(w.text())
	return w.scan.tally.Drop(reject)
}

func (w *scanner) Close() error {
	w.own.close()
	return nil
}
