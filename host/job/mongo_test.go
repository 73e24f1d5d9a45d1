package job_test

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/gadwall-db/gadwall/internal/testkit/mongotest"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
)

var (
	stopMongo   = func() {}
	sharedMongo = sync.OnceValues(func() (*mongotest.Server, error) {
		server, err := mongotest.StartWithPassword()
		if err == nil {
			stopMongo = server.Stop
		}
		return server, err
	})
)

// mongo returns the server, and the parameters that reach a collection of the test's database.
func (s *site) mongo(collection string, connection ...string) (*mongotest.Server, string) {
	server, err := sharedMongo()
	if err != nil {
		s.Fatal(err)
	}
	connection = append(connection, fmt.Sprintf(`"address": [%q], "database": %q, "collection": %q, "authDb": "admin"`, server.Address(), s.Name(), collection))
	return server, fmt.Sprintf(`"username": %q, "password": %q, "connection": {%s}`, mongotest.User, mongotest.Password, strings.Join(connection, ", "))
}

// wantDocuments compares canonical Extended JSON, without the _id.
func (s *site) wantDocuments(database, collection string, want ...string) {
	s.Helper()
	server, _ := s.mongo("")
	batch, _ := server.Run(s, database, `{"find": "`+collection+`", "projection": {"_id": 0}}`).Lookup("cursor", "firstBatch").Array().Values()
	var got []string
	for _, doc := range batch {
		got = append(got, doc.Document().String())
	}
	want = slices.Clone(want)
	for i, text := range want {
		want[i] = mongotest.Document(s, text).String()
	}
	if !slices.Equal(got, want) {
		s.Errorf("\n got %s\nwant %s", got, want)
	}
}

func TestMongoReader(t *testing.T) {
	s := newSite(t)
	server, connection := s.mongo("c[0-1]")
	server.Insert(t, t.Name(), "c0",
		`{"_id": {"$oid": "650000000000000000000001"}, "n": 9, "a": {"b": [1, "x"]}, "t": {"$date": "2024-01-02T00:00:00.5Z"}, "bin": {"$binary": {"base64": "AP8=", "subType": "00"}}}`,
		`{"_id": 2, "n": {"$numberLong": "9007199254740993"}, "d": {"$numberDecimal": "0.10"}}`, `{"_id": 3, "n": 1}`, `{"_id": 4, "n": -1}`)
	server.Insert(t, t.Name(), "c1", `{"_id": 5, "n": 10, "a": 7, "t": "unknown"}`)
	reader := plugin("mongodbreader", connection, `"query": "{n: {$gt: 0}}", "column": ["n", "_id", "a.b", "t", "bin", "d", "'it's'", "1.50", "n"]`)
	s.prints(inZone("PRC", jobOf(reader, toStdout, dx("filter", "<", "2"))), 0,
		`9|650000000000000000000001|[1,"x"]|2024-01-02 08:00:00.5|0x00FF|NULL|it's|1.50|9`,
		"9007199254740993|2|NULL|NULL|NULL|0.10|it's|1.50|9007199254740993", "10|5|NULL|unknown|NULL|NULL|it's|1.50|10")
	s.prints(jobOf(plugin("mongodbreader", connection, `"query": {"_id": 3}, "column": ["*"]`), toStdout), 0, `{"_id":3,"n":1}`)

	if script := s.explain(jobOf(reader, toStdout)); strings.Contains(script, "s3cret") || !strings.Contains(script, "mongo_query(") {
		t.Error(script)
	}
	if o := s.fails(jobOf(strings.Replace(reader, mongotest.Password, "it's wrong", 1), toStdout), "job.content.reader.parameter"); strings.Contains(o.err.Error(), "s wrong") {
		t.Error(o.err)
	}
}

