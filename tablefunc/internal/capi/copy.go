package capi

// #include "capi.h"
import "C"

import (
	"errors"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"unsafe"

	"github.com/duckdb/duckdb-go/v2/mapping"
)

// A Format is a format of COPY TO. Bind borrows the columns.
type Format struct {
	Name string
	Bind func(caller Caller, path string, options Args, columns []Column) (Copy, error)
}

// A Copy is a bound COPY statement.
type Copy interface {
	BatchRows() int
	Open(caller Caller, path string) (Target, error)
}

// A Target is one file that a Copy writes.
type Target interface {
	// Prepare runs on many threads. The functions that it returns run one at a time.
	// It borrows the chunks and the caster, which it may share among so many threads.
	Prepare(chunks []mapping.DataChunk, caster *Caster, threads int) (flush func() error, err error)
	Finalize() error
	Close()
}

// RegisterV2 adds f to the database that is opening.
func (f *Format) RegisterV2(ext Extension) error {
	var handle C.ref
	must(C.duckdb_v2_copy_function_create(ext.factory, &handle, nil))
	defer C.duckdb_v2_copy_function_destroy(&handle)

	name := newText(f.Name)
	defer freeText(name)
	must(C.duckdb_v2_copy_function_set_name(handle, name, nil))
	must(C.duckdb_v2_copy_function_set_user_data(handle, holdV2(f), nil))
	must(C.duckdb_v2_copy_to_set_bind_callback(handle, C.gadwallCopyBind, nil))
	must(C.duckdb_v2_copy_to_set_batch_size_callback(handle, C.gadwallCopyBatchSize, nil))
	must(C.duckdb_v2_copy_to_set_init_callback(handle, C.gadwallCopyInit, nil))
	must(C.duckdb_v2_copy_to_set_batch_callback(handle, C.gadwallCopyBatch, nil))
	must(C.duckdb_v2_copy_to_set_flush_callback(handle, C.gadwallCopyFlush, nil))
	must(C.duckdb_v2_copy_to_set_finalize_callback(handle, C.gadwallCopyFinalize, nil))
	return try(func(failure *C.ref) C.int {
		return C.duckdb_v2_extension_register_copy_function(ext.handle, handle, failure)
	})
}

// A boundCopy keeps the column types, from which each batch makes its chunk.
type boundCopy struct {
	Copy
	columns []Column
	name    string // the last element of the path
	// split says that the rows go to several files, as with PARTITION_BY.
	split atomic.Bool
}

func (b *boundCopy) Close() { destroyColumns(b.columns) }

//export gadwallCopyBind
func gadwallCopyBind(info, context C.ref, failure *C.ref) {
	guardV2(failure, func() (err error) {
		var cell unsafe.Pointer
		var path C.text
		must(C.duckdb_v2_copy_to_bind_get_user_data(info, &cell, nil))
		must(C.duckdb_v2_copy_to_bind_get_file_path(info, &path, nil))
		bound := &boundCopy{columns: copyColumns(info), name: filepath.Base(goString(path))}
		must(C.duckdb_v2_copy_to_bind_set_bind_data(info, holdV2(bound), nil))
		options := copyOptions(info)
		defer options.destroy()
		bound.Copy, err = held[*Format](cell).Bind(callerV2(context), goString(path), options, bound.columns)
		return err
	})
}

func copyColumns(info C.ref) []Column {
	var count C.idx
	must(C.duckdb_v2_copy_to_bind_get_column_count(info, &count, nil))
	columns := make([]Column, count)
	for i := range count {
		var name C.text
		var typ C.ref
		must(C.duckdb_v2_copy_to_bind_get_column_name(info, i, &name, nil))
		must(C.duckdb_v2_copy_to_bind_get_column_type(info, i, &typ, nil))
		columns[i] = Column{goString(name), takeTypeV2(typ)}
	}
	return columns
}

func copyOptions(info C.ref) Args {
	var count C.idx
	must(C.duckdb_v2_copy_to_bind_get_option_count(info, &count, nil))
	options := Args{}
	for i := range count {
		var name C.text
		var value C.ref
		must(C.duckdb_v2_copy_to_bind_get_option_name(info, i, &name, nil))
		must(C.duckdb_v2_copy_to_bind_get_option_value(info, i, &value, nil))
		options[goString(name)] = mapping.Value{Ptr: unsafe.Pointer(value)}
	}
	return options
}

//export gadwallCopyBatchSize
func gadwallCopyBatchSize(info, _ C.ref, failure *C.ref) {
	guardV2(failure, func() error {
		var cell unsafe.Pointer
		must(C.duckdb_v2_copy_to_batch_size_get_bind_data(info, &cell, nil))
		must(C.duckdb_v2_copy_to_batch_size_set_target(info, C.idx(held[*boundCopy](cell).BatchRows()), nil))
		return nil
	})
}

