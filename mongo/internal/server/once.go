package server

import (
	"context"
	"errors"
	"hash/maphash"
	"math"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/mongo/internal/mongosh"
)

// A cursor that walks an index meets a document twice, or never, if an update moves it
// meanwhile. A snapshot prevents that, but only a replica set has one, and for minutes.
// The order of storage prevents it too, but reads the whole collection. So a scan starts
// with the index, and goes on in the order of storage, less what it has sent, once its
// snapshot has expired or it has proved not to be selective.
const (
	// selectiveShare is the part of a collection, one in so many, up to which an index pays.
	selectiveShare = 5
	// snapshotDocuments are remembered under a snapshot, whatever their share.
	snapshotDocuments = 1 << 20
	// snapshotWait is how long a majority of the members may take to reach the present. A set
	// that lags is one that is being written, where a snapshot matters most.
	snapshotWait = 15 * time.Second
)

var (
	errUnselective = errors.New("not selective")
	errSharedID    = errors.New("the read outlasted the server's snapshot, and cannot go on because its documents have no unique _id. " +
		"Raise the server's minSnapshotHistoryWindowInSeconds or, if nobody changes them meanwhile, add readConcernLevel=local to the connection string")
)

// EachOnce returns a producer that sends each document of q once, whatever others change.
// Of the documents that q may find, size are in the collection, or 0 if that is unknown.
func (c *Collection) EachOnce(q Query, r Route, size, limit int64) bsonval.Producer {
	if !r.Movable {
		return c.Client.Producer(q)
	}
	return func(ctx context.Context, send func(bsonval.Batch) error) error {
		sent := ledger{times: map[identity]int32{}, sharedIDs: r.sharded || size == 0, limit: limit}
		first := q
		first.snapshot = c.present(ctx)
		most := size / selectiveShare
		switch {
		case first.snapshot == nil && sent.sharedIDs: // a second meeting would prove nothing
			return c.Client.Producer(q)(ctx, send)
		case size == 0:
			most = math.MaxInt64
		case first.snapshot != nil:
			most = max(most, snapshotDocuments)
		}
		pass := func(q Query, most int64) error {
			err := c.Client.Producer(q)(ctx, func(b bsonval.Batch) (err error) {
				if b, err = sent.sift(b, q); err == nil {
					err = send(b)
				}
				switch {
				case err == nil && sent.isFull():
					return bsonval.ErrEnough
				case err == nil && sent.count > most:
					return errUnselective
				}
				return err
			})
			if errors.Is(err, bsonval.ErrEnough) {
				return nil
			}
			return err
		}

		err := pass(first, most)
		if !errors.Is(err, errUnselective) && !errors.Is(err, errSnapshotLost) {
			return err
		}
		stored, before := q, sent.count
		stored.inStorageOrder = true
		if err = pass(stored, math.MaxInt64); errors.Is(err, ErrRefused) && sent.count == before {
			return pass(q, math.MaxInt64) // $text and $near need their index
		}
		return err
	}
}

// present returns the time of a snapshot that holds every write so far, or nil if the
// server has none to give, or the connection string asks for another kind of read.
func (c *Collection) present(ctx context.Context) *bson.Timestamp {
	if c.Client.ownReadConcern {
		return nil
	}
	var reply struct {
		Time *bson.Timestamp `bson:"operationTime"`
	}
	err := c.Database().RunCommand(ctx, bsonval.Op("ping", 1), options.RunCmd().SetReadPreference(c.Client.readPreference)).Decode(&reply)
	if err != nil || reply.Time == nil {
		return nil
	}
	session, err := c.Client.session(reply.Time)
	if err != nil {
		return nil
	}
	defer session.EndSession(ctx)
	ctx, cancel := context.WithTimeout(mongo.NewSessionContext(ctx, session), snapshotWait)
	defer cancel()
	if !errors.Is(c.FindOne(ctx, bsonval.Op("_id", bsonval.Op("$in", bson.A{}))).Err(), mongo.ErrNoDocuments) {
		return nil
	}
	return reply.Time
}

// An identity is a hash of an _id, too wide for two to be equal by chance.
type identity [2]uint64

var identitySeeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

