package mongo

import (
	"context"
	"errors"
	"hash/maphash"
	"math"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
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
	// snapshotWait is how long a majority of the members may take to reach the present.
	snapshotWait = 2 * time.Second
)

var (
	errUnselective = errors.New("not selective")
	errSharedID    = errors.New("the read outlasted the server's snapshot, and cannot go on because its documents have no unique _id. " +
		"Raise the server's minSnapshotHistoryWindowInSeconds or, if nobody changes them meanwhile, add readConcernLevel=local to the connection string")
)

// eachOnce returns a producer that sends each document of q once, whatever others change.
// Of the documents that q may find, size are in the collection, or 0 if that is unknown.
func (c *collection) eachOnce(q query, r route, size, limit int64) producer {
	if !r.movable {
		return c.client.producer(q)
	}
	return func(ctx context.Context, send func(batch) error) error {
		sent := ledger{times: map[identity]int32{}, sharedIDs: r.sharded || size == 0, limit: limit}
		first := q
		first.snapshot = c.present(ctx)
		most := size / selectiveShare
		switch {
		case first.snapshot == nil && sent.sharedIDs: // a second meeting would prove nothing
			return c.client.producer(q)(ctx, send)
		case size == 0:
			most = math.MaxInt64
		case first.snapshot != nil:
			most = max(most, snapshotDocuments)
		}
		pass := func(q query, most int64) error {
			err := c.client.producer(q)(ctx, func(b batch) (err error) {
				if b, err = sent.sift(b, q); err == nil {
					err = send(b)
				}
				switch {
				case err == nil && sent.isFull():
					return errEnough
				case err == nil && sent.count > most:
					return errUnselective
				}
				return err
			})
			if errors.Is(err, errEnough) {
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
		if err = pass(stored, math.MaxInt64); errors.Is(err, errRefused) && sent.count == before {
			return pass(q, math.MaxInt64) // $text and $near need their index
		}
		return err
	}
}

// present returns the time of a snapshot that holds every write so far, or nil if the
// server has none to give, or the connection string asks for another kind of read.
func (c *collection) present(ctx context.Context) *bson.Timestamp {
	if c.client.ownReadConcern {
		return nil
	}
	var reply struct {
		Time *bson.Timestamp `bson:"operationTime"`
	}
	err := c.Database().RunCommand(ctx, op("ping", 1), options.RunCmd().SetReadPreference(c.client.readPreference)).Decode(&reply)
	if err != nil || reply.Time == nil {
		return nil
	}
	session, err := c.client.session(reply.Time)
	if err != nil {
		return nil
	}
	defer session.EndSession(ctx)
	ctx, cancel := context.WithTimeout(mongo.NewSessionContext(ctx, session), snapshotWait)
	defer cancel()
	if !errors.Is(c.FindOne(ctx, op("_id", op("$in", bson.A{}))).Err(), mongo.ErrNoDocuments) {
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
func (l *ledger) sift(b batch, q query) (kept batch, err error) {
	kept.data = b.data[:0]
	for len(b.data) > 0 && !l.isFull() {
		doc, err := b.next()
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
		kept.data, l.count = append(kept.data, doc...), l.count+1
	}
	return kept, nil
}
