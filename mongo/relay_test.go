package mongo_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/internal/testkit/mongotest"
)

// stored returns a collection as the driver reads it, in the order of n.
func (f *fixture) stored(collection string) (docs []bson.Raw) {
	f.t.Helper()
	cursor, err := f.server.Client.Database(f.database).Collection(collection).Find(f.t.Context(), bson.D{}, options.Find().SetSort(bson.M{"n": 1}))
	if err == nil {
		err = cursor.All(f.t.Context(), &docs)
	}
	if err != nil {
		f.t.Fatal(err)
	}
	return docs
}

// copied runs a query into an empty collection, and returns what that then holds.
func (f *fixture) copied(query string, more ...string) []bson.Raw {
	f.t.Helper()
	f.run(`{"drop": "out"}`)
	if _, err := f.Try(f.t.Context(), f.sql(copyTo(query, strings.Join(append([]string{"'out'"}, more...), ", ")))); err != nil {
		f.t.Errorf("%s: %v", query, err)
	}
	return f.stored("out")
}

func (f *fixture) wantBytes(what string, got, want []bson.Raw) {
	f.t.Helper()
	if len(got) != len(want) {
		f.t.Errorf("%s: %d documents, want %d", what, len(got), len(want))
		return
	}
	for i := range want {
		if !bytes.Equal(got[i], want[i]) {
			f.t.Errorf("%s\n got %s\nwant %s", what, got[i], want[i])
			return
		}
	}
}

func (f *fixture) documents(texts ...string) (docs []bson.Raw) {
	for _, text := range texts {
		docs = append(docs, mongotest.Document(f.t, hexIDs.Replace(text)))
	}
	return docs
}

func (f *fixture) store(collection string, docs ...bson.Raw) {
	f.t.Helper()
	command := bson.D{{Key: "insert", Value: collection}, {Key: "documents", Value: docs}, {Key: "bypassEmptyTsReplacement", Value: true}}
	if err := f.server.Client.Database(f.database).RunCommand(f.t.Context(), command).Err(); err != nil {
		f.t.Fatal(err)
	}
}

// hexIDs spells ObjectIds, and text with the same digits.
var hexIDs = strings.NewReplacer(
	"OID1", `{"$oid": "650000000000000000000001"}`, "HEX1", `"650000000000000000000001"`,
	"OID2", `{"$oid": "650000000000000000000002"}`, "HEX2", `"650000000000000000000002"`,
	"OID3", `{"$oid": "650000000000000000000003"}`, "HEX3", `"650000000000000000000003"`,
	"LONG5", `{"$numberLong": "5"}`)

// awkward returns documents with all that columns forget.
func (f *fixture) awkward() []bson.Raw {
	docs := f.documents(
		`{"_id": OID1, "n": 1, "i": 5, "d": 1, "m": {"$numberDecimal": "1.5"}, "ref": OID1, "null": null, "Name": "a", "": 1, "a.b": 2,
			"bin": {"$binary": {"base64": "AP8=", "subType": "80"}}, "o": {"x": 1, "y": null}, "l": [{"p": OID2}, {"q": 1}, null], "j": [LONG5, "x"], "zip": 2139,
			"ts": {"$timestamp": {"t": 0, "i": 0}}, "t": {"$date": "1960-01-01T00:00:00.001Z"}, "s": {"$symbol": "x"}}`,
		`{"_id": HEX1, "i": LONG5, "n": 2, "o": {"y": 2, "x": LONG5}, "d": -0.0, "m": {"$numberDecimal": "2.250"}, "name": "b", "ref": HEX1, "j": {"k": LONG5}, "zip": "79817",
			"bin": {"$binary": {"base64": "AP8=", "subType": "02"}}, "l": [], "re": {"$regularExpression": {"pattern": "a", "options": "i"}}}`,
		`{"_id": 3, "n": 3, "d": {"$numberDouble": "NaN"}, "m": 7, "o": {}, "zip": {"$date": "2020-01-01T00:00:00Z"}, "u": `+uuid+`}`)
	lookalike, _ := bson.Marshal(bson.D{{Key: "_id", Value: 4}, {Key: "n", Value: 4}, {Key: "j", Value: bson.M{"$numberLong": "5"}}, {Key: "m", Value: 0.1}})
	return append(docs, lookalike)
}

