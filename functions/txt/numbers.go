package txt

import (
	"bytes"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/gadwall-db/gadwall/tablefunc"
)

// A notation is a way to write numbers. The zero value has a point, and no groups.
type notation struct{ point, group byte }

var (
	decimalPoint = notation{'.', ','}
	decimalComma = notation{',', '.'}
	notations    = map[string]notation{".": decimalPoint, ",": decimalComma}
)

// plain returns text with a decimal point and no groups of thousands, perhaps in the
// memory of buffer. It fails if the marks are not where the notation has them.
func (n notation) plain(buffer, text []byte) (plain []byte, ok bool) {
	if n.point == 0 || n.point == '.' && bytes.IndexByte(text, ',') < 0 {
		return text, true
	}
	plain = buffer[:0]
	digits, grouped, whole := 0, false, true // digits since the last mark
	for _, c := range text {
		switch {
		case isDigit(c):
			digits++
		case c == n.group:
			if !whole || digits == 0 || digits > 3 || grouped && digits != 3 || !grouped && plain[len(plain)-digits] == '0' {
				return nil, false
			}
			digits, grouped = 0, true
			continue
		case len(plain) == 0 && (c == '-' || c == '+'):
		default:
			if whole && grouped && digits != 3 {
				return nil, false
			}
			if whole = false; c == n.point {
				c = '.'
			}
		}
		plain = append(plain, c)
	}
	return plain, !whole || !grouped || digits == 3
}

// spells reports whether text is a number in the notation.
func (n notation) spells(text []byte) bool {
	var buffer [64]byte
	plain, ok := n.plain(buffer[:], text)
	if ok {
		_, ok = shapeOf(plain)
	}
	return ok
}

// isAddress tells 192.168.100.200 from a number with thousands.
func isAddress(text []byte) bool {
	_, err := netip.ParseAddr(string(text))
	return err == nil
}

var thousandsGap = regexp.MustCompile(`(\d)[\p{Zs}'’](\d\d)`)

