package job_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
)

func TestValuesArriveExactlyOrAreDirty(t *testing.T) {
	s := newSite(t)
	const dirty = "dirty"
	cases := []struct{ value, target, want string }{
		{"300", "TINYINT", dirty}, {"'300'", "TINYINT", dirty}, {"-1", "UINTEGER", dirty}, {"127", "TINYINT", "127"},
		{"1.9", "INTEGER", dirty}, {"'1.9'", "INTEGER", dirty}, {"1.9::DOUBLE", "BIGINT", dirty},
		{"1.0", "INTEGER", "1"}, {"'1e3'", "INTEGER", "1000"}, {"' 1'", "INTEGER", dirty}, {"''", "INTEGER", dirty},
		{"1.005", "DECIMAL(5,2)", dirty}, {"1000", "DECIMAL(5,2)", dirty}, {"0.1::DOUBLE", "DECIMAL(5,2)", "0.10"},
		{"'12345678901234567890.123456789'", "DECIMAL(38,9)", "12345678901234567890.123456789"},
		{"'340282366920938463463374607431768211455'", "UHUGEINT", "340282366920938463463374607431768211455"},
		{"9007199254740993", "DOUBLE", dirty}, {"1e300", "FLOAT", dirty}, {"'NaN'", "DOUBLE", "nan"},
		{"2", "BOOLEAN", dirty}, {"1", "BOOLEAN", "true"}, {"'TRUE'", "BOOLEAN", "true"}, {"'yes'", "BOOLEAN", dirty}, {"true", "INTEGER", "1"},
		{"TIMESTAMP '2024-01-02 03:04:05'", "DATE", dirty}, {"TIMESTAMP '2024-01-02'", "DATE", "2024-01-02"},
		{"TIMESTAMP '2024-01-02 03:04:05.5'", "TIMESTAMP_S", dirty}, {"TIMESTAMP '2024-01-02 03:04:05'", "TIME", dirty},
		{"TIMESTAMP_NS '2024-01-02 03:04:05.123456789'", "TIMESTAMP", dirty}, {"DATE '2024-01-02'", "TIMESTAMP_MS", "2024-01-02 00:00:00"},
		{"TIME '03:04:05.5'", "TIMESTAMP", "1970-01-01 03:04:05.5"},
		{"'2024-02-30'", "DATE", dirty}, {"'20240229'", "DATE", "2024-02-29"}, {"'2024-01-02T03:04:05'", "TIMESTAMP", "2024-01-02 03:04:05"},
		{"'2024-01-02T03:04:05Z'", "TIMESTAMP", "2024-01-02 11:04:05"}, {"'2024-01-02 08:00:00.25'", "TIMESTAMPTZ", "2024-01-02 00:00:00.25+00"},
		{"'1988-04-17 02:30:00'", "TIMESTAMPTZ", dirty}, {"TIMESTAMP '1988-04-17 02:30:00'", "TIMESTAMPTZ", dirty},
		{"DATE '2024-01-02'", "TIMESTAMPTZ", "2024-01-01 16:00:00+00"},
		{"1000", "TIMESTAMP", "1970-01-01 08:00:01"}, {"TIMESTAMP '1970-01-01 08:00:01'", "BIGINT", "1000"},
		{`'\xFF'::BLOB`, "VARCHAR", dirty}, {"'é'", "BLOB", `\xC3\xA9`}, {"0.5::DECIMAL(2,2)", "VARCHAR", "0.50"},
		{"'c'", "ENUM('a', 'b')", dirty}, {"'b'", "ENUM('a', 'b')", "b"}, {"'{'", "JSON", dirty}, {"'x'", "UUID", dirty},
		{"'90 minutes'", "INTERVAL", "01:30:00"}, {"'soon'", "INTERVAL", dirty}, {"'0101'", "BIT", "0101"},
		{"[1, 300]", "TINYINT[]", dirty}, {"[1.5]", "INTEGER[]", dirty}, {"'[1, null, 3]'", "INTEGER[]", "[1, NULL, 3]"},
		{"[1, 2]", "INTEGER[3]", dirty}, {"[1, 2]", "BIGINT[2]", "[1, 2]"}, {"{a: 1, b: 2}", "STRUCT(a INTEGER)", dirty},
		{`'{"b": ["2024-01-02"], "a": 0.10}'`, "STRUCT(a DECIMAL(3,2), b DATE[])", "{'a': 0.10, 'b': [2024-01-02]}"},
		{"MAP {'p': 1}", "MAP(VARCHAR, BIGINT)", "{p=1}"}, {`'{"1": 1, "1": 2}'`, "MAP(INTEGER, INTEGER)", dirty},
		{`'{"1": 1, "1.0": 2}'`, "MAP(INTEGER, INTEGER)", dirty},
		{`{a: '\xFF\x5C'::BLOB, b: 1}`, "STRUCT(a BLOB, b BIGINT)", `{'a': '\\xFF\\x5C', 'b': 1}`}, {"['é']", "BLOB[]", `['\\xC3\\xA9']`},
		{"[9007199254740993]", "DOUBLE[]", dirty}, {"[16777217]", "FLOAT[]", dirty}, {"[-16777218]", "FLOAT[]", "[-16777218.0]"},
		{"9007199254740993::DECIMAL(20,0)", "DOUBLE", dirty}, {"12::DECIMAL(20,0)", "DOUBLE", "12.0"},
		{"union_value(n := 1.9)", "UNION(n INTEGER)", dirty}, {`'{"n": 1.9}'::JSON`, "UNION(n INTEGER)", dirty},
		{"union_value(n := 2)", "UNION(n BIGINT, s DATE)", "2"}, {`'{"n": 2}'::JSON`, "UNION(n INTEGER)", "2"},
		{"'00:00:01.1234567'", "INTERVAL", dirty}, {"'00:00:01.123456000'", "INTERVAL", "00:00:01.123456"},
		{"'1.55 years'", "INTERVAL", "1 year 6 months 18 days"}, {"'1.5 microseconds'", "INTERVAL", dirty}, {"'10:00:00 junk'", "INTERVAL", dirty},
		{"'10:00:00 1 day'", "INTERVAL", "1 day 10:00:00"}, {"'1 Day 10:00 ago'", "INTERVAL", "-1 day -10:00:00"}, {"'1.5'", "INTERVAL", "00:00:01.5"},
		{"'-2 mons +3 days -100:00:00.5'", "INTERVAL", "-2 months 3 days -100:00:00.5"}, {"'3000000000 days'", "INTERVAL", dirty}, {"''", "INTERVAL", dirty},
		{"['0.1234567 seconds']", "INTERVAL[]", dirty}, {"{a: INTERVAL 36 HOURS, b: 1}", "STRUCT(a INTERVAL, b BIGINT)", "{'a': '36:00:00', 'b': 1}"},
		{"'9007199254740993'", "DOUBLE", dirty}, {"'123456789'", "FLOAT", dirty}, {"'-0016777216'", "FLOAT", "-16777216.0"}, {"'00000000'", "FLOAT", "0.0"},
		{"{a: [1]}", "STRUCT(a INTEGER[])", "{'a': [1]}"}, {"7", "UNION(n INTEGER, s VARCHAR)", "7"}, {"NULL", "DATE", "NULL"},
	}
	// Each case has a row and a column of its own.
	var columns, values, results, want []string
	for i, c := range cases {
		columns, values = append(columns, fmt.Sprintf("c%d %s", i, c.target)), append(values, fmt.Sprintf("CASE WHEN n = %d THEN %s END", i, c.value))
		results, want = append(results, fmt.Sprintf("c%d::VARCHAR", i)), append(want, c.want)
	}
	numbers := fmt.Sprintf("range(%d) r(n)", len(cases))
	s.sql("out.db", "CREATE TABLE t(id BIGINT, "+strings.Join(columns, ",")+")")
	o := s.run(inZone("Asia/Shanghai", jobOf(fromQuery("SELECT n, "+strings.Join(values, ",")+" FROM "+numbers), intoT())))
	for i, got := range s.sql("out.db", "SELECT if(id IS NULL, 'dirty', coalesce("+strings.Join(results, ",")+")) FROM "+numbers+" LEFT JOIN t ON id = n ORDER BY n") {
		if c := cases[i]; got != c.want {
			t.Errorf("%s into %s is %s, want %s", c.value, c.target, got, c.want)
		}
	}
	s.wantCounts(o, int64(len(cases)), int64(len(want)-len(slices.DeleteFunc(want, func(w string) bool { return w == dirty }))))
	sqltest.Contains(t, o.warnings, `the column "c0" cannot hold the value as TINYINT: "300": ["0","300",null,`)
}

