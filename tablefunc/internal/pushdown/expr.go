package pushdown

import (
	"slices"

	"github.com/duckdb/duckdb-go/v2/mapping"
	"github.com/tidwall/gjson"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/tablefunc/internal/capi"
)

// A Kind is a kind of expression, by DuckDB's name.
type Kind string

// The kinds that are read. There are others. BETWEEN is read as an And.
const (
	Ref             Kind = "BOUND_REF"
	Constant        Kind = "VALUE_CONSTANT"
	Cast            Kind = "OPERATOR_CAST"
	Function        Kind = "BOUND_FUNCTION"
	AggregateCall   Kind = "BOUND_AGGREGATE"
	Not             Kind = "OPERATOR_NOT"
	IsNull          Kind = "OPERATOR_IS_NULL"
	IsNotNull       Kind = "OPERATOR_IS_NOT_NULL"
	Equal           Kind = "COMPARE_EQUAL"
	NotEqual        Kind = "COMPARE_NOTEQUAL"
	Less            Kind = "COMPARE_LESSTHAN"
	LessEqual       Kind = "COMPARE_LESSTHANOREQUALTO"
	Greater         Kind = "COMPARE_GREATERTHAN"
	GreaterEqual    Kind = "COMPARE_GREATERTHANOREQUALTO"
	DistinctFrom    Kind = "COMPARE_DISTINCT_FROM"
	NotDistinctFrom Kind = "COMPARE_NOT_DISTINCT_FROM"
	In              Kind = "COMPARE_IN"
	NotIn           Kind = "COMPARE_NOT_IN"
	And             Kind = "CONJUNCTION_AND"
	Or              Kind = "CONJUNCTION_OR"
)

// An Expr is a node of an expression. Nodes are shared, and never change.
type Expr struct {
	Kind Kind
	Type Type
	// Name is that of a Function or an AggregateCall.
	Name string
	// Operands are all that it is computed from. Those of a CASE are in pairs, and then the ELSE.
	Operands []*Expr
	// A Ref stands for Of.Output[Index].
	Of    *Operator
	Index int
	// JSON has all that DuckDB says of it, if anything.
	JSON gjson.Result

	value func() mapping.Value
}

func boolean(kind Kind, operands ...*Expr) *Expr {
	return &Expr{Kind: kind, Type: Type{ID: "BOOLEAN"}, Operands: operands}
}

// ParseExpr reads an expression over the columns of o.
func (o *Operator) ParseExpr(node gjson.Result) *Expr {
	e := &Expr{Kind: Kind(node.Get("type").Str), JSON: node}
	switch e.Kind {
	case Constant:
		return constant(parseType(node.Get("value.type")), node.Get("value"))
	case Ref:
		e.Of, e.Index = o, int(node.Get("index").Int())
	case Function, AggregateCall:
		e.Name = functionOf(node)
	}
	e.Operands = each.Map(node.Get("children").Array(), o.ParseExpr)
	for _, check := range node.Get("case_checks").Array() {
		e.Operands = append(e.Operands, o.ParseExpr(check.Get("when_expr")), o.ParseExpr(check.Get("then_expr")))
	}
	for _, name := range []string{"child", "else_expr"} {
		if operand := node.Get(name); operand.IsObject() {
			e.Operands = append(e.Operands, o.ParseExpr(operand))
		}
	}
	switch e.Kind {
	case And, Or:
		e.Type = Type{ID: "BOOLEAN"}
	case "COMPARE_BETWEEN":
		ends := node.Get("function_data")
		return between(e.Operands, ends.Get("lower_inclusive").Bool(), ends.Get("upper_inclusive").Bool())
	default:
		e.Type = parseType(node.Get("return_type"))
	}
	return e
}

func between(operands []*Expr, hasLower, hasUpper bool) *Expr {
	from, to := boolean(Greater, operands[0], operands[1]), boolean(Less, operands[0], operands[2])
	if hasLower {
		from.Kind = GreaterEqual
	}
	if hasUpper {
		to.Kind = LessEqual
	}
	return boolean(And, from, to)
}

