package tty

import "strings"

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
