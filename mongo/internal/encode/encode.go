// Package encode appends DuckDB's values as BSON, exactly or not at all.
package encode

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/mongo/internal/mongosh"
	"github.com/gadwall-db/gadwall/mongo/internal/schema"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// An Encoder appends the values of one vector as BSON.
type Encoder struct {
	Values *tablefunc.Values
	path   string
	Value  Appender
}

// A FieldError is a value that BSON cannot hold.
type FieldError struct {
	Path string
	Err  error
}

func (e FieldError) Error() string { return fmt.Sprintf("column %q: %v", e.Path, e.Err) }

// Element appends the value of a row, or null, under a key.
func (e Encoder) Element(dst []byte, key string, row int) ([]byte, error) {
	at := len(dst)
	dst = bsoncore.AppendHeader(dst, bsoncore.TypeNull, key)
	if e.Values.IsNull(row) {
		return dst, nil
	}
	dst, kind, err := e.Value(dst, row)
	if err != nil && !errors.As(err, new(FieldError)) {
		err = FieldError{e.path, err}
	}
	if err != nil {
		return nil, err
	}
	dst[at] = byte(kind)
	return dst, nil
}

// For chooses the encoder of a vector. Only the fields of a STRUCT lengthen its path.
func For(v *tablefunc.Values, path string, adjust adjuster) (e Encoder, err error) {
	e = Encoder{Values: v, path: path}
	switch t := v.Type().(type) {
	case tablefunc.Struct:
		e.Value, err = structEncoder(v, t, path, adjust)
	case tablefunc.List, tablefunc.Array:
		var elements Encoder
		elements, err = For(v.Elem(), path, adjust)
		e.Value = listEncoder(v, elements, bson.TypeArray, func(first, i int) string { return strconv.Itoa(i - first) })
	case tablefunc.Map:
		keys, keyErr := v.Key().Cast(tablefunc.Varchar)
		values, valueErr := For(v.Value(), path, adjust)
		e.Value, err = listEncoder(v, values, bson.TypeEmbeddedDocument, func(_, i int) string { return keys.Text(i) }), errors.Join(keyErr, valueErr)
	default:
		usual := scalarEncoder(v)
		if usual == nil { // what BSON has no type for is written as DuckDB writes it
			as := tablefunc.Varchar
			if tablefunc.Is[tablefunc.Other](t) || t == tablefunc.UHugeInt || t == tablefunc.BigNum {
				as = tablefunc.JSON
			}
			text, err := v.Cast(as)
			if err != nil {
				return e, err
			}
			usual = scalarEncoder(text)
		}
		e.Value = adjust(v, path, usual)
	}
	return e, err
}

// An Appender appends the value of a row that is not NULL, and says what kind it is.
type Appender = func(dst []byte, row int) ([]byte, bson.Type, error)

// An adjuster may put another appender in the place of the usual one for a scalar.
type adjuster = func(v *tablefunc.Values, path string, usual Appender) Appender

func structEncoder(v *tablefunc.Values, t tablefunc.Struct, path string, adjust adjuster) (_ Appender, err error) {
	fields := make([]Encoder, len(t))
	for i, f := range t {
		if fields[i], err = For(v.Field(i), path+"."+f.Name, adjust); err != nil {
			return nil, err
		}
	}
	return func(dst []byte, row int) (_ []byte, _ bson.Type, err error) {
		start, dst := bsoncore.AppendDocumentStart(dst)
		for i, f := range t {
			if dst, err = fields[i].Element(dst, cmp.Or(f.Name, strconv.Itoa(i)), row); err != nil {
				return nil, 0, err
			}
		}
		dst, err = bsoncore.AppendDocumentEnd(dst, start)
		return dst, bson.TypeEmbeddedDocument, err
	}, nil
}

func listEncoder(v *tablefunc.Values, elements Encoder, kind bson.Type, keyOf func(first, i int) string) Appender {
	return func(dst []byte, row int) (_ []byte, _ bson.Type, err error) {
		start, dst := bsoncore.AppendDocumentStart(dst)
		first, end := v.List(row)
		for i := first; i < end; i++ {
			key := keyOf(first, i)
			if strings.Contains(key, "\x00") {
				return nil, 0, fmt.Errorf("the key %q holds a NUL, which BSON does not allow", key)
			}
			if dst, err = elements.Element(dst, key, i); err != nil {
				return nil, 0, err
			}
		}
		dst, err = bsoncore.AppendDocumentEnd(dst, start)
		return dst, kind, err
	}
}

