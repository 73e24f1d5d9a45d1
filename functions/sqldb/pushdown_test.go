package sqldb_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/internal/testkit/shapes"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
)

// same compares a query of the table t with one of its copy, and returns what was last sent.
func (r *remote) same(t *testing.T, query string, named ...string) string {
	t.Helper()
	r.Exec(t, "CREATE OR REPLACE TABLE copy AS FROM "+r.scan("t", named...))
	shapes.Compare(t, r.DB, strings.ReplaceAll(query, "FROM t", "FROM "+shapes.Table), r.scan("t", named...), "copy")
	return r.sent()
}

func TestTheServerReadsFirstRowsAndExtremesFromItsIndex(t *testing.T) {
	each(t, products[:3], func(t *testing.T, r *remote) {
		numbers := "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 59) SELECT a.i * 60 + b.i AS i FROM n a, n b"
		placed, explain, analyze := "datetime(1700000000 + i, 'unixepoch')", "EXPLAIN QUERY PLAN ", "ANALYZE"
		switch r.product {
		case "postgres":
			placed, explain = "to_timestamp(1700000000 + i)", "EXPLAIN "
		case "mysql":
			placed, explain, analyze = "FROM_UNIXTIME(1700000000 + i)", "EXPLAIN FORMAT = TRADITIONAL ", "ANALYZE TABLE t"
			if strings.HasPrefix(r.url, "mariadb") { // whose EXPLAIN overlooks a LIMIT in a UNION
				explain = "ANALYZE "
			}
		}
		r.run(t, "CREATE TABLE t (id int PRIMARY KEY, n bigint, placed timestamp NULL, note varchar(9));"+
			"INSERT INTO t SELECT i, NULLIF(i, 7), "+placed+", 'note' FROM ("+numbers+") numbers;"+
			"CREATE INDEX n ON t (n); CREATE INDEX placed ON t (placed);"+analyze)
		r.Exec(t, "CREATE TABLE copy AS FROM "+r.scan("t"))
		whole := regexp.MustCompile(`Seq Scan|Sort  |\bALL\b.*\bt\b|\bt\b.*\bALL\b|filesort|TEMP B-TREE|SCAN t\b`)
		for _, query := range []string{
			"FROM t ORDER BY %s DESC LIMIT 5", "FROM t ORDER BY %s LIMIT 5 OFFSET 2", "FROM t ORDER BY %s NULLS FIRST LIMIT 5",
			"FROM t ORDER BY %s DESC NULLS FIRST LIMIT 5", "SELECT max(%s) FROM t", "SELECT min(%[1]s), max(%[1]s) FROM t",
		} {
			for _, column := range []string{"n", "placed"} {
				query := fmt.Sprintf(query, column)
				shapes.Compare(t, r.DB, strings.Replace(query, "FROM t", "FROM "+shapes.Table, 1), r.scan("t"), "copy")
				sent := r.sent()
				plan, err := sqltext.Rows(r.own.QueryContext(t.Context(), explain+sent))
				if err != nil {
					t.Fatal(sent, err)
				}
				for _, step := range plan {
					// For the earliest times, SQLite has to look for other spellings in every row.
					spellings := r.product == "sqlite" && column == "placed" && !strings.Contains(query, "DESC") && !strings.Contains(query, "SELECT max")
					if whole.MatchString(strings.Join(step, " ")) && !spellings {
						t.Errorf("%s\nwas sent as %s\nwhose plan is %q", query, sent, plan)
					}
				}
			}
		}
	})
}

// Each spelling is of the latest time, and sorts below that time's usual text.
func TestSQLiteFindsTheLatestTimeInAnySpelling(t *testing.T) {
	each(t, products[2:3], func(t *testing.T, r *remote) {
		for declared, spellings := range map[string][]string{
			"datetime":    {"2024-03-02", "2024-03-02 00:00", "2024-03-01 24:00", "2024-03-01 24:00:00", "2024-03-02 00:00+00"},
			"timestamptz": {"2024-03-01 24:00", "2024-03-01 19:00-05", "2024-03-01T08:00:01-15:59:59", "2024-03-01 08:01:00 -1559"},
		} {
			for _, spelling := range spellings {
				r.run(t, fmt.Sprintf(`DROP TABLE IF EXISTS t; CREATE TABLE t (v %s); CREATE INDEX v ON t (v);
					INSERT INTO t VALUES ('2024-02-01 00:00:00'), ('2024-03-01 23:59:59'), ('2024-03-02 00:00:00'), ('%s')`, declared, spelling))
				if sent := r.same(t, "FROM t ORDER BY v DESC LIMIT 2"); !strings.Contains(sent, "LIMIT 2") {
					t.Errorf("the first rows were asked for as %s", sent)
				}
				for _, op := range []string{"=", ">="} {
					r.same(t, "FROM t WHERE v "+op+" '2024-03-02 00:00:00+00'::"+declared)
				}
			}
		}
	})
}

