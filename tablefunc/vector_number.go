package tablefunc

import (
	"bytes"
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// An exactRange describes an integer or DECIMAL type: its scale, and its largest
// unscaled magnitudes above and below zero. It is zero for any other type.
type exactRange struct {
	scale        int
	above, below uint128
}

func exactRangeOf(t Type) exactRange {
	allOnes := func(bits int) uint128 {
		if bits <= 64 {
			return uint128{lo: math.MaxUint64 >> (64 - bits)}
		}
		return uint128{math.MaxUint64, math.MaxUint64 >> (128 - bits)}
	}
	if d, ok := t.(Decimal); ok {
		var nines uint128
		for range d.Width {
			nines, _ = nines.mulAdd(10, 9)
		}
		return exactRange{d.Scale, nines, nines}
	}
	switch t {
	case TinyInt, SmallInt, Integer, BigInt, HugeInt:
		above := allOnes(8*slotSize(t) - 1)
		below, _ := above.mulAdd(1, 1)
		return exactRange{above: above, below: below}
	case UTinyInt, USmallInt, UInteger, UBigInt, UHugeInt:
		return exactRange{above: allOnes(8 * slotSize(t))}
	}
	return exactRange{}
}

func (r *exactRange) applies() bool { return !r.above.isZero() }

// fit returns ±magnitude×10^-scale as it is stored, or the reason why it cannot be.
func (r *exactRange) fit(negative bool, magnitude uint128, scale int) (stored uint128, reason string) {
	if scale != r.scale {
		if magnitude, reason = magnitude.shift(r.scale - scale); reason != "" {
			return magnitude, reason
		}
	}
	switch {
	case negative && !magnitude.exceeds(r.below):
		return magnitude.negate(), ""
	case !negative && !magnitude.exceeds(r.above):
		return magnitude, ""
	}
	return magnitude, outOfRange
}

// plainInts returns the int64s that are stored unchanged. There may be none.
func (r *exactRange) plainInts() (least, most int64) {
	if !r.applies() || r.scale != 0 {
		return 1, 0
	}
	least, most = math.MinInt64, math.MaxInt64
	if limit := (uint128{lo: math.MaxInt64}); !r.above.exceeds(limit) {
		most = int64(r.above.lo)
	}
	if limit := (uint128{lo: math.MaxInt64}); !r.below.exceeds(limit) {
		least = -int64(r.below.lo)
	}
	return least, most
}

// storeBits writes the low bytes of a two's-complement integer.
func (v *Vector) storeBits(row int, lo, hi uint64) {
	v.mark(row)
	switch v.size {
	case 8:
		*slot[uint64](v.data, row) = lo
	case 4:
		*slot[uint32](v.data, row) = uint32(lo)
	case 2:
		*slot[uint16](v.data, row) = uint16(lo)
	case 1:
		*slot[uint8](v.data, row) = uint8(lo)
	default:
		*slot[uint128](v.data, row) = uint128{lo, hi}
	}
}

// SetInt stores x in a column of any numeric type.
func (v *Vector) SetInt(row int, x int64) error {
	if v.minInt <= x && x <= v.maxInt {
		v.storeBits(row, uint64(x), uint64(x>>63))
		return nil
	}
	return v.SetDecimal(row, Int128{uint64(x), x >> 63}, 0)
}

// SetUint stores x in a column of any numeric type.
func (v *Vector) SetUint(row int, x uint64) error {
	return v.setExact(row, false, uint128{lo: x}, 0)
}

// SetDecimal stores unscaled×10^-scale in a column of any numeric type. A FLOAT or
// DOUBLE takes it if it would print as the same number.
func (v *Vector) SetDecimal(row int, unscaled Int128, scale int) error {
	negative, magnitude := unscaled.split()
	return v.setExact(row, negative, magnitude, scale)
}

func (v *Vector) setExact(row int, negative bool, magnitude uint128, scale int) error {
	if !v.exact.applies() {
		return v.setExactElsewhere(row, negative, magnitude, scale)
	}
	stored, reason := v.exact.fit(negative, magnitude, scale)
	if reason != "" {
		return v.refuse(reason)
	}
	v.storeBits(row, stored.lo, stored.hi)
	return nil
}

func (v *Vector) setExactElsewhere(row int, negative bool, magnitude uint128, scale int) error {
	sign := ""
	if negative {
		sign = "-"
	}
	switch v.basic {
	case Double, Float:
		// A DOUBLE keeps any 15 digits, and 2⁵³ is above those.
		if v.basic == Double && magnitude.hi == 0 && 0 <= scale && scale < len(powersOfTen) &&
			(magnitude.lo < 1e15 || scale == 0 && magnitude.lo <= 1<<53) {
			x := float64(magnitude.lo) / float64(powersOfTen[scale])
			if negative {
				x = -x
			}
			store(v, row, x)
			return nil
		}
		x, err := strconv.ParseFloat(sign+magnitude.big().String()+"e"+strconv.Itoa(-scale), 8*v.size)
		if err != nil {
			return v.refuse(outOfRange)
		}
		printed, _ := parseNumber(strconv.AppendFloat(nil, x, 'e', -1, 8*v.size))
		if back, reason := printed.magnitude.shift(scale - printed.scale); reason != "" || back != magnitude {
			return v.refuse(inexact)
		}
		v.storeFloat(row, x)
		return nil
	case BigNum:
		whole, reason := magnitude.shift(-scale)
		if reason != "" {
			return v.refuse(reason)
		}
		return v.setBigNum(row, []byte(sign+whole.big().String()))
	}
	return v.refuseKind("a number")
}

func (v *Vector) storeFloat(row int, x float64) {
	if v.basic == Float {
		store(v, row, float32(x))
	} else {
		store(v, row, x)
	}
}

// SetFloat stores x in a column of any numeric type. A DECIMAL takes the shortest
// digits that identify x, so 0.1 is 0.1.
func (v *Vector) SetFloat(row int, x float64) error {
	switch {
	case v.basic == Double:
		store(v, row, x)
		return nil
	case v.basic == Float:
		if float64(float32(x)) != x && !math.IsNaN(x) {
			return v.refuse(inexact)
		}
		store(v, row, float32(x))
		return nil
	case !v.exact.applies() && v.basic != BigNum:
		return v.refuseKind("a number")
	case math.IsNaN(x) || math.IsInf(x, 0):
		return v.refuse("not a finite number")
	}
	format, digits := byte('e'), -1
	if x == math.Trunc(x) {
		format, digits = 'f', 0 // every digit, where the shortest form would end in zeros
	}
	var buffer [48]byte
	return v.setNumberText(row, strconv.AppendFloat(buffer[:0], x, format, digits, 64))
}

// A number is ±magnitude×10^-scale.
type number struct {
	negative  bool
	magnitude uint128
	scale     int
}

const notANumber = "not a number"

// parseNumber parses digits with an optional sign, point and exponent.
func parseNumber(text []byte) (n number, reason string) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		n.negative, text = text[0] == '-', text[1:]
	}
	digits, point, zeros := 0, false, 0
	for i, c := range text {
		switch digit := uint64(c - '0'); {
		case digit <= 9:
			digits++
			if point {
				n.scale++
			}
			switch {
			case digits < len(powersOfTen):
				n.magnitude.lo = n.magnitude.lo*10 + digit
			case digit == 0:
				zeros++ // kept back, since zeros at the end need no room
			default:
				shifted, reason := n.magnitude.shift(zeros)
				next, fits := shifted.mulAdd(10, digit)
				if reason != "" || !fits {
					return n, "too many digits"
				}
				n.magnitude, zeros = next, 0
			}
		case c == '.' && !point:
			point = true
		case c|0x20 == 'e' && digits > 0:
			exponent, err := strconv.ParseInt(view(text[i+1:]), 10, 24)
			if err != nil {
				return n, notANumber
			}
			n.scale -= zeros + int(exponent)
			return n, ""
		default:
			return n, notANumber
		}
	}
	if digits == 0 {
		return n, notANumber
	}
	n.scale -= zeros
	return n, ""
}

