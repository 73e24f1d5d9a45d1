// Package filter turns SQL's conditions into MongoDB filters that match a superset of their rows.
package filter

import (
	"encoding/hex"
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/mongo/internal/schema"
	"github.com/gadwall-db/gadwall/mongo/internal/server"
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
	*schema.Schema
	*server.Collection
	// route, once it is known, lets the filters bring the values of other types too.
	route *server.Route
}

// For returns filters that all apply. Give it no route to learn the route of its filters.
func For(conditions []tablefunc.Condition, s *schema.Schema, c *server.Collection, r *server.Route) (filters []any) {
	p, room := pusher{s, c, r}, maxFilterBytes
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
		case slices.Contains(p.route.Keys, field):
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
	for _, field := range p.route.Keys {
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
		return field, bsonval.Op(field, bsonval.Op("$exists", true)), nil
	case tablefunc.IsNull:
		if p.Tolerance.Leniency == tablefunc.SetNull { // any value may have become NULL
			return field, nil, nil
		}
		terms = []bson.D{bsonval.Op(field, nil)}
		for i := 1; i < len(path); i++ { // null does not match past an array of scalars
			terms = append(terms, bsonval.Op(strings.Join(path[:i], "."), bsonval.Op("$type", "array")))
		}
	default:
		for _, test := range p.tests(c, l.Type) {
			terms = append(terms, bsonval.Op(field, test))
		}
	}
	usual := comparedKinds(l.Type)
	if numbers, known := numbersSpelled(c); known && terms != nil && l.TakesAll() {
		if usual = append(usual, comparedKinds(tablefunc.Double)...); numbers != nil {
			terms = append(terms, bsonval.Op(field, bsonval.Op("$in", numbers)))
		}
	}
	return field, anyOf(terms), p.odd(path, len(c.Path), l, usual)
}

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
func (p pusher) odd(path []string, structs int, l *schema.Layout, usual []string) bson.D {
	if p.route == nil || usual == nil {
		return nil
	}
	field, takesAll := strings.Join(path, "."), l.TakesAll()
	var terms []bson.D
	switch {
	case p.route.Rigid && !l.Declared:
		return nil
	case p.route.Rigid && !takesAll:
		return bsonval.Op(field, bsonval.Op("$type", []string{"string", "symbol"}))
	case p.route.Rigid:
	case slices.Contains(p.route.Keys, field):
		// To look for arrays the server reads the whole index, but it knows if there are any.
		if !slices.Contains(p.route.Arrays, field) || !takesAll && p.Tolerance.Leniency != tablefunc.Fail {
			usual = append(usual, "array")
		}
	case !p.IndexedByID && p.route.Keys != nil: // a view may have renamed an indexed field
		if !takesAll {
			usual = append(usual, "array")
		}
	default:
		if l.Type == tablefunc.BigInt && !l.Declared { // no index could tell these from fractions
			usual = []string{"int", "long"}
		}
		for i := len(path) - structs; i < len(path); i++ {
			terms = append(terms, bsonval.Op(strings.Join(path[:i], "."), otherKinds("object")))
		}
	}
	return anyOf(append(terms, bsonval.Op(field, otherKinds(usual...))))
}

// comparedKinds names the BSON types that the server compares with a constant of type t.
func comparedKinds(t tablefunc.Type) []string {
	switch {
	case t == tablefunc.Varchar:
		return []string{"string", "symbol", "objectId"}
	case t == tablefunc.Boolean:
		return []string{"bool"}
	case t == tablefunc.UUID:
		return []string{"binData"}
	case schema.IsDate(t):
		return []string{"date"}
	case isCompared(t):
		return []string{"int", "long", "double", "decimal"}
	}
	return nil
}

// isCompared leaves out the numbers that are read with rounding, or pass any BSON type.
func isCompared(t tablefunc.Type) bool {
	return tablefunc.IsNumber(t) && t != tablefunc.Float && t != tablefunc.BigNum
}

