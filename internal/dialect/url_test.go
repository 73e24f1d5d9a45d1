package dialect

import (
	"fmt"
	"strings"
	"testing"
)

func TestParseDuckDB(t *testing.T) {
	for address, want := range map[string]string{
		"":                                       "{ map[] false false}",
		":memory:named":                          "{ map[] false false}",
		"a.db; Threads = 4;;jdbc_stream=1":       "{a.db map[threads:4] false false}",
		"a.db;duckdb.read_only=true":             "{a.db map[] true false}",
		"s3://b/a.db?x=1;access_mode=READ_WRITE": "{s3://b/a.db?x=1 map[] false true}",
		"a.db?threads=4":                         "options follow a semicolon",
		"a.db;key=se;cret":                       "option 2 has no value",
		"a.db;access_mode=ro":                    "must be READ_ONLY",
	} {
		a, err := ParseDuckDB(address)
		if err == nil && fmt.Sprint(a) != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, %v; want %s", address, a, err, want)
		}
	}
}
