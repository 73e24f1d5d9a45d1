package mysql

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	gomysql "github.com/go-sql-driver/mysql"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/sqllex"
)

// selectForms returns the SQL of q with some columns in other forms, which are formats.
// They take the places of those columns, unless added lists the columns whose forms follow the last.
func selectForms(q *rdbms.Query, forms map[int]string, syntax sqllex.Syntax) (sql string, added []int) {
	if q.From != "" {
		return q.Reformed(forms), nil
	}
	list := func(names []string) string {
		items := make([]string, len(q.Columns))
		for i := range items {
			items[i] = fmt.Sprintf(cmp.Or(forms[i], "%s"), quote(names[i]))
		}
		return "SELECT " + strings.Join(items, ", ")
	}
	d := &derivedTable{sql: q.SQL, tokens: syntax.Code(q.SQL)}
	if sql, added = d.withForms(q.Names(), forms); added != nil {
		return sql, added
	}
	renamed := false
	for i, name := range q.Names() {
		const longestName = 64
		if name == "" || len(name) > longestName || strings.HasSuffix(name, " ") || d.column(name) >= 0 {
			name, renamed = fmt.Sprint("gadwall_", i), true
		}
		d.names = append(d.names, name)
	}
	order := d.order()
	if !renamed { // MySQL 5.7 has no WITH
		return list(d.names) + " FROM " + rdbms.Subquery(d.text()) + " gadwall" + order, nil
	}
	return "WITH gadwall (" + dialect.MySQL.QuoteList(d.names...) + ") AS " + rdbms.Subquery(d.text()) + " " + list(d.names) + " FROM gadwall" + order, nil
}

// selectList returns the items of the first SELECT in ts, and the offset of its FROM.
func selectList(ts sqllex.Tokens) (items []sqllex.Tokens, end int) {
	start, from := ts.Index("select"), ts.Index("from")
	if start < 0 || from < start {
		return nil, 0
	}
	return ts[start+1 : from].Skip(slices.Concat(outermostOptions, []string{"all", "distinct", "distinctrow", "straight_join", "sql_small_result", "sql_big_result"})...).Split(","), ts[from].At
}

// withForms adds the forms to the query's own list, which keeps its rows streaming and in
// order. That takes one SELECT, in which each of them is a table's column that can be named.
func (d *derivedTable) withForms(names []string, forms map[int]string) (sql string, added []int) {
	items, end := selectList(d.tokens)
	if items == nil || d.tokens.Has(setOperators...) || d.tokens.Has("rollup") {
		return "", nil
	}
	isStar := func(item sqllex.Tokens) bool { return item.At(len(item) - 1).Is("*") }
	star, starred := slices.IndexFunc(items, isStar), len(names)-len(items)+1
	if star >= 0 && slices.ContainsFunc(items[star+1:], isStar) || star < 0 && starred != 1 {
		return "", nil
	}
	var more strings.Builder
	for _, i := range slices.Sorted(maps.Keys(forms)) {
		var column string
		if star >= 0 && star <= i && i < star+starred {
			same := func(name string) bool { return strings.EqualFold(name, names[i]) }
			if slices.ContainsFunc(names[star:i], same) || slices.ContainsFunc(names[i+1:star+starred], same) {
				return "", nil
			}
			column = items[star][:len(items[star])-1].In(d.sql) + quote(names[i])
		} else {
			item := items[min(i, len(items)-1)]
			if star >= 0 && i > star {
				item = items[i-starred+1]
			}
			parts, alias := item.Name()
			if alias = alias.Skip("as"); len(parts) == 0 || len(alias) > 1 || len(alias) == 1 && alias[0].Value() != names[i] {
				return "", nil
			}
			column = parts.In(d.sql)
		}
		fmt.Fprintf(&more, ", "+forms[i]+" AS gadwall_%d ", column, i)
		added = append(added, i)
	}
	return d.sql[:end] + more.String() + d.sql[end:], added
}

// isMisread reports whether the server may have refused what selectForms made of a valid query.
func isMisread(err error) bool {
	const unknownColumn, syntax, misplacedAggregate, misplacedOption = 1054, 1064, 1111, 1234
	refusal, ok := errors.AsType[*gomysql.MySQLError](err)
	return ok && slices.Contains([]uint16{unknownColumn, syntax, misplacedAggregate, misplacedOption}, refusal.Number)
}

