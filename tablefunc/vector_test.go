package tablefunc_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
	tf "github.com/gadwall-db/gadwall/tablefunc"
)

// A cells is the function cells(type), whose one column v a test fills.
type cells struct {
	fills int
	fill  func(v *tf.Vector) (rows int, err error)
}

func (c *cells) functions() []tf.Function {
	return []tf.Function{&tf.Table{
		Spec: tf.Spec{Name: "cells", Params: []tf.Param{{Name: "type", Type: tf.Varchar}}},
		Bind: func(_ context.Context, args *tf.Args) (*tf.Plan, error) {
			typ, err := tf.ParseType(args.String("type"))
			return &tf.Plan{Columns: []tf.Column{{Name: "v", Type: typ}}, Init: func(context.Context, tf.Request) (*tf.Scan, error) {
				left := max(1, c.fills)
				return tf.Serial(tf.FillFunc(func(_ context.Context, out *tf.Chunk) (int, error) {
					if left--; left < 0 {
						return 0, nil
					}
					return c.fill(out.Vector(0))
				})), nil
			}}, err
		},
	}}
}

func (c *cells) one(typ string, set func(v *tf.Vector) error) string {
	c.fill = func(v *tf.Vector) (int, error) { return 1, set(v) }
	return "cells(" + sqltext.String(typ) + ")"
}

func TestSetTextAgreesWithCast(t *testing.T) {
	var c cells
	bothRoutes(t, c.functions, func(t *testing.T, db *sqltest.DB) {
		for typ, texts := range map[string][]string{
			"BOOLEAN":        {"TRUE", "f", "1"},
			"TINYINT":        {"-128", "127", "+5", "1.00", "1e2"},
			"SMALLINT":       {"-32768", "32767"},
			"INTEGER":        {"-2147483648", "2147483647"},
			"BIGINT":         {"-9223372036854775808", "9223372036854775807", "000000000000000000000000000000000000000000001"},
			"HUGEINT":        {"-170141183460469231731687303715884105728", "170141183460469231731687303715884105727"},
			"UTINYINT":       {"255", "-0"},
			"USMALLINT":      {"65535"},
			"UINTEGER":       {"4294967295"},
			"UBIGINT":        {"18446744073709551615"},
			"UHUGEINT":       {"340282366920938463463374607431768211455"},
			"BIGNUM":         {"0", "-256", "1" + strings.Repeat("0", 60)},
			"FLOAT":          {"0.1", "-inf"},
			"DOUBLE":         {"0.1", "-0.0", "1e308", "5e-324", "NaN", "Infinity", "123456789.123456789", ".5"},
			"DECIMAL(4,1)":   {"-999.9", "0.10"},
			"DECIMAL(9,9)":   {"0.999999999"},
			"DECIMAL(18,2)":  {"-9999999999999999.99", "15e-2"},
			"DECIMAL(38,10)": {"9999999999999999999999999999.9999999999", "-1", "1.0000000000000000000000000000000000000000000"},
			"VARCHAR":        {"", "twelve bytes", "thirteen byte", "a\x00b", strings.Repeat("é", 70000)},
			"JSON":           {`{"a": [1, null]}`},
			"BLOB":           {"bytes, as they are"},
			"BIT":            {"1", "00000000", "101010101"},
			"UUID":           {"ffffffff-0000-4000-8000-000000000001", "0123456789ABCDEF0123456789abcdef"},
			"ENUM('a', 'b')": {"b"},
			"DATE":           {"0001-01-01", "2024-02-29", "10000-1-2", "0044-03-15 (BC)", "infinity", "-infinity"},
			"TIME":           {"00:00", "24:00:00", "23:59:59.999999000"},
			"TIME_NS":        {"23:59:59.999999999"},
			"TIMETZ":         {"01:02:03.4-05:30"},
			"TIMESTAMP":      {"1969-12-31 23:59:59.999999", "2024-01-02T03:04:05Z", "2024-01-02", "-infinity"},
			"TIMESTAMP_S":    {"1900-01-01 00:00:01"},
			"TIMESTAMP_MS":   {"1900-01-01 00:00:01.001"},
			"TIMESTAMP_NS":   {"2200-01-01 00:00:01.000000001"},
			"TIMESTAMPTZ":    {"2024-01-02 03:04:05+0530", "2024-01-02 03:04:05-08"},
		} {
			for _, text := range texts {
				from := c.one(typ, func(v *tf.Vector) error { return v.SetString(0, text) })
				db.Want(t, fmt.Sprintf("SELECT v = w, v::VARCHAR = w::VARCHAR FROM %s, (SELECT %s::%s w)", from, sqltext.String(text), typ), "true|true")
			}
		}
	})
}