func identityOf(doc []byte) identity {
	id := bson.Raw(doc).Lookup("_id")
	return identity{maphash.Bytes(identitySeeds[0], id.Value) + uint64(id.Type), maphash.Bytes(identitySeeds[1], id.Value)}
}

// A ledger knows which documents have been sent.
type ledger struct {
	times map[identity]int32 // how often a snapshot gave each, less how often it was met since
	// sharedIDs says that documents may have the same _id: on different shards, or from a pipeline.
	sharedIDs    bool
	count, limit int64 // a limit of 0 is none
}

func (l *ledger) isFull() bool { return l.limit > 0 && l.count == l.limit }

// sift keeps, in place, the documents of a batch from q that are new.
func (l *ledger) sift(b bsonval.Batch, q Query) (kept bsonval.Batch, err error) {
	kept.Data = b.Data[:0]
	for len(b.Data) > 0 && !l.isFull() {
		doc, err := b.Next()
		if err != nil {
			return kept, err
		}
		id := identityOf(doc)
		switch times, known := l.times[id]; {
		case q.snapshot != nil:
			l.times[id]++
		case known && times <= 0 && l.sharedIDs:
			return kept, errSharedID
		case known:
			l.times[id]--
			continue
		case !q.inStorageOrder && !l.sharedIDs:
			l.times[id] = 0
		}
		kept.Data, l.count = append(kept.Data, doc...), l.count+1
	}
	return kept, nil
}

// A Route is what the server says of the ways in which it might run a query.
type Route struct {
	// Keys are the fields of the indexes that it considers, in each index's order.
	Keys []string
	// Arrays are those of them that hold an array in some document.
	Arrays []string
	// Movable says that an update can move a document within one of the indexes.
	Movable bool
	// Rigid says that a test of a field's type would cost the query its index.
	Rigid   bool
	sharded bool
}

// RouteOf asks for the plans of a find or an aggregate command.
func (c *Collection) RouteOf(ctx context.Context, command bson.D) (r Route) {
	explain := bson.D{{Key: "explain", Value: command}, {Key: "verbosity", Value: "queryPlanner"}}
	reply, err := c.Database().RunCommand(ctx, explain, options.RunCmd().SetReadPreference(c.Client.readPreference)).Raw()
	if err != nil || bsonval.EachElement(reply, r.learn) != nil {
		return Route{Movable: true, Rigid: true, sharded: true} // if the query is at fault, running it will say so
	}
	return r
}

// learn takes in one element of a plan. Their nesting varies with the server and its version.
func (r *Route) learn(key []byte, v bsonval.Value) error {
	switch string(key) {
	case "command", "parsedQuery", "filter", "indexBounds": // the user's own keys and values
	case "shards":
		r.sharded = true
		return bsonval.EachElement(v.Data, r.learn)
	case "isPartial":
		r.Rigid = r.Rigid || v.Data[0] == 1
	case "minRecord", "maxRecord": // a range of a clustered collection
		r.Rigid = true
	case "keyPattern":
		if v.Kind == bson.TypeString { // as the quick path for one value writes it
			pattern, err := mongosh.Document("keyPattern", string(v.Text()))
			if err != nil {
				return err
			}
			v = bsonval.Document(pattern)
		}
		return bsonval.EachElement(v.Data, func(field []byte, order bsonval.Value) error {
			if !slices.Contains(r.Keys, string(field)) {
				r.Keys = append(r.Keys, string(field))
			}
			r.Movable = r.Movable || string(field) != "_id"
			r.Rigid = r.Rigid || order.Kind == bson.TypeString || strings.HasPrefix(string(field), "$") // hashed, text, wildcard
			return nil
		})
	case "multiKeyPaths":
		return bsonval.EachElement(v.Data, func(field []byte, paths bsonval.Value) error {
			if len(bsonval.Body(paths.Data)) > 0 {
				r.Arrays = append(r.Arrays, string(field))
			}
			return nil
		})
	default:
		if v.Kind == bson.TypeEmbeddedDocument || v.Kind == bson.TypeArray {
			return bsonval.EachElement(v.Data, r.learn)
		}
	}
	return nil
}
