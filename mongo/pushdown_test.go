package mongo_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/internal/testkit/mongotest"
	"github.com/gadwall-db/gadwall/internal/testkit/shapes"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
)

// A domain is a field's awkward values, and constants to compare them with.
type domain struct {
	field, declared string
	values          []string
	misfits         []string // added where on_mismatch or a declared type copes with them
	constants       []string
}

var domains = []domain{
	{"i", "BIGINT", []string{`1`, `2`, `{"$numberLong": "3"}`, `9007199254740993`, `9007199254740992`},
		[]string{`2.0`, `2.5`, `"2"`, `[1, 2]`, `[null]`, `{"$numberDecimal": "3.00"}`},
		[]string{"1", "2", "3", "2.5", "9007199254740993"}},
	{"d", "DOUBLE", []string{`0.1`, `1`, `-0.0`, `19.99`, `{"$numberDouble": "NaN"}`, `{"$numberDouble": "Infinity"}`},
		[]string{`{"$numberDecimal": "19.99"}`, `"0.1"`, `{"$numberDecimal": "NaN"}`},
		[]string{"0.1", "1", "0", "19.99", "'NaN'::DOUBLE", "'inf'::DOUBLE"}},
	{"m", "DECIMAL(10,2)", []string{`{"$numberDecimal": "19.99"}`, `{"$numberDecimal": "0.10"}`, `0.1`, `19.99`, `2`},
		[]string{`"19.99"`, `0.125`},
		[]string{"19.99", "0.1", "2", "0.125"}},
	{"s", "VARCHAR", []string{`"a"`, `"A"`, `"b"`, `""`, `"a.c"`, `"abc"`, `"é"`, `"a\u0000b"`, `"😀"`, `"\uffff"`, `"650000000000000000000001"`, `{"$symbol": "b"}`,
		`{"$oid": "650000000000000000000001"}`, `{"$oid": "65ff00000000000000000002"}`},
		[]string{`94105`, `["a"]`, `true`, `{"$undefined": true}`},
		[]string{"'a'", "'A'", "'B'", "''", "'a.'", "'é'", "'94105'", "'650000000000000000000001'", "'65FF00000000000000000002'", "'65f'", "'a' || chr(0)", "chr(65535)"}},
	{"t", "TIMESTAMP", []string{`{"$date": "2024-01-01T00:00:00Z"}`, `{"$date": "2024-01-01T00:00:00.001Z"}`, `{"$date": {"$numberLong": "-1"}}`},
		[]string{`"2024-01-01 00:00:00.0005"`, `5`},
		[]string{"'2024-01-01'", "TIMESTAMP '2024-01-01 00:00:00.0005'", "TIMESTAMP '1969-12-31 23:59:59.9995'", "DATE '2024-01-01'", "'infinity'::TIMESTAMP"}},
	{"b", "BOOLEAN", []string{`true`, `false`}, []string{`"true"`, `1`}, []string{"true", "false"}},
	{"u", "UUID", []string{uuid, strings.Replace(uuid, "AAAA", "////", 1)}, []string{`"00000000-0000-0000-0000-000000000001"`},
		[]string{"'00000000-0000-0000-0000-000000000001'", "'80000000-0000-0000-0000-000000000000'"}},
	{"l", "INT[]", []string{`[]`, `[null]`, `[1, 2]`}, []string{`1`}, []string{"[1, 2]", "[]"}},
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func drawFields(r *rand.Rand, misfits bool) string {
	var fields []string
	for _, d := range domains {
		values := append(slices.Clone(d.values), "null", "")
		if misfits {
			values = append(values, d.misfits...)
		}
		if v := pick(r, values...); v != "" {
			fields = append(fields, fmt.Sprintf("%q: %s", d.field, v))
		}
	}
	return strings.Join(fields, ", ")
}

func drawCondition(r *rand.Rand, depth int) string {
	if depth > 0 && r.IntN(2) == 0 {
		return pick(r, "(", "(", "NOT (") + drawCondition(r, depth-1) + pick(r, " AND ", " OR ") + drawCondition(r, depth-1) + ")"
	}
	d := pick(r, domains...)
	column := pick(r, "", "o.") + d.field
	if d.field == "t" {
		column += pick(r, "", "::DATE", "::TIMESTAMP", "::TIMESTAMPTZ")
	}
	constant := func() string { return "(" + pick(r, d.constants...) + ")" }
	form := r.IntN(8)
	if d.field == "l" { // DuckDB cannot evaluate a range of lists
		form %= 2
	}
	switch form {
	case 0:
		return column + pick(r, " IS NULL", " IS NOT NULL")
	case 1:
		return column + pick(r, " IN (", " NOT IN (") + constant() + ", " + constant() + ")"
	case 2:
		return column + " BETWEEN " + constant() + " AND " + constant()
	case 3:
		return pick(r, "s", "o.s") + " LIKE (" + pick(r, domains[3].constants...) + ") || '%'"
	}
	return column + pick(r, " = ", " <> ", " < ", " <= ", " > ", " >= ") + constant()
}

// An awkward collection c has the domains' values, also in a document o.
type awkward struct {
	options, create string
	misfits         bool
}

func awkwardCollections() []awkward {
	var fields, columns []string
	for _, d := range domains {
		fields, columns = append(fields, d.field+" "+d.declared), append(columns, fmt.Sprintf("%s: '%s'", d.field, d.declared))
	}
	declared := fmt.Sprintf("columns = {_id: 'INT', %s, o: 'STRUCT(%s)'}", strings.Join(columns, ", "), strings.Join(fields, ", "))
	return []awkward{
		{options: "sample_size = -1"},
		{options: "sample_size = -1, partitions = 3", create: `, "collation": {"locale": "en", "strength": 1}`},
		{options: declared + ", on_mismatch = 'null'", misfits: true},
		{options: "sample_size = 160, on_mismatch = 'null'", misfits: true},
		{options: declared + ", on_mismatch = 'drop'", misfits: true},
	}
}

// fill makes the collection, the view remote of it, and the table local.
func (a awkward) fill(f *fixture, r *rand.Rand) {
	docs := make([]string, 300)
	for i := range docs {
		misfits := a.misfits && i >= 100 && i < 200 // out of the sample's sight
		inner := pick(r, "{"+drawFields(r, misfits)+"}", "{"+drawFields(r, false)+"}", "null")
		if misfits && r.IntN(10) == 0 {
			inner = pick(r, "[1]", `[{"i": 1}]`, "7")
		}
		docs[i] = fmt.Sprintf(`{"_id": %d, "o": %s, %s}`, i, inner, drawFields(r, misfits))
	}
	f.run(`{"create": "c"` + a.create + `}`)
	f.insert("c", docs...)
	f.run(`{"createIndexes": "c", "indexes": [{"key": {"i": 1}, "name": "i"}, {"key": {"s": 1}, "name": "s", "collation": {"locale": "simple"}},
		{"key": {"t": 1, "u": 1}, "name": "tu"}, {"key": {"o.d": 1}, "name": "d"}, {"key": {"o.i": 1}, "name": "sparse", "sparse": true}, {"key": {"b": 1}, "name": "b", "sparse": true},
		{"key": {"m": 1}, "name": "partial", "partialFilterExpression": {"m": {"$gt": 1}}}]}`)
	f.Exec(f.t, f.sql("CREATE VIEW remote AS FROM @c[["+a.options+"]]; CREATE TABLE local AS FROM remote"))
}

// shapeColumns returns the domains that have an order.
func shapeColumns(f *fixture) (columns []shapes.Column) {
	for _, d := range domains[:len(domains)-1] {
		for _, name := range []string{d.field, "o." + d.field} {
			columns = append(columns, shapes.Column{Name: name, Type: f.Rows(f.t, "SELECT typeof("+name+") FROM local LIMIT 1")[0], Values: d.constants})
			if d.field == "i" || d.field == "m" {
				columns[len(columns)-1].Values = d.constants[:3]
			}
		}
	}
	return columns
}

func TestPushdownNeverChangesAnAnswer(t *testing.T) {
	t.Parallel()
	// What --verbose says of each shape that has reached the server.
	marks := map[shapes.Shape]string{
		shapes.Limit: "limit ", shapes.Top: "sort {", shapes.Join: "$in", shapes.Late: "$",
		shapes.Extremes: "sort {", shapes.Totals: "$group", shapes.Groups: "$group", shapes.Distinct: "$group",
	}
	var mu sync.Mutex
	reached := map[shapes.Shape]int{}
	t.Cleanup(func() {
		for shape := range marks {
			if t.Log(shape, reached[shape]); reached[shape] < 10 {
				t.Errorf("only %d queries of the shape %s reached the server", reached[shape], shape)
			}
		}
	})
	for seed, a := range awkwardCollections() {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			f, r := open(t), rand.New(rand.NewPCG(uint64(seed), 0))
			if seed%2 == 0 {
				f = openOn(t, mongotest.Named(t, "mongo-busy"))
				f.Exec(t, "SET TimeZone = 'America/Sao_Paulo'")
			}
			a.fill(f, r)
			pushed := func(rounds int, mark string, query func() string) (n int) {
				for range rounds {
					f.Notices()
					shapes.Compare(t, f.DB, query(), "remote", "local")
					if sent := f.sent(); t.Failed() {
						t.Fatal(sent)
					} else if strings.Contains(sent, mark) {
						n++
					}
				}
				return n
			}
			if n := pushed(75, "$", func() string {
				return "SELECT _id FROM " + shapes.Table + " WHERE " + drawCondition(r, 2) + " ORDER BY _id"
			}); n < 25 {
				t.Errorf("only %d conditions reached the server", n)
			}
			g := shapes.New(t, f.DB, uint64(seed), "_id", shapeColumns(f))
			for _, shape := range shapes.All[1:] {
				if shape == shapes.Extremes { // only whole columns are totalled
					g = shapes.New(t, f.DB, uint64(seed), "_id", slices.DeleteFunc(shapeColumns(f), func(c shapes.Column) bool { return strings.Contains(c.Name, ".") }))
				}
				rounds := 12
				switch {
				case strings.Contains(a.options, "'drop'"): // which sends no limit and no totals
					rounds = 4
				case shape == shapes.Top:
					rounds = 24
				}
				n := pushed(rounds, marks[shape], func() string { return g.Query(shape) })
				mu.Lock()
				reached[shape] += n
				mu.Unlock()
			}
		})
	}
}

