package sqldb

import (
	"errors"
	"fmt"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/tablefunc"
)

func typesOf(args *tablefunc.Args) (types rdbms.Types, err error) {
	if types.Numeric, err = tablefunc.ParseType(args.String("numeric_type")); err != nil {
		return types, fmt.Errorf("numeric_type: %w", err)
	}
	if args.String("geometry_type") == "VARCHAR" {
		types.Geometry = tablefunc.Varchar
	}
	for name, text := range args.Value("types").Fields() {
		t, err := tablefunc.ParseType(text.String())
		if err != nil {
			return types, fmt.Errorf("types: column %q: %w", name, err)
		}
		types.Columns = append(types.Columns, tablefunc.Column{Name: name, Type: t})
	}
	if args.Has("types") && len(types.Columns) == 0 {
		return types, errors.New("types must name columns with their types, such as {'born': 'VARCHAR'}")
	}
	return types, nil
}

// parameters takes a list, a struct or a lone value.
func parameters(v tablefunc.Value) (params []any) {
	switch v.Type().(type) {
	case nil:
	case tablefunc.List:
		for _, element := range v.Elems() {
			params = append(params, parameter(element))
		}
	case tablefunc.Struct:
		for _, field := range v.Fields() {
			params = append(params, parameter(field))
		}
	default:
		params = []any{parameter(v)}
	}
	return params
}

func parameter(v tablefunc.Value) any {
	if v.IsNull() {
		return nil
	}
	switch v.Type().(type) {
	case tablefunc.List:
		return parameters(v)
	case tablefunc.Decimal:
		return rdbms.Number(v.String())
	}
	switch v.Type() {
	case tablefunc.Boolean:
		return v.String() == "true"
	case tablefunc.TinyInt, tablefunc.SmallInt, tablefunc.Integer, tablefunc.BigInt, tablefunc.HugeInt,
		tablefunc.UTinyInt, tablefunc.USmallInt, tablefunc.UInteger, tablefunc.UBigInt, tablefunc.UHugeInt:
		if x, ok := v.Int(); ok {
			return x
		}
		return rdbms.Number(v.String())
	case tablefunc.Float, tablefunc.Double:
		x, _ := v.Float()
		return x
	case tablefunc.Blob:
		return []byte(v.String())
	case tablefunc.TimestampTZ:
		if t, ok := v.Time(); ok {
			return t
		}
	}
	return v.String()
}
