package shell

import (
	"slices"
	"strings"
)

// everydayKeywords are not reserved, but seldom name a column, as "name" and "year" do.
var everydayKeywords = strings.Fields(`alter attach begin between by call checkpoint commit copy database delete
	detach drop exclude exists explain export filter if import insert install load macro over partition pragma
	prepare replace reset rollback schema set temp temporary truncate update use values variable view`)

// isCommon reports whether a keyword is most likely meant as one.
func isCommon(word string, reserved bool) bool {
	return reserved || slices.Contains(everydayKeywords, word)
}

// highlight colours SQL and dot commands. No colour runs past the end of a line.
func highlight(text string, keywords map[string]bool, p palette) string {
	var out strings.Builder
	for first := true; text != ""; {
		t, shade := firstToken(text), plain
		switch word := strings.ToLower(t.text); {
		case first && text[0] == '.':
			t.text, shade = firstLine(text), cyan
		case t.kind == commentToken:
			shade = grey
		case t.kind == stringToken:
			shade = yellow
		case t.kind == numberToken:
			shade = magenta
		case t.kind == wordToken && isCommon(word, keywords[word]):
			shade = green
		}
		first = t.text == ";" || first && (t.blank() || shade == cyan)
		for i, line := range strings.Split(t.text, "\n") {
			if i > 0 {
				out.WriteByte('\n')
			}
			out.WriteString(p.paint(shade, line))
		}
		text = text[len(t.text):]
	}
	return out.String()
}
