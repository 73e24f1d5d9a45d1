package target

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gadwall-db/gadwall/host/internal/side"
)

// runInMySQL is run where DDL cannot share the rows' transaction. making makes a new hidden table.
func (w *write) runInMySQL(ctx context.Context, making []string, a alteration) error {
	to, m := w.target, w.target.product.(*mysql)
	if err := to.define(ctx, making...); err != nil {
		return err
	}
	switch {
	case a.isEmpty():
	case w.adopted != nil && !a.rebuilds(): // the next run would adopt these columns too
		statements, _, err := m.alter(ctx, w.name, a)
		if err == nil {
			err = to.define(ctx, statements...)
		}
		if err != nil {
			return err
		}
	case a.emptied && a.rebuilds():
		return w.runBeside(ctx, m, a)
	default:
		// The old rows, in wider columns, go with the old state.
		next, l := w.record, w.from.clone()
		for _, c := range slices.Concat(a.added, a.retyped) {
			if c.Unsettled = true; l.named(c.Name) != nil {
				*l.named(c.Name) = c
			} else {
				c.Dropped = !to.options.Documents // so that the next run knows that old rows may lack its values
				l.Columns = append(l.Columns, c)
			}
		}
		*w.layoutIn(&next) = l
		if err := w.commit(ctx, &next, nil); err != nil {
			return err
		}
		if err := w.settle(ctx); err != nil {
			return err
		}
		w.from = **w.layoutIn(&w.record)
	}
	return w.commitRows(ctx, w.name, w.record, nil, nil)
}

// runBeside writes all rows to an altered twin of the table, which then takes its name. Views and grants go by that.
func (w *write) runBeside(ctx context.Context, m *mysql, a alteration) error {
	to, twin := w.target, w.beside("next")
	schema := to.SchemaOf(w.name)
	bound, err := m.ask(ctx, `SELECT 'trigger', trigger_name FROM information_schema.triggers WHERE event_object_schema = ? AND event_object_table = ?
		UNION ALL SELECT 'foreign key', constraint_name FROM information_schema.referential_constraints
		WHERE constraint_schema = ? AND table_name = ? OR unique_constraint_schema = ? AND referenced_table_name = ?`,
		schema, w.name.Table, schema, w.name.Table, schema, w.name.Table)
	if err != nil {
		return err
	} else if len(bound) > 0 {
		return fmt.Errorf("the copy must be made anew for its new types or key, and would lose the %s %q: drop that, and make it again after this run", bound[0][0], bound[0][1])
	}
	altering, _, err := m.alterLike(ctx, twin, w.name, a)
	if err != nil {
		return err
	}
	if err := to.discard(ctx, twin); err != nil {
		return err
	}
	if err := to.define(ctx, append([]string{"CREATE TABLE " + to.SQL(twin) + " LIKE " + to.SQL(w.name)}, altering...)...); err != nil {
		return err
	}
	next := w.record
	next.Swap, next.SwapsHidden = twin.Table, w.hidden
	return w.commitRows(ctx, twin, next, nil, nil)
}

// settle runs the DDL that the state has announced, and then takes the announcement back.
func (t *Table) settle(ctx context.Context) error {
	to, next := t.target, t.record
	m, ok := to.product.(*mysql)
	if !ok {
		return nil
	}
	pending := t.Swap != "" || t.Spent
	if next.Spent = false; t.Spent {
		if err := to.discard(ctx, t.beside("load")); err != nil {
			return err
		}
	}
	if t.Swap != "" {
		name := t.name
		if t.SwapsHidden {
			name = t.beside("load")
		}
		if err := t.swap(ctx, m, name); err != nil {
			return err
		}
		next.Swap, next.SwapsHidden = "", false
	}
	for name, l := range map[side.Name]**layout{t.name: &next.Live, t.beside("load"): &next.Hidden} {
		if *l == nil || !slices.ContainsFunc((*l).Columns, func(c column) bool { return c.Unsettled }) {
			continue
		}
		*l, pending = (*l).clone(), true
		if err := m.settleColumns(ctx, name, *l); err != nil {
			return err
		}
	}
	if !pending {
		return nil
	}
	return t.commit(ctx, &next, nil)
}

func (m *mysql) settleColumns(ctx context.Context, name side.Name, l *layout) error {
	found, err := m.describe(ctx, name)
	if err != nil {
		return err
	}
	a := alteration{to: *l}
	for i := range l.Columns {
		c := &l.Columns[i]
		if !c.Unsettled {
			continue
		} else if c.Unsettled = false; found != nil && matching(found.Columns, c.Name) != nil {
			a.retyped = append(a.retyped, *c)
		} else {
			a.added = append(a.added, *c)
		}
	}
	statements, _, err := m.alter(ctx, name, a)
	if err != nil || found == nil {
		return err
	}
	return m.Target.define(ctx, statements...)
}

// swap gives the announced table a name, in one step for readers, unless that has been done.
func (t *Table) swap(ctx context.Context, m *mysql, name side.Name) error {
	fresh, old := side.Name{Schema: name.Schema, Table: t.Swap}, t.beside("old")
	waiting, err := m.describe(ctx, fresh)
	if err != nil {
		return err
	}
	taken, err := m.describe(ctx, name)
	if err != nil {
		return err
	}
	rename := fmt.Sprintf("%s TO %s", m.SQL(fresh), m.SQL(name))
	switch {
	case waiting == nil && !m.explains():
		return m.discard(ctx, old)
	case taken == nil:
		return m.Target.define(ctx, "RENAME TABLE "+rename)
	case fresh == t.beside("load"): // which takes only a free name
		return errors.New("another table has taken the name that its first load was about to get: rename or drop that one")
	}
	return m.Target.define(ctx, fmt.Sprintf("RENAME TABLE %s TO %s, %s", m.SQL(name), m.SQL(old), rename), m.drop(old))
}
