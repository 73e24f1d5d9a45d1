package sqldb_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gadwall-db/gadwall/host/export"
	"github.com/gadwall-db/gadwall/internal/testkit/proxy"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
)

// throughProxy makes Gadwall reach the server through a proxy.
func (r *remote) throughProxy(t *testing.T) *proxy.Proxy {
	p := proxy.New(t, r.server.Address())
	r.url = p.URL(r.url)
	return p
}

// of picks the text for r's product.
func (r *remote) of(postgres, mysql string) string {
	if r.product == "postgres" {
		return postgres
	}
	return mysql
}

func isKind(t *testing.T, kinds ...string) bool {
	return slices.Contains(kinds, t.Name()[strings.LastIndexByte(t.Name(), '/')+1:])
}

func TestNothingThatACallSetsReachesTheNext(t *testing.T) {
	each(t, servers, meddle)
}

// The shared servers have an init_connect, under which a session that may have changed is closed.
func TestMySQLSessionsAreReset(t *testing.T) {
	for _, kind := range []string{"mysql", "mariadb"} {
		t.Run(kind, func(t *testing.T) {
			r := newRemote(t, kind)
			r.own.SetMaxOpenConns(1)
			r.server.Exec(t, "SET @saved = @@init_connect; SET GLOBAL init_connect = ''")
			defer r.server.Exec(t, "SET GLOBAL init_connect = @saved")
			meddle(t, r)
			id := r.Rows(t, "FROM "+r.query("SELECT CONNECTION_ID()"))
			r.Exec(t, "FROM "+r.query("SELECT meddle()")+"; FROM "+r.query("DELETE FROM t WHERE i = 2"))
			r.Want(t, "FROM "+r.scan("t")+" WHERE i = 1", "1|NULL")
			r.Want(t, "FROM "+r.query("SELECT CONNECTION_ID()"), id...)
			r.WantError(t, "FROM "+r.scan("t", "session = 'DO 1; DELETE FROM t'"), "syntax")
			r.WantError(t, "FROM "+r.query("CREATE PROCEDURE q() BEGIN DO 1; END; DELETE FROM t"), "syntax")
		})
	}
}

