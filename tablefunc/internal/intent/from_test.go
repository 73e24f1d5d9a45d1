package intent

import (
	"testing"

	"github.com/gadwall-db/gadwall/internal/each"
)

func TestItemsKeepTheirNames(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"FROM 'd/a.b.csv', 'd/*.csv' JOIN s.t USING (a, b), read_csv(?) AS r": `FROM X AS "a", X AS "d/*.csv" JOIN X AS "t" USING (a, b), X AS r`,
		"SELECT a, b FROM (t u JOIN v: w ON [a, b] = c), f(1) ORDER BY a, b":  `SELECT a, b FROM (X u JOIN v: X ON [a, b] = c), X AS "f" ORDER BY a, b`,
		"CREATE TABLE a AS FROM t SELECT a IS DISTINCT FROM b, c":             `CREATE TABLE a AS FROM X AS "t" SELECT a IS DISTINCT FROM b, c`,
		"FROM (WITH a AS (FROM t), b AS (SELECT 1, c) VALUES (d, e))":         `FROM (WITH a AS (FROM X AS "t"), b AS (SELECT 1, c) VALUES (d, e))`,
		"DELETE FROM t USING u WHERE a":                                       `DELETE FROM t USING X AS "u" WHERE a`,
		"COPY t TO 'a.csv'":                                                   "COPY X TO 'a.csv'",
		"COPY t FROM 'a.csv'":                                                 "COPY t FROM 'a.csv'",
		"FROM f(1) WITH ORDINALITY":                                           "FROM f(1) WITH ORDINALITY",
	} {
		s := Parse(text)
		if got := s.With(each.Map(s.Items(), func(item Item) Edit { return item.Becomes("X") })...).Text; got != want {
			t.Errorf("%s\nbecame %s", text, got)
		}
	}
}

func TestItemsThatNameAColumn(t *testing.T) {
	t.Parallel()
	for _, item := range Parse("SELECT (FROM yes), 1 + (SELECT (FROM yes) AS a), f((FROM no)) AS b FROM no WHERE a IN (FROM no)").Items() {
		if item.NamesColumn != (item.SQL == "yes") {
			t.Errorf("%+v", item)
		}
	}
}
