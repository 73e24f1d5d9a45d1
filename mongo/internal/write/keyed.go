package write

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/xoptions"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/mongo/internal/server"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// findPaths notes the columns whose names stand for nested fields, and checks the keys.
func (r *request) findPaths() error {
	names := each.Map(r.layout.Columns, func(c tablefunc.Column) string { return c.Name })
	if r.mode != ReplaceMode {
		// A name that was read from a document is a key, whatever dots it holds.
		r.paths = each.Where(names, func(name string) bool {
			return strings.Contains(name, ".") && isPath(name) && !r.layout.IsStoredKey(name)
		})
	}
	if len(r.keys) == 0 {
		return errors.New("key is empty")
	}
	for _, key := range r.keys {
		first, _, _ := strings.Cut(key, ".")
		if !isPath(key) || !r.layout.Whole && !slices.Contains(names, first) && !slices.Contains(r.paths, key) {
			return fmt.Errorf("the key %q is not a column, or a path into one%s", key, prose.Hint(key, names))
		}
	}
	if r.mode != UpdateMode || r.layout.Whole {
		return nil
	}
	for _, name := range names {
		if !r.canSet(name) {
			return fmt.Errorf("update would take the column name %q as a path or an operator: rename it, or use replace", name)
		}
		if i := slices.IndexFunc(r.paths, func(path string) bool { return strings.HasPrefix(path, name+".") }); i >= 0 {
			return fmt.Errorf("the column %q is a part of the column %q: leave one out", r.paths[i], name)
		}
	}
	return nil
}

func isPath(name string) bool {
	return !slices.ContainsFunc(strings.Split(name, "."), func(key string) bool { return !bsonval.IsPlainKey(key) })
}

func (r *request) canSet(key string) bool {
	return bsonval.IsPlainKey(key) || slices.Contains(r.paths, key)
}

// keyOf returns what a document has for one of the keys.
func (r *request) keyOf(doc bson.Raw, key string) bson.RawValue {
	if slices.Contains(r.paths, key) {
		return doc.Lookup(key)
	}
	return doc.Lookup(strings.Split(key, ".")...)
}

func (r *request) checkKeys(doc bson.Raw) error {
	for _, key := range r.keys {
		if v := r.keyOf(doc, key); v.IsZero() || v.Type == bson.TypeNull { // would match any document that lacks the field
			return fmt.Errorf("the key %q is NULL in %s", key, bsonval.Describe(doc))
		}
	}
	if r.mode != UpdateMode {
		return nil
	}
	return bsonval.EachElement(doc, func(key []byte, _ bsonval.Value) error {
		if !r.canSet(string(key)) {
			return fmt.Errorf("update would take the key %q of %s as a path or an operator: use replace", key, bsonval.Describe(doc))
		}
		return nil
	})
}

// byKey upserts or deletes.
func (s *sink) byKey(docs []bson.Raw, previous func() error) error {
	if err := previous(); err != nil {
		return err
	}
	for _, key := range s.keys {
		if err := s.refuseHexTwins(docs, key); err != nil {
			return err
		}
	}
	settings := options.BulkWrite()
	if s.mode != DeleteMode {
		if err := xoptions.SetInternalBulkWriteOptions(settings, commandFields, keepingTimestamps(docs)); err != nil {
			return err
		}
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
	case s.mode == DeleteMode:
		return mongo.NewDeleteManyModel().SetFilter(filter)
	case s.mode == ReplaceMode && unique:
		return mongo.NewReplaceOneModel().SetFilter(filter).SetReplacement(doc).SetUpsert(true)
	case s.mode == ReplaceMode: // only a pipeline can replace several
		return mongo.NewUpdateManyModel().SetFilter(filter).SetUpdate(bson.A{bsonval.Op("$replaceWith", bsonval.Op("$literal", doc))}).SetUpsert(true)
	case unique:
		return mongo.NewUpdateOneModel().SetFilter(filter).SetUpdate(settingAllButID(doc)).SetUpsert(true)
	}
	return mongo.NewUpdateManyModel().SetFilter(filter).SetUpdate(bsonval.Op("$set", doc)).SetUpsert(true)
}

// settingAllButID leaves an _id as it is stored. The server would refuse to make the 1 of a
// NumberLong that of a NumberInt, and gives a new document the _id of the filter.
func settingAllButID(doc bson.Raw) bson.D {
	elements, _ := bsoncore.Document(doc).Elements() // we have made it
	start, rest := bsoncore.AppendDocumentStart(make([]byte, 0, len(doc)))
	for _, e := range elements {
		if e.Key() != "_id" {
			rest = append(rest, e...)
		}
	}
	if len(elements) == 1 {
		return bsonval.Op("$setOnInsert", doc)
	}
	rest, _ = bsoncore.AppendDocumentEnd(rest, start) // which fails only for a wrong start
	return bsonval.Op("$set", bson.Raw(rest))
}

// filter matches the documents whose keys equal those of doc. Equality alone would also
// match an array that holds the value, at the end of the path or on the way.
func (s *sink) filter(doc bson.Raw) bson.D {
	var terms []bson.D
	for _, key := range s.keys {
		path := strings.Split(key, ".")
		equal := bsonval.Op("$eq", s.keyOf(doc, key)) // $eq keeps a value from being an operator
		if terms = append(terms, bsonval.Op(key, equal)); key != "_id" {
			terms = append(terms, bsonval.Op(key, bsonval.Op("$not", bsonval.Op("$elemMatch", equal))))
		}
		for i := 1; i < len(path); i++ {
			if doc.Lookup(path[:i]...).Type != bson.TypeArray && (!slices.Contains(s.paths, key) || !bsonval.IsIndex(path[i])) {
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
// It would match nothing, and so miss the document, or add a second that looks like it.
func (s *sink) refuseHexTwins(docs []bson.Raw, key string) error {
	if s.layout.HasObjectIDs(key) {
		return nil // the source has ObjectIds there, so its text is meant as text
	}
	var ids []bson.ObjectID
	for _, doc := range docs {
		text, _ := s.keyOf(doc, key).StringValueOK()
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