func TestEveryTypePrints(t *testing.T) {
	s := newSite(t)
	s.prints(inZone("GMT+8", jobOf(fromQuery(s.fixture("every_type")), toStdout)), 0,
		`18446744073709551615|1.50|0.1|a|0x74657374|23:04:05.25|01:02:03.123456789|2024-01-02 03:04:05.000000001|2024-01-02 03:04:05.0|`+
			`2024-01-02 08:00:00.0|infinity|1 day|[1,2]|{"n":1}|NULL|[{"d":12345678901234567.1234567890}]|0x`+strings.Repeat("61", 64)+"...(65 bytes)")
}

func TestConstraintsMakeRowsDirty(t *testing.T) {
	s := newSite(t)
	s.sql("out.db", s.fixture("constraints"))
	s.rejects = s.path("rejects.jsonl")
	o := s.run(jobOf(fromQuery(`VALUES (5, 'a', 1), (NULL, 'b', 2), (11, 'c', 2), (5, 'd', 2), (6, 'D', 3), (7, 'e', 2), (8, NULL, 3), (9, NULL, 4), (2, 'OLD', 5)`),
		intoT(`"column": ["QTY", "\"mail\"", "id"]`)))
	s.wantCounts(o, 9, 6)
	s.wantRows("out.db", "SELECT id, mail, twice FROM t ORDER BY id", "1|old|2", "2|d|10", "3|NULL|16", "4|NULL|18")
	sqltest.Contains(t, s.read("rejects.jsonl"),
		`{"stage":"writer","reason":"the column \"qty\" is NOT NULL","row":[null,"b","2"]}`,
		`the row fails CHECK((qty <= most))","row":["11","c","2"]`,
		`a row of the table has the same PRIMARY KEY(id)","row":["5","a","1"]`,
		`an earlier row has the same PRIMARY KEY(id)","row":["7","e","2"]`, `by_mail","row":["6","D","3"]`)
}

