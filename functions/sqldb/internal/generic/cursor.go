package generic

import (
	"bytes"
	"cmp"
	"database/sql"
	"slices"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A Cursor is an [rdbms.Cursor] over a driver's rows.
type Cursor struct {
	Rows *sql.Rows
	// Err, once set, has ended the result.
	Err error
	record
	targets []any
	// end is told how the result has ended, and puts that into words.
	end func(error) error
}

// A record is a row, with the Converters of its columns.
type record struct {
	Fields     []Field
	Converters []Converter
}

// A Field keeps a driver's value until the next row.
type Field struct {
	// Value is nil for bytes too.
	Value   any
	isBytes bool
	// bytes is a copy, since the end of a context lets the driver reuse its buffer at once.
	bytes []byte
}

// Scan implements [sql.Scanner].
func (f *Field) Scan(value any) error {
	var b []byte
	if b, f.isBytes = value.([]byte); f.isBytes {
		f.bytes, value = append(f.bytes[:0], b...), nil
	}
	f.Value = value
	return nil
}

// NewCursor reads rows as the given columns.
func NewCursor(rows *sql.Rows, columns []rdbms.Column) *Cursor {
	c := &Cursor{Rows: rows, record: record{Fields: make([]Field, len(columns))}, end: func(err error) error { return err }}
	for i, column := range columns {
		c.targets, c.Converters = append(c.targets, &c.Fields[i]), append(c.Converters, converterFor(column.Type, column.Native))
	}
	return c
}

// Next moves to the next row.
func (c *Cursor) Next() (size int, ok bool) {
	if !c.Rows.Next() {
		return 0, false
	}
	c.Err = c.Rows.Scan(c.targets...)
	for i := range c.Fields {
		if text, ok := c.Fields[i].Value.(string); ok {
			size += len(text)
		} else if c.Fields[i].isBytes {
			size += len(c.Fields[i].bytes)
		}
	}
	return size, c.Err == nil
}

// Keep returns a copy of the row.
func (c *Cursor) Keep() rdbms.Row {
	kept := &record{slices.Clone(c.Fields), c.Converters}
	for i, f := range kept.Fields {
		kept.Fields[i].bytes = bytes.Clone(f.bytes)
	}
	return kept
}

// Finish returns what ended the result early.
func (c *Cursor) Finish() error {
	return c.end(cmp.Or(c.Rows.Err(), c.Err, c.Rows.Close()))
}

func (r *record) Set(i int, v *tablefunc.Vector, row int) error {
	if f := &r.Fields[i]; f.isBytes {
		return r.Converters[i].Bytes(v, row, f.bytes)
	}
	return r.Converters[i].set(v, row, r.Fields[i].Value)
}

func (r *record) Value(i int) any {
	if r.Fields[i].isBytes {
		return r.Fields[i].bytes
	}
	return r.Fields[i].Value
}
