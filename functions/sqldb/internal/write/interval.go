package write

import (
	"errors"
	"math"
	"math/big"
	"regexp"
	"strings"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
)

var errNotAnInterval = errors.New("it is not an interval such as '1 day 02:30:00' or 'P1DT2H30M'")

// An intervalUnit is so many months, days or microseconds.
type intervalUnit struct {
	field int
	size  int64
}

const (
	months = iota
	days
	micros
)

// intervalUnits are in the singular. Those in upper case are ISO 8601's, with a T if they follow it.
var intervalUnits = func() map[string]intervalUnit {
	units := map[string]intervalUnit{}
	for names, unit := range map[string]intervalUnit{
		"year yr y Y": {months, 12}, "month mon M": {months, 1}, "week w W": {days, 7}, "day d D": {days, 1},
		"hour hr h TH": {micros, 3600e6}, "minute min m TM": {micros, 60e6}, "second sec s TS": {micros, 1e6},
		"millisecond msec ms": {micros, 1e3}, "microsecond usec us": {micros, 1},
	} {
		for name := range strings.FieldsSeq(names) {
			units[name] = unit
		}
	}
	return units
}()

var (
	amountAndUnit = regexp.MustCompile(`^ *([-+]?\d{1,20}(?:\.\d{1,20})?) *([a-z]+)`)
	isoAmount     = regexp.MustCompile(`^(T?)([-+]?\d{1,20}(?:\.\d{1,20})?)([A-Z])`)
	clockAmount   = regexp.MustCompile(`^ *([-+]?)(\d{1,20}):([0-5]\d)(?::([0-5]\d(?:\.\d{1,20})?))?$`)
)

// An intervalSum has the exact months, days and microseconds.
type intervalSum [3]big.Rat

func (s *intervalSum) add(amount, unit string) bool {
	u, known := intervalUnits[unit]
	if !known {
		u, known = intervalUnits[strings.TrimSuffix(unit, "s")]
	}
	if n, ok := new(big.Rat).SetString(amount); ok { // the seconds of a clock may be missing
		s[u.field].Add(&s[u.field], n.Mul(n, big.NewRat(u.size, 1)))
	}
	return known
}

// read takes the text as DuckDB or PostgreSQL writes it, or in ISO 8601.
func (s *intervalSum) read(text string) bool {
	if rest, iso := strings.CutPrefix(text, "P"); iso {
		for clock := ""; rest != ""; {
			m := isoAmount.FindStringSubmatch(rest)
			if m == nil {
				return false
			}
			if clock += m[1]; !s.add(m[2], clock+m[3]) {
				return false
			}
			rest = rest[len(m[0]):]
		}
		return text != "P"
	}
	for rest := strings.ToLower(text); rest != ""; {
		if m := clockAmount.FindStringSubmatch(rest); m != nil {
			return s.add(m[1]+m[2], "h") && s.add(m[1]+m[3], "m") && s.add(m[1]+m[4], "s")
		}
		m := amountAndUnit.FindStringSubmatch(rest)
		if m == nil || !s.add(m[1], m[2]) {
			return false
		}
		rest = rest[len(m[0]):]
	}
	return text != ""
}

// parseInterval turns a part of a day into hours, as DuckDB and PostgreSQL do. A part of a month has no exact length.
func parseInterval(d *rdbms.Domain, text []byte, v *rdbms.Value) error {
	var sum intervalSum
	if !sum.read(string(text)) {
		return errNotAnInterval
	}
	whole := new(big.Rat).SetInt(new(big.Int).Quo(sum[days].Num(), sum[days].Denom()))
	rest := new(big.Rat).Sub(&sum[days], whole)
	sum[micros].Add(&sum[micros], rest.Mul(rest, big.NewRat(24*3600e6, 1)))
	sum[days].Set(whole)

	var fields [3]int64
	for i := range sum {
		n := sum[i].Num()
		switch fields[i] = n.Int64(); {
		case !sum[i].IsInt():
			return errors.New("a part of a month or of a microsecond would be rounded")
		case !n.IsInt64(), i != micros && (fields[i] < math.MinInt32 || fields[i] > math.MaxInt32):
			return errRange
		}
	}
	v.Months, v.Days, v.Int = int32(fields[months]), int32(fields[days]), fields[micros]
	return checkFraction(d, v.Int%1e6*1e3)
}
