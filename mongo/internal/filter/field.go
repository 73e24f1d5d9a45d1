package filter

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/exact"
	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/mongo/internal/schema"
	"github.com/gadwall-db/gadwall/mongo/internal/server"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A Field is a place in the documents that the server can be told of.
//
// A value there is regular if it is null or missing, or if the field's type holds it and the
// server compares it as SQL will. All others are odd: mismatches, arrays, and what a declared
// type converts.
type Field struct {
	*schema.Layout
	path    []string
	structs int  // how many of the last keys are fields of STRUCTs
	lenient bool // a mismatch becomes NULL
}

// FieldAt returns a column of s, or the field to which the names of STRUCT fields lead from there.
func FieldAt(s *schema.Schema, column int, names []string) (Field, error) {
	if column >= len(s.Columns) || len(s.Columns[column].Path) == 0 {
		return Field{}, errors.New("it uses a column that is made of several fields")
	}
	c := s.Columns[column]
	f := Field{c.Layout, slices.Clone(c.Path), len(names), s.Tolerance.Leniency == tablefunc.SetNull}
	for _, name := range names {
		i := slices.IndexFunc(f.Type.(tablefunc.Struct), func(c tablefunc.Column) bool { return c.Name == name })
		f.path, f.Layout = append(f.path, f.Keys[i]), f.Children[i]
	}
	if slices.ContainsFunc(f.path, func(key string) bool { return !bsonval.IsPlainKey(key) }) || slices.ContainsFunc(f.path[1:], bsonval.IsIndex) {
		return Field{}, fmt.Errorf("the server would take the name %s for another field's", f)
	}
	return f, nil
}

// Name returns the dotted path.
func (f Field) Name() string { return strings.Join(f.path, ".") }

// String names the field in a message.
func (f Field) String() string { return strconv.Quote(f.Name()) }

// Parents returns the paths of the documents that the field is in, from the outermost.
func (f Field) Parents() (parents []string) {
	for i := 1; i < len(f.path); i++ {
		parents = append(parents, strings.Join(f.path[:i], "."))
	}
	return parents
}

// IsCompared reports whether the server has values that it compares as SQL does those of the type.
func (f Field) IsCompared() bool { return comparedKinds(f.Type) != nil }

// CheckCompared says why the server does not compare the regular values as SQL does, if so.
func (f Field) CheckCompared(c *server.Collection) error {
	switch {
	case !f.IsCompared():
		return fmt.Errorf("%s is %v, which the server does not compare as SQL does", f, f.Type)
	case f.Type == tablefunc.Varchar && !c.BinaryText:
		return f.isCollated()
	}
	return nil
}

func (f Field) isCollated() error {
	return fmt.Errorf("%s is text, and the collection has a collation, or this user may not list its options", f)
}

// MayBeNulled is the refusal of whatever depends on which values are NULL, or nil.
func (f Field) MayBeNulled() error {
	if !f.lenient {
		return nil
	}
	return fmt.Errorf("on_mismatch = 'null' may turn any value of %s into NULL", f)
}

// isNull finds the documents that have no value in f, and some that are odd.
func (f Field) isNull() bson.D {
	return anyOf(append([]bson.D{bsonval.Op(f.Name(), nil)}, f.inArrays()...)) // null does not match past an array of scalars
}

func (f Field) inArrays() []bson.D {
	return each.Map(f.Parents(), func(parent string) bson.D { return bsonval.Op(parent, bsonval.Op("$type", "array")) })
}

// IsRegular reports whether the value in doc is known to be regular.
func (f Field) IsRegular(doc bson.Raw) bool {
	v := bson.RawValue{Type: bson.TypeEmbeddedDocument, Value: doc}
	for _, key := range f.path {
		inner, ok := v.DocumentOK()
		if !ok {
			return false
		}
		if v = inner.Lookup(key); v.IsZero() || v.Type == bson.TypeNull {
			return true
		}
	}
	if !f.IsCompared() { // it was only tested for NULL, which these may pass on the server
		return v.Type != bson.TypeUndefined && (v.Type != bson.TypeArray || tablefunc.Is[tablefunc.List](f.Type) && !holdsNull(v.Value))
	}
	return f.Holds(bsonval.Value{Kind: v.Type, Data: v.Value})
}

func holdsNull(array bson.RawArray) bool {
	elements, _ := array.Values()
	return slices.ContainsFunc(elements, func(v bson.RawValue) bool { return v.Type == bson.TypeNull || v.Type == bson.TypeUndefined })
}

// IsRegularKind reports whether the server, which has named the $type of a value, compares it as SQL will.
func (f Field) IsRegularKind(name string) bool {
	if tablefunc.IsInteger(f.Type) { // the others may be fractions
		return name == "int" || name == "long"
	}
	return slices.Contains(comparedKinds(f.Type), name)
}

// Holds reports whether a value that is not null is known to be regular. See package decode.
func (f Field) Holds(v bsonval.Value) bool {
	if !slices.Contains(comparedKinds(f.Type), bsonval.KindNames[v.Kind]) {
		return false
	}
	switch v.Kind {
	case bson.TypeString, bson.TypeSymbol:
		return utf8.Valid(v.Text())
	case bson.TypeBinary:
		return v.IsUUID()
	case bson.TypeDateTime:
		return f.holdsDate(v.Int())
	case bson.TypeInt32, bson.TypeInt64:
		return f.holdsNumber(strconv.FormatInt(v.Int(), 10))
	case bson.TypeDouble:
		return f.Type == tablefunc.Double || math.Abs(v.Float()) <= maxWhole && f.holdsNumber(strconv.FormatFloat(v.Float(), 'e', -1, 64))
	case bson.TypeDecimal128:
		return f.holdsNumber(v.Digits())
	}
	return true
}

func (f Field) holdsDate(ms int64) bool {
	most, unit := int64(9e15), int64(1)
	switch f.Type {
	case tablefunc.Date:
		unit = 24 * 60 * 60 * 1000
	case tablefunc.TimestampS:
		unit = 1000
	case tablefunc.TimestampNS, tablefunc.TimestampTZNS:
		most = 9e12
	}
	return -most < ms && ms < most && ms%unit == 0
}

var integerRanges = map[tablefunc.Type]exact.Range{
	tablefunc.TinyInt: exact.Signed(8), tablefunc.SmallInt: exact.Signed(16), tablefunc.Integer: exact.Signed(32),
	tablefunc.BigInt: exact.Signed(64), tablefunc.HugeInt: exact.Signed(128),
	tablefunc.UTinyInt: exact.Unsigned(8), tablefunc.USmallInt: exact.Unsigned(16), tablefunc.UInteger: exact.Unsigned(32),
	tablefunc.UBigInt: exact.Unsigned(64), tablefunc.UHugeInt: exact.Unsigned(128),
}

func (f Field) holdsNumber(digits string) bool {
	n, reason := exact.ParseNumber([]byte(digits))
	if reason != "" {
		return false
	}
	if f.Type == tablefunc.Double {
		_, short := n.Double()
		return short && (n.Magnitude.Lo < 1e15 || n.Scale == 0)
	}
	room := integerRanges[f.Type]
	if t, ok := f.Type.(tablefunc.Decimal); ok {
		room = exact.Decimal(t.Width, t.Scale)
	}
	_, reason = room.Fit(n)
	return reason == ""
}
