package outline

import (
	"slices"

	"github.com/gadwall-db/gadwall/internal/each"
)

// joined is a FROM clause, or a part of one.
type joined struct {
	sources []relation
	// all is what * stands for.
	all relation
}

func alone(r relation) joined { return joined{[]relation{r}, r} }

// named returns the source that a qualifier names, or all if there is none.
func (j joined) named(qualifier Name, w *walker) relation {
	if len(qualifier) == 0 {
		return j.all
	}
	matches := each.Where(j.sources, func(r relation) bool { return w.same(r.name, qualifier[len(qualifier)-1]) })
	if len(matches) != 1 {
		return relation{}
	}
	return matches[0]
}

func (j joined) nullable() joined {
	return joined{each.Map(j.sources, relation.nullable), j.all.nullable()}
}

// A step adds one item to a FROM clause.
type step struct {
	how  tokens // such as LEFT OUTER JOIN, or a comma
	item tokens // with its alias and its condition
}

func steps(ts tokens) []step {
	all := []step{{}}
	for i, t := range ts {
		last := &all[len(all)-1]
		joins := t.Is("join", "straight_join") && !ts.At(i-1).Is("for") || t.Is("apply") && ts.At(i-1).Is("cross", "outer")
		if !joins && !t.Is(",") {
			last.item = append(last.item, t)
			continue
		}
		start := len(last.item)
		for joins && start > 1 && last.item[start-1].Is("natural", "left", "right", "full", "inner", "outer", "cross", "semi", "anti", "asof", "positional") {
			start--
		}
		how := append(slices.Clone(last.item[start:]), t)
		last.item = last.item[:start]
		all = append(all, step{how: how})
	}
	return all
}

func (w *walker) from(ts tokens, scope []relation) joined {
	nothing := joined{all: relation{complete: true}}
	done, chain := nothing, nothing
	nested := false // in a LEFT JOIN b JOIN c ON ... ON ..., c is on the outer side too
	for _, s := range steps(ts) {
		if s.how.Has(",") && !w.CommaJoins { // a comma binds less tightly than JOIN
			done, chain, nested = w.join(done, chain, step{}), nothing, false
		}
		item := w.item(s.item, scope)
		if nested {
			item = item.nullable()
		}
		chain = w.join(chain, item, s)
		nested = nested || s.how.Has("left", "full") && !s.how.Has("natural") && !s.item.Has("on", "using")
	}
	return w.join(done, chain, step{})
}

func (w *walker) join(left, right joined, s step) joined {
	if s.how.Has("semi", "anti") {
		return left
	}
	var shared []Column // which USING and NATURAL show once
	share := func(name string) {
		inLeft, inRight := left.all.notNull(name, w), right.all.notNull(name, w)
		shared = append(shared, Column{name, (inLeft || s.how.Has("right")) && (inRight || !s.how.Has("right", "full"))})
	}
	if using := s.item.Index("using"); using >= 0 && s.item.At(using+1).Kind == group {
		for _, name := range w.inside(s.item[using+1]).Split(",") {
			share(name.At(0).Value())
		}
	} else if s.how.Has("natural") {
		for _, c := range left.all.columns {
			if w.find(right.all.columns, c.Name) >= 0 {
				share(c.Name)
			}
		}
	}
	if s.how.Has("right", "full", "positional") {
		left = left.nullable()
	}
	if s.how.Has("left", "full", "positional") || s.how.Has("outer") && s.how.Has("apply") {
		right = right.nullable()
	}

	all := relation{complete: left.all.complete && right.all.complete}
	if w.UsingFirst {
		all.columns = slices.Clone(shared)
	}
	for i, c := range slices.Concat(left.all.columns, right.all.columns) {
		switch at := w.find(shared, c.Name); {
		case at < 0:
			all.columns = append(all.columns, c)
		case !w.UsingFirst && i < len(left.all.columns):
			all.columns = append(all.columns, shared[at])
		}
	}
	return joined{slices.Concat(left.sources, right.sources), all}
}

func (w *walker) find(columns []Column, name string) int {
	return slices.IndexFunc(columns, func(c Column) bool { return w.same(c.Name, name) })
}

// item walks a table, a function, a subquery or joins in brackets, and what follows it.
func (w *walker) item(ts tokens, scope []relation) joined {
	ts = ts.Skip("lateral", "only")
	name, rest := cutName(ts)
	defer func() { w.subqueries(rest, scope) }()

	var item joined
	switch first := ts.At(0); {
	case first.Kind == group && isQuery(w.inside(first)):
		r := w.query(w.inside(first), scope)
		r.name, w.derived = "", append(w.derived, first)
		item, rest = alone(r), ts[1:]
	case first.Kind == group:
		item, rest = w.from(w.inside(first), scope), ts[1:]
	case first.Is("dual") && w.HasDual:
	case len(name) > 0 && rest.At(0).Kind != group && !rest.At(0).Is("from"): // not f(...) or ROWS FROM (...)
		item = alone(w.table(name, scope))
	}
	if rest.Has("pivot", "unpivot") {
		return joined{}
	}
	if rest.At(0).Is("partition") {
		rest = rest.From(2)
	}
	alias := rest.Skip("*", "as")
	if !alias.At(0).IsName() || alias[0].Is("on", "using", "tablesample", "indexed", "not", "use", "force", "ignore", "with", "offset", "at") {
		return item
	}
	r := w.renamed(item.all, w.inside(alias.At(1)))
	r.name = alias[0].Value()
	return alone(r)
}

func (w *walker) table(name Name, scope []relation) relation {
	last := name[len(name)-1]
	for _, cte := range slices.Backward(scope) {
		if len(name) == 1 && w.sameTable(cte.name, last) {
			return cte
		}
	}
	columns := w.columnsOf(name)
	return relation{last, columns, columns != nil}
}
