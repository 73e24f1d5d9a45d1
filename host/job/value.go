package job

import (
	"fmt"
	"strings"

	"github.com/gadwall-db/gadwall/tablefunc"
)

// A kind is Addax's type of a value. It decides how the value is compared and printed.
type kind int

const (
	kindString kind = iota
	kindLong
	kindDouble
	kindBool
	kindDate
	kindTimestamp
	kindBytes
)

// A value is a column of a flow. A number that was read as text may stay VARCHAR, so
// that it keeps every digit as it was written.
type value struct {
	sql  string
	typ  tablefunc.Type
	kind kind
}

func (v value) String() string { return v.sql }

// display returns text for a report. It cannot fail, and needs no layer of a flow.
func (v value) display() string {
	switch {
	case v.typ == tablefunc.Varchar:
		return v.sql
	case isNested(v.typ):
		return fmt.Sprintf("to_json(%s)::VARCHAR", v)
	}
	return v.sql + "::VARCHAR"
}

func kindOf(t tablefunc.Type) kind {
	_, isDecimal := t.(tablefunc.Decimal)
	switch {
	case isInteger(t):
		return kindLong
	case isDecimal || isFloat(t):
		return kindDouble
	case t == tablefunc.Boolean:
		return kindBool
	case t == tablefunc.Blob:
		return kindBytes
	case t == tablefunc.Date || isClock(t):
		return kindDate
	case isTemporal(t):
		return kindTimestamp
	}
	return kindString
}

func between(t tablefunc.Type, first, last tablefunc.Basic) bool {
	basic, _ := t.(tablefunc.Basic)
	return first <= basic && basic <= last
}

func isInteger(t tablefunc.Type) bool  { return between(t, tablefunc.TinyInt, tablefunc.UHugeInt) }
func isFloat(t tablefunc.Type) bool    { return between(t, tablefunc.Float, tablefunc.Double) }
func isTemporal(t tablefunc.Type) bool { return between(t, tablefunc.Date, tablefunc.TimestampTZ) }
func isClock(t tablefunc.Type) bool    { return between(t, tablefunc.Time, tablefunc.TimeTZ) }

func isNested(t tablefunc.Type) bool {
	switch t := t.(type) {
	case tablefunc.List, tablefunc.Array, tablefunc.Struct, tablefunc.Map:
		return true
	case tablefunc.Other:
		return strings.HasPrefix(string(t), "UNION") || strings.HasPrefix(string(t), "STRUCT") || strings.HasPrefix(string(t), "TUPLE")
	}
	return false
}

// scaleOf returns the digits after the point of an integer or DECIMAL type.
func scaleOf(t tablefunc.Type) (scale int, exact bool) {
	decimal, isDecimal := t.(tablefunc.Decimal)
	return decimal.Scale, isDecimal || isInteger(t)
}
