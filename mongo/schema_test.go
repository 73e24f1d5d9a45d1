package mongo_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

const uuid = `{"$binary": {"base64": "AAAAAAAAAAAAAAAAAAAAAQ==", "subType": "04"}}`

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
