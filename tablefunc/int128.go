package tablefunc

import (
	"math/big"
	"math/bits"
)

// An Int128 is the signed integer Hi×2⁶⁴ + Lo.
type Int128 struct {
	Lo uint64
	Hi int64
}

// Big returns x as a big.Int.
func (x Int128) Big() *big.Int {
	b := big.NewInt(x.Hi)
	return b.Lsh(b, 64).Add(b, new(big.Int).SetUint64(x.Lo))
}

func (x Int128) split() (negative bool, magnitude uint128) {
	magnitude = uint128{x.Lo, uint64(x.Hi)}
	if x.Hi < 0 {
		return true, magnitude.negate()
	}
	return false, magnitude
}

type uint128 struct{ lo, hi uint64 }

func (x uint128) isZero() bool { return x.lo|x.hi == 0 }

func (x uint128) exceeds(y uint128) bool { return x.hi > y.hi || x.hi == y.hi && x.lo > y.lo }

func (x uint128) negate() uint128 {
	lo, borrow := bits.Sub64(0, x.lo, 0)
	return uint128{lo, -x.hi - borrow}
}

// mulAdd returns x×m + a, and whether that fits.
func (x uint128) mulAdd(m, a uint64) (uint128, bool) {
	over, hi := bits.Mul64(x.hi, m)
	carry, lo := bits.Mul64(x.lo, m)
	lo, c := bits.Add64(lo, a, 0)
	hi, c = bits.Add64(hi, carry, c)
	return uint128{lo, hi}, over|c == 0
}

func (x uint128) divMod(d uint64) (quotient uint128, remainder uint64) {
	quotient.hi, remainder = x.hi/d, x.hi%d
	quotient.lo, remainder = bits.Div64(remainder, x.lo, d)
	return quotient, remainder
}

func (x uint128) big() *big.Int {
	b := new(big.Int).SetUint64(x.hi)
	return b.Lsh(b, 64).Add(b, new(big.Int).SetUint64(x.lo))
}

var powersOfTen = [...]uint64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19,
}

// shift returns x×10^digits, or the reason why that is no uint128.
func (x uint128) shift(digits int) (_ uint128, reason string) {
	const most = len(powersOfTen) - 1
	for digits != 0 && !x.isZero() {
		step := max(-most, min(digits, most))
		digits -= step
		if step > 0 {
			var fits bool
			if x, fits = x.mulAdd(powersOfTen[step], 0); !fits {
				return x, outOfRange
			}
			continue
		}
		var rest uint64
		if x, rest = x.divMod(powersOfTen[-step]); rest != 0 {
			return x, inexact
		}
	}
	return x, ""
}
