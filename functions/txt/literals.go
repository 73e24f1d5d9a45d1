package txt

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/tablefunc"
)

// A dialect is a database that INSERT statements are written for.
type dialect string

const (
	duckDB     dialect = "duckdb"
	postgreSQL dialect = "postgresql"
	mySQL      dialect = "mysql"
	sqLite     dialect = "sqlite"
)

// A literal appends the SQL for a value, given DuckDB's text of it.
type literal func(dst, text []byte) ([]byte, error)

// literalsOf returns a column's values as text, and the way to write them.
func (d dialect) literalsOf(values *tablefunc.Values) (*tablefunc.Values, literal, error) {
	as, write := tablefunc.Varchar, d.appendString
	switch t := values.Type(); {
	case t == tablefunc.Blob:
		return values, d.appendBlob, nil
	case t == tablefunc.Boolean:
		write = appendBare
	case t == tablefunc.Double, t == tablefunc.Float:
		write = d.appendFloat
	case isNumeric(t):
		write = d.appendExact
	case t == tablefunc.TimestampTZ && (d == mySQL || d == sqLite):
		write = d.appendZoned
	case t == tablefunc.Bit && d == mySQL:
		write = func(dst, text []byte) ([]byte, error) { return d.appendString(append(dst, 'b'), text) }
	case d != duckDB && (isNested(t) || holds(t, "VARIANT") || holds(t, "UNION")):
		as, write = tablefunc.JSON, d.appendJSON
	// The text of these two hides whether a value is a number or a string.
	case holds(t, "VARIANT"):
		as, write = tablefunc.JSON, d.appendVariant
	case holds(t, "UNION"):
		as, write = tablefunc.JSON, d.appendDuckJSON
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

// appendJSON makes strings of NaN and Infinity, which only DuckDB's JSON has.
func (d dialect) appendJSON(dst, text []byte) ([]byte, error) {
	if bytes.Contains(text, []byte("NaN")) || bytes.Contains(text, []byte("Infinity")) {
		text = jsonScalar.ReplaceAllFunc(text, func(scalar []byte) []byte {
			if last := scalar[len(scalar)-1]; last == '"' || isDigit(last) {
				return scalar
			}
			return strconv.AppendQuote(nil, string(scalar))
		})
	}
	return d.appendString(dst, text)
}

func (d dialect) appendDuckJSON(dst, text []byte) ([]byte, error) {
	dst, err := d.appendString(dst, text)
	return append(dst, "::JSON"...), err
}

// appendVariant goes by way of JSON, in which DuckDB reads a fraction, or an integer of
// more than 64 bits, as a double.
func (d dialect) appendVariant(dst, text []byte) ([]byte, error) {
	for _, scalar := range jsonScalar.FindAll(text, -1) {
		if len(scalar) <= shortDigits || scalar[0] == '"' {
			continue
		}
		exact, _ := new(big.Rat).SetString(string(scalar))
		double, _ := exact.Float64()
		read, _ := new(big.Rat).SetString(strconv.FormatFloat(double, 'g', -1, 64))
		if _, err := strconv.ParseInt(string(scalar), 10, 64); err != nil && (read == nil || read.Cmp(exact) != 0) {
			return nil, fmt.Errorf("%s would be rounded as it is loaded; cast the column to JSON or to its own type", scalar)
		}
	}
	dst, err := d.appendDuckJSON(dst, text)
	return append(dst, "::VARIANT"...), err
}

func appendBare(dst, text []byte) ([]byte, error) { return append(dst, text...), nil }

// shortDigits is the length of a number that survives any database's reading of it.
const shortDigits = 15

func (d dialect) appendExact(dst, text []byte) ([]byte, error) {
	// SQLite would make a double of a fraction or a long number, even for a TEXT column.
	if d == sqLite && (len(text) > shortDigits || bytes.IndexByte(text, '.') >= 0) || len(text) > tablefunc.MaxDecimalWidth {
		return d.appendString(dst, text)
	}
	return appendBare(dst, text)
}

func (d dialect) appendFloat(dst, text []byte) ([]byte, error) {
	finite := isDigit(text[len(text)-1])
	switch nan := bytes.HasSuffix(text, []byte("nan")); {
	case !finite && (d == mySQL || d == sqLite && nan):
		return nil, errors.New("it is not a finite number; make it NULL in the query")
	case !finite && d == sqLite:
		return append(append(dst, bytes.TrimSuffix(text, []byte("inf"))...), "9e999"...), nil
	case nan:
		return append(dst, "'NaN'"...), nil
	// Bare, these would be read as exact numbers first, and then be rounded or lose a sign.
	case !finite, d == duckDB && len(text) > shortDigits, string(text) == "-0.0" && d != sqLite:
		return d.appendString(dst, text)
	}
	return appendBare(dst, text)
}

// appendZoned writes an offset with its minutes, which MySQL and SQLite need.
func (d dialect) appendZoned(dst, text []byte) ([]byte, error) {
	if n := len(text); n > 3 && (text[n-3] == '+' || text[n-3] == '-') {
		text = append(text, ":00"...)
	}
	return d.appendString(dst, text)
}

var mysqlEscapes = [256]byte{0: '0', '\n': 'n', '\r': 'r', 0x1a: 'Z', '\\': '\\'}

func (d dialect) appendString(dst, text []byte) ([]byte, error) {
	hasNUL := bytes.IndexByte(text, 0) >= 0
	switch {
	case d == mySQL:
		dst = append(dst, '\'')
		for _, c := range text {
			if escape := mysqlEscapes[c]; escape != 0 {
				dst, c = append(dst, '\\'), escape
			} else if c == '\'' {
				dst = append(dst, c)
			}
			dst = append(dst, c)
		}
		return append(dst, '\''), nil
	case d == postgreSQL && hasNUL:
		return nil, errors.New("its text has no NUL character; cast the column to BLOB")
	case d == postgreSQL && bytes.IndexByte(text, '\\') >= 0:
		// This form means the same whatever standard_conforming_strings says.
		dst, text = append(dst, 'E'), appendDoubling(nil, text, '\\')
	// A NUL would end the statement, and these two shells drop the CR of a CRLF.
	case d == sqLite && (hasNUL || bytes.IndexByte(text, '\r') >= 0):
		return appendHex(dst, "CAST(X'", text, "' AS TEXT)"), nil
	case d == duckDB && (hasNUL || bytes.IndexByte(text, '\r') >= 0):
		return appendHex(dst, "decode(from_hex('", text, "'))"), nil
	}
	return append(appendDoubling(append(dst, '\''), text, '\''), '\''), nil
}

func (d dialect) appendBlob(dst, blob []byte) ([]byte, error) {
	switch d {
	case duckDB:
		return appendHex(dst, "from_hex('", blob, "')"), nil
	case postgreSQL:
		return appendHex(dst, "decode('", blob, "','hex')"), nil
	}
	return appendHex(dst, "X'", blob, "'"), nil
}

func appendHex(dst []byte, before string, data []byte, after string) []byte {
	return append(hex.AppendEncode(append(dst, before...), data), after...)
}