func TestEveryValueIsFoundByItsText(t *testing.T) {
	f := open(t)
	docs := []string{`{"v": {"$numberDouble": "NaN"}}`, `{"v": {"$numberDecimal": "-Infinity"}}`, `{"v": -0.0}`, `{"v": "7"}`}
	for _, values := range everyKind {
		for _, v := range values {
			docs = append(docs, `{"v": `+v+`}`)
		}
	}
	f.insert("c", docs...)
	f.run(`{"createIndexes": "c", "indexes": [{"key": {"v": 1}, "name": "v"}]}`)
	const remote = "@c[[columns = {v: 'TEXT'}]]"
	for _, row := range f.Rows(t, f.sql("SELECT count(*), v FROM "+remote+" WHERE v IS NOT NULL GROUP BY v")) {
		n, text, _ := strings.Cut(row, "|")
		f.want("SELECT count(*) FROM "+remote+" WHERE starts_with(v, "+sqltext.String(text)+") AND v IN ('none', "+sqltext.String(text)+")", n)
		f.want("SELECT count(*) FROM "+remote+" WHERE v = "+sqltext.String(text), n)
	}
}

// examined counts the keys and documents that the server has looked at, for any test.
func (f *fixture) examined() int64 {
	counts := f.server.Run(f.t, "admin", `{"serverStatus": 1}`).Lookup("metrics", "queryExecutor").Document()
	return counts.Lookup("scannedObjects").AsInt64() + counts.Lookup("scanned").AsInt64()
}

