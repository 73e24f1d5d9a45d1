package write

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/xoptions"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/mongo/internal/relay"
	"github.com/gadwall-db/gadwall/mongo/internal/server"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// Values of write_mode.
const (
	InsertMode  = "insert"
	ReplaceMode = "replace"
	UpdateMode  = "update"
)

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
	request := each.Map(docs, func(doc bson.Raw) any { return doc })
	request[len(docs)-1] = gate{docs[len(docs)-1], previous}
	ctx, cancel := server.WithGrace(s.ctx)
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
		for elements := bsonval.Body(doc); len(elements) > 0; {
			var v bsonval.Value
			if _, v, elements, _ = bsonval.CutElement(elements); v.Kind == bson.TypeTimestamp && v.Int() == 0 {
				return bsonval.Op("bypassEmptyTsReplacement", true)
			}
		}
	}
	return nil
}

func checkUpsert(layout *relay.RowLayout, mode string, keys []string) error {
	if len(keys) == 0 {
		return errors.New("key is empty")
	}
	names := each.Map(layout.Columns, func(c tablefunc.Column) string { return c.Name })
	for _, key := range keys {
		first, _, _ := strings.Cut(key, ".")
		if !bsonval.IsPlainKey(first) || !layout.Whole && !slices.Contains(names, first) {
			return fmt.Errorf("the key %q is not a column, or a path into one%s", key, prose.Hint(key, names))
		}
	}
	if i := slices.IndexFunc(names, func(name string) bool { return !bsonval.IsPlainKey(name) }); mode == UpdateMode && !layout.Whole && i >= 0 {
		return fmt.Errorf("update would take the column name %q as a path or an operator: rename it, or use replace", names[i])
	}
	return nil
}

func (s *sink) checkKeys(doc bson.Raw) error {
	for _, key := range s.keys {
		if v := doc.Lookup(strings.Split(key, ".")...); v.IsZero() || v.Type == bson.TypeNull { // would match any document that lacks the field
			return fmt.Errorf("the key %q is NULL in %s", key, bsonval.Describe(doc))
		}
	}
	if s.mode != UpdateMode {
		return nil
	}
	return bsonval.EachElement(doc, func(key []byte, _ bsonval.Value) error {
		if !bsonval.IsPlainKey(string(key)) {
			return fmt.Errorf("update would take the key %q of %s as a path or an operator: use replace", key, bsonval.Describe(doc))
		}
		return nil
	})
}

func (s *sink) upsert(docs []bson.Raw, previous func() error) error {
	if err := previous(); err != nil {
		return err
	}
	for _, key := range s.keys {
		if err := s.refuseHexTwins(docs, key); err != nil {
			return err
		}
	}
	settings := options.BulkWrite()
	if err := xoptions.SetInternalBulkWriteOptions(settings, commandFields, keepingTimestamps(docs)); err != nil {
		return err
	}
	ctx, cancel := server.WithGrace(s.ctx)
	defer cancel()
	_, err := s.target.BulkWrite(ctx, each.Map(docs, s.model), settings)
	return s.account(len(docs), err)
}

// model returns the write that changes every document with the keys of doc.
func (s *sink) model(doc bson.Raw) mongo.WriteModel {
	filter, unique := s.filter(doc), slices.Contains(s.keys, "_id")
	switch {
	case s.mode == ReplaceMode && unique:
		return mongo.NewReplaceOneModel().SetFilter(filter).SetReplacement(doc).SetUpsert(true)
	case s.mode == ReplaceMode: // only a pipeline can replace several
		return mongo.NewUpdateManyModel().SetFilter(filter).SetUpdate(bson.A{bsonval.Op("$replaceWith", bsonval.Op("$literal", doc))}).SetUpsert(true)
	case unique:
		return mongo.NewUpdateOneModel().SetFilter(filter).SetUpdate(bsonval.Op("$set", doc)).SetUpsert(true)
	}
	return mongo.NewUpdateManyModel().SetFilter(filter).SetUpdate(bsonval.Op("$set", doc)).SetUpsert(true)
}

// filter matches the documents whose keys equal those of doc. Equality alone would also
// match an array that holds the value, at the end of the path or on the way.
func (s *sink) filter(doc bson.Raw) bson.D {
	var terms []bson.D
	for _, key := range s.keys {
		path := strings.Split(key, ".")
		equal := bsonval.Op("$eq", doc.Lookup(path...)) // $eq keeps a value from being an operator
		if terms = append(terms, bsonval.Op(key, equal)); key != "_id" {
			terms = append(terms, bsonval.Op(key, bsonval.Op("$not", bsonval.Op("$elemMatch", equal))))
		}
		for i := 1; i < len(path); i++ {
			if doc.Lookup(path[:i]...).Type != bson.TypeArray {
				terms = append(terms, bsonval.Op(strings.Join(path[:i], "."), bsonval.Op("$not", bsonval.Op("$type", "array"))))
			}
		}
	}
	if len(terms) == 1 {
		return terms[0]
	}
	return bsonval.Op("$and", terms)
}

// refuseHexTwins fails if a key is the text of an ObjectId that the collection has.
// It would match nothing, and so add a second document that looks like the first.
func (s *sink) refuseHexTwins(docs []bson.Raw, key string) error {
	if s.layout.HasObjectIDs(key) {
		return nil // the source has ObjectIds there, so its text is meant as text
	}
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
	switch err := s.target.FindOne(s.ctx, bsonval.Op(key, bsonval.Op("$in", ids))).Err(); {
	case err == nil:
		return fmt.Errorf("the key %q is text here, but an ObjectId in the collection: add it to object_ids", key)
	case errors.Is(err, mongo.ErrNoDocuments), server.HasCode(err, server.CodeUnauthorized):
		return nil
	default:
		return s.client.Explain(err)
	}
}
