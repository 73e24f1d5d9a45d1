package mongo_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
	"github.com/gadwall-db/gadwall/tablefunc"
)

const uuid = `{"$binary": {"base64": "AAAAAAAAAAAAAAAAAAAAAQ==", "subType": "04"}}`

func TestInferredTypes(t *testing.T) {
	f := open(t)
	decimal := func(text string) string { return `{"$numberDecimal": "` + text + `"}` }
	for i, test := range []struct {
		values []string
		want   string
	}{
		{[]string{`1`, `null`}, "INTEGER: 1, NULL"},
		{[]string{`1`, `{"$numberLong": "2"}`}, "BIGINT: 1, 2"},
		{[]string{`1`, `2.75`, `{"$numberDouble": "NaN"}`}, "DOUBLE: 1.0, 2.75, nan"},
		{[]string{`9007199254740993`, `1.5`}, "DECIMAL(21,1): 9007199254740993.0, 1.5"},
		{[]string{`9007199254740993`, `1e300`}, "JSON: 9007199254740993, 1E+300"},
		{[]string{decimal("0.10"), decimal("12345678901234567.89"), decimal("-0"), decimal("-1E+3")}, "DECIMAL(22,2): 0.10, 12345678901234567.89, 0.00, -1000.00"},
		{[]string{decimal("0E-6176"), decimal("1.5")}, "DECIMAL(21,1): 0.0, 1.5"},
		{[]string{decimal("1E+100"), decimal("NaN")}, "VARCHAR: 1E+100, NaN"},
		{[]string{`"a"`, `{"$oid": "650000000000000000000001"}`, `{"$symbol": "s"}`}, "VARCHAR: a, 650000000000000000000001, s"},
		{[]string{`"02139"`, `94105`}, "VARCHAR: 02139, 94105"},
		{[]string{`"a"`, `true`, `2.5`, `{"$date": "2024-01-01T00:00:00Z"}`}, "VARCHAR: a, true, 2.5, 2024-01-01 00:00:00"},
		{[]string{decimal("1E+30"), decimal("0.5")}, "DECIMAL(32,1): 1000000000000000000000000000000.0, 0.5"},
		{[]string{`true`}, "BOOLEAN: true"},
		{[]string{`{"$date": {"$numberLong": "253402300800000"}}`, `{"$date": {"$numberLong": "-1"}}`}, "TIMESTAMP: 10000-01-01 00:00:00, 1969-12-31 23:59:59.999"},
		{[]string{uuid}, "UUID: 00000000-0000-0000-0000-000000000001"},
		{[]string{strings.Replace(uuid, "04", "03", 1)}, `BLOB: ` + strings.Repeat(`\x00`, 15) + `\x01`},
		{[]string{`{"$binary": {"base64": "YQ==", "subType": "02"}}`}, "BLOB: a"},
		{[]string{`{}`, `{"k": 1}`}, "STRUCT(k INTEGER): {'k': NULL}, {'k': 1}"},
		{[]string{`[]`, `["x", null]`}, "VARCHAR[]: [], [x, NULL]"},
		{[]string{`{}`}, "JSON: {}"},
		{[]string{`null`}, "JSON: NULL"},
		{[]string{`1`, `[1]`}, "JSON: 1, [1]"},
		{[]string{`[{"price": ` + decimal("19.99") + `, "tags": ["p", "q"]}]`}, "STRUCT(price DECIMAL(22,2), tags VARCHAR[])[]: [{'price': 19.99, 'tags': [p, q]}]"},
		{[]string{`{"$ref": "c", "$id": 7}`}, `STRUCT("$ref" VARCHAR, "$id" INTEGER): {'$ref': c, '$id': 7}`},
		{[]string{`{"a": 1}`, `{"A": 2, "": 3}`}, `STRUCT(a_1 INTEGER, A INTEGER, column0 INTEGER): {'a_1': 1, 'A': NULL, 'column0': NULL}, {'a_1': NULL, 'A': 2, 'column0': 3}`},
		{[]string{`{"$undefined": true}`, `{"$maxKey": 1}`, `{"$timestamp": {"t": 1, "i": 2}}`}, `JSON: {"$undefined":true}, {"$maxKey":1}, {"$timestamp":{"t":1,"i":2}}`},
	} {
		var docs []string
		for _, v := range test.values {
			docs = append(docs, fmt.Sprintf(`{"case": %d, "v": %s}`, i, v))
		}
		f.insert("c", docs...)
		f.want(fmt.Sprintf("SELECT any_value(typeof(v)) || ': ' || string_agg(coalesce(v::VARCHAR, 'NULL'), ', ') FROM @c[[filter = '{case: %d}']]", i), test.want)
	}
	if notices := slices.DeleteFunc(f.Notices(), func(n tablefunc.Notice) bool {
		return n.Verbose || strings.Contains(n.Text, `"a" as a_1`) || strings.Contains(n.Text, "closer type")
	}); len(notices) > 0 {
		t.Error(notices)
	}
}

