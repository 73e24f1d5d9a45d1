package write

import (
	"reflect"
	"sync"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/xoptions"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/mongo/internal/server"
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
