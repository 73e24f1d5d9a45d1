package filter

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/mongo/internal/schema"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// maxRuns bounds the finds of one order. Where no index serves, each reads the collection.
const maxRuns = 12

// An Order divides the documents of a WHERE into runs, each of which the server sorts as SQL
// does, and the rest. The server puts null before all values, NaN before all numbers, and text
// before all ObjectIds, so each of those is a run of its own.
//
// The first rows of SQL's order are among the first of each run, and the rest.
type Order struct {
	// Tiers hold the runs. Every row of a tier comes before those of the next.
	Tiers [][]Run
	// Keys are the fields of the order, and Sort is what the server is told where all have values.
	Keys []Field
	Sort bson.D

	where *Exact
	// The documents that are in no run have an odd value in the condition, the first key or a later one.
	oddFirst, oddLater []bson.D
	// bounded says that a range of the first key holds the whole of the first tier.
	bounded bool
}

// Rest returns filters that all apply, and find the documents that are in no run. If the first tier
// has enough rows up to the document last, they leave out those whose first key comes after it.
// That lets its index serve, where the server would look for odd values of later keys everywhere.
func (o *Order) Rest(last bson.Raw) []any {
	later := o.oddLater
	if bound, err := last.LookupErr(o.Keys[0].path...); err == nil && o.bounded && later != nil {
		upTo := cut{bound, true}.below()
		if o.Sort[0].Value == -1 {
			upTo = cut{at: bound}.above()
		}
		later = []bson.D{allOf([]bson.D{bsonval.Op(o.Keys[0].Name(), bson.D{upTo}), anyOf(later)})}
	}
	e := o.where
	odd := each.Map(slices.Concat(o.oddFirst, later), func(test bson.D) bson.D { return allOf(append(slices.Clip(e.matched), test)) })
	return asFilters(append(slices.Clip(e.plain), anyOf(slices.Concat(e.odd, odd))))
}

// A Run is a find. Its filters all apply.
type Run struct {
	Filters []any
	Sort    bson.D
	// Null says that the first key has no value.
	Null bool
}

// A class is some of a key's values, which the server sorts among themselves as SQL does.
type class struct {
	test bson.D
	rank rank
}

// A rank is the place of a class in an ascending order with NULLS LAST.
type rank int

const (
	ordinary rank = iota
	notANumber
	null
)

// Sorted returns the Order of the documents. The sample decides only what is likely to be rare.
func (e *Exact) Sorted(keys []tablefunc.Sort, seen *schema.Sample) (*Order, error) {
	o, p := &Order{where: e}, e.pusher
	if len(keys) == 0 {
		o.Tiers = [][]Run{{{Filters: e.Filters()}}}
		return o, nil
	}
	var tiers [][]Run
	for i, key := range keys {
		f, err := FieldAt(p.Schema, key.Column, key.Path)
		if err == nil {
			err = f.CheckCompared(p.Collection)
		}
		switch {
		case err != nil:
			return nil, err
		case key.NullsFirst && f.lenient:
			return nil, fmt.Errorf("NULLs come first, and %w", f.MayBeNulled())
		case slices.ContainsFunc(o.Keys, func(earlier Field) bool { return earlier.Name() == f.Name() && earlier.Layout != f.Layout }):
			return nil, fmt.Errorf("two columns of the order are the field %s", f)
		case slices.ContainsFunc(o.Keys, func(earlier Field) bool { return earlier.Layout == f.Layout }):
			continue
		}
		classes, others := p.classes(f, seen.At(f.path), i == 0, i == len(keys)-1)
		o.Sort = append(o.Sort, f.sortKey(key))
		if o.Keys = append(o.Keys, f); i == 0 {
			tiers = firstTiers(classes, f, key)
			o.oddFirst, o.bounded = others, len(tiers[0]) == 1 && tiers[0][0].Sort != nil
			continue
		}
		o.oddLater = append(o.oddLater, others...)
		runs := 0
		for t, tier := range tiers {
			tiers[t] = nil
			for _, run := range tier {
				tiers[t] = append(tiers[t], each.Map(classes, func(c class) Run { return run.within(c, f, key) })...)
			}
			runs += len(tiers[t])
		}
		if runs > maxRuns {
			return nil, errors.New("too many keys of the order have NULLs or several kinds of value, which the server sorts otherwise")
		}
	}
	common := asFilters(slices.Concat(e.plain, e.matched))
	if p.route != nil {
		common = append(common, bsonval.Op("$nor", slices.Concat(e.odd, o.oddFirst, o.oddLater)))
	}
	for _, tier := range tiers {
		for i := range tier {
			tier[i].Filters = slices.Concat(common, tier[i].Filters)
		}
	}
	o.Tiers = tiers
	return o, nil
}

