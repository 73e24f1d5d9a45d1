package outline

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/internal/dialect"
)

var dialects = []*dialect.Dialect{dialect.Standard, dialect.Postgres, dialect.MySQL, dialect.SQLite, dialect.DuckDB}

var tableCases = []struct {
	flavor      *dialect.Dialect
	query, want string
}{
	{dialect.Postgres, `SELECT * FROM a, s.B x JOIN "C d" USING (id) LEFT JOIN a a2 ON a2.from = x.join`, "a s.b C d"},
	{dialect.Postgres, `WITH c AS (SELECT * FROM a), d(x) AS MATERIALIZED (TABLE c) SELECT * FROM d, public.c`, "a public.c"},
	{dialect.Postgres, `WITH a AS (SELECT * FROM a WHERE x) SELECT * FROM a`, "a"},
	{dialect.Postgres, `WITH x AS (SELECT * FROM y), y AS (SELECT 1) SELECT * FROM x, y`, "y"},
	{dialect.Postgres, `SELECT * FROM (WITH b AS (SELECT 1) SELECT * FROM b) q, b`, "b"},
	{dialect.Postgres, `WITH "B" AS (SELECT 1) SELECT * FROM B, "B"`, "b"},
	{dialect.Postgres, `WITH RECURSIVE r AS (SELECT * FROM a UNION ALL SELECT * FROM r JOIN b ON true) SEARCH DEPTH FIRST BY i, j SET o
		CYCLE i, j SET seen USING path, s AS (TABLE c) SELECT * FROM r, s`, "a b c"},
	{dialect.Postgres, `SELECT (SELECT max(x) FROM a), coalesce((SELECT 1 FROM b), 2) FROM c JOIN d ON x IN (SELECT x FROM e)
		WHERE EXISTS (SELECT FROM f) GROUP BY x, y HAVING x > ALL (SELECT x FROM g) ORDER BY (SELECT 1 FROM h), z`, "a b c d e f g h"},
	{dialect.Postgres, `SELECT extract(year FROM d), substring(s FROM 1 FOR 2), trim(FROM s), x IS DISTINCT FROM y FROM a WHERE x IS NOT DISTINCT FROM z`, "a"},
	{dialect.Postgres, `SELECT 'FROM x', E'\' FROM y', $q$ FROM z $q$ /* FROM /* u */ v */ FROM a -- , w`, "a"},
	{dialect.Postgres, `SELECT * FROM generate_series(1, (SELECT 2 FROM a)) g, LATERAL (SELECT * FROM ONLY b) l, ROWS FROM (f(1)), (VALUES (1)) v`, "a b"},
	{dialect.Postgres, `((SELECT 1 FROM a) UNION (SELECT 1 FROM b)) EXCEPT SELECT 1 FROM (c JOIN (d CROSS JOIN e) ON x = ANY (ARRAY[p, q]))`, "a b c d e"},
	{dialect.Postgres, `SELECT sum(x) OVER w FROM a WINDOW w AS (), v AS () FOR UPDATE OF a, b;`, "a"},
	{dialect.Postgres, `INSERT INTO t (x, y) SELECT x, y FROM a ON CONFLICT (x) DO UPDATE SET x = 1, y = 2`, "a"},
	{dialect.MySQL, "SELECT \"FROM x\", 'it\\'s FROM y' FROM `my db`.`a``b` USE INDEX FOR JOIN (i) STRAIGHT_JOIN c FORCE INDEX FOR ORDER BY (i, j), C # , z\n LIMIT 1, 2", "my db.a`b c C"},
	{dialect.MySQL, "SELECT 1--1, (SELECT 2 FROM DUAL) FROM 2024_sales PARTITION (p0, p1)", "2024_sales"},
	{dialect.SQLite, `WITH r AS (SELECT 1 UNION SELECT * FROM R) SELECT * FROM r, [a b], A, a INDEXED BY i WHERE x IN c`, "a b A c"},
	{dialect.DuckDB, `FROM a POSITIONAL JOIN b SEMI JOIN (FROM c) USING (x) SELECT {'k': (FROM d)}`, "d a b c"},
	{dialect.Standard, `SELECT TOP 3 * FROM [dbo].[a] WITH (NOLOCK) CROSS APPLY (SELECT * FROM b) x`, "dbo.a b"},
}

func TestTables(t *testing.T) {
	for _, c := range tableCases {
		s, err := Parse(c.query, c.flavor)
		if err != nil {
			t.Fatal(c.query, err)
		}
		var names []string
		for _, name := range s.Tables() {
			names = append(names, strings.Join(name, "."))
		}
		if got := strings.Join(names, " "); got != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.query, got, c.want)
		}
	}
}

func columnsOf(name Name) []Column {
	if table := strings.Join(name, "."); table != "unknown" {
		return []Column{{"id", true}, {table + "n", true}, {table + "x", false}}
	}
	return nil
}

