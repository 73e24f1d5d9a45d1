// Package filter turns SQL's conditions into MongoDB filters that match a superset of their rows.
// Where a limit or a total is to rest on them, it says for which documents they are exact, and
// in which parts the server's order is SQL's.
package filter

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/mongo/internal/schema"
	"github.com/gadwall-db/gadwall/mongo/internal/server"
	"github.com/gadwall-db/gadwall/tablefunc"
)

const (
	// maxFilterBytes keeps pushed conditions inside the server's limit on a request.
	maxFilterBytes = 14 << 20
	// maxExactBytes is less, since the search for odd values repeats a condition.
	maxExactBytes = 4 << 20
)

// A pusher turns SQL's conditions into filters. Each filter matches at least the
// documents whose rows meet its condition; where no such filter is known it is nil.
type pusher struct {
	*schema.Schema
	*server.Collection
	// route, once it is known, lets the filters bring the values of other types too.
	route *server.Route
	// exact is nil if any superset will do.
	exact *Exact
}

// For returns filters that all apply. Give it no route to learn the route of its filters.
func For(conditions []tablefunc.Condition, s *schema.Schema, c *server.Collection, r *server.Route) (filters []any) {
	p, room := pusher{Schema: s, Collection: c, route: r}, maxFilterBytes
	for _, filter := range p.all(conditions) {
		raw, err := bson.Marshal(filter)
		if err != nil || len(raw) > room {
			if fewer, changed := withRanges(conditions); changed {
				return For(fewer, s, c, r)
			}
			continue
		}
		filters, room = append(filters, bson.Raw(raw)), room-len(raw)
	}
	return filters
}

// Shown is how many values of a list are enough to show a filter, or to ask for its route.
const Shown = 20

// Abridged returns conditions with only the first values of each list.
func Abridged(conditions []tablefunc.Condition) (short []tablefunc.Condition, leftOut int) {
	for _, c := range conditions {
		var inTerms int
		c.Terms, inTerms = Abridged(c.Terms)
		leftOut += inTerms + max(0, len(c.Values)-Shown)
		c.Values = c.Values[:min(len(c.Values), Shown)]
		short = append(short, c)
	}
	return short, leftOut
}

// withRanges puts its range in the place of each long list of text. Other values are short.
func withRanges(conditions []tablefunc.Condition) (fewer []tablefunc.Condition, changed bool) {
	byText := func(a, b tablefunc.Value) int { return cmp.Compare(a.String(), b.String()) }
	for _, c := range conditions {
		if c.Op != tablefunc.In || len(c.Values) <= Shown || c.Values[0].Type() != tablefunc.Varchar {
			fewer = append(fewer, c)
			continue
		}
		from, to := c, c
		from.Op, from.Values = tablefunc.GreaterEqual, []tablefunc.Value{slices.MinFunc(c.Values, byText)}
		to.Op, to.Values = tablefunc.LessEqual, []tablefunc.Value{slices.MaxFunc(c.Values, byText)}
		fewer, changed = append(fewer, from, to), true
	}
	return fewer, changed
}

// An Exact is a whole WHERE as filters. Together they find a superset of its rows, in which a
// document that is regular in all of Fields is sure to be one.
type Exact struct {
	Fields []Field
	// The documents pass all of plain, and either all of matched or one of odd.
	plain, matched, odd []bson.D
	pusher              pusher
	refusal             error
}

// Exactly is [For] where more documents will not do. Its error says why they cannot be told apart.
func Exactly(conditions []tablefunc.Condition, s *schema.Schema, c *server.Collection, r *server.Route) (*Exact, error) {
	e := new(Exact)
	e.pusher = pusher{s, c, r, e}
	e.plain, e.matched, e.odd = e.pusher.apart(conditions)
	if r == nil && e.refusal == nil {
		if raw, err := bson.Marshal(bsonval.Op("$and", e.plain)); err != nil || len(raw) > maxExactBytes {
			return nil, errors.New("the condition is too long")
		}
	}
	return e, e.refusal
}

// Filters returns filters that all apply.
func (e *Exact) Filters() []any { return asFilters(together(e.plain, e.matched, e.odd)) }

// IsSure reports whether a document that the filters have found is known to meet the conditions.
func (e *Exact) IsSure(doc bson.Raw) bool {
	return each.Passes(e.Fields, func(f Field) bool { return f.IsRegular(doc) })
}

func asFilters(terms []bson.D) []any { return each.Map(terms, func(term bson.D) any { return term }) }

// inexact records why a filter matches more than its condition.
func (p pusher) inexact(format string, args ...any) {
	if p.exact != nil && p.exact.refusal == nil {
		p.exact.refusal = fmt.Errorf(format, args...)
	}
}

// all returns filters that all apply.
func (p pusher) all(conditions []tablefunc.Condition) []bson.D { return together(p.apart(conditions)) }

