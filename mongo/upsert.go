package mongo

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/xoptions"

	"github.com/gadwall-db/gadwall/internal/near"
)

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

func (s *sink) checkKeys(doc bson.Raw) error {
	for _, key := range s.keys {
		if v := doc.Lookup(strings.Split(key, ".")...); v.IsZero() || v.Type == bson.TypeNull { // would match any document that lacks the field
			return fmt.Errorf("the key %q is NULL in %s", key, describe(doc))
		}
	}
	if s.mode != updateMode {
		return nil
	}
	return eachElement(doc, func(key []byte, _ value) error {
		if !isPlainKey(string(key)) {
			return fmt.Errorf("update would take the key %q of %s as a path or an operator: use replace", key, describe(doc))
		}
		return nil
	})
}

func (s *sink) upsert(docs []bson.Raw, previous func() error) error {
	if err := previous(); err != nil {
		return err
	}
	models := make([]mongo.WriteModel, len(docs))
	for i, doc := range docs {
		models[i] = s.model(doc)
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
	ctx, cancel := withGrace(s.ctx)
	defer cancel()
	_, err := s.target.BulkWrite(ctx, models, settings)
	return s.account(len(models), err)
}

// model returns the write that changes every document with the keys of doc.
func (s *sink) model(doc bson.Raw) mongo.WriteModel {
	filter, unique := s.filter(doc), slices.Contains(s.keys, "_id")
	switch {
	case s.mode == replaceMode && unique:
		return mongo.NewReplaceOneModel().SetFilter(filter).SetReplacement(doc).SetUpsert(true)
	case s.mode == replaceMode: // only a pipeline can replace several
		return mongo.NewUpdateManyModel().SetFilter(filter).SetUpdate(bson.A{op("$replaceWith", op("$literal", doc))}).SetUpsert(true)
	case unique:
		return mongo.NewUpdateOneModel().SetFilter(filter).SetUpdate(op("$set", doc)).SetUpsert(true)
	}
	return mongo.NewUpdateManyModel().SetFilter(filter).SetUpdate(op("$set", doc)).SetUpsert(true)
}

// filter matches the documents whose keys equal those of doc. Equality alone would also
// match an array that holds the value, at the end of the path or on the way.
func (s *sink) filter(doc bson.Raw) bson.D {
	var terms []bson.D
	for _, key := range s.keys {
		path := strings.Split(key, ".")
		equal := op("$eq", doc.Lookup(path...)) // $eq keeps a value from being an operator
		if terms = append(terms, op(key, equal)); key != "_id" {
			terms = append(terms, op(key, op("$not", op("$elemMatch", equal))))
		}
		for i := 1; i < len(path); i++ {
			if doc.Lookup(path[:i]...).Type != bson.TypeArray {
				terms = append(terms, op(strings.Join(path[:i], "."), op("$not", op("$type", "array"))))
			}
		}
	}
	if len(terms) == 1 {
		return terms[0]
	}
	return op("$and", terms)
}

// refuseHexTwins fails if a key is the text of an ObjectId that the collection has.
// It would match nothing, and so add a second document that looks like the first.
func (s *sink) refuseHexTwins(docs []bson.Raw, key string) error {
	if origin := s.layout.origins[key]; origin != nil && origin.kinds.Load()&wasObjectID != 0 {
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
	switch err := s.target.FindOne(s.ctx, op(key, op("$in", ids))).Err(); {
	case err == nil:
		return fmt.Errorf("the key %q is text here, but an ObjectId in the collection: add it to object_ids", key)
	case errors.Is(err, mongo.ErrNoDocuments), hasCode(err, codeUnauthorized):
		return nil
	default:
		return s.client.explain(err)
	}
}
