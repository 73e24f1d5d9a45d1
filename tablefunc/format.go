package tablefunc

import (
	"cmp"
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/gadwall-db/gadwall/internal/redact"
	"github.com/gadwall-db/gadwall/tablefunc/internal/capi"
)

// A Format is a target of COPY ... TO 'path' (FORMAT name, option value, ...). Its
// options are the Spec's Named parameters.
type Format struct {
	Spec
	Target TargetKind
	// Transactional says that inside BEGIN its writes to a [Server] go through [Enlist]. Without
	// it they are refused there, since ROLLBACK would leave them behind.
	Transactional bool
	// Bind plans one statement, and must have no effects.
	Bind func(ctx context.Context, target Target) (*CopyPlan, error)
	// Study, if set, runs before each execution is bound, in a database from [Open]. It can
	// leave what it learns in [Shared].
	Study func(ctx context.Context, query *Query)
}

func (f *Format) check() error { return f.checkSpec(f.Bind != nil) }

// A Target is what a COPY statement asks for.
type Target struct {
	// Path is as the statement has it. It may be a URL or a directory.
	Path    string
	Columns []Column
	Options *Args
}

// A CopyPlan is a bound COPY statement.
type CopyPlan struct {
	// RunRows is about how many rows DuckDB gathers before threads convert them. 0 means
	// 16,384.
	RunRows int
	// Replaces says that the rows take the place of what the target holds, as COPY's
	// option OVERWRITE asks.
	Replaces bool
	// Open starts writing. With PARTITION_BY it runs for each partition.
	Open func(ctx context.Context, path string) (Sink, error)
}

// A Sink receives the rows of a COPY. If it has a method Undoable() bool that returns true,
// its writes are seen by nobody until Commit, so that a [Rebind] may follow them.
type Sink interface {
	// Prepare converts some rows, and returns the function that writes them. It is
	// called from many threads at once. The writes run one at a time, in row order. The
	// rows can be read until their write returns, so wide ones can be converted piece by piece.
	Prepare(ctx context.Context, rows *Batch) (write func() error, err error)
	// Commit runs after the last write, unless something has failed.
	Commit(ctx context.Context) error
	// Close always runs, last. It discards what has not been committed.
	Close() error
}

func (f *Format) declare(db *database) *capi.Format {
	remember(db, f)
	return &capi.Format{Name: f.Name, Bind: func(caller capi.Caller, path string, given capi.Args, columns capi.Columns) (capi.Copy, error) {
		b := &copyBinding{site: site{db: db, spec: &f.Spec, caller: caller}}
		path = db.realTarget(path)
		for i, name := range columns.Names {
			b.columns = append(b.columns, Column{name, typeOf(columns.Types[i])})
		}
		return b, b.bindWith(given, func(c *call, options *Args) (err error) {
			b.secrets = append(b.secrets, redact.Secrets(path)...)
			c.secrets = b.secrets
			b.plan, err = f.Bind(c.ctx, Target{path, b.columns, options})
			if err != nil || b.plan == nil || b.plan.Open == nil {
				return cmp.Or(err, errors.New("its Bind gave no CopyPlan with an Open"))
			}
			return f.checkOptions(c.statement.copy, b.plan)
		})
	}}
}

type copyBinding struct {
	site
	columns []Column
	plan    *CopyPlan
}

func (b *copyBinding) BatchRows() int { return cmp.Or(max(0, b.plan.RunRows), 8*ChunkRows) }

func (b *copyBinding) Open(caller capi.Caller, path string) (capi.Target, error) {
	t := &copyTarget{call: b.begin(), columns: b.columns}
	t.caller = caller
	// DuckDB does its own work on an EngineFile, and a folder has too many files to keep open.
	format := b.db.formatOf(t.statement.copy)
	t.mayWait = format.Target != EngineFile && !t.statement.copy.Splits()
	t.open = func() (err error) {
		t.sink, err = b.plan.Open(t.ctx, b.db.realTarget(path))
		return err
	}
	return t, t.run(func() error {
		switch err := t.checkAccess(); {
		case err != nil:
			return err
		case t.statement.transaction == nil || format.Target != Server:
		case !format.Transactional:
			return errors.New("this write cannot be part of a transaction, so ROLLBACK would leave it behind: run it before BEGIN or after COMMIT")
		case t.statement.readsEagerly():
			t.holds = true
			return nil
		}
		return t.open()
	})
}

