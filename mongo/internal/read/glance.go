package read

import (
	"context"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/mongo/internal/schema"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// fewDocuments take a server some milliseconds to check. A sample has no more by default.
const fewDocuments = 2000

// needsFullGlance reports whether the server must check every document that a sample would
// have. Where that is dear, only a statement whose own scan could not tell pays for it.
func (known *survey) needsFullGlance(reliance tablefunc.Reliance) bool {
	return reliance == tablefunc.OnTypes || reliance == tablefunc.OnColumns && known.collection.IndexedByID && known.seen.Documents() <= fewDocuments
}

// glance asks in one request whether the documents still bear a survey out. It fetches those that
// were first to show each field and type, the newest of those that have come since, and if it is
// full, word of any misfit. It returns the survey brought up to date, or nil if they do not.
func (known *survey) glance(ctx context.Context, size schema.SampleSize, full bool) *survey {
	c, witnesses := known.collection, known.seen.Witnesses()
	areWitnesses := bsonval.Op("$match", bsonval.Op("_id", bsonval.Op("$in", witnesses)))
	stages := append(limited(nil, size.Documents), areWitnesses)
	also := func(pipeline ...any) {
		stages = append(stages, bsonval.Op("$unionWith", bson.D{{Key: "coll", Value: c.Name()}, {Key: "pipeline", Value: pipeline}}))
	}
	if c.IndexedByID {
		areNew := bsonval.Op("$match", bsonval.Op("_id", bsonval.Op("$gte", known.newest)))
		stages = limited(bson.A{areNew, byID(-1)}, size.Documents-size.Documents/2)
		also(areWitnesses)
	}
	if full {
		impossible := bsonval.Op("$replaceWith", bsonval.Op("_id", bson.Regex{})) // no sample has such a document
		for _, part := range known.sampled(size) {
			also(append(part, bsonval.Op("$match", known.seen.Misfits()), bsonval.Op("$limit", 1), impossible)...)
		}
	}
	later := new(schema.Sample)
	ends, err := later.Take(ctx, c.Client.Producer(aggregation(c, stages)), schema.SampleSize{Bytes: size.Bytes}, nil)
	if err != nil || !later.Complete || !known.seen.IsBorneOutBy(later) { // a new sample will say what is wrong
		return nil
	}
	if !c.IndexedByID || ends.First.Equal(known.newest) || slices.ContainsFunc(witnesses, ends.First.Equal) {
		return known
	}
	grown := *known
	grown.newest = ends.First
	if (Find{Collection: c}).count(ctx, &grown); known.seen.Complete && 0 < size.Documents && size.Documents < grown.documents {
		return nil // the sample would no longer be all of it
	}
	return &grown
}

// sampled returns pipelines that together give the documents which a new sample would have.
func (known *survey) sampled(size schema.SampleSize) []bson.A {
	switch n := known.seen.Documents(); {
	case known.seen.Complete:
		return []bson.A{limited(nil, size.Documents)}
	case !known.collection.IndexedByID || n == 1:
		return []bson.A{limited(nil, n)}
	default:
		return []bson.A{limited(bson.A{byID(1)}, n/2), limited(bson.A{byID(-1)}, n-n/2)}
	}
}

func byID(order int) bson.D { return bsonval.Op("$sort", bsonval.Op("_id", order)) }