func TestARepeatedTopTakesTwoRoundTrips(t *testing.T) {
	each(t, servers, func(t *testing.T, r *remote) {
		r.fillOrders(t)
		p := r.throughProxy(t)
		r.Exec(t, "ATTACH "+sqltext.String(r.url)+" AS shop; FROM shop.orders")
		for _, query := range []string{
			"FROM shop.orders ORDER BY placed DESC LIMIT 2", "FROM shop.orders WHERE weight > 0.5 AND code <> 'x' ORDER BY placed LIMIT 2",
			"SELECT max(placed) FROM shop.orders", "SELECT state, count(*) FROM shop.orders GROUP BY state",
		} {
			if got := p.Fewest(func(int) { r.Exec(t, query) }); got.RoundTrips > 2 || !regexp.MustCompile("LIMIT|MAX|GROUP").MatchString(r.sent()) {
				t.Errorf("%s: %+v", query, got)
			}
		}
	})
}

func TestLongListsOfKeysReachTheServer(t *testing.T) {
	each(t, []string{"pgbouncer", "mysql-odd", "mariadb", "sqlite"}, func(t *testing.T, r *remote) {
		padding := map[string]string{
			"BIGINT": "1000 + range", "UBIGINT": "1000 + range", "VARCHAR": "'key ' || range", "DOUBLE": "range / 7", "FLOAT": "range / 7", "DECIMAL(9,3)": "range / 8",
			"DATE": "DATE '2020-01-01' + range::INT", "UUID": "md5(range::TEXT)", "BLOB": "encode(range::TEXT)",
			"TIMESTAMP": "TIMESTAMP '2020-01-01' + to_hours(range)", "TIMESTAMP WITH TIME ZONE": "TIMESTAMP '2020-01-01' + to_hours(range)",
		}
		for _, c := range r.fillAwkward(t) {
			if padding[c.Type] == "" || c.Name == "x" || c.Name == "k" && r.product == "sqlite" {
				continue
			}
			// MariaDB makes a table of more than 1,000. A statement takes 65,535 parameters.
			table, keys := "t", 1100
			if c.Name == "s" && strings.HasSuffix(t.Name(), "mysql-odd") {
				table, keys = "seen", 66_000 // so many are not sent to a table that is known to be small
			}
			r.Exec(t, fmt.Sprintf("CREATE OR REPLACE TABLE keys AS SELECT (%s)::%s AS k FROM range(%d)", padding[c.Type], c.Type, keys))
			for i, value := range c.Values {
				if i%2 == 0 && !strings.Contains(value, "inf") && value != "'NaN'" {
					r.Exec(t, fmt.Sprintf("INSERT INTO keys VALUES ((%s)::%s)", value, c.Type))
				}
			}
			shapes.Compare(t, r.DB, "SELECT id FROM "+shapes.Table+" JOIN keys ON keys.k = t."+c.Name+" ORDER BY id", r.scan(table)+" t", "copy t")
			if sent := r.sent(); !strings.Contains(sent, " IN (") && !strings.Contains(sent, "ANY (") || len(sent) > 1200 {
				t.Errorf("the keys of %s were sent as %.1000s", c.Name, sent)
			}
			if keys > 2000 || c.Type != "VARCHAR" {
				continue
			}
			list := r.Rows(t, "SELECT string_agg('''' || replace(k, '''', '''''') || '''', ', ') FROM (FROM keys ORDER BY k ^@ 'key' LIMIT 150)")[0]
			for _, op := range []string{"IN", "NOT IN"} {
				shapes.Compare(t, r.DB, fmt.Sprintf("SELECT id FROM %s WHERE %s %s (%s) ORDER BY i, id LIMIT 9", shapes.Table, c.Name, op, list), r.scan("t"), "copy")
				sqltest.Contains(t, r.sent(), "LIMIT")
			}
		}
	})
}

