package mongo

import (
	"encoding/hex"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/gadwall-db/gadwall/tablefunc"
)

const (
	// maxFilterBytes keeps a pushed condition well inside the server's limit on a request.
	maxFilterBytes = 8 << 20
	// maxRanges keeps a list of fractions from taking the server longer than a scan.
	maxRanges = 200
)

// A pusher turns SQL's conditions into filters. Each filter matches at least the
// documents whose rows meet its condition; where no such filter is known it is nil.
type pusher struct {
	*schema
	binaryText bool
}

func (p pusher) filters(conditions []tablefunc.Condition) (filters []any) {
	room := maxFilterBytes
	for _, c := range conditions {
		if filter := p.filter(c); filter != nil {
			if raw, err := bson.Marshal(filter); err == nil && len(raw) <= room {
				filters, room = append(filters, bson.Raw(raw)), room-len(raw)
			}
		}
	}
	return filters
}

func (p pusher) filter(c tablefunc.Condition) bson.D {
	var terms []bson.D
	for _, term := range c.Terms {
		if filter := p.filter(term); filter != nil {
			terms = append(terms, filter)
		}
	}
	switch {
	case c.Op == tablefunc.And && len(terms) > 0:
		return op("$and", terms)
	case c.Op == tablefunc.Or && len(terms) == len(c.Terms):
		return anyOf(terms)
	case c.Op == tablefunc.And || c.Op == tablefunc.Or:
		return nil
	}
	path, l := p.place(c)
	if l == nil {
		return nil
	}
	field := strings.Join(path, ".")
	switch c.Op {
	case tablefunc.IsNotNull: // $ne: null would lose an array that holds a null
		return op(field, op("$exists", true))
	case tablefunc.IsNull:
		if p.onMismatch == nullOnMismatch { // any value may have become NULL
			return nil
		}
		terms = []bson.D{op(field, nil)}
		for i := 1; i < len(path); i++ { // null does not match past an array of scalars
			terms = append(terms, op(strings.Join(path[:i], "."), op("$type", "array")))
		}
		return anyOf(terms)
	}
	tests := p.tests(c, l.typ)
	if tests != nil && l.declared {
		tests = append(tests, op("$type", convertedKinds(l.typ)))
	}
	for _, test := range tests {
		terms = append(terms, op(field, test))
	}
	return anyOf(terms)
}

func anyOf(terms []bson.D) bson.D {
	switch len(terms) {
	case 0:
		return nil
	case 1:
		return terms[0]
	}
	return op("$or", terms)
}

// place returns the keys and layout that a condition is about, if a filter can name it.
func (p pusher) place(c tablefunc.Condition) (path []string, l *layout) {
	if c.Column >= len(p.columns) {
		return nil, nil
	}
	path, l = slices.Clone(p.columns[c.Column].path), p.columns[c.Column].layout
	for _, name := range c.Path {
		i := slices.IndexFunc(l.typ.(tablefunc.Struct), func(f tablefunc.Column) bool { return f.Name == name })
		path, l = append(path, l.keys[i]), l.children[i]
	}
	if len(path) == 0 || slices.ContainsFunc(path, func(key string) bool { return !isPlainKey(key) }) || slices.ContainsFunc(path[1:], isIndex) {
		return nil, nil
	}
	return path, l
}

// convertedKinds names the BSON types that a declared column converts, and that the
// server therefore does not compare as SQL will.
func convertedKinds(t tablefunc.Type) []string {
	if t != tablefunc.Varchar {
		return []string{"string", "symbol"}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Values(kindNames)), func(name string) bool {
		return name == "string" || name == "symbol" || name == "objectId" || name == "null"
	})
}

// A bracket locates an SQL constant among the server's values of one kind.
type bracket struct {
	// low and high enclose every value that is read as the constant. Both are nil if
	// no value of the kind can equal it.
	low, high any
	// exact says that low and high are one value, which is read as the constant.
	exact bool
	// ordered says that the server orders the kind as SQL does. If not, every value of
	// the kind may lie on either side.
	ordered bool
	kind    any // for $type
}

func exactly(v, kind any) bracket { return bracket{v, v, true, true, kind} }

// tests returns operator documents, of which a field passes one if it meets c.
func (p pusher) tests(c tablefunc.Condition, t tablefunc.Type) (tests []bson.D) {
	if c.Op == tablefunc.Prefix {
		if t != tablefunc.Varchar {
			return nil
		}
		return prefixTests(c.Values[0].String())
	}
	var points bson.A
	for _, v := range c.Values {
		brackets := p.brackets(v)
		if brackets == nil {
			return nil
		}
		for _, b := range brackets {
			switch c.Op {
			case tablefunc.Equal, tablefunc.In:
				if b.exact {
					points = append(points, b.low)
				} else if b.low != nil {
					tests = append(tests, bson.D{{Key: "$gte", Value: b.low}, {Key: "$lte", Value: b.high}})
				}
			case tablefunc.NotEqual, tablefunc.NotIn:
				if b.exact && b.ordered {
					points = append(points, b.low)
				}
			case tablefunc.Less, tablefunc.LessEqual, tablefunc.Greater, tablefunc.GreaterEqual:
				tests = append(tests, b.side(c.Op))
			default:
				return nil
			}
		}
	}
	switch {
	case len(tests) > maxRanges:
		return nil
	case c.Op == tablefunc.NotEqual || c.Op == tablefunc.NotIn:
		return []bson.D{op("$nin", append(points, nil))}
	case len(points) == 1:
		tests = append(tests, op("$eq", points[0]))
	case len(points) > 1:
		tests = append(tests, op("$in", points))
	case t == tablefunc.Double && (c.Op == tablefunc.Greater || c.Op == tablefunc.GreaterEqual):
		tests = append(tests, op("$eq", math.NaN())) // the greatest number in SQL
	}
	return tests
}