// closeGaps writes the spaces or apostrophes between thousands as the notation's own mark.
func (n notation) closeGaps(text []byte) []byte {
	if !slices.ContainsFunc(text, func(c byte) bool { return c == ' ' || c == '\'' || c >= utf8.RuneSelf }) {
		return text
	}
	return thousandsGap.ReplaceAll(text, []byte("${1}"+string(n.group)+"${2}"))
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func countDigits(text []byte) (n int) {
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return n
}

// A numberShape counts the digits of a number before and after its point.
type numberShape struct {
	whole, fraction int
	// scientific is a number with an exponent, NaN or an infinity.
	point, scientific bool
}

// shapeOf refuses what is likelier a code than a number: 007 and +4930123456.
func shapeOf(text []byte) (shape numberShape, ok bool) {
	plus := len(text) > 0 && text[0] == '+'
	if plus || len(text) > 0 && text[0] == '-' {
		text = text[1:]
	}
	if shape.whole = countDigits(text); shape.whole > 1 && text[0] == '0' {
		return shape, false
	}
	if text = text[shape.whole:]; len(text) > 0 && text[0] == '.' {
		shape.point, shape.fraction = true, countDigits(text[1:])
		text = text[1+shape.fraction:]
	}
	shape.scientific = len(text) > 0
	switch {
	case shape.whole+shape.fraction == 0:
		return shape, !shape.point && slices.Contains([]string{"nan", "NaN", "inf", "Inf", "infinity", "Infinity"}, string(text))
	case len(text) == 0:
		return shape, !plus || shape.point
	case text[0]|0x20 != 'e':
		return shape, false
	}
	_, err := strconv.ParseInt(string(text[1:]), 10, 16)
	return shape, err == nil
}

// doubleKeeps reports whether the nearest DOUBLE gives back the digits of a number.
func doubleKeeps(text []byte, shape numberShape) bool {
	if shape.whole+shape.fraction <= 15 && !shape.scientific || shape.whole+shape.fraction == 0 {
		return true
	}
	x, err := strconv.ParseFloat(string(text), 64)
	var wanted, printed, got [48]byte
	digits := significant(wanted[:0], text)
	for _, precision := range [...]int{-1, len(digits) - 1} {
		// A DOUBLE prints as at most 17 digits.
		if err == nil && len(digits) <= 17 && bytes.Equal(digits, significant(got[:0], strconv.AppendFloat(printed[:0], x, 'e', precision, 64))) {
			return true
		}
	}
	return false
}

// significant appends the digits before any exponent, less the zeros around them.
func significant(dst, text []byte) []byte {
	for _, c := range text {
		if c|0x20 == 'e' {
			break
		}
		if isDigit(c) {
			dst = append(dst, c)
		}
	}
	return bytes.Trim(dst, "0")
}

// numberEvidence is what the values of a column show of their notation.
type numberEvidence struct {
	// point and comma say that all are numbers with that decimal mark.
	point, comma       bool
	hasPoint, hasComma bool
	// marked is the first value with either. unmarked says that another has neither.
	marked   []byte
	unmarked bool
}

func (e numberEvidence) provesPoint() bool { return e.point && !e.comma && e.hasPoint }
func (e numberEvidence) provesComma() bool { return e.comma && !e.point && e.hasComma }

// weighNumbers passes over the bad values of a column that is declared numeric.
func (p *readPlan) weighNumbers(values [][]byte, declared bool) numberEvidence {
	fits := func(n notation, text []byte) bool {
		if declared {
			text = n.closeGaps(text)
		}
		return n.spells(text)
	}
	e := numberEvidence{point: true, comma: true}
	for _, text := range values {
		point, comma := fits(decimalPoint, text), (e.comma || declared) && fits(decimalComma, text)
		if comma && !point && !declared {
			comma = !isAddress(text)
		}
		if declared && !point && !comma {
			continue
		}
		if e.point, e.comma = e.point && point, e.comma && comma; !e.point && !e.comma {
			return numberEvidence{}
		}
		e.hasPoint = e.hasPoint || bytes.IndexByte(text, '.') >= 0
		e.hasComma = e.hasComma || bytes.IndexByte(text, ',') >= 0
		e.unmarked = e.unmarked || !bytes.ContainsAny(text, ".,")
		if e.marked == nil && (e.hasPoint || e.hasComma) {
			e.marked = text
		}
	}
	// Where commas separate the fields, or could, 1,5 may as well be a list.
	if delimiter := string(p.delimiter); !e.point && !e.hasPoint && !declared && p.notation.point == 0 && delimiter != ";" && delimiter != "\t" {
		return numberEvidence{}
	}
	return e
}

// shownNotation returns the notation that some column proves and none contradicts.
func shownNotation(columns []numberEvidence) notation {
	point, comma := slices.ContainsFunc(columns, numberEvidence.provesPoint), slices.ContainsFunc(columns, numberEvidence.provesComma)
	switch {
	case point && !comma:
		return decimalPoint
	case comma && !point:
		return decimalComma
	}
	return notation{}
}

// chooseNotation returns how a column writes its numbers, if numbers they are.
func (p *readPlan) chooseNotation(e numberEvidence, shown notation) (n notation, ok bool, problem *fault) {
	switch {
	case p.notation != notation{}:
		return p.notation, p.notation == decimalPoint && e.point || p.notation == decimalComma && e.comma, nil
	case e.point && !e.hasComma && (!e.comma || shown == decimalPoint):
		return notation{}, true, nil
	case e.point && !e.comma:
		return decimalPoint, e.hasPoint || shown == decimalPoint, nil
	case e.comma && !e.point:
		return decimalComma, e.hasComma || shown == decimalComma, nil
	case !e.point:
		return notation{}, false, nil
	case shown != notation{}:
		return shown, true, nil
	// Spreadsheets save tabs in every country, and there 950 and 1.200 may be whole numbers.
	case !e.hasComma && (!e.hasPoint || string(p.delimiter) != ";" && (string(p.delimiter) != "\t" || !e.unmarked)):
		return notation{}, true, nil
	}
	return notation{}, false, &fault{
		reason: fmt.Sprintf("%s may have a decimal mark or a separator of thousands", excerpt(e.marked)),
		cure:   "give decimal_separator = '.' or ','",
	}
}

// inferNumber chooses the usual type that keeps every digit of values, if one does.
func (c *column) inferNumber(values [][]byte) {
	var widest numberShape
	var buffer [64]byte
	fitsBigInt, fitsDouble, long := true, true, false
	for _, text := range values {
		plain, _ := c.notation.plain(buffer[:], text)
		shape, _ := shapeOf(plain)
		widest = numberShape{
			max(widest.whole, shape.whole), max(widest.fraction, shape.fraction),
			widest.point || shape.point, widest.scientific || shape.scientific,
		}
		if shape.whole > 18 {
			_, err := strconv.ParseInt(string(plain), 10, 64)
			fitsBigInt = fitsBigInt && err == nil
		}
		fitsDouble = fitsDouble && doubleKeeps(plain, shape)
		long = long || shape.point && shape.whole+shape.fraction > 16
	}
	integers := !widest.point && !widest.scientific
	switch digits := widest.whole + widest.fraction; {
	case digits == 0: // only words such as NaN
	case integers && fitsBigInt:
		c.Type = tablefunc.BigInt
	case integers && digits <= tablefunc.MaxDecimalWidth:
		c.Type = tablefunc.HugeInt
	case !integers && fitsDouble:
		c.Type, c.printedDoubles = tablefunc.Double, long && len(values) >= 1000
	case !widest.scientific && digits <= tablefunc.MaxDecimalWidth:
		c.Type = tablefunc.Decimal{Width: tablefunc.MaxDecimalWidth, Scale: widest.fraction}
	}
}
