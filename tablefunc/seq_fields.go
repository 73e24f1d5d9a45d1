package tablefunc

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gadwall-db/gadwall/internal/each"
)

// A setter writes a Go value of one type. It is chosen at bind, outside the row loop.
type setter func(v *Vector, row int, value reflect.Value) error

type structField struct {
	Column
	index []int
	set   setter
}

func columnsOf(fields []structField) []Column {
	return each.Map(fields, func(f structField) Column { return f.Column })
}

var wordBreak = regexp.MustCompile(`([a-z0-9])([A-Z])|([A-Z])([A-Z][a-z]{2})`)

// fieldsOf maps a struct's fields, those of embedded structs too. outer holds the
// types that contain t.
func fieldsOf(t reflect.Type, outer []reflect.Type) (fields []structField, err error) {
	if t.Kind() != reflect.Struct {
		return nil, fmt.Errorf("its rows are of type %v, which is not a struct", t)
	}
	for f := range t.Fields() {
		name, typeText, _ := strings.Cut(f.Tag.Get("column"), ",")
		if f.Anonymous && f.Type.Kind() == reflect.Struct && name == "" && f.Type != reflect.TypeFor[time.Time]() {
			embedded, err := fieldsOf(f.Type, outer)
			if err != nil {
				return nil, err
			}
			for _, e := range embedded {
				e.index = slices.Concat(f.Index, e.index)
				fields = append(fields, e)
			}
			continue
		}
		if !f.IsExported() || name == "-" {
			continue
		}
		field := structField{index: f.Index}
		field.Name = cmp.Or(name, strings.ToLower(wordBreak.ReplaceAllString(f.Name, "${1}${3}_${2}${4}")))
		if field.Type, field.set, err = setterFor(f.Type, outer); err == nil && typeText != "" {
			field.Type, err = ParseType(typeText)
		}
		if err != nil {
			return nil, fmt.Errorf("field %s: %w", f.Name, err)
		}
		fields = append(fields, field)
	}
	return fields, nil
}

var kindTypes = map[reflect.Kind]Type{
	reflect.Int: BigInt, reflect.Int8: TinyInt, reflect.Int16: SmallInt, reflect.Int32: Integer, reflect.Int64: BigInt,
	reflect.Uint: UBigInt, reflect.Uint8: UTinyInt, reflect.Uint16: USmallInt, reflect.Uint32: UInteger, reflect.Uint64: UBigInt,
	reflect.Float32: Float, reflect.Float64: Double,
}

func setterFor(t reflect.Type, outer []reflect.Type) (Type, setter, error) {
	if slices.Contains(outer, t) {
		return nil, nil, fmt.Errorf("%v contains itself", t)
	}
	outer = append(outer, t)
	zero, kind := reflect.Zero(t), t.Kind()
	isBytes := (kind == reflect.Slice || kind == reflect.Array) && t.Elem().Kind() == reflect.Uint8
	switch {
	case t == reflect.TypeFor[time.Time]():
		return TimestampTZ, setTime, nil
	case t == reflect.TypeFor[time.Duration]():
		return Interval, setDuration, nil
	case t == reflect.TypeFor[json.RawMessage]():
		return JSON, unlessNil(setBytes), nil
	case isBytes && kind == reflect.Slice:
		return Blob, unlessNil(setBytes), nil
	case isBytes && t.Len() == 16:
		return UUID, setUUID, nil
	case kind == reflect.Bool:
		return Boolean, func(v *Vector, row int, x reflect.Value) error { return v.SetBool(row, x.Bool()) }, nil
	case kind == reflect.String:
		return Varchar, func(v *Vector, row int, x reflect.Value) error { return v.SetString(row, x.String()) }, nil
	case zero.CanInt():
		return kindTypes[kind], func(v *Vector, row int, x reflect.Value) error { return v.SetInt(row, x.Int()) }, nil
	case zero.CanUint():
		return kindTypes[kind], func(v *Vector, row int, x reflect.Value) error { return v.SetUint(row, x.Uint()) }, nil
	case zero.CanFloat():
		return kindTypes[kind], func(v *Vector, row int, x reflect.Value) error { return v.SetFloat(row, x.Float()) }, nil
	case kind == reflect.Pointer:
		typ, set, err := setterFor(t.Elem(), outer)
		return typ, unlessNil(func(v *Vector, row int, x reflect.Value) error { return set(v, row, x.Elem()) }), err
	case kind == reflect.Slice:
		elem, set, err := setterFor(t.Elem(), outer)
		return List{elem}, unlessNil(listSetter(set)), err
	case kind == reflect.Map:
		key, setKey, keyErr := setterFor(t.Key(), outer)
		value, setValue, err := setterFor(t.Elem(), outer)
		return Map{key, value}, unlessNil(mapSetter(setKey, setValue)), cmp.Or(keyErr, err)
	case kind == reflect.Struct:
		fields, err := fieldsOf(t, outer)
		return Struct(columnsOf(fields)), structSetter(fields), err
	}
	return nil, nil, fmt.Errorf("%v has no SQL type; leave it out with the tag `column:\"-\"`", t)
}

func unlessNil(set setter) setter {
	return func(v *Vector, row int, x reflect.Value) error {
		if x.IsNil() {
			return nil
		}
		return set(v, row, x)
	}
}

func setBytes(v *Vector, row int, x reflect.Value) error { return v.SetText(row, x.Bytes()) }

func setTime(v *Vector, row int, x reflect.Value) error {
	t, _ := reflect.TypeAssert[time.Time](x)
	return v.SetTime(row, t)
}

func setDuration(v *Vector, row int, x reflect.Value) error {
	d := time.Duration(x.Int())
	if d%time.Microsecond != 0 {
		return v.refuse(fractionLost)
	}
	return v.SetInterval(row, 0, 0, d.Microseconds())
}

func setUUID(v *Vector, row int, x reflect.Value) error {
	var id [16]byte
	for i := range id {
		id[i] = byte(x.Index(i).Uint())
	}
	return v.SetUUID(row, id)
}

func listSetter(set setter) setter {
	return func(v *Vector, row int, x reflect.Value) error {
		err := v.SetList(row)
		for i := 0; i < x.Len() && err == nil; i++ {
			err = set(v.Elem(), v.Append(), x.Index(i))
		}
		return err
	}
}

func mapSetter(setKey, setValue setter) setter {
	return func(v *Vector, row int, x reflect.Value) error {
		// DuckDB compares maps entry by entry, so equal maps need the same order.
		keys := x.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int {
			if a.CanInt() {
				return cmp.Compare(a.Int(), b.Int())
			}
			return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b))
		})
		err := v.SetList(row)
		for i := 0; i < len(keys) && err == nil; i++ {
			entry := v.Append()
			err = cmp.Or(setKey(v.Key(), entry, keys[i]), setValue(v.Value(), entry, x.MapIndex(keys[i])))
		}
		return err
	}
}

func structSetter(fields []structField) setter {
	return func(v *Vector, row int, x reflect.Value) error {
		err := v.SetStruct(row)
		for i := 0; i < len(fields) && err == nil; i++ {
			err = fields[i].set(v.Field(i), row, x.FieldByIndex(fields[i].index))
		}
		return err
	}
}
