package tablefunc

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/duckdb/duckdb-go/v2/mapping"

	"github.com/gadwall-db/gadwall/internal/redact"
	"github.com/gadwall-db/gadwall/tablefunc/internal/capi"
)

// A session is a statement with the connection that runs it, for calls that DuckDB does not make.
type session struct {
	db        *database
	statement *statement
	caller    capi.Caller
}

func (c *conn) session(s *statement) session {
	return session{c.connector.db, s, capi.CallerOf(c.inside.Handle)}
}

// call runs a function's Go code. Its failure is not yet the statement's.
func (in session) call(spec *Spec, do func(*call) error) error {
	c := site{db: in.db, spec: spec, caller: in.caller}.beginIn(in.statement)
	defer c.stop(nil)
	return c.protect(func() error {
		if err := c.checkExternal(); err != nil {
			return err
		}
		return do(c)
	})
}

// aside lends another connection to the database, outside the statement's transaction.
func (in session) aside(use func(mapping.Connection) error) error {
	if in.db.host != nil {
		return in.db.host.Connect(use)
	}
	connector := in.statement.connector
	if connector == nil || connector.inner == nil {
		return errNotOpened
	}
	other, err := connector.Connect(in.statement.ctx)
	if err != nil {
		return err
	}
	return errors.Join(use(other.(*conn).inside.Handle), other.Close())
}

func (in session) askAside(query string) (texts []string, err error) {
	err = in.aside(func(conn mapping.Connection) (err error) {
		texts, err = ask(conn, query)
		return err
	})
	return texts, err
}

var errNotOpened = errors.New("this needs a database that Gadwall opened")

// textArgs checks arguments that are given as text.
func (s *Spec) textArgs(texts map[string]string) (*Args, error) {
	given := capi.Args{}
	defer given.Destroy()
	for name, text := range texts {
		given[name] = mapping.CreateVarchar(text)
	}
	return s.bindArgs(given)
}

// catalogFor returns the catalog that serves a URL, or nil.
func (db *database) catalogFor(url string) (best *Catalog) {
	url, longest := strings.ToLower(strings.TrimSpace(url)), 0
	for _, c := range db.catalogs() {
		for _, scheme := range c.Schemes {
			if strings.HasPrefix(url, scheme) && len(scheme) > longest {
				best, longest = c, len(scheme)
			}
		}
	}
	return best
}

func (db *database) catalogs() (all []*Catalog) {
	for _, f := range db.functions.Range {
		if c, ok := f.(*Catalog); ok {
			all = append(all, c)
		}
	}
	return all
}

// catalogOf is catalogFor where there must be one.
func (db *database) catalogOf(what, url string) (*Catalog, error) {
	if c := db.catalogFor(url); c != nil {
		return c, nil
	}
	var schemes []string
	for _, c := range db.catalogs() {
		schemes = append(schemes, c.Schemes...)
	}
	slices.Sort(schemes)
	return nil, fmt.Errorf("the tables of %s cannot be listed or named, since its URL begins with none of %s", redact.Text(what), strings.Join(schemes, ", "))
}

// A remoteDB is a database that is attached, or that a connection names.
type remoteDB struct {
	Remote
	catalog  *Catalog
	name     string
	url      string
	readOnly bool
	inMain   bool                      // DuckDB has its default schema as main
	listed   atomic.Pointer[directory] // last; may be nil
}

func (r *remoteDB) secrets() []string { return slices.Concat(redact.Secrets(r.url), r.Options.secrets) }

// call runs a callback of the catalog.
func (r *remoteDB) call(in session, do func(context.Context) error) error {
	return in.call(&r.catalog.Spec, func(c *call) error {
		c.secrets = r.secrets()
		return do(c.ctx)
	})
}

// list asks the server for its tables.
func (r *remoteDB) list(in session) (d *directory, err error) {
	err = r.call(in, func(ctx context.Context) error {
		listed, err := r.catalog.List(ctx, r.Remote)
		if err == nil {
			d = newDirectory(r.name, *listed, r.inMain)
			r.listed.Store(d)
		}
		return err
	})
	return d, err
}

// bind plans the reading of a table. DuckDB's own bind then finds the plan made, or the
// error. If the server is known to be out of reach, as down says, it is not asked.
func (r *remoteDB) bind(in session, table TableName, down error) (plan *Plan, err error) {
	read := r.catalog.Read(r.Remote, table)
	t := declared[*Table](in.db, read.Name)
	if t == nil || len(read.Args) > len(t.Params) {
		return nil, fmt.Errorf("catalog %s: the database has no table function %s with %d arguments", r.catalog.Name, read.Name, len(read.Args))
	}
	texts := map[string]string{}
	maps.Copy(texts, read.Named)
	for i, text := range read.Args {
		texts[t.Params[i].Name] = text
	}
	err = in.call(&t.Spec, func(c *call) error {
		args, err := t.textArgs(texts)
		if err != nil {
			return err
		}
		if c.secrets, err = args.secrets, down; err == nil {
			plan, err = t.planFor(c, args)
		}
		if err != nil {
			c.statement.plans.Store(t.planKey(args), err)
		}
		return err
	})
	return plan, err
}

// readable returns the server's name for a table. The name is first tried as it is written,
// which asks the server nothing more than reading it does.
func (r *remoteDB) readable(in session, want TableName) (TableName, error) {
	known := r.listed.Load()
	if known != nil && foldName(want.Schema) == mainSchema && known.schemas.find(want.Schema) == nil {
		want.Schema = ""
	}
	_, refusal := r.bind(in, want, nil)
	if !errors.Is(refusal, ErrNoTable) {
		return want, refusal
	}
	if known != nil {
		if found, err := known.find(want); err == nil {
			if _, err = r.bind(in, found, nil); !errors.Is(err, ErrNoTable) {
				return found, err
			}
		}
	}
	fresh, err := r.list(in)
	if err != nil || !fresh.covers(want.Schema) {
		return want, refusal
	}
	found, err := fresh.find(want)
	if err == nil {
		_, err = r.bind(in, found, nil)
	}
	return found, err
}
