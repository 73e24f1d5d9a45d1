package render

import (
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/shell/internal/tty"
	"github.com/gadwall-db/gadwall/tablefunc"
)

func alignmentOf(t tablefunc.Type) tty.Alignment {
	if tablefunc.IsNumber(t) {
		return tty.Right
	}
	return tty.Left
}

// A cell is a printable value.
type cell struct {
	text   string
	colour tty.Colour
}

// cellsOf returns one row of a batch.
func cellsOf(columns []textColumn, row int, null string) []cell {
	cells := make([]cell, len(columns))
	for i, c := range columns {
		if c.IsNull(row) {
			cells[i] = cell{tty.Printable(null), tty.Grey}
		} else {
			cells[i].text = tty.Printable(string(c.appendTo(nil, row)))
		}
	}
	return cells
}

// streamCells calls begin with the first rows of r, from which the widths of its columns
// are taken, and then add with every row. The first are bounded, so that later ones stream.
func streamCells(out *Output, r *tablefunc.Result, null string, begin func(first [][]cell), add func([]cell)) error {
	const maxRows, maxBytes, cellBytes = 5000, 8 << 20, 32
	var first [][]cell
	size, begun := 0, false
	release := func() {
		begin(first)
		for _, cells := range first {
			add(cells)
		}
		first, begun = nil, true
	}
	err := streamRows(out, r, textOf, func(columns []textColumn, row int) {
		cells := cellsOf(columns, row, null)
		if begun {
			add(cells)
			return
		}
		for _, c := range cells {
			size += cellBytes + len(c.text)
		}
		if first = append(first, cells); len(first) >= maxRows || size >= maxBytes {
			release()
		}
	})
	if err == nil && !begun {
		release()
	}
	return err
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
	out    *Output
	widths []int
	aligns []tty.Alignment
}

// widen makes room for the cells of rows.
func (g *grid) widen(rows ...[]cell) {
	for _, row := range rows {
		for i, c := range row {
			g.widths[i] = max(g.widths[i], tty.Width(c.text))
		}
	}
}

func (g *grid) addRule(r rule) {
	if r == (rule{}) {
		return
	}
	strokes := make([]string, len(g.widths))
	for i, width := range g.widths {
		if strokes[i] = strings.Repeat(r[1], width+2); g.markdown && g.aligns[i] == tty.Right {
			strokes[i] = strokes[i][1:] + ":"
		}
	}
	g.out.add(g.out.palette.Paint(tty.Grey, r[0]+strings.Join(strokes, r[2])+r[3]), "\n")
}

func (g *grid) addLine(cells []cell, align func(column int) tty.Alignment) {
	bar := g.out.palette.Paint(tty.Grey, g.bar)
	for i, c := range cells {
		g.out.add(bar, " ", g.out.palette.Paint(c.colour, tty.Pad(c.text, g.widths[i], align(i))), " ")
	}
	g.out.add(bar, "\n")
}

func all(a tty.Alignment) func(int) tty.Alignment { return func(int) tty.Alignment { return a } }

// print prints every row and cuts no value. One that is wider than any in the sample
// juts out.
func (f frame) print(out *Output, s Style, r *tablefunc.Result) error {
	g := &grid{frame: f, out: out, widths: make([]int, len(r.Columns))}
	var names []cell
	for _, c := range r.Columns {
		names, g.aligns = append(names, cell{tty.Printable(c.Name), tty.Bold}), append(g.aligns, alignmentOf(c.Type))
	}
	begin := func(first [][]cell) {
		for _, row := range first {
			g.widen(f.escaped(row))
		}
		header := s.Header || f.markdown // it is no table without one
		if header {
			g.widen(f.escaped(names))
		}
		if g.addRule(f.top); header {
			g.addLine(f.escaped(names), all(tty.Centre))
			g.addRule(f.middle)
		}
	}
	if err := streamCells(out, r, s.Null, begin, func(row []cell) { g.addLine(f.escaped(row), all(tty.Left)) }); err != nil {
		return err
	}
	g.addRule(f.bottom)
	return out.flush()
}

func (f frame) escaped(row []cell) []cell {
	if !f.markdown {
		return row
	}
	return each.Map(row, func(c cell) cell { return cell{strings.ReplaceAll(c.text, "|", `\|`), c.colour} })
}
