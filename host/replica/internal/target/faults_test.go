package target_test

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/host/replica/internal/target"
	"github.com/gadwall-db/gadwall/internal/testkit/proxy"
)

// watched puts a proxy before the server, which asks fate about the data that goes either way.
func (p *place) watched(fate func(data []byte, fromServer bool) proxy.Fate) {
	between := proxy.New(p, p.server.Address())
	between.SetFilter(func(data []byte, fromServer bool, _ int64) (int, proxy.Fate) {
		if fate(data, fromServer) == proxy.Cut {
			return 0, proxy.Cut
		}
		return len(data), proxy.GoOn
	})
	p.to = p.connect(between.URL(p.address) + "?sslmode=disable")
	p.reopen()
}

var lasting = regexp.MustCompile(`COMMIT\b|CREATE TABLE|ALTER TABLE|RENAME TABLE|DROP TABLE`)

// Each step is cut off before its first statement that lasts, then before its second, and so on.
func TestARunThatIsCutOffAnywhereLeavesOldRowsOrNew(t *testing.T) {
	on(t, []string{"postgres", "mariadb"}, func(p *place) {
		var allowed atomic.Int64
		p.options.Documents = true
		p.watched(func(data []byte, fromServer bool) proxy.Fate {
			if !fromServer && lasting.Match(data) && allowed.Add(-1) < 0 {
				return proxy.Cut
			}
			return proxy.GoOn
		})
		load := func(query string, first bool) func(*target.Table, string) (target.Result, error) {
			return func(t *target.Table, state string) (target.Result, error) {
				return t.Load(p.Context(), target.Part{Rows: query, Key: id, First: first}, state)
			}
		}
		publish := func(t *target.Table, state string) (target.Result, error) { return t.Publish(p.Context(), state) }
		apply := func(c target.Changes) func(*target.Table, string) (target.Result, error) {
			c.Key = id
			return func(t *target.Table, state string) (target.Result, error) { return t.Apply(p.Context(), c, state) }
		}
		old := ""
		for i, step := range []struct {
			run  func(*target.Table, string) (target.Result, error)
			rows string
		}{
			{load(rows("id, v", "(1, 1)"), true), ""},
			{load(rows("id, v", "(2::BIGINT, 2)"), false), ""},
			{publish, "1|1, 2|2"},
			{apply(target.Changes{Rows: rows("id, v, w", "(3, 5000000000, 1)"), Gone: rows("id", "(1)")}), "2|2, 3|5000000000"},
			{load(rows("id, v", "('a', 'x')"), true), "2|2, 3|5000000000"},
			{publish, "a|x"},
		} {
			state := fmt.Sprint("step ", i)
			for cut := int64(0); ; cut++ {
				allowed.Store(cut)
				table, err := p.open()
				if err == nil && table.State() != state {
					_, err = step.run(table, state)
				}
				seen := ""
				if strings.Contains(p.own("SELECT count(*) FROM information_schema.tables WHERE table_name = 't' AND '"+p.server.Name+"' IN (table_catalog, table_schema)"), "1") {
					seen = p.own("SELECT concat(id, '|', v) FROM t ORDER BY id")
				}
				if seen != step.rows && (err == nil || seen != old) || cut > 20 {
					p.Fatalf("in %s, cut at %d, readers see %q: %v", state, cut, seen, err)
				} else if err == nil {
					break
				}
				allowed.Store(1000)
				p.reopen()
			}
			old = step.rows
		}
		p.wantKey()
		p.wantTables("_gadwall_sync t")
	})
}

func TestALoadDropsNoTableThatHasTakenItsName(t *testing.T) {
	on(t, []string{"mariadb"}, func(p *place) {
		var cut atomic.Bool
		p.watched(func(data []byte, _ bool) proxy.Fate {
			if strings.Contains(string(data), "RENAME TABLE") && !cut.Swap(true) {
				return proxy.Cut
			}
			return proxy.GoOn
		})
		_, err := p.try(whole(rows("id", "(1)")))
		p.fails(err, "connection")
		p.run("CREATE TABLE t AS SELECT 7 AS mine")
		_, err = p.open()
		p.fails(err, "another table has taken the name")
		p.run("RENAME TABLE t TO mine")
		p.holds(rows("id", "(1)"))
	})
}

