package sqldb_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/testkit/tools"
)

var dialects = map[string]*dialect.Dialect{"postgres": dialect.Postgres, "mysql": dialect.MySQL, "sqlite": dialect.SQLite, "duckdb": dialect.DuckDB}

func TestUpsertAndLimit(t *testing.T) {
	each(t, products, func(t *testing.T, r *remote) {
		d := dialects[r.product]
		table, key, set := d.Quote("order"), []string{d.Quote("a b"), d.Quote("key")}, d.Quote("select")
		r.run(t, `CREATE TABLE "order" ("a b" int, "key" int, "select" int, kept int DEFAULT 9, PRIMARY KEY ("a b", "key"))`)
		r.run(t, `INSERT INTO "order" VALUES (1, 1, 1, 1), (1, 2, 2, 2)`)
		r.run(t, d.Upsert(table, append(key, set), key, "VALUES (1, 1, 5), (2, 1, 6)"))
		r.run(t, d.Upsert(table, append(key, set), key, "SELECT 2, 1, 7 FROM (SELECT 1 one) q WHERE true"))
		r.run(t, d.Upsert(table, key, key, "VALUES (1, 2), (3, 3)"))
		r.Want(t, "FROM "+r.scan("order")+" ORDER BY ALL", "1|1|5|1", "1|2|2|2", "2|1|7|9", "3|3|NULL|9")
		r.Want(t, "FROM "+r.query(d.Limit("SELECT kept FROM "+table+" ORDER BY 1 -- lowest first", 2)), "1", "2")
	})
}

// TestKeywords holds the dialects' keywords.txt to what the databases refuse. go test -rewrite writes it.
func TestKeywords(t *testing.T) {
	t.Parallel()
	lists := []struct{ kind, query string }{
		{"duckdb", "SELECT keyword_name FROM duckdb_keywords()"},
		{"postgres", "SELECT word FROM pg_get_keywords()"},
		{"mysql", "SELECT word FROM information_schema.keywords"},
		{"mariadb", "SELECT word FROM information_schema.keywords UNION SELECT `function` FROM information_schema.sql_functions"},
		{"sqlite", "SELECT 'autoincrement'"}, // it has no list in SQL, and shares its other keywords
	}
	var remotes []*remote
	var words []string
	for _, list := range lists {
		r := newRemote(t, list.kind)
		remotes, words = append(remotes, r), append(words, r.Rows(t, "SELECT lower(#1) FROM "+r.query(list.query)+` WHERE #1 SIMILAR TO '[A-Za-z_]\w*'`)...)
	}
	slices.Sort(words)
	rewrite := flag.Lookup("rewrite").Value.String() == "true"
	var file strings.Builder
	for _, word := range slices.Compact(words) {
		var refusers []string
		for _, r := range remotes {
			d := dialects[r.product]
			if !rewrite && d.InsertName(word) != word { // another version of a server may refuse fewer
				continue
			}
			// There is no such table, so the statement that parses fails in another way.
			_, err := r.own.Exec(fmt.Sprintf("INSERT INTO %s(%[1]s,%[1]s) VALUES (1,2)", word))
			if message := fmt.Sprint(err); strings.Contains(message, "syntax error") || strings.Contains(message, "SQL syntax") || strings.HasPrefix(message, "Parser") {
				refusers = append(refusers, d.Name)
			}
		}
		if len(refusers) > 0 {
			fmt.Fprintln(&file, word, strings.Join(slices.Compact(refusers), " "))
		}
	}
	if rewrite {
		if err := os.WriteFile(filepath.Join(tools.Root(), "internal", "dialect", "keywords.txt"), []byte(file.String()), 0o666); err != nil {
			t.Fatal(err)
		}
	} else if file.Len() > 0 {
		t.Errorf("these bare names are refused, so run this test with -rewrite:\n%s", &file)
	}
}
