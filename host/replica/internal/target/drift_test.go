package target_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/host/replica/internal/target"
	"github.com/gadwall-db/gadwall/host/replica/internal/way"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
)

// needsAll checks that some rows are refused, and applies them as the whole table.
func (p *place) needsAll(query, counts string) (drift string) {
	p.Helper()
	if _, err := p.try(some(query)); !errors.Is(err, way.ErrLost) {
		p.Errorf("some rows of %s gave %v", query, err)
	}
	drift = p.apply(whole(query), counts)
	p.holds(query)
	return drift
}

func TestDriftKeepsValuesAndWhatUsersHaveMade(t *testing.T) {
	on(t, []string{"duckdb", "sqlite", "pgbouncer", "mysql-odd"}, func(p *place) {
		p.load(rows("id, n, gone", "(1, 1.5, 'kept'), (2, 2.5, 'too')"))
		p.run("CREATE VIEW seen AS SELECT id, n FROM t", "CREATE VIEW above AS SELECT n FROM seen", "ALTER TABLE t ADD COLUMN mine INTEGER",
			"UPDATE t SET mine = id * 10", "CREATE INDEX by_n ON t (n, mine)")

		drift := p.apply(some(rows("id, n", "(5000000000, 123.456)")), "1 0 0")
		sqltest.Contains(p, drift, `"id" is now BIGINT, and was INTEGER`, `"n" is now DECIMAL(6,3)`, `"gone" is gone`)
		p.holds(rows("id, n", "(1, 1.5), (2, 2.5), (5000000000, 123.456)"))
		if drift := p.apply(some(rows("id, n", "(2, 3)")+" SELECT id, n::UTINYINT AS n"), "0 1 0"); drift != "" {
			p.Errorf("narrower types drifted: %s", drift)
		}

		sqltest.Contains(p, p.needsAll(rows("id, n", "(1, '1.500'), (2, 'two')"), "0 1 1"), `"n" is now VARCHAR`)
		sqltest.Contains(p, p.needsAll(rows("id, n, more", "(1, '1.500', 5), (2, 'two', NULL)"), "0 1 0"), `new column "more"`)
		sqltest.Contains(p, p.needsAll(rows("id, n, more", "('1', '1.500', 5), ('2', 'two', NULL), ('01', 'x', 0), ('a', 'y', 0), ('A', 'z', 0)"), "3 0 0"), `"id" is now VARCHAR`)
		p.want("SELECT id, gone, mine FROM t WHERE gone IS NOT NULL ORDER BY id", "1|kept|10, 2|too|20")
		p.wantKey()

		p.key = []string{"n"}
		sqltest.Contains(p, p.needsAll(rows("id, n, more", "(NULL, 'x', 5), ('1', 'X', 5), ('1', 'y', 5)"), "3 0 5"), "the key is now (n)")
		p.wantKey()
		p.want("SELECT count(*) FROM above", "3")
		p.wantIndex("by_n")
		p.wantTables("_gadwall_sync above seen t")

		sqltest.Contains(p, p.needsAll(rows("id, n, More", "(NULL, 'x', 6), ('1', 'X', 5), ('1', 'y', 5)"), "0 1 0"), `"more" is now spelt "More"`)
		p.want("SELECT max(more) FROM t", "6")

		_, err := p.try(whole(rows("id, n, more, mine", "('1', 'x', 5, 5)")))
		p.fails(err, `new column "mine"`, "no sync has made")
	})
}

func TestDocumentsDriftInPlace(t *testing.T) {
	on(t, products, func(p *place) {
		p.options.Documents = true
		p.reopen()
		p.load("SELECT NULL::VARCHAR AS id WHERE false", rows("id, n", "(1::BIGINT, 1::BIGINT)"), rows("id, n, empty", "(2::BIGINT, 2::BIGINT, NULL::VARCHAR)"))
		const later = "(3::BIGINT, 0.5::DOUBLE, TIMESTAMPTZ '2024-01-01 00:00:00+00', true)"
		sqltest.Contains(p, p.apply(some(rows("id, n, empty, more", later+", (2, 2, NULL, NULL)")), "1 0 0"), "now DOUBLE", "now TIMESTAMP WITH", `"more"`)
		p.settled(rows("id, n, empty, more", later+", (1, 1, NULL, NULL), (2, 2, NULL, NULL)"))
		p.apply(some(rows("id, n", "(3::DOUBLE, 0.5::DOUBLE), (3.5, 1)")), "1 1 0")
		p.want("SELECT count(more), count(*) FROM t", "0|4")
		p.wantKey()
	})
}

func TestAComputedColumnOfTheUsersStays(t *testing.T) {
	on(t, products, func(p *place) {
		stored := map[bool]string{true: " STORED"}[p.is(side.Postgres)]
		p.run("CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER, twice INTEGER GENERATED ALWAYS AS (n * 2)" + stored + ")")
		p.load(rows("id, n", "(1, 1)"))
		p.apply(whole(rows("id, n", "('1', 2), ('a', 3)")), "1 1 0")
		p.want("SELECT id, twice FROM t ORDER BY id", "1|4, a|6")

		p.name = "computed"
		p.run("CREATE TABLE computed (id INTEGER PRIMARY KEY, n INTEGER GENERATED ALWAYS AS (id * 2)" + stored + ")")
		if _, err := p.try(whole(rows("id, n", "(1, 1)"))); p.is(side.DuckDB) {
			p.fails(err, "generated column")
		} else {
			p.fails(err, `computes its column "n"`, "ordinary column")
		}
	})
}

