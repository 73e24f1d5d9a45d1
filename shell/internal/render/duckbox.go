package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/internal/sqllex"
	"github.com/gadwall-db/gadwall/shell/internal/tty"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A duckbox is the default way to print: a box with a row of types, which leaves out
// the middle rows of a long result and the middle columns of a wide one.
type duckbox struct {
	grid
	Style
	columns []tablefunc.Column
	// shown has the index of each column in the grid, or gap.
	shown []int
	// cut says that a value was shortened.
	cut bool
	// lastHeight is the number of lines of the row that was added last.
	lastHeight int
}

// gap stands for the columns that are left out.
const gap = -1

func printDuckbox(out *Output, s Style, r *tablefunc.Result) error {
	b := &duckbox{grid: grid{frame: boxFrame, out: out}, Style: s, columns: r.Columns}
	b.MaxWidth = cmp.Or(s.MaxWidth, out.Width())
	if s.MaxRows < 0 {
		return b.printAll(r)
	}
	// The dots take three lines, so they never stand for fewer rows than that.
	const dots = 3
	head, tail, total, err := ends(r, (s.MaxRows+1)/2, s.MaxRows/2+dots, s.Null)
	if err != nil {
		return err
	}
	elided := total > len(head)+len(tail)
	if elided {
		tail = tail[dots:]
	}
	rows := slices.Concat(head, tail)
	b.begin(rows)
	height := b.rowHeight(rows)
	b.addRows(head, height)
	if elided {
		b.addDots(dots, rows[max(0, len(head)-1):min(len(rows), len(head)+1)])
	}
	b.addRows(tail, height)
	return b.end(total, len(rows))
}

// ends returns the first and the last rows of r, and counts all. It spells out only the
// rows that might be among them.
func ends(r *tablefunc.Result, headRows, tailRows int, null string) (head, tail [][]cell, total int, err error) {
	add := func(rows *[][]cell, batch *tablefunc.Batch, first, end int) error {
		if first >= end {
			return nil
		}
		part, err := batch.Slice(first, end)
		if err != nil {
			return err
		}
		columns, err := convertBatch(r, part, textOf)
		for row := 0; err == nil && row < part.Len(); row++ {
			*rows = append(*rows, cellsOf(columns, row, null))
		}
		return err
	}
	err = each.Drain(r.Batches, func(batch *tablefunc.Batch) error {
		n := batch.Len()
		inHead := min(n, headRows-len(head))
		err := cmp.Or(add(&head, batch, 0, inHead), add(&tail, batch, max(inHead, n-tailRows), n))
		tail, total = tail[max(0, len(tail)-tailRows):], total+n
		return err
	})
	return head, tail, total, err
}

// printAll streams every row, and wraps what does not fit.
func (b *duckbox) printAll(r *tablefunc.Result) error {
	const anyHeight = 1 << 30
	total := 0
	err := streamCells(b.out, r, b.Null, b.begin, func(row []cell) {
		total++
		b.addRows([][]cell{row}, anyHeight)
	})
	if err != nil {
		return err
	}
	return b.end(total, total)
}

// begin lays the box out for rows, and adds its top.
func (b *duckbox) begin(rows [][]cell) {
	var names, types []cell
	for _, c := range b.columns {
		names, types = append(names, cell{tty.Printable(c.Name), tty.Bold}), append(types, cell{tty.Printable(typeLabel(c.Type)), tty.Grey})
	}
	b.widths = make([]int, len(b.columns))
	if b.widen(rows...); b.Header {
		b.widen(names, types)
	}
	b.shown, b.widths = fitColumns(b.widths, b.MaxWidth)
	for _, i := range b.shown {
		if b.aligns = append(b.aligns, tty.Left); i != gap {
			b.aligns[len(b.aligns)-1] = alignmentOf(b.columns[i].Type)
		}
	}
	if b.addRule(b.top); !b.Header {
		return
	}
	for _, row := range [][]cell{names, types} {
		line := b.pick(row)
		for i := range line {
			line[i].text = tty.Clip(line[i].text, b.widths[i])
		}
		b.addLine(line, all(tty.Centre))
	}
	if len(rows) > 0 {
		b.addRule(b.middle)
	}
}

// fitColumns chooses the columns to show within limit, and their widths. It narrows the
// widest first, and then leaves out those in the middle. A limit of 0 is none.
func fitColumns(natural []int, limit int) (shown, widths []int) {
	const narrowest, margin = 20, 3
	measure := func(widest int) (total int) {
		widths = widths[:0]
		for _, i := range shown {
			width := 1
			if i != gap {
				width = min(natural[i], widest)
			}
			widths, total = append(widths, width), total+width+margin
		}
		return total + 1
	}
	for count := len(natural); ; count-- {
		if limit > 0 {
			count = min(count, max(1, limit/margin))
		}
		shown = shown[:0]
		for i := range natural {
			if front := (count + 1) / 2; i < front || i >= len(natural)-count/2 {
				shown = append(shown, i)
			} else if i == front {
				shown = append(shown, gap)
			}
		}
		if limit <= 0 || count == 1 || measure(narrowest) <= limit {
			break
		}
	}
	widest := slices.Max(natural)
	if limit > 0 {
		widest = min(widest, limit)
	}
	for measure(widest) > limit && limit > 0 && widest > 2 {
		widest--
	}
	return shown, widths
}