// The model inserts one row at a time, as Addax does.
func TestFirstRowWinsAnInsert(t *testing.T) {
	s := newSite(t)
	random := rand.New(rand.NewPCG(1, 2))
	var rows, want []string
	ids, codes := map[int]bool{0: true}, map[int]bool{0: true}
	for n := range 3000 {
		id, code := random.IntN(1500), random.IntN(1500)
		if rows = append(rows, fmt.Sprintf("%d,%d,%d", id, code, n)); !ids[id] && !codes[code] {
			ids[id], codes[code], want = true, true, append(want, fmt.Sprint(n))
		}
	}
	s.sql("out.db", "CREATE TABLE t(id INT PRIMARY KEY, code INT UNIQUE, n INT); INSERT INTO t VALUES (0, 0, NULL)")
	s.write("in/rows", strings.Join(rows, "\n"))
	s.wantCounts(s.run(jobOf(fromText(`"column": ["*"]`), intoT())), 3000, int64(3000-len(want)))
	s.wantRows("out.db", "SELECT n FROM t WHERE n IS NOT NULL ORDER BY n", want...)
}

func TestWinnersAreKeptAcrossThreads(t *testing.T) {
	s := newSite(t)
	source := plugin("duckdbreader", `"column": ["*"], "connection": {"jdbcUrl": "jdbc:duckdb:${dir}/out.db;threads=4", "table": ["source"]}`)
	s.sql("out.db", "CREATE TABLE source AS SELECT i % 249000 AS id, i FROM range(250000) r(i); CREATE TABLE t(id INT PRIMARY KEY, i INT)")
	s.wantCounts(s.run(jobOf(source, intoT())), 250000, 1000)
	s.wantRows("out.db", "SELECT count(*), max(i) FROM t", "249000|248999")
	s.wantCounts(s.run(jobOf(source, intoT(`"writeMode": "replace", "preSql": ["DELETE FROM @table WHERE id >= 500"]`))), 250000, 0)
	s.wantRows("out.db", "SELECT count(*), min(i) FROM t", "249000|1000")
}

