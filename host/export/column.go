package export

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A field is a column of a table.
type field struct {
	tablefunc.Column
	required bool
}

// A step leads from nested values to those inside them.
type step struct {
	into              func(*tablefunc.Values) *tablefunc.Values
	repeats, required bool
}

// A column turns the vectors of one leaf of a field into Parquet's values and levels.
type column struct {
	field
	leaf
	place  int            // of the field in a batch
	stored tablefunc.Type // the field's, with its leaves cast
	index  int            // among the file's leaves
	path   []step

	// bounds are those of the row group, and unflushed counts the bytes of the page.
	bounds    bounds
	unflushed int

	// These are reused for each page.
	out   []parquet.Value
	bytes []byte
}

// pageBytes of values end a page. The library would count only their numbers in the
// dictionary, and let that grow.
const pageBytes = 1 << 20

// write converts a field's values, which follow the given number of rows.
func (c *column) write(w *parquet.ColumnWriter, v *tablefunc.Values, rows int, before int64) error {
	defined := 0
	if c.required { // it spends no level on being present
		defined = -1
	}
	for row := range rows {
		if c.required && v.IsNull(row) {
			return fmt.Errorf("row %d: column %q: it is declared NOT NULL, but holds a NULL", before+int64(row)+1, c.Name)
		}
		if !c.add(v, row, c.path, 0, 0, defined) {
			err := fmt.Errorf("column %q: a Parquet file holds no infinite date, and no time 24:00", c.Name)
			return &rdbms.ValueError{Row: before + int64(row) + 1, Column: c.Column, Err: err}
		}
		if len(c.bytes) >= pageBytes || row == rows-1 {
			if err := c.handOver(w); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *column) handOver(w *parquet.ColumnWriter) error {
	if c.statistics == byBounds {
		c.bounds.include(c.out)
	}
	_, err := w.WriteRowValues(c.out)
	c.unflushed += len(c.bytes)
	if c.out, c.bytes = c.out[:0], c.bytes[:0]; err != nil || c.unflushed < pageBytes {
		return err
	}
	c.unflushed = 0
	return w.Flush()
}

// add appends the leaves at the end of a path from a value that lies inside depth lists, and
// reports whether the file can hold them. repeated is the depth at which the value continues
// a list, and defined counts the optional and repeated things around it that are present.
func (c *column) add(v *tablefunc.Values, row int, path []step, depth, repeated, defined int) bool {
	if v.IsNull(row) {
		c.out = append(c.out, parquet.NullValue().Level(repeated, defined, c.index))
		return true
	}
	if defined++; len(path) == 0 {
		value := c.get(c, v, row)
		c.out = append(c.out, value.Level(repeated, defined, c.index))
		return !value.IsNull()
	}
	inner := path[0].into(v)
	if !path[0].repeats {
		return c.add(inner, row, path[1:], depth, repeated, defined)
	}
	first, end := v.List(row)
	if first == end {
		c.out = append(c.out, parquet.NullValue().Level(repeated, defined, c.index))
	}
	if !path[0].required {
		defined++
	}
	for element := first; element < end; element++ {
		if !c.add(inner, element, path[1:], depth+1, repeated, defined) {
			return false
		}
		repeated = depth + 1
	}
	return true
}

func getBool(_ *column, v *tablefunc.Values, row int) parquet.Value {
	return parquet.BooleanValue(v.Bool(row))
}

func getInt32(_ *column, v *tablefunc.Values, row int) parquet.Value {
	return parquet.Int32Value(int32(v.Int(row)))
}

func getInt64(_ *column, v *tablefunc.Values, row int) parquet.Value {
	return parquet.Int64Value(v.Int(row))
}

func getUint32(_ *column, v *tablefunc.Values, row int) parquet.Value {
	return parquet.Int32Value(int32(v.Uint(row)))
}

func getUint64(_ *column, v *tablefunc.Values, row int) parquet.Value {
	return parquet.Int64Value(int64(v.Uint(row)))
}

func getFloat(_ *column, v *tablefunc.Values, row int) parquet.Value {
	return parquet.FloatValue(float32(v.Float(row)))
}

func getDouble(_ *column, v *tablefunc.Values, row int) parquet.Value {
	return parquet.DoubleValue(v.Float(row))
}

func getDecimal32(_ *column, v *tablefunc.Values, row int) parquet.Value {
	return parquet.Int32Value(int32(v.Decimal(row).Lo))
}

func getDecimal64(_ *column, v *tablefunc.Values, row int) parquet.Value {
	return parquet.Int64Value(int64(v.Decimal(row).Lo))
}

func getDecimal128(c *column, v *tablefunc.Values, row int) parquet.Value {
	x := v.Decimal(row)
	c.bytes = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(c.bytes, uint64(x.Hi)), x.Lo)
	return parquet.FixedLenByteArrayValue(c.bytes[len(c.bytes)-16:])
}

func getUUID(c *column, v *tablefunc.Values, row int) parquet.Value {
	id := v.UUID(row)
	c.bytes = append(c.bytes, id[:]...)
	return parquet.FixedLenByteArrayValue(c.bytes[len(c.bytes)-len(id):])
}

func getBytes(c *column, v *tablefunc.Values, row int) parquet.Value {
	start := len(c.bytes)
	c.bytes = v.AppendText(c.bytes, row)
	return parquet.ByteArrayValue(c.bytes[start:])
}

const day = 24 * time.Hour

func getDate(_ *column, v *tablefunc.Values, row int) parquet.Value {
	if t, finite := v.Time(row); finite {
		return parquet.Int32Value(int32(t.Unix() / int64(day/time.Second)))
	}
	return parquet.NullValue()
}

func getTimeOfDay(unit time.Duration) func(*column, *tablefunc.Values, int) parquet.Value {
	return func(_ *column, v *tablefunc.Values, row int) parquet.Value {
		if t, _ := v.Time(row); t.UnixNano() < int64(day) {
			return parquet.Int64Value(t.UnixNano() / int64(unit))
		}
		return parquet.NullValue()
	}
}

func getTimestamp(ticks func(time.Time) int64) func(*column, *tablefunc.Values, int) parquet.Value {
	return func(_ *column, v *tablefunc.Values, row int) parquet.Value {
		if t, finite := v.Time(row); finite {
			return parquet.Int64Value(ticks(t))
		}
		return parquet.NullValue()
	}
}
