package record

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// typedControls spells the delimiters that an SQL string cannot easily hold.
var typedControls = strings.NewReplacer(`\t`, "\t", `\x01`, "\x01", `\001`, "\x01", `\u0001`, "\x01")

var spelledControls = strings.NewReplacer("\t", `\t`, "\x01", `\x01`)

// ParseDelimiter reads a delimiter as a user types it.
func ParseDelimiter(text string) ([]byte, error) {
	if text == "" || strings.ContainsAny(text, "\r\n") || !utf8.ValidString(text) {
		return nil, fmt.Errorf("delimiter must be one or more characters other than line breaks, not %q", text)
	}
	return []byte(typedControls.Replace(text)), nil
}

// SpelledDelimiter returns the delimiter as a user would type it.
func (s *Syntax) SpelledDelimiter() string { return spelledControls.Replace(string(s.Delimiter)) }

// Clashes reports whether a delimiter holds the quote or the escape.
func (s *Syntax) Clashes(delimiter []byte) bool {
	return slices.ContainsFunc(delimiter, func(c byte) bool { return int(c) == s.Quote || int(c) == s.Escape })
}

// NullMarkers are the texts that mean NULL.
type NullMarkers struct {
	Markers []string
	// EvenQuoted lets a marker in quotes mean NULL too.
	EvenQuoted bool
}

// IsNull reports whether a field is a marker.
func (n *NullMarkers) IsNull(f *Field) bool {
	if f.Literal && !n.EvenQuoted {
		return false
	}
	for _, marker := range n.Markers {
		if string(f.Text) == marker {
			return true
		}
	}
	return false
}
