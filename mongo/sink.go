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

	"github.com/gadwall-db/gadwall/tablefunc"
)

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

	// wait returns the outcome of the latest request, once it has one.
	wait             func() error
	encoded, written int64
	// unsure counts the documents of a request whose answer never came.
	unsure   int64
	reported bool
}

func (s *sink) Prepare(_ context.Context, rows *tablefunc.Batch) (func() error, error) {
	docs, err := s.layout.encode(rows)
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

// start begins a request, which is sent once the one before it has succeeded.
func (s *sink) start(docs []bson.Raw) error {
	if len(docs) == 0 {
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
	_, err := s.target.Clone(withoutIDs()).InsertMany(ctx, request, options.InsertMany().SetOrdered(s.ordered))
	if err := previous(); err != nil {
		return err
	}
	return s.account(len(docs), err)
}

func (s *sink) upsert(docs []bson.Raw, previous func() error) error {
	if err := previous(); err != nil {
		return err
	}
	models := make([]mongo.WriteModel, len(docs))
	for i, doc := range docs {
		var filter bson.D
		for _, key := range s.keys {
			v := doc.Lookup(strings.Split(key, ".")...)
			if v.IsZero() || v.Type == bson.TypeNull { // would match any document that lacks the field
				return fmt.Errorf("the key %q is NULL in %s", key, describe(doc))
			}
			filter = append(filter, bson.E{Key: key, Value: op("$eq", v)}) // $eq keeps a value from being an operator
		}
		if s.mode == replaceMode {
			models[i] = mongo.NewReplaceOneModel().SetFilter(filter).SetReplacement(doc).SetUpsert(true)
		} else {
			models[i] = mongo.NewUpdateOneModel().SetFilter(filter).SetUpdate(op("$set", doc)).SetUpsert(true)
		}
	}
	for _, key := range s.keys {
		if err := s.refuseHexTwins(docs, key); err != nil {
			return err
		}
	}
	ctx, cancel := withGrace(s.ctx)
	defer cancel()
	_, err := s.target.BulkWrite(ctx, models)
	return s.account(len(models), err)
}

// refuseHexTwins fails if a key is the text of an ObjectId that the collection has.
// It would match nothing, and so add a second document that looks like the first.
func (s *sink) refuseHexTwins(docs []bson.Raw, key string) error {
	var ids []bson.ObjectID
	for _, doc := range docs {
		text, _ := doc.Lookup(strings.Split(key, ".")...).StringValueOK()
		if id, err := bson.ObjectIDFromHex(text); err == nil {
			ids = append(ids, id)
		}
	}
	if ids == nil {
		return nil
	}
	switch err := s.target.FindOne(s.ctx, op(key, op("$in", ids))).Err(); {
	case err == nil:
		return fmt.Errorf("the key %q is text here, but an ObjectId in the collection: add it to object_ids", key)
	case errors.Is(err, mongo.ErrNoDocuments), hasCode(err, codeUnauthorized):
		return nil
	default:
		return s.client.explain(err)
	}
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
	case s.reported:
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
