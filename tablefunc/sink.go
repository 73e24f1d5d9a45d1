package tablefunc

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"sync"

	"github.com/duckdb/duckdb-go/v2/mapping"
	"golang.org/x/sync/errgroup"

	"github.com/gadwall-db/gadwall/tablefunc/internal/capi"
)

// A copyTarget gives DuckDB's rows to a Sink.
type copyTarget struct {
	*call
	columns, converted []Column
	dealt              int // rows
	open               func() error
	sink               Sink
	// holds says that the sink opens only after the last row, and held has the rows until then.
	holds   bool
	held    *capi.Spool
	threads int // that DuckDB has
	// mayWait says that the commit can be left to the statement, and waits that it has been.
	mayWait, waits bool
	// lagging writes a run after its callback has returned, and so with casters of its own.
	lagging errgroup.Group
	casters chan *capi.Caster
	// busy keeps DuckDB's calls apart from the closing, which the statement may do first.
	busy   sync.Mutex
	closed bool
}

func (t *copyTarget) Write(run *capi.Run) error {
	t.busy.Lock()
	defer t.busy.Unlock()
	if t.closed {
		return t.ctx.Err()
	}
	if err := t.lagging.Wait(); err != nil {
		return err
	}
	t.threads = run.Threads
	if sink, ok := t.sink.(interface{ MayLag() bool }); ok && t.mayWait && sink.MayLag() {
		return t.writeLater(run)
	}
	if !t.holds {
		return t.write(run.Each, run.Caster)
	}
	if t.held == nil {
		t.held = run.NewSpool()
	}
	return t.unlessStopped(func() (err error) {
		failure := run.Each(func(chunk capi.PinnedChunk) bool {
			defer chunk.Close()
			err = t.held.Add(chunk.DataChunk)
			return err == nil
		})
		return cmp.Or(failure, err)
	})
}

// writeLater lets DuckDB's one thread go on with the query while others convert a run.
func (t *copyTarget) writeLater(run *capi.Run) error {
	if t.casters == nil {
		t.casters = make(chan *capi.Caster, t.converters())
		for range cap(t.casters) {
			t.casters <- t.caller.NewCaster()
		}
	}
	chunks, free, unread := run.Detach()
	t.lagging.Go(func() error {
		defer free()
		defer func() {
			for _, chunk := range chunks {
				chunk.Close()
			}
		}()
		return t.write(func(take func(capi.PinnedChunk) bool) error {
			for more := true; more && len(chunks) > 0; chunks = chunks[1:] {
				more = take(chunks[0])
			}
			return unread
		}, nil)
	})
	return nil
}

// converters is how many chunks are in hand at once. The spare ones keep the cores busy
// while others wait for their turn.
func (t *copyTarget) converters() int { return 2 * t.threads }

// write shares the chunks among goroutines, since DuckDB gives a format only one thread.
// Each holds one chunk, which it converts and then writes in its turn.
func (t *copyTarget) write(each func(take func(capi.PinnedChunk) bool) error, caster *capi.Caster) error {
	if sink, ok := t.sink.(interface{ Undoable() bool }); !ok || !sink.Undoable() {
		t.statement.irreversible.Store(true)
	}
	var group errgroup.Group
	group.SetLimit(1 + t.converters()) // one deals
	turn := make(chan struct{})
	close(turn)
	deal := func(chunk capi.PinnedChunk) bool {
		mine, next := turn, make(chan struct{})
		turn = next
		before := t.dealt
		t.dealt += int(mapping.DataChunkGetSize(chunk.DataChunk))
		caster, lent := caster, caster == nil
		if lent { // in the order of the turns, so that none waits for a later one
			caster = <-t.casters
		}
		group.Go(func() error {
			defer close(next)
			if lent {
				defer func() { t.casters <- caster }()
			}
			return t.writeChunk(chunk, before, caster, mine)
		})
		return t.ctx.Err() == nil
	}
	// This goroutine is locked to DuckDB's thread, and so is slow to wake for each chunk.
	group.Go(func() error { return t.protect(func() error { return each(deal) }) })
	// A run that ends early has not been written, even if no goroutine has noticed.
	return cmp.Or(group.Wait(), t.unlessStopped(func() error { return nil }))
}

