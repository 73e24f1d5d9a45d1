// Package write is the sink of FORMAT mongo. It sends documents in order, in one of the write
// modes, and says how many were written if it fails.
package write

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/mongo/internal/relay"
	"github.com/gadwall-db/gadwall/mongo/internal/server"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// Plan binds a COPY.
func Plan(ctx context.Context, target tablefunc.Target) (*tablefunc.CopyPlan, error) {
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
	layout, err := relay.NewRowLayout(ctx, target.Columns, options.Strings("object_ids"))
	if err != nil {
		return nil, err
	}
	mode, keys := options.String("write_mode"), options.Strings("key")
	if mode == InsertMode && options.Has("key") {
		return nil, errors.New("key needs the write_mode 'replace' or 'update'")
	}
	ordered := options.Bool("ordered")
	if mode != InsertMode {
		if !ordered {
			return nil, errors.New("ordered false needs the write_mode 'insert': of two rows with one key, the later must win")
		}
		if err := checkUpsert(layout, mode, keys); err != nil {
			return nil, err
		}
	}
	// A run is one chunk, which a source of large documents keeps short.
	return &tablefunc.CopyPlan{RunRows: 1, Open: func(ctx context.Context, path string) (tablefunc.Sink, error) {
		if path != target.Path {
			return nil, errors.New("the target must be a connection string, without options that split or rename files")
		}
		layout, err := relay.NewRowLayout(ctx, target.Columns, options.Strings("object_ids")) // each run of a prepared statement has its own relay
		if err != nil {
			return nil, err
		}
		c, database, err := server.Connect(ctx, server.AddressAt(uri, options))
		if err != nil || database == "" {
			return nil, cmp.Or(err, server.ErrNoDatabase)
		}
		if !c.Acknowledged {
			tablefunc.Warn(ctx, "with w=0 in the connection string, documents that the server refuses are lost without an error")
		}
		s := &sink{ctx: ctx, client: c, target: c.Database(database).Collection(options.String("collection")), layout: layout, mode: mode, keys: keys, ordered: ordered}
		s.wait = func() error { return nil }
		if s.dry = options.Bool("dry_run"); s.dry {
			err = s.checkAccess(ctx)
		} else if server.IsRead(ctx, server.Place{Client: c, Database: database, Collection: s.target.Name()}) {
			s.spool, err = os.CreateTemp("", "gadwall-*.bson")
		}
		return s, err
	}}, nil
}

const codeInvalidID = 53

// A sink sends one request at a time, in row order, while the next is being encoded.
type sink struct {
	ctx    context.Context
	client *server.Client
	target *mongo.Collection
	layout *relay.RowLayout
	mode   string
	keys   []string
	// ordered says that the server must keep the order within a request too.
	ordered bool
	// spool holds the documents back while the statement is reading the same
	// collection, whose cursor would otherwise meet them.
	spool *os.File
	// dry says that documents are only checked.
	dry bool

	// wait returns the outcome of the latest request, once it has one.
	wait             func() error
	encoded, written int64
	// unsure counts the documents of a request whose answer never came.
	unsure   int64
	reported bool
}

func (s *sink) Prepare(_ context.Context, rows *tablefunc.Batch) (func() error, error) {
	docs, err := s.layout.Encode(rows)
	for i, doc := range docs {
		if refusal := s.check(doc); refusal != nil {
			docs, err = docs[:i], refusal
			break
		}
	}
	return func() error {
		if s.encoded += int64(len(docs)); err != nil {
			// The server may yet refuse an earlier row.
			return s.failure(cmp.Or(s.wait(), fmt.Errorf("row %d: %w", s.encoded+1, err)))
		}
		if s.spool == nil {
			return s.start(docs)
		}
		_, err := s.spool.Write(slices.Concat(docs...))
		return err
	}, nil
}

// check refuses what the server is sure to refuse, or would take in another sense.
func (s *sink) check(doc bson.Raw) error {
	if s.dry {
		if err := checkStorable(doc); err != nil {
			return fmt.Errorf("%s: %w", bsonval.Describe(doc), err)
		}
	}
	if s.mode == InsertMode {
		return nil
	}
	return s.checkKeys(doc)
}

func checkStorable(doc bson.Raw) error {
	const storedDepth = 180
	switch id := doc.Lookup("_id"); id.Type {
	case bson.TypeArray, bson.TypeRegex, bson.TypeUndefined:
		return fmt.Errorf("MongoDB takes no %s as _id", bsonval.KindNames[id.Type])
	case bson.TypeEmbeddedDocument:
		if first, err := id.Document().IndexErr(0); err == nil && strings.HasPrefix(first.Key(), "$") && first.Key() != "$ref" {
			return errors.New("MongoDB takes no key with $ in an _id")
		}
	}
	if errors.Is(bsonval.Document(doc).Check(bsonval.MaxDepth-storedDepth+1, false), bsonval.ErrTooDeep) {
		return fmt.Errorf("MongoDB stores at most %d levels", storedDepth)
	}
	return nil
}

