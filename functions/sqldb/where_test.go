package sqldb_test

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/internal/testkit/shapes"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
)

var awkwardTexts = []string{"", "a", "A", "a ", "a\t", "ab", "B", "/api/x", "/api0", "é", "e", "É", "z", "ß", "ss", "中", "€", "😀", "it's", `\`, `\' OR 1=1 --`, "%", "1", "01", "\x7f"}

// A whereColumn has a type in each product, or none, and values that are also the constants.
type whereColumn struct {
	name   string
	types  [4]string // in the order of products
	values []string
}

func whereColumns(product string) []whereColumn {
	var texts []string
	for _, text := range awkwardTexts {
		texts = append(texts, sqltext.String(text))
	}
	floats, days := []string{"-1.5", "0", "'-0.0'", "0.1", "0.3", "16777217"}, []string{"'0001-01-01'", "'2024-02-29'", "'2024-03-01'", "'9999-12-31'"}
	blobs := []string{"''", `'\x00'`, `'\x61'`, `'\x6100'`, `'\xff'`}
	if product != "mysql" {
		floats, days = append(floats, "'NaN'", "'inf'", "'-inf'"), append(days, "'infinity'", "'-infinity'")
	} else {
		blobs = []string{"X''", "X'00'", "X'61'", "X'6100'", "X'ff'"}
	}
	long := strings.Repeat("x", 1100)
	return []whereColumn{
		{"i", [4]string{"bigint", "bigint", "integer", "bigint"}, []string{"-1", "0", "24", "9007199254740992", "9007199254740993", "9223372036854775807"}},
		{"u", [4]string{"", "bigint unsigned", "", "ubigint"}, []string{"0", "7", "9223372036854775808", "18446744073709551615"}},
		{"y", [4]string{"smallint", "year", "int", "smallint"}, []string{"24", "1999", "2024"}},
		{"n", [4]string{"numeric(22,2)", "decimal(22,2)", "decimal(22,2)", "decimal(22,2)"}, []string{"-0.01", "19.99", "0.10", "9007199254740993.00"}},
		{"m", [4]string{"numeric", "decimal(9,3)", "decimal(9,3)", ""}, []string{"-0.001", "0.1", "0.100", "0.2", "123456.789"}},
		{"f", [4]string{"real", "float", "real", "float"}, floats},
		{"g", [4]string{"float8", "double", "double", "double"}, floats},
		{"x", [4]string{"", "float(5,2)", "", ""}, floats[:5]},
		{"b", [4]string{"boolean", "boolean", "boolean", "boolean"}, []string{"true", "false"}},
		{"o", [4]string{"oid", "bit(9)", "", ""}, []string{"0", "49", "300"}},
		{"d", [4]string{"date", "date", "date", "date"}, days},
		{"t", [4]string{"time", "time(6)", "time", "time"}, []string{"'00:00:00'", "'12:00:00.000001'"}},
		{"p", [4]string{"timestamp", "datetime", "datetime", "timestamp"}, []string{"'2024-01-01 00:00:00'", "'2024-01-01 00:00:00.5'", "'2024-01-01T01:00:00'", "'2024-01-01 02:00:00'", "'2024-01-01'", "'2999-01-01 00:00:00'"}},
		// The clocks of Berlin and New York show these in another order.
		{"z", [4]string{"timestamptz", "timestamp(6) null", "timestamptz", "timestamptz"}, []string{"'2024-10-27 00:45:00+00:00'", "'2024-10-27 01:15:00+00:00'", "'2024-10-27 01:45:00+00:00'",
			"'2024-11-03 05:45:00+00:00'", "'2024-11-03 06:15:00.000001+00:00'", "'2024-11-03 06:45:00+00:00'"}},
		{"s", [4]string{"text collate loose", "varchar(20) collate utf8mb4_unicode_ci", "text collate nocase", "text collate nocase"}, texts},
		{"l", [4]string{`text collate "en-x-icu"`, "varchar(20) character set latin1", "text collate rtrim", "text"}, texts},
		{"c", [4]string{"char(15)", "char(15)", "char(15)", ""}, texts},
		{"v", [4]string{"varchar(20)", "varchar(20) collate ${BINARY}", "", ""}, texts},
		{"w", [4]string{"citext", "text", "", ""}, []string{"'a'", "'A'", "'B'", "'" + long + "b'", "'" + long + "a'"}},
		{"e", [4]string{"mood", "enum('z', '1', 'a', 'B')", "", "enum('z', '1', 'a', 'B')"}, []string{"'z'", "'1'", "'a'", "'B'"}},
		{"k", [4]string{"uuid", "", "uuid", "uuid"}, []string{"'00000000-0000-0000-0000-000000000001'", "'7fffffff-0000-0000-0000-000000000000'", "'f0000000-0000-0000-0000-000000000000'"}},
		{"r", [4]string{"bytea", "varbinary(9)", "", ""}, blobs},
	}
}

// fillAwkward makes the table t, with an index on most columns, and returns those.
func (r *remote) fillAwkward(t *testing.T) (columns []shapes.Column) {
	binary := "utf8mb4_0900_bin"
	switch {
	case r.product == "postgres":
		r.run(t, `CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false);
			CREATE EXTENSION citext; CREATE TYPE mood AS ENUM ('z', '1', 'a', 'B')`)
	case r.product == "mysql" && r.number(t, "SELECT version() LIKE '%MariaDB%'") == 1:
		binary = "utf8mb4_nopad_bin"
	}
	declared, rows := []string{"id int PRIMARY KEY"}, make([]string, 3*len(awkwardTexts))
	var indexes string
	for i, c := range whereColumns(r.product) {
		typ := strings.ReplaceAll(c.types[slices.Index(products, r.product)], "${BINARY}", binary)
		if typ == "" {
			continue
		}
		declared, columns = append(declared, c.name+" "+typ), append(columns, shapes.Column{Name: c.name, Values: c.values})
		for id := range rows {
			value := append(slices.Clone(c.values), "NULL")[(id+id/(i+3))%(len(c.values)+1)]
			if r.product == "mysql" { // MariaDB takes no offset
				value = strings.Replace(value, "+00:00", "", 1)
			}
			rows[id] += ", " + value
		}
		if c.name != "w" && c.name != "l" && r.product != "duckdb" {
			indexes += fmt.Sprintf(", INDEX (%s)", c.name)
		}
	}
	for id := range rows {
		rows[id] = fmt.Sprintf("(%d%s)", id, rows[id])
	}
	create := "CREATE TABLE t (" + strings.Join(declared, ", ")
	if r.product == "mysql" {
		create += indexes + ");"
	} else {
		create += ");"
		for index := range strings.SplitSeq(indexes, ", INDEX ") {
			if index != "" {
				create += fmt.Sprintf("CREATE INDEX by_%s ON t %s;", strings.Trim(index, "()"), index)
			}
		}
	}
	r.run(t, create+"INSERT INTO t VALUES "+strings.Join(rows, ", ")+"; CREATE VIEW seen AS SELECT * FROM t")
	if r.product == "sqlite" {
		r.run(t, `INSERT INTO t (id, s, f, b, p, z) VALUES (100, x'61', '-Infinity', 'true', '2023-12-31 24:00:00', '2024-10-27 03:00:00+02:00'),
			(101, x'7e', '+inf', 'F', '2024-1-1 1:30', '2024-11-03T06:00:00Z'), (102, NULL, 'nan', 't', '12024-01-01 00:00:00', '2024-11-03 06:00:00'),
			(103, NULL, NULL, NULL, '2999-01-01 (BC) 00:00:00', '2024-11-02 23:59:00-15:00')`)
	}
	r.Exec(t, "CREATE TABLE copy AS FROM "+r.scan("t"))
	for i, c := range columns {
		columns[i].Type = r.Rows(t, "SELECT typeof("+c.Name+") FROM copy LIMIT 1")[0]
		if c.Name == "r" {
			columns[i].Values = []string{"''", `'\x00'`, "'a'", `'a\x00'`, `'\xff'`}
		} else if c.Name == "b" && r.product == "mysql" {
			columns[i].Values = []string{"0", "1"}
		}
	}
	return columns
}

// marks are what a statement has in it if a query of that shape has reached the server.
var marks = map[shapes.Shape][]string{
	shapes.Where: {"WHERE"}, shapes.Limit: {"LIMIT"}, shapes.Top: {"LIMIT"}, shapes.Join: {" IN (", " = "}, shapes.Late: {"WHERE"},
	shapes.Extremes: {"MIN(", "MAX(", "bool_", "LIMIT"}, shapes.Totals: {"COUNT(", "MIN(", "MAX(", "bool_", "LIMIT"},
	shapes.Groups: {"GROUP BY"}, shapes.Distinct: {"GROUP BY"},
}

// GADWALL_TEST_SEED and GADWALL_TEST_QUERIES, the number of each shape, make this a longer search.
func TestQueriesGiveTheRowsOfALocalCopy(t *testing.T) {
	setting := func(name string, usual int) int {
		n, _ := strconv.Atoi(os.Getenv(name))
		return cmp.Or(n, usual)
	}
	seed, queries := setting("GADWALL_TEST_SEED", 5), setting("GADWALL_TEST_QUERIES", 6)
	each(t, products, func(t *testing.T, r *remote) {
		// Each kind of server meets other queries.
		g := shapes.New(t, r.DB, uint64(seed*100+len(t.Name())), "id", r.fillAwkward(t))
		for _, shape := range shapes.All {
			pushed := 0
			for i := range queries {
				table := "t"
				if i%6 == 5 {
					table = "seen"
				}
				shapes.Compare(t, r.DB, g.Query(shape)+fmt.Sprint(" -- seed ", seed), r.scan(table), "copy")
				if sent := r.sent(); slices.ContainsFunc(marks[shape], func(mark string) bool { return strings.Contains(sent, mark) }) {
					pushed++
				}
			}
			if t.Logf("%s: %d of %d reached the database", shape, pushed, queries); pushed < queries/4 {
				t.Errorf("%s: that is too few", shape)
			}
		}
	})
}

func TestAwkwardConditionsGiveTheRowsOfALocalCopy(t *testing.T) {
	each(t, products, func(t *testing.T, r *remote) {
		r.fillAwkward(t)
		conditions := []string{
			"l LIKE '/api/%'", "s = 'a'", "s <> 'a'", "s > 'B'", "l = '中'", "l = '€'", "l ^@ chr(127)", "s = 'a' || chr(0)", "y > 24", "f < 'nan'", "d < 'infinity'",
			"d > '0044-03-15 (BC)'", "z > '1900-01-01'", "z < '9999-01-01'", "t < '24:00:00'", "i > 0 AND i < 9007199254740993",
			"f < 0", "f <= -1.5", "f > 0", "f <> 0", "f < 0 OR i = 24", "p >= '2024-01-01 00:00:00.25'", "p <> '2024-01-01 00:00:00.25'",
			"id IN (" + strings.Repeat("1, 2, ", 600) + "3)",
		}
		for _, where := range conditions {
			shapes.Compare(t, r.DB, "SELECT id FROM "+shapes.Table+" WHERE "+where+" ORDER BY id DESC LIMIT 20", r.scan("t"), "copy")
		}
		if r.product == "sqlite" { // whose times are in several spellings
			for _, query := range []string{"SELECT max(%s) FROM t", "SELECT min(%s) FROM t", "SELECT id FROM t ORDER BY %s DESC, id LIMIT 12",
				"SELECT id FROM t ORDER BY %s, id LIMIT 2", "SELECT id FROM t WHERE %s >= '2024-11-03 06:00:00' ORDER BY id"} {
				for _, column := range []string{"d", "p", "z"} {
					r.same(t, fmt.Sprintf(query, column))
				}
			}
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
