package job

import (
	"cmp"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

// maxDigits bounds the length and the exponent of a number that dx_map and dx_filter
// compute with, so that 1e999999999 is a dirty row and not a hang.
const maxDigits = 10_000

// A decimal is digits×10^-scale. Like Java's BigDecimal it keeps its trailing zeros.
type decimal struct {
	digits *big.Int
	scale  int // never negative
}

var decimalText = regexp.MustCompile(`^([+-]?\d*)(?:\.(\d*))?(?:[eE]([+-]?\d+))?$`)

func parseDecimal(text string) (d decimal, ok bool) {
	m := decimalText.FindStringSubmatch(text)
	if m == nil || len(text) > maxDigits {
		return d, false
	}
	exponent, err := strconv.Atoi(cmp.Or(m[3], "0"))
	if d.digits, ok = new(big.Int).SetString(m[1]+m[2], 10); !ok || err != nil || exponent > maxDigits || exponent < -maxDigits {
		return d, false
	}
	if d.scale = len(m[2]) - exponent; d.scale < 0 {
		d = decimal{d.at(0), 0}
	}
	return d, true
}

func powerOfTen(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

// at returns the digits at a scale that is no smaller.
func (d decimal) at(scale int) *big.Int {
	return new(big.Int).Mul(d.digits, powerOfTen(scale-d.scale))
}

func (d decimal) rat() *big.Rat { return new(big.Rat).SetFrac(d.digits, powerOfTen(d.scale)) }

func (d decimal) compare(e decimal) int {
	scale := max(d.scale, e.scale)
	return d.at(scale).Cmp(e.at(scale))
}

func (d decimal) String() string {
	digits, negative := strings.CutPrefix(d.digits.String(), "-")
	if d.scale > 0 {
		digits = strings.Repeat("0", max(0, d.scale+1-len(digits))) + digits
		digits = digits[:len(digits)-d.scale] + "." + digits[len(digits)-d.scale:]
	}
	if negative {
		return "-" + digits
	}
	return digits
}

// apply computes d op e. A divisor is not zero, and an exponent is a small whole number.
func (d decimal) apply(op string, e decimal) (result decimal, ok bool) {
	z, scale := new(big.Int), max(d.scale, e.scale)
	switch op {
	case "+":
		z.Add(d.at(scale), e.at(scale))
	case "-":
		z.Sub(d.at(scale), e.at(scale))
	case "%":
		z.Rem(d.at(scale), e.at(scale))
	case "*":
		z, scale = z.Mul(d.digits, e.digits), d.scale+e.scale
	case "/":
		// FloatString rounds halves away from zero, as Java's HALF_UP does.
		return parseDecimal(new(big.Rat).Quo(d.rat(), e.rat()).FloatString(cmp.Or(d.scale, 2)))
	case "^":
		n := e.rat().Num()
		if scale = d.scale * int(n.Int64()); scale > maxDigits || (d.digits.BitLen()-1)*int(n.Int64()) > 4*maxDigits {
			return result, false
		}
		z.Exp(d.digits, n, nil)
	}
	return decimal{z, scale}, true
}
