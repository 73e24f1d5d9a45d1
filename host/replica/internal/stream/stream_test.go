package stream_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/gadwall-db/gadwall/internal/testkit/mongotest"
	"github.com/gadwall-db/gadwall/internal/testkit/proxy"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
	"github.com/gadwall-db/gadwall/internal/testkit/synctest"
)

func TestTheLogsOrderDecides(t *testing.T) {
	t.Parallel()
	p := newPair(t, "duckdb")
	p.insert("c", numbered(0, 10, "")...)
	p.insert("quiet", numbered(0, 1, "")...)
	p.run(`{"create": "empty"}`)
	p.sync("c: 10 inserted, 0 updated, 0 deleted (first load; then change stream)", "empty: 0 inserted")

	p.insert("c", numbered(10, 12, "")...)
	p.delete("c", `{"_id": {"$in": [1, 2, 11]}}`)
	p.insert("c", `{"_id": 2, "v": 20}`)
	p.update("c", `{"_id": 3}`, `{"$set": {"v": 30}}`)
	p.update("c", `{"_id": 3}`, `{"$set": {"v": 3}}`)
	p.update("c", `{"_id": 4}`, `{"v": 40}`)
	p.insert("empty", numbered(0, 1, "")...)
	p.insert("later", numbered(0, 2, "")...)
	synctest.Sync(t, p.uri, p.to.URL, "--explain").Says(t, "mongo_changes(", "mongo_copy('c', ids = ")
	p.sync("c: 1 inserted, 2 updated, 1 deleted (change stream)", "quiet: 0 inserted, 0 updated, 0 deleted (change stream)", "empty: 1 inserted", "later: 2 inserted")
	for _, name := range []string{"c", "quiet", "empty", "later"} {
		p.wantSame(name)
	}

	// The token may now be that of an event in a collection which is no longer followed.
	p.delete("c", `{"_id": 0}`)
	synctest.Sync(t, p.uri, p.to.URL, "--table", "c").Says(t, "c: 0 inserted, 0 updated, 1 deleted (change stream)")
}

func TestWhatTheStreamCannotTellIsCompared(t *testing.T) {
	t.Parallel()
	p := newPair(t, "sqlite")
	names := []string{"dropped", "replaced", "returned", "written", "bystander"}
	for _, name := range names {
		p.insert(name, numbered(0, 3, "")...)
	}
	p.sync()
	p.run(`{"drop": "dropped"}`)
	p.insert("dropped", numbered(2, 4, "")...)
	p.insert("new", numbered(2, 4, "")...)
	p.rename("new", "replaced")
	p.rename("returned", "away")
	p.delete("away", `{"_id": 0}`)
	p.rename("away", "returned")
	p.run(`{"aggregate": "dropped", "pipeline": [{"$out": "written"}], "cursor": {}}`)
	p.delete("bystander", `{"_id": 0}`)
	p.sync("dropped: 1 inserted, 0 updated, 2 deleted (comparison of all rows: the collection was dropped)",
		"replaced: 1 inserted, 0 updated, 2 deleted (comparison of all rows: another collection has taken its name)",
		"returned: 0 inserted, 0 updated, 1 deleted (comparison", "written: 1 inserted, 0 updated, 2 deleted (comparison",
		"bystander: 0 inserted, 0 updated, 1 deleted (change stream)")
	for _, name := range names {
		p.wantSame(name)
	}

	p.run(`{"dropDatabase": 1}`)
	p.insert("dropped", numbered(7, 8, "")...)
	p.insert("bystander", numbered(7, 8, "")...)
	p.sync("dropped: 1 inserted, 0 updated, 2 deleted (comparison")
	p.delete("dropped", `{}`)
	p.sync("dropped: 0 inserted, 0 updated, 1 deleted (change stream)")
}

