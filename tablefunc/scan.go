package tablefunc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/duckdb/duckdb-go/v2/mapping"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/explain"
	"github.com/gadwall-db/gadwall/tablefunc/internal/capi"
	"github.com/gadwall-db/gadwall/tablefunc/internal/pushdown"
)

// Serial returns a Scan in which one thread runs s. It closes s even if no thread
// ever starts.
func Serial(s Scanner) *Scan {
	var taken atomic.Bool
	return &Scan{
		NewScanner: func(context.Context) (Scanner, error) {
			if taken.Swap(true) {
				return noRows, nil
			}
			return s, nil
		},
		Close: func() error {
			if taken.Swap(true) {
				return nil
			}
			return closeScanner(s)
		},
	}
}

var noRows = FillFunc(func(context.Context, *Chunk) (int, error) { return 0, nil })

func closeScanner(s Scanner) error {
	if closer, ok := s.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}

func (t *Table) declare(db *database) *capi.Table {
	remember(db, t)
	db.retain()
	return &capi.Table{
		Name:       t.Name,
		Positional: paramNames(t.Params),
		Required:   t.required(),
		Named:      paramNames(t.Named),
		Ordered:    t.Ordered,
		Bind:       func(caller capi.Caller, given capi.Args) (capi.Binding, error) { return t.bind(db, caller, given) },
		Release: func() {
			c := site{db: db, spec: &t.Spec}.begin()
			if t.Close != nil {
				c.cleanUp(t.Close)
			}
			c.cleanUp(db.release)
		},
	}
}

// A binding is one call in one query plan. Calls with equal arguments share a Plan,
// but each has conditions of its own.
type binding struct {
	site
	table   *Table
	args    *Args
	plan    *Plan
	boundIn *statement
	where   []Condition
	copied  bool // by the optimizer
	// signature is set only while the statement is planned.
	signature pushdown.Signature

	executed atomic.Pointer[statement] // the last to do so
}

func (t *Table) bind(db *database, caller capi.Caller, given capi.Args) (capi.Binding, error) {
	b := &binding{site: site{db: db, spec: &t.Spec, caller: caller}, table: t, copied: caller.Copying}
	if caller.Copying && !db.statement(caller).allowsCopies() {
		return nil, errNoCopy
	}
	err := b.bindWith(given, func(c *call, args *Args) (err error) {
		b.args, b.boundIn = args, c.statement
		b.plan, err = t.planFor(c, args)
		if err != nil || db.host == nil {
			return err
		}
		return checkHostTypes(b.plan.Columns)
	})
	switch {
	case err != nil:
		return nil, err
	case b.copied: // with the filters above it, which it may not be shown again
		b.where, _ = b.common()
	}
	b.boundIn.bindings.Store(b, true)
	b.boundIn.noteBind(b, given)
	return b, nil
}

// planFor binds once for all equal calls in a run of the statement.
func (t *Table) planFor(c *call, args *Args) (*Plan, error) {
	key := t.planKey(args)
	plan, known := c.statement.plans.Load(key)
	if err, failed := plan.(error); failed { // when a catalog asked
		return nil, err
	}
	if !known {
		fresh, err := t.newPlan(c.ctx, args)
		if err != nil {
			if c.statement.planner != nil { // whose failure is not the statement's: a dead server is waited for once
				c.statement.plans.Store(key, err)
			}
			return nil, err
		}
		plan, _ = c.statement.plans.LoadOrStore(key, fresh)
	}
	if c.statement.recast != nil {
		return c.statement.recast(plan.(*Plan)), nil
	}
	return plan.(*Plan), nil
}

func (t *Table) planKey(args *Args) string { return t.Name + " " + args.key() }

func (t *Table) newPlan(ctx context.Context, args *Args) (*Plan, error) {
	plan, err := t.Bind(ctx, args)
	if err != nil {
		return nil, err
	}
	if plan == nil || plan.Init == nil {
		return nil, errors.New("its Bind gave no Plan with an Init")
	}
	if err = checkColumns(plan.Columns); err == nil && observerOf(ctx).Bound != nil {
		err = observerOf(ctx).Bound(t.Name, plan.Columns)
	}
	return plan, err
}

