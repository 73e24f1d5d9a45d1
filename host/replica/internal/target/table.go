package target

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A Table is the copy of one of the source's. After an error, ask the [Target] for it again.
type Table struct {
	target *Target
	name   side.Name
	record
	// explained is the query of the last Part, while the engine explains.
	explained string
}

// A Result is what has been done to a table.
type Result struct {
	Inserted, Updated, Deleted int64
	// Drift has a sentence for each change of a column.
	Drift []string
}

// Table returns the copy of the source's table origin. Unless the options say Full, it refuses
// one that has rows or a state from elsewhere. It ends what a killed run has left half done.
func (t *Target) Table(ctx context.Context, name side.Name, origin string) (*Table, error) {
	if name.Table = t.Dialect.FitName(name.Table); name.Schema == t.Default {
		name.Schema = ""
	}
	if strings.HasPrefix(strings.ToLower(name.Table), "_gadwall_") {
		return nil, errors.New("names that begin with _gadwall_ are sync's own: give the copy another, by --table TABLE=NAME")
	}
	if other, ok := t.origins[t.identity(name)]; ok && other != origin {
		return nil, fmt.Errorf("%s has the same name in the target: give one of them another, by --table TABLE=NAME", other)
	}
	t.origins[t.identity(name)] = origin
	stored, err := t.recordOf(ctx, name)
	if err != nil {
		return nil, err
	}
	table := &Table{target: t, name: name, record: stored}
	if err := table.settle(ctx); err != nil {
		return nil, err
	}
	return table, table.claim(ctx, origin)
}

// claim forgets what the state says of tables that are gone, or that are another source's copy.
func (t *Table) claim(ctx context.Context, origin string) error {
	to := t.target
	found, err := to.product.describe(ctx, t.name)
	if err != nil {
		return err
	}
	if t.Hidden != nil {
		if hidden, err := to.product.describe(ctx, t.beside("load")); err != nil {
			return err
		} else if hidden == nil {
			t.Hidden, t.Progress = nil, ""
		}
	}
	if t.Live != nil && found == nil {
		if t.Live = nil; t.Hidden == nil {
			t.Progress = ""
		}
	}
	if foreign := !to.isOurs(t.source) || t.Origin != origin; foreign && (t.Live != nil || t.Hidden != nil) {
		if !to.options.Full {
			return fmt.Errorf("in the target it is the copy of %s at %s: give --full to replace its rows, or another name by --table TABLE=NAME", t.Origin, t.source)
		}
		t.Live, t.Hidden = nil, nil
	}
	if t.source, t.Copy = to.options.Source, (Copy{t.name, origin}); t.Live == nil && t.Hidden == nil {
		t.Progress = ""
	}
	if d, ok := to.product.(*duckDB); ok && found != nil && len(found.Primary) == 0 {
		if found.View, err = d.isView(ctx, t.name); err != nil {
			return err
		}
	}
	switch {
	case found == nil:
		return nil
	case found.View: // even --full must not write through it
		return errors.New("the target has a view of that name: drop it, or give the copy another name by --table TABLE=NAME")
	case found.Filtered:
		return errors.New("row-level security may hide rows of the target's table: write it as its owner, or with BYPASSRLS")
	case found.Permanent:
		return errors.New("the target's table has no transactions, so its rows could not commit with the state: make it InnoDB")
	case t.Live == nil:
		_, err = t.mayAdopt(ctx)
		return err
	case t.Hidden == nil:
		if emptied, err := t.wasEmptied(ctx); err != nil {
			return err
		} else if emptied {
			t.Live.Rows, t.Progress = 0, ""
		}
	}
	return t.recognize(ctx, found)
}

// wasEmptied reports whether a user has deleted all rows of the live table.
func (t *Table) wasEmptied(ctx context.Context) (bool, error) {
	if t.Live.Rows == 0 {
		return false, nil
	}
	rows, err := t.count(ctx, " LIMIT 1")
	return rows == 0 && err == nil, err
}

func (t *Table) count(ctx context.Context, limit string) (int64, error) {
	to := t.target
	counted, err := to.Engine.Texts(ctx, to.own("SELECT count(*) FROM (SELECT 1 FROM "+to.SQL(t.name)+limit+") AS counted"))
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(counted[0][0], 10, 64)
}

