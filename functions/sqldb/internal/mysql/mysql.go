// Package mysql reads MySQL and MariaDB, with the values and the meaning that their own clients have.
package mysql

import (
	"context"
	"database/sql"
	"math"
	"time"

	gomysql "github.com/go-sql-driver/mysql"

	"github.com/gadwall-db/gadwall/functions/sqldb/internal/generic"
	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/outline"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// Product is MySQL and MariaDB.
var Product = &rdbms.Product{
	Dialect: dialect.MySQL, Server: true, Connect: connect, Snapshot: snapshot,
	Drivers: []string{"mysql.MySQLDriver"}, Borrow: borrow,
	Conditions: rdbms.Conditions{
		Bytewise: "CAST(CONVERT(%s USING utf8mb4) AS BINARY)", Compare: compare,
		EmptyText: "SPACE(0)", // MariaDB's EMPTY_STRING_IS_NULL
	},
	Catalog: catalog,
	Job: rdbms.Job{
		Options: []string{"geometry_type = 'VARCHAR'"}, Zone: jobZone,
		// A date may be 0000-00-00, and a time 838:59:59. A TIMESTAMP as text would lack its zone.
		Loose: func(t tablefunc.Type) bool { return tablefunc.IsTemporal(t) && t != tablefunc.TimestampTZ },
	},
}

var quote = dialect.MySQL.Quote

var catalog = rdbms.Catalog{
	HidesColumns: true, ReportsNulls: true,
	Tables: `SELECT table_schema, table_name, table_type, table_rows FROM information_schema.tables
		WHERE table_schema = DATABASE() OR DATABASE() IS NULL AND table_schema NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')`,
	Facts: func(schema, table string) (string, []any) {
		const where = " WHERE table_schema = COALESCE(NULLIF(?, ''), DATABASE()) AND table_name = ?"
		const view = "EXISTS (SELECT 1 FROM information_schema.tables" + where + " AND table_type = 'VIEW')"
		return `SELECT column_name, is_nullable = 'NO',
			CASE WHEN character_set_name = 'utf8mb4' THEN 'all' WHEN data_type IN ('decimal', 'timestamp') AND ` + view + ` THEN 'computed' ELSE 'ascii' END,
			(SELECT MAX(table_rows) FROM information_schema.tables` + where + `), CONCAT_WS('.', table_schema, table_name)
			FROM information_schema.columns` + where + " ORDER BY ordinal_position",
			[]any{schema, table, schema, table, schema, table}
	},
	Refine: func(_ context.Context, _ rdbms.Conn, _ string, c *rdbms.Column) {
		if nativeOf(*c).narrowed { // in a table, those digits are meant
			c.Type, c.Comparison = tablefunc.Varchar, rdbms.NotCompared
		}
	},
}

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
	Interrupter: func(ctx context.Context, c *generic.Conn) (func(context.Context), error) {
		id, err := c.Texts(ctx, "SELECT CONNECTION_ID() LIMIT 1")
		return func(ctx context.Context) {
			if c.Abort != nil { // else the driver might read every row before it closes
				_ = c.Abort()
			}
			_, _ = c.DB.ExecContext(ctx, "KILL QUERY "+id[0][0]) // it may have ended
		}, err
	},
}

// A native is the Native of a column.
type native struct {
	name string
	// tick is the step between two times, to which the server rounds a finer constant.
	tick time.Duration
	// narrowed marks a DECIMAL of fewer digits than the server declares.
	narrowed bool
}

func nativeOf(c rdbms.Column) native {
	n, _ := c.Native.(native) // a column that only the user has named has none
	return n
}

func columnOf(t *sql.ColumnType) rdbms.Column {
	column, n := generic.Column(t), native{name: t.DatabaseTypeName()}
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
