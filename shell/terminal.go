package shell

import (
	"fmt"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rivo/uniseg"
	"golang.org/x/term"
)

// isTerminal reports whether a reader or writer is a terminal.
func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// terminalWidth returns the columns of a terminal, and 0 for any other stream.
func terminalWidth(stream any) int {
	if !isTerminal(stream) {
		return 0
	}
	if width, _, err := term.GetSize(int(stream.(*os.File).Fd())); err == nil && width > 0 {
		return width
	}
	return 80
}

// A colour is the parameter of an ANSI escape sequence.
type colour string

const (
	plain   colour = ""
	bold    colour = "1"
	reverse colour = "7"
	red     colour = "31"
	green   colour = "32"
	yellow  colour = "33"
	magenta colour = "35"
	cyan    colour = "36"
	grey    colour = "90"
)

// A palette is true where colours are welcome.
type palette bool

func paletteFor(stream any) palette {
	return palette(isTerminal(stream) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb")
}

func (p palette) paint(c colour, text string) string {
	if !p || c == plain || text == "" {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

// steersTerminal reports whether r would move the cursor, start an escape sequence or
// reverse the text that follows.
func steersTerminal(r rune) bool {
	return unicode.IsControl(r) || '\u2028' <= r && r <= '\u202E' || '\u2066' <= r && r <= '\u2069'
}

// printable spells out the characters of text that would steer a terminal.
func printable(text string) string {
	if !strings.ContainsFunc(text, steersTerminal) && utf8.ValidString(text) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		switch {
		case !steersTerminal(r):
			out.WriteRune(r)
		case '\a' <= r && r <= '\r':
			out.WriteString(`\` + "abtnvfr"[r-'\a':][:1])
		case r == '\x1b':
			out.WriteString(`\e`)
		case r < utf8.RuneSelf:
			fmt.Fprintf(&out, `\x%02X`, r)
		default:
			fmt.Fprintf(&out, `\u%04X`, r)
		}
	}
	return out.String()
}

// printableLines is printable for a text whose line ends are meant.
func printableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = printable(line)
	}
	return strings.Join(lines, "\n")
}

// widthOf returns the terminal cells that printable text takes.
func widthOf(text string) int {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return uniseg.StringWidth(text)
		}
	}
	return len(text)
}

// fitting returns the longest start of text that takes at most width cells.
func fitting(text string, width int) string {
	for rest, state := text, -1; rest != ""; {
		_, next, cells, nextState := uniseg.FirstGraphemeClusterInString(rest, state)
		if width -= cells; width < 0 {
			return text[:len(text)-len(rest)]
		}
		rest, state = next, nextState
	}
	return text
}

// clip returns text, ending in an ellipsis if it had to be cut to width.
func clip(text string, width int) string {
	if len(fitting(text, width)) == len(text) {
		return text
	}
	return fitting(text, width-1) + "…"
}