// scalarEncoder returns nil for a type that BSON lacks.
func scalarEncoder(v *tablefunc.Values) Appender {
	if t, ok := v.Type().(tablefunc.Decimal); ok {
		return func(dst []byte, row int) ([]byte, bson.Type, error) {
			return bsonval.AppendDecimal(dst, v.Decimal(row), t.Scale)
		}
	}
	switch t := v.Type(); t {
	case tablefunc.Boolean:
		return func(dst []byte, row int) ([]byte, bson.Type, error) {
			return bsoncore.AppendBoolean(dst, v.Bool(row)), bson.TypeBoolean, nil
		}
	case tablefunc.TinyInt, tablefunc.SmallInt, tablefunc.Integer:
		return func(dst []byte, row int) ([]byte, bson.Type, error) {
			return bsoncore.AppendInt32(dst, int32(v.Int(row))), bson.TypeInt32, nil
		}
	case tablefunc.BigInt:
		return func(dst []byte, row int) ([]byte, bson.Type, error) {
			return bsoncore.AppendInt64(dst, v.Int(row)), bson.TypeInt64, nil
		}
	case tablefunc.UTinyInt, tablefunc.USmallInt, tablefunc.UInteger, tablefunc.UBigInt:
		return func(dst []byte, row int) ([]byte, bson.Type, error) {
			return appendWhole(dst, tablefunc.Int128{Lo: v.Uint(row)})
		}
	case tablefunc.HugeInt:
		return func(dst []byte, row int) ([]byte, bson.Type, error) { return appendWhole(dst, v.Decimal(row)) }
	case tablefunc.Float, tablefunc.Double:
		return func(dst []byte, row int) ([]byte, bson.Type, error) {
			return binary.LittleEndian.AppendUint64(dst, math.Float64bits(v.Float(row))), bson.TypeDouble, nil
		}
	case tablefunc.Varchar:
		return func(dst []byte, row int) ([]byte, bson.Type, error) {
			start, dst := bsoncore.ReserveLength(dst)
			dst = append(v.AppendText(dst, row), 0)
			return bsoncore.UpdateLength(dst, start, int32(len(dst))-start-4), bson.TypeString, nil
		}
	case tablefunc.Blob:
		return func(dst []byte, row int) ([]byte, bson.Type, error) {
			return bsoncore.AppendBinary(dst, bson.TypeBinaryGeneric, v.AppendText(nil, row)), bson.TypeBinary, nil
		}
	case tablefunc.JSON:
		return func(dst []byte, row int) ([]byte, bson.Type, error) {
			parsed, err := mongosh.Data(v.Text(row))
			return append(dst, parsed.Data...), parsed.Kind, err
		}
	case tablefunc.UUID:
		return func(dst []byte, row int) ([]byte, bson.Type, error) {
			id := v.UUID(row)
			return bsoncore.AppendBinary(dst, bson.TypeBinaryUUID, id[:]), bson.TypeBinary, nil
		}
	}
	if schema.IsDate(v.Type()) {
		return func(dst []byte, row int) ([]byte, bson.Type, error) { return appendDate(dst, v, row) }
	}
	return nil
}

func appendDate(dst []byte, v *tablefunc.Values, row int) ([]byte, bson.Type, error) {
	at, finite := v.Time(row)
	switch {
	case !finite:
		return nil, 0, errors.New("MongoDB has no infinite date; replace it, or cast the column to VARCHAR")
	case at.Nanosecond()%1e6 != 0:
		return nil, 0, fmt.Errorf("%v is finer than MongoDB's milliseconds; write date_trunc('millisecond', x) for its value x, as in date_trunc('millisecond', now())", at)
	}
	return bsoncore.AppendDateTime(dst, at.UnixMilli()), bson.TypeDateTime, nil
}

func appendWhole(dst []byte, x tablefunc.Int128) ([]byte, bson.Type, error) {
	if x.Hi == int64(x.Lo)>>63 {
		return bsoncore.AppendInt64(dst, int64(x.Lo)), bson.TypeInt64, nil
	}
	return bsonval.AppendDecimal(dst, x, 0)
}

// AppendWithoutNulls appends a document or an array without its null fields, at any depth.
// An array keeps its null elements, which hold the others in place. An _id stays whole, since it
// would be another without them.
func AppendWithoutNulls(dst []byte, container bsonval.Value) []byte {
	start, dst := bsoncore.AppendDocumentStart(dst)
	for elements := bsonval.Body(container.Data); len(elements) > 0; {
		key, v, rest, _ := bsonval.CutElement(elements)
		element := elements[:len(elements)-len(rest)]
		switch elements = rest; {
		case v.Kind == bson.TypeNull && container.Kind != bson.TypeArray:
		case (v.Kind == bson.TypeEmbeddedDocument || v.Kind == bson.TypeArray) && string(key) != "_id":
			dst = AppendWithoutNulls(append(dst, element[:len(element)-len(v.Data)]...), v)
		default:
			dst = append(dst, element...)
		}
	}
	return bsoncore.UpdateLength(append(dst, 0), start, int32(len(dst))+1-start)
}
