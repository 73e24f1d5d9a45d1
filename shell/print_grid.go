package shell

import (
	"strings"

	"github.com/gadwall-db/gadwall/tablefunc"
)

type alignment int

const (
	left alignment = iota
	centre
	right
)

func pad(text string, width int, align alignment) string {
	spare := max(0, width-widthOf(text))
	before := spare * int(align) / 2
	return strings.Repeat(" ", before) + text + strings.Repeat(" ", spare-before)
}

func alignmentOf(t tablefunc.Type) alignment {
	_, isDecimal := t.(tablefunc.Decimal)
	if basic, ok := t.(tablefunc.Basic); isDecimal || ok && tablefunc.TinyInt <= basic && basic <= tablefunc.Double {
		return right
	}
	return left
}

// A cell is a printable value.
type cell struct {
	text   string
	colour colour
}

// cellsOf returns one row of a batch.
func cellsOf(columns []textColumn, row int, null string) []cell {
	cells := make([]cell, len(columns))
	for i, c := range columns {
		if c.IsNull(row) {
			cells[i] = cell{printable(null), grey}
		} else {
			cells[i].text = printable(string(c.appendTo(nil, row)))
		}
	}
	return cells
}

// A sample holds the first rows of a result, from which the widths of its columns are
// taken. It is bounded, so that later rows can stream.
type sample struct {
	rows  [][]cell
	bytes int
}

// add keeps a row, and reports whether the sample is full.
func (s *sample) add(row []cell) (full bool) {
	const maxRows, maxBytes, cellBytes = 5000, 8 << 20, 32
	s.rows = append(s.rows, row)
	for _, c := range row {
		s.bytes += cellBytes + len(c.text)
	}
	return len(s.rows) >= maxRows || s.bytes >= maxBytes
}

// A rule is a horizontal line: its left end, its stroke, a crossing and its right end.
type rule [4]string

// A frame is the lines around a grid of values.
type frame struct {
	top, middle, bottom rule
	bar                 string
	markdown            bool
}

var (
	boxFrame      = frame{top: rule{"┌", "─", "┬", "┐"}, middle: rule{"├", "─", "┼", "┤"}, bottom: rule{"└", "─", "┴", "┘"}, bar: "│"}
	tableFrame    = frame{top: asciiRule, middle: asciiRule, bottom: asciiRule, bar: "|"}
	markdownFrame = frame{middle: rule{"|", "-", "|", "|"}, bar: "|", markdown: true}
	asciiRule     = rule{"+", "-", "+", "+"}
)

// A grid draws lines of cells.
type grid struct {
	frame
	out    *output
	widths []int
	aligns []alignment
}

// widen makes room for the cells of rows.
func (g *grid) widen(rows ...[]cell) {
	for _, row := range rows {
		for i, c := range row {
			g.widths[i] = max(g.widths[i], widthOf(c.text))
		}
	}
}

func (g *grid) addRule(r rule) {
	if r == (rule{}) {
		return
	}
	strokes := make([]string, len(g.widths))
	for i, width := range g.widths {
		if strokes[i] = strings.Repeat(r[1], width+2); g.markdown && g.aligns[i] == right {
			strokes[i] = strokes[i][1:] + ":"
		}
	}
	g.out.add(g.out.paint(grey, r[0]+strings.Join(strokes, r[2])+r[3]), "\n")
}

func (g *grid) addLine(cells []cell, align func(column int) alignment) {
	bar := g.out.paint(grey, g.bar)
	for i, c := range cells {
		g.out.add(bar, " ", g.out.paint(c.colour, pad(c.text, g.widths[i], align(i))), " ")
	}
	g.out.add(bar, "\n")
}

func all(a alignment) func(int) alignment { return func(int) alignment { return a } }

// print prints every row and cuts no value. One that is wider than any in the sample
// juts out.
func (f frame) print(out *output, s style, r *tablefunc.Result) error {
	g := &grid{frame: f, out: out, widths: make([]int, len(r.Columns))}
	var names []cell
	for _, c := range r.Columns {
		names, g.aligns = append(names, cell{printable(c.Name), bold}), append(g.aligns, alignmentOf(c.Type))
	}
	f.escape(names)

	first := new(sample)
	begin := func() {
		header := s.header || f.markdown // it is no table without one
		if g.widen(first.rows...); header {
			g.widen(names)
		}
		if g.addRule(f.top); header {
			g.addLine(names, all(centre))
			g.addRule(f.middle)
		}
		for _, row := range first.rows {
			g.addLine(row, all(left))
		}
		first = nil
	}
	err := streamRows(out, r, textOf, func(columns []textColumn, row int) {
		cells := cellsOf(columns, row, s.null)
		if f.escape(cells); first == nil {
			g.addLine(cells, all(left))
		} else if first.add(cells) {
			begin()
		}
	})
	if err != nil {
		return err
	}
	if first != nil {
		begin()
	}
	g.addRule(f.bottom)
	return out.flush()
}

func (f frame) escape(cells []cell) {
	if f.markdown {
		for i, c := range cells {
			cells[i].text = strings.ReplaceAll(c.text, "|", `\|`)
		}
	}
}
