package stream

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gadwall-db/gadwall/internal/datepattern"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A cell is the place of one value.
type cell struct {
	out    *tablefunc.Vector
	row    int
	number int64 // of the row in the whole scan, from 0
	random *rand.Rand
}

type generator func(cell) error

var types = map[string]tablefunc.Type{
	"string": tablefunc.Varchar, "bytes": tablefunc.Blob,
	"long": tablefunc.BigInt, "double": tablefunc.Double,
	"bool": tablefunc.Boolean, "boolean": tablefunc.Boolean,
	"date": tablefunc.Timestamp, "timestamp": tablefunc.Timestamp,
}

// A column is what a declaration's rule needs to know.
type column struct {
	typeName string
	typ      tablefunc.Type
	patterns []*datepattern.Pattern
	rows     int64
}

var defaultPatterns = []*datepattern.Pattern{
	datepattern.MustCompile("yyyy-MM-dd HH:mm:ss"),
	datepattern.MustCompile("yyyy-MM-dd HH:mm:ss.SSSSSS"),
	datepattern.MustCompile("yyyy-MM-dd"),
}

// A ColumnError is a mistake in one element of the argument columns.
type ColumnError struct {
	// Place is where within columns, such as [2].random.
	Place string
	Err   error
}

func (e *ColumnError) Error() string { return "columns" + e.Place + ": " + e.Err.Error() }
func (e *ColumnError) Unwrap() error { return e.Err }

// compile returns the type and the generator of the column at an index.
func compile(declared tablefunc.Declaration, index int, rows int64) (tablefunc.Type, generator, error) {
	wrong := func(key string, err error) error { return &ColumnError{fmt.Sprintf("[%d]%s", index, key), err} }
	d := map[string]string{"type": declared.Type}
	for key, value := range declared.Keys {
		d[key] = value.String()
	}
	typeName := strings.ToLower(cmp.Or(d["type"], "string"))
	c := column{typeName, types[typeName], defaultPatterns, rows}
	if c.typ == nil {
		return nil, nil, wrong(".type", fmt.Errorf("unknown type %q%s", d["type"], prose.Hint(d["type"], slices.Sorted(maps.Keys(types)))))
	}
	if format := d["dateFormat"]; format != "" {
		pattern, err := datepattern.Compile(format)
		if err != nil {
			return nil, nil, wrong(".dateFormat", err)
		}
		c.patterns = []*datepattern.Pattern{pattern}
	}

	key, rule := "value", strings.ToLower(cmp.Or(d["rule"], "constant"))
	for _, stronger := range []string{"incr", "random"} {
		if d[stronger] != "" {
			key, rule = stronger, stronger
		}
	}
	parse := map[string]func(string) (generator, error){"constant": c.constant, "random": c.random, "incr": c.counter}[rule]
	if parse == nil {
		return nil, nil, wrong(".rule", fmt.Errorf("there is no rule %q; the choices are constant, random and incr", rule))
	}
	argument, given := d[key]
	if !given {
		return nil, nil, wrong("", errors.New("it needs one of value, random and incr"))
	}
	generate, err := parse(argument)
	if err != nil {
		return nil, nil, wrong("."+key, err)
	}
	return c.typ, generate, nil
}

func (c column) constant(text string) (generator, error) {
	if text == "null" {
		return func(cell) error { return nil }, nil
	}
	switch c.typ {
	case tablefunc.BigInt:
		n, err := integer(text)
		return func(at cell) error { return at.out.SetInt(at.row, n) }, err
	case tablefunc.Double:
		x, err := number(text)
		return func(at cell) error { return at.out.SetFloat(at.row, x) }, err
	case tablefunc.Boolean:
		b := strings.EqualFold(text, "true")
		if !b && !strings.EqualFold(text, "false") {
			return nil, fmt.Errorf("%q is not true or false", text)
		}
		return func(at cell) error { return at.out.SetBool(at.row, b) }, nil
	case tablefunc.Timestamp:
		t, _, err := c.date(text)
		return func(at cell) error { return at.out.SetTime(at.row, t) }, err
	}
	return func(at cell) error { return at.out.SetString(at.row, text) }, nil
}

// date reads a date, and says whether its spelling has a time of day.
func (c column) date(text string) (t time.Time, hasTime bool, err error) {
	for _, pattern := range c.patterns {
		if t, err := pattern.Parse([]byte(text)); err == nil {
			return t, pattern.HasTime(), nil
		}
	}
	return t, false, fmt.Errorf("%q is not a date in the form %s; dateFormat sets another form", text, c.patterns[0])
}

func integer(text string) (int64, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%q is not a whole number of at most 64 bits", text)
	}
	return n, nil
}

func number(text string) (float64, error) {
	x, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return 0, fmt.Errorf("%q is not a number", text)
	}
	return x, nil
}

// arguments splits the argument of a rule. It must have the required parts, and takes
// the defaults for any further ones that it lacks.
func arguments(text, form string, required int, defaults ...string) ([]string, error) {
	parts := each.Map(strings.Split(text, ","), strings.TrimSpace)
	if len(parts) < required || len(parts) > required+len(defaults) {
		return nil, fmt.Errorf("%q is not in the form %s", text, form)
	}
	return append(parts, defaults[len(parts)-required:]...), nil
}
