package mongo

import (
	"context"
	"slices"

	"github.com/gadwall-db/gadwall/mongo/internal/catalog"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// scanOptions are the options of ATTACH that are arguments of mongo_scan as they are. It learns
// the others from the attachment, which keeps a password out of the views.
var scanOptions = slices.Concat([]tablefunc.Param{sampleSizeParam}, leniencyParams, []tablefunc.Param{extraParam})

var attachOptions = slices.Concat([]tablefunc.Param{databaseParam}, loginParams, scanOptions, []tablefunc.Param{{Name: "types",
	Doc: "Types for some fields, such as {'ship.zip': 'INTEGER'}, in each collection that has the field. 'orders.ship.zip' is for one collection."}})

func newCatalog() *tablefunc.Catalog {
	return &tablefunc.Catalog{
		Spec: tablefunc.Spec{
			Name:     "mongodb",
			Doc:      "Attaches a MongoDB database, or with none named, a schema for each. Collections are read through mongo_scan.",
			Named:    attachOptions,
			Examples: []string{`ATTACH 'mongodb://localhost/app' AS exact (SAMPLE_SIZE -1)`, `SELECT count(*) FROM exact.orders`},
			External: true,
		},
		Schemes: []string{"mongodb://", "mongodb+srv://"},
		List:    catalog.List,
		Write:   writeCollection, Key: idField, Drop: dropCollection,
		Read: func(db tablefunc.Remote, table tablefunc.TableName) tablefunc.Call {
			scan := tablefunc.Call{Name: "mongo_scan", Args: []string{db.Address, table.Schema, table.Name}, Named: map[string]string{}}
			for _, option := range scanOptions {
				if db.Options.Has(option.Name) {
					scan.Named[option.Name] = db.Options.String(option.Name)
				}
			}
			return scan
		},
	}
}

func attachFunction(c *tablefunc.Catalog) *tablefunc.Table {
	return tablefunc.FromSeq(tablefunc.Spec{
		Name: "mongo_attach",
		Doc: "Does what ATTACH with READ_ONLY does, also in the loadable extension, and lists the collections with their views. " +
			"DETACH removes the catalog.",
		Params:   []tablefunc.Param{uriParam, {Name: "name", Type: tablefunc.Varchar, Doc: "The name of the catalog."}},
		Named:    attachOptions,
		Examples: []string{`CALL mongo_attach('mongodb://localhost/app', 'shop')`, `SELECT count(*) FROM shop.orders WHERE status = 'shipped'`},
		External: true,
	}, rowsOf(func(ctx context.Context, args *tablefunc.Args) ([]catalog.AttachRow, error) {
		return catalog.Attach(ctx, c, args)
	}))
}
