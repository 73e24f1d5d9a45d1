package sqldb_test

import (
	"database/sql"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/functions/sqldb"
	"github.com/gadwall-db/gadwall/host/export"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/internal/testkit/dbtest"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
)

// samples are tried in turn as the text of each type, so that a new type needs no entry if it takes one of them.
var samples = []string{
	"1", "-5", "0.30000000000000004", "1234567.875", "t", "BUILDING", "é ", `\x00ff`, "101", "2024-02-01", "0044-03-15 BC", "infinity",
	"10:00:00.000001", "2024-11-03 05:30:00.5+00", "1 year -2 days 03:00:00", "f0e1d2c3-0000-4000-8000-000000000001", `{"a": [1.50]}`, "$.a",
	"(0.30000000000000004,1)", "(1,2)", "((0,0),(1,0.30000000000000004))", "<(1,1),2>", "{1,2,3}", "10.0.0.0/8", "08:00:2b:01:02:03", "1/2", "1:2:",
	"[1,3)", "{[1,3)}", "[2024-02-01,2024-03-01)", "{[2024-02-01,2024-03-01)}", "=r/gadwall", "1 2",
}

// psql returns the lines that the server's own client prints, under the usual styles.
func psql(t *testing.T, d *dbtest.Database, script string) []string {
	t.Helper()
	client, err := d.Client()
	if err != nil {
		t.Fatal(err)
	}
	client.Args = append(client.Args, "--no-align", "--tuples-only", "--single-transaction", "--file=-")
	styles := []string{"DateStyle = ISO", "IntervalStyle = postgres", "extra_float_digits = 3", "bytea_output = hex",
		"quote_all_identifiers = off", "client_encoding = UTF8", "standard_conforming_strings = on"}
	client.Stdin = strings.NewReader("SET LOCAL " + strings.Join(styles, "; SET LOCAL ") + ";\n" + script)
	output, err := client.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return strings.Split(strings.TrimSuffix(string(output), "\n"), "\n")
}

//go:embed testdata/every_type.sql
var everyType string

