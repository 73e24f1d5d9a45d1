package flow

import (
	"fmt"

	"github.com/gadwall-db/gadwall/host/job/internal/config"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A Kind is Addax's type of a value. It decides how the value is compared and printed.
type Kind int

// The kinds.
const (
	String Kind = iota
	Long
	Double
	Bool
	Date
	Timestamp
	Bytes
)

// A Value is a column of a flow. A number that was read as text may stay VARCHAR, so
// that it keeps every digit as it was written.
type Value struct {
	SQL  string
	Type tablefunc.Type
	Kind Kind
}

// Text returns the value of an expression that gives text.
func Text(sql string) Value { return Value{sql, tablefunc.Varchar, String} }

func (v Value) String() string { return v.SQL }

// display returns text for a report. It cannot fail, and needs no layer of a flow.
func (v Value) display() string {
	switch {
	case v.Type == tablefunc.Varchar:
		return v.SQL
	case isNested(v.Type):
		return fmt.Sprintf("to_json(%s)::VARCHAR", v)
	}
	return v.SQL + "::VARCHAR"
}

// KindOf returns the kind as which Addax sees a type.
func KindOf(t tablefunc.Type) Kind {
	switch {
	case tablefunc.IsInteger(t):
		return Long
	case tablefunc.Is[tablefunc.Decimal](t) || tablefunc.IsFloat(t):
		return Double
	case t == tablefunc.Boolean:
		return Bool
	case t == tablefunc.Blob:
		return Bytes
	case t == tablefunc.Date || tablefunc.IsTimeOfDay(t):
		return Date
	case IsTemporal(t):
		return Timestamp
	}
	return String
}

// ScaleOf returns the digits after the point of an integer or DECIMAL type.
func ScaleOf(t tablefunc.Type) (scale int, exact bool) {
	decimal, isDecimal := t.(tablefunc.Decimal)
	return decimal.Scale, isDecimal || tablefunc.IsInteger(t)
}

// IsTemporal leaves out TIMESTAMPTZ_NS, which few of DuckDB's functions take. It travels as text.
func IsTemporal(t tablefunc.Type) bool {
	return tablefunc.IsTemporal(t) && t != tablefunc.TimestampTZNS
}

// isNested leaves out VARIANT, whose text is that of its value, and not JSON.
func isNested(t tablefunc.Type) bool { return tablefunc.IsNested(t) && t != tablefunc.Other("VARIANT") }

// ParseKind reads the name of one of Addax's types.
func ParseKind(n config.Node) Kind {
	return map[string]Kind{
		"string": String, "long": Long, "int": Long, "double": Double, "bool": Bool, "boolean": Bool,
		"date": Date, "timestamp": Timestamp, "bytes": Bytes,
	}[n.Choice("string", "long", "int", "double", "bool", "boolean", "date", "timestamp", "bytes")]
}
