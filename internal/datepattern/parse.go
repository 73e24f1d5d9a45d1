package datepattern

import (
	"bytes"
	"errors"
	"strings"
	"sync"
	"time"
)

// Errors are made beforehand, because callers try one pattern after another.
var (
	errShape   = errors.New("it has another form")
	errTail    = errors.New("text is left over")
	errNoDay   = errors.New("there is no such day")
	errWeekday = errors.New("the weekday is not that of the date")

	errField, errConflict = fieldErrors("no valid "), fieldErrors("two values for the ")
)

func fieldErrors(prefix string) (errs [fieldCount]error) {
	for f, name := range fieldNames {
		errs[f] = errors.New(prefix + name)
	}
	return errs
}

var (
	monthNames   = strings.Fields("January February March April May June July August September October November December")
	weekdayNames = strings.Fields("Monday Tuesday Wednesday Thursday Friday Saturday Sunday")
	halfDayNames = []string{"AM", "PM"}

	powersOfTen = [...]int{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}
)

// Parse returns the time that all of text spells. It is in UTC, unless the text has an
// offset. Fields that the pattern lacks are those of 1970-01-01 00:00:00. An error is
// a short phrase that names neither the text nor the pattern.
func (p *Pattern) Parse(text []byte) (time.Time, error) {
	values := [fieldCount]int{year: 1970, month: 1, day: 1}
	var seen fieldSet
	for i := range p.steps {
		s := &p.steps[i]
		if s.letter == 0 {
			if len(text) < len(s.literal) || text[0] != s.literal[0] ||
				len(s.literal) > 1 && string(text[:len(s.literal)]) != s.literal {
				return time.Time{}, errShape
			}
			text = text[len(s.literal):]
			continue
		}
		value, size := p.read(s, text)
		switch {
		case size == 0:
			return time.Time{}, errField[s.field]
		case seen.has(s.field) && values[s.field] != value:
			return time.Time{}, errConflict[s.field]
		}
		values[s.field], seen, text = value, seen|1<<s.field, text[size:]
	}
	if len(text) > 0 {
		return time.Time{}, errTail
	}
	return p.assemble(&values)
}

// read returns the value of the field at the start of text, and its size or 0.
func (p *Pattern) read(s *step, text []byte) (value, size int) {
	if !s.isNumber() {
		switch s.field {
		case month:
			return readName(text, monthNames)
		case weekday:
			return readName(text, weekdayNames)
		case halfDay:
			return readName(text, halfDayNames)
		}
		return readOffset(text)
	}
	value, size = readDigits(text, s.maxDigits)
	if size < s.minDigits || value < s.low || value > s.high {
		return 0, 0
	}
	switch s.letter {
	case 'y':
		if size == 3 {
			return 0, 0
		}
		if size == 2 {
			value = p.firstYear + (value+100-p.firstYear%100)%100
		}
	case 'k':
		value %= 24
	case 'h':
		value %= 12
	case 'S':
		value *= powersOfTen[9-size]
	}
	return value, size
}

func readDigits(text []byte, most int) (value, size int) {
	for ; size < most && size < len(text) && text[size]-'0' <= 9; size++ {
		value = value*10 + int(text[size]-'0')
	}
	return value, size
}

// readName returns the place, from 1, of a name or its first three letters.
func readName(text []byte, names []string) (value, size int) {
	for i, name := range names {
		for _, size := range [...]int{len(name), min(3, len(name))} {
			if len(text) >= size && strings.EqualFold(string(text[:size]), name[:size]) {
				return i + 1, size
			}
		}
	}
	return 0, 0
}

// readOffset returns seconds east of UTC. Names such as CST are refused, since most
// stand for several zones.
func readOffset(text []byte) (seconds, size int) {
	switch {
	case bytes.HasPrefix(text, []byte("Z")):
		return 0, 1
	case bytes.HasPrefix(text, []byte("UTC")), bytes.HasPrefix(text, []byte("GMT")):
		size = 3
	}
	if len(text) == size || text[size] != '+' && text[size] != '-' {
		return 0, size
	}
	negative := text[size] == '-'
	hours, n := readDigits(text[size+1:], 2)
	if size += 1 + n; n == 0 || n == 1 && size == 2 || hours > 18 {
		return 0, 0
	}
	colon := 0
	if len(text) > size && text[size] == ':' {
		colon = 1
	}
	minutes, n := readDigits(text[size+colon:], 2)
	switch {
	case n == 2 && minutes < 60:
		size += colon + n
	case n > 0:
		return 0, 0
	}
	if seconds = hours*3600 + minutes*60; negative {
		seconds = -seconds
	}
	return seconds, size
}

func (p *Pattern) assemble(v *[fieldCount]int) (time.Time, error) {
	has := p.fields.has
	if has(halfDay) {
		afternoon := 12 * (v[halfDay] - 1)
		switch {
		case !has(hour):
			v[hour] = v[halfDayHour] + afternoon
		case v[hour]/12*12 != afternoon, has(halfDayHour) && v[hour]%12 != v[halfDayHour]:
			return time.Time{}, errConflict[hour]
		}
	}
	m, d := time.Month(v[month]), v[day]
	if has(yearDay) {
		m, d = time.January, v[yearDay]
	}
	t := time.Date(v[year], m, d, v[hour], v[minute], v[second], v[nanosecond], zone(v[offset]))
	switch {
	case has(yearDay) && (t.Year() != v[year] || has(month) && int(t.Month()) != v[month]):
		return time.Time{}, errNoDay
	case has(day) && (d > 28 || has(yearDay)) && t.Day() != v[day]:
		return time.Time{}, errNoDay
	case has(weekday) && has(year) && (has(day) || has(yearDay)) && int(t.Weekday()) != v[weekday]%7:
		return time.Time{}, errWeekday
	}
	return t, nil
}

// quarterHourZones saves making a Location for each value.
var quarterHourZones = sync.OnceValue(func() (zones []*time.Location) {
	for quarter := -19 * 4; quarter <= 19*4; quarter++ {
		zones = append(zones, time.FixedZone("", quarter*900))
	}
	return zones
})

func zone(seconds int) *time.Location {
	switch {
	case seconds == 0:
		return time.UTC
	case seconds%900 == 0:
		return quarterHourZones()[19*4+seconds/900]
	}
	return time.FixedZone("", seconds)
}
