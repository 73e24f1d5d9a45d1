package mongo

import (
	"context"
	"encoding/hex"
	"maps"
	"math"
	"reflect"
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

// where adds the filters for SQL's conditions to f, and returns the route of the result.
func (f find) where(ctx context.Context, s *schema, conditions []tablefunc.Condition) (find, route) {
	p, own := pusher{schema: s, collection: f.collection}, f.filters
	f.filters = slices.Concat(own, p.filters(conditions))
	r := f.route(ctx)
	p.route = &r
	f.filters = slices.Concat(own, p.filters(conditions))
	return f, r
}

// A pusher turns SQL's conditions into filters. Each filter matches at least the
// documents whose rows meet its condition; where no such filter is known it is nil.
type pusher struct {
	*schema
	*collection
	// route, once it is known, lets the filters bring the values of other types too.
	route *route
}

func (p pusher) filters(conditions []tablefunc.Condition) (filters []any) {
	room := maxFilterBytes
	for _, filter := range p.all(conditions) {
		if raw, err := bson.Marshal(filter); err == nil && len(raw) <= room {
			filters, room = append(filters, bson.Raw(raw)), room-len(raw)
		}
	}
	return filters
}

// all returns filters that all apply. The server cannot bound a compound index on a and b by
// (a matches or is odd) and (b matches or is odd). So for the fields of indexes it gets:
// a is odd, or a matches and b is odd, or both match.
func (p pusher) all(conditions []tablefunc.Condition) (filters []bson.D) {
	matches, odds := map[string][]bson.D{}, map[string][]bson.D{}
	for _, c := range conditions {
		field, match, odd := p.filter(c)
		switch {
		case match == nil:
		case odd == nil:
			filters = append(filters, match)
		case slices.Contains(p.route.keys, field):
			matches[field] = append(matches[field], match)
			if !slices.ContainsFunc(odds[field], func(known bson.D) bool { return reflect.DeepEqual(known, odd) }) {
				odds[field] = append(odds[field], odd)
			}
		default:
			filters = append(filters, anyOf([]bson.D{match, odd}))
		}
	}
	if len(matches) == 0 {
		return filters
	}
	var matched, branches []bson.D
	for _, field := range p.route.keys {
		if matches[field] != nil {
			branches = append(branches, allOf(append(slices.Clone(matched), anyOf(odds[field]))))
			matched = append(matched, matches[field]...)
		}
	}
	return append(filters, anyOf(slices.Insert(branches, 0, allOf(matched))))
}

// filter returns what matches c and, if c tests one field, what finds that field's odd values.
func (p pusher) filter(c tablefunc.Condition) (field string, match, odd bson.D) {
	var terms []bson.D
	switch c.Op {
	case tablefunc.And:
		return "", allOf(p.all(c.Terms)), nil
	case tablefunc.Or:
		for i := range c.Terms {
			term := allOf(p.all(c.Terms[i : i+1]))
			if term == nil {
				return "", nil, nil
			}
			terms = append(terms, term)
		}
		return "", anyOf(terms), nil
	}
	path, l := p.place(c)
	if l == nil {
		return "", nil, nil
	}
	switch field = strings.Join(path, "."); c.Op {
	case tablefunc.IsNotNull: // $ne: null would lose an array that holds a null
		return field, op(field, op("$exists", true)), nil
	case tablefunc.IsNull:
		if p.tolerance.Leniency == tablefunc.SetNull { // any value may have become NULL
			return field, nil, nil
		}
		terms = []bson.D{op(field, nil)}
		for i := 1; i < len(path); i++ { // null does not match past an array of scalars
			terms = append(terms, op(strings.Join(path[:i], "."), op("$type", "array")))
		}
	default:
		for _, test := range p.tests(c, l.typ) {
			terms = append(terms, op(field, test))
		}
	}
	usual := comparedKinds(l.typ)
	if numbers, known := numbersSpelled(c); known && terms != nil && l.takesAll() {
		if usual = append(usual, comparedKinds(tablefunc.Double)...); numbers != nil {
			terms = append(terms, op(field, op("$in", numbers)))
		}
	}
	return field, anyOf(terms), p.odd(path, len(c.Path), l, usual)
}

// takesAll reports whether l reads a value of any kind as text.
func (l *layout) takesAll() bool { return l.declared && l.typ == tablefunc.Varchar }

// numbersSpelled returns, if they are known, all numbers whose text may meet c.
func numbersSpelled(c tablefunc.Condition) (numbers bson.A, known bool) {
	for _, v := range c.Values {
		if strings.HasPrefix(v.String(), "{") { // as a double that is not finite reads
			return nil, false
		}
		if exact, err := bson.ParseDecimal128(v.String()); err == nil {
			numbers = append(numbers, exact)
		}
		if nearest, ok := v.Float(); ok {
			numbers = append(numbers, nearest)
		}
	}
	return numbers, c.Op == tablefunc.Equal || c.Op == tablefunc.In
}

// odd finds the values at a path that the server does not compare as SQL will: those that a
// declared type converts, and mismatches, which must reach the decoder to be reported.
// The path ends with the fields of so many STRUCTs, and the usual kinds are not odd.
func (p pusher) odd(path []string, structs int, l *layout, usual []string) bson.D {
	if p.route == nil || usual == nil {
		return nil
	}
	field, takesAll := strings.Join(path, "."), l.takesAll()
	var terms []bson.D
	switch {
	case p.route.rigid && !l.declared:
		return nil
	case p.route.rigid && !takesAll:
		return op(field, op("$type", []string{"string", "symbol"}))
	case p.route.rigid:
	case slices.Contains(p.route.keys, field):
		// To look for arrays the server reads the whole index, but it knows if there are any.
		if !slices.Contains(p.route.arrays, field) || !takesAll && p.tolerance.Leniency != tablefunc.Fail {
			usual = append(usual, "array")
		}
	case !p.indexedByID && p.route.keys != nil: // a view may have renamed an indexed field
		if !takesAll {
			usual = append(usual, "array")
		}
	default:
		if l.typ == tablefunc.BigInt && !l.declared { // no index could tell these from fractions
			usual = []string{"int", "long"}
		}
		for i := len(path) - structs; i < len(path); i++ {
			terms = append(terms, op(strings.Join(path[:i], "."), otherKinds("object")))
		}
	}
	return anyOf(append(terms, op(field, otherKinds(usual...))))
}

// comparedKinds names the BSON types that the server compares with a constant of type t.
func comparedKinds(t tablefunc.Type) []string {
	switch _, isDecimal := t.(tablefunc.Decimal); {
	case t == tablefunc.Varchar:
		return []string{"string", "symbol", "objectId"}
	case t == tablefunc.Boolean:
		return []string{"bool"}
	case t == tablefunc.UUID:
		return []string{"binData"}
	case slices.Contains(instantTypes, t):
		return []string{"date"}
	case isDecimal || t == tablefunc.Double || slices.Contains(integerTypes, t):
		return []string{"int", "long", "double", "decimal"}
	}
	return nil
}

func otherKinds(usual ...string) bson.D {
	return op("$type", slices.DeleteFunc(slices.Sorted(maps.Values(kindNames)), func(name string) bool {
		return name == "null" || slices.Contains(usual, name)
	}))
}

func allOf(terms []bson.D) bson.D { return joined("$and", terms) }
func anyOf(terms []bson.D) bson.D { return joined("$or", terms) }

func joined(operator string, terms []bson.D) bson.D {
	switch len(terms) {
	case 0:
		return nil
	case 1:
		return terms[0]
	}
	return op(operator, terms)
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
