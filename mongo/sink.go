package mongo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/xoptions"

	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/tablefunc"
)

const codeInvalidID = 53

// A sink sends one request at a time, in row order, while the next is being encoded.
type sink struct {
	ctx    context.Context
	client *client
	target *mongo.Collection
	layout *rowLayout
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
	docs, err := s.layout.encode(rows)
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
		for _, doc := range docs {
			if _, err := s.spool.Write(doc); err != nil {
				return err
			}
		}
		return nil
	}, nil
}

// check refuses what the server is sure to refuse, or would take in another sense.
func (s *sink) check(doc bson.Raw) error {
	if s.dry {
		if err := checkStorable(doc); err != nil {
			return fmt.Errorf("%s: %w", describe(doc), err)
		}
	}
	if s.mode == insertMode {
		return nil
	}
	return s.checkKeys(doc)
}

func checkStorable(doc bson.Raw) error {
	const storedDepth = 180
	switch id := doc.Lookup("_id"); id.Type {
	case bson.TypeArray, bson.TypeRegex, bson.TypeUndefined:
		return fmt.Errorf("MongoDB takes no %s as _id", kindNames[id.Type])
	case bson.TypeEmbeddedDocument:
		if first, err := id.Document().IndexErr(0); err == nil && strings.HasPrefix(first.Key(), "$") && first.Key() != "$ref" {
			return errors.New("MongoDB takes no key with $ in an _id")
		}
	}
	if errors.Is(document(doc).check(maxDepth-storedDepth+1, false), errTooDeep) {
		return fmt.Errorf("MongoDB stores at most %d levels", storedDepth)
	}
	return nil
}

// checkAccess sends a request that fails for want of a right, as a real one
// would, or else for its _id, which no server takes.
func (s *sink) checkAccess(ctx context.Context) error {
	found, err := s.client.list(ctx, s.target.Database().Name(), op("name", s.target.Name()))
	if err == nil && len(found) > 0 && found[0].Type == "view" {
		return fmt.Errorf("%q is a view: write to its collection", s.target.Name())
	}
	impossible := op("_id", bson.A{})
	if s.mode == insertMode {
		_, err = s.target.InsertOne(ctx, impossible)
	} else {
		update := bson.M{"q": op("_id", 0), "u": impossible, "upsert": true}
		explained := bson.D{{Key: "update", Value: s.target.Name()}, {Key: "updates", Value: bson.A{update}}}
		err = s.target.Database().RunCommand(ctx, append(op("explain", explained), op("verbosity", "queryPlanner")...)).Err()
	}
	if hasCode(err, codeInvalidID) {
		return nil
	}
	return s.client.explain(err)
}

// start begins a request, which is sent once the one before it has succeeded.
func (s *sink) start(docs []bson.Raw) error {
	if len(docs) == 0 || s.dry {
		return nil
	}
	write, previous := s.upsert, s.wait
	if s.mode == insertMode {
		write = s.insert
	}
	done := make(chan error, 1)
	go func() { done <- write(docs, previous) }()
	s.wait = sync.OnceValue(func() error { return <-done })
	return s.failure(previous())
}

// A gate is the last document of a request. The driver takes as long to copy documents as
// the server to insert them, and sends none until it has all. So with a gate that waits
// for the previous request, both work at once, and the order is kept.
type gate struct {
	doc      bson.Raw
	previous func() error
}

func (g gate) MarshalBSON() ([]byte, error) { return g.doc, g.previous() }

// withoutIDs spares the driver decoding each inserted document to report its _id.
var withoutIDs = sync.OnceValue(func() *options.CollectionOptionsBuilder {
	registry := bson.NewRegistry()
	registry.RegisterKindDecoder(reflect.Struct, bson.ValueDecoderFunc(func(bson.DecodeContext, bson.ValueReader, reflect.Value) error { return nil }))
	return options.Collection().SetRegistry(registry)
})

func (s *sink) insert(docs []bson.Raw, previous func() error) error {
	request := make([]any, len(docs))
	for i, doc := range docs {
		request[i] = doc
	}
	request[len(docs)-1] = gate{docs[len(docs)-1], previous}
	ctx, cancel := withGrace(s.ctx)
	defer cancel()
	settings := options.InsertMany().SetOrdered(s.ordered)
	err := xoptions.SetInternalInsertManyOptions(settings, commandFields, keepingTimestamps(docs))
	if err == nil {
		_, err = s.target.Clone(withoutIDs()).InsertMany(ctx, request, settings)
	}
	if err := previous(); err != nil {
		return err
	}
	return s.account(len(docs), err)
}

// commandFields is the driver's option for fields of a command that it does not know.
const commandFields = "addCommandFields"

// keepingTimestamps returns the field, if docs need it, without which a server stores
// the time of day in place of Timestamp(0, 0). A server that is too old refuses it.
func keepingTimestamps(docs []bson.Raw) bson.D {
	for _, doc := range docs {
		for elements := body(doc); len(elements) > 0; {
			var v value
			if _, v, elements, _ = cutElement(elements); v.kind == bson.TypeTimestamp && v.int64() == 0 {
				return op("bypassEmptyTsReplacement", true)
			}
		}
	}
	return nil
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
	case !hasCode(err, codeUnauthorized):
		s.unsure = int64(documents)
	}
	return s.client.explain(err)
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
	return splitDocuments(s.spool, s.spool.Name(), func(b batch) error {
		var docs []bson.Raw
		for len(b.data) > 0 {
			doc, err := b.next()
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
