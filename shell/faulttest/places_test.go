//go:build unix

package faulttest

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/testkit/mongotest"
	"github.com/gadwall-db/gadwall/internal/testkit/proxy"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
	"github.com/gadwall-db/gadwall/internal/testkit/synctest"
)

// A server is one that the command reaches through a proxy.
type server struct {
	env   []string // that leads there
	proxy *proxy.Proxy
	// sessions returns the statements that would end those of the command.
	sessions func() []string
	do       func(statement string)
	crash    func()
}

func connection(name, url string) []string { return []string{"GADWALL_CONNECTION_" + name + "=" + url} }

func (s *server) endSessions() {
	for _, statement := range s.sessions() {
		s.do(statement)
	}
}

// settle waits until the server has finished what it was sent.
func (s *server) settle(tr *trial) {
	s.proxy.SetFilter(nil)
	s.proxy.CutAll()
	sqltest.Eventually(tr, "the server has ended the command's sessions", func() bool { return len(s.sessions()) == 0 })
}

// A place has the table t, as its own client shows it.
type place interface {
	// address is for COPY, --from and --to.
	address() string
	rows() rows
	// litter returns the names of whatever else is there.
	litter() []string
}

// A store is a place that its own client also fills.
type store interface {
	place
	// set makes t anew only if it is missing. Nil drops it.
	set(rows)
}

func (tr *trial) must(err error) {
	if tr.Helper(); err != nil {
		tr.Fatal(err)
	}
}

// check is must for any goroutine.
func (tr *trial) check(err error) {
	if tr.Helper(); err != nil {
		tr.Error(err)
	}
}

// store returns an empty database of a kind. A server's is the connection name.
func (tr *trial) store(name, kind string) store {
	if strings.HasPrefix(kind, "mongo") {
		return tr.collection(name, kind)
	}
	d := &database{tr: tr, DB: synctest.New(tr, kind), name: name}
	if d.Server == nil {
		return d
	}
	d.Server.DB.SetMaxOpenConns(1) // so that any other session is the command's
	sessions, abort := "SELECT 'SELECT pg_terminate_backend(' || pid || ')' FROM pg_stat_activity "+
		"WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()", syscall.SIGQUIT
	const durable = "SET GLOBAL innodb_flush_log_at_trx_commit = 2" // or a crash takes back commits
	if kind != "postgres" {
		sessions, abort = "SELECT concat('KILL ', id) FROM information_schema.processlist WHERE db = database() AND id <> connection_id()", syscall.SIGKILL
		d.Exec(tr, durable)
	}
	p := proxy.New(tr, d.Server.Address())
	tr.servers = append(tr.servers, &server{
		env: connection(name, p.URL(d.URL)), proxy: p,
		sessions: func() []string { return d.Rows(tr, sessions) },
		do:       func(statement string) { _, _ = d.Try(statement) }, // the session may have ended by itself
		crash: func() {
			tr.check(d.Server.Restart(abort))
			_ = d.Server.DB.Ping() // which finds that its connection is gone
			if kind != "postgres" {
				d.Exec(tr, durable)
			}
		},
	})
	return d
}

type database struct {
	*synctest.DB
	tr   *trial
	name string
}

func (d *database) address() string {
	if d.Server == nil {
		return d.URL
	}
	return "@" + d.name
}

func (d *database) tables() []string {
	if _, err := os.Stat(d.URL); d.Kind == "duckdb" && err != nil {
		return nil
	}
	return d.Rows(d.tr, cmp.Or(map[string]string{
		"postgres": "SELECT tablename FROM pg_tables WHERE schemaname = 'public'",
		"sqlite":   "SELECT name FROM sqlite_master WHERE type = 'table'",
	}[d.Kind], "SHOW TABLES"))
}

func (d *database) litter() []string {
	return each.Where(d.tables(), func(name string) bool { return name != "t" && name != "_gadwall_sync" })
}

func (d *database) rows() rows {
	if !slices.Contains(d.tables(), "t") {
		return nil
	}
	return parse(d.Rows(d.tr, "SELECT id, v FROM t"))
}

// parse reads lines of "id|v". An id that occurs twice has both values.
func parse(lines []string) rows {
	all := rows{}
	for _, line := range lines {
		id, v, _ := strings.Cut(line, "|")
		n, _ := strconv.Atoi(id) // what is no number is a wrong row too
		all[n] += v
	}
	return all
}

