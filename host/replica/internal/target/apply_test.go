package target_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/host/replica/internal/target"
	"github.com/gadwall-db/gadwall/host/replica/internal/way"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
)

func TestChangesAreCountedAsTheyDiffer(t *testing.T) {
	on(t, products, func(p *place) {
		p.load(rows("id, v", "(1, 'a'), (2, 'b')"), rows("id, v", "(3, NULL), (4, 'd'), (8, 'h'), (9, 'i')"))
		p.wantKey()
		p.apply(target.Changes{
			Rows: rows("id, v", "(1, 'a'), (2, 'B'), (3, ''), (5, 'e'), (9, 'i')"), Gone: rows("id", "(2), (4), (4), (6), (8), (NULL)"),
		}, "1 2 2")
		p.want("SELECT * FROM t ORDER BY id", "1|a, 2|B, 3|, 5|e, 9|i")
		p.apply(target.Changes{Gone: rows("id", "(1.4), (5.0), (99999999999)")}, "0 0 1")
		p.apply(target.Changes{}, "0 0 0")
		p.apply(whole(rows("id, v", "(1, 'a'), (2, 'B '), (7, 'g')")), "1 1 2")
		p.holds(rows("id, v", "(1, 'a'), (2, 'B '), (7, 'g')"))
		found, err := p.table().Lookup(p.Context(), rows("id", "(7), (8)"))
		p.must(err)
		if got, err := p.to.Engine.Texts(p.Context(), "FROM "+found); fmt.Sprint(got) != "[[7]]" {
			p.Errorf("Lookup gave %v, %v", got, err)
		}
		if !p.is(side.DuckDB) { // the rest is the same in all
			return
		}
		for values, reason := range map[string]string{"(1, 'a'), (1, 'b')": `2 rows have the key (id) = ("1")`, "(1, 'a'), (NULL, 'b')": "is NULL in a row"} {
			_, err = p.try(whole(rows("id, v", values)))
			p.fails(err, reason)
		}
		_, err = p.try(whole(rows("id, v", "(1, [1]::INTEGER[1])")))
		p.fails(err, `column "v" is of the type INTEGER[1]`)
	})
}

func TestEveryTypeComesBackAsItWent(t *testing.T) {
	values := []string{
		"true", "(-128)::TINYINT", "255::UTINYINT", "65535::USMALLINT", "4294967295::UINTEGER", "(-9223372036854775808)::BIGINT", "18446744073709551615::UBIGINT",
		"170141183460469231731687303715884105727::HUGEINT", "0.1::FLOAT", "16777216::FLOAT", "0.30000000000000004::DOUBLE", "1e308", "5e-324", "1.50", "12345678901234567890.123456789012345678",
		"''", "'a é😀 \\ '' \t\n '", "'007'", `'\x00\xFF'::BLOB`, "''::BLOB", "'0c6d2e3a-1b4f-4c5d-8e9f-0a1b2c3d4e5f'::UUID", "DATE '0001-01-01'", "TIME '23:59:59.999999'",
		"TIMETZ '01:02:03+05:30'", "TIMESTAMP '2024-03-10 02:30:00.000001'", "TIMESTAMPTZ '2024-11-03 05:30:00.5+00'", "TIMESTAMPTZ '2100-01-01 00:00:00+00'",
		"INTERVAL '1 month -2 days 3 microseconds'", `'{"a": [1, 1.5, null, "é"], "b": {}}'::JSON`, `'null'::JSON`, "[1, NULL]", "['a,b', 'NULL', NULL, '']", "[[1], [2, 3]]",
		"{a: 1.5, b: [{c: TIMESTAMPTZ '2024-01-01 00:00:00+00'}], d: 12345678901234567890.12}", "MAP {'k': 1}",
		// Not every target has a type of its own for these.
		"'nan'::DOUBLE", "'-inf'::FLOAT", "DATE 'infinity'", "DATE '0044-03-15 (BC)'", "TIMESTAMPTZ '12000-01-01 00:00:00+00'", "TIMESTAMP_NS '2024-01-01 00:00:00.000000001'",
		"'a' || chr(0) || 'b'", `'[1.00000000000000000001, {"a":1,"a":2}]'::JSON`, "['nan'::DOUBLE]", "TIME '24:00:00'", "['a' || chr(0)]",
		"0.1234567890123456789012345678901234",
	}
	var columns []string
	for i, value := range values {
		columns = append(columns, fmt.Sprintf("CASE WHEN i = filled THEN %s END AS c%d", value, i))
	}
	query := func(filled int) string {
		return fmt.Sprintf("SELECT encode(i::VARCHAR) AS id, %s FROM range(2) r(i), (SELECT %d AS filled)", strings.Join(columns, ", "), filled)
	}
	on(t, allKinds, func(p *place) {
		p.options.Arrays = p.kind == "pgbouncer"
		p.reopen()
		drift := p.load(query(0))
		if strings.Contains(drift, `"c34"`) || p.is(side.DuckDB) != (drift == "") {
			p.Errorf("the drift is:\n%s", drift)
		}
		p.apply(some(query(0)), "0 0 0")
		p.apply(some(query(1)), "0 2 0")
		p.holds(query(1))
	})
}

