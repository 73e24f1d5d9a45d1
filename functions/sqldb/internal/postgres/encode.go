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

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
)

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

func encodeBytes(dst []byte, v *rdbms.Value) ([]byte, error) {
	return append(be.AppendUint32(dst, uint32(len(v.Text))), v.Text...), nil
}

func encodeJSONB(dst []byte, v *rdbms.Value) ([]byte, error) {
	const version = 1
	return append(append(be.AppendUint32(dst, uint32(1+len(v.Text))), version), v.Text...), nil
}

func sized4(dst []byte, x uint32) []byte { return be.AppendUint64(dst, 4<<32|uint64(x)) }
func sized8(dst []byte, x uint64) []byte { return be.AppendUint64(be.AppendUint32(dst, 8), x) }

func spellBytes(dst []byte, v *rdbms.Value) ([]byte, error) {
	return hex.AppendEncode(append(dst, `\x`...), v.Text), nil
}

func encodeInteger(size int) rdbms.Encoder {
	return func(dst []byte, v *rdbms.Value) ([]byte, error) {
		return be.AppendUint64(be.AppendUint32(dst, uint32(size)), uint64(v.Int)<<(64-8*size))[:len(dst)+4+size], nil
	}
}

func encodeFloat(dst []byte, v *rdbms.Value) ([]byte, error) {
	return sized4(dst, math.Float32bits(float32(v.Float))), nil
}

func encodeDouble(dst []byte, v *rdbms.Value) ([]byte, error) {
	return sized8(dst, math.Float64bits(v.Float)), nil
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
		return sized8(dst, 0xC000<<16), nil
	case v.Odd && v.Float > 0:
		return sized8(dst, 0xD000<<16), nil
	case v.Odd:
		return sized8(dst, 0xF000<<16), nil
	case text[0] == '-':
		sign, text = 0x4000, text[1:]
	}
	whole, fraction := text, text[:0]
	if point := slices.Index(text, '.'); point >= 0 {
		whole, fraction = text[:point], text[point+1:]
	}
	before, after := (len(whole)+3)/4, (len(fraction)+3)/4
	dst = be.AppendUint32(dst, uint32(8+2*(before+after)))
	dst = be.AppendUint64(dst, uint64(before+after)<<48|uint64(before-1)<<32|sign<<16|uint64(len(fraction)))
	for n := len(whole) - 4*(before-1); len(whole) > 0; whole, n = whole[n:], 4 {
		dst = be.AppendUint16(dst, numberOf(whole[:n]))
	}
	for ; len(fraction) > 4; fraction = fraction[4:] {
		dst = be.AppendUint16(dst, numberOf(fraction[:4]))
	}
	if len(fraction) > 0 {
		dst = be.AppendUint16(dst, numberOf(fraction)*[...]uint16{1: 1000, 100, 10, 1}[len(fraction)])
	}
	return dst, nil
}

func numberOf(digits []byte) (n uint16) {
	for _, c := range digits {
		n = n*10 + uint16(c-'0')
	}
	return n
}

func spellNumeric(dst []byte, v *rdbms.Value) ([]byte, error) {
	if v.Odd {
		return strconv.AppendFloat(dst, v.Float, 'g', -1, 64), nil
	}
	return encodeText(dst, v)
}

func encodeDate(dst []byte, v *rdbms.Value) ([]byte, error) {
	days := int32((v.Time.Unix() - epochSeconds) / secondsPerDay)
	if v.Odd {
		if days = math.MaxInt32; v.Float < 0 {
			days = math.MinInt32
		}
	}
	return sized4(dst, uint32(days)), nil
}

func encodeTimestamp(dst []byte, v *rdbms.Value) ([]byte, error) {
	micros := (v.Time.Unix()-epochSeconds)*1e6 + int64(v.Time.Nanosecond()/1e3)
	if v.Odd {
		if micros = math.MaxInt64; v.Float < 0 {
			micros = math.MinInt64
		}
	}
	return sized8(dst, uint64(micros)), nil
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
	return sized8(dst, uint64(v.Int/1e3)), nil
}

func encodeZonedTime(dst []byte, v *rdbms.Value) ([]byte, error) {
	return be.AppendUint32(be.AppendUint64(be.AppendUint32(dst, 12), uint64(v.Int/1e3)), uint32(-v.Offset)), nil
}

func encodeInterval(dst []byte, v *rdbms.Value) ([]byte, error) {
	return be.AppendUint32(be.AppendUint32(be.AppendUint64(be.AppendUint32(dst, 16), uint64(v.Int)), uint32(v.Days)), uint32(v.Months)), nil
}

// spellInterval writes ISO 8601, which is read alike under every IntervalStyle.
func spellInterval(dst []byte, v *rdbms.Value) ([]byte, error) {
	return fmt.Appendf(dst, "P%dM%dDT%dH%dM%.6fS", v.Months, v.Days, v.Int/3600e6, v.Int/60e6%60, float64(v.Int%60e6)/1e6), nil
}
