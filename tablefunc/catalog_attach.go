package tablefunc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/duckdb/duckdb-go/v2/mapping"

	"github.com/gadwall-db/gadwall/internal/connections"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/redact"
	"github.com/gadwall-db/gadwall/internal/sqltext"
)

// An attachment is a catalog of DuckDB with a view of each table of a remoteDB.
//
// DuckDB has it read-only, and so refuses whatever would make something there that passed for
// the server's. Only a file can be attached so. The views are written to one, which is deleted
// once it is open, and when the server's tables have changed another takes its place.
type attachment struct {
	remoteDB
	shown string
	views atomic.Pointer[views]
	pools sync.Map // has, as keys, each idleCloser that a call has used for it
}

type views struct {
	*directory
	// folder is the last part of the path of their file's folder, by which the catalog is told from
	// another that has taken its name.
	folder string
	// columns is those of all tables as text, if a statement has had DuckDB bind the views.
	columns string
}

// attachments are those of one database.
type attachments struct {
	// changing is held while DuckDB's catalogs are attached or detached.
	changing sync.Mutex
	// pinned is read-locked by each open transaction. DuckDB aborts one that meets two catalogs
	// under one name, so views are replaced only while there is none.
	pinned sync.RWMutex

	byName    atomic.Pointer[map[string]*attachment] // in lower case
	byAddress sync.Map
	made      atomic.Int64
}

func (all *attachments) current() map[string]*attachment {
	if found := all.byName.Load(); found != nil {
		return *found
	}
	return nil
}

func (all *attachments) named(name string) *attachment { return all.current()[foldName(name)] }

// holdCatalogs keeps others from attaching and detaching until release is called. Both forget the
// attachments that DuckDB no longer has.
func (in session) holdCatalogs() (release func()) {
	in.db.attachments.changing.Lock()
	in.prune()
	return func() {
		defer in.db.attachments.changing.Unlock()
		in.prune()
	}
}

func (in session) prune() {
	all := &in.db.attachments
	if len(all.current()) == 0 {
		return
	}
	paths, err := in.askAside("SELECT path FROM system.main.duckdb_databases()")
	if err != nil {
		return // the database is closing, or is lost
	}
	kept := maps.Clone(all.current())
	for name, a := range kept {
		if !slices.ContainsFunc(paths, func(path string) bool { return filepath.Base(filepath.Dir(path)) == a.views.Load().folder }) {
			delete(kept, name)
			all.forget(a)
		}
	}
	all.byName.Store(&kept)
}

// forget lets go of an attachment's server, where an idle connection may stand in the way of DROP DATABASE.
func (all *attachments) forget(a *attachment) {
	all.byAddress.Delete(a.Address)
	for pool := range a.pools.Range {
		pool.(idleCloser).CloseIdle()
	}
}

// An attaching is what ATTACH asks for.
type attaching struct {
	catalog *Catalog // nil if the URL says
	// target is a URL or an @name.
	target, name       string
	options            map[string]string
	replaces, ifAbsent bool
}

var accessModes = []Param{{Name: "read_only", Type: Boolean}, {Name: "read_write", Type: Boolean}}

// attach returns nil if ifAbsent has found the name taken.
func (in session) attach(want attaching) (*attachment, error) {
	if free, err := in.isFree(want); !free {
		return nil, err
	}
	a, err := in.newAttachment(want)
	if err != nil {
		return nil, err
	}
	all := &in.db.attachments
	all.byAddress.Store(a.Address, a)
	defer func() {
		if a.views.Load() == nil {
			all.forget(a)
		}
	}()
	listed, err := a.list(in)
	if err != nil {
		return nil, err
	}
	defer in.holdCatalogs()() // only now, so that a slow server holds up nobody else
	if free, err := in.isFree(want); !free {
		return nil, err
	}
	if err := a.publish(in, views{directory: listed}, want.replaces); err != nil {
		return nil, err
	}
	byName := map[string]*attachment{}
	maps.Copy(byName, all.current())
	if old := all.named(a.name); old != nil {
		all.forget(old)
	}
	byName[foldName(a.name)] = a
	all.byName.Store(&byName)
	return a, nil
}

