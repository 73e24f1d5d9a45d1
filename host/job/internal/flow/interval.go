package flow

import (
	"cmp"
	"math"
	"math/big"
	"regexp"
	"strings"
	"time"

	"github.com/gadwall-db/gadwall/tablefunc"
)

// An interval has three parts, since months and days differ in length.
const (
	months = iota
	days
	micros
)

type intervalUnit struct {
	part int
	size int64
}

var intervalUnits = func() map[string]intervalUnit {
	units := map[string]intervalUnit{}
	for names, unit := range map[string]intervalUnit{
		"millennium millennia millenniums mil mils": {months, 12000},
		"century centuries cent c":                  {months, 1200},
		"decade decades dec decs":                   {months, 120},
		"year years yr yrs y":                       {months, 12},
		"quarter quarters":                          {months, 3},
		"month months mon mons":                     {months, 1},
		"week weeks w":                              {days, 7},
		"day days d":                                {days, 1},
		"hour hours hr hrs h":                       {micros, time.Hour.Microseconds()},
		"minute minutes min mins m":                 {micros, time.Minute.Microseconds()},
		"second seconds sec secs s":                 {micros, time.Second.Microseconds()},
		"millisecond milliseconds msecond mseconds msec msecs ms": {micros, 1000},
		"microsecond microseconds usecond useconds usec usecs us": {micros, 1},
	} {
		for name := range strings.FieldsSeq(names) {
			units[name] = unit
		}
	}
	return units
}()

// intervalTerm is a clock such as -10:30:00.5, a number with its unit, or seconds at the end.
var intervalTerm = regexp.MustCompile(`^\s*(?:([+-]?)(\d+):([0-5]?\d)(?::([0-5]?\d(?:\.\d+)?))?(?:\s|$)|([+-]?\d*\.?\d+)\s*([a-z]+|$))`)

// setInterval reads text such as "1 year 2.5 days 10:30:00 ago". DuckDB's cast would round
// 1.55 years to whole months, and pass over whatever follows a clock.
func setInterval(out *tablefunc.Vector, row int, text []byte) error {
	rest, ago := strings.CutSuffix(strings.ToLower(strings.Trim(string(text), "@ \t")), " ago")
	var parts [3]big.Rat
	for ok := false; !ok || rest != ""; {
		m := intervalTerm.FindStringSubmatch(rest)
		if ok = m != nil; !ok {
			return ErrUnfit
		}
		amounts := map[string]string{cmp.Or(m[6], "s"): m[5]}
		if m[2] != "" {
			amounts = map[string]string{"h": m[1] + m[2], "m": m[1] + m[3], "s": m[1] + cmp.Or(m[4], "0")}
		}
		for name, digits := range amounts {
			unit, known := intervalUnits[name]
			amount, isNumber := ParseDecimal(digits)
			if !known || !isNumber {
				return ErrUnfit
			}
			if ago {
				unit.size = -unit.size
			}
			parts[unit.part].Add(&parts[unit.part], new(big.Rat).Mul(Rat(amount), big.NewRat(unit.size, 1)))
		}
		rest = rest[len(m[0]):]
	}
	// As in DuckDB and PostgreSQL, a fraction of a month is of 30 days, and one of a day of 24 hours.
	var whole [3]int64
	for i, next := range []int64{30, (24 * time.Hour).Microseconds(), 0} {
		quotient, remainder := new(big.Int).QuoRem(parts[i].Num(), parts[i].Denom(), new(big.Int))
		if whole[i] = quotient.Int64(); !quotient.IsInt64() || i == micros && remainder.Sign() != 0 {
			return ErrUnfit
		}
		if i < micros {
			parts[i+1].Add(&parts[i+1], new(big.Rat).SetFrac(remainder.Mul(remainder, big.NewInt(next)), parts[i].Denom()))
		}
	}
	if min(whole[months], whole[days]) < math.MinInt32 || max(whole[months], whole[days]) > math.MaxInt32 {
		return ErrUnfit
	}
	return out.SetInterval(row, int32(whole[months]), int32(whole[days]), whole[micros])
}
