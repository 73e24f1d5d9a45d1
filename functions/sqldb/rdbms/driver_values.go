package rdbms

import (
	"cmp"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/duckdb/duckdb-go/v2"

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

// named completes a column with what every driver reports alike.
func named(c Column, t *sql.ColumnType) Column {
	nullable, known := t.Nullable()
	c.Name, c.NotNull = t.Name(), known && !nullable
	return c
}

// standardColumn finds a column's type from the database's name for it, or else from
// the Go type of its values.
func standardColumn(t *sql.ColumnType) Column {
	name, values := strings.ToUpper(t.DatabaseTypeName()), goType(t.ScanType())
	switch element, isArray := strings.CutPrefix(name, "_"); {
	case name == "DECIMAL", name == "NUMERIC", name == "NUMBER":
		// Oracle reports no scale as -127, and pgx no precision as 65535.
		if precision, scale, ok := t.DecimalSize(); ok && 0 < precision && precision <= 1000 && scale > -127 {
			return decimalColumn(int(precision), int(scale))
		}
		return unsizedColumn()
	case name == "FLOAT" && values == tablefunc.Float, name == "INTEGER" && values == tablefunc.BigInt,
		name == "REAL" && values == tablefunc.Double:
		return plainColumn(values)
	case name == "BIT", name == "INTERVAL" && t.ScanType() != reflect.TypeFor[duckdb.Interval]():
		// Products differ in what these are.
	case isArray: // as PostgreSQL names them
		c := Column{Type: tablefunc.List{Elem: tablefunc.Varchar}}
		if element, ok := typeNamed(element); ok && element != tablefunc.Interval {
			c.Type = tablefunc.List{Elem: element}
		}
		if element == "BPCHAR" {
			c.wire = wireType{text: setUnpadded, delimiter: ","}
		}
		return c
	default:
		if known, ok := typeNamed(t.DatabaseTypeName()); ok {
			c := plainColumn(known)
			if name == "BPCHAR" {
				c.comparison, c.wire.text = asPaddedText, setUnpadded
			}
			return c
		}
	}
	return Column{Type: values}
}

func typeNamed(name string) (tablefunc.Type, bool) {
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

func isText(t tablefunc.Type) bool { return t == tablefunc.Varchar || t == tablefunc.JSON }

func setBytes(v *tablefunc.Vector, row int, b []byte) error {
	switch t := v.Type(); {
	case t == tablefunc.UUID && len(b) == 16:
		return v.SetUUID(row, [16]byte(b))
	case isList(t):
		return wireType{text: setBytea}.textDecoder(t)(v, row, b)
	}
	return setText(v, row, b)
}

// setValue stores a value from a database/sql driver.
func setValue(v *tablefunc.Vector, row int, value any) error {
	switch x := value.(type) {
	case nil:
		return nil
	case int64:
		if t := v.Type(); isText(t) || t == tablefunc.Boolean {
			return setText(v, row, strconv.AppendInt(nil, x, 10))
		}
		return shown(v.SetInt(row, x), value)
	case float64:
		if isText(v.Type()) {
			return v.SetString(row, floatText(x))
		}
		return shown(v.SetFloat(row, x), value)
	case float32:
		if t := v.Type(); t == tablefunc.Float || t == tablefunc.Double {
			return v.SetFloat(row, float64(x))
		}
		return setText(v, row, strconv.AppendFloat(nil, float64(x), 'g', -1, 32))
	case bool:
		return setText(v, row, strconv.AppendBool(nil, x))
	case string:
		if isList(v.Type()) {
			return setBytes(v, row, []byte(x))
		}
		return shown(v.SetString(row, x), value)
	case []byte:
		return setBytes(v, row, x)
	case time.Time:
		if v.Type() == tablefunc.Varchar {
			return v.SetString(row, x.Format(timestampLayout+"Z07:00"))
		}
		return shown(v.SetTime(row, x), value)
	case duckdb.Interval:
		return v.SetInterval(row, x.Months, x.Days, x.Micros)
	case []any, map[string]any, duckdb.OrderedMap:
		return setNested(v, row, value)
	}
	return setOther(v, row, value)
}

// shown adds the value to an error.
func shown(err error, value any) error {
	if err != nil {
		return fmt.Errorf("%w (%.80q)", err, fmt.Sprint(value))
	}
	return nil
}

// floatText writes the fewest digits that identify x, and keeps it apart from an integer.
func floatText(x float64) string {
	if size := math.Abs(x); size != 0 && (size < 1e-4 || size >= 1e15) {
		return strconv.FormatFloat(x, 'e', -1, 64)
	}
	if x == math.Trunc(x) {
		return strconv.FormatFloat(x, 'f', 1, 64)
	}
	return strconv.FormatFloat(x, 'f', -1, 64)
}

func setNested(v *tablefunc.Vector, row int, value any) (err error) {
	switch t := v.Type().(type) {
	case tablefunc.List:
		if elements, ok := value.([]any); ok {
			err = v.SetList(row)
			for _, element := range elements {
				err = cmp.Or(err, setValue(v.Elem(), v.Append(), element))
			}
			return err
		}
	case tablefunc.Struct:
		if fields, ok := value.(map[string]any); ok && len(fields) == len(t) {
			err = v.SetStruct(row)
			for i, f := range t {
				field, found := fields[f.Name]
				if !found {
					return unfit(fmt.Sprintf("it has no field %q", f.Name))
				}
				err = cmp.Or(err, setValue(v.Field(i), row, field))
			}
			return err
		}
	case tablefunc.Map:
		if entries, ok := value.(duckdb.OrderedMap); ok {
			err = v.SetList(row)
			values := entries.Values()
			for i, key := range entries.Keys() {
				at := v.Append()
				err = cmp.Or(err, setValue(v.Key(), at, key), setValue(v.Value(), at, values[i]))
			}
			return err
		}
	}
	return foreign(value)
}

// setOther stores a value of a driver's own type.
func setOther(v *tablefunc.Vector, row int, value any) error {
	if valuer, ok := value.(driver.Valuer); ok {
		if plain, err := valuer.Value(); err == nil && driver.IsValue(plain) {
			return setValue(v, row, plain)
		}
	}
	switch x := reflect.ValueOf(value); {
	case x.CanInt():
		return setValue(v, row, x.Int())
	case x.CanUint():
		return setText(v, row, strconv.AppendUint(nil, x.Uint(), 10))
	case x.Kind() == reflect.String:
		return setValue(v, row, x.String())
	}
	if text, ok := value.(fmt.Stringer); ok {
		return setValue(v, row, text.String())
	}
	return foreign(value)
}

func foreign(value any) error { return unfit(fmt.Sprintf("the driver gives it as a %T", value)) }