func (in session) isFree(want attaching) (bool, error) {
	catalogs, err := in.askAside("SELECT database_name FROM system.main.duckdb_databases()")
	switch {
	case err != nil || want.replaces || !slices.Contains(each.Map(catalogs, foldName), foldName(want.name)):
		return err == nil, err
	case want.ifAbsent:
		return false, nil
	}
	return false, fmt.Errorf("a database named %q already exists: DETACH it, or choose another name", want.name)
}

func (in session) newAttachment(want attaching) (*attachment, error) {
	a := &attachment{shown: redact.Text(want.target)}
	// No connection's name has a #. The number keeps an old view from reading a later database.
	a.Address = fmt.Sprintf("@%s#%d", want.name, in.db.attachments.made.Add(1))
	a.name, a.catalog, a.inMain = want.name, want.catalog, want.catalog != nil
	err := in.call(&Spec{Name: "ATTACH"}, func(c *call) error {
		resolved, err := Resolve(c.ctx, want.target)
		if a.url = resolved.URL; err == nil && a.catalog == nil {
			a.catalog, err = in.db.catalogOf(want.target, a.url)
		}
		if err != nil {
			return err
		}
		spec := Spec{Named: slices.Concat(a.catalog.Named, accessModes)}
		if a.Options, err = spec.textArgs(want.options); err != nil {
			return err
		}
		a.readOnly = a.Options.Bool("read_only") || a.Options.Has("read_write") && !a.Options.Bool("read_write")
		for _, mode := range accessModes {
			delete(a.Options.given, mode.Name)
		}
		return nil
	})
	return a, err
}

// publish gives DuckDB the views. The caller holds the catalogs.
func (a *attachment) publish(in session, v views, replaces bool) error {
	folder, err := os.MkdirTemp("", "gadwall-views-")
	if err != nil {
		return fmt.Errorf("an attached catalog needs a temporary file, so set TMPDIR to a folder that can be written: %w", err)
	}
	defer os.RemoveAll(folder)
	v.folder = filepath.Base(folder)
	file, draft := sqltext.String(filepath.Join(folder, a.catalog.Name)), sqltext.Name(v.folder)
	return in.aside(func(conn mapping.Connection) error {
		run := func(statement string) error {
			_, err := ask(conn, statement)
			return err
		}
		options, attach := "READ_WRITE, BLOCK_SIZE 16384", "ATTACH "
		if defersViews() {
			options += ", HIDDEN true, RECOVERY_MODE no_wal_writes, STORAGE_VERSION 'latest'"
		}
		if replaces {
			attach += "OR REPLACE "
		}
		if err := run(fmt.Sprintf("ATTACH %s AS %s (%s)", file, draft, options)); err != nil {
			return err
		}
		if err := errors.Join(a.writeViews(in, v.directory, draft, run), run("DETACH "+draft)); err != nil {
			return err
		}
		if replaces && in.db.attachments.named(a.name) == nil { // DuckDB puts no read-only catalog in the place of another kind
			if err := run("DETACH DATABASE IF EXISTS " + sqltext.Name(a.name)); err != nil {
				return err
			}
		}
		if err := run(fmt.Sprintf("%s%s AS %s (READ_ONLY)", attach, file, sqltext.Name(a.name))); err != nil {
			return err
		}
		a.views.Store(&v)
		return nil
	})
}

// defersViews reports whether DuckDB can make a view without binding it. One that has loaded an
// extension may be too old.
func defersViews() bool { return !strings.HasPrefix(mapping.LibraryVersion(), "v1.") }

func (a *attachment) writeViews(in session, d *directory, draft string, run func(string) error) error {
	for _, schema := range d.schemas.local {
		if err := run(fmt.Sprintf("CREATE SCHEMA IF NOT EXISTS %s.%s", draft, sqltext.Name(schema))); err != nil {
			return err
		}
	}
	options := ""
	if defersViews() {
		options = "WITH (DEFER_BINDING)"
	}
	for _, table := range d.Tables {
		view := d.view(table)
		err := run(fmt.Sprintf("CREATE VIEW %s.%s.%s %s AS %s", draft, sqltext.Name(view.Schema), sqltext.Name(view.Name), options, a.catalog.Read(a.Remote, table).query()))
		if err = cmp.Or(in.statement.ctx.Err(), err); err != nil && (defersViews() || in.statement.ctx.Err() != nil) {
			return err
		}
		if err != nil {
			a.warn(in, "left out %s: %v", d.spell(table.Schema, table.Name), err)
		}
	}
	return nil
}

