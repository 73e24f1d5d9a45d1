package tty

import (
	"strings"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// Width returns the terminal cells that printable text takes.
func Width(text string) int {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return uniseg.StringWidth(text)
		}
	}
	return len(text)
}

// Fitting returns the longest start of text that takes at most width cells.
func Fitting(text string, width int) string {
	for rest, state := text, -1; rest != ""; {
		_, next, cells, nextState := uniseg.FirstGraphemeClusterInString(rest, state)
		if width -= cells; width < 0 {
			return text[:len(text)-len(rest)]
		}
		rest, state = next, nextState
	}
	return text
}

// Clip returns text, ending in an ellipsis if it had to be cut to width.
func Clip(text string, width int) string {
	if len(Fitting(text, width)) == len(text) {
		return text
	}
	return Fitting(text, width-1) + "…"
}

// An Alignment is the place of a text in a wider column.
type Alignment int

// The alignments.
const (
	Left Alignment = iota
	Centre
	Right
)

// Pad fills text up to width with spaces.
func Pad(text string, width int, align Alignment) string {
	spare := max(0, width-Width(text))
	before := spare * int(align) / 2
	return strings.Repeat(" ", before) + text + strings.Repeat(" ", spare-before)
}

// Fill breaks text after spaces where it can. What is left for the last line may not fit.
func Fill(text string, width, height int) (lines []string) {
	for len(lines) < height-1 {
		line := Fitting(text, width)
		if line == text || line == "" {
			break
		}
		if space := strings.LastIndexByte(line, ' '); space > len(line)/2 {
			line = line[:space+1]
		}
		lines, text = append(lines, line), text[len(line):]
	}
	return append(lines, text)
}

// InColumns lays names out in rows that are narrower than width, each as paint has it.
func InColumns(names []string, width int, paint func(i int, name string) string) (rows []string, perRow int) {
	const gutter = 2
	widest := 0
	for _, name := range names {
		widest = max(widest, min(Width(Printable(name)), width-gutter-1))
	}
	perRow = max(1, (width-1)/(widest+gutter))
	for i, name := range names {
		if i%perRow == 0 {
			rows = append(rows, "")
		}
		name = Clip(Printable(name), widest)
		if rows[len(rows)-1] += paint(i, name); (i+1)%perRow > 0 && i+1 < len(names) {
			rows[len(rows)-1] += strings.Repeat(" ", max(0, widest-Width(name))+gutter)
		}
	}
	return rows, perRow
}
