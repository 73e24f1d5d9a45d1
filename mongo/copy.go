package mongo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/gadwall-db/gadwall/internal/near"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// Values of write_mode.
const (
	insertMode  = "insert"
	replaceMode = "replace"
	updateMode  = "update"
)

func (p *pool) format() *tablefunc.Format {
	names := tablefunc.List{Elem: tablefunc.Varchar}
	return &tablefunc.Format{
		Spec: tablefunc.Spec{
			Name: "mongo",
			Doc: "Writes each row as a document. The target is a connection string, or 'mongodb://' alone for $" + uriVariable + " or connection. " +
				"A JSON column is read as Extended JSON, and a lone column named $ is the whole document.",
			Named: slices.Concat([]tablefunc.Param{
				{Name: "collection", Type: tablefunc.Varchar, Doc: "The collection, which is made if it is missing. Required."},
				{Name: "write_mode", Type: tablefunc.Enum{insertMode, replaceMode, updateMode}, Default: insertMode,
					Doc: "Insert, replace the document with the same key, or set the row's fields in it. The last two insert where there is none."},
				{Name: "key", Type: names, Default: "_id", Doc: "The fields that replace and update match."},
				{Name: "object_ids", Type: names, Doc: "Paths of text that is written as ObjectId, such as ['_id', 'items.product']."},
				databaseParam, connectionParam,
			}, loginParams),
			Examples: []string{
				`COPY (FROM mongo_query('orders', '{}', database = 'app')) TO 'mongodb://localhost/app' (FORMAT mongo, collection 'archive', object_ids ['_id'])`,
				`COPY (SELECT 7 AS customer_id, 'gold' AS tier) TO 'mongodb://localhost/app' (FORMAT mongo, collection 'tiers', write_mode 'update', key 'customer_id')`,
			},
			External: true,
		},
		Bind: p.planCopy,
	}
}

func (p *pool) planCopy(_ context.Context, target tablefunc.Target) (*tablefunc.CopyPlan, error) {
	options := target.Options
	uri := target.Path
	switch {
	case !options.Has("collection"):
		return nil, errors.New("name the collection: (FORMAT mongo, collection 'name')")
	case uri == "mongodb://":
		uri = options.String("connection")
	case options.Has("connection"):
		return nil, errors.New("with connection, the target must be 'mongodb://'")
	}
	layout, err := newRowLayout(target.Columns, options.Strings("object_ids"))
	if err != nil {
		return nil, err
	}
	mode, keys := options.String("write_mode"), options.Strings("key")
	if mode == insertMode && options.Has("key") {
		return nil, errors.New("key needs the write_mode 'replace' or 'update'")
	}
	if mode != insertMode {
		if err := checkUpsert(layout, mode, keys); err != nil {
			return nil, err
		}
	}
	// A run is one chunk, which a source of large documents keeps short.
	return &tablefunc.CopyPlan{RunRows: 1, Open: func(ctx context.Context, path string) (tablefunc.Sink, error) {
		if path != target.Path {
			return nil, errors.New("the target must be a connection string, without options that split or rename files")
		}
		c, database, err := p.connect(ctx, addressAt(uri, options))
		if err != nil || database == "" {
			return nil, cmp.Or(err, errNoDatabase)
		}
		s := &sink{ctx: ctx, client: c, target: c.Database(database).Collection(options.String("collection")), layout: layout, mode: mode, keys: keys}
		return s, nil
	}}, nil
}

func checkUpsert(layout *rowLayout, mode string, keys []string) error {
	if len(keys) == 0 {
		return errors.New("key is empty")
	}
	names := layout.names()
	for _, key := range keys {
		first, _, _ := strings.Cut(key, ".")
		if !isPlainKey(first) || !layout.whole && !slices.Contains(names, first) {
			return fmt.Errorf("the key %q is not a column, or a path into one%s", key, near.Hint(key, names))
		}
	}
	if i := slices.IndexFunc(names, func(name string) bool { return !isPlainKey(name) }); mode == updateMode && !layout.whole && i >= 0 {
		return fmt.Errorf("update would take the column name %q as a path or an operator: rename it, or use replace", names[i])
	}
	return nil
}