func TestValueThatTheSampleMissed(t *testing.T) {
	f := open(t)
	for i, test := range []struct{ usual, odd, message string }{
		{`10`, `"n/a"`, `is the string "n/a", which BIGINT cannot hold`},
		{`1`, `2.75`, "is the double 2.75, which BIGINT cannot hold (digits would be lost)"},
		{`1.5`, `9007199254740993`, "is the long 9007199254740993, which DOUBLE"},
		{`"a"`, `5`, "is the int 5, which VARCHAR"},
		{`{"$numberDecimal": "1.5"}`, `{"$numberDecimal": "1.55"}`, "DECIMAL(21,1)"},
		{`[1]`, `1`, "which BIGINT[]"},
		{`{"$date": "2024-01-01T00:00:00Z"}`, `{"$date": {"$numberLong": "9223372036854775807"}}`, "out of range"},
	} {
		c := fmt.Sprint("c", i)
		docs := slices.Insert(slices.Repeat([]string{`{"v": ` + test.usual + `}`}, 40), 20, `{"v": `+test.odd+`}`)
		f.insert(c, docs...)
		f.wantError("FROM @"+c+"[[sample_size = 10]]", `field "v" of the document with _id ObjectId('`, test.message, "sample_size = -1", "on_mismatch")
		f.want("SELECT count(*), count(v) FROM @"+c+"[[sample_size = 10, on_mismatch = 'null']]", "41|40")
		f.wantWarning("gave NULL for 1 bad value", test.message)
		f.want("SELECT count(*) FROM @"+c+"[[sample_size = 10, schema_mode = 'DROPMALFORMED']]", "40")
		if notices := f.Notices(); notices[len(notices)-1].Dropped != 1 {
			t.Error(notices)
		}
	}
	f.insert("large", around(`{"v": 1}`, `{"v": 2.75}`)...)
	f.wantError("SELECT sum(v) FROM @large", "2.75")
	f.want("SELECT sum(v) FROM @large[[sample_size = -1]]", "5002.75")
	f.insert("long", around(`{"v": 1}`, `{"v": 9007199254740993}`)...)
	f.want("SELECT max(v) FROM @long", "9007199254740993")
}

func TestDroppedRowLeavesNothingBehind(t *testing.T) {
	f := open(t)
	f.insert("c", `{"a": "x", "l": [{"n": 1}, {"n": "bad"}]}`, `{"l": [{}]}`)
	f.want("FROM @c[[columns = {a: 'TEXT', l: 'STRUCT(n INT)[]'}, on_mismatch = 'drop']]", "NULL|[{'n': NULL}]")
}

