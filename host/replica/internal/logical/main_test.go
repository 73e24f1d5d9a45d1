package logical_test

import (
	"database/sql"
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/synctest"
)

func TestMain(m *testing.M) { synctest.Main(m) }

// A pair is a PostgreSQL database of one test's own, and its copy.
type pair struct {
	t        *testing.T
	from, to *synctest.DB
}

// newPair makes its test parallel.
func newPair(t *testing.T, source, target, setup string) *pair {
	t.Helper()
	t.Parallel()
	p := &pair{t, synctest.New(t, source), synctest.New(t, target)}
	p.exec(setup)
	return p
}

// exec commits each by itself.
func (p *pair) exec(statements ...string) {
	p.t.Helper()
	for _, statement := range statements {
		p.from.Exec(p.t, statement)
	}
}

// begin returns a transaction that has written.
func (p *pair) begin(statements string) *sql.Tx {
	p.t.Helper()
	tx, err := p.from.Server.DB.BeginTx(p.t.Context(), nil)
	if err == nil {
		_, err = tx.Exec(statements)
	}
	p.must(err)
	return tx
}

func (p *pair) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *pair) start(flags ...string) *synctest.Run {
	p.t.Helper()
	return synctest.StartSync(p.t, p.from.URL, p.to.URL, append(flags, "--log")...)
}

func (p *pair) sync(says ...string) *synctest.Run {
	p.t.Helper()
	return p.start().Exits(p.t, 0).Says(p.t, says...)
}

// same compares the id and v of tables.
func (p *pair) same(tables ...string) {
	p.t.Helper()
	for _, table := range tables {
		p.to.Same(p.t, p.from, "SELECT id, v FROM "+table+" ORDER BY id")
	}
}

const ownSlots = " FROM pg_replication_slots WHERE database = current_database()"

// slots returns an expression's value for each slot.
func (p *pair) slots(expression string) []string {
	p.t.Helper()
	return p.from.Rows(p.t, "SELECT "+expression+ownSlots)
}

func (p *pair) endOfLog() string {
	p.t.Helper()
	return "'" + p.from.Rows(p.t, "SELECT pg_current_wal_flush_lsn()")[0] + "'"
}

// tables returns the statements that make tables with the ids 1 to 3.
func tables(names ...string) (statements string) {
	for _, name := range names {
		statements += "CREATE TABLE " + name + " (id int PRIMARY KEY, v text); INSERT INTO " + name + " VALUES (1, 'a'), (2, 'b'), (3, 'c');"
	}
	return statements
}

const (
	byLog    = " (logical replication)"
	compared = " (comparison of all rows: "
)
