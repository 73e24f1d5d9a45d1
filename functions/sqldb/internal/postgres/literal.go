package postgres

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/gadwall-db/gadwall/functions/sqldb/internal/write"
	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
)

// asText has the server read a literal, such as {1,2} or 1 day.
func (s *slot) asText() {
	s.Domain, s.check, s.binary, s.text = rdbms.Domain{Kind: rdbms.TextKind, NoNUL: true}, nil, nil, encodeText
	if s.element != nil {
		s.parts = []*slot{s.element}
	}
	if slices.ContainsFunc(s.parts, (*slot).mayBeCut) {
		s.check = s.checkLiteral
	}
}

// ofParts makes s a composite or a range.
func (s *slot) ofParts(r *table, parts []part) {
	for _, p := range parts {
		inner := r.slot(p.Type, p.Modifier)
		if s.parts = append(s.parts, inner); inner.element != nil {
			inner.asText()
		}
	}
	s.delimiter = ','
	s.asText()
}

// mayBeCut reports whether the server would round or cut the text of a value to fit. It spells
// money by its locale, which only it can read.
func (s *slot) mayBeCut() bool {
	switch s.Kind {
	case rdbms.DateKind, rdbms.TimestampKind, rdbms.InstantKind, rdbms.TimeKind, rdbms.FloatKind, rdbms.DoubleKind:
		return true
	case rdbms.IntervalKind:
		return s.modifier >= 0
	default:
		return s.modifier >= 0 || s.check != nil || s.Bytes > 0 || s.DistinctKeys
	}
}

// checkLiteral checks each part of the text of an array, a composite or a range. The server
// refuses one that is malformed.
func (s *slot) checkLiteral(v *rdbms.Value) error {
	opening, brackets := "([", "])"
	if s.element != nil {
		opening, brackets = "{", "{}"
	}
	var part rdbms.Value
	text, n, quoted, inQuotes := v.Text[bytes.IndexAny(v.Text, opening)+1:], 0, false, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case i+1 < len(text) && (c == '\\' || inQuotes && c == '"' && text[i+1] == '"'):
			i++
			part.Text = append(part.Text, text[i])
		case c == '"':
			quoted, inQuotes = true, !inQuotes
		case inQuotes || c != s.delimiter && strings.IndexByte(brackets, c) < 0:
			if inQuotes || c != ' ' || s.element == nil || !quoted && len(part.Text) > 0 {
				part.Text = append(part.Text, c)
			}
		default:
			if !quoted && s.element != nil {
				if part.Text = bytes.TrimSpace(part.Text); bytes.EqualFold(part.Text, []byte("NULL")) {
					part.Text = part.Text[:0]
				}
			}
			if err := s.parts[min(n, len(s.parts)-1)].checkPart(&part); err != nil {
				return err
			}
			part.Text, n, quoted = part.Text[:0], n+1, false
		}
	}
	return nil
}

func (s *slot) checkPart(v *rdbms.Value) error {
	if len(v.Text) == 0 || !s.mayBeCut() {
		return nil
	}
	var zone *time.Location // without which an offset is refused, that the server would ignore
	if s.Kind == rdbms.InstantKind {
		zone = time.UTC
	}
	if err := write.Parse(&s.Domain, zone, v); err != nil || s.check == nil {
		return err
	}
	return s.check(v)
}
