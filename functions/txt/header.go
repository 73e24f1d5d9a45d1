package txt

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"unicode/utf8"
)

const decimalDigits = "0123456789"

// countTitles returns how many rows stand above the header. That is the first row of
// names which spans the table, where the rows above it do not.
func (o *readOptions) countTitles(rows []headRow) int {
	width := usualWidth(slices.DeleteFunc(slices.Clone(rows), func(row headRow) bool { return filledWidth(row.fields) < 2 }))
	titles, widestAbove := 0, 0
	for i, row := range rows[:max(0, min(maxTitleRows, len(rows)-1))] {
		filled := filledWidth(row.fields)
		spans := filled >= 2 && (row.width == width || filled == filledWidth(rows[i+1].fields) && row.width < width)
		if spans && i > 0 && !slices.ContainsFunc(rows[:i], func(above headRow) bool {
			return above.unclosed || above.misquoted || above.width == row.width && filledWidth(above.fields) >= filled
		}) {
			// Anything wider than a lone cell may be data, unless the types show the header.
			if cells := o.compareWithBody(rows[i:]); cells.typed == 0 && (cells.named > 0 || widestAbove < 2) || cells.namePeriods() {
				titles = i
			}
		}
		if spans && filled == row.width {
			break
		}
		widestAbove = max(widestAbove, filled)
	}
	return titles
}

func (p *readPlan) detectHeader(rows []headRow) (header, sure bool) {
	if p.declared.allIn(p.names) {
		return true, true
	}
	first := rows[0].fields
	switch cells := p.compareWithBody(rows); {
	case cells.named > 0 && cells.asBelow > 0 && !cells.namePeriods() && !cells.nameSeries:
		return false, false
	case cells.named > 0, cells.namePeriods():
		return true, cells.typed == 0
	case cells.typed > 0:
		return false, cells.periods < cells.typed
	case p.startsWithCode(rows):
		return false, len(rows) > 2
	case len(rows) == 1 && len(p.files) == 1 && filledWidth(first) < len(first):
		return false, true // a header would name its last column
	case len(p.declared.headings()) == len(first) && !p.declared.anyIn(p.names):
		return false, len(rows) == 1 // the call brings the names that the file lacks, or others
	}
	return true, false
}

// firstCells counts the cells of a row that may be a header.
type firstCells struct {
	// named are words above a column of numbers or dates.
	named int
	// typed are numbers or dates themselves. Of those, periods are years or dates above
	// values of another kind, and asBelow are others above a column of numbers or dates.
	typed, periods, asBelow int
	// nameSeries says that the row is like the header time,400,410,420.
	nameSeries bool
}

// namePeriods reports whether the row is like the header country,2023,2024.
func (c firstCells) namePeriods() bool { return c.periods > 1 && c.periods == c.typed }

var (
	period = regexp.MustCompile(`^((19|20)\d\d([-/]\d\d?){0,2}|(\d\d?[-/.]){2}\d{4}|\d\d?/\d{4}|\d\d?/\d\d?/\d\d)$`)
	// placeholder is what programs write for a missing value. It is no sign of a header.
	placeholder = regexp.MustCompile(`(?i)^(null|none|nil|nan|-?inf|#?n/?a|[-?.]*)$`)
)

func (o *readOptions) compareWithBody(rows []headRow) (cells firstCells) {
	isPeriod := func(f field) bool { return period.Match(trimBlanks(f.text)) }
	for i, cell := range rows[0].fields {
		switch {
		case o.isTyped(cell):
			if cells.typed++; isPeriod(cell) && o.balance(rows[1:], i, isPeriod) < 0 {
				cells.periods++
			} else if o.balance(rows[1:], i, o.isTyped) > 0 {
				cells.asBelow++
			}
		case !placeholder.Match(trimBlanks(cell.text)) && o.balance(rows[1:], i, o.isTyped) > 0:
			cells.named++
		}
	}
	cells.nameSeries = namesSeries(rows[0].fields)
	return cells
}

