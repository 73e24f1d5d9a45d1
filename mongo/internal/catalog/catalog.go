// Package catalog tells what a server has: to functions that list it, and to ATTACH.
package catalog

import (
	"context"
	"errors"

	"github.com/gadwall-db/gadwall/mongo/internal/read"
	"github.com/gadwall-db/gadwall/mongo/internal/schema"
	"github.com/gadwall-db/gadwall/mongo/internal/server"
	"github.com/gadwall-db/gadwall/tablefunc"
)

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
			if l.Type == "collection" && args.Bool("counts") {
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
