package mongo

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/gadwall-db/gadwall/tablefunc"
)

// maxDepth is the deepest nesting that is read. A server stores at most 180 levels.
const maxDepth = 200

var (
	errCorrupt = errors.New("the BSON is corrupt")
	errTooDeep = fmt.Errorf("it nests more than %d levels deep", maxDepth)
	errNotUTF8 = errors.New("not valid UTF-8")
)

// A value is a BSON value whose length has been checked against its type.
type value struct {
	kind bson.Type
	data []byte
}

var le = binary.LittleEndian

// fixedSize has one more than the size of each type whose size is fixed.
var fixedSize = [256]uint8{
	bson.TypeDouble: 9, bson.TypeUndefined: 1, bson.TypeObjectID: 13, bson.TypeBoolean: 2, bson.TypeDateTime: 9, bson.TypeNull: 1,
	bson.TypeInt32: 5, bson.TypeTimestamp: 9, bson.TypeInt64: 9, bson.TypeDecimal128: 17, bson.TypeMinKey: 1, bson.TypeMaxKey: 1,
}

// valueSize returns the size of the value that b starts with, or -1 if it is malformed.
func valueSize(kind bson.Type, b []byte) int {
	if size := int(fixedSize[kind]) - 1; size >= 0 && size <= len(b) {
		return size
	}
	return variableSize(kind, b)
}

func variableSize(kind bson.Type, b []byte) int {
	if kind == bson.TypeRegex {
		pattern := bytes.IndexByte(b, 0) + 1
		if flags := bytes.IndexByte(b[pattern:], 0); pattern > 0 && flags >= 0 {
			return pattern + flags + 1
		}
		return -1
	}
	if len(b) < 5 {
		return -1
	}
	size, least, trailer := int(le.Uint32(b)), 5, 0
	switch kind {
	case bson.TypeString, bson.TypeSymbol, bson.TypeJavaScript:
		size += 4
	case bson.TypeEmbeddedDocument, bson.TypeArray:
	case bson.TypeCodeWithScope:
		least = 14
	case bson.TypeDBPointer:
		size, trailer = size+4, 12
	case bson.TypeBinary:
		if size+5 <= len(b) {
			return size + 5
		}
		return -1
	default:
		return -1
	}
	if size < least || size+trailer > len(b) || b[size-1] != 0 {
		return -1
	}
	return size + trailer
}

// body returns the elements of a document or array.
func body(doc []byte) []byte { return doc[4 : len(doc)-1] }

// cutElement splits off the first of some elements.
func cutElement(elements []byte) (key []byte, v value, rest []byte, ok bool) {
	v.kind = bson.Type(elements[0])
	end := bytes.IndexByte(elements[1:], 0) + 1
	if end == 0 {
		return nil, v, nil, false
	}
	rest = elements[end+1:]
	size := valueSize(v.kind, rest)
	if size < 0 {
		return nil, v, nil, false
	}
	v.data = rest[:size]
	return elements[1:end], v, rest[size:], true
}

// eachElement visits the elements of a document or array.
func eachElement(doc []byte, visit func(key []byte, v value) error) error {
	for elements := body(doc); len(elements) > 0; {
		key, v, rest, ok := cutElement(elements)
		if !ok {
			return errCorrupt
		}
		if err := visit(key, v); err != nil {
			return err
		}
		elements = rest
	}
	return nil
}

func document(doc []byte) value { return value{bson.TypeEmbeddedDocument, doc} }

// check verifies all that is inside v, and with text set, that its text is UTF-8.
func (v value) check(depth int, text bool) error {
	var ok bool
	switch v.kind {
	case bson.TypeEmbeddedDocument, bson.TypeArray:
		if depth > maxDepth {
			return errTooDeep
		}
		return eachElement(v.data, func(key []byte, element value) error {
			if text && !utf8.Valid(key) {
				return errNotUTF8
			}
			return element.check(depth+1, text)
		})
	case bson.TypeString, bson.TypeSymbol, bson.TypeJavaScript:
		return checkText(v.text(), text)
	case bson.TypeRegex:
		return checkText(v.data, text)
	case bson.TypeDBPointer:
		return checkText(v.data[4:len(v.data)-12], text)
	case bson.TypeCodeWithScope:
		code := v.data[4:]
		size := valueSize(bson.TypeString, code)
		if size >= 0 && valueSize(bson.TypeEmbeddedDocument, code[size:]) == len(code)-size {
			return errors.Join(checkText(code[4:size], text), document(code[size:]).check(depth+1, text))
		}
	case bson.TypeBoolean:
		ok = v.data[0] <= 1
	case bson.TypeBinary:
		ok = v.data[4] != bson.TypeBinaryBinaryOld || len(v.data) >= 9 && int(le.Uint32(v.data[5:])) == len(v.data)-9
	default:
		ok = true
	}
	if !ok {
		return errCorrupt
	}
	return nil
}

