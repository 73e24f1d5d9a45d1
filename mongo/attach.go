package mongo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

var uriParam = tablefunc.Param{Name: "uri", Type: tablefunc.Varchar, Doc: "A connection string, or '' for $" + uriVariable + "."}

func connectFunction() *tablefunc.Scalar {
	return &tablefunc.Scalar{
		Spec: tablefunc.Spec{
			Name:   "mongo_connect",
			Doc:    "Connects, and returns a handle for the parameter connection. The handle holds no password.",
			Params: []tablefunc.Param{uriParam},
			Examples: []string{
				`SET VARIABLE c = mongo_connect('mongodb://localhost/app')`,
				`FROM mongo_query('orders', '{}', connection = getvariable('c'))`,
			},
			External: true,
		},
		Returns: tablefunc.Varchar,
		Call: eachText(func(ctx context.Context, uri string, out *tablefunc.Vector, row int) error {
			handle, err := newHandle(ctx, address{uri: cmp.Or(uri, os.Getenv(uriVariable))})
			if err != nil {
				return err
			}
			return out.SetString(row, handle)
		}),
	}
}

func closeFunction() *tablefunc.Scalar {
	return &tablefunc.Scalar{
		Spec: tablefunc.Spec{
			Name:     "mongo_close",
			Doc:      "Closes a connection, and returns whether it was open.",
			Params:   []tablefunc.Param{{Name: "handle", Type: tablefunc.Varchar, Doc: "A handle from mongo_connect or mongo_attach."}},
			Examples: []string{`SELECT mongo_close(getvariable('c'))`},
		},
		Returns: tablefunc.Boolean,
		Call: eachText(func(ctx context.Context, handle string, out *tablefunc.Vector, row int) error {
			return out.SetBool(row, closeHandle(ctx, handle))
		}),
	}
}

// eachText makes a scalar function of one VARCHAR, which must not be NULL.
func eachText(call func(ctx context.Context, text string, out *tablefunc.Vector, row int) error) func(context.Context, *tablefunc.Batch, *tablefunc.Vector) error {
	return func(ctx context.Context, in *tablefunc.Batch, out *tablefunc.Vector) error {
		for row := range in.Len() {
			if in.Column(0).IsNull(row) {
				return errors.New("the argument is NULL")
			}
			if err := call(ctx, in.Column(0).Text(row), out, row); err != nil {
				return err
			}
		}
		return nil
	}
}

type attachRow struct{ Collection, View, Connection string }

var viewParams = slices.Concat([]tablefunc.Param{sampleSizeParam}, leniencyParams, []tablefunc.Param{extraParam})

func attachFunction() *tablefunc.Table {
	return tablefunc.FromSeq(tablefunc.Spec{
		Name: "mongo_attach",
		Doc: "Makes a read-only catalog with a view of each collection, and lists the views. " +
			"They read through mongo_scan, and hold a handle rather than the password. DETACH removes the catalog.",
		Params: []tablefunc.Param{uriParam, {Name: "name", Type: tablefunc.Varchar, Doc: "The name of the catalog."}},
		Named: slices.Concat([]tablefunc.Param{databaseParam}, loginParams, viewParams, []tablefunc.Param{{Name: "types",
			Doc: "Types for some fields, such as {'ship.zip': 'INTEGER'}, in each collection that has the field. 'orders.ship.zip' is for one collection."}}),
		Examples: []string{`CALL mongo_attach('mongodb://localhost/app', 'shop')`, `SELECT count(*) FROM shop.orders WHERE status = 'shipped'`},
		External: true,
	}, rowsOf(attach))
}

func attach(ctx context.Context, args *tablefunc.Args) (rows []attachRow, err error) {
	s, err := sampledSchema(args)
	if err != nil {
		return nil, err
	}
	a := addressAt(args.String("uri"), args)
	handle, err := newHandle(ctx, a)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			closeHandle(ctx, handle)
		}
	}()
	c, database, err := connect(ctx, address{uri: handle, database: a.database})
	if err != nil {
		return nil, err
	}
	unnamed := database == ""
	database = cmp.Or(database, args.String("name"))
	listings, err := c.listAll(ctx, database)
	if err != nil && unnamed {
		return nil, fmt.Errorf("%w; %w", errNoDatabase, err)
	}
	if err != nil {
		return nil, err
	}
	var collections []string
	for _, l := range slices.DeleteFunc(listings, listing.isInternal) {
		collections = append(collections, l.Name)
	}
	var options string
	for _, param := range viewParams {
		if args.Has(param.Name) {
			options += ", " + param.Name + " = " + sqltext.String(args.String(param.Name))
		}
	}
	types, err := shareTypes(ctx, address{uri: handle, database: database}, collections, s)
	if err != nil {
		return nil, err
	}

	catalog := args.String("name")
	err = tablefunc.Attach(ctx, catalog, "to write a collection, use COPY ... TO 'mongodb://' (FORMAT mongo, collection 'name')", func() error {
		for i, view := range tablefunc.UniqueNames(collections) {
			options := options
			if entries := types[collections[i]]; entries != nil {
				options += ", types = " + sqltext.String("{"+strings.Join(entries, ", ")+"}")
			}
			err := tablefunc.Exec(ctx, fmt.Sprintf("CREATE VIEW %s.main.%s AS FROM mongo_scan(%s, %s, %s%s)",
				sqltext.Name(catalog), sqltext.Name(view), sqltext.String(handle), sqltext.String(database), sqltext.String(collections[i]), options))
			switch {
			case err == nil:
				rows = append(rows, attachRow{collections[i], view, handle})
			case errors.Is(err, errRefused):
				tablefunc.Warn(ctx, "left out %q: %s", collections[i], strings.SplitN(err.Error(), "\n", 2)[0])
			default:
				return err
			}
		}
		return nil
	})
	return rows, err
}

// shareTypes returns for each collection the entries of types that concern it, as JSON.
func shareTypes(ctx context.Context, a address, collections []string, s *schema) (map[string][]string, error) {
	if s.types == nil {
		return nil, nil
	}
	entries, used := map[string][]string{}, make([]bool, len(s.types))
	for _, name := range collections {
		c, err := openCollection(ctx, a, name)
		if err != nil {
			return nil, err
		}
		seen, err := find{collection: c}.sample(ctx, s.size)
		if err != nil && !errors.Is(err, errRefused) { // its view will be left out
			return nil, err
		}
		for i, t := range s.types {
			path, named := strings.CutPrefix(t.Name, name+".")
			if seen.root.has(t.Name) {
				path = t.Name
			} else if !named {
				continue
			}
			entries[name], used[i] = append(entries[name], quoteJSON(path)+": "+quoteJSON(t.Type.String())), true
		}
	}
	if i := slices.Index(used, false); i >= 0 {
		return nil, fmt.Errorf("types: no collection's sample has the field %q; if the sample missed it, put the collection's name and a dot before it", s.types[i].Name)
	}
	return entries, nil
}
