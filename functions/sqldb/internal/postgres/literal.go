package postgres

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/functions/sqldb/internal/write"
	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
)

// A notation is how a literal sets its parts apart.
type notation struct {
	// opening comes before the first part. Each of stops ends one, as the slot's delimiter does.
	opening, stops string
	// blank is the word that is no value. Where there is one, spaces around a part do not count.
	blank string
}

var (
	arrayNotation     = notation{opening: "{", stops: "{}", blank: "NULL"}
	compositeNotation = notation{opening: "(", stops: ")"}
	// rangeNotation serves for multiranges and the geometric types too.
	rangeNotation = notation{stops: "[](){}<>", blank: "empty"}
)

// asText has the server read a literal, such as {1,2} or [1,5).
func (s *slot) asText() {
	s.Domain, s.check, s.binary, s.text = rdbms.Domain{Kind: rdbms.TextKind, NoNUL: true}, nil, nil, encodeText
	if s.element != nil {
		s.parts, s.notation = []*slot{s.element}, arrayNotation
	}
	if slices.ContainsFunc(s.parts, (*slot).mayBeCut) {
		s.check = s.checkLiteral
	}
}

// ofParts makes s a composite, a range or a shape.
func (s *slot) ofParts(r *table, n notation, parts ...part) {
	for _, p := range parts {
		inner := r.slot(p.Type, p.Modifier)
		if s.parts = append(s.parts, inner); inner.element != nil {
			inner.asText()
		}
	}
	s.notation, s.delimiter = n, ','
	s.asText()
}

// mayBeCut reports whether the server would change the text of a value to fit, and not refuse it.
func (s *slot) mayBeCut() bool {
	switch s.Kind {
	case rdbms.BooleanKind, rdbms.IntegerKind, rdbms.UUIDKind, rdbms.BytesKind:
		return false
	case rdbms.TextKind, rdbms.JSONKind, rdbms.DecimalKind:
		return s.modifier >= 0 || s.check != nil || s.checkText != nil || s.Bytes > 0 || s.DistinctKeys
	default:
		return true
	}
}

// checkLiteral checks each part of a literal. The server refuses one that is malformed.
func (s *slot) checkLiteral(v *rdbms.Value) error {
	before, text, _ := bytes.Cut(bytes.TrimSpace(v.Text), []byte(s.opening))
	if s.element == nil && len(before) > 0 { // only an array has its bounds there
		return nil
	}
	var part rdbms.Value
	for n := 0; len(text) > 0; n++ {
		part.Text, text = s.cutPart(part.Text[:0], text)
		if err := s.parts[min(n, len(s.parts)-1)].checkPart(&part); err != nil {
			return err
		}
	}
	return nil
}

// cutPart appends the first part of text without its quotes and escapes, unless it is blank.
func (s *slot) cutPart(part, text []byte) (_, rest []byte) {
	quoted, inQuotes, trims := false, false, s.blank != ""
	for rest = text; len(rest) > 0; {
		c := rest[0]
		if rest = rest[1:]; !inQuotes && (c == s.delimiter || strings.IndexByte(s.stops, c) >= 0) {
			break
		}
		switch {
		case len(rest) > 0 && (c == '\\' || inQuotes && c == '"' && rest[0] == '"'):
			part, rest = append(part, rest[0]), rest[1:]
		case c == '"':
			quoted, inQuotes = true, !inQuotes
		case inQuotes || c != ' ' || !trims || !quoted && len(part) > 0:
			part = append(part, c)
		}
	}
	if !quoted && trims {
		if part = bytes.TrimSpace(part); bytes.EqualFold(part, []byte(s.blank)) {
			part = part[:0]
		}
	}
	return part, rest
}

func (s *slot) checkPart(v *rdbms.Value) error {
	switch {
	case len(v.Text) == 0 || !s.mayBeCut():
		return nil
	case s.checkText != nil:
		return s.checkText(v.Text)
	}
	switch err := write.Parse(&s.Domain, nil, v); {
	case errors.Is(err, write.ErrNoZone) && s.Kind == rdbms.InstantKind:
		return errors.New("a time in it has no offset, so the server's zone would decide; add one, such as +00")
	case errors.Is(err, write.ErrNoZone):
		return errors.New("a time in it has an offset, which would be lost")
	case err != nil || s.check == nil:
		return err
	}
	return s.check(v)
}
