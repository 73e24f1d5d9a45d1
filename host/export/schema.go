package export

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/gadwall-db/gadwall/tablefunc"
)

// A layout is a file's schema, and the column that fills each of its leaves.
type layout struct {
	schema  *parquet.Schema
	columns []*column
}

func layOut(fields []field) (layout, error) {
	var (
		l    layout
		root orderedGroup
	)
	for i, f := range fields {
		first := len(l.columns)
		node, stored := l.add(f.Type, nil)
		if node == nil {
			return l, fmt.Errorf("column %q is of type %v, which cannot be written; %s", f.Name, f.Type, cure(f.Name, tablefunc.JSON))
		}
		for _, c := range l.columns[first:] {
			c.field, c.place, c.stored = f, i, stored
		}
		if !f.required {
			node = parquet.Optional(node)
		}
		root.add(f.Name, node)
	}
	l.schema = parquet.NewSchema("schema", &root)
	return l, nil
}

// add appends the leaves of a type. It returns their node, which is nil if Parquet cannot
// hold them, and the type to which DuckDB converts the values first.
func (l *layout) add(t tablefunc.Type, path []step) (node parquet.Node, stored tablefunc.Type) {
	if len(path) > maxDepth {
		return nil, nil
	}
	path = slices.Clip(path)
	switch t := t.(type) {
	case tablefunc.List:
		if node, t.Elem = l.add(t.Elem, append(path, step{into: (*tablefunc.Values).Elem, repeats: true})); node == nil {
			return nil, nil
		}
		return parquet.List(parquet.Optional(node)), t
	case tablefunc.Struct:
		var group orderedGroup
		t = slices.Clone(t)
		for i, f := range t {
			into := func(v *tablefunc.Values) *tablefunc.Values { return v.Field(i) }
			if node, t[i].Type = l.add(f.Type, append(path, step{into: into})); node == nil {
				return nil, nil
			}
			group.add(f.Name, parquet.Optional(node))
		}
		return &group, t
	case tablefunc.Map:
		var key parquet.Node
		key, t.Key = l.add(t.Key, append(path, step{into: (*tablefunc.Values).Key, repeats: true, required: true}))
		if node, t.Value = l.add(t.Value, append(path, step{into: (*tablefunc.Values).Value, repeats: true})); key == nil || node == nil {
			return nil, nil
		}
		return parquet.Map(key, parquet.Optional(node)), t
	}
	leaf := leafOf(t)
	l.columns = append(l.columns, &column{leaf: leaf, index: len(l.columns), path: path})
	if leaf.cast != nil {
		t = leaf.cast
	}
	return leaf.node, t
}

// maxDepth keeps the definition levels of nested values within a byte.
const maxDepth = 100

// An orderedGroup keeps the order of its fields, where a Group sorts them.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g *orderedGroup) add(name string, node parquet.Node) {
	g.fields = append(g.fields, parquet.Group{name: node}.Fields()[0])
}

func (g *orderedGroup) Fields() []parquet.Field { return g.fields }

// GoType is never used to write, and the Group's would refuse names that Go's fields cannot have.
func (g *orderedGroup) GoType() reflect.Type { return reflect.TypeFor[map[string]any]() }

// A leaf says how the values of a type that is not nested are stored.
type leaf struct {
	node parquet.Node
	// cast, if set, is the type that DuckDB converts them to first.
	cast tablefunc.Type
	// get returns a null Value for what the file cannot hold.
	get        func(c *column, v *tablefunc.Values, row int) parquet.Value
	statistics statistics
}

// statistics says who finds the least and greatest value of a row group.
type statistics int

const (
	byLibrary statistics = iota
	// byBounds is for texts.
	byBounds
	// byNobody is for bounds that would overlook NaN, or that nobody filters by.
	byNobody
)

