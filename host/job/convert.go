package job

import (
	"fmt"

	"github.com/gadwall-db/gadwall/internal/datepattern"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// text returns v as Addax's cast to String writes it.
func (f *flow) text(v value) value {
	as := func(format string, args ...any) value {
		return value{f.let(format, args...), tablefunc.Varchar, kindString}
	}
	decimal, isDecimal := v.typ.(tablefunc.Decimal)
	switch {
	case v.typ == tablefunc.Varchar:
		return value{v.sql, v.typ, kindString}
	case v.typ == tablefunc.Blob:
		text := as("%s(%s)", f.s.parser(v.typ, tablefunc.Varchar), v)
		f.dirtyIfLost(v, text.sql, "bytes that are not UTF-8 cannot become text")
		return text
	case f.s.job.calendar.patternFor(v) != nil:
		return f.formatDate(v, f.s.job.calendar.patternFor(v))
	case v.kind == kindTimestamp:
		return as("coalesce(%s(%s), %[2]s::VARCHAR)", f.s.timestampWriter(v.typ), v)
	case v.typ == tablefunc.TimestampTZ:
		return as("%s::TIMESTAMP::VARCHAR", v)
	case isDecimal && decimal.Width == decimal.Scale: // DuckDB would write .5
		return as(`regexp_replace(%s::VARCHAR, '^(-?)\.', '\10.')`, v)
	}
	return as("%s", v.display())
}

// printsAsItIs reports whether DuckDB's text of v is Addax's too.
func (f *flow) printsAsItIs(v value) bool {
	if decimal, ok := v.typ.(tablefunc.Decimal); ok {
		return decimal.Width > decimal.Scale
	}
	return isInteger(v.typ) || isFloat(v.typ) || v.typ == tablefunc.Boolean ||
		v.kind == kindDate && v.typ != tablefunc.TimestampTZ && f.s.job.calendar.patternFor(v) == nil
}

func (f *flow) formatDate(v value, pattern *datepattern.Pattern) value {
	// No pattern spells infinity.
	return value{f.let("coalesce(%s(%s), %[2]s::VARCHAR)", f.s.dateWriter(v.typ, pattern), v), tablefunc.Varchar, kindString}
}

// convert returns v as a value of another type. A row whose value that type cannot
// hold exactly is dirty, and its reason begins with what.
func (f *flow) convert(v value, to tablefunc.Type, what string) value {
	switch {
	case to == tablefunc.Varchar:
		return f.text(v)
	case v.typ.String() == to.String():
		return v
	}
	converted := value{f.exactly(v, to), to, kindOf(to)}
	f.dirtyIfLost(v, converted.sql, fmt.Sprintf("%s cannot hold the value as %v", what, to))
	return converted
}

// exactly returns v as another type, or NULL where that would change it. DuckDB's own
// casts round and cut, so they serve only where they cannot, or are checked.
func (f *flow) exactly(v value, to tablefunc.Type) string {
	fromScale, fromExact := scaleOf(v.typ)
	toScale, toExact := scaleOf(to)
	switch {
	case v.typ.String() == to.String():
		return v.sql
	case isInteger(v.typ) && isInteger(to), fromExact && toExact && fromScale <= toScale && toScale > 0,
		v.typ == tablefunc.Boolean && (toExact || isFloat(to)):
		return f.let("TRY_CAST(%s AS %v)", v, to)
	case fromExact && fromScale == 0 && isFloat(to), isInteger(v.typ) && to == tablefunc.Boolean:
		return f.reversibly(v, to)
	case to == tablefunc.Boolean && v.kind == kindLong:
		return f.let("CASE %s WHEN '1' THEN true WHEN '0' THEN false END", f.text(v))
	case to == tablefunc.Boolean:
		return f.let("CASE WHEN %s = 'true' THEN true WHEN %[1]s = 'false' THEN false WHEN lower(%[1]s) IN ('true', 'false') THEN lower(%[1]s) = 'true' END", f.text(v))
	case to == tablefunc.Blob:
		return f.let("encode(%s)", f.text(v))
	case isTemporal(v.typ) && isTemporal(to):
		return f.retime(v, to)
	case isTemporal(v.typ) && isInteger(to):
		instant := value{f.retime(v, tablefunc.TimestampTZ), tablefunc.TimestampTZ, v.kind}
		return f.let("TRY_CAST(CASE WHEN epoch_us(%s) %% 1000 = 0 THEN epoch_ms(%[1]s) END AS %v)", instant, to)
	case v.kind == kindLong && isTemporal(to):
		instant := f.let("TRY(make_timestamptz(%s * 1000))", f.exactly(v, tablefunc.BigInt))
		return f.retime(value{instant, tablefunc.TimestampTZ, kindDate}, to)
	}
	text := f.text(v)
	if _, opaque := to.(tablefunc.Other); opaque {
		if _, alsoOpaque := v.typ.(tablefunc.Other); isNested(to) && (v.typ == tablefunc.JSON || alsoOpaque && isNested(v.typ)) {
			// A member of a UNION is cast as DuckDB casts, which rounds.
			cast := f.let("TRY(CAST(%s AS %v))", v, to)
			return f.let("CASE WHEN to_json(%s)::VARCHAR = TRY(json(%s))::VARCHAR THEN %[1]s END", cast, text)
		}
		if v.typ == tablefunc.JSON || isNested(v.typ) || v.typ == tablefunc.Varchar {
			return f.let("TRY(CAST(%s AS %v))", v, to)
		}
		return f.let("coalesce(TRY(CAST(%s AS %v)), TRY(CAST(%s AS %[2]v)))", v, to, text)
	}
	stored := storable(to, isNested(v.typ) && holdsBytes(v.typ))
	parsed := f.let("%s(%s)", f.s.parser(tablefunc.Varchar, stored), text)
	if stored.String() != to.String() {
		return f.let("TRY(CAST(%s AS %v))", parsed, to)
	}
	return parsed
}

// reversibly casts v, if the result casts back to the same value.
func (f *flow) reversibly(v value, to tablefunc.Type) string {
	cast := f.let("TRY(CAST(%s AS %v))", v, to)
	return f.let("CASE WHEN TRY(CAST(%s AS %v)) = %s THEN %[1]s END", cast, v.typ, v)
}

// retime converts between dates and times. A time of day falls on 1 January 1970, and
// an instant is what the job's clock shows.
func (f *flow) retime(v value, to tablefunc.Type) string {
	switch {
	case v.typ == to:
		return v.sql
	case v.typ == tablefunc.TimestampTZ:
		return f.retime(value{f.let("TRY(%s::TIMESTAMP)", v), tablefunc.Timestamp, v.kind}, to)
	case isClock(to):
		return f.let("%s(%s::VARCHAR)", f.s.parser(tablefunc.Varchar, to), v)
	case isClock(v.typ):
		return f.let("%s('1970-01-01 ' || %s::VARCHAR)", f.s.parser(tablefunc.Varchar, to), v)
	case to == tablefunc.Timestamp, v.typ == tablefunc.Timestamp:
		return f.reversibly(v, to)
	}
	return f.retime(value{f.reversibly(v, tablefunc.Timestamp), tablefunc.Timestamp, v.kind}, to)
}

// storable returns the type nearest to t that a vector can be written in. Bytes that
// JSON has escaped stay text, for a cast to undo the escapes.
func storable(t tablefunc.Type, escapedBytes bool) tablefunc.Type {
	switch t := t.(type) {
	case tablefunc.List:
		return tablefunc.List{Elem: storable(t.Elem, escapedBytes)}
	case tablefunc.Array:
		return tablefunc.List{Elem: storable(t.Elem, escapedBytes)}
	case tablefunc.Map:
		return tablefunc.Map{Key: storable(t.Key, escapedBytes), Value: storable(t.Value, escapedBytes)}
	case tablefunc.Struct:
		return tablefunc.Struct(each(t, func(field tablefunc.Column) tablefunc.Column {
			return tablefunc.Column{Name: field.Name, Type: storable(field.Type, escapedBytes)}
		}))
	case tablefunc.Other:
		return tablefunc.Varchar
	}
	if t == tablefunc.Blob && escapedBytes {
		return tablefunc.Varchar
	}
	return t
}

func holdsBytes(t tablefunc.Type) bool {
	return storable(t, true).String() != storable(t, false).String()
}