func (v *Vector) setNumberText(row int, text []byte) error {
	if v.basic == BigNum {
		return v.setBigNum(row, text)
	}
	n, reason := parseNumber(text)
	if reason != "" {
		return v.refuse(reason)
	}
	return v.setExact(row, n.negative, n.magnitude, n.scale)
}

func (v *Vector) setFloatText(row int, text []byte) error {
	// Most values are short, and one division gives their nearest DOUBLE.
	if n, reason := parseNumber(text); reason == "" && v.basic == Double &&
		n.magnitude.hi == 0 && n.magnitude.lo <= 1<<53 && uint(n.scale) < uint(len(powersOfTen)) {
		x := float64(n.magnitude.lo) / float64(powersOfTen[n.scale])
		if n.negative {
			x = -x
		}
		store(v, row, x)
		return nil
	}
	x, err := strconv.ParseFloat(view(text), 8*v.size)
	mantissa, _, _ := strings.Cut(strings.ToLower(view(text)), "e")
	switch {
	case errors.Is(err, strconv.ErrRange), err == nil && x == 0 && strings.ContainsAny(mantissa, "123456789"):
		return v.refuse(outOfRange)
	case err != nil, bytes.ContainsAny(text, "xX_"): // Go's own spellings
		return v.refuse(notANumber)
	}
	v.storeFloat(row, x)
	return nil
}

// setBigNum stores three bytes of sign and length, then the magnitude from its
// high end. Every byte of a negative number is inverted.
func (v *Vector) setBigNum(row int, text []byte) error {
	const positive = 1 << 23
	x, ok := new(big.Int).SetString(string(text), 10)
	if !ok {
		return v.refuse("not a whole number")
	}
	length := max(1, (x.BitLen()+7)/8)
	if length >= positive {
		return v.refuse(outOfRange)
	}
	encoded := make([]byte, 3+length)
	encoded[0], encoded[1], encoded[2] = byte((length|positive)>>16), byte(length>>8), byte(length)
	x.FillBytes(encoded[3:])
	if x.Sign() < 0 {
		for i := range encoded {
			encoded[i] = ^encoded[i]
		}
	}
	return v.storeBytes(row, encoded)
}
