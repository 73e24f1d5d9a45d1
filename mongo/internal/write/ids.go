package write

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
)

// idSample is how many documents show where a collection has ObjectIds.
const idSample = 100

// matchIDs tells the layout at which of its paths of text the collection has ObjectIds. To SQL
// they are text, so a user who gives one back as it was shown means the ObjectId.
func (s *sink) matchIDs(ctx context.Context) error {
	if !s.layout.HasText() {
		return nil
	}
	cursor, err := s.target.Find(ctx, bson.D{}, options.Find().SetLimit(idSample))
	if err != nil {
		return s.client.Explain(err)
	}
	defer cursor.Close(ctx) // the first reply had all
	s.layout.HeldIDs = map[string]bool{}
	for cursor.Next(ctx) {
		if err := noteIDs(s.layout.HeldIDs, "", bsonval.Value{Kind: bson.TypeEmbeddedDocument, Data: cursor.Current}); err != nil {
			return err
		}
	}
	if err := cursor.Err(); err != nil {
		return s.client.Explain(err)
	}
	return nil
}

func noteIDs(paths map[string]bool, path string, v bsonval.Value) error {
	switch v.Kind {
	case bson.TypeObjectID:
		paths[path[1:]] = true
	case bson.TypeArray:
		return bsonval.EachElement(v.Data, func(_ []byte, element bsonval.Value) error { return noteIDs(paths, path, element) })
	case bson.TypeEmbeddedDocument:
		return bsonval.EachElement(v.Data, func(key []byte, field bsonval.Value) error { return noteIDs(paths, path+"."+string(key), field) })
	}
	return nil
}
