package export_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/host/export"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
)

func TestEveryType(t *testing.T) {
	t.Parallel()
	// stored is the physical type, what pyarrow takes it for, and the value that it reads.
	cases := []struct{ typ, value, stored string }{
		{"BOOLEAN", "true", "BOOLEAN bool True"},
		{"TINYINT", "-128", "INT32 int32 -128"},
		{"INTEGER", "-2147483648", "INT32 int32 -2147483648"},
		{"BIGINT", "-9223372036854775808", "INT64 int64 -9223372036854775808"},
		{"USMALLINT", "65535", "INT32 int32 65535"},
		{"UINTEGER", "4294967295", "INT32 uint32 4294967295"},
		{"UBIGINT", "18446744073709551615", "INT64 uint64 18446744073709551615"},
		{"HUGEINT", "-1", "FIXED_LEN_BYTE_ARRAY decimal128(38, 0) -1"},
		{"FLOAT", "0.5", "FLOAT float 0.5"},
		{"DOUBLE", "'nan'", "DOUBLE double nan"},
		{"DECIMAL(4,0)", "-9999", "INT32 int32 -9999"},
		{"DECIMAL(5,0)", "99999", "INT64 int64 99999"},
		{"DECIMAL(19,0)", "9999999999999999999", "FIXED_LEN_BYTE_ARRAY decimal128(19, 0) 9999999999999999999"},
		{"DECIMAL(3,2)", "-0.05", "INT64 decimal128(3, 2) -0.05"},
		{"DECIMAL(18,1)", "0.1", "INT64 decimal128(18, 1) 0.1"},
		{"DECIMAL(38,2)", "-123456789012345678901234567890123456.78", "FIXED_LEN_BYTE_ARRAY decimal128(38, 2) -123456789012345678901234567890123456.78"},
		{"VARCHAR", "'中'", "BYTE_ARRAY string 中"},
		{"VARCHAR", "''", "BYTE_ARRAY string "},
		{"BLOB", `'\xFF'`, `BYTE_ARRAY binary b'\xff'`},
		{"JSON", "'[1]'", "BYTE_ARRAY extension<arrow.json> [1]"},
		{"UUID", "'f0e1d2c3-0000-4000-8000-000000000001'", "FIXED_LEN_BYTE_ARRAY extension<arrow.uuid> f0e1d2c3-0000-4000-8000-000000000001"},
		{"DATE", "'0001-01-01'", "INT32 date32[day] 0001-01-01"},
		{"TIME", "'23:59:59.999999'", "INT64 time64[us] 23:59:59.999999"},
		{"TIMESTAMP", "'9999-12-31 23:59:59.999999'", "INT64 timestamp[us] 9999-12-31 23:59:59.999999"},
		{"TIMESTAMP_NS", "'1969-12-31 23:59:59.5'", "INT64 timestamp[ns] 1969-12-31 23:59:59.500000"},
		{"TIMESTAMPTZ", "'1970-01-01 02:00:00+02'", "INT64 timestamp[us, tz=UTC] 1970-01-01 00:00:00+00:00"},
		{"TIMETZ", "'01:02:03+05:30'", "BYTE_ARRAY string 01:02:03+05:30"},
		{"INTERVAL", "'1 month -1 microsecond'", "BYTE_ARRAY string 1 month -00:00:00.000001"},
		{"VARCHAR[]", "[]", "BYTE_ARRAY list<element: string> []"},
		{"INTEGER[][]", "[[1, NULL], NULL, [], [2]]", "INT32 list<element: list<element: int32>> [[1, None], None, [], [2]]"},
	}
	var required, optional, values, want []string
	for i, c := range cases {
		required, optional = append(required, fmt.Sprintf("c%d %s NOT NULL", i, c.typ)), append(optional, fmt.Sprintf("c%d %s", i, c.typ))
		values, want = append(values, c.value), append(want, c.stored)
	}
	s := newSource(t, "duckdb", fmt.Sprintf(`CREATE TABLE r (%s); CREATE TABLE o (%s); INSERT INTO r VALUES (%s); INSERT INTO o FROM r;
		INSERT INTO o DEFAULT VALUES; CREATE TABLE nested AS SELECT {a: 1} s`, strings.Join(required, ", "), strings.Join(optional, ", "), strings.Join(values, ", ")))
	files := s.tables(t, export.Options{}, "r", "o")
	s.importsEqually(t, files[0], "r")
	s.importsEqually(t, files[1], "o")
	got := pyarrow(t, `*(f"{f.schema.column(i).physical_type} {c.type} {c[0].as_py()}" for i, c in enumerate(t.columns)), {c.nullable for c in t.schema}, sep="\n"`, files...)
	equal(t, got, strings.Join(want, "\n")+"\n{False}\n"+strings.Join(want, "\n")+"\n{True}")

	file := s.tables(t, export.Options{Types: map[string]string{"s": "JSON"}}, "nested")[0]
	sqltest.Open(t).Want(t, "FROM '"+file.Path+"'", `{"a":1}`)
}

