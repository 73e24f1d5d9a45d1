package rdbms

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A selection is the SQL of a query of a table, in parts.
type selection struct {
	// terms has an expression for each column.
	terms []string
	// reads has what follows the terms, for each SELECT of a UNION ALL.
	reads []string
	// lists are the long lists of constants in it.
	lists []string
}

// Narrow returns the query that serves a request, and the fields for [Session.Read]. That of a
// table fetches only the used columns, and every row that may be used. The error says why
// the request's Top or Grouping cannot be done exactly.
func (q *Query) Narrow(req tablefunc.Request) (narrow *Query, fields []int, refusal error) {
	if q.Table == nil {
		return q, req.Columns, nil
	}
	narrow = &Query{Table: q.Table, Leniency: q.Leniency, From: q.From, Plain: q.Plain, planned: q.planned, product: q.product}
	w := &whereWriter{query: q, exact: req.Top != nil || req.Grouping != nil}
	b := &builder{whereWriter: w, narrow: narrow, where: w.all(req.Where)}
	switch {
	case !w.exact:
		b.fetch(req.Columns)
		narrow.reads = []string{b.from()}
		q.expect(narrow, w.picked)
	case q.product.Treat == nil:
		refusal = errors.New("the SQL of this database is not known well enough")
	case q.Leniency == tablefunc.DropRow:
		refusal = errors.New("the server does not know which rows on_error drops")
	case w.doubt != nil:
		refusal = w.doubt
	case req.Top != nil:
		b.fetch(req.Columns)
		refusal = b.top(req.Top, req.Where)
	default:
		refusal = b.groups(req.Grouping)
	}
	if refusal == nil && !q.takes(len(narrow.Params), b.uses*w.size) {
		refusal = errors.New("the condition is too long to be sent more than once")
	}
	if refusal != nil {
		return nil, nil, refusal
	}
	for i := range len(narrow.Columns) - narrow.guards {
		fields = append(fields, i)
	}
	narrow.lists, narrow.SQL = w.lists, narrow.Reformed(nil)
	return narrow, fields, nil
}

// Reformed returns the SQL of a query of a table, with some columns in other forms, which are formats.
func (q *Query) Reformed(forms map[int]string) string {
	terms, reads := slices.Clone(q.terms), q.reads
	if reads == nil {
		terms, reads = each.Map(q.Names(), q.product.Quote), []string{q.From}
	}
	for i, form := range forms {
		terms[i] = fmt.Sprintf(form, terms[i])
	}
	list := "SELECT " + strings.Join(terms, ", ")
	if len(reads) == 1 {
		return list + reads[0]
	}
	return each.Join(reads, " UNION ALL ", func(read string) string { return fmt.Sprintf(cmp.Or(q.product.Branch, "(%s)"), list+read) })
}

// IsUnion reports whether the query reads its table more than once.
func (q *Query) IsUnion() bool { return len(q.reads) > 1 }

// Brief returns the SQL with only the start of each long list.
func (q *Query) Brief() string {
	const shown = 3
	sql := q.SQL
	for _, list := range q.lists {
		items := strings.SplitN(list, ", ", shown+1)
		sql = strings.ReplaceAll(sql, list, fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), strings.Count(items[shown], ", ")+1))
	}
	return sql
}

// A builder makes the query that serves a request.
type builder struct {
	*whereWriter
	narrow *Query
	where  string
	uses   int // of where
}

func (b *builder) fetch(columns []int) {
	for _, i := range columns {
		b.narrow.Columns, b.narrow.terms = append(b.narrow.Columns, b.query.Columns[i]), append(b.narrow.terms, b.name(i))
	}
}

// from returns FROM and WHERE, with further conditions. Each result must be used once.
func (b *builder) from(further ...string) string {
	if b.uses++; b.uses == 1 || !b.query.product.Numbered {
		b.narrow.Params = append(b.narrow.Params, b.params...)
	}
	if where := and(append([]string{b.where}, further...)...); where != "" {
		return b.query.From + " WHERE " + where
	}
	return b.query.From
}

// manyRows is from where a server is not asked to sort most of a table, which DuckDB does faster.
const manyRows = 100_000

