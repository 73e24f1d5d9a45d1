package rdbms

import (
	"encoding/hex"
	"math"
	"strconv"
	"time"
)

// A Kind is a kind of column that is written. It says which part of a [Value] is set.
type Kind int

// The kinds.
const (
	// TextKind has Text: that of any value, or the JSON of a nested one. It also serves for a type
	// that only the server can read.
	TextKind Kind = iota
	// JSONKind has Text. Text is taken to be JSON already, and other values are made so.
	JSONKind
	BytesKind   // Text
	UUIDKind    // Text, the 16 bytes
	BooleanKind // Int, 0 or 1
	// IntegerKind has Int, which holds the bits of a uint64 where the Domain is unsigned.
	IntegerKind
	// DecimalKind has Text, such as -12.50: no exponent, and no more decimals than the Scale.
	DecimalKind
	FloatKind  // Float, of 32 bits
	DoubleKind // Float
	// The next three have Time in UTC. That of a date or a timestamp is what the clock shows.
	DateKind
	TimestampKind
	InstantKind
	// TimeKind has Int, the nanoseconds since midnight, up to 24 hours.
	TimeKind
	// ZonedTimeKind has that Int and Offset.
	ZonedTimeKind
	// IntervalKind has Months, Days and Int, the microseconds.
	IntervalKind
	// ListKind has Elements, which are lists themselves if the values have several dimensions.
	ListKind
)

// A Domain is the values that a column holds exactly. Any other is refused before it is sent.
type Domain struct {
	Kind Kind
	// Least and Most bound an integer.
	Least int64
	Most  uint64
	// Whole is the most digits of a decimal before its point. Scale is the most after it, or those
	// of a fraction of a second. Either is below 0 for a decimal that must have zeros there.
	Whole, Scale int
	// Unsigned refuses a decimal or a float below 0.
	Unsigned bool
	// NaN and Infinite allow those floats, decimals, dates and timestamps.
	NaN, Infinite bool
	// Earliest and Latest bound a date or a timestamp, unless Latest is zero.
	Earliest, Latest time.Time
	// Characters and Bytes bound text, unless they are 0.
	Characters, Bytes int
	// Padded refuses a space at the end of text, which would be lost, and NoNUL that character.
	Padded, NoNUL bool
	// DistinctKeys refuses JSON that has a key twice in one object.
	DistinctKeys bool
	// Canonical refuses text that an integer is not spelled with, such as 007.
	Canonical bool
	// Verbatim, if set, picks the VARCHAR values that are not converted, such as MySQL's 0000-00-00.
	Verbatim func(text []byte) bool
	// Elem is for a list.
	Elem *Domain
}

// ErrPadded is for text that a Padded column would change.
const ErrPadded = Unfit("the spaces at its end would be lost; trim it in the query, or make the column VARCHAR")

// Integers returns the Domain of an integer type.
func Integers(bits int, signed bool) Domain {
	if signed {
		return Domain{Kind: IntegerKind, Least: -1 << (bits - 1), Most: 1<<(bits-1) - 1}
	}
	return Domain{Kind: IntegerKind, Most: math.MaxUint64 >> (64 - bits)}
}

// A Value is one that a Domain holds.
type Value struct {
	Int   int64
	Float float64
	Text  []byte
	Time  time.Time
	// Odd says that a decimal, a date or a timestamp is NaN or infinite. Float has which.
	Odd bool
	// Verbatim says that Text has the value, whatever the Kind.
	Verbatim     bool
	Months, Days int32
	// Offset is the seconds east of UTC.
	Offset   int32
	Elements []Value
	// Null and Nested are for elements.
	Null, Nested bool
}

// Spell appends the usual text of a value: ISO 8601 with a space and, for an instant, no offset.
// A boolean is 1 or 0, and bytes are as they are. It is not for an interval, a list or an Odd value.
func (d *Domain) Spell(dst []byte, v *Value) []byte {
	switch d.Kind {
	case BooleanKind, IntegerKind:
		if d.Least == 0 {
			return strconv.AppendUint(dst, uint64(v.Int), 10)
		}
		return strconv.AppendInt(dst, v.Int, 10)
	case FloatKind:
		return strconv.AppendFloat(dst, v.Float, 'g', -1, 32)
	case DoubleKind:
		return strconv.AppendFloat(dst, v.Float, 'g', -1, 64)
	case UUIDKind:
		dst = hex.AppendEncode(dst, v.Text[:4])
		for _, part := range [...][]byte{v.Text[4:6], v.Text[6:8], v.Text[8:10], v.Text[10:]} {
			dst = hex.AppendEncode(append(dst, '-'), part)
		}
		return dst
	case DateKind:
		return appendDate(dst, v.Time)
	case TimestampKind, InstantKind:
		hour, minute, second := v.Time.Clock()
		return appendClock(append(appendDate(dst, v.Time), ' '), hour*3600+minute*60+second, v.Time.Nanosecond())
	case TimeKind, ZonedTimeKind:
		if dst = appendClock(dst, int(v.Int/1e9), int(v.Int%1e9)); d.Kind == TimeKind {
			return dst
		} else if v.Offset < 0 {
			return appendClock(append(dst, '-'), int(-v.Offset), 0)
		}
		return appendClock(append(dst, '+'), int(v.Offset), 0)
	}
	return append(dst, v.Text...)
}

func appendPair(dst []byte, n int) []byte { return append(dst, '0'+byte(n/10), '0'+byte(n%10)) }

func appendDate(dst []byte, t time.Time) []byte {
	year, month, day := t.Date()
	if year < 0 || year > 9999 {
		return t.AppendFormat(dst, time.DateOnly)
	}
	dst = appendPair(appendPair(dst, year/100), year%100)
	return appendPair(append(appendPair(append(dst, '-'), int(month)), '-'), day)
}

func appendClock(dst []byte, seconds, nanos int) []byte {
	dst = appendPair(append(appendPair(append(appendPair(dst, seconds/3600), ':'), seconds/60%60), ':'), seconds%60)
	if nanos != 0 {
		dst = append(dst, '.')
	}
	for ; nanos != 0; nanos = nanos % 1e8 * 10 {
		dst = append(dst, '0'+byte(nanos/1e8))
	}
	return dst
}
