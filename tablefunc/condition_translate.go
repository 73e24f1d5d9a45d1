package tablefunc

import (
	"context"
	"slices"
	"time"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/tablefunc/internal/pushdown"
)

var comparisons = map[pushdown.Kind]Op{
	pushdown.Equal: Equal, pushdown.NotEqual: NotEqual, pushdown.Less: Less, pushdown.LessEqual: LessEqual,
	pushdown.Greater: Greater, pushdown.GreaterEqual: GreaterEqual,
	pushdown.In: In, pushdown.NotIn: NotIn, pushdown.IsNull: IsNull, pushdown.IsNotNull: IsNotNull,
}

// mirrored has the operators that change when their sides do.
var mirrored = map[Op]Op{Less: Greater, Greater: Less, LessEqual: GreaterEqual, GreaterEqual: LessEqual}

var opposite = map[Op]Op{
	Equal: NotEqual, NotEqual: Equal, Less: GreaterEqual, GreaterEqual: Less, Greater: LessEqual, LessEqual: Greater,
	In: NotIn, NotIn: In, IsNull: IsNotNull, IsNotNull: IsNull, And: Or, Or: And,
}

// A translator turns expressions over its columns into conditions that they imply.
type translator struct {
	ctx       context.Context // a long list is given up when it ends
	columns   []Column
	gregorian bool
	// offset, unless it is nil, returns that of the session's zone, if it is the same for days around a time.
	offset func(at time.Time) (time.Duration, bool)
	// outdated, unless it is nil, looks whether the columns have other types by now.
	outdated func() bool

	loose bool // a condition has said less than its expression
}

// all returns what follows from every one of exprs, and whether that is all that they say.
func (t translator) all(exprs []*pushdown.Expr) (conditions []Condition, exact bool) {
	conditions = t.terms(exprs, false)
	return conditions, !t.loose
}

func (t *translator) terms(exprs []*pushdown.Expr, negated bool) (conditions []Condition) {
	for _, e := range exprs {
		switch c, ok := t.condition(e, negated); {
		case !ok:
			t.loose = true
		case c.Op == And:
			conditions = append(conditions, c.Terms...)
		default:
			conditions = append(conditions, c)
		}
	}
	return conditions
}

// condition translates that e is true, or if negated that it is false. NULL is neither.
func (t *translator) condition(e *pushdown.Expr, negated bool) (Condition, bool) {
	if e == nil {
		return Condition{}, false
	}
	if op, ok := comparisons[e.Kind]; ok {
		if negated {
			op = opposite[op]
		}
		if len(e.Operands) == 2 && e.Operands[0].Kind == pushdown.Constant && op != In && op != NotIn {
			if other, changes := mirrored[op]; changes {
				op = other
			}
			return t.test(op, e.Operands[1], e.Operands[0])
		}
		return t.test(op, e.Operands[0], e.Operands[1:]...)
	}
	switch e.Kind {
	case pushdown.Not:
		return t.condition(e.Operands[0], !negated)
	case pushdown.And, pushdown.Or:
		if (e.Kind == pushdown.Or) != negated {
			return t.either(e.Operands, negated)
		}
		terms := t.terms(e.Operands, negated)
		return Condition{Op: And, Terms: terms}, len(terms) > 0
	case pushdown.NotDistinctFrom, pushdown.DistinctFrom:
		return t.sameness(e.Operands, (e.Kind == pushdown.DistinctFrom) == negated)
	case pushdown.Function:
		switch e.Name {
		case "prefix", "starts_with", "^@":
			c, ok := t.test(Prefix, e.Operands[0], e.Operands[1])
			return c, ok && !negated
		case "list_contains", "list_has", "array_contains", "array_has", "contains":
			if elems, ok := e.Operands[0].Elems(); ok && len(elems) > 0 && e.Operands[1].Type.Collation() == "" {
				return t.condition(&pushdown.Expr{Kind: pushdown.In, Operands: append(e.Operands[1:2:2], elems...)}, negated)
			}
		}
	}
	return t.flag(e, negated)
}

func (t *translator) either(exprs []*pushdown.Expr, negated bool) (Condition, bool) {
	or := Condition{Op: Or}
	for _, e := range exprs {
		term, ok := t.condition(e, negated)
		if !ok {
			return or, false
		}
		or.Terms = append(or.Terms, term)
	}
	return or, true
}