func TestRowsStayVisibleAfterAnEmptyInsert(t *testing.T) {
	s := newSite(t)
	s.sql("out.db", "CREATE TABLE source AS FROM range(250000) r(i)")
	source := plugin("duckdbreader", `"column": ["*"], "connection": {"jdbcUrl": "jdbc:duckdb:${dir}/out.db;threads=4", "table": ["source"]}`)
	s.run(jobOf(source, intoT(`"ddl": "CREATE TABLE t AS FROM source LIMIT 0", "postSql": ["CREATE TABLE seen AS SELECT max(i) FROM t"]`)))
	s.wantRows("out.db", "FROM seen", "249999")
	for _, empty := range []string{"CREATE OR REPLACE TABLE t AS FROM source WHERE i % 7 = 9 ORDER BY i", "DELETE FROM t; INSERT INTO t FROM source WHERE i % 7 = 9 ORDER BY i"} {
		s.run(jobOf(source, intoT(`"preSql": ["`+empty+`"], "postSql": ["CREATE OR REPLACE TABLE seen AS SELECT count(*), max(i) FROM t WHERE random() < 2"]`)))
		s.wantRows("out.db", "FROM seen UNION ALL SELECT count(*), max(i) FROM t", "250000|249999", "250000|249999")
	}
}

// Each loser of this chain frees a key for the next row, so judging it in rounds never ends.
func TestAChainOfConflicts(t *testing.T) {
	s := newSite(t)
	s.sql("out.db", "CREATE TABLE t(a INT UNIQUE, b INT UNIQUE)")
	s.wantCounts(s.run(jobOf(fromQuery("SELECT i // 2, (i + 1) // 2 FROM range(100000) r(i)"), intoT())), 100000, 50000)
	s.wantRows("out.db", "SELECT count(*) FROM t WHERE a = b", "50000")
}

func TestUpserts(t *testing.T) {
	s := newSite(t)
	for _, mode := range []string{"replace", "UPDATE ( ID )"} {
		s.sql("out.db", s.fixture("upsert_target"))
		o := s.run(jobOf(fromQuery("VALUES (1, 'a', 2), (3, 'c', 3), (3, 'c', 4), (3, 'c', -1), (4, 'c', 5), (1, 'b', 6), (2, 'new', 7)"),
			intoT(`"column": ["id", "mail", "n"], "writeMode": "`+mode+`"`)))
		s.wantCounts(o, 7, 3)
		s.wantRows("out.db", "FROM t ORDER BY id", "1|a|2|x", "2|new|7|y", "3|c|4|NULL")
	}
	s.sql("out.db", "CREATE OR REPLACE TABLE t(a INT, b INT, n INT, UNIQUE (a, b))")
	s.run(jobOf(fromQuery("VALUES (1, NULL, 1), (1, NULL, 2), (1, 1, 3), (1, 1, 4)"), intoT(`"writeMode": "update(b, a)"`)))
	s.wantRows("out.db", "SELECT n FROM t ORDER BY n", "1", "2", "4")
	s.fails(jobOf(fromQuery("SELECT 1, 1, 1"), intoT(`"writeMode": "update(n)"`)), "writer.parameter.writeMode", "no primary key or unique constraint on")
}