// namesSeries reports whether fields are words, and then whole numbers at even steps.
func namesSeries(fields []field) bool {
	words := slices.IndexFunc(fields, func(f field) bool { return bytes.ContainsAny(f.text, decimalDigits) })
	if words < 1 || len(fields)-words < 2 {
		return false
	}
	var series []int
	for i, f := range fields[words:] {
		n, err := strconv.Atoi(string(trimBlanks(f.text)))
		if series = append(series, n); err != nil || i > 0 && (n <= series[i-1] || n-series[i-1] != series[1]-series[0]) {
			return false
		}
	}
	return len(series) > 2 || series[1] == series[0]+1
}

var (
	// codeKinds are values that no column is named.
	codeKinds = []*regexp.Regexp{
		regexp.MustCompile(`^[^@\s]+@[^@\s]+\.\pL+$`),
		regexp.MustCompile(`^\w+://\S+$`),
		regexp.MustCompile(`^[[:xdigit:]]{8}[-[:xdigit:]]{16,}$`),
		dressedNumber,
	}
	digitRun = regexp.MustCompile(`\d+`)
	letter   = regexp.MustCompile(`\pL`)
	digit    = regexp.MustCompile(`\d`)
)

func codeKindOf(text []byte) *regexp.Regexp {
	for _, kind := range codeKinds {
		if kind.Match(text) {
			return kind
		}
	}
	return nil
}

// startsWithCode reports whether a cell of the first row is a code like all those below
// it: A001 above A002 or B417, or an address above addresses.
func (o *readOptions) startsWithCode(rows []headRow) bool {
	stem := func(text []byte) []byte { return digitRun.ReplaceAll(text, []byte("0")) }
	shape := func(text []byte) []byte { return letter.ReplaceAll(digit.ReplaceAll(text, []byte("0")), []byte("a")) }
	for i, cell := range rows[0].fields {
		first := trimBlanks(cell.text)
		kind := codeKindOf(first)
		if kind == nil && !bytes.ContainsAny(first, decimalDigits) {
			continue
		}
		firstStem, firstShape := stem(first), shape(first)
		alike := func(f field) bool {
			text := trimBlanks(f.text)
			if kind != nil {
				return kind.Match(text)
			}
			return bytes.Equal(stem(text), firstStem) || bytes.Count(firstShape, []byte("0")) > 1 && bytes.Equal(shape(text), firstShape)
		}
		if n := o.balance(rows[1:], i, alike); n > 0 && n == o.balance(rows[1:], i, func(field) bool { return true }) {
			return true
		}
	}
	return false
}

// balance returns how many more of a column's values pass a test than fail it.
func (o *readOptions) balance(rows []headRow, column int, test func(field) bool) (n int) {
	for _, row := range rows {
		switch {
		case column >= len(row.fields) || len(trimBlanks(row.fields[column].text)) == 0 || o.isNull(row.fields[column]):
		case test(row.fields[column]):
			n++
		default:
			n--
		}
	}
	return n
}

func (o *readOptions) countTyped(fields []field) (n int) {
	for _, f := range fields {
		if o.isTyped(f) {
			n++
		}
	}
	return n
}

// isTyped reports whether a field looks like a value rather than a name: a null
// marker, a boolean, or digits with the punctuation of numbers and dates.
func (o *readOptions) isTyped(f field) bool {
	text := trimBlanks(f.text)
	if len(text) == 0 || !utf8.Valid(text) {
		return false
	}
	if o.isNull(f) || isBoolean(text) || parses(o.dates, text) {
		return true
	}
	if !bytes.ContainsAny(text, decimalDigits) {
		return false
	}
	return len(bytes.Trim(text, decimalDigits+"+-−.,:/ \u00A0\u202FeETZ")) == 0 && !bytes.ContainsAny(text[:1], "eETZ") || isUsualDate(text)
}