// Over returns e as an expression over the columns of an operator below it, or nil if it needs
// any other. Through a UNION it takes that operator's branch.
//
// It follows columns and no more. The caller must judge what the operators in between do to
// rows: an outer join, for one, makes NULLs that no expression below it has seen.
func (e *Expr) Over(below *Operator) *Expr { return e.over(below, map[*Expr]*Expr{}) }

func (e *Expr) over(below *Operator, done map[*Expr]*Expr) (result *Expr) {
	if e.Kind == Constant || e.Kind == Ref && e.Of == below {
		return e
	}
	if result, seen := done[e]; seen {
		return result
	}
	defer func() { done[e] = result }()
	if e.Kind != Ref {
		rewritten := *e
		rewritten.Operands = each.Map(e.Operands, func(operand *Expr) *Expr { return operand.over(below, done) })
		if slices.Contains(rewritten.Operands, nil) {
			return nil
		}
		return &rewritten
	}
	next := e.Of.Toward(below)
	if next == nil || e.Index >= len(e.Of.Output) {
		return nil
	}
	source := e.Of.Output[e.Index]
	if e.Of.Step == Union {
		source = &Expr{Kind: Ref, Type: e.Type, Of: next, Index: e.Index}
	}
	if source.Of == e.Of || source.Type.ID != e.Type.ID {
		return nil
	}
	return source.over(below, done)
}

// Origin follows a Ref through the operators that pass its column on. It returns the expression
// that computes it, or a Ref to the operator where it begins.
func (e *Expr) Origin() *Expr {
	for e.Kind == Ref && e.Index < len(e.Of.Output) && e.Of.Output[e.Index].Of != e.Of {
		e = e.Of.Output[e.Index]
	}
	return e
}

// Column returns the index among a function's columns, if e is a Ref to its Get.
func (e *Expr) Column() (index int, ok bool) {
	switch {
	case e.Kind != Ref:
	case e.Of == nil: // see Shown
		return e.Index, true
	case e.Of.Scan != nil && e.Index < len(e.Of.Scan.Columns):
		return e.Of.Scan.Columns[e.Index], e.Of.Scan.Columns[e.Index] >= 0
	}
	return 0, false
}

// Columns returns the [Expr.Column] of each Ref in e, once and in order.
func (e *Expr) Columns() (columns []int) {
	seen := map[*Expr]bool{}
	for left := []*Expr{e}; len(left) > 0; left = left[1:] {
		if column, ok := left[0].Column(); ok {
			columns = append(columns, column)
		} else if !seen[left[0]] {
			seen[left[0]], left = true, append(left, left[0].Operands...)
		}
	}
	slices.Sort(columns)
	return slices.Compact(columns)
}

// Tries reports whether a Cast gives NULL where it fails.
func (e *Expr) Tries() bool { return e.JSON.Get("function_data.try_cast").Bool() }

var shownKinds = map[capi.ExprKind]Kind{
	capi.Cast: Cast, capi.Function: Function, capi.Not: Not, capi.IsNull: IsNull, capi.IsNotNull: IsNotNull,
	capi.Equal: Equal, capi.NotEqual: NotEqual, capi.Less: Less, capi.LessEqual: LessEqual, capi.Greater: Greater,
	capi.GreaterEqual: GreaterEqual, capi.In: In, capi.NotIn: NotIn, capi.And: And, capi.Or: Or,
}

// Shown reads a condition that DuckDB shows to a function, for as long as that lasts. It has no
// types. DuckDB does not say whether the ends of a BETWEEN are open, so it is read as the
// closed one and something unknown.
func Shown(shown capi.Expr) *Expr {
	kind := shown.Kind()
	e := &Expr{Kind: shownKinds[kind]}
	switch kind {
	case capi.Constant:
		e.Kind, e.value = Constant, shown.Value
		return e
	case capi.ColumnRef:
		if column, ok := shown.Column(); ok {
			e.Kind, e.Index = Ref, column
		}
		return e
	case capi.Between:
		e = between(each.Map(shown.Operands(), Shown), true, true)
		e.Operands = append(e.Operands, new(Expr))
		return e
	case capi.Function:
		e.Name = shown.Name()
	}
	if e.Kind != "" {
		e.Operands = each.Map(shown.Operands(), Shown)
	}
	return e
}
