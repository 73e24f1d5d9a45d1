// Package prose words the parts of messages that every package needs.
package prose

import (
	"fmt"
	"strings"
	"unicode/utf8"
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

// LineEnds counts line ends of every kind.
func LineEnds(text string) int {
	return strings.Count(text, "\n") + strings.Count(text, "\r") - strings.Count(text, "\r\n")
}
