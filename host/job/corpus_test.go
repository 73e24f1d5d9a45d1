package job_test

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	_ "github.com/mattn/go-sqlite3"

	"github.com/gadwall-db/gadwall/internal/testkit/dbtest"
	"github.com/gadwall-db/gadwall/internal/testkit/mongotest"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
)

// corpus returns one of Addax's own files, with its paths moved to the site and each
// further pair of texts replaced.
func (s *site) corpus(name string, replaced ...string) string {
	text := readFile(s.T, sqltest.Corpus(s, name))
	return strings.NewReplacer(append(replaced, "/tmp/", s.dir+"/")...).Replace(text)
}

// printedIn returns the job that a page of Addax's manual prints.
func (s *site) printedIn(page string) string {
	return regexp.MustCompile(`(?ms)^\{$.*?^\}$`).FindString(s.corpus("reference/" + page))
}

func (s *site) wantExpected(pattern, folder string) {
	s.Helper()
	if got, want := s.read(pattern), s.corpus("addax-jobs/e2e/"+folder+"/expect.txt"); got != want {
		s.Errorf("%s\n got %s\nwant %s", folder, got, want)
	}
}

func repeat(n int, line string) []string {
	return strings.Split(strings.Repeat("\n"+line, n)[1:], "\n")
}

func TestJobsOfTheManual(t *testing.T) {
	s := newSite(t)
	s.sql("test.duckdb", "CREATE TABLE test(id INTEGER, name VARCHAR, salary DECIMAL(10,2)); INSERT INTO test VALUES (1, 'a', 0.5), (2, 'b', 7)")
	s.sql("writer.duckdb", "CREATE TABLE addax_tbl(col1 VARCHAR, col2 INTEGER, col3 TIMESTAMP, col4 BOOLEAN, col5 BLOB)")
	s.write("data/a.txt", "1,true,1.50,x,2024.01.02\n")
	for _, jobs := range [][3]string{
		{s.printedIn("addax-duckdb-reader.txt"), s.printedIn("addax-duckdb-writer.txt"), s.printedIn("addax-txtfile-writer.txt")},
		{s.corpus("addax-jobs/docs/duckdbreader.json"), s.corpus("addax-jobs/docs/duckdbwriter.json"), s.corpus("addax-jobs/docs/txtwriter.json")},
	} {
		warnings := s.prints(jobs[0], 0, "1|a|0.50", "2|b|7.00").warnings + s.run(jobs[1]).warnings + s.run(jobs[2]).warnings
		if got := s.read("result/luohw*"); got != "1,true,1.50,x,2024-01-02\n" || warnings != "" {
			t.Errorf("wrote %q and warned %q", got, warnings)
		}
	}
	s.wantRows("writer.duckdb", "SELECT count(*), * FROM addax_tbl GROUP BY ALL", "2000|Addax|19880808|1988-08-08 08:08:08|true|test")
}

func TestSampleJobs(t *testing.T) {
	s := newSite(t)
	const plain, changed = "addax|19890604|1989-06-04 00:00:00|true", "My name is wgzhao|password is |395636127484816|1989-06-04 00:00:00|true|0x74657374|"
	for name, line := range map[string]string{
		"docs/quickstart.json": plain, "samples/job.json": plain + "|0x74657374", "samples/job.yaml": plain + "|0x74657374",
		"docs/udfdemo.json": changed, "samples/transformer_demo.yaml": changed,
	} {
		o := s.tryAs(t.Context(), name, s.corpus("addax-jobs/"+name))
		want := regexp.MustCompile(fmt.Sprintf(`^(%s([5-9]|10)?\n){%d}$`, regexp.QuoteMeta(line), 10-o.Filtered))
		if !want.MatchString(strings.ReplaceAll(o.stdout, "\t", "|")) || o.err != nil || o.warnings != "" {
			t.Errorf("%s printed %q, warned %q and ended with %v", name, o.stdout, o.warnings, o.err)
		}
	}
	s.write("test1.json", `{"id": 1, "name": "n", "age": 2, "score": {"math": 88.50, "english": 90}, "pubdate": "2020-09-05"}`)
	s.prints(s.corpus("addax-jobs/docs/jsonreader.json"), 0, "1|n|2|88.50|90|2020-09-05 00:00:00|constant string")
}