func (d *database) set(all rows) {
	if all == nil {
		d.Exec(d.tr, "DROP TABLE IF EXISTS t")
		return
	}
	text := cmp.Or(map[string]string{"mysql": "longtext", "mariadb": "longtext"}[d.Kind], "text")
	d.Exec(d.tr, "CREATE TABLE IF NOT EXISTS t (id bigint PRIMARY KEY, v "+text+"); DELETE FROM t")
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(all)), 1+(4<<20)/d.tr.width) {
		d.Exec(d.tr, "INSERT INTO t VALUES "+each.Join(ids, ", ", func(id int) string { return fmt.Sprintf("(%d, '%s')", id, all[id]) }))
	}
}

type collection struct {
	*mongotest.Server
	tr             *trial
	name, database string
}

var databases atomic.Int32

func (tr *trial) collection(name, kind string) *collection {
	c := &collection{mongotest.Named(tr, kind), tr, name, fmt.Sprint("db", databases.Add(1))}
	p := proxy.New(tr, c.Address())
	tr.servers = append(tr.servers, &server{
		env: connection(name, p.URL(c.URI(c.database))+"?directConnection=true&serverSelectionTimeoutMS=1500&appName="+c.database), proxy: p,
		sessions: func() (kills []string) {
			ops, _ := c.Run(tr, "admin", `{"currentOp": 1, "appName": "`+c.database+`", "command.hello": null, "command.isMaster": null}`).Lookup("inprog").Array().Values()
			return each.Map(ops, func(op bson.RawValue) string {
				return `{"killOp": 1, "op": ` + op.Document().Lookup("opid").String() + `}`
			})
		},
		do:    func(command string) { c.Run(tr, "admin", command) },
		crash: func() { tr.check(c.Crash()) },
	})
	return c
}

func (c *collection) address() string { return "@" + c.name }

func (c *collection) names() []string {
	names, err := c.Client.Database(c.database).ListCollectionNames(c.tr.Context(), bson.D{})
	c.tr.must(err)
	return names
}

func (c *collection) litter() []string {
	return each.Where(c.names(), func(name string) bool { return name != "t" })
}

type document struct {
	Key int    `bson:"_id"`
	ID  int    `bson:"id"`
	V   string `bson:"v"`
}

func (c *collection) rows() rows {
	if !slices.Contains(c.names(), "t") {
		return nil
	}
	cursor, err := c.Client.Database(c.database).Collection("t").Find(c.tr.Context(), bson.D{})
	c.tr.must(err)
	var docs []document
	c.tr.must(cursor.All(c.tr.Context(), &docs))
	all := rows{}
	for _, doc := range docs {
		all[doc.ID] += doc.V
	}
	return all
}

func (c *collection) set(all rows) {
	t := c.Client.Database(c.database).Collection("t", options.Collection().SetWriteConcern(writeconcern.Majority())) // or a crash takes it back
	if all == nil {
		c.tr.must(t.Drop(c.tr.Context()))
		return
	}
	_, err := t.DeleteMany(c.tr.Context(), bson.D{})
	c.tr.must(err)
	_, err = t.InsertMany(c.tr.Context(), each.Map(slices.Sorted(maps.Keys(all)), func(id int) document { return document{id, id, all[id]} }))
	c.tr.must(err)
}

// A file is t in a folder of its own.
type file struct {
	tr   *trial
	path string
	read func(path string) []string
}

func (tr *trial) textFile() file {
	return file{tr, filepath.Join(tr.TempDir(), "t.txt"), func(path string) []string {
		text, err := os.ReadFile(path)
		tr.must(err)
		return strings.Fields(string(text))
	}}
}

func (tr *trial) parquetFile() file {
	duckdb := synctest.New(tr, "duckdb")
	return file{tr, filepath.Join(tr.TempDir(), "t.parquet"), func(path string) []string { return duckdb.Rows(tr, "SELECT id, v FROM '"+path+"'") }}
}

func (f file) address() string { return filepath.Dir(f.path) }

func (f file) rows() rows {
	if _, err := os.Stat(f.path); err != nil {
		return nil
	}
	return parse(f.read(f.path))
}

// litter removes what it finds, as a user would after a kill.
func (f file) litter() []string {
	paths, err := filepath.Glob(filepath.Join(f.address(), "*"))
	f.tr.must(err)
	return each.Map(each.Where(paths, func(path string) bool { return path != f.path }), func(path string) string {
		f.tr.must(os.RemoveAll(path))
		return filepath.Base(path)
	})
}
