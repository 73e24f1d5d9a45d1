package sqldb_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/functions/sqldb"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/internal/testkit/dbtest"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
	"github.com/gadwall-db/gadwall/internal/testkit/tools"
)

func TestParameters(t *testing.T) {
	each(t, products, func(t *testing.T, r *remote) {
		r.run(t, "CREATE TABLE t (i int, s varchar(20), n decimal(5,2), d date); INSERT INTO t VALUES (1, 'it''s', 1.5, '2024-01-02'), (2, 'b', 1.25, NULL)")
		query := func(query, params string) string {
			for n := 1; r.product == "postgres" && strings.Contains(query, "?"); n++ {
				query = strings.Replace(query, "?", fmt.Sprint("$", n), 1)
			}
			return "FROM " + r.query(query, "params = "+params)
		}
		r.Want(t, query("SELECT i FROM t WHERE s = ?", "'it''s'"), "1")
		r.Want(t, query("SELECT i FROM t WHERE s = ?", "''' OR 1=1 --'"))
		r.Want(t, query("SELECT i FROM t WHERE i IN (?, ?) ORDER BY i DESC", "[2, 1]"), "2", "1")
		r.Want(t, query("SELECT i FROM t WHERE n * 2 > ? AND d = ? AND s = coalesce(?, s)", "(2.75, DATE '2024-01-02', NULL)"), "1")
		r.WantError(t, query("SELECT i FROM t WHERE i IN (?, ?)", "1"), "2")
		if r.product == "postgres" {
			r.Want(t, query("SELECT i, ?::bytea FROM t WHERE s = ANY (?)", `('\xFF'::BLOB, ['b', '",', NULL])`), `2|\xFF`)
		}
	})
}

func TestAStatementRunsOnce(t *testing.T) {
	each(t, products[:3], func(t *testing.T, r *remote) {
		r.run(t, "CREATE TABLE log (n int)")
		statements := []string{"INSERT INTO log VALUES (1)", "INSERT INTO log VALUES (1) RETURNING n"}
		switch r.product {
		case "postgres":
			statements = append(statements, "WITH i AS (INSERT INTO log VALUES (1) RETURNING n) TABLE i")
		case "mysql": // in a table that no rollback restores
			r.run(t, "ALTER TABLE log ENGINE MyISAM; CREATE FUNCTION bump() RETURNS int BEGIN INSERT INTO log VALUES (1); RETURN 1; END")
			statements = []string{statements[0], "SELECT bump()", "SELECT bump() LIMIT 1", "SELECT (SELECT bump())",
				"SELECT * FROM (SELECT bump()) q", "WITH q AS (SELECT bump()) SELECT * FROM q",
				"WITH RECURSIVE r(n) AS (SELECT 1 UNION SELECT n FROM r) SELECT b FROM r, (SELECT * FROM (SELECT bump() b LIMIT 1) p) q"}
		}
		for _, statement := range statements {
			r.run(t, "DELETE FROM log")
			r.Exec(t, "DESCRIBE FROM "+r.query(statement)+"; EXPLAIN FROM "+r.query(statement))
			r.Want(t, "FROM "+r.query(statement), "1")
			if runs := r.number(t, "SELECT count(*) FROM log"); runs != 1 {
				t.Errorf("%s ran %d times", statement, runs)
			}
		}
		r.WantError(t, "FROM "+r.query("SELECT 1; DELETE FROM log"), "more than one statement")
	})
}

func TestColumnsWithOneName(t *testing.T) {
	each(t, products, func(t *testing.T, r *remote) {
		r.Want(t, "FROM "+r.query("SELECT 1 AS a, 2 AS a, 3 AS A"), "1|2|3")
	})
}

func TestNamesOfTables(t *testing.T) {
	each(t, products, func(t *testing.T, r *remote) {
		r.run(t, `CREATE TABLE "Orders" (i int); INSERT INTO "Orders" VALUES (1); CREATE VIEW "a.b c" AS SELECT i FROM "Orders"`)
		schema := r.Rows(t, "SELECT DISTINCT table_schema FROM sql_tables("+sqltext.String(r.url)+")")[0]
		for _, name := range []string{"Orders", "orders", "ORDERS", `"Orders"`, schema + ".Orders", schema + ".orders", "a.b c", schema + `."a.b c"`} {
			r.Want(t, "FROM "+r.scan(name), "1")
		}
		r.WantError(t, "FROM "+r.scan("ordres"), `did you mean "Orders"`)
		r.WantError(t, "FROM "+r.scan(`"Orders"; DROP TABLE "Orders"`), "cannot read the table")
		r.Want(t, "SELECT table_type, table_name FROM sql_tables("+sqltext.String(r.url)+") ORDER BY 1", "table|Orders", "view|a.b c")
	})
}