// checkAccess sends a request that fails for want of a right, as a real one
// would, or else for its _id, which no server takes.
func (s *sink) checkAccess(ctx context.Context) error {
	found, err := s.client.List(ctx, s.target.Database().Name(), bsonval.Op("name", s.target.Name()))
	if err == nil && len(found) > 0 && found[0].Type == "view" {
		return fmt.Errorf("%q is a view: write to its collection", s.target.Name())
	}
	impossible := bsonval.Op("_id", bson.A{})
	if s.mode == InsertMode {
		_, err = s.target.InsertOne(ctx, impossible)
	} else {
		update := bson.M{"q": bsonval.Op("_id", 0), "u": impossible, "upsert": true}
		explained := bson.D{{Key: "update", Value: s.target.Name()}, {Key: "updates", Value: bson.A{update}}}
		err = s.target.Database().RunCommand(ctx, append(bsonval.Op("explain", explained), bsonval.Op("verbosity", "queryPlanner")...)).Err()
	}
	if server.HasCode(err, codeInvalidID) {
		return nil
	}
	return s.client.Explain(err)
}

// start begins a request, which is sent once the one before it has succeeded.
func (s *sink) start(docs []bson.Raw) error {
	if len(docs) == 0 || s.dry {
		return nil
	}
	write, previous := s.upsert, s.wait
	if s.mode == InsertMode {
		write = s.insert
	}
	done := make(chan error, 1)
	go func() { done <- write(docs, previous) }()
	s.wait = sync.OnceValue(func() error { return <-done })
	return s.failure(previous())
}

// account counts what a request wrote: if ordered, all before its first failure, and
// otherwise all but its failures.
func (s *sink) account(documents int, err error) error {
	var partial mongo.BulkWriteException
	switch {
	case err == nil:
		s.written += int64(documents)
	case errors.As(err, &partial) && len(partial.WriteErrors) > 0:
		first := slices.MinFunc(partial.WriteErrors, func(a, b mongo.BulkWriteError) int { return cmp.Compare(a.Index, b.Index) })
		row := s.written + int64(first.Index) + 1
		if s.ordered {
			s.written += int64(first.Index)
		} else {
			s.written += int64(documents - len(partial.WriteErrors))
		}
		return fmt.Errorf("the server refused row %d: %s", row, first.Message)
	case !server.HasCode(err, server.CodeUnauthorized):
		s.unsure = int64(documents)
	}
	return s.client.Explain(err)
}

func (s *sink) outcome() string {
	outcome := fmt.Sprintf("%s had been written to %q", prose.Count(s.written, "document"), s.target.Name())
	if s.unsure > 0 {
		outcome += fmt.Sprintf(", and perhaps up to %d more", s.unsure)
	}
	return outcome
}

func (s *sink) failure(err error) error {
	if err == nil {
		return nil
	}
	s.reported = s.ctx.Err() == nil // a cancelled statement does not show its error
	return fmt.Errorf("%w; %s", err, s.outcome())
}

func (s *sink) Commit(context.Context) error {
	if s.spool != nil {
		if err := s.sendSpool(); err != nil {
			return err
		}
	}
	s.reported = true
	return s.failure(s.wait())
}

func (s *sink) sendSpool() error {
	if _, err := s.spool.Seek(0, io.SeekStart); err != nil {
		return err
	}
	return bsonval.SplitDocuments(s.spool, s.spool.Name(), func(b bsonval.Batch) error {
		var docs []bson.Raw
		for len(b.Data) > 0 {
			doc, err := b.Next()
			if err != nil {
				return err
			}
			docs = append(docs, doc)
		}
		if err := s.ctx.Err(); err != nil {
			return err
		}
		return s.start(docs)
	})
}

// Close reports what a statement that failed elsewhere has left behind.
func (s *sink) Close() error {
	switch err := s.wait(); {
	case s.reported, s.dry:
	case err == nil && s.written == 0: // nothing is left behind, and the statement may yet be run again
	case err == nil || errors.Is(err, context.Canceled):
		tablefunc.Warn(s.ctx, "the statement did not finish; %s", s.outcome())
	default:
		tablefunc.Warn(s.ctx, "%v; %s", err, s.outcome())
	}
	if s.spool == nil {
		return nil
	}
	return errors.Join(s.spool.Close(), os.Remove(s.spool.Name()))
}
