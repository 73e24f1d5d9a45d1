package sqlite

import (
	"bytes"
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/exact"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A declaration is the Native of a field.
type declaration struct {
	// rdbms.Column is the field as it is read. What is written must read back the same.
	rdbms.Column
	// size is the first number in the type's brackets, or -1.
	size int
	// numeric says that its affinity turns text that looks like a number into one.
	numeric bool
}

var (
	firstNumber = regexp.MustCompile(`\(\s*(\d+)`)
	// keepsText matches the types that have the affinity of text, or none.
	keepsText = regexp.MustCompile(`CHAR|CLOB|TEXT|BLOB|^$`)
)

func fieldOf(name, declared string, strict bool) *rdbms.Field {
	upper := strings.ToUpper(declared)
	d := declaration{Column: columnNamed(upper), size: -1}
	d.numeric = strings.Contains(upper, "INT") || !keepsText.MatchString(upper) && (!strict || upper != "ANY")
	if size := firstNumber.FindStringSubmatch(upper); size != nil && !strings.HasPrefix(upper, dialect.SQLiteLongDecimal) {
		d.size, _ = strconv.Atoi(size[1]) // or no limit
	}
	f := &rdbms.Field{Name: name, Declared: cmp.Or(declared, "a column without a type"), Untyped: declared == "" || strings.EqualFold(declared, "ANY"), Native: d}
	if tablefunc.IsInteger(d.Type) { // the rest of its Domain waits for the rows' type
		f.Kind = rdbms.IntegerKind
	}
	return f
}

var anyDecimal = rdbms.Domain{Kind: rdbms.DecimalKind, Whole: 1000, Scale: 1000}

// domainOf has the declared type hold, though SQLite would store anything. Where there is none,
// the values keep their own.
func domainOf(f *rdbms.Field) rdbms.Domain {
	d := f.Native.(declaration)
	t, digits := d.Type, 6
	if d.size >= 0 {
		digits = min(d.size, 9)
	}
	switch {
	case d.Unsized && !tablefunc.IsFloat(f.From), t == tablefunc.Varchar && strings.HasPrefix(f.Declared, dialect.SQLiteLongDecimal):
		return anyDecimal
	case d.Unsized, d.Untyped && (tablefunc.IsNumber(f.From) || f.From == tablefunc.Boolean || f.From == tablefunc.Blob):
		if t = f.From; tablefunc.IsNumber(t) && !tablefunc.IsFloat(t) {
			return anyDecimal
		}
	case t == tablefunc.TimestampNS || t == tablefunc.TimeNS || t == tablefunc.TimestampTZNS:
		digits = 9
	case t == tablefunc.TimestampMS:
		digits = 3
	case t == tablefunc.TimestampS:
		digits = 0
	}
	switch decimal, isDecimal := t.(tablefunc.Decimal); {
	case isDecimal:
		return rdbms.Domain{Kind: rdbms.DecimalKind, Whole: decimal.Width - decimal.Scale, Scale: decimal.Scale}
	case tablefunc.IsInteger(t):
		integers := rdbms.Integers(64, true)
		integers.Canonical = true
		return integers
	case tablefunc.IsFloat(t):
		return rdbms.Domain{Kind: rdbms.DoubleKind, Infinite: true}
	case t == tablefunc.TimeTZ:
		return rdbms.Domain{Kind: rdbms.ZonedTimeKind, Scale: digits}
	case tablefunc.IsTimeOfDay(t):
		return rdbms.Domain{Kind: rdbms.TimeKind, Scale: digits}
	case t == tablefunc.Date:
		return rdbms.Domain{Kind: rdbms.DateKind, Infinite: true, Verbatim: hasTimeOfDay}
	case tablefunc.IsInstant(t):
		return rdbms.Domain{Kind: rdbms.InstantKind, Scale: digits, Infinite: true}
	case tablefunc.IsTemporal(t):
		return rdbms.Domain{Kind: rdbms.TimestampKind, Scale: digits, Infinite: true}
	case t == tablefunc.Boolean:
		return rdbms.Domain{Kind: rdbms.BooleanKind}
	case t == tablefunc.Blob:
		return rdbms.Domain{Kind: rdbms.BytesKind}
	case t == tablefunc.UUID:
		return rdbms.Domain{Kind: rdbms.UUIDKind}
	case t == tablefunc.JSON:
		return rdbms.Domain{Kind: rdbms.JSONKind}
	case d.Untyped:
		return rdbms.Domain{}
	}
	return rdbms.Domain{Characters: max(d.size, 0)}
}

// hasTimeOfDay is for text that a DATE column keeps whole, as SQLite's users often have it do.
func hasTimeOfDay(text []byte) bool {
	_, ok := exact.ParseMoment(text, true)
	return ok && bytes.IndexByte(text, ':') >= 0
}
