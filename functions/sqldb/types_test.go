package sqldb_test

import (
	"fmt"
	"strings"
	"testing"
)

// A typeCase is a value that is stored in a column, and how it must arrive.
type typeCase struct{ declared, stored, typ, shown string }

var typeCases = map[string][]typeCase{
	"postgres": {
		{"boolean", "true", "BOOLEAN", "true"},
		{"smallint", "-32768", "SMALLINT", "-32768"},
		{"integer", "-2147483648", "INTEGER", "-2147483648"},
		{"bigint", "9223372036854775807", "BIGINT", "9223372036854775807"},
		{"oid", "4294967295", "UINTEGER", "4294967295"},
		{"real", "0.1", "FLOAT", "0.1"},
		{"float8", "0.30000000000000004", "DOUBLE", "0.30000000000000004"},
		{"float8", "'NaN'", "DOUBLE", "nan"},
		{"numeric(8,2)", "-0.05", "DECIMAL(8,2)", "-0.05"},
		{"numeric(9,0)", "100000000", "DECIMAL(9,0)", "100000000"},
		{"numeric(38,3)", "-99999999999999999999999999999999999.999", "DECIMAL(38,3)", "-99999999999999999999999999999999999.999"},
		{"numeric(3,-2)", "12300", "DECIMAL(5,0)", "12300"},
		{"numeric(2,4)", "0.0012", "DECIMAL(4,4)", ".0012"},
		{"numeric(50,5)", "1e44", "VARCHAR", "1" + strings.Repeat("0", 44) + ".00000"},
		{"numeric", "0.125", "DECIMAL(38,18)", "0.125000000000000000"},
		{"numeric", "12345678901234567890.123456789", "DECIMAL(38,18)", "12345678901234567890.123456789000000000"},
		{"text", "''", "VARCHAR", ""},
		{"varchar(20)", "'größer 中 😀'", "VARCHAR", "größer 中 😀"},
		{"char(3)", "'a'", "VARCHAR", "a"},
		{"char(3)[]", "'{\" a\",\"\"}'", "VARCHAR[]", "[' a', '']"},
		{"money", "-5", "DECIMAL(19,2)", "-5.00"},
		{"money[]", "'{92233720368547758.07}'", "DECIMAL(19,2)[]", "[92233720368547758.07]"},
		{"bytea", `'\x00ff'`, "BLOB", `\x00\xFF`},
		{"date", "'0001-01-01'", "DATE", "0001-01-01"},
		{"date", "'1988-06-15'", "DATE", "1988-06-15"},
		{"date", "'0044-03-15 BC'", "DATE", "0044-03-15 (BC)"},
		{"date", "'-infinity'", "DATE", "-infinity"},
		{"time", "'23:59:59.999999'", "TIME", "23:59:59.999999"},
		{"timetz", "'01:02:03+05:30'", "TIME WITH TIME ZONE", "01:02:03+05:30"},
		{"timestamp", "'9999-12-31 23:59:59.999999'", "TIMESTAMP", "9999-12-31 23:59:59.999999"},
		{"timestamp", "'infinity'", "TIMESTAMP", "infinity"},
		{"timestamptz", "'1970-01-01 02:00+02'", "TIMESTAMP WITH TIME ZONE", "1970-01-01 00:00:00+00"},
		{"interval", "'1 year -2 days 00:00:00.000003'", "INTERVAL", "1 year -2 days 00:00:00.000003"},
		{"uuid", "'f0e1d2c3-0000-4000-8000-000000000001'", "UUID", "f0e1d2c3-0000-4000-8000-000000000001"},
		{"json", `'{"a": 1.000000000000000000001}'`, "JSON", `{"a": 1.000000000000000000001}`},
		{"jsonb", `'null'`, "JSON", "null"},
		{"int[]", "'{1,NULL,3}'", "INTEGER[]", "[1, NULL, 3]"},
		{"text[]", "'{}'", "VARCHAR[]", "[]"},
		{"numeric(4,1)[]", "'{1.5}'", "DECIMAL(4,1)[]", "[1.5]"},
		{"mood[]", `'{"so, \"so\"",NULL,ok}'`, "VARCHAR[]", `['so, "so"', NULL, ok]`},
		{"box[]", "'{(1,1),(0,0);(2,2),(1,1)}'", "VARCHAR[]", "['(1,1),(0,0)', '(2,2),(1,1)']"},
		{"price", "2", "DECIMAL(5,2)", "2.00"},
		{"price[]", "'{2}'", "DECIMAL(5,2)[]", "[2.00]"},
		{"mood", "'ok'", "VARCHAR", "ok"},
		{"inet", "'10.0.0.1/8'", "VARCHAR", "10.0.0.1/8"},
		{"int4range", "'[1,3]'", "VARCHAR", "[1,4)"},
	},
	"mysql": {
		{"tinyint(1)", "12", "TINYINT", "12"},
		{"tinyint unsigned", "255", "UTINYINT", "255"},
		{"mediumint", "-8388608", "INTEGER", "-8388608"},
		{"int unsigned", "4294967295", "UINTEGER", "4294967295"},
		{"bigint unsigned", "18446744073709551615", "UBIGINT", "18446744073709551615"},
		{"float", "1.2345678", "FLOAT", "1.2345678"},
		{"double", "0.30000000000000004", "DOUBLE", "0.30000000000000004"},
		{"decimal(22,10)", "987654321012.0123456789", "DECIMAL(22,10)", "987654321012.0123456789"},
		{"decimal(5,0) unsigned", "99999", "DECIMAL(5,0)", "99999"},
		{"decimal(65,30)", "1", "VARCHAR", "1." + strings.Repeat("0", 30)},
		{"bit(12)", "b'100000000001'", "UBIGINT", "2049"},
		{"year", "2155", "SMALLINT", "2155"},
		{"varchar(20)", "'größer 中 😀'", "VARCHAR", "größer 中 😀"},
		{"text character set latin1", "'größer'", "VARCHAR", "größer"},
		{"varchar(9) collate utf8mb4_bin", "''", "VARCHAR", ""},
		{"enum('a','b')", "'b'", "VARCHAR", "b"},
		{"set('a','b')", "'b,a'", "VARCHAR", "a,b"},
		{"float(5,2)", "0.1", "DOUBLE", "0.1"},
		{"double(9,3)", "0.1", "DOUBLE", "0.1"},
		{"binary(2)", "x'01'", "BLOB", `\x01\x00`},
		{"varbinary(16)", "x'00ff'", "BLOB", `\x00\xFF`},
		{"json", `'{"a": [1]}'`, "JSON", `{"a": [1]}`},
		{"date", "'0001-01-01'", "DATE", "0001-01-01"},
		{"date", "'1988-06-15'", "DATE", "1988-06-15"},
		{"time(6)", "'23:59:59.999999'", "TIME", "23:59:59.999999"},
		{"datetime(6)", "'9999-12-31 23:59:59.999999'", "TIMESTAMP", "9999-12-31 23:59:59.999999"},
		{"timestamp(3) null", "'2021-01-01 00:00:00.5'", "TIMESTAMP WITH TIME ZONE", "2021-01-01 00:00:00.5+00"},
	},
	"sqlite": {
		{"int", "-9223372036854775808", "BIGINT", "-9223372036854775808"},
		{"real", "0.1", "DOUBLE", "0.1"},
		{"decimal(23, 5)", "100.22", "DECIMAL(23,5)", "100.22000"},
		{"numeric", "0.125", "DECIMAL(38,18)", "0.125000000000000000"},
		{"boolean", "1", "BOOLEAN", "true"},
		{"nvarchar(3)", "'中'", "VARCHAR", "中"},
		{"blob", "x''", "BLOB", ""},
		{"date", "'1988-06-15'", "DATE", "1988-06-15"},
		{"datetime", "'0001-01-01T00:00:00.000001Z'", "TIMESTAMP", "0001-01-01 00:00:00.000001"},
		{"timestamp(3)", "'2021-01-15 07:48'", "TIMESTAMP", "2021-01-15 07:48:00"},
		{"", "2.0", "DOUBLE", "2.0"},
		{"money", "7", "BIGINT", "7"},
	},
	"duckdb": {
		{"uhugeint", "340282366920938463463374607431768211455", "UHUGEINT", "340282366920938463463374607431768211455"},
		{"float", "0.1", "FLOAT", "0.1"},
		{"double", "'-inf'", "DOUBLE", "-inf"},
		{"decimal(38,1)", "-0.1", "DECIMAL(38,1)", "-0.1"},
		{"blob", `'\xFF'`, "BLOB", `\xFF`},
		{"bit", "'101'", "BIT", "101"},
		{"date", "'infinity'", "DATE", "infinity"},
		{"timestamp", "'0044-03-15 (BC) 12:00:00'", "TIMESTAMP", "0044-03-15 (BC) 12:00:00"},
		{"timestamp_ns", "'2021-01-01 00:00:00.000000001'", "TIMESTAMP_NS", "2021-01-01 00:00:00.000000001"},
		{"timestamptz", "'1988-06-15 02:00:00+02'", "TIMESTAMP WITH TIME ZONE", "1988-06-15 00:00:00+00"},
		{"interval", "'1 month 1 microsecond'", "INTERVAL", "1 month 00:00:00.000001"},
		{"json", `'[1.000000000000000000001]'`, "JSON", "[1.000000000000000000001]"},
		{"enum('a')", "'a'", "VARCHAR", "a"},
		{"int[2]", "[1, NULL]", "INTEGER[]", "[1, NULL]"},
		{`struct("A b" date[], m map(int, uuid))`, `{'A b': ['2021-01-01'], m: map{1: NULL}}`, `STRUCT("A b" DATE[], m MAP(INTEGER, UUID))`, "{'A b': [2021-01-01], 'm': {1=NULL}}"},
		{"union(i int, s text)", "1", "VARCHAR", "1"},
	},
}

