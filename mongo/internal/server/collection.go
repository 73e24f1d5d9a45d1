package server

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// ErrNoDatabase is for an address that needs one.
var ErrNoDatabase error = missing{errors.New("no database is named: give database = 'name', or put it in the connection string")}

// A Collection is a collection or view that exists, as far as the user may know.
type Collection struct {
	*mongo.Collection
	Client *Client
	// IndexedByID is false of views, time series and the oplog.
	IndexedByID bool
	// BinaryText says that strings are known to compare byte by byte, as in SQL.
	BinaryText bool
	// UUID is in hex. It is "" for a view, and if the user may not know it.
	UUID string
	// definition has its UUID and options, such as a view's pipeline, as far as the user may know.
	definition string
}

// IsSame reports whether two looks at a name have found the same collection or view.
func (c *Collection) IsSame(other *Collection) bool { return c.definition == other.definition }

// FullName returns database.collection.
func (c *Collection) FullName() string { return c.Database().Name() + "." + c.Name() }

// A Listing is what the server says of a collection.
type Listing struct {
	Name, Type string
	Options    bson.Raw // nil if the user may not know
	Info       struct{ UUID bson.Binary }
}

// List returns the collections that match a filter, by name. A user who may not list a
// database is still told the names and types of those that they may use.
func (c *Client) List(ctx context.Context, database string, filter bson.D) (listings []Listing, err error) {
	if listings, err = c.list(ctx, database, filter, options.ListCollections()); HasCode(err, CodeUnauthorized) {
		listings, err = c.list(ctx, database, filter, onlyNames())
	}
	return listings, c.Explain(err)
}

func onlyNames() *options.ListCollectionsOptionsBuilder {
	return options.ListCollections().SetNameOnly(true).SetAuthorizedCollections(true)
}

func (c *Client) list(ctx context.Context, database string, filter bson.D, how *options.ListCollectionsOptionsBuilder) (listings []Listing, err error) {
	cursor, err := c.Database(database).ListCollections(ctx, filter, how)
	if err == nil {
		err = cursor.All(ctx, &listings)
	}
	slices.SortFunc(listings, func(a, b Listing) int { return cmp.Compare(a.Name, b.Name) })
	return listings, err
}

// Names lists the names and types of a database's collections, but for the server's own.
func (c *Client) Names(ctx context.Context, database string) ([]Listing, error) {
	listings, err := c.list(ctx, database, bson.D{}, onlyNames())
	return slices.DeleteFunc(listings, func(l Listing) bool { return strings.HasPrefix(l.Name, "system.") }), c.Explain(err)
}

// Databases lists those that the user may read, but for the server's own.
func (c *Client) Databases(ctx context.Context) ([]string, error) {
	names, err := c.allDatabases(ctx)
	return slices.DeleteFunc(names, func(name string) bool { return name == "admin" || name == "config" || name == "local" }), c.Explain(err)
}

func (c *Client) allDatabases(ctx context.Context) ([]string, error) {
	return c.ListDatabaseNames(ctx, bson.D{}, options.ListDatabases().SetAuthorizedDatabases(true))
}

// A missing is the error for a collection that is not there.
type missing struct{ error }

func (missing) Is(target error) bool { return target == tablefunc.ErrNoTable }

// OpenCollection connects, and finds a collection.
func OpenCollection(ctx context.Context, a Address, name string) (*Collection, error) {
	c, database, err := ConnectToRead(ctx, a)
	if err != nil || database == "" {
		return nil, cmp.Or(err, ErrNoDatabase)
	}
	return c.Open(ctx, database, name)
}

// Open finds a collection.
func (c *Client) Open(ctx context.Context, database, name string) (*Collection, error) {
	found, err := c.List(ctx, database, bson.D{{Key: "name", Value: name}})
	if err != nil {
		return nil, err
	}
	if len(found) == 0 { // the server would answer with no documents
		return nil, c.noSuchCollection(ctx, database, name)
	}
	return &Collection{
		Collection:  c.Database(database).Collection(name),
		Client:      c,
		IndexedByID: found[0].Type == "collection" && database != "local",
		BinaryText:  found[0].Options != nil && found[0].Options.Lookup("collation").IsZero(),
		UUID:        hex.EncodeToString(found[0].Info.UUID.Data),
		definition:  found[0].Type + string(found[0].Options) + string(found[0].Info.UUID.Data),
	}, nil
}

