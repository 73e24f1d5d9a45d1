package tablefunc

import (
	"context"
	"errors"
	"iter"
	"reflect"

	"github.com/gadwall-db/gadwall/internal/each"
)

// FromSeq makes a table function of an iterator of structs.
//
// Each exported field is a column, named in snake case. A tag such as
// `column:"price,DECIMAL(10,2)"` gives another name, another type or both, and
// `column:"-"` leaves the field out. A string may have any type that
// [Vector.SetText] reads. Otherwise Go's types become:
//
//	bool, integers, floats   the same
//	string, []byte           VARCHAR, BLOB
//	time.Time                TIMESTAMPTZ; Truncate it to microseconds
//	time.Duration            INTERVAL, likewise
//	[16]byte                 UUID
//	json.RawMessage          JSON
//	slice, map, struct       LIST, MAP, STRUCT
//	pointer                  what it points to
//
// A nil pointer, slice or map is NULL.
//
// The iterator runs once for each scan, in a goroutine of its own. It must stop when
// ctx ends or yield returns false. An error that it yields fails the statement.
func FromSeq[T any](spec Spec, rows func(ctx context.Context, args *Args) iter.Seq2[T, error]) *Table {
	return &Table{Spec: spec, Bind: func(_ context.Context, args *Args) (*Plan, error) {
		fields, err := fieldsOf(reflect.TypeFor[T](), nil)
		if err != nil {
			return nil, err
		}
		return &Plan{Columns: columnsOf(fields), Init: func(ctx context.Context, req Request) (*Scan, error) {
			s := &seqScanner[T]{chunks: make(chan *Chunk), filled: make(chan filled)}
			s.fields = each.Map(req.Columns, func(i int) structField { return fields[i] })
			go s.produce(func() iter.Seq2[T, error] { return rows(ctx, args) })
			return Serial(s), nil
		}}, nil
	}}
}

// A seqScanner lends each chunk to the iterator's goroutine, which writes a row as
// it is yielded. So the iterator may reuse its buffers.
type seqScanner[T any] struct {
	fields []structField
	chunks chan *Chunk
	filled chan filled // closed when the goroutine has ended
	ended  bool
}

type filled struct {
	rows int
	err  error
	last bool
}

func (s *seqScanner[T]) Fill(_ context.Context, out *Chunk) (int, error) {
	if s.ended {
		return 0, nil
	}
	s.chunks <- out
	result := <-s.filled
	s.ended = result.last
	return result.rows, result.err
}

func (s *seqScanner[T]) Close() error {
	close(s.chunks)
	for range s.filled {
		continue
	}
	return nil
}

func (s *seqScanner[T]) produce(start func() iter.Seq2[T, error]) {
	defer close(s.filled)
	out, open := <-s.chunks
	if !open {
		return
	}
	result := filled{err: errors.New("its iterator ended its goroutine"), last: true}
	defer func() {
		if r := recover(); r != nil {
			result.err = panicError(r)
		}
		s.filled <- result
	}()
	row := new(T)
	value := reflect.ValueOf(row).Elem()
	var err error
	for *row, err = range start() {
		for i := 0; i < len(s.fields) && err == nil; i++ {
			err = s.fields[i].set(out.Vector(i), result.rows, value.FieldByIndex(s.fields[i].index))
		}
		if err != nil {
			break
		}
		if result.rows++; result.rows == ChunkRows {
			s.filled <- filled{rows: ChunkRows}
			result.rows = 0
			if out, open = <-s.chunks; !open {
				break
			}
		}
	}
	result.err = err
}
