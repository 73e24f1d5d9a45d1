package capi

// #include "capi.h"
import "C"

import (
	"fmt"
	"unsafe"

	"github.com/duckdb/duckdb-go/v2/mapping"
)

// A Scalar is a scalar function. It sees NULL arguments.
type Scalar struct {
	Name string
	// Pure lets the planner fold it, repeat it or leave it out.
	Pure bool
	Call func(caller Caller, in mapping.DataChunk, out mapping.Vector) error
}

// Register adds s to the database of conn, and destroys the types.
func (s *Scalar) Register(conn mapping.Connection, parameters Columns, returns mapping.LogicalType) error {
	defer parameters.Destroy()
	defer mapping.DestroyLogicalType(&returns)
	f := mapping.CreateScalarFunction()
	defer mapping.DestroyScalarFunction(&f)

	mapping.ScalarFunctionSetName(f, s.Name)
	for _, t := range parameters.Types {
		mapping.ScalarFunctionAddParameter(f, t)
	}
	mapping.ScalarFunctionSetReturnType(f, returns)
	if !s.Pure {
		mapping.ScalarFunctionSetVolatile(f)
	}
	mapping.ScalarFunctionSetSpecialHandling(f)
	mapping.ScalarFunctionSetExtraInfo(f, hold(s), C.gadwallRelease)
	mapping.ScalarFunctionSetFunction(f, C.gadwallScalarCall)
	if !StableOnly {
		mapping.ScalarFunctionSetBind(f, C.gadwallScalarBind)
	}
	if mapping.RegisterScalarFunction(conn, f) == mapping.StateError {
		return fmt.Errorf("DuckDB refused the function %s", s.Name)
	}
	return nil
}

//export gadwallScalarBind
func gadwallScalarBind(call C.ref) {
	info := mapping.BindInfo{Ptr: unsafe.Pointer(call)}
	mapping.ScalarFunctionSetBindData(info, hold(callerV1(mapping.ScalarFunctionGetClientContext, info)), C.gadwallRelease)
	mapping.ScalarFunctionSetBindDataCopy(info, C.gadwallScalarCopy)
}

//export gadwallScalarCopy
func gadwallScalarCopy(cell unsafe.Pointer) unsafe.Pointer { return hold(held[Caller](cell)) }

//export gadwallScalarCall
func gadwallScalarCall(call, in, out C.ref) {
	info := mapping.FunctionInfo{Ptr: unsafe.Pointer(call)}
	guard(func(message string) { mapping.ScalarFunctionSetError(info, message) }, func() error {
		var caller Caller
		if !StableOnly {
			caller = held[Caller](mapping.ScalarFunctionGetBindData(info))
		}
		s := held[*Scalar](mapping.ScalarFunctionGetExtraInfo(info))
		return s.Call(caller, mapping.DataChunk{Ptr: unsafe.Pointer(in)}, mapping.Vector{Ptr: unsafe.Pointer(out)})
	})
}