// pick returns the cells of row that are shown.
func (b *duckbox) pick(row []cell) []cell {
	line := make([]cell, len(b.shown))
	for i, column := range b.shown {
		if line[i] = (cell{"…", tty.Grey}); column != gap {
			line[i] = row[column]
		}
	}
	return line
}

// block returns a row as up to height lines, and whether they hold all of it.
func (b *duckbox) block(row []cell, height int) (block [][]cell, whole bool) {
	whole = true
	for i, c := range b.pick(row) {
		nested := b.shown[i] != gap && isNested(b.columns[b.shown[i]].Type)
		lines, fits := tty.Wrap(c.text, b.widths[i], height, nested)
		whole = whole && fits
		for n, text := range lines {
			if n == len(block) {
				block = append(block, make([]cell, len(b.shown)))
			}
			block[n][i] = cell{text, c.colour}
		}
	}
	return block, whole
}

// rowHeight returns how many lines a row may take, if all are to take maxRows at most.
// Many rows are easier to read cut at one line than at several.
func (b *duckbox) rowHeight(rows [][]cell) int {
	const few = 5
	for _, height := range []int{b.MaxRows, b.MaxRows / max(1, len(rows))} {
		lines, useful := 0, height > 1
		for i := 0; i < len(rows) && useful; i++ {
			block, whole := b.block(rows[i], height)
			lines += len(block)
			useful = lines <= b.MaxRows && (whole || len(rows) <= few)
		}
		if useful {
			return height
		}
	}
	return 1
}

// addRows gives each row up to height lines, and sets a row of several off with rules.
func (b *duckbox) addRows(rows [][]cell, height int) {
	for _, row := range rows {
		block, whole := b.block(row, height)
		if b.lastHeight > 1 || b.lastHeight > 0 && len(block) > 1 {
			b.addRule(b.middle)
		}
		for _, line := range block {
			b.addLine(line, func(i int) tty.Alignment { return b.aligns[i] })
		}
		b.cut, b.lastHeight = b.cut || !whole, len(block)
	}
}

// addDots marks the rows that are left out, in the middle of the shorter neighbour.
func (b *duckbox) addDots(lines int, neighbours [][]cell) {
	dots := make([]cell, len(b.shown))
	for i := range dots {
		width := b.widths[i]
		for _, row := range neighbours {
			width = min(width, tty.Width(b.pick(row)[i].text))
		}
		if dots[i] = (cell{tty.Pad("·", width, tty.Centre), tty.Grey}); b.aligns[i] == tty.Right {
			dots[i].text = "·" + strings.Repeat(" ", max(0, width-1)/2)
		}
	}
	for range lines {
		b.addLine(dots, func(i int) tty.Alignment { return b.aligns[i] })
	}
}

// end closes the box, and counts the rows where they cannot be counted at a glance.
func (b *duckbox) end(total, shown int) error {
	b.addRule(b.bottom)
	count := func(n int, noun string, shown int) string {
		if shown < n {
			return fmt.Sprintf("%s (%d shown)", prose.Count(n, noun), shown)
		}
		return prose.Count(n, noun)
	}
	columns := len(each.Where(b.shown, func(i int) bool { return i != gap }))
	if hidden := b.cut || columns < len(b.columns); total == 0 || total >= 10 || shown < total || hidden {
		footer := "  " + count(total, "row", shown)
		if len(b.columns) > 1 {
			footer += "  " + count(len(b.columns), "column", columns)
		}
		if hint := "  .mode line shows all"; hidden && tty.Width(footer+hint) <= b.MaxWidth {
			footer += hint
		}
		b.out.add(b.out.palette.Paint(tty.Grey, footer), "\n")
	}
	return b.out.flush()
}

var shortTypeNames = map[tablefunc.Basic]string{
	tablefunc.TinyInt: "int8", tablefunc.SmallInt: "int16", tablefunc.Integer: "int32", tablefunc.BigInt: "int64", tablefunc.HugeInt: "int128",
	tablefunc.UTinyInt: "uint8", tablefunc.USmallInt: "uint16", tablefunc.UInteger: "uint32", tablefunc.UBigInt: "uint64", tablefunc.UHugeInt: "uint128",
}

// typeLabel spells a type as the duckdb command does above a column.
func typeLabel(t tablefunc.Type) string {
	switch t := t.(type) {
	case tablefunc.List:
		return typeLabel(t.Elem) + "[]"
	case tablefunc.Basic:
		if name, ok := shortTypeNames[t]; ok {
			return name
		}
	}
	var label strings.Builder
	for t := range sqllex.DuckDB.All(t.String()) {
		if t.Kind == sqllex.QuotedName && sqllex.DuckDB.IsWord(t.Value()) {
			t.Text = t.Value()
		} else if t.Kind == sqllex.Word {
			t.Text = strings.ToLower(t.Text)
		}
		label.WriteString(t.Text)
	}
	return strings.ReplaceAll(label.String(), `"" `, "") // fields without names
}
