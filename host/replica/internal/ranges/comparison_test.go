package ranges_test

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/dbtest"
	"github.com/gadwall-db/gadwall/internal/testkit/proxy"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
	"github.com/gadwall-db/gadwall/internal/testkit/synctest"
)

// asView has the table t read through a view, whose rows PostgreSQL must hash.
func (p *pair) asView(t *testing.T) {
	p.from.Exec(t, "CREATE VIEW v AS SELECT * FROM t")
	p.Tables, p.Key = []string{"v=t"}, []string{"id"}
}

// A change is made to a row of its own, which lies in a range of its own.
type change struct{ column, old, new string }

var (
	commonChanges = []change{
		{"s", "NULL", "''"}, {"s", "NULL", "'NULL'"}, {"s", "'a'", "'A'"}, {"s", "'a'", "'a '"}, {"s", "'e'", "'é'"},
		{"s, u", "'x', NULL", "NULL, 'x'"}, {"s, u", "'ab', 'c'", "'a', 'bc'"}, {"s, u", "'a'',''b', 'c'", "'a', 'b'',''c'"},
		{"d", "0.1", "0.10000000000000002"}, {"f", "1.0000001", "1.0000002"}, {"d", "0", "NULL"},
		{"big", "CONCAT(REPEAT('x', 2000000), 'a')", "CONCAT(REPEAT('x', 2000000), 'b')"}, {"j", `'{"a": 1}'`, `'{"a": "1"}'`},
		{"z", "'2023-11-05 05:30:00'", "'2023-11-05 06:30:00'"}, // one clock time in New York
	}
	postgresChanges = []change{{"p", "'(0.1,1)'", "'(0.10000000000000002,1)'"}, {"span", "'1 day'", "'24 hours'"}, {"j", "'[1,2]'", "'[1, 2]'"}}
	mysqlChanges    = []change{{"p", "POINT(1, 1)", "POINT(1, 2)"}, {"bits", "0", "NULL"}, {"bin", "X'FF'", "X'FE'"}, {"bin", "X'00'", "X'0000'"}}
)

func TestAnyChange(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"postgres-odd", "mysql-odd", "mariadb-odd"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			p, columns, changes := newPair(t, kind, "duckdb"), "f real, big text, z timestamptz, span interval", postgresChanges
			if isMySQL(kind) {
				columns, changes = "f float, big longtext, z timestamp NULL, bits bit(1), bin varbinary(4)", mysqlChanges
			}
			changes = append(changes[:len(changes):len(changes)], commonChanges...)
			p.from.Exec(t, "CREATE TABLE t (id int PRIMARY KEY, n int, s varchar(9), u varchar(9), d double precision, j json, p point, "+columns+
				"); INSERT INTO t (id, n) SELECT n, n FROM "+series(500))
			set := func(values func(change) string) {
				for i, c := range changes {
					names, all := strings.Split(c.column, ", "), []string{values(c)}
					if len(names) > 1 {
						all = strings.Split(values(c), ", ")
					}
					for k, name := range names {
						p.from.Exec(t, fmt.Sprintf("UPDATE t SET %s = %s WHERE id = %d", name, all[k], 20*i+20))
					}
				}
			}
			set(func(c change) string { return c.old })
			p.asView(t)
			p.sync(t)
			set(func(c change) string { return c.new })
			p.from.Exec(t, "UPDATE t SET n = 3 - n WHERE id <= 2") // two rows of one range swap their values
			p.sync(t).counts(t, fmt.Sprint(0, len(changes)+2, 0))
			p.to.Same(t, p.from, "SELECT id, n, s, u, right(big, 1) FROM t ORDER BY id")
		})
	}
}

var readsRows = regexp.MustCompile(`^SELECT .id., .n., .stamp.`)

