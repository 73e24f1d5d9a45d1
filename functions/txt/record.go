package txt

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

const (
	maxRecordBytes = 32 << 20
	maxFields      = 16384
	// none is the quote or escape of a syntax that has none. It equals no byte.
	none = -1
)

// A syntax says how text divides into records and fields. A record ends at LF, CRLF or
// CR. A quote is special only at the start of a field.
type syntax struct {
	delimiter     []byte
	quote, escape int
	spaces        spaceRule
}

// A spaceRule says what the spaces around a field are.
type spaceRule uint8

const (
	spacesAreText spaceRule = iota
	// spacesMayLeadQuotes lets them stand before quotes that enclose the field on its line.
	spacesMayLeadQuotes
	spacesArePadding
)

type field struct {
	text []byte
	// literal says that the text was quoted or escaped, and so is no null marker.
	literal bool
}

// A record is one line, or several if a field holds line breaks. Its fields point into
// the text that was split, and last until the next split.
type record struct {
	fields []field
	// width counts the fields, of which at most maxFields are kept.
	width int
	// quoted says that a field is in quotes; misquoted, that text follows a closing one.
	quoted, misquoted bool
	unescaped         []byte
}

// An ending is what ended a record.
type ending int

const (
	atLineBreak ending = iota
	atEndOfText
	insideQuotes
)

// split reads the record at the start of data, and returns its size with its line break.
func (s *syntax) split(data []byte, r *record) (size int, end ending) {
	r.fields, r.width, r.quoted, r.misquoted, r.unescaped = r.fields[:0], 0, false, false, r.unescaped[:0]
	for i := 0; ; i += len(s.delimiter) {
		if i < len(data) && data[i] == ' ' && s.spaces != spacesAreText {
			i = s.fieldStart(data, i)
		}
		var f field
		switch start := i; {
		case i < len(data) && int(data[i]) == s.quote:
			if f, i = s.quotedField(data, i+1, r); i < 0 {
				r.fields, r.width = append(r.fields, f), r.width+1
				return len(data), insideQuotes
			}
		case s.escape != none:
			f, i = s.escapedField(data, i, r)
		default:
			i = s.fieldEnd(data, i)
			f.text = data[start:i]
		}
		if s.spaces == spacesArePadding && !f.literal {
			f.text = bytes.TrimRight(f.text, " ")
		}
		if r.width++; r.width <= maxFields {
			r.fields = append(r.fields, f)
		}
		switch {
		case i == len(data):
			return i, atEndOfText
		case data[i] == '\n':
			return i + 1, atLineBreak
		case data[i] == '\r':
			return i + lineBreakSize(data[i:]), atLineBreak
		}
	}
}

// fieldStart passes over the spaces at i, unless they are text.
func (s *syntax) fieldStart(data []byte, i int) int {
	start := len(data) - len(bytes.TrimLeft(data[i:], " "))
	if s.spaces == spacesArePadding {
		return start
	}
	if start < len(data) && int(data[start]) == s.quote {
		var r record
		if _, end := s.quotedField(data, start+1, &r); end >= 0 && !r.misquoted && !hasLineBreak(data[start:end]) {
			return start
		}
	}
	return i
}

// fieldEnd returns the place of the next delimiter or line break.
func (s *syntax) fieldEnd(data []byte, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	first := s.delimiter[0]
	for ; ; i++ {
		// Look at eight bytes at once for the delimiter, or any byte up to CR.
		for ; i+8 <= len(data); i += 8 {
			word := binary.LittleEndian.Uint64(data[i:])
			others := word ^ ones*uint64(first)
			if found := ((others-ones)&^others | (word-ones*('\r'+1))&^word) & highs; found != 0 {
				i += bits.TrailingZeros64(found) / 8
				break
			}
		}
		if i >= len(data) {
			return len(data)
		}
		if c := data[i]; isLineBreak(c) || c == first && (len(s.delimiter) == 1 || bytes.HasPrefix(data[i:], s.delimiter)) {
			return i
		}
	}
}

// quotedField reads from after an opening quote to the field's end, or returns -1.
func (s *syntax) quotedField(data []byte, start int, r *record) (f field, end int) {
	r.quoted = true
	plain := true
	for end = start; ; end += 2 {
		if end = s.nextQuoteOrEscape(data, end); end < 0 {
			return field{data[start:], true}, -1
		}
		if int(data[end]) == s.quote && (end+1 == len(data) || int(data[end+1]) != s.quote) {
			break
		}
		plain = false
	}
	if f = (field{data[start:end], true}); !plain {
		f.text, _ = s.unescape(f.text, s.quote, r)
	}
	after := end + 1
	if end = s.fieldEnd(data, after); end > after && len(bytes.TrimLeft(data[after:end], " ")) > 0 {
		r.misquoted = true
	}
	return f, end
}

