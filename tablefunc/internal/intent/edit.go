package intent

import (
	"regexp"
	"slices"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/gadwall-db/gadwall/internal/sqllex"
)

// An Edit puts other SQL in the place of some of a statement's tokens.
type Edit struct {
	Of  sqllex.Tokens
	SQL string
}

func (e Edit) start() int { return e.Of[0].At }
func (e Edit) end() int   { return e.Of[len(e.Of)-1].End() }

// Becomes returns the edit that puts sql in the place of p.
func (p Path) Becomes(sql string) Edit { return Edit{p.tokens, sql} }

// With returns the statement after edits, which do not overlap.
func (s Statement) With(edits ...Edit) Statement {
	if len(edits) == 0 {
		return s
	}
	slices.SortFunc(edits, func(a, b Edit) int { return a.start() - b.start() })
	var text strings.Builder
	done := 0
	for _, e := range edits {
		text.WriteString(s.Text[done:e.start()] + e.SQL)
		done = e.end()
	}
	edited := Parse(text.String() + s.Text[done:])
	edited.before, edited.edits = new(s), edits
	return edited
}

var excerpt = regexp.MustCompile(`\n\n(LINE \d+: (?:\.\.\.)?)(.*?)(\.\.\.)?\n( *)(\^+)`)

// Restore returns DuckDB's message about s as if there had been no edits, and the text
// that the user wrote.
func (s Statement) Restore(message string) (restored, written string) {
	if s.before == nil {
		return message, s.Text
	}
	old, found := s.before.Text, excerpt.FindStringSubmatch(message)
	if found != nil {
		message, _, _ = strings.Cut(message, found[0])
	}
	for _, e := range s.edits {
		message = strings.ReplaceAll(message, e.SQL, e.Of.In(old))
	}
	if found != nil && strings.Contains(s.Text, found[2]) {
		label, shown, dots := found[1], found[2], found[3]
		at, indent := strings.Index(s.Text, shown), len(found[4])-len(label)
		first, end := s.origin(at, at+len(shown))
		from, to := s.origin(at+bytesOf(shown, indent), at+bytesOf(shown, indent+len(found[5])))
		if end >= s.before.Code.At(len(s.before.Code)-1).End() { // only the edit went on
			dots = ""
		}
		message += "\n\n" + label + old[first:end] + dots + "\n" + strings.Repeat(" ", len(label)+uniseg.StringWidth(old[first:from])) +
			strings.Repeat("^", max(1, uniseg.StringWidth(old[from:max(from, to)])))
	}
	return s.before.Restore(message)
}

// origin returns where a span of s lay before its edits. It takes in each edit that it touches.
func (s Statement) origin(from, to int) (int, int) {
	for _, e := range s.edits {
		growth := len(e.SQL) - (e.end() - e.start())
		if from > e.start() {
			if from -= growth; from < e.end() {
				from = e.start()
			}
		}
		if to > e.start() {
			to = max(to-growth, e.end())
		}
	}
	return from, to
}

// bytesOf returns the length of the start of text that fills some columns of a terminal.
func bytesOf(text string, columns int) int {
	rest := text
	for width := 0; columns > 0 && rest != ""; columns -= width {
		_, rest, width, _ = uniseg.FirstGraphemeClusterInString(rest, -1)
	}
	return len(text) - len(rest)
}