// A row changes, one comes and one goes just while rows are read. All other statements find them as before.
func TestChangesThatAreTakenBack(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		kind, cursor string
		view         bool
	}{"hashed": {"mariadb", "", false}, "a view": {"postgres", "", true}, "versions": {"postgres", "", false}, "a cursor": {"sqlite", "stamp", false}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPair(t, c.kind, "duckdb")
			p.from.Exec(t, "CREATE TABLE t (id int PRIMARY KEY, n int, stamp int); INSERT INTO t SELECT 2 * n, 0, n FROM "+series(290))
			if p.Cursor = c.cursor; c.view {
				p.asView(t)
			}
			stamp, changed := 2000, false
			toggle := func() {
				script := "UPDATE t SET n = 1, stamp = %d WHERE id = 20; INSERT INTO t VALUES (201, 0, %[1]d); DELETE FROM t WHERE id = 300"
				if changed {
					script = "UPDATE t SET n = 0, stamp = %d WHERE id = 20; DELETE FROM t WHERE id = 201; INSERT INTO t VALUES (300, 0, %[1]d)"
				}
				if changed = !changed; c.cursor != "" {
					stamp++
				}
				for statement := range strings.SplitSeq(fmt.Sprintf(script, stamp), ";") {
					if _, err := p.from.Try(statement); err != nil {
						t.Error(err)
					}
				}
			}
			for _, run := range []string{"the first load", "a later run"} {
				p.before = func(statement string) {
					if readsRows.MatchString(statement) != changed {
						toggle()
					}
				}
				p.from.Exec(t, fmt.Sprintf("UPDATE t SET n = %d, stamp = %d WHERE id IN (22, 202, 302)", len(run), stamp))
				if p.sync(t); changed {
					toggle()
				}
				p.before = nil
				p.sync(t)
				p.to.Same(t, p.from, "SELECT * FROM t ORDER BY id")
			}
		})
	}
}

func TestOnlyChangesTravel(t *testing.T) {
	t.Parallel()
	const rows = 4000
	for name, c := range map[string]struct {
		kind, id, idType string
		view             bool
	}{
		"versions and text": {"postgres", "CONCAT('k', n)", "text", false},
		"a view":            {"postgres", "n", "int", true},
		"hashed text":       {"mysql", "CONCAT('k', n)", "varchar(9)", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPair(t, c.kind, "duckdb")
			counter := proxy.New(t, p.from.Server.Address())
			p.From = counter.URL(p.From)
			fill := fmt.Sprintf("INSERT INTO t SELECT %s, n, REPEAT('x', 600) FROM %s WHERE ", c.id, series(rows))
			p.from.Exec(t, "CREATE TABLE t (id "+c.idType+" PRIMARY KEY, n int, s text);"+fill+"n <= 40")
			if c.view {
				p.asView(t)
			}
			p.sync(t)
			p.from.Exec(t, fill+"n > 40")
			grown := counter.Count(func() { p.sync(t).counts(t, "3960 0 0") })
			p.from.Exec(t, "UPDATE t SET s = 'new' WHERE n % 1000 = 1; DELETE FROM t WHERE n % 1000 = 500")
			if later := counter.Count(func() { p.sync(t).counts(t, "0 4 4") }); later.Bytes > grown.Bytes/10 {
				t.Errorf("8 changes took %d bytes, and all rows %d", later.Bytes, grown.Bytes)
			}
			p.to.Same(t, p.from, "SELECT n, s FROM t ORDER BY n")
		})
	}
}

// Too many ranges differ for a condition to list them.
func TestManyChanges(t *testing.T) {
	t.Parallel()
	for kind, cursor := range map[string]string{"postgres": "", "mariadb": "", "sqlite": "id"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			p := newPair(t, kind, "duckdb")
			p.from.Exec(t, "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (0, 0)")
			p.Cursor = cursor
			p.sync(t)
			p.from.Exec(t, "INSERT INTO t SELECT n, n FROM "+series(1000))
			p.sync(t).counts(t, "1000 0 0")
			p.from.Exec(t, "DELETE FROM t WHERE id % 40 = 1")
			p.sync(t).counts(t, "0 0 25")
			p.to.Same(t, p.from, "SELECT id FROM t ORDER BY id")
		})
	}
}

