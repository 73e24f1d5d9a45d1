// Package datepattern parses and formats dates by Java's SimpleDateFormat patterns,
// such as "yyyy.MM.dd HH:mm:ss".
//
// It departs from Java where Java would change a value silently:
//
//   - Parsing is strict. 30 February does not roll over, and no text may be left.
//   - S is a fraction of a second, so ".5" is half a second and SSSSSS is microseconds.
//   - Without an a, the hours h and K mean H. Y means y.
//   - The slips yyyy-mm-dd, yyyy-MM-DD and HH:mm:SS are refused.
//
// Names are English, in any letter case.
package datepattern

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Pattern is a compiled pattern. Any number of goroutines may use it.
type Pattern struct {
	source string
	steps  []step
	fields fieldSet
	// firstYear starts the hundred years in which a two-digit year falls.
	firstYear int
}

// A step is a run of one pattern letter, or literal text.
type step struct {
	letter  byte // 0 for a literal
	count   int
	literal string
	field   field
	// A number has this many digits, and this range.
	minDigits, maxDigits int
	low, high            int
}

type field uint8

const (
	year field = iota
	month
	day
	yearDay
	weekday
	hour
	halfDayHour
	halfDay
	minute
	second
	nanosecond
	offset
	fieldCount
)

type fieldSet uint16

func (s fieldSet) has(f field) bool { return s&(1<<f) != 0 }

var fieldNames = [fieldCount]string{
	"year", "month", "day", "day of the year", "weekday", "hour", "hour", "AM or PM",
	"minute", "second", "fraction of a second", "time zone",
}

var letters = map[byte]step{
	'y': {field: year, maxDigits: 4, high: 9999},
	'M': {field: month, maxDigits: 2, low: 1, high: 12},
	'd': {field: day, maxDigits: 2, low: 1, high: 31},
	'D': {field: yearDay, maxDigits: 3, low: 1, high: 366},
	'E': {field: weekday},
	'u': {field: weekday, maxDigits: 1, low: 1, high: 7},
	'H': {field: hour, maxDigits: 2, high: 23},
	'k': {field: hour, maxDigits: 2, low: 1, high: 24},
	'h': {field: halfDayHour, maxDigits: 2, low: 1, high: 12},
	'K': {field: halfDayHour, maxDigits: 2, high: 11},
	'a': {field: halfDay},
	'm': {field: minute, maxDigits: 2, high: 59},
	's': {field: second, maxDigits: 2, high: 59},
	'S': {field: nanosecond, maxDigits: 9, high: 999_999_999},
	'Z': {field: offset},
	'X': {field: offset},
	'z': {field: offset},
}

// Compile compiles a pattern.
func Compile(pattern string) (*Pattern, error) {
	p := &Pattern{source: pattern, firstYear: time.Now().Year() - 80}
	if err := p.compile(); err != nil {
		return nil, fmt.Errorf("date pattern %q: %w", pattern, err)
	}
	return p, nil
}

// MustCompile is Compile for a pattern that is known to be right.
func MustCompile(pattern string) *Pattern {
	p, err := Compile(pattern)
	if err != nil {
		panic(err)
	}
	return p
}

func (p *Pattern) compile() error {
	if i := strings.IndexByte(p.source, '%'); i >= 0 && i+1 < len(p.source) && isLetter(p.source[i+1]) {
		return errors.New("write it as Java does, such as yyyy-MM-dd HH:mm:ss, not with %")
	}
	steps, err := split(p.source)
	if err != nil {
		return err
	}
	twelveHours := slices.ContainsFunc(steps, func(s step) bool { return s.letter == 'a' })
	for _, s := range steps {
		if s.letter != 0 {
			if s, err = resolve(s, twelveHours); err != nil {
				return err
			}
			p.fields |= 1 << s.field
		}
		p.steps = append(p.steps, s)
	}
	// Numbers that touch can be told apart only by their width.
	for i := range p.steps {
		s := &p.steps[i]
		before, after := i > 0 && p.steps[i-1].isNumber(), i+1 < len(p.steps) && p.steps[i+1].isNumber()
		if s.isNumber() && (after || before && s.count > 1) {
			width := max(s.count, s.minDigits)
			s.minDigits, s.maxDigits = width, width
		}
	}
	return p.checkSlips()
}

// split cuts a pattern into runs of letters and literals.
func split(pattern string) (steps []step, err error) {
	quoted := false
	for i := 0; i < len(pattern); i++ {
		c, last := pattern[i], len(steps)-1
		switch {
		case strings.HasPrefix(pattern[i:], "''"):
			i++
		case c == '\'':
			quoted = !quoted
			continue
		case !quoted && isLetter(c):
			count := len(pattern[i:]) - len(strings.TrimLeft(pattern[i:], string(rune(c))))
			steps = append(steps, step{letter: c, count: count})
			i += count - 1
			continue
		}
		if last < 0 || steps[last].letter != 0 {
			steps, last = append(steps, step{}), last+1
		}
		steps[last].literal += pattern[i : i+1]
	}
	if quoted {
		return nil, errors.New("a quote is not closed")
	}
	return steps, nil
}

func resolve(run step, twelveHours bool) (step, error) {
	letter := run.letter
	switch {
	case letter == 'Y':
		letter = 'y'
	case letter == 'L':
		letter = 'M'
	case (letter == 'h' || letter == 'K') && !twelveHours:
		letter = 'H'
	}
	s, ok := letters[letter]
	switch {
	case !ok:
		return s, fmt.Errorf("the letter %c is not supported; if it is plain text, write '%[1]c'", letter)
	case run.count > 9 || letter == 'X' && run.count > 3:
		return s, fmt.Errorf("too many letters %c", run.letter)
	case letter == 'M' && run.count > 2:
		s.maxDigits = 0
	}
	s.letter, s.count = letter, run.count
	if s.isNumber() {
		s.minDigits, s.maxDigits = 1, max(s.maxDigits, s.count)
	}
	if letter == 'y' {
		if s.minDigits = 4; s.count == 2 {
			s.minDigits = 2
		}
	}
	return s, nil
}

func (p *Pattern) checkSlips() error {
	has := p.fields.has
	switch {
	case p.fields == 0:
		return errors.New("it has no field; an example is yyyy-MM-dd HH:mm:ss")
	case has(year) && has(minute) && !has(month) && !has(yearDay):
		return errors.New("mm is the minute; the month is MM")
	case has(month) && has(yearDay) && !has(day):
		return errors.New("DD is the day of the year; the day of the month is dd")
	case has(minute) && has(nanosecond) && !has(second):
		return errors.New("SS is a fraction of a second; the second is ss")
	}
	return nil
}

func (s *step) isNumber() bool { return s.maxDigits > 0 }

func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }

// String returns the pattern as it was written.
func (p *Pattern) String() string { return p.source }

// HasDate reports whether the pattern has a year, a month or a day.
func (p *Pattern) HasDate() bool { return p.fields&(1<<year|1<<month|1<<day|1<<yearDay) != 0 }

// HasTime reports whether the pattern has any part of a time of day.
func (p *Pattern) HasTime() bool {
	return p.fields&(1<<hour|1<<halfDayHour|1<<minute|1<<second|1<<nanosecond) != 0
}

// HasZone reports whether the pattern has an offset from UTC.
func (p *Pattern) HasZone() bool { return p.fields.has(offset) }

// FractionDigits returns how many digits of a second's fraction the pattern writes.
func (p *Pattern) FractionDigits() (digits int) {
	for _, s := range p.steps {
		if s.letter == 'S' {
			digits = max(digits, s.count)
		}
	}
	return digits
}
