package pushdown

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
)

// leaf returns the relation of an operator where rows begin.
func (w Writer) leaf(o *Operator) (_ relation, ok bool) {
	r := relation{exact: true, ordered: w.KeepsOrder}
	switch o.Step {
	case Get:
		return w.get(o, r)
	case "DUMMY_SCAN":
		return r.from("(SELECT 0)", "false", []string{""}, ""), true
	case "EMPTY_RESULT":
		nulls := each.Map(o.Output, func(e *Expr) string { return "CAST(NULL AS " + e.Type.String() + ")" })
		return r.from("(SELECT 0)", "false", nulls, " WHERE false"), true
	case "EXPRESSION_GET":
		return w.listed(o, r)
	}
	return r, false
}

// listed returns the rows of VALUES. Each column of constants is one text, since DuckDB takes
// 30 µs to parse a constant, in each query for the keys.
func (w Writer) listed(o *Operator, r relation) (_ relation, ok bool) {
	rows := each.Map(o.JSON.Get("expressions").Array(), gjson.Result.Array)
	names, lists := make([]string, len(o.Output)), fmt.Sprintf("unnest(system.main.range(%d))", len(rows))
	for i, column := range o.Output {
		texts, err := each.Try(rows, func(row []gjson.Result) (*string, error) { return o.ParseExpr(row[i]).text() })
		if err != nil || column.Type.ID == "NULL" || w.Collates && column.Type.ID == "VARCHAR" {
			continue
		}
		list, _ := json.Marshal(texts) // they are all strings
		names[i] = "col" + strconv.Itoa(i)
		lists += fmt.Sprintf(`, CAST(unnest(system.main.from_json(%s, '["VARCHAR"]')) AS %v) AS %s`, sqltext.String(string(list)), column.Type, names[i])
	}
	return r.from("(SELECT "+lists+")", "false", names, ""), o.Children[0].Step == "DUMMY_SCAN"
}

func (w Writer) get(o *Operator, r relation) (_ relation, ok bool) {
	var table string
	switch function := o.Scan.Function; {
	case len(o.Children) > 0, o.JSON.Get("source_ordinality").Str == "WITH_ORDINALITY":
	case function == "seq_scan":
		if path := jsonTexts(o.JSON.Get("function_data.qualified_name.path")); len(path) >= 3 && !o.followsWrite() {
			table = each.Join(path, ".", sqltext.Name)
		}
	case slices.Contains(generators, function):
		args := each.Map(o.JSON.Get("parameters").Array(), func(arg gjson.Result) string { return w.constant(constant(parseType(arg.Get("type")), arg)) })
		if w.Generates && len(args) > 0 && !slices.Contains(args, "") && o.JSON.Get("names.#").Int() == 1 {
			table = builtIn(function) + "(" + strings.Join(args, ", ") + ")"
		}
	default:
		table, r.calls = w.Rows(o), []*Operator{o}
	}
	// The optimizer may have left some of a table's rows out of its scan.
	if o.JSON.Get("extra_info.sample_options").IsObject() || o.JSON.Get("scan_partition_indices.#").Int() > 0 ||
		o.JSON.Get("row_group_order_options.row_group_offset").Int() > 0 {
		r.exact = false
	}
	r.ordered = r.ordered && !o.JSON.Get("row_group_order_options").IsObject()
	read := w.columnsRead(o)
	r = r.from(table, "false", read, "")
	var conditions []string
	for _, filter := range o.JSON.Get("table_filters.filters").Array() {
		conditions = append(conditions, w.tableFilter(o, filter.Get("value"), r.columns[filter.Get("key").Int()]))
	}
	return r.where(conditions).selecting(picked(r.columns, o.JSON.Get("projection_ids"))), table != ""
}

// followsWrite reports whether the statement may change a table before its last step, as in a CTE or a trigger.
func (o *Operator) followsWrite() bool {
	for o.Parent != nil {
		o = o.Parent
	}
	for step := range o.All() {
		writes := slices.Contains([]Step{"INSERT", "UPDATE", "DELETE", "MERGE_INTO"}, step.Step)
		if writes && step.Parent != nil && (step.Parent != o || o.Step != Projection) { // which is RETURNING
			return true
		}
	}
	return false
}

// columnsRead returns each column that a Get reads, for its rows or its filters. One with a
// collation is left out, since the SQL would compare by that where the plan may not.
func (w Writer) columnsRead(o *Operator) []string {
	const rowID = "18446744073709551615"
	names, types := jsonTexts(o.JSON.Get("names")), o.JSON.Get("returned_types").Array()
	return each.Map(o.JSON.Get("column_indexes").Array(), func(column gjson.Result) string {
		i := column.Get("index").Uint()
		switch {
		case column.Get("index").Raw == rowID && o.Scan.Function == "seq_scan" && !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, "rowid") }):
			return "rowid"
		case i >= uint64(len(names)), column.Get("index_type").Str != "FULL_READ",
			collated.MatchString(types[i].Raw), w.Collates && strings.Contains(types[i].Raw, "VARCHAR"):
			return ""
		case o.Scan.Function != "seq_scan": // whose names are those of its alias
			return "#" + strconv.FormatUint(i+1, 10)
		}
		return sqltext.Name(names[i])
	})
}

var collated = regexp.MustCompile(`"collation":"[^"]`)

// tableFilter writes a condition that a table's scan applies to a column.
func (w Writer) tableFilter(o *Operator, filter gjson.Result, column string) string {
	ref := &Expr{Kind: Ref}
	value := func(node gjson.Result) *Expr { return constant(parseType(node.Get("type")), node) }
	var read func(filter gjson.Result) *Expr
	read = func(filter gjson.Result) *Expr {
		switch kind := strings.TrimPrefix(filter.Get("filter_type").Str, "LEGACY_"); kind {
		case "CONSTANT_COMPARISON":
			return boolean(Kind(filter.Get("comparison_type").Str), ref, value(filter.Get("constant")))
		case "IS_NULL", "IS_NOT_NULL":
			return boolean(Kind("OPERATOR_"+kind), ref)
		case "IN_FILTER":
			return boolean(In, append([]*Expr{ref}, each.Map(filter.Get("values").Array(), value)...)...)
		case "CONJUNCTION_AND", "CONJUNCTION_OR":
			return boolean(Kind(kind), each.Map(filter.Get("child_filters").Array(), read)...)
		case "OPTIONAL_FILTER": // which an operator above applies in earnest
			return boolean(NotDistinctFrom, ref, ref)
		case "EXPRESSION_FILTER":
			return o.ParseExpr(filter.Get("expr"))
		}
		return &Expr{}
	}
	return w.condition(read(filter), []string{column})
}