func TestNestedValuesStayNested(t *testing.T) {
	t.Parallel()
	s := newSource(t, "duckdb", `CREATE TABLE t (s STRUCT(z INT, "a.b" STRUCT(i INTERVAL, l TEXT[])[]), m MAP(TEXT, STRUCT(x INT[])), r STRUCT(x INT) NOT NULL);
		INSERT INTO t VALUES (NULL, NULL, {x: NULL}), ({z: NULL, "a.b": NULL}, MAP {}, {x: 1}), ({z: 1, "a.b": []}, MAP {'k': NULL, 'l': {x: [1, NULL]}}, {x: 2}),
			({z: 2, "a.b": [NULL, {i: INTERVAL 1 DAY, l: ['a', NULL]}, {i: NULL, l: []}]}, MAP {'m': {x: NULL}}, {x: 3})`)
	file := s.tables(t, export.Options{}, "t")[0]
	s.importsEqually(t, file, "t")
	equal(t, pyarrow(t, `t.to_pylist()[3]`, file), `{'s': {'z': 2, 'a.b': [None, {'i': '1 day', 'l': ['a', None]}, {'i': None, 'l': []}]}, 'm': [('m', {'x': None})], 'r': {'x': 3}}`)
}

func TestCodecs(t *testing.T) {
	t.Parallel()
	s := newSource(t, "postgres", "CREATE TABLE t AS SELECT i, md5(i::text) FROM generate_series(1, 3000) i")
	var files []export.File
	for _, codec := range []string{"uncompressed", "SNAPPY", "gzip", "zstd", "brotli", "lz4"} {
		s.dir += "x"
		files = append(files, s.tables(t, export.Options{Codec: codec}, "t")...)
		s.importsEqually(t, files[len(files)-1], "t")
	}
	equal(t, pyarrow(t, `f.metadata.row_group(0).column(1).compression, len(t[1].unique()), end=" "`, files...),
		"UNCOMPRESSED 3000 SNAPPY 3000 GZIP 3000 ZSTD 3000 BROTLI 3000 LZ4 3000")
}

// Texts outgrow their dictionary, and the rows their group. Statistics must hide no row.
func TestManyPagesAndRowGroups(t *testing.T) {
	t.Parallel()
	s := newSource(t, "postgres", `CREATE TABLE t AS SELECT i, (i - 9000.5)::numeric(30,1) wide, (i - 9000.5)::numeric(9,1) narrow,
		CASE WHEN i % 7 > 0 THEN md5(i::text) END s, CASE WHEN i % 5 > 0 THEN ARRAY[md5(i::text), NULL] END l, (i::bigint * 140000)::oid u,
		CASE i WHEN 77 THEN 'NaN' ELSE 1::float8 END f, repeat('x', 2000)::bytea filler FROM generate_series(1, 30000) i`)
	file := s.tables(t, export.Options{Codec: "uncompressed"}, "t")[0]
	db := sqltest.Open(t)
	db.Exec(t, "CREATE VIEW t AS FROM '"+file.Path+"'")
	for where, want := range map[string]string{
		"s = md5(i::VARCHAR)": "25715", "l[1] = md5(i::VARCHAR) AND len(l) = 2": "24000", "wide < 0": "9000", "wide = 0.5": "1",
		"narrow < 0": "9000", "u > 4199999999": "1", "u < 140001": "1", "f > 1": "1", "s = md5('29999')": "1",
	} {
		db.Want(t, "SELECT count(*) FROM t WHERE "+where, want)
	}
	equal(t, pyarrow(t, `f.num_row_groups, len(t["s"].unique()), t["l"].null_count`, file), "4 25716 6000")
}

