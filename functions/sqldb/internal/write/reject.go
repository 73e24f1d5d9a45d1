package write

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/prose"
)

// The server refuses a row long after DuckDB has taken it back. Few are refused, so each is
// kept in the quickest form, and spelt only for its reject.

// What a kept value begins with. Then come two numbers, and for text as many bytes as the first says.
const (
	keptNull = iota
	keptPlain
	keptOdd
	keptList
	keptVerbatim
)

func keep(dst []byte, d *rdbms.Domain, v *rdbms.Value) []byte {
	add := func(tag byte, a, b int64) []byte {
		return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(append(dst, tag), uint64(a)), uint64(b))
	}
	switch {
	case v.Null:
		return append(dst, keptNull)
	case v.Nested:
		dst = add(keptList, int64(len(v.Elements)), 0)
		for i := range v.Elements {
			dst = keep(dst, leaf(d), &v.Elements[i])
		}
		return dst
	case v.Verbatim:
		return append(add(keptVerbatim, int64(len(v.Text)), 0), v.Text...)
	case v.Odd:
		return add(keptOdd, int64(math.Float64bits(v.Float)), 0)
	}
	switch d.Kind {
	case rdbms.BooleanKind, rdbms.IntegerKind, rdbms.TimeKind, rdbms.ZonedTimeKind:
		return add(keptPlain, v.Int, int64(v.Offset))
	case rdbms.IntervalKind:
		return add(keptPlain, v.Int, int64(v.Months)<<32|int64(uint32(v.Days)))
	case rdbms.FloatKind, rdbms.DoubleKind:
		return add(keptPlain, int64(math.Float64bits(v.Float)), 0)
	case rdbms.DateKind, rdbms.TimestampKind, rdbms.InstantKind:
		return add(keptPlain, v.Time.Unix(), int64(v.Time.Nanosecond()))
	default:
		return append(add(keptPlain, int64(len(v.Text)), 0), v.Text...)
	}
}

func leaf(d *rdbms.Domain) *rdbms.Domain {
	for d.Elem != nil {
		d = d.Elem
	}
	return d
}

// A keptRow is what is left to be shown of a row.
type keptRow []byte

// show returns a kept row as a JSON array of texts.
func show(columns []*rdbms.Field, row keptRow) string {
	list := []byte{'['}
	for _, f := range columns {
		text, null := row.next(leaf(&f.Domain))
		list = appendJSON(list, null, func() string { return text })
	}
	return string(append(list, ']'))
}

func appendJSON(list []byte, null bool, text func() string) []byte {
	if len(list) > 1 {
		list = append(list, ',')
	}
	if null {
		return append(list, "null"...)
	}
	return gjson.AppendJSONString(list, text())
}

func (r *keptRow) take(n int64) (taken []byte) {
	taken, *r = (*r)[:n], (*r)[n:]
	return taken
}

func (r *keptRow) next(d *rdbms.Domain) (text string, null bool) {
	tag := r.take(1)[0]
	if tag == keptNull {
		return "NULL", true
	}
	a, b := int64(binary.LittleEndian.Uint64(r.take(8))), int64(binary.LittleEndian.Uint64(r.take(8)))
	v := rdbms.Value{Int: a, Offset: int32(b), Float: math.Float64frombits(uint64(a)), Time: time.Unix(a, b).UTC()}
	switch tag {
	case keptList:
		elements := make([]string, a)
		for i := range elements {
			elements[i], _ = r.next(d)
		}
		return "[" + strings.Join(elements, ", ") + "]", false
	case keptVerbatim:
		return string(r.take(a)), false
	case keptOdd:
		return strconv.FormatFloat(v.Float, 'g', -1, 64), false
	}
	switch d.Kind {
	case rdbms.BooleanKind:
		return strconv.FormatBool(a != 0), false
	case rdbms.IntervalKind:
		return fmt.Sprintf("%d months %d days %d microseconds", b>>32, int32(b), a), false
	case rdbms.InstantKind:
		return string(d.Spell(nil, &v)) + "+00", false
	case rdbms.TextKind, rdbms.JSONKind, rdbms.BytesKind, rdbms.UUIDKind, rdbms.DecimalKind:
		v.Text = r.take(a)
	default:
	}
	return prose.Spell(string(d.Spell(nil, &v))), false
}
