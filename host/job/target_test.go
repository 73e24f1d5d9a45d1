package job_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func fromTarget(query string) string {
	return strings.Replace(fromQuery(query), "jdbc:duckdb:", "jdbc:duckdb:${dir}/out.db", 1)
}

func TestEveryStatementOnTheTargetIsInTheTransaction(t *testing.T) {
	s := newSite(t)
	s.sql("out.db", "CREATE TABLE t(n TINYINT); INSERT INTO t VALUES (1)")
	for _, text := range []string{
		jobOf(fromTarget("DELETE FROM t; COMMIT; SELECT 300"), intoT()),
		jobOf(fromQuery("SELECT 300"), intoT(`"session": ["DELETE FROM t; COMMIT"]`)),
	} {
		s.fails(withSetting(`"errorLimit": {"record": 0}`, text), "1 row is dirty")
		s.wantRows("out.db", "FROM t", "1")
	}
	s.run(jobOf(fromTarget("LOAD json; SET threads = 1; SELECT n + 1 FROM t; DELETE FROM t"), intoT(`"session": ["SET memory_limit = '1GB'"]`)))
	s.wantRows("out.db", "FROM t", "2")
}

func TestTheTargetsCollationJudges(t *testing.T) {
	s := newSite(t)
	caseless := fromQuery("SELECT k COLLATE nocase FROM (VALUES ('a'), ('A')) v(k)")
	for _, c := range []struct{ column, reader, mode, want string }{
		{"PRIMARY KEY", caseless, "replace", "2"},
		{"UNIQUE", caseless, "insert", "2"},
		{"CHECK (k <> 'a')", caseless, "insert", "1"},
		{"COLLATE nocase CHECK (k = 'a')", fromQuery("VALUES ('a'), ('A')"), "insert", "2"},
	} {
		s.sql("out.db", "CREATE OR REPLACE TABLE t(k VARCHAR "+c.column+")")
		s.run(jobOf(c.reader, intoT(`"writeMode": "`+c.mode+`"`)))
		s.wantRows("out.db", "SELECT count(*) FROM t", c.want)
	}
}

func TestTheLastRowWinsWhereOrderIsOff(t *testing.T) {
	s := newSite(t)
	s.sql("out.db", "CREATE TABLE source AS SELECT i % 5000 AS id, i FROM range(400000) r(i); CREATE TABLE t(id INT PRIMARY KEY, i INT)")
	s.run(jobOf(fromTarget("SET threads = 4; SET preserve_insertion_order = false; FROM source"), intoT(`"writeMode": "replace"`)))
	s.wantRows("out.db", "SELECT count(*), min(i) FROM t", "5000|395000")
}

func TestATargetWithSparksColumnNames(t *testing.T) {
	s := newSite(t)
	s.sql("out.db", "CREATE TABLE t(_c0 INT PRIMARY KEY CHECK (_c0 > 5), _c1 INT, _reason INT)")
	s.wantCounts(s.run(jobOf(fromQuery("VALUES (1, 9), (9, 3), (2, 9)"), intoT(`"column": ["_c1", "_c0"]`))), 3, 2)
	s.wantRows("out.db", "FROM t", "9|1|NULL")
}

func TestRejectsMustNotBeAFolder(t *testing.T) {
	s := newSite(t)
	s.sql("out.db", "CREATE TABLE t(n TINYINT)")
	s.rejects = s.dir
	s.fails(jobOf(fromQuery("VALUES (1), (300)"), intoT()), "directory")
	s.wantRows("out.db", "SELECT count(*) FROM t", "0")
}

func TestAJobThatLosesTheRaceForANewFileLeavesIt(t *testing.T) {
	s := newSite(t)
	s.write("job.json", strings.ReplaceAll(jobOf(fromQuery("SELECT 1"), intoT(`"ddl": "CREATE TABLE t(n INT)"`)), "${dir}", s.dir))
	for range 3 {
		rivals := []*exec.Cmd{s.command("run", "job.json"), s.command("run", "job.json")}
		for _, rival := range rivals {
			if err := rival.Start(); err != nil {
				t.Fatal(err)
			}
		}
		var want []string
		for _, rival := range rivals {
			if rival.Wait() == nil {
				want = append(want, "1")
			}
		}
		if want != nil {
			s.wantRows("out.db", "FROM t", want...)
		}
		if err := os.RemoveAll(s.path("out.db")); err != nil {
			t.Fatal(err)
		}
	}
}
