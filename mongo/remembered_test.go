package mongo_test

import (
	"bytes"
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/mongotest"
	"github.com/gadwall-db/gadwall/internal/testkit/proxy"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// named makes shop a connection to the fixture's database, through a proxy that counts.
func (f *fixture) named() *proxy.Proxy {
	p, uri := proxy.New(f.t, f.server.Address()), f.server.URI(f.database)
	if !strings.Contains(uri, "?") {
		uri += "?directConnection=true" // or a replica set's own address would lead round the proxy
	}
	f.t.Setenv("GADWALL_CONNECTION_SHOP", p.URL(uri))
	f.t.Cleanup(f.Close) // before the proxy, which the client's goodbye needs
	return p
}

// samples counts those that have been taken of a collection while the profiler was on.
func (f *fixture) samples(collection string) int64 {
	return f.server.Run(f.t, f.database, fmt.Sprintf(`{"count": "system.profile", "query": {"command.find": %q, "command.sort._id": 1}}`, collection)).Lookup("n").AsInt64()
}

func update(collection, filter, change string) string {
	return fmt.Sprintf(`{"update": %q, "updates": [{"q": %s, "u": %s, "multi": true}]}`, collection, filter, change)
}

// outcome returns what a user sees of some statements: rows, warnings and the error.
func (f *fixture) outcome(statements string) string {
	f.Notices()
	rows, err := f.Try(f.t.Context(), statements)
	if err != nil {
		_, _ = f.Try(f.t.Context(), "ROLLBACK") // if there is a transaction
		first, _, _ := strings.Cut(err.Error(), "\n")
		return "error: " + first
	}
	return fmt.Sprint(rows, f.Warnings())
}

// Whatever has changed, each statement gives what it would with a sample of its own.
func TestRememberedAgreesWithFresh(t *testing.T) {
	const index = `{"createIndexes": "C", "indexes": [{"key": {"k": 1}, "name": "k"}, {"key": {"s": 1}, "name": "s"}]}`
	fill := func(format string) string {
		docs := make([]string, 12)
		for i := range docs {
			docs[i] = fmt.Sprintf(format, i, i, 11-i)
		}
		return `{"insert": "C", "documents": [` + strings.Join(docs, ", ") + `]}`
	}
	usual := fill(`{"_id": %d, "k": %d, "s": "a", "n": %d, "o": {"a": 1}, "void": null, "none": [], "bare": {}}`)
	set := func(change string) string { return update("C", `{"_id": 5}`, `{"$set": `+change+`}`) }
	view := []string{strings.Replace(usual, `"C"`, `"C_base"`, 1), `{"create": "C", "viewOn": "C_base", "pipeline": []}`}
	const drop = `{"drop": "C"}`
	const lookup, all = "FROM T WHERE k = 5", "FROM T ORDER BY _id"
	const stored = "CREATE OR REPLACE TABLE t AS FROM T; SELECT t, typeof(t) FROM t ORDER BY _id"
	const inTransaction = "BEGIN; CREATE TEMP TABLE u AS FROM T; SELECT u FROM u ORDER BY _id; DROP TABLE u; COMMIT; FROM T LIMIT 1"
	cases := []struct {
		name            string
		before, changes []string
		statements      []string
	}{
		{"a field in a new document", nil, []string{`{"insert": "C", "documents": [{"_id": 99, "k": 5, "x": 1}]}`},
			[]string{lookup, all, stored, inTransaction, "SELECT column_name FROM (DESCRIBE FROM T)", "FROM T LIMIT 1", "BEGIN; SELECT sum(x) FROM T; COMMIT; SELECT sum(x) FROM T",
				"FROM T ORDER BY k LIMIT 1", "FROM T WHERE k > 8 ORDER BY k LIMIT 1", "FROM T JOIN (VALUES (1)) v(k) USING (k)"}},
		{"a field in an old document", nil, []string{set(`{"x": 1}`)}, []string{lookup, all, stored, "SELECT sum(x) FROM T", "DESCRIBE FROM T", "FROM T WHERE n = 0",
			"COPY (FROM T) TO 'c.parquet'; FROM 'c.parquet' ORDER BY _id", "SELECT (SELECT max(x) FROM T) FROM (SELECT 7 x)"}},
		{"a nested field", nil, []string{set(`{"o.b": 2}`)}, []string{lookup, stored, "SELECT sum(o.b) FROM T", "SELECT o FROM T WHERE _id = 5"}},
		{"a fraction", nil, []string{set(`{"k": 4.5}`)}, []string{"FROM T WHERE k > 4 AND k < 5", "FROM T WHERE k = 4.5", "SELECT sum(k) FROM T", stored,
			"SELECT k FROM T WHERE k < 5 ORDER BY k DESC LIMIT 1", "SELECT n FROM T JOIN (VALUES (4.5)) v(k) USING (k)",
			"SELECT k FROM T WHERE k >= 4.2 ORDER BY k LIMIT 1", "SELECT min(k) FROM T WHERE k > 4.2", "FROM T WHERE k IN (1, 4.5) ORDER BY k", "FROM T WHERE _id = 5 AND k > 4.2"}},
		{"a fraction that no scan would fetch", nil, []string{set(`{"k": 4.5, "n": 4.5, "o.a": 4.5}`)}, []string{
			"FROM T WHERE k * 2 = 9", "FROM T WHERE _id = 5 AND n * 2 = 9", "SELECT count(*) FROM T WHERE o.a % 1 > 0", "FROM T WHERE round(k) = 5",
			"FROM T WHERE k::BIGINT = 4 ORDER BY _id", "FROM T WHERE k = '4.5'", "FROM T WHERE k IN ('45e-1', 1) ORDER BY k", "FROM T WHERE k = 4.5::VARCHAR",
			"SELECT k * 2 AS m FROM T WHERE m = 9", "SELECT m: k * 2 FROM T WHERE m = 9", "FROM (SELECT k * 2 FROM T) t(m) WHERE m = 9",
			"SELECT k FROM T GROUP BY k HAVING k * 2 = 9", "SELECT k FROM T JOIN range(1) ON k * 2 = 9", "CREATE OR REPLACE TABLE t AS FROM T WHERE k * 2 = 9; FROM t",
			"CREATE OR REPLACE VIEW v AS FROM T WHERE k = '4.5'; FROM v", "BEGIN; CREATE OR REPLACE TABLE t AS FROM T WHERE k * 2 = 9; COMMIT; FROM t",
			"PREPARE p AS FROM T WHERE k = ?; EXECUTE p('4.5')", "PREPARE p AS FROM T WHERE k = ?; EXECUTE p(4.5)",
			"CREATE OR REPLACE MACRO m(t) AS TABLE FROM query_table(t) WHERE k * 2 = 9; WITH c AS (FROM T) FROM m(c) LIMIT 1",
			"CREATE OR REPLACE MACRO halves() AS (SELECT count(*) FROM T WHERE k * 2 = 9); SELECT halves() FROM T WHERE _id = 1",
			"SELECT typeof(n) FROM T WHERE k = 1", "DESCRIBE FROM T", "CREATE OR REPLACE TABLE t AS FROM T LIMIT 0; DESCRIBE t",
		}},
		{"a fraction in a list", []string{usual, update("C", "{}", `{"$set": {"l": [{"a": 1}]}}`)}, []string{set(`{"l.0.a": 4.5}`)}, []string{"FROM T WHERE l[1].a * 2 = 9"}},
		{"a decimal place", []string{usual, update("C", "{}", `{"$set": {"k": {"$numberDecimal": "1.25"}}}`)}, []string{set(`{"k": {"$numberDecimal": "1.254"}}`)},
			[]string{"SELECT _id FROM T WHERE k = '1.254'", "DESCRIBE FROM T"}},
		{"a change behind a view", view, []string{update("C_base", `{"_id": 5}`, `{"$set": {"n": 4.5}}`)}, []string{"FROM T WHERE n * 2 = 9", "DESCRIBE FROM T"}},
		{"a field gone behind a view", view, []string{update("C_base", "{}", `{"$unset": {"n": 1}}`)}, []string{lookup, all, "DESCRIBE FROM T"}},
		{"a wider integer", nil, []string{set(`{"n": 3000000000}`)}, []string{lookup, "SELECT _id FROM T WHERE n = 3000000000"}},
		{"text among numbers", nil, []string{set(`{"k": "five"}`)}, []string{"FROM T WHERE k = 'five'", "SELECT max(k) FROM T", "SELECT k FROM T ORDER BY k DESC LIMIT 2"}},
		{"an array in an index", nil, []string{set(`{"s": ["x", "y"]}`)}, []string{`SELECT _id FROM T WHERE s = '["x","y"]'`}},
		{"values where there were none", nil, []string{set(`{"void": 9}`), update("C", `{"_id": 6}`, `{"$set": {"void": 10}}`)},
			[]string{"SELECT max(void) FROM T", "SELECT typeof(void), void FROM T WHERE k = 5"}},
		{"elements and keys where there were none", nil, []string{set(`{"none": [1], "bare": {"a": 1}}`)},
			[]string{"SELECT typeof(none), none FROM T WHERE k = 5", "SELECT typeof(bare), bare FROM T WHERE k = 5"}},
		{"a mixture that is mended", []string{usual, set(`{"n": "6"}`)}, []string{set(`{"n": 6}`)},
			[]string{"SELECT max(n) FROM T", "SELECT n FROM T WHERE s = 'a' ORDER BY n", "SELECT sum(n) FROM T"}},
		{"a field that has gone", nil, []string{update("C", "{}", `{"$unset": {"n": 1}}`)}, []string{lookup, all, "SELECT max(n) FROM T", stored,
			"FROM T ORDER BY k LIMIT 1", "SELECT count(n) FROM T WHERE k = 5"}},
		{"a nested field that has gone", []string{usual, update("C", "{}", `{"$set": {"o.b": 1}}`)}, []string{update("C", "{}", `{"$unset": {"o.b": 1}}`)}, []string{lookup}},
		{"an empty collection", []string{`{"create": "C"}`}, []string{usual}, []string{lookup, "SELECT max(_id) FROM T"}},
		{"a collection that is made again", nil, []string{drop, fill(`{"_id": "%d", "k": "%d", "other": %d}`), index},
			[]string{all, "FROM T WHERE k = '5'", "FROM T WHERE _id = '5'", inTransaction}},
		{"another type under a hashed index", nil, []string{drop, fill(`{"_id": %d, "k": "%d", "n": %d}`), `{"createIndexes": "C", "indexes": [{"key": {"k": "hashed"}, "name": "k"}]}`},
			[]string{"FROM T WHERE k = '5'"}},
		{"a collation", nil, []string{drop, `{"create": "C", "collation": {"locale": "en", "strength": 1}}`, usual, index},
			[]string{"SELECT count(*) FROM T WHERE s > 'B'", "SELECT count(*) FROM T WHERE k = 5 AND s <> 'A'"}},
		{"a view in a collection's place", nil, []string{drop, strings.Replace(usual, `"C"`, `"C_base"`, 1), strings.Replace(index, `"C"`, `"C_base"`, 1),
			`{"create": "C", "viewOn": "C_base", "pipeline": [{"$set": {"_id": 1}}]}`}, []string{"SELECT count(*) FROM T WHERE s = 'a'"}},
		{"a view's pipeline", view, []string{`{"collMod": "C", "viewOn": "C_base", "pipeline": [{"$unset": "n"}]}`}, []string{lookup, all}},
	}
	f := open(t)
	f.named()
	t.Chdir(t.TempDir())
	for i, c := range cases {
		if c.before == nil {
			c.before = []string{usual}
		}
		name := fmt.Sprint("c", i)
		run := func(commands ...string) {
			for _, command := range commands {
				f.run(strings.ReplaceAll(command, `"C`, `"`+name))
			}
		}
		if run(c.before...); !slices.Equal(c.before, view) {
			run(index)
		}
		// Each statement has a sample of its own, by its size, since the first to notice would help the rest.
		for j := range c.statements {
			f.Exec(t, fmt.Sprintf("FROM mongo_scan('@shop', '', '%s', sample_size = %d)", name, 100+j))
		}
		run(c.changes...)
		for j, statement := range c.statements {
			scan := func(uri string) string {
				return strings.ReplaceAll(statement, "FROM T", fmt.Sprintf("FROM mongo_scan(%s, '', '%s', sample_size = %d)", uri, name, 100+j))
			}
			// A filter makes a scan take a sample of its own.
			fresh := strings.ReplaceAll(scan("'@shop'"), "sample_size", "filter = '{_id: {$exists: true}}', sample_size")
			if got, want := f.outcome(scan("'@shop'")), f.outcome(fresh); got != want {
				t.Errorf("after %s, %s\n gives %s\n  want %s", c.name, statement, got, want)
			}
		}
	}
}

// By a connection string, even a change in documents that a statement does not fetch shows at once.
func TestUnnamedIsNeverStale(t *testing.T) {
	t.Parallel()
	f := open(t)
	for i, c := range []struct{ query, change, want string }{
		{"FROM T WHERE _id = 1", `{"x": 1}`, "1|1|NULL"},
		{"FROM T ORDER BY _id LIMIT 1", `{"x": 1}`, "1|1|NULL"},
		{"FROM T JOIN (VALUES (1)) v(_id) USING (_id)", `{"x": 1}`, "1|1|NULL"},
		{"SELECT n::TEXT FROM T ORDER BY _id LIMIT 1", `{"n": 0.5}`, "1.0"},
	} {
		name := fmt.Sprint("c", i)
		f.insert(name, `{"_id": 1, "n": 1}`, `{"_id": 2, "n": 2}`, `{"_id": 3, "n": 3}`)
		query := strings.Replace(c.query, "FROM T", "FROM @"+name, 1)
		f.Exec(t, f.sql(query))
		f.run(update(name, `{"_id": 2}`, `{"$set": `+c.change+`}`))
		f.want(query, c.want)
	}
}

// The server checks a large sample only for a statement whose own scan could not.
func TestLargeSampleIsCheckedWhereTypesDecide(t *testing.T) {
	f := open(t)
	f.named()
	f.fill("c", 2500)
	f.run(`{"createIndexes": "c", "indexes": [{"key": {"v": 1}, "name": "v"}]}`)
	f.insert("other", `{"_id": 1200}`)
	statements := []string{
		"SELECT _id FROM S.c WHERE v * 2 = 9", "SELECT _id FROM S.c WHERE v = '4.5'", "FROM S_view", "EXECUTE S_plan",
		"SELECT _id FROM S.c WHERE v = 4.5::VARCHAR", "SELECT _id FROM S_view NATURAL JOIN S.other",
		"SELECT 1200 FROM (DESCRIBE S.c) WHERE column_type = 'DOUBLE'",
		"SELECT _id FROM S_view NATURAL JOIN S.c", "SELECT _id FROM query_table('S_view') NATURAL JOIN S.c",
	}
	own := func(i int, sql string) string {
		return regexp.MustCompile(`\bS([._ ])`).ReplaceAllString(sql, fmt.Sprintf("s%d$1", i))
	}
	const folded = "SELECT _id FROM S.c WHERE v % 1 > 0"
	for i := range len(statements) + 2 {
		f.Exec(t, own(i, "ATTACH '@shop' AS S (SAMPLE_SIZE -1); CREATE VIEW S_view AS "+folded+"; PREPARE S_plan AS "+folded))
	}
	prepared, err := f.Conn.PrepareContext(t.Context(), own(len(statements), folded))
	if err != nil {
		t.Fatal(err)
	}
	defer prepared.Close()

	f.run(`{"profile": 2}`)
	f.Exec(t, `SELECT sum(v * 2) FROM s0.c WHERE v BETWEEN 1 AND 4 + 5 OR (v IS NULL AND NOT pad LIKE 'a%'); COPY (FROM s0.c WHERE v < 5) TO '`+t.TempDir()+`/c.csv'`)
	if n := f.server.Run(t, f.database, `{"count": "system.profile", "query": {"docsExamined": {"$gt": 2000}, "command.aggregate": "c"}}`).Lookup("n").AsInt64(); n > 0 {
		t.Errorf("%d checks of every document", n)
	}
	f.run(`{"profile": 0}`)

	f.run(update("c", `{"_id": 1200}`, `{"$set": {"v": 4.5}}`))
	for i, statement := range statements {
		f.Want(t, own(i, statement), "1200")
	}
	for _, row := range []*sql.Row{
		prepared.QueryRowContext(t.Context()),
		f.Pool.QueryRowContext(t.Context(), own(len(statements)+1, "SELECT _id FROM S.c WHERE v = ?"), "4.5"),
	} {
		var id int
		if err := row.Scan(&id); err != nil || id != 1200 {
			t.Errorf("got %d, %v", id, err)
		}
	}
}

// The server's check finds no fault with the documents that were sampled, however odd.
func TestUnchangedIsNotSampledAgain(t *testing.T) {
	f := open(t)
	f.named()
	docs := []string{
		`{"a.b": 1, "": {"$x": 2}, "a": {"b": "x"}, "mixed": [1, "a", [], {}, [{"z": null}]], "none": [], "bare": {}, "r": {"$regularExpression": {"pattern": "a", "options": ""}}}`,
		`{"mixed": {"$minKey": 1}, "d": {"$numberDecimal": "1.250"}, "e": {"$numberDecimal": "1E-40"}, "f": {"$numberDecimal": "NaN"}, "g": 0.1, "u": {"$undefined": true}}`,
		`{"d": {"$numberLong": "9007199254740993"}, "e": 7, "g": {"$numberDecimal": "0.25"}, "t": {"$timestamp": {"t": 1, "i": 1}}}`,
	}
	for i := range 1100 {
		docs = append(docs, fmt.Sprintf(`{"map": {"key%d": {"n": 1}}}`, i))
	}
	f.insert("c", docs...)
	f.run(`{"create": "v", "viewOn": "c", "pipeline": []}`)
	f.Exec(t, "FROM shop.c; FROM shop.v")
	f.run(`{"profile": 2}`)
	f.Exec(t, "DESCRIBE shop.c; DESCRIBE shop.v; INSERT INTO shop.c (g) VALUES (0.5::DOUBLE); DESCRIBE shop.c")
	if n := f.server.Run(t, f.database, `{"count": "system.profile", "query": {"command.find": {"$in": ["c", "v"]}}}`).Lookup("n").AsInt64(); n > 0 {
		t.Errorf("%d requests for a sample", n)
	}
	f.run(update("c", `{"map.key500": {"$exists": true}}`, `{"$set": {"map.key500.n": 4.5}}`))
	f.Want(t, "SELECT column_type <> 'MAP(VARCHAR, STRUCT(n INTEGER))' FROM (DESCRIBE shop.c) WHERE column_name = 'map'", "true")
}

func TestDropForgetsTheSchema(t *testing.T) {
	f := open(t)
	f.named()
	f.Exec(t, "ATTACH '@shop' AS s; CREATE TABLE shop.c AS SELECT 1 _id, 2 old; FROM shop.c; FROM s.c; DROP TABLE shop.c")
	f.WantError(t, "FROM shop.c WHERE _id = 1", `"c"`)
	f.WantError(t, "FROM s.c WHERE _id = 1", `"c"`)
	f.Exec(t, "CREATE TABLE s.c AS SELECT 1 _id, 'x' other")
	f.Want(t, "FROM shop.c WHERE _id = 1", "1|x")
	f.Exec(t, "DROP TABLE s.c")
	f.insert("c", `{"_id": 1, "third": true}`)
	f.Want(t, "FROM shop.c WHERE _id = 1", "1|true")
}

func TestSampledOnce(t *testing.T) {
	f := open(t)
	f.named()
	f.insert("c", slices.Insert(slices.Repeat([]string{`{"v": 1}`}, 30), 15, `{"v": 1, "rare": 1}`)...)
	f.run(`{"profile": 2}`)
	f.Exec(t, "ATTACH '@shop' AS whole (SAMPLE_SIZE -1); ATTACH '@shop' AS few (SAMPLE_SIZE 4, ON_MISMATCH 'null')")
	wantSamples := func(n int64) {
		t.Helper()
		if got := f.samples("c"); got != n {
			t.Fatalf("%d samples, want %d", got, n)
		}
	}
	atOnce := func(query string, want int) {
		var statements sync.WaitGroup
		for range 6 {
			statements.Go(func() {
				var got int
				if err := f.Pool.QueryRowContext(t.Context(), query).Scan(&got); err != nil || got != want {
					t.Errorf("%s: got %d, %v", query, got, err)
				}
			})
		}
		statements.Wait()
	}
	atOnce("SELECT count(v) FROM shop.c", 31)
	wantSamples(1)
	atOnce("SELECT count(rare) FROM whole.c", 1)
	wantSamples(2)

	// New documents like the old ones, and statements of other kinds, need none.
	f.insert("c", `{"v": 2}`)
	f.Exec(t, "FROM shop.c; DESCRIBE shop.c; CREATE TABLE t AS FROM whole.c; BEGIN; FROM shop.c; COMMIT; PREPARE p AS FROM shop.c WHERE v = ?; EXECUTE p(1); EXECUTE p(2)")
	wantSamples(2)

	// A field that any sample misses is told each time, and looked into once.
	for range 4 {
		f.Exec(t, "FROM few.c")
		f.wantWarning(`no column holds "rare"`)
	}
	wantSamples(4)
	f.run(update("c", "{}", `{"$set": {"rare": 2}}`))
	f.Want(t, "SELECT count(*) FROM (SELECT DISTINCT * FROM few.c) WHERE rare = 2", "32")
	wantSamples(5)
}

// Where a statement cannot start over, it fails and says so, and the next is right.
func TestStaleSampleWithNoSecondTry(t *testing.T) {
	f := open(t)
	f.named()
	f.fill("c", 30000)
	f.Exec(t, "ATTACH '@shop' AS whole (SAMPLE_SIZE -1); SELECT count(*) FROM whole.c; SELECT count(*) FROM shop.c")
	streamed := func(query string) (columns, rows int, err error) {
		err = tablefunc.Stream(f.Observe(t.Context()), f.Conn, query, func(result *tablefunc.Result) error {
			columns, rows = len(result.Columns), 0
			for batch, err := range result.Batches {
				if err != nil {
					return err
				}
				rows += batch.Len()
			}
			return nil
		})
		return columns, rows, err
	}
	wantStream := func(query string, columns, rows int) {
		t.Helper()
		if gotColumns, gotRows, err := streamed(query); err != nil || gotColumns != columns || gotRows != rows {
			t.Errorf("%s: %d columns, %d rows, %v", query, gotColumns, gotRows, err)
		}
	}

	f.run(update("c", `{"_id": 28000}`, `{"$set": {"x": 1}}`))
	wantStream("FROM shop.c", 3, 30000) // a new sample would miss it too
	f.wantWarning(`no column holds "x"`)
	_, _, err := streamed("FROM whole.c")
	sqltest.Contains(t, fmt.Sprint(err), `the field "x" of `+f.database+".c has changed", "run the statement again")
	wantStream("FROM whole.c", 4, 30000)

	// A new document is noticed before the first row.
	f.insert("c", `{"_id": 30000, "y": 1}`)
	wantStream("FROM shop.c", 4, 30001)
	f.run(update("c", "{}", `{"$set": {"pad": "`+strings.Repeat("x", 200)+`"}}`))
	f.run(`{"createIndexes": "c", "indexes": [{"key": {"pad": 1}, "name": "pad"}]}`)
	f.insert("c", `{"_id": 30001, "w": 1, "pad": "`+strings.Repeat("x", 200)+`"}`)
	wantStream("FROM shop.c WHERE pad = repeat('x', 200)", 5, 30002)

	// So is any change among the documents of a lookup.
	f.run(update("c", `{"_id": 90}`, `{"$set": {"u": 1}}`))
	wantStream("FROM shop.c WHERE _id IN (80, 90)", 6, 2)

	// In a transaction a sample of the usual size is checked first, and a larger one is not.
	f.Exec(t, "SELECT count(*) FROM whole.c")
	f.run(update("c", `{"_id": 7}`, `{"$set": {"v": 0.5}}`))
	f.Want(t, "BEGIN; SELECT v FROM shop.c WHERE _id = 7", "0.5")
	f.WantError(t, "SELECT v FROM whole.c WHERE _id = 7", `the field "v"`, "run the statement again")
	f.Want(t, "ROLLBACK; BEGIN; SELECT v FROM whole.c WHERE _id = 7", "0.5")
	f.run(update("c", `{"_id": 8}`, `{"$set": {"z": 1}}`))
	f.WantError(t, "SELECT z FROM whole.c WHERE _id = 8", `"z" not found`)
	f.Want(t, "ROLLBACK; BEGIN; SELECT z FROM whole.c WHERE _id = 8", "1")
}

func TestLookupsTakeTwoRoundTrips(t *testing.T) {
	for kind, s := range map[string]*mongotest.Server{"standalone": server, "replica set": mongotest.Named(t, "mongo-busy")} {
		f := openOn(t, s)
		p := f.named()
		f.want(copyTo("SELECT range _id, range // 2 k, {city: 'Oslo'} address, repeat('x', 200) pad FROM range(3000)", "'c'"), "3000")
		f.run(`{"createIndexes": "c", "indexes": [{"key": {"k": 1}, "name": "k"}]}`)
		cold := p.Count(func() { f.Want(t, "SELECT k FROM shop.c WHERE _id = 8", "4") })
		// It takes 9. The driver's two monitors connect at the same time, and may be counted before those.
		if t.Log(kind, "cold", cold); cold.InARow > 9+2 {
			t.Errorf("%s: a cold lookup took %+v", kind, cold)
		}
		f.Exec(t, "ATTACH '@shop' AS s; FROM s.c WHERE _id = 1; PREPARE p AS SELECT _id FROM s.c WHERE k = ?")
		for query, want := range map[string][]string{
			"SELECT * EXCLUDE (pad) FROM shop.c WHERE _id = 9":    {"9|4|{'city': Oslo}"},
			"SELECT _id FROM shop.c WHERE k = 7":                  {"14", "15"},
			"SELECT address.city FROM s.c WHERE _id IN (1, 9000)": {"Oslo"},
			"FROM s.c WHERE k = -1":                               nil,
			"EXECUTE p(3)":                                        {"6", "7"},
		} {
			counts := p.Fewest(func(int) { f.Want(t, query, want...) })
			if t.Log(kind, query, counts); counts.RoundTrips > 2 || counts.Bytes > 10_000 {
				t.Errorf("%s: %s took %+v", kind, query, counts)
			}
		}

		// A lookup sees the latest write, and reads a snapshot where there is one.
		var snapshots sync.Map
		p.SetFilter(func(data []byte, fromServer bool, _ int64) (int, proxy.Fate) {
			snapshots.Store(!fromServer && bytes.Contains(data, []byte("atClusterTime")), true)
			return len(data), proxy.GoOn
		})
		for k := range 5 {
			f.run(update("c", `{"_id": 1}`, fmt.Sprintf(`{"$set": {"k": %d}}`, 9000+k)))
			f.Want(t, fmt.Sprint("SELECT _id FROM shop.c WHERE k = ", 9000+k), "1")
		}
		if _, got := snapshots.Load(true); got != (s != server) {
			t.Errorf("%s: read a snapshot: %v", kind, got)
		}
	}
}

func TestLookupWithoutASnapshot(t *testing.T) {
	f := openOn(t, mongotest.Named(t, "mongo-busy"))
	f.run(`{"create": "capped", "capped": true, "size": 100000}`)
	f.insert("capped", `{"k": 1}`, `{"k": 2}`)
	f.run(`{"createIndexes": "capped", "indexes": [{"key": {"k": 1}, "name": "k"}]}`)
	f.want("SELECT k FROM @capped WHERE k = 2", "2")

	// One that is slow to come is asked after, and then waited for.
	f.named()
	f.insert("c", `{"k": 1}`, `{"k": 2}`)
	f.run(`{"createIndexes": "c", "indexes": [{"key": {"k": 1}, "name": "k"}]}`)
	f.Exec(t, "FROM shop.c")
	f.failNext(`{"times": 1}`, `"failCommands": ["find"], "blockConnection": true, "blockTimeMS": 1100`)
	f.Want(t, "SELECT k FROM shop.c WHERE k = 2", "2")
}

func TestAttachingManyCollections(t *testing.T) {
	f := open(t)
	p := f.named()
	f.fill("c", 3000)
	for i := range 300 { // views are as many names, and much quicker to make
		f.run(fmt.Sprintf(`{"create": "v%d", "viewOn": "c", "pipeline": []}`, i))
	}
	counts := p.Count(func() { f.Want(t, "ATTACH '@shop' AS s; SELECT v FROM s.c WHERE _id = 5", "5") })
	if t.Log(counts); counts.RoundTrips > 25 {
		t.Errorf("it took %+v", counts)
	}
}