// leafOf gives no node for a type that Parquet cannot hold.
func leafOf(t tablefunc.Type) (l leaf) {
	switch t := t.(type) {
	case tablefunc.Decimal:
		return decimalLeaf(t)
	case tablefunc.Enum:
		return textLeaf()
	}
	switch t {
	case tablefunc.Boolean:
		l = leaf{node: parquet.Leaf(parquet.BooleanType), get: getBool}
	case tablefunc.TinyInt, tablefunc.SmallInt, tablefunc.Integer:
		l = leaf{node: parquet.Leaf(plainType{parquet.Int32Type}), get: getInt32}
	case tablefunc.BigInt:
		l = leaf{node: parquet.Leaf(plainType{parquet.Int64Type}), get: getInt64}
	case tablefunc.UTinyInt, tablefunc.USmallInt:
		l = leaf{node: parquet.Leaf(plainType{parquet.Int32Type}), get: getUint32}
	case tablefunc.UInteger:
		l = leaf{node: parquet.Uint(32), get: getUint32}
	case tablefunc.UBigInt:
		l = leaf{node: parquet.Uint(64), get: getUint64}
	case tablefunc.HugeInt:
		wide := tablefunc.Decimal{Width: tablefunc.MaxDecimalWidth}
		l = decimalLeaf(wide)
		l.cast = wide
	case tablefunc.Float:
		l = leaf{node: parquet.Leaf(parquet.FloatType), get: getFloat, statistics: byNobody}
	case tablefunc.Double:
		l = leaf{node: parquet.Leaf(parquet.DoubleType), get: getDouble, statistics: byNobody}
	case tablefunc.Blob:
		l = leaf{node: parquet.Encoded(parquet.Leaf(parquet.ByteArrayType), &parquet.Plain), get: getBytes, statistics: byNobody}
	case tablefunc.JSON:
		l = leaf{node: parquet.Encoded(parquet.JSON(), &parquet.Plain), get: getBytes, statistics: byNobody}
	case tablefunc.UUID:
		l = leaf{node: parquet.UUID(), get: getUUID}
	case tablefunc.Date:
		l = leaf{node: parquet.Date(), get: getDate}
	case tablefunc.Time:
		l = leaf{node: parquet.TimeAdjusted(parquet.Microsecond, false), get: getTimeOfDay(time.Microsecond)}
	case tablefunc.TimeNS:
		l = leaf{node: parquet.TimeAdjusted(parquet.Nanosecond, false), get: getTimeOfDay(time.Nanosecond)}
	case tablefunc.Timestamp, tablefunc.TimestampS, tablefunc.TimestampMS, tablefunc.TimestampTZ:
		l = leaf{node: parquet.TimestampAdjusted(parquet.Microsecond, t == tablefunc.TimestampTZ), get: getTimestamp(time.Time.UnixMicro)}
	case tablefunc.TimestampNS:
		l = leaf{node: parquet.TimestampAdjusted(parquet.Nanosecond, false), get: getTimestamp(time.Time.UnixNano)}
	// Parquet has no type for the others, or one that would lose an offset or microseconds.
	case tablefunc.Varchar, tablefunc.Interval, tablefunc.TimeTZ, tablefunc.Bit, tablefunc.UHugeInt, tablefunc.BigNum:
		l = textLeaf()
	}
	return l
}

func textLeaf() leaf {
	return leaf{node: parquet.Encoded(parquet.String(), &parquet.RLEDictionary), cast: tablefunc.Varchar, get: getBytes, statistics: byBounds}
}

func decimalLeaf(t tablefunc.Decimal) leaf {
	const int64Digits = 18
	switch {
	case t.Width > int64Digits:
		return leaf{node: parquet.Decimal(t.Scale, t.Width, parquet.FixedLenByteArrayType(16)), get: getDecimal128}
	case t.Scale > 0:
		widest := parquet.Decimal(t.Scale, int64Digits, parquet.Int64Type).Type()
		return leaf{node: parquet.Leaf(decimal64{widest, t}), get: getDecimal64}
	case t.Width < 5:
		return leaf{node: parquet.Leaf(plainType{parquet.Int32Type}), get: getDecimal32}
	}
	return leaf{node: parquet.Leaf(plainType{parquet.Int64Type}), get: getDecimal64}
}

// A decimal64 is a DECIMAL in an INT64. Asked for one of under ten digits, the library
// would write to the program's log.
type decimal64 struct {
	parquet.Type
	decimal tablefunc.Decimal
}

func (t decimal64) LogicalType() *format.LogicalType {
	return &format.LogicalType{Value: &format.DecimalType{Precision: int32(t.decimal.Width), Scale: int32(t.decimal.Scale)}}
}

// A plainType is an integer without the annotation that the library would add.
type plainType struct{ parquet.Type }

func (plainType) LogicalType() *format.LogicalType         { return nil }
func (plainType) ConvertedType() *deprecated.ConvertedType { return nil }
