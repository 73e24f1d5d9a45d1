// Package pushdown reads DuckDB's optimized plan of a statement, for what it knows of a scan and
// tells no function: the exact conditions, and how few of the rows the query needs.
//
// DuckDB still runs the whole plan, so all that is found here is only a reason to fetch less.
// Whatever is not understood gives no such reason.
package pushdown

import (
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
)

// Query returns the SQL whose one value is the plan of a statement. It runs nothing, and a
// statement that has no plan does not fail it. Without the alias, a profile would show the plan, with its passwords.
func Query(statement string) string {
	return "SELECT system.main.json_serialize_plan(" + sqltext.String(statement) + ", optimize := true, skip_null := true)::VARCHAR AS plan"
}

// Parse reads the answer to a [Query], and returns the root. Its error is DuckDB's refusal.
func Parse(answer string) (*Operator, error) {
	root := gjson.Get(answer, "plans.0")
	if !root.Exists() {
		return nil, errors.New(gjson.Get(answer, "error_message").Str)
	}
	return parseOperator(root), nil
}

// A Step is a kind of operator, by DuckDB's name without LOGICAL_.
type Step string

// The steps that are read. There are others.
const (
	Get             Step = "GET"
	Projection      Step = "PROJECTION"
	Filter          Step = "FILTER"
	Order           Step = "ORDER_BY"
	Limit           Step = "LIMIT"
	TopN            Step = "TOP_N"
	Aggregate       Step = "AGGREGATE_AND_GROUP_BY"
	Distinct        Step = "DISTINCT"
	Window          Step = "WINDOW"
	Unnest          Step = "UNNEST"
	Sample          Step = "SAMPLE"
	Union           Step = "UNION"
	ComparisonJoin  Step = "COMPARISON_JOIN"
	DelimJoin       Step = "DELIM_JOIN"
	AsOfJoin        Step = "ASOF_JOIN"
	AnyJoin         Step = "ANY_JOIN"
	CrossProduct    Step = "CROSS_PRODUCT"
	MaterializedCTE Step = "MATERIALIZED_CTE"
	CTERef          Step = "CTE_REF"
	ChunkGet        Step = "CHUNK_GET"
)

// An Operator is a node of a plan.
type Operator struct {
	Step     Step
	Parent   *Operator
	Children []*Operator
	// JSON has all that DuckDB says of it, but for its children.
	JSON gjson.Result
	// Output has each column that it gives. One that it passes on or computes from one row is an
	// expression over its children. One that begins here, as in a Get, a Union or an Aggregate,
	// is a Ref to the operator itself. Output is empty for an unknown step.
	Output []*Expr
	// Exprs are the conditions of a Filter, the columns of a Projection, or the aggregates of an Aggregate.
	Exprs []*Expr
	// Groups are the keys of an Aggregate or a Distinct.
	Groups []*Expr
	// Orders are those of an Order or a TopN.
	Orders []SortKey
	// Join is DuckDB's name for the type of a join, such as INNER or RIGHT_SEMI.
	Join string
	// On has a join's comparisons, of the first child with the second. It may have other conditions too.
	On []*Expr
	// Scan is set for a Get.
	Scan *Scan
}

// A Scan is a call of a table function, or the reading of a table.
type Scan struct {
	Function string
	// Columns has, for each of the operator's Output, the index among the function's columns.
	Columns []int
	// Order rises with the order in which DuckDB has bound the calls.
	Order int64
}

// A SortKey is one key of an order.
type SortKey struct {
	By                     *Expr
	Descending, NullsFirst bool
}

// All yields o and each operator below it, parents first.
func (o *Operator) All() iter.Seq[*Operator] {
	return func(yield func(*Operator) bool) { o.walk(yield) }
}

func (o *Operator) walk(yield func(*Operator) bool) bool {
	return yield(o) && each.Passes(o.Children, func(child *Operator) bool { return child.walk(yield) })
}

// Toward returns the child of o that is below, or lies above it. It is nil if there is none.
func (o *Operator) Toward(below *Operator) *Operator {
	for below != nil && below.Parent != o {
		below = below.Parent
	}
	return below
}

func parseOperator(node gjson.Result) *Operator {
	children := node.Get("children")
	if before, after, ok := strings.Cut(node.Raw, children.Raw); ok && children.Exists() { // which each look-up would pass over
		node = gjson.Parse(before + "[]" + after)
	}
	o := &Operator{Step: Step(strings.TrimPrefix(node.Get("type").Str, "LOGICAL_")), JSON: node, Children: each.Map(children.Array(), parseOperator)}
	for _, child := range o.Children {
		child.Parent = o
	}
	switch o.Step {
	case Get:
		o.readGet()
	case ComparisonJoin, DelimJoin, AsOfJoin, AnyJoin, CrossProduct, "POSITIONAL_JOIN":
		o.readJoin()
	case Projection, Filter, Order, Limit, TopN, Aggregate, Distinct, Window, Unnest, Sample:
		o.readUnary(o.Children[0])
	case MaterializedCTE:
		o.Output = o.Children[1].Refs()
	case Union, "EXCEPT", "INTERSECT":
		o.begin(each.Map(o.Children[0].Output, func(e *Expr) Type { return e.Type })...)
	case CTERef, ChunkGet, "DELIM_GET", "EXPRESSION_GET", "EMPTY_RESULT":
		for _, list := range []string{"chunk_types", "expr_types", "return_types"} {
			o.begin(picked(each.Map(node.Get(list).Array(), parseType), node.Get("column_ids"))...)
		}
	case "DUMMY_SCAN":
		o.begin(Type{ID: "INTEGER"})
	}
	return o
}

