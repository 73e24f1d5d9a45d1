package server

import (
	"context"
	"errors"
	"hash/maphash"
	"sync"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
)

// A cursor that walks an index meets a document twice, or never, if an update moves it
// meanwhile. A snapshot prevents that, but only a replica set has one, and for minutes.
// The order of storage prevents it too, but reads the whole collection. So a scan starts
// with the index, and goes on in the order of storage, less what it has sent, once its
// snapshot has expired or it has proved not to be selective.
const (
	// SelectiveShare is the part of a collection, one in so many, up to which an index pays.
	SelectiveShare = 5
	// snapshotDocuments are remembered under a snapshot, whatever their share.
	snapshotDocuments = 1 << 20
	// snapshotWait is how long a majority of the members may take to reach the present. A set
	// that lags is one that is being written, where a snapshot matters most.
	snapshotWait = 15 * time.Second
	// lookupWait is how long a lookup waits for its first reply before it asks after the snapshot.
	lookupWait = time.Second
)

var (
	errUnselective = errors.New("not selective")
	errSharedID    = errors.New("the read outlasted the server's snapshot, and cannot go on because its documents have no unique _id. " +
		"Raise the server's minSnapshotHistoryWindowInSeconds or, if nobody changes them meanwhile, add readConcernLevel=local to the connection string")
)

// An Extent is what a scan knows of how much it will read.
type Extent struct {
	// Documents were in the collection when it was last counted. 0 is for a view or a pipeline.
	Documents int64
	// Parts is the number of cursors that share them.
	Parts int64
	Limit int64 // 0 is none
	// Lookup says that the scan asks an index for some keys, so it is likely to be over at once.
	Lookup bool
}

// EachOnce returns a producer that sends each document of q once, whatever others change.
func (c *Collection) EachOnce(q Query, r Route, e Extent) bsonval.Producer {
	if !r.Movable {
		return c.Client.Producer(q)
	}
	return func(ctx context.Context, send func(bsonval.Batch) error) error {
		// The route tells the time, which spares a lookup the requests of present. If the server
		// has no such snapshot or is slow with it, they will find out why.
		if e.Lookup && time.Since(r.asked) < lookupWait {
			if r.time == nil || c.Client.ownReadConcern {
				return c.readOnce(ctx, q, r, e, nil, send)
			}
			hurried, giveUp := context.WithCancel(ctx)
			defer giveUp()
			patience, begun := time.AfterFunc(lookupWait, giveUp), false
			defer patience.Stop()
			err := c.readOnce(hurried, q, r, e, r.time, func(b bsonval.Batch) error {
				if begun = begun || patience.Stop(); !begun {
					return context.Canceled
				}
				return send(b)
			})
			if err == nil || begun || ctx.Err() != nil {
				return err
			}
		}
		return c.readOnce(ctx, q, r, e, c.present(ctx), send)
	}
}

// A Moment is the time as of which several queries read a collection.
type Moment struct {
	client   *Client
	snapshot *bson.Timestamp
}

// IsFixed reports whether the queries read a snapshot. If not, each sees documents as it meets them.
func (m Moment) IsFixed() bool { return m.snapshot != nil }

// Producer returns the reading of a query as of m.
func (m Moment) Producer(q Query) bsonval.Producer {
	q.snapshot = m.snapshot
	return m.client.Producer(q)
}

// AtOneMoment calls read, whose queries see one state of the collection if the server keeps
// snapshots. It may call it again, so read must show nothing before it is done. With brief set,
// they are likely to be over at once.
func (c *Collection) AtOneMoment(ctx context.Context, r Route, brief bool, read func(context.Context, Moment) error) error {
	if !r.asked.IsZero() && r.time == nil || c.Client.ownReadConcern {
		return read(ctx, Moment{client: c.Client})
	}
	if brief && time.Since(r.asked) < lookupWait { // as in EachOnce
		hurried, giveUp := context.WithTimeout(ctx, lookupWait)
		defer giveUp()
		err := read(hurried, Moment{c.Client, r.time})
		if err == nil || ctx.Err() != nil || hurried.Err() == nil && !IsDeclined(err) {
			return err
		}
	}
	return read(ctx, Moment{c.Client, c.present(ctx)})
}

// IsDeclined reports whether the server would not finish a query, but may well run another.
func IsDeclined(err error) bool { return errors.Is(err, ErrRefused) || errors.Is(err, errSnapshotLost) }

// readOnce starts with a snapshot, unless that is nil.
func (c *Collection) readOnce(ctx context.Context, q Query, r Route, e Extent, snapshot *bson.Timestamp, send func(bsonval.Batch) error) error {
	sent := ledger{times: map[identity]int32{}, sharedIDs: r.Sharded || e.Documents == 0, limit: e.Limit}
	if snapshot == nil && sent.sharedIDs { // a second meeting would prove nothing
		return c.Client.Producer(q)(ctx, send)
	}
	share := func(documents int64) int64 { return documents / e.Parts / SelectiveShare }
	most := sync.OnceValue(func() int64 {
		documents, err := c.EstimatedDocumentCount(ctx)
		if err != nil {
			documents = e.Documents
		}
		return share(documents)
	})
	isSelective := func() bool {
		switch {
		case e.Documents == 0, snapshot != nil && sent.count <= snapshotDocuments:
			return true
		case sent.count <= min(share(e.Documents), UsualFirstBatch): // too few to count anew for
			return true
		}
		return sent.count <= most()
	}
	pass := func(q Query, mayGoOn func() bool) error {
		err := c.Client.Producer(q)(ctx, func(b bsonval.Batch) (err error) {
			if b, err = sent.sift(b, q); err == nil {
				err = send(b)
			}
			switch {
			case err == nil && sent.isFull():
				return bsonval.ErrEnough
			case err == nil && !mayGoOn():
				return errUnselective
			}
			return err
		})
		if errors.Is(err, bsonval.ErrEnough) {
			return nil
		}
		return err
	}

	first := q
	first.snapshot = snapshot
	err := pass(first, isSelective)
	if !errors.Is(err, errUnselective) && !errors.Is(err, errSnapshotLost) {
		return err
	}
	stored, before, always := q, sent.count, func() bool { return true }
	stored.inStorageOrder = true
	if err = pass(stored, always); errors.Is(err, ErrRefused) && sent.count == before {
		return pass(q, always) // $text and $near need their index
	}
	return err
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
	kept.Data, kept.More = b.Data[:0], b.More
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
