package txt

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/gadwall-db/gadwall/internal/files"
)

const (
	headRows     = 128
	maxTitleRows = 32
)

// A layout is the shape of the first file that has text, which the others must share.
type layout struct {
	firstEntry string
	// names are those of the first row, whether or not it is a header.
	names []string
	width int
	// widest is the most fields among the first rows.
	widest int
	// trailing says that rows end in delimiters with nothing after them.
	trailing bool
	// doubts warn of what was a guess.
	doubts []string
}

// A headRow is one of the first records of an entry.
type headRow struct {
	record
	start, end int
	unclosed   bool
}

// firstRows returns the first records of head that hold anything.
func (o *readOptions) firstRows(s syntax, head []byte, whole bool) (rows []headRow) {
	for start, fields := 0, 0; start < len(head) && len(rows) < headRows && fields < maxTitleRows*maxFields; {
		row := headRow{start: start}
		size, end := s.split(head[start:], &row.record)
		if end != atLineBreak && !whole && len(rows) > 0 {
			break
		}
		start += size
		row.end, row.unclosed = start, end == insideQuotes || end == atEndOfText && !whole
		if filledWidth(row.fields) > 0 || row.fields[0].literal || o.exact && row.width > 1 {
			rows, fields = append(rows, row), fields+len(row.fields)
		}
	}
	return rows
}

func (p *readPlan) detectLayout() error {
	for _, file := range p.files {
		if found, err := p.detectIn(file); found || err != nil {
			return err
		}
	}
	// No file has anything to go by.
	if p.width = max(1, len(p.declared.columns)); p.delimiter == nil {
		p.delimiter = []byte(",")
	}
	return nil
}

func (p *readPlan) detectIn(file *files.Source) (found bool, err error) {
	f, err := p.open(file.Preview, nil)
	if err != nil {
		return false, err
	}
	defer f.close()
	for {
		entry, err := f.nextEntry()
		if errors.Is(err, io.EOF) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		head, err := entry.head()
		if err != nil {
			return false, err
		}
		if len(bytes.Trim(head, " \r\n")) > 0 {
			if err := p.detect(entry, head); err != nil || p.width > 0 {
				return true, err
			}
		}
	}
}

func (p *readPlan) detect(entry *entryReader, head []byte) (err error) {
	if start := head[:min(len(head), 256)]; !p.exact && bytes.Count(start, []byte{0})*4 > len(start) {
		return fmt.Errorf("%s is full of zero bytes, so it is not %v text; if it is UTF-16, give encoding = 'UTF-16LE' or 'UTF-16BE'", entry.Name, p.encoding)
	}
	if p.delimiter == nil {
		var rival []byte
		if p.delimiter, rival, err = p.detectDelimiter(head, entry.ended); err != nil {
			return fmt.Errorf("%s: %w", entry.Name, err)
		}
		if rival != nil {
			p.doubts = append(p.doubts, fmt.Sprintf("%s: split the fields at %q, though %q fits as many rows; give delimiter to be sure", entry.Name, p.delimiter, rival))
		}
	}
	rows := p.firstRows(p.syntax, head, entry.ended)
	if p.findTitles {
		rows = rows[p.countTitles(rows):]
	}
	if len(rows) == 0 {
		return nil
	}
	first := rows[0]
	if first.width > maxFields {
		return fmt.Errorf("%s has %d columns, and the limit is %d", entry.Name, first.width, maxFields)
	}
	p.firstEntry, p.names, p.width = entry.Name, namesIn(first.fields), first.width
	if !p.headerGiven {
		var sure bool
		if p.header, sure = p.detectHeader(rows); !sure {
			role := "data"
			if p.header {
				role = "the header"
			}
			p.doubts = append(p.doubts, fmt.Sprintf("%s: took the first row, %s, for %s; give header = true or false to be sure",
				entry.Name, excerpt(bytes.TrimRight(head[first.start:first.end], "\r\n")), role))
		}
	}
	for _, row := range rows {
		p.widest = max(p.widest, len(row.fields))
	}
	switch {
	case !p.header:
		// A bad first line must not make all the others bad.
		p.width = min(usualWidth(rows), maxFields)
	case !p.exact:
		p.trimTrailing(rows)
	}
	return nil
}

// trimTrailing leaves out last columns that have neither names nor values.
func (p *readPlan) trimTrailing(rows []headRow) {
	named, used, longer := p.width, 1, 0
	for _, row := range rows {
		if filled := filledWidth(row.fields); filled <= named {
			if used = max(used, filled); row.width > named {
				longer++
			}
		}
	}
	p.width, p.names, p.trailing = used, p.names[:used], used < named || 2*longer >= len(rows)
}

