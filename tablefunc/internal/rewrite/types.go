package rewrite

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/sqllex"
)

// A valueType is spelt as DESCRIBE gives it.
type valueType string

const (
	boolean valueType = "BOOLEAN"
	double  valueType = "DOUBLE"
	varchar valueType = "VARCHAR"
	blob    valueType = "BLOB"
	// null is that of a bare NULL, also within another type, as in that of [].
	null valueType = `"NULL"`
	// longNumber is that of a number whose digits DuckDB would not keep.
	longNumber valueType = "a long number"
)

// The most digits of a DECIMAL, and how many a DOUBLE keeps of any number.
const decimalDigits, doubleDigits = 38, 15

var integerDigits = map[valueType]int{"TINYINT": 3, "UTINYINT": 3, "SMALLINT": 5, "USMALLINT": 5, "INTEGER": 10, "UINTEGER": 10,
	"BIGINT": 19, "UBIGINT": 20, "HUGEINT": 39, "UHUGEINT": 39}

// digits are those before and after the point.
type digits struct{ whole, fraction int }

func (d digits) width() int { return d.whole + d.fraction }

func (d digits) decimal() valueType {
	return valueType(fmt.Sprintf("DECIMAL(%d,%d)", d.width(), d.fraction))
}

// digits returns those of an integer or a DECIMAL type.
func (t valueType) digits() (d digits, ok bool) {
	if d.whole, ok = integerDigits[t]; ok || !strings.HasPrefix(string(t), "DECIMAL(") || t.isNested() {
		return d, ok
	}
	_, err := fmt.Sscanf(string(t), "DECIMAL(%d,%d)", &d.whole, &d.fraction)
	d.whole -= d.fraction
	return d, err == nil
}

func (t valueType) isNumber() bool {
	_, exact := t.digits()
	return exact || t == double || t == "FLOAT" || t == "BIGNUM"
}

// scale returns the digits that a number has after its point, or -1 if they vary.
func (t valueType) scale() int {
	if d, ok := t.digits(); ok {
		return d.fraction
	}
	return -1
}

func (t valueType) isNested() bool {
	name, _, _ := strings.Cut(string(t), "(")
	return strings.HasSuffix(string(t), "]") || slices.Contains([]string{"STRUCT", "MAP", "UNION", "VARIANT", "TUPLE"}, name)
}

// fields returns those of a STRUCT.
func (t valueType) fields() (names []string, types []valueType) {
	if !strings.HasPrefix(string(t), "STRUCT(") || !strings.HasSuffix(string(t), ")") {
		return nil, nil
	}
	list, _ := sqllex.DuckDB.Code(string(t)).From(1).Group()
	for _, field := range list.Split(",") {
		names, types = append(names, field.At(0).Text), append(types, valueType(field.From(1).In(string(t))))
	}
	return names, types
}

// numberType returns a type that is as wide as the one that DuckDB gives a number.
func numberType(text string) valueType {
	mantissa, exponent, isFloat := strings.Cut(strings.ToLower(strings.ReplaceAll(text, "_", "")), "e")
	whole, fraction, isDecimal := strings.Cut(mantissa, ".")
	switch d := (digits{len(whole), len(fraction)}); {
	case isFloat && len(strings.Trim(whole+fraction, "0")) <= doubleDigits && len(strings.TrimLeft(exponent, "+-0")) < 3:
		return double
	case isFloat, d.width() > decimalDigits:
		return longNumber
	case isDecimal:
		return d.decimal()
	case d.whole < 10:
		return "INTEGER"
	case d.whole < 19:
		return "BIGINT"
	}
	return "HUGEINT"
}

// commonType returns the type that DuckDB gives values of two types, if that changes none of them.
func commonType(a, b valueType) (_ valueType, exact bool) {
	switch {
	case a == b, b == null:
		return a, true
	case a == null:
		return b, true
	case strings.HasSuffix(string(a), "[]") && strings.HasSuffix(string(b), "[]"):
		elem, exact := commonType(a[:len(a)-2], b[:len(b)-2])
		return elem + "[]", exact
	case a.isNested():
		return commonStruct(a, b)
	}
	x, isExact := a.digits()
	y, isExactToo := b.digits()
	common := digits{max(x.whole, y.whole), max(x.fraction, y.fraction)}
	if a == double && isExactToo || b == double && isExact {
		return double, common.width() <= doubleDigits
	}
	return common.decimal(), isExact && isExactToo && common.width() <= decimalDigits
}

func commonStruct(a, b valueType) (_ valueType, exact bool) {
	names, types := a.fields()
	otherNames, otherTypes := b.fields()
	if names == nil || !slices.Equal(names, otherNames) {
		return a, false
	}
	for i := range names {
		common, exact := commonType(types[i], otherTypes[i])
		if !exact {
			return a, false
		}
		names[i] += " " + string(common)
	}
	return valueType("STRUCT(" + strings.Join(names, ", ") + ")"), true
}