// meddle changes the session in every way, and looks for what is left.
func meddle(t *testing.T, r *remote) {
	r.run(t, "CREATE TABLE t (i int); INSERT INTO t VALUES (1);"+r.of(
		`CREATE FUNCTION meddle() RETURNS int LANGUAGE plpgsql AS $$ BEGIN SET search_path = pg_catalog; SET TimeZone = 'Asia/Tokyo';
				PERFORM pg_advisory_lock(1), set_config('app.tenant', '7', false); CREATE TEMP TABLE t (); SET ROLE pg_monitor; RETURN 1; END $$;
			CREATE PROCEDURE p() LANGUAGE plpgsql AS $$ BEGIN PERFORM meddle(); END $$;
			CREATE PROCEDURE commits() LANGUAGE plpgsql AS $$ BEGIN COMMIT; END $$;
			CREATE PROCEDURE nests() LANGUAGE plpgsql AS $$ BEGIN CALL commits(); END $$;`,
		`CREATE FUNCTION meddle() RETURNS int BEGIN SET @mark = 1, time_zone = '+09:00', div_precision_increment = 9;
				CREATE TEMPORARY TABLE IF NOT EXISTS scratch (i int); RETURN GET_LOCK(DATABASE(), 0); END; CREATE PROCEDURE p() SET @mark = 1;`,
	)+"CREATE VIEW meddling AS SELECT meddle() AS m FROM t")
	state := "FROM " + r.query(r.of(
		`SELECT current_setting('search_path'), current_setting('TimeZone'), current_setting('DateStyle'), current_user::text,
				coalesce(current_setting('app.tenant', true), ''), current_setting('app.own', true), to_regclass('pg_temp.t')::text,
				(SELECT count(*) FROM pg_prepared_statements WHERE from_sql)`,
		`SELECT CAST(@mark AS CHAR), @@time_zone, @@sql_mode, @@collation_connection, @@autocommit, @@div_precision_increment, @@sql_select_limit,
				DATABASE(), LAST_INSERT_ID()`))
	locks := r.of("SELECT count(*) FROM pg_locks l JOIN pg_database d ON d.oid = l.database WHERE datname = current_database() AND pid <> pg_backend_pid()"+
		" AND (locktype = 'advisory' OR relation = 't'::regclass)", "SELECT IS_USED_LOCK(DATABASE()) IS NOT NULL")
	calls := []string{r.query("SELECT meddle()"), r.query("BEGIN"), r.scan("t", "session = 'BEGIN'"), r.query("CREATE TEMPORARY TABLE t (j int)")}
	if !isKind(t, "pgbouncer") { // where nothing tells that a view calls a function
		calls = append(calls, r.scan("meddling"), r.scan("meddling")+" WHERE m = 1")
	}
	for _, statement := range map[string][]string{
		"postgres": {"SET search_path = pg_catalog", "SET app.own = 1", "SELECT set_config('app.own', '1', false)", "SELECT pg_advisory_lock(1)",
			"SELECT 1 INTO TEMP t", "PREPARE p AS SELECT 1", "SET ROLE pg_monitor", "SELECT daterange('2024-02-01', NULL)",
			"CALL p()", "DO 'BEGIN PERFORM meddle(); END'", "CALL commits()", "CALL nests()", "DO 'BEGIN CALL commits(); END'"},
		"mysql": {"SELECT @mark := 1", "SELECT 1 INTO @mark", "SET @mark = 1", "SELECT GET_LOCK(DATABASE(), 0)", "USE information_schema", "CALL p()",
			"UPDATE t SET i = (@mark := 1)", "SELECT LAST_INSERT_ID(5)", "LOCK TABLES t WRITE", "SET autocommit = 0"},
	}[r.product] {
		calls = append(calls, r.query(statement))
	}
	for i := range calls {
		calls[i] = "FROM " + calls[i]
	}
	calls = append(calls, "COPY (SELECT 1 AS k, now() AS placed) TO '"+r.url+"' (FORMAT sql, table_name 'w', write_mode 'update', key 'k')")
	before := r.Rows(t, state)
	for _, call := range calls {
		if _, err := r.Try(t.Context(), call); err != nil && !strings.Contains(call, "INTO @mark") {
			t.Errorf("%s: %v", call, err)
		}
		if after := r.Rows(t, state); !slices.Equal(after, before) {
			t.Errorf("after %s:\n got %s\nwant %s", call, after, before)
		}
		r.Want(t, "FROM "+r.scan("t"), "1")
		sqltest.Eventually(t, call+" has left no lock", func() bool { return r.number(t, locks) == 0 })
	}
	// An open transaction would have kept its snapshot, and would keep this waiting.
	r.run(t, "INSERT INTO t VALUES (2); ALTER TABLE t ADD j int")
	r.Want(t, "SELECT count(*) FROM "+r.scan("t"), "2")
}

func TestAConnectionServesManyCallsAndClosesWithTheDatabase(t *testing.T) {
	each(t, servers, func(t *testing.T, r *remote) {
		r.fillN(t)
		p := r.throughProxy(t)
		calls := []string{r.scan("n"), r.scan("n") + " WHERE i = 2", "sql_tables('" + r.url + "')", r.query("SELECT 1"), r.query("DELETE FROM n WHERE i = 2")}
		// MySQL's reset would forget what the tests' init_connect sets, and a pooler passes on none.
		if r.product == "mysql" || isKind(t, "pgbouncer") {
			calls = calls[:2]
		}
		got := p.Count(func() {
			for _, call := range slices.Repeat(calls, 2) {
				r.Exec(t, "FROM "+call)
			}
		})
		// A server without TLS costs pgx a second attempt.
		if got.Connections > 2 || p.Open() == 0 {
			t.Errorf("%+v, and %d are open", got, p.Open())
		}

		var readers sync.WaitGroup
		for range 12 {
			readers.Go(func() {
				if _, err := r.Pool.ExecContext(t.Context(), "FROM "+r.query(r.of("SELECT pg_sleep(0.2)", "SELECT SLEEP(0.2)"))); err != nil {
					t.Error(err)
				}
			})
		}
		readers.Wait()
		sqltest.Eventually(t, "few connections are kept", func() bool { return p.Open() <= 8 })
		r.Close()
		if _, err := export.Tables(t.Context(), export.FromURL(r.url), t.TempDir(), []string{"n"}, export.Options{}); err != nil {
			t.Error(err)
		}
		sqltest.Eventually(t, "all are closed", func() bool { return p.Open() == 0 })
	})
}

