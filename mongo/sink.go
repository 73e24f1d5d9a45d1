package mongo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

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
	// spool holds the documents back while the statement is reading the same
	// collection, whose cursor would otherwise meet them.
	spool *os.File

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
	if s.spool == nil {
		return func() error { return s.start(docs) }, nil
	}
	return func() (err error) {
		for i := 0; i < len(docs) && err == nil; i++ {
			_, err = s.spool.Write(docs[i])
		}
		return err
	}, nil
}

// start sends documents once those before them have been written.
func (s *sink) start(docs []bson.Raw) error {
	if err := s.wait(); err != nil || len(docs) == 0 {
		return s.failure(err)
	}
	write := s.upsert
	if s.mode == insertMode {
		write = s.insert
	}
	done := make(chan error, 1)
	go func() { done <- write(docs) }()
	s.inFlight = done
	return nil
}

func (s *sink) insert(docs []bson.Raw) error {
	return s.send(len(docs), func(ctx context.Context) error {
		_, err := s.target.InsertMany(ctx, docs)
		return err
	})
}

func (s *sink) upsert(docs []bson.Raw) error {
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
	return s.send(len(models), func(ctx context.Context) error {
		_, err := s.target.BulkWrite(ctx, models)
		return err
	})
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
	_ = s.wait() // the statement has failed already
	if !s.reported {
		tablefunc.Warn(s.ctx, "the statement did not finish; %s", s.outcome())
	}
	if s.spool == nil {
		return nil
	}
	return errors.Join(s.spool.Close(), os.Remove(s.spool.Name()))
}
