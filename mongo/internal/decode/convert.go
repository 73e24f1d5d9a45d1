package decode

import (
	"encoding/hex"
	"errors"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/mongo/internal/schema"
	"github.com/gadwall-db/gadwall/tablefunc"
)

var errOtherKind = errors.New("it is another kind of value")

// A converter writes a value to a row of its target. Each target has its own, chosen once.
// What converts to what also decides which conditions may be sent to the server: see package filter.
type converter func(d *decoder, t *target, row int, v bsonval.Value) error

func (d *decoder) set(t *target, row int, v bsonval.Value) error {
	switch v.Kind {
	case bson.TypeNull:
		if t.Spelling != bsonval.KeyJSON { // null is a key like any other
			return nil
		}
	case t.opens:
		return t.open(d, t, row, v)
	}
	if refusal := t.convert(d, t, row, v); refusal != nil {
		return d.mismatch(t, v, refusal)
	}
	return nil
}

func (d *decoder) setJSON(t *target, row int, v bsonval.Value) (err error) {
	spelling := t.Spelling
	if t.Restored && d.parcels == nil { // of two scans in a join, only one carries
		spelling = bsonval.SafeJSON
	}
	if d.spelled, err = v.AppendSpelled(d.spelled[:0], spelling); err != nil {
		return err
	}
	return t.out.SetText(row, d.spelled)
}

func (d *decoder) setStruct(t *target, row int, doc bsonval.Value) error {
	_ = t.out.SetStruct(row) // the vector is a STRUCT
	return d.fields(t.fields, row, doc.Data, false)
}

func (d *decoder) setVarchar(t *target, row int, v bsonval.Value) (err error) {
	if t.Watcher != nil {
		t.Watcher.Note(v)
	}
	var text []byte
	switch {
	case v.Kind == bson.TypeString || v.Kind == bson.TypeSymbol:
		text = v.Text()
	case v.Kind == bson.TypeObjectID:
		text = d.hexID[:hex.Encode(d.hexID[:], v.Data)]
	case !t.Declared:
		return errOtherKind
	case v.Kind == bson.TypeEmbeddedDocument || v.Kind == bson.TypeArray:
		text, err = v.Spell(t.Spelling)
	default:
		text, err = v.AppendPlain(nil)
	}
	if err != nil {
		return err
	}
	if err = t.out.SetText(row, text); err != nil && !utf8.Valid(text) {
		return bsonval.ErrNotUTF8
	}
	return err
}

func (*decoder) setScalar(t *target, row int, v bsonval.Value) error {
	switch v.Kind {
	case bson.TypeInt32, bson.TypeInt64:
		return t.out.SetInt(row, v.Int())
	case bson.TypeDouble:
		return t.out.SetFloat(row, v.Float())
	case bson.TypeEmbeddedDocument:
		if t.basic == tablefunc.Blob && t.path == schema.WholeDocument {
			return t.out.SetText(row, v.Data)
		}
	case bson.TypeBoolean:
		return t.out.SetBool(row, v.Data[0] != 0)
	case bson.TypeDateTime:
		if tablefunc.IsTimeOfDay(t.Type) {
			break // the date would be lost
		}
		if ms := v.Int(); -math.MaxInt64/1000 < ms && ms < math.MaxInt64/1000 {
			return t.out.SetMicros(row, ms*1000)
		}
		return t.out.SetTime(row, time.UnixMilli(v.Int()).UTC())
	case bson.TypeDecimal128:
		if unscaled, scale, finite := v.Decimal(); finite {
			return t.out.SetDecimal(row, unscaled, scale)
		}
		x, _ := strconv.ParseFloat(v.Digits(), 64) // NaN or an infinity
		return t.out.SetFloat(row, x)
	case bson.TypeBinary:
		if t.Watcher != nil {
			t.Watcher.Note(v)
		}
		if t.basic == tablefunc.Blob {
			return t.out.SetText(row, v.Bytes())
		}
		if v.IsUUID() {
			return t.out.SetUUID(row, [16]byte(v.Bytes()))
		}
	case bson.TypeString, bson.TypeSymbol:
		if t.Declared {
			return t.out.SetText(row, v.Text())
		}
	}
	return errOtherKind
}

func (d *decoder) setList(t *target, row int, array bsonval.Value) error {
	_ = t.out.SetList(row) // the vector is a LIST
	for elements := bsonval.Body(array.Data); len(elements) > 0; {
		key, v, rest, ok := bsonval.CutElement(elements)
		if !ok {
			return bsonval.ErrCorrupt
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

func (d *decoder) setMap(t *target, row int, doc bsonval.Value) error {
	_ = t.out.SetList(row) // the vector is a MAP
	var badKey error
	seen := map[string]bool{}
	err := bsonval.EachElement(doc.Data, func(key []byte, v bsonval.Value) error {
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
