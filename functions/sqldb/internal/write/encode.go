package write

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// An encoder turns the query's rows into those of a load.
type encoder struct {
	load     *rdbms.Load
	sources  []int
	layout   rdbms.Layout
	leniency tablefunc.Leniency
	zone     *time.Location
}

// A batch is some rows that are being encoded.
type batch struct {
	*encoder
	rows    *tablefunc.Batch
	columns []column
	next    int
	// out and misfits have the rows of the last call of encode.
	out     *piece
	misfits []misfit
	texts   map[int]*tablefunc.Values // of the query's columns, once a message needs them
}

type column struct {
	*rdbms.Field
	values  *tablefunc.Values
	convert converter
	// null is why it cannot be NULL, if so.
	null  error
	value rdbms.Value
}

// A misfit is a value that its column cannot hold.
type misfit struct {
	column       string
	null         bool
	row          int
	fate         tablefunc.Leniency
	reason, text string
}

var (
	errNullKey = errors.New("it is NULL, but it is part of the key")
	errNull    = errors.New("it is NULL, but the column is NOT NULL")
)

func (e *encoder) begin(rows *tablefunc.Batch) (_ *batch, err error) {
	b := &batch{encoder: e, rows: rows, columns: make([]column, len(e.sources)), out: batchPieces.Get().(*piece), texts: map[int]*tablefunc.Values{}}
	for i, f := range e.load.Columns {
		c := &b.columns[i]
		c.Field, c.values = f, rows.Column(e.sources[i])
		if slices.Contains(e.load.Key, f) {
			c.null = errNullKey
		} else if f.NotNull {
			c.null = errNull
		}
		if c.convert, err = newConverter(c.values, &f.Domain, e.zone); err != nil {
			return nil, fmt.Errorf("column %q: %w", f.Name, err)
		}
	}
	return b, nil
}

// encodedBytes ends a call of encode early, so that wide rows are not all held twice.
const encodedBytes = 1 << 20

// encode takes the next rows.
func (b *batch) encode() {
	out := b.out
	out.clear()
	for b.misfits = b.misfits[:0]; b.next < b.rows.Len() && len(out.Rows.Data) < encodedBytes; {
		kept := b.encodeRow(b.next)
		if b.next++; !kept {
			if b.leniency != tablefunc.DropRow || len(b.misfits[len(b.misfits)-1].text) > encodedBytes/tablefunc.ChunkRows {
				return
			}
			continue
		}
		out.Numbers, out.Rows.Starts = append(out.Numbers, int64(b.next)), append(out.Rows.Starts, len(out.Rows.Data))
		if b.leniency == tablefunc.DropRow {
			for i := range b.columns {
				out.Values.Data = keep(out.Values.Data, &b.columns[i].Domain, &b.columns[i].value)
			}
			out.Values.Starts = append(out.Values.Starts, len(out.Values.Data))
		}
	}
}

func (b *batch) encodeRow(row int) (kept bool) {
	data := appendMark(b.out.Rows.Data, b.layout.Before)
	for i := range b.columns {
		c := &b.columns[i]
		if i > 0 {
			data = appendMark(data, b.layout.Between)
		}
		err := c.null
		if c.value.Null = c.values.IsNull(row); !c.value.Null {
			if err = c.convert(row, &c.value); err == nil {
				var encoded []byte
				if encoded, err = c.Encode(data, &c.value); err == nil {
					data = encoded
					continue
				}
			}
		}
		if err != nil && !b.tolerate(i, row, err) {
			return false
		}
		data = appendMark(data, b.layout.Null)
	}
	b.out.Rows.Data = appendMark(data, b.layout.After)
	return true
}

// appendMark is quicker than append for a byte or two, since it calls nothing.
func appendMark(dst []byte, mark string) []byte {
	for i := range len(mark) {
		dst = append(dst, mark[i])
	}
	return dst
}

// tolerate notes a misfit in the i'th column, and reports whether that is now NULL.
func (b *batch) tolerate(i, row int, err error) bool {
	c := &b.columns[i]
	m := misfit{row: row, column: c.Name, null: c.value.Null, fate: b.leniency, reason: fmt.Sprintf("column %q: %v", c.Name, err)}
	if !c.value.Null {
		m.reason = fmt.Sprintf("column %q: %q does not fit %s: %v", c.Name, prose.Shorten(b.text(i, row), 60), c.Declared, err)
	}
	switch {
	case m.fate == tablefunc.DropRow:
		list := []byte{'['}
		for i := range b.columns {
			list = appendJSON(list, b.columns[i].values.IsNull(row), func() string { return b.text(i, row) })
		}
		m.text = string(append(list, ']'))
	case c.null != nil:
		m.fate = tablefunc.Fail
	}
	b.misfits, c.value.Null = append(b.misfits, m), true
	return m.fate == tablefunc.SetNull
}

func (b *batch) text(i, row int) string {
	if b.texts[i] == nil {
		texts, err := b.columns[i].values.Cast(tablefunc.Varchar)
		if err != nil {
			return "?"
		}
		b.texts[i] = texts
	}
	return b.texts[i].Text(row)
}
