package generic

import (
	"database/sql"
	"reflect"
	"strings"
	"time"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// driverTypes has the names that drivers use and DuckDB lacks or takes otherwise.
var driverTypes = map[string]tablefunc.Basic{
	"MEDIUMINT": tablefunc.Integer, "YEAR": tablefunc.SmallInt,
	"UNSIGNED TINYINT": tablefunc.UTinyInt, "UNSIGNED SMALLINT": tablefunc.USmallInt,
	"UNSIGNED MEDIUMINT": tablefunc.UInteger, "UNSIGNED INT": tablefunc.UInteger, "UNSIGNED BIGINT": tablefunc.UBigInt,
	"FLOAT": tablefunc.Double, "BINARY_FLOAT": tablefunc.Float, "BINARY_DOUBLE": tablefunc.Double,
	"NCHAR": tablefunc.Varchar, "VARCHAR2": tablefunc.Varchar, "NVARCHAR2": tablefunc.Varchar,
	"CLOB": tablefunc.Varchar, "NCLOB": tablefunc.Varchar, "JSONB": tablefunc.JSON,
	"TINYTEXT": tablefunc.Varchar, "MEDIUMTEXT": tablefunc.Varchar, "LONGTEXT": tablefunc.Varchar,
	"TINYBLOB": tablefunc.Blob, "MEDIUMBLOB": tablefunc.Blob, "LONGBLOB": tablefunc.Blob, "RAW": tablefunc.Blob,
	"DATETIME2": tablefunc.TimestampNS, "DATETIMEOFFSET": tablefunc.TimestampTZ,
}

// Columns returns the columns of a result, with the types that column finds.
func Columns(rows *sql.Rows, column func(*sql.ColumnType) rdbms.Column) (columns []rdbms.Column, err error) {
	types, err := rows.ColumnTypes()
	for _, t := range types {
		c := column(t)
		nullable, known := t.Nullable()
		c.Name, c.NotNull = t.Name(), known && !nullable
		columns = append(columns, c)
	}
	return columns, err
}

// Column finds a column's type from the database's name for it, or else from
// the Go type of its values.
func Column(t *sql.ColumnType) rdbms.Column {
	name, values := strings.ToUpper(t.DatabaseTypeName()), goType(t.ScanType())
	switch element, isArray := strings.CutPrefix(name, "_"); {
	case name == "DECIMAL", name == "NUMERIC", name == "NUMBER":
		// Oracle reports no scale as -127, and pgx no precision as 65535.
		if precision, scale, ok := t.DecimalSize(); ok && 0 < precision && precision <= 1000 && scale > -127 {
			return rdbms.DecimalColumn(int(precision), int(scale))
		}
		return rdbms.UnsizedColumn()
	case name == "FLOAT" && values == tablefunc.Float, name == "INTEGER" && values == tablefunc.BigInt,
		name == "REAL" && values == tablefunc.Double:
		return rdbms.PlainColumn(values)
	case name == "BIT", name == "INTERVAL" && t.ScanType() != reflect.TypeFor[duckdb.Interval]():
		// Products differ in what these are.
	case isArray: // as PostgreSQL names them
		c := rdbms.Column{Type: tablefunc.List{Elem: tablefunc.Varchar}}
		if element, ok := TypeNamed(element); ok && element != tablefunc.Interval {
			c.Type = tablefunc.List{Elem: element}
		}
		if element == "BPCHAR" {
			c.Native = padded{}
		}
		return c
	default:
		if known, ok := TypeNamed(t.DatabaseTypeName()); ok {
			c := rdbms.PlainColumn(known)
			if name == "BPCHAR" {
				c.Comparison, c.Native = rdbms.AsPaddedText, padded{}
			}
			return c
		}
	}
	return rdbms.Column{Type: values}
}

// TypeNamed returns the type for a database's name of one.
func TypeNamed(name string) (tablefunc.Type, bool) {
	if t, ok := driverTypes[strings.ToUpper(name)]; ok {
		return t, true
	}
	t, err := tablefunc.ParseType(name)
	return t, err == nil && !strings.EqualFold(name, "numeric")
}

// goType returns the type that holds a driver's Go values, or else their text.
func goType(t reflect.Type) tablefunc.Basic {
	if t == nil {
		return tablefunc.Varchar
	}
	if t.Kind() == reflect.Struct && t.PkgPath() == "database/sql" && t.NumField() == 2 { // such as NullInt64
		t = t.Field(0).Type
	}
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.Bool:
		return tablefunc.Boolean
	case t.Kind() == reflect.Float32:
		return tablefunc.Float
	case t.Kind() == reflect.Float64:
		return tablefunc.Double
	case zero.CanInt() && t.Size() <= 4:
		return tablefunc.Integer
	case zero.CanInt():
		return tablefunc.BigInt
	case zero.CanUint():
		return tablefunc.UBigInt
	case t == reflect.TypeFor[time.Time]():
		return tablefunc.TimestampTZ
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return tablefunc.Blob
	}
	return tablefunc.Varchar
}
