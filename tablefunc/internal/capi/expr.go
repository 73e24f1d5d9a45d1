package capi

// #include "capi.h"
import "C"

import (
	"runtime"
	"unsafe"

	"github.com/duckdb/duckdb-go/v2/mapping"
)

// An Expr is a node of a condition, valid during Binding.Filter.
type Expr struct{ scan, handle C.ref }

// ExprKind is DuckDB's number for a kind of expression.
type ExprKind int

// The kinds that conditions are built from.
const (
	Cast         ExprKind = 12
	Not          ExprKind = 13
	IsNull       ExprKind = 14
	IsNotNull    ExprKind = 15
	Equal        ExprKind = 25
	NotEqual     ExprKind = 26
	Less         ExprKind = 27
	Greater      ExprKind = 28
	LessEqual    ExprKind = 29
	GreaterEqual ExprKind = 30
	In           ExprKind = 35
	NotIn        ExprKind = 36
	Between      ExprKind = 38
	And          ExprKind = 50
	Or           ExprKind = 51
	Constant     ExprKind = 75
	Function     ExprKind = 141
	ColumnRef    ExprKind = 228
)

// Kind returns the kind of e.
func (e Expr) Kind() ExprKind { return ExprKind(get[C.int](C.duckdb_v2_expression_get_type, e.handle)) }

// Operands returns the children of e.
func (e Expr) Operands() []Expr {
	operands := make([]Expr, count(C.duckdb_v2_expression_get_child_count, e.handle))
	listed := e.listed(len(operands))
	for i := range operands {
		if operands[i] = e; listed != nil {
			operands[i].handle = listed[i]
		} else {
			operands[i].handle = getAt[C.ref](C.duckdb_v2_expression_get_child, e.handle, i)
		}
	}
	return operands
}

// listed returns the children of an In or NotIn from the engine's own std::vector, or nil
// where its layout is unknown. The API walks all children to find each one, which takes
// seconds for a list of 40,000.
func (e Expr) listed(count int) []C.ref {
	if kind := e.Kind(); runtime.GOOS != "linux" || kind != In && kind != NotIn {
		return nil
	}
	operator := (*struct {
		_     [9]uintptr
		first *C.ref
		end   uintptr
	})(e.handle)
	if operator.end-uintptr(unsafe.Pointer(operator.first)) != uintptr(count)*unsafe.Sizeof(e.handle) {
		return nil
	}
	return unsafe.Slice(operator.first, count)
}

// Column returns the index of a ColumnRef among the bound columns.
func (e Expr) Column() (index int, ok bool) {
	var scanned, bound C.idx
	ok = C.duckdb_v2_expression_column_ref_get_index(e.handle, &scanned, nil) == 0 &&
		C.duckdb_v2_table_function_filter_pushdown_get_column_index(e.scan, scanned, &bound, nil) == 0
	return int(bound), ok
}

// Value returns the value of a Constant, which the caller must destroy.
func (e Expr) Value() mapping.Value {
	return valueOf(get[C.ref](C.duckdb_v2_expression_constant_get_value, e.handle))
}

// Name returns the name of a Function.
func (e Expr) Name() string {
	return goString(get[C.text](C.duckdb_v2_expression_function_get_name, e.handle))
}
