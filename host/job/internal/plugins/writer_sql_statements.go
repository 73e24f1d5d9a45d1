package plugins

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/host/job/internal/engine"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/outline"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/internal/redact"
)

// An sqlStatement is one of a writer's ddl, preSql or postSql.
type sqlStatement struct {
	engine.Statement
	outline *outline.Statement
	// commits says that it cannot be part of a transaction.
	commits bool
}

// mayDefine reports whether the statement may change which columns a table's name stands for.
func (st sqlStatement) mayDefine() bool {
	return st.MayDefine() && (!st.outline.Begins("set") || st.outline.Mentions("search_path", "schema", "role"))
}

// statements splits queries, and leaves out what would end the job's transaction.
func (d *sqlDatabase) statements(e *Env, queries []engine.Query) (kept []sqlStatement, err error) {
	if err := d.check(queries...); err != nil {
		return nil, err
	}
	for _, q := range queries {
		for _, st := range engine.SplitWhole(d.Dialect, q) {
			switch parsed, err := outline.Parse(st.SQL, d.Dialect); {
			case err != nil:
				return nil, st.Place.Wrap(err)
			case !parsed.EndsTransaction():
				kept = append(kept, sqlStatement{st, parsed, parsed.NeedsAutocommit()})
			case parsed.Begins("begin", "start", "commit", "end"):
				e.DB.Warn(st.Place.Errorf("%s is left out: the whole job is one transaction", st.SQL))
			default:
				return nil, st.Place.Errorf("cannot end the transaction, because the whole job is one")
			}
		}
	}
	return kept, nil
}

// run runs statements in the transaction. Around one that cannot be in any, it commits and begins anew.
func (p *sqlPart) run(statements []sqlStatement) error {
	for _, st := range statements {
		var options []string
		if st.commits {
			// Committing apart from the statement leaves no doubt about which of the two has failed.
			if options = []string{"autocommit = true"}; !p.DB.Rehearsal {
				if err := p.db.join(p.Env, options...); err != nil {
					return st.Place.Wrap(err)
				}
			}
			p.keep()
		}
		if err := p.DB.Change(p.db.from(st.SQL, options...)); err != nil {
			return st.Place.Wrap(err)
		}
		p.uncommitted = append(p.uncommitted, prose.Shorten(strings.Join(strings.Fields(redact.Text(st.SQL)), " "), 80))
		if st.commits {
			p.keep()
		}
	}
	return nil
}

// keep notes that the work so far is committed.
func (p *sqlPart) keep() {
	for _, done := range p.uncommitted {
		if len(p.parts) > 1 {
			done += " (" + p.db.place.Path[strings.LastIndexByte(p.db.place.Path, '.')+1:] + ")"
		}
		p.committed = append(p.committed, done)
	}
	p.uncommitted = nil
}

// reversible reports whether a failure before postSql would leave everything as it was.
func (w *sqlWriting) reversible() bool {
	p := w.parts[0]
	return len(w.parts) == 1 && !slices.ContainsFunc(p.before, func(st sqlStatement) bool { return st.commits }) && len(p.permanent()) == 0
}

// permanent returns the tables that have no transactions.
func (p *sqlPart) permanent() []*sqlTable {
	return each.Where(p.tables, func(t *sqlTable) bool { return t.target != nil && t.target.Permanent })
}

// failed rolls back, and says what stays all the same.
func (w *sqlWriting) failed() error {
	if w.DB.Rehearsal {
		return nil
	}
	stays := []error{w.DB.Rollback()}
	if len(w.committed) > 0 {
		stays = append(stays, errors.New("the job could not be one transaction, and this much of it is committed:"+lines(w.committed)))
	}
	for _, p := range w.parts {
		if tables := p.permanent(); len(tables) > 0 && len(p.uncommitted) > 0 {
			stays = append(stays, fmt.Errorf("%s has no transactions, so it keeps whatever had reached it of:%s",
				each.Join(tables, ", ", func(t *sqlTable) string { return t.name.SQL }), lines(p.uncommitted)))
		}
	}
	return errors.Join(stays...)
}

func lines(all []string) string {
	const most = 20
	if len(all) > most {
		all = slices.Concat(all[:most/2], []string{fmt.Sprintf("and the next %d", len(all)-most)}, all[len(all)-most/2:])
	}
	return "\n  " + strings.Join(all, "\n  ")
}

// inspect lends look a session of the database. Once the job's transaction has begun, it is that one's.
func (d *sqlDatabase) inspect(e *Env, look func(context.Context, *rdbms.Session) error, more ...string) error {
	return e.DB.Inspect(slices.Concat(d.arguments(), more), look)
}

// join begins the database's part of the job's transaction.
func (d *sqlDatabase) join(e *Env, more ...string) error {
	return d.inspect(e, func(context.Context, *rdbms.Session) error { return nil }, more...)
}
