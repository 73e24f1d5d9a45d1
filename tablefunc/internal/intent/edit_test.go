package intent

import (
	"fmt"
	"strings"
	"testing"
)

// Wherever DuckDB cuts its excerpt, it shows only the user's text, with the caret at the same word.
func TestRestoreKeepsTheCaretAtItsWord(t *testing.T) {
	const written = "COPY (SELECT before) TO 'q' (FORMAT txt, header after)"
	s := Parse(written)
	s = s.With(s.Copy().Target.Becomes("('/nowhere/' || 'q')"), s.Copy().Opening.Becomes("(size 1, "))
	s = s.With(Edit{s.Code[11:12], "hidden()"})
	for _, word := range []string{"before", "after"} {
		at := strings.Index(s.Text, word)
		for first := range at + 1 {
			for end := at + len(word); end <= len(s.Text); end++ {
				given := fmt.Sprintf("Error\n\nLINE 1: ...%s...\n%*s%s", s.Text[first:end], 11+at-first, "", strings.Repeat("^", len(word)))
				message, text := s.Restore(given)
				lines := strings.Split(message, "\n")
				marked := lines[2][strings.Index(lines[3], "^"):len(lines[3])]
				if text != written || marked != word || !strings.Contains(written, lines[2][11:len(lines[2])-3]) {
					t.Fatalf("%s\nbecame\n%s", given, message)
				}
			}
		}
	}
}
