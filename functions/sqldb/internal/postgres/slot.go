package postgres

import (
	"bytes"
	"errors"
	"time"
	"unicode/utf8"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
)

// A slot is the Native of a field: how values of its type are checked and sent.
type slot struct {
	rdbms.Domain
	// oid and modifier are those of the type, or of a domain's base.
	oid      uint32
	modifier int32
	// check, if set, refuses what the Domain cannot tell.
	check func(*rdbms.Value) error
	// checkText, if set, stands in for the Domain where the value is a part of a literal.
	checkText func([]byte) error
	// binary gives a value with its size before it. It is nil for a type that only the server
	// can read, from its text.
	binary, text rdbms.Encoder
	// element is for an array. parts are those of a literal, of which the last may repeat.
	element   *slot
	parts     []*slot
	delimiter byte
	notation
}

var (
	firstDay      = time.Date(-4713, time.November, 24, 0, 0, 0, 0, time.UTC)
	lastDay       = time.Date(5874897, time.December, 31, 0, 0, 0, 0, time.UTC)
	lastTimestamp = time.Date(294276, time.December, 31, 23, 59, 59, 999999000, time.UTC)
)

func (r *table) slot(oid uint32, modifier int32) *slot {
	t := r.Types[oid]
	if t.Base != 0 {
		return r.slot(t.Base, t.Modifier)
	}
	s := &slot{Domain: rdbms.Domain{Kind: rdbms.TextKind, NoNUL: true}, oid: oid, modifier: modifier}
	s.text = func(dst []byte, v *rdbms.Value) ([]byte, error) { return s.Spell(dst, v), nil }
	if t.Element != 0 {
		s.ofArray(r.slot(t.Element, modifier), t.Element, t.Delimiter[0])
		return s
	}
	digits := 6
	if modifier >= 0 {
		digits = min(digits, int(modifier&0xFFFF))
	}
	switch oid {
	case 16:
		s.Kind, s.binary = rdbms.BooleanKind, encodeInteger(1)
	case 21:
		s.Domain, s.binary = rdbms.Integers(16, true), encodeInteger(2)
	case 23, 26: // integer, oid
		s.Domain, s.binary = rdbms.Integers(32, oid == 23), encodeInteger(4)
	case 20:
		s.Domain, s.binary = rdbms.Integers(64, true), encodeInteger(8)
	case 700:
		s.Domain, s.binary = rdbms.Domain{Kind: rdbms.FloatKind, NaN: true, Infinite: true}, encodeFloat
	case 701:
		s.Domain, s.binary = rdbms.Domain{Kind: rdbms.DoubleKind, NaN: true, Infinite: true}, encodeDouble
	case numericOID:
		s.Domain, s.binary, s.text = rdbms.Domain{Kind: rdbms.DecimalKind, Whole: 131072, Scale: 16383, NaN: true, Infinite: true}, encodeNumeric, spellNumeric
		if modifier >= 4 {
			s.Scale = int((modifier - 4) << 21 >> 21)
			s.Whole, s.Infinite = int((modifier-4)>>16)-s.Scale, false
		}
	case moneyOID:
		s.ofMoney(r)
	case 17:
		s.Domain, s.binary, s.text = rdbms.Domain{Kind: rdbms.BytesKind}, encodeBytes, spellBytes
	case 2950:
		s.Kind, s.binary = rdbms.UUIDKind, encodeBytes
	case 18: // "char"
		s.Bytes = 1
	case 19:
		s.Bytes, s.binary = longestName, encodeBytes
	case 25, 1043, bpcharOID:
		if s.Characters, s.binary = max(0, int(modifier-4)), encodeBytes; oid == bpcharOID {
			s.check = s.checkPadding
		}
	case 114:
		s.Kind, s.binary = rdbms.JSONKind, encodeBytes
	case 3802:
		s.Kind, s.DistinctKeys = rdbms.JSONKind, true
		s.binary = encodeJSONB
	case 1560, 1562:
		s.binary = withSize(encodeBits)
	case 1082:
		s.Domain, s.binary, s.text = rdbms.Domain{Kind: rdbms.DateKind, Infinite: true, Earliest: firstDay, Latest: lastDay}, encodeDate, s.spellMoment
	case 1114, 1184:
		s.Domain = rdbms.Domain{Kind: rdbms.TimestampKind, Scale: digits, Infinite: true, Earliest: firstDay, Latest: lastTimestamp}
		if s.binary, s.text = encodeTimestamp, s.spellMoment; oid == 1184 {
			s.Kind = rdbms.InstantKind
		}
	case 1083:
		s.Kind, s.Scale, s.binary = rdbms.TimeKind, digits, encodeTime
	case 1266:
		s.Kind, s.Scale, s.binary = rdbms.ZonedTimeKind, digits, encodeZonedTime
	case 1186:
		s.Kind, s.Scale, s.check, s.binary, s.text = rdbms.IntervalKind, digits, s.checkFields, encodeInterval, spellInterval
	case 600, 601, 602, 603, 604, 628, 718: // the geometric types
		s.ofParts(r, rangeNotation, part{Type: 701, Modifier: -1})
	default:
		switch {
		case t.Kind == "e":
			s.binary = encodeBytes
		case t.Kind == "c" && len(t.Parts) > 0:
			s.ofParts(r, compositeNotation, t.Parts...)
		case len(t.Parts) > 0:
			s.ofParts(r, rangeNotation, t.Parts...)
		}
	}
	return s
}

// checked returns the encoder of a format, after the slot's own check.
func (s *slot) checked(binary bool) rdbms.Encoder {
	encode := s.text
	if binary {
		encode = s.binary
	}
	if s.check == nil {
		return encode
	}
	return func(dst []byte, v *rdbms.Value) ([]byte, error) {
		if err := s.check(v); err != nil {
			return nil, err
		}
		return encode(dst, v)
	}
}

// checkPadding lets text through that is padded already, and so is stored as it is.
func (s *slot) checkPadding(v *rdbms.Value) error {
	if s.Characters > 0 && bytes.HasSuffix(v.Text, []byte(" ")) && utf8.RuneCount(v.Text) != s.Characters {
		return rdbms.ErrPadded
	}
	return nil
}

// checkFields refuses what is finer than the last field of a type such as INTERVAL DAY TO HOUR.
func (s *slot) checkFields(v *rdbms.Value) error {
	const month, day, hour, minute, second = 1 << 1, 1 << 3, 1 << 10, 1 << 11, 1 << 12
	fields, fits := s.modifier>>16, true
	switch {
	case fields&second != 0:
	case fields&minute != 0:
		fits = v.Int%60e6 == 0
	case fields&hour != 0:
		fits = v.Int%3600e6 == 0
	default:
		fits = v.Int == 0 && (fields&day != 0 || v.Days == 0 && (fields&month != 0 || v.Months%12 == 0))
	}
	if !fits {
		return errors.New("its smaller units would be lost; cut it in the query, as by date_trunc, or widen the column")
	}
	return nil
}
