package sqldb_test

import (
	"database/sql"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gadwall-db/gadwall/functions/sqldb"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/internal/testkit/dbtest"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
)

func TestMain(m *testing.M) {
	// Every test then shows that the process's zone changes nothing. China kept summer
	// time in 1988.
	os.Setenv("TZ", "Asia/Shanghai")
	time.Local = time.FixedZone("", 9*60*60)
	// Most tests wait for a server, so more can run than there are cores. The command line wins.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	defer dbtest.StopAll()
	m.Run()
}

// A remote is an empty database of some product, and a Gadwall that reads it.
type remote struct {
	*sqltest.DB
	product string
	url     string
	server  *dbtest.Database // nil for a file
	own     *sql.DB
}

var (
	servers  = []string{"postgres", "mysql"}
	products = []string{"postgres", "mysql", "sqlite", "duckdb"}
)

// kinds are the servers on which each runs a product's tests, where there are several.
var kinds = map[string][]string{"postgres": dbtest.PostgresKinds, "mysql": dbtest.MySQLKinds}

// newRemote takes a product, or one of its kinds.
func newRemote(t *testing.T, kind string) *remote {
	t.Helper()
	product := kind
	for name, all := range kinds {
		if slices.Contains(all, kind) {
			product = name
		}
	}
	r := &remote{DB: sqltest.Open(t, sqldb.Functions()...), product: product}
	r.Exec(t, "SET autoinstall_known_extensions = false")
	if slices.Contains(servers, product) {
		r.server = dbtest.Named(t, kind)
		r.url, r.own = r.server.URL(), r.server.DB
		return r
	}
	path := filepath.Join(t.TempDir(), "the shop.db")
	own, err := sql.Open(strings.Replace(product, "sqlite", "sqlite3", 1), path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { own.Close() })
	r.url, r.own = product+":"+path, own
	r.run(t, "SELECT 1")
	return r
}

func each(t *testing.T, products []string, test func(*testing.T, *remote)) {
	t.Parallel()
	for _, product := range products {
		all := kinds[product]
		if all == nil {
			all = []string{product}
		}
		for _, kind := range all {
			t.Run(kind, func(t *testing.T) {
				t.Parallel()
				test(t, newRemote(t, kind))
			})
		}
	}
}

// run runs statements in the remote database. Names in double quotes suit MySQL too.
func (r *remote) run(t *testing.T, statements string) {
	t.Helper()
	if r.product == "mysql" {
		statements = "SET sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES';" + statements
	}
	if _, err := r.own.ExecContext(t.Context(), statements); err != nil {
		t.Fatalf("%.500s\nfailed: %v", statements, err)
	}
}

func (r *remote) number(t *testing.T, query string) (n int) {
	t.Helper()
	if err := r.own.QueryRowContext(t.Context(), query).Scan(&n); err != nil {
		t.Fatal(err)
	}
	return n
}

func call(function, url, argument string, named ...string) string {
	return fmt.Sprintf("%s(%s)", function, strings.Join(append([]string{sqltext.String(url), sqltext.String(argument)}, named...), ", "))
}

func (r *remote) scan(table string, named ...string) string {
	return call("sql_scan", r.url, table, named...)
}

func (r *remote) query(query string, named ...string) string {
	return call("sql_query", r.url, query, named...)
}

// sent returns the statement that the last scan sent.
func (r *remote) sent() (statement string) {
	for _, n := range r.Notices() {
		if n.Verbose {
			statement = n.Text
		}
	}
	return statement
}
