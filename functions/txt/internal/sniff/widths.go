package sniff

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/gadwall-db/gadwall/functions/txt/internal/convert"
	"github.com/gadwall-db/gadwall/functions/txt/internal/record"
	"github.com/gadwall-db/gadwall/internal/each"
)

// This file holds fixed widths against the first rows. Any widths divide any line, so
// wrong ones would otherwise give wrong values and no bad line.

// A grid has the character at each place of some lines.
type grid struct {
	*record.Ruler
	lines [][]rune
}

func gridOf(ruler *record.Ruler, rows []headRow) grid {
	return grid{ruler, each.Map(rows, func(row headRow) []rune { return ruler.Cells(row.text) })}
}

func (g grid) at(line, place int) rune {
	if place < len(g.lines[line]) {
		return g.lines[line][place]
	}
	return ' '
}

// isCut reports whether a word or a number of a line runs across the start of a place.
func (g grid) isCut(line, place int) bool {
	numeric := func(char rune) bool { return unicode.IsDigit(char) || strings.ContainsRune(".,-/:", char) }
	before, after := g.at(line, place-1), g.at(line, place)
	return unicode.IsLetter(before) && unicode.IsLetter(after) || numeric(before) && numeric(after)
}

// cuts returns the places where a width cuts a line so.
func (g grid) cuts(line int) (places []int) {
	for _, span := range g.Spans[1:] {
		if g.isCut(line, span.Start) {
			places = append(places, span.Start)
		}
	}
	return places
}

// cutAt returns the lines that are cut at a place.
func (g grid) cutAt(place int) (lines []int) {
	for line := range g.lines {
		if g.isCut(line, place) {
			lines = append(lines, line)
		}
	}
	return lines
}

// text returns a span of a line, and the place at which that starts once it is trimmed.
func (g grid) text(line int, span record.Span) (text []rune, start int) {
	text = g.lines[line][:min(span.End, len(g.lines[line]))]
	for start = min(span.Start, len(text)); start < len(text) && text[start] == ' '; {
		start++
	}
	for len(text) > start && text[len(text)-1] == ' ' {
		text = text[:len(text)-1]
	}
	return text[start:], start
}

// gutterIn returns the size of a gap within a field's text that all lines have, or 0.
func (g grid) gutterIn(line int, span record.Span) (size int) {
	text, start := g.text(line, span)
	for i, char := range text {
		if char == ' ' && !span.Filler && !slices.ContainsFunc(g.lines, func(other []rune) bool { return start+i < len(other) && other[start+i] != ' ' }) {
			if size = 1; text[i-1] == ' ' || text[i+1] == ' ' {
				return 2
			}
		}
	}
	return size
}

// wrongCut finds a line in which a width ends inside a value. Fields may well touch, so it takes
// more: a gap between columns inside a field beside the cut, or words that go on in lower case.
func (h *Hints) wrongCut(g grid) (line, place int, found bool) {
	for i, span := range g.Spans[1:] {
		cut := g.cutAt(span.Start)
		mostly := func(lines []int) bool { return len(lines) > 1 && 2*len(lines) > len(g.lines) }
		if words := each.Where(cut, func(line int) bool { return unicode.IsLower(g.at(line, span.Start)) }); mostly(words) {
			return words[0], span.Start, true
		}
		for _, line := range cut {
			for _, beside := range g.Spans[i : i+2] {
				cells, _ := g.text(line, beside)
				if gap := g.gutterIn(line, beside); len(g.lines) > 1 && (gap > 1 || gap == 1 && mostly(cut)) && !h.isDate([]byte(string(cells))) {
					return line, span.Start, true
				}
			}
		}
	}
	return 0, 0, false
}

func (h *Hints) isDate(text []byte) bool {
	return convert.IsISO(text) || convert.Parses(h.Dates, text) || convert.IsUsualDate(text)
}

