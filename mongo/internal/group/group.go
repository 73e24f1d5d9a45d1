// Package group turns SQL's totals into a $group stage, and its results into rows.
//
// The server would total values of any type. So the stage also groups by the $type of each field
// that it tests or totals, and each result shows whether SQL would have come to the same.
package group

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/mongo/internal/filter"
	"github.com/gadwall-db/gadwall/mongo/internal/schema"
	"github.com/gadwall-db/gadwall/mongo/internal/server"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A Plan is a grouping that the server can do.
type Plan struct {
	// Schema reads the rows of [Groups].
	Schema *schema.Schema

	keys    []filter.Field
	typed   []*measure // the fields that are tested or totalled
	parents []string   // of those that are tested
	totals  []total
	named   []string // the fields that the user has asked for by name
}

// A measure is a field of whose values each group has one $type.
type measure struct {
	filter.Field
	id             string // in the names of a result's fields
	ranged, summed bool
}

type total struct {
	of       tablefunc.Aggregate
	*measure // nil for count(*)
}

// New plans a grouping of the documents that where finds. Its error says why there is no exact way.
func New(s *schema.Schema, c *server.Collection, where *filter.Exact, g *tablefunc.Grouping) (*Plan, error) {
	p := &Plan{Schema: &schema.Schema{Listed: true, SawAll: true}}
	rows := each.Map(s.Columns, func(c schema.Column) tablefunc.Column { return tablefunc.Column{Name: c.Name, Type: c.Type} })
	columns := g.Columns(append(rows, tablefunc.Column{Name: s.Extra, Type: tablefunc.JSON}))
	add := func(l *schema.Layout) {
		key := strconv.Itoa(len(p.Schema.Columns))
		p.Schema.Columns = append(p.Schema.Columns, schema.Column{Name: columns[len(p.Schema.Columns)].Name, Path: []string{key}, Layout: l})
	}
	for _, column := range g.By {
		f, err := usable(s, c, column)
		if err != nil {
			return nil, err
		}
		p.keys = append(p.keys, f)
		add(f.Layout)
	}
	for _, f := range where.Fields {
		if err := checkTested(f); err != nil {
			return nil, err
		}
		m := p.measure(f)
		m.ranged = m.ranged || f.IsGiven() && f.Type != tablefunc.Varchar || f.Type == tablefunc.UUID // the $type does not tell that it fits
		p.parents = append(p.parents, f.Parents()...)
	}
	for i, t := range g.Totals {
		own, l := total{of: t.Of}, &schema.Layout{Type: columns[len(g.By)+i].Type}
		if t.Of != tablefunc.CountRows {
			f, err := usable(s, c, t.Column)
			if err == nil {
				err = checkTotal(t.Of, f)
			}
			if err != nil {
				return nil, err
			}
			own.measure = p.measure(f)
			own.ranged, own.summed = own.ranged || t.Of != tablefunc.Count || f.IsGiven(), own.summed || t.Of == tablefunc.Sum
			if t.Of == tablefunc.Min || t.Of == tablefunc.Max {
				l = f.Layout
			}
		}
		p.totals = append(p.totals, own)
		add(l)
	}
	for _, f := range p.fields() {
		if s.Listed || f.IsGiven() {
			p.named = append(p.named, f.Name())
		}
	}
	return p, nil
}

func usable(s *schema.Schema, c *server.Collection, column int) (filter.Field, error) {
	f, err := filter.FieldAt(s, column, nil)
	if err != nil {
		return f, err
	}
	if err := f.CheckCompared(c); err != nil {
		return f, err
	}
	return f, checkUnmixed(f)
}

func checkUnmixed(f filter.Field) error {
	if f.Fallback != "" {
		return fmt.Errorf("%s has values of several types (%s)", f, f.Fallback)
	}
	return nil
}

func checkTested(f filter.Field) error {
	if !f.IsCompared() {
		return fmt.Errorf("%s is %v, whose values the server cannot check", f, f.Type)
	}
	return cmp.Or(checkUnmixed(f), f.MayBeNulled())
}

func checkTotal(of tablefunc.Aggregate, f filter.Field) error {
	switch {
	case of == tablefunc.Min || of == tablefunc.Max:
		return nil
	case of == tablefunc.Sum && f.Type == tablefunc.Double:
		return fmt.Errorf("%s is DOUBLE, and the server rounds a sum otherwise than DuckDB", f)
	case of == tablefunc.Sum && !tablefunc.IsNumber(f.Type), of != tablefunc.Sum && of != tablefunc.Count:
		return fmt.Errorf("the server has no %s of %v", of, f.Type)
	}
	return f.MayBeNulled()
}

