// Package sniff finds how a file is laid out, from its first rows: the quote, the delimiter,
// titles and the header, or whether fixed widths fit. What it cannot be sure of becomes a doubt, or an error that names the
// option to give.
package sniff

import (
	"bytes"
	"fmt"

	"github.com/gadwall-db/gadwall/functions/txt/internal/convert"
	"github.com/gadwall-db/gadwall/functions/txt/internal/record"
	"github.com/gadwall-db/gadwall/internal/datepattern"
	"github.com/gadwall-db/gadwall/internal/each"
)

const (
	headRows     = 128
	maxTitleRows = record.HeadLines
)

// Hints are what a call says of its files. Detection fills in the rest.
type Hints struct {
	record.Syntax // the delimiter is nil until it has been detected
	record.NullMarkers
	Header, HeaderGiven, QuoteGiven bool
	// Exact says that the call has stated the layout, so that no row is taken for decoration.
	Exact      bool
	FindTitles bool
	// Verbatim takes fields just as they are written, as Addax does.
	Verbatim bool
	// Headings are the names that the call looks for in a header.
	Headings []string
	OneFile  bool
	Dates    []*datepattern.Pattern
	Notation convert.Notation // zero if it is to be detected
	Encoding string
	// WidthsMeant says that fixed widths may cut through what look like values.
	WidthsMeant bool
	// Bytes is the unit that widths may be meant in, if the call names none.
	Bytes record.Unit
}

// A Layout is the shape of the first file that has text, which the others must share.
type Layout struct {
	Hints
	FirstEntry string
	// Names are those of the first row, whether or not it is a header.
	Names []string
	Width int
	// Widest is the most fields among the first rows.
	Widest int
	// Trailing says that rows end in delimiters with nothing after them.
	Trailing bool
	// Doubts warn of what was a guess.
	Doubts []string
	Misfit Misfit
	rivals []rival
	// Flush marks the fields of fixed width whose numbers end at their last place.
	Flush []bool
}

// A headRow is one of the first records of an entry.
type headRow struct {
	record.Record
	start, end int
	text       []byte // without its line break
	unclosed   bool
	// rule is the line of dashes below it, if any, which its end takes in.
	rule []byte
}

// isSound reports whether the row's quotes are in order.
func (row headRow) isSound() bool { return !row.Misquoted && !row.unclosed }

// firstRows returns the first records of head that hold anything.
func (h *Hints) firstRows(s record.Syntax, head []byte, whole bool) (rows []headRow) {
	for start, fields := 0, 0; start < len(head) && len(rows) < headRows && fields < maxTitleRows*record.MaxFields; {
		row := headRow{start: start}
		size, end := s.Split(head[start:], &row.Record)
		if end != record.AtLineBreak && !whole && len(rows) > 0 {
			break
		}
		start += size
		row.text = bytes.TrimRight(head[row.start:start], "\r\n")
		row.end, row.unclosed = start, end == record.InsideQuotes || end == record.AtEndOfText && !whole
		if s.Ruler != nil && IsDecoration(row.text) {
			if last := len(rows) - 1; last >= 0 && rows[last].rule == nil && isRule(row.text) {
				rows[last].rule, rows[last].end = row.text, row.end
			}
		} else if row.Flaw != record.Flawless || record.FilledWidth(row.Fields) > 0 || row.Fields[0].Literal || h.Exact && row.Width > 1 {
			rows, fields = append(rows, row), fields+len(row.Fields)
		}
	}
	return rows
}

