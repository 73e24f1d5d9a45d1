package sqldb_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
)

var awkwardTexts = []string{"", "a", "A", "a ", "ab", "B", "/api/x", "/api0", "é", "e", "É", "z", "ß", "ss", "中", "😀", "it's", `\`, `\' OR 1=1 --`, "%", "1", "01", "\x7f"}

// A whereColumn has a type in each product, and values that are also the constants.
type whereColumn struct {
	name   string
	types  [4]string // in the order of products
	values []string
}

func whereColumns() []whereColumn {
	var texts []string
	for _, text := range awkwardTexts {
		texts = append(texts, sqltext.String(text))
	}
	return []whereColumn{
		{"i", [4]string{"bigint", "bigint", "integer", "bigint"}, []string{"-1", "0", "24", "9007199254740992", "9007199254740993"}},
		{"y", [4]string{"smallint", "year", "int", "smallint"}, []string{"24", "1999", "2024"}},
		{"n", [4]string{"numeric(22,2)", "decimal(22,2)", "decimal(22,2)", "decimal(22,2)"}, []string{"-0.01", "19.99", "9007199254740993.00"}},
		{"f", [4]string{"real", "float(5,2)", "real", "float"}, []string{"-1.5", "0", "0.1", "0.3"}},
		{"b", [4]string{"boolean", "boolean", "boolean", "boolean"}, []string{"true", "false"}},
		{"d", [4]string{"date", "date", "date", "date"}, []string{"'0001-01-01'", "'2024-02-29'", "'9999-12-31'"}},
		{"t", [4]string{"time", "time(6)", "time", "time"}, []string{"'00:00:00'", "'12:00:00.000001'"}},
		{"z", [4]string{"timestamptz", "timestamp(6) null", "timestamptz", "timestamptz"}, []string{"'2024-01-01 00:00:00+02:00'", "'2024-01-01 00:00:00.000001+00:00'"}},
		{"s", [4]string{"text collate loose", "varchar(20) collate utf8mb4_unicode_ci", "text collate nocase", "text collate nocase"}, texts},
		{"l", [4]string{`text collate "en-x-icu"`, "varchar(20) character set latin1", "text collate rtrim", "text"}, texts},
		{"c", [4]string{"char(15)", "char(15)", "char(15)", "text"}, texts},
	}
}

func randomCondition(random *rand.Rand, columns []whereColumn, depth int) string {
	if depth > 0 && random.IntN(3) == 0 {
		return "(" + randomCondition(random, columns, depth-1) + pick(random, " AND ", " OR ") + randomCondition(random, columns, depth-1) + ")"
	}
	c := pick(random, columns...)
	value := func() string { return pick(random, c.values...) }
	switch kind := random.IntN(10); {
	case kind == 0:
		return c.name + pick(random, " IS NULL", " IS NOT NULL")
	case kind == 1:
		return fmt.Sprintf("%s %s (%s, %s)", c.name, pick(random, "IN", "NOT IN"), value(), value())
	case kind == 2:
		return fmt.Sprintf("%s %s %s AND %s", c.name, pick(random, "BETWEEN", "NOT BETWEEN"), value(), value())
	case kind <= 4 && len(c.values) == len(awkwardTexts):
		return c.name + " ^@ " + value()
	}
	return c.name + pick(random, " = ", " <> ", " < ", " <= ", " > ", " >= ") + value()
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func TestConditionsGiveTheRowsOfALocalCopy(t *testing.T) {
	each(t, products, func(t *testing.T, r *remote) {
		const seed = 5
		random, columns := rand.New(rand.NewPCG(seed, 0)), whereColumns()
		if r.product == "postgres" {
			r.run(t, "CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false)")
		}
		var declared, rows []string
		for _, c := range columns {
			declared = append(declared, c.name+" "+c.types[slices.Index(products, r.product)])
		}
		for id := range 2 * len(awkwardTexts) {
			row := []string{fmt.Sprint(id)}
			for _, c := range columns {
				row = append(row, append(slices.Clone(c.values), "NULL")[id%(len(c.values)+1)])
			}
			rows = append(rows, "("+strings.Join(row, ", ")+")")
		}
		r.run(t, fmt.Sprintf("CREATE TABLE t (id int, %s); INSERT INTO t VALUES %s; CREATE INDEX s ON t (s); CREATE INDEX z ON t (z)",
			strings.Join(declared, ", "), strings.Join(rows, ", ")))
		if r.product == "sqlite" {
			r.run(t, "INSERT INTO t (id, s, f) VALUES (-1, x'61', '-inf'), (-2, NULL, '-Infinity'), (-3, NULL, 'inf'), (-4, NULL, 'NaN')")
		}
		r.Exec(t, "CREATE TABLE copy AS FROM "+r.scan("t"))

		conditions := []string{
			"l LIKE '/api/%'", "s = 'a'", "s <> 'a'", "s > 'B'", "l = '中'", "s = 'a' || chr(0)", "y > 24", "f < 'nan'", "d < 'infinity'",
			"d > '0044-03-15 (BC)'", "z > '1900-01-01'", "z < '9999-01-01'", "t < '24:00:00'", "i > 0 AND i < 9007199254740993",
			"f < 0", "f <= -1.5", "f > 0", "f <> 0", "f < 0 OR i = 24",
			"id IN (" + strings.Repeat("1, 2, ", 600) + "3)",
		}
		for i, text := range columns[len(columns)-1].values { // which from the second time on are lookups
			conditions = append(conditions, []string{"s", "l", "c"}[i%3]+" = "+text)
		}
		for range 45 {
			conditions = append(conditions, randomCondition(random, columns, 2))
		}
		pushed := 0
		for _, where := range conditions {
			r.Want(t, fmt.Sprintf("SELECT id FROM %s WHERE %s ORDER BY id -- seed %d", r.scan("t"), where, seed),
				r.Rows(t, "SELECT id FROM copy WHERE "+where+" ORDER BY id")...)
			if strings.Contains(r.sent(), "WHERE") {
				pushed++
			}
		}
		if pushed < len(conditions)/4 {
			t.Errorf("only %d of %d conditions reached the database", pushed, len(conditions))
		}
	})
}

func TestOnlyWhatIsUsedIsFetched(t *testing.T) {
	each(t, products, func(t *testing.T, r *remote) {
		r.run(t, `CREATE TABLE "a""b`+"`"+`c" ("select" int, "x"" y" varchar(20), unused int); INSERT INTO "a""b`+"`"+`c" VALUES (1, 'p''q', 3), (2, 'r', 4)`)
		r.Want(t, `SELECT "select" FROM `+r.scan("a\"b`c")+` WHERE "x"" y" = 'p''q' AND "select" < 2`, "1")
		sent := r.sent()
		if sqltest.Contains(t, sent, "< 2", " IN ("); strings.Contains(sent, "unused") || strings.Contains(sent, "p'") {
			t.Error(sent)
		}
	})
}