func (p *Plan) measure(f filter.Field) *measure {
	if i := slices.IndexFunc(p.typed, func(m *measure) bool { return m.Layout == f.Layout }); i >= 0 {
		return p.typed[i]
	}
	p.typed = append(p.typed, &measure{Field: f, id: strconv.Itoa(len(p.typed))})
	return p.typed[len(p.typed)-1]
}

func (p *Plan) fields() []filter.Field {
	return append(each.Map(p.typed, func(m *measure) filter.Field { return m.Field }), p.keys...)
}

// HasKeys reports whether there may be many groups.
func (p *Plan) HasKeys() bool { return len(p.keys) > 0 }

// OnlyCounts reports whether the stage looks at no field.
func (p *Plan) OnlyCounts() bool { return len(p.fields()) == 0 }

// String shows the $group.
func (p *Plan) String() string { return bsonval.JSONOf(p.Stages(0, false)[0]) }

// Request asks for all columns of the Schema.
func (p *Plan) Request() (req tablefunc.Request) {
	for i := range p.Schema.Columns {
		req.Columns = append(req.Columns, i)
	}
	return req
}

// Stages returns those that follow the $match: a limit unless that is 0, with once set the
// dropping of each document that comes again, and the $group.
func (p *Plan) Stages(limit int64, once bool) (stages []any) {
	if limit > 0 {
		stages = append(stages, bsonval.Op("$limit", limit))
	}
	if !once {
		return append(stages, bsonval.Op("$group", p.stage("$", limit > 0)))
	}
	kept := bson.D{}
	for _, f := range p.fields() {
		key, _, _ := strings.Cut(f.Name(), ".")
		if !slices.ContainsFunc(kept, func(e bson.E) bool { return e.Key == key }) {
			kept = append(kept, bson.E{Key: key, Value: "$" + key})
		}
	}
	return append(stages,
		bsonval.Op("$group", bson.D{{Key: "_id", Value: "$_id"}, {Key: "kept", Value: bsonval.Op("$first", kept)}, {Key: "met", Value: bsonval.Op("$sum", 1)}}),
		bsonval.Op("$group", append(p.stage("$kept.", true), bson.E{Key: "met", Value: bsonval.Op("$sum", "$met")})))
}

// stage returns the argument of a $group whose fields are under root. Unless it is told to count,
// a DISTINCT can skip along an index.
func (p *Plan) stage(root string, counted bool) bson.D {
	id, stage := bson.D{}, bson.D{}
	for i, f := range p.keys {
		id = append(id, bson.E{Key: "key" + strconv.Itoa(i), Value: root + f.Name()})
	}
	for i, parent := range p.parents {
		id = append(id, bson.E{Key: "parent" + strconv.Itoa(i), Value: bsonval.Op("$type", root+parent)})
	}
	if counted || len(p.totals) > 0 || len(p.keys) == 0 {
		stage = bsonval.Op("count", bsonval.Op("$sum", 1))
	}
	for _, m := range p.typed {
		id = append(id, bson.E{Key: "type" + m.id, Value: bsonval.Op("$type", root+m.Name())})
		accumulate := func(name string) {
			stage = append(stage, bson.E{Key: name + m.id, Value: bsonval.Op("$"+name, root+m.Name())})
		}
		if m.ranged {
			accumulate("min")
			accumulate("max")
		}
		if m.summed {
			accumulate("sum")
		}
	}
	if len(id) == 0 {
		return append(bsonval.Op("_id", nil), stage...)
	}
	return append(bsonval.Op("_id", id), stage...)
}

// Groups are the results of a stage.
type Groups struct {
	// Rows are documents for the Plan's Schema.
	Rows []bson.Raw
	// Met is how many documents a limit has let through.
	Met int64
	// Lacking says that one of them has no value in a field.
	Lacking bool
}