type copyTarget struct {
	*call
	columns []Column
	open    func() error
	sink    Sink
	// holds says that the sink opens only after the last row, and held has the rows until then.
	holds bool
	held  []*capi.Run
	// mayWait says that the commit can be left to the statement, and waits that it has been.
	mayWait, waits bool
}

// Write shares the chunks among goroutines, since DuckDB gives a format only one thread.
// Each holds one chunk, which it converts and then writes in its turn.
func (t *copyTarget) Write(run *capi.Run) error {
	if t.holds {
		t.held = append(t.held, run.Keep())
		return nil
	}
	if sink, ok := t.sink.(interface{ Undoable() bool }); !ok || !sink.Undoable() {
		t.statement.irreversible.Store(true)
	}
	var group errgroup.Group
	// One goroutine deals. The spare ones keep the cores busy while others wait for their turn.
	group.SetLimit(1 + 2*run.Threads)
	turn := make(chan struct{})
	close(turn)
	deal := func(chunk capi.PinnedChunk) bool {
		mine, next := turn, make(chan struct{})
		turn = next
		group.Go(func() error {
			defer close(next)
			return t.writeChunk(chunk, run.Caster, mine)
		})
		return t.ctx.Err() == nil
	}
	// This goroutine is locked to DuckDB's thread, and so is slow to wake for each chunk.
	group.Go(func() error { return t.protect(func() error { return run.Each(deal) }) })
	// A run that ends early has not been written, even if no goroutine has noticed.
	return cmp.Or(group.Wait(), t.unlessStopped(func() error { return nil }))
}

func (t *copyTarget) writeChunk(chunk capi.PinnedChunk, caster *capi.Caster, turn <-chan struct{}) error {
	defer chunk.Close()
	return t.run(func() (err error) {
		defer func() { <-turn }() // so that the failure which is reported is that of the first row
		read(chunk.DataChunk, t.columns, caster, func(b *Batch) {
			var write func() error
			write, err = t.sink.Prepare(t.ctx, b)
			<-turn
			if err = cmp.Or(err, t.ctx.Err()); err == nil {
				err = write()
			}
		})
		return err
	})
}

// Finalize leaves the commit until DuckDB has reported success, since it also finalizes a
// COPY whose scan has failed to start.
func (t *copyTarget) Finalize(caster *capi.Caster) error {
	if err := t.writeHeld(caster); err != nil {
		return err
	}
	if !t.mayWait {
		return t.commit()
	}
	return t.unlessStopped(func() error {
		t.waits = true
		t.statement.target.Store(t)
		return nil
	})
}

func (t *copyTarget) writeHeld(caster *capi.Caster) error {
	if !t.holds {
		return nil
	}
	t.holds = false
	err := t.unlessStopped(t.open)
	for _, run := range t.held {
		if run.Caster = caster; err == nil {
			err = t.Write(run)
		}
		run.Close()
	}
	t.held = nil
	return err
}

func (t *copyTarget) commit() error {
	return t.unlessStopped(func() error {
		t.statement.irreversible.Store(true)
		if agree := observerOf(t.ctx).Commit; agree != nil {
			if err := agree(); err != nil {
				return err
			}
		}
		return t.sink.Commit(t.ctx)
	})
}

func (t *copyTarget) unlessStopped(step func() error) error {
	return t.run(func() error {
		if err := t.ctx.Err(); err != nil {
			return err
		}
		return step()
	})
}

func (t *copyTarget) Close() {
	if !t.waits {
		t.close()
	}
}

// settle ends the COPY that waits for the statement.
func (s *statement) settle(succeeded bool) error {
	if t := s.target.Load(); t != nil {
		defer t.close()
		if succeeded {
			return t.commit()
		}
	}
	return nil
}

func (t *copyTarget) close() {
	defer t.end()
	t.stop(nil)
	for _, run := range t.held {
		run.Close()
	}
	if t.sink != nil {
		t.cleanUp(t.sink.Close)
	}
}
