package mongo

import (
	"errors"
	"math"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

// A spelling is a way to write values as JSON.
type spelling uint8

const (
	// relaxedJSON is relaxed Extended JSON, some of which reads back as another value.
	relaxedJSON spelling = iota
	// safeJSON refuses that.
	safeJSON
	// exactJSON spells out a small int64, and refuses the rest.
	exactJSON
)

var (
	errSmallLong = errors.New("its JSON would be written back with an int32 for an int64: pass it on with SELECT *, or read it with exact_json = true")
	errLookalike = errors.New("it has a key of Extended JSON, so its JSON would be written back as another value: pass it on with SELECT *, or read columns = {'$': 'BLOB'}")
)

func isAmbiguous(err error) bool { return errors.Is(err, errSmallLong) || errors.Is(err, errLookalike) }

// reservedKeys make an object of Extended JSON stand for a value that is no document.
var reservedKeys = map[string]bool{
	"$binary": true, "$code": true, "$date": true, "$dbPointer": true, "$maxKey": true, "$minKey": true,
	"$numberDecimal": true, "$numberDouble": true, "$numberInt": true, "$numberLong": true, "$oid": true,
	"$regularExpression": true, "$scope": true, "$symbol": true, "$timestamp": true, "$undefined": true, "$uuid": true,
}

func (v value) spell(as spelling) ([]byte, error) {
	if as != relaxedJSON {
		err := v.check(0, true)
		if err == nil {
			v, err = v.unambiguous(as)
		}
		if err != nil {
			return nil, err
		}
	}
	return v.json()
}

// unambiguous returns a value whose relaxed JSON reads back as v.
func (v value) unambiguous(as spelling) (value, error) {
	switch v.kind {
	case bson.TypeInt64:
		if x := v.int64(); math.MinInt32 <= x && x <= math.MaxInt32 {
			if as == safeJSON {
				return v, errSmallLong
			}
			return document(bsoncore.BuildDocument(nil, bsoncore.AppendStringElement(nil, "$numberLong", strconv.FormatInt(x, 10)))), nil
		}
	case bson.TypeEmbeddedDocument, bson.TypeArray:
		var elements []byte
		err := eachElement(v.data, func(key []byte, element value) (err error) {
			if reservedKeys[string(key)] {
				return errLookalike
			}
			element, err = element.unambiguous(as)
			elements = append(bsoncore.AppendHeader(elements, bsoncore.Type(element.kind), string(key)), element.data...)
			return err
		})
		return value{v.kind, bsoncore.BuildDocument(nil, elements)}, err
	}
	return v, nil
}