func TestAFailedJobLeavesTheTableAsItWas(t *testing.T) {
	s := newSite(t)
	s.sql("out.db", s.fixture("foreign_key"))
	into := intoT(`"preSql": ["BEGIN; DELETE FROM @table; COMMIT"]`)
	for text, want := range map[string]string{
		withSetting(`"errorLimit": {"record": 0, "percentage": 1}`, jobOf(fromQuery("VALUES (1), (300)"), into)): "job.setting.errorLimit.record: 1 row is dirty",
		withSetting(`"errorLimit": {"record": 0}`, jobOf(fromQuery("VALUES (1), (1)"), into)):                    "uplicate key",
		withSetting(`"errorLimit": {"record": 1}`, jobOf(fromQuery("VALUES (1), (1), (1)"), into)):               "2 rows are dirty",
		withSetting(`"errorLimit": {"percentage": 0.49}`, jobOf(fromQuery("VALUES (1), (300)"), into)):           "1 of 2 rows are dirty",
		jobOf(fromQuery("VALUES (1), (3)"), into):                                                                "foreign key",
		jobOf(fromQuery("SELECT if(i < 9999, 1, error('broken source')) FROM range(10000) r(i)"), into):          "broken source",
		jobOf(fromQuery("SELECT 1"), intoT(`"preSql": ["DELETE FROM t"], "postSql": ["", "FROM nope"]`)):         "postSql[1]",
		jobOf(fromQuery("SELECT 1"), intoT(`"preSql": ["DELETE FROM t; ROLLBACK"]`)):                             "cannot roll back",
		jobOf(fromQuery("SELECT 1, 2"), into):                                                                    "column: the writer has 1 column and the reader has 2",
		jobOf(fromQuery("SELECT 1"), intoT(`"column": ["idd"], "preSql": ["DELETE FROM t"]`)):                    `column[0]: the table "out"."main"."t" has no column idd; did you mean "id"?`,
	} {
		s.fails(text, want)
		s.wantRows("out.db", "FROM t", "2")
	}
	s.wantCounts(s.run(withSetting(`"errorLimit": {"percentage": 0.5}`, jobOf(fromQuery("VALUES (300), (1)"), into))), 2, 1)
	s.wantRows("out.db", "FROM t", "1")
}

func TestDDLAndMissingTargets(t *testing.T) {
	s := newSite(t)
	s.fails(jobOf(fromQuery("SELECT 1"), intoT()), "connection.jdbcUrl", "does not exist")
	withDDL := intoT(`"ddl": "CREATE TABLE @table(n INT PRIMARY KEY)", "postSql": ["CREATE INDEX IF NOT EXISTS i ON t(n); CHECKPOINT"]`)
	s.fails(jobOf(fromQuery("SELECT 1, 2"), withDDL), "the writer has 1 column")
	s.run(withSetting(`"dryRun": true`, jobOf(fromQuery("SELECT 1"), withDDL)))
	sqltest.Contains(t, s.explain(jobOf(fromQuery("SELECT 1"), withDDL)), "BEGIN;\nCREATE TABLE t(", `INSERT INTO "out"."main"."t" ("n")`, "COMMIT;\n")
	if files := s.files("."); files != nil {
		t.Errorf("a failure, a dry run and an explanation left %q", files)
	}

	s.sql("out.db", "CREATE TABLE tt(n INT)")
	s.explain(jobOf(fromQuery("SELECT 1"), withDDL))
	s.fails(jobOf(fromQuery("SELECT 1"), intoT()), "table[0]: the table t does not exist", `did you mean "tt"`)
	s.run(jobOf(fromQuery("SELECT 1"), withDDL))
	s.run(jobOf(fromQuery("SELECT 2"), withDDL))
	before := s.read("out.db")
	s.explain(jobOf(fromQuery("SELECT 3"), intoT(`"preSql": ["DELETE FROM t"]`)))
	if s.read("out.db") != before {
		t.Error("an explanation changed the file")
	}
	s.wantRows("out.db", "FROM t", "1", "2")
}

func TestReaderAndWriterFindTheirOwnNames(t *testing.T) {
	s := newSite(t)
	s.write("other/keep", "")
	s.sql("other/out.db", "CREATE TABLE t AS SELECT 'theirs' AS v; CREATE TABLE log(v VARCHAR)")
	s.sql("out.db", s.fixture("two_schemas"))
	into := plugin("duckdbwriter", `"column": ["v"], "postSql": ["INSERT INTO log FROM t"]`,
		`"connection": [{"jdbcUrl": "jdbc:duckdb:${dir}/out.db;threads=1;jdbc_stream_results=true", "table": ["out.\"my schema\".\"a,b\""]}]`)
	for _, url := range []string{"other/out.db", "other/../out.db;threads=2;memory_limit=200MB;access_mode=READ_ONLY"} {
		s.run(jobOf(plugin("duckdbreader", `"column": ["v"], "connection": {"jdbcUrl": ["jdbc:duckdb:${dir}/`+url+`"], "table": ["t"]}`), into))
	}
	s.wantRows("out.db", `FROM "my schema"."a,b" UNION ALL SELECT 0, v FROM log`, "1|theirs", "2|ours", "0|ours", "0|ours")
}

