package txt

import (
	"database/sql"
	"encoding/hex"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	_ "github.com/mattn/go-sqlite3"

	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/testkit/dbtest"
)

func TestMain(m *testing.M) {
	code := m.Run()
	dbtest.StopAll()
	os.Exit(code)
}

// awkwardRows holds what a careless literal would change.
const awkwardRows = `SELECT row_number() OVER () AS id, * FROM (VALUES
	('it''s "q" \ \n \'' %_ $$ ?', '\x00\xFF\x27\x5C'::BLOB, 0.1::DOUBLE + 0.2::DOUBLE, 12345678901234567890.0123456789, true, TIMESTAMP '2024-02-29 01:02:03.456789', TIMESTAMPTZ '2024-01-01 00:00:00+02'),
	(E'a\r\nb\t;\n-- 中😀' || chr(26), ''::BLOB, 1e300::DOUBLE, -0.0000000001, false, TIMESTAMP '1969-12-31 23:59:59.5', TIMESTAMPTZ '2024-07-01 00:00:00+00'),
	('ends in \', 'NULL'::BLOB, -2.5::DOUBLE, 0, NULL, NULL, NULL),
	('', NULL, NULL, NULL, NULL, NULL, NULL),
	(NULL, NULL, 5e-324::DOUBLE, NULL, NULL, NULL, NULL)) t(s, b, x, n, ok, "at", zoned)`

func TestInsertsLoadWithEqualValues(t *testing.T) {
	postgres, mysql, mariadb := dbtest.Postgres(t), dbtest.MySQL(t), dbtest.Named(t, "mariadb")
	clients := map[*sql.DB]*exec.Cmd{}
	for _, server := range []*dbtest.Database{postgres, mysql, mariadb} {
		client, err := server.Client()
		if err != nil {
			t.Fatal(err)
		}
		clients[server.DB] = client
	}
	db := open(t)
	sqlite, err := sql.Open("sqlite3", "s.db")
	if err != nil {
		t.Fatal(err)
	}
	defer sqlite.Close()
	db.Exec(t, "CREATE TABLE source AS "+awkwardRows+"; SET TimeZone = 'Europe/Paris'")
	const duckValues = "hex(s), hex(b), x, n::TEXT, ok::INT, strftime(\"at\", '%Y-%m-%d %H:%M:%S.%f'), epoch(zoned)::BIGINT"
	want := loaded(t, db.Pool, "SELECT "+duckValues+" FROM source ORDER BY id")

	const mysqlCreate = "SET time_zone = '+08:00'; " +
		"CREATE TABLE `order` (id int, s text, b blob, x double, n decimal(30,10), ok bool, at datetime(6), zoned timestamp NULL)"
	const mysqlRead = "hex(s), hex(b), x, n, ok, date_format(at, '%Y-%m-%d %H:%i:%s.%f'), unix_timestamp(zoned) FROM `order`"
	for _, c := range []struct {
		dialect      string
		db           *sql.DB
		create, read string
	}{
		{"duckdb", db.Pool, `CREATE TABLE "order" AS FROM source LIMIT 0`, duckValues + ` FROM "order"`},
		{"postgresql", postgres.DB,
			`CREATE TABLE "order" (id int, s text, b bytea, x float8, n numeric(30,10), ok bool, at timestamp, zoned timestamptz)`,
			`encode(convert_to(s, 'UTF8'), 'hex'), encode(b, 'hex'), x, n::text, ok::int, to_char(at, 'YYYY-MM-DD HH24:MI:SS.US'), extract(epoch FROM zoned)::bigint FROM "order"`},
		{"mysql", mysql.DB, mysqlCreate, mysqlRead},
		{"mysql", mariadb.DB, mysqlCreate, mysqlRead},
		{"sqlite", sqlite,
			`CREATE TABLE "order" (id INTEGER, s TEXT, b BLOB, x REAL, n TEXT, ok INTEGER, at TEXT, zoned TEXT)`,
			`iif(s IS NULL, NULL, hex(s)), iif(b IS NULL, NULL, hex(b)), x, n, ok, substr(at || '00000', 1, 26), unixepoch(zoned) FROM "order"`},
	} {
		t.Run(c.dialect, func(t *testing.T) {
			db.Exec(t, copyTo("f.sql", "FROM source", fmt.Sprintf("file_format 'sql', table_name 'order', rows_per_insert 2, dialect '%s'", c.dialect)))
			script := c.create + ";\n" + content(t, "f.sql")
			if client := clients[c.db]; client != nil {
				client.Stdin = strings.NewReader(script)
				if output, err := client.CombinedOutput(); err != nil {
					t.Fatalf("%v: %s", err, output)
				}
			} else if _, err := c.db.Exec(script); err != nil {
				t.Fatal(err)
			}
			if got := loaded(t, c.db, "SELECT "+c.read+" ORDER BY id"); !slices.Equal(got, want) {
				t.Errorf("%s\n got %q\nwant %q", script, got, want)
			}
		})
	}
}

