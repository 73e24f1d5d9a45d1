package txt

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// This file finds the option that mends a file which has been split wrongly. It tries an
// option on the text before it names it.

// A misfit explains a first file whose rows lack the width of its first line.
type misfit struct {
	// line is the last whose fault this explains, or 0.
	line int64
	// cause is set if no row fits the header.
	cause string
	// skip holds the options that read the table below, if there is one.
	skip string
}

// lastRun returns the last rows, as far up as they have the same width.
func lastRun(rows []headRow) []headRow {
	start := len(rows)
	for start > 0 && rows[start-1].width == rows[len(rows)-1].width {
		start--
	}
	return rows[start:]
}

func (p *readPlan) noteMisfit(entry *entryReader, rows []headRow) {
	body, table := rows, lastRun(rows)
	if p.header {
		body = rows[1:]
	}
	if len(body) == 0 || len(table) == len(rows) || body[0].width == p.width && p.width > 1 {
		return
	}
	p.misfit.line = entry.lineOf(table[0])
	if p.header && !slices.ContainsFunc(body, func(row headRow) bool { return row.width == p.width }) {
		p.misfit.cause = fmt.Sprintf("none of the first rows has as many as the header, %s", excerpt(rows[0].text))
	}
	switch cells := p.compareWithBody(table); {
	case table[0].width == 1:
	case cells.named > 0 && cells.typed == 0:
		p.misfit.skip = fmt.Sprintf("skip = %d", p.misfit.line-1)
	case 2*len(table) >= len(rows):
		p.misfit.skip = fmt.Sprintf("skip = %d, header = false", p.misfit.line-1)
	}
}

const dropCure = "on_error = 'drop' skips and counts such lines"

// explain returns the error for a fault of the cursor's record, with its cures.
func (c *cursor) explain(problem fault) error {
	var cures []string
	if problem.cure != "" {
		cures = append(cures, problem.cure)
	}
	mayDrop := !problem.fatal
	if problem.misread {
		var misfit misfit
		if p := c.plan; c.name == p.firstEntry && c.lineNumber() <= p.misfit.line {
			misfit = p.misfit
		}
		if cure := c.syntaxCure(); cure != "" {
			cures, mayDrop = append(cures, cure), false
		} else if cures = append(cures, c.layoutCures(misfit)...); misfit.cause != "" && !c.misquoted && !problem.fatal {
			problem.reason, mayDrop = problem.reason+": "+misfit.cause, false
		}
	}
	if mayDrop {
		cures = append(cures, dropCure)
	}
	problem.cure = strings.Join(cures, "; ")
	return problem.at(c.name, c.lineNumber())
}

// syntaxCure returns the advice for another quote or escape, if that reads the whole block.
func (c *cursor) syntaxCure() string {
	p := c.plan
	for _, other := range []struct {
		quote, escape int
		cure          string
	}{
		{p.quote, '\\', `give escape = '\' if a backslash makes the next character plain`},
		{p.quote, none, `give escape = '' if it is plain text here`},
		{none, p.escape, `give quote = '' if quotes are plain text here`},
		{'"', p.escape, `give quote = '"' if that encloses fields`},
		{'\'', p.escape, `give quote = '''' if single quotes enclose fields`},
		{'\'', '\\', `give quote = '''', escape = '\' if single quotes enclose fields`},
	} {
		if s := (syntax{p.delimiter, other.quote, other.escape, p.spaces}); !s.clashes(s.delimiter) && c.readsWith(s) {
			return other.cure
		}
	}
	return ""
}

// readsWith reports whether another syntax would make rows of all the block's records.
func (c *cursor) readsWith(s syntax) bool {
	plan := *c.plan
	plan.syntax, plan.tolerance.Leniency = s, tablefunc.Fail
	trial := cursor{plan: &plan}
	trial.reset(block{frame: &frame{least: c.least, most: c.most, padded: c.padded}, data: c.data})
	for first := true; trial.next(); first = false {
		if first && !plan.header && plan.declared.columns == nil { // the width was found with the wrong syntax
			trial.least, trial.most = trial.width, trial.width
		}
		if trial.check() != nil {
			return false
		}
	}
	return true
}