func TestViewsAndTimeSeriesAreCompared(t *testing.T) {
	t.Parallel()
	p := newPair(t, "duckdb")
	p.insert("c", `{"_id": 1, "tags": ["a", "b"]}`)
	p.run(`{"create": "tags", "viewOn": "c", "pipeline": [{"$unwind": "$tags"}]}`, `{"create": "series", "timeseries": {"timeField": "at"}}`,
		`{"create": "capped", "capped": true, "size": 4096, "max": 2}`, `{"create": "clustered", "clusteredIndex": {"key": {"_id": 1}, "unique": true}}`)
	const measurement = `{"_id": 1, "at": {"$date": "2024-01-01T00:00:00Z"}}`
	flags := []string{"--table", "*", "--table", "tags"}
	for round := range 2 {
		p.insert("series", measurement)
		p.insert("capped", numbered(2*round, 2*round+2, "")...)
		p.insert("clustered", numbered(round, round+1, "")...)
		synctest.Sync(t, p.uri, p.to.URL, flags...)
	}
	p.want("SELECT (SELECT count(*) FROM series), (SELECT count(*) FROM tags)", "2|2")
	p.wantSame("capped")
	p.wantSame("clustered")
}

// The documents are large so that they make parts, whose cuts have _ids of several kinds.
func TestALoadGoesOnAfterAKillAndLosesNoWrite(t *testing.T) {
	t.Parallel()
	p := newPair(t, "sqlite")
	pad, c := strings.Repeat("x", 1<<20), p.from.Collection("c")
	var documents []bson.M
	for i := range 70 {
		documents = append(documents, bson.M{"_id": []any{i, fmt.Sprint(i), bson.M{"a": i}}[i%3], "v": i, "pad": pad})
	}
	if _, err := c.InsertMany(t.Context(), documents); err != nil {
		t.Fatal(err)
	}
	var stalled atomic.Bool
	between := proxy.New(t, p.server.Address())
	between.SetFilter(func(data []byte, fromServer bool, _ int64) (int, proxy.Fate) {
		if !fromServer && bytes.Contains(data, []byte("\x03min\x00")) { // the second part's find
			stalled.Store(true)
			return 0, proxy.Freeze
		}
		return len(data), proxy.GoOn
	})
	load := synctest.Command(t, "sync", "--from", between.URL(p.uri)+"?directConnection=true", "--to", p.to.URL)
	load.Env = append(load.Env, "GADWALL_SYNC_PART_ROWS=500000") // 64 MB
	run := synctest.StartCommand(t, load)
	sqltest.Eventually(t, "the first part is loaded", stalled.Load)
	run.Signal(os.Kill).Wait()

	p.update("c", `{"v": {"$in": [0, 68]}}`, `{"$set": {"v": -1}}`)
	p.delete("c", `{"v": {"$in": [3, 65]}}`)
	largest := bson.M{"_id": -1, "v": -2, "pad": strings.Repeat("y", 16<<20-64)}
	if _, err := c.InsertOne(t.Context(), largest); err != nil {
		t.Fatal(err)
	}
	p.sync("first load, resumed after")
	p.want("SELECT count(*), sum(v), sum(length(pad)) FROM c", fmt.Sprint(69, "|", 69*70/2-68-3-65-4, "|", 68<<20+16<<20-64))

	// Its event would have the text twice.
	if _, err := c.UpdateByID(t.Context(), -1, bson.M{"$set": bson.M{"pad": strings.Repeat("z", 16<<20-64)}}); err != nil {
		t.Fatal(err)
	}
	p.sync("c: 0 inserted, 1 updated, 0 deleted (change stream)")
}