// sameness translates IS NOT DISTINCT FROM, or its opposite, of a column and a constant.
func (t *translator) sameness(sides []*pushdown.Expr, same bool) (Condition, bool) {
	if same {
		return t.condition(&pushdown.Expr{Kind: pushdown.Equal, Operands: sides}, false)
	}
	return t.either([]*pushdown.Expr{{Kind: pushdown.NotEqual, Operands: sides}, {Kind: pushdown.IsNull, Operands: sides[:1]}}, false)
}

// flag translates a BOOLEAN column that stands as a condition itself.
func (t *translator) flag(e *pushdown.Expr, negated bool) (Condition, bool) {
	c, typ, ok := t.place(e)
	c.Op, c.Values = Equal, []Value{{typ: Boolean, text: "true", valid: true}}
	if negated {
		c.Values[0].text = "false"
	}
	return c, ok && typ == Boolean
}

// test translates the comparison of a column with constants.
func (t *translator) test(op Op, subject *pushdown.Expr, constants ...*pushdown.Expr) (Condition, bool) {
	c := Condition{Op: op}
	for _, constant := range constants {
		v, ok := constantOf(constant)
		if !ok || v.IsNull() || t.ctx.Err() != nil {
			return c, false
		}
		c.Values = append(c.Values, v)
	}
	return t.apply(c, subject)
}

// apply gives a place to a condition that has none: the column that subject is, or is cast from.
func (t *translator) apply(c Condition, subject *pushdown.Expr) (_ Condition, ok bool) {
	if c.Op == And || c.Op == Or {
		for i := range c.Terms {
			if c.Terms[i], ok = t.apply(c.Terms[i], subject); !ok {
				return c, false
			}
		}
		return c, true
	}
	if subject.Kind != pushdown.Cast {
		place, typ, ok := t.place(subject)
		c.Column, c.Path = place.Column, place.Path
		return c, ok && each.Passes(c.Values, func(v Value) bool { return v.typ.String() == typ.String() })
	}
	operand := subject.Operands[0]
	_, typ, ok := t.place(operand)
	if !ok {
		if typ, _ = ParseType(operand.Type.String()); typ == nil || operand.Kind != pushdown.Cast {
			return c, false
		}
	}
	t.loose = t.loose || subject.Tries()
	if c, ok = t.acrossCast(c, typ); !ok {
		return c, false
	}
	return t.apply(c, operand)
}

func constantOf(e *pushdown.Expr) (Value, bool) {
	handle, ok := e.Value()
	if !ok {
		return Value{}, false
	}
	return takeValue(handle), true
}

// place translates a column, or a field of one.
func (t *translator) place(e *pushdown.Expr) (c Condition, typ Type, ok bool) {
	if c.Column, ok = e.Column(); ok && c.Column < len(t.columns) {
		return c, t.columns[c.Column].Type, true
	}
	if e.Kind != pushdown.Function || e.Name != "struct_extract" {
		return c, nil, false
	}
	c, typ, _ = t.place(e.Operands[0])
	fields, _ := typ.(Struct)
	name, _ := constantOf(e.Operands[1])
	i := slices.IndexFunc(fields, func(f Column) bool { return foldName(f.Name) == foldName(name.text) })
	if i < 0 || name.typ != Varchar {
		return c, nil, false
	}
	c.Path = append(c.Path, fields[i].Name)
	return c, fields[i].Type, true
}

// order translates the keys of an order, if each is a column or a field that holds plain values.
func (t *translator) order(keys []pushdown.SortKey) (order []Sort, ok bool) {
	ok = each.Passes(keys, func(key pushdown.SortKey) bool {
		by := key.By
		if by == nil {
			return false
		}
		if by.Kind == pushdown.Cast {
			by = by.Operands[0]
		}
		c, typ, ok := t.place(by)
		if !slices.ContainsFunc(order, func(s Sort) bool { return s.Column == c.Column && slices.Equal(s.Path, c.Path) }) {
			order = append(order, Sort{c.Column, c.Path, key.Descending, key.NullsFirst})
		}
		return ok && !IsNested(typ) && (by == key.By || keepsOrder(typ, key.By))
	})
	return order, ok
}
