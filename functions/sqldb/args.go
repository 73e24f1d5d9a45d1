package sqldb

import (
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
	types.Columns, err = args.Columns("types")
	return types, err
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
	switch t := v.Type(); {
	case tablefunc.Is[tablefunc.List](t):
		return parameters(v)
	case tablefunc.Is[tablefunc.Decimal](t):
		return rdbms.Number(v.String())
	case t == tablefunc.Boolean:
		return v.String() == "true"
	case tablefunc.IsInteger(t):
		if x, ok := v.Int(); ok {
			return x
		}
		return rdbms.Number(v.String())
	case tablefunc.IsFloat(t):
		x, _ := v.Float()
		return x
	case t == tablefunc.Blob:
		return []byte(v.String())
	case t == tablefunc.TimestampTZ:
		if t, ok := v.Time(); ok {
			return t
		}
	}
	return v.String()
}
