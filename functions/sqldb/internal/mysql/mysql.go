// Package mysql reads MySQL and MariaDB, with the values and the meaning that their own clients have.
package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	gomysql "github.com/go-sql-driver/mysql"

	"github.com/gadwall-db/gadwall/functions/sqldb/internal/generic"
	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/outline"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// Product is MySQL and MariaDB.
var Product = &rdbms.Product{
	Dialect: dialect.MySQL, Server: true, Connect: connect, Snapshot: snapshot,
	Transactions: transactions,
	Drivers:      []string{"mysql.MySQLDriver"}, Borrow: borrow,
	Conditions: rdbms.Conditions{
		Bytewise: "CAST(CONVERT(%s USING utf8mb4) AS BINARY)", Compare: compare,
		EmptyText: "SPACE(0)", // MariaDB's EMPTY_STRING_IS_NULL
	},
	Catalog: catalog, Writer: writer,
	Job: rdbms.Job{
		Opaque:   []string{"call", "execute", "analyze", "check", "checksum", "optimize", "repair"},
		Identity: "SELECT CONCAT_WS(' ', @@hostname, @@port, @@datadir, @@server_id), DATABASE(), CURRENT_USER()",
		Options:  []string{"geometry_type = 'VARCHAR'"}, Zone: jobZone,
		// A date may be 0000-00-00, and a time 838:59:59. A TIMESTAMP as text would lack its zone.
		Loose: func(t tablefunc.Type) bool { return tablefunc.IsTemporal(t) && t != tablefunc.TimestampTZ },
	},
}

var quote = dialect.MySQL.Quote

// These pick rows of information_schema by a schema, which may be "", and by a table in it.
const (
	inSchema = " WHERE table_schema = COALESCE(NULLIF(?, ''), DATABASE())"
	ofTable  = inSchema + " AND table_name = ?"
)

// listed picks the URL's database, or without one all but the system's.
func listed(column string) string {
	return fmt.Sprintf(" WHERE %s = DATABASE() OR DATABASE() IS NULL AND %[1]s NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')", column)
}

var catalog = rdbms.Catalog{
	HidesColumns: true, ReportsNulls: true,
	Tables: "SELECT table_schema, table_name, table_type, table_rows FROM information_schema.tables" + listed("table_schema"),
	Names: "SELECT table_schema, table_name, 0 FROM information_schema.tables" + listed("table_schema") +
		" UNION ALL SELECT schema_name, NULL, schema_name = DATABASE() FROM information_schema.schemata" + listed("schema_name"),
	IsMissing: func(err error) bool {
		const noDatabaseChosen, unknownDatabase, unknownTable = 1046, 1049, 1146
		refusal, ok := errors.AsType[*gomysql.MySQLError](err)
		return ok && slices.Contains([]uint16{noDatabaseChosen, unknownDatabase, unknownTable}, refusal.Number)
	},
	Facts: func(schema, table string) (string, []any) {
		const view = "EXISTS (SELECT 1 FROM information_schema.tables" + ofTable + " AND table_type = 'VIEW')"
		return `SELECT column_name, is_nullable = 'NO',
			CASE WHEN character_set_name = 'utf8mb4' THEN 'all' WHEN data_type IN ('decimal', 'timestamp') AND ` + view + ` THEN 'computed'
				WHEN data_type = 'datetime' AND column_comment = '` + dialect.MySQLInstant + `' THEN '` + string(trustInstant) + `' ELSE 'ascii' END,
			(SELECT MAX(table_rows) FROM information_schema.tables` + ofTable + `), CONCAT_WS('.', table_schema, table_name), column_key
			FROM information_schema.columns` + ofTable + " ORDER BY ordinal_position",
			[]any{schema, table, schema, table, schema, table}
	},
	Stamp: func(schema, table string) (string, []any) {
		return `SELECT (SELECT SHA2(GROUP_CONCAT(CONCAT_WS(' ', HEX(column_name), HEX(column_type), collation_name, is_nullable, HEX(extra), CRC32(column_comment))
				ORDER BY ordinal_position), 224) FROM information_schema.columns` + ofTable + `) AS digest,
			MIN(table_type <> 'VIEW') AS plain, MAX(table_rows) AS estimate FROM information_schema.tables` + ofTable, []any{schema, table, schema, table}
	},
	Refine: func(_ context.Context, _ rdbms.Conn, _ string, c *rdbms.Column) {
		if nativeOf(*c).narrowed { // in a table, those digits are meant
			c.Type, c.Comparison = tablefunc.Varchar, rdbms.NotCompared
		} else if c.Trust == trustInstant {
			c.Type = tablefunc.TimestampTZ
		}
	},
}