func (c *Client) noSuchCollection(ctx context.Context, database, name string) error {
	if dotted := database + "." + name; c.database != "" && c.database != database {
		if found, _ := c.List(ctx, c.database, bsonval.Op("name", dotted)); len(found) > 0 {
			return missing{fmt.Errorf("database %q has no collection %q; did you mean %q, in those quotes?", database, name, dotted)}
		}
	}
	others, err := c.ListAll(ctx, database)
	if err != nil {
		return err
	}
	names := each.Map(others, func(other Listing) string { return other.Name })
	return missing{fmt.Errorf("database %q has no collection %q that this user may read%s", database, name, prose.Hint(name, names))}
}

// ListAll returns the Names of a database, which must exist.
func (c *Client) ListAll(ctx context.Context, database string) ([]Listing, error) {
	listings, err := c.Names(ctx, database)
	if err != nil || len(listings) > 0 {
		return listings, err
	}
	return nil, c.NoSuchDatabase(ctx, database)
}

// NoSuchDatabase returns the error for a database without collections, with the near name.
func (c *Client) NoSuchDatabase(ctx context.Context, database string) error {
	names, _ := c.allDatabases(ctx) // only for the hint
	return missing{fmt.Errorf("there is no database %q that this user may read%s", database, prose.Hint(database, names))}
}

// Remove deletes the documents that match a filter, or with none drops their collection.
func Remove(ctx context.Context, uri, collection string, filter bson.Raw) error {
	a, err := Address{URI: uri}.resolved(ctx)
	if err != nil {
		return err
	}
	c, err := dial(ctx, a, false)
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

// A Place is a collection, or with none named, all of a database.
type Place struct {
	Client               *Client
	Database, Collection string
}

// Notes returns what statements remember of a collection, under keys of their own.
func (c *Client) Notes(database, collection string) *sync.Map {
	notes, _ := c.notes.LoadOrStore(Place{c, database, collection}, new(sync.Map))
	return notes.(*sync.Map)
}

// Forget drops the notes on a collection that has been written or dropped.
func (c *Client) Forget(database, collection string) { c.notes.Delete(Place{c, database, collection}) }

// NoteRead records that the statement reads a collection. A view or a pipeline can look up
// any other of its database, so it needs whole set.
func (c *Collection) NoteRead(ctx context.Context, whole bool) {
	source := Place{c.Client, c.Database().Name(), c.Name()}
	if whole {
		source.Collection = ""
	}
	tablefunc.Shared(ctx).Store(source, true)
}

// IsRead reports whether a cursor of the statement may meet what is written to target.
func IsRead(ctx context.Context, target Place) bool {
	for key := range tablefunc.Shared(ctx).Range {
		source, ok := key.(Place)
		// The oplog, in local, has the writes to every database.
		overlaps := source.Database == "local" || source.Database == target.Database && (source.Collection == "" || source.Collection == target.Collection)
		if ok && overlaps && (source.Client == target.Client || !source.Client.deployment(ctx).isNot(target.Client.deployment(ctx))) {
			return true
		}
	}
	return false
}

// A deployment is what servers say of themselves, whatever address reaches them. What
// they would not say is empty.
type deployment struct{ kind, id string }

const standalone = "standalone"

// isNot reports whether two deployments are sure to share no data. A replica set may be a
// shard of a cluster.
func (d deployment) isNot(other deployment) bool {
	if d.kind == other.kind {
		return d.id != "" && other.id != "" && d.id != other.id
	}
	return d.kind != "" && other.kind != "" && (d.kind == standalone || other.kind == standalone)
}

func (c *Client) deployment(ctx context.Context) deployment {
	var hello struct {
		Msg      string
		SetName  string `bson:"setName"`
		Hosts    []string
		Topology struct {
			Process bson.RawValue `bson:"processId"`
		} `bson:"topologyVersion"`
	}
	err := c.Database("admin").RunCommand(ctx, bsonval.Op("isMaster", 1), options.RunCmd().SetReadPreference(c.readPreference)).Decode(&hello)
	switch {
	case err != nil:
		return deployment{}
	case hello.SetName != "":
		return deployment{"replica set", fmt.Sprint(hello.SetName, slices.Sorted(slices.Values(hello.Hosts)))}
	case hello.Msg == "isdbgrid":
		version, _ := c.Database("config").Collection("version").FindOne(ctx, bson.D{}).Raw() // not every user may read it
		return deployment{"cluster", string(version.Lookup("clusterId").Value)}
	}
	return deployment{standalone, string(hello.Topology.Process.Value)}
}
