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
	err := eachFilled(columns, fill, func(chunk mapping.DataChunk) error {
		return try(func(failure *C.ref) C.int {
			return C.duckdb_v2_column_data_collection_append(collection, appender, C.ref(chunk.Ptr), failure)
		})
	})
	if C.duckdb_v2_column_data_collection_append_state_destroy(&appender); err != nil {
		rows.Close()
		return nil, err
	}
	return rows, nil
}

// eachFilled lends use the chunks that fill writes, until one is empty.
func eachFilled(columns Columns, fill, use func(mapping.DataChunk) error) error {
	chunk := mapping.CreateDataChunk(columns.Types)
	defer mapping.DestroyDataChunk(&chunk)
	for ; ; mapping.DataChunkReset(chunk) {
		if err := fill(chunk); err != nil || mapping.DataChunkGetSize(chunk) == 0 {
			return err
		}
		if err := use(chunk); err != nil {
			return err
		}
	}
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
func (r *Rows) Replay(columns []int) Execution {
	cursor := r.cursor()
	var lent PinnedChunk // to which the engine's last chunk refers
	fill := func(out mapping.DataChunk) (err error) {
		lent.Close()
		var ok bool
		if lent, ok, err = cursor.next(); !ok {
			return err
		}
		for i, column := range columns {
			mapping.VectorReferenceVector(mapping.DataChunkGetVector(out, mapping.IdxT(i)), mapping.DataChunkGetVector(lent.DataChunk, mapping.IdxT(column)))
		}
		mapping.DataChunkSetSize(out, mapping.DataChunkGetSize(lent.DataChunk))
		return nil
	}
	return serial{fill: fill, close: func() { lent.Close(); cursor.close() }}
}

// A serial execution has one worker.
type serial struct {
	fill  serialWorker
	close func()
}

func (serial) Threads() int                 { return 1 }
func (serial) Progress() float64            { return 0 }
func (s serial) NewWorker() (Worker, error) { return s.fill, nil }
func (s serial) Close()                     { s.close() }

type serialWorker func(out mapping.DataChunk) error

func (serialWorker) Part() int64                        { return 0 }
func (w serialWorker) Fill(out mapping.DataChunk) error { return w(out) }
