package diff_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/host/diff"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/testkit/mongotest"
	"github.com/gadwall-db/gadwall/internal/testkit/synctest"
	"github.com/gadwall-db/gadwall/tablefunc"
)

func TestMain(m *testing.M) { synctest.Main(m) }

// compare returns the rows of a diff, with | between their values.
func compare(t *testing.T, from, to string, key ...string) (rows []string) {
	t.Helper()
	_, err := diff.Run(t.Context(), diff.Options{From: from, To: to, Key: key}, func(r *tablefunc.Result, _ int64) error {
		return each.Drain(r.Batches, func(b *tablefunc.Batch) error {
			lines := make([]string, b.Len())
			for i := range r.Columns {
				texts, err := b.Column(i).Cast(tablefunc.Varchar)
				if err != nil {
					return err
				}
				for row := range lines {
					if lines[row] += "|"; !texts.IsNull(row) {
						lines[row] += texts.Text(row)
					}
				}
			}
			rows = append(rows, each.Map(lines, func(line string) string { return line[1:] })...)
			return nil
		})
	})
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

func want(t *testing.T, got []string, rows ...string) {
	t.Helper()
	if !slices.Equal(got, rows) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(rows, "\n"))
	}
}

// The same two orders, as each database would have them.
var orders = map[string]string{
	"duckdb": `CREATE TABLE orders (id INT PRIMARY KEY, total DOUBLE, paid BOOL, placed TIMESTAMPTZ, note TEXT, ship STRUCT(zip TEXT, kg DECIMAL(4,1)));
		INSERT INTO orders VALUES (1, 1.5, true, '2024-06-01 10:00:00+00', '', {zip: '007', kg: 2}), (2, 0.1, false, NULL, NULL, NULL)`,
	"postgres-odd": `CREATE TABLE orders (id bigint PRIMARY KEY, total numeric, paid bool, placed timestamptz, note text, ship jsonb);
		INSERT INTO orders VALUES (1, 1.500, true, '2024-06-01 12:00:00+02', '', '{"zip": "007", "kg": 2.0}'), (2, 0.1, false, NULL, NULL, NULL)`,
	"mariadb": `CREATE TABLE orders (ID int PRIMARY KEY, Total decimal(9,2), paid tinyint, placed datetime, note varchar(9), ship json);
		INSERT INTO orders VALUES (1, 1.5, 1, '2024-06-01 10:00:00', '', '{"kg":2,"zip":"007"}'), (2, 0.1, 0, NULL, NULL, NULL)`,
	"sqlite": `CREATE TABLE orders (id INTEGER PRIMARY KEY, total REAL, paid INTEGER, placed TEXT, note TEXT, ship TEXT);
		INSERT INTO orders VALUES (1, 1.5, 1, '2024-06-01T05:00:00-05:00', '', '{"kg":2,"zip":"007"}'), (2, 0.1, 0, NULL, NULL, NULL)`,
}

func TestEveryEngineIsComparedWithEveryOther(t *testing.T) {
	t.Parallel()
	server := mongotest.Named(t, "mongo")
	server.Insert(t, "engines", "orders",
		`{"_id": 1, "total": {"$numberDecimal": "1.50"}, "paid": true, "placed": {"$date": "2024-06-01T10:00:00Z"}, "note": "", "ship": {"zip": "007", "kg": 2}}`,
		`{"_id": 2, "total": {"$numberDecimal": "0.1"}, "paid": false}`)
	all := map[string]*synctest.DB{}
	for kind, statements := range orders {
		all[kind] = synctest.New(t, kind)
		all[kind].Exec(t, statements)
	}
	for _, a := range all {
		for _, b := range all {
			want(t, compare(t, a.URL, b.URL))
		}
	}
	changed := all["postgres-odd"]
	changed.Exec(t, `UPDATE orders SET note = NULL, ship = '{"zip": 7, "kg": 2}' WHERE id = 1; UPDATE orders SET id = 10 WHERE id = 2`)
	for _, kind := range []string{"duckdb", "mariadb", "sqlite"} {
		want(t, compare(t, all[kind].URL, changed.URL), "orders|1|changed|[note, ship]", "orders|2|only_from|", "orders|10|only_to|")
	}

	collection, copied := server.URI("engines"), all["duckdb"]
	copied.Exec(t, `ALTER TABLE orders RENAME id TO _id; ALTER TABLE orders ADD unset INT`)
	want(t, compare(t, collection, copied.URL))
	want(t, compare(t, copied.URL, collection))
	copied.Exec(t, `UPDATE orders SET unset = 1 WHERE _id = 2`)
	want(t, compare(t, collection, copied.URL), "orders|2|changed|[unset]")
	changed.Exec(t, `ALTER TABLE orders RENAME id TO _id`)
	want(t, compare(t, collection, changed.URL), "orders|1|changed|[note, ship]", "orders|2|only_from|", "orders|10|only_to|")
}