//export gadwallCopyInit
func gadwallCopyInit(info, context C.ref, failure *C.ref) {
	guardV2(failure, func() error {
		var cell unsafe.Pointer
		var path C.text
		must(C.duckdb_v2_copy_to_init_get_bind_data(info, &cell, nil))
		must(C.duckdb_v2_copy_to_init_get_file_path(info, &path, nil))
		bound := held[*boundCopy](cell)
		if name := filepath.Base(goString(path)); name != bound.name && name != "tmp_"+bound.name {
			bound.split.Store(true)
		}
		target, err := bound.Open(callerV2(context), goString(path))
		if err != nil {
			return err
		}
		must(C.duckdb_v2_copy_to_init_set_init_data(info, holdV2(target), nil))
		return nil
	})
}

// A batch is a run of rows on its way to a file. Where there are several, the engine
// names any of them to the batch callback, and the right one only to the flush. The
// rows then wait to be prepared there.
type batch struct {
	rows    C.ref
	columns []Column
	target  Target
	flush   func() error
}

func (b *batch) prepare(target Target, context C.ref) error {
	defer b.Close()
	b.target = target
	threads, _ := strconv.Atoi(setting(clientOf(context), "threads")) // the engine wrote it
	return withChunks(b.rows, b.columns, func(chunks []mapping.DataChunk) (err error) {
		b.flush, err = target.Prepare(chunks, &Caster{factory: factoryOf(context)}, max(threads, 1))
		return err
	})
}

func (b *batch) Close() {
	if rows := b.rows; rows != nil {
		C.duckdb_v2_column_data_collection_destroy(&rows)
		b.rows = nil
	}
}

//export gadwallCopyBatch
func gadwallCopyBatch(info, context C.ref, failure *C.ref) {
	guardV2(failure, func() error {
		var cell, target unsafe.Pointer
		var rows C.ref
		must(C.duckdb_v2_copy_to_batch_get_bind_data(info, &cell, nil))
		must(C.duckdb_v2_copy_to_batch_get_init_data(info, &target, nil))
		must(C.duckdb_v2_copy_to_batch_take_input(info, &rows, nil))
		bound := held[*boundCopy](cell)
		b := &batch{rows: rows, columns: bound.columns}
		if !bound.split.Load() {
			if err := b.prepare(held[Target](target), context); err != nil {
				return err
			}
		}
		must(C.duckdb_v2_copy_to_batch_set_batch_data(info, holdV2(b), nil))
		return nil
	})
}

// withChunks lends all the chunks of a collection at once. Each has a scan state of its
// own, which keeps its memory in place.
func withChunks(rows C.ref, columns []Column, use func([]mapping.DataChunk) error) error {
	var shared C.ref
	must(C.duckdb_v2_column_data_collection_shared_scan_state_create(rows, &shared, nil))
	defer C.duckdb_v2_column_data_collection_shared_scan_state_destroy(&shared)
	types := make([]mapping.LogicalType, len(columns))
	for i, c := range columns {
		types[i] = c.Type
	}
	var chunks []mapping.DataChunk
	for {
		var worker C.ref
		must(C.duckdb_v2_column_data_collection_worker_scan_state_create(rows, &worker, nil))
		defer C.duckdb_v2_column_data_collection_worker_scan_state_destroy(&worker)
		chunk := mapping.CreateDataChunk(types)
		defer mapping.DestroyDataChunk(&chunk)
		var more C.bool
		switch err := try(func(failure *C.ref) C.int {
			return C.duckdb_v2_column_data_collection_scan(rows, shared, worker, C.ref(chunk.Ptr), &more, failure)
		}); {
		case err != nil:
			return err
		case !bool(more):
			return use(chunks)
		}
		chunks = append(chunks, chunk)
	}
}

//export gadwallCopyFlush
func gadwallCopyFlush(info, context C.ref, failure *C.ref) {
	guardV2(failure, func() error {
		var cell, file unsafe.Pointer
		must(C.duckdb_v2_copy_to_flush_get_batch_data(info, &cell, nil))
		must(C.duckdb_v2_copy_to_flush_get_init_data(info, &file, nil))
		b, target := held[*batch](cell), held[Target](file)
		if b.target == nil {
			if err := b.prepare(target, context); err != nil {
				return err
			}
		}
		if b.target != target {
			return errors.New("the directory has the name of one of its files: give it another")
		}
		return b.flush()
	})
}

//export gadwallCopyFinalize
func gadwallCopyFinalize(info, _ C.ref, failure *C.ref) {
	guardV2(failure, func() error {
		var cell unsafe.Pointer
		must(C.duckdb_v2_copy_to_finalize_get_init_data(info, &cell, nil))
		return held[Target](cell).Finalize()
	})
}
