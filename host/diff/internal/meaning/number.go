package meaning

import (
	"bytes"
	"encoding/binary"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/tablefunc"
)

// A number means its digits without zeros at either end, and a power of ten. Beside a float it
// means that float, if it is the float's exact value or its shortest spelling.

// A short number has up to shortDigits, and so is below shortLimit.
const shortDigits, shortLimit = 18, 1e18

func numberReading(own, other tablefunc.Type) Reading {
	decimal, _ := own.(tablefunc.Decimal)
	scaled := func(dst []byte, digits string) []byte {
		if tablefunc.IsInteger(own) && tablefunc.IsFloat(other) { // an id is not the float that prints like it
			return appendBesideFloat(dst, digits, bitsOf(other), false)
		}
		dst, _ = appendNumber(dst, digits+"e-"+strconv.Itoa(decimal.Scale), other)
		return dst
	}
	besideFloat := tablefunc.IsFloat(other)
	whole := func(dst []byte, x int64) []byte {
		if besideFloat || x <= -shortLimit || x >= shortLimit {
			return scaled(dst, strconv.FormatInt(x, 10))
		}
		return appendShort(dst, x, -decimal.Scale)
	}
	switch own {
	case tablefunc.Float, tablefunc.Double:
		return floatReading(own == tablefunc.Double && other == tablefunc.Float)
	case tablefunc.Boolean:
		return func(dst []byte, v *tablefunc.Values, row int) []byte {
			if v.Bool(row) {
				return whole(dst, 1)
			}
			return whole(dst, 0)
		}
	case tablefunc.TinyInt, tablefunc.SmallInt, tablefunc.Integer, tablefunc.BigInt:
		return func(dst []byte, v *tablefunc.Values, row int) []byte { return whole(dst, v.Int(row)) }
	case tablefunc.UTinyInt, tablefunc.USmallInt, tablefunc.UInteger, tablefunc.UBigInt:
		return func(dst []byte, v *tablefunc.Values, row int) []byte {
			if x := v.Uint(row); x > math.MaxInt64 {
				return scaled(dst, strconv.FormatUint(x, 10))
			}
			return whole(dst, int64(v.Uint(row)))
		}
	}
	return func(dst []byte, v *tablefunc.Values, row int) []byte {
		x := v.Decimal(row)
		if x.Hi != int64(x.Lo)>>63 {
			return scaled(dst, x.Big().String())
		}
		return whole(dst, int64(x.Lo))
	}
}

func floatReading(besideSingle bool) Reading {
	return func(dst []byte, v *tablefunc.Values, row int) []byte {
		x := v.Float(row)
		if besideSingle && !math.IsNaN(x) && float64(float32(x)) != x {
			return appendBesideFloat(dst, strconv.FormatFloat(x, 'e', -1, 64), 32, true)
		}
		return appendFloat(dst, x)
	}
}

func bitsOf(t tablefunc.Type) int {
	if t == tablefunc.Float {
		return 32
	}
	return 64
}

func appendFloat(dst []byte, x float64) []byte {
	if math.IsNaN(x) {
		x = math.NaN()
	}
	return binary.LittleEndian.AppendUint64(append(dst, float), math.Float64bits(x+0)) // -0 + 0 is 0
}

func appendShort(dst []byte, digits int64, exponent int) []byte {
	if digits == 0 {
		exponent = 0
	}
	for digits != 0 && digits%10 == 0 {
		digits, exponent = digits/10, exponent+1
	}
	return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(append(dst, shortNumber), uint64(digits)), uint32(exponent))
}

// numeral is JSON's grammar. So 007 is no number: a copy that has 7 has lost something.
var numeral = regexp.MustCompile(`^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d{1,9})?$`)

var notFinite = map[string]float64{"nan": math.NaN(), "inf": math.Inf(1), "infinity": math.Inf(1), "-inf": math.Inf(-1), "-infinity": math.Inf(-1)}

// appendNumber appends the number that s spells, if it spells one.
func appendNumber(dst []byte, s string, other tablefunc.Type) (_ []byte, ok bool) {
	switch {
	case !numeral.MatchString(s):
		x, ok := notFinite[strings.ToLower(s)]
		if ok {
			dst = appendFloat(dst, x)
		}
		return dst, ok
	case tablefunc.IsFloat(other):
		return appendBesideFloat(dst, s, bitsOf(other), true), true
	}
	return appendNumeral(dst, s), true
}

func appendNumeral(dst []byte, s string) []byte {
	exponent := 0
	if e := strings.IndexAny(s, "eE"); e >= 0 {
		exponent, _ = strconv.Atoi(s[e+1:]) // it has nine digits at most
		s = s[:e]
	}
	s, negative := strings.CutPrefix(s, "-")
	whole, fraction, _ := strings.Cut(s, ".")
	all := strings.TrimLeft(whole+fraction, "0")
	digits := strings.TrimRight(all, "0")
	exponent += len(all) - len(digits) - len(fraction)
	isShort := len(digits) <= shortDigits
	if negative {
		digits = "-" + digits
	}
	if isShort {
		x, _ := strconv.ParseInt(digits, 10, 64) // zero has no digits
		return appendShort(dst, x, exponent)
	}
	return appendText(binary.LittleEndian.AppendUint32(append(dst, longNumber), uint32(exponent)), digits)
}

func appendBesideFloat(dst []byte, s string, bits int, orShortest bool) []byte {
	const everyDigit = 767
	at := len(dst)
	dst = appendNumeral(dst, s)
	x, err := strconv.ParseFloat(s, bits)
	spelt := func(digits int) bool {
		return bytes.Equal(dst[at:], appendNumeral(dst[len(dst):], strconv.FormatFloat(x, 'e', digits, bits)))
	}
	if err == nil && ((orShortest || math.Abs(x) < 1<<24) && spelt(-1) || spelt(everyDigit)) {
		return appendFloat(dst[:at], x)
	}
	return dst
}
