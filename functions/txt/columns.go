package txt

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/gadwall-db/gadwall/internal/datepattern"
	"github.com/gadwall-db/gadwall/internal/near"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A column is one column of the result, and where its text comes from.
type column struct {
	tablefunc.Column // the Type is nil until it has been inferred
	// place is the index of its field in the first file, or one of the places below.
	place int
	// heading, if set, finds the field in the header of each file.
	heading  string
	constant []byte
	conversion
	// warning, if set, is for queries that use the column.
	warning string
}

// Places that are not fields.
const (
	constantPlace = -1 - iota
	filenamePlace
	unknownPlace
)

// A declaration is the argument columns.
type declaration struct {
	form    columnsForm
	columns []column
}

type columnsForm int

const (
	inferredColumns columnsForm = iota
	namedColumns                // ['a', 'b']
	typedColumns                // {'a': 'BIGINT'}
	addaxColumns                // [{'index': 0, 'type': 'long'}]
	starColumns                 // ['*']: text, in rows of any width
)

// An element of the argument is a name, a name with a type, or an object.
type element struct {
	name, typeName string
	keys           iter.Seq2[string, string]
}

func parseColumns(v tablefunc.Value) (d declaration, err error) {
	if v.IsNull() {
		return d, nil
	}
	elements := elementsOf(v)
	if t := v.Type(); t == tablefunc.Varchar || t == tablefunc.JSON {
		if !gjson.Valid(v.String()) {
			return d, fmt.Errorf(`%q is not JSON such as {"id": "BIGINT"} or ["id"]`, v.String())
		}
		elements = elementsOfJSON(gjson.Parse(v.String()))
	}
	switch {
	case len(elements) == 0:
		return d, errors.New("it names no column; an example is {'id': 'BIGINT', 'name': 'VARCHAR'}")
	case len(elements) == 1 && elements[0].name == "*" && elements[0].typeName == "":
		return declaration{form: starColumns}, nil
	}
	for i, e := range elements {
		c, form := column{Column: tablefunc.Column{Name: e.name}, place: unknownPlace}, namedColumns
		switch {
		case e.keys != nil:
			form, err = addaxColumns, c.parseAddax(e.keys)
		case e.typeName != "":
			form = typedColumns
			c.Type, err = parseType(e.typeName)
		}
		if i > 0 && form != d.form {
			err = errors.New("it has another form than the one before")
		}
		if err != nil {
			return d, fmt.Errorf("entry %d: %w", i+1, err)
		}
		d.form, d.columns = form, append(d.columns, c)
	}
	return d, nil
}

func elementsOf(v tablefunc.Value) (elements []element) {
	for name, typeName := range v.Fields() {
		elements = append(elements, element{name: name, typeName: typeName.String()})
	}
	for _, e := range v.Elems() {
		switch e.Type().(type) {
		case tablefunc.Struct, tablefunc.Map:
			elements = append(elements, element{keys: func(yield func(string, string) bool) {
				for key, value := range e.Fields() {
					if !value.IsNull() && !yield(key, value.String()) {
						return
					}
				}
			}})
		default:
			elements = append(elements, element{name: e.String()})
		}
	}
	return elements
}

func elementsOfJSON(v gjson.Result) (elements []element) {
	for key, e := range v.ForEach {
		switch {
		case v.IsObject():
			elements = append(elements, element{name: key.Str, typeName: e.String()})
		case e.IsObject():
			elements = append(elements, element{keys: func(yield func(string, string) bool) {
				e.ForEach(func(key, value gjson.Result) bool {
					text := value.Raw // keeps the digits of a number
					if value.Type == gjson.String {
						text = value.Str
					}
					return value.Type == gjson.Null || yield(key.Str, text)
				})
			}})
		default:
			elements = append(elements, element{name: e.String()})
		}
	}
	return elements
}

var addaxTypes = map[string]tablefunc.Type{
	"string": tablefunc.Varchar, "long": tablefunc.BigInt, "bytes": tablefunc.Blob, "date": tablefunc.Timestamp,
}