func together(plain, matched, odd []bson.D) []bson.D {
	if matched == nil {
		return plain
	}
	return append(slices.Clip(plain), anyOf(append([]bson.D{allOf(matched)}, odd...)))
}

// apart returns the parts of an [Exact]. The server cannot bound a compound index on a and b by
// (a matches or is odd) and (b matches or is odd). So for the fields of indexes it gets:
// a is odd, or a matches and b is odd, or both match.
func (p pusher) apart(conditions []tablefunc.Condition) (plain, matched, branches []bson.D) {
	matches, odds := map[string][]bson.D{}, map[string][]bson.D{}
	for _, c := range conditions {
		field, match, odd := p.filter(asList(c))
		switch {
		case match == nil:
		case odd == nil:
			plain = append(plain, match)
		case slices.Contains(p.route.Keys, field):
			matches[field] = append(matches[field], match)
			if !slices.ContainsFunc(odds[field], func(known bson.D) bool { return reflect.DeepEqual(known, odd) }) {
				odds[field] = append(odds[field], odd)
			}
		default:
			plain = append(plain, anyOf([]bson.D{match, odd}))
		}
	}
	if len(matches) == 0 {
		return plain, nil, nil
	}
	for _, field := range p.route.Keys {
		if matches[field] != nil {
			branches = append(branches, allOf(append(slices.Clone(matched), anyOf(odds[field]))))
			matched = append(matched, matches[field]...)
		}
	}
	return plain, matched, branches
}

// asList makes one IN of an OR of a field's values, which can then bound a compound index.
func asList(c tablefunc.Condition) tablefunc.Condition {
	if c.Op != tablefunc.Or || len(c.Terms) == 0 {
		return c
	}
	list := tablefunc.Condition{Op: tablefunc.In, Column: c.Terms[0].Column, Path: c.Terms[0].Path}
	for _, term := range c.Terms {
		if term.Op != tablefunc.Equal && term.Op != tablefunc.In || term.Column != list.Column || !slices.Equal(term.Path, list.Path) {
			return c
		}
		list.Values = append(list.Values, term.Values...)
	}
	return list
}

// filter returns what matches c and, if c tests one field, what finds that field's odd values.
func (p pusher) filter(c tablefunc.Condition) (name string, match, odd bson.D) {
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
	f, err := FieldAt(p.Schema, c.Column, c.Path)
	if err != nil {
		p.inexact("%w", err)
		return "", nil, nil
	}
	name, usual := f.Name(), comparedKinds(f.Type)
	if p.exact != nil {
		p.exact.Fields = append(p.exact.Fields, f)
	}
	switch isNullTest := c.Op == tablefunc.IsNull || c.Op == tablefunc.IsNotNull; {
	case isNullTest && f.lenient && (c.Op == tablefunc.IsNull || usual == nil && p.exact != nil):
		p.inexact("%w", f.MayBeNulled())
		return name, nil, nil
	case c.Op == tablefunc.IsNull:
		terms = []bson.D{f.isNull()}
	case isNullTest && p.exact == nil: // $ne: null would lose an array that holds a null
		return name, bsonval.Op(name, bsonval.Op("$exists", true)), nil
	case isNullTest:
		return name, bsonval.Op(name, otherKinds()), nil
	default:
		for _, test := range p.tests(c, f) {
			terms = append(terms, bsonval.Op(name, test))
		}
	}
	if terms == nil {
		p.inexact("the server has no test of %s that is sure to agree with SQL's", f)
	}
	if numbers, known := numbersSpelled(c, f); known && terms != nil {
		if usual = append(usual, comparedKinds(tablefunc.Double)...); numbers != nil {
			terms = append(terms, bsonval.Op(name, bsonval.Op("$in", numbers)))
		}
	}
	return name, anyOf(terms), p.odd(f, usual)
}

// numbersSpelled returns, if they are known, all numbers whose text may meet c.
func numbersSpelled(c tablefunc.Condition, f Field) (numbers bson.A, known bool) {
	if !f.TakesAll() || c.Op != tablefunc.Equal && c.Op != tablefunc.In {
		return nil, false
	}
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
	return numbers, true
}

// odd finds the values of a field that the server does not compare as SQL will: those that a
// declared type converts, and mismatches, which must reach the decoder to be reported.
// The usual kinds are not odd.
func (p pusher) odd(f Field, usual []string) bson.D {
	if p.route == nil || usual == nil {
		return nil
	}
	field, takesAll := f.Name(), f.TakesAll()
	var terms []bson.D
	switch {
	case p.route.Rigid && !f.Declared:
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
		if f.Type == tablefunc.BigInt && !f.Declared && p.exact == nil { // no index could tell these from fractions
			usual = []string{"int", "long"}
		}
		for _, parent := range f.Parents()[len(f.path)-1-f.structs:] {
			terms = append(terms, bsonval.Op(parent, otherKinds("object")))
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
