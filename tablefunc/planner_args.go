package tablefunc

import (
	"cmp"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/gadwall-db/gadwall/internal/sqltext"
)

// literals returns the statement's arguments as SQL, since a plan shows no parameter's value.
func (p *planner) literals() (map[string]string, error) {
	var prepared *duckdb.Stmt
	literals := map[string]string{}
	for _, arg := range p.args {
		name, want := cmp.Or(strings.ToLower(arg.Name), strconv.Itoa(arg.Ordinal)), duckdb.TYPE_INVALID
		if _, isTime := arg.Value.(time.Time); isTime || isList(arg.Value) { // which the driver fits to the parameter
			if prepared == nil {
				stmt, err := p.conn.Conn.PrepareContext(p.ctx, p.conn.connector.db.given(p.runs).Text)
				if err != nil {
					return nil, err
				}
				prepared = stmt.(*duckdb.Stmt)
				defer prepared.Close()
			}
			want = parameterType(prepared, name)
		}
		var ok bool
		if literals[name], ok = literal(arg.Value, want); !ok {
			return nil, fmt.Errorf("parameter %s is a %T", name, arg.Value)
		}
	}
	return literals, nil
}

func isList(v any) bool {
	_, isBlob := v.([]byte)
	return !isBlob && reflect.ValueOf(v).Kind() == reflect.Slice
}

func parameterType(prepared *duckdb.Stmt, name string) duckdb.Type {
	for i := 1; i <= prepared.NumInput(); i++ {
		if other, _ := prepared.ParamName(i); strings.EqualFold(other, name) {
			t, _ := prepared.ParamType(i)
			return t
		}
	}
	return duckdb.TYPE_INVALID
}

// literal returns the constant that the driver makes of v, for a parameter of some type or none.
func literal(v any, want duckdb.Type) (sql string, ok bool) {
	cast := func(text string, to Type) (string, bool) { return "CAST('" + text + "' AS " + to.String() + ")", true }
	switch v := v.(type) {
	case nil:
		return "(NULL)", true
	case bool:
		return cast(strconv.FormatBool(v), Boolean)
	case int, int64:
		return cast(fmt.Sprint(v), BigInt)
	case int32:
		return cast(fmt.Sprint(v), Integer)
	case float64:
		return cast(strconv.FormatFloat(v, 'g', -1, 64), Double)
	case string:
		return "(" + sqltext.String(v) + ")", true
	case []byte:
		return fmt.Sprintf("system.main.unhex('%x')", v), true
	case time.Time:
		if want == duckdb.TYPE_DATE {
			return cast(v.Format(time.DateOnly), Date)
		}
		to, ok := map[duckdb.Type]Type{duckdb.TYPE_INVALID: TimestampTZ, duckdb.TYPE_TIMESTAMP_TZ: TimestampTZ, duckdb.TYPE_TIMESTAMP: Timestamp}[want]
		if !ok || v.Year() < 2 || v.Year() > 9998 {
			return "", false
		}
		return cast(timeValue(v.UTC(), to).text, to)
	case []int, []int32, []int64, []float64, []string:
		list := reflect.ValueOf(v)
		elems := make([]string, list.Len())
		for i := range elems {
			elems[i], _ = literal(list.Index(i).Interface(), duckdb.TYPE_INVALID)
		}
		return "([" + strings.Join(elems, ", ") + "])", (want == duckdb.TYPE_INVALID || want == duckdb.TYPE_LIST && list.Type().Elem().Kind() != reflect.Float64) && len(elems) > 0
	}
	return "", false
}
