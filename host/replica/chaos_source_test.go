package replica_test

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/internal/testkit/dbtest"
	"github.com/gadwall-db/gadwall/internal/testkit/mongotest"
	"github.com/gadwall-db/gadwall/internal/testkit/synctest"
)

// A source is a database to which a model's changes are made.
type source interface {
	// isLoose says that one column takes values of any kind.
	isLoose() bool
	nameOf(column string) string
	create(t *modelTable)
	truncate(t *modelTable)
	// recreate puts an empty table in the place of one.
	recreate(t *modelTable)
	// drop is only for a source that is not loose.
	drop(t *modelTable, f *field)
	// alter makes room for the values of a field.
	alter(t *modelTable, f *field, isNew bool)
	insert(t *modelTable, rows []row)
	update(t *modelTable, old, changes row)
	delete(t *modelTable, r row)
}

var mongoDatabases atomic.Int64

// newSource returns an empty one. A file has no address.
func newSource(t *testing.T, kind string) (s source, url, address string) {
	if strings.HasPrefix(kind, "mongo") {
		m := mongoSource{t, mongotest.Named(t, kind), fmt.Sprint("chaos", mongoDatabases.Add(1))}
		return m, m.server.URI(m.database) + "?directConnection=true", m.server.Address()
	}
	db := synctest.New(t, kind)
	if db.Server != nil {
		address = db.Server.Address()
	}
	return sqlSource{t, db}, db.URL, address
}

func (r row) names() []string { return slices.Sorted(maps.Keys(r)) }

type sqlSource struct {
	t  *testing.T
	db *synctest.DB
}

func (s sqlSource) isLoose() bool             { return s.db.Kind == "sqlite" }
func (s sqlSource) isMySQL() bool             { return slices.Contains(dbtest.MySQLKinds, s.db.Kind) }
func (sqlSource) nameOf(column string) string { return column }

func (s sqlSource) exec(format string, args ...any) { s.db.Exec(s.t, fmt.Sprintf(format, args...)) }

var columnTypes = []string{smallNumbers: "int", largeNumbers: "bigint", fractions: "decimal(30,4)", words: "varchar(40)", documents: "json"}

var wrapped = regexp.MustCompile(`^\{"\$(date|numberDecimal)": "(.*)"\}$`)

func literal(value string) string {
	switch parts := wrapped.FindStringSubmatch(value); {
	case parts != nil && parts[1] == "date":
		return sqltext.String(strings.NewReplacer("T", " ", "Z", "").Replace(parts[2]))
	case parts != nil:
		return parts[2]
	case value[0] == '"', value[0] == '{':
		return sqltext.String(strings.Trim(value, `"`))
	}
	return value
}

func (s sqlSource) create(t *modelTable) {
	key, moment := map[keyKind]string{numberKeys: "int PRIMARY KEY", textKeys: "varchar(40) PRIMARY KEY", noKeys: "int"}[t.key], "timestamptz"
	if s.isLoose() && t.key == numberKeys {
		key = "PRIMARY KEY"
	}
	if s.isLoose() || s.isMySQL() {
		moment = "datetime"
	}
	s.exec("CREATE TABLE %s (id %s, n int, stamp %s, %s)", t.name, key, moment, each.Join(t.fields, ", ", func(f *field) string { return f.name + " " + columnTypes[min(f.level, documents)] }))
}

func (s sqlSource) recreate(t *modelTable) {
	if s.isMySQL() { // which tells tables apart by their second
		s.exec("SELECT SLEEP(1) FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = '%s' AND create_time >= NOW()", t.name)
	}
	s.exec("DROP TABLE %s", t.name)
	s.create(t)
}

func (s sqlSource) drop(t *modelTable, f *field) { s.exec("ALTER TABLE %s DROP %s", t.name, f.name) }

func (s sqlSource) truncate(t *modelTable) {
	if s.isLoose() {
		s.exec("DELETE FROM %s", t.name)
	} else {
		s.exec("TRUNCATE TABLE %s", t.name)
	}
}

func (s sqlSource) alter(t *modelTable, f *field, isNew bool) {
	switch {
	case isNew:
		s.exec("ALTER TABLE %s ADD %s %s", t.name, f.name, columnTypes[f.level])
	case s.isMySQL():
		s.exec("ALTER TABLE %s MODIFY %s %s", t.name, f.name, columnTypes[f.level])
	case !s.isLoose():
		s.exec("ALTER TABLE %s ALTER %s TYPE %s", t.name, f.name, columnTypes[f.level])
	}
}

func (s sqlSource) insert(t *modelTable, rows []row) {
	names := rows[0].names()
	s.exec("INSERT INTO %s (%s) VALUES %s", t.name, strings.Join(names, ", "), each.Join(rows, ", ", func(r row) string {
		return "(" + each.Join(names, ", ", func(name string) string { return literal(r[name]) }) + ")"
	}))
}

func (s sqlSource) update(t *modelTable, old, changes row) {
	s.exec("UPDATE %s SET %s WHERE n = %s", t.name, each.Join(changes.names(), ", ", func(name string) string { return name + " = " + literal(changes[name]) }), old["n"])
}

func (s sqlSource) delete(t *modelTable, r row) {
	s.exec("DELETE FROM %s WHERE n = %s", t.name, r["n"])
}

type mongoSource struct {
	t        *testing.T
	server   *mongotest.Server
	database string
}

func (mongoSource) isLoose() bool                   { return true }
func (mongoSource) create(*modelTable)              {}
func (mongoSource) alter(*modelTable, *field, bool) {}
func (mongoSource) drop(*modelTable, *field)        {}
func (s mongoSource) recreate(t *modelTable)        { s.truncate(t) }

func (mongoSource) nameOf(column string) string {
	return cmp.Or(map[string]string{"id": "_id"}[column], column)
}

func (s mongoSource) run(format string, args ...any) {
	if reply := s.server.Run(s.t, s.database, fmt.Sprintf(format, args...)); !reply.Lookup("writeErrors").IsZero() {
		s.t.Fatal(reply)
	}
}

func (s mongoSource) document(r row) string {
	return "{" + each.Join(r.names(), ", ", func(name string) string { return `"` + s.nameOf(name) + `": ` + r[name] }) + "}"
}

func (s mongoSource) truncate(t *modelTable) { s.run(`{"drop": %q}`, t.name) }

func (s mongoSource) insert(t *modelTable, rows []row) {
	s.server.Insert(s.t, s.database, t.name, each.Map(rows, s.document)...)
}

func (s mongoSource) update(t *modelTable, old, changes row) {
	if changes["id"] == "" {
		s.run(`{"update": %q, "updates": [{"q": {"_id": %s}, "u": {"$set": %s}}]}`, t.name, old["id"], s.document(changes))
		return
	}
	moved := maps.Clone(old)
	maps.Copy(moved, changes)
	s.delete(t, old)
	s.insert(t, []row{moved})
}

func (s mongoSource) delete(t *modelTable, r row) {
	s.run(`{"delete": %q, "deletes": [{"q": {"_id": %s}, "limit": 1}]}`, t.name, r["id"])
}