// currentPlan returns the plan to execute now. That of a statement which was
// prepared earlier may describe a source that has changed since.
func (b *binding) currentPlan(c *call) (*Plan, error) {
	if err := c.checkAccess(); err != nil {
		return nil, err
	}
	stale, last := c.statement != b.boundIn && c.statement.connector != nil, b.executed.Swap(c.statement)
	if b.db.host != nil {
		stale = last != nil // an extension cannot tell statements apart
	}
	if b.plan.Effects && (last == c.statement || b.hasTwin()) {
		return nil, errors.New("it has effects, and DuckDB would run it again: keep its rows with CREATE TABLE ... AS first")
	}
	if last == c.statement && c.caller.CanRecord() && c.statement.connector != nil && !c.statement.irreversible.Load() {
		if _, seen := c.statement.shared.LoadOrStore(repeats{}, true); !seen {
			return nil, Rebind(errRepeats)
		}
	}
	if !stale {
		return b.plan, nil
	}
	plan, err := b.table.planFor(c, b.args)
	if err == nil && !reflect.DeepEqual(plan.Columns, b.plan.Columns) {
		return nil, Rebind(errors.New("its columns have changed since the statement was prepared: prepare it again"))
	}
	return plan, err
}

func (b *binding) Close()                { b.boundIn.bindings.Delete(b) }
func (b *binding) Columns() capi.Columns { return logicalColumns(b.plan.Columns) }
func (b *binding) Rows() int64           { return b.plan.Rows }
func (b *binding) Unordered() bool       { return b.plan.Threads > 1 && !b.table.Ordered }

func (b *binding) translator() *translator {
	t := &translator{ctx: b.boundIn.ctx, columns: b.plan.Columns, gregorian: b.caller.Gregorian()}
	if b.plan.Recheck != nil {
		t.outdated = session{b.db, b.boundIn, b.caller}.recheck
	}
	return t
}

func (b *binding) Filter(exprs []capi.Expr) {
	// The optimizer shows the same conditions in more than one pass.
	where, _ := b.translator().all(each.Map(exprs, pushdown.Shown))
	for _, c := range where {
		if !hasCondition(b.where, c) {
			b.where = append(b.where, c)
		}
	}
}

func (b *binding) Init(caller capi.Caller, columns []int) (e capi.Execution) {
	var err error
	s := b.db.statement(b.caller)
	req := s.planner.requestOf(b, columns)
	if shared, ok := b.sharedScan(s, req); (ok || s.recorder.has(b, req)) && caller.CanRecord() && s.connector != nil {
		e, err = s.recorder.replay(b, caller, req, shared)
	} else {
		e, err = b.execute(caller, req)
	}
	if err != nil {
		return failedExecution{err}
	}
	return e
}

// A failedExecution fails when it is asked for rows. After a failure at init, DuckDB would
// still finish a COPY, and put an empty file in the target's place.
type failedExecution struct{ err error }

func (failedExecution) Threads() int                      { return 1 }
func (failedExecution) Progress() float64                 { return 0 }
func (f failedExecution) NewWorker() (capi.Worker, error) { return f, nil }
func (f failedExecution) Fill(mapping.DataChunk) error    { return f.err }
func (failedExecution) Part() int64                       { return 0 }
func (failedExecution) Close()                            {}

func everyColumn(plan *Plan) []int {
	columns := make([]int, len(plan.Columns))
	for i := range columns {
		columns[i] = i
	}
	return columns
}

func (b *binding) execute(caller capi.Caller, req Request) (capi.Execution, error) {
	e := &execution{call: b.begin(), used: req.Columns, columns: req.Columns}
	if caller.Known {
		e.caller = caller
	}
	e.statement.scanning.Store(true)
	err := e.run(func() (err error) {
		if e.plan, err = b.currentPlan(e.call); err != nil {
			return err
		}
		if e.plan.WholeRows {
			e.columns = everyColumn(e.plan)
		}
		if e.plan.Effects {
			e.statement.irreversible.Store(true)
		}
		req.Columns, req.use = slices.Clone(e.columns), explain.UseOf(e.statement.explained, b.table.Name)
		switch req = e.offer(e.plan, req); {
		case req.needless:
			e.scan = Serial(noRows)
		case req.Grouping != nil:
			e.scan, e.grouped = req.standIns.start(e.plan, req), true
		default:
			e.scan, err = e.plan.start(e.ctx, req)
		}
		return err
	})
	if err != nil {
		e.stop(err)
		e.cleanUp(e.tally.close)
		e.end()
		return nil, err
	}
	return e, nil
}