// top reads the first rows. Values that the first key's index has in another place than DuckDB's
// order, as it may have NULL, are read apart.
func (b *builder) top(top *tablefunc.Top, where []tablefunc.Condition) error {
	q := b.query
	if len(top.Order) > 0 && top.Rows > max(manyRows, q.Rows/2) {
		return errors.New("it keeps so many rows that DuckDB sorts them faster")
	}
	var order, usual, unusual []string
	setApart := func(column int, t Treatment) {
		if slices.Contains(unusual, t.Unusual) {
			return
		}
		if unusual = append(unusual, t.Unusual); len(top.Order) == 0 || column != top.Order[0].Column {
			usual = append(usual, fmt.Sprintf("(%s OR %s IS NULL)", t.Usual, b.name(column)))
		}
	}
	for _, column := range b.tested {
		if t := q.treat(column); t.Strays {
			setApart(column, t)
		}
	}
	var values, nulls string // the conditions of the first key's two reads
	for i, key := range top.Order {
		t, name := q.treat(key.Column), b.name(key.Column)
		if t.Indexed == "" || len(key.Path) > 0 {
			return q.refusal("the order of", key.Column, t.Why)
		}
		nullable := !q.Columns[key.Column].NotNull && !rejectsNull(where, key.Column)
		inPlace := !nullable || q.product.Nulls != NullsAnywhere && key.NullsFirst == (key.Descending == (q.product.Nulls == NullsGreatest))
		term := t.Indexed
		switch {
		case i > 0 && t.Value != "":
			term = t.Value
		case t.Unusual != "":
			setApart(key.Column, t)
		}
		switch {
		case i == 0 && (t.Unusual != "" || !inPlace && q.product.Nulls != NullsAnywhere && b.mayBeIndexed(key.Column, t)):
			if values = cmp.Or(t.Usual, name+" IS NOT NULL"); nullable {
				nulls = name + " IS NULL"
			}
		case !inPlace:
			term = "(" + name + " IS NULL)" + direction(key.NullsFirst) + ", " + term
		}
		order = append(order, term+direction(key.Descending))
	}
	read := func(condition string, order []string) {
		sql := b.from(append([]string{condition}, usual...)...)
		if len(order) > 0 {
			sql += " ORDER BY " + strings.Join(order, ", ")
		}
		b.narrow.reads = append(b.narrow.reads, sql+b.limit(top.Rows))
	}
	switch read(values, order); {
	case nulls == "":
	case len(order) == 1: // MySQL would sort all NULLs
		read(nulls, nil)
	default: // without the first key, the server might walk all of the second's index
		read(nulls, order)
	}
	if len(unusual) == 1 && len(top.Order) > 0 && top.Order[0].Descending {
		if t := q.treat(top.Order[0].Column); t.Unusual == unusual[0] {
			unusual[0] = b.unusualAmong(top.Rows, t)
		}
	}
	if unusual != nil {
		b.narrow.reads = append(b.narrow.reads, b.from(or(unusual...)))
	}
	b.narrow.Lookup = top.Rows <= fewRows
	return nil
}

// unusualAmong returns a condition that holds of the unusual values that may be among the greatest few.
func (b *builder) unusualAmong(few int64, t Treatment) string {
	if t.Beyond == nil {
		return t.Unusual
	}
	last := fmt.Sprintf("(SELECT %s%s ORDER BY %[1]s DESC%[3]s OFFSET %d)", t.Indexed, b.from(t.Usual), b.limit(1), max(few-1, 0))
	return and(t.Unusual, t.Beyond(last))
}

// mayBeIndexed is false of text that is sorted against its collation, for which a second read is wasted.
func (b *builder) mayBeIndexed(column int, t Treatment) bool {
	return t.Indexed == b.name(column)
}

func (b *builder) limit(rows int64) string {
	return " " + fmt.Sprintf(b.query.product.LimitClause, rows)
}

func direction(descending bool) string {
	if descending {
		return " DESC"
	}
	return " ASC"
}

func rejectsNull(where []tablefunc.Condition, column int) bool {
	return slices.ContainsFunc(where, func(c tablefunc.Condition) bool {
		return c.Column == column && (len(c.Values) > 0 || c.Op == tablefunc.IsNotNull)
	})
}
