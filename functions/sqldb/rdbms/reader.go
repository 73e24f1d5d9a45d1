package rdbms

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A ValueError is a value that its column cannot hold.
type ValueError struct {
	Row    int64
	Column tablefunc.Column
	Err    error
}

func (e *ValueError) Error() string { return fmt.Sprintf("row %d: %v", e.Row, e.Err) }
func (e *ValueError) Unwrap() error { return e.Err }

// Refuge returns a type that is likely to hold the value.
func (e *ValueError) Refuge() tablefunc.Type {
	if e.Column.Type == tablefunc.Varchar {
		return tablefunc.Blob
	}
	return tablefunc.Varchar
}

// A Reader writes a result into vectors.
type Reader struct {
	// Tally is needed if the query is lenient.
	Tally *tablefunc.Tally

	cursor   Cursor
	query    *Query
	declared []tablefunc.Column
	fields   []int // of the result, one for each vector
	vectors  []*tablefunc.Vector
	rows     int64
	inferred bool // some column is
	done     bool
}

// NewReader reads the result of q. The vectors of a chunk will take the columns that fields lists.
func NewReader(c Cursor, q *Query, fields []int) *Reader {
	return &Reader{cursor: c, query: q, declared: q.Declared(), fields: fields,
		inferred: slices.ContainsFunc(q.Columns, func(c Column) bool { return c.inferred != 0 })}
}

// Read starts q, and is then [NewReader].
func (s *Session) Read(ctx context.Context, q *Query, fields []int) (*Reader, error) {
	if q.Table == nil && s.product.Confine != nil {
		if err := s.product.Confine(ctx, s.own(), q.SQL); err != nil {
			return nil, err
		}
	}
	if q.counts {
		changed, err := s.Exec(ctx, q.SQL, q.Params...)
		return NewReader(&heldCursor{rows: []heldRow{{Row: count(changed)}}}, q, fields), err
	}
	c, err := s.Open(ctx, q)
	if err == nil && q.Effects {
		c, err = hold(c)
	} else if err == nil && (q.guards > 0 || q.extremes) {
		c = &groupCursor{Cursor: c, query: q}
	}
	return NewReader(c, q, fields), err
}

// chunkBytes ends a chunk early, so that 2048 large values are not held at once.
const chunkBytes = 1 << 20

// Fill implements [tablefunc.Scanner].
func (r *Reader) Fill(_ context.Context, out *tablefunc.Chunk) (rows int, err error) {
	for i := len(r.vectors); i < len(r.fields); i++ {
		r.vectors = append(r.vectors, out.Vector(i))
	}
	for bytes := 0; !r.done && rows < tablefunc.ChunkRows && (bytes < chunkBytes || rows == 0); {
		size, ok := r.cursor.Next()
		if r.done = !ok; r.done {
			if err = r.cursor.Finish(); err == nil && r.query.counted != nil {
				r.query.counted(r.rows)
			}
		} else if r.inferred {
			err = r.query.misfit(r.cursor)
		}
		if err != nil {
			return 0, fmt.Errorf("after %d rows: %w", r.rows, err)
		} else if r.done {
			break
		}
		r.rows++
		bytes += size
		kept, err := r.store(rows)
		if err != nil {
			return 0, err
		}
		if kept {
			rows++
		}
	}
	return rows, nil
}

// Discard reads the rest of the result. To stop it would end the connection, and with that its transaction.
func (r *Reader) Discard() {
	for !r.done {
		if _, ok := r.cursor.Next(); !ok {
			r.done, _ = true, r.cursor.Finish() // nobody wants its outcome
		}
	}
}

// Rows returns how many have been read.
func (r *Reader) Rows() int64 { return r.rows }

func (r *Reader) store(row int) (kept bool, err error) {
	for i, v := range r.vectors {
		if err := r.cursor.Set(r.fields[i], v, row); err != nil {
			if kept, err := r.tolerate(i, row, err); !kept || err != nil {
				return false, err
			}
		}
	}
	return true, nil
}

// tolerate deals with a value that the i'th vector has refused.
func (r *Reader) tolerate(i, row int, err error) (kept bool, _ error) {
	column := r.declared[r.fields[i]]
	if reason, ok := err.(Unfit); ok { //nolint:errorlint // it is never wrapped
		err = &tablefunc.ValueError{Column: column.Name, Type: column.Type, Reason: string(reason)}
	}
	reject := tablefunc.Reject{Source: cmp.Or(strings.Join(r.query.Table, "."), "the result"), Line: r.rows, Reason: err.Error()}
	switch r.query.Leniency {
	case tablefunc.SetNull:
		r.vectors[i].SetNull(row)
		r.Tally.Null(reject)
		return true, nil
	case tablefunc.DropRow:
		for _, v := range r.vectors {
			v.SetNull(row)
		}
		reject.Text = r.rowText()
		return false, r.Tally.Drop(reject)
	}
	return false, &ValueError{r.rows, column, err}
}

// rowText writes the row as in VALUES, which keeps NULL apart from any text.
func (r *Reader) rowText() string {
	values := make([]string, len(r.declared))
	for field := range values {
		switch value := r.cursor.Value(field).(type) {
		case nil:
			values[field] = "NULL"
		case []byte:
			values[field] = sqltext.String(string(value))
		default:
			values[field] = sqltext.String(fmt.Sprint(value))
		}
	}
	return "(" + strings.Join(values, ", ") + ")"
}

// A Decoder stores the bytes of a value that is not NULL.
type Decoder func(v *tablefunc.Vector, row int, data []byte) error

// An Unfit is the reason why a value was not stored, where no vector gave one.
type Unfit string

// ErrMalformed is for bytes that are no value of their type.
const ErrMalformed = Unfit("the server sent a malformed value")

func (u Unfit) Error() string { return string(u) }

// SetText is [tablefunc.Vector.SetText] with the value in its error.
func SetText(v *tablefunc.Vector, row int, text []byte) error {
	if err := v.SetText(row, text); err != nil {
		return fmt.Errorf("%w (%.80q)", err, text)
	}
	return nil
}

// A heldCursor has read its result to the end. A statement that is stopped before then, as
// by a LIMIT, may lose some or all of its effects.
type heldCursor struct {
	heldRow
	rows []heldRow
}

type heldRow struct {
	Row
	size int
}

func hold(c Cursor) (Cursor, error) {
	held := new(heldCursor)
	for size, ok := c.Next(); ok; size, ok = c.Next() {
		held.rows = append(held.rows, heldRow{c.Keep(), size})
	}
	return held, c.Finish()
}

func (c *heldCursor) Next() (size int, ok bool) {
	if len(c.rows) == 0 {
		return 0, false
	}
	c.heldRow, c.rows = c.rows[0], c.rows[1:]
	return c.size, true
}

func (c *heldCursor) Keep() Row     { return c.Row }
func (c *heldCursor) Finish() error { return nil }

// A count is a row with the number of rows that a statement changed.
type count int64

func (n count) Value(int) any { return int64(n) }

func (n count) Set(_ int, v *tablefunc.Vector, row int) error {
	return SetText(v, row, fmt.Append(nil, n))
}