func (a *attachment) warn(in session, format string, args ...any) {
	_ = a.call(in, func(ctx context.Context) error { // fails only where servers are out of reach
		message, _, _ := strings.Cut(fmt.Sprintf(format, args...), "\n\nLINE ")
		Warn(ctx, "%s", strings.Join(strings.Fields(message), " "))
		return nil
	})
}

// show brings the views up to date, and reports whether they were not.
func (a *attachment) show(in session, v views) (changed bool, err error) {
	if old := a.views.Load(); v.same(old.directory) && (v.columns == "" || v.columns == old.columns) {
		return false, nil
	}
	defer in.holdCatalogs()()
	if in.db.attachments.named(a.name) != a {
		return false, nil
	}
	if !in.db.attachments.pinned.TryLock() {
		if old := a.views.Load(); v.same(old.directory) && old.columns == "" { // no change is known
			return false, nil
		}
		return false, errPinned
	}
	defer in.db.attachments.pinned.Unlock()
	return true, a.publish(in, v, true)
}

var errPinned = errors.New("they have changed, and the list cannot follow while a transaction is open")

// metTwoCatalogs reports whether a statement has failed because views were replaced while it ran.
func metTwoCatalogs(err error) bool {
	return err != nil && strings.Contains(err.Error(), "was already used by a different database in this transaction")
}

var readOnlyCatalog = regexp.MustCompile(`Cannot execute .* on database "(.*)" which is attached in read-only mode!?`)

// withCure rewords DuckDB's refusal to write to an attachment.
func (db *database) withCure(message string) string {
	found := readOnlyCatalog.FindStringSubmatch(message)
	if found == nil || db.attachments.named(found[1]) == nil {
		return message
	}
	return strings.Replace(message, found[0], fmt.Sprintf("the catalog %q stands for another database, and this statement cannot be sent there: "+
		"to keep something in DuckDB, name one of its own catalogs, or make it TEMP", found[1]), 1)
}

// An AttachedTable is a table, and the schema and name that its view has.
type AttachedTable struct{ Table, View TableName }

// Attach does from within a scan what ATTACH does, also in an extension. url may be anything
// that the catalog's callbacks understand, and options may have read_only. The views of the default
// schema are in main, since an extension has no other way to find a table by two names.
func (c *Catalog) Attach(ctx context.Context, url, name string, options map[string]string) ([]AttachedTable, error) {
	// Once the scan has closed, an extension's database may be gone.
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	scan := callOf(ctx)
	scan.statement.irreversible.Store(true)
	a, err := session{scan.db, scan.statement, scan.caller}.attach(attaching{catalog: c, target: url, name: name, options: options})
	if failed, ok := errors.AsType[*callError](err); ok {
		return nil, failed.err // the scan gives its own name
	}
	if err != nil {
		return nil, err
	}
	v := a.views.Load()
	return each.Map(v.Tables, func(t TableName) AttachedTable { return AttachedTable{t, v.view(t)} }), nil
}

// attachedAt resolves the Address of an attachment.
func (c *call) attachedAt(address string) (Resolved, error) {
	found, ok := c.db.attachments.byAddress.Load(address)
	if !ok {
		name, _ := connections.Cut(address[:strings.LastIndex(address, "#")])
		// A statement that was prepared earlier may find another under that name.
		return Resolved{}, Rebind(fmt.Errorf("the database that was attached as %s has been detached", name))
	}
	a := found.(*attachment)
	c.hide(a.secrets()...)
	c.attachment.Store(a)
	return Resolved{URL: a.url, Name: a.name, Options: a.Options, Stored: c.isStored()}, nil
}

var attachedAddress = regexp.MustCompile(`(?s)^@.*#\d+$`)
