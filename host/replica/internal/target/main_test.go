package target_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/host/replica/internal/target"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/internal/testkit/dbtest"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
)

func TestMain(m *testing.M) {
	code := m.Run()
	dbtest.StopAll()
	os.Exit(code)
}

var (
	// products has each once. An odd server does all that a plain one does.
	products = []string{"duckdb", "sqlite", "pgbouncer", "mariadb-odd"}
	allKinds = slices.Concat(products, []string{"postgres-odd", "mysql-odd"})
	id       = []string{"id"}
)

// A place is a target, with its table t and a client of its own.
type place struct {
	*testing.T
	kind, address string
	server        *dbtest.Database
	options       target.Options
	to            *side.Side
	target        *target.Target
	name          string
	key           []string
}

func on(t *testing.T, kinds []string, test func(p *place)) {
	t.Parallel()
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			p := &place{T: t, kind: kind, name: "t", key: id, options: target.Options{Source: "here"}}
			switch kind {
			case "duckdb":
				p.address = t.TempDir() + "/copy.duckdb"
			case "sqlite":
				p.address = "sqlite:" + t.TempDir() + "/copy.db"
			default:
				p.server = dbtest.Named(t, kind)
				p.address = p.server.URL()
			}
			p.to = p.connect(p.address)
			p.reopen()
			t.Cleanup(func() { p.must(p.target.Close()) })
			if test(p); p.is(side.DuckDB) {
				p.replay()
			}
		})
	}
}

// killed returns a copy of the target's file and its log, which is what a kill would leave now.
func (p *place) killed(log string) (path string) {
	path = p.TempDir() + "/left"
	for _, suffix := range []string{"", log} {
		if data, err := os.ReadFile(p.to.Path() + suffix); !os.IsNotExist(err) {
			p.must(errors.Join(err, os.WriteFile(path+suffix, data, 0o600)))
		}
	}
	return path
}

// replay checks that DuckDB's log of all that a test has done gives the same tables.
func (p *place) replay() {
	_, err := p.to.Engine.Exec(p.Context(), "ATTACH "+sqltext.String(p.killed(".wal"))+" AS replayed")
	p.must(err)
	tables, err := p.to.Engine.Texts(p.Context(), "SELECT schema_name, table_name FROM duckdb_tables() WHERE database_name = "+sqltext.String(p.to.Catalog))
	p.must(err)
	for _, name := range tables {
		p.want(fmt.Sprintf("SELECT count(*) FROM ((FROM %s EXCEPT ALL FROM replayed.%[1]s) UNION ALL (FROM replayed.%[1]s EXCEPT ALL FROM %[1]s))", p.to.Dialect.QuotePath(name...)), "0")
	}
	p.want("SELECT count(*) FROM duckdb_constraints() WHERE constraint_type = 'PRIMARY KEY' AND database_name = 'replayed'",
		p.own("SELECT count(*) FROM duckdb_constraints() WHERE constraint_type = 'PRIMARY KEY' AND database_name = current_database()"))
}

func (p *place) connect(address string) *side.Side {
	engine, err := side.Start(p.Context(), map[string]string{"threads": "1"})
	p.must(err)
	p.Cleanup(func() { p.must(engine.Close()) })
	to, err := side.Parse(address)
	p.must(err)
	p.must(to.OpenToWrite(p.Context(), engine))
	return to
}

// reopen begins another run, with the options as they are now.
func (p *place) reopen() {
	p.Helper()
	if p.target != nil {
		p.must(p.target.Close())
	}
	var err error
	p.target, err = target.Open(p.Context(), p.to, p.options)
	p.must(err)
}

func (p *place) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *place) fails(err error, parts ...string) {
	p.Helper()
	sqltest.Contains(p, fmt.Sprint(err), parts...)
}

func (p *place) is(kind side.Kind) bool { return p.to.Kind == kind }

func (p *place) open() (*target.Table, error) {
	return p.target.Table(p.Context(), side.Name{Table: p.name}, p.name)
}

func (p *place) table() *target.Table {
	p.Helper()
	table, err := p.open()
	p.must(err)
	return table
}

// load makes a first load of some parts.
func (p *place) load(parts ...string) (drift string) {
	p.Helper()
	table := p.table()
	for i, rows := range parts {
		result, err := table.Load(p.Context(), target.Part{Rows: rows, Key: p.key, First: i == 0}, "loading")
		p.must(err)
		drift += strings.Join(result.Drift, "\n")
	}
	result, err := table.Publish(p.Context(), "loaded")
	p.must(err)
	return drift + strings.Join(result.Drift, "\n")
}

func (p *place) try(c target.Changes) (target.Result, error) {
	p.Helper()
	c.Key = p.key
	return p.table().Apply(p.Context(), c, "applied")
}