func TestSettersNeverChangeAValue(t *testing.T) {
	type setter = func(*tf.Vector) error
	text := func(s string) setter { return func(v *tf.Vector) error { return v.SetString(0, s) } }
	integer := func(x int64) setter { return func(v *tf.Vector) error { return v.SetInt(0, x) } }
	float := func(x float64) setter { return func(v *tf.Vector) error { return v.SetFloat(0, x) } }
	micros := func(x int64) setter { return func(v *tf.Vector) error { return v.SetMicros(0, x) } }
	decimal := func(x uint64, scale int) setter {
		return func(v *tf.Vector) error { return v.SetDecimal(0, tf.Int128{Lo: x}, scale) }
	}
	tokyo := func(v *tf.Vector) error {
		return v.SetTime(0, time.Date(1960, 1, 2, 3, 0, 0, 0, time.FixedZone("", 9*3600)))
	}

	var c cells
	db := sqltest.Open(t, c.functions()...)
	for _, test := range []struct {
		typ  string
		set  setter
		want string // the value, or "!" and the reason
	}{
		{"TINYINT", integer(300), "!out of range"},
		{"UBIGINT", integer(-1), "!out of range"},
		{"HUGEINT", integer(-1), "-1"},
		{"BIGINT", func(v *tf.Vector) error { return v.SetUint(0, 1<<63) }, "!out of range"},
		{"DECIMAL(5,2)", integer(999), "999.00"},
		{"DECIMAL(5,2)", integer(1000), "!out of range"},
		{"DOUBLE", integer(1 << 53), "9007199254740992.0"},
		{"DOUBLE", integer(1<<53 + 1), "!digits would be lost"},
		{"FLOAT", integer(1<<24 + 1), "!digits would be lost"},
		{"VARCHAR", integer(1), "!it is a number"},
		{"INTEGER", float(2), "2"},
		{"INTEGER", float(2.75), "!digits would be lost"},
		{"BIGINT", float(1 << 62), "4611686018427387904"},
		{"BIGINT", float(math.NaN()), "!not a finite number"},
		{"FLOAT", float(0.1), "!digits would be lost"},
		{"DECIMAL(5,2)", float(0.1), "0.10"},
		{"DECIMAL(5,2)", decimal(1234, 3), "!digits would be lost"},
		{"DECIMAL(38,0)", decimal(1, -37), "1" + strings.Repeat("0", 37)},
		{"DECIMAL(38,0)", decimal(1, -6000), "!out of range"},
		{"DOUBLE", decimal(1999, 2), "19.99"},
		{"DOUBLE", decimal(1234567890123456789, 2), "!digits would be lost"},
		{"INTEGER", text("1.9"), "!digits would be lost"},
		{"INTEGER", text(" 1"), "!not a number"},
		{"INTEGER", text(""), "!not a number"},
		{"DOUBLE", text("0x10"), "!not a number"},
		{"DOUBLE", text("1e999"), "!out of range"},
		{"DOUBLE", text("1e-999"), "!out of range"},
		{"VARCHAR", text("caf\xe9"), "!not valid UTF-8"},
		{"JSON", text("{"), "!not valid JSON"},
		{"ENUM('a')", text("A"), "!not a member"},
		{"DATE", text("2023-02-29"), "!not a date"},
		{"DATE", text("2021-00-05"), "!not a date"},
		{"DATE", text("2024-01-02 03:04"), "!time of day would be lost"},
		{"TIME", text("24:00:01"), "!not a time"},
		{"TIMESTAMP", text("2024-01-02 03:04:05.0000001"), "!fraction of a second"},
		{"TIMESTAMP", text("2024-01-02 03:04:05+02"), "!time zone would be lost"},
		{"TIMESTAMP_NS", text("2263-01-01"), "!out of range"},
		{"TIMESTAMP", micros(math.MaxInt64), "!out of range"},
		{"TIMESTAMP_MS", micros(-1000), "1969-12-31 23:59:59.999"},
		{"DATE", micros(-86400e6), "1969-12-31"},
		{"TIMESTAMP", tokyo, "1960-01-02 03:00:00"},
		{"TIMESTAMPTZ", tokyo, "1960-01-01 18:00:00+00"},
		{"TIMETZ", tokyo, "03:00:00+09"},
		{"INTERVAL", func(v *tf.Vector) error { return v.SetInterval(0, 1, 2, 3) }, "1 month 2 days 00:00:00.000003"},
		{"INT[]", text("[1]"), "!it is text"},
		{"VARCHAR", func(*tf.Vector) error { return nil }, "NULL"},
	} {
		if reason, refused := strings.CutPrefix(test.want, "!"); refused {
			db.WantError(t, "FROM "+c.one(test.typ, test.set), `column "v"`, reason)
		} else {
			db.Want(t, "FROM "+c.one(test.typ, test.set), test.want)
		}
	}
}