func TestKeysThatDifferNeverMerge(t *testing.T) {
	on(t, []string{"sqlite", "pgbouncer", "mariadb-odd", "mysql-odd"}, func(p *place) {
		for i, keys := range []string{
			"['a', 'A', 'a ', 'á', '', '1', '01', '1.0', '😀', '😁', '\\', '''', repeat('x', 700) || 'a', repeat('x', 700) || 'b']",
			`['a', 'A', 'a\x00', '']::BLOB[]`, `['1', '"1"', '1.0', '{"a":1,"b":2}', '{"b":2,"a":1}']::JSON[]`,
			"['2024-11-03 05:30:00+00', '2024-11-03 06:30:00+00']::TIMESTAMPTZ[]", "[INTERVAL 1 MONTH, INTERVAL 30 DAY]", "[0.1, 0.3]::FLOAT[]", "['2024-01-01', '0001-01-01']::DATE[]",
			"['0c6d2e3a-1b4f-4c5d-8e9f-0a1b2c3d4e5f', '0c6d2e3a-1b4f-4c5d-8e9f-0a1b2c3d4e50']::UUID[]",
		} {
			if p.kind == "mariadb-odd" && i > 0 { // it differs from MySQL in its collations
				break
			}
			p.name = fmt.Sprint("t", i)
			query := fmt.Sprintf("SELECT * FROM unnest(%s) WITH ORDINALITY k(id, n)", keys)
			n, err := p.to.Engine.Count(p.Context(), query)
			p.must(err)
			p.load(query)
			p.apply(target.Changes{Rows: "SELECT id, -n AS n FROM (" + query + ") WHERE n > 1", Gone: query + " WHERE n = 1"}, fmt.Sprint(0, n-1, 1))
			p.want("SELECT -max(n), count(*) FROM "+p.name, fmt.Sprint("2|", n-1))
		}
		if p.name = "t0"; p.is(side.MySQL) {
			_, err := p.try(some("SELECT repeat('x', 768) || i AS id, i AS n FROM range(2) r(i)"))
			p.fails(err, "differ only after")
		} else if p.name = "long"; p.is(side.Postgres) {
			table := p.table()
			_, err := table.Load(p.Context(), target.Part{Rows: "SELECT string_agg(md5(i::VARCHAR)) AS id FROM range(200) r(i)", Key: id}, "loading")
			p.must(err)
			_, err = table.Publish(p.Context(), "loaded")
			if p.fails(err, "too long for the target's index"); p.table().Loading() {
				p.Error("the load that cannot end is kept")
			}
		}
	})
}

func TestManyKeysOfSeveralColumnsAreLookedUp(t *testing.T) {
	on(t, []string{"postgres"}, func(p *place) {
		const query = "SELECT i // 200 AS a, (i % 200)::VARCHAR AS b, 0 AS v FROM range(80000) r(i)"
		p.key = []string{"a", "b"}
		p.load(query)
		p.apply(some("SELECT a, b, (a % 2)::INTEGER AS v FROM ("+query+") WHERE b::INTEGER = a % 7"), "0 200 0")
		p.want("SELECT sum(v), count(*) FROM t", "200|80000")
	})
}

