package txt

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
)

const usualDelimiters = ",;\t|\x01"

// detectSyntax settles what the call leaves open of the quote, the delimiter and the spaces.
func (p *readPlan) detectSyntax(name string, head []byte, whole bool) (err error) {
	if !p.quoteGiven && !p.declared.followsAddax() {
		p.detectSingleQuotes(name, head, whole)
	}
	if p.delimiter == nil {
		var rival []byte
		if p.delimiter, rival, err = p.detectDelimiter(head, whole); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if rival != nil {
			p.doubt("%s: split the fields at %q, though %q fits as many rows; give delimiter to be sure", name, p.delimiter, rival)
		}
	}
	if !p.exact && !p.declared.followsAddax() && p.isPadded(p.syntax, head, whole) {
		p.spaces = spacesArePadding
	}
	return nil
}

// isPadded reports whether a space follows each delimiter of the first row and of half
// the rows or, where that is a space itself, whether runs of them line the columns up.
func (o *readOptions) isPadded(s syntax, head []byte, whole bool) bool {
	gap := append(slices.Clone(s.delimiter), ' ')
	if !bytes.Contains(head, gap) {
		return false
	}
	padded := s
	padded.spaces = spacesArePadding
	rows := o.firstRows(padded, head, whole)
	if string(s.delimiter) == " " {
		return irregular(rows) == 0 && (irregular(o.firstRows(s, head, whole)) > 0 ||
			!slices.ContainsFunc(rows, func(row headRow) bool { return !bytes.Contains(row.text, gap) }))
	}
	spaced := func(row headRow) bool {
		gaps, bare := bytes.Count(row.text, gap), 0
		for i, f := range row.fields {
			if gaps -= bytes.Count(f.text, gap); i > 0 && len(f.text) > 0 && !f.literal {
				bare++
			}
		}
		return gaps >= max(1, bare)
	}
	rows = ofUsualWidth(rows)
	return len(rows) > 0 && spaced(rows[0]) && 2*len(slices.DeleteFunc(slices.Clone(rows), spaced)) <= len(rows)
}

// detectSingleQuotes takes ' for the quote if it mends the rows, or encloses a whole column.
func (p *readPlan) detectSingleQuotes(name string, head []byte, whole bool) {
	single := p.readOptions
	if single.quote = '\''; bytes.IndexByte(head, '\'') < 0 || p.escape == '\'' || single.clashes(p.delimiter) {
		return
	}
	double := p.syntax
	if p.delimiter == nil {
		if single.delimiter, _, _ = single.detectDelimiter(head, whole); single.delimiter == nil {
			return
		}
		double.delimiter = single.delimiter
	}
	rows, plainRows := p.firstRows(single.syntax, head, whole), p.firstRows(double, head, whole)
	possible := !slices.ContainsFunc(rows, func(row headRow) bool { return row.misquoted || row.unclosed }) &&
		!slices.ContainsFunc(plainRows, func(row headRow) bool { return row.quoted })
	switch example := singleQuoted(plainRows); {
	case possible && irregular(rows) < irregular(plainRows) && slices.ContainsFunc(rows, func(row headRow) bool { return row.quoted && !hasLineBreak(row.text) }):
		p.quote = '\''
	case possible && p.hasQuotedColumn(ofUsualWidth(rows)):
		p.quote = '\''
		p.doubt(`%s: took ' for the quote; give quote = '''' or '"' to be sure`, name)
	case bytes.Contains(example, []byte(`\'`)):
		p.doubt(`%s: kept the quotes of %s; give quote = '''', escape = '\' if they are not part of the value`, name, excerpt(example))
	case example != nil:
		p.doubt(`%s: kept the quotes of %s; give quote = '''' if they are not part of the value`, name, excerpt(example))
	}
}

// singleQuoted returns a field that has single quotes around it, or nil.
func singleQuoted(rows []headRow) (example []byte) {
	for _, row := range rows {
		for _, f := range row.fields {
			text := trimBlanks(f.text)
			if !f.literal && len(text) > 1 && text[0] == '\'' && text[len(text)-1] == '\'' && (example == nil || bytes.Contains(text, []byte(`\'`))) {
				example = text
			}
		}
	}
	return example
}

// hasQuotedColumn reports whether some column has quotes around all its values, of
// which the first may be a name.
func (o *readOptions) hasQuotedColumn(rows []headRow) bool {
	for column := range min(usualWidth(rows), maxFields) {
		quoted, bare := false, false
		for i, row := range rows {
			f := row.fields[column]
			quoted = quoted || f.literal && !hasLineBreak(f.text) && (i > 0 || len(rows) == 1)
			bare = bare || i > 0 && !f.literal && !o.isNull(f) && !placeholder.Match(trimBlanks(f.text))
		}
		if quoted && !bare {
			return true
		}
	}
	return false
}

// isColumnOfAmounts reports whether the lines, below a name, are numbers like 1 249,50.
func isColumnOfAmounts(head []byte) (gapped bool) {
	lines := bytes.FieldsFunc(head[:min(len(head), headSize/2)], func(r rune) bool { return r == '\n' || r == '\r' })
	for i, line := range lines[:min(len(lines), headRows)] {
		closed, gap := closeGaps(nil, trimBlanks(line))
		if !decimalComma.spells(closed) && (i > 0 || bytes.ContainsAny(line, usualDelimiters)) {
			return false
		}
		gapped = gapped || gap != noGap
	}
	return gapped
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
	if o.notation != decimalPoint && isColumnOfAmounts(head) {
		return []byte(";"), nil, nil
	}
	var fits []delimiterFit
	for _, c := range []byte(usualDelimiters) {
		if o.clashes([]byte{c}) {
			continue
		}
		// Commas separate numbers with decimal commas only if those are quoted.
		if fit := o.fit(syntax{[]byte{c}, o.quote, o.escape, o.spaces}, head, whole); c != o.notation.point || fit.quoted {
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
