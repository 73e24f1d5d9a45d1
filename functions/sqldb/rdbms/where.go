package rdbms

import (
	"cmp"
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
	// Recodes says that those bytes are UTF-8, whatever its encoding.
	Bytewise string
	Recodes  bool
	// EmptyText, if set, is written for the text '', which as a parameter might be NULL.
	EmptyText string
	// UTCSuffix follows the constant of an instant.
	UTCSuffix string
	// BlobsAsText says that a text column may hold blobs, which equal no text.
	BlobsAsText bool
	// Constant returns a Literal or a parameter for a value that is not text, or nil for the usual one.
	Constant func(tablefunc.Value) any
	// Pack, if set, says that the product takes long lists. It returns a format that tests the
	// column for the constants in one parameter, or "" if they are to be listed as usual.
	Pack func(op tablefunc.Op, constants []any) (format string, param any)
	// MostParams is set where a statement may have more than usual.
	MostParams int
	// Compare writes a condition on a column that is not text.
	Compare func(Comparer) string
}

// A Literal is a constant that is written into the SQL.
type Literal string

// A Comparer writes one condition. A result of "" stands for TRUE, and is never exact.
type Comparer struct {
	tablefunc.Condition
	// Name is that of Subject, quoted.
	Name    string
	Subject Column
	// Exact says that the condition must hold of no other rows.
	Exact bool

	w *whereWriter
}

const (
	// maxConstants keeps a statement within every product's limits on parameters and depth.
	// A long list counts as one, where the product takes such.
	maxConstants = 900
	longList     = 100
	usualParams  = 30_000
	// usualRoom is how many bytes of constants a statement may have, unless its server tells.
	usualRoom = 64 << 20
)

// never is the condition that holds of no row.
const never = "1 = 0"

// takes reports whether a statement may have so many parameters, and bytes of constants.
func (q *Query) takes(params, size int) bool {
	const restOfStatement = 16 << 10
	return params <= cmp.Or(q.product.MostParams, usualParams) && (size == 0 || size <= min(cmp.Or(q.room, usualRoom), usualRoom)-restOfStatement)
}

// A whereWriter writes SQL that is true wherever a condition is. Where it cannot be
// sure of that it writes "", which stands for TRUE.
type whereWriter struct {
	query *Query
	// exact asks for SQL that is true nowhere else, and doubt says why it is not.
	exact bool
	doubt error
	written
}

// written is what the SQL so far has in it.
type written struct {
	params    []any
	constants int
	size      int // in bytes, at most
	lists     []string
	tested    []int // columns
	// picked are the columns that are held to a few values.
	picked []int
}

func (w *whereWriter) name(column int) string {
	return w.query.product.Quote(w.query.Columns[column].Name)
}

// inexact notes that the SQL is true of more rows than the condition on a column.
func (w *whereWriter) inexact(column int, why string) {
	if w.doubt == nil {
		w.doubt = w.query.refusal("the condition on", column, why)
	}
}

func (w *whereWriter) all(conditions []tablefunc.Condition) string {
	var terms []string
	for _, c := range conditions {
		before := w.written
		term := w.condition(c)
		w.size = before.size + len(term)
		for _, param := range w.params[len(before.params):] {
			w.size += sizeOf(param)
		}
		if w.constants > maxConstants || !w.query.takes(len(w.params), w.size) {
			w.inexact(w.tested[len(w.tested)-1], "does not take so many constants")
			term = ""
		}
		if terms = append(terms, term); term == "" {
			w.written = before
		}
	}
	return and(terms...)
}

