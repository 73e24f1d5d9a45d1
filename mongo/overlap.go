package mongo

import (
	"context"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/gadwall-db/gadwall/tablefunc"
)

// A place is a collection, or with none named, all of a database.
type place struct {
	client               *client
	database, collection string
}

// noteRead records that the statement reads a collection. A view or a pipeline can look up
// any other of its database, so it needs whole set.
func (c *collection) noteRead(ctx context.Context, whole bool) {
	read := place{c.client, c.Database().Name(), c.Name()}
	if whole {
		read.collection = ""
	}
	tablefunc.Shared(ctx).Store(read, true)
}

// isRead reports whether a cursor of the statement may meet what is written to target.
func isRead(ctx context.Context, target place) bool {
	for key := range tablefunc.Shared(ctx).Range {
		read, ok := key.(place)
		// The oplog, in local, has the writes to every database.
		overlaps := read.database == "local" || read.database == target.database && (read.collection == "" || read.collection == target.collection)
		if ok && overlaps && (read.client == target.client || !read.client.deployment(ctx).isNot(target.client.deployment(ctx))) {
			return true
		}
	}
	return false
}

// A deployment is what servers say of themselves, whatever address reaches them. What
// they would not say is empty.
type deployment struct{ kind, id string }

const (
	standalone = "standalone"
	replicaSet = "replica set"
	cluster    = "cluster"
)

// isNot reports whether two deployments are sure to share no data. A replica set may be a
// shard of a cluster.
func (d deployment) isNot(other deployment) bool {
	if d.kind == other.kind {
		return d.id != "" && other.id != "" && d.id != other.id
	}
	return d.kind != "" && other.kind != "" && (d.kind == standalone || other.kind == standalone)
}

func (c *client) deployment(ctx context.Context) deployment {
	var hello struct {
		Msg      string
		SetName  string `bson:"setName"`
		Hosts    []string
		Topology struct {
			Process bson.RawValue `bson:"processId"`
		} `bson:"topologyVersion"`
	}
	err := c.Database("admin").RunCommand(ctx, op("isMaster", 1), options.RunCmd().SetReadPreference(c.readPreference)).Decode(&hello)
	switch {
	case err != nil:
		return deployment{}
	case hello.SetName != "":
		return deployment{replicaSet, fmt.Sprint(hello.SetName, slices.Sorted(slices.Values(hello.Hosts)))}
	case hello.Msg == "isdbgrid":
		version, _ := c.Database("config").Collection("version").FindOne(ctx, bson.D{}).Raw() // not every user may read it
		return deployment{cluster, string(version.Lookup("clusterId").Value)}
	}
	return deployment{standalone, string(hello.Topology.Process.Value)}
}
