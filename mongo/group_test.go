package mongo_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/testkit/shapes"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
)

// totals checks a query against the table local, and reports whether the server has totalled it.
func (f *fixture) totals(query, scan string) bool {
	f.t.Helper()
	f.Notices()
	shapes.Compare(f.t, f.DB, strings.Replace(query, "FROM T", "FROM "+shapes.Table, 1), f.sql(scan), "local")
	return isTotalled(f.sent())
}

func isTotalled(sent string) bool {
	return strings.Contains(sent, `{"$group"`) || strings.Contains(sent, "}, limit 1: ")
}

func TestWhichTotalsAreExact(t *testing.T) {
	t.Parallel()
	f := open(t)
	decimal := func(digits string) string { return `{"$numberDecimal": "` + digits + `"}` }
	for i, c := range []struct {
		values   []string
		as, list string
		exact    bool
	}{
		{[]string{"1", "3000000000", "null"}, "BIGINT", "sum(v)", true},
		{[]string{"9223372036854775807", "1"}, "BIGINT", "count(v)", true},
		{[]string{"9223372036854775807", "9223372036854775807"}, "BIGINT", "sum(v)", false},
		{[]string{"1", `"2"`}, "BIGINT", "sum(v)", false},
		{[]string{"1", `"2"`}, "BIGINT", "max(v)", true},
		{[]string{decimal("0.10"), decimal("-7.5"), "2"}, "DECIMAL(10,2)", "sum(v)", true},
		{[]string{decimal("0.10"), "0.2"}, "DECIMAL(10,2)", "sum(v)", false},
		{[]string{decimal(strings.Repeat("9", 34)), decimal("2")}, "DECIMAL(38,0)", "sum(v)", false},
		{[]string{"0.1", "0.2"}, "DOUBLE", "sum(v)", false},
		{[]string{"0.1", `{"$numberDouble": "NaN"}`}, "DOUBLE", "max(v)", true},
		{[]string{"0.1", decimal("0.1"), "0.0", "0"}, "DOUBLE", "v, count(*)", true},
		{[]string{"1", "1.0"}, "VARCHAR", "v, count(*)", false},
		{[]string{"null", `{"$undefined": true}`, `"a"`}, "VARCHAR", "v, count(*)", false},
	} {
		name := fmt.Sprint("c", i)
		f.insert(name, each.Map(c.values, func(v string) string { return `{"v": ` + v + `}` })...)
		scan := fmt.Sprintf("@%s[[columns = {v: '%s'}]]", name, c.as)
		f.Exec(t, f.sql("CREATE OR REPLACE TABLE local AS FROM "+scan))
		if got := f.totals("SELECT "+c.list+" FROM T GROUP BY ALL ORDER BY ALL", scan); got != c.exact {
			t.Errorf("%+v: the server has totalled it: %v", c, got)
		}
	}
	f.insert("stray", `{"v": 1}`, `{"v": "x"}`, `{"v": 1}`)
	for _, query := range []string{"SELECT sum(v) FROM T", "SELECT max(v) FROM T", "SELECT DISTINCT v FROM T", "SELECT count(*) FROM T WHERE v > 0"} {
		f.wantError(strings.Replace(query, "FROM T", "FROM @stray[[sample_size = 2]]", 1), `is the string "x"`)
	}
	for _, total := range []string{"sum", "max"} {
		f.want("SELECT "+total+"(w) FROM @stray[[columns = {w: 'INT'}]]", "NULL")
		f.wantWarning(`has the field "w"`)
	}
	explained := f.Rows(t, f.sql("EXPLAIN SELECT sum(v) FROM @c0[[types = {v: 'DOUBLE'}]]"))
	sqltest.Contains(t, strings.Join(explained, "\n"), "Not sent")
}

func TestWhatIsSlowerOnTheServerIsNotSent(t *testing.T) {
	t.Parallel()
	f := open(t)
	f.want(copyTo("SELECT range _id, range % 3 k FROM range(21000)", "'c'"), "21000")
	f.Exec(t, f.sql("CREATE TABLE local AS FROM @c"))
	quick := !f.server.Run(t, "admin", `{"buildInfo": 1}`).Lookup("debug").Boolean()
	for query, want := range map[string]bool{
		"SELECT count(*) FROM T": true, "SELECT max(_id) FROM T": true,
		"SELECT max(COLUMNS(*)) FROM T": quick, "SELECT DISTINCT k FROM T ORDER BY k": quick,
	} {
		if f.totals(query, "@c") != want {
			t.Errorf("%s: the server has totalled it: %v", query, !want)
		}
	}
}

func TestOnlyFewGroupsAreSent(t *testing.T) {
	t.Parallel()
	f := open(t)
	f.want(copyTo("SELECT if(range < 10500, range % 3, NULL) k, range v FROM range(11000)", "'c', omit_nulls true"), "11000")
	f.run(`{"createIndexes": "c", "indexes": [{"key": {"k": 1}, "name": "k", "sparse": true}]}`)
	f.Exec(t, f.sql("CREATE TABLE local AS FROM @c"))
	for query, want := range map[string]bool{
		"SELECT DISTINCT k FROM T ORDER BY k":             true, // the index must not hide NULL
		"SELECT count(*), sum(v) FROM T WHERE k >= 0":     true,
		"SELECT min(k), max(v) FROM T":                    true, // by $group, for want of an index
		"SELECT count(*) FROM (SELECT DISTINCT v FROM T)": false,
	} {
		if f.totals(query, "@c") != want {
			t.Errorf("%s: the server has totalled it: %v", query, !want)
		}
	}
}
