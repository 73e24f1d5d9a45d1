package sqldb_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/internal/testkit/tools"
)

// fillOrders makes a table of 50 columns, among them the types that take more than others to describe or to read.
func (r *remote) fillOrders(t *testing.T) {
	columns := r.of("state state, tags text[], weight real, placed timestamptz", "state enum('new'), flags bit(3), weight float, placed timestamp NULL")
	for i := range 44 {
		columns += fmt.Sprintf(", column_%d int", i)
	}
	r.run(t, r.of("CREATE TYPE state AS ENUM ('new');", "")+"CREATE TABLE orders (id int PRIMARY KEY, code varchar(9), "+columns+");"+
		`INSERT INTO orders (id, code, weight, placed) VALUES (0, 'a\0', 16777216, NULL), (1, 'a\1', 16777216, NULL), (2, 'a\2', 16777216, NULL)`)
}

func TestARepeatedLookupTakesTwoRoundTrips(t *testing.T) {
	each(t, servers, func(t *testing.T, r *remote) {
		r.fillOrders(t)
		p := r.throughProxy(t)
		r.Exec(t, "ATTACH "+sqltext.String(r.url)+" AS shop; FROM shop.orders")
		for _, key := range []string{"id = %d", `code = 'a\%d'`} {
			got := p.Fewest(func(id int) {
				if rows := r.Rows(t, "FROM shop.orders WHERE "+fmt.Sprintf(key, id)); len(rows) != 1 || !strings.Contains(rows[0], "|16777216.0|") {
					t.Errorf("%s gave %q", key, rows)
				}
			})
			if t.Logf("%s: %+v", key, got); got.RoundTrips > 2 || got.Bytes > 10_000 {
				t.Error("that is too many")
			}
		}
		got := p.Fewest(func(id int) {
			var code string
			if err := r.Conn.QueryRowContext(t.Context(), "SELECT code FROM shop.orders WHERE id = ?", id).Scan(&code); err != nil {
				t.Error(err)
			}
		})
		if got.RoundTrips > 2 {
			t.Errorf("with a parameter: %+v", got)
		}
	})
}

func TestAttachingManyTablesTakesFewRoundTrips(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"postgres", "mariadb"} {
		r, tables := newRemote(t, kind), ""
		for i := range 300 {
			tables += fmt.Sprintf("CREATE VIEW t%d AS SELECT %[1]d AS i;", i)
		}
		r.run(t, tables)
		got := r.throughProxy(t).Count(func() { r.Want(t, "ATTACH "+sqltext.String(r.url)+" AS shop; FROM shop.t299", "299") })
		if t.Logf("%s: %+v", kind, got); got.InARow > 25 {
			t.Error("that is too many")
		}
	}
}

func TestAColdLookupTakesLittleMoreThanTheServersClient(t *testing.T) {
	gadwall, err := tools.Gadwall(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	each(t, []string{"postgres-odd", "mysql-odd", "mariadb"}, func(t *testing.T, r *remote) {
		r.fillOrders(t)
		p := r.throughProxy(t)
		p.SetDelay(5 * time.Millisecond)
		count := func(program string, args ...string) int {
			return p.Fewest(func(int) {
				cmd := exec.CommandContext(t.Context(), program, args...)
				cmd.Env = append(os.Environ(), "GADWALL_CONNECTION_SHOP="+r.url)
				if output, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(output), "1677") {
					t.Fatalf("%s: %v\n%s", program, err, output)
				}
			}).InARow
		}
		client, err := r.server.Via(p.Port()).Client()
		if err != nil {
			t.Fatal(err)
		}
		theirs := count(client.Path, append(client.Args[1:], r.of("-c", "-e"), "SELECT *, round(weight) FROM orders WHERE id = 1")...)
		ours := count(gadwall, "-no-init", "-csv", "-c", "FROM shop.orders WHERE id = 1")
		if t.Logf("%d round trips, and the client %d", ours, theirs); 2*ours > 3*theirs {
			t.Error("that is too many")
		}
	})
}
