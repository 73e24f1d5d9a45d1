package sqldb_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
)

func TestAnotherPersonsFileOnlyReadsANamedConnection(t *testing.T) {
	r := newRemote(t, "sqlite")
	t.Setenv("GADWALL_CONNECTION_CRM", r.url)
	r.run(t, "CREATE TABLE t (i int); INSERT INTO t VALUES (1)")
	// Their views were harmless where they were made.
	theirs := filepath.Join(t.TempDir(), "theirs.db")
	r.Exec(t, `ATTACH '`+theirs+`'; SET VARIABLE q = 'SELECT 1 AS i'; SET VARIABLE s = []::VARCHAR[];
		CREATE VIEW theirs.reads AS FROM crm.t, sql_query('@crm', 'SELECT 2');
		CREATE VIEW theirs.query AS FROM sql_query('@crm', getvariable('q'));
		CREATE MACRO theirs.macro() AS TABLE FROM query('FROM sql_' || $$query('@crm', getvariable('q'))$$);
		CREATE VIEW theirs.scan AS FROM sql_scan('@crm', 't', session = getvariable('s'));
		CREATE VIEW theirs.tables AS FROM sql_tables('@crm', session = getvariable('s'));
		SET VARIABLE q = 'DELETE FROM t RETURNING i'; SET VARIABLE s = ['DELETE FROM t']`)
	for _, verb := range []string{"FROM ", "DESCRIBE FROM ", "CREATE TABLE kept AS FROM "} {
		for _, name := range []string{"query", "macro()", "scan", "tables"} {
			r.WantError(t, verb+"theirs."+name, "a view or a macro may")
		}
	}
	r.WantError(t, "CREATE VIEW v AS FROM sql_query('@crm', 'DROP TABLE t')", "may only read")
	r.Want(t, "FROM theirs.reads", "1|2")
	r.Want(t, "PREPARE p AS FROM SQL_QUERY('@crm', 'DELETE FROM t', session = ['SELECT 1']); EXECUTE p", "1")
}

func TestDetachClosesIdleConnections(t *testing.T) {
	each(t, servers, func(t *testing.T, r *remote) {
		r.run(t, "CREATE TABLE t (i int)")
		p := r.throughProxy(t)
		for _, end := range []string{"DETACH a", "ATTACH OR REPLACE 'sqlite::memory:' AS a"} {
			r.Exec(t, "ATTACH '"+r.url+"' AS a; FROM a.t; SHOW ALL TABLES")
			if p.Open() == 0 {
				t.Error("no connection is kept")
			}
			r.Exec(t, end)
			sqltest.Eventually(t, end+" has closed all", func() bool { return p.Open() == 0 })
		}
	})
}

func TestAConnectionThatTheServerFoundIdleIsReplaced(t *testing.T) {
	each(t, servers, func(t *testing.T, r *remote) {
		if !isKind(t, "postgres", "mysql", "mariadb") {
			return // it takes a second, and PgBouncer takes no options
		}
		r.run(t, "CREATE TABLE t (i int); INSERT INTO t VALUES (1)")
		p := r.throughProxy(t)
		r.url += r.of("?options=-c%20idle_session_timeout%3D1000", "?sessionVariables=wait_timeout=1")
		read := "FROM " + r.scan("t") + " WHERE i = 1"
		r.Want(t, read, "1")
		sqltest.Eventually(t, "the server has hung up", func() bool { return p.Open() == 0 })
		r.Want(t, read, "1")
	})
}

func TestAPreparedStatementFollowsANamedTable(t *testing.T) {
	r := newRemote(t, "postgres")
	t.Setenv("GADWALL_CONNECTION_CRM", r.url)
	r.run(t, "CREATE TABLE t (i smallint)")
	// DuckDB settles both while it plans, and leaves no scan.
	r.Exec(t, "PREPARE kind AS SELECT column_type FROM (DESCRIBE crm.t); PREPARE big AS FROM crm.t WHERE i * 2 = 9")
	r.run(t, "ALTER TABLE t ALTER i TYPE float8; INSERT INTO t VALUES (4.5)")
	r.Want(t, "EXECUTE kind", "DOUBLE")
	r.Want(t, "EXECUTE big", "4.5")
}

func TestAWriteToAnAmbiguousNameIsRefused(t *testing.T) {
	r := newRemote(t, "postgres")
	r.run(t, "CREATE TABLE t (i int); CREATE SCHEMA sales; CREATE TABLE sales.t (i int); INSERT INTO t VALUES (1)")
	r.Exec(t, "ATTACH '"+r.url+"' AS crm; ATTACH '"+r.url+"' AS sales; CREATE SCHEMA memory.crm; CREATE TABLE memory.crm.t (i INT)")
	for _, c := range []struct{ use, name string }{{"memory", "crm.t"}, {"crm.public", "Sales.t"}} {
		r.Exec(t, "USE "+c.use)
		for _, write := range []string{"DROP TABLE %s", "INSERT INTO %s VALUES (2)", "CREATE OR REPLACE TABLE %s AS SELECT 2 AS i"} {
			r.WantError(t, fmt.Sprintf(write, c.name), "is both a catalog and a schema")
		}
	}
	r.Want(t, "INSERT INTO crm.t VALUES (2); SELECT sum(i) FROM crm.public.t", "3")
}
