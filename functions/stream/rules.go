package stream

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/gadwall-db/gadwall/tablefunc"
)

// maxLength bounds random text, of which a thread holds 2048 values at once.
const maxLength = 1 << 16

var errBackward = errors.New("min is greater than max")

func (c column) random(text string) (generator, error) {
	parts, err := arguments(text, "min,max[,scale]", 2, "0")
	if err != nil {
		return nil, err
	}
	switch c.typ {
	case tablefunc.Double:
		return randomDouble(parts)
	case tablefunc.Timestamp:
		return c.randomDate(parts)
	}
	low, lowErr := integer(parts[0])
	high, highErr := integer(parts[1])
	switch err := cmp.Or(lowErr, highErr); {
	case err != nil:
		return nil, err
	case c.typ == tablefunc.Boolean:
		if low < 0 || high < 0 || low+high <= 0 {
			return nil, errors.New("the odds of false to true must not be negative, or both 0")
		}
		return func(at cell) error { return at.out.SetBool(at.row, at.random.Int64N(low+high) >= low) }, nil
	case low > high:
		return nil, errBackward
	case c.typ == tablefunc.BigInt:
		return func(at cell) error { return at.out.SetInt(at.row, between(at.random, low, high)) }, nil
	case low < 0 || high > maxLength:
		return nil, fmt.Errorf("a length must be from 0 to %d", maxLength)
	}
	return func(at cell) error {
		const alphabet = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
		text := make([]byte, between(at.random, low, high))
		for i := range text {
			text[i] = alphabet[at.random.IntN(len(alphabet))]
		}
		return at.out.SetText(at.row, text)
	}, nil
}

// between returns a number from low to high, both included.
func between(random *rand.Rand, low, high int64) int64 {
	if span := uint64(high-low) + 1; span != 0 {
		return low + int64(random.Uint64N(span))
	}
	return int64(random.Uint64())
}

func randomDouble(parts []string) (generator, error) {
	low, lowErr := number(parts[0])
	high, highErr := number(parts[1])
	scale, scaleErr := integer(parts[2])
	switch err := cmp.Or(lowErr, highErr, scaleErr); {
	case err != nil:
		return nil, err
	case low > high:
		return nil, errBackward
	case math.IsNaN(high-low) || math.IsInf(high-low, 0):
		return nil, errors.New("the range must be finite")
	}
	unit := math.Pow10(int(min(scale, 22)))
	return func(at cell) error {
		x := low + at.random.Float64()*(high-low)
		if scale > 0 && math.Abs(x*unit) < 1<<53 {
			x = math.Round(x*unit) / unit
		}
		return at.out.SetFloat(at.row, min(max(x, low), high))
	}, nil
}

func (c column) randomDate(parts []string) (generator, error) {
	low, hasTime, lowErr := c.date(parts[0])
	high, _, highErr := c.date(parts[1])
	if err := cmp.Or(lowErr, highErr); err != nil {
		// Addax wants two numbers for a timestamp, and ignores them.
		if _, notNumber := integer(parts[0]); notNumber != nil || c.typeName != "timestamp" {
			return nil, err
		}
		low, high, hasTime = time.Date(2004, 1, 1, 0, 0, 0, 0, time.UTC), time.Date(2036, 1, 1, 0, 0, 0, 0, time.UTC), true
	}
	if low.After(high) {
		return nil, errBackward
	}
	step := int64(1)
	if !hasTime {
		step = secondsPerDay
	}
	steps := (high.Unix() - low.Unix()) / step
	return func(at cell) error {
		return at.out.SetTime(at.row, addSeconds(low, step*between(at.random, 0, steps)))
	}, nil
}

const secondsPerDay = 24 * 60 * 60

// A unit is the step of a counting date: so many months, or so many seconds.
type unit struct{ months, seconds int64 }

var units = map[string]unit{
	"y": {months: 12}, "year": {months: 12},
	"M": {months: 1}, "month": {months: 1},
	"w": {seconds: 7 * secondsPerDay}, "week": {seconds: 7 * secondsPerDay},
	"d": {seconds: secondsPerDay}, "day": {seconds: secondsPerDay},
	"h": {seconds: 3600}, "hour": {seconds: 3600},
	"m": {seconds: 60}, "minute": {seconds: 60},
	"s": {seconds: 1}, "second": {seconds: 1},
}

func (c column) counter(text string) (generator, error) {
	switch c.typ {
	case tablefunc.BigInt:
		return c.countLong(text)
	case tablefunc.Timestamp:
		return c.countDate(text)
	}
	return nil, errors.New("only a long, a date or a timestamp can count")
}

func (c column) countLong(text string) (generator, error) {
	parts, err := arguments(text, "start[,step]", 1, "1")
	if err != nil {
		return nil, err
	}
	start, startErr := integer(parts[0])
	step, stepErr := integer(parts[1])
	if err := cmp.Or(startErr, stepErr); err != nil {
		return nil, err
	}
	last := big.NewInt(max(c.rows-1, 0))
	if last.Mul(last, big.NewInt(step)).Add(last, big.NewInt(start)); !last.IsInt64() {
		return nil, fmt.Errorf("the count would reach %v, which takes more than 64 bits", last)
	}
	return func(at cell) error { return at.out.SetInt(at.row, start+at.number*step) }, nil
}

func (c column) countDate(text string) (generator, error) {
	parts, err := arguments(text, "start[,step[,unit]]", 1, "1", "d")
	if err != nil {
		return nil, err
	}
	start, _, startErr := c.date(parts[0])
	step, stepErr := integer(parts[1])
	if err := cmp.Or(startErr, stepErr); err != nil {
		return nil, err
	}
	word := strings.ToLower(parts[2])
	u := cmp.Or(units[parts[2]], units[word], units[strings.TrimSuffix(word, "s")])
	if u == (unit{}) || word == "ms" {
		return nil, fmt.Errorf("there is no unit %q; the choices are y, M, w, d, h, m, s and their English words", parts[2])
	}
	const maxYears = 250_000 // a TIMESTAMP ends a little later
	if years := float64(u.months)/12 + float64(u.seconds)/(365*secondsPerDay); math.Abs(float64(step))*float64(c.rows)*years > maxYears {
		return nil, fmt.Errorf("the count would span more than %d years", maxYears)
	}
	return func(at cell) error {
		n := at.number * step
		if u.months == 0 {
			return at.out.SetTime(at.row, addSeconds(start, n*u.seconds))
		}
		return at.out.SetTime(at.row, addMonths(start, n*u.months))
	}, nil
}

// addSeconds is not limited to the 292 years of a time.Duration.
func addSeconds(t time.Time, seconds int64) time.Time {
	return time.Unix(t.Unix()+seconds, int64(t.Nanosecond())).In(t.Location())
}

// addMonths stops at the end of a month that is too short for t's day.
func addMonths(t time.Time, months int64) time.Time {
	moved := t.AddDate(0, int(months), 0)
	if moved.Day() != t.Day() {
		return moved.AddDate(0, 0, -moved.Day())
	}
	return moved
}
