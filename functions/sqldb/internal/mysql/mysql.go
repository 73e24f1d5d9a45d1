// Package mysql reads MySQL and MariaDB, with the values and the meaning that their own clients have.
package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"slices"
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
	Transactions: transactions,
	Drivers:      []string{"mysql.MySQLDriver"}, Borrow: borrow,
	Conditions: conditions, Pushdown: pushdown,
	Catalog: catalog, Writer: writer,
	Job: rdbms.Job{
		Opaque:    []string{"call", "execute", "analyze", "check", "checksum", "optimize", "repair"},
		Identity:  "SELECT CONCAT_WS(' ', @@hostname, @@port, @@datadir, @@server_id), DATABASE(), CURRENT_USER()",
		Views:     "SELECT table_name FROM information_schema.tables WHERE table_type = 'VIEW' AND table_schema <> 'sys'",
		Functions: "SELECT routine_name FROM information_schema.routines WHERE routine_type = 'FUNCTION' AND routine_schema <> 'sys'",
		ReadOnly:  []string{"SET SESSION TRANSACTION READ ONLY"},
		Options:   []string{"geometry_type = 'VARCHAR'"}, Zone: jobZone,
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
			CASE WHEN character_set_name = 'utf8mb4' THEN 'all' WHEN data_type IN ('decimal', 'timestamp', 'float') AND ` + view + ` THEN 'computed'
				WHEN data_type = 'datetime' AND column_comment = '` + dialect.MySQLInstant + `' THEN '` + string(trustInstant) + `' ELSE 'ascii' END,
			(SELECT MAX(table_rows) FROM information_schema.tables` + ofTable + `), CONCAT_WS('.', table_schema, table_name), column_key,
			` + collationFact + `, @@max_allowed_packet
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
		} else if c.Trust == rdbms.TrustComputed && nativeOf(*c).name == "FLOAT" { // it may be a DOUBLE until it is sent
			c.Comparison = rdbms.NotCompared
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
		column = rdbms.PlainColumn(tablefunc.UBigInt)
	case "FLOAT", "DOUBLE":
		if n.fixed { // it is compared after rounding, and may have more digits than a FLOAT shows
			column = rdbms.Column{Type: tablefunc.Double}
		} else if n.name == "FLOAT" {
			column = rdbms.PlainColumn(tablefunc.Float)
		}
	case "BOOLEAN":
		column.Comparison = rdbms.NotCompared
	case "BINARY", "VARBINARY":
		column.Comparison = rdbms.AsValue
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