func TestNotNull(t *testing.T) {
	// want has the result's columns, with a ! after those that are NOT NULL.
	for _, c := range []struct {
		flavor      *dialect.Dialect
		query, want string
	}{
		{dialect.Postgres, `SELECT * FROM a`, "id! an! ax"},
		{dialect.Postgres, `SELECT DISTINCT ON (ax) AN AS p, t.id q, an + 1, ax, NULL AS an FROM a t`, "p! q! ?column? ax an"},
		{dialect.Postgres, `SELECT a.id, b.id, bn FROM a LEFT OUTER JOIN b ON true`, "id! id bn"},
		{dialect.Postgres, `SELECT an, bn, cn, dn FROM d, a JOIN b ON true RIGHT JOIN c ON true`, "an bn cn! dn!"},
		{dialect.SQLite, `SELECT an, cn, dn FROM d, a RIGHT JOIN c ON true`, "an cn! dn"},
		{dialect.Postgres, `SELECT an, bn FROM a FULL JOIN b ON true`, "an bn"},
		{dialect.Postgres, `SELECT x.an, y.an FROM a x LEFT JOIN a y ON true`, "an! an"},
		{dialect.Postgres, `SELECT an, bn, cn FROM a LEFT JOIN (b JOIN c ON true) ON true`, "an! bn cn"},
		{dialect.Postgres, `SELECT an, bn, cn FROM a LEFT JOIN b JOIN c ON true ON true`, "an! bn cn"},
		{dialect.Postgres, `SELECT * FROM (SELECT ax, id FROM a) l LEFT JOIN b USING (id)`, "id! ax bn bx"},
		{dialect.SQLite, `SELECT * FROM (SELECT ax, id FROM a) NATURAL LEFT JOIN b`, "ax id! bn bx"},
		{dialect.Postgres, `WITH j(p, q) AS (SELECT an, bn FROM a LEFT JOIN b ON true) SELECT q, p FROM j`, "q p!"},
		{dialect.Postgres, `SELECT an, id FROM a UNION ALL SELECT bx, id FROM b`, "an id!"},
		{dialect.Postgres, `SELECT an FROM a WHERE id IN (SELECT id FROM b LEFT JOIN c USING (id))`, "an!"},
		{dialect.Postgres, `SELECT an FROM a GROUP BY an`, "an!"},
		{dialect.Postgres, `SELECT an FROM a GROUP BY ROLLUP (an)`, "an"},
		{dialect.Postgres, `SELECT (SELECT an FROM a)`, "an"},
		{dialect.Postgres, `SELECT * FROM unknown, a`, "u v id! an! ax"},
		{dialect.Postgres, `SELECT u.*, a.id FROM unknown u, a`, "id v id"},
		{dialect.SQLite, `SELECT an, 1 + max(ax) FROM a`, "an m"},
		{dialect.SQLite, `SELECT an, jsonb_group_array(ax) FROM a`, "an m"},
		{dialect.SQLite, `SELECT an, sum(ax) OVER () FROM a`, "an! m"},
		{dialect.SQLite, `SELECT an, sum(max(ax)) OVER () FROM a`, "an m"},
		{dialect.DuckDB, `SELECT * REPLACE (NULL AS an) FROM a`, "id an ax"},
	} {
		s, err := Parse(c.query, c.flavor)
		if err != nil {
			t.Fatal(c.query, err)
		}
		got := strings.Fields(strings.ReplaceAll(c.want, "!", ""))
		for i, notNull := range s.NotNull(slices.Clone(got), columnsOf) {
			if notNull {
				got[i] += "!"
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.query, got, c.want)
		}
	}
}

func TestWithoutRows(t *testing.T) {
	s, err := Parse("WITH c AS (SELECT 1) SELECT (SELECT 2) FROM c, (WITH d AS (TABLE t) TABLE d) e", dialect.MySQL)
	const want = "WITH c AS ((SELECT 1!) (SELECT (SELECT 2) FROM c, (WITH d AS ((TABLE t!) (TABLE d!) e!"
	if err != nil {
		t.Fatal(err)
	}
	if got := strings.ReplaceAll(s.WithoutRows(), "\n) LIMIT 0", "!"); got != want {
		t.Errorf(" got %s\nwant %s", got, want)
	}
}

func TestParse(t *testing.T) {
	if s, err := Parse("SELECT ';' ;; -- done", dialect.Postgres); err != nil || s.Text != "SELECT ';' " {
		t.Errorf("got %+v, %v", s, err)
	}
	for query, want := range map[string]string{
		"SELECT 1; SELECT 2": "more than one statement", " -- nothing": "empty", "SELECT 1) x (": "closes nothing",
		strings.Repeat("(", 2000): "deep", "SELECT 1\x00": "NUL",
	} {
		if _, err := Parse(query, dialect.Postgres); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %v, want %q", query, err, want)
		}
	}
	for text, want := range map[string][]string{
		`s.t`: {"s", "t"}, `"a.b"."c""d"`: {"a.b", `c"d`}, "`t`": {"t"}, `Order Lines`: {"Order Lines"},
		`t; DROP TABLE u`: {"t; DROP TABLE u"}, `t--x`: {"t--x"}, `2024.t`: {"2024", "t"}, `s.2024`: {"s", "2024"}, `../x`: {"../x"}, ``: {""},
	} {
		if got := ParseName(text); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func FuzzOutline(f *testing.F) {
	for _, c := range tableCases {
		f.Add(c.query, uint8(slices.Index(dialects, c.flavor)))
	}
	f.Fuzz(func(t *testing.T, query string, flavor uint8) {
		if len(ParseName(query)) == 0 {
			t.Error("a name has no parts")
		}
		s, err := Parse(query, dialects[int(flavor)%len(dialects)])
		if err != nil {
			return
		}
		again, err := Parse(s.Text, s.flavor)
		if err != nil || fmt.Sprint(again.Tables()) != fmt.Sprint(s.Tables()) || again.IsQuery() != s.IsQuery() {
			t.Errorf("its own text %q reads differently: %v", s.Text, err)
		}
		s.NotNull([]string{"id", "an"}, columnsOf)
		s.WithoutRows()
	})
}
