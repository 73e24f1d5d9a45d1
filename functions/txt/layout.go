package txt

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/gadwall-db/gadwall/internal/coding"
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
	misfit misfit
}

// A headRow is one of the first records of an entry.
type headRow struct {
	record
	start, end int
	text       []byte // without its line break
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
		row.text = bytes.TrimRight(head[row.start:start], "\r\n")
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
	f, err := p.open(coding.Preview, file, nil)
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
	delimiterGiven := p.delimiter != nil
	if err := p.detectSyntax(entry.Name, head, entry.ended); err != nil {
		return err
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
			p.doubt("%s: took the first row, %s, for %s; give header = true or false to be sure", entry.Name, excerpt(first.text), role)
		}
	}
	if p.spaces == spacesArePadding && !p.header && string(p.delimiter) != " " {
		p.doubt("%s: took the spaces around fields for padding; give header and delimiter to keep them", entry.Name)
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
	switch p.noteMisfit(entry, rows); {
	case delimiterGiven:
	case p.width == 1:
		return p.doubtOneColumn(entry)
	case p.header && isDoubled(p.delimiter, head):
		p.doubt("%s: every second column is empty; give delimiter = '%[2]s%[2]s' if that is one", entry.Name, spelledControls.Replace(string(p.delimiter)))
	}
	return nil
}

func (l *layout) doubt(format string, args ...any) {
	l.doubts = append(l.doubts, fmt.Sprintf(format, args...))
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

// irregular counts the rows that lack the usual width, or have bad quotes.
func irregular(rows []headRow) (n int) {
	width := usualWidth(rows)
	for _, row := range rows {
		if row.width != width || row.misquoted || row.unclosed {
			n++
		}
	}
	return n
}

// ofUsualWidth leaves out titles and bad lines.
func ofUsualWidth(rows []headRow) []headRow {
	width := usualWidth(rows)
	return slices.DeleteFunc(slices.Clone(rows), func(row headRow) bool { return row.width != width })
}