func (b bracket) side(operator tablefunc.Op) bson.D {
	switch {
	case !b.ordered:
		return op("$type", b.kind)
	case operator == tablefunc.Less && b.exact:
		return op("$lt", b.high)
	case operator == tablefunc.Greater && b.exact:
		return op("$gt", b.low)
	case operator == tablefunc.Less || operator == tablefunc.LessEqual:
		return op("$lte", b.high)
	}
	return op("$gte", b.low)
}

// brackets returns a bracket for each kind of value that is read as v's type.
func (p pusher) brackets(v tablefunc.Value) []bracket {
	_, isDecimal := v.Type().(tablefunc.Decimal)
	switch t := v.Type(); {
	case t == tablefunc.Varchar:
		// A collation can only make more strings equal, so equality holds under any.
		text := exactly(v.String(), []string{"string", "symbol"})
		text.ordered = p.binaryText
		return []bracket{text, objectIDBracket(v.String())}
	case t == tablefunc.Boolean:
		return []bracket{exactly(v.String() == "true", "bool")}
	case t == tablefunc.UUID:
		id, _ := hex.DecodeString(strings.ReplaceAll(v.String(), "-", ""))
		return []bracket{exactly(bson.Binary{Subtype: bson.TypeBinaryUUID, Data: id}, "binData")}
	case slices.Contains(instantTypes, t):
		at, finite := v.Time()
		if !finite {
			return nil
		}
		ms := bson.DateTime(at.UnixMilli())
		if at.Nanosecond()%1e6 != 0 {
			return []bracket{{low: ms, high: ms, ordered: true}} // no date lies between this and the next
		}
		return []bracket{exactly(ms, "date")}
	case isDecimal || t == tablefunc.Double || slices.Contains(integerTypes, t):
		if x, whole := v.Int(); whole && (slices.Contains(integerTypes, t) || -1<<53 < x && x < 1<<53) {
			return []bracket{exactly(x, "number")}
		}
		// The double 0.1 and the decimal 0.1 are read alike, but differ on the server.
		if x, ok := v.Float(); ok && !math.IsNaN(x) && !math.IsInf(x, 0) {
			return []bracket{{low: math.Nextafter(x, math.Inf(-1)), high: math.Nextafter(x, math.Inf(1)), ordered: true}}
		}
	}
	return nil
}

var (
	instantTypes = []tablefunc.Type{
		tablefunc.Date, tablefunc.Timestamp, tablefunc.TimestampTZ, tablefunc.TimestampS, tablefunc.TimestampMS, tablefunc.TimestampNS,
	}
	integerTypes = []tablefunc.Type{
		tablefunc.TinyInt, tablefunc.SmallInt, tablefunc.Integer, tablefunc.BigInt, tablefunc.HugeInt,
		tablefunc.UTinyInt, tablefunc.USmallInt, tablefunc.UInteger, tablefunc.UBigInt, tablefunc.UHugeInt,
	}
)

// paddedID returns the ObjectId whose text is prefix and then fill, if there is one.
func paddedID(prefix, fill string) (bson.ObjectID, bool) {
	const digits = 24
	if len(prefix) > digits || prefix != strings.ToLower(prefix) {
		return bson.ObjectID{}, false
	}
	id, err := bson.ObjectIDFromHex(prefix + strings.Repeat(fill, digits-len(prefix)))
	return id, err == nil
}

func objectIDBracket(text string) bracket {
	id, ok := paddedID(text, "0")
	if ok && id.Hex() == text {
		return exactly(id, "objectId")
	}
	return bracket{kind: "objectId"}
}

func prefixTests(prefix string) []bson.D {
	const longest = 1000 // the server limits a pattern, and allows no NUL in one
	start, _, _ := strings.Cut(strings.ToValidUTF8(prefix[:min(len(prefix), longest)], ""), "\x00")
	tests := []bson.D{op("$regex", "^"+regexp.QuoteMeta(start))}
	if low, ok := paddedID(prefix, "0"); ok {
		high, _ := paddedID(prefix, "f")
		tests = append(tests, bson.D{{Key: "$gte", Value: low}, {Key: "$lte", Value: high}})
	}
	return tests
}
