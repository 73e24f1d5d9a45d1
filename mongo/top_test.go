package mongo_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/mongotest"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
)

// fillOrders makes a collection c with several kinds of index.
func (f *fixture) fillOrders() {
	f.want(copyTo(`SELECT printf('%024x', range) _id, range v, range / 8 x, (range / 4)::DECIMAL(10, 2) m, 'n' || range s, {n: range} o, range % 2 a,
		if(range % 2 = 0, range, NULL) half, TIMESTAMP '2024-01-01' + to_seconds(range) placed FROM range(3000)`, "'c', object_ids '_id', omit_nulls true"), "3000")
	f.run(`{"createIndexes": "c", "indexes": [{"key": {"v": 1}, "name": "v"}, {"key": {"x": 1}, "name": "x"}, {"key": {"m": 1}, "name": "m"},
		{"key": {"s": 1}, "name": "s"}, {"key": {"o.n": 1}, "name": "n"}, {"key": {"placed": -1, "a": 1}, "name": "placed"},
		{"key": {"half": 1}, "name": "half", "sparse": true}, {"key": {"a": 1, "v": -1}, "name": "av"}]}`)
}

func TestTopsUseIndexes(t *testing.T) {
	for kind, s := range map[string]*mongotest.Server{"standalone": server, "replica set": mongotest.Named(t, "mongo-busy")} {
		f := openOn(t, s)
		p := f.named()
		f.fillOrders()
		keys := filepath.Join(t.TempDir(), "*.csv")
		f.Exec(t, "COPY (SELECT range * 100 AS v FROM range(3)) TO '"+strings.Replace(keys, "*", "keys", 1)+"'")
		for query, want := range map[string]string{
			"SELECT second(max(placed)) FROM shop.c":                                  "59",
			"SELECT max(half) - min(v) FROM shop.c":                                   "2998",
			"FROM shop.c JOIN '" + keys + "' USING (v) ORDER BY v":                    "0 100 200",
			"FROM shop.c ORDER BY placed DESC LIMIT 2":                                "2999 2998",
			"FROM shop.c ORDER BY placed DESC, a LIMIT 2":                             "2999 2998",
			"FROM shop.c ORDER BY v LIMIT 2 OFFSET 3":                                 "3 4",
			"FROM shop.c ORDER BY x DESC LIMIT 1":                                     "2999",
			"FROM shop.c WHERE x > 0.1 ORDER BY x LIMIT 1":                            "1",
			"FROM shop.c WHERE m > 0.3 ORDER BY m LIMIT 1":                            "2",
			"FROM shop.c ORDER BY s DESC LIMIT 1":                                     "999",
			"FROM shop.c ORDER BY o.n DESC LIMIT 1":                                   "2999",
			"FROM shop.c ORDER BY half DESC LIMIT 1":                                  "2998",
			"FROM shop.c ORDER BY _id DESC LIMIT 1":                                   "2999",
			"FROM shop.c WHERE _id > '000000000000000000000010' ORDER BY _id LIMIT 1": "17",
			"FROM shop.c WHERE a = 0 ORDER BY v DESC LIMIT 2":                         "2998 2996",
			"FROM shop.c WHERE placed < now() ORDER BY placed DESC LIMIT 1":           "2999",
			"FROM shop.c WHERE placed IS NOT NULL ORDER BY placed LIMIT 1":            "0",
		} {
			rows := strings.Fields(want)
			if strings.HasPrefix(query, "FROM") {
				query = "SELECT v " + query
			}
			f.Want(t, query, rows...) // takes the sample
			before := f.examined()
			counts := p.Count(func() { f.Want(t, query, rows...) })
			if n := f.examined() - before; n > 100 || counts.Bytes > 30_000 {
				t.Errorf("%s: %s examined %d keys and documents, and took %+v: %s", kind, query, n, counts, f.sent())
			}
		}
		byURI := fmt.Sprintf("SELECT v FROM mongo_scan('%s', '', 'c') ORDER BY placed DESC LIMIT 1", os.Getenv("GADWALL_CONNECTION_SHOP"))
		if counts := p.Fewest(func(int) { f.Want(t, byURI, "2999") }); counts.Bytes > 30_000 {
			t.Errorf("%s: by a connection string it took %+v", kind, counts)
		}
	}
}

