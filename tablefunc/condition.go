package tablefunc

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/tablefunc/internal/capi"
)

// An Op is the operator of a [Condition].
type Op string

// The operators. More may come, so treat an unknown one as true.
const (
	Equal        Op = "="
	NotEqual     Op = "<>"
	Less         Op = "<"
	LessEqual    Op = "<="
	Greater      Op = ">"
	GreaterEqual Op = ">="
	In           Op = "IN"
	NotIn        Op = "NOT IN"
	IsNull       Op = "IS NULL"
	IsNotNull    Op = "IS NOT NULL"
	// Prefix is LIKE 'text%', with the plain text as its value.
	Prefix Op = "^@"
	And    Op = "AND"
	Or     Op = "OR"
)

// A Condition is true of every row that the query will keep, by SQL's rules: a
// comparison with NULL is not true, text compares byte by byte, and NaN is the
// greatest number and equals itself.
//
// It is a hint. DuckDB checks every row itself, so a source may ignore a condition or
// return more rows than match it, but never fewer.
type Condition struct {
	Op Op
	// Column is an index into the Plan's columns, and Path names the STRUCT fields
	// that lead from there to the value. And and Or have neither.
	Column int
	Path   []string
	// Values are of the same type as what they are compared with, and not NULL. There
	// is one, except that In and NotIn have several and the NULL tests none.
	Values []Value
	// Terms are the operands of And and Or.
	Terms []Condition
}

var comparisons = map[capi.ExprKind]struct{ op, mirrored Op }{
	capi.Equal:        {Equal, Equal},
	capi.NotEqual:     {NotEqual, NotEqual},
	capi.Less:         {Less, Greater},
	capi.LessEqual:    {LessEqual, GreaterEqual},
	capi.Greater:      {Greater, Less},
	capi.GreaterEqual: {GreaterEqual, LessEqual},
}

// A translator turns expressions over its columns into conditions that they imply.
type translator struct {
	ctx     context.Context // a long list is given up when it ends
	columns []Column
}

// all returns what follows from every one of exprs, leaving out what it cannot say.
func (t translator) all(exprs []capi.Expr) (conditions []Condition) {
	for _, e := range exprs {
		switch c, ok := t.condition(e); {
		case ok && c.Op == And:
			conditions = append(conditions, c.Terms...)
		case ok:
			conditions = append(conditions, c)
		}
	}
	return conditions
}

func (t translator) condition(e capi.Expr) (Condition, bool) {
	kind := e.Kind()
	if cmp, ok := comparisons[kind]; ok {
		sides := e.Operands()
		if sides[0].Kind() == capi.Constant {
			return t.test(cmp.mirrored, sides[1], sides[0])
		}
		return t.test(cmp.op, sides[0], sides[1])
	}
	switch kind {
	case capi.IsNull:
		return t.test(IsNull, e.Operands()...)
	case capi.IsNotNull:
		return t.test(IsNotNull, e.Operands()...)
	case capi.In:
		return t.test(In, e.Operands()...)
	case capi.NotIn:
		return t.test(NotIn, e.Operands()...)
	case capi.Between: // its ends may be open, but closed ones hold either way
		operands := e.Operands()
		from, hasFrom := t.test(GreaterEqual, operands[0], operands[1])
		to, hasTo := t.test(LessEqual, operands[0], operands[2])
		return Condition{Op: And, Terms: []Condition{from, to}}, hasFrom && hasTo
	case capi.And:
		terms := t.all(e.Operands())
		return Condition{Op: And, Terms: terms}, len(terms) > 0
	case capi.Or:
		or := Condition{Op: Or}
		for _, operand := range e.Operands() {
			term, ok := t.condition(operand)
			if !ok {
				return or, false
			}
			or.Terms = append(or.Terms, term)
		}
		return or, true
	case capi.Not: // only of what translates exactly
		operand := e.Operands()[0]
		if operand.Kind() == capi.In {
			return t.test(NotIn, operand.Operands()...)
		}
		return t.flag(operand, "false")
	case capi.Function:
		if name := e.Name(); name == "prefix" || name == "starts_with" || name == "^@" {
			return t.test(Prefix, e.Operands()...)
		}
	}
	return t.flag(e, "true")
}

