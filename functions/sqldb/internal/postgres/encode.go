package postgres

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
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
	// binary is nil for a type that only the server can read, from its text.
	binary, text rdbms.Encoder
	// element is for an array. parts are those of a literal, of which the last may repeat.
	element   *slot
	parts     []*slot
	delimiter byte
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
		s.Domain, s.binary, s.text = rdbms.Domain{Kind: rdbms.BytesKind}, encodeText, spellBytes
	case 2950:
		s.Kind, s.binary = rdbms.UUIDKind, encodeText
	case 18: // "char"
		s.Bytes = 1
	case 19:
		s.Bytes, s.binary = longestName, encodeText
	case 25, 1043, bpcharOID:
		if s.Characters, s.binary = max(0, int(modifier-4)), encodeText; oid == bpcharOID {
			s.check = s.checkPadding
		}
	case 114:
		s.Kind, s.binary = rdbms.JSONKind, encodeText
	case 3802:
		s.Kind, s.DistinctKeys = rdbms.JSONKind, true
		s.binary = func(dst []byte, v *rdbms.Value) ([]byte, error) { return append(append(dst, 1), v.Text...), nil }
	case 1560, 1562:
		s.binary = encodeBits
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
	default:
		if t.Enum {
			s.binary = encodeText
		} else if len(t.Parts) > 0 {
			s.ofParts(r, t.Parts)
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

// withSize puts the size of a binary value before it.
func withSize(encode rdbms.Encoder) rdbms.Encoder {
	return func(dst []byte, v *rdbms.Value) ([]byte, error) {
		at := len(dst)
		dst, err := encode(append(dst, 0, 0, 0, 0), v)
		if err == nil {
			be.PutUint32(dst[at:], uint32(len(dst)-at-4))
		}
		return dst, err
	}
}

const binaryNull = "\xff\xff\xff\xff"

// escaped puts a backslash before some characters of a text, which it may then spell as others.
func escaped(encode rdbms.Encoder, from, to string) rdbms.Encoder {
	return func(dst []byte, v *rdbms.Value) ([]byte, error) {
		at := len(dst)
		dst, err := encode(dst, v)
		if err != nil || !bytes.ContainsAny(dst[at:], from) {
			return dst, err
		}
		plain := slices.Clone(dst[at:])
		dst = dst[:at]
		for _, c := range plain {
			if i := strings.IndexByte(from, c); i >= 0 {
				dst, c = append(dst, '\\'), to[i]
			}
			dst = append(dst, c)
		}
		return dst, nil
	}
}

func encodeText(dst []byte, v *rdbms.Value) ([]byte, error) { return append(dst, v.Text...), nil }

func spellBytes(dst []byte, v *rdbms.Value) ([]byte, error) {
	return hex.AppendEncode(append(dst, `\x`...), v.Text), nil
}

// checkPadding lets text through that is padded already, and so is stored as it is.
func (s *slot) checkPadding(v *rdbms.Value) error {
	if s.Characters > 0 && bytes.HasSuffix(v.Text, []byte(" ")) && utf8.RuneCount(v.Text) != s.Characters {
		return rdbms.ErrPadded
	}
	return nil
}

func encodeInteger(size int) rdbms.Encoder {
	return func(dst []byte, v *rdbms.Value) ([]byte, error) {
		return be.AppendUint64(dst, uint64(v.Int)<<(64-8*size))[:len(dst)+size], nil
	}
}

func encodeFloat(dst []byte, v *rdbms.Value) ([]byte, error) {
	return be.AppendUint32(dst, math.Float32bits(float32(v.Float))), nil
}

func encodeDouble(dst []byte, v *rdbms.Value) ([]byte, error) {
	return be.AppendUint64(dst, math.Float64bits(v.Float)), nil
}

func encodeBits(dst []byte, v *rdbms.Value) ([]byte, error) {
	dst = be.AppendUint32(dst, uint32(len(v.Text)))
	for i, c := range v.Text {
		if c-'0' > 1 {
			return nil, errors.New("it is not a string of 0 and 1")
		}
		if i%8 == 0 {
			dst = append(dst, 0)
		}
		dst[len(dst)-1] |= (c - '0') << (7 - i%8)
	}
	return dst, nil
}

// encodeNumeric is the reverse of decodeNumeric. The server strips the zeros at either end.
func encodeNumeric(dst []byte, v *rdbms.Value) ([]byte, error) {
	var sign uint64
	text := v.Text
	switch {
	case v.Odd && math.IsNaN(v.Float):
		return be.AppendUint64(dst, 0xC000<<16), nil
	case v.Odd && v.Float > 0:
		return be.AppendUint64(dst, 0xD000<<16), nil
	case v.Odd:
		return be.AppendUint64(dst, 0xF000<<16), nil
	case text[0] == '-':
		sign, text = 0x4000, text[1:]
	}
	whole, decimals := len(text), 0
	if point := bytes.IndexByte(text, '.'); point >= 0 {
		whole, decimals = point, len(text)-point-1
	}
	before, after := (whole+3)/4, (decimals+3)/4
	dst = be.AppendUint64(dst, uint64(before+after)<<48|uint64(before-1)<<32|sign<<16|uint64(decimals))
	digit, filled := uint16(0), 4*before-whole
	for _, c := range text {
		if c == '.' {
			continue
		}
		if digit, filled = digit*10+uint16(c-'0'), filled+1; filled == 4 {
			dst, digit, filled = be.AppendUint16(dst, digit), 0, 0
		}
	}
	if filled > 0 {
		dst = be.AppendUint16(dst, digit*[...]uint16{1: 1000, 100, 10}[filled])
	}
	return dst, nil
}

func spellNumeric(dst []byte, v *rdbms.Value) ([]byte, error) {
	if v.Odd {
		return strconv.AppendFloat(dst, v.Float, 'g', -1, 64), nil
	}
	return encodeText(dst, v)
}

func (s *slot) ofMoney(r *table) {
	s.Domain = rdbms.Domain{Kind: rdbms.DecimalKind, Whole: 19 - r.MoneyScale, Scale: r.MoneyScale}
	s.binary = func(dst []byte, v *rdbms.Value) ([]byte, error) {
		whole, fraction, _ := strings.Cut(string(v.Text), ".")
		coins, err := strconv.ParseInt(whole+fraction+strings.Repeat("0", s.Scale-len(fraction)), 10, 64)
		if err != nil {
			return nil, errors.New("it is out of range")
		}
		return be.AppendUint64(dst, uint64(coins)), nil
	}
	_, point, _ := strings.Cut(r.Money, "1")
	point, _, _ = strings.Cut(point, "5")
	s.text = func(dst []byte, v *rdbms.Value) ([]byte, error) {
		return append(dst, bytes.Replace(v.Text, []byte("."), []byte(point), 1)...), nil
	}
}

func encodeDate(dst []byte, v *rdbms.Value) ([]byte, error) {
	days := int32((v.Time.Unix() - epochSeconds) / secondsPerDay)
	if v.Odd {
		if days = math.MaxInt32; v.Float < 0 {
			days = math.MinInt32
		}
	}
	return be.AppendUint32(dst, uint32(days)), nil
}

func encodeTimestamp(dst []byte, v *rdbms.Value) ([]byte, error) {
	micros := (v.Time.Unix()-epochSeconds)*1e6 + int64(v.Time.Nanosecond()/1e3)
	if v.Odd {
		if micros = math.MaxInt64; v.Float < 0 {
			micros = math.MinInt64
		}
	}
	return be.AppendUint64(dst, uint64(micros)), nil
}

// spellMoment writes ISO 8601, which is read alike under every DateStyle.
func (s *slot) spellMoment(dst []byte, v *rdbms.Value) ([]byte, error) {
	switch {
	case v.Odd && v.Float < 0:
		return append(dst, "-infinity"...), nil
	case v.Odd:
		return append(dst, "infinity"...), nil
	}
	at, era := len(dst), ""
	if dst = s.Spell(dst, v); v.Time.Year() < 1 {
		month := at + 1 + bytes.IndexByte(dst[at+1:], '-')
		dst, era = slices.Replace(dst, at, month, fmt.Appendf(nil, "%04d", 1-v.Time.Year())...), " BC"
	}
	if s.Kind == rdbms.InstantKind {
		dst = append(dst, "+00"...)
	}
	return append(dst, era...), nil
}

func encodeTime(dst []byte, v *rdbms.Value) ([]byte, error) {
	return be.AppendUint64(dst, uint64(v.Int/1e3)), nil
}

func encodeZonedTime(dst []byte, v *rdbms.Value) ([]byte, error) {
	return be.AppendUint32(be.AppendUint64(dst, uint64(v.Int/1e3)), uint32(-v.Offset)), nil
}

func encodeInterval(dst []byte, v *rdbms.Value) ([]byte, error) {
	return be.AppendUint32(be.AppendUint32(be.AppendUint64(dst, uint64(v.Int)), uint32(v.Days)), uint32(v.Months)), nil
}

// spellInterval writes ISO 8601, which is read alike under every IntervalStyle.
func spellInterval(dst []byte, v *rdbms.Value) ([]byte, error) {
	return fmt.Appendf(dst, "P%dM%dDT%dH%dM%.6fS", v.Months, v.Days, v.Int/3600e6, v.Int/60e6%60, float64(v.Int%60e6)/1e6), nil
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
