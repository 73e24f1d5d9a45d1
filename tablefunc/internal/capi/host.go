package capi

// #include <stdlib.h>
import "C"

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"unsafe"

	"github.com/duckdb/duckdb-go/v2/mapping"
)

// These join the packages extension and tablefunc without either exporting more. Each offer
// is a func() []tablefunc.Function, which this package cannot name.
var (
	Offers  []any
	Install func(host *Host, conn mapping.Connection) error
)

var restrict sync.Once

// gadwallLoad is called by an extension's entry, for each database that loads it.
// It returns NULL, or a message to be freed.
//
//export gadwallLoad
func gadwallLoad(database unsafe.Pointer) (failure *C.char) {
	guard(func(message string) { failure = C.CString(message) }, func() error {
		restrict.Do(func() { StableOnly = true })
		// The oldest DuckDB that can load the file asks for a column that does not exist.
		if version := mapping.LibraryVersion(); strings.HasPrefix(version, "v1.2.") {
			return fmt.Errorf("it needs DuckDB 1.3 or later, and this is %s", version)
		}
		FollowEnvironment()
		return connected(database, func(conn mapping.Connection) error {
			return Install(&Host{borrow((*sharedPointer)(database))}, conn)
		})
	})
	return failure
}

// gadwallUnavailable stands in, in an extension, for each function outside the stable API.
//
//export gadwallUnavailable
func gadwallUnavailable(name *C.char) {
	panic(C.GoString(name) + " cannot be called in an extension: it is outside DuckDB's stable C API")
}

// A Host is a database that has loaded an extension.
//
// The handle that DuckDB lends ends with LOAD. A connection would outlive it, but
// would keep the database from ever closing: no last checkpoint, a locked file, and
// a Python that hangs when it opens the file again. So a Host remembers where the
// engine is without owning it, and connects only while a statement keeps it alive.
type Host struct{ engine *sharedPointer }

// A sharedPointer is C++'s shared_ptr, as all its common libraries lay it out.
type sharedPointer struct {
	object *sharedPointer
	counts uintptr
}

// plausible reports, without following p, whether it came from make_shared, which
// puts an object just after its counts.
func (p *sharedPointer) plausible() bool {
	gap := uintptr(unsafe.Pointer(p.object)) - p.counts
	return 0 < gap && gap <= 64
}

// borrow returns the engine behind a database handle, or nil if the handle is not
// laid out as in DuckDB 1.3 to 2.0. There it is a short chain of shared pointers,
// which ends at an engine that begins with a pointer to itself. So the engine's
// address serves as a handle too, and one that owns nothing.
func borrow(handle *sharedPointer) *sharedPointer {
	for hops := 0; hops < 3 && handle.plausible(); hops++ {
		if handle.object == handle {
			return handle
		}
		handle = handle.object
	}
	return nil
}

// Connect lends a new connection to use. It may be called only within a callback.
func (h *Host) Connect(use func(mapping.Connection) error) error {
	if h.engine == nil {
		return fmt.Errorf("this build of the extension cannot connect to DuckDB %s: get a newer one", mapping.LibraryVersion())
	}
	return connected(unsafe.Pointer(h.engine), use)
}

func connected(database unsafe.Pointer, use func(mapping.Connection) error) error {
	var conn mapping.Connection
	if mapping.Connect(mapping.Database{Ptr: database}, &conn) == mapping.StateError {
		return errors.New("DuckDB refused a connection")
	}
	defer mapping.Disconnect(&conn)
	return use(conn)
}