func TestTypesArriveExactly(t *testing.T) {
	each(t, products, func(t *testing.T, r *remote) {
		if r.product == "postgres" {
			r.run(t, `CREATE TYPE mood AS ENUM ('ok', 'so, "so"'); CREATE DOMAIN price AS numeric(5,2)`)
		}
		cases := typeCases[r.product]
		var columns, values []string
		for i, c := range cases {
			columns, values = append(columns, fmt.Sprintf("c%d %s", i, c.declared)), append(values, c.stored)
		}
		r.run(t, fmt.Sprintf("CREATE TABLE t (n int, %s); INSERT INTO t VALUES (1, %s); INSERT INTO t (n) VALUES (2)",
			strings.Join(columns, ", "), strings.Join(values, ", ")))
		// One of the two orders is read by a UNION.
		first := "(FROM " + r.scan("t") + " ORDER BY n "
		for _, from := range []string{r.scan("t"), r.query("SELECT * FROM t; -- all"), first + "ASC LIMIT 2)", first + "DESC LIMIT 2)"} {
			r.Exec(t, "CREATE OR REPLACE TABLE got AS FROM "+from)
			for i, c := range cases {
				if c.typ == "JSON" && strings.HasPrefix(r.url, "mariadb") { // where it is a name for LONGTEXT
					c.typ = "VARCHAR"
				}
				r.Want(t, fmt.Sprintf("SELECT typeof(c%d), c%[1]d FROM got ORDER BY n -- %s", i, c.declared), c.typ+"|"+c.shown, c.typ+"|NULL")
			}
		}
	})
}

