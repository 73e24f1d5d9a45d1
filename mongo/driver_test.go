package mongo_test

import (
	"encoding/hex"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/internal/testkit/mongotest"
)

// everyKind has values of each BSON type, under the name that $type gives it.
var everyKind = map[string][]string{
	"double":              {`-1.5`, `0.1`, `1e300`},
	"string":              {`""`, `"a'b"`, `"é"`},
	"object":              {`{"k": 1}`, `{"k": 2}`},
	"array":               {`[]`, `[1, 2]`},
	"binData":             {`{"$binary": {"base64": "AP8=", "subType": "00"}}`, `{"$binary": {"base64": "AQE=", "subType": "00"}}`},
	"undefined":           {`{"$undefined": true}`},
	"objectId":            {`{"$oid": "650000000000000000000001"}`, `{"$oid": "f50000000000000000000000"}`},
	"bool":                {`false`, `true`},
	"date":                {`{"$date": {"$numberLong": "-1"}}`, `{"$date": "2024-10-27T00:30:00Z"}`, `{"$date": "2024-10-27T01:30:00.001Z"}`},
	"null":                {`null`},
	"regex":               {`{"$regularExpression": {"pattern": "^a", "options": "i"}}`},
	"dbPointer":           {`{"$dbPointer": {"$ref": "a.b", "$id": {"$oid": "650000000000000000000001"}}}`},
	"javascript":          {`{"$code": "f()"}`},
	"symbol":              {`{"$symbol": "s"}`, `{"$symbol": "t"}`},
	"javascriptWithScope": {`{"$code": "f()", "$scope": {"k": true}}`},
	"int":                 {`-2147483648`, `0`, `7`},
	"timestamp":           {`{"$timestamp": {"t": 1, "i": 2}}`},
	"long":                {`-9223372036854775808`, `9007199254740992`, `9007199254740993`},
	"decimal":             {`{"$numberDecimal": "-0.005"}`, `{"$numberDecimal": "1.01"}`, `{"$numberDecimal": "1E+25"}`},
	"minKey":              {`{"$minKey": 1}`},
	"maxKey":              {`{"$maxKey": 1}`},
}

// literalOf spells in SQL a value that the driver has decoded, and says whether both
// languages order its type.
func literalOf(v bson.RawValue) (literal string, ordered bool) {
	switch v.Type {
	case bson.TypeNull:
		return "NULL", false
	case bson.TypeDouble:
		return strconv.FormatFloat(v.Double(), 'e', -1, 64), true
	case bson.TypeInt32, bson.TypeInt64:
		return fmt.Sprint(v.AsInt64()), true
	case bson.TypeDecimal128:
		exact, _ := new(big.Rat).SetString(v.Decimal128().String())
		return exact.FloatString(3), true
	case bson.TypeString:
		return sqltext.String(v.StringValue()), true
	case bson.TypeSymbol:
		return sqltext.String(v.Symbol()), true
	case bson.TypeObjectID:
		return sqltext.String(v.ObjectID().Hex()), true
	case bson.TypeBoolean:
		return fmt.Sprint(v.Boolean()), true
	case bson.TypeDateTime:
		return fmt.Sprintf("to_timestamp(0) + to_milliseconds(%d)", v.DateTime()), true
	case bson.TypeBinary:
		_, data := v.Binary()
		return "unhex('" + hex.EncodeToString(data) + "')", true
	}
	text := string(must(bson.MarshalExtJSON(bson.M{"v": v}, false, false)))
	if text = text[len(`{"v":`) : len(text)-1]; v.Type == bson.TypeEmbeddedDocument || v.Type == bson.TypeArray {
		return strings.ReplaceAll(text, `"`, `'`), false
	}
	return sqltext.String(text), false
}

func TestValuesAndConditionsAgreeWithTheDriver(t *testing.T) {
	for zone, s := range map[string]*mongotest.Server{"UTC": server, "Europe/Berlin": mongotest.Named(t, "mongo-busy")} {
		f := openOn(t, s)
		f.Exec(t, "SET TimeZone = '"+zone+"'")
		c := s.Client.Database(f.database).Collection("c")
		f.run(`{"createIndexes": "c", "indexes": [{"key": {"kind": 1, "v": 1}, "name": "v"}]}`)
		find := func(filter bson.M) (docs []bson.Raw, ids string) {
			if err := must(c.Find(t.Context(), filter)).All(t.Context(), &docs); err != nil {
				t.Fatal(err)
			}
			sum := 0
			for _, doc := range docs {
				sum += int(doc.Lookup("bit").Int32())
			}
			return docs, fmt.Sprint(sum)
		}
		for kind, values := range everyKind {
			for i, v := range values {
				f.insert("c", fmt.Sprintf(`{"kind": %q, "bit": %d, "v": %s}`, kind, 1<<i, v))
			}
			docs, _ := find(bson.M{"kind": kind, "v": bson.M{"$type": kind}})
			if len(docs) != len(values) {
				t.Fatalf("the driver finds %d of the type %s", len(docs), kind)
			}
			for _, doc := range docs {
				literal, ordered := literalOf(doc.Lookup("v"))
				query := fmt.Sprintf("SELECT coalesce(sum(bit), 0) FROM @c[[filter = '{kind: %q}']] WHERE v ", kind)
				f.want(query+"IS NOT DISTINCT FROM "+literal, fmt.Sprint(doc.Lookup("bit").Int32()))
				for operator, name := range map[string]string{"=": "$eq", "<>": "$ne", "<": "$lt", ">=": "$gte"} {
					if ordered {
						_, want := find(bson.M{"kind": kind, "v": bson.M{name: doc.Lookup("v")}})
						f.want(query+operator+" "+literal, want)
					}
				}
			}
		}
	}
}

// Whatever its type, a value that the sample missed fails mongo_scan as it fails mongo_query.
func TestMismatchUnderWhere(t *testing.T) {
	f := open(t)
	for _, index := range []string{"", `{"q": 1}`, `{"a": 1, "q": 1}`} {
		c := fmt.Sprint("c", len(index))
		f.insert(c, `{"_id": 1, "a": 1, "q": 1}`, `{"_id": 2, "a": 1}`, `{"_id": 3, "a": 1, "q": 9}`)
		if index != "" {
			f.run(`{"createIndexes": "` + c + `", "indexes": [{"name": "q", "key": ` + index + `}]}`)
		}
		for kind, values := range everyKind {
			isNumber := kind == "double" || kind == "decimal"
			if kind == "int" || kind == "long" || kind == "null" || isNumber && index != "" { // an index compares all numbers rightly
				continue
			}
			f.run(`{"update": "` + c + `", "updates": [{"q": {"_id": 2}, "u": {"a": 1, "q": ` + values[0] + `}}]}`)
			f.wantError("FROM @"+c+"[[sample_size = 2]] WHERE a = 1 AND q > 5", `"q" of the document with _id 2 is the `+kind)
		}
	}
}