func TestLateFields(t *testing.T) {
	f := open(t)
	f.insert("c", append(around(`{"l": [{"a": 1}]}`, `{"l": [{"a": "x", "deep": 2}], "middle": 1}`), `{"late": "x"}`)...)
	f.want("SELECT count(COLUMNS(*)) FROM @c[[on_mismatch = 'null']]", "5002|5001|1")
	f.wantWarning(`"l[].deep" (1 value), "middle" (1 value)`, "extra")
	f.want("SELECT rest FROM @c[[extra = 'rest', on_mismatch = 'null']] WHERE rest IS NOT NULL", `{"l.0.a":"x","l.0.deep":2,"middle":1}`)
	if strings.Contains(f.Warnings(), "middle") {
		t.Error("extra holds the field, yet it is called missed")
	}
}

func TestAStraySpellingTakesNoName(t *testing.T) {
	f := open(t)
	const usual = `{"status": "a", "o": {"k": 1}}`
	f.insert("c", `{"Status": "x", "o": {"K": 5}}`, usual, usual)
	f.want("SELECT count(status), count(Status_1), sum(o.k), sum(o.K_1) FROM @c", "2|1|2|5")
	sqltest.Contains(t, f.Warnings(), `"K" as K_1, "Status" as Status_1`)
}

func TestAwkwardKeys(t *testing.T) {
	f := open(t)
	f.insert("c", `{"_id": `+uuid+`, "name": "b", "a.b": 1, "a": {"b": 2}, "x y": 3}`, `{"_id": `+strings.Replace(uuid, "Q==", "g==", 1)+`, "Name": "A"}`)
	f.want(`SELECT Name, name_1, "a.b", a.b, "x y" FROM @c WHERE _id = '00000000-0000-0000-0000-000000000001' OR "a.b" IS NULL`, "NULL|b|1|2|3", "A|NULL|NULL|NULL|NULL")
	f.Exec(t, "SET VARIABLE pasted = (SELECT any_value(columns) FROM mongo_schema('c', uri = getvariable('uri')))")
	f.want("FROM @c[[columns = getvariable('pasted')]]", f.Rows(t, f.sql("FROM @c"))...)

	f.insert("twice", `{"k": 1, "k": 2}`)
	f.wantError("FROM @twice", "has this key twice")
}

func TestColumns(t *testing.T) {
	f := open(t)
	f.insert("c", `{"_id": 1, "price": "19.90", "zip": 94105, "o": {"k": 5, "l": [7, 8]}, "items": [{"sku": "a"}], "t": {"$date": "2024-01-02T00:00:00Z"}}`)
	for columns, want := range map[string]string{
		`'["o.k", "o", "o.l.1"]'`:                                     "5|{'k': 5, 'l': [7, 8]}|8",
		`['items.0.sku', 'zip.below']`:                                "a|NULL",
		`'{"price": "DECIMAL(10,2)", "zip": "VARCHAR", "t": "DATE"}'`: "19.90|94105|2024-01-02",
		`{o: 'MAP(VARCHAR, JSON)', items: 'VARCHAR', t: 'TEXT'}`:      `{k=5, l='[7,8]'}|[{"sku":"a"}]|2024-01-02 00:00:00`,
		`{k: {type: 'TINYINT', path: 'o.k'}}`:                         "5",
		`{'o.k': 'INT', items: 'JSON', t: 'TEXT'}, extra = 'rest'`:    `5|[{"sku":"a"}]|2024-01-02 00:00:00|{"_id":1,"price":"19.90","zip":94105,"o.l":[7,8]}`,
	} {
		f.want("FROM @c[[columns = "+columns+" ]]", want)
	}
	f.want(`SELECT "$"->'o'->'k' FROM @c[[columns = {'$': 'JSON'}]]`, "5")
	f.Notices()
	f.want("FROM @c[[columns = ['prise'] ]]", "NULL")
	f.wantWarning(`has the field "prise"; did you mean "price"?`)
	f.want("FROM @c[[columns = {o: 'STRUCT(K INT)'}]]", "{'K': NULL}")
	f.wantWarning(`has the field "o.K"; did you mean "o.k"?`)
	for columns, want := range map[string]string{
		`['items.sku']`:    `"items" is an array`,
		`{zip: 'TINYINT'}`: "out of range",
		`{t: 'TIME'}`:      "another kind",
		`{zip: 'INTGER'}`:  "did you mean INTEGER",
		`'zip, price'`:     "columns must name columns",
		`[]`:               "columns must name columns",
	} {
		f.wantError("FROM @c[[columns = "+columns+" ]]", want)
	}
}

