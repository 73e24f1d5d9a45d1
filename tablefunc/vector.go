package tablefunc

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"unsafe"

	"github.com/duckdb/duckdb-go/v2/mapping"

	"github.com/gadwall-db/gadwall/internal/exact"
)

// ChunkRows is the most rows that one Fill can write.
const ChunkRows = 2048

// A Chunk receives the rows of one Fill, in one [Vector] for each requested column.
// A Scanner is given the same Chunk and vectors every time, and may write to them
// only during Fill.
type Chunk struct {
	vectors []*Vector
	part    int64
	repeats int // if set, the one row of this Fill stands for so many
}

// Vector returns the vector for the i'th column of the [Request].
func (c *Chunk) Vector(i int) *Vector { return c.vectors[i] }

// SetPart says where the rows of this Fill stand in the order of an Ordered
// [Table]. Parts are numbered upward, in the order in which threads take them, and
// each is written by one thread. DuckDB may hold a whole part in memory.
func (c *Chunk) SetPart(part int64) { c.part = part }

// A Vector receives the values of one column, or of the elements or a field of one.
//
// Every value starts as NULL. A setter stores its value exactly, converting it if
// the column is of a related type, or returns a [*ValueError] and stores nothing.
// A row outside the vector panics, which fails the statement.
type Vector struct {
	// The first fields are the ones that setters touch.
	rows           int // that may be written now
	data           unsafe.Pointer
	valid          []uint64
	size           int
	basic          Basic // 0 for other types
	zoned          bool  // a time type that takes an offset
	minInt, maxInt int64 // the integers that are stored as they are

	typ      Type
	name     string
	handle   mapping.Vector
	exact    exact.Range
	heap     stringHeap
	members  map[string]int // of an Enum
	fields   []*Vector      // of a Struct
	elem     *Vector        // of a List, or the entries of a Map
	open     int            // the row whose list Append extends
	capacity int
}

func newVector(name string, t Type) *Vector {
	v := &Vector{typ: t, name: name, size: slotSize(t), exact: exactRangeOf(t), open: -1}
	v.minInt, v.maxInt = v.exact.PlainInts()
	switch t := t.(type) {
	case Basic:
		v.basic, v.zoned = t, t == TimestampTZ || t == TimeTZ
	case Other: // TimestampTZNS
		v.basic, v.zoned = TimestampNS, true
	case Enum:
		v.members = make(map[string]int, len(t))
		for i, member := range t {
			v.members[member] = i
		}
	case List:
		v.elem = newVector(name+"[]", t.Elem)
	case Map:
		v.elem = newVector(name, Struct{{"key", t.Key}, {"value", t.Value}})
	case Struct:
		for _, f := range t {
			v.fields = append(v.fields, newVector(name+"."+f.Name, f.Type))
		}
	}
	return v
}

// Type returns the type of the vector's values.
func (v *Vector) Type() Type { return v.typ }

// A ValueError says that a column cannot hold a value exactly.
type ValueError struct {
	Column string
	Type   Type
	// Reason is a short phrase, such as "out of range".
	Reason string
}

func (e *ValueError) Error() string {
	return fmt.Sprintf("column %q of type %v cannot hold the value: %s", e.Column, e.Type, e.Reason)
}

const fractionLost = "a fraction of a second would be lost"

func (v *Vector) refuse(reason string) error { return &ValueError{v.name, v.typ, reason} }

func (v *Vector) refuseKind(kind string) error { return v.refuse("it is " + kind) }

// A rowError is the panic of a wrong index.
type rowError struct {
	v   *Vector
	row int
}

func (e rowError) Error() string {
	return fmt.Sprintf("row %d is outside column %q, or Fill has returned", e.row, e.v.name)
}

// mark checks row and makes it not NULL.
func (v *Vector) mark(row int) {
	if uint(row) >= uint(v.rows) {
		panic(rowError{v, row})
	}
	v.valid[row>>6] |= 1 << (row & 63)
}

// store writes x, which must be of the vector's slot size.
func store[T any](v *Vector, row int, x T) {
	v.mark(row)
	*slot[T](v.data, row) = x
}

func slot[T any](data unsafe.Pointer, row int) *T {
	var zero T
	return (*T)(unsafe.Add(data, uintptr(row)*unsafe.Sizeof(zero)))
}

// IsNull reports whether row has been given no value.
func (v *Vector) IsNull(row int) bool {
	if uint(row) >= uint(v.rows) {
		panic(rowError{v, row})
	}
	return v.valid[row>>6]&(1<<(row&63)) == 0
}

// SetNull takes back whatever was written to row, so that it can be written anew.
func (v *Vector) SetNull(row int) {
	if !v.IsNull(row) {
		v.valid[row>>6] &^= 1 << (row & 63)
	}
	for _, f := range v.fields {
		f.SetNull(row)
	}
	if row == v.open {
		v.open = -1
	}
}

// SetBool stores a BOOLEAN.
func (v *Vector) SetBool(row int, b bool) error {
	if v.basic != Boolean {
		return v.refuseKind("a boolean")
	}
	store(v, row, b)
	return nil
}

// SetStruct makes row a STRUCT, whose values are then written to the same row of
// each [Vector.Field].
func (v *Vector) SetStruct(row int) error {
	if v.fields == nil {
		return v.refuseKind("a struct")
	}
	v.mark(row)
	return nil
}

// Field returns the vector of a STRUCT's i'th field.
func (v *Vector) Field(i int) *Vector { return v.fields[i] }

// A listEntry is the run of elements that makes one list.
type listEntry struct{ offset, length uint64 }