func TestTopOfValuesThatTheSampleMissed(t *testing.T) {
	t.Parallel()
	f := open(t)
	for name, odd := range map[string]string{"text": `"9"`, "fraction": "8.5", "array": "[0, 9]", "nan": `{"$numberDouble": "NaN"}`} {
		f.insert(name, `{"v": 1}`, `{"v": 2}`, `{"v": `+odd+`}`, `{"v": `+odd+`}`, `{"v": `+odd+`}`, `{"v": 3}`, `{"v": 4}`)
		f.run(`{"createIndexes": "` + name + `", "indexes": [{"key": {"v": 1}, "name": "v"}]}`)
		f.wantError("SELECT v FROM @"+name+"[[columns = {v: 'BOOL'}]] ORDER BY v LIMIT 1", "cannot hold")
		f.want("SELECT v FROM @"+name+"[[sample_size = 2, on_mismatch = 'null']] ORDER BY v DESC LIMIT 2", "4", "3")
		sqltest.Contains(t, f.sent(), "limit 2")
	}
	f.want("SELECT v FROM @text[[types = {v: 'INT'}]] ORDER BY v DESC LIMIT 1", "9")
	f.insert("tied", `{"v": 0, "w": 0}`, `{"v": 1, "w": 1}`, `{"v": 1, "w": "3"}`, `{"v": 1, "w": 2}`, `{"v": 2, "w": "4"}`, `{"v": 0, "w": 0}`)
	f.want("SELECT w FROM @tied[[types = {w: 'INT'}]] ORDER BY v DESC, w DESC LIMIT 2", "4", "3")
	f.want("SELECT w FROM @tied[[types = {w: 'INT'}]] ORDER BY v, w DESC LIMIT 3", "0", "0", "3")
	f.want("SELECT v FROM @nan[[types = {v: 'DOUBLE'}, sample_size = 2]] ORDER BY v DESC LIMIT 1", "nan")
	f.run(`{"create": "view", "viewOn": "text", "pipeline": [{"$project": {"_id": 0, "w": "$v"}}]}`)
	f.want("SELECT w FROM @view[[types = {w: 'INT'}]] ORDER BY w DESC LIMIT 4", "9", "9", "9", "4")
}

func TestExplainSaysWhyNot(t *testing.T) {
	t.Parallel()
	f := open(t)
	f.run(`{"create": "collated", "collation": {"locale": "en"}}`)
	for _, name := range []string{"c", "collated"} {
		f.insert(name, `{"v": 1, "s": "a", "j": [1]}`, `{"v": 2, "s": "b", "j": true}`)
	}
	const query = "mongo_query('c', uri = getvariable('uri'))"
	for from, want := range map[string]string{
		"@c WHERE s = 'a' ORDER BY v DESC":                  `filter {"s":{"$eq":"a"}}, sort {"v":-1}, limit 3`,
		query + " ORDER BY v":                               `sort {"v":1}, limit 3`,
		query + " WHERE v > 1":                              "mongo_query sends no WHERE",
		"@collated ORDER BY s":                              "has a collation",
		"@collated WHERE s = 'A'":                           "has a collation",
		"@c[[max_rows = 1]] ORDER BY v":                     "max_rows",
		"@c[[on_mismatch = 'null']] ORDER BY v NULLS FIRST": "may turn any value",
		"@c[[on_mismatch = 'null']] WHERE v IS NULL":        "may turn any value",
	} {
		sqltest.Contains(t, strings.Join(f.Rows(t, f.sql("EXPLAIN FROM "+from+" LIMIT 3")), "\n"), want)
	}
}

func TestLongListsOfKeys(t *testing.T) {
	t.Parallel()
	f := open(t)
	f.want(copyTo("SELECT printf('%024x', range * 1000) _id, lpad((range * 1000)::TEXT, 800, '0') long FROM range(200)", "'c', object_ids '_id'"), "200")
	f.Exec(t, "SET VARIABLE ids = (SELECT list(printf('%024x', range)) FROM range(100000))")
	f.want("SELECT count(*) FROM (SELECT DISTINCT ON (_id) long FROM @c WHERE _id IN getvariable('ids'))", "100")
	sqltest.Contains(t, f.sent(), "$in", "more values")
	// These pass the limit on a request, so their range is sent.
	f.Exec(t, "SET VARIABLE ids = (SELECT list(lpad(range::TEXT, 800, '0')) FROM range(22000))")
	f.want("SELECT len(list(_id)) FROM @c WHERE long IN getvariable('ids')", "22")
}
