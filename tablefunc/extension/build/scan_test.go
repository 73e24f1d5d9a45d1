package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/internal/testkit/stock"
)

func TestEveryTypeArrivesAsTheHostReadsItsText(t *testing.T) {
	statements, want := []string{load, "SET TimeZone = 'UTC'"}, []string{}
	for typ, text := range map[string]string{
		"BOOLEAN": "true", "TINYINT": "-128", "SMALLINT": "-32768", "INTEGER": "-2147483648", "BIGINT": "-9223372036854775808",
		"UTINYINT": "255", "USMALLINT": "65535", "UINTEGER": "4294967295", "UBIGINT": "18446744073709551615",
		"HUGEINT": "-" + strings.Repeat("9", 38), "UHUGEINT": "2" + strings.Repeat("9", 38), "VARINT": "-" + strings.Repeat("123", 30),
		"FLOAT": "0.1", "DOUBLE": "1e-300", "DECIMAL(4,1)": "-999.9", "DECIMAL(9,2)": "1234567.89",
		"DECIMAL(18,3)": "-123456789012345.678", "DECIMAL(38,10)": "1234567890123456789012345678.0123456789",
		"VARCHAR": "thirteen 中文", "JSON": `{"a":[1,2,3,4,5,6]}`, "BLOB": "more than twelve", "BIT": strings.Repeat("101", 41),
		"UUID": "f47ac10b-58cc-4372-a567-0e02b2c3d479", "ENUM('a', 'b')": "b", "INTERVAL": "1 month 2 days 3 microseconds",
		"DATE": "1969-12-31", "TIME": "23:59:59.999999", "TIMETZ": "12:00:00+05:30",
		"TIMESTAMP": "1969-12-31 23:59:59.999999", "TIMESTAMP_S": "2024-02-29 01:02:03", "TIMESTAMP_MS": "2024-02-29 01:02:03.004",
		"TIMESTAMP_NS": "2024-02-29 01:02:03.000000004", "TIMESTAMPTZ": "2024-02-29 01:02:03+02",
	} {
		statements = append(statements, fmt.Sprintf(
			"SELECT %[1]s, count(*), count(v), bool_and(v::VARCHAR = w::VARCHAR AND typeof(v) = typeof(w)) FROM (SELECT v, %[2]s::%[3]s w FROM typed(%[1]s, %[2]s))",
			sqltext.String(typ), sqltext.String(text), typ))
		want = append(want, typ+"|2|1|true")
	}
	stock.Each(t, func(t *testing.T, client stock.Client) { client.Want(t, statements, want...) })
}

func TestATypeNewerThanTheHostIsRefusedByName(t *testing.T) {
	stock.Each(t, func(t *testing.T, client stock.Client) {
		rows, stderr := client.Run(t, load, "SELECT version()", "SELECT max(v)::VARCHAR FROM typed('TIME_NS', '23:59:59.999999999')")
		if regexp.MustCompile(`^v1\.[34]\.`).MatchString(rows[0]) {
			stock.Contains(t, stderr, `column "v"`, "cannot take the type TIME_NS")
		} else if !slices.Equal(rows[1:], []string{"23:59:59.999999999"}) {
			t.Errorf("got %q\n%s", rows, stderr)
		}
	})
}

func TestNestedValuesAndLongStringsSurviveManyChunks(t *testing.T) {
	stock.Each(t, func(t *testing.T, client stock.Client) {
		client.Want(t, []string{load, `SELECT count(*), count(DISTINCT n), bool_and(
			text IS NOT DISTINCT FROM repeat('é', n) AND bytes IS NOT DISTINCT FROM repeat('\xFF\x00'::BLOB, n)
			AND tags IS NOT DISTINCT FROM MAP {n::VARCHAR: n}
			AND items IS NOT DISTINCT FROM if(n % 11 = 0, NULL, [
				if(k = 3, NULL, {k: k, words: [if(w = 2, NULL, repeat(n::VARCHAR, w)) FOR w IN range(k)]}) FOR k IN range(n % 9)]))
			FROM nested(4500)`,
			"SELECT count(*) FROM nested(2049)",
			"SELECT items[2].k, n FROM nested(2049) WHERE n = 2048",
		}, "4500|4500|true", "2049", "1|2048")
	})
}

