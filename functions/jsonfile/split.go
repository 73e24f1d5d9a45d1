package jsonfile

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/gadwall-db/gadwall/internal/prose"
)

// The limits of one JSON document. Following a path takes a stack as deep as the document.
const (
	maxDocument = 256 << 20
	maxNesting  = 10_000
)

// A splitter cuts a stream into JSON documents, wherever its lines end. It looks at
// each byte once, and leaves the checking of a document to its caller.
type splitter struct {
	*bufio.Scanner
	name string
	// opensArrays makes the elements of an outermost array the documents.
	opensArrays bool
	// line is where the latest document or mistake begins, and lastLine how far reading has come.
	line, lastLine int
	place          arrayPlace
	afterCR        bool

	// These describe a document whose end has not yet arrived.
	seen, depth int
	inString    bool
}

type arrayPlace int

const (
	outsideArray arrayPlace = iota
	beforeElement
	afterElement
)

func newSplitter(name string, r io.Reader, opensArrays bool) *splitter {
	s := &splitter{Scanner: bufio.NewScanner(r), name: name, opensArrays: opensArrays, lastLine: 1}
	s.Buffer(make([]byte, 64<<10), maxDocument+1)
	s.Split(s.split)
	return s
}

// errorf returns an error about the latest document or mistake.
func (s *splitter) errorf(format string, args ...any) error {
	return fmt.Errorf("%s, line %d: %w", s.name, s.line, fmt.Errorf(format, args...))
}

func (s *splitter) split(data []byte, atEOF bool) (start int, document []byte, err error) {
	if s.seen == 0 {
		if start, err = s.skipGap(data); err != nil {
			return 0, nil, err
		}
	}
	data = data[start:]
	end, whole := s.findEnd(data)
	switch {
	case s.depth > maxNesting:
		return 0, nil, s.errorf("the document is nested more than %d deep", maxNesting)
	case len(data) == 0 && atEOF && s.place != outsideArray:
		return 0, nil, s.errorf("the file ends before its array does: it has been cut short")
	case !whole && len(data) >= maxDocument:
		// A bracket that is never closed takes in the rest of the file.
		if err := s.diagnose(data[:1<<20]); !errors.Is(err, errCutShort) {
			return 0, nil, err
		}
		return 0, nil, s.errorf("the document is larger than %d MiB", maxDocument>>20)
	case !whole && (!atEOF || len(data) == 0):
		return start, nil, nil
	}
	if s.seen = 0; s.place == beforeElement {
		s.place = afterElement
	}
	return start + end, data[:end], nil
}

// skipGap returns the length of what stands before the next document.
func (s *splitter) skipGap(data []byte) (int, error) {
	for i, c := range data {
		s.countLine(c)
		switch s.line = s.lastLine; {
		case c == ' ' || c == '\t' || c == '\r' || c == '\n':
		case c == '[' && s.place == outsideArray && s.opensArrays, c == ',' && s.place == afterElement:
			s.place = beforeElement
		case c == ']' && s.place != outsideArray:
			s.place = outsideArray
		case s.place == afterElement:
			return 0, s.errorf("a comma or ] must follow an element of the array")
		case c == ',' && s.place == outsideArray:
			return 0, s.errorf("a comma follows a document: remove such commas, or put [ and ] around the file; txtfilereader reads CSV")
		default:
			return i, nil
		}
	}
	return len(data), nil
}

func (s *splitter) countLine(c byte) {
	if c == '\r' || c == '\n' && !s.afterCR {
		s.lastLine++
	}
	s.afterCR = c == '\r'
}

// findEnd goes on through the document that data begins with.
func (s *splitter) findEnd(data []byte) (end int, whole bool) {
	i := s.seen
	for ; i < len(data) && s.depth <= maxNesting; i++ {
		if s.inString {
			for i < len(data) && data[i] != '"' && data[i] != '\\' && data[i] >= ' ' {
				i++
			}
			switch {
			case i == len(data):
				i--
			case data[i] == '\\':
				i++
			case data[i] != '"' || s.depth == 0: // a string that is not closed ends with its line
				s.inString = false
				return i + 1, true
			default:
				s.inString = false
			}
			continue
		}
		switch c := data[i]; c {
		case '"':
			s.inString = true
		case '{', '[':
			s.depth++
		case '}', ']', ',', ' ', '\t', '\r', '\n':
			if s.depth == 0 { // the end of a bare word or number
				return max(i, 1), true
			}
			if s.afterCR = data[i-1] == '\r'; c == '}' || c == ']' {
				s.depth--
			}
			if s.countLine(c); s.depth == 0 {
				return i + 1, true
			}
		}
	}
	s.seen = i
	return len(data), false
}

var errCutShort = errors.New("the file ends in the middle of the document that begins here: it has been cut short")

// diagnose returns why and on which line the latest document is not JSON.
func (s *splitter) diagnose(document []byte) error {
	if document[0] == '<' {
		return s.errorf("this is XML or HTML, not JSON")
	}
	// The line break tells a bare word that is wrong from one that is unfinished.
	if s.depth == 0 && !s.inString {
		document = append(bytes.Clone(document), '\n')
	}
	err := json.NewDecoder(bytes.NewReader(document)).Decode(new(json.RawMessage))
	syntax, isSyntax := errors.AsType[*json.SyntaxError](err)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return s.errorf("%w", errCutShort)
	case !isSyntax, !bytes.ContainsAny(document[:1], `{["`):
		return s.errorf("%.40q is not JSON; txtfilereader reads delimited text", bytes.TrimSpace(document))
	}
	before, first := document[:syntax.Offset-1], s.line
	if s.line += prose.LineEnds(before); s.line > first {
		return s.errorf("not valid JSON: %w, in the document that begins on line %d", err, first)
	}
	return s.errorf("not valid JSON: %w, after %q", err, before[max(0, len(before)-30):])
}
