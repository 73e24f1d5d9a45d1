package mysql

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/tablefunc"
)

func compare(name string, column rdbms.Column, c tablefunc.Condition, usual func(string) string) string {
	switch decimal, _ := column.Type.(tablefunc.Decimal); {
	case column.Type == tablefunc.TimestampTZ:
		return instantTest(name, column, c)
	case nativeOf(column).tick > time.Microsecond:
		return tickTest(name, column, c)
	case column.Trust == rdbms.TrustComputed && decimal.Scale > 0:
		name = fmt.Sprintf("ROUND(%s, %d)", name, decimal.Scale)
	}
	return usual(name)
}

// times returns the constants of c, or nil if MySQL has no such times. A time of day is on 1 January 2000.
func times(c tablefunc.Condition) []time.Time {
	var all []time.Time
	for _, v := range c.Values {
		t, ok := v.Time()
		if v.Type() == tablefunc.Time {
			var err error
			t, err = time.Parse(time.DateTime, "2000-01-01 "+v.String())
			ok = err == nil
		}
		if !ok || t.Year() < 1 || t.Year() > 9999 {
			return nil
		}
		all = append(all, t)
	}
	return all
}

// instantTest compares a TIMESTAMP by its seconds since 1970, since a clock that is put back
// shows an hour twice. A wider range of clock times lets an index serve.
func instantTest(name string, column rdbms.Column, c tablefunc.Condition) string {
	instants := times(c)
	if instants == nil || slices.ContainsFunc(instants, func(t time.Time) bool { return t.Unix() < 0 }) {
		return ""
	}
	constants := make([]string, len(instants))
	for i, t := range instants {
		constants[i] = fmt.Sprintf("%d.%06d", t.Unix(), t.Nanosecond()/1000)
	}
	var terms []string
	if exact := rdbms.Test("UNIX_TIMESTAMP("+name+")", c.Op, constants...); exact != "" && column.Trust != rdbms.TrustComputed {
		terms = append(terms, exact)
	}
	bound := func(op tablefunc.Op, seconds int64, needed ...tablefunc.Op) {
		const day = 24 * 60 * 60
		if slices.Contains(needed, c.Op) && day < seconds && seconds < math.MaxInt32-day {
			terms = append(terms, rdbms.Test(name, op, fmt.Sprintf("FROM_UNIXTIME(%d)", seconds)))
		}
	}
	const longestChange = 3 * 60 * 60
	first, last := slices.MinFunc(instants, time.Time.Compare), slices.MaxFunc(instants, time.Time.Compare)
	bound(tablefunc.GreaterEqual, first.Unix()-longestChange, tablefunc.Equal, tablefunc.In, tablefunc.Greater, tablefunc.GreaterEqual)
	bound(tablefunc.LessEqual, last.Unix()+longestChange, tablefunc.Equal, tablefunc.In, tablefunc.Less, tablefunc.LessEqual)
	return strings.Join(terms, " AND ")
}

// tickTest sends only constants that the column can hold, which leaves the server nothing to round.
func tickTest(name string, column rdbms.Column, c tablefunc.Condition) string {
	layout := rdbms.TimestampLayout
	if column.Type == tablefunc.Time {
		_, layout, _ = strings.Cut(layout, " ")
	}
	op, constants := c.Op, []string(nil)
	for _, t := range times(c) {
		held := t.Truncate(nativeOf(column).tick)
		if constants = append(constants, held.Format("'"+layout+"'")); held.Equal(t) {
			continue
		}
		switch op {
		case tablefunc.Less:
			op = tablefunc.LessEqual
		case tablefunc.NotEqual, tablefunc.NotIn:
			return ""
		default: // the rows that it adds are checked again
		}
	}
	if constants == nil {
		return ""
	}
	return rdbms.Test(name, op, constants...)
}
