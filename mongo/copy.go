package mongo

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"

	"github.com/gadwall-db/gadwall/tablefunc"
)

// Values of write_mode.
const (
	insertMode  = "insert"
	replaceMode = "replace"
	updateMode  = "update"
)

func format() *tablefunc.Format {
	names := tablefunc.List{Elem: tablefunc.Varchar}
	return &tablefunc.Format{
		Spec: tablefunc.Spec{
			Name: "mongo",
			Doc: "Writes each row as a document. The target is a connection string, or 'mongodb://' alone for $" + uriVariable + " or connection. " +
				"A JSON column is read as Extended JSON, and a lone column named $ is the whole document, as JSON, a STRUCT or a BLOB of BSON.",
			Named: slices.Concat([]tablefunc.Param{
				{Name: "collection", Type: tablefunc.Varchar, Doc: "The collection, which its first document makes if it is missing. Required."},
				{Name: "write_mode", Type: tablefunc.Enum{insertMode, replaceMode, updateMode}, Default: insertMode,
					Doc: "Insert, replace the document with the same key, or set the row's fields in it. The last two insert where there is none."},
				{Name: "key", Type: names, Default: "_id", Doc: "The fields that replace and update match."},
				{Name: "ordered", Type: tablefunc.Boolean, Default: "true",
					Doc: "False lets the server insert the documents of a request in any order, and go on past one that it refuses. Give it for a sharded collection."},
				{Name: "object_ids", Type: names, Doc: "Paths of text that is written as ObjectId, such as ['_id', 'items.product']. What the statement reads from MongoDB needs none."},
				{Name: "dry_run", Type: tablefunc.Boolean, Default: "false", Doc: "Checks the documents and the right to write them, and writes none."},
				databaseParam, connectionParam,
			}, loginParams),
			Examples: []string{
				`COPY (FROM mongo_query('orders', '{}', database = 'app')) TO 'mongodb://localhost/app' (FORMAT mongo, collection 'archive', object_ids ['_id'])`,
				`COPY (SELECT 7 AS customer_id, 'gold' AS tier) TO 'mongodb://localhost/app' (FORMAT mongo, collection 'tiers', write_mode 'update', key 'customer_id')`,
			},
			External: true,
		},
		Target: tablefunc.Server,
		Bind:   planCopy,
		Study:  study,
	}
}

func planCopy(ctx context.Context, target tablefunc.Target) (*tablefunc.CopyPlan, error) {
	options := target.Options
	uri := target.Path
	switch {
	case !options.Has("collection"):
		return nil, errors.New("name the collection: (FORMAT mongo, collection 'name')")
	case uri == "mongodb://":
		uri = options.String("connection")
	case options.Has("connection"):
		return nil, errors.New("with connection, the target must be 'mongodb://'")
	}
	layoutOf := func(ctx context.Context) (*rowLayout, error) {
		return newRowLayout(target.Columns, options.Strings("object_ids"), cmp.Or(relayOf(ctx), &relay{carrier: -1}))
	}
	layout, err := layoutOf(ctx)
	if err != nil {
		return nil, err
	}
	mode, keys := options.String("write_mode"), options.Strings("key")
	if mode == insertMode && options.Has("key") {
		return nil, errors.New("key needs the write_mode 'replace' or 'update'")
	}
	ordered := options.Bool("ordered")
	if mode != insertMode {
		if !ordered {
			return nil, errors.New("ordered false needs the write_mode 'insert': of two rows with one key, the later must win")
		}
		if err := checkUpsert(layout, mode, keys); err != nil {
			return nil, err
		}
	}
	// A run is one chunk, which a source of large documents keeps short.
	return &tablefunc.CopyPlan{RunRows: 1, Open: func(ctx context.Context, path string) (tablefunc.Sink, error) {
		if path != target.Path {
			return nil, errors.New("the target must be a connection string, without options that split or rename files")
		}
		layout, err := layoutOf(ctx) // each run of a prepared statement has its own relay
		if err != nil {
			return nil, err
		}
		c, database, err := connect(ctx, addressAt(uri, options))
		if err != nil || database == "" {
			return nil, cmp.Or(err, errNoDatabase)
		}
		if !c.acknowledged {
			tablefunc.Warn(ctx, "with w=0 in the connection string, documents that the server refuses are lost without an error")
		}
		s := &sink{ctx: ctx, client: c, target: c.Database(database).Collection(options.String("collection")), layout: layout, mode: mode, keys: keys, ordered: ordered}
		s.wait = func() error { return nil }
		if s.dry = options.Bool("dry_run"); s.dry {
			err = s.checkAccess(ctx)
		} else if isRead(ctx, place{c, database, s.target.Name()}) {
			s.spool, err = os.CreateTemp("", "gadwall-*.bson")
		}
		return s, err
	}}, nil
}