// Read checks the results of a stage. Its error says why SQL might come to other totals.
func (p *Plan) Read(results []bson.Raw) (*Groups, error) {
	groups, present := new(Groups), map[string]bool{}
	for _, result := range results {
		count, _ := result.Lookup("count").AsInt64OK()
		met, _ := result.Lookup("met").AsInt64OK()
		groups.Met += max(count, met)
		var row bson.D
		add := func(v any) { row = append(row, bson.E{Key: strconv.Itoa(len(row)), Value: v}) }
		for i, f := range p.keys {
			v := result.Lookup("_id", "key"+strconv.Itoa(i))
			switch present[f.Name()] = present[f.Name()] || !v.IsZero(); {
			case v.IsZero() || v.Type == bson.TypeNull:
				add(nil)
				groups.Lacking = true
			case holds(f, v):
				add(v)
			default:
				return nil, isOdd(f, bsonval.KindNames[v.Type])
			}
		}
		for i, parent := range p.parents {
			if kind := result.Lookup("_id", "parent"+strconv.Itoa(i)).StringValue(); kind != "object" && !isNothing(kind) {
				return nil, fmt.Errorf("%q has a value of type %s", parent, kind)
			}
		}
		for _, m := range p.typed {
			if err := m.check(result, count); err != nil {
				return nil, err
			}
			groups.Lacking = groups.Lacking || isNothing(m.kind(result))
			present[m.Name()] = present[m.Name()] || m.kind(result) != "missing"
		}
		for _, t := range p.totals {
			add(t.value(result, count))
		}
		doc, err := bson.Marshal(row)
		if err != nil {
			return nil, err
		}
		groups.Rows = append(groups.Rows, doc)
	}
	for _, name := range p.named {
		if len(results) > 0 && !present[name] { // the rows would warn of a misspelt name
			return nil, fmt.Errorf("no document has the field %q", name)
		}
	}
	return groups, nil
}

func isNothing(kind string) bool { return kind == "null" || kind == "missing" }

func holds(f filter.Field, v bson.RawValue) bool {
	return f.Holds(bsonval.Value{Kind: v.Type, Data: v.Value})
}

func isOdd(f filter.Field, kind string) error {
	return fmt.Errorf("%s has a value of type %s that the server does not take as %v does", f, kind, f.Type)
}

func (m *measure) kind(result bson.Raw) string {
	return result.Lookup("_id", "type"+m.id).StringValue()
}

// check says why the server's totals of so many values of one $type may not be SQL's.
func (m *measure) check(result bson.Raw, count int64) error {
	kind := m.kind(result)
	if isNothing(kind) {
		return nil
	}
	least, most := result.Lookup("min"+m.id), result.Lookup("max"+m.id)
	if !m.IsRegularKind(kind) || m.ranged && (!holds(m.Field, least) || !holds(m.Field, most)) {
		return isOdd(m.Field, kind)
	}
	if x, ok := least.DoubleOK(); ok && math.IsNaN(x) { // which is the greatest in SQL
		return fmt.Errorf("%s has NaN", m.Field)
	}
	if m.summed && !m.isExact(result.Lookup("sum"+m.id), least, most, count) {
		return fmt.Errorf("the server cannot add the values of %s exactly", m.Field)
	}
	return nil
}

// isExact reports whether a sum has not been rounded. That of integers would have become a double.
func (m *measure) isExact(sum, least, most bson.RawValue, count int64) bool {
	const digitsOfDecimal = 34
	t, isDecimal := m.Type.(tablefunc.Decimal)
	if sum.Type != bson.TypeDecimal128 || !isDecimal {
		return sum.Type == bson.TypeInt32 || sum.Type == bson.TypeInt64
	}
	size := func(v bson.RawValue) float64 {
		x, _ := strconv.ParseFloat(strings.TrimPrefix(v.Decimal128().String(), "-"), 64)
		return x
	}
	// A sum has the most places of its terms, so it shows one that the type cannot hold.
	_, scale, finite := bsonval.Value{Kind: sum.Type, Data: sum.Value}.Decimal()
	return finite && scale <= t.Scale && float64(count)*max(size(least), size(most)) < math.Pow10(digitsOfDecimal-1-t.Scale)
}

func (t total) value(result bson.Raw, count int64) any {
	switch {
	case t.of == tablefunc.CountRows:
		return count
	case t.of == tablefunc.Count && isNothing(t.kind(result)):
		return 0
	case t.of == tablefunc.Count:
		return count
	case isNothing(t.kind(result)):
		return nil
	}
	return result.Lookup(string(t.of) + t.id)
}
