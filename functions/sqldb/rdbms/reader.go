package rdbms

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/gadwall-db/gadwall/tablefunc"
)

// A cursor is a result that is being read.
type cursor interface {
	// next moves to the next row, and returns about how many bytes it has.
	next() (size int, ok bool)
	fieldSetter
	// keep returns a copy of the row.
	keep() fieldSetter
	// finish, called after the last row, returns what ended the result early.
	finish() error
}

// A fieldSetter stores the fields of a row.
type fieldSetter interface {
	set(field int, v *tablefunc.Vector, row int) error
}

// A Leniency says what becomes of a value that its column cannot hold.
type Leniency string

// The leniencies.
const (
	Fail    Leniency = "error"
	SetNull Leniency = "null"
	DropRow Leniency = "drop"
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
	Leniency Leniency
	// GivenUp counts the values or rows that leniency has cost, and First is the first.
	GivenUp int64
	First   *ValueError

	cursor  cursor
	query   *Query
	fields  []int // of the result, one for each vector
	vectors []*tablefunc.Vector
	rows    int64
	done    bool
}

// Read starts q. The vectors of a chunk will take the columns that fields lists.
func (s *Session) Read(ctx context.Context, q *Query, fields []int) (r *Reader, err error) {
	r = &Reader{Leniency: Fail, query: q, fields: fields}
	if q.counts {
		changed, err := s.conn.exec(ctx, q.sql, q.params...)
		r.cursor = &countCursor{changed: changed}
		return r, err
	}
	if r.cursor, err = s.conn.open(ctx, q); err != nil {
		return nil, err
	}
	if r.cursor = watchInferred(r.cursor, q); q.Effects {
		r.cursor, err = hold(r.cursor)
	}
	return r, err
}

// DescribeRows returns the columns of a result that a program holds.
func DescribeRows(rows *sql.Rows) (*Query, error) {
	types, err := rows.ColumnTypes()
	q := new(Query)
	for _, t := range types {
		q.Columns = append(q.Columns, named(standardColumn(t), t))
	}
	return q, err
}

// ReadRows is Read for a result that DescribeRows has described.
func ReadRows(rows *sql.Rows, q *Query, fields []int) *Reader {
	return &Reader{Leniency: Fail, query: q, fields: fields, cursor: newDriverCursor(rows, q.Columns)}
}

// chunkBytes ends a chunk early, so that 2048 large values are not held at once.
const chunkBytes = 1 << 20

// Fill implements [tablefunc.Scanner].
func (r *Reader) Fill(_ context.Context, out *tablefunc.Chunk) (rows int, err error) {
	for i := len(r.vectors); i < len(r.fields); i++ {
		r.vectors = append(r.vectors, out.Vector(i))
	}
	for bytes := 0; !r.done && rows < tablefunc.ChunkRows && (bytes < chunkBytes || rows == 0); {
		size, ok := r.cursor.next()
		if !ok {
			r.done = true
			if err := r.cursor.finish(); err != nil {
				return 0, fmt.Errorf("after %d rows: %w", r.rows, err)
			}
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

func (r *Reader) store(row int) (kept bool, err error) {
	for i, v := range r.vectors {
		err := r.cursor.set(r.fields[i], v, row)
		if err == nil {
			continue
		}
		if r.GivenUp++; r.First == nil {
			r.First = r.valueError(r.fields[i], err)
		}
		switch r.Leniency {
		case SetNull:
			v.SetNull(row)
		case DropRow:
			for _, v := range r.vectors {
				v.SetNull(row)
			}
			return false, nil
		default:
			return false, r.First
		}
	}
	return true, nil
}

// An unfit is the reason why a value was not stored, where no vector gave one.
type unfit string

func (u unfit) Error() string { return string(u) }

func (r *Reader) valueError(field int, err error) *ValueError {
	column := r.query.Declared()[field]
	if reason, ok := err.(unfit); ok { //nolint:errorlint // it is never wrapped
		err = &tablefunc.ValueError{Column: column.Name, Type: column.Type, Reason: string(reason)}
	}
	return &ValueError{r.rows, column, err}
}

// setText is [tablefunc.Vector.SetText] with the value in its error.
func setText(v *tablefunc.Vector, row int, text []byte) error {
	if err := v.SetText(row, text); err != nil {
		return fmt.Errorf("%w (%.80q)", err, text)
	}
	return nil
}

// A countCursor has one row, with the number of rows that a statement changed.
type countCursor struct {
	changed int64
	calls   int
}

func (c *countCursor) next() (int, bool) { c.calls++; return 0, c.calls == 1 }
func (c *countCursor) finish() error     { return nil }

func (c *countCursor) set(_ int, v *tablefunc.Vector, row int) error {
	return setValue(v, row, c.changed)
}