func TestEveryTypeOfPostgresAgreesWithPsql(t *testing.T) {
	t.Parallel()
	for _, kind := range dbtest.PostgresKinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			d, db := dbtest.Named(t, kind), sqltest.Open(t, sqldb.Functions()...)
			d.Exec(t, strings.ReplaceAll(everyType, "SAMPLES", "ARRAY[$s$"+strings.Join(samples, "$s$, $s$")+"$s$]"))
			scan := call("sql_scan", d.URL(), "every")
			db.Exec(t, "CREATE TABLE got AS FROM "+scan)

			var script strings.Builder
			var ours, conditions []string
			for _, row := range db.Rows(t, "SELECT column_name, column_type FROM (DESCRIBE got) WHERE column_name NOT LIKE '\\_%' ESCAPE '\\' AND column_name <> 'id'") {
				name, typ, _ := strings.Cut(row, "|")
				column := sqltext.Name(name)
				// Both sides spell a value as DuckDB does, which leaves the parsing to a third party.
				theirs, parsed := fmt.Sprintf("format('%%s', %s)", column), "text::"+typ
				switch name {
				case "money":
					theirs = "money::numeric"
				case "bpchar":
					theirs = "bpchar::text"
				case "bytea":
					parsed = "unhex(text[3:])"
				case "interval":
					theirs = "replace(every.interval::text, '+', '')"
				case "timestamptz":
					theirs = "(every.timestamptz AT TIME ZONE 'UTC')::text"
					fallthrough
				case "date", "timestamp":
					theirs = fmt.Sprintf(`regexp_replace(%s, '^(\S+)(.*) BC$', '\1 (BC)\2')`, theirs)
				}
				fmt.Fprintf(&script, "SELECT '%s', id, %s FROM every WHERE %s IS NOT NULL;\n", name, theirs, column)
				differs := fmt.Sprintf("got.%s IS DISTINCT FROM %s OR %s[1] IS DISTINCT FROM got.%[1]s AND %[3]s IS NOT NULL",
					column, strings.Replace(parsed, "text", "psql_text", 1), sqltext.Name("_"+name))
				const summary = "SELECT '%s', count(got.%s) > 0, count(*) FILTER (%s) FROM got LEFT JOIN (FROM psql WHERE name = '%[1]s') USING (id)"
				ours = append(ours, fmt.Sprintf(summary, name, column, differs))
				if typ != "VARCHAR" && typ != "JSON" && name != "interval" && name != "timetz" || name == "bpchar" || name == "text" {
					conditions = append(conditions, name)
				}
			}
			var values []string
			for _, line := range psql(t, d, script.String()) {
				f := strings.SplitN(line, "|", 3)
				values = append(values, fmt.Sprintf("('%s', %s, %s)", f[0], f[1], sqltext.String(f[2])))
			}
			db.Exec(t, "CREATE TABLE psql(name, id, psql_text) AS VALUES "+strings.Join(values, ", "))
			for _, query := range ours {
				if row := db.Rows(t, query)[0]; !strings.HasSuffix(row, "|true|0") {
					t.Errorf("type, has a sample, differences: %s", row)
				}
			}

			// Each column is compared with its own first value, here and there.
			script.Reset()
			var got []string
			for _, name := range conditions {
				column := sqltext.Name(name)
				first := fmt.Sprintf("(SELECT %s FROM %%s WHERE %[1]s IS NOT NULL AND id > 1 ORDER BY id LIMIT 1)", column)
				db.Exec(t, "SET VARIABLE first = "+fmt.Sprintf(first, "got"))
				for _, op := range []string{"=", ">"} {
					const list = "SELECT '%s %s', coalesce(string_agg(id::text, ',' ORDER BY id), '') FROM %s WHERE %s %[2]s %[5]s;\n"
					fmt.Fprintf(&script, list, name, op, "every", column, fmt.Sprintf(first, "every"))
					got = append(got, db.Rows(t, fmt.Sprintf(list, name, op, scan, column, "getvariable('first')"))...)
				}
			}
			if want := psql(t, d, script.String()); !slices.Equal(got, want) {
				t.Errorf("got  %q\nwant %q", got, want)
			}
		})
	}
}

func TestNothingOutlivesACallOnAProgramsPool(t *testing.T) {
	t.Parallel()
	for _, kind := range dbtest.PostgresKinds {
		d, db := dbtest.Named(t, kind), sqltest.Open(t, sqldb.Functions()...)
		d.Exec(t, "CREATE SCHEMA ta; CREATE TABLE ta.t AS SELECT 'a'::char(3) c, 5::money m, daterange('2024-02-01', NULL) r")
		pool, err := sql.Open("pgx", d.URL()+"?default_query_exec_mode=exec")
		if err != nil {
			t.Fatal(err)
		}
		defer pool.Close()
		pool.SetMaxOpenConns(1)
		defer sqldb.Offer("pool of "+kind, pool)()
		r := &remote{DB: db, url: "go:pool of " + kind, own: pool}
		const state = "SELECT hashtext(concat(current_setting('search_path'), current_setting('DateStyle'), current_setting('client_encoding')))"
		before := r.number(t, state)
		for _, from := range []string{r.scan("ta.t"), r.scan("t", "session = 'SET search_path = ta'")} {
			r.Want(t, "FROM "+from, "a|5.00|[2024-02-01,)")
			if r.number(t, state) != before {
				t.Errorf("%s: the pool inherited settings from %s", kind, from)
			}
		}
	}
}

func TestAResultThatAProgramHoldsLosesItsPaddingToo(t *testing.T) {
	t.Parallel()
	r := newRemote(t, "postgres")
	rows, err := r.own.QueryContext(t.Context(), "SELECT 'a'::char(3) c, '{b}'::char(3)[] l")
	if err != nil {
		t.Fatal(err)
	}
	defer rows.Close()
	file, err := export.Rows(t.Context(), rows, t.TempDir(), "t", export.Options{})
	if err != nil {
		t.Fatal(err)
	}
	r.Want(t, "SELECT length(c), length(l[1]) FROM "+sqltext.String(file.Path), "1|1")
}
