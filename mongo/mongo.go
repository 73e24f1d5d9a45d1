// Package mongo reads and writes MongoDB collections and BSON files as DuckDB table
// functions. A value arrives exactly, or the statement fails, or the user has asked
// for leniency and is told the count.
package mongo

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/mongo/internal/mongosh"
	"github.com/gadwall-db/gadwall/mongo/internal/server"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// Functions returns the MongoDB functions and the COPY format mongo.
func Functions() []tablefunc.Function {
	return []tablefunc.Function{
		queryFunction(), scanFunction(), aggregateFunction(), collectionsFunction(), schemaFunction(),
		connectFunction(), closeFunction(), attachFunction(), readFunction(), format(),
	}
}

// Remove deletes the documents that match a filter from a collection of the database
// in uri. With an empty filter it drops the collection; "{}" only empties it.
func Remove(ctx context.Context, uri, collection, filter string) error {
	parsed, err := mongosh.Document("filter", filter)
	if err != nil {
		return err
	}
	if filter == "" {
		parsed = nil
	} else if strings.TrimSpace(filter) == "" {
		return errors.New("the filter is blank")
	}
	return server.Remove(ctx, uri, collection, parsed)
}

var (
	sampleSizeParam = tablefunc.Param{Name: "sample_size", Type: tablefunc.BigInt, Default: "2000",
		Doc: "Documents inspected for types, half from each end of a collection. -1 is all."}
	leniencyParams = tablefunc.LeniencyParams("on_mismatch")
	extraParam     = tablefunc.Param{Name: "extra", Type: tablefunc.Varchar,
		Doc: "Name of a JSON column that collects the fields that no other column holds."}

	schemaParams = slices.Concat([]tablefunc.Param{
		{Name: "columns", Doc: `Names, as '["a", "b.c"]' or a list, or names with types, as '{"a": "DECIMAL(10,2)"}' or a struct. ` +
			`A dot is a path, and $ is the whole document. By default all fields, with inferred types.`},
		typesParam, sampleSizeParam,
	}, leniencyParams, []tablefunc.Param{
		extraParam,
		{Name: "exact_json", Type: tablefunc.Boolean, Default: "false",
			Doc: `Gives JSON that FORMAT mongo writes back as it was: a small int64 is {"$numberLong": "5"}, and what cannot be spelled is an error.`},
	})

	typesParam = tablefunc.Param{Name: "types",
		Doc: "Types for some fields, such as {'ship.zip': 'INTEGER'}. A dot is a path, also into the documents of an array. The rest are inferred."}
	databaseParam   = tablefunc.Param{Name: "database", Type: tablefunc.Varchar, Doc: "The database. By default the one in the connection string."}
	connectionParam = tablefunc.Param{Name: "connection", Type: tablefunc.Varchar, Doc: "A handle from mongo_connect."}
	loginParams     = []tablefunc.Param{
		{Name: "username", Type: tablefunc.Varchar, Doc: "A user of the database or, failing that, of admin, unless the connection string has an authSource."},
		{Name: "password", Type: tablefunc.Varchar, Secret: true, Doc: "The user's password."},
	}
	serverParams = slices.Concat([]tablefunc.Param{
		{Name: "hostname", Type: tablefunc.Varchar, Default: "localhost", Doc: "The one server to read from."},
		{Name: "port", Type: tablefunc.USmallInt, Default: "27017", Doc: "Its port."},
		{Name: "uri", Type: tablefunc.Varchar, Doc: "A connection string, in place of hostname and port. By default $" + server.URIVariable + "."},
		connectionParam, databaseParam,
	}, loginParams)

	collectionParam = tablefunc.Param{Name: "collection", Type: tablefunc.Varchar, Doc: "A collection or view."}
	filterParam     = tablefunc.Param{Name: "filter", Type: tablefunc.Varchar, Optional: true, Doc: "A MongoDB filter, in Extended JSON or as mongosh writes it."}
	orderParams     = []tablefunc.Param{
		{Name: "sort", Type: tablefunc.Varchar, Doc: "The order in which the server sends documents, such as '{date: -1}'."},
		{Name: "max_rows", Type: tablefunc.BigInt, Doc: "The most documents that the server sends. It applies before WHERE."},
	}
	findParams = slices.Concat(schemaParams, orderParams, []tablefunc.Param{
		{Name: "partitions", Type: tablefunc.Integer, Default: "1",
			Doc: "Parallel cursors over ranges of _id, up to 64. Views, time series, sort and max_rows use one."},
	})

	uriParam = tablefunc.Param{Name: "uri", Type: tablefunc.Varchar, Doc: "A connection string, or '' for $" + server.URIVariable + "."}
)

// viewParams are passed on to the views of mongo_attach.
var viewParams = slices.Concat([]tablefunc.Param{sampleSizeParam}, leniencyParams, []tablefunc.Param{extraParam})