func (p *Plan) start(ctx context.Context, req Request) (*Scan, error) {
	scan, err := p.Init(ctx, req)
	if err != nil {
		return nil, err
	}
	if scan == nil || scan.NewScanner == nil {
		return nil, errors.New("its Init gave no Scan with a NewScanner")
	}
	return scan, nil
}

type execution struct {
	*call
	plan    *Plan
	used    []int // the columns of the engine's chunk
	columns []int // the columns that scanners write
	scan    *Scan
	grouped bool
	rows    atomic.Int64

	mu      sync.Mutex
	workers []*worker
}

func (e *execution) Threads() int {
	if e.grouped {
		return 1
	}
	return max(1, e.plan.Threads)
}

func (e *execution) Progress() float64 {
	if e.scan.Progress != nil {
		return e.scan.Progress()
	}
	if e.plan.Rows <= 0 {
		return 0
	}
	return float64(e.rows.Load()) / float64(e.plan.Rows)
}

func (e *execution) NewWorker() (capi.Worker, error) {
	w := &worker{execution: e}
	err := e.run(func() (err error) {
		for _, i := range e.columns {
			w.chunk.vectors = append(w.chunk.vectors, newVector(e.plan.Columns[i].Name, e.plan.Columns[i].Type))
		}
		w.scanner, err = e.scan.NewScanner(e.ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.workers = append(e.workers, w)
	return w, nil
}

func (e *execution) Close() {
	e.stop(nil) // first, since a scanner's Close may wait for goroutines that watch the context
	for _, w := range e.workers {
		e.cleanUp(w.closeScanner)
	}
	if e.scan.Close != nil {
		e.cleanUp(e.scan.Close)
	}
	e.finish(e.tally.close) // a LIMIT may have ended the scan before it could save its rejects
	e.end()
}

// hasEnded reports whether each thread so far has given its last rows.
func (e *execution) hasEnded() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return each.Passes(e.workers, func(w *worker) bool { return w.closed.Load() })
}

type worker struct {
	execution *execution
	scanner   Scanner
	chunk     Chunk
	closed    atomic.Bool
}

func (w *worker) Fill(out mapping.DataChunk) error {
	e := w.execution
	return e.run(func() error {
		if w.closed.Load() {
			return nil
		}
		lastPart := w.chunk.part
		vector := func(i int) mapping.Vector { return mapping.DataChunkGetVector(out, mapping.IdxT(i)) }
		if e.plan.WholeRows {
			unused := scratchChunk(e.plan.Columns)
			defer mapping.DestroyDataChunk(&unused)
			vector = func(column int) mapping.Vector {
				if i := slices.Index(e.used, column); i >= 0 {
					return mapping.DataChunkGetVector(out, mapping.IdxT(i))
				}
				return mapping.DataChunkGetVector(unused, mapping.IdxT(column))
			}
		}
		rows, err := write(w.chunk.vectors, vector, ChunkRows, func() (int, error) { return w.scanner.Fill(e.ctx, &w.chunk) })
		switch {
		case err != nil:
			return err
		case e.ctx.Err() != nil: // a source that stops quietly must not pass for a complete one
			return e.ctx.Err()
		case rows == 0:
			if err := w.closeScanner(); err != nil || !e.hasEnded() {
				return err
			}
			return e.tally.flush()
		case w.chunk.part < lastPart:
			return fmt.Errorf("it wrote part %d after part %d", w.chunk.part, lastPart)
		}
		if w.chunk.repeats > 0 {
			rows, w.chunk.repeats = w.chunk.repeats, 0
			capi.Repeat(out, rows)
		}
		mapping.DataChunkSetSize(out, mapping.IdxT(rows))
		e.rows.Add(int64(rows))
		e.statement.rows.Add(int64(rows))
		return nil
	})
}

func scratchChunk(columns []Column) mapping.DataChunk {
	logical := logicalColumns(columns)
	defer logical.Destroy()
	return mapping.CreateDataChunk(logical.Types)
}

func (w *worker) Part() int64 { return w.chunk.part }

func (w *worker) closeScanner() error {
	if w.closed.Swap(true) {
		return nil
	}
	return closeScanner(w.scanner)
}