func TestUnchangedDocumentsArriveByteForByte(t *testing.T) {
	f := open(t)
	docs, dir := f.awkward(), t.TempDir()
	f.store("c", docs...)
	f.store("a", docs[:2]...)
	f.store("b", docs[2:]...)
	dump, csv := filepath.Join(dir, "c.bson"), filepath.Join(dir, "n.csv")
	for path, data := range map[string][]byte{dump: slices.Concat(docs...), csv: []byte("n\n2\n3\n")} {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	f.Exec(t, f.sql("CREATE TEMP VIEW v AS FROM @c; CREATE VIEW w AS FROM v WHERE n > 1; CREATE MACRO over(k) AS TABLE FROM v WHERE n > k"))
	for query, want := range map[string][]bson.Raw{
		"FROM @c":                  docs,
		"FROM @c[[sample_size=1]]": docs,
		"FROM @c[[partitions=2]]":  docs,
		"SELECT c.* FROM @c c WHERE n > 1 AND upper(_id) <> 'X' ORDER BY n DESC LIMIT 2": docs[2:],
		"FROM v ORDER BY random()":               docs,
		"FROM w":                                 docs[1:],
		"FROM over(2)":                           docs[2:],
		"WITH x AS MATERIALIZED (FROM v) FROM x": docs,
		"FROM v QUALIFY row_number() OVER (ORDER BY n) = 1":                   docs[:1],
		"FROM v WHERE n IN (FROM " + sqltext.String(csv) + ")":                docs[1:3],
		"FROM v JOIN " + sqltext.String(csv) + " USING (n)":                   docs[1:3],
		"FROM v WHERE n IN (SELECT n FROM @b)":                                docs[2:],
		"SELECT v.* FROM v JOIN @b USING (n)":                                 docs[2:],
		"FROM @c WHERE n < 3 UNION ALL FROM @c WHERE n >= 3":                  docs,
		"FROM mongo_query('c', '{n: {$lt: 3}}', uri = getvariable('uri'))":    docs[:2],
		"FROM mongo_aggregate('c', '[]', uri = getvariable('uri'))":           docs,
		"FROM bson_read(" + sqltext.String(dump) + ")":                        docs,
		"FROM @c[[columns = {'$': 'JSON'}]]":                                  docs,
		`FROM @c[[columns = {'$': 'JSON'}]] WHERE "$"->>'i' = '5'`:            docs[:2],
		`SELECT "$" FROM @a[[columns = {'$': 'JSON'}]]`:                       docs[:2],
		`SELECT "$" FROM @c[[columns = {'$': 'BLOB', n: 'INT'}]] WHERE n > 0`: docs,
	} {
		f.wantBytes(query, f.copied(query), want)
	}
	for _, key := range []string{"_id", "n"} {
		for range 2 { // inserts, then replaces
			f.want(copyTo("FROM @c", "'by"+key+"', write_mode 'replace', key '"+key+"'"), "4")
			f.wantBytes("replace by "+key, f.stored("by"+key), docs)
		}
	}
	f.want("COPY v TO (getvariable('uri')) (FORMAT mongo, collection 'named')", "4")
	f.wantBytes("COPY v", f.stored("named"), docs)

	f.Exec(t, f.sql("CREATE TABLE raw AS FROM @c[[columns = {'$': 'BLOB'}]]; CREATE TABLE exact AS FROM @a[[columns = {'$': 'JSON'}, exact_json = true]]"))
	f.wantBytes("BLOB", f.copied("FROM raw"), docs)
	f.wantBytes("exact_json", f.copied("FROM exact"), docs[:2])
	f.wantError(copyTo(`SELECT 'abcde'::BLOB "$"`, "'out'"), "one BSON document")
}

func TestWhatTheSampleMissedArrives(t *testing.T) {
	f := open(t)
	var docs []bson.Raw
	for i := range 5000 {
		text := `{"_id": %d, "n": %[1]d, "q": 1, "o": {"a": 1}}`
		if i == 2500 {
			text = `{"_id": %d, "n": %[1]d, "late": OID1, "q": "7", "o": {"b": 2, "a": []}}`
		}
		docs = append(docs, f.documents(fmt.Sprintf(text, i))...)
	}
	f.store("c", docs...)
	for _, query := range []string{"FROM @c", "FROM @c[[sample_size = 10]] WHERE n >= 0 ORDER BY n DESC", "FROM @c WHERE q IS NOT NULL"} {
		f.wantBytes(query, f.copied(query), docs)
	}
	for _, query := range []string{"SELECT DISTINCT * FROM @c", "SELECT * REPLACE (q || '' AS q) FROM @c", "FROM mongo_aggregate('c', '[]', uri = getvariable('uri')) WHERE q IS NOT NULL"} {
		if got := f.copied(query); len(got) != len(docs) || got[2500].Lookup("late").Type != bson.TypeObjectID || got[2500].Lookup("o", "b").IsZero() {
			t.Errorf("%s lost what the sample missed", query)
		}
	}
	f.wantBytes("what WHERE chooses", f.copied("FROM @c WHERE _id = 7 AND q = 1"), docs[7:8])
	f.Exec(t, "BEGIN")
	f.wantError(copyTo("FROM @c WHERE q IS NOT NULL", "'none'"), "cannot be part of a transaction")
	f.wantBytes("nothing written", f.stored("none"), nil)
	f.Exec(t, "ROLLBACK")
	f.wantError(copyTo("SELECT * REPLACE (q + 1 AS q) FROM @c[[sample_size = 10]]", "'sum'"), "sample_size = -1")
}

// A value that the sample missed may go along unread only if the query does not look at it.
func TestWhatTheSampleMissedMeetsConditions(t *testing.T) {
	f := open(t)
	var docs []bson.Raw
	for i := range 30 {
		value := map[bool]string{false: "1", true: "2.5"}[i == 15]
		docs = append(docs, f.documents(fmt.Sprintf(`{"_id": %d, "n": %[1]d, "q": %s, " q": %[2]s, "o": {"a": %[2]s, "b": 1}}`, i, value))...)
	}
	f.store("c", docs...)
	for _, place := range []string{"q", `" q"`, "o.a"} {
		query := "FROM @c[[sample_size = 4]] WHERE " + place + " > 2"
		f.run(`{"drop": "out"}`)
		if _, err := f.Try(t.Context(), f.sql(copyTo(query, "'out'"))); err == nil {
			f.wantBytes(query, f.stored("out"), docs[15:16])
		} else if !strings.Contains(err.Error(), "sample_size = -1") {
			t.Errorf("%s: %v", query, err)
		}
	}
}

func TestCarriedDocumentsDoNotTellRowsApart(t *testing.T) {
	f := open(t)
	f.store("twins", f.documents(`{"_id": 1, "n": 5}`, `{"_id": 2, "n": LONG5}`)...)
	for query, want := range map[string]int{
		"SELECT DISTINCT * EXCLUDE (_id) FROM @twins":                                                 1,
		"SELECT * EXCLUDE (_id), count(*) k FROM @twins GROUP BY ALL":                                 1,
		"SELECT * EXCLUDE (_id) FROM @twins EXCEPT SELECT * EXCLUDE (_id) FROM @twins WHERE _id = 1":  0,
		"FROM (SELECT * EXCLUDE (_id) FROM @twins) NATURAL JOIN (SELECT * EXCLUDE (_id) FROM @twins)": 4,
		"FROM @twins UNION ALL SELECT 3, 4":                                                           3,
	} {
		if got := f.copied(query); len(got) != want || slices.ContainsFunc(got, func(doc bson.Raw) bool { return bytes.Contains(doc, []byte("$$")) }) {
			t.Errorf("%s gave %s", query, got)
		}
	}
}

func TestJSONIsUnchangedOrRefused(t *testing.T) {
	f := open(t)
	f.store("c", f.awkward()...)
	f.wantBytes("passed on", f.copied("SELECT n _id, j FROM @c WHERE n = 2"), f.documents(`{"_id": 2, "j": {"k": LONG5}}`))
	f.wantError(copyTo("SELECT j FROM @c WHERE n = 4", "'x'"), "key of Extended JSON")
	f.wantError(copyTo("SELECT j FROM @c WHERE n = 2 AND j->>'k' = '5'", "'x'"), "int32 for an int64", "exact_json")
	f.wantError(copyTo(`SELECT * REPLACE (json_merge_patch(j, '{"z": 1}') AS j) FROM @c WHERE n = 2`, "'x'"), "int32 for an int64")
	f.wantError(copyTo("FROM @c[[columns = {'$': 'JSON'}]]", "'x', write_mode 'update'"), "as a path or an operator")
	f.store("keys", f.documents(`{"_id": 1, "n": 2}`)...)
	f.wantError(copyTo("SELECT keys.*, j FROM @keys keys JOIN @c USING (n) WHERE n = 2", "'x'"), "int32 for an int64")
	f.wantBytes("nothing written", f.stored("x"), nil)
	f.wantBytes("only read", f.copied("SELECT n _id, (j->>'k')::INT k FROM @c WHERE n = 2"), f.documents(`{"_id": 2, "k": 5}`))
	for _, mode := range []string{"insert", "replace", "update"} {
		f.wantBytes(mode, f.copied("SELECT n _id, ts FROM @c WHERE n = 1", "write_mode '"+mode+"'"), f.documents(`{"_id": 1, "ts": {"$timestamp": {"t": 0, "i": 0}}}`))
	}
}

func TestPreparedCopiesRelay(t *testing.T) {
	f := open(t)
	docs := f.awkward()
	f.store("c", docs...)
	f.Exec(t, f.sql("PREPARE whole AS "+copyTo("FROM @c", "'a'")+"; PREPARE part AS "+copyTo("FROM @c WHERE n = $1", "'b'")+"; PREPARE named AS "+copyTo("FROM @c WHERE n = $k", "'b'")))
	f.Exec(t, "EXECUTE whole; EXECUTE part(1); EXECUTE part(2); EXECUTE named(k := 3); EXECUTE part(4)")
	f.wantBytes("EXECUTE", f.stored("a"), docs)
	f.wantBytes("EXECUTE with arguments", f.stored("b"), docs)

	stmt, err := f.Conn.PrepareContext(t.Context(), f.sql(copyTo("FROM @c WHERE n = ?", "'d'")))
	if err != nil {
		t.Fatal(err)
	}
	defer stmt.Close()
	for n := range 5 {
		if _, err := stmt.ExecContext(t.Context(), n); err != nil {
			t.Fatal(err)
		}
	}
	f.wantBytes("Prepare", f.stored("d"), docs)
}
