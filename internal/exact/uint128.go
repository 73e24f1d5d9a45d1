package exact

import (
	"math/big"
	"math/bits"
)

// A Uint128 is Hi×2⁶⁴ + Lo.
type Uint128 struct{ Lo, Hi uint64 }

func (x Uint128) isZero() bool { return x.Lo|x.Hi == 0 }

func (x Uint128) exceeds(y Uint128) bool { return x.Hi > y.Hi || x.Hi == y.Hi && x.Lo > y.Lo }

// Negate returns the two's complement of x.
func (x Uint128) Negate() Uint128 {
	lo, borrow := bits.Sub64(0, x.Lo, 0)
	return Uint128{lo, -x.Hi - borrow}
}

// mulAdd returns x×m + a, and whether that fits.
func (x Uint128) mulAdd(m, a uint64) (Uint128, bool) {
	over, hi := bits.Mul64(x.Hi, m)
	carry, lo := bits.Mul64(x.Lo, m)
	lo, c := bits.Add64(lo, a, 0)
	hi, c = bits.Add64(hi, carry, c)
	return Uint128{lo, hi}, over|c == 0
}

func (x Uint128) divMod(d uint64) (quotient Uint128, remainder uint64) {
	quotient.Hi, remainder = x.Hi/d, x.Hi%d
	quotient.Lo, remainder = bits.Div64(remainder, x.Lo, d)
	return quotient, remainder
}

// Big returns x as a big.Int.
func (x Uint128) Big() *big.Int {
	b := new(big.Int).SetUint64(x.Hi)
	return b.Lsh(b, 64).Add(b, new(big.Int).SetUint64(x.Lo))
}

var powersOfTen = [...]uint64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19,
}

// shift returns x×10^digits, or the reason why that is no Uint128.
func (x Uint128) shift(digits int) (_ Uint128, reason string) {
	const most = len(powersOfTen) - 1
	for digits != 0 && !x.isZero() {
		step := max(-most, min(digits, most))
		digits -= step
		if step > 0 {
			var fits bool
			if x, fits = x.mulAdd(powersOfTen[step], 0); !fits {
				return x, OutOfRange
			}
			continue
		}
		var rest uint64
		if x, rest = x.divMod(powersOfTen[-step]); rest != 0 {
			return x, Inexact
		}
	}
	return x, ""
}
