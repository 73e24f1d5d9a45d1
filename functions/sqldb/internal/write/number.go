package write

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/exact"
	"github.com/gadwall-db/gadwall/tablefunc"
)

var (
	errNotANumber = errors.New("it is not a number")
	errRange      = errors.New("it is out of range")
	errInexact    = errors.New("digits would be lost; round it in the query, or widen the column")
	errFloat      = errors.New("digits would be lost; cast it to FLOAT or DOUBLE in the query, or widen the column")
)

func isNumeric(d *rdbms.Domain) bool {
	return rdbms.IntegerKind <= d.Kind && d.Kind <= rdbms.DoubleKind
}

func isSigned(t tablefunc.Type) bool {
	return t == tablefunc.TinyInt || t == tablefunc.SmallInt || t == tablefunc.Integer || t == tablefunc.BigInt
}

// numberConverter returns nil if there is no short way.
func numberConverter(values *tablefunc.Values, d *rdbms.Domain) converter {
	t := values.Type()
	switch decimal, isDecimal := t.(tablefunc.Decimal); {
	case isSigned(t) && d.Kind == rdbms.IntegerKind:
		return func(row int, v *rdbms.Value) error {
			if v.Int = values.Int(row); v.Int < d.Least || v.Int > 0 && uint64(v.Int) > d.Most {
				return errRange
			}
			return nil
		}
	case isDecimal && d.Kind == rdbms.DecimalKind && decimal.Scale <= d.Scale && decimal.Width-decimal.Scale <= d.Whole && !d.Unsigned:
		return func(row int, v *rdbms.Value) error {
			v.Text = appendDecimal(v.Text[:0], values.Decimal(row), decimal.Scale)
			return nil
		}
	case tablefunc.IsFloat(t) && (d.Kind == rdbms.FloatKind || d.Kind == rdbms.DoubleKind):
		return func(row int, v *rdbms.Value) error {
			if v.Float = values.Float(row); d.Kind == rdbms.DoubleKind || float64(float32(v.Float)) == v.Float {
				return checkFloat(d, v.Float)
			}
			v.Text = strconv.AppendFloat(v.Text[:0], v.Float, 'e', -1, 64)
			return parseFloat(d, v.Text, v)
		}
	}
	return nil
}

// numberText returns nil where DuckDB's own text is as quick and as exact.
func numberText(values *tablefunc.Values) func(dst []byte, row int) []byte {
	t := values.Type()
	switch decimal, isDecimal := t.(tablefunc.Decimal); {
	case isDecimal:
		return func(dst []byte, row int) []byte { return appendDecimal(dst, values.Decimal(row), decimal.Scale) }
	case t == tablefunc.Boolean:
		return func(dst []byte, row int) []byte {
			if values.Bool(row) {
				return append(dst, '1')
			}
			return append(dst, '0')
		}
	case tablefunc.IsFloat(t):
		bits := 64
		if t == tablefunc.Float {
			bits = 32
		}
		return func(dst []byte, row int) []byte {
			x := values.Float(row)
			if x == math.Trunc(x) { // every digit, where the shortest form would end in zeros
				return strconv.AppendFloat(dst, x, 'f', 0, 64)
			}
			return strconv.AppendFloat(dst, x, 'f', -1, bits)
		}
	}
	return nil
}

func appendDecimal(dst []byte, unscaled tablefunc.Int128, scale int) []byte {
	small := int64(unscaled.Lo)
	if unscaled.Hi != small>>63 {
		return appendLongDecimal(dst, unscaled, scale)
	}
	size := unscaled.Lo
	if small < 0 {
		dst, size = append(dst, '-'), -size
	}
	var text [tablefunc.MaxDecimalWidth + 2]byte
	at := len(text)
	for i := 0; size > 0 || i <= scale; i, size = i+1, size/10 {
		if i == scale && i > 0 {
			at--
			text[at] = '.'
		}
		at--
		text[at] = '0' + byte(size%10)
	}
	return append(dst, text[at:]...)
}

func appendLongDecimal(dst []byte, unscaled tablefunc.Int128, scale int) []byte {
	first := len(dst)
	if dst = unscaled.Big().Append(dst, 10); unscaled.Hi < 0 {
		first++
	}
	if scale == 0 {
		return dst
	}
	if missing := scale + 1 - (len(dst) - first); missing > 0 {
		dst = slices.Insert(dst, first, zeros[:missing]...)
	}
	return slices.Insert(dst, len(dst)-scale, '.')
}

var zeros = bytes.Repeat([]byte{'0'}, tablefunc.MaxDecimalWidth+1)