func TestMisuseIsAnError(t *testing.T) {
	var c cells
	bothRoutes(t, c.functions, func(t *testing.T, db *sqltest.DB) {
		var kept *tf.Vector
		db.WantError(t, "FROM "+c.one("INT", func(v *tf.Vector) error { kept = v; return v.SetInt(tf.ChunkRows, 1) }), "row 2048 is outside")
		db.WantError(t, "FROM "+c.one("INT", func(v *tf.Vector) error { return v.SetInt(-1, 1) }), "row -1 is outside")
		db.WantError(t, "FROM "+c.one("INT", func(*tf.Vector) error { return kept.SetInt(0, 1) }), "Fill has returned")
		db.WantError(t, "FROM "+c.one("INT", func(v *tf.Vector) error { return v.Field(0).SetInt(0, 1) }), "panic")
		db.WantError(t, "FROM "+c.one("INT[]", func(v *tf.Vector) error { return v.Elem().SetInt(0, 1) }), "row 0 is outside")
		db.WantError(t, "FROM "+c.one("INT[]", func(v *tf.Vector) error { return v.Elem().SetInt(v.Append(), 1) }), "begun no list")
		db.WantError(t, "FROM "+c.one("MAP(INT, INT)", func(v *tf.Vector) error { defer v.Append(); return v.SetList(0) }), "a key is NULL")
		db.Want(t, "SELECT v.a FROM "+c.one("STRUCT(a INT)", func(v *tf.Vector) error { return v.Field(0).SetInt(0, 1) }), "NULL")
		c.fill = func(*tf.Vector) (int, error) { return tf.ChunkRows + 1, nil }
		db.WantError(t, "FROM cells('INT')", "2049 rows")
	})
}

