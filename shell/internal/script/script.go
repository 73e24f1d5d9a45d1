// Package script cuts text into SQL statements and dot commands, as it arrives from a
// file, a pipe or the keyboard. It knows nothing of terminals or databases.
package script

import (
	"fmt"
	"iter"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/gadwall-db/gadwall/internal/sqllex"
)

// A Statement is one SQL statement, with its semicolon if it has one, or a dot command.
type Statement struct {
	Text string
	Line int // where it starts, counting from 1
}

// IsCommand reports whether it is a dot command.
func (s Statement) IsCommand() bool { return s.Text[0] == '.' }

// A Splitter finds the statements in text that arrives in pieces of any size.
type Splitter struct {
	buffer  strings.Builder
	start   int // of the next statement in buffer, or of the blanks before it
	scanned int // the tokens between start and here are whole, and none is a semicolon
	lines   int // before start
}

// Feed adds text and returns the statements that it completes.
func (s *Splitter) Feed(text string) []Statement {
	if s.start > 0 {
		rest := s.buffer.String()[s.start:]
		s.buffer.Reset()
		s.buffer.WriteString(rest)
		s.start, s.scanned = 0, s.scanned-s.start
	}
	s.buffer.WriteString(text)
	return s.scan(false)
}

// End returns what is left when the input ends: a statement without its semicolon.
func (s *Splitter) End() []Statement { return s.scan(true) }

func (s *Splitter) scan(atEnd bool) (found []Statement) {
	text := s.buffer.String()
	if !atEnd { // the rest of a character may be in the next piece
		text = strings.TrimRightFunc(text, func(r rune) bool { return r == utf8.RuneError })
	}
	take := func(keep bool) {
		taken := text[s.start:s.scanned]
		if keep {
			found = append(found, Statement{strings.ReplaceAll(taken, "\r\n", "\n"), s.lines + 1})
		}
		s.start, s.lines = s.scanned, s.lines+strings.Count(taken, "\n")
	}
	for s.scanned < len(text) {
		rest, first := text[s.scanned:], s.scanned == s.start
		t := firstToken(rest, first)
		if len(t.Text) == len(rest) && t.Text != ";" && !atEnd {
			return found // the token may go on in the next piece
		}
		s.scanned += len(t.Text)
		switch {
		case first && (t.Blank() || t.Text == ";"):
			take(false)
		case first && rest[0] == '.', t.Text == ";":
			take(true)
		}
	}
	if atEnd && s.start < s.scanned {
		take(true)
	}
	return found
}

// Tokens yields the tokens of a whole script.
func Tokens(text string) iter.Seq[sqllex.Token] {
	return func(yield func(sqllex.Token) bool) {
		for rest, between := text, true; rest != ""; {
			t := firstToken(rest, between)
			if !yield(t) {
				return
			}
			rest, between = rest[len(t.Text):], t.Is(";") || between && (t.Blank() || t.Text[0] == '.')
		}
	}
}

// firstToken returns the token that text starts with. Between statements, a line that
// starts with a dot is one word, and one that starts with # is a comment.
func firstToken(text string, between bool) sqllex.Token {
	if !between || text[0] != '.' && text[0] != '#' {
		return sqllex.DuckDB.First(text)
	}
	line := sqllex.Token{Kind: sqllex.Word, Text: text}
	if end := strings.IndexAny(text, "\r\n"); end >= 0 {
		line.Text = text[:end]
	}
	if text[0] == '#' { // as in #!/usr/bin/env gadwall
		line.Kind = sqllex.Comment
	}
	return line
}

// IsComplete reports whether typed text ends with a whole statement or dot command.
func IsComplete(text string) bool {
	var s Splitter
	s.Feed(text + "\n")
	return len(s.End()) == 0
}

// Words splits a dot command at spaces outside quotes. Double quotes take
// escapes such as \t. A semicolon at the end is SQL's habit, and is dropped.
func Words(line string) (words []string, err error) {
	for rest := strings.TrimSpace(line); rest != "" && (rest != ";" || len(words) == 1 && strings.HasPrefix(words[0], ".sep")); rest = strings.TrimSpace(rest) {
		var word string
		switch quote := rest[0]; quote {
		case '\'', '"':
			var closed bool
			if word, rest, closed = strings.Cut(rest[1:], rest[:1]); !closed {
				return nil, fmt.Errorf("a closing %c is missing", quote)
			}
			if unescaped, err := strconv.Unquote(`"` + word + `"`); quote == '"' && err == nil {
				word = unescaped
			}
		default:
			word = rest[:len(rest)-len(strings.TrimLeftFunc(rest, func(r rune) bool { return !unicode.IsSpace(r) }))]
			if rest = rest[len(word):]; rest == "" && word != ";" {
				word = strings.TrimSuffix(word, ";")
			}
			if word == `\t` { // other backslashes may be those of a Windows path
				word = "\t"
			}
		}
		words = append(words, word)
	}
	return words, nil
}

// QuoteWord quotes an argument of a dot command, if it needs that. A folder stays open.
func QuoteWord(word string) string {
	quote := "'"
	if strings.Contains(word, quote) {
		quote = `"`
	}
	switch {
	case !strings.ContainsAny(word, ` '"`):
		return word
	case strings.HasSuffix(word, "/"):
		return quote + word
	}
	return quote + word + quote
}
