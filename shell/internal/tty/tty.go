// Package tty knows terminals: whether a stream is one, its colours, the cells that text
// takes, and how to keep users' text from steering it.
package tty

import (
	"fmt"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/gadwall-db/gadwall/internal/each"
)

// IsTerminal reports whether a reader or writer is a terminal.
func IsTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// CanDraw reports whether a stream is a terminal that takes escape sequences.
func CanDraw(stream any) bool { return IsTerminal(stream) && os.Getenv("TERM") != "dumb" }

// Columns returns the columns of a terminal, and 0 for any other stream.
func Columns(stream any) int {
	if !IsTerminal(stream) {
		return 0
	}
	if width, _, err := term.GetSize(int(stream.(*os.File).Fd())); err == nil && width > 0 {
		return width
	}
	return 80
}

// A Colour is the parameter of an ANSI escape sequence.
type Colour string

// The colours.
const (
	Plain   Colour = ""
	Bold    Colour = "1"
	Reverse Colour = "7"
	Red     Colour = "31"
	Green   Colour = "32"
	Yellow  Colour = "33"
	Magenta Colour = "35"
	Cyan    Colour = "36"
	Grey    Colour = "90"
)

// A Palette is true where colours are welcome.
type Palette bool

// PaletteFor returns the palette of a stream.
func PaletteFor(stream any) Palette {
	return Palette(CanDraw(stream) && os.Getenv("NO_COLOR") == "")
}

// Paint returns text in a colour, if colours are welcome.
func (p Palette) Paint(c Colour, text string) string {
	if !p || c == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

// Steers reports whether r would move the cursor, start an escape sequence or
// reverse the text that follows.
func Steers(r rune) bool {
	return unicode.IsControl(r) || '\u2028' <= r && r <= '\u202E' || '\u2066' <= r && r <= '\u2069'
}

// Printable spells out the characters of text that would steer a terminal.
func Printable(text string) string {
	if !strings.ContainsFunc(text, Steers) && utf8.ValidString(text) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		switch {
		case !Steers(r):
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

// PrintableLines is Printable for a text whose line ends are meant.
func PrintableLines(text string) string { return each.Join(strings.Split(text, "\n"), "\n", Printable) }
