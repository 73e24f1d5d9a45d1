package complete

import (
	"context"
	"database/sql"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/shell/internal/engine"
	"github.com/gadwall-db/gadwall/shell/internal/script"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A Catalog gives completion the names in a database. It looks them up in the
// background, since the columns of a view may have to come from a server.
//
// Only the editor's goroutine uses it.
type Catalog struct {
	db       *engine.Database
	commands []string
	usage    func(command string) string
	ctx      context.Context
	cancel   context.CancelFunc
	running  sync.WaitGroup

	keywordList  *lookup[map[string]bool]
	functionList *lookup[[]sqlFunction]
	relationList *lookup[[]relation]
	columnLists  map[string]*lookup[[]tablefunc.Column]

	// patience is when the key press at hand stops waiting, and behind says that it did.
	patience time.Time
	behind   bool
}

// A lookup is a value on its way. One that fails leaves the zero value.
type lookup[T any] struct {
	done  chan struct{}
	value T
}

// NewCatalog starts to look up the keywords. Usage gives the arguments that one of the dot
// commands takes, such as "on|off" or "[FILE]".
func NewCatalog(ctx context.Context, db *engine.Database, commands []string, usage func(string) string) *Catalog {
	c := &Catalog{db: db, commands: commands, usage: usage}
	c.ctx, c.cancel = context.WithCancel(tablefunc.WithObserver(ctx, tablefunc.Observer{Notice: func(tablefunc.Notice) {}}))
	// Lookups change the search path of their connections, so none is used twice.
	db.Pool.SetMaxIdleConns(0)
	c.keywordList = aside(c, loadKeywords)
	c.Forget()
	return c
}

// Close ends the lookups, and waits for them. A nil catalog has none.
func (c *Catalog) Close() {
	if c != nil {
		c.cancel()
		c.running.Wait()
	}
}

// Forget drops what a statement may have changed.
func (c *Catalog) Forget() {
	c.functionList, c.relationList, c.columnLists = nil, nil, map[string]*lookup[[]tablefunc.Column]{}
}

// allow lets the lookups for one key press wait this long in all.
func (c *Catalog) allow(wait time.Duration) { c.patience, c.behind = time.Now().Add(wait), false }

func start[T any](c *Catalog, load func() T) *lookup[T] {
	l := &lookup[T]{done: make(chan struct{})}
	c.running.Go(func() {
		defer close(l.done)
		l.value = load()
	})
	return l
}

// aside runs load on a connection of its own, where it holds up no statement.
func aside[T any](c *Catalog, load func(context.Context, *sql.Conn) T) *lookup[T] {
	return start(c, func() (value T) {
		ctx, cancel := context.WithTimeout(c.ctx, 30*time.Second)
		defer cancel()
		conn, err := c.db.Pool.Conn(ctx)
		if err != nil {
			return value
		}
		defer conn.Close()
		return load(ctx, conn)
	})
}

func (l *lookup[T]) get(c *Catalog) (value T) {
	select {
	case <-l.done:
	case <-time.After(time.Until(c.patience)):
	}
	select {
	case <-l.done:
		return l.value
	default:
		c.behind = true
		return value
	}
}

// Keywords returns the keywords, or nil if they are not known within the time given. Each
// is in lower case, and maps to whether it is unfit for a bare name.
func (c *Catalog) Keywords(wait time.Duration) map[string]bool {
	c.allow(wait)
	return c.keywords()
}

func (c *Catalog) keywords() map[string]bool { return c.keywordList.get(c) }

func loadKeywords(ctx context.Context, conn *sql.Conn) map[string]bool {
	rows, _ := engine.Texts(ctx, conn, "SELECT keyword_name, keyword_category FROM duckdb_keywords()")
	keywords := map[string]bool{}
	for _, row := range rows {
		keywords[row[0]] = keywords[row[0]] || row[1] == "reserved" || row[1] == "type_function"
	}
	return keywords
}

// An sqlFunction is a function or macro in the database, DuckDB's own ones too.
type sqlFunction struct {
	name    string
	isTable bool
	params  []string
}

func (c *Catalog) functions() []sqlFunction {
	if c.functionList == nil {
		c.functionList = aside(c, loadFunctions)
	}
	return c.functionList.get(c)
}

func loadFunctions(ctx context.Context, conn *sql.Conn) []sqlFunction {
	// The first parameter of a table function is positional, if it has any named ones.
	rows, _ := engine.Texts(ctx, conn, `
		SELECT DISTINCT function_name, function_type LIKE 'table%',
			if(function_type = 'table', array_to_string(list_filter(parameters[2:], lambda p: p <> 'gadwall_internal'), ' '), '')
		FROM duckdb_functions() WHERE function_type <> 'pragma' AND regexp_full_match(function_name, '[a-z]\w*')
			AND function_name NOT LIKE 'gadwall_secret%'`)
	return each.Map(rows, func(row []string) sqlFunction { return sqlFunction{row[0], row[1] == "true", strings.Fields(row[2])} })
}

// A relation is a table or a view.
type relation struct {
	database, schema, name string
	// visible says that the name alone finds it.
	visible bool
	// home is the user's search path, and create makes a temporary view again.
	home, create string
	isView       bool
	// readsPipe marks a view that cannot be bound without taking its rows from the user.
	readsPipe bool
}

func (r relation) qualified() string {
	return sqltext.Name(r.database) + "." + sqltext.Name(r.schema) + "." + sqltext.Name(r.name)
}

// within reports whether qualifiers, such as a database's name, lead to r.
func (r relation) within(qualifiers []string) bool {
	is := func(names ...string) bool { return slices.EqualFunc(qualifiers, names, strings.EqualFold) }
	return is() && r.visible || is(r.schema) || is(r.database) || is(r.database, r.schema)
}

// relations asks the user's own connection, which alone sees its temporary tables.
// That query is never cancelled midway, which would end an open transaction.
func (c *Catalog) relations() []relation {
	if c.relationList == nil {
		c.relationList = start(c, func() (found []relation) {
			rows, _ := engine.Texts(c.ctx, c.db.Conn, `
				SELECT database_name, schema_name, name, path = name, current_setting('search_path'),
					if(database_name = 'temp' AND kind = 'view', sql, ''), kind = 'view', if(kind = 'view', sql, '')
				FROM (`+engine.Relations+`)`)
			for _, row := range rows {
				found = append(found, relation{row[0], row[1], row[2], row[3] == "true", row[4], row[5], row[6] == "true", script.NamesPipe(row[7])})
			}
			return found
		})
	}
	return c.relationList.get(c)
}

// columns returns the columns of a source.
func (c *Catalog) columns(s source) []tablefunc.Column {
	r := relation{isView: true}
	if s.path != nil {
		known := c.relations()
		last := len(s.path) - 1
		i := slices.IndexFunc(known, func(r relation) bool { return strings.EqualFold(r.name, s.path[last]) && r.within(s.path[:last]) })
		// A view may read a pipe through another.
		if i < 0 || known[i].isView && slices.ContainsFunc(known, func(r relation) bool { return r.readsPipe }) {
			return nil
		}
		r, s.sql = known[i], known[i].qualified()
	} else if script.NamesPipe("FROM " + s.sql) {
		return nil
	}
	if c.columnLists[s.sql] == nil {
		if r.isView {
			c.columnLists[s.sql] = aside(c, func(ctx context.Context, conn *sql.Conn) []tablefunc.Column {
				_, _ = engine.Texts(ctx, conn, "SET search_path = "+sqltext.String(r.home)+";"+r.create) // if this matters, the next step fails
				return describe(ctx, conn, s.sql)
			})
		} else {
			c.columnLists[s.sql] = start(c, func() []tablefunc.Column { return describe(c.ctx, c.db.Conn, s.sql) })
		}
	}
	return c.columnLists[s.sql].get(c)
}

// describe binds a source and reads no row of it.
func describe(ctx context.Context, conn *sql.Conn, source string) (columns []tablefunc.Column) {
	rows, _ := engine.Texts(ctx, conn, "DESCRIBE FROM "+source)
	for _, row := range rows {
		kind, _ := tablefunc.ParseType(row[1]) // it serves only to offer a struct's fields
		columns = append(columns, tablefunc.Column{Name: row[0], Type: kind})
	}
	return columns
}