func (c *cursor) layoutCures(misfit misfit) (cures []string) {
	p := c.plan
	switch {
	case c.ending == insideQuotes, c.misquoted:
		return []string{"a field in quotes must end with one, and those inside it must be doubled"}
	case c.width < c.least:
		cures = append(cures, "give on_error = 'null' to keep such rows, with NULL for their last fields")
	case p.width == 1 && decimalComma.spells(trimBlanks(c.text())):
		cures = append(cures, "give decimal_separator = ',' if it is one number")
	default:
		cures = append(cures, fmt.Sprintf("a field that holds the delimiter, %q, must be in quotes; columns = ['*'] reads rows of several widths as text", p.delimiter))
	}
	if misfit.skip != "" {
		cures = append(cures, fmt.Sprintf("give %s if the table starts on line %d", misfit.skip, misfit.line))
	}
	return cures
}

// rareDelimiters are too common in text to be taken without being named.
const rareDelimiters = " :~^#¦，；\x1F"

// doubtOneColumn looks for a table in what seems to be a single column. One with names
// above numbers is an error, and any other a doubt.
func (p *readPlan) doubtOneColumn(entry *entryReader) error {
	for _, delimiter := range usualDelimiters + rareDelimiters {
		s := syntax{[]byte(string(delimiter)), p.quote, p.escape, spacesAreText}
		if s.clashes(s.delimiter) || !bytes.Contains(entry.ahead, s.delimiter) {
			continue
		}
		if delimiter != ' ' && isDoubled(s.delimiter, entry.ahead) {
			s.delimiter = bytes.Repeat(s.delimiter, 2)
		}
		if p.isPadded(s, entry.ahead, entry.ended) {
			s.spaces = spacesArePadding
		}
		rows := p.firstRows(s, entry.ahead, entry.ended)
		table := lastRun(rows)
		if len(table) < 2 || table[0].width < 2 || irregular(table) > 0 || !slices.ContainsFunc(table[1:], p.isSeveralValues) {
			continue
		}
		options := "delimiter = " + sqltext.String(spelledControls.Replace(string(s.delimiter)))
		if len(table) < len(rows) {
			options = fmt.Sprintf("skip = %d, %s", entry.lineOf(table[0])-1, options)
		}
		problem := fault{
			reason: fmt.Sprintf("%s is one field, but %q would split it and the lines below into %d", excerpt(table[0].text), s.delimiter, table[0].width),
			cure:   fmt.Sprintf("give %s, or delimiter = %s for one column", options, sqltext.String(string(p.delimiter))),
		}.at(entry.Name, entry.lineOf(table[0]))
		switch cells := p.compareWithBody(table); {
		case cells.typed == 0 && 2*cells.named > table[0].width && (len(table) == len(rows) || len(table) > 2):
			return problem
		case len(table) == len(rows), cells.typed == 0 && cells.named > 0 && len(table) > 2:
			p.doubt("%v", problem)
			return nil
		}
	}
	return nil
}

// isDoubled reports whether a delimiter comes only in pairs in the whole lines of head.
func isDoubled(delimiter, head []byte) bool {
	lines := head[:bytes.LastIndexAny(head, "\r\n")+1]
	pairs := bytes.Count(lines, bytes.Repeat(delimiter, 2))
	return pairs > 0 && bytes.Count(lines, delimiter) == 2*pairs
}

var spelledControls = strings.NewReplacer("\t", `\t`, "\x01", `\x01`)

// isSeveralValues reports whether a row is no date, amount or address as a whole.
func (o *readOptions) isSeveralValues(row headRow) bool {
	text := trimBlanks(row.text)
	_, form := parseISO(text)
	return form == 0 && !parses(o.dates, text) && !isUsualDate(text) && codeKindOf(text) == nil
}
