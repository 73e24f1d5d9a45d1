package write

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A converter sets v to the value of a row that is not NULL, or says why a domain cannot hold it.
type converter func(row int, v *rdbms.Value) error

// newConverter takes values as they are where the domain is of their kind, and else by their text.
// Between a clock time and an instant it goes by zone, which is nil if it is unknown.
func newConverter(values *tablefunc.Values, d *rdbms.Domain, zone *time.Location) (converter, error) {
	if direct := directConverter(values, d, zone); direct != nil {
		return direct, nil
	}
	if d.Kind == rdbms.ListKind && rdbms.ElemOf(values.Type()) != nil {
		return listConverter(values, d, zone)
	}
	text, err := textOf(values, d)
	checkUTF8 := values.Type() == tablefunc.Blob && d.Kind != rdbms.BytesKind
	typed := values.Type() != tablefunc.Varchar
	return func(row int, v *rdbms.Value) error {
		if v.Text = text(v.Text[:0], row); checkUTF8 && !utf8.Valid(v.Text) {
			return errors.New("it is not UTF-8 text")
		}
		if v.Verbatim = !typed && d.Verbatim != nil && d.Verbatim(v.Text); v.Verbatim {
			return nil
		}
		if err := Parse(d, zone, v); err != nil || typed || !d.Canonical || d.Kind != rdbms.IntegerKind {
			return err
		}
		if !bytes.Equal(d.Spell(make([]byte, 0, 20), v), v.Text) {
			return errors.New("its spelling would be lost; cast it to BIGINT, or make the column TEXT")
		}
		return nil
	}, err
}

// directConverter returns nil if there is no short way.
func directConverter(values *tablefunc.Values, d *rdbms.Domain, zone *time.Location) converter {
	switch t := values.Type(); {
	case t == tablefunc.Varchar && d.Kind == rdbms.TextKind && d.Verbatim == nil:
		return func(row int, v *rdbms.Value) error {
			v.Text = values.AppendText(v.Text[:0], row)
			return checkText(d, v.Text)
		}
	case t == tablefunc.Boolean && d.Kind == rdbms.BooleanKind:
		return func(row int, v *rdbms.Value) error {
			if v.Int = 0; values.Bool(row) {
				v.Int = 1
			}
			return nil
		}
	case t == tablefunc.UUID && (d.Kind == rdbms.UUIDKind || d.Kind == rdbms.BytesKind && d.Bytes == 16):
		return func(row int, v *rdbms.Value) error {
			id := values.UUID(row)
			v.Text = append(v.Text[:0], id[:]...)
			return nil
		}
	case t == tablefunc.Interval && d.Kind == rdbms.IntervalKind:
		return func(row int, v *rdbms.Value) error {
			v.Months, v.Days, v.Int = values.Interval(row)
			return checkFraction(d, v.Int%1e6*1e3)
		}
	case tablefunc.IsTemporal(t):
		return timeConverter(values, d, zone)
	}
	return numberConverter(values, d)
}

func listConverter(values *tablefunc.Values, d *rdbms.Domain, zone *time.Location) (converter, error) {
	elements := values.Elem()
	if inner := rdbms.ElemOf(elements.Type()); inner == nil || d.Elem.Kind == rdbms.JSONKind { // else it is one more dimension
		d = d.Elem
	}
	convert, err := newConverter(elements, d, zone)
	return func(row int, v *rdbms.Value) error {
		first, end := values.List(row)
		if more := end - first - cap(v.Elements); more > 0 {
			v.Elements = append(v.Elements[:cap(v.Elements)], make([]rdbms.Value, more)...)
		}
		v.Elements, v.Nested = v.Elements[:end-first], true
		for i := range v.Elements {
			element := &v.Elements[i]
			if element.Null = elements.IsNull(first + i); element.Null {
				continue
			}
			if err := convert(first+i, element); err != nil {
				return fmt.Errorf("element %d: %w", i+1, err)
			}
		}
		return nil
	}, err
}

// textOf returns what appends the text of a row, as a domain reads it.
func textOf(values *tablefunc.Values, d *rdbms.Domain) (_ func(dst []byte, row int) []byte, err error) {
	switch t := values.Type(); {
	case t == tablefunc.Varchar, t == tablefunc.JSON, t == tablefunc.Blob:
	case d.Kind == rdbms.JSONKind && !tablefunc.Is[tablefunc.Enum](t), tablefunc.IsNested(t):
		values, err = values.Cast(tablefunc.JSON)
	default:
		if number := numberText(values); number != nil && isNumeric(d) {
			return number, nil
		}
		values, err = values.Cast(tablefunc.Varchar)
	}
	return values.AppendText, err
}

// Parse makes v the value that its Text spells, or says why a domain cannot hold that.
func Parse(d *rdbms.Domain, zone *time.Location, v *rdbms.Value) error {
	if v.Odd = false; d.Kind == rdbms.TextKind || d.Kind == rdbms.BytesKind {
		return checkText(d, v.Text)
	}
	switch text := bytes.TrimSpace(v.Text); d.Kind {
	case rdbms.JSONKind:
		if err := checkJSON(d, text); err != nil {
			return err
		}
		return checkText(d, v.Text)
	case rdbms.UUIDKind:
		digits := bytes.ReplaceAll(bytes.Trim(text, "{}"), []byte("-"), nil)
		id, err := hex.AppendDecode(v.Text[:0], digits)
		if v.Text = id; err != nil || len(id) != 16 {
			return errors.New("it is not a UUID")
		}
		return nil
	case rdbms.BooleanKind:
		return parseBoolean(text, v)
	case rdbms.IntegerKind:
		return parseInteger(d, text, v)
	case rdbms.DecimalKind:
		return parseDecimal(d, text, v)
	case rdbms.FloatKind, rdbms.DoubleKind:
		return parseFloat(d, text, v)
	case rdbms.IntervalKind:
		return parseInterval(d, text, v)
	case rdbms.ListKind:
		return errors.New("it is not a list")
	default:
		return parseTime(d, zone, text, v)
	}
}

func parseBoolean(text []byte, v *rdbms.Value) error {
	switch strings.ToLower(string(text)) {
	case "true", "t", "yes", "y", "on", "1", "1.0":
		v.Int = 1
	case "false", "f", "no", "n", "off", "0", "0.0":
		v.Int = 0
	default:
		return errors.New("it is not true or false")
	}
	return nil
}

func checkText(d *rdbms.Domain, text []byte) error {
	switch {
	case d.NoNUL && bytes.IndexByte(text, 0) >= 0:
		return errors.New("it has a NUL character; remove that, as by replace(x, chr(0), ''), or write to a binary column")
	case d.Characters > 0 && len(text) > d.Characters && utf8.RuneCount(text) > d.Characters:
		return fmt.Errorf("it has %d characters; cut it in the query, or widen the column", utf8.RuneCount(text))
	case d.Bytes > 0 && len(text) > d.Bytes:
		return fmt.Errorf("it has %d bytes; cut it in the query, or widen the column", len(text))
	case d.Padded && bytes.HasSuffix(text, []byte(" ")):
		return rdbms.ErrPadded
	}
	return nil
}
