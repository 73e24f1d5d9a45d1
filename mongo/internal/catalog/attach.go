package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/mongo/internal/read"
	"github.com/gadwall-db/gadwall/mongo/internal/schema"
	"github.com/gadwall-db/gadwall/mongo/internal/server"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// listsAtOnce is how many databases are asked for their collections at a time.
const listsAtOnce = 16

// List returns the collections of the database that db names, or else of all that the user may read.
func List(ctx context.Context, db tablefunc.Remote) (*tablefunc.Listing, error) {
	s, err := schema.Sampled(db.Options)
	if err != nil {
		return nil, err
	}
	c, named, err := server.ConnectToRead(ctx, server.Address{URI: db.Address})
	if err != nil {
		return nil, err
	}
	all := &tablefunc.Listing{Default: named, Schemas: []string{named}}
	if named == "" {
		if all.Schemas, err = c.Databases(ctx); err != nil {
			return nil, err
		}
	}
	found, failures := make([][]server.Listing, len(all.Schemas)), make([]error, len(all.Schemas))
	var group errgroup.Group
	group.SetLimit(listsAtOnce)
	for i, database := range all.Schemas {
		group.Go(func() error {
			if found[i], failures[i] = c.Names(ctx, database); named == "" && errors.Is(failures[i], server.ErrRefused) {
				return nil
			}
			return failures[i]
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for i, database := range all.Schemas {
		if failures[i] != nil {
			tablefunc.Warn(ctx, "the collections of %q are not listed: %v", database, failures[i])
		}
		for _, l := range found[i] {
			all.Tables = append(all.Tables, tablefunc.TableName{Schema: database, Name: l.Name})
		}
	}

	type listed struct{ address string }
	if _, before := c.Notes(named, "").LoadOrStore(listed{db.Address}, true); before {
		return all, nil
	}
	if named != "" && all.Tables == nil && !tablefunc.StatementOf(ctx).Stores { // MongoDB has no empty databases
		tablefunc.Warn(ctx, "as yet %v", c.NoSuchDatabase(ctx, named))
	}
	return all, checkTypes(ctx, db.Address, all.Tables, s)
}

// checkTypes refuses an entry of the option types that concerns no collection, as after a typo.
func checkTypes(ctx context.Context, address string, tables []tablefunc.TableName, s *schema.Schema) error {
	unused := slices.DeleteFunc(slices.Clone(s.Types), func(t tablefunc.Column) bool {
		return slices.ContainsFunc(tables, func(table tablefunc.TableName) bool { return strings.HasPrefix(t.Name, table.Name+".") })
	})
	for i := 0; i < len(tables) && len(unused) > 0; i++ {
		seen, err := read.SampleOf(ctx, server.Address{URI: address, Database: tables[i].Schema}, tables[i].Name, s)
		if errors.Is(err, server.ErrRefused) || errors.Is(err, tablefunc.ErrNoTable) {
			continue
		}
		if err != nil {
			return err
		}
		unused = slices.DeleteFunc(unused, func(t tablefunc.Column) bool { return seen.Root.Has(t.Name) })
	}
	if len(unused) > 0 {
		return fmt.Errorf("types: no collection's sample has the field %q; if the sample missed it, put the collection's name and a dot before it", unused[0].Name)
	}
	return nil
}

// An AttachRow is a collection of mongo_attach.
type AttachRow struct{ Collection, View, Connection string }

// Attach is mongo_attach, which gives c the options that it shares with ATTACH.
func Attach(ctx context.Context, c *tablefunc.Catalog, args *tablefunc.Args) (rows []AttachRow, err error) {
	s, err := schema.Sampled(args)
	if err != nil {
		return nil, err
	}
	a, name := server.AddressAt(args.String("uri"), args), args.String("name")
	handle, err := server.NewHandle(ctx, a)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			server.CloseHandle(ctx, handle)
		}
	}()
	client, database, err := server.Connect(ctx, server.Address{URI: handle, Database: a.Database})
	if err != nil {
		return nil, err
	}
	if database != "" {
		if _, err := client.ListAll(ctx, database); err != nil {
			return nil, err
		}
	} else if namesake, _ := client.Names(ctx, name); len(namesake) > 0 { // the name may not even be fit for a database
		database = name
	}

	options := args.Given()
	for _, own := range []string{"uri", "name", "username", "password"} {
		delete(options, own)
	}
	options["database"], options["read_only"] = database, "true"
	if s.Types != nil {
		options["types"] = "{" + each.Join(s.Types, ", ", func(t tablefunc.Column) string {
			return bsonval.QuoteJSON(t.Name) + ": " + bsonval.QuoteJSON(t.Type.String())
		}) + "}"
	}
	tables, err := c.Attach(ctx, handle, name, options)
	return each.Map(tables, func(t tablefunc.AttachedTable) AttachRow {
		if database == "" {
			return AttachRow{t.Table.Schema + "." + t.Table.Name, t.View.Schema + "." + t.View.Name, handle}
		}
		return AttachRow{t.Table.Name, t.View.Name, handle}
	}), err
}
