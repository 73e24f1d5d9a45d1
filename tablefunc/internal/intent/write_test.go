package intent_test

import (
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/tablefunc/internal/intent"
)

func TestWritesAreRecognised(t *testing.T) {
	for text, want := range map[string]string{
		`insert or ignore into a."b.c" values (1)`:                   "INSERT INTO a|b.c",
		`WITH update AS (SELECT 1) INSERT INTO t FROM update`:        "INSERT INTO t",
		`EXPLAIN (FORMAT json) /* c */ DELETE FROM a.b.c`:            "DELETE FROM a|b|c",
		`PREPARE p AS TRUNCATE TABLE a.t`:                            "TRUNCATE a|t",
		`CREATE UNIQUE INDEX IF NOT EXISTS i ON a.t (n)`:             "CREATE INDEX a|t",
		`CREATE OR REPLACE TABLE a.t AS FROM u`:                      "CREATE TABLE a|t",
		`DROP TABLE IF EXISTS a.t`:                                   "DROP TABLE a|t",
		`COPY a.t (n, m) FROM 'f.csv'`:                               "COPY a|t",
		`COPY a.t TO 'f.csv'`:                                        "",
		`COPY FROM DATABASE a TO b`:                                  "",
		`CREATE OR REPLACE TEMP TABLE t AS FROM u`:                   "",
		`CREATE MACRO a.m() AS 1`:                                    "",
		`WITH a AS (SELECT 1) SELECT 'INSERT INTO a.t' AS update`:    "",
		`WITH a AS (SELECT 1) SELECT count(*) delete FROM crm.t`:     "",
		`WITH a AS (SELECT 1) FROM (SELECT 1) update JOIN b ON true`: "",
	} {
		got := ""
		if w := intent.Parse(text).Write(); w != nil {
			got = w.Verb + " " + strings.Join(w.Name, "|")
		}
		if got != want {
			t.Errorf("%s is read as %q, not %q", text, got, want)
		}
		// It is asked before DuckDB has found the syntax errors, and must not panic.
		for end := range len(text) {
			intent.Parse(text[:end]).Write()
		}
	}
}
