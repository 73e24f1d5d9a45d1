package tablefunc_test

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A toy is a server whose tables have columns of text, and one row that tells which table it is.
// Its source remembers columns, and logs what it asks.
type toy struct {
	mu                 sync.Mutex
	tables, remembered map[tablefunc.TableName][]string
	asked              []string
	down               bool
	describing         func() // may be nil
}

func newToy() *toy {
	s := &toy{tables: map[tablefunc.TableName][]string{}, remembered: map[tablefunc.TableName][]string{}}
	s.change("public|orders|id status\npublic|people|id\nsales|invoices|id total")
	return s
}

// change takes a line schema|table|columns for each table. One without columns is dropped.
func (s *toy) change(lines string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for line := range strings.Lines(lines) {
		fields := strings.Split(strings.TrimSpace(line), "|")
		if s.down = fields[0] == "down"; len(fields) == 3 {
			s.tables[tablefunc.TableName{Schema: fields[0], Name: fields[1]}] = strings.Fields(fields[2])
		} else if len(fields) == 2 {
			delete(s.tables, tablefunc.TableName{Schema: fields[0], Name: fields[1]})
		}
	}
}

func (s *toy) log() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer func() { s.asked = nil }()
	return strings.Join(slices.Sorted(slices.Values(s.asked)), ", ")
}

// ask is one round trip, after which the caller has the server to itself.
func (s *toy) ask(ctx context.Context, address, what string, then func() error) error {
	resolved, err := tablefunc.Resolve(ctx, address)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.asked = append(s.asked, what); s.down {
		return fmt.Errorf("nobody answers at %s", strings.Replace(resolved.URL, "://", " ", 1))
	}
	return then()
}

func (s *toy) functions() []tablefunc.Function {
	options := []tablefunc.Param{{Name: "suffix", Type: tablefunc.Varchar}, {Name: "size", Type: tablefunc.BigInt}}
	catalog := &tablefunc.Catalog{
		Spec:    tablefunc.Spec{Name: "toy", Named: options},
		Schemes: []string{"toy://"},
		List: func(ctx context.Context, db tablefunc.Remote) (*tablefunc.Listing, error) {
			listing := &tablefunc.Listing{Default: "public", Schemas: []string{"empty"}}
			return listing, s.ask(ctx, db.Address, "list", func() error {
				listing.Tables = slices.Collect(maps.Keys(s.tables))
				return nil
			})
		},
		Read: func(db tablefunc.Remote, t tablefunc.TableName) tablefunc.Call {
			return tablefunc.Call{Name: "toy_scan", Args: []string{db.Address, t.Schema, t.Name}, Named: db.Options.Given()}
		},
	}
	return []tablefunc.Function{catalog, &tablefunc.Table{
		Spec: tablefunc.Spec{Name: "toy_scan", Params: []tablefunc.Param{{Name: "url"}, {Name: "schema"}, {Name: "name"}}, Named: options, External: true},
		Bind: s.bind,
	}, &tablefunc.Table{
		Spec: tablefunc.Spec{Name: "toy_attach", Params: []tablefunc.Param{{Name: "name"}}},
		Bind: func(_ context.Context, args *tablefunc.Args) (*tablefunc.Plan, error) {
			return oneRow([]string{"views"}, func(ctx context.Context) (string, error) {
				views, err := catalog.Attach(ctx, "toy://host", args.String("name"), nil)
				return fmt.Sprint(views), err
			}), nil
		},
	}}
}

