package capi

import (
	"encoding/binary"
	"errors"
	"fmt"
	"unsafe"

	bindings "github.com/duckdb/duckdb-go-bindings"
	"github.com/duckdb/duckdb-go/v2/mapping"
)

// A layout is how the values of a type lie in a flat vector. It turns them into bytes that this
// process can read back, which the engine's API cannot.
type layout struct {
	id       mapping.Type
	size     int // of a value's slot, or 0 if it has none
	isText   bool
	length   int // of an ARRAY
	children []*layout
}

// The sizes of a listEntry and of a text's slot, which holds up to inlineText bytes itself.
const entrySize, textSize, inlineText = 16, 16, 12

// TypeTimestampTZNS is missing from the bindings.
const TypeTimestampTZNS mapping.Type = 42

var slotSizes = map[mapping.Type]int{
	mapping.TypeBoolean: 1, mapping.TypeTinyInt: 1, mapping.TypeUTinyInt: 1, mapping.TypeSmallInt: 2, mapping.TypeUSmallInt: 2,
	mapping.TypeInteger: 4, mapping.TypeUInteger: 4, mapping.TypeFloat: 4, mapping.TypeDate: 4, mapping.TypeSQLNull: 4,
	mapping.TypeBigInt: 8, mapping.TypeUBigInt: 8, mapping.TypeDouble: 8, mapping.TypeTime: 8, mapping.TypeTimeNS: 8, mapping.TypeTimeTZ: 8,
	mapping.TypeTimestamp: 8, mapping.TypeTimestampS: 8, mapping.TypeTimestampMS: 8, mapping.TypeTimestampNS: 8, mapping.TypeTimestampTZ: 8,
	TypeTimestampTZNS:   8,
	mapping.TypeHugeInt: 16, mapping.TypeUHugeInt: 16, mapping.TypeUUID: 16, mapping.TypeInterval: 16,
}

func layoutOf(t mapping.LogicalType) *layout {
	l := &layout{id: mapping.GetTypeId(t)}
	adopt := func(child mapping.LogicalType) {
		l.children = append(l.children, layoutOf(child))
		mapping.DestroyLogicalType(&child)
	}
	switch l.id {
	case mapping.TypeDecimal:
		l.size = slotSizes[mapping.DecimalInternalType(t)]
	case mapping.TypeEnum:
		l.size = slotSizes[mapping.EnumInternalType(t)]
	case mapping.TypeVarchar, mapping.TypeBlob, mapping.TypeBit, mapping.TypeBigNum, mapping.TypeGeometry:
		l.size, l.isText = textSize, true
	case mapping.TypeList, mapping.TypeMap:
		l.size = entrySize
		adopt(mapping.ListTypeChildType(t))
	case mapping.TypeArray:
		l.length = int(mapping.ArrayTypeArraySize(t))
		adopt(mapping.ArrayTypeChildType(t))
	default:
		l.size = slotSizes[l.id]
		for i := range mapping.StructTypeChildCount(t) { // a UNION and a VARIANT have them too
			adopt(mapping.StructTypeChildType(t, i))
		}
	}
	return l
}

func (l *layout) isList() bool { return l.size > 0 && l.children != nil }

// child returns a vector within v, and its rows.
func (l *layout) child(v mapping.Vector, i, rows int) (mapping.Vector, int) {
	switch {
	case l.isList():
		return mapping.ListVectorGetChild(v), int(mapping.ListVectorGetSize(v))
	case l.length > 0:
		return mapping.ArrayVectorGetChild(v), rows * l.length
	}
	return mapping.StructVectorGetChild(v, mapping.IdxT(i)), rows
}

func memory(start unsafe.Pointer, size int) []byte { return unsafe.Slice((*byte)(start), size) }

func maskSize(rows int) int { return (rows + 63) / 64 * 8 }

func isNull(mask []byte, row int) bool { return mask != nil && mask[row/8]&(1<<(row%8)) == 0 }

// eachLong gives use each row whose text lies outside its slot.
func eachLong(slots, mask []byte, use func(row, size int)) {
	for row := range len(slots) / textSize {
		if size := int(binary.NativeEndian.Uint32(slots[row*textSize:])); size > inlineText && !isNull(mask, row) {
			use(row, size)
		}
	}
}

// textOfSlot returns the place in a slot that points to a long text.
func textOfSlot(slots []byte, row int) *unsafe.Pointer {
	return (*unsafe.Pointer)(unsafe.Pointer(&slots[row*textSize+8]))
}

// pack appends a vector's mask of NULLs, slots, long texts and children.
func (l *layout) pack(dst []byte, v mapping.Vector, rows int) (_ []byte, err error) {
	if l.size == 0 && l.children == nil && l.id != mapping.TypeStruct {
		return nil, fmt.Errorf("values of DuckDB's type %d cannot wait in a transaction: cast them", l.id)
	}
	var mask, slots []byte
	if valid := mapping.VectorGetValidity(v); valid == nil {
		dst = append(dst, 0)
	} else {
		mask = memory(valid, maskSize(rows))
		dst = append(append(dst, 1), mask...)
	}
	if l.size > 0 {
		slots = memory(mapping.VectorGetData(v), rows*l.size)
		dst = append(dst, slots...)
		for row := range rows {
			if isNull(mask, row) { // some operators read a slot before they look at the mask
				clear(dst[len(dst)-len(slots)+row*l.size:][:l.size])
			}
		}
	}
	if l.isText {
		eachLong(slots, mask, func(row, size int) { dst = append(dst, memory(*textOfSlot(slots, row), size)...) })
	}
	for i := 0; i < len(l.children) && err == nil; i++ {
		child, count := l.child(v, i, rows)
		if l.isList() {
			dst = binary.NativeEndian.AppendUint64(dst, uint64(count))
		}
		dst, err = l.children[i].pack(dst, child, count)
	}
	return dst, err
}

// unpack fills a new vector from what pack has made, and returns the bytes that follow.
func (l *layout) unpack(src []byte, v mapping.Vector, rows int) (_ []byte, err error) {
	take := func(size int) (taken []byte) {
		taken, src = src[:size], src[size:]
		return taken
	}
	var mask, slots []byte
	if take(1)[0] == 1 && rows > 0 {
		mapping.VectorEnsureValidityWritable(v)
		mask = take(maskSize(rows))
		copy(memory(mapping.VectorGetValidity(v), len(mask)), mask)
	}
	if l.size > 0 {
		slots = take(rows * l.size)
		copy(memory(mapping.VectorGetData(v), len(slots)), slots)
	}
	if l.isText {
		eachLong(slots, mask, func(row, size int) { bindings.UnsafeVectorAssignStringElementLen(v, mapping.IdxT(row), take(size)) })
	}
	if l.isList() {
		count := mapping.IdxT(binary.NativeEndian.Uint64(take(8)))
		if mapping.ListVectorReserve(v, count) == mapping.StateError || mapping.ListVectorSetSize(v, count) == mapping.StateError {
			return nil, errors.New("there is no room for the elements of a list")
		}
	}
	for i := 0; i < len(l.children) && err == nil; i++ {
		child, count := l.child(v, i, rows)
		src, err = l.children[i].unpack(src, child, count)
	}
	return src, err
}