func TestDuckDBReader(t *testing.T) {
	s := newSite(t)
	s.sql("in.db", s.fixture("source_tables"))
	from := func(connection string, parameters ...string) string {
		return withSetting(`"speed": {"channel": 4}`, jobOf(plugin("duckdbreader", append(parameters, `"connection": {"jdbcUrl": "jdbc:duckdb:${dir}/in.db", `+connection+`}`)...), toStdout))
	}
	s.prints(from(`"table": ["t_[08-09], w"]`, `"column": ["*"], "excludeColumn": ["secret"]`), 0, "1|9007199254740993", "2|0.5", "1|9007199254740993")
	s.prints(from(`"table": ["t_08", "t_09"]`, `"column": ["order", "'a''b'", "null", "v * 2"], "where": "v < 1 OR v = 0 -- why;"`), 0, "2|a'b|NULL|1.0")
	s.write("q.sql", "\uFEFFSELECT ';' AS a, 2 AS a; -- the end")
	s.prints(from(`"querySql": "@${dir}/q.sql"`), 0, ";|2")
	inTurn := []string{
		"LOAD json; SET VARIABLE n = 1", "SELECT getvariable('n');", "SET VARIABLE n = 2; (SELECT getvariable('n'))",
		`FROM stream_read('[{"value": 3}]', rows = 1)`,
	}
	s.prints(from(`"querySql": `+list(inTurn)), 0, "1", "2", "3")
	s.fails(from(`"querySql": ["SELECT 1", "FROM t_8"]`), "querySql[1]", "t_8")
	s.fails(from(`"querySql": ["SELECT 'open"]`), "querySql[0]")
	s.fails(from(`"querySql": ["DELETE FROM t_08; FROM t_08"]`), "read-only")
	s.fails(from(`"table": ["w"]`, `"column": ["*"], "excludeColumn": ["secert"]`), `did you mean "secret"`)
	s.fails(strings.Replace(from(`"table": ["w"]`, `"column": ["*"]`), "in.db", "in.db;memory_limit=lots", 1), "connection.jdbcUrl")
	s.fails(strings.Replace(from(`"table": ["w"]`, `"column": ["*"]`), "in.db", "no.db", 1), "no.db does not exist")

	s.explain(from(`"querySql": ["COPY w TO '${dir}/copied.csv'; FROM w"]`))
	if files := s.files("."); !slices.Equal(files, []string{"in.db", "q.sql"}) {
		t.Errorf("the folder has %q", files)
	}
}

func TestTheSourceIsReadAndCountedOnce(t *testing.T) {
	s := newSite(t)
	s.sql("out.db", "CREATE TABLE t(id TINYINT PRIMARY KEY CHECK (id <> 5))")
	s.wantCounts(s.run(jobOf(fromQuery("CREATE TEMP SEQUENCE n; SELECT nextval('n') FROM range(200)"), intoT())), 200, 74)
	s.wantRows("out.db", "SELECT min(id), max(id) FROM t", "1|127")
	s.wantCounts(s.run(jobOf(fromQuery("SELECT DISTINCT a.range % 3 FROM range(100) a, range(100) b"), toStdout)), 3, 0)
	s.wantCounts(s.fails(jobOf(fromQuery("SELECT 300 FROM range(5000)"), intoT()), "every row is dirty"), 5000, 5000)
}

func TestWideRows(t *testing.T) {
	s := newSite(t)
	row := strings.Repeat("x|", 1099) + "y"
	s.write("in/row", row)
	s.prints(jobOf(fromText(`"column": ["*"], "fieldDelimiter": "|"`), toStdout), 0, row)
}
