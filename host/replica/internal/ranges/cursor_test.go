package ranges_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/testkit/mongotest"
	"github.com/gadwall-db/gadwall/internal/testkit/proxy"
	"github.com/gadwall-db/gadwall/internal/testkit/synctest"
)

// A cursor has a type and constants: one long ago, the last of a run, one just before that, and one far ahead.
type cursor struct{ typ, old, last, late, future string }

func TestLateCommits(t *testing.T) {
	t.Parallel()
	var (
		day     = cursor{"date", "'2020-01-01'", "'2023-11-05'", "'2023-11-04'", "'9999-12-31'"}
		number  = cursor{"bigint", "1", "5000", "4999", "9000000000000000000"}
		text    = cursor{"varchar(30)", "'2020-01-01T00:00:00Z'", "'2023-11-05T10:00:00Z'", "'2023-11-05 09:59:59'", "'9999-12-31'"}
		zoned   = cursor{"varchar(30)", "'2020-01-01T00:00:00+02:00'", "'2023-11-05T10:00:00+02:00'", "'2023-11-05T03:00:00-05:00'", "'later'"}
		digits  = cursor{"varchar(30)", "'100'", "'999'", "'1000'", "'999'"}
		autumn  = cursor{"datetime", "'2020-01-01'", "'2023-11-05 01:59:00'", "'2023-11-05 01:00:00'", "'9999-01-01'"}
		instant = cursor{"timestamptz", "'2020-01-01'", "'2023-11-05 10:00:00'", "'2023-11-05 09:59:59'", "'infinity'"}
	)
	for kind, cursors := range map[string][]cursor{
		"postgres-odd": {instant, day, text},
		"mysql-odd":    {{"timestamp NULL", "'2020-01-01'", "'2023-11-05 06:05:00'", "'2023-11-05 05:59:59'", "'2037-01-01'"}, autumn, digits},
		"sqlite":       {autumn, number, zoned, {"", "1500000000", "1700000000", "1699999999", "9999999999"}},
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			p := newPair(t, kind, "duckdb")
			forAll := func(script string) {
				for i, c := range cursors {
					p.from.Exec(t, strings.NewReplacer("TABLE_", fmt.Sprint("t", i), "TYPE", c.typ,
						"OLD", c.old, "LAST", c.last, "LATE", c.late, "FUTURE", c.future).Replace(script))
				}
			}
			forAll("CREATE TABLE TABLE_ (id int PRIMARY KEY, n int, c TYPE)")
			p.Cursor = "C"
			// More rows have the last value than any margin holds.
			forAll("INSERT INTO TABLE_ SELECT n, 0, OLD FROM " + series(1110) + `;
				UPDATE TABLE_ SET c = LAST WHERE id > 100; UPDATE TABLE_ SET c = FUTURE WHERE id = 1; UPDATE TABLE_ SET c = NULL WHERE id = 2`)
			p.sync(t).counts(t, "1110 0 0")
			forAll(`UPDATE TABLE_ SET n = 1, c = LAST WHERE id IN (10, 500); UPDATE TABLE_ SET n = 1, c = LATE WHERE id = 20;
				UPDATE TABLE_ SET n = 1 WHERE id = 2; UPDATE TABLE_ SET n = 1, c = NULL WHERE id = 30; DELETE FROM TABLE_ WHERE id = 40;
				INSERT INTO TABLE_ VALUES (2000, 1, LATE), (2001, 1, OLD); UPDATE TABLE_ SET id = -5 WHERE id = 5;
				UPDATE TABLE_ SET n = 7 WHERE id = 90`) // which its cursor does not tell, so it shows that old rows are not read
			p.sync(t).counts(t, "3 5 2")
			for i := range cursors {
				p.to.Same(t, p.from, fmt.Sprintf("SELECT id, n FROM t%d WHERE id <> 90 ORDER BY id", i))
			}
		})
	}
}

func TestACursorThatCannotServe(t *testing.T) {
	t.Parallel()
	p := newPair(t, "postgres", "duckdb")
	p.from.Exec(t, "CREATE TABLE t (id int PRIMARY KEY, n int, flag bool, day text); INSERT INTO t SELECT n, 5000 + n, true, '12/31/2024' FROM "+series(9))
	for _, p.Cursor = range []string{"flag", "day"} {
		if _, err := p.try(t); err == nil || !strings.Contains(err.Error(), "--cursor "+p.Cursor) {
			t.Errorf("the cursor %s gives %v", p.Cursor, err)
		}
	}
	p.Cursor = "n"
	p.sync(t)
	p.from.Exec(t, "UPDATE t SET n = id")
	p.sync(t).whole(t, "the cursor has gone back")
	p.to.Same(t, p.from, "SELECT id, n FROM t ORDER BY id")
}

// As after a restore, the new table has the same keys and old stamps.
func TestACursorOutlastsNoTable(t *testing.T) {
	t.Parallel()
	const (
		create = "CREATE TABLE spare (id int PRIMARY KEY, n int, c int); INSERT INTO spare SELECT id, n + 1, c FROM t;"
		swap   = create + "DROP TABLE t; ALTER TABLE spare RENAME TO t"
		reload = create + "TRUNCATE t; INSERT INTO t SELECT * FROM spare; DROP TABLE spare"
	)
	for kind, scripts := range map[string][]string{"postgres": {swap, reload}, "sqlite": {swap}, "mariadb": {swap}, "mysql": {swap}} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			p := newPair(t, kind, "duckdb")
			p.from.Exec(t, "CREATE TABLE t (id int PRIMARY KEY, n int, c int); INSERT INTO t SELECT n, 0, n FROM "+series(1010))
			made := time.Now()
			p.Cursor = "c"
			if p.sync(t); isMySQL(kind) { // which tells tables apart by their second
				time.Sleep(time.Second - time.Since(made))
			}
			for _, script := range scripts {
				p.from.Exec(t, script)
				p.sync(t).whole(t, "the table may have been made anew")
				p.to.Same(t, p.from, "SELECT n FROM t WHERE id = 1")
			}
			p.sync(t).counts(t, "0 0 0")
		})
	}
}

