package txt

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/gadwall-db/gadwall/tablefunc"
)

// chooseTypes gives each column a type if it has none, and a way to read its text.
func (p *readPlan) chooseTypes(s *sample) error {
	numbers := make([]numberEvidence, len(p.columns))
	for i, c := range p.columns {
		if c.Type == nil && p.allVarchar {
			c.Type = tablefunc.Varchar
		}
		if c.Type == nil || isNumeric(c.Type) {
			numbers[i] = p.weighNumbers(s.columns[i].values, c.Type != nil)
		}
	}
	shown := shownNotation(numbers)
	for i, c := range p.columns {
		sample := s.columns[i]
		c.inferred, c.strict = c.Type == nil, p.declared.form == addaxColumns
		if problem := p.chooseType(c, sample.values, numbers[i], shown); problem != nil {
			problem.reason = fmt.Sprintf("column %q: %s", c.Name, problem.reason)
			return problem.at(sample.file, sample.line)
		}
		if c.Type == nil {
			c.Type = tablefunc.Varchar
		}
	}
	return nil
}

func (p *readPlan) chooseType(c *column, values [][]byte, numbers numberEvidence, shown notation) (problem *fault) {
	switch {
	case isTemporal(c.Type):
		return p.choosePatterns(c, values)
	case isNumeric(c.Type) && c.strict:
		c.notation = p.notation
	case isNumeric(c.Type):
		c.notation, _, problem = p.chooseNotation(numbers, shown)
	case c.Type != nil || len(values) == 0:
	case p.dates != nil && 2*countParsed(p.dates, values) >= len(values):
		// The rest are bad dates, to be reported, rather than a reason to give text.
		c.Type, c.patterns, c.alsoISO = typeOfPatterns(p.dates), p.dates, allowsISO(p.dates)
	case all(values, isBoolean):
		c.Type = tablefunc.Boolean
	case numbers.point || numbers.comma:
		var ok bool
		if c.notation, ok, problem = p.chooseNotation(numbers, shown); ok {
			c.inferNumber(values)
		}
	default:
		if c.Type = isoType(values); c.Type == nil {
			return p.inferPatterns(c, values)
		}
	}
	return problem
}

func all(values [][]byte, test func([]byte) bool) bool {
	return !slices.ContainsFunc(values, func(text []byte) bool { return !test(text) })
}

func isBoolean(text []byte) bool {
	return bytes.EqualFold(text, []byte("true")) || bytes.EqualFold(text, []byte("false"))
}

func isNumeric(t tablefunc.Type) bool {
	_, isDecimal := t.(tablefunc.Decimal)
	basic, _ := t.(tablefunc.Basic)
	return isDecimal || tablefunc.TinyInt <= basic && basic <= tablefunc.Double
}

func isTemporal(t tablefunc.Type) bool {
	basic, _ := t.(tablefunc.Basic)
	return tablefunc.Date <= basic && basic <= tablefunc.TimestampTZ
}

func isTimeOfDay(t tablefunc.Type) bool {
	return t == tablefunc.Time || t == tablefunc.TimeNS || t == tablefunc.TimeTZ
}