func TestValuesBeyondAnySampleAreCompared(t *testing.T) {
	t.Parallel()
	const rows = `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 30000) SELECT i, %s FROM n`
	lite, pg := synctest.New(t, "sqlite"), synctest.New(t, "postgres")
	lite.Exec(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, n); INSERT INTO t "+fmt.Sprintf(rows, "iif(i = 25000, 'NaN', i)"))
	pg.Exec(t, "CREATE TABLE t (id int PRIMARY KEY, n numeric(9)); INSERT INTO t "+fmt.Sprintf(rows, "CASE i WHEN 25000 THEN 'NaN' ELSE i::numeric END"))
	want(t, compare(t, lite.URL, pg.URL))
	pg.Exec(t, "UPDATE t SET n = 0 WHERE id IN (7, 29000)")
	want(t, compare(t, pg.URL, lite.URL), "t|7|changed|[n]", "t|29000|changed|[n]")
}

func TestKeysAndShapes(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, from, to string
		key, want      []string
	}{
		{"values swapped between rows", "(1, 'a', 'b'), (2, 'c', 'd')", "(1, 'c', 'b'), (2, 'a', 'd')", []string{"k"}, []string{"t|1|changed|[a]", "t|2|changed|[a]"}},
		{"values swapped between columns", "(1, 'a', 'b')", "(1, 'b', 'a')", []string{"K"}, []string{"t|1|changed|[a, b]"}},
		{"text moved across a border", "(1, 'ab', 'c')", "(1, 'a', 'bc')", []string{"k"}, []string{"t|1|changed|[a, b]"}},
		{"a key repeated on both sides", "(1, 'a', 'b'), (1, 'a', 'b')", "(1, 'a', 'b'), (1, 'a', 'b')", []string{"k"}, []string{"t|1|changed|[k]"}},
		{"a key repeated in the target", "(1, 'a', 'b')", "(1, 'a', 'b'), (1, 'a', 'b')", []string{"k"}, []string{"t|1|changed|[k]"}},
		{"a NULL key", "(NULL, 'a', 'b'), (1, 'a', 'b')", "(NULL, 'a', 'c'), (1, 'a', 'b')", []string{"k"}, []string{"t|NULL|changed|[b]"}},
		{"a key of two columns", "(1, 'a', 'b'), (1, 'c', 'd')", "(1, 'a', 'b'), (1, 'c', 'e')", []string{"k", "a"}, []string{"t|(1, c)|changed|[b]"}},
		{"equal rows with no key", "(1, 'a', 'b'), (1, 'a', 'b')", "(1, 'a', 'b'), (1, 'a', 'b')", nil, nil},
		{"pairs of rows with no key", "(1, 'a', 'b'), (1, 'a', 'b')", "(2, 'a', 'b'), (2, 'a', 'b')", nil,
			[]string{`t|{"k":1,"a":"a","b":"b"}|only_from|`, `t|{"k":2,"a":"a","b":"b"}|only_to|`}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			from, to := synctest.New(t, "duckdb"), synctest.New(t, "duckdb")
			from.Exec(t, "CREATE TABLE t AS FROM (VALUES "+c.from+") v(k, a, b)")
			to.Exec(t, "CREATE TABLE t AS FROM (VALUES "+c.to+") v(k, a, b)")
			want(t, compare(t, from.URL, to.URL, c.key...), c.want...)
		})
	}
}

