package mongo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/gadwall-db/gadwall/tablefunc"
)

// A find is a request for documents.
type find struct {
	*collection
	filters    []any // all apply
	sort       bson.Raw
	limit      int64 // 0 is none
	projection bson.D
	firstBatch int // documents; 0 leaves it to the server
}

func (f find) and(filter any) find {
	f.filters = append(slices.Clip(f.filters), filter)
	return f
}

func (f find) filter() any {
	switch len(f.filters) {
	case 0:
		return bson.D{}
	case 1:
		return f.filters[0]
	}
	return op("$and", f.filters)
}

func (f find) open(ctx context.Context, hint any) (*mongo.Cursor, error) {
	settings := options.Find()
	if hint != nil {
		settings.SetHint(hint).SetAllowDiskUse(true) // no index serves a sort now
	}
	if f.sort != nil {
		settings.SetSort(f.sort)
	}
	if f.limit > 0 {
		settings.SetLimit(f.limit)
	}
	if f.projection != nil {
		settings.SetProjection(f.projection)
	}
	// A mongos asks its shards for this many documents every time, so say it only if need be.
	if 0 < f.firstBatch && f.firstBatch < serverFirstBatch {
		settings.SetBatchSize(int32(f.firstBatch))
	}
	return f.Find(ctx, f.filter(), settings)
}

// query returns f as one of a scan's cursors.
func (f find) query(cursors int) query {
	return query{open: f.open, firstBatch: cmp.Or(f.firstBatch, serverFirstBatch), batchBytes: batchBytes / cursors}
}

func (f find) producer() producer { return f.client.producer(f.query(1)) }

func (f find) route(ctx context.Context) route {
	if f.indexedByID && f.filters == nil && f.sort == nil {
		return route{}
	}
	command := bson.D{{Key: "find", Value: f.Name()}, {Key: "filter", Value: f.filter()}}
	if f.sort != nil {
		command = append(command, bson.E{Key: "sort", Value: f.sort})
	}
	if f.limit > 0 {
		command = append(command, bson.E{Key: "limit", Value: f.limit})
	}
	return f.routeOf(ctx, command)
}

// A sampleSize is how much to inspect. 0 is no limit.
type sampleSize struct{ documents, bytes int64 }

func sampleSizeOf(args *tablefunc.Args) (sampleSize, error) {
	switch n := args.Int("sample_size"); {
	case !args.Has("sample_size"): // by default, large documents make a smaller sample
		return sampleSize{n, 64 << 20}, nil
	case n == -1:
		return sampleSize{}, nil
	case n > 0:
		return sampleSize{documents: n}, nil
	}
	return sampleSize{}, errors.New("sample_size must be above 0, or -1 for all documents")
}

// lookahead is how many documents to ask for, to learn whether there are more.
func (s sampleSize) lookahead() int64 {
	if s.documents == 0 || s.documents == math.MaxInt64 {
		return 0
	}
	return s.documents + 1
}

var errEnough = errors.New("enough")

// take adds documents until it has size, or meets the one whose _id is until. It returns
// the last _id that it added, and sets complete if no document was left over.
func (s *sample) take(ctx context.Context, produce producer, size sampleSize, until []byte) (last []byte, err error) {
	var taken sampleSize
	s.complete = true
	err = produce(ctx, func(b batch) error {
		for len(b.data) > 0 {
			doc, err := b.next()
			if err != nil {
				return err
			}
			id := bson.Raw(doc).Lookup("_id")
			key := append([]byte{byte(id.Type)}, id.Value...)
			if bytes.Equal(key, until) {
				return errEnough
			}
			if size.documents > 0 && taken.documents >= size.documents || size.bytes > 0 && taken.bytes >= size.bytes {
				s.complete = false
				return errEnough
			}
			if err := s.add(doc); err != nil {
				return fmt.Errorf("%s: %w", describe(doc), err)
			}
			last, taken = key, sampleSize{taken.documents + 1, taken.bytes + int64(len(doc))}
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return last, err
}

// sample inspects documents that f finds. It reads from both ends in the order of _id,
// which is indexed, and is the same on every run even across shards.
func (f find) sample(ctx context.Context, size sampleSize) (s *sample, err error) {
	s = new(sample)
	unfiltered := find{collection: f.collection}
	switch {
	case f.limit > 0 && (size.documents == 0 || f.limit <= size.documents):
		_, err = s.take(ctx, f.producer(), size, nil)
	case !f.indexedByID || size.documents == 1:
		f.sort, f.limit = nil, size.lookahead()
		_, err = s.take(ctx, f.producer(), size, nil)
	case size.documents == 0:
		f.sort = byID(1) // the order of the columns follows that of the documents
		_, err = s.take(ctx, f.producer(), size, nil)
	default:
		half := sampleSize{size.documents / 2, size.bytes / 2}
		f.sort, f.limit = byID(1), half.lookahead()
		var last []byte
		if last, err = s.take(ctx, f.producer(), half, nil); err == nil && !s.complete {
			half.documents = size.documents - half.documents
			f.sort, f.limit = byID(-1), half.lookahead()
			_, err = s.take(ctx, f.producer(), half, last)
		}
	}
	if err == nil && s.documents() == 0 && len(f.filters) > 0 {
		// An empty result still needs the columns that the statement names.
		return unfiltered.sample(ctx, size)
	}
	return s, err
}

func byID(direction int32) bson.Raw {
	return bson.Raw(bsoncore.NewDocumentBuilder().AppendInt32("_id", direction).Build())
}

// projectionFor returns the projection that fetches the used columns, or nil if it is
// quicker to fetch whole documents. A projection makes the server rebuild each one.
func (f find) projectionFor(s *schema, used []int, seen *sample) bson.D {
	const localSaving = 1024 // bytes a document that outweigh this on one machine
	if s.extra != "" || seen.documents() == 0 {
		return nil
	}
	var projection bson.D
	var saved int64
	if s.wantsWhole(used) { // name what is not wanted, so that a field that the sample missed still comes
		for i, c := range s.columns {
			if key := c.path[0]; !slices.Contains(used, i) && key != "_id" && isPlainKey(key) {
				projection, saved = append(projection, bson.E{Key: key, Value: 0}), saved+seen.root.fields[key].bytes
			}
		}
	} else {
		projection, saved = op("_id", 1), seen.root.bytes // errors name the _id
		for _, i := range used {
			if i >= len(s.columns) { // the relay's
				continue
			}
			path := s.columns[i].path
			if len(path) == 0 || !isPlainKey(path[0]) {
				return nil
			}
			if field := seen.root.fields[path[0]]; field != nil {
				saved -= field.bytes
			}
			if !slices.ContainsFunc(projection, func(e bson.E) bool { return e.Key == path[0] }) {
				projection = append(projection, bson.E{Key: path[0], Value: 1})
			}
		}
	}
	if saved >= localSaving*seen.documents() || !f.client.isLocal() && 2*saved >= seen.root.bytes {
		return projection
	}
	return nil
}

// isPlainKey reports whether a key means itself in a filter or a projection.
func isPlainKey(key string) bool {
	return key != "" && key[0] != '$' && !strings.ContainsAny(key, ".\x00") && utf8.ValidString(key)
}

func op(key string, value any) bson.D { return bson.D{{Key: key, Value: value}} }