func (t *copyTarget) writeChunk(chunk capi.PinnedChunk, before int, caster *capi.Caster, turn <-chan struct{}) error {
	defer chunk.Close()
	return t.run(func() (err error) {
		defer func() { <-turn }() // so that the failure which is reported is that of the first row
		read(chunk.DataChunk, t.columns, caster, func(b *Batch) {
			var write func() error
			if err = b.convert(t.converted, before, t.call); err == nil {
				write, err = t.sink.Prepare(t.ctx, b)
			}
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
	t.busy.Lock()
	defer t.busy.Unlock()
	if err := t.lagging.Wait(); err != nil {
		return err
	}
	if err := t.writeHeld(caster); err != nil {
		return err
	}
	if !t.mayWait {
		return t.commit()
	}
	return t.unlessStopped(func() error {
		t.waits = true
		return nil
	})
}

func (t *copyTarget) writeHeld(caster *capi.Caster) error {
	if !t.holds {
		return nil
	}
	if err := t.unlessStopped(t.open); err != nil || t.held == nil {
		return err
	}
	return t.write(t.held.Each, caster)
}

func (t *copyTarget) commit() error {
	return t.unlessStopped(func() error {
		t.statement.irreversible.Store(true)
		if sink, ok := t.sink.(interface{ Finish(context.Context) error }); ok {
			if err := sink.Finish(t.ctx); err != nil {
				return err
			}
		}
		if err := t.tally.flush(); err != nil {
			return err
		}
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
	if !t.isWaiting() {
		t.close()
	}
}

func (t *copyTarget) isWaiting() bool {
	t.busy.Lock()
	defer t.busy.Unlock()
	return t.waits
}

// settle ends the statement's COPY. DuckDB may close one that has failed only after it has
// reported that, when the user already counts on the target being as it was.
func (s *statement) settle(succeeded bool) (err error) {
	if succeeded {
		if lost := s.takeLoss(); lost != nil {
			return errors.Join(lost, s.settle(false))
		}
	}
	defer func() { s.tellTraces(err) }()
	if t := s.target.Swap(nil); t != nil {
		defer t.close()
		if !succeeded || !t.isWaiting() {
			return nil
		}
		if err := t.commit(); err != nil {
			return err
		}
		if sink, ok := t.sink.(interface{ Count() int64 }); ok && !s.does.Begins("explain") {
			s.count = new(sink.Count())
		}
	}
	if succeeded {
		return s.fitted.Deliver()
	}
	return nil
}

// recounted returns the result of a COPY with the count that its Sink has given.
func recounted[T any](result T, count *int64) T {
	if count == nil {
		return result
	}
	switch result := any(&result).(type) {
	case *driver.Result:
		*result = driver.RowsAffected(*count)
	case *driver.Rows:
		*result = countRows{(*result).(typedRows), *count}
	}
	return result
}

type typedRows interface {
	driver.RowsColumnTypeScanType
	driver.RowsColumnTypeDatabaseTypeName
}

type countRows struct {
	typedRows
	count int64
}

func (r countRows) Next(row []driver.Value) error {
	err := r.typedRows.Next(row)
	row[0] = r.count
	return err
}

func (t *copyTarget) close() {
	t.stop(&callError{t.name(), context.Canceled}) // so that a run which lags does not record this as the statement's failure
	t.busy.Lock()
	defer t.busy.Unlock()
	if t.closed {
		return
	}
	t.closed = true
	defer t.end()
	_ = t.lagging.Wait() // it has been stopped, or its failure has stopped the statement
	for range len(t.casters) {
		(<-t.casters).Close()
	}
	if t.held != nil {
		t.held.Close()
	}
	if t.sink != nil {
		t.cleanUp(t.sink.Close)
	}
	t.cleanUp(t.tally.close)
}
