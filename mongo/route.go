package mongo

import (
	"context"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// A route is what the server says of the ways in which it might run a query.
type route struct {
	// keys are the fields of the indexes that it considers, in each index's order.
	keys []string
	// arrays are those of them that hold an array in some document.
	arrays []string
	// movable says that an update can move a document within one of the indexes.
	movable bool
	// rigid says that a test of a field's type would cost the query its index.
	rigid   bool
	sharded bool
}

// routeOf asks for the plans of a find or an aggregate command.
func (c *collection) routeOf(ctx context.Context, command bson.D) (r route) {
	explain := bson.D{{Key: "explain", Value: command}, {Key: "verbosity", Value: "queryPlanner"}}
	reply, err := c.Database().RunCommand(ctx, explain, options.RunCmd().SetReadPreference(c.client.readPreference)).Raw()
	if err != nil || eachElement(reply, r.learn) != nil {
		return route{movable: true, rigid: true, sharded: true} // if the query is at fault, running it will say so
	}
	return r
}

// learn takes in one element of a plan. Their nesting varies with the server and its version.
func (r *route) learn(key []byte, v value) error {
	switch string(key) {
	case "command", "parsedQuery", "filter", "indexBounds": // the user's own keys and values
	case "shards":
		r.sharded = true
		return eachElement(v.data, r.learn)
	case "isPartial":
		r.rigid = r.rigid || v.data[0] == 1
	case "minRecord", "maxRecord": // a range of a clustered collection
		r.rigid = true
	case "keyPattern":
		if v.kind == bson.TypeString { // as the quick path for one value writes it
			pattern, err := parseDocument("keyPattern", string(v.text()))
			if err != nil {
				return err
			}
			v = document(pattern)
		}
		return eachElement(v.data, func(field []byte, order value) error {
			if !slices.Contains(r.keys, string(field)) {
				r.keys = append(r.keys, string(field))
			}
			r.movable = r.movable || string(field) != "_id"
			r.rigid = r.rigid || order.kind == bson.TypeString || strings.HasPrefix(string(field), "$") // hashed, text, wildcard
			return nil
		})
	case "multiKeyPaths":
		return eachElement(v.data, func(field []byte, paths value) error {
			if len(body(paths.data)) > 0 {
				r.arrays = append(r.arrays, string(field))
			}
			return nil
		})
	default:
		if v.kind == bson.TypeEmbeddedDocument || v.kind == bson.TypeArray {
			return eachElement(v.data, r.learn)
		}
	}
	return nil
}