// PostgreSQL's rows may read differently though none was written.
func TestChangesWithoutAWrite(t *testing.T) {
	t.Parallel()
	p := newPair(t, "postgres", "duckdb")
	p.from.Exec(t, `CREATE TYPE mood AS ENUM ('sad'); CREATE TABLE t (id int PRIMARY KEY, m mood, n int, during tstzrange) PARTITION BY RANGE (id);
		CREATE TABLE t1 PARTITION OF t FOR VALUES FROM (0) TO (100); CREATE TABLE t2 PARTITION OF t FOR VALUES FROM (100) TO (200);
		INSERT INTO t SELECT n, 'sad', 1, '[2024-01-01,)' FROM `+series(199)+`;
		CREATE TABLE spare (LIKE t); INSERT INTO spare SELECT id, m, 2 FROM t2 WHERE id < 150`)
	p.Tables = []string{"t"}
	p.sync(t)
	step := func(script string) outcome {
		t.Helper()
		p.from.Exec(t, script)
		o := p.sync(t)
		p.to.Same(t, p.from, "SELECT id, m::text, n FROM t ORDER BY id")
		return o
	}
	step("ALTER TABLE t DETACH PARTITION t2; ALTER TABLE t ATTACH PARTITION spare FOR VALUES FROM (100) TO (200)").counts(t, "0 50 50")
	p.from.Exec(t, "UPDATE t SET n = 3 WHERE id = 1")
	step("VACUUM (FULL, FREEZE) t").counts(t, "0 1 0")
	step("ALTER TYPE mood RENAME VALUE 'sad' TO 'glad'").whole(t, "the columns have changed")
	step("ALTER TABLE t ALTER n TYPE int USING n + 1").counts(t, "0 149 0")
	step("ALTER TABLE t DROP during; ALTER TABLE t ADD during tstzrange DEFAULT '[2025-01-01,)'").whole(t, "the columns have changed")
	step("ALTER DATABASE " + p.from.Server.Name + " SET TimeZone = 'Asia/Tokyo'")
	p.to.Want(t, "SELECT DISTINCT during FROM t", `["2025-01-01 09:00:00+09",)`)
	step("TRUNCATE t1").counts(t, "0 0 99")
	step("ALTER TABLE t ENABLE ROW LEVEL SECURITY").whole(t, "the table is now of another kind")
	step("UPDATE t SET n = 9 WHERE id = 100").counts(t, "0 1 0")
}

func TestNamesThatChangeDeepInAType(t *testing.T) {
	t.Parallel()
	p := newPair(t, "postgres", "duckdb")
	p.from.Exec(t, `CREATE TYPE mood AS ENUM ('sad'); CREATE TYPE moods AS RANGE (subtype = mood); CREATE TYPE link AS (target regclass); CREATE TABLE named ();
		CREATE TABLE t (id int PRIMARY KEY, m moods[]); INSERT INTO t VALUES (1, '{"[sad,)"}')`)
	p.Tables = []string{"t"}
	p.sync(t)
	p.from.Exec(t, "ALTER TYPE mood RENAME VALUE 'sad' TO 'glad'")
	p.sync(t).whole(t, "the columns have changed")
	p.from.Exec(t, "ALTER TABLE t ADD l link DEFAULT '(named)'")
	p.sync(t)
	p.from.Exec(t, "ALTER TABLE named RENAME TO renamed")
	p.sync(t).counts(t, "0 1 0")
}

func TestATransactionThatCommitsAfterARun(t *testing.T) {
	t.Parallel()
	p := newPair(t, "postgres", "duckdb")
	p.from.Exec(t, "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT n, 0 FROM "+series(9))
	tx, err := p.from.Server.DB.BeginTx(t.Context(), nil)
	if err == nil {
		_, err = tx.Exec("UPDATE t SET n = 1 WHERE id = 1; SAVEPOINT s; UPDATE t SET n = 1 WHERE id = 2; RELEASE s")
	}
	if err != nil {
		t.Fatal(err)
	}
	p.from.Exec(t, "BEGIN; UPDATE t SET n = 1 WHERE id = 4; PREPARE TRANSACTION 'late'")
	p.from.Exec(t, "UPDATE t SET n = 1 WHERE id = 3")
	p.sync(t)
	p.sync(t).counts(t, "0 0 0")
	if err := tx.Commit(); err != nil {
		t.Fatal(err)
	}
	p.sync(t).counts(t, "0 2 0")
	p.from.Exec(t, "COMMIT PREPARED 'late'")
	p.from.Exec(t, "VACUUM FREEZE t")
	p.sync(t).counts(t, "0 1 0")
}

