package capi

// #include "capi.h"
import "C"

import (
	"unsafe"

	"github.com/duckdb/duckdb-go/v2/mapping"
)

// An Expr is a node of a condition, valid during Binding.Filter.
type Expr struct{ scan, handle C.ref }

// ExprKind is DuckDB's number for a kind of expression.
type ExprKind int

// The kinds that conditions are built from.
const (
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
func (e Expr) Kind() ExprKind {
	var kind C.int
	must(C.duckdb_v2_expression_get_type(e.handle, &kind, nil))
	return ExprKind(kind)
}

// Operands returns the children of e.
func (e Expr) Operands() []Expr {
	var count C.idx
	must(C.duckdb_v2_expression_get_child_count(e.handle, &count, nil))
	operands := make([]Expr, count)
	for i := range operands {
		operands[i].scan = e.scan
		must(C.duckdb_v2_expression_get_child(e.handle, C.idx(i), &operands[i].handle, nil))
	}
	return operands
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
	var value C.ref
	must(C.duckdb_v2_expression_constant_get_value(e.handle, &value, nil))
	return mapping.Value{Ptr: unsafe.Pointer(value)}
}

// Name returns the name of a Function.
func (e Expr) Name() string {
	var name C.text
	must(C.duckdb_v2_expression_function_get_name(e.handle, &name, nil))
	return goString(name)
}
