package datepattern

import (
	"strconv"
	"time"
)

// Append appends what a clock in t's location shows, as the pattern spells it.
func (p *Pattern) Append(dst []byte, t time.Time) []byte {
	y, m, d := t.Date()
	h, minutes, seconds := t.Clock()
	for i := range p.steps {
		s, n := &p.steps[i], 0
		switch s.letter {
		case 0:
			dst = append(dst, s.literal...)
		case 'y':
			if n = y; s.count == 2 {
				n = (y%100 + 100) % 100
			}
		case 'M':
			if n = int(m); !s.isNumber() {
				dst = appendName(dst, monthNames[m-1], s.count)
			}
		case 'd':
			n = d
		case 'D':
			n = t.YearDay()
		case 'E':
			dst = appendName(dst, weekdayNames[(t.Weekday()+6)%7], s.count)
		case 'u':
			n = int(t.Weekday()+6)%7 + 1
		case 'H':
			n = h
		case 'k':
			n = (h+23)%24 + 1
		case 'h':
			n = (h+11)%12 + 1
		case 'K':
			n = h % 12
		case 'a':
			dst = append(dst, halfDayNames[h/12]...)
		case 'm':
			n = minutes
		case 's':
			n = seconds
		case 'S':
			n = t.Nanosecond() / powersOfTen[9-s.count]
		default:
			_, east := t.Zone()
			dst = appendOffset(dst, s, east/60)
		}
		if s.isNumber() {
			dst = appendNumber(dst, n, max(s.count, s.minDigits))
		}
	}
	return dst
}

func appendNumber(dst []byte, n, width int) []byte {
	if n < 0 {
		dst, n = append(dst, '-'), -n
	}
	if width == 2 && n < 100 {
		return append(dst, byte('0'+n/10), byte('0'+n%10))
	}
	for ; width > 1 && n < powersOfTen[width-1]; width-- {
		dst = append(dst, '0')
	}
	return strconv.AppendInt(dst, int64(n), 10)
}

func appendName(dst []byte, name string, count int) []byte {
	if count < 4 {
		name = name[:3]
	}
	return append(dst, name...)
}

func appendOffset(dst []byte, s *step, minutes int) []byte {
	switch {
	case minutes == 0 && s.letter == 'X':
		return append(dst, 'Z')
	case minutes == 0 && s.letter == 'z':
		return append(dst, "UTC"...)
	case s.letter == 'z':
		dst = append(dst, "GMT"...)
	}
	sign := byte('+')
	if minutes < 0 {
		sign, minutes = '-', -minutes
	}
	dst = appendNumber(append(dst, sign), minutes/60, 2)
	switch {
	case s.letter == 'X' && s.count == 1 && minutes%60 == 0:
		return dst
	case s.letter == 'z', s.letter == 'X' && s.count == 3:
		dst = append(dst, ':')
	}
	return appendNumber(dst, minutes%60, 2)
}
