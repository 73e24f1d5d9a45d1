package sniff

import (
	"bytes"
	"cmp"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/width"

	"github.com/gadwall-db/gadwall/functions/txt/internal/record"
	"github.com/gadwall-db/gadwall/internal/each"
)

// This file looks for signs that widths which are taken for characters count something else.

// A rival is a unit that the widths may be meant in.
type rival struct {
	*record.Ruler
	reason, cure string
	// length is what the first rows all have in it, where that may be no chance.
	length int
	// untried says that it divides the first rows as characters do, and that their fields stand apart.
	untried bool
}

func (r rival) fault(line []byte) *record.Fault {
	return &record.Fault{Reason: record.Excerpt(line) + " fits the widths better if " + r.reason, Cure: r.cure, Fatal: true}
}

// onScreen is the unit by which psql and its like line up their columns.
func onScreen(char rune) int {
	if char >= utf8.RuneSelf {
		if kind := width.LookupRune(char).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			return 2
		}
	}
	return 1
}

// checkUnit holds the rivals against the first rows, and keeps them for later lines.
func (l *Layout) checkUnit(entry *record.Reader, rows, body []headRow) error {
	if l.Bytes == nil || len(body) == 0 {
		return nil
	}
	l.rivals = []rival{
		{Ruler: l.Ruler.In(l.Bytes), reason: "they count bytes", cure: "give width_unit = 'bytes' or 'characters'"},
		{Ruler: l.Ruler.In(onScreen), reason: "a wide character takes two places", cure: "save the file in an encoding where it has two bytes, " +
			"such as GBK or Shift_JIS, and give that with width_unit = 'bytes'; or else give width_unit = 'characters'"},
	}
	inCharacters := lengthsOf(body, record.Characters)
	for i, r := range l.rivals {
		if in := lengthsOf(body, r.Unit); len(in) == 1 && (in[0] == r.Length || len(inCharacters) > 1 || len(body) > 1 && in[0] == inCharacters[0]) {
			l.rivals[i].length = in[0]
		}
	}
	if slices.Equal(inCharacters, []int{l.Ruler.Length}) {
		return nil
	}
	slices.SortStableFunc(l.rivals, func(a, b rival) int { return cmp.Compare(b.length, a.length) }) // the likelier first
	g := gridOf(l.Ruler, rows)
	apart := each.Passes(l.Ruler.Spans[1:], func(s record.Span) bool { return g.cutAt(s.Start) == nil })
	for i, r := range l.rivals {
		moved := each.Where(rows, func(row headRow) bool { return l.Ruler.Differs(r.Unit, row.text) })
		if l.fitsBetter(r, moved) {
			return r.fault(moved[0].text).At(entry.Name, entry.LineAt(moved[0].start))
		}
		l.rivals[i].untried = apart && len(moved) == 0
	}
	return nil
}

// UnitFault is checkUnit for a later line. It returns nil if characters may well be the unit.
func (l *Layout) UnitFault(line []byte) *record.Fault {
	for _, r := range l.rivals {
		if r.length == 0 && !r.untried || utf8.RuneCount(line) == r.Length || !l.Ruler.Differs(r.Unit, line) {
			continue
		}
		if r.Unit.Measure(line) == r.length || r.length == 0 && l.fitsBetter(r, []headRow{{text: line}}) {
			return r.fault(line)
		}
	}
	return nil
}

// lengthsOf returns one length if the rows share it, and otherwise several.
func lengthsOf(rows []headRow, unit record.Unit) []int {
	return slices.Compact(each.Map(rows, func(row headRow) int { return unit.Measure(record.Visible(row.text)) }))
}

func (l *Layout) fitsBetter(r rival, rows []headRow) bool {
	own, _ := disorder(l.Ruler, rows)
	if own == 0 {
		return false
	}
	other, fits := disorder(r.Ruler, rows)
	return fits && other < own
}

// disorder counts the values that a ruler cuts, and the fields in which it leaves wide gaps.
func disorder(ruler *record.Ruler, rows []headRow) (n int, fits bool) {
	g, syntax := gridOf(ruler, rows), record.Syntax{Ruler: ruler}
	var r record.Record
	for i, row := range rows {
		if syntax.Split(row.text, &r); r.Flaw != record.Flawless {
			return 0, false
		}
		n += len(g.cuts(i)) + len(each.Where(r.Fields, func(f record.Field) bool { return bytes.Contains(f.Text, []byte("  ")) }))
	}
	return n, true
}
