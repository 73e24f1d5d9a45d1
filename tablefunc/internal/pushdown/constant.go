package pushdown

import (
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/duckdb/duckdb-go/v2/mapping"
	"github.com/tidwall/gjson"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc/internal/capi"
)

// A Type is a type as a plan has it.
type Type struct {
	// ID is its name without parameters, such as DECIMAL or TIMESTAMP WITH TIME ZONE.
	ID   string
	info gjson.Result
}

func parseType(node gjson.Result) Type { return Type{node.Get("id").Str, node.Get("type_info")} }

// Collation returns that of a VARCHAR, or "".
func (t Type) Collation() string { return t.info.Get("collation").Str }

// String returns the type as SQL, without a collation.
func (t Type) String() string {
	if alias := t.info.Get("alias").Str; alias != "" {
		return sqltext.Name(alias)
	}
	child := parseType(t.info.Get("child_type"))
	field := func(f gjson.Result) string {
		return sqltext.Name(f.Get("first").Str) + " " + parseType(f.Get("second")).String()
	}
	switch t.ID {
	case "DECIMAL":
		return fmt.Sprintf("DECIMAL(%d,%d)", t.info.Get("width").Int(), t.info.Get("scale").Int())
	case "ENUM":
		return "ENUM(" + each.Join(t.members(), ", ", sqltext.String) + ")"
	case "LIST":
		return child.String() + "[]"
	case "ARRAY":
		return fmt.Sprintf("%v[%d]", child, t.info.Get("size").Int())
	case "STRUCT":
		return "STRUCT(" + each.Join(t.info.Get("child_types").Array(), ", ", field) + ")"
	case "MAP":
		return fmt.Sprintf("MAP(%v, %v)", parseType(child.info.Get("child_types.0.second")), parseType(child.info.Get("child_types.1.second")))
	}
	return t.ID
}

func (t Type) members() []string { return jsonTexts(t.info.Get("values")) }

func jsonTexts(list gjson.Result) []string { return each.Map(list.Array(), gjson.Result.String) }

func constant(t Type, node gjson.Result) *Expr {
	return &Expr{Kind: Constant, Type: t, JSON: node, value: func() mapping.Value { return t.create(node) }}
}

// Elems returns the elements of a Constant that is a LIST.
func (e *Expr) Elems() (elems []*Expr, ok bool) {
	elem := parseType(e.Type.info.Get("child_type"))
	return each.Map(e.JSON.Get("value.children").Array(), func(node gjson.Result) *Expr { return constant(elem, node) }),
		e.Kind == Constant && e.Type.ID == "LIST" && !e.JSON.Get("is_null").Bool()
}

// Value returns the value of a Constant, which the caller must destroy. It is not ok for a nested
// or an unusual type.
func (e *Expr) Value() (v mapping.Value, ok bool) {
	if e.Kind == Constant {
		v = e.value()
	}
	return v, v.Ptr != nil
}

var errNoValue = errors.New("it is no constant of a usual type")

// text returns that of a [Expr.Value], or nil for NULL.
func (e *Expr) text() (*string, error) {
	v, ok := e.Value()
	if !ok {
		return nil, errNoValue
	}
	defer mapping.DestroyValue(&v)
	if mapping.IsNullValue(v) {
		return nil, nil //nolint:nilnil // that is its value
	}
	return new(capi.Text(v)), nil
}

// SQL returns a Constant with its type, where it has a [Expr.Value].
func (e *Expr) SQL() (sql string, ok bool) {
	text, err := e.text()
	if err != nil {
		return "", false
	}
	if sql = "NULL"; text != nil {
		sql = sqltext.String(*text)
	}
	if e.Type.ID == "NULL" {
		return sql, true
	}
	return "CAST(" + sql + " AS " + e.Type.String() + ")", true
}