// A crash may lose transactions, whose numbers are then given out again.
func TestAServerThatHasCrashed(t *testing.T) {
	t.Parallel()
	server, err := dbtest.StartPostgres()
	if err != nil {
		t.Fatal(err)
	}
	defer server.Stop()
	db, err := server.NewDatabase()
	if err != nil {
		t.Fatal(err)
	}
	defer db.DB.Close()
	p := &pair{from: &synctest.DB{Server: db}, to: synctest.New(t, "duckdb")}
	p.From, p.To = db.URL(), p.to.URL
	p.from.Exec(t, "CREATE TABLE t (id int PRIMARY KEY); CREATE UNLOGGED TABLE unsafe AS SELECT 1 AS n")
	p.Tables = []string{"t"}
	p.sync(t)
	pid, _ := strconv.Atoi(p.from.Rows(t, "SELECT pg_backend_pid()")[0])
	if backend, err := os.FindProcess(pid); err != nil || backend.Kill() != nil {
		t.Fatal("the backend cannot be killed", err)
	}
	sqltest.Eventually(t, "the server has recovered", func() bool { rows, err := p.from.Try("TABLE unsafe"); return err == nil && rows == nil })
	p.sync(t).whole(t, "the server has been restarted")
	p.sync(t).counts(t, "0 0 0")
}

func TestMySQLLabelsThatAreRenamed(t *testing.T) {
	t.Parallel()
	p := newPair(t, "mysql", "duckdb")
	p.from.Exec(t, `CREATE TABLE t (id int PRIMARY KEY, e enum('a'), wide decimal(60,2), hidden int INVISIBLE DEFAULT 7, at datetime COMMENT 'instant in UTC', v vector(1));
		INSERT INTO t SELECT n, 'a', 1e40, '2024-01-01 10:00', STRING_TO_VECTOR('[1]') FROM `+series(200))
	p.sync(t)
	p.from.Exec(t, "ALTER TABLE t MODIFY e enum('A')")
	p.sync(t)
	p.from.Exec(t, "UPDATE t SET hidden = 8 WHERE id = 1")
	p.sync(t).counts(t, "0 1 0")
	p.to.Want(t, "SELECT e, length(wide), hidden, typeof(\"at\"), epoch(\"at\")::BIGINT FROM t WHERE id = 1", "A|44|8|TIMESTAMP WITH TIME ZONE|1704103200")
}

// The rows of the table that comes back are old, and the run before has read others in their place.
func TestATableThatIsAwayDuringARun(t *testing.T) {
	t.Parallel()
	const swap = "ALTER TABLE t RENAME TO away; ALTER TABLE spare RENAME TO t; ALTER TABLE away RENAME TO spare"
	p := newPair(t, "postgres", "duckdb")
	p.from.Exec(t, `CREATE TABLE t (id int PRIMARY KEY, n int, stamp int); CREATE TABLE spare (LIKE t INCLUDING ALL); INSERT INTO t VALUES (1, 1, 0)`)
	p.Tables = []string{"t"}
	p.sync(t)
	p.from.Exec(t, "INSERT INTO spare VALUES (1, 2, 0)")
	p.before = func(statement string) {
		if readsRows.MatchString(statement) {
			p.before = nil
			if _, err := p.from.Try("DO $$ BEGIN " + swap + "; END $$"); err != nil {
				t.Error(err)
			}
		}
	}
	p.sync(t).counts(t, "0 1 0")
	p.from.Exec(t, swap)
	p.sync(t)
	p.to.Want(t, "SELECT n FROM t", "1")
}