func (s *syntax) nextQuoteOrEscape(data []byte, i int) int {
	if s.escape == none {
		if n := bytes.IndexByte(data[i:], byte(s.quote)); n >= 0 {
			return i + n
		}
		return -1
	}
	for ; i < len(data); i++ {
		if c := int(data[i]); c == s.quote || c == s.escape {
			return i
		}
	}
	return -1
}

func (s *syntax) escapedField(data []byte, start int, r *record) (f field, end int) {
	plain := true
	for end = start; end < len(data); end++ {
		if c := data[end]; int(c) == s.escape && end+1 < len(data) {
			plain = false
			end += max(1, lineBreakSize(data[end+1:]))
		} else if isLineBreak(c) || c == s.delimiter[0] && bytes.HasPrefix(data[end:], s.delimiter) {
			break
		}
	}
	if f.text = data[start:end]; !plain {
		f.text, f.literal = s.unescape(f.text, none, r)
	}
	return f, end
}

// backslashed holds the escapes that MySQL and PostgreSQL write.
var backslashed = map[byte]byte{'n': '\n', 'r': '\r', 't': '\t', 'b': '\b', 'f': '\f', 'v': '\v', '0': 0}

// unescape resolves escapes, and pairs of the doubled character. An escape that
// stands before nothing special stays, so \N is still a null marker.
func (s *syntax) unescape(text []byte, doubled int, r *record) (plain []byte, changed bool) {
	start := len(r.unescaped)
	for i := 0; i < len(text); i++ {
		c := text[i]
		if i+1 < len(text) && (int(c) == doubled || int(c) == s.escape) {
			next := text[i+1]
			if int(next) == s.quote || int(next) == s.escape || next == s.delimiter[0] || isLineBreak(next) {
				c, i = next, i+1
			} else if control, ok := backslashed[next]; ok && c == '\\' {
				c, i = control, i+1
			}
		}
		r.unescaped = append(r.unescaped, c)
	}
	plain = r.unescaped[start:]
	return plain, len(plain) != len(text)
}

// wholeRecords returns the size of the records that end in data, which starts with one.
// This is the only work on a file that threads cannot share, so it splits no fields
// where it can help it.
func (s *syntax) wholeRecords(data []byte) (size int) {
	data = bytes.TrimSuffix(data, []byte("\r")) // an LF may follow
	if size = bytes.LastIndexAny(data, "\r\n") + 1; s.surelyOutsideQuotes(data[:size]) {
		return size
	}
	var r record
	for size = 0; ; {
		n, end := s.split(data[size:], &r)
		if end != atLineBreak {
			return size
		}
		size += n
	}
}

// surelyOutsideQuotes reports whether the line break that ends data ends a record.
func (s *syntax) surelyOutsideQuotes(data []byte) bool {
	switch {
	case s.escape != none && bytes.IndexByte(data, byte(s.escape)) >= 0:
		return false
	case s.quote == none:
		return true
	}
	inside, closedAt := false, -2
	for i := 0; ; i++ {
		n := bytes.IndexByte(data[i:], byte(s.quote))
		switch i += n; {
		case n < 0:
			return !inside
		case len(s.delimiter) > 1:
			return false
		case inside:
			inside, closedAt = false, i
		case i == closedAt+1 || s.endsField(data[:i]):
			inside = true
		case s.spaces != spacesAreText && s.endsField(bytes.TrimRight(data[:i], " ")):
			if inside = s.spaces == spacesArePadding; !inside {
				return false
			}
		}
	}
}

// endsField reports whether a field starts after data, where the delimiter is one byte.
func (s *syntax) endsField(data []byte) bool {
	return len(data) == 0 || data[len(data)-1] == s.delimiter[0] || isLineBreak(data[len(data)-1])
}

func hasLineBreak(text []byte) bool {
	return bytes.IndexByte(text, '\n') >= 0 || bytes.IndexByte(text, '\r') >= 0
}

func isLineBreak(c byte) bool { return c == '\n' || c == '\r' }

// lineBreakSize returns the size of the line break at the start of data, or 0.
func lineBreakSize(data []byte) int {
	switch {
	case len(data) == 0 || !isLineBreak(data[0]):
		return 0
	case len(data) > 1 && data[0] == '\r' && data[1] == '\n':
		return 2
	}
	return 1
}

func countLineBreaks(data []byte) int64 {
	n := bytes.Count(data, []byte("\n"))
	for {
		i := bytes.IndexByte(data, '\r')
		if i < 0 {
			return int64(n)
		}
		if lineBreakSize(data[i:]) == 1 {
			n++
		}
		data = data[i+1:]
	}
}

// trimBlanks removes the spaces and tabs around text.
func trimBlanks(text []byte) []byte {
	if len(text) > 0 && text[0] > ' ' && text[len(text)-1] > ' ' {
		return text
	}
	return bytes.Trim(text, " \t")
}

// filledWidth returns the number of fields up to the last that holds something.
func filledWidth(fields []field) int {
	n := len(fields)
	for n > 0 && len(trimBlanks(fields[n-1].text)) == 0 {
		n--
	}
	return n
}
