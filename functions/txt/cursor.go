package txt

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A fault is what is wrong with a line.
type fault struct {
	reason, cure string
	// fatal says that the rows which follow cannot be told apart.
	fatal bool
	// misread says that the record may have been split by the wrong rules; mistyped, that
	// a value lacks the type that was inferred.
	misread, mistyped bool
}

const quoteCure = `give quote = '' if quotes are plain text here, or escape = '\' if they are written as \"`

func (f fault) at(file string, line int64) error {
	message := fmt.Sprintf("%s, line %d: %s", file, line, f.reason)
	if f.cure != "" {
		message += "; " + f.cure
	}
	return errors.New(message)
}

func (o *readOptions) encodingFault(text []byte) *fault {
	return &fault{
		reason: fmt.Sprintf("%s is not valid %v", excerpt(text), o.encoding),
		cure:   "give the file's own encoding, such as encoding = 'GBK' or 'windows-1252'",
	}
}

// excerpt quotes the start of text for a message.
func excerpt(text []byte) string {
	const shown = 60
	if utf8.RuneCount(text[:min(len(text), 4*shown+1)]) > shown {
		return fmt.Sprintf("%.*q...", shown, text)
	}
	return fmt.Sprintf("%q", text)
}

// A cursor steps through the records of a block.
type cursor struct {
	plan *readPlan
	block
	record
	start, end int // of the record in data
	ending     ending
	validUTF8  bool
	// line, of the block, has been counted up to here.
	counted int
	// emptyRows counts the skipped rows that held only delimiters; blankLines, those
	// that may have been missing values of the only column.
	emptyRows, blankLines int64
}

func (c *cursor) reset(b block) {
	c.block, c.start, c.end, c.counted, c.validUTF8 = b, 0, 0, 0, utf8.Valid(b.data)
}

// next moves to the next record that is a row.
func (c *cursor) next() bool {
	for c.end < len(c.data) {
		size, ending := c.plan.split(c.data[c.end:], &c.record)
		c.start, c.end, c.ending = c.end, c.end+size, ending
		if first := c.fields[0].text; len(first) > 0 && first[0] > ' ' || !c.isEmpty() {
			return true
		}
	}
	return false
}

func (c *cursor) isEmpty() bool {
	p := c.plan
	switch {
	case c.fields[0].literal || c.width > maxFields || filledWidth(c.fields) > 0:
		return false
	case c.width == 1 && p.width == 1:
		blank := len(c.fields[0].text) == 0 && !p.emptyIsNull
		if blank && !p.exact {
			c.blankLines++
		}
		return blank
	case c.width == 1:
		return true
	case p.exact || p.emptyIsNull:
		return false
	}
	c.emptyRows++
	return true
}

// text returns the record as the file has it.
func (c *cursor) text() []byte { return bytes.TrimRight(c.data[c.start:c.end], "\r\n") }

// lineNumber returns the line on which the record starts.
func (c *cursor) lineNumber() int64 {
	c.line += countLineBreaks(c.data[c.counted:c.start])
	c.counted = c.start
	return c.line
}

// check returns what is wrong with the record as a whole, or nil.
func (c *cursor) check() *fault {
	switch {
	case c.ending == insideQuotes:
		return &fault{reason: "a quote is not closed", misread: true, fatal: true}
	case !c.validUTF8 && !utf8.Valid(c.text()):
		return c.plan.encodingFault(c.text())
	case c.misquoted:
		// Over several lines, a stray quote has probably swallowed rows.
		return &fault{reason: "text follows a closing quote in " + excerpt(c.text()), misread: true, fatal: c.spansLines()}
	case c.width > c.most && (!c.padded || c.width > maxFields || filledWidth(c.fields) > c.most):
		return c.widthFault(c.most)
	case c.width < c.least && c.plan.tolerance.Leniency != tablefunc.SetNull:
		return c.widthFault(c.least)
	}
	return nil
}

func (c *cursor) spansLines() bool { return hasLineBreak(c.text()) }

// linesAreRows reports whether each line of the record would be a whole row if quotes
// were plain text, as ditto and inch marks are.
func (c *cursor) linesAreRows() bool {
	for line := range bytes.FieldsFuncSeq(c.text(), func(r rune) bool { return r == '\n' || r == '\r' }) {
		if bytes.Count(line, c.plan.delimiter)+1 != c.width {
			return false
		}
	}
	return c.width > 1
}

// needsQuotes reports whether the record shows that quotes are not plain text.
func (c *cursor) needsQuotes() bool {
	if c.spansLines() {
		return !c.linesAreRows()
	}
	return slices.ContainsFunc(c.fields, func(f field) bool {
		return f.literal && (bytes.Contains(f.text, c.plan.delimiter) || bytes.IndexByte(f.text, byte(c.plan.quote)) >= 0)
	})
}

// joinFault refuses a record of several lines that are likelier rows. Where commas or
// semicolons separate fields, as they do the parts of an address, only ditto marks are.
func (c *cursor) joinFault() *fault {
	p := c.plan
	dittos := slices.ContainsFunc(c.fields, func(f field) bool {
		return hasLineBreak(f.text) && p.endsField(f.text[:1]) && p.endsField(f.text)
	})
	if p.declared.followsAddax() || !c.linesAreRows() || !dittos && (string(p.delimiter) == "," || string(p.delimiter) == ";") {
		return nil
	}
	return &fault{
		reason: "quotes join lines that look like rows in " + excerpt(c.text()),
		cure:   fmt.Sprintf("give quote = '' if they are plain text, or quote = %s if this is one row", sqltext.String(string(rune(p.quote)))),
		fatal:  true,
	}
}

func (c *cursor) widthFault(expected int) *fault {
	return &fault{reason: fmt.Sprintf("%s has %s, not %d", excerpt(c.text()), prose.Count(c.width, "field"), expected), misread: true}
}

func (c *cursor) reject(problem fault) tablefunc.Reject {
	return tablefunc.Reject{Source: c.name, Line: c.lineNumber(), Reason: problem.reason}
}