// apply checks the counts of inserted, updated and deleted rows.
func (p *place) apply(c target.Changes, counts string) (drift string) {
	p.Helper()
	r, err := p.try(c)
	p.must(err)
	if got := fmt.Sprint(r.Inserted, r.Updated, r.Deleted); got != counts {
		p.Errorf("%+v gave the counts %s, want %s", c, got, counts)
	}
	return strings.Join(r.Drift, "\n")
}

func whole(rows string) target.Changes { return target.Changes{Rows: rows, Whole: true} }
func some(rows string) target.Changes  { return target.Changes{Rows: rows} }

// rows returns a query of VALUES with some column names.
func rows(columns, values string) string { return "FROM (VALUES " + values + ") v(" + columns + ")" }

// holds checks that the copy has the rows of a query.
func (p *place) holds(query string) {
	p.Helper()
	read := func(query string) []string {
		rows, err := p.to.Engine.Texts(p.Context(), "SELECT coalesce(COLUMNS(*)::VARCHAR, 'NULL') FROM "+query)
		p.must(err)
		return slices.Sorted(slices.Values(each.Map(rows, func(row []string) string { return fmt.Sprintf("%q", row) })))
	}
	table := p.table()
	got, want := read(table.Relation()), read("("+query+")")
	if !slices.Equal(got, want) || table.Rows() != int64(len(want)) {
		p.Errorf("the copy has %d rows:\n%.3000s\nwant\n%.3000s", table.Rows(), strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// settled is holds, and checks that a comparison agrees.
func (p *place) settled(query string) {
	p.Helper()
	p.holds(query)
	if drift := p.apply(whole(query), "0 0 0"); drift != "" {
		p.Errorf("the same rows drifted: %s", drift)
	}
}

// own runs a statement as the target's users would, and returns its rows. The tables are named without a schema.
func (p *place) own(statement string) string {
	p.Helper()
	var db interface {
		QueryContext(context.Context, string, ...any) (*sql.Rows, error)
	}
	switch p.to.Kind {
	case side.DuckDB:
		_, err := p.to.Engine.Exec(p.Context(), "USE "+p.to.Catalog)
		p.must(err)
		defer func() { _, _ = p.to.Engine.Exec(p.Context(), "USE memory") }()
		db = p.to.Engine.Conn
	case side.SQLite:
		file, err := sql.Open("sqlite3", p.to.Path())
		p.must(err)
		defer file.Close()
		db = file
	default:
		db = p.server.DB
	}
	found, err := sqltext.Rows(db.QueryContext(p.Context(), statement))
	p.must(err)
	return each.Join(found, ", ", func(row []string) string { return strings.Join(row, "|") })
}

func (p *place) run(statements ...string) {
	p.Helper()
	for _, statement := range statements {
		p.own(statement)
	}
}

func (p *place) want(query, want string) {
	p.Helper()
	if got := p.own(query); got != want {
		p.Errorf("%s\n got %s\nwant %s", query, got, want)
	}
}

// wantTables checks the names of the tables and views, which must come in order.
func (p *place) wantTables(want string) {
	p.Helper()
	got := strings.Split(p.own(map[side.Kind]string{
		side.DuckDB:   "SELECT table_name FROM information_schema.tables WHERE table_catalog = current_database()",
		side.MySQL:    "SHOW TABLES",
		side.SQLite:   "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')",
		side.Postgres: "SELECT table_name FROM information_schema.tables WHERE table_schema = 'public'",
	}[p.to.Kind]), ", ")
	if slices.Sort(got); strings.Join(got, " ") != want {
		p.Errorf("the tables are %q, want %s", got, want)
	}
}

func (p *place) wantIndex(name string) {
	p.Helper()
	p.want(map[side.Kind]string{
		side.DuckDB:   "SELECT index_name FROM duckdb_indexes()",
		side.MySQL:    "SELECT DISTINCT index_name FROM information_schema.statistics WHERE table_schema = DATABASE() AND non_unique",
		side.SQLite:   "SELECT name FROM sqlite_master WHERE type = 'index' AND sql IS NOT NULL",
		side.Postgres: "SELECT indexname FROM pg_indexes WHERE schemaname = 'public' AND indexdef NOT LIKE '%UNIQUE%'",
	}[p.to.Kind], name)
}

// wantKey checks that the target itself refuses a second row with a key.
func (p *place) wantKey() {
	p.Helper()
	statement := fmt.Sprintf("INSERT INTO %s SELECT * FROM %[1]s", p.to.SQL(side.Name{Table: p.name}))
	if !p.is(side.DuckDB) {
		statement = "FROM " + p.to.Query(statement)
	}
	_, err := p.to.Engine.Exec(p.Context(), statement)
	if text := strings.ToLower(fmt.Sprint(err)); !strings.Contains(text, "unique") && !strings.Contains(text, "primary") {
		p.Errorf("to double the rows gave: %v", err)
	}
}
