package server

import (
	"context"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/mongo/internal/mongosh"
)

// A Route is what the server says of the ways in which it might run a query.
type Route struct {
	// Keys are the fields of the indexes that it considers, in each index's order.
	Keys []string
	// Arrays are those of them that hold an array in some document.
	Arrays []string
	// Movable says that an update can move a document within one of the indexes.
	Movable bool
	// Rigid says that a test of a field's type would cost the query its index.
	Rigid bool
	// Sharded says that it goes through a router, where two documents may have the same _id.
	Sharded bool

	collated, pipelined bool
	asked               time.Time
	time                *bson.Timestamp // the server's then, if it keeps snapshots
}

// Confirms reports whether the plans use an index, and show c to be what pushdown takes it for:
// no view, and with no collation that it was found without.
func (r Route) Confirms(c *Collection) bool {
	return r.Keys != nil && c.IndexedByID && !r.pipelined && (!r.collated || !c.BinaryText)
}

// RouteOf asks for the plans of a find or an aggregate command.
func (c *Collection) RouteOf(ctx context.Context, command bson.D) (r Route) {
	explain := bson.D{{Key: "explain", Value: command}, {Key: "verbosity", Value: "queryPlanner"}}
	reply, err := c.Database().RunCommand(ctx, explain, options.RunCmd().SetReadPreference(c.Client.readPreference)).Raw()
	if err != nil || bsonval.EachElement(reply, r.learn) != nil {
		return Route{Movable: true, Rigid: true, Sharded: true} // if the query is at fault, running it will say so
	}
	r.asked = time.Now()
	_, isFind := reply.Lookup("command", "find").StringValueOK()
	r.pipelined = !isFind
	if t, i, ok := reply.Lookup("operationTime").TimestampOK(); ok {
		r.time = &bson.Timestamp{T: t, I: i}
	}
	// Through a router, that is the time of only the shards that were asked.
	if t, i, ok := reply.Lookup("$clusterTime", "clusterTime").TimestampOK(); ok && r.Sharded {
		r.time = &bson.Timestamp{T: t, I: i}
	}
	return r
}

// learn takes in one element of a plan. Their nesting varies with the server and its version.
func (r *Route) learn(key []byte, v bsonval.Value) error {
	switch string(key) {
	case "command", "parsedQuery", "filter", "indexBounds": // the user's own keys and values
	case "shards":
		r.Sharded = true
		return bsonval.EachElement(v.Data, r.learn)
	case "collation":
		r.collated = true
	case "isPartial":
		r.Rigid = r.Rigid || v.Data[0] == 1
	case "minRecord", "maxRecord": // a range of a clustered collection
		r.Rigid = true
	case "keyPattern":
		if v.Kind == bson.TypeString { // as the quick path for one value writes it
			pattern, err := mongosh.Document("keyPattern", string(v.Text()))
			if err != nil {
				return err
			}
			v = bsonval.Document(pattern)
		}
		return bsonval.EachElement(v.Data, func(field []byte, order bsonval.Value) error {
			if !slices.Contains(r.Keys, string(field)) {
				r.Keys = append(r.Keys, string(field))
			}
			r.Movable = r.Movable || string(field) != "_id"
			r.Rigid = r.Rigid || order.Kind == bson.TypeString || strings.HasPrefix(string(field), "$") // hashed, text, wildcard
			return nil
		})
	case "multiKeyPaths":
		return bsonval.EachElement(v.Data, func(field []byte, paths bsonval.Value) error {
			if len(bsonval.Body(paths.Data)) > 0 {
				r.Arrays = append(r.Arrays, string(field))
			}
			return nil
		})
	default:
		if v.Kind == bson.TypeEmbeddedDocument || v.Kind == bson.TypeArray {
			return bsonval.EachElement(v.Data, r.learn)
		}
	}
	return nil
}
