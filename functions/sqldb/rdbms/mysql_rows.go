package rdbms

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/internal/outline"
	"github.com/gadwall-db/gadwall/tablefunc"
)

func (c *mysqlConn) describe(ctx context.Context, s *outline.Statement, params []any) ([]Column, error) {
	columns, err := c.driverConn.describe(ctx, s, params)
	for i, column := range columns {
		if column.native == "TIMESTAMP" && !s.IsQuery() { // SHOW gives nothing but the clock time
			columns[i].Type = tablefunc.Timestamp
		}
	}
	return columns, err
}

// open asks for other forms of the values that the server would send in doubt: a TIMESTAMP as
// a clock time, which may occur twice, and a BIT as either its bits or its digits.
func (c *mysqlConn) open(ctx context.Context, q *Query) (_ cursor, err error) {
	columns, forms := slices.Clone(q.Columns), map[int]string{}
	var instants []int
	for i, column := range columns {
		switch {
		case column.native == "BIT" && column.Type != tablefunc.Blob:
			forms[i] = "CAST(%s AS UNSIGNED)"
		case column.native == "TIMESTAMP" && column.Type == tablefunc.TimestampTZ:
			instants = append(instants, i)
		}
	}
	offset := ""
	if slices.ContainsFunc(columns, func(c Column) bool { return c.Type == tablefunc.TimestampTZ }) {
		if offset, err = c.offset(ctx); err != nil {
			return nil, err
		}
	}
	if instants != nil && (offset == "" || !c.ownsDB) { // another's driver may shift what it parses
		for _, i := range instants {
			forms[i], columns[i].fromBytes = unixTime, setUnixTime
		}
		if offset == "" {
			if err := c.keepInstants(ctx, q, forms); err != nil {
				return nil, err
			}
		}
	}
	query, added := q.sql, []int(nil)
	if len(forms) > 0 {
		query, added = selectForms(q, forms, c.syntax())
	}
	columns = append(columns, make([]Column, len(added))...)
	isCall := c.syntax().Code(q.sql).At(0).Is("call", "execute")
	c.spent = c.spent || isCall
	rows, finished, err := c.query(ctx, c.current(), query, q.params)
	if q.from == "" && len(forms) > 0 && isMisread(err) {
		return nil, fmt.Errorf("%w; the statement was rewritten to read its TIMESTAMP and BIT columns exactly: "+
			"order it by columns of its result, or CAST those columns to other types", err)
	} else if err != nil {
		return nil, err
	}
	m := &mysqlCursor{driverCursor: newDriverCursor(rows, columns), planned: columns, offset: offset, added: added}
	m.finished = finished
	m.check = func() error { return c.checkWarnings(ctx, q.Effects && !isCall) }
	if m.names, err = rows.Columns(); err != nil {
		return nil, err
	}
	switch {
	case len(m.names) == len(columns), isCall && len(m.names) == 0:
		return m, m.adapt()
	case isCall:
		return nil, fmt.Errorf("the statement has run, but its result has the columns %s: name them all in types, in order", strings.Join(m.names, ", "))
	}
	return nil, errChanged
}

// A mysqlCursor reads all the results of a statement.
type mysqlCursor struct {
	*driverCursor
	planned []Column
	names   []string // of the first result's columns
	offset  string
	// added lists the columns whose values are those of the further fields at a row's end.
	added []int
	// decimals has, for each field that is a float with fixed decimals, how many it has.
	decimals []fixedField
	check    func() error
}

type fixedField struct{ field, decimals int }

// adapt suits the cursor to the types that the current result has.
func (c *mysqlCursor) adapt() error {
	types, err := c.rows.ColumnTypes()
	c.columns, c.decimals = slices.Clone(c.planned), nil // rows that are held keep the old ones
	for i, t := range types {
		if slices.Contains(c.added, i) {
			continue
		}
		switch column, native := &c.columns[i], t.DatabaseTypeName(); {
		case hasFixedDecimals(t) && column.Type != tablefunc.Float:
			_, scale, _ := t.DecimalSize()
			c.decimals = append(c.decimals, fixedField{i, int(scale)})
		case native == "GEOMETRY" && column.Type == tablefunc.Varchar:
			column.fromBytes = setWKT
		case native == "BIT" && column.Type != tablefunc.Blob:
			column.fromBytes = setBits
		case native != "TIMESTAMP" || column.Type != tablefunc.TimestampTZ || c.offset == "+00:00":
		case c.offset == "":
			return fmt.Errorf("the statement gives %q as a clock time, in a zone whose clocks change: "+
				"read it as TIMESTAMP, or add the session statement SET time_zone = '+00:00'", column.Name)
		default:
			var text []byte
			column.fromBytes = func(v *tablefunc.Vector, row int, clock []byte) error {
				text = append(append(text[:0], clock...), c.offset...)
				return setText(v, row, text)
			}
		}
	}
	return err
}

func (c *mysqlCursor) next() (size int, ok bool) {
	for size, ok = c.driverCursor.next(); !ok; size, ok = c.driverCursor.next() {
		if c.err != nil || !c.rows.NextResultSet() {
			return 0, false
		}
		if c.err = c.nextResult(); c.err != nil {
			return 0, false
		}
	}
	for j, i := range c.added {
		form := len(c.fields) - len(c.added) + j
		c.fields[i], c.fields[form] = c.fields[form], c.fields[i]
	}
	for _, f := range c.decimals {
		c.fields[f.field].value = rounded(c.fields[f.field].value, f.decimals)
	}
	return size, true
}

func (c *mysqlCursor) nextResult() error {
	names, err := c.rows.Columns()
	if err != nil {
		return err
	}
	if !slices.EqualFunc(names, c.names, strings.EqualFold) {
		return fmt.Errorf("the statement gives results with different columns, (%s) and then (%s): read each with a statement of its own",
			strings.Join(c.names, ", "), strings.Join(names, ", "))
	}
	return c.adapt()
}

func (c *mysqlCursor) finish() error {
	if err := c.driverCursor.finish(); err != nil {
		return err
	}
	return c.check()
}

// rounded returns a float as the server shows it: 0.1 in a FLOAT(5,2) is stored as 0.100000001.
func rounded(value any, decimals int) any {
	x, ok := value.(float64)
	if narrow, isNarrow := value.(float32); isNarrow {
		x = float64(narrow)
	} else if !ok {
		return value
	}
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'f', decimals, 64), 64)
	return x
}

// setBits stores a BIT from a statement that could not be made to send it as a number.
func setBits(v *tablefunc.Vector, row int, b []byte) error {
	if len(bytes.Trim(b, "0123456789")) == 0 || len(b) > 8 {
		return unfit("the server may have sent this BIT as its bits or as its digits: let the statement CAST it AS UNSIGNED")
	}
	return setValue(v, row, be.Uint64(append(make([]byte, 8-len(b), 8), b...)))
}
