package outline

import (
	"maps"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/dialect"
)

// A Column is a column of a table or a result.
type Column struct {
	Name    string
	NotNull bool
}

// Tables returns each table that the statement reads, once, in the letter case in
// which the database will look for it. The name of a CTE is no table.
func (s *Statement) Tables() (names []Name) {
	w := walker{Dialect: s.flavor}
	w.columnsOf = func(name Name) []Column {
		same := func(seen Name) bool { return slices.EqualFunc(seen, name, w.sameTable) }
		if !slices.ContainsFunc(names, same) {
			names = append(names, name)
		}
		return nil
	}
	w.query(s.tokens, nil)
	return names
}

// NotNull reports which of the result's columns, whose names are given, are NOT NULL
// columns of a table that no outer join or grouping can make NULL. In doubt it says no.
// columnsOf returns the columns of a table, or nil if it does not know them.
func (s *Statement) NotNull(names []string, columnsOf func(Name) []Column) []bool {
	w := &walker{Dialect: s.flavor, columnsOf: columnsOf}
	result := w.query(s.tokens, nil)
	notNull := make([]bool, len(names))
	for i, name := range names {
		if result.complete && len(result.columns) == len(names) {
			notNull[i] = result.columns[i].NotNull
		} else if slices.Index(names, name) == i && !slices.Contains(names[i+1:], name) {
			notNull[i] = result.notNull(name, w)
		}
	}
	return notNull
}

// WithoutRows returns the query with LIMIT 0 on itself, its CTEs and its subqueries in FROM.
func (s *Statement) WithoutRows() string {
	w := walker{Dialect: s.flavor, columnsOf: func(Name) []Column { return nil }}
	w.query(s.tokens, nil)
	insertions, original := map[int]string{}, []byte(s.Text)
	for _, t := range append(w.derived, token{inside: s.tokens, closes: len(s.Text)}) {
		// MariaDB takes no WITH inside the brackets.
		if _, body := splitWith(t.inside); len(body) > 0 && t.closes > 0 {
			insertions[body[0].opens] += "("
			insertions[t.closes] += "\n) LIMIT 0"
			// MariaDB would run a query with a limit of its own, and then discard the rows.
			if limit := body.index("limit", "fetch"); limit >= 0 {
				for _, n := range body[limit:] {
					if n.kind == word && strings.Trim(n.text, "0123456789") == "" {
						copy(original[n.opens:], strings.Repeat("0", len(n.text)))
					}
				}
			}
		}
	}
	var text strings.Builder
	from := 0
	for _, at := range slices.Sorted(maps.Keys(insertions)) {
		text.WriteString(string(original[from:at]) + insertions[at])
		from = at
	}
	return text.String() + string(original[from:])
}

// LimitedToNothing returns the query with LIMIT 0 in the place of any limit of its own.
func (s *Statement) LimitedToNothing() string {
	query := s.Text
	if limit := s.tokens.index("limit"); limit >= 0 {
		query = query[:s.tokens[limit].opens]
	} else if s.Mentions("values") { // which takes no LIMIT
		query = "SELECT * FROM (" + query + "\n)"
	}
	return s.flavor.Limit(query, 0)
}

func (w *walker) same(a, b string) bool { return a == b || !w.FoldsToLower && strings.EqualFold(a, b) }

func (w *walker) sameTable(a, b string) bool { return a == b || !w.CasedTables && w.same(a, b) }

// A relation is what is known of the columns of a table or a query.
type relation struct {
	name    string
	columns []Column
	// complete says that columns has them all, in order.
	complete bool
}

func (r relation) notNull(name string, w *walker) (notNull bool) {
	for _, c := range r.columns {
		if w.same(c.Name, name) {
			if !c.NotNull {
				return false
			}
			notNull = true
		}
	}
	return notNull
}

func (r relation) nullable() relation {
	r.columns = slices.Clone(r.columns)
	for i := range r.columns {
		r.columns[i].NotNull = false
	}
	return r
}

// A walker visits every query in a statement.
type walker struct {
	*dialect.Dialect
	columnsOf func(Name) []Column
	// derived collects the subqueries that stand as tables, except recursive ones.
	derived []token
}

// renamed applies a list of column aliases.
func (w *walker) renamed(r relation, aliases tokens) relation {
	if len(aliases) == 0 {
		return r
	}
	if !r.complete {
		return relation{name: r.name}
	}
	r.columns = slices.Clone(r.columns)
	for i, alias := range aliases.split(",") {
		if i < len(r.columns) {
			r.columns[i].Name = alias.at(0).text
		}
	}
	return r
}

type cte struct {
	name, body token
	aliases    tokens
}

// splitWith cuts a WITH clause from the start of ts.
func splitWith(ts tokens) (ctes []cte, rest tokens) {
	if !ts.at(0).is("with") {
		return nil, ts
	}
	for ts = ts[1:].skip("recursive"); ; ts = ts[1:] {
		as := ts.index("as")
		if as < 0 {
			return ctes, ts
		}
		rest := ts[as+1:].skip("not", "materialized")
		ctes = append(ctes, cte{ts[0], rest.at(0), ts.at(1).inside})
		for ts = rest.from(1); ts.at(0).is("search", "cycle"); { // they end in SET name or USING name
			last := ts.index("set")
			if ts[0].is("cycle") {
				last = ts.index("using")
			}
			ts = ts.from(last + 2)
		}
		if !ts.at(0).is(",") {
			return ctes, ts
		}
	}
}

