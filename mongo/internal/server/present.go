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

// Now returns a time that no finished write to a database is after, or 0 of a standalone server.
// A router knows only of the writes that it has heard of, so it is made to ask the shards.
func (c *Client) Now(ctx context.Context, database string) (now ClusterTime, routed bool, err error) {
	fromPrimary := options.RunCmd().SetReadPreference(readpref.PrimaryPreferred())
	hello, err := c.Database("admin").RunCommand(ctx, bsonval.Op("isMaster", 1), fromPrimary).Raw()
	if err != nil {
		return 0, false, c.Explain(err)
	}
	if role, _ := hello.Lookup("msg").StringValueOK(); role != "isdbgrid" {
		return TimeOf(hello.Lookup("operationTime")), false, nil
	}
	// Opening a stream asks every shard, and its refusal is for whoever needs one to meet.
	if stream, err := c.Database(database).Watch(ctx, bson.A{}); err == nil {
		_ = stream.Close(ctx) // the server times it out otherwise
	}
	hello, err = c.Database("admin").RunCommand(ctx, bsonval.Op("isMaster", 1), fromPrimary).Raw()
	return TimeOf(hello.Lookup("$clusterTime", "clusterTime")), true, c.Explain(err)
}

// Settled returns the read concern of a copy. It has every write so far, on whichever member is
// read, and none that an election could take back: a change stream would never tell of that.
func (c *Collection) Settled(ctx context.Context) (bson.D, error) {
	now, _, err := c.Client.Now(ctx, c.Database().Name())
	if err != nil || now == 0 || c.Client.ownReadConcern {
		return bsonval.Op("level", "local"), err
	}
	concern := bson.D{{Key: "level", Value: "majority"}, {Key: "afterClusterTime", Value: now.Timestamp()}}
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
