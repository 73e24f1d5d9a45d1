package ranges_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

// A key has the types of the columns a and b, and their values for a number n.
type key struct{ types, values string }

var (
	postgresKeys = map[string]key{
		"sparse":    {"int8, int", "CASE n WHEN 1 THEN -9223372036854775808 WHEN 2 THEN 9223372036854775807 ELSE n::int8 * n * n * n * n * n * (n % 3 - 1) + n END, 0"},
		"tenants":   {"int2, int", "n % 2, n"},
		"words":     {`text COLLATE "und-x-icu", char(5)`, `(ARRAY['a', 'A', 'é', 'a ', '''', '\', '-'])[n % 7 + 1] || n / 7, 'x'`},
		"uuids":     {"uuid, inet", "md5(n::text)::uuid, '10.0.0.1'"},
		"low_uuids": {"uuid, int", "lpad(n::text, 32, '0')::uuid, 0"},
		"moments":   {"timestamptz, bool", "CASE n WHEN 1 THEN 'infinity' WHEN 2 THEN '0044-03-15 BC' ELSE timestamptz '1969-12-31 23:58Z' + n * interval '0.7 s' END, true"},
		"days":      {"date, float8", "date '2024-01-01' + n / 2, n / 7.0"},
		"bytes":     {"bytea, timestamp", "decode(md5(n::text), 'hex'), timestamp '1969-12-31 23:58' + n * interval '0.7 s'"},
		"amounts":   {"numeric(9,2), date", "(n - 200) / 4.0, '2024-01-01'"},
	}
	mysqlKeys = map[string]key{
		"unsigned_": {"bigint unsigned, int", "IF(n < 9, 18446744073709551615 - n, n * n * n), 0"},
		"tenants":   {"tinyint, int(6) zerofill", "n % 2, n"},
		"words":     {"varchar(20) CHARACTER SET latin1, char(5)", `CONCAT(ELT(n % 5 + 1, 'a', 'B', 'é', '''', '\\'), n), 'x'`},
		"labels":    {"enum('z', 'a', 'm'), int", "n % 3 + 1, n"},
		"moments":   {"timestamp(1), year", "FROM_UNIXTIME(1699160400 + n * 20.5), 2024"},
		"clocks":    {"datetime(1), bit(3)", "TIMESTAMP '1969-12-31 23:58:00' + INTERVAL n * 700000 MICROSECOND, 5"},
		"days":      {"date, int", "DATE '2024-01-01' + INTERVAL n DIV 2 DAY, n"},
		"bytes":     {"binary(16), decimal(9,2)", "UNHEX(LEFT(SHA2(n, 256), 32)), (n - 200) / 4"},
	}
	sqliteKeys = map[string]key{
		"sparse":  {"INTEGER NOT NULL, INTEGER NOT NULL", "n * n * n * n * n * n * (n % 3 - 1) + n, 0"},
		"tenants": {"INTEGER NOT NULL, INTEGER NOT NULL", "n % 2, n"},
		"words":   {"TEXT COLLATE NOCASE, TEXT", "substr('aBé''', n % 4 + 1, 1) || n, 'x'"},
		"untyped": {", INTEGER", "n, 0"},
	}
)

func only(keys map[string]key, names ...string) map[string]key {
	keys = maps.Clone(keys)
	maps.DeleteFunc(keys, func(name string, _ key) bool { return !slices.Contains(names, name) })
	return keys
}

// Any key is cut into parts and followed, in the way of each source and by a cursor.
func TestAnyKey(t *testing.T) {
	const partRows = "300"
	t.Setenv("GADWALL_SYNC_PART_ROWS", partRows)
	for _, c := range []struct {
		from, to, cursor string
		keys             map[string]key
		views            bool
	}{
		{"postgres-odd", "duckdb", "", only(postgresKeys, "sparse", "tenants", "words", "uuids", "low_uuids", "moments"), false},
		{"pgbouncer", "duckdb", "", only(postgresKeys, "words", "uuids", "days", "bytes", "amounts"), true},
		{"mysql-odd", "duckdb", "", only(mysqlKeys, "unsigned_", "words", "labels", "moments"), false},
		{"mariadb-odd", "duckdb", "", only(mysqlKeys, "words", "tenants", "clocks", "bytes"), false},
		{"mariadb", "sqlite", "v", only(mysqlKeys, "words", "days"), false},
		{"sqlite", "duckdb", "v", sqliteKeys, false},
	} {
		t.Run(c.from+" to "+c.to, func(t *testing.T) {
			t.Parallel()
			const rows = 400
			p, names := newPair(t, c.from, c.to), slices.Sorted(maps.Keys(c.keys))
			forAll := func(script string) {
				for _, name := range names {
					at := strings.LastIndex(c.keys[name].types, ", ")
					p.from.Exec(t, strings.NewReplacer("TABLE_", name, "KEY_", c.keys[name].values,
						"COLUMNS_", "a "+c.keys[name].types[:at]+", b"+c.keys[name].types[at+1:]).Replace(script))
				}
			}
			same := func() {
				t.Helper()
				for _, name := range names {
					p.to.Same(t, p.from, "SELECT i, v FROM "+name+" ORDER BY i")
				}
			}
			forAll(fmt.Sprintf(`CREATE TABLE TABLE_ (COLUMNS_, i int, v int, PRIMARY KEY (a, b));
				INSERT INTO TABLE_ SELECT KEY_, n, n FROM %s WHERE n %% 100 <> 50`, series(rows)))
			if p.Cursor = c.cursor; c.views {
				forAll("CREATE VIEW TABLE__view AS TABLE TABLE_")
				for _, name := range names {
					p.Tables, p.Key = append(p.Tables, name+"_view="+name), []string{"a", "b"}
				}
			}
			first := p.sync(t).counts(t, "396 0 0")
			if probes := first.with("OFFSET "+partRows, "words"); len(probes) != 2 && !c.views {
				t.Errorf("the parts were cut by %q", probes)
			}
			same()
			if c.cursor == "" && (c.views || isMySQL(c.from)) {
				if read := p.sync(t).counts(t, "0 0 0").with("_gadwall_hash"); len(read) > 0 {
					t.Errorf("the two sides place a key differently, so rows were read: %.300q", read)
				}
			}
			forAll(fmt.Sprintf(`DELETE FROM TABLE_ WHERE i IN (1, 77, 400); UPDATE TABLE_ SET v = 1000 + i WHERE i IN (2, 300);
				INSERT INTO TABLE_ SELECT KEY_, n, 2000 FROM %s WHERE n %% 100 = 50`, series(rows)))
			p.sync(t).counts(t, "4 2 3")
			same()
		})
	}
}