func parseInteger(d *rdbms.Domain, text []byte, v *rdbms.Value) error {
	n, reason := exact.ParseNumber(text)
	var size exact.Uint128
	if reason == "" {
		size, reason = n.At(0)
	}
	most := d.Most
	if v.Int = int64(size.Lo); n.Negative {
		v.Int, most = -v.Int, -uint64(d.Least)
	}
	switch {
	case reason == exact.NotANumber:
		return errNotANumber
	case reason == exact.Inexact:
		return errInexact
	case reason != "" || size.Hi != 0 || size.Lo > most || d.Least > 0 && (n.Negative || size.Lo < uint64(d.Least)):
		return errRange
	}
	return nil
}

// A numeral is a number of any length: ±0.digits × 10^point, with no zero at either end of the digits.
type numeral struct {
	negative bool
	digits   []byte
	point    int
	// decimals is how many it was written with.
	decimals int
}

// parseNumeral puts the digits in buffer.
func parseNumeral(buffer, text []byte) (n numeral, ok bool) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		n.negative, text = text[0] == '-', text[1:]
	}
	exponent := int64(0)
	if e := bytes.IndexAny(text, "eE"); e >= 0 {
		var err error
		if exponent, err = strconv.ParseInt(string(text[e+1:]), 10, 24); err != nil {
			return n, false
		}
		text = text[:e]
	}
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	all := append(append(buffer, whole...), fraction...)
	n.digits = bytes.TrimLeft(all, "0")
	n.point, n.decimals = len(n.digits)-len(fraction)+int(exponent), len(fraction)-int(exponent)
	if n.digits = bytes.TrimRight(n.digits, "0"); len(n.digits) == 0 {
		n.point = 0
	}
	return n, len(all) > 0 && !slices.ContainsFunc(n.digits, func(c byte) bool { return c-'0' > 9 })
}

func parseDecimal(d *rdbms.Domain, text []byte, v *rdbms.Value) error {
	var buffer [64]byte
	n, ok := parseNumeral(buffer[:0], text)
	switch zero := len(n.digits) == 0; {
	case !ok:
		x, err := strconv.ParseFloat(string(text), 64)
		if v.Float, v.Odd = x, true; err != nil || !math.IsNaN(x) && !math.IsInf(x, 0) {
			return errNotANumber
		}
		return checkFloat(d, x)
	case zero:
		n.negative = false
	case n.point > d.Whole, n.negative && d.Unsigned:
		return errRange
	case len(n.digits)-n.point > d.Scale:
		return errInexact
	}
	if v.Text = v.Text[:0]; n.negative {
		v.Text = append(v.Text, '-')
	}
	for i, end := min(0, n.point-1), n.point+max(0, min(n.decimals, d.Scale)); i < end; i++ {
		if i == n.point {
			v.Text = append(v.Text, '.')
		}
		if 0 <= i && i < len(n.digits) {
			v.Text = append(v.Text, n.digits[i])
		} else {
			v.Text = append(v.Text, '0')
		}
	}
	return nil
}

// parseFloat takes a number whose nearest float shows the same digits. So 0.1 fits, and 2^53+1 does not.
func parseFloat(d *rdbms.Domain, text []byte, v *rdbms.Value) (err error) {
	bits, sureDigits, least := 64, 15, 0x1p-1022
	if d.Kind == rdbms.FloatKind {
		bits, sureDigits, least = 32, 6, 0x1p-126
	}
	var given, shown, spelt [64]byte
	v.Float, err = strconv.ParseFloat(string(text), bits)
	n, ok := parseNumeral(given[:0], text)
	shows := func(decimals int) bool {
		back, _ := parseNumeral(shown[:0], strconv.AppendFloat(spelt[:0], v.Float, 'e', decimals, bits))
		return back.point == n.point && bytes.Equal(back.digits, n.digits)
	}
	switch {
	case errors.Is(err, strconv.ErrRange):
		return errRange
	case err != nil, !ok && !math.IsNaN(v.Float) && !math.IsInf(v.Float, 0):
		return errNotANumber
	case !ok, len(n.digits) <= sureDigits && math.Abs(v.Float) >= least:
	case !shows(-1) && !shows(len(n.digits)-1):
		return errFloat
	}
	return checkFloat(d, v.Float)
}

func checkFloat(d *rdbms.Domain, x float64) error {
	switch {
	case math.IsNaN(x) && !d.NaN, math.IsInf(x, 0) && !d.Infinite:
		return fmt.Errorf("the column cannot hold %v; make it NULL in the query", x)
	case x < 0 && d.Unsigned:
		return errRange
	}
	return nil
}
