package mongo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/gadwall-db/gadwall/internal/near"
)

var errNoDatabase = errors.New("no database is named: give database = 'name', or put it in the connection string")

// A collection is a collection or view that exists, as far as the user may know.
type collection struct {
	*mongo.Collection
	client *client
	// indexedByID is false of views, time series and the oplog.
	indexedByID bool
	// binaryText says that strings are known to compare byte by byte, as in SQL.
	binaryText bool
}

func (c *collection) fullName() string { return c.Database().Name() + "." + c.Name() }

// A listing is what the server says of a collection.
type listing struct {
	Name, Type string
	Options    *struct{ Collation bson.Raw } // nil if the user may not know
}

// list returns the collections that match a filter, by name. A user who may not list a
// database is still told the names and types of those that they may use.
func (c *client) list(ctx context.Context, database string, filter bson.D) (listings []listing, err error) {
	cursor, err := c.Database(database).ListCollections(ctx, filter)
	if hasCode(err, codeUnauthorized) {
		cursor, err = c.Database(database).ListCollections(ctx, filter, options.ListCollections().SetNameOnly(true).SetAuthorizedCollections(true))
	}
	if err == nil {
		err = cursor.All(ctx, &listings)
	}
	slices.SortFunc(listings, func(a, b listing) int { return cmp.Compare(a.Name, b.Name) })
	return listings, c.explain(err)
}

func (c *client) databases(ctx context.Context) ([]string, error) {
	names, err := c.ListDatabaseNames(ctx, bson.D{}, options.ListDatabases().SetAuthorizedDatabases(true))
	return names, c.explain(err)
}

func openCollection(ctx context.Context, a address, name string) (*collection, error) {
	c, database, err := connect(ctx, a)
	if err != nil {
		return nil, err
	}
	if database == "" {
		return nil, errNoDatabase
	}
	found, err := c.list(ctx, database, bson.D{{Key: "name", Value: name}})
	if err != nil {
		return nil, err
	}
	if len(found) == 0 { // the server would answer with no documents
		others, err := c.listAll(ctx, database)
		if err != nil {
			return nil, err
		}
		var names []string
		for _, other := range others {
			names = append(names, other.Name)
		}
		return nil, fmt.Errorf("database %q has no collection %q that this user may read%s", database, name, near.Hint(name, names))
	}
	return &collection{
		Collection:  c.Database(database).Collection(name),
		client:      c,
		indexedByID: found[0].Type == "collection" && database != "local",
		binaryText:  found[0].Options != nil && found[0].Options.Collation == nil,
	}, nil
}

// listAll lists a database that exists.
func (c *client) listAll(ctx context.Context, database string) ([]listing, error) {
	listings, err := c.list(ctx, database, bson.D{})
	if err != nil || len(listings) > 0 {
		return listings, err
	}
	names, _ := c.databases(ctx) // only for the hint
	return nil, fmt.Errorf("there is no database %q that this user may read%s", database, near.Hint(database, names))
}