// loaded returns every value of a query as text. The third column is a double.
func loaded(t *testing.T, db *sql.DB, query string) (values []string) {
	t.Helper()
	rows, err := db.Query(query)
	if err != nil {
		t.Fatal(err)
	}
	defer rows.Close()
	for rows.Next() {
		var row [7]sql.NullString
		if err := rows.Scan(&row[0], &row[1], &row[2], &row[3], &row[4], &row[5], &row[6]); err != nil {
			t.Fatal(err)
		}
		text, _ := hex.DecodeString(row[0].String)
		x, _ := strconv.ParseFloat(row[2].String, 64)
		row[0].String, row[1].String, row[2].String = string(text), strings.ToLower(row[1].String), fmt.Sprint(x)
		values = append(values, fmt.Sprint(row))
	}
	if err := rows.Err(); err != nil {
		t.Fatal(err)
	}
	return values
}

func TestEveryTypeLoadsIntoDuckDB(t *testing.T) {
	db := open(t)
	db.Exec(t, `CREATE TABLE source AS SELECT * EXCLUDE (empty_struct, medium_enum, large_enum) FROM test_all_types();
		CREATE TABLE copied AS FROM source LIMIT 0`)
	db.Exec(t, copyTo("f.sql", "FROM source", "file_format 'sql', table_name 'copied'"))
	db.Exec(t, content(t, "f.sql"))
	db.Want(t, "FROM copied", db.Rows(t, "FROM source")...)
}

func firstColumn(t *testing.T, db *sql.DB, query string) (values []string) {
	t.Helper()
	rows, err := db.Query(query)
	if err != nil {
		t.Fatal(err)
	}
	defer rows.Close()
	for rows.Next() {
		var value string
		if err := rows.Scan(&value); err != nil {
			t.Fatal(err)
		}
		values = append(values, value)
	}
	if err := rows.Err(); err != nil {
		t.Fatal(err)
	}
	return values
}

func TestNestedAndDynamicValuesLoadAsJSON(t *testing.T) {
	db := open(t)
	const rows = `SELECT {a: [1, 2], b: 'it''s NaN'}::VARIANT, 'x'::VARIANT, union_value(n := 2)::UNION(n INT, s TEXT), ['-inf'::DOUBLE]`
	const want = `{"a":[1,2],"b":"it'sNaN"}"x"{"n":2}["-Infinity"]`
	for kind, d := range map[string]*dialect.Dialect{"postgres": dialect.Postgres, "mysql": dialect.MySQL, "mariadb": dialect.MySQL} {
		server := dbtest.Named(t, kind)
		db.Exec(t, copyTo("f.sql", rows, fmt.Sprintf("file_format 'sql', table_name 'count', insert_columns ['lambda', 'manual', '_utf8', 'offset'], dialect '%s'", d)))
		names := []any{d.InsertName("count"), d.InsertName("lambda"), d.InsertName("manual"), d.InsertName("_utf8"), d.InsertName("offset")}
		client, err := server.Client()
		if err != nil {
			t.Fatal(err)
		}
		client.Stdin = strings.NewReader(fmt.Sprintf("CREATE TABLE %s (%s json, %s json, %s json, %s json);\n", names...) + content(t, "f.sql"))
		if output, err := client.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", kind, err, output)
		}
		if got := firstColumn(t, server.DB, fmt.Sprintf("SELECT replace(concat(%[2]s, %[3]s, %[4]s, %[5]s), ' ', '') FROM %[1]s", names...)); !slices.Equal(got, []string{want}) {
			t.Errorf("%s has %q", kind, got)
		}
	}
	db.Exec(t, `CREATE TABLE source AS SELECT v AS "lambda", [v] AS "at" FROM (VALUES ('1'::VARIANT), (1::VARIANT), (9007199254740993::VARIANT),
		({a: [0.1::DOUBLE + 0.2::DOUBLE], b: 'x, y'}::VARIANT), (NULL)) t(v); CREATE TABLE copied AS FROM source LIMIT 0`)
	db.Exec(t, copyTo("f.sql", "FROM source", "file_format 'sql', table_name 'copied', insert_columns ['lambda', 'at']"))
	db.Exec(t, content(t, "f.sql"))
	db.Want(t, "SELECT COLUMNS(*)::JSON::TEXT FROM copied", db.Rows(t, "SELECT COLUMNS(*)::JSON::TEXT FROM source")...)
	db.WantError(t, copyTo("f.sql", "SELECT 1234567890.0123456789::VARIANT", "file_format 'sql', table_name 't'"), "would be rounded")
}
