package capi

/*
#include <stdlib.h>
#include "capi.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/cgo"
	"sync"
	"unsafe"

	"github.com/duckdb/duckdb-go/v2/mapping"
)

// An Extension registers functions through API v2 while a database opens.
type Extension struct{ handle, factory C.ref }

var installEntry = sync.OnceFunc(func() { C.gadwall_install_entry() })

// Opening calls open, and calls register from within it if a new database starts
// there and the engine has API v2.
func Opening(open func(), register func(Extension) error) {
	if !HasV2() {
		open()
		return
	}
	installEntry()
	handle := cgo.NewHandle(register)
	defer handle.Delete()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	C.gadwall_set_opening(C.uintptr_t(handle))
	defer C.gadwall_set_opening(0)
	open()
}

//export gadwallEntry
func gadwallEntry(handle C.uintptr_t, input *C.entry_input) {
	guardV2(input.err, func() error {
		register := cgo.Handle(handle).Value().(func(Extension) error)
		return register(Extension{input.extension, factoryOf(input.context)})
	})
}

func factoryOf(context C.ref) C.ref { return get[C.ref](C.duckdb_v2_context_get_factory, context) }

// get returns the answer of a call that takes one handle. T is the type that capi.h gives it.
func get[T any](getter unsafe.Pointer, of C.ref) (answer T) {
	must(C.gadwall_get(getter, of, unsafe.Pointer(&answer)))
	return answer
}

// getAt is get for a call that also takes an index.
func getAt[T any](getter unsafe.Pointer, of C.ref, i int) (answer T) {
	must(C.gadwall_get_at(getter, of, C.idx(i), unsafe.Pointer(&answer)))
	return answer
}

func count(getter unsafe.Pointer, of C.ref) int { return int(get[C.idx](getter, of)) }

// heldBy returns the Go value that a callback's info holds.
func heldBy[T any](getter unsafe.Pointer, info C.ref) T {
	return held[T](get[unsafe.Pointer](getter, info))
}

func valueOf(value C.ref) mapping.Value { return mapping.Value{Ptr: unsafe.Pointer(value)} }

func guardV2(failure *C.ref, callback func() error) {
	const invalidInput = 2001
	guard(func(message string) {
		C.duckdb_v2_error_info_set_code(*failure, invalidInput)
		C.duckdb_v2_error_info_set_text(*failure, textOf(message))
	}, callback)
}

// must checks a call that only a wrong declaration or argument can fail.
func must(code C.int) {
	if code != 0 {
		_, file, line, _ := runtime.Caller(1)
		_, outer, outerLine, _ := runtime.Caller(2)
		panic(fmt.Sprintf("internal error: DuckDB answered code %d at %s:%d, from %s:%d", code, file, line, outer, outerLine))
	}
}

// try makes a call that may fail for a reason worth showing.
func try(call func(failure *C.ref) C.int) error {
	var failure C.ref
	if call(&failure) == 0 {
		return nil
	}
	defer C.duckdb_v2_error_info_destroy(&failure)
	var message C.text
	C.duckdb_v2_error_info_get_text(failure, &message)
	return errors.New(goString(message))
}

// textOf copies s for one call. The collector frees the copy, since cgo keeps arguments alive.
func textOf(s string) *C.text {
	t := &C.text{ptr: C.CString(s), len: C.idx(len(s))}
	runtime.AddCleanup(t, func(p *C.char) { C.free(unsafe.Pointer(p)) }, t.ptr)
	return t
}

func holdV2(v any) *C.opaque { return &C.opaque{ptr: hold(v), destroy: C.gadwallRelease} }

// typeV2 lends a v1 type to API v2. A v1 handle of a type points to its v2 handle.
func typeV2(t mapping.LogicalType) C.ref { return *(*C.ref)(t.Ptr) }

// takeTypeV2 trades a v2 type for a v1 type, which v1 can copy only as part of another.
func takeTypeV2(t C.ref) mapping.LogicalType {
	defer C.duckdb_v2_logical_type_destroy(&t)
	list := mapping.CreateListType(mapping.LogicalType{Ptr: unsafe.Pointer(&t)})
	defer mapping.DestroyLogicalType(&list)
	return mapping.ListTypeChildType(list)
}
