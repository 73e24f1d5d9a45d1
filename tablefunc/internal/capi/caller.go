package capi

// #include <stdlib.h>
// #include "capi.h"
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
	// NoPushdown says that the setting [PushdownSetting] is false.
	NoPushdown bool
	// Copying says that the optimizer binds a call again, to scan its source twice.
	Copying bool

	calendar string
	factory  C.ref // of API v2, during the callback
}

// CanRecord reports whether Record may be given the caller.
func (c Caller) CanRecord() bool { return c.factory != nil }

// Gregorian reports whether the connection's dates are in that calendar.
func (c Caller) Gregorian() bool { return c.calendar == "gregorian" }

// CallerOf describes a connection.
func CallerOf(conn mapping.Connection) Caller {
	return callerV1(mapping.ConnectionGetClientContext, conn)
}

// Setting returns one of a connection's settings.
func Setting(conn mapping.Connection, name string) string {
	var client mapping.ClientContext
	mapping.ConnectionGetClientContext(conn, &client)
	defer mapping.DestroyClientContext(&client)
	return settingV1(client, name)
}

func callerV1[T any](get func(T, *mapping.ClientContext), of T) Caller {
	if StableOnly {
		return Caller{}
	}
	var client mapping.ClientContext
	get(of, &client)
	defer mapping.DestroyClientContext(&client)
	return newCaller(client, func(name string) string { return settingV1(client, name) })
}

// callerV2 finds the connection's ID through API v1, since v2 does not name connections. A v1
// context is one reference to the engine's client. A v2 context holds the same in its second
// word, after its table of methods.
func callerV2(context C.ref) Caller {
	client := mapping.ClientContext{Ptr: unsafe.Add(unsafe.Pointer(context), unsafe.Sizeof(uintptr(0)))}
	caller := newCaller(client, func(name string) string { return settingV2(context, name) })
	caller.factory = factoryOf(context)
	return caller
}

func newCaller(client mapping.ClientContext, setting func(name string) string) Caller {
	return Caller{
		Known:          true,
		ID:             uint64(mapping.ClientContextGetConnectionId(client)),
		ExternalAccess: setting("enable_external_access") == "true",
		TimeZone:       setting("TimeZone"),
		NoPushdown:     setting(PushdownSetting) == "false",
		calendar:       setting("Calendar"),
	}
}

func settingV1(client mapping.ClientContext, name string) string {
	text := C.CString(name)
	defer C.free(unsafe.Pointer(text))
	var scope C.int
	return takeText(C.duckdb_client_context_get_config_option(C.ref(client.Ptr), text, &scope))
}

func settingV2(context C.ref, name string) string {
	var value C.ref
	var scope C.int
	C.duckdb_v2_config_get_option_value(get[C.ref](C.duckdb_v2_context_get_config, context), textOf(name), &value, &scope, nil)
	return takeText(value)
}

// takeText destroys a setting's value, which is nil if there is no such setting.
func takeText(setting C.ref) string {
	value := valueOf(setting)
	defer mapping.DestroyValue(&value)
	if setting == nil || mapping.IsNullValue(value) {
		return ""
	}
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

// CloseWithRows makes the rows of a statement close it, as go-duckdb does for a query of its own.
func CloseWithRows(stmt *duckdb.Stmt) { *field[bool](reflect.ValueOf(stmt), "closeOnRowsClose") = true }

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
