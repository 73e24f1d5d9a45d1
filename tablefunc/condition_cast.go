package tablefunc

import (
	"math"
	"math/big"
	"strconv"
	"time"

	"github.com/gadwall-db/gadwall/tablefunc/internal/pushdown"
)

// A span is the values of a column that a cast makes equal to a constant: those from one, up to
// but without another. Those before it are made less, and those after it greater.
type span struct {
	from, before Value
	single       bool // it has one value
}

// acrossCast turns a test of a column that is cast, as in t::DATE = '2024-03-15', into a test of the column.
func (t *translator) acrossCast(c Condition, typ Type) (Condition, bool) {
	if len(c.Values) == 0 || c.Op == Prefix {
		return c, false
	}
	spans := make([]span, len(c.Values))
	for i, v := range c.Values {
		var ok bool
		if spans[i], ok = t.spanOf(v, typ); !ok {
			t.loose = true
			c, ok = acrossZones(c, typ)
			return c, ok && t.gregorian
		}
	}
	test := func(op Op, values ...Value) Condition { return Condition{Op: op, Values: values} }
	switch first := spans[0]; {
	case len(spans) == 1 && first.single, c.Op == Less, c.Op == GreaterEqual:
		return test(c.Op, first.from), true
	case c.Op == Greater:
		return test(GreaterEqual, first.before), true
	case c.Op == LessEqual:
		return test(Less, first.before), true
	}
	list, all := test(In), Condition{Op: Or}
	from, before := GreaterEqual, Less
	if c.Op == NotEqual || c.Op == NotIn {
		list.Op, all.Op, from, before = NotIn, And, Less, GreaterEqual
	}
	for _, s := range spans {
		if s.single {
			list.Values = append(list.Values, s.from)
		} else {
			all.Terms = append(all.Terms, Condition{Op: opposite[all.Op], Terms: []Condition{test(from, s.from), test(before, s.before)}})
		}
	}
	if len(list.Values) > 0 {
		all.Terms = append(all.Terms, list)
	}
	if len(all.Terms) == 1 {
		return all.Terms[0], true
	}
	return all, true
}

func (t *translator) spanOf(v Value, column Type) (span, bool) {
	if limits := exactRangeOf(column); limits.Applies() {
		// n >= 4.2 is n >= 5 only while n has no fractions, and the scan would not see one that has come.
		s, ok := numberSpan(v, column)
		return s, ok && (s.single || t.outdated == nil || !t.outdated())
	}
	if x, _ := v.Float(); column == Float && v.typ == Double && float64(float32(x)) == x {
		return span{from: Value{typ: Float, text: strconv.FormatFloat(x, 'g', -1, 32), valid: true}, single: true}, !math.IsInf(x, 0)
	}
	return t.timeSpan(v, column)
}

func scaleOf(t Type) int {
	decimal, _ := t.(Decimal)
	return decimal.Scale
}

// numberSpan is for the casts of integers and decimals that keep apart the values near v.
func numberSpan(v Value, column Type) (_ span, ok bool) {
	scale := scaleOf(column)
	unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
	units, single := new(big.Int), false // of the least value that is not below v
	switch x, _ := v.Float(); {
	case v.typ == Double && scale <= 15 && math.Abs(x)*math.Pow10(scale) < 1e15, v.typ == Float && scale == 0 && math.Abs(x) < 1<<24:
		nearest := math.Round(x * math.Pow10(scale))
		cast := nearest / math.Pow10(scale) // as DuckDB does it
		if single = cast == x; cast < x {
			nearest++
		}
		units.SetInt64(int64(nearest))
	case (IsInteger(v.typ) || Is[Decimal](v.typ)) && scaleOf(v.typ) >= scale:
		n, ok := new(big.Rat).SetString(v.text)
		if !ok {
			return span{}, false
		}
		n.Mul(n, new(big.Rat).SetInt(unit))
		if units.Div(n.Num(), n.Denom()); !n.IsInt() {
			units.Add(units, big.NewInt(1))
		}
		single = n.IsInt()
	default:
		return span{}, false
	}
	from := Value{typ: column, text: new(big.Rat).SetFrac(units, unit).FloatString(scale), valid: true}
	_, ok = scalarText(from, column)
	return span{from, from, single}, ok
}