// Detect settles the layout by the head of an entry. The width stays 0 if that has no rows.
func (l *Layout) Detect(entry *record.Reader) error {
	head, err := entry.Head()
	if err != nil || len(bytes.Trim(head, " \r\n")) == 0 {
		return err
	}
	if start := head[:min(len(head), 256)]; !l.Exact && bytes.Count(start, []byte{0})*4 > len(start) && !l.isZeroPadded(start) {
		return fmt.Errorf("%s is full of zero bytes, so it is not %v text; if it is UTF-16, give encoding = 'UTF-16LE' or 'UTF-16BE'", entry.Name, l.Encoding)
	}
	delimiterGiven := l.Delimiter != nil
	if err := l.detectSyntax(entry.Name, head, entry.Ended); err != nil {
		return err
	}
	rows := l.firstRows(l.Syntax, head, entry.Ended)
	if l.FindTitles {
		rows = rows[l.countTitles(rows):]
	}
	if len(rows) == 0 {
		return nil
	}
	first := rows[0]
	if first.Width > record.MaxFields {
		return fmt.Errorf("%s has %d columns, and the limit is %d", entry.Name, first.Width, record.MaxFields)
	}
	l.FirstEntry, l.Names, l.Width = entry.Name, namesIn(first.Fields), first.Width
	if !l.HeaderGiven {
		var sure bool
		if l.Header, sure = l.detectHeader(rows); !sure {
			role := "data"
			if l.Header {
				role = "the header"
			}
			l.doubt("%s: took the first row, %s, for %s; give header = true or false to be sure", entry.Name, record.Excerpt(first.text), role)
		}
	}
	if l.Spaces == record.SpacesArePadding && !l.Header && string(l.Delimiter) != " " {
		l.doubt("%s: took the spaces around fields for padding; give header and delimiter to keep them", entry.Name)
	}
	for _, row := range rows {
		l.Widest = max(l.Widest, len(row.Fields))
	}
	switch {
	case l.Ruler != nil:
		return l.checkWidths(entry, rows)
	case !l.Header:
		// A bad first line must not make all the others bad.
		l.Width = min(usualWidth(rows), record.MaxFields)
	case !l.Exact:
		l.trimTrailing(rows)
	}
	switch l.noteMisfit(entry, rows); {
	case delimiterGiven:
	case l.Width == 1:
		if widths := ruledWidths(head); widths != "" {
			l.doubt("%s has a rule of dashes, so it seems to be fixed-width text: give %s, or delimiter = '%s' for one column", entry.Name, widths, l.SpelledDelimiter())
			return nil
		}
		return l.doubtOneColumn(entry, head)
	case l.Header && isDoubled(l.Delimiter, head):
		l.doubt("%s: every second column is empty; give delimiter = '%[2]s%[2]s' if that is one", entry.Name, l.SpelledDelimiter())
	}
	return nil
}

// isZeroPadded tells fields that zero bytes fill from UTF-16 and UTF-32, which have no four in a row.
func (l *Layout) isZeroPadded(text []byte) bool {
	return l.Ruler != nil && bytes.Contains(text, make([]byte, 4))
}

func (l *Layout) doubt(format string, args ...any) {
	l.Doubts = append(l.Doubts, fmt.Sprintf(format, args...))
}

// trimTrailing leaves out last columns that have neither names nor values.
func (l *Layout) trimTrailing(rows []headRow) {
	named, used, longer := l.Width, 1, 0
	for _, row := range rows {
		if filled := record.FilledWidth(row.Fields); filled <= named {
			if used = max(used, filled); row.Width > named {
				longer++
			}
		}
	}
	l.Width, l.Names, l.Trailing = used, l.Names[:used], used < named || 2*longer >= len(rows)
}

// usualWidth returns the commonest number of fields, and of equals the earliest.
func usualWidth(rows []headRow) (width int) {
	counts := map[int]int{}
	for _, row := range rows {
		counts[row.Width]++
	}
	for _, row := range rows {
		if counts[row.Width] > counts[width] {
			width = row.Width
		}
	}
	return width
}

// irregular counts the rows that lack the usual width, or have bad quotes.
func irregular(rows []headRow) int {
	return len(rows) - len(each.Where(ofUsualWidth(rows), headRow.isSound))
}

// ofUsualWidth leaves out titles and bad lines.
func ofUsualWidth(rows []headRow) []headRow {
	width := usualWidth(rows)
	return each.Where(rows, func(row headRow) bool { return row.Width == width })
}
