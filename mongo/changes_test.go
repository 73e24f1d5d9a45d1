package mongo_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/mongotest"
	"github.com/gadwall-db/gadwall/mongo"
)

// wantChanges checks some columns of the events since the last call, and keeps the checkpoint.
func (f *fixture) wantChanges(collection, columns string, rows ...string) {
	f.t.Helper()
	f.Exec(f.t, "CREATE OR REPLACE TABLE changes AS FROM mongo_changes("+collection+", after = coalesce(getvariable('token'), ''), uri = getvariable('uri'))")
	f.Exec(f.t, "SET VARIABLE token = (SELECT token FROM changes WHERE operation = 'checkpoint')")
	f.Want(f.t, "SELECT "+columns+" FROM changes WHERE operation <> 'checkpoint'", rows...)
}

func TestChanges(t *testing.T) {
	t.Parallel()
	f := openOn(t, mongotest.Named(t, "mongo-busy"))
	f.insert("c", `{"_id": 1}`)
	f.wantChanges("'c'", "id")
	f.wantChanges("'c'", "id")

	f.insert("c", `{"_id": "1", "at": {"$date": "2024-01-02T00:00:00Z"}}`, `{"_id": null}`)
	f.insert("other", `{"_id": 2}`)
	f.run(`{"update": "c", "updates": [{"q": {"_id": 1}, "u": {"$set": {"v": 1.0}}}, {"q": {"_id": null}, "u": {"w": 2}}]}`)
	f.run(`{"delete": "c", "deletes": [{"q": {"_id": "1"}, "limit": 1}]}`)
	f.wantChanges("'c'", "operation, collection, id::VARCHAR, document::VARCHAR, time BETWEEN now() - INTERVAL 1 HOUR AND now()",
		`insert|c|"1"|{"_id":"1","at":{"$date":"2024-01-02T00:00:00Z"}}|true`, `insert|c|null|{"_id":null}|true`,
		`update|c|1|{"_id":1,"v":1.0}|true`, `replace|c|null|{"_id":null,"w":2}|true`, `delete|c|"1"|NULL|true`)

	// Any row's token will do, also as a driver shows it.
	f.Exec(t, `SET VARIABLE token = (SELECT '{"_data": "' || token || '"}' FROM changes WHERE operation = 'replace')`)
	f.wantChanges("'c'", "operation", "delete")

	f.run(`{"drop": "c"}`)
	f.wantChanges("'c'", "operation", "drop", "invalidate")
	f.wantChanges("'c'", "operation")
	f.server.Run(t, "admin", fmt.Sprintf(`{"renameCollection": "%s.other", "to": "%[1]s.c"}`, f.database))
	f.insert("c", `{"_id": 3}`)
	f.wantChanges("'c'", "operation, collection, renamed_to", "rename|other|"+f.database+".c", "invalidate|NULL|NULL", "insert|c|NULL")

	for _, name := range []string{"a", "b", "c"} {
		f.insert(name, `{"_id": 4}`)
	}
	f.Exec(t, "SET VARIABLE before = getvariable('token')")
	f.wantChanges("['a', 'c']", "collection", "a", "c")
	f.Want(t, "SELECT json_keys(uuids)::VARCHAR FROM changes WHERE operation = 'checkpoint'", "[a, c]")
	f.Exec(t, "SET VARIABLE token = getvariable('before')")
	f.wantChanges("''", "collection", "a", "b", "c")
	f.Want(t, "SELECT collection FROM mongo_changes('', after = getvariable('before'), uri = getvariable('uri')) LIMIT 1", "a")
	if n := f.openCursors(); n > 0 {
		t.Errorf("%d cursors are left", n)
	}

	f.run(`{"create": "v", "viewOn": "c"}`)
	for call, want := range map[string]string{
		"'v'": "views, time series", "'cc'": `did you mean "c"`, "'c', after = '17'": "after: it is no token",
		"'c', after = '82F0000000000000012B0429296E1404'": "from another server",
	} {
		f.WantError(t, "FROM mongo_changes("+call+", uri = getvariable('uri'))", want)
	}
}

func TestAStandaloneServerHasNoChanges(t *testing.T) {
	t.Parallel()
	f := open(t)
	f.insert("c", `{}`)
	_, err := f.Conn.ExecContext(t.Context(), "FROM mongo_changes('c', uri = getvariable('uri'))")
	if !errors.Is(err, mongo.ErrNoStream) || !strings.Contains(err.Error(), "make it a replica set") {
		t.Errorf("the error is %v", err)
	}
}

// checkChangesOnShards writes to one shard at a time, so that the other is idle.
func checkChangesOnShards(t *testing.T, cluster *mongotest.Cluster) {
	f := openOn(t, cluster.Router)
	cluster.Router.Run(t, "admin", `{"shardCollection": "`+f.database+`.c", "key": {"v": "hashed"}}`)
	f.wantChanges("'c'", "id")
	for i := range 4 {
		f.insert("c", fmt.Sprintf(`{"_id": %d, "v": %[1]d}`, i))
		f.wantChanges("'c'", "id::INT", fmt.Sprint(i))
	}
	f.Exec(t, `SET VARIABLE id = (SELECT any_value(id_bson) FROM changes); SET VARIABLE moment = (SELECT max(cluster_time) FROM changes)`)
	for bound, want := range map[string]string{"min": "1", "max": "3"} {
		f.Want(t, "SELECT count(*) FROM mongo_copy('c', uri = getvariable('uri'), "+bound+" = getvariable('id'))", want)
	}

	// A server keeps _id unique only within a shard.
	for v := range 8 {
		_, _ = cluster.Router.Client.Database(f.database).Collection("c").InsertOne(t.Context(), map[string]int{"_id": 3, "v": v}) // one shard takes it
	}
	const byID = "SELECT v FROM mongo_copy('c', ids = [getvariable('id')], uri = getvariable('uri')"
	f.Want(t, byID+", as_of = getvariable('moment'))", "3")
	f.WantError(t, byID+")", "_id 3 is on two shards")
}
