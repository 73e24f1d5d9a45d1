package job

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/gadwall-db/gadwall/internal/datepattern"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A rowFunc writes the result for one value, which is not NULL. It may use scratch,
// which it is given again for the next value.
type rowFunc func(in *tablefunc.Values, out *tablefunc.Vector, row int, scratch *[]byte) error

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

// scalar returns the name of a function of one argument that this run has. It gives
// NULL for NULL, and where compute fails. Functions with one description are the same.
func (s *session) scalar(description string, from, to tablefunc.Type, compute rowFunc) string {
	key := fmt.Sprint(description, from, to)
	if name := s.scalars[key]; name != "" {
		return name
	}
	words := strings.Trim(notInNames.ReplaceAllString(strings.ToLower(description), "_"), "_")
	name := fmt.Sprintf("job%d_%.32s", len(s.scalars)+1, words)
	s.scalars[key] = name
	s.comment(fmt.Sprintf("%s(%v): %s", name, from, description))
	s.pending = append(s.pending, &tablefunc.Scalar{
		Spec:    tablefunc.Spec{Name: name, Doc: description, Params: []tablefunc.Param{{Name: "value", Type: from}}},
		Returns: to,
		Call: func(_ context.Context, in *tablefunc.Batch, out *tablefunc.Vector) error {
			var scratch []byte
			values := in.Column(0)
			for row := range in.Len() {
				if !values.IsNull(row) && compute(values, out, row, &scratch) != nil {
					out.SetNull(row)
				}
			}
			return nil
		},
	})
	return name
}

// A setter stores what text spells.
type setter func(out *tablefunc.Vector, row int, text []byte) error

func (s *session) textScalar(description string, from, to tablefunc.Type, set setter) string {
	return s.scalar(description, from, to, func(in *tablefunc.Values, out *tablefunc.Vector, row int, scratch *[]byte) error {
		*scratch = in.AppendText((*scratch)[:0], row)
		return set(out, row, *scratch)
	})
}

// parser returns the function that reads text or bytes as a type, exactly or not at all.
// A nested type is read from JSON.
func (s *session) parser(from, to tablefunc.Type) string {
	return s.textScalar(fmt.Sprint("as ", to), from, to, s.job.calendar.setterFor(to))
}

func (c *calendar) setterFor(t tablefunc.Type) setter {
	switch {
	case isTemporal(t):
		return c.setText
	case t == tablefunc.Interval:
		return setInterval
	case isFloat(t):
		return setFloat
	case isNested(t):
		return func(out *tablefunc.Vector, row int, text []byte) error {
			if !gjson.ValidBytes(text) {
				return errShape
			}
			return c.setJSON(out, row, gjson.ParseBytes(text))
		}
	}
	return (*tablefunc.Vector).SetText
}

var errShape = errors.New("not JSON of the column's shape")

func (c *calendar) setJSON(out *tablefunc.Vector, row int, json gjson.Result) (err error) {
	if json.Type == gjson.Null {
		return nil
	}
	var setMember func(key, member gjson.Result) error
	switch t := out.Type().(type) {
	case tablefunc.List:
		err = out.SetList(row)
		setMember = func(_, elem gjson.Result) error { return c.setJSON(out.Elem(), out.Append(), elem) }
	case tablefunc.Map:
		err = out.SetList(row)
		seen := map[string]bool{}
		setMember = func(key, member gjson.Result) error {
			meant := key.Str
			if number, ok := parseDecimal(meant); ok && t.Key != tablefunc.Varchar {
				meant = number.rat().String() // 1 and 1.0 are one key
			}
			if seen[meant] {
				return errShape
			}
			seen[meant] = true
			entry := out.Append()
			return errors.Join(c.setJSON(out.Key(), entry, key), c.setJSON(out.Value(), entry, member))
		}
	case tablefunc.Struct:
		err = out.SetStruct(row)
		setMember = func(key, member gjson.Result) error {
			i := slices.IndexFunc(t, func(field tablefunc.Column) bool { return strings.EqualFold(field.Name, key.Str) })
			if i < 0 || !out.Field(i).IsNull(row) {
				return errShape // a value would be lost
			}
			return c.setJSON(out.Field(i), row, member)
		}
	default:
		if json.Type == gjson.String && t != tablefunc.JSON {
			return c.setterFor(t)(out, row, []byte(json.Str))
		}
		if isFloat(t) {
			return setFloat(out, row, []byte(json.Raw))
		}
		return out.SetString(row, json.Raw)
	}
	if _, isList := out.Type().(tablefunc.List); err != nil || json.Type != gjson.JSON || json.IsArray() != isList {
		return errShape
	}
	json.ForEach(func(key, member gjson.Result) bool {
		err = setMember(key, member)
		return err == nil
	})
	return err
}