// trustInstant is for a DATETIME whose comment says that it holds instants, in UTC.
const trustInstant rdbms.Trust = "instant"

var driver = &generic.Driver{
	Dialect: dialect.MySQL, Column: columnOf, Lost: gomysql.ErrInvalidConn,
	Prepares: true, // else a FLOAT has only six digits
	// The driver keeps to itself the columns that the server reports for a prepared statement.
	Probe: func(s *outline.Statement) (string, error) {
		switch {
		case s.IsQuery(): // the optimizer runs a derived table of one row, whatever the outer LIMIT
			return s.WithoutRows(), nil
		case s.Begins("show", "describe", "desc", "explain") && !s.Mentions("analyze"):
			return s.Text, nil
		case s.Begins("call", "execute", "explain", "describe", "desc", "analyze", "check", "checksum", "optimize", "repair"), s.Mentions("returning"):
			return "", rdbms.ErrUndescribed
		}
		return "", nil
	},
	Refuses: func(err error) bool { return errors.As(err, new(*gomysql.MySQLError)) },
	Interrupt: func(ctx context.Context, c *generic.Conn) {
		if c.Abort != nil { // else the driver might read every row before it closes
			_ = c.Abort()
		}
		if id := c.ID.Load(); id != 0 {
			_, _ = c.DB.ExecContext(ctx, fmt.Sprint("KILL QUERY ", id)) // it may have ended
		}
	},
}

// A native is the Native of a column.
type native struct {
	name string
	// tick is the step between two times, to which the server rounds a finer constant.
	tick time.Duration
	// narrowed marks a DECIMAL of fewer digits than the server declares.
	narrowed bool
	// fixed marks a float with fixed decimals.
	fixed bool
}

func nativeOf(c rdbms.Column) native {
	n, _ := c.Native.(native) // a column that only the user has named has none
	return n
}

func columnOf(t *sql.ColumnType) rdbms.Column {
	column, n := generic.Column(t), native{name: t.DatabaseTypeName(), fixed: hasFixedDecimals(t)}
	precision, scale, _ := t.DecimalSize()
	switch n.name {
	case "TIMESTAMP":
		column = rdbms.Column{Type: tablefunc.TimestampTZ, Comparison: rdbms.AsValue}
	case "TIME", "DATETIME":
		n.tick = time.Second / time.Duration(math.Pow10(int(min(scale, 6))))
	case "DECIMAL":
		// MySQL widens a SUM by 22 digits that it hardly ever needs. At 38, DuckDB would round
		// it to meet a decimal of another scale.
		if precision > tablefunc.MaxDecimalWidth && scale <= int64(rdbms.UnsizedDecimal.Scale) {
			column = rdbms.DecimalColumn(int(min(max(20+scale, precision-22), tablefunc.MaxDecimalWidth)), int(scale))
			n.narrowed = true
		}
	case "BIT":
		column = rdbms.Column{Type: tablefunc.UBigInt}
	case "FLOAT":
		if column = (rdbms.Column{Type: tablefunc.Float}); hasFixedDecimals(t) { // which may be more digits than a FLOAT shows
			column.Type = tablefunc.Double
		}
	case "YEAR", "DOUBLE", "BOOLEAN": // 24 equals the year 2024, and DOUBLE(5,2) is compared after rounding
		column.Comparison = rdbms.NotCompared
	case "ENUM", "SET":
		column = rdbms.Column{Type: tablefunc.Varchar, Comparison: rdbms.AsPaddedText}
	case "GEOMETRY":
		column = rdbms.Column{Type: tablefunc.Blob, Geometry: true}
	case "NULL":
		column = rdbms.Column{Type: tablefunc.Varchar}
	}
	column.Native = n
	return column
}

// hasFixedDecimals reports whether t is a FLOAT(M,D) or DOUBLE(M,D), or is computed from one.
func hasFixedDecimals(t *sql.ColumnType) bool {
	const mostDecimals = 30
	_, scale, _ := t.DecimalSize()
	return (t.DatabaseTypeName() == "FLOAT" || t.DatabaseTypeName() == "DOUBLE") && scale <= mostDecimals
}

func compare(name string, column rdbms.Column, c tablefunc.Condition, usual func(string) string) string {
	switch decimal, _ := column.Type.(tablefunc.Decimal); {
	case column.Trust == trustInstant:
		return tickTest(name, column, c)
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
	constants := each.Map(instants, func(t time.Time) string { return fmt.Sprintf("%d.%06d", t.Unix(), t.Nanosecond()/1000) })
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
