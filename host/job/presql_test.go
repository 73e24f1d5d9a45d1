package job_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
)

// Each case starts from t, which has 1 and 2 and is written, other, which has 2 and 3, and a view of t.
var rewrites = []struct{ read, preSQL, want, failure string }{
	{read: "t", preSQL: "DELETE FROM @table", want: "1 2"},
	{read: "t", preSQL: "DROP TABLE IF EXISTS t; CREATE TABLE t(n int)", want: "1 2"},
	{read: "SELECT n * 2 FROM (SELECT DISTINCT n FROM t) d", preSQL: "DELETE FROM t WHERE 1 = 1", want: "2 4"},
	{read: "other", preSQL: "DELETE FROM other; INSERT INTO other VALUES (7)", want: "1 2 7"},
	{read: "other WHERE n NOT IN (SELECT n FROM t)", preSQL: "DELETE FROM t", want: "2 3"},
	{read: "SELECT n FROM other WHERE n NOT IN (SELECT n FROM t)", preSQL: "DELETE FROM t", want: "2 3"},
	{read: "other WHERE n > 9", preSQL: "DELETE FROM t"},
	{read: "SELECT n FROM other WHERE n > 2 UNION SELECT n FROM t", preSQL: "DELETE FROM t", failure: "empties a table that the reader's query combines"},
	{read: "SELECT t.n FROM t JOIN other USING (n)", preSQL: "DELETE FROM t", failure: "empties a table that the reader's query combines"},
	{read: "view_of_t", preSQL: "DELETE FROM t", failure: "removes all the rows"},
	{read: "SELECT n FROM view_of_t", preSQL: "DELETE FROM t", failure: "removes all the rows"},
	{read: "SELECT n FROM other WHERE n NOT IN (SELECT n FROM view_of_t)", preSQL: "DELETE FROM t", want: "2 3"},
	{read: "t WHERE n > 1", preSQL: "DELETE FROM t WHERE n > 1", failure: "removes all the rows"},
}

func checkRewrites(s *site, run func(string) []string, reader func(keys, where string) string, writer func(preSQL string) string) {
	run("CREATE TABLE t(n int); CREATE TABLE other(n int)")
	for _, c := range rewrites {
		view := "DROP VIEW IF EXISTS view_of_t; "
		if strings.Contains(c.read, "view_of_t") {
			view += "CREATE VIEW view_of_t AS SELECT * FROM t; "
		}
		run(view + "DELETE FROM t; DELETE FROM other; INSERT INTO t VALUES (1), (2); INSERT INTO other VALUES (2), (3)")
		table, where, _ := strings.Cut(c.read, " WHERE ")
		from := reader(`"table": ["`+table+`"]`, `"where": "`+where+`"`)
		if strings.HasPrefix(c.read, "SELECT") {
			from = reader(`"querySql": ["`+c.read+`"]`, `"where": ""`)
		}
		if text := jobOf(from, writer(`"preSql": ["`+c.preSQL+`"]`)); c.failure == "" {
			s.run(text)
		} else {
			s.fails(text, "preSql[0]: "+c.failure)
			c.want = "1 2"
		}
		if got := run("SELECT n FROM t ORDER BY n"); !slices.Equal(got, strings.Fields(c.want)) {
			s.Errorf("%+v left %q", c, got)
		}
	}
}