// oracle is a driver with one result: a NUMBER as Oracle reports it, and a column of no known type.
type oracle struct {
	driver.Conn
	driver.Driver
	values []driver.Value
	extra  driver.Value
}

type oracleConnector struct{ *oracle }

func (c oracleConnector) Connect(context.Context) (driver.Conn, error) { return c.oracle, nil }
func (c oracleConnector) Driver() driver.Driver                        { return c.oracle }

func (o *oracle) QueryContext(_ context.Context, query string, _ []driver.NamedValue) (driver.Rows, error) {
	if strings.HasSuffix(query, "WHERE 1 = 0") {
		return new(oracle), nil
	}
	return &oracle{values: o.values, extra: o.extra}, nil
}

func (*oracle) Begin() (driver.Tx, error)                         { return nil, driver.ErrSkip }
func (*oracle) Close() error                                      { return nil }
func (*oracle) Columns() []string                                 { return []string{"N", "EXTRA"} }
func (*oracle) ColumnTypeDatabaseTypeName(i int) string           { return []string{"NUMBER", "SDO_GEOMETRY"}[i] }
func (*oracle) ColumnTypePrecisionScale(int) (int64, int64, bool) { return 38, -127, true }
func (*oracle) ColumnTypeNullable(i int) (nullable, ok bool)      { return i > 0, true }

func (o *oracle) Next(row []driver.Value) error {
	if len(o.values) == 0 {
		return io.EOF
	}
	row[0], row[1], o.values = o.values[0], o.extra, o.values[1:]
	return nil
}

func TestAnUnspecifiedScale(t *testing.T) {
	t.Parallel()
	dir, db := t.TempDir(), sqltest.Open(t)
	write := func(o *oracle, options export.Options) (export.File, error) {
		source := sql.OpenDB(oracleConnector{o})
		defer source.Close()
		rows, err := source.QueryContext(t.Context(), "SELECT")
		must(t, err)
		file, err := export.Rows(t.Context(), rows, dir, "t", options)
		_, again := export.Tables(t.Context(), export.FromDB(source), dir, []string{"t"}, options)
		equal(t, fmt.Sprint(again), fmt.Sprint(err))
		return file, err
	}
	file, err := write(&oracle{values: []driver.Value{"0.125", []byte("12345678901234567890.123456789"), int64(7), 0.1}}, export.Options{})
	must(t, err)
	db.Want(t, "SELECT n FROM '"+file.Path+"'", "0.125000000000000000", "12345678901234567890.123456789000000000", "7.000000000000000000", "0.100000000000000000")

	third := "0." + strings.Repeat("3", 38)
	_, err = write(&oracle{values: []driver.Value{"1", third}}, export.Options{})
	fails(t, err, "row 2", `column "N"`, "digits would be lost")
	_, err = write(&oracle{values: []driver.Value{third}}, export.Options{NumericType: "VARCHAR"})
	must(t, err)
	db.Want(t, "SELECT n FROM '"+file.Path+"'", third)

	_, err = write(&oracle{values: []driver.Value{"1"}, extra: struct{ X int }{1}}, export.Options{})
	fails(t, err, `column "EXTRA"`, "struct")
	_, err = write(&oracle{values: []driver.Value{nil}}, export.Options{})
	fails(t, err, `column "N"`, "NOT NULL")
}