func (c *column) parseAddax(keys iter.Seq2[string, string]) (err error) {
	typeName := "string"
	for key, value := range keys {
		switch strings.ToLower(key) {
		case "name":
			c.Name = value
		case "type":
			typeName = value
		case "value":
			c.constant = append([]byte{}, value...)
		case "index":
			if c.place, err = strconv.Atoi(value); err != nil || c.place < 0 || c.place >= maxFields {
				return fmt.Errorf("index must be a number from 0 to %d, not %q", maxFields-1, value)
			}
		case "format":
			if value == "" {
				continue
			}
			pattern, err := datepattern.Compile(value)
			if err != nil {
				return err
			}
			c.patterns = []*datepattern.Pattern{pattern}
		default:
			return fmt.Errorf("unknown key %q%s", key, near.Hint(key, []string{"index", "name", "value", "type", "format"}))
		}
	}
	switch {
	case c.constant != nil && c.place >= 0:
		return errors.New("it has both index and value")
	case c.constant != nil:
		c.place = constantPlace
	case c.place < 0 && c.Name == "":
		return errors.New("it needs index, name or value")
	}
	if c.Type = addaxTypes[strings.ToLower(typeName)]; c.Type == nil {
		c.Type, err = parseType(typeName)
	} else if c.Type == tablefunc.Timestamp && c.patterns != nil {
		c.Type = formOfPatterns(c.patterns).sqlType()
	}
	return err
}

func parseType(name string) (tablefunc.Type, error) {
	t, err := tablefunc.ParseType(name)
	if err == nil && (isNested(t) || t == tablefunc.Interval) {
		return nil, fmt.Errorf("a field cannot be read as %v: read it as VARCHAR, and cast that", t)
	}
	return t, err
}

func isNested(t tablefunc.Type) bool {
	switch t.(type) {
	case tablefunc.List, tablefunc.Struct, tablefunc.Map, tablefunc.Array:
		return true
	}
	return false
}

// headings returns the names that the declaration looks for in a header.
func (d *declaration) headings() (names []string) {
	for _, c := range d.columns {
		if c.place == unknownPlace {
			names = append(names, c.Name)
		}
	}
	return names
}

// followsAddax reports whether fields are taken just as they are written.
func (d *declaration) followsAddax() bool { return d.form == addaxColumns || d.form == starColumns }

// needsNames reports whether a column can be found only by its name.
func (d *declaration) needsNames() bool { return d.form == addaxColumns && d.headings() != nil }

func (d *declaration) allIn(names []string) bool {
	return d.headings() != nil && containsAll(names, d.headings())
}

func (d *declaration) anyIn(names []string) bool {
	return slices.ContainsFunc(d.headings(), func(name string) bool { return indexOfName(names, name) >= 0 })
}

// chooseColumns settles the columns' names and places.
func (p *readPlan) chooseColumns(filename bool) error {
	d := &p.declared
	if d.form == starColumns {
		p.width, p.allVarchar = max(p.width, p.widest), true
	}
	if d.columns == nil {
		for i := range p.width {
			c := &column{place: i}
			if p.header && d.form == inferredColumns && p.names != nil {
				c.heading = p.names[i]
			}
			p.columns = append(p.columns, c)
		}
	}
	byName := d.needsNames() || p.header && (d.allIn(p.names) || !p.renames())
	if !byName && d.columns != nil && d.form != addaxColumns && len(d.columns) != p.width {
		return fmt.Errorf("columns has %s, but %s has %s and no header to find them in", plural(int64(len(d.columns)), "name"), p.firstEntry, plural(int64(p.width), "field"))
	}
	for i, c := range d.columns {
		switch {
		case c.place != unknownPlace:
		case p.names != nil && byName:
			if c.heading, c.place = c.Name, indexOfName(p.names, c.Name); c.place < 0 {
				return fmt.Errorf("columns: %s has no column %q%s", p.firstEntry, c.Name, near.Hint(c.Name, p.names))
			}
		default:
			if c.place = i; p.header && p.names != nil {
				c.heading = p.names[i]
			}
		}
		p.columns = append(p.columns, &c)
	}
	if filename {
		p.columns = append(p.columns, &column{Column: tablefunc.Column{Name: "filename", Type: tablefunc.Varchar}, place: filenamePlace})
	}
	names := make([]string, len(p.columns))
	for i, c := range p.columns {
		if names[i] = c.Name; p.header && 0 <= c.place && c.place < len(p.names) {
			names[i] = cmp.Or(c.Name, p.names[c.place])
		}
	}
	for i, name := range tablefunc.UniqueNames(names) {
		p.columns[i].Name = name
	}
	return nil
}

// renames reports whether the declared columns stand for those of the header in order,
// as they would in read_csv: there are as many, and none has the name of another.
func (p *readPlan) renames() bool {
	for i, c := range p.declared.columns {
		if at := indexOfName(p.names, c.Name); at >= 0 && at != i {
			return false
		}
	}
	return len(p.declared.columns) == p.width
}
