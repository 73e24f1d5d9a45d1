package target

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/internal/sqltext"
)

// A write is one transaction on a live or a hidden table: its drift, its rows and the state.
type write struct {
	*Table
	*drift
	name side.Name
	// hidden says that it is the table of a load, and endsLoad that such a table is no longer needed.
	hidden, endsLoad bool
	state            string

	// These are queries of the live columns as they are stored, and deletes of the key. Each may be "".
	inserts, updates, deletes string
	// all, with rest, takes the place of those, and of every row that the table has.
	all, rest string
	// adopted, if set, is what a table needs that was not ours. None of its values is kept.
	adopted *alteration

	// growth is by how many rows a live table grows. inserted counts those that inserts has given.
	growth, inserted int64
}

func (w *write) run(ctx context.Context) error {
	to := w.target
	var before, after []string
	a, castable := to.alteration(w.drift)
	var err error
	switch {
	case w.adopted != nil:
		a = *w.adopted
	case len(w.from.Columns) == 0:
		if before, err = to.recreate(ctx, w.name, w.to); err != nil {
			return err
		}
		a = alteration{}
	default:
		if a.emptied, err = w.prepare(ctx, a, castable); err != nil {
			return err
		}
	}
	if w.hidden && to.Kind != side.MySQL && to.Kind != side.SQLite {
		a.to.Key = nil // it gets its key when it is published
	}
	if to.Dialect.CommitsImplicitly {
		return w.runInMySQL(ctx, before, a)
	}
	if !a.isEmpty() {
		if before, after, err = to.product.alter(ctx, w.name, a); err != nil {
			return err
		}
	}
	return w.commitRows(ctx, w.name, w.record, before, after)
}

// prepare checks the table for an alteration, and reports whether all rows are to be written anew.
func (w *write) prepare(ctx context.Context, a alteration, castable bool) (anew bool, err error) {
	if w.all == "" && castable && a.isEmpty() {
		return false, nil
	}
	found, err := w.target.product.describe(ctx, w.name)
	if err != nil || found == nil { // which it is only while a load is explained
		return false, err
	}
	// Others are the columns that users have added, and those that the source has dropped.
	var others []string
	for _, f := range found.Columns {
		if i := slices.IndexFunc(a.added, func(c column) bool { return strings.EqualFold(c.Name, f.Name) }); i >= 0 {
			return false, fmt.Errorf("the source has a new column %q, and the copy has one of that name that no sync has made: rename or drop that one", a.added[i].Source)
		}
		if c := w.to.named(f.Name); !f.Generated && (c == nil || c.Dropped) {
			others = append(others, f.Name)
		}
	}
	if w.all == "" && castable {
		if ok, err := w.target.product.inPlace(ctx, w.name, a); ok || err != nil {
			return false, err
		}
	}
	if d, ok := w.target.product.(*duckDB); ok && len(others) > 0 {
		generated, err := d.generated(ctx, w.name)
		if err != nil {
			return false, err
		}
		others = each.Where(others, func(name string) bool { return !slices.Contains(generated, name) })
	}
	return true, w.gather(ctx, others)
}

func (w *write) layoutIn(r *record) **layout {
	if w.hidden {
		return &r.Hidden
	}
	return &r.Live
}

// gather stages every row that the table is to have, with its values of the other columns.
func (w *write) gather(ctx context.Context, others []string) (err error) {
	to, key := w.target, list(w.to.key())
	scan := to.scan(w.name, w.from)
	carried := func(c column) string { return c.carried(w.from) }
	if w.all == "" {
		kept := "FROM (SELECT " + selection(w.to.live(), carried) + " FROM " + scan + ")"
		for i, changed := range each.Where([]string{w.deletes, w.updates}, isSet) {
			kept += fmt.Sprintf(" ANTI JOIN (%s) changed_%d USING (%s)", changed, i, key)
		}
		w.all = each.Join(each.Where([]string{kept, w.updates, w.inserts}, isSet), " UNION ALL ", func(query string) string { return "(" + query + ")" })
	} else if len(others) == 0 {
		return nil // it does not read the table
	}
	staged, err := to.Engine.Stage(ctx, "whole", w.all)
	if w.all = "FROM " + staged; err != nil || len(others) == 0 || len(w.to.Key) == 0 {
		return err
	}
	kept, err := to.Engine.Stage(ctx, "kept", fmt.Sprintf("SELECT DISTINCT ON (%s) * FROM (SELECT %s, %s FROM %s)",
		key, selection(w.to.key(), carried), each.Join(others, ", ", sqltext.Name), scan))
	// New rows go by themselves, so that they get the columns' defaults.
	w.all, w.rest = fmt.Sprintf("%s JOIN %s USING (%s)", w.all, kept, key), fmt.Sprintf("%s ANTI JOIN %s USING (%s)", w.all, kept, key)
	return err
}

func isSet(query string) bool { return query != "" }

// commitRows writes the rows to a table, between statements of the target's own, and commits them with the state.
func (w *write) commitRows(ctx context.Context, name side.Name, next record, before, after []string) error {
	to, l := w.target, w.to.clone()
	next.Progress, *w.layoutIn(&next) = w.state, l
	if w.endsLoad && next.Hidden != nil {
		if next.Hidden, next.Spent = nil, to.Dialect.CommitsImplicitly; !next.Spent {
			before = append(before, to.drop(w.beside("load")))
		}
	}
	err := w.commit(ctx, &next, func() error {
		if w.all != "" && name == w.name {
			if err := to.empty(ctx, name); err != nil {
				return err
			}
		}
		if err := to.run(ctx, before...); err != nil {
			return err
		}
		if err := w.copyRows(ctx, name, l); err != nil {
			return err
		}
		for _, statement := range after {
			if err := to.run(ctx, statement); err != nil {
				return fmt.Errorf("%s does not suit the copy's new columns, so change or drop that: %w", prose.Shorten(strings.Join(strings.Fields(statement), " "), 80), err)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return w.settle(ctx)
}

func (w *write) copyRows(ctx context.Context, name side.Name, l *layout) (err error) {
	to := w.target
	if w.all != "" {
		l.Rows = 0
		for _, rows := range []string{w.all, w.rest} {
			n, err := to.copy(ctx, name, *l, insertMode, rows)
			if l.Rows += n; err != nil {
				return err
			}
		}
		w.inserted = l.Rows - w.from.Rows
		return nil
	}
	// Deletes go first, since they may free a value of a user's unique index.
	if _, err := to.copy(ctx, name, *l, deleteMode, w.deletes); err != nil {
		return err
	}
	if _, err := to.copy(ctx, name, *l, updateMode, w.updates); err != nil {
		return err
	}
	w.inserted, err = to.copy(ctx, name, *l, insertMode, w.inserts)
	if l.Rows += w.growth; w.hidden {
		l.Rows += w.inserted
	}
	return err
}
