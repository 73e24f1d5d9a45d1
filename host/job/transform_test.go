package job_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
)

func dx(name string, paras ...string) string {
	return plugin("dx_"+name, `"columnIndex": 0, "paras": `+list(paras))
}

func TestTransformers(t *testing.T) {
	s := newSite(t)
	for _, c := range []struct {
		transformer, values string
		dirty               int64
		want                string
	}{
		{dx("substr", "2", "3"), "'abcdefg', 'abc', 'ab', 'a', NULL, '😀x张', 'a😀'", 2, "cde,c,,NULL,x张"},
		{dx("replace", "1", "2", "'%s"), "'abcd', 'ab', 'a', '', NULL", 1, "a'%sd,a'%s,a'%s,NULL"},
		{dx("pad", "l", "5", "xy"), "'ab', 'abcdefg', NULL, '😀'", 0, "xyxab,abcde,xyxyx,xyx😀"},
		{dx("pad", "R", "3", "0"), "7, 1234", 0, "700,123"},
		{dx("map", "*", "2"), "'1.50', 'x', NULL, '9223372036854775807', '1e999999999'", 2, "3.00,NULL,18446744073709551614"},
		{dx("map", "/", "8"), "'1', '-1', '1.000', '0.4'", 0, "0.13,-0.13,0.125,0.1"},
		{dx("map", "%", "3"), "-7, 7", 0, "-1,1"},
		{dx("map", "^", "3"), "'-0.10'", 0, "-0.001000"},
		{dx("map", "-", "0.3"), "0.1::DOUBLE", 0, "-0.2"},
		{dx("filter", "<", "10"), "9, 10, NULL", 0, "10,NULL"},
		{dx("filter", "<", "10"), "9.5, 10.0, 100.0", 0, "10.0,100.0"},
		{dx("filter", ">", "10"), "9::HUGEINT, 11", 0, "9"},
		{dx("filter", ">=", "1.5"), "1, 2", 0, "1"},
		{dx("filter", "==", "0.1"), "0.1::DOUBLE, 'nan', NULL", 0, "nan,NULL"},
		{dx("filter", "<", "9"), "'10', '9'", 0, "9"},
		{dx("filter", "=", "null"), "1, NULL", 0, "1"},
		{dx("filter", "!=", "a"), "'a', 'A' COLLATE nocase, NULL", 0, "a"},
		{dx("filter", "like", `a\d+`), "'a12', 'xa12', NULL", 0, "xa12,NULL"},
		{dx("filter", "not like", "a.*"), "'ab', 'b', NULL", 0, "ab"},
		{dx("filter", ">", "1704067200000"), "TIMESTAMP '2024-01-01', '2024-01-01 00:00:00.000001'", 0, "2024-01-01 00:00:00.0"},
		{dx("filter", "=", "a") + "," + dx("substr", "2", "1") + "," + dx("filter", "=", "c"), "'a', 'b', 'abc', 'abd'", 1, "d"},
		{plugin("dx_substr", `"idx": 0, "pos": 1, "length": 1`), "'abc'", 0, "b"},
		{plugin("dx_null_to_default", `"column": [{"name": "n", "type": "long"}]`), "1, NULL", 0, "1,0"},
	} {
		s.prints(inZone("UTC", jobOf(fromQuery("SELECT unnest(["+c.values+"])"), toStdout, c.transformer)), c.dirty, strings.Split(c.want, ",")...)
	}
}

func TestSummary(t *testing.T) {
	s := newSite(t)
	o := s.prints(jobOf(fromQuery("VALUES ('skip', 1), ('a', 2), ('abc', 3), ('abcd', 4)"), toStdout, dx("filter", "=", "skip"), dx("substr", "2", "9")), 1, "c|3", "cd|4")
	line := func(label string, n int) string { return fmt.Sprintf("%-26s: %19d\n", label, n) }
	sqltest.Contains(t, o.String(), "Job start  at             : 2", line("Total   bytes", 23), line("Number of rec", 3), line("Failed record", 1),
		line("Transformer success records", 3), line("Transformer failed records", 1), line("Transformer filter records", 1))
}
