package tablefunc_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
	tf "github.com/gadwall-db/gadwall/tablefunc"
)

// openTyped returns a database whose function typed(type) has one column c and no rows, and where it keeps its last request.
func openTyped(t *testing.T) (*sqltest.DB, *tf.Request) {
	t.Helper()
	last := new(tf.Request)
	return sqltest.Open(t, &tf.Table{
		Spec: tf.Spec{Name: "typed", Params: []tf.Param{{Name: "type", Type: tf.Varchar}}},
		Bind: func(_ context.Context, args *tf.Args) (*tf.Plan, error) {
			typ, err := tf.ParseType(args.String("type"))
			return &tf.Plan{
				Columns: []tf.Column{{Name: "c", Type: typ}},
				Push:    func(context.Context, tf.Request) (string, error) { return "", nil },
				Init: func(_ context.Context, req tf.Request) (*tf.Scan, error) {
					*last = req
					return tf.Serial(tf.FillFunc(func(context.Context, *tf.Chunk) (int, error) { return 0, nil })), nil
				},
			}, err
		},
	}), last
}

// A plan has constants as DuckDB stores them, which no API promises.
func TestConstantsSurviveThePlan(t *testing.T) {
	t.Parallel()
	db, last := openTyped(t)
	for typ, texts := range map[string][]string{
		"TINYINT": {"-127"}, "SMALLINT": {"-32767"}, "BIGINT": {"-9223372036854775807", "9007199254740993"},
		"UTINYINT": {"254"}, "USMALLINT": {"65534"}, "UINTEGER": {"4294967294"}, "UBIGINT": {"18446744073709551614"},
		"HUGEINT": {"-1", "-170141183460469231731687303715884105727"}, "UHUGEINT": {"340282366920938463463374607431768211454"},
		"DECIMAL(4,1)": {"-1.5"}, "DECIMAL(18,4)": {"-99999999999999.9998"}, "DECIMAL(38,10)": {"-1234567890123456789012345678.0123456789"},
		"FLOAT": {"1.1", "inf"}, "DOUBLE": {"0.1", "5e-324", "1.7976931348623157e+308", "inf", "-inf", "nan"},
		"VARCHAR": {"", `a:"}\ 😀`, "\t\n"}, "ENUM('z', 'a')": {"a"},
		"UUID": {"00000000-0000-0000-0000-000000000001", "ffffffff-0000-0000-8000-000000000001"},
		"DATE": {"1969-12-31", "infinity"}, "TIME": {"23:59:59.999999"}, "TIMESTAMP": {"1969-12-31 23:59:59.5", "-infinity"},
		"TIMESTAMP_S": {"2024-01-02 03:04:05"}, "TIMESTAMP_MS": {"2024-01-02 03:04:05.678"}, "TIMESTAMP_NS": {"2024-01-02 03:04:05.123456789"},
		"TIMESTAMPTZ": {"2024-01-02 03:04:05.000001+00"},
	} {
		for _, text := range texts {
			db.Exec(t, fmt.Sprintf("FROM typed($$%s$$) WHERE c <> $$%s$$::%[1]s LIMIT 1", typ, text))
			if last.Top == nil || last.Where[0].Values[0].String() != text {
				t.Errorf("the %s %s gave %v, %v", typ, text, last.Where, last.Top)
			}
		}
	}
	if db.Exec(t, `FROM typed('BLOB') WHERE c = 'a\x5C\x00\xFF'::BLOB LIMIT 1`); last.Top == nil || last.Where[0].Values[0].String() != "a\\\x00\xff" {
		t.Errorf("a BLOB gave %q", last.Where)
	}
	// What the plan cannot spell is still a hint.
	if db.Exec(t, "FROM typed('TIME_NS') WHERE c = '10:00:00'::TIME_NS LIMIT 1"); last.Top != nil || fmt.Sprint(last.Where) != "[#0 = 10:00:00]" {
		t.Errorf("a TIME_NS gave %v, %v", last.Where, last.Top)
	}
}

// DuckDB itself judges each pushed condition, on values around the constant.
func TestCastsAreUndoneExactly(t *testing.T) {
	t.Parallel()
	db, last := openTyped(t)
	db.Exec(t, "SET TimeZone = 'Asia/Kathmandu'")
	const times = "SELECT TIMESTAMP '2024-06-01 05:45:00' + to_milliseconds(n * step) FROM range(-4, 5) r(n), (VALUES (1), (500), (20700000), (86400000)) s(step)"
	for _, c := range []struct{ typ, constant, values string }{
		{"TIMESTAMP_S", "TIMESTAMPTZ '2024-06-01 00:00:00.5+00'", times},
		{"TIMESTAMP_MS", "TIMESTAMPTZ '2024-06-01 00:00:00.001+00'", times},
		{"TIMESTAMP_MS", "TIMESTAMP '2024-06-01 05:45:00.0015'", times},
		{"DATE", "TIMESTAMPTZ '2024-05-31 18:15:00+00'", times},
		{"FLOAT", "0.5::DOUBLE", "SELECT n / 4 FROM range(5) r(n)"},
		{"DECIMAL(18,3)", "(0.1::DOUBLE + 0.2::DOUBLE)", "SELECT n / 1000 FROM range(295, 305) r(n)"},
		{"DECIMAL(30,3)", "-0.3::DOUBLE", "SELECT -n / 1000 FROM range(295, 305) r(n)"},
		{"HUGEINT", "-1.5::DOUBLE", "FROM range(-4, 4)"},
	} {
		for _, op := range []string{"=", "<>", "<=", ">"} {
			test := "c " + op + " " + c.constant
			if db.Exec(t, fmt.Sprintf("FROM typed('%s') WHERE %s LIMIT 1", c.typ, test)); last.Top == nil {
				t.Errorf("%s of a %s was not pushed", test, c.typ)
				continue
			}
			sent := conditionSQL(tf.Condition{Op: tf.And, Terms: last.Where}) // which calls the first column id
			db.Want(t, fmt.Sprintf("SELECT c FROM (SELECT v::%s AS c, c AS id FROM (%s) t(v)) WHERE (%s) IS DISTINCT FROM %s", c.typ, c.values, test, sent))
		}
	}
}
