package tablefunc

import (
	"bytes"
	"math"
	"strings"
	"time"
)

const (
	secondsPerDay = 24 * 60 * 60
	// The engine's first and last whole seconds. Its infinities lie just outside.
	minSecond, maxSecond     = -9223372022400, 9223372036853
	minSecondNS, maxSecondNS = -9223286400, 9223372035
	// maxOffset is the largest offset of a TIMETZ, in seconds.
	maxOffset = 16*60*60 - 1
)

// SetTime stores t in a column of any date or time type. TIMESTAMPTZ takes the
// instant. The other types take what a clock in t's location shows: all of it,
// except that the TIME types ignore the date.
func (v *Vector) SetTime(row int, t time.Time) error {
	_, offset := t.Zone()
	m := moment{t.Unix() + int64(offset), int64(t.Nanosecond()), int64(offset)}
	if v.isTimeOfDay() {
		m.seconds = (m.seconds%secondsPerDay + secondsPerDay) % secondsPerDay
	}
	return v.setMoment(row, m)
}

// SetMicros stores microseconds since 1970 in UTC, or for the TIME types since
// midnight, in a column of any date or time type.
func (v *Vector) SetMicros(row int, micros int64) error {
	if (v.basic == Timestamp || v.basic == TimestampTZ) && minSecond*1e6 <= micros && micros <= maxSecond*1e6 {
		store(v, row, micros)
		return nil
	}
	m := moment{seconds: micros / 1e6, nanos: micros % 1e6 * 1e3}
	if m.nanos < 0 {
		m.seconds, m.nanos = m.seconds-1, m.nanos+1e9
	}
	return v.setMoment(row, m)
}

type interval struct {
	months, days int32
	micros       int64
}

// SetInterval stores an INTERVAL.
func (v *Vector) SetInterval(row int, months, days int32, micros int64) error {
	if v.basic != Interval {
		return v.refuseKind("an interval")
	}
	store(v, row, interval{months, days, micros})
	return nil
}

func (v *Vector) isTimeOfDay() bool { return v.basic == Time || v.basic == TimeNS || v.basic == TimeTZ }

// A moment is what a clock shows, counted from 1970, and its offset from UTC.
type moment struct{ seconds, nanos, offset int64 }

// ticksPerSecond returns the resolution of a time type, or 0 for any other.
func ticksPerSecond(t Basic) int64 {
	switch t {
	case TimestampS:
		return 1
	case TimestampMS:
		return 1e3
	case Timestamp, TimestampTZ, Time, TimeTZ:
		return 1e6
	case TimestampNS, TimeNS:
		return 1e9
	}
	return 0
}

func (v *Vector) setMoment(row int, m moment) error {
	if v.basic == Date {
		days := m.seconds / secondsPerDay
		switch {
		case m.seconds%secondsPerDay != 0 || m.nanos != 0:
			return v.refuse("its time of day would be lost")
		case days <= -math.MaxInt32 || days >= math.MaxInt32:
			return v.refuse(outOfRange)
		}
		store(v, row, int32(days))
		return nil
	}
	perSecond := ticksPerSecond(v.basic)
	if perSecond == 0 {
		return v.refuseKind("a date or time")
	}
	first, last := int64(minSecond), int64(maxSecond)
	if v.zoned && v.basic != TimeTZ {
		m.seconds -= m.offset
	}
	switch v.basic {
	case TimestampNS:
		first, last = minSecondNS, maxSecondNS
	case Time, TimeNS, TimeTZ:
		if first, last = 0, secondsPerDay-1; m.nanos == 0 {
			last++ // 24:00:00 is a time
		}
	}
	if m.seconds < first || m.seconds > last || m.offset < -maxOffset || m.offset > maxOffset {
		return v.refuse(outOfRange)
	}
	if m.nanos*perSecond%1e9 != 0 {
		return v.refuse(fractionLost)
	}
	ticks := m.seconds*perSecond + m.nanos*perSecond/1e9
	if v.basic == TimeTZ {
		ticks = ticks<<24 | (maxOffset - m.offset)
	}
	store(v, row, ticks)
	return nil
}