func TestMongoWriterTypes(t *testing.T) {
	s := newSite(t)
	_, connection := s.mongo("c")
	columns := `"column": [{"name": "a.n", "type": "int"}, {"name": "id", "type": "ObjectId"}, {"name": "a.b.t", "type": "date"}, {"name": "j", "type": "json"},
		{"name": "l", "type": "array", "splitter": "[,;]", "itemtype": "long"}, {"name": "x", "type": "double"}, {"name": "s", "type": "string"}]`
	o := s.run(inZone("PRC", jobOf(fromQuery(s.fixture("bson_values")),
		plugin("mongodbwriter", connection, columns))))
	s.wantCounts(o, 7, 5)
	s.wantDocuments(t.Name(), "c",
		`{"a": {"n": 1, "b": {"t": {"$date": "2024-01-02T00:00:00Z"}}}, "id": {"$oid": "650000000000000000000001"}, "j": {"k": {"$numberLong": "1"}},
			"l": [{"$numberLong": "1"}, {"$numberLong": "2"}], "x": 1.5, "s": "7"}`,
		`{"a": {"n": "", "b": {"t": null}}, "id": "", "j": null, "l": [], "x": null, "s": null}`)
}

func TestMongoWriterModes(t *testing.T) {
	s := newSite(t)
	write := func(rows, preSQL, mode string) string {
		_, connection := s.mongo("c", `"preSql": `+preSQL)
		return jobOf(fromQuery("VALUES "+rows), plugin("mongodbwriter", connection, `"column": [{"name": "k", "type": "int"}, {"name": "v"}], "writeMode": "`+mode+`"`))
	}
	s.run(write("(1, 'a'), (2, 'b'), (3, 'c'), (4, 'd')", `{"type": "drop"}`, "insert"))
	s.run(write("(1, 'x'), (1, 'y')", `{"type": "remove", "json": "{k: 2}"}`, "update(k)"))
	s.run(write("(5, 'e')", `{"type": "remove", "item": [{"name": "k", "condition": "$gt", "value": 3}]}`, "insert"))
	want := []string{`{"k": 1, "v": "y"}`, `{"k": 3, "v": "c"}`, `{"k": 5, "v": "e"}`}
	s.wantDocuments(t.Name(), "c", want...)

	s.fails(write("(6, 'f')", `{"type": "remove"}`, "insert"), "preSql: needs a json filter")
	s.fails(withSetting(`"errorLimit": {"percentage": 0.1}`, write("(6, 'f'), (1.5, 'g')", `{"type": "drop"}`, "insert")), "1 of 2 rows")
	s.fails(write("(6, 'f')", `{"type": "drop"}`, "update(nope)"), "nope")
	sqltest.Contains(t, s.explain(write("(6, 'f')", `{"type": "drop"}`, "insert")), "-- MongoDB: drop the collection c", "FORMAT mongo")
	s.wantDocuments(t.Name(), "c", want...)
}

func TestMongoWriterFailsBeforePreSQL(t *testing.T) {
	s := newSite(t)
	server, connection := s.mongo("c", `"preSql": {"type": "drop"}`)
	server.Insert(t, t.Name(), "c", `{"old": 1}`)
	const whole, named = `["*"]`, `[{"name": "k", "type": "int"}, {"name": "_id", "type": "int"}]`
	for _, c := range []struct{ rows, columns, mode, want string }{
		{"(1, 1), (NULL, 2)", named, "update(k)", `the key "k" is NULL`},
		{`('{"k": 1}'), ('{"k": null}')`, whole, "update(k)", `the key "k" is NULL`},
		{`('{"o": {"k": 1}}'), ('{"o": 1}')`, whole, "update(o.k)", `the key "o.k" is NULL`},
		{"(1, 1), (2, 1)", named, "insert", "two rows have the _id 1"},
		{"(1, 1), (1, 2)", named, "update(k)", "are not the same rows"},
		{`('{"_id": 1, "a": 1}'), ('{"_id": 1}')`, whole, "insert", "two rows have the _id 1"},
		{`('{}'), ('{"_id": []}')`, whole, "insert", "no array as _id"},
		{`('{}'), ('{"a": {"$oid": "zz"}}')`, whole, "insert", "Extended JSON"},
		{`('{}'), ('{"a": "' || repeat('x', 17000000) || '"}')`, whole, "insert", "16 MiB"},
	} {
		writer := plugin("mongodbwriter", connection, `"column": `+c.columns+`, "writeMode": "`+c.mode+`"`)
		s.fails(withSetting(`"errorLimit": {"record": 0}`, jobOf(fromQuery("VALUES "+c.rows), writer)), c.want)
		s.wantDocuments(t.Name(), "c", `{"old": 1}`)
	}
	s.wantCounts(s.run(jobOf(fromQuery("VALUES (1, 1), (NULL, 2), (1, 1)"), plugin("mongodbwriter", connection, `"column": `+named+`, "writeMode": "update(k)"`))), 3, 1)
	s.wantDocuments(t.Name(), "c", `{"k": 1}`)
}

