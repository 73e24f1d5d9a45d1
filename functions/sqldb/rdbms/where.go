package rdbms

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/gadwall-db/gadwall/tablefunc"
)

// maxConstants keeps a statement within every product's limits on parameters and depth.
const maxConstants = 900

// Narrow returns the query that serves a request, and the fields for [Session.Read].
// That of a table fetches only the used columns, and every row that may match.
func (q *Query) Narrow(req tablefunc.Request, leniency Leniency) (narrow *Query, fields []int) {
	if q.Table == nil {
		return q, req.Columns
	}
	narrow = &Query{dialect: q.dialect}
	var names []string
	for i, column := range req.Columns {
		c := q.Columns[column]
		narrow.Columns, names, fields = append(narrow.Columns, c), append(names, q.dialect.quote(c.Name)), append(fields, i)
	}
	narrow.from = " FROM " + q.dialect.quoteName(q.Table)
	w := &whereWriter{query: q, nullsAdded: leniency == SetNull}
	if where := w.all(req.Where); where != "" {
		narrow.from, narrow.params = narrow.from+" WHERE "+where, w.params
	}
	narrow.sql = "SELECT " + strings.Join(names, ", ") + narrow.from
	return narrow, fields
}

// SQL returns the statement's text.
func (q *Query) SQL() string { return q.sql }

// A whereWriter writes SQL that is true wherever a condition is. Where it cannot be
// sure of that it writes "", which stands for TRUE.
type whereWriter struct {
	query *Query
	// nullsAdded says that a value may be NULL here which is not in the database.
	nullsAdded bool
	params     []any
	constants  int
}

func (w *whereWriter) all(conditions []tablefunc.Condition) string {
	var terms []string
	for _, c := range conditions {
		before := *w
		if term := w.condition(c); term != "" && w.constants <= maxConstants {
			terms = append(terms, term)
		} else {
			*w = before
		}
	}
	return strings.Join(terms, " AND ")
}

func (w *whereWriter) condition(c tablefunc.Condition) string {
	switch c.Op {
	case tablefunc.And:
		return w.all(c.Terms)
	case tablefunc.Or:
		terms := make([]string, len(c.Terms))
		for i, term := range c.Terms {
			if terms[i] = w.condition(term); terms[i] == "" {
				return ""
			}
		}
		return "(" + strings.Join(terms, " OR ") + ")"
	}
	column := w.query.Columns[c.Column]
	if len(c.Path) > 0 || column.comparison == notCompared {
		return ""
	}
	name := w.query.dialect.quote(column.Name)
	w.constants += max(1, len(c.Values))
	switch {
	case c.Op == tablefunc.IsNotNull, c.Op == tablefunc.IsNull && !w.nullsAdded:
		return name + " " + string(c.Op)
	case column.trust == trustNone && w.query.dialect.facts != nil:
		return ""
	case column.comparison == asText, column.comparison == asPaddedText:
		return w.textTest(name, column, c)
	case column.comparison == asClockTime:
		return instantTest(name, column, c)
	case column.tick > time.Microsecond:
		return tickTest(name, column, c)
	case column.trust == trustComputed:
		if t, ok := column.Type.(tablefunc.Decimal); ok && t.Scale > 0 {
			name = fmt.Sprintf("ROUND(%s, %d)", name, t.Scale)
		}
	}
	constants := make([]string, len(c.Values))
	for i, v := range c.Values {
		if constants[i] = w.constant(v); constants[i] == "" {
			return ""
		}
	}
	term := test(name, c.Op, constants...)
	if w.query.dialect.textsAsFloats && column.Type == tablefunc.Double && (c.Op == tablefunc.Less || c.Op == tablefunc.LessEqual) {
		return fmt.Sprintf("(%s OR %s > '-' AND %[2]s < '.')", term, name) // as a range, so that an index still serves
	}
	return term
}

func test(left string, op tablefunc.Op, right ...string) string {
	switch op {
	case tablefunc.In, tablefunc.NotIn:
		return fmt.Sprintf("%s %s (%s)", left, op, strings.Join(right, ", "))
	case tablefunc.Equal, tablefunc.NotEqual, tablefunc.Less, tablefunc.LessEqual, tablefunc.Greater, tablefunc.GreaterEqual:
		return fmt.Sprintf("%s %s %s", left, op, right[0])
	}
	return ""
}

func (w *whereWriter) bind(value any) string {
	if value == "" && w.query.dialect.emptyText != "" {
		return w.query.dialect.emptyText
	}
	if w.params = append(w.params, value); w.query.dialect.numbered {
		return fmt.Sprint("$", len(w.params))
	}
	return "?"
}

// constant writes a value that is not text. A bound one might be compared as a float.
func (w *whereWriter) constant(v tablefunc.Value) string {
	switch v.Type() {
	case tablefunc.Float, tablefunc.Double:
		if x, ok := v.Float(); ok && !math.IsNaN(x) && !math.IsInf(x, 0) {
			return w.bind(x)
		}
		return ""
	case tablefunc.Date, tablefunc.Timestamp, tablefunc.TimestampTZ:
		t, ok := v.Time()
		switch {
		case !ok || t.Year() < 1 || t.Year() > 9999:
			return ""
		case v.Type() == tablefunc.Date:
			return t.Format("'" + time.DateOnly + "'")
		case v.Type() == tablefunc.TimestampTZ:
			return t.Format("'"+timestampLayout) + w.query.dialect.utcSuffix + "'"
		}
		return t.Format("'" + timestampLayout + "'")
	case tablefunc.Time, tablefunc.UUID:
		return "'" + v.String() + "'"
	}
	return v.String() // a number, true or false
}

const timestampLayout = "2006-01-02 15:04:05.999999999"

func (w *whereWriter) textTest(name string, column Column, c tablefunc.Condition) string {
	d := w.query.dialect
	usable := func(text string) bool {
		return !strings.ContainsFunc(text, func(r rune) bool { return r == 0 || r > unicode.MaxASCII && column.trust != trustAll })
	}
	if slices.ContainsFunc(c.Values, func(v tablefunc.Value) bool { return !usable(v.String()) }) {
		return ""
	}
	var constants []string
	// Equal bytes are equal in every collation, and the column's own lets an index serve.
	if c.Op == tablefunc.Equal || c.Op == tablefunc.In {
		for _, v := range c.Values {
			if constants = append(constants, w.bind(v.String())); d.blobsAsText {
				constants = append(constants, w.bind([]byte(v.String())))
			}
		}
		return test(name, tablefunc.In, constants...)
	}
	if column.comparison != asText {
		return ""
	}
	name = fmt.Sprintf(d.bytewise, name)
	bytewise := func(text string) string { return fmt.Sprintf(d.bytewise, w.bind(text)) }
	for _, v := range c.Values {
		constants = append(constants, bytewise(v.String()))
	}
	if c.Op != tablefunc.Prefix {
		return test(name, c.Op, constants...)
	}
	from, prefix := test(name, tablefunc.GreaterEqual, constants...), c.Values[0].String()
	last, size := utf8.DecodeLastRuneInString(prefix)
	if end := prefix[:len(prefix)-size] + string(last+1); size > 0 && utf8.ValidRune(last+1) && usable(end) {
		return from + " AND " + test(name, tablefunc.Less, bytewise(end))
	}
	return from
}