func (s *toy) bind(ctx context.Context, args *tablefunc.Args) (*tablefunc.Plan, error) {
	table, url := tablefunc.TableName{Schema: args.String("schema"), Name: args.String("name")}, args.String("url")
	if table.Schema == "" {
		table.Schema = "public"
	}
	s.mu.Lock()
	columns, remembered := s.remembered[table]
	s.mu.Unlock()
	forget := func() bool {
		delete(s.remembered, table)
		return !slices.Equal(columns, s.tables[table])
	}
	source, err := tablefunc.Resolve(ctx, url)
	if err != nil {
		return nil, err
	}
	canRerun := !tablefunc.StatementOf(ctx).InTransaction
	if remembered = remembered && canRerun && tablefunc.RelianceOf(ctx, source, table.Name) != tablefunc.OnTypes; !remembered {
		if s.describing != nil {
			s.describing()
		}
		err := s.ask(ctx, url, "describe "+table.Name, func() error {
			if columns = s.tables[table]; columns == nil {
				return fmt.Errorf("%w as %v", tablefunc.ErrNoTable, table)
			} else if columns[0] == "forbidden" {
				return errors.New("permission denied")
			}
			s.remembered[table] = columns
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	plan := oneRow(columns, func(ctx context.Context) (string, error) {
		return table.Schema + "/" + table.Name + args.String("suffix"), s.ask(ctx, url, "read "+table.Name, func() error {
			if !slices.Equal(columns, s.tables[table]) && forget() {
				return tablefunc.Rebind(errors.New("the table has changed"))
			}
			return nil
		})
	})
	if remembered {
		plan.Recheck = func(ctx context.Context) (changed bool) {
			return s.ask(ctx, url, "recheck "+table.Name, func() error { changed = forget(); return nil }) == nil && changed
		}
	}
	return plan, nil
}

// oneRow returns a plan with the same text in each column.
func oneRow(columns []string, value func(context.Context) (string, error)) *tablefunc.Plan {
	plan := &tablefunc.Plan{Init: func(ctx context.Context, req tablefunc.Request) (*tablefunc.Scan, error) {
		text, err := value(ctx)
		rows := 2
		return tablefunc.Serial(tablefunc.FillFunc(func(_ context.Context, out *tablefunc.Chunk) (_ int, err error) {
			for i := range req.Columns {
				err = errors.Join(err, out.Vector(i).SetString(0, text))
			}
			rows--
			return rows, err
		})), err
	}}
	for _, name := range columns {
		plan.Columns = append(plan.Columns, tablefunc.Column{Name: name, Type: tablefunc.Varchar})
	}
	return plan
}

const toyURL = "toy://ann:hunter22@host/app"

func TestCatalogs(t *testing.T) {
	for _, name := range []string{"SHOP", "DATA"} {
		t.Setenv("GADWALL_CONNECTION_"+name, toyURL)
	}
	t.Setenv("GADWALL_CONNECTION_ODD", "odd://ann:hunter22@host")
	var server *toy
	sqltest.Files{
		Functions: func() []tablefunc.Function {
			server = newToy()
			return server.functions()
		},
		Commands: map[string]sqltest.Command{
			"change": func(_ *testing.T, _ *sqltest.DB, _ []string, lines string) string {
				server.change(lines)
				return ""
			},
			// asks is sql with a last line for what the server was asked.
			"asks": func(t *testing.T, db *sqltest.DB, args []string, query string) string {
				server.log()
				return strings.TrimSpace(fmt.Sprintf("%s\nasked: %s", sqltest.SQL(t, db, args, query), server.log()))
			},
		},
	}.Run(t, "testdata/catalog")
}

func TestGoProgramsAttach(t *testing.T) {
	t.Setenv("GADWALL_CONNECTION_SHOP", toyURL)
	server := newToy()
	db := sqltest.Open(t, server.functions()...)
	if _, err := db.Pool.Exec("ATTACH ? AS a (SUFFIX ?)", toyURL, "!"); err != nil {
		t.Fatal(err)
	}
	db.Want(t, "SELECT id FROM a.orders", "public/orders!")

	prepare := func(query string) func(args ...any) string {
		prepared, err := db.Conn.PrepareContext(t.Context(), query)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = prepared.Close() })
		return func(args ...any) string { return fmt.Sprint(sqltext.Rows(prepared.Query(args...))) }
	}
	server.log()
	attach, show, use := prepare("ATTACH OR REPLACE $1 AS a (SUFFIX $2)"), prepare("SHOW TABLES FROM shop"), prepare("USE shop")
	if asked := server.log(); asked != "" {
		t.Errorf("to prepare asked: %s", asked)
	}
	read := prepare("SELECT COLUMNS('id|new') FROM a.sales.invoices")
	viewless := prepare("SELECT id FROM a.orders")
	for _, suffix := range []string{"1", "2"} {
		sqltest.Contains(t, attach("@shop", suffix)+read()+viewless(), fmt.Sprintf("[] <nil>[[sales/invoices%s]] <nil>[[public/orders%[1]s]] <nil>", suffix))
	}
	describe := prepare("SELECT column_name FROM (DESCRIBE shop.sales.invoices)")
	server.change("sales|invoices|id new\npublic|people")
	sqltest.Contains(t, describe(), "[[id] [new]]")
	sqltest.Contains(t, read()+show()+use(), "[[sales/invoices2 sales/invoices2]] <nil>[[invoices] [orders]] <nil>[] <nil>")

	all, err := tablefunc.Attachments(db.Conn)
	sqltest.Contains(t, strings.ToLower(fmt.Sprint(all, err)), "[{a @shop false} {shop @shop false}] <nil>")
	for _, name := range []string{"a", "@shop", toyURL} {
		sqltest.Contains(t, fmt.Sprint(tablefunc.ListTables(t.Context(), db.Conn, name)), "&{[{public orders} {sales invoices}] public [empty public sales]} <nil>")
	}
	sqltest.Contains(t, fmt.Sprint(tablefunc.ListTables(t.Context(), db.Conn, "memory")), "<nil> <nil>")
}

func TestAStoredViewOfANamedTableOutlastsTheProcess(t *testing.T) {
	t.Setenv("GADWALL_CONNECTION_SHOP", toyURL)
	path := filepath.Join(t.TempDir(), "views.db")
	for _, first := range []string{"CREATE VIEW v AS SELECT o.id, total FROM shop.orders o, shop.sales.invoices;", ""} {
		pool, err := tablefunc.Open(tablefunc.Config{Path: path, Functions: newToy().functions()})
		if err != nil {
			t.Fatal(err)
		}
		db := sqltest.Wrap(t, pool)
		db.Want(t, first+"SELECT id || total FROM v", "public/orderssales/invoices")
		db.Close()
	}
	if stored, err := os.ReadFile(path); err != nil || strings.Contains(string(stored), "hunter22") || strings.Contains(string(stored), "toy") {
		t.Errorf("the file holds more than the names: %v", err)
	}
}

func TestABrokenConnectionsFileSpoilsOnlyWhatNeedsIt(t *testing.T) {
	home := t.TempDir()
	t.Setenv("XDG_CONFIG_HOME", home)
	t.Chdir(home)
	if err := errors.Join(os.Mkdir("gadwall", 0o700), os.WriteFile("gadwall/connections.yaml", []byte("shop: [\n"), 0o600)); err != nil {
		t.Fatal(err)
	}
	db := sqltest.Open(t, newToy().functions()...)
	db.Want(t, "COPY (SELECT 1 a) TO 'data.parquet'; CREATE SCHEMA s; CREATE TABLE s.t AS FROM data.parquet; USE s; FROM s.t", "1")
	db.Want(t, "ATTACH 'toy://host/app'; SELECT id FROM app.orders", "public/orders")
	_, err := db.Conn.ExecContext(t.Context(), "FROM shop.orders")
	sqltest.Contains(t, fmt.Sprint(err), "If shop is a connection: "+filepath.Join(home, "gadwall/connections.yaml"))
}

func TestColumnsOfSeveralTablesAreAskedForAtOnce(t *testing.T) {
	server := newToy()
	var waiting sync.WaitGroup
	waiting.Add(len(server.tables))
	met := make(chan struct{})
	go func() { waiting.Wait(); close(met) }()
	server.describing = func() {
		waiting.Done() // panics if a table is described twice
		select {
		case <-met:
		case <-time.After(time.Minute):
			t.Error("a table waited alone")
		}
	}
	sqltest.Open(t, server.functions()...).Want(t, "ATTACH 'toy://host/app'; SELECT count(column_name) FROM information_schema.columns", "5")
}

func TestViewsChangeUnderOtherConnections(t *testing.T) {
	server := newToy()
	db := sqltest.Open(t, server.functions()...)
	db.Exec(t, "ATTACH 'toy://host/app'; USE app")
	var others sync.WaitGroup
	for i := range 3 {
		others.Go(func() {
			for j := range 4 {
				server.change(fmt.Sprintf("sales|t%d%d|id", i, j))
				var found int
				err := db.Pool.QueryRow(fmt.Sprintf("SELECT count(*) FROM app.sales.invoices, app.sales.t%d%d, duckdb_views() WHERE view_name = 't%[1]d%[2]d'", i, j)).Scan(&found)
				if err != nil || found != 1 {
					t.Errorf("a new table was found %d times: %v", found, err)
				}
			}
		})
	}
	others.Wait()
	db.Want(t, "SELECT a.id || b.id FROM orders a, sales.t23 b", "public/orderssales/t23")

	// A transaction keeps the views until it ends, however it does.
	other, err := db.Pool.Conn(t.Context())
	if err == nil {
		_, err = other.ExecContext(t.Context(), "BEGIN; FROM app.sales.invoices")
	}
	if err != nil {
		t.Fatal(err)
	}
	server.change("public|last|id")
	const listed = "SELECT count(*) FROM duckdb_views() WHERE view_name = 'last'"
	db.Want(t, listed, "0")
	sqltest.Contains(t, db.Warnings(), "while a transaction is open")
	if _, err := other.ExecContext(t.Context(), listed); err != nil {
		t.Error(err)
	}
	_ = other.Raw(func(any) error { return driver.ErrBadConn }) // which closes it
	db.Want(t, listed, "1")
}
