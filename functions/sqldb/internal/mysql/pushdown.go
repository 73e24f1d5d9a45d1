package mysql

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	gomysql "github.com/go-sql-driver/mysql"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/tablefunc"
)

var conditions = rdbms.Conditions{
	Bytewise: "CAST(CONVERT(%s USING utf8mb4) AS BINARY)", Recodes: true, Compare: compare,
	EmptyText: "SPACE(0)", // MariaDB's EMPTY_STRING_IS_NULL
	Constant: func(v tablefunc.Value) any {
		if v.Type() == tablefunc.Blob {
			return rdbms.Literal(fmt.Sprintf("X'%x'", v.String()))
		}
		return nil
	},
	// Open spells out the parameters of a statement that has too many.
	Pack: func(tablefunc.Op, []any) (string, any) { return "", nil }, MostParams: math.MaxInt,
}

var pushdown = rdbms.Pushdown{
	Nulls: rdbms.NullsLeast, Treat: treat,
	GivesUp: func(err error) bool {
		const outOfSortMemory, tableFull, outOfRange = 1038, 1114, 1690
		refusal, ok := errors.AsType[*gomysql.MySQLError](err)
		return ok && slices.Contains([]uint16{outOfSortMemory, tableFull, outOfRange}, refusal.Number)
	},
}

// The server sorts and groups by only the first max_sort_length bytes of a value, which every
// session keeps at 1,024 or more. That is enough for shortText characters. A column that may hold more
// has the collation mayBeLong.
const (
	shortText                 = "255"
	mayBeLong rdbms.Collation = "long"
)

// collationFact is the [rdbms.Collation] of a row of information_schema.columns.
const collationFact = `CASE WHEN character_maximum_length > ` + shortText + ` THEN '` + string(mayBeLong) + `' WHEN data_type IN ('enum', 'set') THEN 'equals'
	WHEN data_type = 'varchar' AND collation_name IN ('utf8mb4_0900_bin', 'utf8mb4_nopad_bin') THEN 'sorts' END`

// shown returns what compares as the column's values do once they are read.
func shown(name string, c rdbms.Column) string {
	switch decimal, _ := c.Type.(tablefunc.Decimal); {
	case nativeOf(c).name == "YEAR": // else 24 equals the year 2024
		return "(" + name + " + 0)"
	case nativeOf(c).name == "BIT":
		return "CAST(" + name + " AS UNSIGNED)"
	case c.Trust == rdbms.TrustComputed && nativeOf(c).name == "DECIMAL":
		return fmt.Sprintf("ROUND(%s, %d)", name, decimal.Scale)
	}
	return name
}

const clockTimes = "has only clock times in a view, and those repeat an hour each year"

func treat(name string, c rdbms.Column, t *rdbms.Treatment) {
	switch native := nativeOf(c).name; {
	case t.Value == "":
		return
	case native == "TIMESTAMP" && c.Trust == rdbms.TrustComputed:
		*t = rdbms.Treatment{Count: t.Count, Why: clockTimes}
	case native == "TIMESTAMP": // it sorts by its instant, but MAX and GROUP BY take its clock time
		t.By(fmt.Sprintf(unixTime, name), rdbms.Decoder(setUnixTime))
		t.Indexed, t.Seeks = name, true
	case native == "FLOAT": // as text it has only six digits
		t.By(name+" * 1e0", nil)
		t.Indexed, t.Seeks = name, true
	case native == "DOUBLE": // a sum that overflows may go on from the greatest number
		t.Sum.Doubt = "ABS(" + name + ") > 1e290"
	case c.Collation == mayBeLong:
		t.Value, t.Usual, t.Unusual = "", "CHAR_LENGTH("+name+") <= "+shortText, "CHAR_LENGTH("+name+") > "+shortText
		t.Group.Doubt = t.Unusual
	case shown(name, c) != name:
		t.By(shown(name, c), nil)
	}
	if tablefunc.IsTemporal(c.Type) && c.Type != tablefunc.Time { // a zero date is an error, and no early day
		t.Count.Doubt = name + " + 0 = 0"
	}
}

func compare(c rdbms.Comparer) string {
	switch native := nativeOf(c.Subject); {
	case native.name == "TIMESTAMP":
		return instantTest(c)
	case native.tick > 0:
		layout := rdbms.TimestampLayout
		if c.Subject.Type == tablefunc.Time {
			_, layout, _ = strings.Cut(layout, " ")
		}
		return c.TickTest(c.Name, native.tick, func(t time.Time) string { return t.Format(layout) })
	}
	return c.Usual(shown(c.Name, c.Subject))
}

// instantTest compares a TIMESTAMP by its seconds since 1970, since a clock that is put back
// shows an hour twice. A wider range of clock times lets an index serve.
func instantTest(c rdbms.Comparer) string {
	instants := c.Times()
	if instants == nil {
		return ""
	}
	var terms []string
	if c.Subject.Trust == rdbms.TrustComputed {
		c.Inexact(clockTimes)
	} else {
		terms = append(terms, c.Test("UNIX_TIMESTAMP("+c.Name+")", c.Op, each.Map(instants, func(t time.Time) any {
			return rdbms.Literal(fmt.Sprintf("%d.%06d", t.Unix(), t.Nanosecond()/1000)) // any before 1970 is below them all
		})...))
	}
	bound := func(op tablefunc.Op, seconds int64, needed ...tablefunc.Op) {
		const day = 24 * 60 * 60
		if slices.Contains(needed, c.Op) && day < seconds && seconds < math.MaxInt32-day {
			terms = append(terms, fmt.Sprintf("%s %s FROM_UNIXTIME(%d)", c.Name, op, seconds))
		}
	}
	const longestChange = 3 * 60 * 60
	first, last := slices.MinFunc(instants, time.Time.Compare), slices.MaxFunc(instants, time.Time.Compare)
	bound(tablefunc.GreaterEqual, first.Unix()-longestChange, tablefunc.Equal, tablefunc.In, tablefunc.Greater, tablefunc.GreaterEqual)
	bound(tablefunc.LessEqual, last.Unix()+longestChange, tablefunc.Equal, tablefunc.In, tablefunc.Less, tablefunc.LessEqual)
	return strings.Join(terms, " AND ")
}

// mostParams is where a statement's parameters are spelt out. It may have 65,535.
const mostParams = 4000

// withRoomForKeys keeps MySQL to its index for a long list, whose ranges take more memory than it allows.
func (c *conn) withRoomForKeys(query string) string {
	const long = 20_000
	if c.mariadb || len(query) < long {
		return query
	}
	return strings.Replace(query, "SELECT ", "SELECT /*+ SET_VAR(range_optimizer_max_mem_size = 268435456) */ ", 1)
}
