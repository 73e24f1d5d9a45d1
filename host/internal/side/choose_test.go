package side

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/internal/each"
)

func TestChoosing(t *testing.T) {
	t.Parallel()
	from := &Side{Kind: Postgres, Address: "@shop", Default: "public"}
	all := []Entry{
		{Name: Name{"", "a"}}, {Name: Name{"", "Ab"}}, {Name: Name{"", "fs.files"}}, {Name: Name{"", "v"}, Derived: true},
		{Name: Name{"", "_gadwall_sync"}}, {Name: Name{"sales", "a"}}, {Name: Name{"sales", "b"}},
	}
	alike := []Entry{{Name: Name{"", "Aa"}}, {Name: Name{"", "aA"}}, {Name: Name{"", "s_t"}}, {Name: Name{"s", "t"}}, {Name: Name{"", "u"}}}
	for _, c := range []struct {
		flags string // --exclude is a minus
		to    Kind
		all   []Entry
		want  string
	}{
		{"", DuckDB, all, `a Ab "fs.files" sales.a sales.b`},
		{"", MySQL, all, `a Ab "fs.files" sales.a>sales_a sales.b>sales_b`},
		{"*", DuckDB, all, `a Ab "fs.files"`},
		{"sales.* -*.b", DuckDB, all, "sales.a"},
		{"-sales.* -a?", SQLite, all, `a "fs.files"`},
		{"AB PUBLIC.a v a", DuckDB, all, "Ab a v"},
		{"fs.files=f fs.*", DuckDB, all, `"fs.files">f`},
		{`"fs.files"="x=y" a=main.b a=c`, DuckDB, all, `"fs.files">"x=y" a>b a>c`},
		{"sales.*=copy.old_* sales.b=b", DuckDB, all, "sales.b>b sales.a>copy.old_a"},
		{"b", DuckDB, all, "--table b: there is no such table in @shop; there is sales.b"},
		{"a sales.bb", DuckDB, all, `a --table sales.bb: there is no such table in @shop; did you mean "sales.b"?`},
		{"_gadwall_sync", DuckDB, all, "no such table"},
		{"a=_Gadwall_x", DuckDB, all, "kept for sync's own"},
		{"a*=b", DuckDB, all, "needs a *"},
		{"a=", DuckDB, all, "a name is missing"},
		{`"a`, DuckDB, all, "double quotes"},
		{"-a=b", DuckDB, all, "takes no new name"},
		{"", Postgres, alike, "Aa aA s_t s.t u"},
		{"aA", SQLite, alike, "aA"},
		{"aa", SQLite, alike, "may mean Aa or aA"},
		{"", SQLite, alike, "u Aa and aA would be one table"},
		{"-Aa", SQLite, alike, "aA u s_t and s.t would be one table"},
	} {
		var tables, excluded []string
		for _, flag := range strings.Fields(c.flags) {
			if name, ok := strings.CutPrefix(flag, "-"); ok {
				excluded = append(excluded, name)
			} else {
				tables = append(tables, flag)
			}
		}
		var pairs []Pair
		choice, err := NewChoice(tables, excluded)
		if err == nil {
			pairs, err = choice.Pairs(from, c.all, &Side{Kind: c.to, Default: "main"})
		}
		got := each.Join(pairs, " ", func(p Pair) string {
			if p.To == p.From.Name {
				return p.To.String()
			}
			return fmt.Sprint(p.From.Name, ">", p.To)
		})
		if err == nil && got != c.want || err != nil && !strings.Contains(got+" "+err.Error(), c.want) {
			t.Errorf("%q into %s: got %s, %v; want %s", c.flags, c.to, got, err, c.want)
		}
	}
}

func TestANameIsReadAsItIsWritten(t *testing.T) {
	t.Parallel()
	parts := []string{"a", "a.b", `"`, "*?", "x=y", " a ", "a b", "é\n"}
	for _, schema := range append(parts, "") {
		for _, table := range parts {
			if name := (Name{schema, table}); ParseName(name.String()) != name {
				t.Errorf("%q came back as %q", name.Parts(), ParseName(name.String()).Parts())
			}
		}
	}
}

func TestWhatASideIs(t *testing.T) {
	t.Parallel()
	dir := t.TempDir() + string(filepath.Separator)
	for name, content := range map[string]string{"lite.db": "SQLite format 3\x00", "duck.csv": "12345678DUCK5678", "notes": "a,b\n"} {
		if err := os.WriteFile(dir+name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for text, want := range map[string]Kind{
		"postgresql+psycopg2://h/d": Postgres, "jdbc:mariadb://h/d": MySQL, "mongodb+srv://h/d": Mongo, "sqlite:x": SQLite, "duckdb:x.csv": DuckDB,
		dir + "lite.db": SQLite, dir + "new.sqlite": SQLite, dir + "duck.csv": DuckDB, dir + "new.db": DuckDB,
		dir + "notes": Files, dir + "x.csv.gz": Files, dir + "*": Files, "postgress://h/d": "", "duckdb:": "",
	} {
		if s, err := Parse(text); (err != nil) != (want == "") || err == nil && s.Kind != want {
			t.Errorf("%s: got %+v, %v; want %s", text, s, err, want)
		}
	}
}
