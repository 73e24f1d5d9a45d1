package sqlite

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// converted is the Native of a column whose values a pool's driver may convert by its declared type.
// For times it has the commonest shape of the first ones. Those of one shape sort as their texts do.
type converted struct {
	// layout is that of the time package, without the zone.
	layout, zone string
	// longYears, if the column has an index, is a condition that holds if it may have a year of
	// five digits or more, or +infinity.
	longYears string
}

// anyLongYear leaps through an index from one year to the next. ':' is the character after '9', and
// '!' keeps the column's affinity from making a number of a bound.
const anyLongYear = `EXISTS (WITH RECURSIVE gadwall_years(gadwall_year) AS (SELECT '' UNION ALL ` +
	`SELECT (SELECT substr(%[1]s, 1, 4) FROM %[2]s WHERE %[1]s >= gadwall_year || iif(gadwall_year = '', '0!', ':') AND %[1]s < ':' AND length(%[1]s) > 4 ORDER BY %[1]s LIMIT 1) ` +
	`FROM gadwall_years WHERE gadwall_year NOT NULL) ` +
	`SELECT 1 FROM gadwall_years CROSS JOIN %[2]s WHERE gadwall_year > '' AND %[1]s >= gadwall_year || '0!' AND %[1]s < gadwall_year || ':' ` +
	`UNION ALL SELECT 1 FROM %[2]s WHERE %[1]s > '+' AND %[1]s < ',')`

var shapedTime = regexp.MustCompile(`^\d{4}-\d\d-\d\d(?:([ T])\d\d:\d\d:\d\d(\.\d{1,9})?(Z|\+00|\+00:00)?)?$`)

// learnShape looks at the first values of a column of a table, whose name comes quoted.
func learnShape(ctx context.Context, c rdbms.Conn, table string, column rdbms.Column) (commonest converted, ok bool) {
	name, path := quote(column.Name), dialect.SQLite.Syntax.Code(table)
	// Reading the table will meet an error too.
	rows, _ := c.Texts(ctx, fmt.Sprintf(`SELECT +%s, EXISTS (SELECT 1 FROM pragma_index_list(?) i, pragma_index_xinfo(i.name) x
		WHERE NOT partial AND seqno = 0 AND x.name = ? AND upper(coll) = 'BINARY') FROM %s NOT INDEXED LIMIT %d`, name, table, sampleRows),
		path.At(len(path)-1).Value(), column.Name)
	seen := map[converted]int{}
	for _, row := range rows {
		if shape, ok := shapeOf(row[0], column.Type); ok {
			if seen[shape]++; seen[shape] > seen[commonest] {
				commonest = shape
			}
		}
	}
	if len(seen) > 0 && rows[0][1] == "1" {
		commonest.longYears = fmt.Sprintf(anyLongYear, name+" COLLATE BINARY", table)
	}
	return commonest, len(seen) > 0
}

func shapeOf(text string, t tablefunc.Type) (shape converted, ok bool) {
	parts := shapedTime.FindStringSubmatch(text)
	if parts == nil || parts[1] != "" && t == tablefunc.Date {
		return shape, false
	}
	if shape.layout, shape.zone = time.DateOnly, parts[3]; parts[1] != "" {
		shape.layout += parts[1] + time.TimeOnly
	}
	if parts[2] != "" {
		shape.layout += "." + strings.Repeat("0", len(parts[2])-1)
	}
	return shape, true
}

func (s converted) spell(t time.Time) string { return t.Format(s.layout) + s.zone }

func (s converted) tick() time.Duration {
	if s.layout == time.DateOnly {
		return 24 * time.Hour
	}
	_, fraction, _ := strings.Cut(s.layout, ".")
	tick := time.Second
	for range fraction {
		tick /= 10
	}
	return tick
}

// holds returns the condition that a value has the shape. A blob has none, and 24:00 is another day's time.
func (s converted) holds(name string) string {
	pattern, clock := "????-??-??", ""
	if s.layout != time.DateOnly {
		pattern, clock = pattern+s.layout[len(time.DateOnly):][:1]+"??:??:??", " AND substr("+name+", 12, 2) <> '24'"
	}
	if _, fraction, ok := strings.Cut(s.layout, "."); ok {
		pattern += "." + strings.Repeat("[0-9]", len(fraction))
	}
	return fmt.Sprintf("%[1]s COLLATE BINARY < X'' AND %[1]s GLOB '%s'%s", name, pattern+s.zone, clock)
}

// beyond returns a range that has every time of a type from that of least on. In whatever spelling,
// the text of a time sorts no lower than the minute before it, unless its year is long. That of an
// instant may also have an offset, and no column takes one of 16 hours.
func (s converted) beyond(name string, t tablefunc.Type, least string) string {
	back := "'-1 minute'"
	if t == tablefunc.TimestampTZ {
		back += ", '-16 hours'"
	}
	return fmt.Sprintf("%s COLLATE BINARY >= coalesce(CASE WHEN NOT %s THEN datetime(substr(%s, 1, 19), %s) END, '')", name, s.longYears, least, back)
}
