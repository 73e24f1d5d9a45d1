// Package capi carries calls between DuckDB's C API and plain Go interfaces. It
// holds all the cgo of the SDK, and hides which of the two APIs a call came by.
//
// API v1 is reached through go-duckdb's mapping package. API v2 adds WHERE
// conditions, row order for parallel scans, progress and COPY formats. On the
// tested engine versions the handles of values, vectors and chunks are the
// same in both, so one reader and one writer serve both.
package capi

/*
#include <stdlib.h>
#include "capi.h"
*/
import "C"

import (
	"fmt"
	"runtime/cgo"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/duckdb/duckdb-go/v2/mapping"
)

// testedVersions are the engines against which capi.h has been checked.
var testedVersions = []string{"v2.0.1"}

// StableOnly is set by a loadable extension before anything else. Its host offers
// only the stable part of API v1.
var StableOnly bool

// HasV2 reports whether API v2 may be called.
var HasV2 = sync.OnceValue(func() bool {
	return !StableOnly && slices.Contains(testedVersions, mapping.LibraryVersion())
})

var liveHandles atomic.Int64

// LiveHandles is the number of Go values that DuckDB holds.
func LiveHandles() int64 { return liveHandles.Load() }

// A closer is told when DuckDB lets go of it.
type closer interface{ Close() }

// hold lends v to DuckDB, which gives it back through gadwallRelease.
func hold(v any) unsafe.Pointer {
	cell := C.malloc(C.sizeof_uintptr_t)
	*(*cgo.Handle)(cell) = cgo.NewHandle(v)
	liveHandles.Add(1)
	return cell
}

func held[T any](cell unsafe.Pointer) T {
	return (*cgo.Handle)(cell).Value().(T)
}

//export gadwallRelease
func gadwallRelease(cell unsafe.Pointer) {
	handle := *(*cgo.Handle)(cell)
	if c, ok := handle.Value().(closer); ok {
		c.Close()
	}
	handle.Delete()
	C.free(cell)
	liveHandles.Add(-1)
}

// guard runs a callback and hands its failure to report as text that DuckDB can
// carry. A panic must not unwind into C++.
func guard(report func(message string), callback func() error) {
	fail := func(err any) {
		report(strings.ReplaceAll(strings.ToValidUTF8(fmt.Sprint(err), "\uFFFD"), "\x00", `\0`))
	}
	defer func() {
		if r := recover(); r != nil {
			fail(r)
		}
	}()
	if err := callback(); err != nil {
		fail(err)
	}
}

// Args are the arguments that a call gave, by parameter name. They are valid
// during the callback that receives them.
type Args map[string]mapping.Value

// Destroy frees the values.
func (a Args) Destroy() {
	for _, v := range a {
		mapping.DestroyValue(&v)
	}
}

// Columns are names with their types, which the receiver must destroy.
type Columns struct {
	Names []string
	Types []mapping.LogicalType
}

// Destroy frees the types.
func (c Columns) Destroy() {
	for i := range c.Types {
		mapping.DestroyLogicalType(&c.Types[i])
	}
}

// Text returns a value as DuckDB casts it to VARCHAR.
func Text(v mapping.Value) string {
	// API v1 returns a C string, which ends at a NUL character.
	var t C.text
	if HasV2() && mapping.GetTypeId(mapping.GetValueType(v)) == mapping.TypeVarchar &&
		C.duckdb_v2_value_get_varchar(C.ref(v.Ptr), &t, nil) == 0 {
		return goString(t)
	}
	return mapping.GetVarchar(v)
}

// hasNUL reports whether the text of v holds a NUL character, at which API v1 would
// cut it short. That shows in a list: its text then lacks the end.
func hasNUL(v mapping.Value) bool {
	if mapping.IsNullValue(v) {
		return false
	}
	null := mapping.CreateNullValue()
	defer mapping.DestroyValue(&null)
	list := mapping.CreateListValue(mapping.GetValueType(v), []mapping.Value{v, null})
	defer mapping.DestroyValue(&list)
	return list.Ptr != nil && !strings.HasSuffix(mapping.GetVarchar(list), ", NULL]")
}

// Blob returns the bytes of a BLOB value.
func Blob(v mapping.Value) string {
	blob := mapping.GetBlob(v)
	defer mapping.DestroyBlob(&blob)
	return goString(*(*C.text)(unsafe.Pointer(&blob)))
}

func goString(t C.text) string {
	return string(unsafe.Slice((*byte)(unsafe.Pointer(t.ptr)), t.len))
}
