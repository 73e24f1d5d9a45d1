package mongotest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"golang.org/x/sync/errgroup"
)

// StartReplicaSet starts a set whose first member is its primary.
func StartReplicaSet(name string, size int, flags ...string) (members []*Server, err error) {
	defer func() {
		if err != nil {
			stopAll(members)
		}
	}()
	var hosts bson.A
	for i := range size {
		member, err := Start(slices.Concat(flags, []string{"--replSet", name, "--oplogSize", "256"})...)
		if err != nil {
			return members, err
		}
		members, hosts = append(members, member), append(hosts, bson.M{"_id": i, "host": member.Address()})
	}
	config := bson.M{"_id": name, "members": hosts, "settings": bson.M{"heartbeatIntervalMillis": 200, "catchUpTimeoutMillis": 0}}
	if err := members[0].Admin(bson.D{{Key: "replSetInitiate", Value: config}}); err != nil {
		return members, err
	}
	return members, members[0].BecomePrimary()
}

// BecomePrimary calls elections until the member has won one.
func (s *Server) BecomePrimary() error {
	var lastErr error
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		var hello struct {
			Primary bool `bson:"isWritablePrimary"`
		}
		if s.Client.Database("admin").RunCommand(context.Background(), bson.M{"hello": 1}).Decode(&hello) == nil && hello.Primary {
			return nil
		}
		lastErr = s.Admin(bson.D{{Key: "replSetStepUp", Value: 1}})
	}
	return errors.Join(errors.New("no election was won"), lastErr)
}

// A Cluster is a mongos in front of a config server and the shards shard0 and shard1.
type Cluster struct {
	Router *Server
	Shards []*Server
	all    []*Server
}

// StartCluster starts a sharded cluster.
func StartCluster() (*Cluster, error) {
	c := &Cluster{all: make([]*Server, 3)}
	var group errgroup.Group
	for i, set := range [][2]string{{"shard0", "--shardsvr"}, {"shard1", "--shardsvr"}, {"config", "--configsvr"}} {
		group.Go(func() error {
			members, err := StartReplicaSet(set[0], 1, set[1])
			if err == nil {
				c.all[i] = members[0]
			}
			return err
		})
	}
	err := group.Wait()
	if err == nil {
		c.Router, err = start("mongos", "--configdb", "config/"+c.all[2].Address())
		c.Shards, c.all = c.all[:2], append(c.all, c.Router)
	}
	for i := 0; i < len(c.Shards) && err == nil; i++ {
		err = c.Router.Admin(bson.D{{Key: "addShard", Value: fmt.Sprintf("shard%d/%s", i, c.Shards[i].Address())}})
	}
	if err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

// Stop kills every server of the cluster.
func (c *Cluster) Stop() { stopAll(c.all) }

func stopAll(servers []*Server) {
	for _, s := range servers {
		if s != nil {
			s.Stop()
		}
	}
}