// checkWidths refuses widths that the first rows contradict, and doubts those that they make unlikely.
func (l *Layout) checkWidths(entry *record.Reader, rows []headRow) error {
	first := rows[0]
	if first.Flaw == record.Overlong && len(rows) == 1 && l.Ruler.Unit.Measure(first.text) >= 2*l.Ruler.Length { // it is all of the file, and so not to be dropped
		problem := l.Ruler.Fault(first.Flaw, first.text)
		problem.Cure = record.UnbrokenCure + ", or else more widths"
		return problem.At(entry.Name, entry.LineAt(first.start))
	}
	if l.Header && !l.WidthsMeant && gappedRule.Match(first.rule) {
		rule := grid{l.Ruler, [][]rune{l.Ruler.Cells(first.rule)}}
		if i := slices.IndexFunc(l.Ruler.Spans[1:], func(s record.Span) bool { return rule.at(0, s.Start-1) != ' ' && rule.at(0, s.Start) != ' ' }); i >= 0 {
			return record.Fault{
				Reason: fmt.Sprintf("a width ends at %d, inside a column of the rule below the header", l.Ruler.Spans[i].End),
				Cure:   fmt.Sprintf("the rule shows %s; %s", widthsOf(first.rule), meantCure),
			}.At(entry.Name, entry.LineAt(first.start))
		}
	}
	if rows = each.Where(rows, func(row headRow) bool { return row.Flaw == record.Flawless }); len(rows) == 0 {
		return nil
	}
	g, body := gridOf(l.Ruler, rows), rows
	if l.Header {
		body = rows[1:]
	}
	if err := l.checkUnit(entry, rows, body); err != nil {
		return err
	}
	l.noteFlush(body)
	if l.WidthsMeant {
		return nil
	}
	if line, place, found := l.wrongCut(g); found {
		problem := record.Fault{
			Reason: fmt.Sprintf("a width ends at %d, which seems to be inside a value of %s", place, record.Excerpt(rows[line].text)),
			Cure:   "check widths; " + meantCure,
		}.At(entry.Name, entry.LineAt(rows[line].start))
		if cut := g.cutAt(place); len(cut) > 1 || l.Header && cut[0] == 0 { // one line may be merely a bad one
			return problem
		}
		l.doubt("%v", problem)
	} else if l.Header && !l.HasHeadings() && slices.ContainsFunc(g.cuts(0), func(at int) bool { return unicode.IsLower(g.at(0, at)) && len(g.cutAt(at)) == 1 }) {
		l.doubt("%s: the widths cut through a word of the header, %s; check them, or give skip if it is a title", entry.Name, record.Excerpt(first.text))
	}
	longest := slices.Max(each.Map(g.lines, func(line []rune) int { return len(line) }))
	if slices.ContainsFunc(l.Ruler.Spans, func(s record.Span) bool { return !s.Filler && s.Start >= longest }) {
		l.doubt("%s: the first lines end by %d, before the last field starts; check widths and width_unit; %s", entry.Name, longest, meantCure)
	} else if length, found := otherLength(l.Ruler, body); found {
		l.doubt("%s: the first lines all have the length %d, but the widths add up to %d, and fields touch; check widths; %s", entry.Name, length, l.Ruler.Length, meantCure)
	}
	return nil
}

// otherLength returns the length that all rows share, if it is not the ruler's and fields touch in
// each. No gap can show a wrong width then. Filler at the end may have any width.
func otherLength(ruler *record.Ruler, rows []headRow) (length int, found bool) {
	lengths := lengthsOf(rows, ruler.Unit)
	if len(rows) < 2 || len(lengths) > 1 || lengths[0] == ruler.Length || ruler.Spans[len(ruler.Spans)-1].Filler {
		return 0, false
	}
	g := gridOf(ruler, rows)
	return lengths[0], slices.ContainsFunc(g.cuts(0), func(place int) bool { return len(g.cutAt(place)) == len(rows) })
}

const meantCure = "give header and skip if the widths are meant"

// noteFlush finds the fields that hold numbers up to their last place, in all rows but perhaps one.
func (l *Layout) noteFlush(body []headRow) {
	g := gridOf(l.Ruler, body)
	for field, span := range each.Where(l.Ruler.Spans, func(s record.Span) bool { return !s.Filler }) {
		flush, ragged := 0, 0
		for line, row := range body {
			if unicode.IsDigit(g.at(line, span.End-1)) {
				flush++
			} else if len(row.Fields[field].Text) > 0 {
				ragged++
			}
		}
		l.Flush = append(l.Flush, flush > 1 && ragged <= 1)
	}
}