func otherKinds(usual ...string) bson.D {
	return bsonval.Op("$type", slices.DeleteFunc(slices.Sorted(maps.Values(bsonval.KindNames)), func(name string) bool {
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
	return bsonval.Op(operator, terms)
}

// place returns the keys and layout that a condition is about, if a filter can name it.
func (p pusher) place(c tablefunc.Condition) (path []string, l *schema.Layout) {
	if c.Column >= len(p.Columns) {
		return nil, nil
	}
	path, l = slices.Clone(p.Columns[c.Column].Path), p.Columns[c.Column].Layout
	for _, name := range c.Path {
		i := slices.IndexFunc(l.Type.(tablefunc.Struct), func(f tablefunc.Column) bool { return f.Name == name })
		path, l = append(path, l.Keys[i]), l.Children[i]
	}
	if len(path) == 0 || slices.ContainsFunc(path, func(key string) bool { return !bsonval.IsPlainKey(key) }) || slices.ContainsFunc(path[1:], bsonval.IsIndex) {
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
		return []bson.D{bsonval.Op("$nin", append(points, nil))}
	case len(points) == 1:
		tests = append(tests, bsonval.Op("$eq", points[0]))
	case len(points) > 1:
		tests = append(tests, bsonval.Op("$in", points))
	case t == tablefunc.Double && (c.Op == tablefunc.Greater || c.Op == tablefunc.GreaterEqual):
		tests = append(tests, bsonval.Op("$eq", math.NaN())) // the greatest number in SQL
	}
	return tests
}

func (b bracket) side(operator tablefunc.Op) bson.D {
	switch {
	case !b.ordered:
		return bsonval.Op("$type", b.kind)
	case operator == tablefunc.Less && b.exact:
		return bsonval.Op("$lt", b.high)
	case operator == tablefunc.Greater && b.exact:
		return bsonval.Op("$gt", b.low)
	case operator == tablefunc.Less || operator == tablefunc.LessEqual:
		return bsonval.Op("$lte", b.high)
	}
	return bsonval.Op("$gte", b.low)
}

// brackets returns a bracket for each kind of value that is read as v's type.
func (p pusher) brackets(v tablefunc.Value) []bracket {
	switch t := v.Type(); {
	case t == tablefunc.Varchar:
		// A collation can only make more strings equal, so equality holds under any.
		text := exactly(v.String(), []string{"string", "symbol"})
		text.ordered = p.BinaryText
		return []bracket{text, objectIDBracket(v.String())}
	case t == tablefunc.Boolean:
		return []bracket{exactly(v.String() == "true", "bool")}
	case t == tablefunc.UUID:
		id, _ := hex.DecodeString(strings.ReplaceAll(v.String(), "-", ""))
		return []bracket{exactly(bson.Binary{Subtype: bson.TypeBinaryUUID, Data: id}, "binData")}
	case schema.IsDate(t):
		at, finite := v.Time()
		if !finite {
			return nil
		}
		ms := bson.DateTime(at.UnixMilli())
		if at.Nanosecond()%1e6 != 0 {
			return []bracket{{low: ms, high: ms, ordered: true}} // no date lies between this and the next
		}
		return []bracket{exactly(ms, "date")}
	case isCompared(t):
		if x, whole := v.Int(); whole && (tablefunc.IsInteger(t) || -1<<53 < x && x < 1<<53) {
			return []bracket{exactly(x, "number")}
		}
		// The double 0.1 and the decimal 0.1 are read alike, but differ on the server.
		if x, ok := v.Float(); ok && !math.IsNaN(x) && !math.IsInf(x, 0) {
			return []bracket{{low: math.Nextafter(x, math.Inf(-1)), high: math.Nextafter(x, math.Inf(1)), ordered: true}}
		}
	}
	return nil
}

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
	tests := []bson.D{bsonval.Op("$regex", "^"+regexp.QuoteMeta(start))}
	if low, ok := paddedID(prefix, "0"); ok {
		high, _ := paddedID(prefix, "f")
		tests = append(tests, bson.D{{Key: "$gte", Value: low}, {Key: "$lte", Value: high}})
	}
	return tests
}
