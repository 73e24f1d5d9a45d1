package write

import (
	"bytes"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/functions/txt/internal/record"
	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// inserts is the format sql. A run holds bare tuples, since where a statement ends
// depends on the rows before it.
type inserts struct {
	columns  []tablefunc.Column
	dialect  *dialect.Dialect
	opening  string // up to the first tuple
	rowsEach int64
}

func newInserts(columns []tablefunc.Column, options *tablefunc.Args) (*inserts, error) {
	s := &inserts{columns: columns, dialect: dialect.Named(options.String("dialect")), rowsEach: options.Int("rows_per_insert")}
	table, names := options.String("table_name"), options.Strings("insert_columns")
	switch {
	case table == "":
		return nil, errors.New("file_format 'sql' needs table_name")
	case s.rowsEach == 0:
		return nil, errors.New("rows_per_insert must be at least 1")
	case len(names) > 0 && len(names) != len(columns):
		return nil, fmt.Errorf("insert_columns has %s for %s", prose.Count(len(names), "name"), prose.Count(len(columns), "column"))
	case !options.Bool("extended_insert"):
		s.rowsEach = 1
	}
	s.opening = "INSERT INTO " + s.dialect.InsertTable(table)
	if len(names) > 0 {
		s.opening += "(" + each.Join(names, ",", s.dialect.InsertName) + ")"
	}
	s.opening += " VALUES "
	return s, nil
}

func (s *inserts) appendHeader(*run) {}

func (s *inserts) rowsOf(batch *tablefunc.Batch) (_ rowAppender, err error) {
	values, literals := make([]*tablefunc.Values, len(s.columns)), make([]dialect.Literal, len(s.columns))
	for i := range s.columns {
		if values[i], literals[i], err = literalsOf(s.dialect, batch.Column(i)); err != nil {
			return nil, err
		}
	}
	return func(r *run, first int) (err error) {
		for row := first; row < batch.Len() && !r.isFull(); row++ {
			separator := byte('(')
			for i, v := range values {
				r.text, separator = append(r.text, separator), ','
				if v.IsNull(row) {
					r.text = append(r.text, "NULL"...)
					continue
				}
				r.spare = v.AppendText(r.spare[:0], row)
				if r.text, err = literals[i](r.text, r.spare); err != nil {
					return fmt.Errorf("column %q: %s cannot hold %s: %w", s.columns[i].Name, s.dialect, record.Excerpt(r.spare), err)
				}
			}
			r.text = append(r.text, ')')
			r.ends = append(r.ends, len(r.text))
		}
		return nil
	}, nil
}

func (s *inserts) join(r *run, before int64) []byte {
	text, start := r.spare[:0], 0
	for i, end := range r.ends {
		row := before + int64(i)
		if row%s.rowsEach == 0 {
			text = append(text, s.opening...)
		} else {
			text = append(text, ", "...)
		}
		if text, start = append(text, r.text[start:end]...), end; (row+1)%s.rowsEach == 0 {
			text = append(text, ";\n"...)
		}
	}
	r.spare = text
	return text
}

func (s *inserts) footer(rows int64) []byte {
	if rows%s.rowsEach == 0 {
		return nil
	}
	return []byte(";\n")
}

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
