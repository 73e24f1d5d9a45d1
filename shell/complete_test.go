package shell

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gadwall-db/gadwall/shell/internal/complete"
	"github.com/gadwall-db/gadwall/shell/internal/engine"
)

func TestCompletion(t *testing.T) {
	u := newUser(t)
	u.write("data/it's here.csv", "price,quantity\n1,2\n")
	u.write("data/.hidden", "")
	noError(t, syscall.Mkfifo(u.home+"/pipe.csv", 0o600)) // to open it would wait for ever
	t.Chdir(u.home)
	t.Setenv("PIPE", "pipe.csv")
	db := must(engine.Open(t.Context(), "", false, nil))(t)
	defer func() { noError(t, db.Close()) }()
	must(db.Conn.ExecContext(t.Context(), `
		CREATE TABLE orders (id INT, "Total Due" INT, "group" INT, ship STRUCT(city TEXT, geo STRUCT(lat INT, lon INT)));
		CREATE VIEW order_ids AS SELECT id AS order_id FROM orders;
		CREATE TEMP VIEW recent AS SELECT id AS recent_id FROM orders;
		ATTACH ':memory:' AS crm; CREATE TABLE crm.people (id INT, name TEXT); CREATE SCHEMA crm.old; CREATE TABLE crm.old.leads (a INT);
		BEGIN; CREATE TEMP TABLE scratch (uncommitted INT)`))(t)
	catalog := (&session{db: db}).newCatalog(t.Context())
	defer catalog.Close()

	wantCompletions(t, catalog, map[string]string{
		"sel|":                              "select ",
		"SELECT 1; SEL|":                    "SELECT ",
		"FROM orders WH|":                   "WHEN |WHERE ",
		"SELECT regexp_split_to_a|":         "regexp_split_to_array(",
		"SELECT mongo_co|":                  "mongo_connect(",
		"FROM |":                            "order_ids|orders|recent|scratch|crm.|old.",
		"FROM orders, ORDER_|":              "order_ids",
		"FROM crm.|":                        "people|old.",
		"FROM crm.old.|":                    "leads",
		"FROM mongo_q|":                     "mongo_query(",
		"FROM read_parq|":                   "read_parquet(",
		"SELECT | FROM orders; FROM recent": `"group"|id|ship|"Total Due"`,
		`FROM orders SELECT "tot|`:          `"Total Due"`,
		"SELECT p.| FROM orders o JOIN crm.people AS p":  "id|name",
		"SELECT o.ship.geo.l| FROM orders o":             "lat|lon",
		"SELECT ship.c| FROM orders":                     "city",
		"SELECT id.| FROM orders":                        "",
		"FROM order_ids, recent, scratch WHERE |":        "order_id|recent_id|uncommitted",
		"UPDATE orders SET s|":                           "ship",
		"INSERT INTO orders (i|":                         "id",
		"SELECT zz| FROM 'pipe.csv'":                     "",
		"SELECT zz| FROM read_csv(['data/*', 'pipe.*'])": "",
		"SELECT zz| FROM read_csv(getenv('PIPE'))":       "",
		"SELECT q| FROM 'data/*.csv'":                    "quantity",
		"SELECT c.| FROM read_csv('data/*', skip:=0) c":  "price|quantity",
		"FROM mongo_query('a', '{(', port = 1, p|":       "partitions = |password = ",
		"FROM mongo_query('a', '{}', on_mismatch = '|":   "'drop'|'error'|'null'",
		"FROM read_csv('x', all_v|":                      "all_varchar = ",
		"COPY orders TO 'x' (FORMAT mon|":                "mongo",
		"COPY orders TO 'x' (FORMAT mongo, coll|":        "collection ",
		"FROM 'd|":          "'data/",
		"FROM 'data/|":      "'data/it''s here.csv'",
		"FROM 'data/it''|'": "'data/it''s here.csv",
		"SELECT 1 -- sel|":  "",
		".ta|":              ".tables ",
		".mode js|":         "json|jsonlines",
		".help mongo_q|":    "mongo_query",
		".schema rec|":      "recent",
		".read data/i|":     `"data/it's here.csv"`,
	})
	must(db.Conn.ExecContext(t.Context(), "COMMIT"))(t)
}

// wantCompletions takes a bar for the cursor, and between the candidates.
func wantCompletions(t *testing.T, catalog *complete.Catalog, cases map[string]string) {
	t.Helper()
	for input, want := range cases {
		before, after, _ := strings.Cut(input, "|")
		completion, ready := catalog.At(before, after, time.Hour)
		var got []string
		for _, c := range completion.Candidates {
			got = append(got, c.Text)
		}
		if strings.Join(got, "|") != want || !ready {
			t.Errorf("%s: got %q, want %q", input, strings.Join(got, "|"), want)
		}
	}
}

func FuzzCompletion(f *testing.F) {
	db := must(engine.Open(f.Context(), "", false, nil))(f)
	defer func() { noError(f, db.Close()) }()
	catalog := (&session{db: db}).newCatalog(f.Context())
	catalog.Close() // so that no source is bound
	f.Add(`SELECT a."b`, ` FROM f(')', [1) AS a, x.y."z" JOIN $$;`)
	f.Add("COPY t TO 'x' (FORMAT mongo, write_mode '", "")
	f.Add(".", ") . FROM (")
	f.Fuzz(func(t *testing.T, before, after string) {
		if c, _ := catalog.At(before, after, 0); len(c.Typed) > len(before) {
			t.Fatalf("it would replace %q", c.Typed)
		}
	})
}