// SetList makes row an empty LIST or MAP, which [Vector.Append] then extends.
func (v *Vector) SetList(row int) error {
	if v.elem == nil {
		return v.refuseKind("a list")
	}
	store(v, row, listEntry{offset: uint64(v.elem.rows)})
	v.open = row
	return nil
}

// Append adds a NULL element to the list that SetList began last. It returns the
// element's row in [Vector.Elem], or for a MAP in [Vector.Key] and [Vector.Value].
func (v *Vector) Append() int {
	if v.open < 0 {
		panic(fmt.Sprintf("Append on column %q, where SetList has begun no list", v.name))
	}
	row := v.elem.rows
	if row == v.elem.capacity {
		v.reserve(max(2*row, ChunkRows))
	}
	v.elem.setRows(row + 1)
	slot[listEntry](v.data, v.open).length++
	if _, isMap := v.typ.(Map); isMap {
		v.elem.mark(row)
	}
	return row
}

// Elem returns the vector of a LIST's elements.
func (v *Vector) Elem() *Vector { _ = v.typ.(List); return v.elem }

// Key returns the vector of a MAP's keys.
func (v *Vector) Key() *Vector { _ = v.typ.(Map); return v.elem.fields[0] }

// Value returns the vector of a MAP's values.
func (v *Vector) Value() *Vector { _ = v.typ.(Map); return v.elem.fields[1] }

func (v *Vector) reserve(capacity int) {
	// The engine moves only what it knows to be there.
	mapping.ListVectorSetSize(v.handle, mapping.IdxT(v.elem.rows))
	if mapping.ListVectorReserve(v.handle, mapping.IdxT(capacity)) == mapping.StateError {
		panic(fmt.Sprintf("no room for %d elements in column %q", capacity, v.name))
	}
	v.elem.locate(mapping.ListVectorGetChild(v.handle), capacity)
}

// locate points v at memory for capacity rows, which has all written so far.
func (v *Vector) locate(handle mapping.Vector, capacity int) {
	v.handle, v.capacity = handle, capacity
	if words := (capacity + 63) / 64; words > len(v.valid) {
		v.valid = append(v.valid, make([]uint64, words-len(v.valid))...)
	}
	if v.size > 0 {
		v.data = mapping.VectorGetData(handle)
	}
	for i, f := range v.fields {
		f.locate(mapping.StructVectorGetChild(handle, mapping.IdxT(i)), capacity)
	}
	if v.elem != nil && v.elem.capacity > 0 {
		v.elem.locate(mapping.ListVectorGetChild(handle), v.elem.capacity)
	}
}

func (v *Vector) setRows(rows int) {
	v.rows = rows
	for _, f := range v.fields {
		f.setRows(rows)
	}
}

// detach makes every setter panic until the next Fill.
func (v *Vector) detach() {
	v.rows, v.capacity, v.data, v.valid, v.open = 0, 0, nil, v.valid[:0], -1
	v.heap.reset()
	for _, f := range v.fields {
		f.detach()
	}
	if v.elem != nil {
		v.elem.detach()
	}
}

// finish hands the first rows over to the engine.
func (v *Vector) finish(rows int) error {
	valid := v.valid[:(rows+63)/64]
	if tail := rows & 63; tail != 0 {
		valid[len(valid)-1] |= math.MaxUint64 << tail
	}
	v.publishNulls(valid)
	for _, f := range v.fields {
		for i, word := range valid {
			f.valid[i] &= word // the engine relies on a NULL struct having NULL fields
		}
		if err := f.finish(rows); err != nil {
			return err
		}
	}
	if v.elem == nil || v.elem.rows == 0 {
		return nil
	}
	if _, isMap := v.typ.(Map); isMap {
		if err := v.checkKeys(rows); err != nil {
			return err
		}
	}
	mapping.ListVectorSetSize(v.handle, mapping.IdxT(v.elem.rows))
	return v.elem.finish(v.elem.rows)
}

// publishNulls leaves a vector without NULLs without a mask, which is faster to read.
func (v *Vector) publishNulls(valid []uint64) {
	var mask unsafe.Pointer
	for i, word := range valid {
		if word == math.MaxUint64 {
			continue
		}
		if mask == nil {
			mapping.VectorEnsureValidityWritable(v.handle)
			mask = mapping.VectorGetValidity(v.handle)
		}
		*slot[uint64](mask, i) = word
		// Some operators read a slot before they look at the mask.
		for nulls := ^word; nulls != 0 && v.size > 0; nulls &= nulls - 1 {
			row := i<<6 + bits.TrailingZeros64(nulls)
			clear(unsafe.Slice(slot[byte](v.data, row*v.size), v.size))
		}
	}
}

func (v *Vector) checkKeys(rows int) error {
	for row := range rows {
		if v.IsNull(row) {
			continue
		}
		entry := *slot[listEntry](v.data, row)
		for i := range entry.length {
			if v.Key().IsNull(int(entry.offset + i)) {
				return v.refuse("a key is NULL")
			}
		}
	}
	return nil
}

// write lets fill write up to capacity rows, and completes the ones that it counts.
func write(vectors []*Vector, handle func(int) mapping.Vector, capacity int, fill func() (int, error)) (int, error) {
	for i, v := range vectors {
		v.locate(handle(i), capacity)
		v.setRows(capacity)
		defer v.detach()
	}
	rows, err := fill()
	if err != nil {
		return 0, err
	}
	if rows < 0 || rows > capacity {
		return 0, fmt.Errorf("it counted %d rows in a chunk of %d", rows, capacity)
	}
	for _, v := range vectors {
		err = errors.Join(err, v.finish(rows))
	}
	return rows, err
}
