package render

import (
	"fmt"
	"unicode/utf8"

	"github.com/gadwall-db/gadwall/shell/internal/tty"
	"github.com/gadwall-db/gadwall/tablefunc"
)

func printJSON(out *Output, _ Style, r *tablefunc.Result) error {
	out.add("[")
	if err := printObjects(out, r, ",\n", ""); err != nil {
		return err // the array stays open, so that nobody takes it for the whole result
	}
	return out.Print("]\n")
}

func printJSONLines(out *Output, _ Style, r *tablefunc.Result) error {
	return printObjects(out, r, "", "\n")
}

// printObjects prints an object for each row, with one text between them and another after each.
func printObjects(out *Output, r *tablefunc.Result, between, after string) error {
	keys, taken := make([]string, len(r.Columns)), map[string]bool{}
	for i, c := range r.Columns {
		// A reader would keep only one of two values with the same key.
		name := c.Name
		for n := 1; taken[name]; n++ {
			name = fmt.Sprintf("%s_%d", c.Name, n)
		}
		taken[name] = true
		keys[i] = "," + string(appendJSONString(nil, []byte(name))) + ":"
	}
	keys[0] = keys[0][1:]
	opening, next := "{", between+"{"
	return streamRows(out, r, jsonOf, func(columns []textColumn, row int) {
		out.add(opening)
		opening = next
		for i, c := range columns {
			if out.add(keys[i]); c.IsNull(row) {
				out.add("null")
			} else {
				out.buf = c.appendTo(out.buf, row)
			}
		}
		out.add("}", after)
	})
}

var nonFinite = map[string]string{"nan": "NaN", "-nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}

// jsonOf renders values as JSON. Numbers that a reader might round, DECIMAL and those
// wider than BIGINT, are strings, as the duckdb command has them.
func jsonOf(v *tablefunc.Values) (textColumn, error) {
	var scratch []byte
	if isNested(v.Type()) {
		json, err := v.Cast(tablefunc.JSON)
		return textColumn{json, func(dst []byte, row int) []byte {
			scratch = json.AppendText(scratch[:0], row)
			return appendJSONLine(dst, scratch)
		}}, err
	}
	text, err := textOf(v)
	switch v.Type() {
	case tablefunc.Boolean, tablefunc.TinyInt, tablefunc.SmallInt, tablefunc.Integer, tablefunc.BigInt,
		tablefunc.UTinyInt, tablefunc.USmallInt, tablefunc.UInteger:
		return text, err
	case tablefunc.Float, tablefunc.Double:
		return textColumn{v, func(dst []byte, row int) []byte {
			number := text.appendTo(dst, row)
			if word, ok := nonFinite[string(number[len(dst):])]; ok {
				return append(dst, word...)
			}
			return number
		}}, err
	}
	return textColumn{text.Values, func(dst []byte, row int) []byte {
		scratch = text.appendTo(scratch[:0], row)
		return appendJSONString(dst, scratch)
	}}, err
}

// isNested counts JSON in, which prints as the values that it holds.
func isNested(t tablefunc.Type) bool { return tablefunc.IsNested(t) || t == tablefunc.JSON }

func appendJSONString(dst, text []byte) []byte {
	dst = append(dst, '"')
	for _, r := range string(text) {
		switch {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case '\b' <= r && r <= '\r' && r != '\v':
			dst = append(dst, '\\', "btnvfr"[r-'\b'])
		default:
			dst = appendJSONRune(dst, r)
		}
	}
	return append(dst, '"')
}

// appendJSONLine appends a JSON text, on one line and safe for a terminal.
func appendJSONLine(dst, json []byte) []byte {
	for _, r := range string(json) {
		if r == '\n' || r == '\r' || r == '\t' { // in JSON these stand only between values
			r = ' '
		}
		dst = appendJSONRune(dst, r)
	}
	return dst
}

func appendJSONRune(dst []byte, r rune) []byte {
	if tty.Steers(r) {
		return fmt.Appendf(dst, `\u%04x`, r)
	}
	return utf8.AppendRune(dst, r)
}
