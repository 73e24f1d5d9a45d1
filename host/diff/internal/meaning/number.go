package meaning

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/tablefunc"
)

// A number means its digits without zeros at either end, and a power of ten. Beside a float it
// means that float, if it is the float's exact value or its shortest spelling.

// A short number has up to shortDigits, and so is below shortLimit.
const shortDigits, shortLimit = 18, 1e18

// Either kind of float holds every integer below everyFloat.
const everyFloat = 1 << 24

func numberReading(own, other tablefunc.Type) Reading {
	decimal, _ := own.(tablefunc.Decimal)
	exponent := "e-" + strconv.Itoa(decimal.Scale)
	scaled := func(dst []byte, digits string) []byte {
		if tablefunc.IsInteger(own) && tablefunc.IsFloat(other) { // an id is not the float that prints like it
			return appendBesideFloat(dst, digits, bitsOf(other), false)
		}
		dst, _ = appendNumber(dst, digits+exponent, other)
		return dst
	}
	besideFloat := tablefunc.IsFloat(other)
	whole := func(dst []byte, x int64) []byte {
		if besideFloat && decimal.Scale == 0 && -everyFloat < x && x < everyFloat {
			return appendFloat(dst, float64(x))
		}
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
		if digits, zeros, ok := shorten(x); ok && !besideFloat {
			return appendShort(dst, digits, zeros-decimal.Scale)
		}
		if x.Hi != int64(x.Lo)>>63 {
			return scaled(dst, x.Big().String())
		}
		return whole(dst, int64(x.Lo))
	}
}

// shorten takes zeros off the end of x, if that makes it short. A wide DECIMAL is mostly zeros.
func shorten(x tablefunc.Int128) (digits int64, zeros int, ok bool) {
	hi, lo, sign := uint64(x.Hi), x.Lo, int64(1)
	if x.Hi < 0 {
		var borrow uint64
		lo, borrow = bits.Sub64(0, lo, 0)
		hi, sign = -hi-borrow, -1
	}
	const step, zerosOfStep = 10000, 4
	for ; hi != 0 || lo >= shortLimit; zeros += zerosOfStep {
		var rest uint64
		if lo, rest = bits.Div64(hi%step, lo, step); rest != 0 {
			return 0, 0, false
		}
		hi /= step
	}
	return sign * int64(lo), zeros, true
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

// isNumeral goes by JSON's grammar. So 007 is no number: a copy that has 7 has lost something.
func isNumeral(s string) bool {
	skipDigits := func() (count int) {
		for count < len(s) && s[count]-'0' <= 9 {
			count++
		}
		s = s[count:]
		return count
	}
	skip := func(a, b byte) bool {
		found := s != "" && (s[0] == a || s[0] == b)
		if found {
			s = s[1:]
		}
		return found
	}
	skip('-', '-')
	if !skip('0', '0') && skipDigits() == 0 || skip('.', '.') && skipDigits() == 0 {
		return false
	}
	if skip('e', 'E') {
		skip('-', '+')
		if count := skipDigits(); count == 0 || count > 9 {
			return false
		}
	}
	return s == ""
}

var notFinite = map[string]float64{"nan": math.NaN(), "inf": math.Inf(1), "infinity": math.Inf(1), "-inf": math.Inf(-1), "-infinity": math.Inf(-1)}

// appendNumber appends the number that s spells, if it spells one.
func appendNumber(dst []byte, s string, other tablefunc.Type) (_ []byte, ok bool) {
	switch {
	case !isNumeral(s):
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
	if digits, exponent, ok := plainNumeral(s); ok {
		return appendShort(dst, digits, exponent)
	}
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

// plainNumeral is the quick way with a numeral that is short and has no exponent.
func plainNumeral(s string) (digits int64, exponent int, ok bool) {
	s, negative := strings.CutPrefix(s, "-")
	if len(s) > shortDigits {
		return 0, 0, false
	}
	for i := range len(s) {
		switch c := s[i]; c {
		case '.':
			exponent = i + 1 - len(s)
		case 'e', 'E':
			return 0, 0, false
		default:
			digits = digits*10 + int64(c-'0')
		}
	}
	if negative {
		digits = -digits
	}
	return digits, exponent, true
}

func appendBesideFloat(dst []byte, s string, size int, orShortest bool) []byte {
	const everyDigit = 767
	at := len(dst)
	dst = appendNumeral(dst, s)
	x, err := strconv.ParseFloat(s, size)
	if digits, _, _ := strings.Cut(s, "e"); orShortest && size == 64 && len(digits) <= 15 && err == nil && math.Abs(x) > 1e-300 { // a double keeps 15 digits
		return appendFloat(dst[:at], x)
	}
	spelt := func(digits, size int) bool {
		return bytes.Equal(dst[at:], appendNumeral(dst[len(dst):], strconv.FormatFloat(x, 'e', digits, size)))
	}
	// DuckDB writes a FLOAT into JSON as the DOUBLE that it equals.
	if err == nil && ((orShortest || math.Abs(x) < everyFloat) && (spelt(-1, size) || spelt(-1, 64)) || spelt(everyDigit, size)) {
		return appendFloat(dst[:at], x)
	}
	return dst
}