func TestAllRowsDirtyLeavesACollection(t *testing.T) {
	s := newSite(t)
	server, connection := s.mongo("c", `"preSql": {"type": "drop"}`)
	server.Insert(t, t.Name(), "c", `{"old": 1}`)
	text := jobOf(fromQuery("VALUES ('x'), ('y')"), plugin("mongodbwriter", connection, `"column": [{"name": "k", "type": "int"}]`))
	for _, setting := range []string{"", `"errorLimit": {"percentage": 1}`, `"errorLimit": {"record": 9}`} {
		s.wantCounts(s.fails(withSetting(setting, text), "every row is dirty"), 2, 2)
		s.wantDocuments(t.Name(), "c", `{"old": 1}`)
	}
}

func TestAWrongLoginFailsBeforeTheReadersPreSQL(t *testing.T) {
	s := newSite(t)
	s.sql("in.db", "CREATE TABLE q AS SELECT 1 AS n")
	_, connection := s.mongo("c")
	reader := plugin("duckdbreader", `"preSql": ["UPDATE q SET n = n + 1"], "column": ["n"]`,
		`"connection": {"jdbcUrl": "jdbc:duckdb:${dir}/in.db;access_mode=READ_WRITE", "table": ["q"]}`)
	text := jobOf(reader, plugin("mongodbwriter", connection, `"column": [{"name": "a.k", "type": "int"}], "writeMode": "update(a.k)"`))
	s.fails(strings.Replace(text, mongotest.Password, "wrong", 1), "job.content.writer.parameter")
	s.run(text)
	s.wantDocuments(t.Name(), "c", `{"a": {"k": 2}}`)
}

func TestMongoToMongoKeepsValues(t *testing.T) {
	s := newSite(t)
	server, from := s.mongo("from")
	_, to := s.mongo("to", `"preSql": {"type": "drop"}`)
	const nested = `"o": {"n": {"$numberLong": "5"}, "i": 5}`
	const doc = `{` + nested + `, "ts": {"$timestamp": {"t": 0, "i": 0}}, "a.b": 1.0}`
	server.Run(t, t.Name(), `{"insert": "from", "documents": [`+doc+`], "bypassEmptyTsReplacement": true}`)
	s.run(jobOf(plugin("mongodbreader", from, `"column": ["o"]`), plugin("mongodbwriter", to, `"column": [{"name": "o", "type": "json"}]`)))
	s.wantDocuments(t.Name(), "to", `{`+nested+`}`)
	whole := jobOf(plugin("mongodbreader", from, `"column": ["*"]`), plugin("mongodbwriter", to, `"column": ["*"]`))
	s.run(whole)
	s.wantDocuments(t.Name(), "to", doc)

	if _, err := server.Client.Database(t.Name()).Collection("from").InsertOne(t.Context(), map[string]any{"o": map[string]string{"$numberLong": "5"}}); err != nil {
		t.Fatal(err)
	}
	s.fails(jobOf(plugin("mongodbreader", from, `"column": ["o"]`), plugin("mongodbwriter", to, `"column": [{"name": "o", "type": "json"}]`)), "key of Extended JSON")
	s.wantDocuments(t.Name(), "to", doc)

	stored := func(collection string) (docs []bson.Raw) {
		cursor, err := server.Client.Database(t.Name()).Collection(collection).Find(t.Context(), bson.D{})
		if err == nil {
			err = cursor.All(t.Context(), &docs)
		}
		if err != nil {
			t.Fatal(err)
		}
		slices.SortFunc(docs, func(a, b bson.Raw) int { return bytes.Compare(a, b) })
		return docs
	}
	for _, mode := range []string{"insert", "update(_id)"} {
		s.run(jobOf(plugin("mongodbreader", from, `"column": ["*"]`), plugin("mongodbwriter", to, `"column": ["*"]`, `"writeMode": "`+mode+`"`)))
		if got, want := stored("to"), stored("from"); len(want) != 2 || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, want %v", mode, got, want)
		}
	}
}