func TestKeysAreFoundInRanges(t *testing.T) {
	on(t, products, func(p *place) {
		for i, key := range []string{"%s", "'2024-01-0%s'::DATE", "'0000000%s-0000-0000-0000-000000000000'::UUID"} {
			p.name = fmt.Sprint("t", i)
			end := func(n string) string { return strings.Split(fmt.Sprintf(key, n), "::")[0] }
			p.load("SELECT unnest([" + each.Join(strings.Split("1234567", ""), ", ", func(n string) string { return fmt.Sprintf(key, n) }) + "]) AS id")
			keys := p.table().KeysIn([]way.Range{{Before: end("2")}, {From: end("3"), Before: end("5")}, {From: end("7")}})
			if n, err := p.to.Engine.Count(p.Context(), "FROM "+keys); n != 4 {
				p.Errorf("%s has %d rows: %v", keys, n, err)
			}
		}
	})
}

func TestATableWithoutAKeyIsReplacedIfItDiffers(t *testing.T) {
	on(t, products[:2], func(p *place) {
		p.key = nil
		p.apply(whole(rows("a, b", "(1, 'x'), (1, 'x'), (2, NULL)")), "3 0 0")
		p.apply(whole(rows("a, b", "(1, 'x'), (2, NULL), (2, NULL), (2, '')")), "2 0 1")
		p.settled(rows("a, b", "(1, 'x'), (2, NULL), (2, NULL), (2, '')"))
		sqltest.Contains(p, p.apply(whole(rows("a, b, c", "('one', 'x', 1)")), "1 0 4"), "is now VARCHAR", `new column "c"`)
		p.want("SELECT * FROM t", "one|x|1")
	})
}

func TestALoadIsHiddenAndGoesOn(t *testing.T) {
	on(t, products, func(p *place) {
		part := func(values string, first bool) {
			_, err := p.table().Load(p.Context(), target.Part{Rows: rows("id, v", values), Key: id, First: first}, values)
			p.must(err)
		}
		publish := func() string {
			r, err := p.table().Publish(p.Context(), "done")
			return fmt.Sprint(r.Inserted, r.Updated, r.Deleted, err)
		}
		part("(9, 'z')", true)
		part("(1, 'a')", true)
		_, err := p.table().Load(p.Context(), target.Part{Rows: "SELECT i::INTEGER AS id, if(i < 5000, 'x', error('cut')) AS v FROM range(2, 9000) r(i)", Key: id}, "lost")
		p.fails(err, "cut")
		if p.reopen(); p.table().State() != "(1, 'a')" || !p.table().Loading() || p.table().Relation() != "" {
			p.Errorf("after a failure the state is %q", p.table().State())
		}
		_, err = p.table().Load(p.Context(), target.Part{Rows: rows("id, v", "('x', 'a')"), Key: id}, "lost")
		if !errors.Is(err, way.ErrLost) {
			p.Errorf("a key of another kind gave %v", err)
		}
		part("(2::BIGINT, 'b')", false)
		sqltest.Contains(p, publish(), "2 0 0 <nil>")
		if p.wantKey(); p.is(side.Postgres) { // where autovacuum was off during the load
			p.want("SELECT count(reloptions) FROM pg_class WHERE relname = 't'", "0")
		}

		p.run("CREATE VIEW seen AS SELECT * FROM t")
		part("(2, 'B'), (3, 'c')", true)
		p.want("SELECT * FROM seen ORDER BY id", "1|a, 2|b")
		sqltest.Contains(p, publish(), "1 1 1 <nil>")
		p.want("SELECT * FROM seen ORDER BY id", "2|B, 3|c")
		p.wantTables("_gadwall_sync seen t")

		if p.is(side.Postgres) || p.is(side.DuckDB) { // the others have the key from the start
			p.name = "twice"
			part("(1, 'a'), (1, 'b')", true)
			sqltest.Contains(p, publish(), "2 rows have the key")
			p.wantTables("_gadwall_sync seen t")
		}
		p.name = "keyless"
		if _, err = p.table().Load(p.Context(), target.Part{Rows: rows("id, v", "(1, 'a'), (NULL, 'b')"), Key: id, First: true}, ""); err == nil {
			_, err = p.table().Publish(p.Context(), "done")
		}
		p.fails(err, "NULL")
	})
}

