package complete

import (
	"context"
	"database/sql"
	"strings"
	"sync"
	"time"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/shell/internal/engine"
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
	localNames   *lookup[localNames]
	remoteLists  map[string]*lookup[[]relation]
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
	c.functionList, c.localNames = nil, nil
	c.remoteLists, c.columnLists = map[string]*lookup[[]relation]{}, map[string]*lookup[[]tablefunc.Column]{}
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
