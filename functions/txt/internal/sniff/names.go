package sniff

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gadwall-db/gadwall/functions/txt/internal/record"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A heading is the first row of an entry, below any title.
type heading struct {
	Names []string // nil if the entry has no rows
	Line  int64
	// TitleLines were passed over, though the call did not ask for it.
	TitleLines int64
	// Padded says that empty fields follow the names.
	Padded bool
}

// ReadHeading finds the names of an entry, and passes over them if they are a header.
func (l *Layout) ReadHeading(entry *record.Reader) (h heading, err error) {
	head, err := entry.Head()
	if err != nil {
		return h, err
	}
	rows := l.firstRows(l.Syntax, head, entry.Ended)
	if len(rows) == 0 {
		if !entry.Ended {
			return h, fmt.Errorf("%s starts with too many empty lines to find its header: give skip", entry.Name)
		}
		return h, nil
	}
	titles := 0
	if l.FindTitles && l.Header {
		titles = slices.IndexFunc(rows[:min(len(rows), maxTitleRows)], func(row headRow) bool {
			return record.FilledWidth(row.Fields) <= l.Width && containsAll(namesIn(row.Fields), l.Names)
		})
		if titles < 0 {
			titles = l.countTitles(rows)
		}
	}
	for _, title := range rows[:titles] {
		h.TitleLines += record.CountLineBreaks(head[title.start:title.end])
	}
	row := rows[titles]
	h.Line = entry.LineAt(row.start)
	switch text := row.text; {
	case row.unclosed && !bytes.ContainsAny(text, "\r\n") && !entry.Ended:
		return h, entry.TooLong(&l.Syntax, head[row.start:])
	case row.unclosed, row.Misquoted:
		return h, record.Fault{Reason: "a quote is not closed, or text follows it, in " + record.Excerpt(text), Cure: record.QuoteCure}.At(entry.Name, h.Line)
	case !utf8.Valid(text):
		return h, record.EncodingFault(text, l.Encoding).At(entry.Name, h.Line)
	}
	if l.Header {
		entry.Discard(row.end)
	}
	width := row.Width
	if !l.Exact {
		width = max(record.FilledWidth(row.Fields), min(width, l.Width))
	}
	h.Names, h.Padded = namesIn(row.Fields[:min(width, len(row.Fields))]), width < row.Width
	return h, nil
}

// HasHeadings reports whether the call looks for names, and the first row has them all.
func (l *Layout) HasHeadings() bool { return l.Headings != nil && containsAll(l.Names, l.Headings) }

func namesIn(fields []record.Field) []string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = strings.ReplaceAll(strings.TrimSpace(strings.ToValidUTF8(string(f.Text), "\uFFFD")), "\x00", "")
	}
	return tablefunc.UniqueNames(names)
}

// IndexOfName prefers a name in the same letter case. It returns -1 if there is none in any.
func IndexOfName(names []string, name string) int {
	if i := slices.Index(names, name); i >= 0 {
		return i
	}
	return slices.IndexFunc(names, func(candidate string) bool { return strings.EqualFold(candidate, name) })
}

func containsAll(names, wanted []string) bool {
	return slices.Equal(names, wanted) || !slices.ContainsFunc(wanted, func(name string) bool { return IndexOfName(names, name) < 0 })
}
