package mongo

import (
	"context"
	"math"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

const maxPartitions = 64

// split returns up to n finds that together find each document of f once. It cuts at
// random _ids. A range matches only values of its own kind, so all cuts are of one
// kind, and the first part is whatever the others do not match.
func (f find) split(ctx context.Context, n int) ([]find, error) {
	const drawsPerPart = 100
	if n == 1 || !f.indexedByID || f.sort != nil || f.limit > 0 {
		return []find{f}, nil
	}
	cursor, err := f.Aggregate(ctx, bson.A{op("$sample", op("size", n*drawsPerPart)), op("$project", op("_id", 1)), op("$sort", op("_id", 1))},
		options.Aggregate().SetBatchSize(int32(n*drawsPerPart+1))) // one reply leaves no cursor
	var drawn []bson.Raw
	if err == nil {
		err = cursor.All(ctx, &drawn)
	}
	if err != nil {
		return nil, f.client.explain(err)
	}
	var cuts []bson.RawValue
	for i := 1; i < n && len(drawn) > 0; i++ {
		cut := drawn[i*len(drawn)/n].Lookup("_id")
		if kind := rangeKind(cut); kind != 0 && kind == rangeKind(drawn[len(drawn)/2].Lookup("_id")) {
			cuts = append(cuts, cut)
		}
	}
	if cuts = slices.CompactFunc(cuts, bson.RawValue.Equal); len(cuts) == 0 {
		return []find{f}, nil
	}
	parts := []find{f.and(op("_id", op("$not", op("$gte", cuts[0]))))}
	for i, cut := range cuts {
		bounds := op("$gte", cut)
		if i+1 < len(cuts) {
			bounds = append(bounds, bson.E{Key: "$lt", Value: cuts[i+1]})
		}
		parts = append(parts, f.and(op("_id", bounds)))
	}
	return parts, nil
}

// rangeKind returns the kind of values that a range from v matches, or 0 if v cannot
// bound one.
func rangeKind(v bson.RawValue) bson.Type {
	switch v.Type {
	case bson.TypeInt32, bson.TypeInt64, bson.TypeDouble, bson.TypeDecimal128:
		if v.Type == bson.TypeDouble && math.IsNaN(v.Double()) || v.Type == bson.TypeDecimal128 && v.Decimal128().IsNaN() {
			return 0
		}
		return bson.TypeDouble
	case bson.TypeString, bson.TypeObjectID, bson.TypeDateTime, bson.TypeBinary, bson.TypeEmbeddedDocument, bson.TypeTimestamp:
		return v.Type
	}
	return 0
}