// A sink sends one request at a time, in row order, while the next is being encoded.
type sink struct {
	ctx    context.Context
	client *client
	target *mongo.Collection
	layout *rowLayout
	mode   string
	keys   []string

	inFlight chan error
	written  int64
	// unsure counts the documents of a request whose answer never came.
	unsure   int64
	reported bool
}

func (s *sink) Prepare(_ context.Context, rows iter.Seq[*tablefunc.Batch]) (func() error, error) {
	var docs []bson.Raw
	for batch := range rows {
		var err error
		if docs, err = s.layout.encode(docs, batch); err != nil {
			return nil, err
		}
	}
	send := func() error { return s.insert(docs) }
	if s.mode != insertMode {
		models, err := s.upserts(docs)
		if err != nil {
			return nil, err
		}
		send = func() error { return s.upsert(models) }
	}
	return func() error {
		if err := s.wait(); err != nil || len(docs) == 0 {
			return s.failure(err)
		}
		s.inFlight = make(chan error, 1)
		go func() { s.inFlight <- send() }()
		return nil
	}, nil
}

func (s *sink) upserts(docs []bson.Raw) ([]mongo.WriteModel, error) {
	models := make([]mongo.WriteModel, len(docs))
	for i, doc := range docs {
		var filter bson.D
		for _, key := range s.keys {
			v := doc.Lookup(strings.Split(key, ".")...)
			if v.IsZero() || v.Type == bson.TypeNull { // would match any document that lacks the field
				return nil, fmt.Errorf("the key %q is NULL in %s", key, describe(doc))
			}
			filter = append(filter, bson.E{Key: key, Value: op("$eq", v)}) // $eq keeps a value from being an operator
		}
		if s.mode == replaceMode {
			models[i] = mongo.NewReplaceOneModel().SetFilter(filter).SetReplacement(doc).SetUpsert(true)
		} else {
			models[i] = mongo.NewUpdateOneModel().SetFilter(filter).SetUpdate(op("$set", doc)).SetUpsert(true)
		}
	}
	return models, nil
}

func (s *sink) insert(docs []bson.Raw) error {
	return s.send(len(docs), func(ctx context.Context) error {
		_, err := s.target.InsertMany(ctx, docs)
		return err
	})
}

func (s *sink) upsert(models []mongo.WriteModel) error {
	return s.send(len(models), func(ctx context.Context) error {
		_, err := s.target.BulkWrite(ctx, models)
		return err
	})
}

// send counts what an ordered request wrote: all that came before its first failure.
func (s *sink) send(documents int, request func(context.Context) error) error {
	ctx, cancel := withGrace(s.ctx)
	defer cancel()
	err := request(ctx)
	var partial mongo.BulkWriteException
	switch {
	case err == nil:
		s.written += int64(documents)
	case errors.As(err, &partial) && len(partial.WriteErrors) > 0:
		s.written += int64(partial.WriteErrors[0].Index)
		return fmt.Errorf("the server refused row %d: %s", s.written+1, partial.WriteErrors[0].Message)
	case !hasCode(err, codeUnauthorized):
		s.unsure = int64(documents)
	}
	return s.client.explain(err)
}

func (s *sink) wait() error {
	if s.inFlight == nil {
		return nil
	}
	defer func() { s.inFlight = nil }()
	return <-s.inFlight
}

func (s *sink) outcome() string {
	outcome := fmt.Sprintf("%s had been written to %q", count(s.written, "document"), s.target.Name())
	if s.unsure > 0 {
		outcome += fmt.Sprintf(", and perhaps up to %d more", s.unsure)
	}
	return outcome
}

func (s *sink) failure(err error) error {
	if err == nil {
		return nil
	}
	s.reported = true
	return fmt.Errorf("%w; %s", err, s.outcome())
}

func (s *sink) Commit(context.Context) error {
	s.reported = true
	return s.failure(s.wait())
}

// Close reports what a statement that failed elsewhere has left behind.
func (s *sink) Close() error {
	_ = s.wait() // the statement has failed already
	if !s.reported {
		tablefunc.Warn(s.ctx, "the statement did not finish; %s", s.outcome())
	}
	return nil
}
