package tablefunc

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/exact"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/internal/redact"
	"github.com/gadwall-db/gadwall/tablefunc/internal/capi"
)

// Args are the arguments of one call, by the name of their [Param], positional ones
// too. Each has its parameter's type. One that was left out has its default, or else
// is NULL and reads as the zero value. An undeclared name panics.
type Args struct {
	values  map[string]Value
	given   map[string]bool
	secrets []string
}

// Has reports whether the call gave the argument.
func (a *Args) Has(name string) bool {
	a.Value(name)
	return a.given[name]
}

// Value returns an argument of any type.
func (a *Args) Value(name string) Value {
	v, ok := a.values[name]
	if !ok {
		panic(fmt.Sprintf("no parameter %q is declared", name))
	}
	return v
}

// String returns an argument as text. An Enum is spelled as it was declared.
func (a *Args) String(name string) string { return a.Value(name).text }

// Bool returns a Boolean argument.
func (a *Args) Bool(name string) bool { return a.String(name) == "true" }

// Int returns an integer argument.
func (a *Args) Int(name string) int64 {
	x, _ := a.Value(name).Int()
	return x
}

// Float returns a numeric argument.
func (a *Args) Float(name string) float64 {
	x, _ := a.Value(name).Float()
	return x
}

// Strings returns the elements of a List argument as text.
func (a *Args) Strings(name string) (texts []string) {
	for _, e := range a.Value(name).Elems() {
		texts = append(texts, e.text)
	}
	return texts
}

func (s *Spec) bindArgs(given capi.Args) (*Args, error) {
	params := slices.Concat(s.Params, s.Named)
	args := &Args{values: map[string]Value{}, given: map[string]bool{}}
	for _, p := range params {
		args.values[p.Name], _ = p.fallback() // checked at registration
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		i := slices.IndexFunc(params, func(p Param) bool { return strings.EqualFold(p.Name, name) })
		if i < 0 {
			return nil, fmt.Errorf("unknown option %q%s", name, prose.Hint(name, paramNames(params)))
		}
		p, v := params[i], valueOf(given[name])
		if args.secrets = append(args.secrets, redact.Secrets(v.text)...); p.Secret {
			args.secrets = append(args.secrets, v.text)
		}
		converted, err := convert(v, p.Type)
		switch {
		case v.IsNull():
			return nil, fmt.Errorf("%s is NULL: give it a value or leave it out (a variable that is not set is NULL)", p.Name)
		case err != nil && p.Secret:
			return nil, fmt.Errorf("%s must be %v", p.Name, p.Type)
		case err != nil:
			return nil, fmt.Errorf("%s: %s", p.Name, redact.Text(err.Error()))
		}
		args.values[p.Name], args.given[p.Name] = converted, true
	}
	return args, nil
}

func (p Param) fallback() (Value, error) {
	if p.Default == "" {
		return Value{}, nil
	}
	return convert(Value{typ: Varchar, text: p.Default, valid: true}, p.Type)
}

// key returns text that only equal arguments share.
func (a *Args) key() string {
	var key strings.Builder
	for _, name := range slices.Sorted(maps.Keys(a.given)) {
		key.WriteString(name + "=")
		a.values[name].writeKey(&key)
	}
	return key.String()
}

// convert gives v the type to, without changing what it means.
func convert(v Value, to Type) (Value, error) {
	if to == nil {
		return v, nil
	}
	if !v.valid {
		return v, errors.New("it holds a NULL")
	}
	switch to := to.(type) {
	case List:
		return convertList(v, to)
	case Struct, Map:
		return convertFields(v, to)
	case Enum:
		i := slices.IndexFunc(to, func(member string) bool { return strings.EqualFold(member, v.text) })
		if i < 0 {
			return v, fmt.Errorf("%q is not one of %s", v.text, strings.Join(to, ", "))
		}
		return Value{typ: to, text: to[i], valid: true}, nil
	}
	text, ok := scalarText(v, to)
	if !ok {
		return v, fmt.Errorf("expected %v, not the %v %q", to, v.typ, v.text)
	}
	return Value{typ: to, text: text, valid: true}, nil
}

func scalarText(v Value, to Type) (text string, ok bool) {
	if IsNested(v.typ) && !Is[Other](v.typ) {
		return "", false
	}
	switch to {
	case Boolean:
		b, ok := parseBool(v.text)
		return strconv.FormatBool(b), ok
	case Double, Float:
		_, ok := v.Float()
		return v.text, ok
	case Date, Timestamp, TimestampS, TimestampMS, TimestampNS, TimestampTZ:
		_, ok := v.Time()
		return v.text, ok
	}
	if limits := exactRangeOf(to); limits.Applies() {
		n, reason := exact.ParseNumber([]byte(v.text))
		if reason == "" {
			_, reason = limits.Fit(n)
		}
		return v.text, reason == ""
	}
	return v.text, true
}

// convertList takes a list, COPY's (a, b), which is a struct, or a lone element.
func convertList(v Value, to List) (Value, error) {
	elems := []Value{v}
	if t, _ := v.typ.(Struct); Is[List](v.typ) || len(t) > 0 && t[0].Name == "" {
		elems = v.elems
	}
	elems, err := each.Try(elems, func(e Value) (Value, error) { return convert(e, to.Elem) })
	if err != nil {
		return v, err
	}
	return Value{typ: to, text: v.text, valid: true, elems: elems}, nil
}

// convertFields takes a struct or a map. A field that it lacks is NULL.
func convertFields(v Value, to Type) (Value, error) {
	if !Is[Struct](v.typ) && !Is[Map](v.typ) {
		return v, fmt.Errorf("expected %v, not the %v %q", to, v.typ, v.text)
	}
	result := Value{typ: to, text: v.text, valid: true}
	fields, isStruct := to.(Struct)
	result.elems = make([]Value, len(fields))
	for name, field := range v.Fields() {
		var err error
		if isStruct {
			i := slices.IndexFunc(fields, func(f Column) bool { return strings.EqualFold(f.Name, name) })
			if i < 0 {
				return v, fmt.Errorf("%v has no field %q", to, name)
			}
			result.elems[i], err = convert(field, fields[i].Type)
		} else {
			key, keyErr := convert(Value{typ: Varchar, text: name, valid: true}, to.(Map).Key)
			field, err = convert(field, to.(Map).Value)
			result.elems, err = append(result.elems, key, field), errors.Join(keyErr, err)
		}
		if err != nil {
			return v, fmt.Errorf("field %q: %w", name, err)
		}
	}
	return result, nil
}
