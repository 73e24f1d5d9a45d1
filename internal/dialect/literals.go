package dialect

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math"
	"time"
)

// A Literal appends the constant for a value, given DuckDB's text of it or the bytes of a
// blob. Its error says why the product cannot hold the value.
type Literal func(dst, text []byte) ([]byte, error)

// Literals are a product's constants, by kind of value. Dates and times without a zone are Text.
type Literals struct {
	Text, Blob, Bits, Boolean Literal
	// Exact is for integers and decimals.
	Exact, Float Literal
	// Instant is for a timestamp with its offset.
	Instant Literal
}

const (
	// ShortDigits is the length of a number that survives any database's reading of it.
	ShortDigits = 15
	// widestDecimal is the length beyond which DuckDB reads a bare number as a double.
	widestDecimal = 38
)

var (
	duckLiterals = Literals{
		Text: duckText, Blob: inHex("from_hex('", "')"), Bits: duckText, Boolean: bare,
		Exact: exact, Float: duckFloat, Instant: quoted,
	}
	postgresLiterals = Literals{
		Text: postgresText, Blob: inHex("decode('", "','hex')"), Bits: quoted, Boolean: bare,
		Exact: exact, Float: float, Instant: quoted,
	}
	mysqlLiterals = Literals{
		Text: mysqlText, Blob: inHex("X'", "'"), Bits: mysqlBits, Boolean: bare,
		Exact: exact, Float: mysqlFloat, Instant: mysqlInstant,
	}
	sqliteLiterals = Literals{
		Text: sqliteText, Blob: inHex("X'", "'"), Bits: quoted, Boolean: bare,
		Exact: sqliteExact, Float: sqliteFloat, Instant: withMinutes,
	}

	// A NUL would end the statement, and the shells of these two drop the CR of a CRLF.
	duckText   = quotedOr(inHex("decode(from_hex('", "'))"))
	sqliteText = quotedOr(inHex("CAST(X'", "' AS TEXT)"))

	errNotFinite = errors.New("it is not a finite number; make it NULL in the query")
)

func bare(dst, text []byte) ([]byte, error) { return append(dst, text...), nil }

func quoted(dst, text []byte) ([]byte, error) {
	return append(appendDoubling(append(dst, '\''), text, '\''), '\''), nil
}

func appendDoubling(dst, text []byte, c byte) []byte {
	for i := bytes.IndexByte(text, c); i >= 0; i = bytes.IndexByte(text, c) {
		dst, text = append(append(dst, text[:i+1]...), c), text[i+1:]
	}
	return append(dst, text...)
}

func inHex(before, after string) Literal {
	return func(dst, data []byte) ([]byte, error) {
		return append(hex.AppendEncode(append(dst, before...), data), after...), nil
	}
}

// quotedOr uses encoded for text with a NUL or a CR.
func quotedOr(encoded Literal) Literal {
	return func(dst, text []byte) ([]byte, error) {
		if bytes.IndexByte(text, 0) >= 0 || bytes.IndexByte(text, '\r') >= 0 {
			return encoded(dst, text)
		}
		return quoted(dst, text)
	}
}

func postgresText(dst, text []byte) ([]byte, error) {
	if bytes.IndexByte(text, 0) >= 0 {
		return nil, errors.New("its text has no NUL character; cast the column to BLOB")
	}
	if bytes.IndexByte(text, '\\') >= 0 { // this form means the same whatever standard_conforming_strings says
		dst, text = append(dst, 'E'), appendDoubling(nil, text, '\\')
	}
	return quoted(dst, text)
}

var mysqlEscapes = [256]byte{0: '0', '\n': 'n', '\r': 'r', 0x1a: 'Z', '\\': '\\'}

func mysqlText(dst, text []byte) ([]byte, error) {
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
}

func clickHouseText(dst, text []byte) ([]byte, error) {
	return append(dst, backslashed("'", string(text))...), nil
}

func mysqlBits(dst, text []byte) ([]byte, error) { return quoted(append(dst, 'b'), text) }

func exact(dst, text []byte) ([]byte, error) {
	if len(text) > widestDecimal {
		return quoted(dst, text)
	}
	return bare(dst, text)
}

// sqliteExact quotes a fraction or a long number, which would become a double even for a TEXT column.
func sqliteExact(dst, text []byte) ([]byte, error) {
	if len(text) > ShortDigits || bytes.IndexByte(text, '.') >= 0 {
		return quoted(dst, text)
	}
	return bare(dst, text)
}

func isFinite(text []byte) bool { return text[len(text)-1]-'0' < 10 }
func isNaN(text []byte) bool    { return bytes.HasSuffix(text, []byte("nan")) }

func float(dst, text []byte) ([]byte, error) {
	switch {
	case isNaN(text):
		return append(dst, "'NaN'"...), nil
	case !isFinite(text), string(text) == "-0.0": // which, bare, is an exact number first and loses its sign
		return quoted(dst, text)
	}
	return bare(dst, text)
}

// duckFloat quotes a long number, which would be read as a decimal first, and rounded twice.
func duckFloat(dst, text []byte) ([]byte, error) {
	if len(text) > ShortDigits {
		return quoted(dst, text)
	}
	return float(dst, text)
}

func mysqlFloat(dst, text []byte) ([]byte, error) {
	if !isFinite(text) {
		return nil, errNotFinite
	}
	return float(dst, text)
}

func sqliteFloat(dst, text []byte) ([]byte, error) {
	switch {
	case isNaN(text):
		return nil, errNotFinite
	case !isFinite(text):
		return append(append(dst, bytes.TrimSuffix(text, []byte("inf"))...), "9e999"...), nil
	}
	return bare(dst, text)
}

// mysqlInstant goes by CONVERT_TZ, since MariaDB takes no offset in a constant. That leaves
// a time unchanged outside the range of TIMESTAMP, so there the offset stays, and MariaDB refuses it.
func mysqlInstant(dst, text []byte) ([]byte, error) {
	for _, offset := range []string{"-07", "-07:00"} {
		if t, err := time.Parse(time.DateTime+offset, string(text)); err == nil && 1 < t.Unix() && t.Unix() < math.MaxInt32 {
			dst = t.UTC().AppendFormat(append(dst, "CONVERT_TZ('"...), time.DateTime+".999999999")
			return append(dst, "','+00:00',@@time_zone)"...), nil
		}
	}
	return withMinutes(dst, text)
}

// withMinutes writes an offset with its minutes, which MySQL and SQLite need.
func withMinutes(dst, text []byte) ([]byte, error) {
	if n := len(text); n > 3 && (text[n-3] == '+' || text[n-3] == '-') {
		text = append(text, ":00"...)
	}
	return quoted(dst, text)
}
