package convert

import (
	"bytes"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"unicode"
	"unicode/utf8"

	"github.com/gadwall-db/gadwall/functions/txt/internal/record"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A Notation is a way to write numbers. The zero value has a point, and no groups.
type Notation struct{ point, group byte }

// The notations that have groups. Notations finds them by their mark.
var (
	DecimalPoint = Notation{'.', ','}
	DecimalComma = Notation{',', '.'}
	Notations    = map[string]Notation{".": DecimalPoint, ",": DecimalComma}
)

// plain returns text with a decimal point and no groups of thousands, perhaps in the
// memory of buffer. It fails if the marks are not where the notation has them.
func (n Notation) plain(buffer, text []byte) (plain []byte, ok bool) {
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

// Spells reports whether text is a number in the notation.
func (n Notation) Spells(text []byte) bool {
	var buffer [64]byte
	plain, ok := n.plain(buffer[:], text)
	if ok {
		_, ok = shapeOf(plain)
	}
	return ok
}

// SpellsWithGaps is spells for a number that may have gaps between its thousands.
func (n Notation) SpellsWithGaps(text []byte) (spelled, hasGaps bool) {
	closed, gaps := closeGaps(nil, text)
	return n.Spells(closed), gaps != noGap
}

// isAddress tells 192.168.100.200 from a number with thousands.
func isAddress(text []byte) bool {
	_, err := netip.ParseAddr(string(text))
	return err == nil
}

// A gapKind is what stands between the thousands of a number.
type gapKind uint8

const (
	noGap gapKind = iota
	// typesetGap is a no-break or thin space, or an apostrophe.
	typesetGap
	// spaceGap also stands in telephone numbers.
	spaceGap
)

// closeGaps returns a number without the gaps around it and between its thousands, and
// with a plain minus, perhaps in the memory of buffer.
func closeGaps(buffer, text []byte) (closed []byte, kind gapKind) {
	closed = buffer[:0]
	rest, negative := bytes.CutPrefix(bytes.TrimFunc(text, isSpace), []byte("−"))
	if 0 < len(rest) && len(rest) < len(text) {
		kind = typesetGap
	}
	if !negative {
		rest, negative = bytes.CutPrefix(rest, []byte("-"))
	}
	if negative {
		closed = append(closed, '-')
	}
	for n := countDigits(rest); 0 < n && n <= 3; n = 3 { // a leading zero stays, to be refused
		gap, size := utf8.DecodeRune(rest[n:])
		if gap != '\'' && gap != '’' && !isSpace(gap) || countDigits(rest[n+size:]) != 3 {
			break
		}
		if closed, rest, kind = append(closed, rest[:n]...), rest[n+size:], max(kind, typesetGap); gap == ' ' {
			kind = spaceGap
		}
	}
	if kind == noGap {
		return text, noGap
	}
	return append(closed, rest...), kind
}

func isSpace(r rune) bool { return r == ' ' || r >= utf8.RuneSelf && unicode.Is(unicode.Zs, r) }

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
	// doubtful is like 1E5, which is a number only among others with a point or an exponent.
	doubtful bool
}

// shapeOf refuses what is likelier a code than a number: 007, +4930123456 and 32E0134.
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
	exponent := text[1:]
	signed := len(exponent) > 0 && (exponent[0] == '+' || exponent[0] == '-')
	if signed {
		exponent = exponent[1:]
	}
	if n := countDigits(exponent); n == 0 || n > 3 || n < len(exponent) {
		return shape, false
	}
	if signed || shape.point {
		return shape, true
	}
	shape.doubtful = text[0] == 'E'
	return shape, shape.whole == 1 && (exponent[0] != '0' || len(exponent) == 1)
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
	gaps     gapKind
	// dotted says that all may as well be versions or days, like 1.2 and 24.12.
	dotted bool
}

var dottedPair = regexp.MustCompile(`^\d\d?(\.[0-2]?\d)?$`)

func (e numberEvidence) provesPoint() bool { return e.point && !e.comma && e.hasPoint }
func (e numberEvidence) provesComma() bool { return e.comma && !e.point && e.hasComma }

// weighNumbers passes over the bad values of a column that is declared numeric.
func (h *Hints) weighNumbers(values [][]byte, declared bool) numberEvidence {
	var buffer [64]byte
	e := numberEvidence{point: true, comma: true}
	for _, written := range values {
		text, gaps := closeGaps(buffer[:], written)
		point, comma := DecimalPoint.Spells(text), (e.comma || declared) && DecimalComma.Spells(text)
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
			e.marked = written
		}
		e.gaps = max(e.gaps, gaps)
	}
	switch marked := e.hasPoint || e.hasComma; {
	case e.gaps == spaceGap && !marked && !declared:
		return numberEvidence{}
	case e.gaps != noGap && e.point && e.comma && marked: // the gaps leave a mark one use
		e.point, e.comma = e.hasPoint, e.hasComma
	}
	e.dotted = e.provesPoint() && each.Passes(values, dottedPair.Match)
	// Where commas separate the fields, or could, 1,5 may as well be a list.
	if delimiter := h.Delimiter; !e.point && !e.hasPoint && e.gaps == noGap && !declared && h.Notation.point == 0 && delimiter != ";" && delimiter != "\t" {
		return numberEvidence{}
	}
	return e
}

// shownNotation returns the notation that some column proves and none contradicts.
func (h *Hints) shownNotation(columns []numberEvidence) Notation {
	point, comma := slices.ContainsFunc(columns, numberEvidence.provesPoint), slices.ContainsFunc(columns, numberEvidence.provesComma)
	// Files with decimal commas have versions too.
	measures := h.Delimiter == "," || slices.ContainsFunc(columns, func(e numberEvidence) bool { return e.provesPoint() && !e.dotted })
	switch {
	case point && !comma && measures:
		return DecimalPoint
	case comma && !point:
		return DecimalComma
	}
	return Notation{}
}