// flag translates a BOOLEAN column that stands as a condition itself.
func (t translator) flag(e capi.Expr, value string) (Condition, bool) {
	c, typ, ok := t.place(e)
	c.Op, c.Values = Equal, []Value{{typ: Boolean, text: value, valid: true}}
	return c, ok && typ == Boolean
}

// test translates a column followed by constants.
func (t translator) test(op Op, operands ...capi.Expr) (Condition, bool) {
	subject, isCast := operands[0], operands[0].Kind() == capi.Cast
	if isCast {
		subject = subject.Operands()[0]
	}
	c, typ, ok := t.place(subject)
	if !ok {
		return c, false
	}
	c.Op = op
	for _, operand := range operands[1:] {
		if operand.Kind() != capi.Constant || t.ctx.Err() != nil {
			return c, false
		}
		v := takeValue(operand.Value())
		if v.IsNull() || !isCast && v.typ.String() != typ.String() {
			return c, false
		}
		c.Values = append(c.Values, v)
	}
	if isCast {
		c, ok = acrossZones(c, typ)
		return c, ok && subject.Setting("Calendar") == "gregorian"
	}
	return c, true
}

// acrossZones turns a test of a column that is cast between an instant and a local date or
// time, as in t::DATE = '2024-03-15', into a test of the column that holds in every zone.
func acrossZones(c Condition, typ Type) (Condition, bool) {
	const widestOffset = 16 * time.Hour
	or := Condition{Op: Or}
	for _, v := range c.Values {
		at, finite := v.Time()
		zoned := typ == TimestampTZ && (v.typ == Date || v.typ == Timestamp) || typ == Timestamp && v.typ == TimestampTZ
		if !zoned || !finite || at.Year() < 2 || at.Year() > 9998 {
			return c, false
		}
		bound := func(op Op, offset time.Duration) Condition {
			text := at.Add(offset).Format("2006-01-02 15:04:05.999999")
			if typ == TimestampTZ {
				text += "+00"
			}
			return Condition{Op: op, Column: c.Column, Path: c.Path, Values: []Value{{typ: typ, text: text, valid: true}}}
		}
		from, to := bound(GreaterEqual, -widestOffset), bound(LessEqual, widestOffset)
		if v.typ == Date && c.Op != Less {
			to = bound(LessEqual, 24*time.Hour+widestOffset)
		}
		switch c.Op {
		case Greater, GreaterEqual:
			return from, true
		case Less, LessEqual:
			return to, true
		case Equal, In:
			or.Terms = append(or.Terms, Condition{Op: And, Terms: []Condition{from, to}})
		}
	}
	if len(or.Terms) == 1 {
		return or.Terms[0], true
	}
	return or, len(or.Terms) > 0
}

// place translates a column, or a field of one.
func (t translator) place(e capi.Expr) (c Condition, typ Type, ok bool) {
	switch kind := e.Kind(); {
	case kind == capi.ColumnRef:
		if c.Column, ok = e.Column(); ok && uint(c.Column) < uint(len(t.columns)) {
			return c, t.columns[c.Column].Type, true
		}
	case kind == capi.Function && e.Name() == "struct_extract":
		operands := e.Operands()
		c, typ, _ = t.place(operands[0])
		fields, isStruct := typ.(Struct)
		if !isStruct || operands[1].Kind() != capi.Constant {
			break
		}
		name := takeValue(operands[1].Value())
		i := slices.IndexFunc(fields, func(f Column) bool { return foldName(f.Name) == foldName(name.text) })
		if i >= 0 && name.typ == Varchar {
			c.Path = append(c.Path, fields[i].Name)
			return c, fields[i].Type, true
		}
	}
	return c, nil, false
}

// String returns the condition in a form like SQL, with columns as #0, #1, and so on.
func (c Condition) String() string {
	if c.Op == And || c.Op == Or {
		return "(" + each.Join(c.Terms, " "+string(c.Op)+" ", Condition.String) + ")"
	}
	place := strings.Join(append([]string{"#" + strconv.Itoa(c.Column)}, c.Path...), ".")
	return strings.TrimSpace(place + " " + string(c.Op) + " " + each.Join(c.Values, ", ", Value.String))
}
