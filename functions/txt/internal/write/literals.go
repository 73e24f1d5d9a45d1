package write

import (
	"bytes"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// literalsOf returns a column's values as text, and the way to write them.
func literalsOf(d *dialect.Dialect, values *tablefunc.Values) (*tablefunc.Values, dialect.Literal, error) {
	as, write := tablefunc.Varchar, d.Text
	switch t := values.Type(); {
	case t == tablefunc.Blob:
		return values, d.Blob, nil
	case t == tablefunc.Boolean:
		write = d.Boolean
	case tablefunc.IsFloat(t):
		write = d.Float
	case tablefunc.IsNumber(t):
		write = d.Exact
	case tablefunc.IsInstant(t):
		write = d.Instant
	case t == tablefunc.Bit:
		write = d.Bits
	case !d.HasNested && tablefunc.IsNested(t):
		as, write = tablefunc.JSON, func(dst, text []byte) ([]byte, error) { return d.Text(dst, standardJSON(text)) }
	// The text of these two hides whether a value is a number or a string.
	case holds(t, "VARIANT"):
		as, write = tablefunc.JSON, appendVariant
	case holds(t, "UNION"):
		as, write = tablefunc.JSON, appendDuckJSON
	}
	text, err := values.Cast(as)
	return text, write, err
}

// holds reports whether t is of the named kind, or has a part that is.
func holds(t tablefunc.Type, kind string) bool {
	switch t := t.(type) {
	case tablefunc.Other:
		return strings.HasPrefix(string(t), kind)
	case tablefunc.List:
		return holds(t.Elem, kind)
	case tablefunc.Array:
		return holds(t.Elem, kind)
	case tablefunc.Map:
		return holds(t.Key, kind) || holds(t.Value, kind)
	case tablefunc.Struct:
		return slices.ContainsFunc(t, func(field tablefunc.Column) bool { return holds(field.Type, kind) })
	}
	return false
}

// jsonScalar matches each string and number of DuckDB's JSON.
var jsonScalar = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|NaN|-?Infinity|-?\d[-+.\deE]*`)

// standardJSON makes strings of NaN and Infinity, which only DuckDB's JSON has.
func standardJSON(text []byte) []byte {
	if !bytes.Contains(text, []byte("NaN")) && !bytes.Contains(text, []byte("Infinity")) {
		return text
	}
	return jsonScalar.ReplaceAllFunc(text, func(scalar []byte) []byte {
		if scalar[0] == '"' || bytes.ContainsAny(scalar, "0123456789") {
			return scalar
		}
		return strconv.AppendQuote(nil, string(scalar))
	})
}

func appendDuckJSON(dst, text []byte) ([]byte, error) {
	dst, err := dialect.DuckDB.Text(dst, text)
	return append(dst, "::JSON"...), err
}

// appendVariant goes by way of JSON, in which DuckDB reads a fraction, or an integer of
// more than 64 bits, as a double.
func appendVariant(dst, text []byte) ([]byte, error) {
	for _, scalar := range jsonScalar.FindAll(text, -1) {
		if len(scalar) <= dialect.ShortDigits || scalar[0] == '"' {
			continue
		}
		exact, _ := new(big.Rat).SetString(string(scalar))
		double, _ := exact.Float64()
		read, _ := new(big.Rat).SetString(strconv.FormatFloat(double, 'g', -1, 64))
		if _, err := strconv.ParseInt(string(scalar), 10, 64); err != nil && (read == nil || read.Cmp(exact) != 0) {
			return nil, fmt.Errorf("%s would be rounded as it is loaded; cast the column to JSON or to its own type", scalar)
		}
	}
	dst, err := appendDuckJSON(dst, text)
	return append(dst, "::VARIANT"...), err
}
