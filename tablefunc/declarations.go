package tablefunc

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/gadwall-db/gadwall/internal/prose"
)

// A Declaration is one entry of an argument such as columns or types.
type Declaration struct {
	// Name and Type are as they were written, or empty.
	Name, Type string
	// Keys has the entry's other keys that are not NULL, spelled as the function names
	// them. It is nil unless the entry is an object.
	Keys map[string]Value

	place string
}

// Declarations reads an argument that declares columns, in order. It is a struct, a map or
// a list, or JSON text of one:
//
//	['id', 'born']
//	{'id': 'BIGINT', 'born': {'type': 'DATE', 'format': 'd/M/y'}}
//	[{'name': 'born', 'type': 'DATE', 'format': 'd/M/y'}]
//
// An object may have name, type and the given keys, in any letter case. An argument that
// was left out gives nil, and an empty one is an error.
func (a *Args) Declarations(name string, keys ...string) (all []Declaration, err error) {
	v := a.Value(name)
	if v.IsNull() {
		return nil, nil
	}
	if (v.typ == Varchar || v.typ == JSON) && gjson.Valid(v.text) {
		v = valueOfJSON(gjson.Parse(v.text))
	}
	var entries []Value
	for key, entry := range v.Fields() {
		all, entries = append(all, Declaration{Name: key, Type: entry.text, place: fmt.Sprintf("%s: %q", name, key)}), append(entries, entry)
	}
	for i, entry := range v.Elems() {
		all, entries = append(all, Declaration{Name: entry.text, place: fmt.Sprintf("%s: entry %d", name, i+1)}), append(entries, entry)
	}
	if all == nil {
		return nil, fmt.Errorf("%s must name columns in a struct, a list or JSON, such as {'id': 'BIGINT'}, not %q", name, v.text)
	}
	keys = append([]string{"name", "type"}, keys...)
	for i, entry := range entries {
		if !Is[Struct](entry.typ) && !Is[Map](entry.typ) {
			continue
		}
		if all[i].Type = ""; Is[List](v.typ) {
			all[i].Name = ""
		}
		if err := all[i].readObject(entry, keys); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (d *Declaration) readObject(object Value, keys []string) error {
	d.Keys = map[string]Value{}
	for key, value := range object.Fields() {
		switch i := slices.IndexFunc(keys, func(known string) bool { return strings.EqualFold(known, key) }); {
		case value.IsNull(): // the structs of a list all get every key
		case i < 0:
			return d.Errorf("unknown key %q%s", key, prose.Hint(key, keys))
		case keys[i] == "name":
			d.Name = value.text
		case keys[i] == "type":
			d.Type = value.text
		default:
			d.Keys[keys[i]] = value
		}
	}
	return nil
}

// Errorf returns an error that begins with the argument and the entry.
func (d Declaration) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", d.place, fmt.Errorf(format, args...))
}

// Column reads the entry's type with [ParseType]. The Type is nil if the entry has none.
func (d Declaration) Column() (c Column, err error) {
	if c.Name = d.Name; d.Type != "" {
		if c.Type, err = ParseType(d.Type); err != nil {
			return c, d.Errorf("%w", err)
		}
	}
	return c, nil
}

// Columns reads an argument as [Args.Declarations] does, where each entry is a name with a type.
func (a *Args) Columns(name string) (columns []Column, err error) {
	all, err := a.Declarations(name)
	for _, d := range all {
		c, err := d.Column()
		if err != nil {
			return nil, err
		} else if c.Type == nil {
			return nil, d.Errorf("it needs a type, as in {'id': 'BIGINT'}")
		}
		columns = append(columns, c)
	}
	return columns, err
}

// valueOfJSON makes an object a Map, an array a List, and anything else text.
func valueOfJSON(json gjson.Result) Value {
	v := Value{typ: Varchar, text: json.Raw, valid: true} // Raw keeps the digits of a number
	switch {
	case json.Type == gjson.Null:
		return Value{}
	case json.Type == gjson.String:
		v.text = json.Str
	case json.IsObject():
		v.typ = Map{Key: Varchar, Value: JSON}
		for key, field := range json.ForEach {
			v.elems = append(v.elems, valueOfJSON(key), valueOfJSON(field))
		}
	case json.IsArray():
		v.typ = List{Elem: JSON}
		for _, element := range json.ForEach {
			v.elems = append(v.elems, valueOfJSON(element))
		}
	}
	return v
}