func TestAFieldIsNewAtAnyDepth(t *testing.T) {
	on(t, []string{"duckdb"}, func(p *place) {
		p.options.Documents = true
		p.reopen()
		p.load(rows("id, d", "(1, {items: [{price: 1.5, tag: NULL::VARCHAR}, NULL]}), (2, NULL)"))
		const next = "(3, {items: [{price: 12.25, tag: {a: [1]}, size: 1}], note: 'x'})"
		drift := p.apply(some(rows("id, d", next)), "1 0 0")
		sqltest.Contains(p, drift, `field "items.price" as DECIMAL(4,2)`, `new field "items.size" INTEGER`, `new field "note"`)
		p.settled(rows("id, d", next+", (1, {items: [{price: 1.5, tag: NULL, size: NULL}, NULL], note: NULL}), (2, NULL)"))
	})
}

func TestAValueThatDoesNotFitTurnsItsColumnToText(t *testing.T) {
	on(t, []string{"sqlite", "mariadb"}, func(p *place) {
		p.load(rows("id, x, y", "(1, 0.1::DOUBLE, 1e20), (2, 2, 2)"), rows("id, x, y", "(3, 'nan'::DOUBLE, 3e0)"))
		p.run("CREATE INDEX by_y ON t (y)")
		drift := p.apply(target.Changes{Rows: rows("id, x, y, z", "(3, 3e0, 'nan'::DOUBLE, 0)") + " SELECT id, x, y", Gone: rows("id", "(2)")}, "0 1 1")
		sqltest.Contains(p, drift, `column "y": "nan" does not fit`, "TEXT")
		p.want("SELECT * FROM t ORDER BY id", "1|0.1|1e+20, 3|3.0|nan")
		p.settled(rows("id, x, y", "(1, 0.1::DOUBLE, 1e20), (3, 3, 'nan')"))
		p.wantIndex("by_y")
		p.wantTables("_gadwall_sync t")
	})
}

func TestOddNamesAreKeptApart(t *testing.T) {
	on(t, products, func(p *place) {
		long := strings.Repeat("é", 70)
		p.name, p.key, p.options.Documents = long+`"'.`+"`", []string{`a "b' ?.%s`}, true
		p.reopen()
		columns := `"a ""b' ?.%s", "` + long + `1", "` + long + `2", xmin, "😀 ", "select", _gadwall_new, _Gadwall_Digest, Name`
		p.load(rows(columns, "(1, 2, 3, 4, 5, 6, 7, 8, 9)"))
		p.apply(some(rows(columns, "(1::BIGINT, 2::BIGINT, 3, 4, 5, 6, 7, 8, 0)")), "0 1 0")
		p.holds(rows(columns, "(1, 2, 3, 4, 5, 6, 7, 8, 0)"))
		sqltest.Contains(p, p.apply(some(rows(`"a ""b' ?.%s", name`, "(2, 1)")), "1 0 0"), `"name" is named "name_1"`)
	})
}

func TestPostgresViewsComeBackWhole(t *testing.T) {
	on(t, []string{"postgres-odd"}, func(p *place) {
		p.load(rows("id, n", "(1, 1)"))
		reader := p.server.Name + "_reader"
		p.server.Exec(p, `CREATE ROLE `+reader+`; GRANT SELECT ON t TO `+reader+`;
			CREATE VIEW v WITH (security_barrier) AS SELECT id, n, 'é' AS s, DATE '2024-02-01' AS d, 0.30000000000000004::float8 AS f FROM t WHERE n > 0 WITH CHECK OPTION;
			GRANT SELECT (n), UPDATE ON v TO `+reader+` WITH GRANT OPTION; COMMENT ON VIEW v IS 'mine'; COMMENT ON COLUMN v.n IS 'n';
			CREATE MATERIALIZED VIEW m AS SELECT sum(n) FROM v; CREATE INDEX on_m ON m (sum); ALTER MATERIALIZED VIEW m OWNER TO odd;
			ALTER DEFAULT PRIVILEGES FOR ROLE odd GRANT SELECT ON TABLES TO PUBLIC`)
		const facts = `SELECT relname, relacl::text, reloptions::text, relowner::regrole::text, obj_description(oid), col_description(oid, 2),
			(SELECT string_agg(attacl::text, '') FROM pg_attribute WHERE attrelid = c.oid) FROM pg_class c WHERE relname IN ('t', 'v', 'on_m') ORDER BY 1`
		before := p.own(facts)
		p.apply(some(rows("id, n", "(2, 5000000000)")), "1 0 0")
		p.want(facts, before)
		p.want("SELECT sum::text FROM m", "5000000001")
		p.want("SELECT s, d::text, f::text FROM v WHERE id = 1", `é|2024-02-01|0.30000000000000004`)

		_, err := p.try(whole(rows("id, n", "(1, 'one')")))
		p.fails(err, "does not suit the copy's new columns", `"v"`)
		p.holds(rows("id, n", "(1, 1), (2, 5000000000)"))
	})
}

func TestATableMayBeInASchemaThatIsMissing(t *testing.T) {
	on(t, []string{"duckdb", "postgres"}, func(p *place) {
		for _, values := range []string{"(1)", "('1')"} {
			table, err := p.target.Table(p.Context(), side.Name{Schema: "sales", Table: "t"}, "t")
			p.must(err)
			_, err = table.Apply(p.Context(), target.Changes{Rows: rows("id", values), Key: id, Whole: true}, "")
			p.must(err)
			p.run("CREATE INDEX IF NOT EXISTS mine ON sales.t (id)")
		}
		p.want("SELECT id || '' FROM sales.t", "1")
	})
}