// draw writes a random value, and returns it as JSON.
func draw(r *rand.Rand, v *tf.Vector, row int) (json string, err error) {
	if r.IntN(8) == 0 { // written, taken back, and perhaps written again
		_, err = draw(r, v, row)
		if v.SetNull(row); r.IntN(2) == 0 {
			return "null", err
		}
	}
	var parts []string
	add := func(prefix string, v *tf.Vector, row int) {
		part, partErr := draw(r, v, row)
		parts, err = append(parts, prefix+part), errors.Join(err, partErr)
	}
	switch t := v.Type().(type) {
	case tf.List:
		err = v.SetList(row)
		for range r.IntN(6) {
			add("", v.Elem(), v.Append())
		}
		return "[" + strings.Join(parts, ",") + "]", err
	case tf.Map:
		err = v.SetList(row)
		for key := range r.IntN(4) {
			entry := v.Append()
			err = cmp.Or(err, v.Key().SetInt(entry, int64(key)))
			add(fmt.Sprintf(`"%d":`, key), v.Value(), entry)
		}
	case tf.Struct:
		err = v.SetStruct(row)
		for i, f := range t {
			add(`"`+f.Name+`":`, v.Field(i), row)
		}
	default:
		if t == tf.Varchar {
			text := strings.Repeat(string(rune('a'+r.IntN(26))), r.IntN(40))
			return `"` + text + `"`, v.SetString(row, text)
		}
		x := r.Int64N(1000)
		return fmt.Sprint(x), v.SetInt(row, x)
	}
	return "{" + strings.Join(parts, ",") + "}", err
}

