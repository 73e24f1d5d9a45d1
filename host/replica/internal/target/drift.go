package target

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A drift is the way from a table's layout to one that holds the rows that have come.
type drift struct {
	from, to layout
	// notes tell the user of each change.
	notes []string
	// doubt, if set, is why the rows that have not come cannot be trusted to be the source's.
	doubt string
	// anew says that the table's values cannot be converted, so that all rows are written again.
	anew bool
}

func (d *drift) note(format string, args ...any) string {
	d.notes = append(d.notes, fmt.Sprintf(format, args...))
	return d.notes[len(d.notes)-1]
}

// drift returns the changes that rows with some columns and a key need. Those of the whole table may
// take any type. A column of the key that is left out of given is an error.
func (t *Target) drift(from layout, given []tablefunc.Column, key []string, whole bool) (*drift, error) {
	d := &drift{from: from, to: *from.clone()}
	isGiven := func(name string) bool {
		return slices.ContainsFunc(given, func(g tablefunc.Column) bool { return g.Name == name })
	}
	for _, name := range key {
		if !isGiven(name) {
			return nil, fmt.Errorf("the rows lack the column %q of the key", name)
		}
	}
	for _, g := range given {
		if _, err := tablefunc.ParseType(g.Type.String()); err != nil { // the state could not be read again
			return nil, fmt.Errorf("column %q is of the type %v, which sync does not copy: name a view that casts it", g.Name, g.Type)
		}
		// Readers of the copy take both spellings for the old column, whose values would go stale.
		i := slices.IndexFunc(d.to.Columns, func(c column) bool { return strings.EqualFold(c.Source, g.Name) && !isGiven(c.Source) })
		if i >= 0 && !t.options.Documents && d.to.sourced(g.Name) == nil {
			d.to.Columns[i].Source, d.doubt = g.Name, d.note("column %q is now spelt %q in the source", d.to.Columns[i].Name, g.Name)
		}
		if c, keyed := d.to.sourced(g.Name), slices.Contains(key, g.Name); c == nil {
			t.addColumn(d, g, keyed)
		} else {
			t.followColumn(d, c, g.Type, keyed, whole)
		}
	}
	for i := range d.to.Columns {
		c := &d.to.Columns[i]
		if !t.options.Documents && !c.Dropped && !isGiven(c.Source) {
			c.Dropped = true
			d.note("column %q is gone from the source: it keeps its values, and is NULL in new rows", c.Name)
		}
	}
	d.to.Key = each.Map(key, func(name string) string { return d.to.sourced(name).Name })
	if len(from.Columns) > 0 && !rdbms.SameNames(from.Key, d.to.Key) {
		d.doubt, d.anew = d.note("the key is now (%s), and was (%s)", strings.Join(d.to.Key, ", "), strings.Join(from.Key, ", ")), true
	}
	return d, nil
}

func (t *Target) addColumn(d *drift, g tablefunc.Column, keyed bool) {
	base := t.Dialect.FitName(g.Name)
	c := column{Name: base, Source: g.Name, Type: spelled{g.Type}, Stored: spelled{t.stored(g.Type, keyed)}}
	for n := 1; slices.ContainsFunc(d.to.Columns, func(other column) bool { return strings.EqualFold(other.Name, c.Name) }); n++ {
		c.Name = t.Dialect.FitName(fmt.Sprint(base, "_", n))
	}
	if d.to.Columns = append(d.to.Columns, c); len(d.from.Columns) > 0 {
		if note := d.note("new column %q %s", c.Source, c.Type); !t.options.Documents {
			d.doubt = note // its default reaches old rows unseen
		}
	}
	if c.Name != c.Source {
		d.note("column %q is named %q in the target", c.Source, c.Name)
	}
}

func (t *Target) followColumn(d *drift, c *column, now tablefunc.Type, keyed, whole bool) {
	if c.Dropped {
		c.Dropped, d.doubt = false, d.note("column %q is back in the source", c.Name)
	}
	if was := c.Type.Type; !holds(was, now) {
		note := d.note("column %q %s", c.Name, describeChange(was, now))
		// The text of a number or a struct changes with its type.
		respelled := !same(c.Stored, was)
		if respelled || !holds(now, was) && (whole || !t.options.Documents) {
			d.doubt, d.anew = note, true
		}
		// A user's type, which has suited the old values, might reinterpret the new ones.
		c.Given = c.Given && !isText(t.stored(now, keyed)) && !tablefunc.IsInstant(was)
		c.Type, c.Loose = spelled{now}, false
	}
	if usual := t.stored(c.Type.Type, keyed); !c.Loose {
		c.Stored = spelled{usual}
	}
}

// loosen changes the column that could not hold a value, and reports whether there was a type to try.
func (t *Target) loosen(d *drift, misfit *rdbms.Misfit) bool {
	c := d.to.named(misfit.Column)
	switch {
	case c == nil || misfit.Null:
		return false
	case c.Given:
		c.Given = false
	case t.loosened(*c) == nil:
		return false
	default:
		c.Stored, c.Loose = spelled{t.loosened(*c)}, true
	}
	what, _, _ := strings.Cut(misfit.Reason, ";") // what follows is a cure for COPY
	d.note("%s, so it is now %s", what, t.product.declare(*c))
	return true
}