func TestValuesThatDoNotFit(t *testing.T) {
	// Here typ is the reason, and shown is the value as text.
	cases := map[string][]typeCase{
		"postgres": {
			{"numeric(8,2)", "'NaN'", "NaN", "NaN"},
			{"numeric", "'-Infinity'", "infinite", "-Infinity"},
			{"numeric", "1e30", "out of range", "1" + strings.Repeat("0", 30)},
			{"numeric", "1 / 3.0", "digits would be lost", "0.33333333333333333333"},
			{"int[]", "'{{1,2},{3,4}}'", "dimensions", "{{1,2},{3,4}}"},
			{"inet[]", "'{{::1}}'", "dimensions", "{{::1}}"},
			{"int[]", "'[0:0]={1}'", "index 1", "[0:0]={1}"},
			{"timestamp", "'294276-01-01'", "out of range", "294276-01-01 00:00:00"},
		},
		"mysql": {
			{"date not null", "'0000-00-00'", "0000-00-00", "0000-00-00"},
			{"date not null", "'2021-00-05'", "2021-00-05", "2021-00-05"},
			{"datetime", "'0000-00-00'", "not a date", "0000-00-00 00:00:00"},
			{"time", "'-838:59:59'", "not a time", "-838:59:59"},
		},
		"sqlite": {
			{"integer", "'n/a'", "n/a", "n/a"},
			{"integer", "2.75", "digits would be lost", "2.75"},
			{"integer", "x'3132'", "blob", "12"},
			{"decimal(5,2)", "1.005", "digits would be lost", "1.005"},
			{"date", "'soon'", "soon", "soon"},
			{"datetime", "1700000000", "1700000000", "1700000000"},
			{"timestamp", "'2021-01-01 00:00:00+02:00'", "time zone would be lost", "2021-01-01 00:00:00+02:00"},
			{"boolean", "2", "not true or false", "2"},
		},
	}
	each(t, products[:3], func(t *testing.T, r *remote) {
		for i, c := range cases[r.product] {
			table := fmt.Sprint("t", i)
			r.run(t, fmt.Sprintf("CREATE TABLE %s (n int, v %s); INSERT INTO %[1]s VALUES (1, %[3]s)", table, c.declared, c.stored))
			r.WantError(t, "FROM "+r.scan(table), "row 1", `column "v`, c.typ, "types = {'v': 'VARCHAR'}")
			r.Want(t, "SELECT v FROM "+r.scan(table, "types = {'V': 'VARCHAR'}"), c.shown)

			r.Notices()
			r.Want(t, "FROM "+r.scan(table, "on_error = 'null'")+" WHERE v IS NULL", "1|NULL")
			r.Want(t, "SELECT count(*) FROM "+r.scan(table, "on_error = 'drop'"), "0")
			var nulled, dropped int64
			for _, n := range r.Notices() {
				nulled, dropped = nulled+n.Nulled, dropped+n.Dropped
			}
			if nulled != 1 || dropped != 1 {
				t.Errorf("%v: counted %d NULLs and %d rows", c, nulled, dropped)
			}
		}
	})
}
