package stream_test

import (
	"fmt"
	"testing"

	"github.com/gadwall-db/gadwall/functions/stream"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
)

func TestSQL(t *testing.T) { sqltest.RunFiles(t, "testdata", stream.Functions) }

func TestExamples(t *testing.T) {
	db := sqltest.Open(t, stream.Functions()...)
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