func TestLookupsUseIndexes(t *testing.T) {
	f := open(t)
	f.want(`COPY (SELECT printf('%024x', range) _id, range v, {name: 'n' || range} o, range % 2 a, range // 2 b, range h, range p, range s, range n,
		if(range % 2 = 0, 'z' || range, NULL) z, current_date - 2500 + range::INT t FROM range(5000))
		TO (getvariable('uri')) (FORMAT mongo, collection 'c', object_ids '_id')`, "5000")
	f.run(`{"createIndexes": "c", "indexes": [{"key": {"v": 1}, "name": "v"}, {"key": {"o.name": 1}, "name": "name"},
		{"key": {"a": 1, "b": -1}, "name": "compound"}, {"key": {"h": "hashed"}, "name": "hashed"}, {"key": {"t": 1}, "name": "t"},
		{"key": {"p": 1}, "name": "partial", "partialFilterExpression": {"p": {"$gt": 10}}},
		{"key": {"s": 1}, "name": "unique", "unique": true, "sparse": true}, {"key": {"z": 1}, "name": "z"}, {"key": {"n": 1}, "name": "n"}]}`)
	f.run(`{"create": "w", "viewOn": "c", "pipeline": [{"$project": {"renamed": "$v"}}]}`)
	f.Exec(t, "SET TimeZone = 'Asia/Tokyo'; SET VARIABLE keys = [5, 1500, 2500]")
	const c, slack = "@c[[sample_size = 4, types = {z: 'TEXT', n: 'TEXT'}]] WHERE ", 60
	for from, rows := range map[string]int64{
		c + "v = 1234":                                     1,
		c + "_id = printf('%024x', 1234)":                  1,
		c + "o.name LIKE 'n123%'":                          11,
		c + "v BETWEEN 10 AND 12 OR v = 2000":              4,
		c + "v IN getvariable('keys')":                     3,
		c + "v = 7 AND o.name <> 'x'":                      1,
		c + "a = 1 AND b = 7":                              1,
		c + "b > 2495 AND a IN (0, 1)":                     8,
		c + "a = 1 AND b = 7 OR v = 100":                   2,
		c + "h = 7":                                        1,
		c + "p = 70":                                       1,
		c + "s = 7":                                        1,
		c + "z = 'z8'":                                     1,
		c + "n = '8'":                                      1,
		c + "t::DATE = current_date - 100":                 1,
		c + "t BETWEEN now() - INTERVAL 48 HOUR AND now()": 2,
		"@c[[columns = {b: 'INT'}, filter = '{a: 1}']] WHERE b = 7": 1,
		"@w[[sample_size = 4]] WHERE renamed = 7":                   1,
	} {
		before := f.examined()
		f.want("SELECT count(*) FROM "+from, fmt.Sprint(rows))
		if n := f.examined() - before; n > 2*rows+slack {
			t.Errorf("%s examined %d keys and documents: %s", from, n, f.sent())
		}
	}
	sqltest.Contains(t, f.sent(), "filter {")
}
