package job_test

import (
	"fmt"
	"strings"
	"testing"
)

// A random source gives other rows each time it is read. Were it read twice, the rows that
// are written would not be those that were judged and counted.
func TestARandomSourceIsReadOnce(t *testing.T) {
	const rows, random = 5000, `{"type": "long", "random": "100,999"}`
	transformers := []string{
		plugin("dx_null_to_default", `"column": [{"type": "long"}]`), dx("filter", "<", "500"), dx("map", "*", "10"),
		dx("substr", "0", "3"), dx("pad", "l", "4", "0"), dx("replace", "0", "1", "1"),
	}
	for name, reader := range map[string]string{
		"streamreader": plugin("streamreader", fmt.Sprintf(`"sliceRecordCount": %d, "column": [%s]`, rows, random)),
		"window":       fromQuery(fmt.Sprintf("SELECT k FROM (SELECT k, count(*) OVER (PARTITION BY k) AS n FROM stream_read('[%s]', rows = %d) r(k)) WHERE n > 0", random, rows)),
		"expression":   fromQuery(fmt.Sprintf("SELECT 100 + floor(random() * 900)::INT FROM range(%d)", rows)),
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			check := func(writer string, written func(outcome) []string) {
				t.Helper()
				o := s.run(jobOf(reader, writer, transformers...))
				got := written(o)
				if o.Records+o.Filtered != rows || int64(len(got)) != o.Records-o.Dirty || len(got) == 0 {
					t.Errorf("%s has %d rows, after %+v", writer, len(got), o.Summary)
				}
				for _, value := range got {
					if len(value) != 4 || value < "1500" || value > "1999" {
						t.Fatalf("%s has %s", writer, value)
					}
				}
			}
			check(toStdout, func(o outcome) []string { return strings.Fields(o.stdout) })
			check(intoFile(), func(outcome) []string { return strings.Fields(s.read("out/*")) })
			for _, constraint := range []string{"", "CHECK (k % 2 = 0)", "PRIMARY KEY"} {
				s.sql("out.db", "CREATE OR REPLACE TABLE t(k INT "+constraint+")")
				check(intoT(), func(outcome) []string { return s.sql("out.db", "FROM t") })
			}
			_, connection := s.mongo(name)
			connection = strings.Replace(connection, s.Name(), "once", 1)
			check(plugin("mongodbwriter", connection, `"column": [{"name": "k", "type": "long"}]`), func(outcome) []string {
				return strings.Fields(s.run(jobOf(plugin("mongodbreader", connection, `"column": ["k"]`), toStdout)).stdout)
			})
		})
	}
}