// begin adds columns that begin in o.
func (o *Operator) begin(types ...Type) {
	for _, t := range types {
		o.Output = append(o.Output, &Expr{Kind: Ref, Type: t, Of: o, Index: len(o.Output)})
	}
}

// Refs returns a Ref to each of o's columns.
func (o *Operator) Refs() []*Expr {
	refs := make([]*Expr, len(o.Output))
	for i, e := range o.Output {
		refs[i] = &Expr{Kind: Ref, Type: e.Type, Of: o, Index: i}
	}
	return refs
}

// picked applies a projection map, which keeps all if it is empty. It returns none if the map does not fit.
func picked[T any](all []T, projection gjson.Result) (kept []T) {
	places := projection.Array()
	if len(places) == 0 {
		return all
	}
	for _, place := range places {
		if place.Uint() >= uint64(len(all)) {
			return nil
		}
		kept = append(kept, all[place.Uint()])
	}
	return kept
}

func (o *Operator) readGet() {
	o.Scan = &Scan{Function: functionOf(o.JSON), Order: o.JSON.Get("table_index").Int()}
	types := o.JSON.Get("returned_types").Array()
	for _, column := range picked(o.JSON.Get("column_indexes").Array(), o.JSON.Get("projection_ids")) {
		index, t := -1, Type{} // of a virtual column, such as rowid
		if i := column.Get("index").Uint(); i < uint64(len(types)) && column.Get("index_type").Str == "FULL_READ" {
			index, t = int(i), parseType(types[i])
		}
		o.Scan.Columns = append(o.Scan.Columns, index)
		o.begin(t)
	}
}

func (o *Operator) readUnary(child *Operator) {
	list := func(name string) []*Expr { return each.Map(o.JSON.Get(name).Array(), child.ParseExpr) }
	o.Exprs = list("expressions")
	for _, key := range o.JSON.Get("orders").Array() {
		o.Orders = append(o.Orders, SortKey{child.ParseExpr(key.Get("expression")), key.Get("type").Str == "DESCENDING", key.Get("null_order").Str == "NULLS FIRST"})
	}
	switch o.Step {
	case Projection:
		o.Output = o.Exprs
	case Aggregate:
		o.Groups = list("groups")
		o.beginLike(slices.Concat(o.Groups, o.Exprs))
		o.begin(slices.Repeat([]Type{{ID: "BIGINT"}}, len(o.JSON.Get("grouping_functions").Array()))...)
	case Window, Unnest:
		if o.Output = child.Refs(); len(o.Output) > 0 {
			o.beginLike(o.Exprs)
		}
	case Distinct:
		o.Groups, o.Output = list("distinct_targets"), child.Refs()
	default:
		o.Output = picked(picked(child.Refs(), o.JSON.Get("projection_map")), o.JSON.Get("projections"))
	}
}

func (o *Operator) beginLike(exprs []*Expr) {
	for _, e := range exprs {
		o.begin(e.Type)
	}
}

func (o *Operator) readJoin() {
	first, second := o.Children[0], o.Children[1]
	o.Join = o.JSON.Get("join_type").Str
	conditions := o.JSON.Get("conditions").Array()
	for _, c := range conditions {
		if left, right := c.Get("left"), c.Get("right"); left.Exists() && right.Exists() {
			o.On = append(o.On, boolean(Kind(c.Get("comparison").Str), first.ParseExpr(left), second.ParseExpr(right)))
		}
	}
	left, right := picked(first.Refs(), o.JSON.Get("left_projection_map")), picked(second.Refs(), o.JSON.Get("right_projection_map"))
	switch {
	case o.Join == "RIGHT_SEMI", o.Join == "RIGHT_ANTI":
		o.Output = right
	case o.Join == "SEMI", o.Join == "ANTI", len(left) == 0:
		o.Output = left
	case o.Join == "MARK":
		o.Output = left
		o.begin(Type{ID: "BOOLEAN"})
		if len(conditions) == 1 && len(o.On) == 1 {
			o.restoreList()
		}
	case len(right) > 0:
		o.Output = slices.Concat(left, right)
	}
}

// restoreList makes a Projection with an IN of the join that the optimizer has made of a long list.
func (o *Operator) restoreList() {
	on, list := o.On[0], o.Children[1]
	if list.Step != ChunkGet || len(list.Output) != 1 || on.Kind != Equal || on.Operands[1].Kind != Ref {
		return
	}
	in := boolean(In, on.Operands[0])
	for _, value := range list.JSON.Get("collection.values.0").Array() {
		in.Operands = append(in.Operands, constant(list.Output[0].Type, value))
	}
	o.Output[len(o.Output)-1] = in
	o.Step, o.Exprs, o.Children, o.Join, o.On = Projection, o.Output, o.Children[:1], "", nil
}

// isList reports whether a Projection is one that restoreList has made.
func (o *Operator) isList() bool { return o.JSON.Get("join_type").Exists() }

// functionOf returns the name of a Get's or an expression's function.
func functionOf(node gjson.Result) string { return node.Get("qname.path|@reverse|0").Str }