func TestWhatTheServerCannotTotalIsFetched(t *testing.T) {
	long := strings.Repeat("x", 1100)
	each(t, products[:3], func(t *testing.T, r *remote) {
		r.run(t, `CREATE TABLE t (id int, k int, i bigint, f double precision, s text, n decimal(15,2), nulls_only int);
			INSERT INTO t (id, k, i, f, s, n) VALUES (1, 0, 1, 1, 'a', 0.1), (2, 1, 9223372036854775807, 1.5e308, '`+long+`b', 0.2), (3, 1, 9223372036854775807, 1.5e308, '`+long+`a', 9999999999999.99)`)
		for _, query := range []string{
			"SELECT k, sum(i), sum(n) FROM t GROUP BY k ORDER BY k", "SELECT sum(i) FROM t", "SELECT k, sum(f) FROM t GROUP BY k ORDER BY k",
			"SELECT s, count(*) FROM t GROUP BY s ORDER BY s", "SELECT min(s), max(s) FROM t WHERE id > 1", "SELECT id FROM t ORDER BY s LIMIT 2",
			"SELECT 'all' AS a, max(nulls_only) FROM t GROUP BY a", "SELECT max(nulls_only), count(DISTINCT 1) FROM t", "SELECT nulls_only FROM t QUALIFY row_number() OVER (ORDER BY nulls_only) = 1",
			"SELECT max(i), min(s) FROM t WHERE id > 3", "SELECT count(i), sum(n) FROM t WHERE id > 3",
		} {
			r.same(t, query)
		}
		// The open transaction must outlive a sum that fails.
		r.Exec(t, "BEGIN; FROM "+r.query("INSERT INTO t (id) VALUES (4)"))
		r.same(t, "SELECT sum(f), sum(i), count(*) FROM t")
		r.Exec(t, "COMMIT")
		r.Want(t, "SELECT count(*) FROM "+r.scan("t"), "4")
	})
}

func TestABadValueIsNotTotalled(t *testing.T) {
	cases := map[string][]typeCase{
		"postgres": {{declared: "numeric(8,2)", stored: "(1), ('NaN')", shown: "sum(v)"}, {declared: "numeric", stored: "(1), ('NaN')", shown: "max(v)"}},
		"mysql": {
			{declared: "date not null", stored: "('2020-01-01'), ('0000-00-00')", shown: "min(v)"},
			{declared: "date not null", stored: "('2020-01-01'), ('0000-00-00')", shown: "count(*)", typ: "v IS NULL"},
			{declared: "timestamp null", stored: "('2020-01-01'), ('0000-00-00')", shown: "count(*)", typ: "v < '2021-01-01'"},
		},
		"sqlite": {
			{declared: "int", stored: "(1), ('n/a')", shown: "sum(v)"}, {declared: "int", stored: "(1), (0.5), (0.5)", shown: "sum(v)"},
			{declared: "int", stored: "(1), ('n/a')", shown: "count(*)", typ: "v > 0"}, {declared: "decimal(5,2)", stored: "(1), (1.005)", shown: "sum(v)"},
			{declared: "date", stored: "('2020-01-01'), ('soon')", shown: "min(v)"},
		},
	}
	each(t, products[:3], func(t *testing.T, r *remote) {
		for _, c := range cases[r.product] {
			r.run(t, fmt.Sprintf("DROP TABLE IF EXISTS t; CREATE TABLE t (v %s); INSERT INTO t VALUES %s", c.declared, c.stored))
			query := "SELECT " + c.shown + " FROM t"
			if c.typ != "" {
				query += " WHERE " + c.typ
			}
			r.WantError(t, strings.Replace(query, "FROM t", "FROM "+r.scan("t"), 1), `column "v"`, "row ")
			for _, leniency := range []string{"on_error = 'null'", "on_error = 'drop'"} {
				for _, query := range []string{query, "SELECT count(v) FROM t", "FROM t ORDER BY v LIMIT 1", "FROM t ORDER BY v DESC LIMIT 1"} {
					r.same(t, query, leniency)
				}
			}
		}
	})
}

func TestExplainSaysWhyAServerIsNotAsked(t *testing.T) {
	each(t, products, func(t *testing.T, r *remote) {
		r.run(t, "CREATE TABLE t (id int, s varchar(9)); INSERT INTO t VALUES (10, 'a'), (9, 'b')")
		explain := func(query string, named ...string) string {
			r.same(t, query, named...)
			return strings.Join(r.Rows(t, "EXPLAIN "+strings.Replace(query, "FROM t", "FROM "+r.scan("t", named...), 1)), "\n")
		}
		sqltest.Contains(t, explain("FROM t WHERE s <> 'secret' ORDER BY id LIMIT 1"), "LIMIT 1", "-- with 'secret'")
		sqltest.Contains(t, explain("FROM t ORDER BY id LIMIT 1", "types = {id: 'VARCHAR'}"), "the order of id", "another type than the VARCHAR")
		sqltest.Contains(t, explain("FROM t WHERE id < '2' LIMIT 1", "types = {id: 'VARCHAR'}"), "the condition on id")
		sqltest.Contains(t, explain("SELECT max(s) FROM t", "on_error = 'null'"), "the max of s", "on_error")
	})
}
