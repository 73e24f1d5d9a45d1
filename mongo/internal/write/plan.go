// Package write is the sink of FORMAT mongo. It sends documents in order, in one of the write
// modes, and says how many were written if it fails.
package write

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/gadwall-db/gadwall/internal/files"
	"github.com/gadwall-db/gadwall/mongo/internal/relay"
	"github.com/gadwall-db/gadwall/mongo/internal/server"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// Values of write_mode.
const (
	InsertMode   = "insert"
	ReplaceMode  = "replace"
	UpdateMode   = "update"
	TruncateMode = "truncate"
	DeleteMode   = "delete"
)

// Values of create_collection.
const (
	CreateMissing = "missing"
	CreateNew     = "new"
	CreateReplace = "replace"
)

// A request is what a COPY asks for.
type request struct {
	collection string
	layout     *relay.RowLayout
	mode       string
	create     string
	keys       []string
	// paths are the columns that stand for nested fields.
	paths []string
	// unordered says that the server need not keep the order within a request.
	unordered bool
	// choosesOrder says that the user has left that to the kind of target.
	choosesOrder bool
	// dry says that documents are only checked.
	dry bool
	// matchesIDs says that text follows the ObjectIds that the collection has.
	matchesIDs bool
}

func (r *request) usesKeys() bool { return r.mode != InsertMode && r.mode != TruncateMode }

func requestOf(ctx context.Context, target tablefunc.Target) (r request, err error) {
	options := target.Options
	r = request{
		collection: options.String("collection"), mode: options.String("write_mode"), keys: options.Strings("key"),
		create: options.String("create_collection"), dry: options.Bool("dry_run"), matchesIDs: options.Bool("match_ids"),
		unordered: options.Has("ordered") && !options.Bool("ordered"), choosesOrder: !options.Has("ordered"),
	}
	if r.layout, err = relay.NewRowLayout(ctx, target.Columns, options.Strings("object_ids")); err != nil {
		return r, err
	}
	r.layout.OmitNulls = options.Bool("omit_nulls")
	switch {
	case !options.Has("collection"):
		err = errors.New("name the collection: (FORMAT mongo, collection 'name')")
	case r.create != CreateMissing && r.mode != InsertMode:
		err = fmt.Errorf("create_collection '%s' needs the write_mode 'insert'", r.create)
	case !r.usesKeys() && options.Has("key"):
		err = errors.New("key needs the write_mode 'replace', 'update' or 'delete'")
	case r.usesKeys() && r.unordered:
		err = errors.New("ordered false needs the write_mode 'insert' or 'truncate': of two rows with one key, the later must win")
	case r.usesKeys():
		err = r.findPaths()
	}
	return r, err
}

// Plan binds a COPY.
func Plan(ctx context.Context, target tablefunc.Target) (*tablefunc.CopyPlan, error) {
	uri := target.Path
	if uri == "mongodb://" {
		uri = target.Options.String("connection")
	} else if target.Options.Has("connection") {
		return nil, errors.New("with connection, the target must be 'mongodb://'")
	}
	r, err := requestOf(ctx, target)
	// A run is one chunk, which a source of large documents keeps short.
	return &tablefunc.CopyPlan{RunRows: 1, Replaces: r.mode == TruncateMode, Open: func(ctx context.Context, path string) (tablefunc.Sink, error) {
		if path != target.Path {
			return nil, errors.New("the target must be a connection string, without options that split or rename files")
		}
		r, err := requestOf(ctx, target) // each run of a prepared statement has its own relay
		if err != nil {
			return nil, err
		}
		return r.open(ctx, server.AddressAt(uri, target.Options))
	}}, err
}

func (r *request) open(ctx context.Context, address server.Address) (*sink, error) {
	c, database, err := server.Connect(ctx, address)
	if err != nil || database == "" {
		return nil, cmp.Or(err, server.ErrNoDatabase)
	}
	target := c.Database(database).Collection(r.collection, options.Collection().SetWriteConcern(c.WriteConcern()))
	s := &sink{request: r, ctx: ctx, client: c, target: target, wait: func() error { return nil }}
	if r.mode == DeleteMode { // to the server, a misspelt name is a collection with nothing to delete
		if _, err := c.Open(ctx, database, r.collection); errors.Is(err, tablefunc.ErrNoTable) {
			return nil, err
		}
	}
	if r.matchesIDs {
		if err := s.matchIDs(ctx); err != nil {
			return nil, err
		}
	}
	switch {
	case r.dry:
		return s, s.checkAccess(ctx)
	case r.mode == TruncateMode || r.create != CreateMissing:
		if s.stage, err = newStage(ctx, c, s.target, r.create); err == nil {
			s.target = s.stage.Collection
		}
		return s, err
	case !c.IsAcknowledged():
		tablefunc.Warn(ctx, "with w=0 in the connection string, documents that the server refuses are lost without an error")
	}
	if r.choosesOrder && r.mode == InsertMode {
		s.unordered = s.isSharded(ctx)
	}
	if server.IsRead(ctx, server.Place{Client: c, Database: database, Collection: r.collection}) {
		s.spool, err = files.Scratch()
	}
	return s, err
}
