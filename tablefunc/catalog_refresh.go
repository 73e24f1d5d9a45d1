package tablefunc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc/internal/intent"
)

// prepareViews brings those views up to date that would mislead the statement: all that it lists,
// and any that it spells in another letter case, since the server may since have gained a table
// that is spelt so. A table without a view is found by the replacement scan.
func (l lookup) prepareViews(listing intent.Listing) error {
	var stale []*attachment
	for _, a := range l.db.attachments.current() {
		inUse := slices.ContainsFunc(l.path, func(entry pathEntry) bool { return foldName(entry.catalog) == foldName(a.name) })
		if listing >= intent.AllTables || listing == intent.CurrentTables && inUse {
			stale = append(stale, a)
		}
	}
	misspelt := each.Where(l.namedViews(), namedView.misspelt)
	if _, err := l.refresh(append(stale, each.Map(misspelt, namedView.attachment)...), listing); err != nil {
		return err
	}
	for _, v := range misspelt {
		shown, ok := v.of.views.Load().viewed(v.written)
		if meant, err := v.of.listed.Load().find(v.written); ok && meant != shown && !errors.Is(err, ErrNoTable) {
			return fmt.Errorf("%s has a new table that DuckDB would take for %s while a transaction is open: end it first", v.of.name, sqltext.Name(shown.Name))
		}
	}
	return nil
}

// A namedView is a view of an attachment, with the name that a statement has for it.
type namedView struct {
	of             *attachment
	table, written TableName
}

func (v namedView) attachment() *attachment { return v.of }

func (v namedView) misspelt() bool {
	return v.table != TableName{cmp.Or(v.written.Schema, v.table.Schema), v.written.Name}
}

func (l lookup) namedViews() (found []namedView) {
	for name := range l.statement.does.TableNames() {
		places, _ := l.attachedPlaces(name)
		for _, p := range places {
			if a := l.db.attachments.named(p.name); a != nil {
				if table, ok := a.views.Load().viewed(p.table); ok {
					found = append(found, namedView{a, table, p.table})
				}
			}
		}
	}
	l.statement.names.viewed.Store(found != nil)
	return found
}

// viewed returns the table whose view DuckDB may take a name to mean.
func (d *directory) viewed(name TableName) (TableName, bool) {
	if schemas := d.schemasFor(name.Schema); len(schemas) == 1 {
		if tables := d.tables[schemas[0]].find(name.Name); len(tables) == 1 {
			return TableName{schemas[0], tables[0]}, true
		}
	}
	return TableName{}, false
}

// refresh lists the tables of several servers at once, and reports whether any views have changed.
// One that cannot be reached keeps the views that it has.
func (in session) refresh(stale []*attachment, listing intent.Listing) (bool, error) {
	if !in.caller.ExternalAccess {
		return false, nil
	}
	var group errgroup.Group
	var changed atomic.Bool
	for i, a := range stale {
		if slices.Index(stale, a) < i {
			continue
		}
		group.Go(func() error {
			listed, down := a.list(in)
			if err := in.statement.ctx.Err(); err != nil {
				return err
			}
			if down != nil {
				down, listed = errors.Unwrap(down), a.views.Load().directory
			}
			v, behind := views{directory: listed}, down
			if listing == intent.AllColumns {
				v.columns = a.bindAll(in, listed, down)
			}
			if down == nil {
				var replaced bool
				if replaced, behind = a.show(in, v); behind != nil && !errors.Is(behind, errPinned) {
					return behind
				}
				changed.CompareAndSwap(false, replaced)
			}
			if behind != nil && listing != intent.Nothing {
				a.warn(in, "the tables of %s are shown as they last were: %v", a.name, behind)
			}
			return nil
		})
	}
	err := group.Wait()
	return changed.Load(), err
}

// bindsAtOnce is how many tables of one server are described at a time.
const bindsAtOnce = 8

// bindAll plans the reading of every table, which DuckDB would do one after another, and returns
// their columns as text. DuckDB keeps those of a view, so it needs new views when they change.
func (a *attachment) bindAll(in session, d *directory, down error) string {
	var group errgroup.Group
	group.SetLimit(bindsAtOnce)
	columns := make([]string, len(d.Tables))
	for i, table := range d.Tables {
		group.Go(func() error {
			switch plan, err := a.bind(in, table, down); {
			case err == nil:
				columns[i] = fmt.Sprint(plan.Columns)
			case down == nil && in.statement.ctx.Err() == nil:
				a.warn(in, "the columns of %s are not known: %v", d.spell(table.Schema, table.Name), err)
			}
			return nil
		})
	}
	_ = group.Wait() // none fails
	return fmt.Sprintf("%q", columns)
}

var ofStaleSchema = regexp.MustCompile(`^(Binder|Conversion|Out of Range|Mismatch Type) Error`)

// lookAgain asks for another run of a statement that may have failed for what was remembered:
// the schema behind a Plan, or views that are out of date.
func (c *conn) lookAgain(ctx context.Context, s *statement, failure error) {
	if s.wantsRerun() {
		return
	}
	changed, failed := false, s.failure.Load()
	switch {
	case metTwoCatalogs(failure):
		changed = true
	case failed != nil && errors.Is(failed, ErrNoTable) && len(c.connector.db.attachments.current()) > 0:
		// A scan's failure has ended the statement's context.
		again := c.newStatement(ctx, s.memory)
		l := c.lookup(again)
		changed, _ = l.refresh(each.Map(l.namedViews(), namedView.attachment), intent.Nothing) // the first failure is the one to tell
		_ = again.end()
	case failed == nil && ofStaleSchema.MatchString(failure.Error()):
		changed = c.session(s).recheck()
	}
	if changed {
		s.failure.Store(&callError{err: errRebind})
	}
}

// recheck reports whether any of the statement's plans would now be different.
func (in session) recheck() (changed bool) {
	for key, found := range maps.Collect(in.statement.plans.Range) {
		if plan, ok := found.(*Plan); ok && plan.Recheck != nil {
			function, _, _ := strings.Cut(key.(string), " ")
			c := site{db: in.db, spec: &declared[*Table](in.db, function).Spec, caller: in.caller}.beginIn(in.statement)
			c.cleanUp(func() error {
				changed = plan.Recheck(c.ctx) || changed
				return nil
			})
			c.stop(nil)
		}
	}
	return changed
}