// chooseNotation returns how a column writes its numbers, if numbers they are.
func (h *Hints) chooseNotation(e numberEvidence, shown Notation) (n Notation, ok bool, problem *record.Fault) {
	switch {
	case h.Notation != Notation{}:
		return h.Notation, h.Notation == DecimalPoint && e.point || h.Notation == DecimalComma && e.comma, nil
	case e.point && !e.hasComma && (!e.comma || shown == DecimalPoint):
		return Notation{}, true, nil
	case e.point && !e.comma:
		return DecimalPoint, e.hasPoint || shown == DecimalPoint, nil
	case e.comma && !e.point:
		return DecimalComma, e.hasComma || shown == DecimalComma, nil
	case !e.point:
		return Notation{}, false, nil
	case shown != Notation{}:
		return shown, true, nil
	// Spreadsheets save tabs in every country, and there 950 and 1.200 may be whole numbers.
	case !e.hasComma && (!e.hasPoint || h.Delimiter != ";" && (h.Delimiter != "\t" || !e.unmarked)):
		return Notation{}, true, nil
	}
	return Notation{}, false, &record.Fault{
		Reason: fmt.Sprintf("%s may have a decimal mark or a separator of thousands", record.Excerpt(e.marked)),
		Cure:   "give decimal_separator = '.' or ','",
	}
}

// numberTraits are what a number, or the widest of several, asks of a type.
type numberTraits struct {
	numberShape
	beyondBigInt, beyondDouble bool
}

func (n Notation) traitsOf(text []byte) (t numberTraits, ok bool) {
	var closed, buffer [64]byte
	text, _ = closeGaps(closed[:], text)
	if text, ok = n.plain(buffer[:], text); ok {
		t.numberShape, ok = shapeOf(text)
	}
	if !ok {
		return numberTraits{}, false
	}
	if t.whole > 18 {
		_, err := strconv.ParseInt(string(text), 10, 64)
		t.beyondBigInt = err != nil
	}
	t.beyondDouble = !doubleKeeps(text, t.numberShape)
	return t, true
}

// usualWholeDigits is the room that an inferred DECIMAL has before its point. With the
// full width, DuckDB would round where two scales meet.
const usualWholeDigits = 20

// numberType chooses the usual type that keeps every digit of values, or returns nil.
func (c *Column) numberType(values [][]byte) tablefunc.Type {
	var widest numberTraits
	long, measured := false, false
	for _, text := range values {
		t, _ := c.notation.traitsOf(text)
		widest.whole, widest.fraction = max(widest.whole, t.whole), max(widest.fraction, t.fraction)
		widest.point, widest.scientific = widest.point || t.point, widest.scientific || t.scientific
		widest.beyondBigInt, widest.beyondDouble = widest.beyondBigInt || t.beyondBigInt, widest.beyondDouble || t.beyondDouble
		widest.doubtful, measured = widest.doubtful || t.doubtful, measured || t.point || t.scientific && !t.doubtful
		long = long || t.point && t.whole+t.fraction > 16
	}
	integers := !widest.point && !widest.scientific
	switch digits := widest.whole + widest.fraction; {
	case digits == 0, widest.doubtful && !measured: // only words such as NaN, or codes
	case integers && !widest.beyondBigInt:
		return tablefunc.BigInt
	case integers && digits <= tablefunc.MaxDecimalWidth:
		return tablefunc.HugeInt
	case !integers && !widest.beyondDouble:
		c.printedDoubles = long && len(values) >= 1000
		return tablefunc.Double
	case !widest.scientific && digits <= tablefunc.MaxDecimalWidth:
		return tablefunc.Decimal{Width: min(max(digits, usualWholeDigits+widest.fraction), tablefunc.MaxDecimalWidth), Scale: widest.fraction}
	}
	return nil
}

var versionName = regexp.MustCompile(`(?i:(^|[^a-z])(ver(sion)?|release))$|[a-z]Version$`)

// losesZero reports whether text, as a version, differs from its number: 1.10 is not 1.1.
func losesZero(text []byte) bool {
	_, minor, _ := bytes.Cut(text, []byte("."))
	return len(minor) > 1 && minor[len(minor)-1] == '0'
}

// tenthVersion returns a value like 1.10, if the column also counts up to it by 1.9.
func tenthVersion(values [][]byte) []byte {
	seen := map[string]bool{}
	for _, text := range values {
		seen[string(text)] = true
	}
	for _, text := range values {
		if major, ok := bytes.CutSuffix(text, []byte(".10")); ok && seen[string(major)+".9"] {
			return text
		}
	}
	return nil
}

// inferNumber makes a column numeric if that loses nothing of its values. Only its name makes
// versions of them, since prices are typed as 4.5 and 4.10 too.
func (c *Column) inferNumber(values [][]byte, e numberEvidence) {
	if c.versions = versionName.MatchString(c.Name); c.versions {
		if i := slices.IndexFunc(values, losesZero); i >= 0 {
			c.Warning = fmt.Sprintf("column %q is read as text, since %s looks like a version: give a type in columns if it is a number", c.Name, record.Excerpt(values[i]))
			return
		}
	} else if e.dotted {
		if text := tenthVersion(values); text != nil {
			c.Warning = fmt.Sprintf("column %q is read as numbers, though %s may be a version: give a type in columns to be sure", c.Name, record.Excerpt(text))
		}
	}
	c.Type = c.numberType(values)
}
