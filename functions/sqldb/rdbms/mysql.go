package rdbms

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"time"

	"github.com/gadwall-db/gadwall/internal/outline"
	"github.com/gadwall-db/gadwall/tablefunc"
)

var mysql = &dialect{
	schemes:      []string{"mysql", "mariadb"},
	drivers:      []string{"mysql.MySQLDriver"},
	flavor:       outline.MySQL,
	connector:    mysqlConnector,
	snapshot:     mysqlSnapshot,
	quote:        backquote,
	bytewise:     "CAST(CONVERT(%s USING utf8mb4) AS BINARY)",
	reportsNulls: true,
	tables: `SELECT table_schema, table_name, table_type, table_rows FROM information_schema.tables
		WHERE table_schema = DATABASE() OR DATABASE() IS NULL AND table_schema NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')`,
	facts: func(schema, table string) (string, []any) {
		const where = " WHERE table_schema = COALESCE(NULLIF(?, ''), DATABASE()) AND table_name = ?"
		const view = "EXISTS (SELECT 1 FROM information_schema.tables" + where + " AND table_type = 'VIEW')"
		return `SELECT column_name, is_nullable = 'NO',
			CASE WHEN character_set_name = 'utf8mb4' THEN 'all' WHEN data_type IN ('decimal', 'timestamp') AND ` + view + ` THEN 'computed' ELSE 'ascii' END,
			(SELECT MAX(table_rows) FROM information_schema.tables` + where + `), CONCAT_WS('.', table_schema, table_name)
			FROM information_schema.columns` + where + " ORDER BY ordinal_position",
			[]any{schema, table, schema, table, schema, table}
	},
	hidesColumns: true,
	emptyText:    "SPACE(0)", // MariaDB's EMPTY_STRING_IS_NULL
	column:       mysqlColumn,
	// The driver keeps to itself the columns that the server reports for a prepared statement.
	probe: func(s *outline.Statement) (string, error) {
		switch {
		case s.IsQuery(): // the optimizer runs a derived table of one row, whatever the outer LIMIT
			return s.WithoutRows(), nil
		case s.Begins("show", "describe", "desc", "explain") && !s.Mentions("analyze"):
			return s.Text, nil
		case s.Begins("call", "execute", "explain", "describe", "desc", "analyze", "check", "checksum", "optimize", "repair"), s.Mentions("returning"):
			return "", errUndescribed
		}
		return "", nil
	},
	interrupter: func(ctx context.Context, c *driverConn) (func(context.Context), error) {
		var id int64
		err := c.current().QueryRowContext(ctx, "SELECT CONNECTION_ID()").Scan(&id)
		return func(ctx context.Context) {
			if c.socket != nil { // else the driver might read every row before it closes
				_ = c.socket.Close()
			}
			_, _ = c.db.ExecContext(ctx, fmt.Sprint("KILL QUERY ", id)) // it may have ended
		}, explainDriver(err)
	},
}

func mysqlColumn(_ *driverConn, t *sql.ColumnType) Column {
	column := standardColumn(t)
	precision, scale, _ := t.DecimalSize()
	switch t.DatabaseTypeName() {
	case "TIMESTAMP":
		column = Column{Type: tablefunc.TimestampTZ, comparison: asClockTime}
	case "TIME", "DATETIME":
		column.tick = time.Second / time.Duration(math.Pow10(int(min(scale, 6))))
	case "DECIMAL":
		// MySQL widens a SUM by 22 digits that it hardly ever needs. At 38, DuckDB would round
		// it to meet a decimal of another scale.
		if precision > tablefunc.MaxDecimalWidth && scale <= int64(unsizedDecimal.Scale) {
			column = decimalColumn(int(min(max(20+scale, precision-22), tablefunc.MaxDecimalWidth)), int(scale))
			column.narrowed = true
		}
	case "BIT":
		column = Column{Type: tablefunc.UBigInt}
	case "FLOAT":
		if column = (Column{Type: tablefunc.Float}); hasFixedDecimals(t) { // which may be more digits than a FLOAT shows
			column.Type = tablefunc.Double
		}
	case "YEAR", "DOUBLE", "BOOLEAN": // 24 equals the year 2024, and DOUBLE(5,2) is compared after rounding
		column.comparison = notCompared
	case "ENUM", "SET":
		column = Column{Type: tablefunc.Varchar, comparison: asPaddedText}
	case "GEOMETRY":
		column = Column{Type: tablefunc.Blob, geometry: true}
	case "NULL":
		column = Column{Type: tablefunc.Varchar}
	}
	column.native = t.DatabaseTypeName()
	return column
}

// hasFixedDecimals reports whether t is a FLOAT(M,D) or DOUBLE(M,D), or is computed from one.
func hasFixedDecimals(t *sql.ColumnType) bool {
	const mostDecimals = 30
	_, scale, _ := t.DecimalSize()
	return (t.DatabaseTypeName() == "FLOAT" || t.DatabaseTypeName() == "DOUBLE") && scale <= mostDecimals
}
