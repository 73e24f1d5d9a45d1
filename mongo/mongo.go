// Package mongo reads and writes MongoDB collections and BSON files as DuckDB table
// functions. A value arrives exactly, or the statement fails, or the user has asked
// for leniency and is told the count.
package mongo

import (
	"context"
	"errors"
	"strings"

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
	parsed, err := parseDocument("filter", filter)
	if err != nil {
		return err
	}
	c, err := dial(ctx, address{uri: uri})
	if err != nil {
		return err
	}
	defer c.Close()
	if c.database == "" {
		return errNoDatabase
	}
	target := c.Database(c.database).Collection(collection)
	if filter == "" {
		return c.explain(target.Drop(ctx))
	}
	if strings.TrimSpace(filter) == "" {
		return errors.New("the filter is blank")
	}
	_, err = target.DeleteMany(ctx, parsed)
	return c.explain(err)
}
