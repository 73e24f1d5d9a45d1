package tablefunc

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gadwall-db/gadwall/internal/connections"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/internal/sqllex"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc/internal/capi"
)

// A lookup finds the remote tables that a statement's names mean.
type lookup struct {
	session
	path []pathEntry
	conn func(query string) ([]string, error)
}

// ask reads DuckDB's catalogs.
func (l lookup) ask(query string) (texts []string, err error) {
	for range maxRuns {
		if texts, err = l.conn(query); !metTwoCatalogs(err) {
			break
		}
	}
	return texts, err
}

func (c *conn) lookup(s *statement) lookup {
	return lookup{c.session(s), parseSearchPath(capi.Setting(c.inside.Handle, "search_path")), c.Ask}
}

type pathEntry struct{ catalog, schema string }

var pathToken = regexp.MustCompile(`"(?:[^"]|"")*"|[^.,]+|,`)

// parseSearchPath reads the setting, which quotes only the names that have a dot, a comma or a quote.
func parseSearchPath(setting string) (path []pathEntry) {
	var entry pathEntry
	for _, token := range pathToken.FindAllString(setting+",", -1) {
		switch {
		case token == ",":
			if entry.catalog != "" {
				path = append(path, entry)
			}
			entry = pathEntry{}
		case token[0] == '"':
			entry = pathEntry{entry.schema, sqllex.DuckDB.First(token).Value()}
		default:
			entry = pathEntry{entry.schema, token}
		}
	}
	return path
}

// A place is where a table may be.
type place struct {
	*remoteDB
	table TableName
}

// onPath returns the place of a table in an entry of the search path, if that is attached.
func (l lookup) onPath(entry pathEntry, table string) (place, bool) {
	a := l.db.attachments.named(entry.catalog)
	if a == nil {
		return place{}, false
	}
	p := place{&a.remoteDB, TableName{entry.schema, table}}
	if v := a.views.Load(); entry.schema == mainSchema || entry.schema == v.schemas.local[v.Default] {
		p.table.Schema = ""
	}
	return p, true
}

// attachedPlaces returns those that a name may mean in attached catalogs, in DuckDB's order.
// With guessed, the name starts with no catalog or schema that they are known to have.
func (l lookup) attachedPlaces(name []string) (places []place, guessed bool) {
	table, a := name[len(name)-1], l.db.attachments.named(name[0])
	if len(name) == 3 && a != nil {
		return []place{{&a.remoteDB, TableName{name[1], table}}}, false
	}
	guessed = len(name) == 2 && a == nil
	for _, entry := range l.path {
		switch p, ok := l.onPath(entry, table); {
		case !ok:
		case len(name) == 1, len(name) == 2 && a != nil && p.remoteDB == &a.remoteDB:
			places = append(places, p)
		case len(name) == 2 && a == nil:
			p.table.Schema = name[0]
			places, guessed = append(places, p), guessed && p.listed.Load().schemas.find(name[0]) == nil
		}
	}
	if len(name) == 2 && a != nil {
		places = append(places, place{&a.remoteDB, TableName{Name: table}})
	}
	return slices.Compact(places), guessed
}

// places returns all that a name may mean, apart from local tables.
func (l lookup) places(name []string) ([]place, error) {
	if len(name) == 0 || len(name) > 3 {
		return nil, nil
	}
	places, guessed := l.attachedPlaces(name)
	if len(name) > 1 && (guessed || len(places) == 0) {
		named, err := l.connection(name[0])
		if named != nil || err != nil {
			return []place{{named, TableName{strings.Join(name[1:len(name)-1], ""), name[len(name)-1]}}}, err
		}
	}
	if len(name) == 2 && len(places) > 0 && l.db.attachments.named(name[0]) == nil && l.isLocal(name[0]) {
		return nil, nil
	}
	return places, nil
}

// connection returns the database that a connection names, or nil if there is none or a local
// object hides it. A fault of the connections file is told only if DuckDB misses the name too.
func (l lookup) connection(name string) (*remoteDB, error) {
	if len(l.db.catalogs()) == 0 {
		return nil, nil
	}
	found, err := connections.Connection{}, errNoAccess
	if l.caller.ExternalAccess {
		found, err = connections.Find(name)
	}
	if err == nil && l.isLocal(name) {
		err = errHidden
	}
	if err != nil {
		l.statement.names.missed.Store(&miss{name: name, connection: err})
		return nil, nil
	}
	return l.db.connected(found)
}

var errHidden = errors.New("a local catalog or schema has its name")