func TestACopyIsReadAsItHasDrifted(t *testing.T) {
	t.Parallel()
	server := mongotest.Named(t, "mongo")
	for _, kind := range []string{"duckdb", "sqlite"} {
		database, copied := "drifted_"+kind, synctest.New(t, kind)
		server.Insert(t, database, "c", `{"_id": "a", "v": {"$date": "2024-01-01T00:00:00Z"}, "V": 1}`, `{"_id": 1, "v": [1]}`)
		synctest.Sync(t, server.URI(database), copied.URL)
		server.Run(t, database, `{"delete": "c", "deletes": [{"q": {"_id": 1}, "limit": 1}]}`)
		want(t, compare(t, server.URI(database), copied.URL), "c|1|only_to|")
		synctest.Sync(t, server.URI(database), copied.URL)
		want(t, compare(t, server.URI(database), copied.URL))
		want(t, compare(t, copied.URL, server.URI(database)))
	}
}

func TestValuesThatAreReadAsTextKeepTheirMeaning(t *testing.T) {
	t.Parallel()
	const table = `CREATE TABLE t (key int PRIMARY KEY, rowid numeric, label json); INSERT INTO t VALUES (1, 1e-30, '"\ud83d\ude00"'), `
	a, b := synctest.New(t, "postgres"), synctest.New(t, "postgres")
	a.Exec(t, table+`(2, 1.50, '{"a": 1, "b": 2}'), (3, 1e50, '"\ud800"')`)
	b.Exec(t, table+`(2, 1.5, '{"b":2,"a":1.0}'), (3, 1e50 + 1, '"\ud801"')`)
	want(t, compare(t, a.URL, b.URL), "t|3|changed|[rowid, label]")
}

func TestValuesAreEqualAsTheirServerHasThem(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		kind, typ, from, to string
		want                []string
	}{
		{"sqlite", "", "(1, 1), (2, 'a'), (3, x'61'), (4, 'a'), (5, 2.5)", "(1, '1'), (2, 'a'), (3, 'a'), (4, 'a'), (5, 2.5)", []string{"t|1|changed|[v]", "t|3|changed|[v]"}},
		{"sqlite", "", "(1, 1), (2, NULL)", "(1, '1'), (2, NULL)", []string{"t|1|changed|[v]"}},
		{"sqlite", "", "(1, 1)", "(1, 1.0)", nil},
		{"postgres", "bpchar", "(1, 'a  '), (2, ' a')", "(1, 'a'), (2, 'a')", []string{"t|2|changed|[v]"}},
	} {
		from, to := synctest.New(t, c.kind), synctest.New(t, c.kind)
		table := "CREATE TABLE t (id int PRIMARY KEY, v " + c.typ + "); INSERT INTO t VALUES "
		from.Exec(t, table+c.from)
		to.Exec(t, table+c.to)
		want(t, compare(t, from.URL, to.URL), c.want...)
	}
}

func TestTwoCollectionsAreReadAlike(t *testing.T) {
	t.Parallel()
	server := mongotest.Named(t, "mongo")
	server.Insert(t, "left", "c", `{"_id": 1, "v": 1, "V": 2}`, `{"_id": 2, "ref": {"$oid": "65f000000000000000000001"}}`)
	server.Insert(t, "right", "c", `{"_id": 1, "V": 2, "v": 1}`, `{"_id": 2, "ref": "65f000000000000000000001"}`)
	want(t, compare(t, server.URI("left"), server.URI("right")), "c|2|changed|[ref]")
}

// The sums of these rows are equal, though their values have changed places.
func TestAPrimaryKeyMayHaveOneMeaningTwice(t *testing.T) {
	t.Parallel()
	a, b := synctest.New(t, "sqlite"), synctest.New(t, "duckdb")
	a.Exec(t, `CREATE TABLE numbers (k TEXT PRIMARY KEY, v INT); INSERT INTO numbers VALUES ('1', 1), ('1.0', 2);
		CREATE TABLE times (k DATETIME PRIMARY KEY, v INT); INSERT INTO times VALUES ('2024-01-01 00:00:00', 1), ('2024-01-01T00:00:00', 2)`)
	b.Exec(t, `CREATE TABLE numbers AS FROM (VALUES (1, 2), (1, 1)) t(k, v);
		CREATE TABLE times (k TEXT PRIMARY KEY, v INT); INSERT INTO times VALUES ('2024-01-01 00:00:00', 2), ('2024-01-01T00:00:00', 1)`)
	want(t, compare(t, a.URL, b.URL), "numbers|1|changed|[k]", "times|2024-01-01 00:00:00|changed|[k]")
}