// usualWidth returns the commonest number of fields, and of equals the earliest.
func usualWidth(rows []headRow) (width int) {
	counts := map[int]int{}
	for _, row := range rows {
		counts[row.width]++
	}
	for _, row := range rows {
		if counts[row.width] > counts[width] {
			width = row.width
		}
	}
	return width
}

// A delimiterFit says how well a delimiter explains the first rows.
type delimiterFit struct {
	delimiter []byte
	// rows have width fields each.
	rows, width int
	// typed is the share of their fields that are numbers, dates or the like.
	typed float64
	// quoted says that a field is in quotes; decimalCommas, that the rows have commas
	// and only in numbers.
	quoted, decimalCommas bool
}

func (a delimiterFit) compare(b delimiterFit) int {
	return cmp.Or(cmp.Compare(a.rows, b.rows), cmp.Compare(a.typed, b.typed), cmp.Compare(a.width, b.width))
}

// detectDelimiter also returns a rival, if another is nearly as likely.
func (o *readOptions) detectDelimiter(head []byte, whole bool) (delimiter, rival []byte, err error) {
	var fits []delimiterFit
	for _, c := range []byte(",;\t|\x01") {
		if o.clashes([]byte{c}) {
			continue
		}
		// Commas separate numbers with decimal commas only if those are quoted.
		if fit := o.fit(syntax{[]byte{c}, o.quote, o.escape}, head, whole); c != o.notation.point || fit.quoted {
			fits = append(fits, fit)
		}
	}
	slices.SortStableFunc(fits, func(a, b delimiterFit) int { return b.compare(a) })
	switch best, second := fits[0], fits[1]; {
	case best.rows == 0, best.rows > second.rows:
		return best.delimiter, nil, nil
	case best.compare(second) == 0:
		return nil, nil, fmt.Errorf("its fields may be separated by %q or by %q: give delimiter", best.delimiter, second.delimiter)
	case best.decimalCommas && second.delimiter[0] == ',':
		return best.delimiter, nil, nil
	case second.decimalCommas && best.delimiter[0] == ',':
		return second.delimiter, nil, nil
	default:
		return best.delimiter, second.delimiter, nil
	}
}

func (o *readOptions) fit(s syntax, head []byte, whole bool) delimiterFit {
	fit := delimiterFit{delimiter: s.delimiter}
	if !bytes.Contains(head, s.delimiter) {
		return fit
	}
	all := o.firstRows(s, head, whole)
	title := slices.IndexFunc(all, func(row headRow) bool { return row.width > 1 })
	if title < 0 || title > maxTitleRows {
		return fit
	}
	rows := slices.DeleteFunc(slices.Clone(all), func(row headRow) bool { return row.width == 1 || row.misquoted })
	width, agreeing, typed := usualWidth(rows), 0, 0
	for _, row := range rows {
		if row.width == width {
			agreeing, typed = agreeing+1, typed+o.countTyped(row.fields)
			fit.quoted = fit.quoted || slices.ContainsFunc(row.fields, func(f field) bool { return f.literal })
		}
	}
	// Below a first row that lacks it, a character must be regular to be the delimiter.
	if agreeing == 0 || title > 0 && (agreeing < 2 || 2*agreeing <= len(all)-title) {
		return delimiterFit{delimiter: s.delimiter}
	}
	fit.rows, fit.width, fit.typed = agreeing, width, float64(typed)/float64(agreeing*width)
	fit.decimalCommas = commasAreDecimal(rows[min(1, len(rows)-1):]) // a header may have others
	return fit
}

func commasAreDecimal(rows []headRow) (found bool) {
	for _, row := range rows {
		for _, f := range row.fields {
			if bytes.IndexByte(f.text, ',') < 0 {
				continue
			}
			if found = decimalComma.spells(trimBlanks(f.text)); !found {
				return false
			}
		}
	}
	return found
}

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
	case cells.named > 0, cells.namePeriods():
		return true, cells.typed == 0
	case cells.typed > 0:
		return false, cells.periods < cells.typed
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
	// values of another kind.
	typed, periods int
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
			}
		case !placeholder.Match(trimBlanks(cell.text)) && o.balance(rows[1:], i, o.isTyped) > 0:
			cells.named++
		}
	}
	return cells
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
	if !bytes.ContainsAny(text, "0123456789") {
		return false
	}
	return len(bytes.Trim(text, "0123456789+-.,:/ eETZ")) == 0 && !bytes.ContainsAny(text[:1], "eETZ") ||
		slices.ContainsFunc(dateForms(), func(form dateForm) bool { return parses(form.patterns, text) })
}