func TestADeadConnectionIsReplaced(t *testing.T) {
	each(t, servers, func(t *testing.T, r *remote) {
		r.run(t, "CREATE TABLE t (i int)")
		p := r.throughProxy(t)
		endings := []func(){p.CutAll, func() {
			id := r.Rows(t, "FROM "+r.query(r.of("SELECT pg_backend_pid()", "SELECT CONNECTION_ID()")))[0]
			_, _ = r.own.ExecContext(t.Context(), fmt.Sprintf(r.of("SELECT pg_terminate_backend(%s, 10000)", "KILL %s"), id)) // it may not have been kept
		}}
		if isKind(t, "pgbouncer") { // which has its own way with dead backends
			endings = endings[:1]
		}
		written := 0
		for _, end := range endings {
			for _, write := range []bool{false, true} {
				r.Want(t, "SELECT count(*) FROM "+r.scan("t"), fmt.Sprint(written))
				if end(); write {
					r.Want(t, "FROM "+r.query("INSERT INTO t VALUES (1)"), "1")
					written++
				}
			}
		}
		r.Want(t, "SELECT count(*) FROM "+r.scan("t"), fmt.Sprint(written))
		if isKind(t, "postgres", "mysql") { // it takes seconds
			p.FreezeAll()
			r.Want(t, "SELECT count(*) FROM "+r.scan("t"), fmt.Sprint(written))
		}
	})
}

func TestAWriteWhoseAnswerIsLostIsNotRunAgain(t *testing.T) {
	each(t, servers, func(t *testing.T, r *remote) {
		r.run(t, "CREATE TABLE t (i int); CREATE TABLE other (i int)")
		p := r.throughProxy(t)
		r.url += "?sslmode=disable"
		r.Exec(t, "FROM "+r.scan("other"))
		p.SetFilter(func(data []byte, fromServer bool, _ int64) (int, proxy.Fate) {
			if fromServer && r.number(t, "SELECT count(*) FROM t") > 0 {
				return 0, proxy.Cut
			}
			return len(data), proxy.GoOn
		})
		r.WantError(t, "FROM "+r.query("INSERT INTO t VALUES (1)"), "connection to the server was lost")
		if runs := r.number(t, "SELECT count(*) FROM t"); runs != 1 {
			t.Errorf("it ran %d times", runs)
		}
	})
}

func TestAnInterruptedConnectionIsNotReused(t *testing.T) {
	each(t, servers, func(t *testing.T, r *remote) {
		r.fillN(t)
		r.run(t, "CREATE TABLE big AS SELECT a.i, repeat('x', 200) AS s FROM n a, n b; CREATE VIEW endless AS "+endless)
		r.Want(t, "FROM "+r.scan("big")+" WHERE i = 2") // so that the next passes for a lookup
		for _, from := range []string{r.scan("big"), r.scan("big") + " WHERE i = 1", r.scan("endless") + " WHERE i = 1"} {
			r.Want(t, "SELECT i FROM "+from+" LIMIT 1", "1")
			r.Want(t, "SELECT count(*) FROM "+r.scan("n"), "200")
			ctx, cancel := context.WithCancel(t.Context())
			go cancel()
			_, _ = r.Try(ctx, "SELECT count(*) FROM "+from) // it may be quicker
			r.Want(t, "SELECT count(*) FROM "+r.scan("n"), "200")
		}
	})
}