func TestEmptyCollection(t *testing.T) {
	f := open(t)
	f.run(`{"create": "c"}`)
	f.want("FROM @c")
	f.insert("c", `{"_id": 1, "a": "x"}`)
	f.want("FROM @c", "1|x")
}

func TestKeysThatAreData(t *testing.T) {
	f := open(t)
	docs := make([]string, 6000)
	for i := range docs {
		docs[i] = fmt.Sprintf(`{"_id": %d, "key%[1]d": %[1]d, "m": {"user%[1]d": %[1]d}}`, i)
	}
	f.insert("c", docs...)
	f.want("SELECT column_name, column_type FROM (DESCRIBE FROM @c)", "_id|BIGINT", "m|MAP(VARCHAR, BIGINT)", "_extra|JSON")
	f.wantWarning(`the JSON column "_extra"`)
	f.want("SELECT count(*) FROM @c WHERE m['user' || _id] = _id AND (_extra->>('key' || _id))::INT = _id", "6000")
	f.Exec(t, "SET VARIABLE pasted = (SELECT any_value(columns) FROM mongo_schema('c', uri = getvariable('uri')))")
	f.want("SELECT _extra->>'key3000' FROM @c[[columns = getvariable('pasted')]] WHERE _id = 3000", "3000")

	// No one place has many keys here, but together they are too many for a vector each.
	for i := range docs {
		docs[i] = fmt.Sprintf(`{"a": {"k%d": {"k%d": {"k%d": 1}}}}`, i%60, i/60%10, i/600)
	}
	f.insert("sparse", docs...)
	f.want("SELECT count(*), any_value(len(string_split(typeof(a), 'INTEGER'))) < 2500 FROM @sparse[[sample_size = -1]] WHERE to_json(a) LIKE '%:1%'", "6000|true")
}

func TestDeepAndLargeDocuments(t *testing.T) {
	f := open(t)
	f.insert("deep", strings.Repeat(`{"a": [`, 45)+"1"+strings.Repeat("]}", 45))
	f.want("SELECT to_json(a) = '"+strings.Repeat(`[{"a":`, 44)+"[1]"+strings.Repeat("}]", 44)+"' FROM @deep", "true")
	f.want("COPY (SELECT repeat('x', 15000000) s FROM range(3)) TO (getvariable('uri')) (FORMAT mongo, collection 'large'); SELECT sum(len(s)) FROM @large", "45000000")
}

func TestSchemaFunction(t *testing.T) {
	f := open(t)
	f.insert("c", `{"_id": 1, "v": 1, "l": [{"k": true}]}`, `{"_id": 2, "v": {"x": "a"}}`)
	f.want("SELECT path, bson_types, type FROM mongo_schema('c', uri = getvariable('uri'))",
		"$|{object=2}|NULL", "_id|{int=2}|INTEGER", "v|{int=1, object=1}|JSON", "v.x|{string=1}|NULL",
		`l|{array=1}|STRUCT("k" BOOLEAN)[]`, `l[]|{object=1}|STRUCT("k" BOOLEAN)`, "l[].k|{bool=1}|BOOLEAN")
	sqltest.Contains(t, f.Rows(t, "SELECT columns FROM mongo_schema('c', uri = getvariable('uri'))")[0], `{"_id": "INTEGER", "v": "JSON", `)
}