func checkText(text []byte, wanted bool) error {
	if wanted && !utf8.Valid(text) {
		return errNotUTF8
	}
	return nil
}

func (v value) text() []byte       { return v.data[4 : len(v.data)-1] }
func (v value) int64() int64       { return int64(le.Uint64(v.data)) }
func (v value) int32() int64       { return int64(int32(le.Uint32(v.data))) }
func (v value) float() float64     { return math.Float64frombits(le.Uint64(v.data)) }
func (v value) isUUID() bool       { return v.data[4] == bson.TypeBinaryUUID && len(v.data) == 5+16 }
func (v value) raw() bson.RawValue { return bson.RawValue{Type: v.kind, Value: v.data} }

func (v value) bytes() []byte {
	if v.data[4] == bson.TypeBinaryBinaryOld && len(v.data) >= 9 { // repeats its length
		return v.data[9:]
	}
	return v.data[5:]
}

// A Decimal128 has 34 digits and a biased exponent.
const (
	decimalBias = 6176
	// 10³⁴, in two words.
	decimalLimitHi, decimalLimitLo = 0x1ed09bead87c0, 0x378d8e6400000000
)

// decimal returns a Decimal128 as unscaled×10^-scale, unless it is NaN or infinite.
func (v value) decimal() (unscaled tablefunc.Int128, scale int, finite bool) {
	lo, hi := le.Uint64(v.data), le.Uint64(v.data[8:])
	switch {
	case hi>>59&0xF == 0xF:
		return unscaled, 0, false
	case hi>>61&3 == 3: // a coefficient past 34 digits counts as zero
		return unscaled, decimalBias - int(hi>>47&0x3FFF), true
	}
	scale = decimalBias - int(hi>>49&0x3FFF)
	unscaled = tablefunc.Int128{Lo: lo, Hi: int64(hi & (1<<49 - 1))}
	switch {
	case !fitsDecimal128(unscaled):
		unscaled = tablefunc.Int128{}
	case hi>>63 == 1:
		unscaled = negate(unscaled)
	}
	return unscaled, scale, true
}

func fitsDecimal128(magnitude tablefunc.Int128) bool {
	return uint64(magnitude.Hi) < decimalLimitHi || magnitude.Hi == decimalLimitHi && magnitude.Lo < decimalLimitLo
}

func negate(x tablefunc.Int128) tablefunc.Int128 {
	if x.Lo == 0 {
		return tablefunc.Int128{Hi: -x.Hi}
	}
	return tablefunc.Int128{Lo: -x.Lo, Hi: ^x.Hi}
}

// kindNames are the names that MongoDB's $type uses.
var kindNames = map[bson.Type]string{
	bson.TypeDouble: "double", bson.TypeString: "string", bson.TypeEmbeddedDocument: "object", bson.TypeArray: "array",
	bson.TypeBinary: "binData", bson.TypeUndefined: "undefined", bson.TypeObjectID: "objectId", bson.TypeBoolean: "bool",
	bson.TypeDateTime: "date", bson.TypeNull: "null", bson.TypeRegex: "regex", bson.TypeDBPointer: "dbPointer",
	bson.TypeJavaScript: "javascript", bson.TypeSymbol: "symbol", bson.TypeCodeWithScope: "javascriptWithScope",
	bson.TypeInt32: "int", bson.TypeTimestamp: "timestamp", bson.TypeInt64: "long", bson.TypeDecimal128: "decimal",
	bson.TypeMinKey: "minKey", bson.TypeMaxKey: "maxKey",
}