func TestASecondSyncIsRefused(t *testing.T) {
	on(t, products, func(p *place) {
		if _, err := target.Open(p.Context(), p.to, p.options); !errors.Is(err, target.ErrBusy) {
			p.Errorf("to open it again gave %v", err)
		}
		p.load(rows("id", "(1)"))
		if p.is(side.Postgres) {
			p.want("SELECT count(*), count(backend_xmin) FROM pg_stat_activity WHERE datname = current_database() AND state = 'idle in transaction'", "1|0")
		}

		// As if the lock had been lost.
		stale := p.table()
		p.apply(some(rows("id", "(2)")), "1 0 0")
		if _, err := stale.Apply(p.Context(), target.Changes{Gone: rows("id", "(1)"), Key: id}, "stale"); !errors.Is(err, target.ErrBusy) {
			p.Errorf("an old state gave %v", err)
		}
		p.want("SELECT id FROM t ORDER BY id", "1, 2")
	})
}

// Syncs of different sources share no lock, and may both find a name free.
func TestTwoSourcesDoNotMixInOneTable(t *testing.T) {
	on(t, []string{"postgres", "mariadb"}, func(p *place) {
		other, err := target.Open(p.Context(), p.to, target.Options{Source: "elsewhere"})
		p.must(err)
		defer other.Close()
		late, err := other.Table(p.Context(), side.Name{Table: "t"}, "t")
		p.must(err)
		_, err = p.table().Load(p.Context(), target.Part{Rows: rows("id", "(1)"), Key: id, First: true}, "loading")
		p.must(err)
		if _, err := late.Load(p.Context(), target.Part{Rows: rows("id", "(2)"), Key: id, First: true}, "late"); !errors.Is(err, target.ErrBusy) {
			p.Errorf("the later load gave %v", err)
		}
		_, err = p.table().Publish(p.Context(), "loaded")
		p.must(err)
		p.want("SELECT id FROM t", "1")
	})
}

func TestTheJournalOfAKilledRunIsRolledBack(t *testing.T) {
	on(t, []string{"sqlite"}, func(p *place) {
		p.load(rows("id, v", "(1, 'a')"))
		ctx := p.Context()
		_, err := p.to.Engine.Exec(ctx, "BEGIN; FROM "+p.to.Query("PRAGMA cache_size = 5")+
			"; COPY (SELECT i AS id, repeat('x', 10000) AS v FROM range(2, 900) r(i)) TO '"+p.address+"' (FORMAT sql, table_name 't')")
		p.must(err)
		left := p.killed("-journal")
		_, err = p.to.Engine.Exec(ctx, "ROLLBACK")
		p.must(err)
		p.to = p.connect("sqlite:" + left)
		p.reopen()
		p.holds(rows("id, v", "(1, 'a')"))
	})
}

func TestTheCostFollowsTheChanges(t *testing.T) {
	on(t, []string{"postgres", "mariadb"}, func(p *place) {
		var read atomic.Int64
		p.watched(func(data []byte, fromServer bool) proxy.Fate {
			if fromServer {
				read.Add(int64(len(data)))
			}
			return proxy.GoOn
		})
		for i, key := range []string{"i", "'é' || i", "md5(i::VARCHAR)::UUID", "TIMESTAMPTZ '2024-01-01' + to_seconds(i)", "unhex(md5(i::VARCHAR))"} {
			p.name = fmt.Sprint("t", i)
			query := "SELECT " + key + " AS id, repeat('x', 1000) AS v FROM range(1000) r(i)"
			p.load(query)
			read.Store(0)
			p.apply(target.Changes{Rows: "SELECT id, '' AS v FROM (" + query + " WHERE i IN (3, 900))", Gone: query + " WHERE i = 500"}, "0 2 1")
			if read.Load() > 100_000 {
				p.Errorf("with the key %s, three changes read %d bytes", key, read.Load())
			}
		}
	})
}
