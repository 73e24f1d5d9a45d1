package side

import (
	"cmp"
	"context"
	"errors"
	"strconv"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/mongo"
)

// MongoKey is the key of every collection. A view or a time series has none, since its _ids may repeat.
const MongoKey = "_id"

// collections counts no documents, which would take a request for each.
func (s *Side) collections(ctx context.Context) ([]Entry, error) {
	rows, err := s.Engine.Texts(ctx, "FROM mongo_collections(uri = "+sqltext.String(s.Address)+", counts = false)")
	return each.Map(rows, func(row []string) Entry {
		entry := Entry{Name: s.Named(row[0], row[1]), Derived: row[2] == "view"}
		if row[2] == "collection" {
			entry.Key = []string{MongoKey}
		}
		return entry
	}), err
}

// MongoCall returns the call of a MongoDB function on a collection, with further arguments such as "a = 1".
func (t *Table) MongoCall(function string, arguments ...string) string {
	place := []string{"uri = " + sqltext.String(t.Side.Address), "database = " + sqltext.String(t.Side.SchemaOf(t.Name))}
	return Call(function, []string{t.Table}, append(arguments, place...)...)
}

// Documents returns the Relation of a collection, narrowed by named arguments of mongo_copy.
func (t *Table) Documents(named ...string) string {
	return t.MongoCall("mongo_copy", append(named, "shape = "+sqltext.String(t.Shape))...)
}

// Matching returns the Relation of the documents that match a filter in Extended JSON.
func (t *Table) Matching(filter string) string {
	return t.Documents("filter = " + sqltext.String(filter))
}

// Deployment asks MongoDB, once, who it is.
func (s *Side) Deployment(ctx context.Context) (mongo.Identity, error) {
	if s.deployment == nil {
		id, err := mongo.Identify(ctx, s.Address)
		if err != nil {
			return id, err
		}
		s.deployment = &id
	}
	return *s.deployment, nil
}

var shapeTargets = map[Kind]string{Postgres: "postgresql", MySQL: "mysql", SQLite: "sqlite"}

// sample grows the collection's Shape by a sample, or with -1 by every document.
func (t *Table) sample(ctx context.Context, size int) error {
	start := "shape = " + sqltext.String(t.Shape)
	if t.Shape == "" {
		start = "target = " + sqltext.String(cmp.Or(shapeTargets[t.Side.Into], "duckdb"))
	}
	rows, err := t.Side.Engine.Texts(ctx, "SELECT shape, documents FROM "+t.MongoCall("mongo_shape", start, "sample_size = "+strconv.Itoa(size)))
	if err != nil {
		return err
	}
	t.Shape = rows[0][0]
	t.Rows, _ = strconv.ParseInt(rows[0][1], 10, 64) // it may be unknown
	return nil
}

// firstSample is the number of documents that give a collection its first Shape.
const firstSample = 2000

// reshape is Adapt for a collection.
func (t *Table) reshape(ctx context.Context, failure error) (Adaptation, error) {
	outgrown, ok := errors.AsType[*mongo.OutgrownError](failure)
	if !ok || outgrown.Shape == t.Shape {
		return Failed, failure
	}
	if t.Shape = outgrown.Shape; !outgrown.Respelled {
		return Widened, nil
	}
	// Each respelling has all read again, so a collection that has many must not find them one by one.
	if t.respellings++; t.respellings == 2 {
		if err := t.sample(ctx, -1); err != nil {
			return Failed, err
		}
	}
	return Respelled, nil
}