func TestPreSQLTakesNoRowsFromTheReader(t *testing.T) {
	onEach(t, oneOfEach, func(s sqlSite) {
		checkRewrites(s.site, s.client,
			func(keys, where string) string { return s.end("reader", s.connection(keys), where) },
			func(preSQL string) string { return s.into("t", preSQL) })
		url := s.url
		if s.server != nil {
			url = s.server.URL()
		}
		writer := plugin(s.product+"writer", `"column": ["*"], "preSql": ["DELETE FROM t"], "connection": {"table": ["t"], "jdbcUrl": "@db"}`)
		s.write("job.json", jobOf(fromQuery("FROM db.t"), writer))
		cmd := s.command("run", "job.json")
		cmd.Env = append(cmd.Env, "GADWALL_CONNECTION_DB="+url)
		_, stderr := s.wantExit(cmd, 2)
		sqltest.Contains(s, stderr, "read it with "+s.product+"reader")
		s.holds("SELECT n FROM t ORDER BY n", "1", "2")
	})
	t.Run("duckdb", func(t *testing.T) {
		s := newSite(t)
		checkRewrites(s, func(statements string) []string { return s.sql("out.db", statements) },
			func(keys, where string) string {
				return plugin("duckdbreader", where, `"column": ["*"], "connection": {"jdbcUrl": "jdbc:duckdb:${dir}/out.db", `+keys+`}`)
			},
			func(preSQL string) string { return intoT(preSQL) })
		s.fails(jobOf(fromTarget("SELECT r.n FROM range(4) r(n) ANTI JOIN out.main.t USING (n)"), intoT(`"preSql": ["TRUNCATE t"]`)), "combines")
		s.sql("out.db", "CREATE MACRO old() AS TABLE FROM t")
		for _, hidden := range []string{"FROM old()", "FROM query_table('t')"} {
			s.fails(jobOf(fromTarget(hidden), intoT(`"preSql": ["TRUNCATE t"]`)), "removes all the rows")
		}
		s.run(jobOf(fromTarget("FROM t SELECT n + 1"), intoT(`"preSql": ["CREATE OR REPLACE TABLE t(n bigint)"]`)))
		s.wantRows("out.db", "FROM t", "2", "3")
	})
}

// The check must not run a function that writes, as take does, a second time.
func TestPreSQLTakesNoRowsFromAFunction(t *testing.T) {
	onEach(t, []string{"postgres", "pgbouncer", "mysql"}, func(s sqlSite) {
		s.create("CREATE TABLE t(n int); INSERT INTO t VALUES (1); CREATE TABLE queue(n int); INSERT INTO queue VALUES (7)")
		if s.product == "mysql" {
			s.create("CREATE FUNCTION newest() RETURNS int READS SQL DATA RETURN (SELECT max(n) FROM t)")
			s.create("CREATE FUNCTION take() RETURNS int DETERMINISTIC BEGIN UPDATE queue SET n = n + 1; RETURN (SELECT n - 1 FROM queue); END")
		} else {
			s.create(`CREATE FUNCTION newest() RETURNS int LANGUAGE sql AS 'SELECT max(n) FROM t';
				CREATE FUNCTION take() RETURNS int LANGUAGE sql AS 'UPDATE queue SET n = n + 1 RETURNING n - 1'`)
		}
		writer := s.into("t", `"preSql": ["DELETE FROM t"]`)
		s.fails(jobOf(s.query("SELECT n FROM queue WHERE n > newest()"), writer), "removes all the rows")
		s.holds("SELECT n FROM t", "1")
		s.run(jobOf(s.query("SELECT take() AS n"), writer))
		s.holds("SELECT n FROM t", "7")
	})
}

func TestMySQLsTruncateWaitsForTheReader(t *testing.T) {
	onEach(t, []string{"mysql", "mariadb-odd"}, func(s sqlSite) {
		s.create(`CREATE TABLE t(n int); INSERT INTO t VALUES (1); CREATE TABLE words(w text); INSERT INTO words VALUES ('2'), ('x');
			CREATE VIEW near AS SELECT n FROM t JOIN words; CREATE VIEW far AS SELECT n FROM near`)
		writer := s.into("t", `"preSql": ["TRUNCATE TABLE @table"]`)
		s.fails(jobOf(s.query("SELECT n FROM far"), writer), "through a view")
		s.fails(strictly(jobOf(s.from("words"), writer)), "dirty")
		s.holds("SELECT n FROM t", "1")
	})
}
