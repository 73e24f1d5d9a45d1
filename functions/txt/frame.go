package txt

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/gadwall-db/gadwall/internal/near"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A frame says where the plan's columns are in the rows of one entry.
type frame struct {
	name string
	// filename is the name as a value of the column.
	filename []byte
	// places holds the index of each column's field.
	places []int
	// A row has from least to most fields. If padded, empty ones may follow.
	least, most int
	padded      bool
	// titleLines were passed over, though the call did not ask for it.
	titleLines int64
	titleNoted atomic.Bool
}

// enter reads an entry up to its first row.
func (p *readPlan) enter(entry *entryReader) (*frame, error) {
	f := &frame{name: entry.Name, filename: bytes.ToValidUTF8([]byte(entry.Name), []byte("\uFFFD")), least: p.width, most: p.width, padded: p.trailing}
	for _, c := range p.columns {
		f.places = append(f.places, c.place)
	}
	if p.header || p.declared.needsNames() {
		if err := p.readHeader(entry, f); err != nil {
			return nil, err
		}
	}
	switch p.declared.form {
	case addaxColumns:
		f.least, f.most = slices.Max(f.places)+1, math.MaxInt
	case starColumns:
		f.least, f.most = 0, p.widest
	}
	return f, nil
}

func (p *readPlan) readHeader(entry *entryReader, f *frame) error {
	head, err := entry.head()
	if err != nil {
		return err
	}
	rows := p.firstRows(p.syntax, head, entry.ended)
	if len(rows) == 0 {
		if !entry.ended {
			return fmt.Errorf("%s starts with too many empty lines to find its header: give skip", entry.Name)
		}
		return nil
	}
	titles := 0
	if p.findTitles && p.header {
		titles = slices.IndexFunc(rows[:min(len(rows), maxTitleRows)], func(row headRow) bool {
			return filledWidth(row.fields) <= p.width && containsAll(namesIn(row.fields), p.names)
		})
		if titles < 0 {
			titles = p.countTitles(rows)
		}
	}
	for _, title := range rows[:titles] {
		f.titleLines += countLineBreaks(head[title.start:title.end])
	}
	row := rows[titles]
	text, line := row.text, entry.lineOf(row)
	switch {
	case row.unclosed && !bytes.ContainsAny(text, "\r\n") && !entry.ended:
		return entry.tooLong(&p.syntax, head[row.start:])
	case row.unclosed, row.misquoted:
		return fault{reason: "a quote is not closed, or text follows it, in " + excerpt(text), cure: quoteCure}.at(entry.Name, line)
	case !utf8.Valid(text):
		return p.encodingFault(text).at(entry.Name, line)
	}
	if p.header {
		entry.discard(row.end)
	}
	if p.declared.form == starColumns {
		return nil
	}
	width := row.width
	if !p.exact {
		width = max(filledWidth(row.fields), min(width, p.width))
	}
	if err := p.lineUp(f, namesIn(row.fields[:min(width, len(row.fields))])); err != nil {
		return fault{reason: err.Error()}.at(entry.Name, line)
	}
	f.padded = f.padded || width < row.width
	return nil
}

// lineUp finds the plan's columns in an entry's header.
func (p *readPlan) lineUp(f *frame, names []string) error {
	f.least, f.most = len(names), len(names)
	taken := make([]bool, len(names))
	for i, c := range p.columns {
		if c.heading == "" {
			continue
		}
		// Most files have the order of the first.
		if c.place >= len(names) || names[c.place] != c.heading {
			f.places[i] = indexOfName(names, c.heading)
		}
		// Two names may differ only in the case of a letter such as É.
		if f.places[i] < 0 || taken[f.places[i]] && p.declared.form == inferredColumns {
			return fmt.Errorf("the header lacks the column %q of %s%s", c.heading, p.firstEntry, near.Hint(c.heading, names))
		}
		taken[f.places[i]] = true
	}
	if extra := slices.Index(taken, false); extra >= 0 && p.declared.form == inferredColumns {
		return fmt.Errorf("the header has the column %q, which %s lacks; name the shared ones in columns", names[extra], p.firstEntry)
	}
	return nil
}

func namesIn(fields []field) []string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = strings.ReplaceAll(strings.TrimSpace(strings.ToValidUTF8(string(f.text), "\uFFFD")), "\x00", "")
	}
	return tablefunc.UniqueNames(names)
}

func indexOfName(names []string, name string) int {
	if i := slices.Index(names, name); i >= 0 {
		return i
	}
	return slices.IndexFunc(names, func(candidate string) bool { return strings.EqualFold(candidate, name) })
}

func containsAll(names, wanted []string) bool {
	return slices.Equal(names, wanted) || !slices.ContainsFunc(wanted, func(name string) bool { return indexOfName(names, name) < 0 })
}