// A derivedTable is a user's query that is to stand in FROM. That loses its order, so the
// outer query sorts again.
type derivedTable struct {
	sql    string
	tokens sqllex.Tokens
	names  []string
	// keys are further columns, to sort by. They go before the token keysAt.
	keys   string
	keysAt int
}

func (d *derivedTable) column(name string) int {
	return slices.IndexFunc(d.names, func(n string) bool { return strings.EqualFold(n, name) })
}

var setOperators = []string{"union", "intersect", "except"}

var outermostOptions = []string{"sql_cache", "sql_no_cache", "sql_buffer_result", "sql_calc_found_rows", "high_priority"}

func (d *derivedTable) text() string {
	var text strings.Builder
	from := 0
	for _, t := range d.tokens {
		if d.keys != "" && t.At == d.keysAt {
			text.WriteString(d.sql[from:t.At] + d.keys)
			from = t.At
		} else if t.Is(outermostOptions...) {
			text.WriteString(d.sql[from:t.At])
			from = t.End()
		}
	}
	return text.String() + d.sql[from:]
}

// order returns the outer query's ORDER BY, and adds the keys that this needs.
func (d *derivedTable) order() string {
	ts := d.tokens
	for ts.At(0).Is("(") && !ts.Has("order") && !ts.Has(setOperators...) {
		ts, _ = ts.Group()
	}
	start := ts.Index("order")
	if start < 0 || ts.At(start-1).Is("for") { // as in USE INDEX FOR ORDER BY
		return ""
	}
	clause := ts.From(start+2).Split("limit", "offset", "fetch", "for", "lock", "with")[0]
	items, end := selectList(ts)
	d.keysAt = end
	open := items != nil && !ts.Has(setOperators...) && !ts.Has("distinct", "distinctrow") // to further columns
	var terms []string
	for _, term := range clause.Split(",") {
		direction := ""
		if last := term.At(len(term) - 1); last.Is("asc", "desc") {
			term, direction = term[:len(term)-1], " "+last.Text
		}
		terms = append(terms, d.key(term, items, open)+direction)
	}
	return " ORDER BY " + strings.Join(terms, ", ")
}

// key returns what stands for a term of ORDER BY outside the query.
func (d *derivedTable) key(term sqllex.Tokens, items []sqllex.Tokens, open bool) string {
	if n, err := strconv.Atoi(term.In(d.sql)); err == nil && 1 <= n && n <= len(d.names) {
		return quote(d.names[n-1])
	}
	if i := d.column(term.At(0).Value()); i >= 0 && len(term) == 1 {
		return quote(d.names[i])
	}
	usesAlias := false
	for i, item := range items {
		last := item.At(len(item) - 1)
		if _, rest := item.Name(); len(rest) > 0 && last.IsName() && d.column(last.Value()) >= 0 && (item.At(len(item)-2).Is("as", ")") || item.At(len(item)-2).Kind != sqllex.Symbol) {
			if item = item[:len(item)-1]; item.At(len(item) - 1).Is("as") {
				item = item[:len(item)-1]
			}
			for j, t := range term {
				usesAlias = usesAlias || t.IsName() && strings.EqualFold(t.Value(), last.Value()) && !term.At(j-1).Is(".") && !term.At(j+1).Is("(", ".") &&
					!slices.ContainsFunc(item, func(own sqllex.Token) bool { return own.Value() == t.Value() }) // else it is a column of a table too
			}
		}
		if len(items) == len(d.names) && slices.EqualFunc(item, term, func(a, b sqllex.Token) bool { return a.Text == b.Text }) {
			return quote(d.names[i])
		}
	}
	if parts, rest := term.Name(); !open && len(rest) == 0 && len(parts) > 0 {
		return parts[len(parts)-1].Text
	}
	if !open || usesAlias {
		return term.In(d.sql)
	}
	name := fmt.Sprint("gadwall_", len(d.names))
	d.names, d.keys = append(d.names, name), d.keys+", "+term.In(d.sql)+" AS "+name+" "
	return name
}
