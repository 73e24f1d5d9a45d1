package server

import (
	"context"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A Place is a collection, or with none named, all of a database.
type Place struct {
	Client               *Client
	Database, Collection string
}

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