func TestWhatIsNotOursIsRefused(t *testing.T) {
	on(t, products, func(p *place) {
		p.run("CREATE TABLE t (old INTEGER PRIMARY KEY, ID VARCHAR(3), v INTEGER)", "INSERT INTO t VALUES (1, 'a', 1)", "CREATE INDEX mine ON t (v)")
		_, err := p.open()
		p.fails(err, "rows that no sync has written", "--full")
		p.wantTables("t")

		p.options.Full = true
		p.reopen()
		p.run("CREATE VIEW seen AS SELECT * FROM t")
		_, err = p.target.Table(p.Context(), side.Name{Table: "seen"}, "seen")
		p.fails(err, "a view of that name")
		p.run("DROP VIEW seen")
		p.load(rows("id, v, w", "(1, 'x', 2), (2, 'y', 3)"))
		p.want("SELECT id, v, w FROM t ORDER BY id", "1|x|2, 2|y|3")
		p.wantIndex("mine")
		p.wantKey()

		p.options = target.Options{Source: "elsewhere"}
		p.reopen()
		_, err = p.open()
		p.fails(err, "the copy of t at here")
		p.options.Full = true
		if p.reopen(); p.table().State() != "" {
			p.Error("another source's state is given")
		}
		p.apply(whole(rows("id, v", "(5, 'z')")), "1 0 2")
		p.holds(rows("id, v", "(5, 'z')"))
		_, err = p.target.Table(p.Context(), side.Name{Table: "t"}, "other")
		p.fails(err, "t has the same name")

		if !p.is(side.DuckDB) && !p.is(side.MySQL) { // which stands for the servers
			return
		}
		followed := p.table()
		p.run("DELETE FROM t")
		_, err = followed.Apply(p.Context(), target.Changes{Rows: rows("id, v", "(6, 'y')"), Key: id}, "")
		p.fails(err, "the copy was emptied")
		for _, statement := range []string{"DELETE FROM t", "DROP TABLE t"} {
			if p.run(statement); p.table().State() != "" {
				p.Errorf("after %s there is a state", statement)
			}
			p.load(rows("id, v", "(5, 'z')"))
		}
		p.run("UPDATE _gadwall_sync SET format = 2")
		_, err = p.open()
		p.fails(err, "a later release")
	})
}

func TestATableThatHasReplacedACopyIsNotOurs(t *testing.T) {
	on(t, products, func(p *place) {
		query := rows("id, v", "(1, 1.555)")
		p.load(query)
		p.run("CREATE TABLE mine AS SELECT * FROM t", "DROP TABLE t", "ALTER TABLE mine RENAME TO t")
		_, err := p.open()
		p.fails(err, "lost its key (id)", "--full")

		p.run("DELETE FROM t")
		p.load(query)
		p.wantKey()
		if p.is(side.DuckDB) {
			p.run("ALTER TABLE t ALTER v TYPE DECIMAL(4,1)")
			_, err = p.open()
			p.fails(err, `lost the type DECIMAL(4,3) of its column "v"`)
			p.run("DELETE FROM t")
			p.load(query)
		}
		p.holds(query)
	})
}

func TestAnEmptyTableKeepsItsTypesWhileTheyFit(t *testing.T) {
	on(t, products[1:], func(p *place) {
		p.run("CREATE TABLE t (id INTEGER PRIMARY KEY, v VARCHAR(3), n SMALLINT, mine INTEGER DEFAULT 7)")
		if drift := p.load(rows("id, v, n", "(1::BIGINT, 'abc', 1)")); drift != "" {
			p.Error(drift)
		}
		sqltest.Contains(p, p.apply(some(rows("id, v, n", "(2::BIGINT, 'abcd', 100000)")), "1 0 0"), `"abcd" does not fit`)
		p.settled(rows("id, v, n", "(1::BIGINT, 'abc', 1), (2, 'abcd', 100000)"))
		p.want("SELECT mine, n + 1 FROM t ORDER BY id", "7|2, 7|100001")

		// A type of another kind is not kept, whether the source has that from the start or later.
		p.name = "other"
		p.run("CREATE TABLE other (id INTEGER PRIMARY KEY, code INTEGER, n INTEGER, clock " + map[bool]string{true: "TIMESTAMP NULL", false: "TIMESTAMPTZ"}[p.is(side.MySQL)] + ")")
		const clock = "TIMESTAMP '2024-03-10 02:30:00'"
		sqltest.Contains(p, p.load(rows("id, code, n, clock", "(1, '007', 1, "+clock+")")), `"code" is now`, `"clock" is now`)
		p.needsAll(rows("id, code, n, clock", "(1, '007', '01', "+clock+")"), "0 1 0")
		p.want("SELECT code, n FROM other", "007|01")
	})
}