func firstTiers(classes []class, f Field, key tablefunc.Sort) (tiers [][]Run) {
	ranks := []rank{ordinary, notANumber}
	if key.Descending {
		slices.Reverse(ranks)
	}
	if key.NullsFirst {
		ranks = slices.Insert(ranks, 0, null)
	} else {
		ranks = append(ranks, null)
	}
	for _, r := range ranks {
		if same := each.Where(classes, func(c class) bool { return c.rank == r }); len(same) > 0 {
			tiers = append(tiers, each.Map(same, func(c class) Run { return Run{Null: r == null}.within(c, f, key) }))
		}
	}
	return tiers
}

// within returns the part of r in which a further key has a value of one class.
func (r Run) within(c class, f Field, key tablefunc.Sort) Run {
	if r.Filters = append(slices.Clip(r.Filters), c.test); c.rank != ordinary {
		return r // its values are all equal
	}
	r.Sort = append(slices.Clip(r.Sort), f.sortKey(key))
	return r
}

func (f Field) sortKey(key tablefunc.Sort) bson.E {
	if key.Descending {
		return bson.E{Key: f.Name(), Value: -1}
	}
	return bson.E{Key: f.Name(), Value: 1}
}

// classes returns those of a key's values that are worth a run, and tests of which every other
// value passes one.
func (p pusher) classes(f Field, seen schema.Seen, isFirst, isLast bool) (classes []class, others []bson.D) {
	name, usual := f.Name(), comparedKinds(f.Type)
	add := func(test bson.D, r rank, isCommon bool) {
		if isCommon {
			classes = append(classes, class{test, r})
		} else {
			others = append(others, test)
		}
	}
	switch {
	case f.Type == tablefunc.Varchar:
		text, ids := seen.Has(bson.TypeString) || seen.Has(bson.TypeSymbol), seen.Has(bson.TypeObjectID)
		add(bsonval.Op(name, bsonval.Op("$gte", "")), ordinary, text || !ids)
		add(bsonval.Op(name, bsonval.Op("$gte", bson.ObjectID{})), ordinary, ids || !text)
	case isCompared(f.Type):
		add(bsonval.Op(name, bsonval.Op("$gte", math.Inf(-1))), ordinary, true)
		add(bsonval.Op(name, bsonval.Op("$eq", math.NaN())), notANumber, f.Type == tablefunc.Double && seen.Unbounded)
		others = append(others, misplacedNumbers(f, seen, isLast)...)
	default:
		add(bsonval.Op(name, bsonval.Op("$type", usual[0])), ordinary, true)
	}
	add(f.isNull(), null, isFirst || seen.Null)

	// To look for arrays the server reads the whole index, but it knows if there are any.
	if r := p.route; r != nil && p.IndexedByID && !r.Rigid && slices.Contains(r.Keys, name) && !slices.Contains(r.Arrays, name) {
		usual = append(usual, "array")
	} else {
		others = append(others, f.inArrays()...)
	}
	return classes, append(others, bsonval.Op(name, otherKinds(usual...)))
}

// misplacedNumbers finds those that the server sorts otherwise than SQL, which reads the double
// 0.1 as it does the decimal. The server puts one just before the other, which matters if a
// further key should decide, or if the type can hold a number in between.
func misplacedNumbers(f Field, seen schema.Seen, isLast bool) []bson.D {
	const digitsOfDouble = 15
	ofKind := func(kind string, bounds ...bson.E) bson.D {
		return bsonval.Op(f.Name(), append(bsonval.Op("$type", kind), bounds...))
	}
	beyond := func(kind string, x float64) []bson.D {
		return []bson.D{ofKind(kind, cut{at: x}.above()), ofKind(kind, cut{-x, true}.below())}
	}
	t, isDecimal := f.Type.(tablefunc.Decimal)
	rarer := "decimal"
	if seen.Has(bson.TypeDecimal128) && !seen.Has(bson.TypeDouble) {
		rarer = "double"
	}
	switch {
	case isDecimal && isLast:
		return beyond(rarer, math.Pow10(digitsOfDouble-t.Scale))
	case isDecimal:
		return []bson.D{ofKind(rarer)}
	case f.Type == tablefunc.Double && !isLast:
		return append(beyond("long", maxWhole), ofKind("decimal"))
	}
	return nil
}