func TestURLsOfServers(t *testing.T) {
	each(t, servers, func(t *testing.T, r *remote) {
		options := "?useSSL=false&characterEncoding=utf8&serverTimezone=Asia/Shanghai&stringtype=unspecified"
		login := []string{"username = " + sqltext.String(dbtest.User), "password = " + sqltext.String(dbtest.Password)}
		r.Want(t, "FROM "+call("sql_query", r.server.JDBC()+options, "SELECT 1", login...), "1")
		r.Want(t, "FROM "+call("sql_query", r.server.JDBC()+options+"&user="+dbtest.User+"&password="+dbtest.Password, "SELECT 1"), "1")
		port, err := tools.FreePort()
		if err != nil {
			t.Fatal(err)
		}
		dead := fmt.Sprint("127.0.0.1:", port)
		r.Want(t, "FROM "+call("sql_query", strings.Replace(r.url, "@", "@"+dead+",", 1), "SELECT 1"), "1")

		for url, want := range map[string]string{
			strings.Replace(r.url, dbtest.Password, dbtest.Password+"@/#%", 1): r.server.User,
			strings.Replace(r.url, r.server.Address(), dead, 1):                "refused",
			strings.Replace(r.url, r.server.Address(), "127.0.0.1:x", 1):       "",
			r.url + "x":                          r.server.Name + "x",
			r.url + "?colour=red":                "colour",
			"oracle" + r.url[len(r.product):]:    "unknown URL scheme",
			r.url + "?sslmode=verify-full":       "",
			strings.Replace(r.url, ":", "x:", 1): "did you mean",
		} {
			if message := r.WantError(t, "FROM "+call("sql_query", url, "SELECT 1"), want); strings.Contains(message, dbtest.Password) {
				t.Error(message)
			}
		}
		wrong := strings.Replace(r.url, dbtest.Password, "wrong", 1)
		if message := r.WantError(t, "FROM "+call("sql_query", wrong, "SELECT 1"), r.server.User); strings.Contains(message, "TLS") {
			t.Errorf("a wrong password is blamed on TLS: %s", message)
		}
		if message := r.WantError(t, "FROM "+call("sql_query", r.server.JDBC(), "SELEC", login...), "syntax"); strings.Contains(message, dbtest.Password) {
			t.Error(message)
		}
	})
}

func TestURLsOfFiles(t *testing.T) {
	each(t, products[2:], func(t *testing.T, r *remote) {
		r.run(t, "CREATE TABLE t AS SELECT 1")
		r.own.Close()
		_, path, _ := strings.Cut(r.url, ":")
		options := map[string]string{"sqlite": "?mode=ro", "duckdb": ";threads=1;jdbc_stream_results=true"}[r.product]
		for _, url := range []string{r.url, "jdbc:" + r.url + options, r.product + "://" + path, "jdbc:" + r.product + ":/" + path} {
			r.Want(t, "FROM "+call("sql_scan", url, "t"), "1")
		}
		r.WantError(t, "FROM "+call("sql_scan", r.url+"x", "t"), "no such file")
		if _, err := os.Stat(path + "x"); err == nil {
			t.Error("a typo made a file")
		}
		if err := os.WriteFile(path+".txt", []byte(strings.Repeat("no database", 999)), 0o666); err != nil {
			t.Fatal(err)
		}
		r.WantError(t, "FROM "+call("sql_scan", r.url+".txt", "t"), "database")
	})
}

func TestAProgramsOwnDatabase(t *testing.T) {
	each(t, products, func(t *testing.T, r *remote) {
		r.run(t, "CREATE TABLE t (i int, n decimal(23,5), d date, s varchar(9)); INSERT INTO t VALUES (1, 100.22, '1988-06-15', 'a'), (2, NULL, NULL, 'B')")
		r.own.SetMaxOpenConns(1) // so that a connection that is not given back stops the test
		withdraw := sqldb.Offer(t.Name(), r.own)
		r.url = "go:" + t.Name()
		r.Want(t, "FROM "+r.scan("t")+" WHERE s > 'B' AND i < 5", "1|100.22000|1988-06-15|a")
		sqltest.Contains(t, r.sent(), "< 5")
		r.Want(t, "FROM "+r.query("SELECT n FROM t WHERE i = 2"), "NULL")
		r.Want(t, "SELECT table_name FROM sql_tables('"+r.url+"')", "t")
		withdraw()
		r.WantError(t, "FROM "+r.scan("t"), "offers no database")
	})
}

func TestExamplesRun(t *testing.T) {
	var r *remote
	var urls []string
	for product, url := range map[string]string{"postgres": "postgres://ann@localhost/shop", "mysql": "mysql://ann@localhost/shop", "sqlite": "sqlite:shop.db"} {
		r = newRemote(t, product)
		r.run(t, "CREATE TABLE customers (id int, city varchar(20), born date); INSERT INTO customers VALUES (1, 'Oslo', '1990-01-01')")
		r.run(t, `CREATE TABLE orders (id int, customer int, city varchar(20), total decimal(9,2)); INSERT INTO orders VALUES (1, 1, 'Oslo', 250)`)
		if product == "postgres" { // for the example of sql_changes
			r.run(t, "SELECT pg_create_logical_replication_slot('audit', 'test_decoding')")
			r.run(t, "INSERT INTO customers VALUES (2, 'Bergen', NULL)")
		}
		urls = append(urls, url, r.url)
		t.Setenv("GADWALL_CONNECTION_"+map[string]string{"postgres": "CRM", "mysql": "SHOP", "sqlite": "LITE"}[product], r.url)
	}
	urls = append(urls, "bad.csv", filepath.Join(t.TempDir(), "bad.csv"))
	for _, example := range sqltest.Examples(t, "sql.md", sqldb.Functions()...) {
		if rows := r.Rows(t, strings.NewReplacer(urls...).Replace(example)); len(rows) == 0 {
			t.Errorf("%s gives no rows", example)
		}
	}
}
