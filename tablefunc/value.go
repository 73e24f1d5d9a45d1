package tablefunc

import (
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/duckdb/duckdb-go/v2/mapping"

	"github.com/gadwall-db/gadwall/internal/exact"
	"github.com/gadwall-db/gadwall/tablefunc/internal/capi"
)

// A Value is an argument of a call, or a constant of a [Condition]. The zero Value
// is NULL.
type Value struct {
	typ   Type
	text  string
	elems []Value // a Map's are key, value, key, value
	valid bool
}

func valueOf(handle mapping.Value) Value {
	v := Value{typ: typeOf(mapping.GetValueType(handle)), valid: !mapping.IsNullValue(handle)}
	if !v.valid {
		return v
	}
	switch t := v.typ.(type) {
	case List:
		for i := range mapping.GetListSize(handle) {
			v.elems = append(v.elems, takeValue(mapping.GetListChild(handle, i)))
		}
	case Struct:
		for i := range mapping.IdxT(len(t)) {
			v.elems = append(v.elems, takeValue(mapping.GetStructChild(handle, i)))
		}
	case Map:
		for i := range mapping.GetMapSize(handle) {
			v.elems = append(v.elems, takeValue(mapping.GetMapKey(handle, i)), takeValue(mapping.GetMapValue(handle, i)))
		}
	}
	if v.typ == Blob {
		v.text = capi.Blob(handle)
	} else {
		v.text = capi.Text(handle)
	}
	return v
}

func takeValue(handle mapping.Value) Value {
	defer mapping.DestroyValue(&handle)
	return valueOf(handle)
}

// Type returns the value's type. It is nil for the zero Value.
func (v Value) Type() Type { return v.typ }

// IsNull reports whether the value is NULL, or an argument that was left out.
func (v Value) IsNull() bool { return !v.valid }

// String returns the value as DuckDB casts it to text, which loses nothing. A BLOB
// is its own bytes, a TIMESTAMPTZ is in UTC, and NULL is "".
func (v Value) String() string { return v.text }

// Int returns the value if it is a whole number that fits.
func (v Value) Int() (x int64, ok bool) {
	n, reason := exact.ParseNumber([]byte(v.text))
	x, ok = n.Int()
	return x, ok && reason == ""
}

// Float returns the float64 nearest to the value, if it is a number.
func (v Value) Float() (x float64, ok bool) {
	bits := 64
	if v.typ == Float {
		bits = 32
	}
	x, err := strconv.ParseFloat(v.text, bits)
	return x, err == nil
}

// Time returns the value in UTC, if it is a finite date or timestamp.
func (v Value) Time() (t time.Time, ok bool) {
	m, ok := exact.ParseMoment([]byte(v.text), true)
	return time.Unix(m.Seconds-m.Offset, m.Nanos).UTC(), ok
}

// Elems returns the elements of a LIST.
func (v Value) Elems() []Value {
	if _, ok := v.typ.(List); !ok {
		return nil
	}
	return v.elems
}

// Fields yields the fields of a STRUCT, or the entries of a MAP, in order.
func (v Value) Fields() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		switch t := v.typ.(type) {
		case Struct:
			for i := 0; i < len(v.elems) && yield(t[i].Name, v.elems[i]); {
				i++
			}
		case Map:
			for i := 0; i < len(v.elems) && yield(v.elems[i].text, v.elems[i+1]); {
				i += 2
			}
		}
	}
}

// writeKey writes text that no different value shares.
func (v Value) writeKey(key *strings.Builder) {
	if v.valid {
		key.WriteString(v.typ.String() + strconv.Quote(v.text))
	}
	for _, e := range v.elems {
		e.writeKey(key)
	}
	key.WriteByte(';')
}