// render reads a value back as JSON.
func render(v *tf.Values, row int) string {
	if v.IsNull(row) {
		return "null"
	}
	var parts []string
	switch t := v.Type().(type) {
	case tf.List, tf.Array:
		for i, end := v.List(row); i < end; i++ {
			parts = append(parts, render(v.Elem(), i))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case tf.Map:
		for i, end := v.List(row); i < end; i++ {
			parts = append(parts, `"`+render(v.Key(), i)+`":`+render(v.Value(), i))
		}
	case tf.Struct:
		for i, f := range t {
			parts = append(parts, `"`+f.Name+`":`+render(v.Field(i), row))
		}
	default:
		if t == tf.Varchar {
			return `"` + v.Text(row) + `"`
		}
		return fmt.Sprint(v.Int(row))
	}
	return "{" + strings.Join(parts, ",") + "}"
}

func TestNestedValuesSurviveWritingAndReading(t *testing.T) {
	c := cells{fills: 2}
	bothRoutes(t, c.functions, func(t *testing.T, db *sqltest.DB) {
		for seed, typ := range []string{
			"VARCHAR", "VARCHAR[][]", "STRUCT(a INT, b STRUCT(c VARCHAR[]))[]", "MAP(SMALLINT, STRUCT(l BIGINT[], s VARCHAR))",
		} {
			r := rand.New(rand.NewPCG(uint64(seed), 1))
			var want, got []string
			c.fill = func(v *tf.Vector) (rows int, err error) {
				for ; rows < tf.ChunkRows-seed && err == nil; rows++ {
					var json string
					json, err = draw(r, v, rows)
					want = append(want, json+" "+json)
				}
				return rows, err
			}
			check(t, tf.Stream(t.Context(), db.Conn, "SELECT v, coalesce(to_json(v), 'null') FROM cells('"+typ+"')", func(result *tf.Result) error {
				for batch, err := range result.Batches {
					check(t, err)
					for row := range batch.Len() {
						got = append(got, render(batch.Column(0), row)+" "+batch.Column(1).Text(row))
					}
				}
				return nil
			}))
			if len(got) != len(want) {
				t.Fatalf("%s: got %d rows, want %d", typ, len(got), len(want))
			}
			for i := range want {
				if got[i] != want[i] {
					t.Fatalf("%s, row %d:\n got %s\nwant %s", typ, i, got[i], want[i])
				}
			}
		}
	})
}

func TestSettersDoNotAllocate(t *testing.T) {
	var c cells
	db := sqltest.Open(t, c.functions()...)
	for typ, text := range map[string]string{
		"BIGINT": "12", "DOUBLE": "1.5", "DECIMAL(38,4)": "1.5", "TIMESTAMP": "2024-01-02 03:04:05", "UUID": strings.Repeat("a", 32), "VARCHAR": "short",
	} {
		db.Exec(t, "FROM "+c.one(typ, func(v *tf.Vector) (err error) {
			if n := testing.AllocsPerRun(100, func() { err = v.SetString(0, text) }); n > 0 {
				t.Errorf("%s allocates %v times", typ, n)
			}
			return err
		}))
	}
}

func TestValues(t *testing.T) {
	db := sqltest.Open(t)
	const query = `SELECT true, -5::TINYINT, 255::UTINYINT, 0.5::FLOAT, -1.25::DECIMAL(38,2), 'ffffffff-0000-0000-0000-000000000001'::UUID,
		DATE '1969-12-31', TIMESTAMP_NS '1969-12-31 23:59:59.000000001', TIMETZ '01:00:00+02', 'infinity'::DATE, [1, 2]::INT[2]`
	var kept *tf.Values
	check(t, tf.Stream(t.Context(), db.Conn, query, func(result *tf.Result) error {
		for b, err := range result.Batches {
			check(t, err)
			got := fmt.Sprintln(b.Column(0).Bool(0), b.Column(1).Int(0), b.Column(2).Uint(0), b.Column(3).Float(0), b.Column(4).Decimal(0).Big(), b.Column(5).UUID(0), render(b.Column(10), 0))
			for i := 6; i < 10; i++ {
				at, finite := b.Column(i).Time(0)
				got += fmt.Sprintln(at.Format(time.RFC3339Nano), finite)
			}
			sqltest.Contains(t, got, "true -5 255 0.5 -125 [255 255 255 255 0 0 0 0 0 0 0 0 0 0 0 1] [1,2]",
				"1969-12-31T00:00:00Z true", "1969-12-31T23:59:59.000000001Z true", "1970-01-01T01:00:00+02:00 true", "Z false")
			kept = b.Column(0)
		}
		return nil
	}))
	defer func() { sqltest.Contains(t, fmt.Sprint(recover()), "the batch has ended") }()
	kept.Bool(0)
}

func TestCastAgreesWithSQLForEveryType(t *testing.T) {
	db := sqltest.Open(t)
	db.Exec(t, "SET TimeZone = 'America/St_Johns'")
	db.Want(t, "FROM test_all_types()", db.Rows(t, "SELECT COLUMNS(*)::VARCHAR FROM test_all_types()")...)
	db.Want(t, "SELECT 1::VARIANT, (1, 'a'), NULL, {}", db.Rows(t, "SELECT COLUMNS(*)::VARCHAR FROM (SELECT 1::VARIANT, (1, 'a'), NULL, {})")...)
}

func TestResultKinds(t *testing.T) {
	db := sqltest.Open(t)
	var kinds []tf.ResultKind
	const script = "CREATE TABLE t (a INT); INSERT INTO t VALUES (1); FROM t; EXPLAIN FROM t; EXPLAIN ANALYZE FROM t"
	check(t, tf.Stream(t.Context(), db.Conn, script, func(result *tf.Result) error {
		kinds = append(kinds, result.Kind)
		return nil
	}))
	sqltest.Contains(t, fmt.Sprint(kinds), fmt.Sprint([]tf.ResultKind{tf.NoResult, tf.CountResult, tf.RowsResult, tf.PlanResult, tf.PlanResult}))
}

func TestSliceKeepsTheValuesOfEveryType(t *testing.T) {
	db := sqltest.Open(t)
	const query = "SELECT *, {'a': [int]}::VARIANT, (int, 'a'), NULL, {} FROM test_all_types()"
	check(t, tf.Stream(t.Context(), db.Conn, query, func(result *tf.Result) error {
		for b, err := range result.Batches {
			check(t, err)
			if _, err := b.Slice(1, b.Len()+1); err == nil {
				t.Error("took rows beyond the batch")
			}
			part, err := b.Slice(1, b.Len())
			check(t, err)
			for i, c := range result.Columns {
				want, err := b.Column(i).Cast(tf.Varchar)
				check(t, err)
				got, err := part.Column(i).Cast(tf.Varchar)
				check(t, err)
				for row := range part.Len() {
					if got, want := render(got, row), render(want, row+1); got != want {
						t.Errorf("%s: got %s, want %s", c.Name, got, want)
					}
				}
			}
		}
		return nil
	}))
}