//nolint:gosec // each number has been written from the type that it is given back
func (t Type) create(node gjson.Result) mapping.Value {
	if node.Get("is_null").Bool() {
		return mapping.CreateNullValue()
	}
	v := node.Get("value")
	n, _ := strconv.ParseInt(v.Raw, 10, 64)
	x, err := strconv.ParseFloat(strings.TrimSuffix(node.Raw[strings.LastIndexByte(node.Raw, ':')+1:], "}"), 64) // gjson knows no NAN
	if err != nil && (t.ID == "FLOAT" || t.ID == "DOUBLE") {
		return mapping.Value{}
	}
	lower, upper := uint64(n), n>>63
	if v.IsObject() {
		lower, upper = v.Get("lower").Uint(), v.Get("upper").Int()
	}
	if t.info.Get("alias").Str != "" {
		return mapping.Value{}
	}
	switch t.ID {
	case "BOOLEAN":
		return mapping.CreateBool(v.Bool())
	case "TINYINT":
		return mapping.CreateInt8(int8(n))
	case "SMALLINT":
		return mapping.CreateInt16(int16(n))
	case "INTEGER":
		return mapping.CreateInt32(int32(n))
	case "BIGINT":
		return mapping.CreateInt64(n)
	case "HUGEINT":
		return mapping.CreateHugeInt(mapping.NewHugeInt(lower, upper))
	case "UTINYINT":
		return mapping.CreateUInt8(uint8(n))
	case "USMALLINT":
		return mapping.CreateUInt16(uint16(n))
	case "UINTEGER":
		return mapping.CreateUInt32(uint32(n))
	case "UBIGINT":
		return mapping.CreateUInt64(v.Uint())
	case "UHUGEINT":
		return mapping.CreateUHugeInt(mapping.NewUHugeInt(lower, v.Get("upper").Uint()))
	case "DECIMAL":
		return mapping.CreateDecimal(mapping.NewDecimal(uint8(t.info.Get("width").Uint()), uint8(t.info.Get("scale").Uint()), mapping.NewHugeInt(lower, upper)))
	case "FLOAT":
		return mapping.CreateFloat(float32(x))
	case "DOUBLE":
		return mapping.CreateDouble(x)
	case "VARCHAR":
		return mapping.CreateVarcharLength(v.Str, mapping.IdxT(len(v.Str)))
	case "BLOB":
		return mapping.CreateBlob(unescape(v.Str))
	case "UUID": // which is stored with its first bit flipped
		return mapping.CreateUUID(mapping.NewUHugeInt(lower, uint64(upper)^1<<63))
	case "DATE":
		return mapping.CreateDate(mapping.NewDate(int32(n)))
	case "TIME":
		return mapping.CreateTime(mapping.NewTime(n))
	case "TIMESTAMP":
		return mapping.CreateTimestamp(mapping.NewTimestamp(n))
	case "TIMESTAMP WITH TIME ZONE":
		return mapping.CreateTimestampTZ(mapping.NewTimestamp(n))
	case "TIMESTAMP_S":
		return mapping.CreateTimestampS(mapping.NewTimestampS(n))
	case "TIMESTAMP_MS":
		return mapping.CreateTimestampMS(mapping.NewTimestampMS(n))
	case "TIMESTAMP_NS":
		return mapping.CreateTimestampNS(mapping.NewTimestampNS(n))
	case "INTERVAL":
		return mapping.CreateInterval(mapping.NewInterval(int32(v.Get("months").Int()), int32(v.Get("days").Int()), v.Get("micros").Int()))
	case "ENUM":
		enum := mapping.CreateEnumType(t.members())
		defer mapping.DestroyLogicalType(&enum)
		return mapping.CreateEnumValue(enum, uint64(n))
	}
	return mapping.Value{}
}

// unescape reads the text of a BLOB, in which every backslash begins \xNN.
func unescape(text string) []byte {
	blob := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		if text[i] != '\\' {
			blob = append(blob, text[i])
			continue
		}
		blob, _ = hex.AppendDecode(blob, []byte(text[i+2:i+4]))
		i += 3
	}
	return blob
}

// A Signature sums up a call of a function, so that a Get can be told from its bind. Equal calls
// have the same. So may a few that differ.
type Signature string

func signature(function string, texts []string) Signature {
	slices.Sort(texts)
	return Signature(fmt.Sprintf("%s%q", function, texts))
}

// SignatureOf returns that of a call that DuckDB binds. It needs the names of the positional parameters.
func SignatureOf(function string, positional []string, args capi.Args) Signature {
	var texts []string
	for name, v := range args {
		if i := slices.Index(positional, name); i >= 0 {
			name = strconv.Itoa(i)
		}
		texts = append(texts, name+"="+plainText(v))
	}
	return signature(function, texts)
}

// Signature returns that of a Get.
func (o *Operator) Signature() Signature {
	var texts []string
	add := func(name string, arg gjson.Result) {
		if arg.Get("is_null").Bool() || name == capi.Witness {
			return
		}
		v := parseType(arg.Get("type")).create(arg)
		defer mapping.DestroyValue(&v)
		texts = append(texts, name+"="+plainText(v))
	}
	for i, arg := range o.JSON.Get("parameters").Array() {
		add(strconv.Itoa(i), arg)
	}
	for _, arg := range o.JSON.Get("named_parameters").Array() {
		add(arg.Get("key").Str, arg.Get("value"))
	}
	return signature(o.Scan.Function, texts)
}

// plainText returns the text of a string, a whole number or a truth, and "" for any other value.
func plainText(v mapping.Value) string {
	if v.Ptr == nil || mapping.LogicalTypeGetAlias(mapping.GetValueType(v)) != "" {
		return ""
	}
	switch mapping.GetTypeId(mapping.GetValueType(v)) {
	case mapping.TypeVarchar, mapping.TypeBoolean, mapping.TypeInteger, mapping.TypeBigInt:
		return capi.Text(v)
	default:
		return ""
	}
}
