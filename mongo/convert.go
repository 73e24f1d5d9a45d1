package mongo

import (
	"encoding/hex"
	"errors"
	"math"
	"time"
	"unicode/utf8"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/gadwall-db/gadwall/tablefunc"
)

var errOtherKind = errors.New("it is another kind of value")

// set writes one value. What converts to what here also decides which conditions may
// be sent to the server: see pushdown.go.
func (d *decoder) set(t *target, row int, v value) error {
	var refusal error
	switch {
	case v.kind == bson.TypeNull:
		return nil
	case t.basic == tablefunc.Varchar:
		refusal = d.setVarchar(t, row, v)
	case t.basic == tablefunc.JSON:
		var text []byte
		if text, refusal = v.spell(d.spellingOf(t)); refusal == nil {
			refusal = t.out.SetText(row, text)
		} else if errors.Is(refusal, errCorrupt) {
			return refusal
		}
	case v.kind == bson.TypeInt32:
		refusal = t.out.SetInt(row, v.int32())
	case v.kind == bson.TypeInt64:
		refusal = t.out.SetInt(row, v.int64())
	case v.kind == bson.TypeDouble:
		refusal = t.out.SetFloat(row, v.float())
	case v.kind == bson.TypeEmbeddedDocument && t.fields != nil:
		_ = t.out.SetStruct(row) // the vector is a STRUCT
		return d.fields(t.fields, row, v.data, false)
	case v.kind == bson.TypeEmbeddedDocument && isMap(t.typ):
		return d.setMap(t, row, v)
	case t.basic == tablefunc.Blob && t.path == wholeDocument && v.kind == bson.TypeEmbeddedDocument:
		refusal = t.out.SetText(row, v.data)
	case v.kind == bson.TypeArray && t.element != nil && !isMap(t.typ):
		return d.setList(t, row, v)
	default:
		refusal = setScalar(t, row, v)
	}
	if refusal == nil {
		return nil
	}
	return d.mismatch(t, v, refusal)
}

func isMap(t tablefunc.Type) bool {
	_, ok := t.(tablefunc.Map)
	return ok
}

func (d *decoder) setVarchar(t *target, row int, v value) (err error) {
	if t.text != nil {
		t.text.note(v)
	}
	var text []byte
	switch {
	case v.kind == bson.TypeString || v.kind == bson.TypeSymbol:
		text = v.text()
	case v.kind == bson.TypeObjectID:
		text = d.hexID[:hex.Encode(d.hexID[:], v.data)]
	case !t.declared:
		return errOtherKind
	case v.kind == bson.TypeEmbeddedDocument || v.kind == bson.TypeArray:
		if text, err = v.spell(t.spelling); err != nil {
			return err
		}
	default:
		if text, err = v.appendPlain(nil); err != nil {
			return err
		}
	}
	if err = t.out.SetText(row, text); err != nil && !utf8.Valid(text) {
		return errNotUTF8
	}
	return err
}

func setScalar(t *target, row int, v value) error {
	switch v.kind {
	case bson.TypeBoolean:
		return t.out.SetBool(row, v.data[0] != 0)
	case bson.TypeDateTime:
		if t.basic == tablefunc.Time || t.basic == tablefunc.TimeNS || t.basic == tablefunc.TimeTZ {
			break // the date would be lost
		}
		if ms := v.int64(); -math.MaxInt64/1000 < ms && ms < math.MaxInt64/1000 {
			return t.out.SetMicros(row, ms*1000)
		}
		return t.out.SetTime(row, time.UnixMilli(v.int64()).UTC())
	case bson.TypeDecimal128:
		if unscaled, scale, finite := v.decimal(); finite {
			return t.out.SetDecimal(row, unscaled, scale)
		}
		if d := v.raw().Decimal128(); !d.IsNaN() {
			return t.out.SetFloat(row, math.Inf(d.IsInf()))
		}
		return t.out.SetFloat(row, math.NaN())
	case bson.TypeBinary:
		if t.binary != nil {
			t.binary.note(v.data[4])
		}
		if t.basic == tablefunc.Blob {
			return t.out.SetText(row, v.bytes())
		}
		if v.isUUID() {
			return t.out.SetUUID(row, [16]byte(v.bytes()))
		}
	case bson.TypeString, bson.TypeSymbol:
		if t.declared {
			return t.out.SetText(row, v.text())
		}
	}
	return errOtherKind
}

func (d *decoder) setList(t *target, row int, array value) error {
	_ = t.out.SetList(row) // the vector is a LIST
	for elements := body(array.data); len(elements) > 0; {
		key, v, rest, ok := cutElement(elements)
		if !ok {
			return errCorrupt
		}
		mark := d.enter(key)
		if err := d.set(t.element, t.out.Append(), v); err != nil {
			return err
		}
		d.leave(mark)
		elements = rest
	}
	return nil
}

func (d *decoder) setMap(t *target, row int, doc value) error {
	_ = t.out.SetList(row) // the vector is a MAP
	var badKey error
	seen := map[string]bool{}
	err := eachElement(doc.data, func(key []byte, v value) error {
		defer d.leave(d.enter(key))
		entry := t.out.Append()
		if badKey = t.out.Key().SetText(entry, key); seen[string(key)] {
			badKey = errors.New("it has a key twice")
		}
		if seen[string(key)] = true; badKey != nil {
			return badKey
		}
		return d.set(t.element, entry, v)
	})
	if badKey != nil {
		t.out.SetNull(row)
		return d.mismatch(t, doc, badKey)
	}
	return err
}