const day = 24 * time.Hour

// grains has the distance between two values of each type of time.
var grains = map[Basic]time.Duration{Date: day, TimestampS: time.Second, TimestampMS: time.Millisecond, Timestamp: time.Microsecond, TimestampTZ: time.Microsecond}

func grainOf(t Type) time.Duration {
	basic, _ := t.(Basic)
	return grains[basic]
}

func (t *translator) timeSpan(v Value, column Type) (span, bool) {
	at, finite := v.Time()
	grain := grainOf(column)
	if grain == 0 || v.typ != Date && v.typ != Timestamp && v.typ != TimestampTZ || !finite || at.Year() < 1900 || at.Year() > 9998 {
		return span{}, false
	}
	ends := [2]time.Time{at, at.Add(grainOf(v.typ))}
	for i, end := range ends {
		if IsInstant(column) != IsInstant(v.typ) {
			if t.offset == nil || !t.gregorian {
				return span{}, false
			}
			offset, steady := t.offset(end)
			if !steady {
				return span{}, false
			}
			if IsInstant(column) {
				offset = -offset
			}
			end = end.Add(offset)
		}
		ends[i] = end.Add(grain - 1).Truncate(grain)
	}
	return span{timeValue(ends[0], column), timeValue(ends[1], column), ends[1].Sub(ends[0]) == grain}, true
}

func timeValue(at time.Time, typ Type) Value {
	layout := "2006-01-02 15:04:05.999999"
	if typ == Date {
		layout = time.DateOnly
	}
	v := Value{typ: typ, text: at.Format(layout), valid: true}
	if typ == TimestampTZ {
		v.text += "+00"
	}
	return v
}

// acrossZones turns a test of a column that is cast between an instant and a local date or time
// into a wider one, which holds in every zone.
func acrossZones(c Condition, typ Type) (Condition, bool) {
	const widestOffset = 16 * time.Hour
	or := Condition{Op: Or}
	for _, v := range c.Values {
		at, finite := v.Time()
		zoned := typ == TimestampTZ && (v.typ == Date || v.typ == Timestamp) || grainOf(typ) > 0 && typ != TimestampTZ && v.typ == TimestampTZ
		if !zoned || !finite || at.Year() < 2 || at.Year() > 9998 {
			return c, false
		}
		bound := func(op Op, offset time.Duration) Condition {
			return Condition{Op: op, Values: []Value{timeValue(at.Add(offset).Truncate(grainOf(typ)), typ)}}
		}
		from, to := bound(GreaterEqual, -widestOffset), bound(LessEqual, widestOffset)
		if v.typ == Date && c.Op != Less {
			to = bound(LessEqual, day+widestOffset)
		}
		switch c.Op {
		case Greater, GreaterEqual:
			return from, true
		case Less, LessEqual:
			return to, true
		case Equal, In:
			or.Terms = append(or.Terms, Condition{Op: And, Terms: []Condition{from, to}})
		}
	}
	if len(or.Terms) == 1 {
		return or.Terms[0], true
	}
	return or, len(or.Terms) > 0
}

// keepsOrder reports whether a cast of a column keeps its values apart and in their order, as
// those do that a UNION adds.
func keepsOrder(column Type, cast *pushdown.Expr) bool {
	to, err := ParseType(cast.Type.String())
	from, wider := exactRangeOf(column), exactRangeOf(to)
	switch {
	case err != nil || cast.Tries():
		return false
	case from.Applies():
		return wider.Applies() && scaleOf(to) >= scaleOf(column)
	}
	return column == Float && to == Double || to == Timestamp && grainOf(column) > 0 && column != TimestampTZ
}
