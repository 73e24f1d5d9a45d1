// Package prose words the parts of messages that every package needs.
package prose

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/xrash/smetrics"
)

// Count returns "1 row" or "2 rows". A noun whose plural is irregular is given as "is|are".
func Count[N int | int64](n N, noun string) string {
	one, many, irregular := strings.Cut(noun, "|")
	switch {
	case n == 1:
		return "1 " + one
	case irregular:
		return fmt.Sprint(n, " ", many)
	}
	return fmt.Sprint(n, " ", one, "s")
}

// Some joins the first ten of parts.
func Some(parts []string) string {
	const most = 10
	if len(parts) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(parts[:most], ", "), len(parts)-most)
	}
	return strings.Join(parts, ", ")
}

// Nearest returns the candidate closest to name, ignoring case, if it is close
// enough to be a slip of the hand.
func Nearest(name string, candidates []string) (best string, ok bool) {
	limit := max(2, len(name)/3) + 1
	for _, candidate := range candidates {
		distance := smetrics.WagnerFischer(strings.ToLower(name), strings.ToLower(candidate), 1, 1, 1)
		if distance < limit && distance < max(len(name), len(candidate)) {
			best, ok, limit = candidate, true, distance
		}
	}
	return best, ok
}

// Hint returns the end of a message about an unknown name: the near name, or
// else the choices, or nothing if there are none.
func Hint(name string, candidates []string) string {
	const shown = 20
	if best, ok := Nearest(name, candidates); ok {
		return fmt.Sprintf("; did you mean %q?", best)
	}
	switch {
	case len(candidates) == 0:
		return ""
	case len(candidates) > shown:
		return fmt.Sprintf("; there are %s and %d more", strings.Join(candidates[:shown], ", "), len(candidates)-shown)
	}
	return "; the choices are " + strings.Join(candidates, ", ")
}

// Shorten returns text, or its first bytes and an ellipsis.
func Shorten(text string, most int) string {
	if len(text) <= most {
		return text
	}
	for most > 0 && !utf8.RuneStart(text[most]) {
		most--
	}
	return text[:most] + "..."
}

// Spell writes the bytes of text that are not UTF-8 as \xAB.
func Spell(text string) string {
	var valid strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&valid, `\x%02X`, text[0])
		} else {
			valid.WriteString(text[:size])
		}
		text = text[size:]
	}
	return valid.String()
}

// LineEnds counts line ends of every kind, and a CRLF once.
func LineEnds(text []byte) int {
	n := bytes.Count(text, []byte("\n"))
	if returns := bytes.Count(text, []byte("\r")); returns > 0 { // txt_read counts all its input
		n += returns - bytes.Count(text, []byte("\r\n"))
	}
	return n
}
