package plugins

import (
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/host/job/internal/engine"
	"github.com/gadwall-db/gadwall/host/job/internal/flow"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/outline"
	"github.com/gadwall-db/gadwall/internal/sqllex"
)

// An sqlRead is a query of an SQL reader, whose database may be the writer's too.
type sqlRead struct {
	engine.Query
	db      *sqlDatabase
	options []string
	// ownSQL says that it is a querySql.
	ownSQL bool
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
				return nil, read.Place.Wrap(err)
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
			return false, err
		}
	}
	return read.db.identity.place == p.db.identity.place, nil
}

// order lets a query of the writer's own database see what preSql has done, as in Addax. Only the
// writer's connection can, and another might wait for its locks for ever.
func (p *sqlPart) order(f *flow.Flow, read *sqlRead) error {
	var tables []string
	if parsed, err := outline.Parse(read.SQL, p.db.Dialect); err == nil {
		tables = each.Map(parsed.Tables(), read.db.qualify)
	}
	var clash *sqlStatement
	for _, st := range p.before {
		changed, emptied := st.changes(p.db)
		if slices.ContainsFunc(changed, func(table []string) bool { return slices.Contains(tables, p.db.qualify(table)) }) {
			if emptied && !read.ownSQL { // Addax would read nothing, and so lose the table
				return nil
			}
			clash = &st
		}
	}
	switch {
	case len(p.preSQL) == 0:
	case len(p.parts) == 1 && read.db.identity == p.db.identity && slices.Equal(read.db.session, p.db.session):
		f.Query, read.follows = p.db.from(read.SQL, read.options...), true
	case clash != nil:
		return clash.Place.Errorf("changes a table that the reader reads, which sees that only in the writer's transaction: " +
			"give both ends one connection, with the same jdbcUrl, username and session")
	}
	return nil
}

// changes returns the tables whose rows a statement plainly changes, and whether it removes them all.
func (st sqlStatement) changes(db *sqlDatabase) (tables [][]string, emptied bool) {
	ts := db.Syntax.Code(st.SQL)
	if !ts.At(0).Is("insert", "replace", "update", "delete", "merge", "truncate") {
		return nil, false
	}
	rest := ts.From(1).Skip("low_priority", "ignore", "or", "replace", "into", "from", "table", "only")
	for more := true; more; rest = rest.From(1) {
		var name sqllex.Tokens
		name, rest = rest.Name()
		tables, more = append(tables, each.Map(name, sqllex.Token.Value)), rest.At(0).Is(",")
		emptied = ts[0].Is("truncate") || ts[0].Is("delete") && len(rest) == 0
	}
	return tables, emptied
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

func (d *sqlDatabase) qualify(name []string) string {
	name = append([]string{d.identity.schema}, name...)
	return strings.ToLower(strings.Join(name[max(len(name)-2, 0):], "."))
}
