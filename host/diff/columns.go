package diff

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/host/diff/internal/meaning"
	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// An end is one of the two tables of a comparison.
type end struct {
	*side.Table
	relation string
	columns  []tablefunc.Column
	// declared are its columns before any had to be read as text.
	declared []tablefunc.Column
	// values are its columns that are compared, in the order of the other end's.
	values []value
}

// A value is a column, ready to be digested.
type value struct {
	name, sql string
	typ       tablefunc.Type
	readings  []meaning.Reading
	// spelt says that values which differ in their table may mean the same, as the texts 1 and 1.0 do beside a number.
	spelt bool
}

// valueOf reads a column beside another. One without a type is a field that no document has.
func valueOf(own, other tablefunc.Column) value {
	if own.Type == nil {
		v := valueOf(other, other)
		v.sql = fmt.Sprintf("NULL::%v", v.typ)
		return v
	}
	if other.Type == nil {
		other = own
	}
	v := value{name: own.Name, sql: sqltext.Name(own.Name), typ: meaning.Plain(own.Type)}
	if v.readings = meaning.Of(v.typ, meaning.Plain(other.Type)); !reflect.DeepEqual(v.typ, own.Type) {
		v.sql += "::" + v.typ.String()
	}
	v.spelt = v.typ == tablefunc.JSON || tablefunc.IsNested(v.typ) || v.typ == tablefunc.Varchar && meaning.Plain(other.Type) != v.typ
	return v
}

// valueAs reads a column in the type of another.
func valueAs(own, other tablefunc.Column) value {
	v := valueOf(other, other)
	v.name, v.sql = own.Name, sqltext.Name(own.Name)+"::"+v.typ.String()
	return v
}

// isTextOf reports whether a column of an export has DuckDB's text of another, as it does for a UNION.
func (e *end) isTextOf(own, other tablefunc.Column) bool {
	if e.Side.Kind != side.Files || e.Side.IsOneTable() || own.Type == nil || other.Type == nil {
		return false
	}
	_, unknown := tablefunc.ParseType(other.Type.String())
	return unknown != nil && strings.TrimRight(own.Type.String(), "[]") == tablefunc.Varchar.String()
}

// speltType returns the declared type of a column of numbers or times, which may be read as text by now.
func (e *end) speltType(c tablefunc.Column) tablefunc.Type {
	i := slices.IndexFunc(e.declared, func(d tablefunc.Column) bool { return d.Name == c.Name })
	if i < 0 || e.Types[c.Name] == "" || !tablefunc.IsNumber(e.declared[i].Type) && !tablefunc.IsTemporal(e.declared[i].Type) {
		return nil
	}
	return e.declared[i].Type
}

// counterparts returns for each of from's columns the place of its namesake in to, or -1.
func counterparts(from, to *end) []int {
	places := slices.Repeat([]int{-1}, len(from.columns))
	exactly := func(a, b string) bool { return a == b }
	asSyncWould := func(a, b string) bool { return to.Side.Dialect != nil && to.Side.Dialect.FitName(a) == b }
	for _, same := range []func(a, b string) bool{exactly, asSyncWould, strings.EqualFold} {
		for i, c := range from.columns {
			for j, other := range to.columns {
				if places[i] < 0 && !slices.Contains(places, j) && same(c.Name, other.Name) {
					places[i] = j
				}
			}
		}
	}
	return places
}

// match pairs the columns. A collection has every field, if only as NULL.
func (c *comparison) match() (lacking, extra []string) {
	c.from.values, c.to.values = nil, nil
	add := func(from, to tablefunc.Column) {
		ours, theirs := valueOf(from, to), valueOf(to, from)
		if c.to.isTextOf(to, from) {
			ours, theirs = valueAs(from, to), valueOf(to, to)
		} else if c.from.isTextOf(from, to) {
			ours, theirs = valueOf(from, from), valueAs(to, from)
		}
		if spelt := cmp.Or(c.from.speltType(from), c.to.speltType(to)); spelt != nil && ours.typ == tablefunc.Varchar && theirs.typ == tablefunc.Varchar {
			ours.readings = meaning.Of(tablefunc.Varchar, spelt)
			theirs.readings, ours.spelt, theirs.spelt = ours.readings, true, true
		}
		c.from.values, c.to.values = append(c.from.values, ours), append(c.to.values, theirs)
	}
	places := counterparts(&c.from, &c.to)
	for i, column := range c.from.columns {
		switch {
		case places[i] >= 0:
			add(column, c.to.columns[places[i]])
		case c.to.Side.Kind == side.Mongo:
			add(column, tablefunc.Column{})
		default:
			lacking = append(lacking, column.Name)
		}
	}
	for j, column := range c.to.columns {
		switch {
		case slices.Contains(places, j):
		case c.from.Side.Kind == side.Mongo:
			add(tablefunc.Column{}, column)
		default:
			extra = append(extra, column.Name)
		}
	}
	return lacking, extra
}

// placesOf returns where some columns are among the end's values.
func (e *end) placesOf(names []string) ([]int, error) {
	return each.Try(names, func(name string) (int, error) {
		i := slices.IndexFunc(e.values, func(v value) bool { return v.name == name })
		if i < 0 {
			i = slices.IndexFunc(e.values, func(v value) bool { return strings.EqualFold(v.name, name) })
		}
		if i < 0 {
			return i, fmt.Errorf("%q is not a column of both sides%s", name, prose.Hint(name, each.Map(e.values, func(v value) string { return v.name })))
		}
		return i, nil
	})
}

// isSpelt reports whether a primary key may have one meaning twice. SQLite keeps times and the like as they were written.
func (e *end) isSpelt(v value) bool {
	return v.spelt || e.Side.Kind == side.SQLite && v.typ != tablefunc.Varchar && v.typ != tablefunc.Blob && !tablefunc.IsInteger(v.typ)
}

// chooseKey takes --key, or a primary key that both ends have the columns of. Without one, rows are their own keys.
func (c *comparison) chooseKey() (err error) {
	if len(c.from.values) == 0 {
		return errors.New("the two tables have no column of the same name; if one is a text file, it needs a header")
	}
	if c.key, err = c.from.placesOf(c.Key); err != nil {
		return fmt.Errorf("--key: %w", err)
	}
	c.unique = false
	for _, e := range []*end{&c.from, &c.to} {
		if primary, err := e.placesOf(e.Key); err == nil && len(primary) > 0 {
			if len(c.key) == 0 {
				c.key = primary
			}
			c.unique = c.unique || each.Passes(primary, func(i int) bool { return slices.Contains(c.key, i) && !e.isSpelt(e.values[i]) })
		}
	}
	return nil
}