func TestFollowSplitsNoTransactionAndSurvivesAnElection(t *testing.T) {
	t.Parallel()
	members, err := mongotest.StartReplicaSet("set", 2)
	if err != nil {
		t.Fatal(err)
	}
	for _, member := range members {
		t.Cleanup(member.Stop)
	}
	p := newPairOn(t, members[0], "sqlite")
	p.insert("c", numbered(0, 20, "")...)
	run := synctest.StartSync(t, "mongodb://"+members[0].Address()+","+members[1].Address()+"/"+p.from.Name(), p.to.URL, "--follow")
	run.Awaits(t, "c: 20 inserted")

	transfers := 0
	stop := mongotest.Keep(time.Millisecond, func(ctx context.Context) {
		transfers++
		_ = members[0].Client.UseSession(ctx, func(ctx context.Context) error { // the sum holds whether it commits or not
			_, err := mongo.SessionFromContext(ctx).WithTransaction(ctx, func(ctx context.Context) (any, error) {
				if _, err := p.from.Collection("c").UpdateByID(ctx, transfers%20, bson.M{"$inc": bson.M{"v": -5}}); err != nil {
					return nil, err
				}
				return p.from.Collection("c").UpdateByID(ctx, transfers*7%19, bson.M{"$inc": bson.M{"v": 5}})
			})
			return err
		})
	})
	sqltest.Eventually(t, "three rounds have had changes", func() bool {
		p.want("SELECT sum(v) FROM c", "190")
		return strings.Count(run.Output(), "(change stream)") >= 3
	})
	stop()

	if err := members[1].BecomePrimary(); err != nil {
		t.Fatal(err)
	}
	p.server, p.from = members[1], members[1].Client.Database(p.from.Name())
	p.delete("c", `{"_id": 1}`)
	want := p.pairsOf("c")
	sqltest.Eventually(t, "the copy has the delete", func() bool { return slices.Equal(p.to.Rows(t, "SELECT _id, v FROM c ORDER BY _id"), want) })
	if run.Signal(os.Interrupt).Exits(t, 0); strings.Contains(run.Output(), "comparison") {
		t.Errorf("the election has cost a comparison:\n%s", run.Output())
	}
}

// startStrictSet starts a replica set with passwords, whose log holds a megabyte and which keeps no snapshots.
func startStrictSet(t *testing.T) *mongotest.Server {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	key := filepath.Join(t.TempDir(), "key")
	must(os.WriteFile(key, []byte("membersonly"), 0o600))
	s, err := mongotest.Start("--replSet", "strict", "--oplogSize", "1", "--keyFile", key,
		"--syncdelay", "1", "--setParameter", "minSnapshotHistoryWindowInSeconds=0")
	must(err)
	t.Cleanup(s.Stop)
	s.Run(t, "admin", `{"replSetInitiate": {"_id": "strict", "members": [{"_id": 0, "host": "`+s.Address()+`"}]}}`)
	must(s.BecomePrimary())
	s.Run(t, "admin", `{"createUser": "root", "pwd": "pw", "roles": ["root"]}`)
	must(s.Client.Disconnect(t.Context()))
	s.Client, err = mongo.Connect(options.Client().ApplyURI("mongodb://root:pw@" + s.Address()))
	must(err)
	return s
}

func TestFewRightsAndAnExpiredToken(t *testing.T) {
	t.Parallel()
	p := newPairOn(t, startStrictSet(t), "sqlite")
	var rights []string
	for name, actions := range map[string]string{"a": `"find", "changeStream"`, "b": `"find"`} {
		p.insert(name, numbered(0, 3, "")...)
		rights = append(rights, fmt.Sprintf(`{"resource": {"db": %q, "collection": %q}, "actions": [%s]}`, p.from.Name(), name, actions))
	}
	p.run(`{"createRole": "few", "roles": [], "privileges": [`+strings.Join(rights, ", ")+`]}`, `{"createUser": "ann", "pwd": "pw", "roles": ["few"]}`)
	p.uri = strings.Replace(p.uri, "//", "//ann:pw@", 1)
	p.sync()
	p.delete("a", `{"_id": 0}`)
	p.delete("b", `{"_id": 0}`)
	p.sync("a: 0 inserted, 0 updated, 1 deleted (change stream)", "b: 0 inserted, 0 updated, 1 deleted (comparison of all rows: this user may not read its change stream)")

	p.delete("a", `{"_id": 1}`)
	sqltest.Eventually(t, "the log has lost the delete", func() bool {
		p.server.Insert(t, "other", "c", `{"pad": "`+strings.Repeat("x", 1<<20)+`"}`)
		p.server.Run(t, "admin", `{"fsync": 1}`)
		return p.server.Run(t, "local", `{"count": "oplog.rs", "query": {"ns": "`+p.from.Name()+`.a"}}`).Lookup("n").AsInt64() == 0
	})
	p.sync("a: 0 inserted, 0 updated, 1 deleted (comparison of all rows: the token has expired)")
	p.delete("a", `{"_id": 2}`)
	p.sync("a: 0 inserted, 0 updated, 1 deleted (change stream)")
}
