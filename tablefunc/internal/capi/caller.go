package capi

/*
#include <stdlib.h>
#include "capi.h"
*/
import "C"

import (
	"errors"
	"reflect"
	"sync"
	"unsafe"

	"github.com/duckdb/duckdb-go/v2"
	"github.com/duckdb/duckdb-go/v2/mapping"
)

// A Caller describes the connection that binds a call.
type Caller struct {
	// Known is false where the host does not say. The other fields are then zero.
	Known bool
	// ID is unique among the connections of one database.
	ID uint64
	// ExternalAccess is the setting enable_external_access.
	ExternalAccess bool
	TimeZone       string
	// Copying says that the optimizer binds a call again, to scan its source twice.
	Copying bool

	factory C.ref // of API v2, during the callback
}

// CanRecord reports whether Record may be given the caller.
func (c Caller) CanRecord() bool { return c.factory != nil }

// CallerOf describes a connection.
func CallerOf(conn mapping.Connection) Caller {
	var client mapping.ClientContext
	mapping.ConnectionGetClientContext(conn, &client)
	defer mapping.DestroyClientContext(&client)
	return callerOf(client)
}

func callerOf(client mapping.ClientContext) Caller {
	return Caller{
		Known:          true,
		ID:             uint64(mapping.ClientContextGetConnectionId(client)),
		ExternalAccess: setting(client, "enable_external_access") == "true",
		TimeZone:       setting(client, "TimeZone"),
	}
}

func callerV1(get func(mapping.BindInfo, *mapping.ClientContext), info mapping.BindInfo) Caller {
	if StableOnly {
		return Caller{}
	}
	var client mapping.ClientContext
	get(info, &client)
	defer mapping.DestroyClientContext(&client)
	return callerOf(client)
}

// callerV2 reads a v2 context through API v1, since v2 does not name connections.
func callerV2(context C.ref) Caller {
	caller := callerOf(clientOf(context))
	caller.factory = factoryOf(context)
	return caller
}

// clientOf returns the v1 context inside a v2 context. The first is one reference to the
// engine's client. The other holds the same in its second word, after its table of methods.
func clientOf(context C.ref) mapping.ClientContext {
	return mapping.ClientContext{Ptr: unsafe.Add(unsafe.Pointer(context), unsafe.Sizeof(uintptr(0)))}
}

func setting(client mapping.ClientContext, name string) string {
	cname := C.CString(name)
	defer C.free(unsafe.Pointer(cname))
	var scope C.int
	value := mapping.Value{Ptr: unsafe.Pointer(C.duckdb_client_context_get_config_option(C.ref(client.Ptr), cname, &scope))}
	if value.Ptr == nil {
		return ""
	}
	defer mapping.DestroyValue(&value)
	return mapping.GetVarchar(value)
}

// A Conn is the inside of a go-duckdb connection.
type Conn struct {
	Handle mapping.Connection
	ID     uint64
	// Contexts maps the ID of each connection from the same connector to the
	// context.Context of the statement that it is running.
	Contexts *sync.Map
}

// Inspect reads the fields that go-duckdb keeps to itself.
func Inspect(conn *duckdb.Conn) (Conn, error) {
	handle := field[mapping.Connection](reflect.ValueOf(conn), "conn")
	id := field[uint64](reflect.ValueOf(conn), "id")
	contexts := field[sync.Map](reflect.ValueOf(conn).Elem().FieldByName("ctxStore"), "m")
	if handle == nil || id == nil || contexts == nil {
		return Conn{}, errors.New("this version of go-duckdb is not supported: use the one in Gadwall's go.mod")
	}
	return Conn{*handle, *id, contexts}, nil
}

// field returns a field of the struct that owner points to, or nil if it has none
// of that name and type.
func field[T any](owner reflect.Value, name string) *T {
	if owner.Kind() != reflect.Pointer {
		return nil
	}
	f := owner.Elem().FieldByName(name)
	if !f.IsValid() || f.Type() != reflect.TypeFor[T]() {
		return nil
	}
	return (*T)(f.Addr().UnsafePointer())
}
