package intent

import "testing"

func TestReliance(t *testing.T) {
	for want, statements := range map[string][]string{
		"rows": {
			"FROM t WHERE k = 5", "SELECT n * 2, upper(s) FROM t WHERE t.k IN (1, -2) AND (s = 'a.b' OR NOT flag) ORDER BY lower(s)",
			"FROM t WHERE k = ?::UUID", "FROM t WHERE text = 'a'", "FROM t SELECT k::BIGINT WHERE k BETWEEN 1 AND 2 LIMIT 3", "SELECT DISTINCT k FROM t WHERE k = 1",
			"FROM t ORDER BY at DESC LIMIT 5", "SELECT max(at) FROM t",
		},
		"keys": {"FROM t JOIN u ON t.k = u.k WHERE n = 1", "SELECT max(n) FROM t JOIN 'keys/*.csv' USING (k)"},
		"columns": {
			"FROM t", "CREATE TABLE u AS SELECT sum(n * 2) FROM t WHERE at > now() - INTERVAL 1 DAY", "CREATE TABLE v AS FROM t JOIN u USING (k)",
			"COPY (FROM t WHERE flag) TO 'a.csv'",
		},
		"types": {
			"FROM t WHERE k = getvariable('k')", "FROM t WHERE k BETWEEN 1 AND 4.5::VARCHAR", "FROM t WHERE k = '4' || '.' || '5'",
			"DESCRIBE t", "FROM t LIMIT 0", "FROM t WHERE false", "FROM t WHERE 1 = 0", "SELECT typeof(k) FROM t", "FROM t WHERE k = ' 4.5'", "FROM t WHERE k = '45e-1'",
			"FROM t WHERE k = 1 AND (n * 2 = 9)", "FROM t WHERE (n) % 1 > 0", "FROM t WHERE k BETWEEN 1 AND 2 AND round(n) = 5", "FROM t WHERE n::INT = 5",
			"SELECT n * 2 m FROM t WHERE m = 9", "SELECT m: n * 2 FROM t WHERE m = 9", "WITH u(m) AS (SELECT n * 2 FROM t) FROM u WHERE m = 9",
			"FROM t JOIN u ON t.k = u.k JOIN v ON n * 2 = 9", "SELECT count(*) FILTER (WHERE n % 1 > 0) FROM t",
		},
	} {
		for _, text := range statements {
			got := "columns"
			if s := Parse(text); s.TurnsOnTypes() {
				got = "types"
			} else if s.LooksUp() {
				got = "rows"
			} else if s.Joins() {
				got = "keys"
			}
			if got != want {
				t.Errorf("%s relies on %s, want %s", text, got, want)
			}
		}
	}
}
