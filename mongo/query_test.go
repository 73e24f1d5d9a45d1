package mongo_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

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
		"COPY (SELECT 1) TO 'mongodb://u:my.S3cret@localhost:1/a' (collection 'c')":      "FORMAT mongo",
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
	f.Exec(t, fmt.Sprintf("ATTACH 'mongodb://%s/?authSource=%s' AS whole (USERNAME 'reader', PASSWORD 'pw')", server.Address(), f.database))
	f.want("SELECT table_schema, table_name FROM information_schema.tables WHERE table_catalog = 'whole'", f.database+"|open")
	f.want("SELECT count(*) FROM duckdb_views() WHERE database_name = 'whole' AND sql LIKE '%pw%'", "0")
	for range 2 {
		f.want("SELECT s FROM whole."+f.database+".open WHERE s > 'a'", "b")
	}
	f.wantError("FROM whole."+f.database+".closed", `has no table "closed"`)
}

func TestNamesStandForURIs(t *testing.T) {
	f := open(t)
	f.named()
	t.Setenv("GADWALL_CONNECTION_CRM", "postgres://ann:s3cret@127.0.0.1:1/crm")
	f.Exec(t, "COPY (SELECT 7 v) TO '@shop' (FORMAT mongo, collection 'c'); SET VARIABLE c = mongo_connect('@shop'); CALL mongo_attach('@shop', 's')")
	for _, source := range []string{
		"shop.c", "s.c", "shop." + f.database + ".c", "mongo_scan('@shop', '', 'c')", "mongo_query('c', uri = '@shop')", "mongo_query('c', connection = '@shop')",
		"mongo_query('c', connection = getvariable('c'))", "mongo_aggregate('c', '[]', uri = '@shop')",
		"(SELECT documents * 7 v FROM mongo_collections(uri = '@shop'))", "(SELECT count(*) + 4 v FROM mongo_schema('c', uri = '@shop'))",
	} {
		f.Want(t, "SELECT v FROM "+source, "7")
	}
	f.WantError(t, "FROM mongo_query('c', uri = '@shpo')", `did you mean "shop"`)
	f.WantError(t, "FROM mongo_query('c', uri = '@crm')", "not to MongoDB")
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

func TestAttach(t *testing.T) {
	f := open(t)
	f.insert("orders", `{"v": 1}`, `{"v": 2}`)
	f.insert("Orders", `{"v": 3}`)
	f.insert(`it's "odd"; --`, `{"v": 4}`)
	f.run(`{"create": "broken", "viewOn": "orders", "pipeline": [{"$project": {"x": {"$toDate": "$v"}}}]}`)
	f.want("SELECT view FROM mongo_attach(getvariable('uri'), 'shop')", "Orders_1", "broken", `it's "odd"; --`, "orders_2")
	f.wantError("FROM shop.broken", "the server refused")
	f.want("SELECT v FROM shop.orders WHERE v = 2", "2")
	sqltest.Contains(t, f.sent(), `{"v":{"$eq":2}}`)
	f.want(`SELECT v FROM shop."it's ""odd""; --"`, "4")
	f.want("SELECT count(*) FILTER (sql LIKE '%s3cret%'), count(*) FROM duckdb_views() WHERE database_name = 'shop'", "0|4")
	f.insert("Orders", `{"v": 2.5, "late": true}`)
	f.want("SELECT v, late FROM shop.Orders", "3.0|NULL", "2.5|true")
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
