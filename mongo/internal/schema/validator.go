package schema

import (
	"math/big"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
)

// Misfits returns a filter for the documents that have a field, a kind of value or a decimal
// place that the sample has not seen.
func (s *Sample) Misfits() bson.D {
	return bsonval.Op("$nor", bson.A{bsonval.Op("$jsonSchema", s.Root.keywords())})
}

// validator returns a JSON Schema that takes all that was seen at a place, and null.
func (s *shape) validator() bson.D {
	if s.counts[bson.TypeUndefined] > 0 { // which also marks an overflow that was not inspected
		return bson.D{}
	}
	names := each.Map(append(s.kinds(), bson.TypeNull), func(kind bson.Type) string { return bsonval.KindNames[kind] })
	return append(bsonval.Op("bsonType", names), s.keywords()...)
}

// keywords each concern one kind of value, and take the others.
func (s *shape) keywords() (keywords bson.D) {
	add := func(keyword string, value any) { keywords = append(keywords, bson.E{Key: keyword, Value: value}) }
	if s.counts[bson.TypeEmbeddedDocument] > 0 {
		properties, lasting := bson.D{}, s.lasting()
		for _, key := range lasting {
			field := bson.D{} // the server would take an odd key for a path
			if bsonval.IsPlainKey(key) {
				field = s.Fields[key].validator()
			}
			properties = append(properties, bson.E{Key: key, Value: field})
		}
		add("properties", properties)
		add("additionalProperties", s.otherValues(lasting))
	}
	if s.elements != nil {
		add("items", s.elements.validator())
	} else if s.counts[bson.TypeArray] > 0 {
		add("maxItems", 0)
	}
	const exactDigits = 34 // of the server's arithmetic, which rounds a double first
	if s.counts[bson.TypeDecimal128] > 0 && s.counts[bson.TypeDouble] == 0 && !s.unbounded && s.digits+s.scale < exactDigits {
		if unit, ok := bson.ParseDecimal128FromBigInt(big.NewInt(1), -s.scale); ok {
			add("multipleOf", unit)
		}
	}
	return keywords
}

// otherValues returns what the keys that are data may hold, or false if there are none.
func (s *shape) otherValues(lasting []string) any {
	others := each.Map(each.Where(s.keys, func(key string) bool { return !slices.Contains(lasting, key) }),
		func(key string) *shape { return s.Fields[key] })
	if s.overflow != nil {
		others = append(others, s.overflow)
	}
	var choices []bson.D
	known := map[string]bool{}
	for _, other := range others {
		if choice := other.validator(); !known[choice.String()] {
			choices, known[choice.String()] = append(choices, choice), true
		}
	}
	if choices == nil {
		return false
	}
	return bsonval.Op("anyOf", choices)
}
