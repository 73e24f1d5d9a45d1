package shell

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/tablefunc"
)

// A duckbox is the default way to print: a box with a row of types, which leaves out
// the middle rows of a long result and the middle columns of a wide one.
type duckbox struct {
	grid
	style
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

func printDuckbox(out *output, s style, r *tablefunc.Result) error {
	b := &duckbox{grid: grid{frame: boxFrame, out: out}, style: s, columns: r.Columns}
	b.maxWidth = cmp.Or(s.maxWidth, terminalWidth(out.w))
	if s.maxRows < 0 {
		return b.printAll(r)
	}
	// The dots take three lines, so they never stand for fewer rows than that.
	const dots = 3
	head, tail, total, err := ends(r, (s.maxRows+1)/2, s.maxRows/2+dots, s.null)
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
	for batch, err := range r.Batches {
		if err != nil {
			return nil, nil, 0, err
		}
		n := batch.Len()
		inHead := min(n, headRows-len(head))
		if err := cmp.Or(add(&head, batch, 0, inHead), add(&tail, batch, max(inHead, n-tailRows), n)); err != nil {
			return nil, nil, 0, err
		}
		tail, total = tail[max(0, len(tail)-tailRows):], total+n
	}
	return head, tail, total, nil
}

// printAll streams every row, and wraps what does not fit.
func (b *duckbox) printAll(r *tablefunc.Result) error {
	const anyHeight = 1 << 30
	first, total := new(sample), 0
	begin := func() {
		b.begin(first.rows)
		b.addRows(first.rows, anyHeight)
		first = nil
	}
	err := streamRows(b.out, r, textOf, func(columns []textColumn, row int) {
		total++
		if cells := cellsOf(columns, row, b.null); first == nil {
			b.addRows([][]cell{cells}, anyHeight)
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
	return b.end(total, total)
}

// begin lays the box out for rows, and adds its top.
func (b *duckbox) begin(rows [][]cell) {
	var names, types []cell
	for _, c := range b.columns {
		names, types = append(names, cell{printable(c.Name), bold}), append(types, cell{printable(typeLabel(c.Type)), grey})
	}
	b.widths = make([]int, len(b.columns))
	if b.widen(rows...); b.header {
		b.widen(names, types)
	}
	b.shown, b.widths = fitColumns(b.widths, b.maxWidth)
	for _, i := range b.shown {
		if b.aligns = append(b.aligns, left); i != gap {
			b.aligns[len(b.aligns)-1] = alignmentOf(b.columns[i].Type)
		}
	}
	if b.addRule(b.top); !b.header {
		return
	}
	for _, row := range [][]cell{names, types} {
		line := b.pick(row)
		for i := range line {
			line[i].text = clip(line[i].text, b.widths[i])
		}
		b.addLine(line, all(centre))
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
		if line[i] = (cell{"…", grey}); column != gap {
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
		lines, fits := wrap(c.text, b.widths[i], height, nested)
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
	for _, height := range []int{b.maxRows, b.maxRows / max(1, len(rows))} {
		lines, useful := 0, height > 1
		for i := 0; i < len(rows) && useful; i++ {
			block, whole := b.block(rows[i], height)
			lines += len(block)
			useful = lines <= b.maxRows && (whole || len(rows) <= few)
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
			b.addLine(line, func(i int) alignment { return b.aligns[i] })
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
			width = min(width, widthOf(b.pick(row)[i].text))
		}
		if dots[i] = (cell{pad("·", width, centre), grey}); b.aligns[i] == right {
			dots[i].text = "·" + strings.Repeat(" ", max(0, width-1)/2)
		}
	}
	for range lines {
		b.addLine(dots, func(i int) alignment { return b.aligns[i] })
	}
}

// end closes the box, and counts the rows where they cannot be counted at a glance.
func (b *duckbox) end(total, shown int) error {
	b.addRule(b.bottom)
	count := func(n int, noun string, shown int) string {
		if n != 1 {
			noun += "s"
		}
		if shown < n {
			return fmt.Sprintf("%d %s (%d shown)", n, noun, shown)
		}
		return fmt.Sprintf("%d %s", n, noun)
	}
	columns := len(slices.DeleteFunc(slices.Clone(b.shown), func(i int) bool { return i == gap }))
	if hidden := b.cut || columns < len(b.columns); total == 0 || total >= 10 || shown < total || hidden {
		footer := "  " + count(total, "row", shown)
		if len(b.columns) > 1 {
			footer += "  " + count(len(b.columns), "column", columns)
		}
		if hint := "  .mode line shows all"; hidden && widthOf(footer+hint) <= b.maxWidth {
			footer += hint
		}
		b.out.add(b.out.paint(grey, footer), "\n")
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
	for _, t := range tokens(t.String()) {
		if name := unquote(t.text); t.kind == nameToken && isPlainName(name) {
			t.text = name
		} else if t.kind == wordToken {
			t.text = strings.ToLower(t.text)
		}
		label.WriteString(t.text)
	}
	return strings.ReplaceAll(label.String(), `"" `, "") // fields without names
}