// holds reports whether a cast from narrow to wide keeps every value, and its kind.
func holds(wide, narrow tablefunc.Type) bool {
	switch w := wide.(type) {
	case tablefunc.List:
		n, ok := narrow.(tablefunc.List)
		return ok && holds(w.Elem, n.Elem)
	case tablefunc.Map:
		n, ok := narrow.(tablefunc.Map)
		return ok && same(w.Key, n.Key) && holds(w.Value, n.Value)
	case tablefunc.Struct:
		n, ok := narrow.(tablefunc.Struct)
		return ok && each.Passes(n, func(f tablefunc.Column) bool {
			own := field(w, f.Name)
			return own != nil && holds(own, f.Type)
		})
	case tablefunc.Decimal:
		if n, ok := narrow.(tablefunc.Decimal); ok {
			return w.Scale >= n.Scale && w.Width-w.Scale >= n.Width-n.Scale
		}
		n, ok := integers[narrow.String()]
		return ok && w.Width-w.Scale >= n.digits
	}
	w, isInteger := integers[wide.String()]
	if n, ok := integers[narrow.String()]; ok && isInteger {
		return w.bits >= n.bits && (w.signed || !n.signed)
	}
	return same(wide, narrow)
}

// integers has each type's bits beside the sign.
var integers = map[string]struct {
	bits, digits int
	signed       bool
}{
	"TINYINT": {7, 3, true}, "SMALLINT": {15, 5, true}, "INTEGER": {31, 10, true}, "BIGINT": {63, 19, true}, "HUGEINT": {127, 39, true},
	"UTINYINT": {8, 3, false}, "USMALLINT": {16, 5, false}, "UINTEGER": {32, 10, false}, "UBIGINT": {64, 20, false}, "UHUGEINT": {128, 39, false},
}

func field(s tablefunc.Struct, name string) tablefunc.Type {
	if i := slices.IndexFunc(s, func(f tablefunc.Column) bool { return f.Name == name }); i >= 0 {
		return s[i].Type
	}
	return nil
}

// describeChange follows a column's name. Of a nested type it tells only the places that differ.
func describeChange(was, now tablefunc.Type) string {
	var changes []string
	var walk func(path string, was, now tablefunc.Type)
	walk = func(path string, was, now tablefunc.Type) {
		w, wasStruct := was.(tablefunc.Struct)
		n, isStruct := now.(tablefunc.Struct)
		switch {
		case was == nil:
			changes = append(changes, fmt.Sprintf("has the new field %q %s", path[1:], now))
		case wasStruct && isStruct && each.Passes(w, func(f tablefunc.Column) bool { return field(n, f.Name) != nil }):
			for _, f := range n {
				walk(path+"."+f.Name, field(w, f.Name), f.Type)
			}
		case rdbms.ElemOf(was) != nil && rdbms.ElemOf(now) != nil && tablefunc.IsNested(rdbms.ElemOf(was)):
			walk(path, rdbms.ElemOf(was), rdbms.ElemOf(now))
		case same(was, now):
		case path == "":
			changes = append(changes, fmt.Sprintf("is now %s, and was %s", now, was))
		default:
			changes = append(changes, fmt.Sprintf("has the field %q as %s, which was %s", path[1:], now, was))
		}
	}
	walk("", was, now)
	return strings.Join(changes, "; ")
}

// An alteration is what a table's definition needs for a drift.
type alteration struct {
	to             layout
	added, retyped []column
	// rekeyed says that the primary key is another.
	rekeyed bool
	// emptied says that the table has no rows when it is altered.
	emptied bool
}

func (a alteration) isEmpty() bool { return len(a.added) == 0 && !a.rebuilds() }

// rebuilds reports whether it does more than add columns.
func (a alteration) rebuilds() bool { return len(a.retyped) > 0 || a.rekeyed }

func (a alteration) touchesKey() bool { return a.rekeyed || slices.ContainsFunc(a.retyped, a.to.isKey) }

// alteration also reports whether the server's own cast of the old values gives what a fresh load would.
func (t *Target) alteration(d *drift) (a alteration, castable bool) {
	a, castable = alteration{to: d.to, rekeyed: !rdbms.SameNames(d.from.Key, d.to.Key)}, !d.anew
	for _, c := range d.to.Columns {
		was := d.from.named(c.Name)
		if was == nil {
			a.added = append(a.added, c)
			continue
		}
		newlyKeyed := t.Kind == side.MySQL && d.to.isKey(c) && !d.from.isKey(c) // and so gets a collation
		if !c.Given && (was.Given || newlyKeyed || t.product.declare(c) != t.product.declare(*was)) {
			a.retyped = append(a.retyped, c)
		}
		castable = castable && was.Given == c.Given && (same(was.Stored, c.Stored) || !c.Loose && same(was.Stored, was.Type))
	}
	return a, castable
}