var setOperators = []string{"union", "intersect", "except"}

// query walks a query, in which the CTEs of scope are visible.
func (w *walker) query(ts tokens, scope []relation) relation {
	ctes, rest := splitWith(ts)
	scope = slices.Clip(scope)
	if ts.at(1).is("recursive") || w.AlwaysRecursive {
		for _, c := range ctes {
			scope = append(scope, relation{name: c.name.text})
		}
	}
	for _, c := range ctes {
		if !ts.at(1).is("recursive") || !c.body.inside.has("union") {
			w.derived = append(w.derived, c.body)
		}
		r := w.renamed(w.query(c.body.inside, scope), c.aliases)
		r.name = c.name.text
		scope = append(scope, r)
	}

	branches := rest.split(setOperators...)
	result := w.branch(branches[0], scope)
	for _, branch := range branches[1:] {
		branch = branch.skip("all", "distinct")
		other := w.branch(branch.skip("by", "name"), scope)
		if !result.complete || !other.complete || len(other.columns) != len(result.columns) || branch.at(0).is("by") {
			result = relation{}
		}
		result.columns = slices.Clone(result.columns)
		for i := range result.columns {
			result.columns[i].NotNull = result.columns[i].NotNull && other.columns[i].NotNull
		}
	}
	return result
}

// clauses returns the select list and the FROM clause of a branch, and all the rest.
func clauses(ts tokens) (list, from, rest tokens) {
	current := &rest
	for i, t := range ts {
		before, after := ts.at(i-1), ts.at(i+1)
		switch {
		case before.is("as"):
		case t.is("select"):
			current = &list
			continue
		case t.is("from") && from == nil && (!before.is("distinct") || !ts.at(i-2).is("is", "not")):
			current = &from
			continue
		case t.is("where", "having", "limit", "into", "returning", "qualify", "fetch"),
			t.is("group", "order") && after.is("by") && !before.is("for"),
			t.is("window") && ts.at(i+2).is("as"),
			t.is("for") && after.is("update", "share", "no", "key"),
			t.is("on") && after.is("conflict", "duplicate"):
			current = &rest
		}
		*current = append(*current, t)
	}
	return list, from, rest
}

func (w *walker) branch(ts tokens, scope []relation) relation {
	switch first := ts.at(0); {
	case first.kind == group:
		defer w.subqueries(ts[1:], scope)
		return w.query(first.inside, scope)
	case first.is("table"):
		return w.item(ts[1:], scope).all
	}
	list, from, rest := clauses(ts)
	w.subqueries(list, scope)
	sources := w.from(from, scope)
	w.subqueries(rest, scope)

	result := sources.all
	if list != nil {
		result = w.selectList(list, sources)
	}
	lone := w.BareColumns && !rest.has("group") && calls(list, "count", "sum", "min", "max", "avg", "total",
		"group_concat", "string_agg", "json_group_array", "json_group_object", "jsonb_group_array", "jsonb_group_object")
	if lone || rest.has("rollup", "cube", "sets") || !ts.at(0).is("select", "from") {
		return result.nullable()
	}
	return result
}

// calls reports whether ts calls one of functions, other than over a window.
func calls(ts tokens, functions ...string) bool {
	for i, t := range ts {
		if t.kind == group && (ts.at(i-1).is(functions...) && !ts.at(i+1).is("over") || !isQuery(t.inside) && calls(t.inside, functions...)) {
			return true
		}
	}
	return false
}

func isQuery(ts tokens) bool {
	return ts.at(0).is("with", "values", "table", "from") || ts.has("select") || ts.has(setOperators...)
}

// subqueries walks the queries inside expressions.
func (w *walker) subqueries(ts tokens, scope []relation) {
	for i, t := range ts {
		switch {
		case t.is("in") && w.InTable && ts.at(i+1).isName():
			name, rest := ts[i+1:].name()
			if rest.at(0).kind != group {
				w.table(name, scope)
			}
		case t.kind != group:
		case isQuery(t.inside) && !ts.at(i-1).is("trim"):
			w.query(t.inside, scope)
		default:
			w.subqueries(t.inside, scope)
		}
	}
}

func (w *walker) selectList(list tokens, sources joined) relation {
	if list = list.skip("all", "distinct"); list.at(0).is("on") {
		list = list.from(2)
	}
	result := relation{complete: true}
	for _, item := range list.split(",") {
		name, rest := item.name()
		if rest.at(0).is(".") && rest.at(1).is("*") || len(name) == 0 && rest.at(0).is("*") {
			source := sources.named(name, w)
			if len(rest.skip(".")) > 1 { // DuckDB's EXCLUDE, REPLACE and RENAME
				source = relation{}
			}
			result.columns = append(result.columns, source.columns...)
			result.complete = result.complete && source.complete
			continue
		}
		var column Column
		if rest = rest.skip("as"); len(name) > 0 && (len(rest) == 0 || len(rest) == 1 && rest[0].isName()) {
			last := len(name) - 1
			column.NotNull = sources.named(name[:last], w).notNull(name[last], w)
		}
		switch last := item.at(len(item) - 1); {
		case last.isName():
			column.Name = last.text
		case last.is("*"), item.has("columns", "unnest") && w.Expands:
			result.complete = false
		}
		result.columns = append(result.columns, column)
	}
	return result
}
