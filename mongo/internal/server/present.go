package server

import (
	"context"
	"errors"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"

	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
)

// A ClusterTime orders the writes of a replica set or a cluster. Its upper half is in seconds since 1970.
type ClusterTime uint64

// TimeOf returns 0 for what is no timestamp.
func TimeOf(v bson.RawValue) ClusterTime {
	seconds, ordinal, _ := v.TimestampOK()
	return ClusterTime(seconds)<<32 | ClusterTime(ordinal)
}

// Timestamp returns the time as the server takes it.
func (t ClusterTime) Timestamp() *bson.Timestamp {
	return &bson.Timestamp{T: uint32(t >> 32), I: uint32(t)}
}

// now returns a time that no finished write to a place is after, or 0 of a standalone server.
// A router knows only of the writes that it has heard of, so it is made to ask the shards.
func (p Place) now(ctx context.Context) (now ClusterTime, routed bool, err error) {
	hello, err := p.Client.hello(ctx)
	if role, _ := hello.Lookup("msg").StringValueOK(); role != "isdbgrid" {
		return TimeOf(hello.Lookup("operationTime")), false, err
	}
	p.touchShards(ctx, hello)
	hello, err = p.Client.hello(ctx)
	return TimeOf(hello.Lookup("$clusterTime", "clusterTime")), true, err
}

func (c *Client) hello(ctx context.Context) (bson.Raw, error) {
	reply, err := c.Database("admin").RunCommand(ctx, bsonval.Op("isMaster", 1), options.RunCmd().SetReadPreference(readpref.PrimaryPreferred())).Raw()
	return reply, c.Explain(err)
}

// touchShards opens and closes a stream, which reaches every shard, as of the time in a router's
// hello. A shard that is idle then notes that time in its log, which it otherwise does only every
// ten seconds. A failure costs only that wait.
func (p Place) touchShards(ctx context.Context, hello bson.Raw) {
	var watched any = p.Collection
	if p.Collection == "" {
		watched = 1
	}
	cursor, err := p.Client.Database(p.Database).RunCommandCursor(ctx, bson.D{
		{Key: "aggregate", Value: watched},
		{Key: "pipeline", Value: bson.A{bsonval.Op("$changeStream", bson.D{})}},
		{Key: "cursor", Value: bsonval.Op("batchSize", 0)},
		{Key: "readConcern", Value: after(TimeOf(hello.Lookup("$clusterTime", "clusterTime")))},
		{Key: "maxTimeMS", Value: snapshotWait.Milliseconds()},
	})
	if err == nil {
		_ = cursor.Close(ctx) // the server times it out otherwise
	}
}

func after(t ClusterTime) bson.D {
	return bson.D{{Key: "level", Value: "majority"}, {Key: "afterClusterTime", Value: t.Timestamp()}}
}

// Settled returns the read concern of a copy. It has every write so far, on whichever member is
// read, and none that an election could take back: a change stream would never tell of that.
func (c *Collection) Settled(ctx context.Context) (bson.D, error) {
	now, _, err := Place{c.Client, c.Database().Name(), c.Name()}.now(ctx)
	if err != nil || now == 0 || c.Client.ownReadConcern {
		return bsonval.Op("level", "local"), err
	}
	concern := after(now)
	patient, cancel := context.WithTimeout(ctx, majorityWait)
	defer cancel()
	nothing := bsonval.Op("filter", bsonval.Op("_id", bsonval.Op("$in", bson.A{})))
	err = c.Client.Producer(c.Command(nothing, concern))(patient, func(bsonval.Batch) error { return nil })
	if err != nil && ctx.Err() == nil && patient.Err() != nil {
		err = fmt.Errorf("%w, or add readConcernLevel=local to the connection string to read what an election may take back", errNoMajority)
	}
	return concern, err
}

const majorityWait = 4 * snapshotWait

var errNoMajority = errors.New("for a minute a majority of the replica set has not had its latest writes: bring its members back")

// Command returns the query of a find with any of its fields, which the driver's own lacks.
func (c *Collection) Command(fields, concern bson.D) Query {
	command := append(bson.D{{Key: "find", Value: c.Name()}, {Key: "readConcern", Value: concern}}, fields...)
	return Query{FirstBatch: UsualFirstBatch, BatchBytes: BatchBytes, Open: func(ctx context.Context, _ any) (*mongo.Cursor, error) {
		return c.Database().RunCommandCursor(ctx, command, options.RunCmd().SetReadPreference(c.Client.readPreference))
	}}
}

// AsOf returns the read concern of a snapshot.
func AsOf(t ClusterTime) bson.D {
	return bson.D{{Key: "level", Value: "snapshot"}, {Key: "atClusterTime", Value: t.Timestamp()}}
}

// LacksSnapshot reports whether a read may have failed for want of its snapshot.
func LacksSnapshot(err error) bool {
	return errors.Is(err, errSnapshotLost) || errors.Is(err, ErrRefused)
}
