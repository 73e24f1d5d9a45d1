package read

import (
	"context"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/mongo/internal/schema"
	"github.com/gadwall-db/gadwall/mongo/internal/server"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// largeGuess is the estimate for a source of unknown size. Without one DuckDB takes a
// source to be tiny, and may hold all of it in memory for a join.
const largeGuess = 1_000_000

// A survey is all that a plan needs to know of a collection. It never changes.
type survey struct {
	collection *server.Collection
	seen       *schema.Sample
	newest     bson.RawValue // the greatest _id that was seen, if the sample is in that order
	// documents is about how many the collection has at least, and rows how many the find gives.
	documents, rows int64
}

// surveyFor returns what a schema needs to know of the collection that f is to read. The
// recollection is nil unless that is from an earlier statement.
func (f Find) surveyFor(ctx context.Context, a server.Address, name string, s *schema.Schema) (*survey, *recollection, error) {
	c, database, err := server.ConnectToRead(ctx, a)
	if err != nil {
		return nil, nil, err
	}
	if database == "" {
		return nil, nil, server.ErrNoDatabase
	}
	source, err := tablefunc.Resolve(ctx, a.URI)
	if err != nil {
		return nil, nil, err
	}
	isFew := 0 < s.Size.Documents && s.Size.Documents <= fewDocuments
	if (source.Name != "" || isFew) && f.filters == nil && f.limit == 0 && s.NeedsSample() && tablefunc.StatementOf(ctx).Known {
		m, reliance := memoryOf(server.Place{Client: c, Database: database, Collection: name}, a.URI, s.Size), tablefunc.RelianceOf(ctx, source, name)
		if source.Name != "" {
			return m.recall(ctx, s, reliance, false)
		}
		// Without a name each statement has the columns of a sample of its own. One that may fetch
		// far less than a sample has the server check all of the last.
		latest := m.latest.Load()
		return m.recall(ctx, s, tablefunc.OnTypes, reliance > tablefunc.OnKeys || latest != nil && !latest.collection.IndexedByID)
	}
	if f.Collection, err = c.Open(ctx, database, name); err != nil {
		return nil, nil, err
	}
	if s.NeedsSample() {
		known, err := f.survey(ctx, s.Size)
		return known, nil, err
	}
	// A glance still tells whether a projection pays.
	seen, err := Find{Collection: f.Collection, limit: 10}.Sample(ctx, schema.SampleSize{Documents: 10, Bytes: 1 << 20})
	known := &survey{collection: f.Collection, seen: seen}
	if err == nil {
		f.count(ctx, known)
	}
	return known, nil, err
}

// SampleOf returns a sample of a collection, as a scan of it would take or remember one.
func SampleOf(ctx context.Context, a server.Address, name string, s *schema.Schema) (*schema.Sample, error) {
	known, _, err := Find{}.surveyFor(ctx, a, name, s)
	if err != nil {
		return nil, err
	}
	return known.seen, nil
}

// attachedTypes returns the entries of an attachment's option types that concern a collection.
func attachedTypes(ctx context.Context, a server.Address, collection string, seen *schema.Sample) (own []tablefunc.Column, err error) {
	source, err := tablefunc.Resolve(ctx, a.URI)
	if err != nil || source.Options == nil {
		return nil, err
	}
	all, err := source.Options.Columns("types")
	for _, t := range all {
		if path, named := strings.CutPrefix(t.Name, collection+"."); seen.Root.Has(t.Name) {
			own = append(own, t)
		} else if named {
			own = append(own, tablefunc.Column{Name: path, Type: t.Type})
		}
	}
	return own, err
}

func (f Find) survey(ctx context.Context, size schema.SampleSize) (known *survey, err error) {
	known = &survey{collection: f.Collection}
	if known.seen, known.newest, err = f.sample(ctx, size); err != nil {
		return nil, err
	}
	if known.documents, known.rows = known.seen.Documents(), known.seen.Documents(); !known.seen.Complete {
		f.count(ctx, known)
	}
	return known, nil
}

// count fills in a survey's estimates.
func (f Find) count(ctx context.Context, known *survey) {
	known.documents = largeGuess
	if f.IndexedByID { // counting a view would run it
		if n, err := f.EstimatedDocumentCount(ctx); err == nil {
			known.documents = n
		}
	}
	if known.rows = known.documents; f.limit > 0 {
		known.rows = min(known.rows, f.limit)
	}
}

// Sample inspects documents that f finds. It reads from both ends in the order of _id,
// which is indexed, and is the same on every run even across shards.
func (f Find) Sample(ctx context.Context, size schema.SampleSize) (*schema.Sample, error) {
	seen, _, err := f.sample(ctx, size)
	return seen, err
}

func (f Find) sample(ctx context.Context, size schema.SampleSize) (s *schema.Sample, newest bson.RawValue, err error) {
	s = new(schema.Sample)
	first, bothEnds := size, false
	switch {
	case f.limit > 0 && (size.Documents == 0 || f.limit <= size.Documents):
	case !f.IndexedByID || size.Documents == 1:
		f.sort, f.limit = nil, size.Lookahead()
	case size.Documents == 0:
		f.sort = bsonval.Op("_id", 1) // the order of the columns follows that of the documents
	default:
		first, bothEnds = schema.SampleSize{Documents: size.Documents / 2, Bytes: size.Bytes / 2}, true
		f.sort, f.limit = bsonval.Op("_id", 1), first.Lookahead()
	}
	head, err := s.Take(ctx, f.atOnce().producer(), first, nil)
	if newest = head.Last; bothEnds && err == nil && !s.Complete {
		rest := schema.SampleSize{Documents: size.Documents - first.Documents, Bytes: first.Bytes}
		f.sort, f.limit = bsonval.Op("_id", -1), rest.Lookahead()
		var tail schema.Ends
		tail, err = s.Take(ctx, f.atOnce().producer(), rest, &head)
		newest = tail.First
	}
	if err == nil && s.Documents() == 0 && len(f.filters) > 0 {
		// An empty result still needs the columns that the statement names.
		return Find{Collection: f.Collection}.sample(ctx, size)
	}
	return s, newest, err
}

// mostAtOnce bounds the documents that a sample asks for in one reply.
const mostAtOnce = 4096

// atOnce makes one reply bring all up to a small limit, if they fit, and close the cursor.
func (f Find) atOnce() Find {
	if server.UsualFirstBatch < f.limit && f.limit < mostAtOnce {
		f.firstBatch = int(f.limit) + 1
	}
	return f
}
