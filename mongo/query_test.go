package mongo_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/internal/testkit/mongotest"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
	"github.com/gadwall-db/gadwall/internal/testkit/tools"
	"github.com/gadwall-db/gadwall/mongo"
)

func TestJoinWithCSVFiles(t *testing.T) {
	f := open(t)
	f.insert("orders", `{"customer_id": 1, "amount": 10.5, "status": "shipped"}`, `{"customer_id": 2, "amount": 3, "status": "shipped"}`, `{"customer_id": 2, "amount": 9, "status": "open"}`)
	dir := t.TempDir()
	for name, text := range map[string]string{"a.csv": "customer_id,region\n1,north\n", "b.csv": "customer_id,region\n2,south\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	f.Want(t, fmt.Sprintf(`SELECT region, sum(amount::DECIMAL(10,2)), typeof(any_value(o.customer_id))
		FROM mongo_query('orders', '{ "status": "shipped" }', columns = '["customer_id", "amount"]',
			hostname = '127.0.0.1', port = %d, database = '%s', username = '%s', password = '%s') o
		JOIN '%s/*.csv' c USING (customer_id) GROUP BY ALL ORDER BY ALL`, server.Port, f.database, mongotest.User, mongotest.Password, dir),
		"north|10.50|INTEGER", "south|3.00|INTEGER")
}

func TestFilterSpellings(t *testing.T) {
	f := open(t)
	f.insert("c", `{"_id": {"$oid": "650000000000000000000001"}, "n": {"$numberLong": "9007199254740993"}, "s": "it's/1", "d": {"$numberDecimal": "19.99"},
		"t": {"$date": "2024-01-02T00:00:00Z"}, "o": {"k": [1, 2]}, "u": {"$binary": {"base64": "AAAAAAAAAAAAAAAAAAAAAQ==", "subType": "04"}},
		"ts": {"$timestamp": {"t": 5, "i": 6}}}`, `{"n": 9007199254740992}`)
	for _, filter := range []string{
		`{"_id": {"$oid": "650000000000000000000001"}}`, `{_id: ObjectId("650000000000000000000001")}`,
		`{n: 9007199254740993}`, `{n: NumberLong(9007199254740993)}`, `{n: Long('9007199254740993'),}`,
		`{d: NumberDecimal("19.99")}`, `{d: {$gt: +.5, $lt: Infinity}}`, `{d: {$type: "decimal"}}`,
		`{t: {"$date": "2024-01-02"}}`, `{t: {"$date": 1704153600000}}`, `{t: {"$date": {"$numberLong": "1704153600000"}}}`,
		`{t: ISODate("2024-01-02T01:00:00+01:00")}`, `{t: ISODate('2024-01-02 00:00')}`, `{t: new Date("2024-01-02")}`, `{t: {$lt: new Date()}}`,
		`{t: {$gt: new Date(2024), $lt: new Date("2025")}}`,
		`{s: 'it\'s/1'}`, `{s: /^IT'S\/\d/gi}`, `{s: {$regex: "^IT", $options: "i"}}`, `{s: {$in: [RegExp("s[/]1")]}}`,
		"{ // comment\n o.k: /* another */ 2 }", `{'o.k': {$all: [1, NumberInt(2)]}}`,
		`{u: UUID("00000000-0000-0000-0000-000000000001")}`, `{u: BinData(4, "AAAAAAAAAAAAAAAAAAAAAQ==")}`,
		`{ts: Timestamp({t: 5, i: 6})}`, `{s: {$gt: MinKey, $lt: MaxKey(), $exists: true}}`,
	} {
		f.Want(t, "SELECT n FROM mongo_query('c', "+sqltext.String(filter)+", uri = getvariable('uri'))", "9007199254740993")
	}
	for filter, want := range map[string]string{
		`{s: shipped}`:                "text needs quotes) at character 5",
		`{s: 1`:                       "expected , or } at the end",
		`{s: "\d"}`:                   "for a backslash",
		`[1]`:                         "must be a document",
		`{_id: ObjectId("65")}`:       "24 hex digits",
		`{t: ISODate("2024-02-30")}`:  "is not a date",
		`{s: {$foo: 1}}`:              "the server refused the request: unknown operator: $foo",
		strings.Repeat("{a:", 100000): "levels deep",
	} {
		f.WantError(t, "FROM mongo_query('c', "+sqltext.String(filter)+", uri = getvariable('uri'))", want)
	}
}

func TestSortAndLimit(t *testing.T) {
	f := open(t)
	f.fill("c", 5000)
	f.want("SELECT v FROM @c[[sort = '{v: -1}', max_rows = 2, partitions = 4]]", "4999", "4998")
	f.want("SELECT v FROM @c[[max_rows = 2]] WHERE v > 0", "1")
	f.want("SELECT v FROM @c WHERE v + 0 = 4000 LIMIT 1", "4000")
	f.want("SELECT v FROM @c[[filter = '{v: {$lt: 3}}']] WHERE v > 1", "2")
	f.want("SELECT pad FROM @c[[filter = '{v: -1}']]")
	// Batches are decoded while the driver reads the next, so each must keep its bytes.
	f.want("SELECT count(*) FROM @c WHERE pad = repeat('x', 200) || v", "5000")
	f.wantError("FROM @c[[max_rows = 0]]", "max_rows must be above 0")
}

func TestPlainMessages(t *testing.T) {
	f := open(t)
	f.insert("orders", `{}`)
	port, err := tools.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	at := fmt.Sprintf("FROM mongo_query('orders', '{}', port = %d, hostname = '127.0.0.1', ", server.Port)
	login := "username = 'admin', password = '" + mongotest.Password + "'"
	for query, want := range map[string]string{
		at + "database = 'x', username = 'admin', password = 's3cret-typo')": "refused the login",
		at + "database = 'x')":                       "Give the username and password",
		at + login + ")":                             "no database is named",
		at + login + ", database = 'admn')":          `no database "admn" that this user may read; did you mean "admin"?`,
		at + "uri = 'mongodb://u:s3cret@127.0.0.1')": "give only one of",
		"FROM mongo_scan('mongodb://u:s3cret@127.0.0.1/?connectTimeoutMS=5s', 'a', 'b')": "connectTimeoutMS",
		"FROM mongo_scan('u:s3cret@127.0.0.1:1/a', 'a', 'b')":                            "is not like mongodb://",
		"FROM mongo_scan('mongodb://u:a@b''s3cret@127.0.0.1', 'a', 'b')":                 "write @ : /",
		"COPY (SELECT 1) TO 'mongodb://u:my.S3cret@localhost:1/a' (collection 'c')":      "collection",
		f.sql("FROM @ordres"): `no collection "ordres" that this user may read; did you mean "orders"?`,
		"FROM mongo_scan('mongodb://u:s3cret/x@y@127.0.0.1', 'a', 'b')":                                                "write @ : /",
		fmt.Sprintf("FROM mongo_scan('mongodb://u:s3cret@127.0.0.1:%d/?serverSelectionTimeoutMS=50', 'a', 'b')", port): "cannot reach MongoDB at 127.0.0.1",
		"FROM mongo_query('c', '{}', hostname = '127.0.0.1/?x')":                                                       "hostname takes one name",
	} {
		if message := f.WantError(t, query, want); strings.Contains(message, "s3cret") {
			t.Errorf("the password shows in %s", message)
		}
	}
}

func TestUserWhoMayReadOneCollection(t *testing.T) {
	f := open(t)
	f.insert("open", `{"s": "a"}`, `{"s": "b"}`)
	f.insert("closed", `{}`)
	f.run(fmt.Sprintf(`{"createRole": "one", "roles": [], "privileges": [{"resource": {"db": %q, "collection": "open"}, "actions": ["find"]}]}`, f.database))
	f.run(`{"createUser": "reader", "pwd": "pw", "roles": ["one"]}`)
	f.Exec(t, fmt.Sprintf("SET VARIABLE uri = 'mongodb://reader:pw@%s/%s'", server.Address(), f.database))
	f.want("SELECT s FROM @open WHERE s > 'a'", "b")
	f.wantError("FROM @closed", "that this user may read")
	f.want("SELECT view FROM mongo_attach(getvariable('uri'), 'shop')", "open")
}

func TestClientsArePooled(t *testing.T) {
	f := open(t)
	f.insert("c", `{"v": 1}`)
	t.Setenv("MONGODB_URI", server.URI(f.database))
	created := func() int64 {
		return server.Run(t, "admin", `{"serverStatus": 1}`).Lookup("connections", "totalCreated").AsInt64()
	}
	before := created()
	for range 30 {
		f.Want(t, "SELECT v FROM mongo_query('c', '')", "1")
	}
	if n := created() - before; n > 5 {
		t.Errorf("30 statements made %d connections", n)
	}
}

func TestProjectionOnlyWhereItPays(t *testing.T) {
	f := open(t)
	f.insert("wide", fmt.Sprintf(`{"a": {"b": 1}, "x.y": 2, "text": %q}`, strings.Repeat("x", 5000)))
	f.insert("narrow", `{"a": 1, "b": 2}`)
	for query, want := range map[string]string{
		"SELECT a.b FROM @wide":                      `projection {"_id":1,"a":1}, 1 cursor`,
		"FROM @wide[[columns = {'a.b': 'INTEGER'}]]": `projection {"_id":1,"a":1}`,
		`SELECT "x.y" - 1 FROM @wide`:                "projection none",
		"SELECT a FROM @narrow":                      "projection none",
	} {
		f.want(query, "1")
		sqltest.Contains(t, f.sent(), want)
	}
}

func TestAggregate(t *testing.T) {
	f := open(t)
	f.fill("c", 3000)
	aggregate := func(pipeline, more string) string {
		return "FROM mongo_aggregate('c', '" + pipeline + "', uri = getvariable('uri')" + more + ")"
	}
	f.want(aggregate(`[{$group: {_id: {$mod: ["$v", 2]}, n: {$sum: 1}}}]`, ", sort = '{_id: -1}', max_rows = 1"), "1|1500")
	f.want("SELECT sum(v) "+aggregate("[]", ", columns = {v: 'INT'}"), "4498500")
	f.want(aggregate("[{$match: {v: -1}}]", ""))
	f.wantWarning("name them in columns")
	f.wantError(aggregate(`[{$match: {}}, {$out: "d"}]`, ""), "$out is refused")
	f.wantError(aggregate(`[{"$merge": {into: "d"}}]`, ""), "$merge is refused")
	f.wantError(aggregate(`{$match: {}}`, ""), "array of stages")
}

func TestKindsOfCollection(t *testing.T) {
	f := open(t)
	f.run(`{"create": "capped", "capped": true, "size": 100000}`)
	f.run(`{"create": "series", "timeseries": {"timeField": "t"}}`)
	f.run(`{"create": "view", "viewOn": "capped", "pipeline": [{"$project": {"_id": 0, "v": 1}}]}`)
	for _, name := range []string{"capped", "series"} {
		f.insert(name, `{"t": {"$date": "2024-01-01T00:00:00Z"}, "v": 1}`, `{"t": {"$date": "2024-01-02T00:00:00Z"}, "v": 2}`, `{"t": {"$date": "2024-01-03T00:00:00Z"}, "v": 3}`)
	}
	for _, name := range []string{"capped", "series", "view"} {
		f.want("SELECT sum(v) FROM @"+name+"[[partitions = 3, sample_size = 2]] WHERE v > 1", "5")
	}
	f.want("SELECT name, type, documents FROM mongo_collections(uri = getvariable('uri'))", "capped|collection|3", "series|timeseries|NULL", "view|view|NULL")
	f.want("SELECT count(*) FROM mongo_collections(uri = replace(getvariable('uri'), '"+f.database+"', '')) WHERE database = '"+f.database+"'", "3")
}

func TestPartitionsReadEachDocumentOnce(t *testing.T) {
	f := open(t)
	kinds := []string{`%d`, `%d.5`, `"s%d"`, `{"$oid": "%024d"}`, `{"k": %d}`, `{"$date": {"$numberLong": "%d"}}`}
	for main := range kinds {
		docs := []string{`{"_id": null, "v": -1}`, `{"_id": {"$numberDouble": "NaN"}, "v": -2}`, `{"_id": {"$minKey": 1}, "v": -3}`, `{"_id": true, "v": -4}`}
		for i := range 600 {
			kind := kinds[main]
			if i%4 == 0 {
				kind = kinds[i/4%len(kinds)]
			}
			docs = append(docs, fmt.Sprintf(`{"_id": `+kind+`, "v": %[1]d}`, i))
		}
		name := fmt.Sprint("c", main)
		f.insert(name, docs...)
		f.want("SELECT count(*), count(DISTINCT v) FROM @"+name+"[[partitions = 8]]", "604|604")
		if sent := f.sent(); strings.Contains(sent, "1 cursor") {
			t.Error(sent)
		}
	}
}

func TestHandles(t *testing.T) {
	f := open(t)
	f.insert("c", `{"v": 1}`)
	f.Exec(t, "SET VARIABLE c = mongo_connect(getvariable('uri'))")
	const query = "SELECT v FROM mongo_query('c', '{}', connection = getvariable('c'))"
	f.want(query, "1")
	f.want("COPY (SELECT 2 v) TO 'mongodb://' (FORMAT mongo, collection 'c', connection getvariable('c')); "+query, "1", "2")
	f.want("SELECT mongo_close(getvariable('c'))", "true")
	f.want("SELECT mongo_close(getvariable('c'))", "false")
	f.wantError(query, "the connection is closed")
}

func TestAttach(t *testing.T) {
	f := open(t)
	f.insert("orders", `{"v": 1}`, `{"v": 2}`)
	f.insert("Orders", `{"v": 3}`)
	f.insert(`it's "odd"; --`, `{"v": 4}`)
	f.run(`{"create": "broken", "viewOn": "orders", "pipeline": [{"$project": {"x": {"$toDate": "$v"}}}]}`)
	f.want("SELECT view FROM mongo_attach(getvariable('uri'), 'shop')", "Orders", `it's "odd"; --`, "orders_1")
	f.wantWarning(`left out "broken"`)
	f.want("SELECT v FROM shop.orders_1 WHERE v = 2", "2")
	sqltest.Contains(t, f.sent(), `{"v":{"$eq":2}}`)
	f.want(`SELECT v FROM shop."it's ""odd""; --"`, "4")
	f.want("SELECT count(*) FILTER (sql LIKE '%s3cret%'), count(*) FROM duckdb_views() WHERE database_name = 'shop'", "0|3")
	f.insert("Orders", `{"v": 2.5, "late": true}`)
	f.want("SELECT v, late FROM shop.orders", "3.0|NULL", "2.5|true")
	f.wantError("CALL mongo_attach(getvariable('uri'), 'shop')", "already exists")
}

func TestRemove(t *testing.T) {
	f := open(t)
	f.insert("c", `{"v": 1}`, `{"v": 2}`)
	if err := mongo.Remove(t.Context(), server.URI(f.database), "c", "{v: 1}"); err != nil {
		t.Fatal(err)
	}
	f.want("SELECT v FROM @c", "2")
	if err := mongo.Remove(t.Context(), server.URI(f.database), "c", ""); err != nil {
		t.Fatal(err)
	}
	f.wantError("FROM @c", "there is no database")
}
