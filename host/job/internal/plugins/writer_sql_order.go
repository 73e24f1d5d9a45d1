package plugins

import (
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/host/job/internal/engine"
	"github.com/gadwall-db/gadwall/host/job/internal/flow"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/outline"
)

// An sqlRead is a query that sql_query runs.
type sqlRead struct {
	tableQuery
	db      *sqlDatabase
	options []string
	// follows says that it runs in the writer's transaction, after preSql.
	follows bool
}

func (e *Env) follows(f *flow.Flow) bool { return e.reads[f] != nil && e.reads[f].follows }

// readsAhead returns the test for the flows that are read before the target is touched. All are
// where a failure could not be taken back, so that a bad source empties no table.
func (w *sqlWriting) readsAhead() (func(*flow.Flow) bool, error) {
	ahead := map[*flow.Flow]bool{}
	for _, p := range w.parts {
		if len(w.preSQL) == 0 && len(p.tables) == 1 || p.db.missing() {
			continue
		}
		for f, read := range w.reads {
			shared, err := p.shares(read)
			if err == nil && shared {
				ahead[f], err = true, p.order(f, read)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	all := !w.reversible()
	return func(f *flow.Flow) bool { return (all || ahead[f]) && !w.follows(f) }, nil
}

// shares reports whether a query runs where it could see the part's tables.
func (p *sqlPart) shares(read *sqlRead) (bool, error) {
	if read.db.Product != p.db.Product {
		return false, nil
	}
	for _, db := range []*sqlDatabase{read.db, p.db} {
		if err := db.identify(p.Env); err != nil {
			return false, db.place.Wrap(err)
		}
	}
	return read.db.identity.place == p.db.identity.place, nil
}

// order lets a query of the writer's own database see what preSql has done, as in Addax. Only the
// writer's connection can, and another might wait for its locks for ever.
func (p *sqlPart) order(f *flow.Flow, read *sqlRead) error {
	preSQL := each.Map(p.before, func(st sqlStatement) engine.Statement { return st.Statement })
	targets := each.Map(p.tables, func(t *sqlTable) string { return p.db.qualify(p.db.nameOf(t.name)) })
	after := aftermathOf(p.db.Dialect, preSQL, targets, p.db.qualify)
	if first, err := after.goesFirst(read.tableQuery, read.db.qualify); first || err != nil || len(p.preSQL) == 0 {
		return err
	}
	if len(p.parts) == 1 && read.db.identity == p.db.identity && slices.Equal(read.db.session, p.db.session) {
		return p.follow(f, read, after)
	}
	if st, clash := firstIn(after.changed, after.tablesOf(read.SQL, read.db.qualify)); clash {
		return st.Place.Errorf("changes a table that the reader reads, which sees that only in the writer's transaction: " +
			"give both ends one connection, with the same jdbcUrl, username and session")
	}
	return nil
}

// follow moves a query into the writer's transaction, unless it is safer read ahead and gives the same.
func (p *sqlPart) follow(f *flow.Flow, read *sqlRead, after aftermath) error {
	if p.db.Writer.CommitsDDL && !p.reversible() && len(after.emptied) > 0 { // so watching would tell too late
		behind, known, err := read.behindViews(p.Env, after)
		if err != nil {
			return read.Place.Wrap(err)
		} else if st, emptied := firstIn(after.emptied, behind); emptied {
			return st.Place.Errorf("empties a table that the reader reads through a view, so its old rows would be lost: %s", readACopy)
		}
		_, changed := firstIn(after.changed, append(behind, after.tablesOf(read.SQL, read.db.qualify)...))
		if known && !changed && after.clears != nil && !read.ownSQL {
			return nil
		}
	}
	err := after.watch(p.Env, read.tableQuery, read.db.qualify, read.probe(f))
	f.Query, read.follows = p.db.from(read.SQL, read.options...), true
	return err
}

func (read *sqlRead) probe(f *flow.Flow) probe {
	d := *read.db
	p := probe{views: d.from(d.Job.Views), query: f.Query}
	if d.Job.Functions != "" {
		p.functions = d.from(d.Job.Functions)
		d.session = slices.Concat(d.session, d.Job.ReadOnly)
		p.readOnly = d.from(read.SQL, read.options...)
	}
	return p
}

// behindViews returns the tables that a query reaches through views, and whether its user may see them all.
func (read *sqlRead) behindViews(e *Env, after aftermath) (tables []string, known bool, err error) {
	views, err := e.DB.LookUp(read.db.from("SELECT table_schema, table_name, view_definition FROM information_schema.views WHERE table_schema <> 'sys'"))
	definitions := map[string]string{}
	for _, view := range views {
		definitions[read.db.qualify(view[:2])] = view[2]
	}
	known = true
	for names := after.tablesOf(read.SQL, read.db.qualify); len(names) > 0; names = names[1:] {
		if definition, isView := definitions[names[0]]; isView {
			delete(definitions, names[0])
			within := after.tablesOf(definition, read.db.qualify)
			tables, names, known = append(tables, within...), append(names, within...), known && definition != ""
		}
	}
	return tables, known, err
}

// An identity says which data a connection reaches, however its URL is spelt.
type identity struct{ place, schema, user string }

func (d *sqlDatabase) identify(e *Env) error {
	if d.identity != (identity{}) {
		return nil
	}
	rows, err := e.DB.LookUp(d.from(d.Job.Identity))
	if err == nil {
		d.identity = identity{rows[0][0], rows[0][1], rows[0][2]}
	}
	return err
}

func (d *sqlDatabase) qualify(name outline.Name) string {
	name = append(outline.Name{d.identity.schema}, name...)
	return strings.ToLower(strings.Join(name[max(len(name)-2, 0):], "."))
}