func TestDuckDBCases(t *testing.T) {
	s := newSite(t)
	s.vars["e2e_out_dir"] = s.dir
	const rows = "1,\"a,b\",10,1.50,true\n2,张三,-20,22.00,false\n"
	s.write("in.csv", rows)
	s.sql("e2e.duckdb", "CREATE TABLE e2e_src(id INTEGER PRIMARY KEY, name VARCHAR, qty BIGINT, price DECIMAL(10,2), active BOOLEAN)")
	s.run(s.corpus("addax-jobs/e2e/200_duckdb_appender/job.01.json"))
	s.run(s.corpus("addax-jobs/e2e/200_duckdb_appender/job.02.json"))
	if got := s.read("duckdb_out*"); got != "id,name,qty,price,active\n"+rows {
		t.Errorf("the rows came back as %q", got)
	}

	s.sql("typed.duckdb", s.fixture("typed"))
	cmd := s.command("run", sqltest.Corpus(t, "addax-jobs/e2e/220_duckdb_native_types/job.01.json"), "-p", "-De2e_out_dir="+s.dir)
	cmd.Env = append(cmd.Environ(), "TZ=Asia/Shanghai")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	s.wantExpected("typed_out*", "220_duckdb_native_types")
}

func (s *site) fillSource(db *dbtest.Database, prefix, backslash string) {
	s.vars["e2e_out_dir"], s.vars[prefix+"_jdbc_url"], s.vars[prefix+"_user"], s.vars[prefix+"_password"] = s.dir, db.JDBC(), dbtest.User, dbtest.Password
	db.Exec(s, strings.ReplaceAll(s.fixture("e2e_source"), `\`, backslash))
}

func fromServer(name string, db *dbtest.Database, connection string, parameters ...string) string {
	return plugin(name, append(parameters, fmt.Sprintf(`"username": %q, "password": %q, "connection": {"jdbcUrl": %q, %s}`, dbtest.User, dbtest.Password, db.JDBC(), connection))...)
}

func TestPostgreSQL(t *testing.T) {
	s := newSite(t)
	db := dbtest.Postgres(t)
	db.Exec(t, s.fixture("postgres_source"))
	reader := fromServer("postgresqlreader", db, `"table": ["addax_tbl"]`, `"column": ["N", "user"], "where": "ok OR n < 1", "splitPk": "n"`)
	s.prints(withSetting(`"speed": {"channel": 2}`, jobOf(reader, toStdout)), 0, "NaN|b", "0.10|c")
	s.wantCounts(s.run(jobOf(reader, intoT(`"ddl": "CREATE TABLE t(n DECIMAL(3,1), u TEXT)"`))), 2, 1)
	s.prints(jobOf(fromServer("postgresqlreader", db, `"querySql": ["SELECT current_setting('application_name'), count(*) FROM addax_tbl;"]`,
		`"session": ["SET application_name = 'mine'"], "preSql": ["INSERT INTO addax_tbl SELECT * FROM addax_tbl WHERE ok"]`), toStdout), 0, "mine|4")
	db.Exec(t, "DELETE FROM addax_tbl WHERE ok")
	if script := s.explain(jobOf(reader, toStdout)); strings.Contains(script, dbtest.Password) || !strings.Contains(script, "sql_query(") {
		t.Error(script)
	}
	// The server ends the connection in mid-scan.
	s.fails(jobOf(fromServer("postgresqlreader", db, `"querySql": ["SELECT 1, (i = 50000 AND pg_terminate_backend(pg_backend_pid()))::text FROM generate_series(1, 999999) i"]`),
		intoT(`"preSql": ["DELETE FROM t"]`)), "sql_query")
	s.wantRows("out.db", "FROM t", "0.1|c")

	s.prints(s.corpus("addax-jobs/docs/pgreader.json", "jdbc:postgresql://127.0.0.1:5432/pgtest", db.JDBC(),
		`"username": "pgtest"`, `"username": "`+dbtest.User+`"`, "pgtest", dbtest.Password), 0,
		"a|12345678901234567890123.1234567890123456789012|NULL|NULL|[1,2]", "c|0.10|false|NULL|NULL")
	s.fillSource(db, "postgres", `\`)
	s.run(s.corpus("addax-jobs/e2e/120_postgresql2txt_sql/job.json"))
	s.wantExpected("load*.sql", "120_postgresql2txt_sql")
}

func TestMySQL(t *testing.T) {
	s := newSite(t)
	db := dbtest.MySQL(t)
	db.Exec(t, "SET sql_mode = ''; CREATE TABLE d(`key` BIGINT UNSIGNED, day DATE, at DATETIME(3), stamp TIMESTAMP NULL);"+
		"INSERT INTO d VALUES (18446744073709551615, '1988-06-15', '2024-01-02 03:04:05.120', NULL), (2, '0000-00-00', NULL, NULL)")
	o := s.prints(jobOf(fromServer("mysqlreader", db, `"table": ["d"]`, `"column": ["key", "day", "at", "stamp"]`), toStdout), 1, "18446744073709551615|1988-06-15|2024-01-02 03:04:05.12|NULL")
	sqltest.Contains(t, o.warnings, `the column "day" cannot hold the value as DATE: "0000-00-00"`)

	s.fillSource(db, "mysql", `\\`)
	s.run(s.corpus("addax-jobs/e2e/060_mysql2txt_csv/job.json"))
	s.wantExpected("e2e_src*", "060_mysql2txt_csv")
}

func TestSQLite(t *testing.T) {
	s := newSite(t)
	db, err := sql.Open("sqlite3", filepath.Join(s.dir, "test.sqlite3"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if _, err := db.Exec("CREATE TABLE test(id INTEGER, name TEXT, pay REAL, b BLOB); INSERT INTO test VALUES (1, 'a', 12.13, x'00'), ('n/a', 'b', 1, NULL)"); err != nil {
		t.Fatal(err)
	}
	s.prints(jobOf(plugin("sqlitereader", `"column": ["*"], "connection": {"jdbcUrl": "jdbc:sqlite:${dir}/test.sqlite3", "table": ["test"]}`), toStdout), 1, "1|a|12.13|0x00")
	if _, err := db.Exec("DELETE FROM test WHERE name = 'b'"); err != nil {
		t.Fatal(err)
	}
	s.prints(s.corpus("addax-jobs/docs/sqlitereader.json"), 0, "1|a|12.13|0x00")
}

func TestMongoSamples(t *testing.T) {
	s := newSite(t)
	server, _ := s.mongo("")
	server.Run(t, "my_database", `{"createUser": "my_user", "pwd": "password123", "roles": ["readWrite"]}`)
	s.wantCounts(s.run(s.corpus("addax-jobs/docs/mongowriter.json", "127.0.0.1:27017", server.Address())), 10, 0)
	s.prints(s.corpus("addax-jobs/docs/mongoreader.json", "127.0.0.1:27017", server.Address(), "tag_per_data", "my_database", "tag_data", "addax_writer",
		`"username": ""`, `"username": "`+mongotest.User+`"`, `"password": ""`, `"password": "`+mongotest.Password+`"`), 0,
		repeat(10, `unique_id|sid|user_id|auction_id|content_type|pool_type|["a1","a2","a3"]|NULL|2020-09-06|["tag1","tag2","tag3"]|property|1984|1900|75`)...)
}