func TestCursorsOfDocuments(t *testing.T) {
	t.Parallel()
	server := mongotest.Named(t, "mongo")
	date := func(text string) string { return `{"$date": "` + text + `Z"}` }
	for name, c := range map[string]cursor{
		"dates":   {`{"$oid": "%024x"}`, date("2020-01-01T00:00:00"), date("2023-11-05T10:00:00"), date("2023-11-05T09:59:59"), date("9999-01-01T00:00:00")},
		"numbers": {"%d", "1", "5000", "4999.5", "1e30"},
		"texts":   {`"k%d"`, `"2020-01-01"`, `"2023-11-05T10:00:00Z"`, `"2023-11-05 09:59:59"`, `"9999-01-01"`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			database, counter := "cursor_"+name, proxy.New(t, server.Address())
			p := &pair{to: synctest.New(t, "duckdb")}
			p.From, p.To, p.Cursor = counter.URL(server.URI(database)), p.to.URL, "c"
			id := func(i int) string { return fmt.Sprintf(`"_id": `+c.typ, i) }
			document := func(i int, rest string) string { return fmt.Sprintf(`{%s, "i": %d, "n": 0%s}`, id(i), i, rest) }
			documents := []string{document(1, ""), document(2, `, "c": null`), document(3, `, "c": `+c.future), document(4, `, "c": `+c.late)}
			for i := 5; i <= 1200; i++ {
				stamp := c.last
				if i <= 100 {
					stamp = c.old + `, "pad": "` + strings.Repeat("x", 30_000) + `"`
				}
				documents = append(documents, document(i, `, "c": `+stamp))
			}
			server.Insert(t, database, "t", documents...)
			first := counter.Count(func() { p.sync(t) })
			for i, stamp := range map[int]string{1: "", 2: "", 200: c.last, 300: c.late, 400: "null"} {
				if stamp != "" {
					stamp = `, "c": ` + stamp
				}
				server.Run(t, database, fmt.Sprintf(`{"update": "t", "updates": [{"q": {%s}, "u": {"$set": {"n": 1%s}}}]}`, id(i), stamp))
			}
			server.Insert(t, database, "t", document(2000, `, "c": `+c.late))
			if later := counter.Count(func() { p.sync(t).counts(t, "1 5 0") }); later.Bytes > first.Bytes/10 {
				t.Errorf("6 changes took %d bytes, and all documents %d", later.Bytes, first.Bytes)
			}
			server.Run(t, database, `{"delete": "t", "deletes": [{"q": {"i": {"$in": [7, 700]}}, "limit": 0}]}`)
			server.Insert(t, database, "t", document(2001, `, "c": `+c.old))
			p.sync(t).counts(t, "1 0 2")
			p.to.Want(t, "SELECT count(*), sum(i)::BIGINT, sum(n)::BIGINT FROM t", fmt.Sprintf("1200|%d|5", 600*1201-707+4001))
			if name == "numbers" {
				server.Run(t, database, `{"aggregate": "t", "pipeline": [{"$set": {"n": 2}}, {"$unset": "pad"}, {"$out": "t"}], "cursor": {}}`)
				p.sync(t).whole(t, "the table may have been made anew")
			}
		})
	}
}

// Two keys take the places of two others, with the same count and sum, and with old stamps.
func TestAnOldStampHidesNoDelete(t *testing.T) {
	t.Parallel()
	keys := []key{{"int, int", "n, 0"}, {"int, int", "n / 4, n"}, {"int, int", "0, n"}, {"bigint, int", "n * 4294967296, -1"},
		{"varchar(9), int", "n, 0"}, {"date, int", "'2024-01-01', n"}}
	for kind, more := range map[string][]key{
		"postgres": {{"uuid, int", "lpad(n::text, 32, '0')::uuid, 0"}},
		"mariadb":  {{"bigint unsigned, datetime(6)", "n DIV 4, TIMESTAMP '1960-01-01 00:00:00' + INTERVAL n MICROSECOND"}},
		"sqlite":   nil,
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			p, keys := newPair(t, kind, "duckdb"), slices.Concat(keys, more)
			forAll := func(script string) {
				for i, k := range keys {
					a, b, _ := strings.Cut(k.types, ", ")
					p.from.Exec(t, strings.NewReplacer("TABLE_", fmt.Sprint("t", i), "COLUMNS_", "a "+a+", b "+b, "KEY_", k.values).Replace(script))
				}
			}
			forAll(`CREATE TABLE TABLE_ (COLUMNS_, i int, c date, PRIMARY KEY (a, b)); INSERT INTO TABLE_ SELECT KEY_, n, '2020-01-01' FROM ` +
				series(150) + " WHERE n NOT IN (5, 6)")
			p.Cursor = "c"
			p.sync(t)
			forAll("DELETE FROM TABLE_ WHERE i IN (4, 7); INSERT INTO TABLE_ SELECT KEY_, n, '2000-01-01' FROM " + series(6) + " WHERE n > 4")
			p.sync(t).counts(t, "2 0 2")
			// Only text, and the two keys whose first column all rows share, have no ranges.
			readsKeys := regexp.MustCompile(`^SELECT .a., .b. FROM .t[^245]`)
			if asked := each.Where(p.sync(t).counts(t, "0 0 0").sent, readsKeys.MatchString); len(asked) > 0 {
				t.Errorf("the two ends sum keys differently, so those were read: %q", asked)
			}
		})
	}
}
