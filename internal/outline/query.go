package outline

import (
	"maps"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqllex"
)

// A Column is a column of a table or a result.
type Column struct {
	Name    string
	NotNull bool
}

// Tables returns each table that the statement reads, once, in the letter case in
// which the database will look for it. The name of a CTE is no table.
func (s *Statement) Tables() (names []Name) {
	w := s.walker(nil)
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
	w := s.walker(columnsOf)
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
	w := s.walker(func(Name) []Column { return nil })
	w.query(s.tokens, nil)
	insertions, original := map[int]string{}, []byte(s.Text)
	limit := func(query tokens, end int) {
		// MariaDB takes no WITH inside the brackets.
		if _, body := s.splitWith(query); len(body) > 0 {
			insertions[body[0].At] += "("
			insertions[end] += "\n) LIMIT 0"
			// MariaDB would run a query with a limit of its own, and then discard the rows.
			for i := body.Index("limit", "fetch"); 0 <= i && i < len(body); i++ {
				if body[i].Kind == sqllex.Number {
					copy(original[body[i].At:], strings.Repeat("0", len(body[i].Text)))
				}
			}
		}
	}
	for _, t := range w.derived {
		if strings.HasSuffix(t.Text, ")") {
			limit(s.inside(t), t.End()-1)
		}
	}
	limit(s.tokens, len(s.Text))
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
	if limit := s.tokens.Index("limit"); limit >= 0 {
		query = query[:s.tokens[limit].At]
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
	r.columns = each.Map(r.columns, func(c Column) Column { return Column{Name: c.Name} })
	return r
}

// A walker visits every query in a statement.
type walker struct {
	*Statement
	*dialect.Dialect
	columnsOf func(Name) []Column
	// derived collects the subqueries that stand as tables, except recursive ones.
	derived []token
}

func (s *Statement) walker(columnsOf func(Name) []Column) *walker {
	return &walker{Statement: s, Dialect: s.flavor, columnsOf: columnsOf}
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
	for i, alias := range aliases.Split(",") {
		if i < len(r.columns) {
			r.columns[i].Name = alias.At(0).Value()
		}
	}
	return r
}

type cte struct {
	name, body token
	aliases    tokens
}

// splitWith cuts a WITH clause from the start of ts.
func (s *Statement) splitWith(ts tokens) (ctes []cte, rest tokens) {
	if !ts.At(0).Is("with") {
		return nil, ts
	}
	for ts = ts[1:].Skip("recursive"); ; ts = ts[1:] {
		as := ts.Index("as")
		if as < 0 {
			return ctes, ts
		}
		rest := ts[as+1:].Skip("not", "materialized")
		ctes = append(ctes, cte{ts[0], rest.At(0), s.inside(ts.At(1))})
		for ts = rest.From(1); ts.At(0).Is("search", "cycle"); { // they end in SET name or USING name
			last := ts.Index("set")
			if ts[0].Is("cycle") {
				last = ts.Index("using")
			}
			ts = ts.From(last + 2)
		}
		if !ts.At(0).Is(",") {
			return ctes, ts
		}
	}
}

var setOperators = []string{"union", "intersect", "except"}

// query walks a query, in which the CTEs of scope are visible.
func (w *walker) query(ts tokens, scope []relation) relation {
	ctes, rest := w.splitWith(ts)
	scope = slices.Clip(scope)
	if ts.At(1).Is("recursive") || w.AlwaysRecursive {
		for _, c := range ctes {
			scope = append(scope, relation{name: c.name.Value()})
		}
	}
	for _, c := range ctes {
		if !ts.At(1).Is("recursive") || !w.inside(c.body).Has("union") {
			w.derived = append(w.derived, c.body)
		}
		r := w.renamed(w.query(w.inside(c.body), scope), c.aliases)
		r.name = c.name.Value()
		scope = append(scope, r)
	}

	branches := rest.Split(setOperators...)
	result := w.branch(branches[0], scope)
	for _, branch := range branches[1:] {
		branch = branch.Skip("all", "distinct")
		other := w.branch(branch.Skip("by", "name"), scope)
		if !result.complete || !other.complete || len(other.columns) != len(result.columns) || branch.At(0).Is("by") {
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
		before, after := ts.At(i-1), ts.At(i+1)
		switch {
		case before.Is("as"):
		case t.Is("select"):
			current = &list
			continue
		case t.Is("from") && from == nil && (!before.Is("distinct") || !ts.At(i-2).Is("is", "not")):
			current = &from
			continue
		case t.Is("where", "having", "limit", "into", "returning", "qualify", "fetch"),
			t.Is("group", "order") && after.Is("by") && !before.Is("for"),
			t.Is("window") && ts.At(i+2).Is("as"),
			t.Is("for") && after.Is("update", "share", "no", "key"),
			t.Is("on") && after.Is("conflict", "duplicate"):
			current = &rest
		}
		*current = append(*current, t)
	}
	return list, from, rest
}

func (w *walker) branch(ts tokens, scope []relation) relation {
	switch first := ts.At(0); {
	case first.Kind == group:
		defer w.subqueries(ts[1:], scope)
		return w.query(w.inside(first), scope)
	case first.Is("table"):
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
	lone := w.BareColumns && !rest.Has("group") && w.calls(list, "count", "sum", "min", "max", "avg", "total",
		"group_concat", "string_agg", "json_group_array", "json_group_object", "jsonb_group_array", "jsonb_group_object")
	if lone || rest.Has("rollup", "cube", "sets") || !ts.At(0).Is("select", "from") {
		return result.nullable()
	}
	return result
}

// calls reports whether ts calls one of functions, other than over a window.
func (w *walker) calls(ts tokens, functions ...string) bool {
	for i, t := range ts {
		if t.Kind == group && (ts.At(i-1).Is(functions...) && !ts.At(i+1).Is("over") || !isQuery(w.inside(t)) && w.calls(w.inside(t), functions...)) {
			return true
		}
	}
	return false
}

func isQuery(ts tokens) bool {
	return ts.At(0).Is("with", "values", "table", "from") || ts.Has("select") || ts.Has(setOperators...)
}

// subqueries walks the queries inside expressions.
func (w *walker) subqueries(ts tokens, scope []relation) {
	for i, t := range ts {
		switch {
		case t.Is("in") && w.InTable && ts.At(i+1).IsName():
			name, rest := cutName(ts[i+1:])
			if rest.At(0).Kind != group {
				w.table(name, scope)
			}
		case t.Kind != group:
		case isQuery(w.inside(t)) && !ts.At(i-1).Is("trim"):
			w.query(w.inside(t), scope)
		default:
			w.subqueries(w.inside(t), scope)
		}
	}
}

func (w *walker) selectList(list tokens, sources joined) relation {
	if list = list.Skip("all", "distinct"); list.At(0).Is("on") {
		list = list.From(2)
	}
	result := relation{complete: true}
	for _, item := range list.Split(",") {
		name, rest := cutName(item)
		if rest.At(0).Is(".") && rest.At(1).Is("*") || len(name) == 0 && rest.At(0).Is("*") {
			source := sources.named(name, w)
			if len(rest.Skip(".")) > 1 { // DuckDB's EXCLUDE, REPLACE and RENAME
				source = relation{}
			}
			result.columns = append(result.columns, source.columns...)
			result.complete = result.complete && source.complete
			continue
		}
		var column Column
		if rest = rest.Skip("as"); len(name) > 0 && (len(rest) == 0 || len(rest) == 1 && rest[0].IsName()) {
			last := len(name) - 1
			column.NotNull = sources.named(name[:last], w).notNull(name[last], w)
		}
		switch last := item.At(len(item) - 1); {
		case last.IsName():
			column.Name = last.Value()
		case last.Is("*"), item.Has("columns", "unnest") && w.Expands:
			result.complete = false
		}
		result.columns = append(result.columns, column)
	}
	return result
}
