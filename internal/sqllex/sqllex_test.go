package sqllex

import (
	"slices"
	"strings"
	"testing"
)

var (
	mysql  = Syntax{Backticks: true, LikeMySQL: true}
	sqlite = Syntax{Backticks: true, Brackets: true}
)

func TestValues(t *testing.T) {
	for _, c := range []struct {
		syntax Syntax
		sql    string
		want   []string
	}{
		{DuckDB, `a.'b''c' "d""e" E'f\'g' $x$h'$$x$ $1`, []string{"a", ".", "b'c", `d"e`, "f'g", "h'$", "$1"}},
		{DuckDB, "1.5e /* /* */ */ --x\r[a] 'b\\'", []string{"1.5", "e", "[", "a", "]", `b\`}},
		{mysql, "1st--1 \"a\\\"\" `b``` # c\n/* /* */ d -- e", []string{"1st", "-", "-", "1", `a"`, "b`", "d"}},
		{sqlite, "[a b] e'c' $d 'open", []string{"a b", "e", "c", "$d", "open"}},
	} {
		var got []string
		for _, token := range c.syntax.Code(c.sql) {
			got = append(got, token.Value())
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s\n got %q\nwant %q", c.sql, got, c.want)
		}
	}
}

func TestBracketsHideKeywords(t *testing.T) {
	const sql = "(a, [b, c]), t.to, f(to) TO x"
	var parts []string
	for _, part := range DuckDB.Code(sql).Split(",", "to") {
		parts = append(parts, part.In(sql))
	}
	inside, rest := DuckDB.Code(sql).Group()
	if want := []string{"(a, [b, c])", "t.to", "f(to)", "x"}; !slices.Equal(parts, want) || inside.In(sql) != "a, [b, c]" || !rest.At(0).Is(",") {
		t.Errorf("parts %q, group %q", parts, inside.In(sql))
	}
}

func FuzzTokensAreTheWholeText(f *testing.F) {
	f.Add("SELECT E'a\\', $b$ \"c\" `d` [e] /* f */ -- g\n#h $")
	f.Fuzz(func(t *testing.T, sql string) {
		for _, syntax := range []Syntax{DuckDB, mysql, sqlite} {
			var whole strings.Builder
			for token := range syntax.All(sql) {
				if whole.WriteString(token.Text); token.Text == "" || len(token.Value()) > len(token.Text) {
					t.Fatalf("%q has the token %+v", sql, token)
				}
			}
			if whole.String() != sql {
				t.Errorf("%q became %q", sql, whole.String())
			}
		}
	})
}