func TestARememberedTableIsNeverMisread(t *testing.T) {
	each(t, servers, func(t *testing.T, r *remote) {
		r.run(t, "CREATE TABLE t (id int, n decimal(5,1), s varchar(9)); INSERT INTO t VALUES (1, 1.5, 'a'); CREATE VIEW v AS SELECT id, n FROM t")
		want := func(table, where string, rows ...string) {
			t.Helper()
			described := "SELECT string_agg(column_name || ' ' || column_type) FROM (DESCRIBE FROM " + r.scan(table) + ")"
			r.Want(t, described, rows[0])
			r.Want(t, "FROM "+r.scan(table)+" WHERE "+where, rows[1:]...)
		}
		retype := func(column, to string) string {
			return r.of("ALTER TABLE t ALTER "+column+" TYPE ", "ALTER TABLE t MODIFY "+column+" ") + to + ";"
		}
		want("t", "id = 1", "id INTEGER,n DECIMAL(5,1),s VARCHAR", "1|1.5|a")
		want("v", "id = 1", "id INTEGER,n DECIMAL(5,1)", "1|1.5")
		r.run(t, r.of("DROP VIEW v;", "")+retype("n", "decimal(6,2)")+"UPDATE t SET n = 1.25"+r.of("; CREATE VIEW v AS SELECT id, n FROM t", ""))
		want("t", "n = 1.25", "id INTEGER,n DECIMAL(6,2),s VARCHAR", "1|1.25|a")
		want("v", "n = 1.25", "id INTEGER,n DECIMAL(6,2)", "1|1.25")
		r.run(t, "DROP VIEW v; ALTER TABLE t ADD d date")
		want("t", "id = 1", "id INTEGER,n DECIMAL(6,2),s VARCHAR,d DATE", "1|1.25|a|NULL")
		r.WantError(t, "FROM "+r.scan("v"), "cannot read the table")
		r.run(t, "ALTER TABLE t DROP n")
		want("t", "id = 1", "id INTEGER,s VARCHAR,d DATE", "1|a|NULL")
		r.run(t, `ALTER TABLE t RENAME COLUMN d TO "D"`)
		want("t", "id = 1", "id INTEGER,s VARCHAR,D DATE", "1|a|NULL")
		r.run(t, retype("id", "bigint"))
		want("t", "s IN ('a', '😀')", "id BIGINT,s VARCHAR,D DATE", "1|a|NULL")
		r.run(t, retype("s", r.of("char(3)", "varchar(9) CHARACTER SET latin1"))) // which cannot be compared with that
		want("t", "s IN ('a', '😀')", "id BIGINT,s VARCHAR,D DATE", "1|a|NULL")
		r.run(t, `DROP TABLE t; CREATE TABLE t (s bigint, id varchar(9), "D" date); INSERT INTO t VALUES (2, 'b', NULL)`)
		want("t", "id = 'b'", "s BIGINT,id VARCHAR,D DATE", "2|b|NULL")
		if r.product == "mysql" {
			r.run(t, "ALTER TABLE t ADD hidden int DEFAULT 3 INVISIBLE")
			want("t", "id = 'b'", "s BIGINT,id VARCHAR,D DATE,hidden INTEGER", "2|b|NULL|3")
		}
		// The choices of one call are not remembered.
		r.Want(t, "SELECT typeof(s) FROM "+r.scan("t", "types = {s: 'VARCHAR'}"), "VARCHAR")
		r.Want(t, "SELECT typeof(s) FROM "+r.scan("t"), "BIGINT")
	})
}

func TestAReplacedSQLiteFileIsSeen(t *testing.T) {
	t.Parallel()
	r, other := newRemote(t, "sqlite"), newRemote(t, "sqlite")
	r.run(t, "CREATE TABLE t (i int); INSERT INTO t VALUES (1)")
	other.run(t, "CREATE TABLE t (s text); INSERT INTO t VALUES ('new')")
	r.Exec(t, "FROM "+r.query("PRAGMA case_sensitive_like = on"))
	r.Want(t, "FROM "+r.query("SELECT i FROM t WHERE 'a' LIKE 'A'"), "1")
	if err := os.Rename(strings.TrimPrefix(other.url, "sqlite:"), strings.TrimPrefix(r.url, "sqlite:")); err != nil {
		t.Fatal(err)
	}
	r.Want(t, "SELECT s FROM "+r.scan("t"), "new")
}
