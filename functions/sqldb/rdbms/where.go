package rdbms

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// Conditions says how to write conditions that a product answers as DuckDB would.
type Conditions struct {
	// Bytewise is a format that makes a text compare byte by byte, whatever its collation.
	Bytewise string
	// EmptyText, if set, is written for the text '', which as a parameter might be NULL.
	EmptyText string
	// UTCSuffix follows the constant of an instant.
	UTCSuffix string
	// BlobsAsText says that a text column may hold blobs, which equal no text.
	BlobsAsText bool
	// Compare writes a condition on a column that is not text, or else "". It may leave
	// that to usual, which takes what is to stand for the column.
	Compare func(name string, column Column, c tablefunc.Condition, usual func(string) string) string
}

// maxConstants keeps a statement within every product's limits on parameters and depth.
const maxConstants = 900

// Narrow returns the query that serves a request, and the fields for [Session.Read].
// That of a table fetches only the used columns, and every row that may match.
func (q *Query) Narrow(req tablefunc.Request) (narrow *Query, fields []int) {
	if q.Table == nil {
		return q, req.Columns
	}
	narrow = &Query{Table: q.Table, Leniency: q.Leniency, From: q.From, Plain: q.Plain, planned: q.planned}
	for i, column := range req.Columns {
		narrow.Columns, fields = append(narrow.Columns, q.Columns[column]), append(fields, i)
	}
	w := &whereWriter{query: q}
	if where := w.all(req.Where); where != "" {
		narrow.From, narrow.Params = narrow.From+" WHERE "+where, w.params
		q.expect(narrow, req.Where)
	}
	narrow.SQL = "SELECT " + q.product.QuoteList(narrow.Names()...) + narrow.From
	return narrow, fields
}

// A whereWriter writes SQL that is true wherever a condition is. Where it cannot be
// sure of that it writes "", which stands for TRUE.
type whereWriter struct {
	query     *Query
	params    []any
	constants int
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
		terms := each.Map(c.Terms, w.condition)
		if slices.Contains(terms, "") {
			return ""
		}
		return "(" + strings.Join(terms, " OR ") + ")"
	}
	column := w.query.Columns[c.Column]
	if len(c.Path) > 0 || column.Comparison == NotCompared {
		return ""
	}
	name := w.query.product.Quote(column.Name)
	w.constants += max(1, len(c.Values))
	switch {
	// Leniency makes values NULL here which are not in the database.
	case c.Op == tablefunc.IsNotNull, c.Op == tablefunc.IsNull && w.query.Leniency != tablefunc.SetNull:
		return name + " " + string(c.Op)
	case column.Trust == TrustNone && w.query.product.Facts != nil:
		return ""
	case column.Comparison == AsText, column.Comparison == AsPaddedText:
		return w.textTest(name, column, c)
	case w.query.product.Compare != nil:
		return w.query.product.Compare(name, column, c, func(left string) string { return w.valueTest(left, c) })
	}
	return w.valueTest(name, c)
}

func (w *whereWriter) valueTest(left string, c tablefunc.Condition) string {
	constants := each.Map(c.Values, w.constant)
	if slices.Contains(constants, "") {
		return ""
	}
	return Test(left, c.Op, constants...)
}

// Test writes a comparison, or "" if op is none.
func Test(left string, op tablefunc.Op, right ...string) string {
	switch op {
	case tablefunc.In, tablefunc.NotIn:
		return fmt.Sprintf("%s %s (%s)", left, op, strings.Join(right, ", "))
	case tablefunc.Equal, tablefunc.NotEqual, tablefunc.Less, tablefunc.LessEqual, tablefunc.Greater, tablefunc.GreaterEqual:
		return fmt.Sprintf("%s %s %s", left, op, right[0])
	}
	return ""
}

func (w *whereWriter) bind(value any) string {
	if value == "" && w.query.product.EmptyText != "" {
		return w.query.product.EmptyText
	}
	if w.params = append(w.params, value); w.query.product.Numbered {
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
			return t.Format("'"+TimestampLayout) + w.query.product.UTCSuffix + "'"
		}
		return t.Format("'" + TimestampLayout + "'")
	case tablefunc.Time, tablefunc.UUID:
		return "'" + v.String() + "'"
	}
	return v.String() // a number, true or false
}

// TimestampLayout is how every product takes a time without a zone.
const TimestampLayout = "2006-01-02 15:04:05.999999999"

func (w *whereWriter) textTest(name string, column Column, c tablefunc.Condition) string {
	d := w.query.product
	usable := func(text string) bool {
		return !strings.ContainsFunc(text, func(r rune) bool { return r == 0 || r > unicode.MaxASCII && column.Trust != TrustAll })
	}
	texts := each.Map(c.Values, tablefunc.Value.String)
	if !each.Passes(texts, usable) {
		return ""
	}
	// Equal bytes are equal in every collation, and the column's own lets an index serve.
	if c.Op == tablefunc.Equal || c.Op == tablefunc.In {
		var constants []string
		for _, text := range texts {
			if constants = append(constants, w.bind(text)); d.BlobsAsText {
				constants = append(constants, w.bind([]byte(text)))
			}
		}
		return Test(name, tablefunc.In, constants...)
	}
	if column.Comparison != AsText {
		return ""
	}
	name = fmt.Sprintf(d.Bytewise, name)
	bytewise := func(text string) string { return fmt.Sprintf(d.Bytewise, w.bind(text)) }
	constants := each.Map(texts, bytewise)
	if c.Op != tablefunc.Prefix {
		return Test(name, c.Op, constants...)
	}
	from, prefix := Test(name, tablefunc.GreaterEqual, constants...), texts[0]
	last, size := utf8.DecodeLastRuneInString(prefix)
	if end := prefix[:len(prefix)-size] + string(last+1); size > 0 && utf8.ValidRune(last+1) && usable(end) {
		return from + " AND " + Test(name, tablefunc.Less, bytewise(end))
	}
	return from
}
