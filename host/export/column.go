package export

import (
	"encoding/binary"
	"fmt"
	"math"
	"time"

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

// levels place a value among the things around it. repeated is the depth at which it
// continues a list, and defined counts the optional and repeated ones that are present.
type levels struct{ repeated, defined byte }

// A page has whole rows of one leaf: the plain values, and the levels of those and of the NULLs.
type page struct {
	values, repeated, defined []byte
	nulls                     int
}

// pageBytes end a page.
const pageBytes = 256 << 10

func (p *page) size() int { return len(p.values) + len(p.defined) }

// A column turns the vectors of one leaf of a field into pages.
type column struct {
	field
	leaf
	position
	place  int            // of the field in a batch
	stored tablefunc.Type // the field's, with its leaves cast
	page   page
	spare  chan page
}

// write converts a field's values, which follow the given number of rows, and calls full
// whenever the page is.
func (c *column) write(v *tablefunc.Values, rows int, before int64, full func() error) error {
	for row := range rows {
		if c.required && v.IsNull(row) {
			return fmt.Errorf("row %d: column %q: it is declared NOT NULL, but holds a NULL", before+int64(row)+1, c.Name)
		}
		if !c.add(v, row, c.path, 0, levels{}, c.required) {
			err := fmt.Errorf("column %q: a Parquet file holds no infinite date, and no time 24:00", c.Name)
			return &rdbms.ValueError{Row: before + int64(row) + 1, Column: c.Column, Err: err}
		}
		if c.page.size() >= pageBytes {
			if err := full(); err != nil {
				return err
			}
		}
	}
	return nil
}

// turn returns the page, and begins another.
func (c *column) turn() (full page) {
	select {
	case spare := <-c.spare:
		full, c.page = c.page, page{values: spare.values[:0], repeated: spare.repeated[:0], defined: spare.defined[:0]}
	default:
		full, c.page = c.page, page{values: make([]byte, 0, min(cap(c.page.values), 2*pageBytes))}
	}
	return full
}

// recycle takes back a page that has been encoded, unless a long value has stretched it.
func (c *column) recycle(p page) {
	if len(c.spare) == 0 && cap(p.values) <= 2*pageBytes {
		c.spare <- p
	}
}

// add appends the leaves at the end of a path from a value that lies inside depth lists, and
// reports whether the file can hold them. A required value spends no level on being present.
func (c *column) add(v *tablefunc.Values, row int, path []step, depth byte, at levels, required bool) (ok bool) {
	if v.IsNull(row) {
		c.addNull(at)
		return true
	}
	if !required {
		at.defined++
	}
	if len(path) == 0 {
		c.addLevels(at)
		c.page.values, ok = c.put(c.page.values, v, row)
		return ok
	}
	inner := path[0].into(v)
	if !path[0].repeats {
		return c.add(inner, row, path[1:], depth, at, false)
	}
	first, end := v.List(row)
	if first == end {
		c.addNull(at)
	}
	at.defined++
	for element := first; element < end; element++ {
		if !c.add(inner, element, path[1:], depth+1, at, path[0].required) {
			return false
		}
		at.repeated = depth + 1
	}
	return true
}

func (c *column) addNull(at levels) {
	c.addLevels(at)
	c.page.nulls++
}

func (c *column) addLevels(at levels) {
	if c.page.defined = append(c.page.defined, at.defined); c.deepest.repeated > 0 {
		c.page.repeated = append(c.page.repeated, at.repeated)
	}
}

// A putter appends a value in Parquet's plain encoding, and reports whether that can hold it.
type putter func(values []byte, v *tablefunc.Values, row int) ([]byte, bool)

var le = binary.LittleEndian

// putBool gives the value a whole byte, until its page is encoded.
func putBool(values []byte, v *tablefunc.Values, row int) ([]byte, bool) {
	if v.Bool(row) {
		return append(values, 1), true
	}
	return append(values, 0), true
}

func putInt32(values []byte, v *tablefunc.Values, row int) ([]byte, bool) {
	return le.AppendUint32(values, uint32(v.Int(row))), true
}

func putInt64(values []byte, v *tablefunc.Values, row int) ([]byte, bool) {
	return le.AppendUint64(values, uint64(v.Int(row))), true
}

func putUint32(values []byte, v *tablefunc.Values, row int) ([]byte, bool) {
	return le.AppendUint32(values, uint32(v.Uint(row))), true
}

func putUint64(values []byte, v *tablefunc.Values, row int) ([]byte, bool) {
	return le.AppendUint64(values, v.Uint(row)), true
}

func putFloat(values []byte, v *tablefunc.Values, row int) ([]byte, bool) {
	return le.AppendUint32(values, math.Float32bits(float32(v.Float(row)))), true
}

func putDouble(values []byte, v *tablefunc.Values, row int) ([]byte, bool) {
	return le.AppendUint64(values, math.Float64bits(v.Float(row))), true
}

func putDecimal32(values []byte, v *tablefunc.Values, row int) ([]byte, bool) {
	return le.AppendUint32(values, uint32(v.Decimal(row).Lo)), true
}

func putDecimal64(values []byte, v *tablefunc.Values, row int) ([]byte, bool) {
	return le.AppendUint64(values, v.Decimal(row).Lo), true
}

func putDecimal128(values []byte, v *tablefunc.Values, row int) ([]byte, bool) {
	x := v.Decimal(row)
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(values, uint64(x.Hi)), x.Lo), true
}

func putUUID(values []byte, v *tablefunc.Values, row int) ([]byte, bool) {
	id := v.UUID(row)
	return append(values, id[:]...), true
}

func putBytes(values []byte, v *tablefunc.Values, row int) ([]byte, bool) {
	start := len(values)
	values = v.AppendText(le.AppendUint32(values, 0), row)
	le.PutUint32(values[start:], uint32(len(values)-start-4))
	return values, true
}

const day = 24 * time.Hour

func putDate(values []byte, v *tablefunc.Values, row int) ([]byte, bool) {
	t, finite := v.Time(row)
	return le.AppendUint32(values, uint32(t.Unix()/int64(day/time.Second))), finite
}

func putTimeOfDay(unit time.Duration) putter {
	return func(values []byte, v *tablefunc.Values, row int) ([]byte, bool) {
		t, _ := v.Time(row)
		return le.AppendUint64(values, uint64(t.UnixNano()/int64(unit))), t.UnixNano() < int64(day)
	}
}

func putTimestamp(ticks func(time.Time) int64) putter {
	return func(values []byte, v *tablefunc.Values, row int) ([]byte, bool) {
		t, finite := v.Time(row)
		return le.AppendUint64(values, uint64(ticks(t))), finite
	}
}