// sizeOf allows for a text that has to be spelt in hexadecimal.
func sizeOf(param any) int {
	const overhead = 24
	text, _ := param.(string)
	if strings.Contains(text, `\`) {
		return 2*len(text) + overhead
	}
	return len(text) + strings.Count(text, "'") + overhead
}

func (w *whereWriter) condition(c tablefunc.Condition) string {
	switch c.Op {
	case tablefunc.And:
		return w.all(c.Terms)
	case tablefunc.Or:
		picked := w.picked
		terms := each.Map(c.Terms, w.condition)
		if w.picked = picked; slices.Contains(terms, "") {
			return ""
		}
		return "(" + cmp.Or(strings.Join(terms, " OR "), never) + ")"
	}
	q, column := w.query, w.query.Columns[c.Column]
	if w.constants++; len(c.Values) <= longList || q.product.Pack == nil {
		w.constants += max(len(c.Values)-1, 0)
	}
	w.tested = append(w.tested, c.Column)
	if q.mayBeNulled(column) {
		w.inexact(c.Column, q.treat(c.Column).Why)
	}
	test, why := w.test(Comparer{c, w.name(c.Column), column, w.exact, w})
	if test == "" {
		w.inexact(c.Column, why)
	} else if (c.Op == tablefunc.Equal || c.Op == tablefunc.In) && len(c.Values) <= fewRows {
		w.picked = append(w.picked, c.Column)
	}
	return test
}

// test returns a test of one column, or else why there is none.
func (w *whereWriter) test(c Comparer) (test, why string) {
	q := w.query
	const oddConstant = "may not take its constant as DuckDB does"
	switch {
	case len(c.Path) > 0:
		return "", "is not asked about fields"
	// Leniency makes values NULL here which are not in the database.
	case c.Op == tablefunc.IsNull && q.mayBeNulled(c.Subject):
		return "", ""
	// Not even for NULL: in PostgreSQL a composite may be neither that nor its opposite.
	case c.Subject.Comparison == NotCompared:
		return "", cmp.Or(q.treat(c.Column).Why, q.whyNotCompared(c.Subject))
	case c.Op == tablefunc.IsNull, c.Op == tablefunc.IsNotNull:
		return c.Name + " " + string(c.Op), ""
	case c.Subject.Trust == TrustNone && q.product.Facts != nil:
		return "", q.whyNotCompared(c.Subject)
	case len(c.Values) == 0:
		return "", ""
	case c.Subject.isText():
		return c.textTest(), oddConstant
	case q.product.Compare != nil:
		return q.product.Compare(c), oddConstant
	}
	return c.Usual(c.Name), oddConstant
}

// Inexact notes that the test holds of further rows. Why completes "the server".
func (c Comparer) Inexact(why string) { c.w.inexact(c.Column, why) }

// Usual tests left, which stands for the column, against the condition's values.
func (c Comparer) Usual(left string) string {
	constants := each.Map(c.Values, c.w.constant)
	if slices.Contains(constants, nil) {
		return ""
	}
	return c.Test(left, c.Op, constants...)
}

// Test writes a comparison with Literals or parameters, or "" if op is none.
func (c Comparer) Test(left string, op tablefunc.Op, constants ...any) string {
	return c.test(left, op, "%s", constants)
}

// test puts each constant of a short list in a format.
func (c Comparer) test(left string, op tablefunc.Op, format string, constants []any) string {
	w := c.w
	formatted := func(constant any) string { return fmt.Sprintf(format, w.bind(constant)) }
	switch op {
	case tablefunc.Equal, tablefunc.NotEqual, tablefunc.Less, tablefunc.LessEqual, tablefunc.Greater, tablefunc.GreaterEqual:
		return fmt.Sprintf("%s %s %s", left, op, formatted(constants[0]))
	case tablefunc.In, tablefunc.NotIn:
		if !c.packs() || len(constants) <= longList {
			return fmt.Sprintf("%s %s (%s)", left, op, each.Join(constants, ", ", formatted))
		}
		if packed, param := w.query.product.Pack(op, constants); packed != "" {
			return fmt.Sprintf(packed, left, w.bind(param))
		}
		list := each.Join(constants, ", ", w.bind)
		w.lists = append(w.lists, list)
		return fmt.Sprintf("%s %s (%s)", left, op, list)
	}
	return ""
}

func (c Comparer) packs() bool { return len(c.Values) > longList && c.w.query.product.Pack != nil }

func (w *whereWriter) bind(value any) string {
	if literal, ok := value.(Literal); ok {
		return string(literal)
	}
	if value == "" && w.query.product.EmptyText != "" {
		return w.query.product.EmptyText
	}
	if w.params = append(w.params, value); w.query.product.Numbered {
		return fmt.Sprint("$", len(w.params))
	}
	return "?"
}

// constant returns nil for a value that the product may not have. A number is a Literal, since
// a bound one might be compared as a float.
func (w *whereWriter) constant(v tablefunc.Value) any {
	if own := w.query.product.Constant; own != nil {
		if constant := own(v); constant != nil {
			return constant
		}
	}
	switch v.Type() {
	case tablefunc.Float, tablefunc.Double:
		if x, ok := v.Float(); ok && !math.IsNaN(x) && !math.IsInf(x, 0) {
			return x
		}
		return nil
	case tablefunc.Date, tablefunc.Timestamp, tablefunc.TimestampTZ:
		t, ok := timeOf(v)
		switch {
		case !ok:
			return nil
		case v.Type() == tablefunc.Date:
			return Literal(t.Format("'" + time.DateOnly + "'"))
		case v.Type() == tablefunc.TimestampTZ:
			return Literal(t.Format("'"+TimestampLayout) + w.query.product.UTCSuffix + "'")
		}
		return Literal(t.Format("'" + TimestampLayout + "'"))
	case tablefunc.Time, tablefunc.UUID:
		return Literal("'" + v.String() + "'")
	case tablefunc.Blob:
		return nil
	}
	return Literal(v.String()) // a number, true or false
}

// TimestampLayout is how every product takes a time without a zone.
const TimestampLayout = "2006-01-02 15:04:05.999999999"

// timeOf returns a time that every product has. A time of day is on 1 January 2000.
func timeOf(v tablefunc.Value) (time.Time, bool) {
	if v.Type() == tablefunc.Time {
		t, err := time.Parse(time.DateTime, "2000-01-01 "+v.String())
		return t, err == nil
	}
	t, ok := v.Time()
	return t, ok && 1 <= t.Year() && t.Year() <= 9999
}

// Times returns the condition's values, or nil unless every product has such times.
func (c Comparer) Times() []time.Time {
	times := make([]time.Time, len(c.Values))
	for i, v := range c.Values {
		var ok bool
		if times[i], ok = timeOf(v); !ok {
			return nil
		}
	}
	return times
}

// TickTest is for a column whose times are a tick apart. It sends only constants that the column
// can hold, which leaves the server nothing to round.
func (c Comparer) TickTest(left string, tick time.Duration, spell func(time.Time) string) string {
	times := c.Times()
	if times == nil {
		return ""
	}
	op, constants := c.Op, []any(nil)
	for _, t := range times {
		held := t.Truncate(tick)
		switch {
		case held.Equal(t):
		case op == tablefunc.Less, op == tablefunc.LessEqual:
			op = tablefunc.LessEqual
		case op == tablefunc.Greater, op == tablefunc.GreaterEqual:
			op = tablefunc.Greater
		default:
			continue
		}
		constants = append(constants, Literal("'"+spell(held)+"'"))
	}
	switch {
	case constants != nil:
		return c.Test(left, op, constants...)
	case op == tablefunc.Equal, op == tablefunc.In:
		return never
	case op == tablefunc.NotEqual, op == tablefunc.NotIn:
		return c.Name + " IS NOT NULL"
	}
	return ""
}

// bytewise returns what stands for a text column where it must compare byte by byte.
func (q *Query) bytewise(name string, c Column) string {
	if c.Comparison == AsText && c.Collation == SortsBytewise {
		return name
	}
	return fmt.Sprintf(q.product.Bytewise, name)
}

func (c Comparer) textTest() string {
	q, column := c.w.query, c.Subject
	// The server may refuse a text that the column's encoding lacks.
	fits := func(text string) bool {
		return !strings.ContainsFunc(text, func(r rune) bool { return r == 0 || r > unicode.MaxASCII && column.Trust != TrustAll })
	}
	usable := func(text string) bool { return fits(text) || q.product.Recodes && !strings.Contains(text, "\x00") }
	texts := each.Map(c.Values, tablefunc.Value.String)
	if !each.Passes(texts, usable) {
		return ""
	}
	constants := each.Map(texts, func(text string) any { return text })
	bytewise := func(op tablefunc.Op, constants ...any) string {
		if left := q.bytewise(c.Name, column); left != c.Name {
			return c.test(left, op, q.product.Bytewise, constants)
		}
		return c.Test(c.Name, op, constants...)
	}
	switch {
	case c.Op == tablefunc.Prefix:
		from, prefix := bytewise(tablefunc.GreaterEqual, constants...), texts[0]
		last, size := utf8.DecodeLastRuneInString(prefix)
		if end := prefix[:len(prefix)-size] + string(last+1); size > 0 && utf8.ValidRune(last+1) && usable(end) {
			return and(from, bytewise(tablefunc.Less, end))
		} else if size > 0 {
			c.Inexact("cannot be told where that prefix ends")
		}
		return from
	case c.Op != tablefunc.Equal && c.Op != tablefunc.In, column.Comparison == AsLabel, !each.Passes(texts, fits):
		return bytewise(c.Op, constants...)
	}
	// Equal bytes are equal in every collation, and the column's own lets an index serve.
	stored := constants
	if q.product.BlobsAsText && !c.packs() {
		stored = slices.Concat(constants, each.Map(texts, func(text string) any { return []byte(text) }))
	}
	indexed := c.Test(c.Name, tablefunc.In, stored...)
	if !c.Exact || column.Comparison == AsText && (column.Collation == EqualsBytewise || column.Collation == SortsBytewise) {
		return indexed
	}
	return and(indexed, bytewise(tablefunc.In, constants...))
}
