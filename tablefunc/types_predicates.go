package tablefunc

import "strings"

func within(t Type, first, last Basic) bool {
	basic, _ := t.(Basic)
	return first <= basic && basic <= last
}

// IsInteger reports whether t is one of TINYINT to UHUGEINT.
func IsInteger(t Type) bool { return within(t, TinyInt, UHugeInt) }

// IsFloat reports whether t is FLOAT or DOUBLE.
func IsFloat(t Type) bool { return within(t, Float, Double) }

// IsNumber reports whether t is an integer, a BIGNUM, a float or a DECIMAL.
func IsNumber(t Type) bool { return Is[Decimal](t) || within(t, TinyInt, Double) }

// IsTemporal reports whether t is a date, a time or a timestamp of any kind.
func IsTemporal(t Type) bool { return within(t, Date, TimestampTZ) || t == TimestampTZNS }

// IsTimeOfDay reports whether t is TIME, TIME_NS or TIMETZ.
func IsTimeOfDay(t Type) bool { return within(t, Time, TimeTZ) }

// IsInstant reports whether t is a timestamp with a time zone.
func IsInstant(t Type) bool { return t == TimestampTZ || t == TimestampTZNS }

// IsNested reports whether a value of t may hold other values. JSON is text, and so is not.
func IsNested(t Type) bool {
	switch t := t.(type) {
	case List, Array, Struct, Map:
		return true
	case Other:
		name, _, _ := strings.Cut(string(t), "(")
		return name == "UNION" || name == "VARIANT" || name == "TUPLE" || name == "STRUCT"
	}
	return false
}

// Is reports whether t is a T, as in Is[List](t).
func Is[T Type](t Type) bool {
	_, ok := t.(T)
	return ok
}
