// Package catalog tells what a server has, and attaches a database as a catalog of views.
package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/mongo/internal/read"
	"github.com/gadwall-db/gadwall/mongo/internal/schema"
	"github.com/gadwall-db/gadwall/mongo/internal/server"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// An AttachRow is a view that was made.
type AttachRow struct{ Collection, View, Connection string }

// Attach makes the catalog of mongo_attach, whose views get the arguments for viewParams.
func Attach(ctx context.Context, args *tablefunc.Args, viewParams []tablefunc.Param) (rows []AttachRow, err error) {
	s, err := schema.Sampled(args)
	if err != nil {
		return nil, err
	}
	a := server.AddressAt(args.String("uri"), args)
	handle, err := server.NewHandle(ctx, a)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			server.CloseHandle(ctx, handle)
		}
	}()
	c, database, err := server.Connect(ctx, server.Address{URI: handle, Database: a.Database})
	if err != nil {
		return nil, err
	}
	unnamed := database == ""
	database = cmp.Or(database, args.String("name"))
	listings, err := c.ListAll(ctx, database)
	if err != nil && unnamed {
		return nil, fmt.Errorf("%w; %w", server.ErrNoDatabase, err)
	}
	if err != nil {
		return nil, err
	}
	collections := each.Map(listings, func(l server.Listing) string { return l.Name })
	var options string
	for _, param := range viewParams {
		if args.Has(param.Name) {
			options += ", " + param.Name + " = " + sqltext.String(args.String(param.Name))
		}
	}
	types, err := shareTypes(ctx, server.Address{URI: handle, Database: database}, collections, s)
	if err != nil {
		return nil, err
	}

	name := args.String("name")
	err = tablefunc.Attach(ctx, name, "to write a collection, use COPY ... TO 'mongodb://' (FORMAT mongo, collection 'name')", func() error {
		for i, view := range tablefunc.UniqueNames(collections) {
			options := options
			if entries := types[collections[i]]; entries != nil {
				options += ", types = " + sqltext.String("{"+strings.Join(entries, ", ")+"}")
			}
			err := tablefunc.Exec(ctx, fmt.Sprintf("CREATE VIEW %s.main.%s AS FROM mongo_scan(%s, %s, %s%s)",
				sqltext.Name(name), sqltext.Name(view), sqltext.String(handle), sqltext.String(database), sqltext.String(collections[i]), options))
			switch {
			case err == nil:
				rows = append(rows, AttachRow{collections[i], view, handle})
			case errors.Is(err, server.ErrRefused):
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
func shareTypes(ctx context.Context, a server.Address, collections []string, s *schema.Schema) (map[string][]string, error) {
	if s.Types == nil {
		return nil, nil
	}
	entries, used := map[string][]string{}, make([]bool, len(s.Types))
	for _, name := range collections {
		c, err := server.OpenCollection(ctx, a, name)
		if err != nil {
			return nil, err
		}
		seen, err := read.Find{Collection: c}.Sample(ctx, s.Size)
		if err != nil && !errors.Is(err, server.ErrRefused) { // its view will be left out
			return nil, err
		}
		for i, t := range s.Types {
			path, named := strings.CutPrefix(t.Name, name+".")
			if seen.Root.Has(t.Name) {
				path = t.Name
			} else if !named {
				continue
			}
			entries[name], used[i] = append(entries[name], bsonval.QuoteJSON(path)+": "+bsonval.QuoteJSON(t.Type.String())), true
		}
	}
	if i := slices.Index(used, false); i >= 0 {
		return nil, fmt.Errorf("types: no collection's sample has the field %q; if the sample missed it, put the collection's name and a dot before it", s.Types[i].Name)
	}
	return entries, nil
}

// A CollectionRow is a collection or a view.
type CollectionRow struct {
	Database, Name, Type string
	Documents            *int64
}

// Collections returns the rows of mongo_collections.
func Collections(ctx context.Context, args *tablefunc.Args) (rows []CollectionRow, err error) {
	a, err := server.AddressOf(args)
	if err != nil {
		return nil, err
	}
	c, named, err := server.Connect(ctx, a)
	if err != nil {
		return nil, err
	}
	databases := []string{named}
	if named == "" {
		if databases, err = c.Databases(ctx); err != nil {
			return nil, err
		}
	}
	for _, database := range databases {
		listings, err := c.ListAll(ctx, database)
		if err != nil {
			return nil, err
		}
		for _, l := range listings {
			row := CollectionRow{Database: database, Name: l.Name, Type: l.Type}
			if l.Type == "collection" {
				n, err := c.Database(database).Collection(l.Name).EstimatedDocumentCount(ctx)
				if err == nil {
					row.Documents = &n
				} else if !server.HasCode(err, server.CodeUnauthorized) {
					return nil, c.Explain(err)
				}
			}
			rows = append(rows, row)
		}
	}
	return rows, nil
}

// Describe returns the rows of mongo_schema.
func Describe(ctx context.Context, args *tablefunc.Args) ([]schema.Row, error) {
	a, addressErr := server.AddressOf(args)
	s, err := schema.Sampled(args)
	if err = errors.Join(addressErr, err); err != nil {
		return nil, err
	}
	f, err := read.NewFind(ctx, a, args)
	if err != nil {
		return nil, err
	}
	seen, err := f.Sample(ctx, s.Size)
	if err == nil {
		err = s.Infer(ctx, seen)
	}
	if err != nil {
		return nil, err
	}
	return s.Describe(seen), nil
}
