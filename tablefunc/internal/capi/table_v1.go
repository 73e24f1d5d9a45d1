package capi

// #include "capi.h"
import "C"

import (
	"fmt"
	"unsafe"

	"github.com/duckdb/duckdb-go/v2/mapping"
)

// RegisterV1 adds t to the database of conn. Scans stay within the stable API.
func (t *Table) RegisterV1(conn mapping.Connection) error {
	anyType := mapping.CreateLogicalType(mapping.TypeAny)
	defer mapping.DestroyLogicalType(&anyType)
	f := mapping.CreateTableFunction()
	defer mapping.DestroyTableFunction(&f)

	mapping.TableFunctionSetName(f, t.Name)
	for range t.Positional {
		mapping.TableFunctionAddParameter(f, anyType)
	}
	for _, name := range t.Named {
		mapping.TableFunctionAddNamedParameter(f, name, anyType)
	}
	mapping.TableFunctionSetExtraInfo(f, hold(t), C.gadwallRelease)
	mapping.TableFunctionSetBind(f, C.gadwallBindV1)
	mapping.TableFunctionSetInit(f, C.gadwallInitV1)
	mapping.TableFunctionSetLocalInit(f, C.gadwallLocalInitV1)
	mapping.TableFunctionSetFunction(f, C.gadwallFillV1)
	mapping.TableFunctionSupportsProjectionPushdown(f, true)
	if mapping.RegisterTableFunction(conn, f) == mapping.StateError {
		return fmt.Errorf("DuckDB refused the function %s", t.Name)
	}
	return nil
}

//export gadwallBindV1
func gadwallBindV1(call C.ref) {
	info := mapping.BindInfo{Ptr: unsafe.Pointer(call)}
	guard(func(message string) { mapping.BindSetError(info, message) }, func() error {
		t := held[*Table](mapping.BindGetExtraInfo(info))
		args := Args{}
		defer args.Destroy()
		for i := range mapping.BindGetParameterCount(info) {
			args[t.Positional[i]] = mapping.BindGetParameter(info, i)
		}
		for _, name := range t.Named {
			if v := mapping.BindGetNamedParameter(info, name); v.Ptr != nil {
				args[name] = v
			}
		}
		for name, v := range args {
			if !HasV2() && hasNUL(v) {
				return fmt.Errorf("%s: %s holds a NUL character, which cannot be passed to a function here", t.Name, name)
			}
		}
		binding, err := t.Bind(callerV1(mapping.TableFunctionGetClientContext, info), args)
		if err != nil {
			return err
		}
		columns := binding.Columns()
		defer columns.Destroy()
		for i, name := range columns.Names {
			mapping.BindAddResultColumn(info, name, columns.Types[i])
		}
		if rows := binding.Rows(); rows > 0 {
			mapping.BindSetCardinality(info, mapping.IdxT(rows), false)
		}
		mapping.BindSetBindData(info, hold(binding), C.gadwallRelease)
		return nil
	})
}

//export gadwallInitV1
func gadwallInitV1(call C.ref) {
	info := mapping.InitInfo{Ptr: unsafe.Pointer(call)}
	guard(func(message string) { mapping.InitSetError(info, message) }, func() error {
		columns := make([]int, mapping.InitGetColumnCount(info))
		for i := range columns {
			columns[i] = int(mapping.InitGetColumnIndex(info, mapping.IdxT(i)))
		}
		execution := held[Binding](mapping.InitGetBindData(info)).Init(Caller{}, columns)
		mapping.InitSetInitData(info, hold(execution), C.gadwallRelease)
		mapping.InitSetMaxThreads(info, mapping.IdxT(execution.Threads()))
		return nil
	})
}

// A lateWorker is made by its thread's first fill, since API v1 does not show the
// execution to the per-thread init.
type lateWorker struct{ Worker }

//export gadwallLocalInitV1
func gadwallLocalInitV1(call C.ref) {
	mapping.InitSetInitData(mapping.InitInfo{Ptr: unsafe.Pointer(call)}, hold(new(lateWorker)), C.gadwallRelease)
}

//export gadwallFillV1
func gadwallFillV1(call, chunk C.ref) {
	info := mapping.FunctionInfo{Ptr: unsafe.Pointer(call)}
	guard(func(message string) { mapping.FunctionSetError(info, message) }, func() error {
		late := held[*lateWorker](mapping.FunctionGetLocalInitData(info))
		if late.Worker == nil {
			worker, err := held[Execution](mapping.FunctionGetInitData(info)).NewWorker()
			if err != nil {
				return err
			}
			late.Worker = worker
		}
		return late.Fill(mapping.DataChunk{Ptr: unsafe.Pointer(chunk)})
	})
}
