package capi

// #include "capi.h"
import "C"

import "github.com/duckdb/duckdb-go/v2/mapping"

// Rows are chunks that the engine holds, on disk if it is short of memory.
type Rows struct {
	collection C.ref
	columns    Columns
}

// A PinnedChunk is a part of some Rows that stays in memory until it is closed.
type PinnedChunk struct {
	mapping.DataChunk
	scan C.ref
}

// Close may be called from any goroutine, before the Rows are closed.
func (c PinnedChunk) Close() {
	mapping.DestroyDataChunk(&c.DataChunk)
	C.duckdb_v2_column_data_collection_worker_scan_state_destroy(&c.scan)
}

// A cursor goes through Rows in order.
type cursor struct {
	Rows
	state C.ref
}

func (r Rows) cursor() *cursor {
	return &cursor{r, get[C.ref](C.duckdb_v2_column_data_collection_shared_scan_state_create, r.collection)}
}

func (c *cursor) next() (chunk PinnedChunk, ok bool, err error) {
	chunk = PinnedChunk{DataChunk: mapping.CreateDataChunk(c.columns.Types)}
	chunk.scan = get[C.ref](C.duckdb_v2_column_data_collection_worker_scan_state_create, c.collection)
	var more C.bool
	err = try(func(failure *C.ref) C.int {
		return C.duckdb_v2_column_data_collection_scan(c.collection, c.state, chunk.scan, C.ref(chunk.Ptr), &more, failure)
	})
	if err != nil || !more {
		chunk.Close()
		return PinnedChunk{}, false, err
	}
	return chunk, true, nil
}

func (c *cursor) close() {
	C.duckdb_v2_column_data_collection_shared_scan_state_destroy(new(c.state))
}

// Record keeps the chunks that fill writes, until one is empty. It takes over the columns.
func Record(caller Caller, columns Columns, fill func(mapping.DataChunk) error) (*Rows, error) {
	handles := make([]C.ref, len(columns.Types))
	for i, t := range columns.Types {
		handles[i] = typeV2(t)
	}
	var collection C.ref
	must(C.duckdb_v2_column_data_collection_create(caller.factory, &handles[0], C.idx(len(handles)), &collection, nil))
	appender := get[C.ref](C.duckdb_v2_column_data_collection_append_state_create, collection)
	rows := &Rows{collection, columns}
	chunk := mapping.CreateDataChunk(columns.Types)
	defer mapping.DestroyDataChunk(&chunk)
	err := fill(chunk)
	for err == nil && mapping.DataChunkGetSize(chunk) > 0 {
		err = try(func(failure *C.ref) C.int {
			return C.duckdb_v2_column_data_collection_append(collection, appender, C.ref(chunk.Ptr), failure)
		})
		if mapping.DataChunkReset(chunk); err == nil {
			err = fill(chunk)
		}
	}
	if C.duckdb_v2_column_data_collection_append_state_destroy(&appender); err != nil {
		rows.Close()
		return nil, err
	}
	return rows, nil
}

// Close frees rows from Record.
func (r *Rows) Close() {
	r.free()
	r.columns.Destroy()
}

func (r *Rows) free() {
	C.duckdb_v2_column_data_collection_destroy(new(r.collection))
	r.collection = nil
}

// Replay returns an execution that gives some columns of the rows, on one thread.
func (r *Rows) Replay(columns []int) Execution { return &replay{cursor: r.cursor(), wanted: columns} }

type replay struct {
	*cursor
	wanted []int
	lent   PinnedChunk // to which the engine's last chunk refers
}

func (*replay) Threads() int                 { return 1 }
func (*replay) Progress() float64            { return 0 }
func (r *replay) NewWorker() (Worker, error) { return replayWorker{r}, nil }

func (r *replay) Close() {
	r.lent.Close()
	r.close()
}

// A replayWorker has no Close, which the engine would call beside the execution's.
type replayWorker struct{ of *replay }

func (replayWorker) Part() int64 { return 0 }

func (w replayWorker) Fill(out mapping.DataChunk) (err error) {
	r := w.of
	r.lent.Close()
	var ok bool
	if r.lent, ok, err = r.next(); !ok {
		return err
	}
	for i, column := range r.wanted {
		mapping.VectorReferenceVector(mapping.DataChunkGetVector(out, mapping.IdxT(i)), mapping.DataChunkGetVector(r.lent.DataChunk, mapping.IdxT(column)))
	}
	mapping.DataChunkSetSize(out, mapping.DataChunkGetSize(r.lent.DataChunk))
	return nil
}
