package editor

import (
	"strings"

	"github.com/gadwall-db/gadwall/internal/sqllex"
	"github.com/gadwall-db/gadwall/shell/internal/complete"
	"github.com/gadwall-db/gadwall/shell/internal/script"
	"github.com/gadwall-db/gadwall/shell/internal/tty"
)

// highlight colours SQL and dot commands. No colour runs past the end of a line.
func highlight(text string, keywords map[string]bool, p tty.Palette) string {
	var out strings.Builder
	for t := range script.Tokens(text) {
		shade := tty.Plain
		switch word := strings.ToLower(t.Text); {
		case t.Kind == sqllex.Word && word[0] == '.':
			shade = tty.Cyan
		case t.Kind == sqllex.Comment:
			shade = tty.Grey
		case t.Kind == sqllex.String:
			shade = tty.Yellow
		case t.Kind == sqllex.Number:
			shade = tty.Magenta
		case t.Kind == sqllex.Word && complete.IsCommon(word, keywords[word]):
			shade = tty.Green
		}
		for i, line := range strings.Split(t.Text, "\n") {
			if i > 0 {
				out.WriteByte('\n')
			}
			out.WriteString(p.Paint(shade, line))
		}
	}
	return out.String()
}