// connected returns the database of a connection.
func (db *database) connected(c connections.Connection) (*remoteDB, error) {
	url, err := c.URL()
	if err != nil {
		return nil, err
	}
	if known, ok := db.connections.Load(c.Name); ok && known.(*remoteDB).url == url {
		return known.(*remoteDB), nil
	}
	r, err := db.newRemote(c.Name, "@"+c.Name, url)
	if err == nil {
		db.connections.Store(c.Name, r)
	}
	return r, err
}

func (db *database) newRemote(name, address, url string) (r *remoteDB, err error) {
	r = &remoteDB{name: name, url: url, Remote: Remote{Address: address}}
	if r.catalog, err = db.catalogOf(address, url); err == nil {
		r.Options, err = r.catalog.textArgs(nil)
	}
	return r, err
}

// isLocal reports whether DuckDB has a catalog of that name, or a schema within reach.
func (l lookup) isLocal(name string) bool {
	// Every statement with a connection's name asks, and this takes half the time of the exact question.
	all, err := l.ask("SELECT database_name || '.' || schema_name FROM system.main.duckdb_schemas()")
	if err == nil && !strings.Contains(strings.ToLower(strings.Join(all, " ")), strings.ToLower(name)) {
		return false
	}
	near := []string{"'system'", "'temp'"}
	for _, entry := range l.path {
		if l.db.attachments.named(entry.catalog) == nil {
			near = append(near, sqltext.String(entry.catalog))
		}
	}
	if len(l.path) == 0 {
		near = append(near, "current_database()")
	}
	found, err := l.ask(fmt.Sprintf(`SELECT database_name FROM system.main.duckdb_schemas() WHERE lower(database_name) = lower(%[1]s)
		OR lower(schema_name) = lower(%[1]s) AND lower(database_name) IN (lower(%[2]s))`, sqltext.String(name), strings.Join(near, "), lower(")))
	return len(found) > 0 || err != nil && !errors.Is(err, errNotOpened) // the statement will then meet the same error
}

// replace is the replacement scan, which reads the remote tables that have no view. DuckDB asks
// its own first, so FROM data.csv is a file.
func (db *database) replace(caller capi.Caller, searchPath string, name []string) (query string, err error) {
	l := lookup{session: session{db, db.statement(caller), caller}, path: parseSearchPath(searchPath)}
	if l.statement.connector == nil {
		defer func() { err = errors.Join(err, l.statement.end()) }()
	}
	key := strings.Join(name, "\x00")
	if known, ok := l.statement.names.replaced.Load(key); ok {
		return known.(string), nil
	}
	l.conn = l.askAside // the caller's connection is busy binding
	places, err := l.places(name)
	if err != nil {
		return "", err
	}
	for i, p := range places {
		switch table, err := p.readable(l.session, p.table); {
		case err == nil:
			query = p.catalog.Read(p.Remote, table).query()
			l.statement.names.replaced.Store(key, query)
			return query, nil
		case !errors.Is(err, ErrNoTable):
			(&call{site: site{db: db}, statement: l.statement}).record(err)
			return "", err
		case i == 0:
			l.statement.names.missed.Store(&miss{name: name[len(name)-1], table: err})
		}
	}
	return "", nil
}

// remoteNames is what one run of a statement has learnt of the names in it.
type remoteNames struct {
	replaced sync.Map             // has the query that stands for each, since DuckDB asks at each bind
	missed   atomic.Pointer[miss] // the last
	viewed   atomic.Bool          // one is that of an attachment's view
}

// A miss is why a name is no remote table. It matters only if nothing else has that name.
type miss struct {
	name              string
	table, connection error // one of them
}

var unknownName = regexp.MustCompile(`^(?:Catalog|Binder) Error: .*(?:does not exist|No catalog \+ schema named).*(\nDid you mean.*)?`)

// withMiss completes DuckDB's message about a name that it does not know.
func (s *statement) withMiss(message string) string {
	m := s.names.missed.Load()
	if m == nil {
		return message
	}
	said := unknownName.FindString(message)
	first, _, _ := strings.Cut(said, "\n")
	rest := message[len(said):]
	switch {
	case said != "" && errors.Is(m.connection, errHidden):
		return fmt.Sprintf("%s\nThe connection %s is hidden, since %v: reach it by ATTACH '@%[2]s' AS another_name%[4]s", said, m.name, errHidden, rest)
	case !strings.Contains(foldName(first), foldName(m.name)):
		return message
	case m.table != nil:
		return "Catalog Error: " + m.table.Error() + rest
	case !errors.Is(m.connection, connections.ErrUnknown):
		return fmt.Sprintf("%s\nIf %s is a connection: %v%s", said, m.name, m.connection, rest)
	}
	all, _ := connections.All()
	if near, ok := prose.Nearest(m.name, each.Map(all, func(c connections.Connection) string { return c.Name })); ok {
		return fmt.Sprintf("%s\nDid you mean the connection %q?%s", first, near, rest)
	}
	return message
}
