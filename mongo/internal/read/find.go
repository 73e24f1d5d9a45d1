// Package read plans the scans: a find, a pipeline, and the files of a dump. Each samples its
// source, and hands package decode the producers of its documents.
package read

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/mongo/internal/mongosh"
	"github.com/gadwall-db/gadwall/mongo/internal/relay"
	"github.com/gadwall-db/gadwall/mongo/internal/schema"
	"github.com/gadwall-db/gadwall/mongo/internal/server"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A Find is a request for documents.
type Find struct {
	*server.Collection
	filters    []any // all apply
	sort       any   // a document, or nil
	limit      int64 // 0 is none
	projection bson.D
	firstBatch int // documents; 0 leaves it to the server
}

func (f Find) and(filters ...any) Find {
	f.filters = slices.Concat(f.filters, filters)
	return f
}

func (f Find) filter() any {
	switch len(f.filters) {
	case 0:
		return bson.D{}
	case 1:
		return f.filters[0]
	}
	return bsonval.Op("$and", f.filters)
}

func (f Find) open(ctx context.Context, hint any) (*mongo.Cursor, error) {
	settings := options.Find().SetSort(f.sort)
	if hint != nil {
		settings.SetHint(hint).SetAllowDiskUse(true) // no index serves a sort now
	}
	if f.limit > 0 {
		settings.SetLimit(f.limit)
	}
	if f.projection != nil {
		settings.SetProjection(f.projection)
	}
	// A mongos asks its shards for this many documents every time, so say it only if need be.
	if f.firstBatch != 0 && f.firstBatch != server.UsualFirstBatch {
		settings.SetBatchSize(int32(f.firstBatch))
	}
	return f.Find(ctx, f.filter(), settings)
}

// query returns f as one of a scan's cursors.
func (f Find) query(cursors int) server.Query {
	return server.Query{Open: f.open, FirstBatch: cmp.Or(f.firstBatch, server.UsualFirstBatch), BatchBytes: server.BatchBytes / cursors}
}

func (f Find) producer() bsonval.Producer { return f.Client.Producer(f.query(1)) }

func (f Find) route(ctx context.Context) server.Route {
	if f.IndexedByID && f.filters == nil && f.sort == nil {
		return server.Route{}
	}
	command := bson.D{{Key: "find", Value: f.Name()}, {Key: "filter", Value: f.filter()}}
	if f.sort != nil {
		command = append(command, bson.E{Key: "sort", Value: f.sort})
	}
	if f.limit > 0 {
		command = append(command, bson.E{Key: "limit", Value: f.limit})
	}
	return f.RouteOf(ctx, command)
}

// projectionFor returns the projection that fetches the used columns, or nil if it is
// quicker to fetch whole documents. A projection makes the server rebuild each one.
func (f Find) projectionFor(s *schema.Schema, used []int, seen *schema.Sample) bson.D {
	const localSaving = 1024 // bytes a document that outweigh this on one machine
	if s.Extra != "" || seen.Documents() == 0 {
		return nil
	}
	var projection bson.D
	var saved int64
	if s.WantsWhole(used) { // name what is not wanted, so that a field that the sample missed still comes
		for i, c := range s.Columns {
			if key := c.Path[0]; !slices.Contains(used, i) && key != "_id" && bsonval.IsPlainKey(key) {
				projection, saved = append(projection, bson.E{Key: key, Value: 0}), saved+seen.Root.Fields[key].Bytes
			}
		}
	} else {
		projection, saved = bsonval.Op("_id", 1), seen.Root.Bytes // errors name the _id
		for _, i := range used {
			if i >= len(s.Columns) { // the relay's
				continue
			}
			path := s.Columns[i].Path
			if len(path) == 0 || !bsonval.IsPlainKey(path[0]) {
				return nil
			}
			if field := seen.Root.Fields[path[0]]; field != nil {
				saved -= field.Bytes
			}
			if !slices.ContainsFunc(projection, func(e bson.E) bool { return e.Key == path[0] }) {
				projection = append(projection, bson.E{Key: path[0], Value: 1})
			}
		}
	}
	if saved >= localSaving*seen.Documents() || !f.Client.IsLocal() && 2*saved >= seen.Root.Bytes {
		return projection
	}
	return nil
}

const maxPartitions = 64