// mayAdopt refuses a table that is not ours and has rows, and returns how many it has.
func (t *Table) mayAdopt(ctx context.Context) (rows int64, err error) {
	if t.target.options.Full {
		return t.count(ctx, "")
	}
	if rows, err = t.count(ctx, " LIMIT 1"); rows > 0 {
		err = errors.New("the target has a table of that name, with rows that no sync has written: give --full to replace them, or another name by --table TABLE=NAME")
	}
	return 0, err
}

// recognize makes sure that the table is still the one that the state describes. One that a user has
// altered or replaced is taken over anew, if it is empty or the options say Full.
func (t *Table) recognize(ctx context.Context, found *rdbms.Target) error {
	has := rdbms.FieldNames(found.Columns)
	t.Live.Columns = slices.DeleteFunc(t.Live.Columns, func(c column) bool { return c.Dropped && !slices.Contains(has, c.Name) })
	loss := t.loss(found)
	if loss == "" {
		return nil
	}
	if rows, err := t.count(ctx, " LIMIT 1"); err != nil {
		return err
	} else if rows > 0 && !t.target.options.Full {
		return fmt.Errorf("the copy has lost %s, or another table has taken its name: give --full to replace its rows", loss)
	}
	t.Live, t.Hidden, t.Progress = nil, nil, ""
	return nil
}

// loss names something of the live layout that a table lacks, or is "".
func (t *Table) loss(found *rdbms.Target) string {
	has := rdbms.FieldNames(found.Columns)
	for _, c := range each.Where(t.Live.Columns, func(c column) bool { return !c.Unsettled }) {
		i := slices.Index(has, c.Name)
		if i < 0 {
			return fmt.Sprintf("its column %q", c.Name)
		}
		// The servers' writers check each value, but DuckDB's INSERT would round it.
		if t.target.Kind == side.DuckDB && !c.Dropped {
			if declared, err := tablefunc.ParseType(found.Columns[i].Declared); err == nil && !same(declared, c.Stored) {
				return fmt.Sprintf("the type %v of its column %q", c.Stored, c.Name)
			}
		}
	}
	isKey := func(index []string) bool { return rdbms.SameNames(index, t.Live.Key) }
	if len(t.Live.Key) > 0 && !isKey(found.Primary) && !slices.ContainsFunc(found.Unique, isKey) {
		return "its key (" + strings.Join(t.Live.Key, ", ") + ")"
	}
	return ""
}

// beside names a table of ours that goes with t.
func (t *Table) beside(purpose string) side.Name {
	sum := sha256.Sum256([]byte(t.target.identity(t.name)))
	return side.Name{Schema: t.name.Schema, Table: fmt.Sprintf("_gadwall_%s_%x", purpose, sum[:8])}
}

// State returns the text that was committed last, or "" if the table must be loaded.
func (t *Table) State() string { return t.Progress }

// Loading reports whether a load has begun and is not published.
func (t *Table) Loading() bool { return t.Hidden != nil }

// Rows returns how many rows the copy has or, while it is Loading, how many have been loaded.
func (t *Table) Rows() int64 {
	if t.Hidden != nil {
		return t.Hidden.Rows
	} else if t.Live != nil {
		return t.Live.Rows
	}
	return 0
}

// Save commits a state, and no rows.
func (t *Table) Save(ctx context.Context, state string) error {
	next := t.record
	next.Progress = state
	return t.commit(ctx, &next, nil)
}

// Forget deletes the state of a copy that has no live table, and drops that of its load.
func (t *Table) Forget(ctx context.Context) error {
	to := t.target
	if err := to.discard(ctx, t.beside("load")); err != nil {
		return err
	}
	var params []string
	statement := "DELETE FROM " + to.SQL(stateTable) + " WHERE table_name = " + to.bind(&params, to.identity(t.name))
	_, err := to.Engine.Change(ctx, to.own(statement, params...))
	return err
}

// Relation returns what stands after FROM for the copy's rows, with the source's names and types.
// It is "" if nothing has been published.
func (t *Table) Relation() string {
	if t.Live == nil {
		return ""
	}
	return "(" + t.Live.relation(t.target.scan(t.name, *t.Live)) + ")"
}
