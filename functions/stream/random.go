package stream

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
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
