package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/gadwall-db/gadwall/internal/near"
)

// ErrNoDatabase is for an address that needs one.
var ErrNoDatabase = errors.New("no database is named: give database = 'name', or put it in the connection string")

// A Collection is a collection or view that exists, as far as the user may know.
type Collection struct {
	*mongo.Collection
	Client *Client
	// IndexedByID is false of views, time series and the oplog.
	IndexedByID bool
	// BinaryText says that strings are known to compare byte by byte, as in SQL.
	BinaryText bool
}

// FullName returns database.collection.
func (c *Collection) FullName() string { return c.Database().Name() + "." + c.Name() }

// A Listing is what the server says of a collection.
type Listing struct {
	Name, Type string
	Options    *struct{ Collation bson.Raw } // nil if the user may not know
}

// List returns the collections that match a filter, by name. A user who may not list a
// database is still told the names and types of those that they may use.
func (c *Client) List(ctx context.Context, database string, filter bson.D) (listings []Listing, err error) {
	cursor, err := c.Database(database).ListCollections(ctx, filter)
	if HasCode(err, CodeUnauthorized) {
		cursor, err = c.Database(database).ListCollections(ctx, filter, options.ListCollections().SetNameOnly(true).SetAuthorizedCollections(true))
	}
	if err == nil {
		err = cursor.All(ctx, &listings)
	}
	slices.SortFunc(listings, func(a, b Listing) int { return cmp.Compare(a.Name, b.Name) })
	return listings, c.Explain(err)
}

// Databases lists those that the user may read.
func (c *Client) Databases(ctx context.Context) ([]string, error) {
	names, err := c.ListDatabaseNames(ctx, bson.D{}, options.ListDatabases().SetAuthorizedDatabases(true))
	return names, c.Explain(err)
}

// OpenCollection connects, and finds a collection.
func OpenCollection(ctx context.Context, a Address, name string) (*Collection, error) {
	c, database, err := Connect(ctx, a)
	if err != nil {
		return nil, err
	}
	if database == "" {
		return nil, ErrNoDatabase
	}
	found, err := c.List(ctx, database, bson.D{{Key: "name", Value: name}})
	if err != nil {
		return nil, err
	}
	if len(found) == 0 { // the server would answer with no documents
		others, err := c.ListAll(ctx, database)
		if err != nil {
			return nil, err
		}
		var names []string
		for _, other := range others {
			names = append(names, other.Name)
		}
		return nil, fmt.Errorf("database %q has no collection %q that this user may read%s", database, name, near.Hint(name, names))
	}
	return &Collection{
		Collection:  c.Database(database).Collection(name),
		Client:      c,
		IndexedByID: found[0].Type == "collection" && database != "local",
		BinaryText:  found[0].Options != nil && found[0].Options.Collation == nil,
	}, nil
}

// ListAll lists a database that exists, but for the server's own collections.
func (c *Client) ListAll(ctx context.Context, database string) ([]Listing, error) {
	listings, err := c.List(ctx, database, bson.D{})
	if err != nil || len(listings) > 0 {
		return slices.DeleteFunc(listings, func(l Listing) bool { return strings.HasPrefix(l.Name, "system.") }), err
	}
	names, _ := c.Databases(ctx) // only for the hint
	return nil, fmt.Errorf("there is no database %q that this user may read%s", database, near.Hint(database, names))
}

// Remove deletes the documents that match a filter, or with none drops their collection.
func Remove(ctx context.Context, uri, collection string, filter bson.Raw) error {
	c, err := dial(ctx, Address{URI: uri})
	if err != nil {
		return err
	}
	defer c.Close()
	if c.database == "" {
		return ErrNoDatabase
	}
	if target := c.Database(c.database).Collection(collection); filter == nil {
		err = target.Drop(ctx)
	} else {
		_, err = target.DeleteMany(ctx, filter)
	}
	return c.Explain(err)
}
