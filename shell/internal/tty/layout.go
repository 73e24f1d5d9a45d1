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

// Wrap breaks printable text into at most height lines of width cells, and reports
// whether they hold all of it. A nested value is broken along its structure if there
// are enough lines for that.
func Wrap(text string, width, height int, nested bool) (lines []string, whole bool) {
	if len(text) <= width {
		return []string{text}, true
	}
	const roomToIndent = 16
	if nested && width >= roomToIndent && len(text)/width < height {
		for _, line := range outline(text, "", width) {
			lines = append(lines, Fill(line, width, height+1)...)
		}
		if len(lines) <= height {
			return lines, true
		}
	}
	lines = Fill(text, width, height)
	last := &lines[len(lines)-1]
	clipped := Clip(*last, width)
	whole, *last = clipped == *last, clipped
	return lines, whole
}

// outline puts the members of a struct, list, map or JSON value that does not fit on
// indented lines of their own. Short members of a list share lines.
func outline(text, indent string, width int) []string {
	fits := func(line string) bool { return Fitting(line, width) == line }
	if fits(indent+text) || len(indent) > width/2 {
		return []string{indent + text}
	}
	opening, members, closing := splitMembers(text)
	if members == nil {
		return []string{indent + text}
	}
	lines := []string{indent + opening}
	for i, member := range members {
		last := &lines[len(lines)-1]
		if i > 0 && strings.HasSuffix(opening, "[") && !strings.ContainsAny(member+members[i-1], "[{") && fits(*last+" "+member) {
			*last += " " + member
		} else {
			lines = append(lines, outline(member, indent+"  ", width)...)
		}
	}
	return append(lines, indent+closing)
}

// splitMembers cuts text at its first pair of brackets and the commas between them.
func splitMembers(text string) (opening string, members []string, closing string) {
	var quote byte
	depth, start := 0, 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quote != 0 && c == '\\':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '\'' || c == '"':
			quote = c
		case c == '[' || c == '{' || c == '(':
			if depth++; depth == 1 {
				opening, start = text[:i+1], i+1
			}
		case c == ',' && depth == 1:
			members, start = append(members, strings.TrimSpace(text[start:i+1])), i+1
		case (c == ']' || c == '}' || c == ')') && depth > 0:
			if depth--; depth == 0 {
				return opening, append(members, strings.TrimSpace(text[start:i])), text[i:]
			}
		}
	}
	return "", nil, ""
}
