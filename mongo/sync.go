package mongo

import (
	"context"
	"slices"

	"github.com/gadwall-db/gadwall/mongo/internal/read"
	"github.com/gadwall-db/gadwall/mongo/internal/server"
	"github.com/gadwall-db/gadwall/mongo/internal/shape"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// Errors of mongo_changes, for [errors.Is].
var (
	// ErrNoStream is for a standalone server, a view, a time series, or a user without the right.
	ErrNoStream = server.ErrNoStream
	// ErrTokenExpired is for a token that the server's log does not reach back to.
	ErrTokenExpired = server.ErrTokenExpired
)

// An OutgrownError is that of a mongo_copy which has met a document outside its shape. It has
// the shape with which to try again.
type OutgrownError = shape.Outgrown

// An Identity is what a deployment says of itself, whichever address reaches it.
type Identity = server.Identity

// Identify asks the servers of a connection string or an @name who they are.
func Identify(ctx context.Context, uri string) (Identity, error) { return server.Identify(ctx, uri) }

func changesFunction() *tablefunc.Table {
	return &tablefunc.Table{
		Spec: tablefunc.Spec{
			Name: "mongo_changes",
			Doc: "Reads the change stream of a replica set or a cluster, from a token up to the present. " +
				"The last row is a checkpoint, whose token is the one to go on from.",
			Params: []tablefunc.Param{
				{Name: "collection", Type: tablefunc.List{Elem: tablefunc.Varchar}, Doc: "A collection, a list of them, or '' for all of the database."},
			},
			Named: slices.Concat([]tablefunc.Param{
				{Name: "after", Type: tablefunc.Varchar, Doc: "The token of the last row that has been dealt with. Without it there is only the checkpoint."},
			}, serverParams),
			Examples: []string{
				`SET VARIABLE token = (SELECT token FROM mongo_changes('orders', database = 'app'))`,
				`SELECT operation, id, document FROM mongo_changes('orders', after = getvariable('token'), database = 'app')`,
			},
			External: true,
		},
		Bind: read.PlanChanges,
	}
}

func copyFunction() *tablefunc.Table {
	return &tablefunc.Table{
		Spec: tablefunc.Spec{
			Name: "mongo_copy",
			Doc: "Reads a collection as sync, diff and export do: with every field, and with no two kinds of value spelled alike. " +
				"It fails at a document that is outside its shape.",
			Params: []tablefunc.Param{collectionParam},
			Named: slices.Concat([]tablefunc.Param{
				{Name: "shape", Type: tablefunc.Varchar, Doc: "From mongo_shape. Without it every document is inspected first."},
				{Name: "filter", Type: tablefunc.Varchar, Doc: filterParam.Doc},
				{Name: "min", Type: tablefunc.Blob, Doc: "The first _id, as one of the cuts of mongo_shape."},
				{Name: "max", Type: tablefunc.Blob, Doc: "The _id to stop before."},
				{Name: "ids", Type: tablefunc.List{Elem: tablefunc.Blob},
					Doc: "The documents to read, by the id_bson of mongo_changes. The column " + shape.GoneColumn + " is true for one that is no more."},
				{Name: "as_of", Type: tablefunc.UBigInt, Doc: "The cluster_time at which ids are read, if the server still has that snapshot."},
			}, serverParams),
			Examples: []string{`FROM mongo_copy('orders', database = 'app')`},
			External: true,
		},
		Bind: read.PlanCopy,
	}
}

func shapeFunction() *tablefunc.Table {
	targets := tablefunc.Enum{string(shape.DuckDB), string(shape.PostgreSQL), string(shape.MySQL), string(shape.SQLite)}
	return tablefunc.FromSeq(tablefunc.Spec{
		Name:   "mongo_shape",
		Doc:    "Gives a shape for mongo_copy, the server's estimate of the documents, and _ids that cut them into parts.",
		Params: []tablefunc.Param{collectionParam},
		Named: slices.Concat([]tablefunc.Param{
			{Name: "target", Type: targets, Default: string(shape.DuckDB), Doc: "The kind of database whose types and names the columns must suit."},
			{Name: "shape", Type: tablefunc.Varchar, Doc: "An earlier shape to grow, in place of target."},
			sampleSizeParam,
			{Name: "part_bytes", Type: tablefunc.BigInt, Doc: "About how much BSON lies between two cuts. Without it there are none."},
		}, serverParams),
		Examples: []string{`SELECT shape FROM mongo_shape('orders', database = 'app', sample_size = -1)`},
		External: true,
	}, rowsOf(read.DescribeShape))
}
