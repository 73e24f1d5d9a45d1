package txt

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/gadwall-db/gadwall/tablefunc"
)

// chooseTypes gives each column a type if it has none, and a way to read its text.
func (p *readPlan) chooseTypes(s *sample) error {
	numbers := make([]numberEvidence, len(p.columns))
	for i, c := range p.columns {
		if c.Type == nil && p.allVarchar {
			c.Type = tablefunc.Varchar
		}
		if c.Type == nil || tablefunc.IsNumber(c.Type) {
			numbers[i] = p.weighNumbers(s.columns[i].values, c.Type != nil)
		}
	}
	// Among tabs, and beside decimal points, 1,10 is likelier a list than a number.
	if string(p.delimiter) == "\t" && p.notation.point == 0 && slices.ContainsFunc(numbers, numberEvidence.provesPoint) {
		for i, e := range numbers {
			if p.columns[i].Type == nil && e.provesComma() && !e.hasPoint && e.gaps == noGap {
				numbers[i] = numberEvidence{}
			}
		}
	}
	shown := p.shownNotation(numbers)
	for i, c := range p.columns {
		sample := s.columns[i]
		c.inferred, c.strict = c.Type == nil, p.declared.form == addaxColumns
		if problem := p.chooseType(c, sample.values, numbers[i], shown); problem != nil {
			problem.reason = fmt.Sprintf("column %q: %s", c.Name, problem.reason)
			return problem.at(sample.file, sample.line)
		}
		switch c.zone = p.zone; {
		case c.Type == nil:
			c.Type, c.warning = tablefunc.Varchar, cmp.Or(c.warning, nearMiss(c.Name, sample.values))
		case c.Type == tablefunc.TimestampTZNS && c.inferred && p.zone == time.UTC:
			// In UTC the two mean the same, and older versions of DuckDB have only this one.
			c.Type, c.instants = tablefunc.TimestampNS, true
		}
	}
	return nil
}

func (p *readPlan) chooseType(c *column, values [][]byte, numbers numberEvidence, shown notation) (problem *fault) {
	switch {
	case tablefunc.IsTemporal(c.Type):
		return p.choosePatterns(c, values)
	case tablefunc.IsNumber(c.Type) && c.strict:
		c.notation = p.notation
	case tablefunc.IsNumber(c.Type):
		c.notation, _, problem = p.chooseNotation(numbers, shown)
	case c.Type != nil || len(values) == 0:
	case p.dates != nil && 2*countParsed(p.dates, values) >= len(values):
		// The rest are bad dates, to be reported, rather than a reason to give text.
		form := formOfPatterns(p.dates) | formByPatterns(p.dates, values...)
		c.Type, c.patterns, c.alsoISO = form.sqlType(), p.dates, allowsISO(p.dates)
	case all(values, isBoolean):
		c.Type = tablefunc.Boolean
	case numbers.point || numbers.comma:
		var ok bool
		if c.notation, ok, problem = p.chooseNotation(numbers, shown); ok {
			c.inferNumber(values, numbers)
		}
	default:
		if c.Type = isoType(values); c.Type == nil {
			return c.inferPatterns(values)
		}
	}
	return problem
}

var (
	bareNumber = regexp.MustCompile(`^[-+]?\d+([.,]\d+)*$`)
	// dressedNumber has a currency, a percent sign, the minus of an accountant or a
	// typesetter, wide digits, or gaps between its thousands.
	dressedNumber = regexp.MustCompile(`^[-−(]?\p{Sc}? ?[\d０-９]+([.,．][\d０-９]+|[\p{Zs}'’]\d{3})*\p{Zs}?[-)%\p{Sc}]?$`)
	shortYearDate = regexp.MustCompile(`^(\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d|\d\d?-(\d\d?|[A-Za-z]{3})-\d\d)( |$)`)
)

// nearMiss explains why a column that is mostly numbers or dates has become text, where
// it would sort and compare in another way than its user expects.
func nearMiss(name string, values [][]byte) (warning string) {
	const enough = 100
	first := values[:min(len(values), enough)]
	mostly := func(test func([]byte) bool) bool {
		return 2*len(slices.DeleteFunc(slices.Clone(first), func(text []byte) bool { return !test(text) })) > len(first)
	}
	warn := func(usual func([]byte) bool, problem string) string {
		odd := slices.IndexFunc(values, func(text []byte) bool { return !usual(text) })
		if odd < 0 {
			return "" // codes, such as 007
		}
		return fmt.Sprintf("column %q is read as text, since %s %s", name, excerpt(values[odd]), problem)
	}
	patterns, _, _ := likeliestPatterns(first)
	formOf := func(text []byte) timeForm { _, form := parseISO(text); return form &^ withNanos }
	isDate := func(text []byte) bool { return formOf(text) != 0 || parses(patterns, text) }
	switch {
	case mostly(shortYearDate.Match):
		return warn(func(text []byte) bool { return !shortYearDate.Match(text) }, "does not show its year: give date_format, such as 'dd/MM/yy'")
	case mostly(isDate):
		likeFirst := func(text []byte) bool { return formOf(text) == formOf(values[0]) }
		return cmp.Or(warn(isDate, "is not a date like the others: give null_format or date_format, or a type in columns"),
			warn(likeFirst, "has another form than the first value: give date_format, or a type in columns"))
	case mostly(dressedNumber.Match):
		return cmp.Or(warn(bareNumber.Match, "is not a plain number: give null_format, or a type in columns"),
			warn(needsNoNotation, "may have a decimal comma or separators of thousands: give decimal_separator, or a type in columns"))
	}
	return ""
}

// needsNoNotation reports whether text is a plain number, or none in any notation.
func needsNoNotation(text []byte) bool {
	return notation{}.spells(text) || isAddress(text) || !decimalPoint.spells(text) && !decimalComma.spells(text)
}

func all(values [][]byte, test func([]byte) bool) bool {
	return !slices.ContainsFunc(values, func(text []byte) bool { return !test(text) })
}

func isBoolean(text []byte) bool {
	return bytes.EqualFold(text, []byte("true")) || bytes.EqualFold(text, []byte("false"))
}
