package bsonval

import (
	"bytes"
	"encoding/hex"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

// literalKey wraps a document that would otherwise be taken for a value of another kind.
const literalKey = "$literal"

// appendJSON writes a value that has been checked. It leaves the rare kinds to the driver,
// which takes ten times as long.
func (v Value) appendJSON(dst []byte, as Spelling) ([]byte, error) {
	if as == KeyJSON {
		v = v.canonical()
	}
	switch v.Kind {
	case bson.TypeNull:
		return append(dst, "null"...), nil
	case bson.TypeBoolean:
		return strconv.AppendBool(dst, v.Data[0] != 0), nil
	case bson.TypeInt32, bson.TypeInt64:
		return strconv.AppendInt(dst, v.Int(), 10), nil
	case bson.TypeString:
		return appendQuoted(dst, v.Text()), nil
	case bson.TypeObjectID:
		return append(hex.AppendEncode(append(dst, `{"$oid":"`...), v.Data), `"}`...), nil
	case bson.TypeDecimal128:
		return append(append(append(dst, `{"$numberDecimal":"`...), v.Digits()...), `"}`...), nil
	case bson.TypeDouble:
		if x := v.Float(); !math.IsNaN(x) && !math.IsInf(x, 0) {
			start := len(dst)
			if dst = strconv.AppendFloat(dst, x, 'G', -1, 64); !bytes.ContainsAny(dst[start:], "E.") {
				dst = append(dst, ".0"...)
			}
			return dst, nil
		}
	case bson.TypeDateTime:
		if t := time.UnixMilli(v.Int()).UTC(); 1970 <= t.Year() && t.Year() <= 9999 {
			return append(t.AppendFormat(append(dst, `{"$date":"`...), time.RFC3339Nano), `"}`...), nil
		}
	case bson.TypeEmbeddedDocument, bson.TypeArray:
		return v.appendElements(dst, as)
	}
	wrapped := bsoncore.BuildDocument(nil, append(bsoncore.AppendHeader(nil, bsoncore.Type(v.Kind), ""), v.Data...))
	text, err := bson.MarshalExtJSON(bson.Raw(wrapped), false, false)
	if err != nil {
		return nil, err
	}
	return append(dst, text[len(`{"":`):len(text)-1]...), nil
}

func (v Value) appendElements(dst []byte, as Spelling) (_ []byte, err error) {
	opening, closing := "[", "]"
	if v.Kind == bson.TypeEmbeddedDocument {
		if opening, closing = "{", "}"; (as == DistinctJSON || as == KeyJSON) && v.isLookalike() {
			opening, closing = `{"`+literalKey+`":{`, "}}"
		}
	}
	dst = append(dst, opening...)
	for elements := Body(v.Data); len(elements) > 0; {
		key, element, rest, _ := CutElement(elements)
		if v.Kind == bson.TypeEmbeddedDocument {
			dst = append(appendQuoted(dst, key), ':')
		}
		if dst, err = element.appendJSON(dst, as); err != nil {
			return nil, err
		}
		if elements = rest; len(rest) > 0 {
			dst = append(dst, ',')
		}
	}
	return append(dst, closing...), nil
}

func (v Value) isLookalike() bool {
	elements := Body(v.Data)
	if len(elements) < 2 || elements[1] != '$' {
		return false
	}
	key, _, _, _ := CutElement(elements)
	return reservedKeys[string(key)] || string(key) == literalKey
}

// appendQuoted escapes what the driver does: quotes, control characters, and the separators
// of lines and paragraphs.
func appendQuoted(dst, text []byte) []byte {
	const plain, escaped = "\"\\\n\r\t\b\f", `"\nrtbf`
	dst = append(dst, '"')
	start := 0
	for i, b := range text {
		switch {
		case b < ' ' || b == '"' || b == '\\':
			dst, start = append(dst, text[start:i]...), i+1
			if at := strings.IndexByte(plain, b); at >= 0 {
				dst = append(dst, '\\', escaped[at])
			} else {
				dst = hex.AppendEncode(append(dst, `\u00`...), text[i:i+1])
			}
		case b == 0xE2 && text[i+1] == 0x80 && text[i+2]&^1 == 0xA8:
			dst, start = append(append(append(dst, text[start:i]...), `\u202`...), '8'+text[i+2]&1), i+3
		}
	}
	return append(append(dst, text[start:]...), '"')
}

// canonical returns the one scalar that stands for all that the server holds equal to v: an
// integer if there is one, or else a double, or else a decimal without trailing zeros.
func (v Value) canonical() Value {
	integer := func(x int64) Value { return Value{bson.TypeInt64, le.AppendUint64(nil, uint64(x))} }
	double := func(x float64) Value { return Value{bson.TypeDouble, le.AppendUint64(nil, math.Float64bits(x))} }
	switch v.Kind {
	case bson.TypeSymbol:
		v.Kind = bson.TypeString
	case bson.TypeDouble:
		if x := v.Float(); x == math.Trunc(x) && -1<<63 <= x && x < 1<<63 {
			return integer(int64(x))
		}
	case bson.TypeDecimal128:
		unscaled, scale, finite := v.Decimal()
		if !finite {
			x, _ := strconv.ParseFloat(v.Digits(), 64)
			return double(x)
		}
		exact := v.number()
		if exact.IsInt() && exact.Num().IsInt64() {
			return integer(exact.Num().Int64())
		}
		if x, same := exact.Float64(); same {
			return double(x)
		}
		digits := unscaled.Big().String()
		significant := strings.TrimRight(digits, "0")
		coefficient, _ := new(big.Int).SetString(significant, 10)
		d, _ := bson.ParseDecimal128FromBigInt(coefficient, len(digits)-len(significant)-scale)
		high, low := d.GetBytes()
		v.Data = bsoncore.AppendDecimal128(nil, high, low)
	}
	return v
}
