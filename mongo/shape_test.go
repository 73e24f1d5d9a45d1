package mongo_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/mongo"
)

// The server judges which keys are equal, by refusing the second.
func TestKeysAreEqualWhereTheServerSaysSo(t *testing.T) {
	t.Parallel()
	f := open(t)
	var keys []string
	for _, digits := range strings.Fields("0 -0 0E+3 1 1.0 1.00 10 1E+1 0.5 0.50 0.1 0.10 1E+22 1E+23 10E+22 9007199254740992 9007199254740993 9223372036854775808 1E+400 NaN Infinity -Infinity") {
		keys = append(keys, `{"$numberDecimal": "`+digits+`"}`)
		if digits != "1E+400" {
			keys = append(keys, `{"$numberDouble": "`+digits+`"}`)
		}
	}
	keys = append(keys, `0`, `1`, `9007199254740993`, `"1"`, `{"$symbol": "1"}`, `null`, `true`, `{"$date": "1970-01-01T00:00:00.001Z"}`, `{}`, `{"a": null}`, `{"a": [1]}`, `{"a": [1.0]}`)
	for i, key := range keys {
		f.insert("c", fmt.Sprintf(`{"_id": {"k": %s, "n": %d}}`, key, i))
	}
	f.Want(t, `WITH spelled AS (SELECT list(_id->>'n' ORDER BY (_id->>'n')::INT)::INT[] AS alike FROM mongo_copy('c', uri = getvariable('uri')) GROUP BY regexp_replace(_id, ',"n":\d+}$', '')),
		judged AS (SELECT list_sort(alike) FROM mongo_aggregate('c', '[{$group: {_id: "$_id.k", alike: {$push: "$_id.n"}}}]', uri = getvariable('uri'), columns = {alike: 'INT[]'}))
		(FROM spelled EXCEPT FROM judged) UNION ALL (FROM judged EXCEPT FROM spelled)`)
}

func TestWhatAShapeGrowsInto(t *testing.T) {
	t.Parallel()
	f := open(t)
	decimal := func(digits string) string { return `{"$numberDecimal": "` + digits + `"}` }
	binary := func(subtype string) string { return `{"$binary": {"base64": "AQ==", "subType": "` + subtype + `"}}` }
	var wide []string
	for i := range 201 {
		wide = append(wide, fmt.Sprintf(`"k%d": 1`, i))
	}
	const widened, respelled = false, true
	for i, c := range []struct {
		first, second, typ string
		respelled          bool
	}{
		{`1`, `2.0`, "DOUBLE", widened},
		{`1`, `9007199254740993`, "BIGINT", widened},
		{`9007199254740993`, `2.5`, "JSON", respelled},
		{`9223372036854775807`, decimal("0.25"), "DECIMAL(22,2)", widened},
		{decimal("1.5"), decimal("0.3333333333333333333333333333333333"), "DECIMAL(38,34)", widened},
		{decimal("1.5"), decimal("1E+30"), "DECIMAL(38,1)", widened},
		{decimal("1E+30"), decimal("1E-10"), "JSON", respelled},
		{decimal("1.5"), decimal("NaN"), "JSON", respelled},
		{decimal("0.1"), `0.1`, "JSON", respelled},
		{`null`, `[{"a": 1}]`, "STRUCT(a BIGINT)[]", widened},
		{`[]`, `[[true]]`, "BOOLEAN[][]", widened},
		{`[1]`, `["1"]`, "JSON[]", respelled},
		{`{}`, `{"a": 1}`, "STRUCT(a BIGINT)", respelled},
		{`{"a": 1}`, `{"A": "x"}`, "STRUCT(a BIGINT, A_1 VARCHAR)", widened},
		{`{"a": 1}`, `{` + strings.Join(wide, ", ") + `}`, "JSON", respelled},
		{binary("00"), binary("03"), "JSON", respelled},
		{`{"$date": "2024-01-01T00:00:00Z"}`, `{"$date": {"$numberLong": "9223372036854775807"}}`, "JSON", respelled},
	} {
		name := fmt.Sprint("c", i)
		f.insert(name, `{"v": `+c.first+`}`)
		f.Exec(t, "SET VARIABLE shape = (SELECT shape FROM mongo_shape('"+name+"', uri = getvariable('uri')))")
		f.insert(name, `{"v": `+c.second+`}`)
		query := "SELECT any_value(typeof(v)), count(*) FROM mongo_copy('" + name + "', uri = getvariable('uri'), shape = %s) WHERE v IS NOT NULL OR _id IS NOT NULL"
		_, err := f.Conn.ExecContext(t.Context(), fmt.Sprintf(query, "getvariable('shape')"))
		if outgrown, ok := errors.AsType[*mongo.OutgrownError](err); !ok || outgrown.Respelled != c.respelled {
			t.Errorf("%s and then %.50s: the error is %#v", c.first, c.second, err)
		} else {
			f.Want(t, fmt.Sprintf(query, sqltext.String(outgrown.Shape)), c.typ+"|2")
		}
	}
}

func TestACopyKeepsOddFields(t *testing.T) {
	t.Parallel()
	f := open(t)
	wide := bson.D{{Key: "_id", Value: 1}, {Key: "_extra", Value: 1}, {Key: "_gadwall_gone", Value: true}, {Key: "odd", Value: bson.D{{Key: "$oid", Value: "x"}}}}
	for i := range 177 {
		wide = append(wide, bson.E{Key: fmt.Sprint("k", i), Value: i})
	}
	must(f.server.Client.Database(f.database).Collection("c").InsertOne(t.Context(), wide))
	f.Exec(t, "SET VARIABLE shape = (SELECT shape FROM mongo_shape('c', uri = getvariable('uri'), target = 'mysql'))")
	f.Want(t, "SELECT _extra_1, _gadwall_gone_1, odd::VARCHAR, k175, _extra::VARCHAR FROM mongo_copy('c', uri = getvariable('uri'), shape = getvariable('shape'))",
		`1|true|{"$literal":{"$oid":"x"}}|175|{"k176":176}`)

	must(f.server.Client.Database(f.database).Collection("bad").InsertOne(t.Context(), bson.M{"_id": 7, "s": "\xff"}))
	for call, want := range map[string]string{
		"'bad'":                        "_id 7",
		"'c', shape = '{}'":            "not one that mongo_shape has given",
		`'c', shape = '{"format": 2}'`: "later version",
		"'c', ids = ['x'::BLOB]":       "the BSON of {_id: …}",
		"'c', as_of = 1":               "only with ids",
	} {
		f.WantError(t, "FROM mongo_copy("+call+", uri = getvariable('uri'))", want)
	}
}

// Users' databases hold such texts.
func TestAStoredShapeIsRead(t *testing.T) {
	t.Parallel()
	f := open(t)
	f.insert("c", `{"_id": 1, "name": "b"}`)
	const stored = `{"format":1,"target":"duckdb","fields":[{"key":"_id","kinds":"any"},{"key":"Name","kinds":"objectId"},{"key":"name","name":"name_1","kinds":"string"},
		{"key":"a","kinds":"array","elements":{"kinds":"object","fields":[{"key":"p","kinds":"integer long decimal","digits":4,"scale":2}]}}]}`
	f.Want(t, "SELECT typeof(_id), name_1, typeof(a) FROM mongo_copy('c', uri = getvariable('uri'), shape = '"+stored+"')", "VARCHAR|b|STRUCT(p DECIMAL(22,2))[]")
}
