package stream_test

import (
	"fmt"
	"testing"

	"github.com/gadwall-db/gadwall/functions/stream"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
)

func TestConstantsAndCounters(t *testing.T) {
	db := sqltest.Open(t, stream.Functions()...)
	for column, want := range map[string][]string{
		`"value": "it's"`: {"it's", "it's"},
		`"type": "LONG", "value": 9007199254740993`:                        {"9007199254740993"},
		`"type": "double", "value": "1.5"`:                                 {"1.5"},
		`"type": "boolean", "value": "TRUE"`:                               {"true"},
		`"type": "date", "value": "null"`:                                  {"NULL"},
		`"type": "date", "value": "04.06.89", "dateFormat": "dd.MM.yy"`:    {"1989-06-04 00:00:00"},
		`"type": "timestamp", "value": "2024-01-02 03:04:05.25"`:           {"2024-01-02 03:04:05.25"},
		`"type": "long", "incr": "5, -2", "value": 1`:                      {"5", "3", "1"},
		`"type": "long", "rule": "incr", "value": "7"`:                     {"7", "8"},
		`"type": "long", "random": "3,3", "incr": "1", "value": 9`:         {"3", "3"},
		`"type": "date", "incr": "2024-01-31,1,month"`:                     {"2024-01-31 00:00:00", "2024-02-29 00:00:00", "2024-03-31 00:00:00"},
		`"type": "date", "incr": "2024-01-01 00:00:00,-90,m"`:              {"2024-01-01 00:00:00", "2023-12-31 22:30:00"},
		`"type": "date", "incr": "20240229,1,y", "dateFormat": "yyyyMMdd"`: {"2024-02-29 00:00:00", "2025-02-28 00:00:00"},
	} {
		db.Want(t, fmt.Sprintf("FROM stream_read($$[{%s}]$$, rows = %d)", column, len(want)), want...)
	}
	for _, example := range stream.Functions()[0].Describe().Examples {
		if len(db.Rows(t, example)) == 0 {
			t.Errorf("%s gave no rows", example)
		}
	}
}

func TestRandomValuesKeepToTheirBounds(t *testing.T) {
	db := sqltest.Open(t, stream.Functions()...)
	for _, c := range [][3]string{
		{`"type": "long", "random": "4999999998, 5000000000"`, "min(x), max(x)", "4999999998|5000000000"},
		{`"type": "double", "random": "1,2,1"`, "min(x), max(x), count(DISTINCT x)", "1.0|2.0|11"},
		{`"random": "0,3"`, "min(length(x)), max(length(x)), bool_and(x ~ '[0-9A-Za-z]*')", "0|3|true"},
		{`"type": "bool", "random": "0,5"`, "bool_and(x)", "true"},
		{`"type": "bool", "random": "5,0"`, "bool_or(x)", "false"},
		{`"type": "bool", "random": "2,2"`, "round(avg(x::INT), 1)", "0.5"},
		{`"type": "date", "random": "2024-01-01,2024-01-03"`, "count(DISTINCT x), max(x)", "3|2024-01-03 00:00:00"},
		{`"type": "timestamp", "random": "0,1"`, "min(year(x)), max(year(x))", "2004|2035"},
	} {
		db.Want(t, fmt.Sprintf(`SELECT %s FROM stream_read('[{"name": "x", %s}]', rows = 5000, seed = 1)`, c[1], c[0]), c[2])
	}
}

func TestThreadsChangeNeitherOrderNorSeededValues(t *testing.T) {
	db := sqltest.Open(t, stream.Functions()...)
	const from = `FROM stream_read('[{"name": "n", "type": "long", "incr": "0"}, {"name": "r", "type": "long", "random": "0,999999"}]', rows = 250001, seed = 7)`
	db.Exec(t, "SET threads = 4; CREATE TABLE t AS "+from+"; SET threads = 1")
	db.Want(t, "SELECT count(*), bool_and(n = rowid), sum(r) = (SELECT sum(r) "+from+") FROM t", "250001|true|true")
}

func TestMistakes(t *testing.T) {
	db := sqltest.Open(t, stream.Functions()...)
	for columns, want := range map[string]string{
		`[`:                                                 "must name columns",
		`[{"value": 1}, {"type": "long"}]`:                  "columns[1]: it needs one of",
		`[{"vaule": 1}]`:                                    `did you mean "value"`,
		`[{"type": "lnog", "value": 1}]`:                    `columns[0].type: unknown type "lnog"; did you mean "long"`,
		`[{"type": "long", "value": 1.9}]`:                  `columns[0].value: "1.9" is not a whole number`,
		`[{"type": "bool", "value": "yes"}]`:                "not true or false",
		`[{"random": "5,1"}]`:                               "min is greater than max",
		`[{"random": "1,99999999"}]`:                        "a length must be",
		`[{"rule": "phone"}]`:                               `no rule "phone"`,
		`[{"type": "date", "value": "2024-02-30"}]`:         "not a date",
		`[{"type": "date", "incr": "2024-01-01,1,ms"}]`:     "no unit",
		`[{"type": "long", "incr": "9223372036854775800"}]`: "more than 64 bits",
	} {
		db.WantError(t, "FROM stream_read('"+columns+"')", want)
	}
}
