package flow

import (
	"cmp"
	"math/big"

	"github.com/cockroachdb/apd/v3"
)

// MaxDigits bounds the length and the exponent of a number that a job computes with, so
// that 1e999999999 is a dirty row and not a hang.
const MaxDigits = 10_000

// unrounded has room for any result of such numbers.
var unrounded = apd.BaseContext.WithPrecision(8 * MaxDigits)

// ParseDecimal reads a finite number. Like Java's BigDecimal it keeps its trailing zeros.
func ParseDecimal(text string) (d *apd.Decimal, ok bool) {
	d, _, err := apd.NewFromString(text[:min(len(text), MaxDigits)])
	if err != nil || len(text) > MaxDigits || d.Form != apd.Finite || d.Exponent > MaxDigits || d.Exponent < -MaxDigits {
		return new(apd.Decimal), false
	}
	if d.Exponent > 0 {
		_, err = unrounded.Quantize(d, d, 0)
	}
	return d, err == nil
}

// Rat returns d as a fraction.
func Rat(d *apd.Decimal) *big.Rat {
	r, _ := new(big.Rat).SetString(d.Text('f'))
	return r
}

// Calculate returns the text of d op e. A divisor is not zero, and an exponent is a small whole number.
func Calculate(d *apd.Decimal, op string, e *apd.Decimal) (text string, ok bool) {
	var z apd.Decimal
	var err error
	switch op {
	case "+":
		_, err = unrounded.Add(&z, d, e)
	case "-":
		_, err = unrounded.Sub(&z, d, e)
	case "*":
		_, err = unrounded.Mul(&z, d, e)
	case "%":
		_, err = unrounded.Rem(&z, d, e)
	case "/": // FloatString rounds halves away from zero, as Java's HALF_UP does
		_, _, err = z.SetString(new(big.Rat).Quo(Rat(d), Rat(e)).FloatString(int(cmp.Or(-d.Exponent, 2))))
	case "^":
		n, _ := e.Int64()
		if -int64(d.Exponent)*n > MaxDigits || int64(d.Coeff.BitLen()-1)*n > 4*MaxDigits {
			return "", false
		}
		z.Coeff.Exp(&d.Coeff, apd.NewBigInt(n), nil)
		z.Exponent, z.Negative = d.Exponent*int32(n), d.Negative && n%2 == 1
	}
	z.Negative = z.Negative && !z.IsZero()
	return z.Text('f'), err == nil
}