// split returns up to n finds that together find each document of f once. It cuts at
// random _ids. A range matches only values of its own kind, so all cuts are of one
// kind, and the first part is whatever the others do not match.
func (f Find) split(ctx context.Context, n int) ([]Find, error) {
	const drawsPerPart = 100
	if n == 1 || !f.IndexedByID || f.sort != nil || f.limit > 0 {
		return []Find{f}, nil
	}
	cursor, err := f.Aggregate(ctx, bson.A{bsonval.Op("$sample", bsonval.Op("size", n*drawsPerPart)), bsonval.Op("$project", bsonval.Op("_id", 1)), byID(1)},
		options.Aggregate().SetBatchSize(int32(n*drawsPerPart+1))) // one reply leaves no cursor
	var drawn []bson.Raw
	if err == nil {
		err = cursor.All(ctx, &drawn)
	}
	if err != nil {
		return nil, f.Client.Explain(err)
	}
	var cuts []bson.RawValue
	for i := 1; i < n && len(drawn) > 0; i++ {
		cut := drawn[i*len(drawn)/n].Lookup("_id")
		if kind := rangeKind(cut); kind != 0 && kind == rangeKind(drawn[len(drawn)/2].Lookup("_id")) {
			cuts = append(cuts, cut)
		}
	}
	if cuts = slices.CompactFunc(cuts, bson.RawValue.Equal); len(cuts) == 0 {
		return []Find{f}, nil
	}
	parts := []Find{f.and(bsonval.Op("_id", bsonval.Op("$not", bsonval.Op("$gte", cuts[0]))))}
	for i, cut := range cuts {
		bounds := bsonval.Op("$gte", cut)
		if i+1 < len(cuts) {
			bounds = append(bounds, bson.E{Key: "$lt", Value: cuts[i+1]})
		}
		parts = append(parts, f.and(bsonval.Op("_id", bounds)))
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

// NewFind returns the find that the arguments collection and filter ask for.
func NewFind(ctx context.Context, a server.Address, args *tablefunc.Args) (f Find, err error) {
	if f.filters, err = filtersOf(args); err == nil {
		f.Collection, err = server.OpenCollection(ctx, a, args.String("collection"))
	}
	return f, err
}

func filtersOf(args *tablefunc.Args) ([]any, error) {
	filter, err := mongosh.Document("filter", args.String("filter"))
	if err != nil || len(bsonval.Body(filter)) == 0 {
		return nil, err
	}
	return []any{filter}, nil
}

// orderOf returns the arguments sort and max_rows, each zero if there is none.
func orderOf(args *tablefunc.Args) (sort any, limit int64, err error) {
	if limit = args.Int("max_rows"); args.Has("max_rows") && limit < 1 {
		return nil, 0, errors.New("max_rows must be above 0; leave it out for all documents")
	}
	order, err := mongosh.Document("sort", args.String("sort"))
	if err != nil || len(bsonval.Body(order)) == 0 {
		return nil, limit, err
	}
	return order, limit, nil
}

// PlanFind plans the find that the arguments ask for. With pushDown it gets SQL's conditions too,
// unless it has a limit: a filter would change which documents come first.
func PlanFind(ctx context.Context, a server.Address, s *schema.Schema, args *tablefunc.Args, pushDown bool) (*tablefunc.Plan, error) {
	partitions := int(args.Int("partitions"))
	if partitions < 1 || partitions > maxPartitions {
		return nil, fmt.Errorf("partitions must be from 1 to %d", maxPartitions)
	}
	var f Find
	var orderErr, filterErr error
	f.sort, f.limit, orderErr = orderOf(args)
	f.filters, filterErr = filtersOf(args)
	if err := cmp.Or(orderErr, filterErr); err != nil {
		return nil, err
	}
	known, recalled, err := f.surveyFor(ctx, a, args.String("collection"), s)
	if err != nil {
		return nil, err
	}
	f.Collection = known.collection
	f.NoteRead(ctx, !f.IndexedByID)
	seen := known.seen.Clone()
	if s.Types == nil {
		if s.Types, err = attachedTypes(ctx, a, f.Name(), seen); err != nil {
			return nil, err
		}
	}
	if err := s.Infer(ctx, seen); err != nil {
		return nil, err
	}

	// Each cursor holds a reply, so large documents get fewer cursors and shorter replies.
	const cursorsBytes = 16 << 20
	average := int(1 + seen.Root.Bytes/max(1, seen.Documents()))
	partitions = max(1, min(partitions, cursorsBytes/average))
	f.firstBatch = max(1, min(server.UsualFirstBatch, server.BatchBytes/partitions/average))

	s.Vets = true
	plan := relay.Enlist(ctx, s)
	if plan.Rows = known.rows; recalled != nil {
		s.Doubt, plan.Recheck = recalled.doubt, recalled.recheck
	}
	if f.sort == nil {
		plan.Threads = partitions
	}
	sc := &scan{Find: f, schema: s, known: known, seen: seen, recalled: recalled, partitions: partitions, average: average, filtered: pushDown && f.limit == 0}
	plan.Push, plan.Init = sc.push, sc.init
	return plan, nil
}
