package rdbms

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// TypeName returns the type that a new table has for values of t, in its key or elsewhere.
func TypeName(types dialect.Types, t tablefunc.Type, keyed bool) string {
	name := t.String()
	switch elem := ElemOf(t); {
	case elem != nil && types.Arrays && !tablefunc.IsNested(elem): // lists of lists may be ragged
		return TypeName(types, elem, keyed) + "[]"
	case tablefunc.IsNested(t):
		name = "JSON"
	case tablefunc.Is[tablefunc.Decimal](t):
		name = "DECIMAL"
	case types.Plain[name] == "":
		name = "VARCHAR"
	}
	if hasLongNumber(t) && types.Plain["LONG "+name] != "" {
		name = "LONG " + name
	}
	own := types.Plain[name]
	if keyed {
		own = cmp.Or(types.Keyed[name], own)
	}
	if d, ok := t.(tablefunc.Decimal); ok && strings.Contains(own, "%") {
		return fmt.Sprintf(own, d.Width, d.Scale)
	}
	return own
}

// hasLongNumber reports whether t is or holds a number that a double or a BIGINT would round.
func hasLongNumber(t tablefunc.Type) bool {
	switch t := t.(type) {
	case tablefunc.Decimal:
		return t.Width > dialect.ShortDigits
	case tablefunc.List, tablefunc.Array:
		return hasLongNumber(ElemOf(t))
	case tablefunc.Map:
		return hasLongNumber(t.Value)
	case tablefunc.Struct:
		return slices.ContainsFunc(t, func(f tablefunc.Column) bool { return hasLongNumber(f.Type) })
	}
	return t == tablefunc.HugeInt || t == tablefunc.UHugeInt || t == tablefunc.BigNum
}

// ElemOf returns nil unless t is a list or an array.
func ElemOf(t tablefunc.Type) tablefunc.Type {
	switch t := t.(type) {
	case tablefunc.List:
		return t.Elem
	case tablefunc.Array:
		return t.Elem
	}
	return nil
}