func (v *Vector) setTimeText(row int, text []byte) error {
	m, ok := parseMoment(text, !v.isTimeOfDay())
	switch {
	case ok && m.offset != 0 && !v.zoned:
		return v.refuse("its time zone would be lost")
	case ok:
		return v.setMoment(row, m)
	case v.isTimeOfDay():
		return v.refuse("not a time such as 23:59:59")
	}
	name, negative := strings.CutPrefix(view(text), "-")
	if !strings.EqualFold(name, "infinity") {
		return v.refuse("not a date such as 2024-12-31")
	}
	infinity := int64(math.MaxInt64) >> (64 - 8*v.size)
	if negative {
		infinity = -infinity
	}
	v.storeBits(row, uint64(infinity), 0)
	return nil
}

// A timeParser consumes an ISO 8601 text, and remembers whether any step failed.
type timeParser struct {
	rest []byte
	bad  bool
}

func (p *timeParser) accept(c byte) bool {
	if len(p.rest) == 0 || p.rest[0] != c {
		return false
	}
	p.rest = p.rest[1:]
	return true
}

func (p *timeParser) expect(c byte) { p.bad = !p.accept(c) || p.bad }

func (p *timeParser) atDigit() bool { return len(p.rest) > 0 && p.rest[0]-'0' <= 9 }

func (p *timeParser) number(minDigits, maxDigits int, limit int64) (n int64) {
	digits := 0
	for ; digits < maxDigits && p.atDigit(); digits++ {
		n, p.rest = n*10+int64(p.rest[0]-'0'), p.rest[1:]
	}
	p.bad = p.bad || digits < minDigits || n > limit
	return n
}

func parseMoment(text []byte, dated bool) (m moment, ok bool) {
	p := timeParser{rest: text}
	if dated {
		m.seconds = p.date() * secondsPerDay
		if len(p.rest) == 0 {
			return m, !p.bad
		}
		if !p.accept('T') {
			p.expect(' ')
		}
	}
	clock := p.number(1, 2, 24) * 3600
	p.expect(':')
	clock += p.number(2, 2, 59) * 60
	if p.accept(':') {
		if clock += p.number(2, 2, 59); p.accept('.') {
			before := len(p.rest)
			m.nanos = p.number(1, 9, math.MaxInt64)
			m.nanos *= int64(powersOfTen[9-before+len(p.rest)])
			p.rest = bytes.TrimLeft(p.rest, "0")
		}
	}
	m.seconds += clock
	m.offset = p.offset()
	return m, !p.bad && len(p.rest) == 0 && clock*1e9+m.nanos <= secondsPerDay*1e9
}

// date returns the days since 1970.
func (p *timeParser) date() int64 {
	var bc bool
	p.rest, bc = bytes.CutSuffix(p.rest, []byte(" BC")) // as PostgreSQL writes it
	negative := p.accept('-')
	year := p.number(4, 7, math.MaxInt64)
	p.expect('-')
	month := p.number(1, 2, 12)
	p.expect('-')
	day := p.number(1, 2, 31)
	if rest, found := bytes.CutPrefix(p.rest, []byte(" (BC)")); found { // as DuckDB does
		p.rest, bc = rest, true
	}
	switch {
	case bc:
		p.bad, year = p.bad || negative || year == 0, 1-year
	case negative:
		year = -year
	}
	date := time.Date(int(year), time.Month(month), int(day), 0, 0, 0, 0, time.UTC)
	p.bad = p.bad || month == 0 || day == 0 || day > 28 && date.Day() != int(day)
	return date.Unix() / secondsPerDay
}

func (p *timeParser) offset() (seconds int64) {
	if len(p.rest) == 0 || p.accept('Z') {
		return 0
	}
	p.accept(' ')
	sign := int64(-1)
	if !p.accept('-') {
		sign = 1
		p.expect('+')
	}
	seconds = p.number(2, 2, 23) * 3600
	for _, unit := range [...]int64{60, 1} {
		if p.accept(':') || p.atDigit() {
			seconds += p.number(2, 2, 59) * unit
		}
	}
	return sign * seconds
}
