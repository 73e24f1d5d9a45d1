package shell

import (
	"strings"
	"unicode/utf8"
)

// A statement is one SQL statement, with its semicolon if it has one, or a dot command.
type statement struct {
	text string
	line int // where it starts, counting from 1
}

func (s statement) isCommand() bool { return s.text[0] == '.' }

// A splitter finds the statements in text that arrives in pieces of any size.
type splitter struct {
	buffer  strings.Builder
	start   int // of the next statement in buffer, or of the blanks before it
	scanned int // the tokens between start and here are whole, and none is a semicolon
	lines   int // before start
}

// feed adds text and returns the statements that it completes.
func (s *splitter) feed(text string) []statement {
	if s.start > 0 {
		rest := s.buffer.String()[s.start:]
		s.buffer.Reset()
		s.buffer.WriteString(rest)
		s.start, s.scanned = 0, s.scanned-s.start
	}
	s.buffer.WriteString(text)
	return s.scan(false)
}

// end returns what is left when the input ends: a statement without its semicolon.
func (s *splitter) end() []statement { return s.scan(true) }

func (s *splitter) scan(atEnd bool) (found []statement) {
	text := s.buffer.String()
	for !atEnd && len(text) > s.scanned && endsInPartOfRune(text) {
		text = text[:len(text)-1]
	}
	take := func(keep bool) {
		taken := text[s.start:s.scanned]
		if keep {
			found = append(found, statement{strings.ReplaceAll(taken, "\r\n", "\n"), s.lines + 1})
		}
		s.start, s.lines = s.scanned, s.lines+strings.Count(taken, "\n")
	}
	for s.scanned < len(text) {
		rest, first := text[s.scanned:], s.scanned == s.start
		t := firstToken(rest)
		switch {
		case first && rest[0] == '.':
			t.text = firstLine(rest)
		case first && rest[0] == '#': // as in #!/usr/bin/env gadwall
			t = token{kind: commentToken, text: firstLine(rest)}
		}
		if len(t.text) == len(rest) && t.text != ";" && !atEnd {
			return found // the token may go on in the next piece
		}
		s.scanned += len(t.text)
		switch {
		case first && (t.blank() || t.text == ";"):
			take(false)
		case first && rest[0] == '.', t.text == ";":
			take(true)
		}
	}
	if atEnd && s.start < s.scanned {
		take(true)
	}
	return found
}

func endsInPartOfRune(text string) bool {
	for i := len(text) - 1; i >= max(0, len(text)-utf8.UTFMax); i-- {
		if utf8.RuneStart(text[i]) {
			return !utf8.FullRuneInString(text[i:])
		}
	}
	return false
}

// complete reports whether typed text ends with a whole statement or dot command.
func complete(text string) bool {
	var s splitter
	s.feed(text + "\n")
	return len(s.end()) == 0
}