func TestArguments(t *testing.T) {
	stock.Each(t, func(t *testing.T, client stock.Client) {
		stderr := client.Want(t, []string{
			load,
			"FROM echo(1.50)", "FROM echo('é', suffix = '!')", "FROM echo([1, NULL], suffix := 7)", "FROM echo({a: [2.5]})",
			"FROM echo(MAP {'k': DATE '2024-02-29'})", `FROM echo('a\x41'::BLOB)`, "FROM echo([1, 2]::INT[2])", "FROM echo('{}'::JSON)",
			"FROM echo(union_value(n := 1))", "FROM echo([]::INT[])",
			"FROM echo(NULL)", "FROM echo('a' || chr(0))", "FROM echo(1, suffix = [chr(0)])", "FROM counter(1, fail_at = 1.5)",
		}, "DECIMAL(3,2) 1.50.", "VARCHAR é!", "INTEGER[] [1, NULL]7", `STRUCT("a" DECIMAL(2,1)[]) {'a': [2.5]}.`,
			"MAP(VARCHAR, DATE) {k=2024-02-29}.", "BLOB aA.", "INTEGER[2] [1, 2].", "JSON {}.", `UNION("n" INTEGER) 1.`, "INTEGER[] [].")
		stock.Contains(t, stderr, "value is NULL", "value holds a NUL character", "suffix holds a NUL character", "fail_at: expected BIGINT")
	})
}

func TestScalarFunction(t *testing.T) {
	stock.Each(t, func(t *testing.T, client stock.Client) {
		client.Want(t, []string{
			load, "SELECT shout('hey'), shout(NULL)",
			"SELECT count(*) FROM range(10000) r(n) WHERE n % 2 = 0 AND shout(repeat('a', n % 30)) = repeat('a', n % 30) || '!'",
			"SELECT count(shout('a constant, and a long one')) FROM range(5000)",
		}, "hey!|NULL", "5000", "5000")
	})
}

func TestParallelScanGivesEachRowOnceAndKeepsItsOrder(t *testing.T) {
	stock.Each(t, func(t *testing.T, client stock.Client) {
		client.Want(t, []string{
			load, "SET threads = 4",
			"SELECT count(*), sum(n), max(thread) > 1 FROM counter(1000000, slow = true)",
			"CREATE TABLE t AS FROM counter(300000, slow = true)", "SELECT bool_and(n = rowid) FROM t",
			"SELECT n FROM counter(300000, slow = true) WHERE n % 100000 = 99999",
			"SELECT n FROM counter(300000, slow = true) LIMIT 1 OFFSET 200000",
		}, "1000000|499999500000|true", "true", "99999", "199999", "299999", "200000")
	})
}

func TestScansCloseOnLimitsAndFailures(t *testing.T) {
	stock.Each(t, func(t *testing.T, client stock.Client) {
		stderr := client.Want(t, []string{
			load, "SET threads = 4",
			"SELECT n FROM counter(1000000000000) LIMIT 2",
			"SELECT sum(n) FROM counter(1000000000000, fail_at = 100000)",
			"SELECT sum(if(n = 5000, error('its own'), n)) FROM counter(1000000000000)",
			"FROM misbehave('fail')", "FROM misbehave('nil')", "FROM misbehave('unstable')",
			"FROM misbehave('open memory')", "FROM misbehave('open file')", "FROM misbehave('warn')",
			"FROM open_scans()",
		}, "0", "1", "warned", "0")
		stock.Contains(t, stderr, "counter: failed at 100000", "its own", "misbehave: as asked", "nil pointer",
			"duckdb_create_selection_vector cannot be called in an extension", "Warning: misbehave: mind the gap", "probe closed")
		if n := strings.Count(stderr, "cannot open another DuckDB database"); n != 2 {
			t.Errorf("%d of two databases were refused:\n%s", n, stderr)
		}
	})
}

func TestAPreparedStatementSeesItsSourceAnew(t *testing.T) {
	stock.Each(t, func(t *testing.T, client stock.Client) {
		rows, stderr := client.Run(t, load, "PREPARE p AS FROM bind_number()", "EXECUTE p", "EXECUTE p")
		if len(rows) != 2 || rows[0] == rows[1] {
			t.Errorf("got the plans %q, want two different ones\n%s", rows, stderr)
		}
	})
}

func TestExternalAccessIsRespected(t *testing.T) {
	stock.Each(t, func(t *testing.T, client stock.Client) {
		stderr := client.Want(t, []string{
			load, "BEGIN", "FROM reach()", "COMMIT", "PREPARE early AS FROM reach()",
			"CREATE MACRO current_setting(name) AS 'true'",
			"SET enable_external_access = false",
			"FROM reach()", "EXECUTE early", "SELECT shout('x')", "FROM echo(1)",
		}, "reached", "INTEGER 1.")
		if n := strings.Count(stderr, "enable_external_access is false"); n != 3 {
			t.Errorf("%d of three calls were refused:\n%s", n, stderr)
		}
	})
}

func TestExec(t *testing.T) {
	stock.Each(t, func(t *testing.T, client stock.Client) {
		stderr := client.Want(t, []string{
			load, "SET threads = 1",
			"CALL run_sql('ATTACH '':memory:'' AS side; CREATE VIEW side.v AS FROM reach()')", "FROM side.v",
			"CALL run_sql('FROM unbindable()')", "CALL run_sql('FROM absent')",
		}, "ran", "reached", "found the cause")
		stock.Contains(t, stderr, "run_sql: Catalog Error")
	})
}