// setFloat takes the nearest value of a fraction, but does not round an integer.
func setFloat(out *tablefunc.Vector, row int, text []byte) error {
	bits, alwaysExact := 64, 15 // digits
	if out.Type() == tablefunc.Float {
		bits, alwaysExact = 32, 7
	}
	if len(text) > alwaysExact && len(bytes.TrimLeft(text, "+-0123456789")) == 0 {
		digits := "0" + string(bytes.TrimLeft(text, "+-0"))
		if nearest, _ := strconv.ParseFloat(digits, bits); nearest != 0 && strconv.FormatFloat(nearest, 'f', 0, 64) != digits[1:] {
			return errUnfit
		}
	}
	return out.SetText(row, text)
}

// dateParser returns the function that reads dates in one pattern, and their type.
func (s *session) dateParser(pattern *datepattern.Pattern) (string, tablefunc.Type) {
	to, patterns := tablefunc.Timestamp, []*datepattern.Pattern{pattern}
	if pattern.HasZone() {
		to = tablefunc.TimestampTZ
	}
	return s.textScalar("parse "+pattern.String(), tablefunc.Varchar, to, func(out *tablefunc.Vector, row int, text []byte) error {
		return s.job.calendar.setBy(patterns, out, row, text)
	}), to
}

// timeWriter returns a function that spells what the job's clock shows.
func (s *session) timeWriter(description string, from tablefunc.Type, spell func([]byte, time.Time) []byte) string {
	zone := s.job.calendar.zone
	return s.scalar(description, from, tablefunc.Varchar, func(in *tablefunc.Values, out *tablefunc.Vector, row int, scratch *[]byte) error {
		t, finite := in.Time(row)
		if from == tablefunc.TimestampTZ {
			t = t.In(zone)
		}
		if !finite || t.Unix() < firstSecond {
			return errNoDate
		}
		*scratch = spell((*scratch)[:0], t)
		return out.SetText(row, *scratch)
	})
}

// firstSecond begins the year 1. Patterns have no way to say BC.
var firstSecond = time.Time{}.Unix()

func (s *session) dateWriter(from tablefunc.Type, pattern *datepattern.Pattern) string {
	return s.timeWriter("format "+pattern.String(), from, func(text []byte, t time.Time) []byte {
		if pattern.HasZone() && from != tablefunc.TimestampTZ && from != tablefunc.TimeTZ {
			t = s.job.calendar.onClock(t)
		}
		return pattern.Append(text, t)
	})
}

var wholeSeconds = datepattern.MustCompile("yyyy-MM-dd HH:mm:ss.")

// timestampWriter spells a timestamp as Java does, with at least one decimal.
func (s *session) timestampWriter(from tablefunc.Type) string {
	return s.timeWriter("timestamp text", from, func(text []byte, t time.Time) []byte {
		text = wholeSeconds.Append(text, t)
		for nanos := t.Nanosecond(); ; {
			text = append(text, byte('0'+nanos/1e8))
			if nanos = nanos % 1e8 * 10; nanos == 0 {
				return text
			}
		}
	})
}
