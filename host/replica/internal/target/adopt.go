package target

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// adopt gives all rows to a table of which the state knows nothing. One that a user has made, and
// left empty, keeps its types. One with rows gets ours.
func (t *Table) adopt(ctx context.Context, c Changes, state string) (Result, error) {
	to := t.target
	found, err := to.product.describe(ctx, t.name)
	if err != nil {
		return Result{}, err
	} else if found == nil {
		loaded, err := t.Load(ctx, Part{Rows: c.Rows, Key: c.Key, First: true}, "")
		if err != nil {
			return Result{}, err
		}
		result, err := t.Publish(ctx, state)
		result.Drift = loaded.Drift
		return result, err
	}
	old, err := t.mayAdopt(ctx)
	if err != nil {
		return Result{}, err
	}
	given, err := to.Engine.Columns(ctx, c.Rows)
	if err != nil {
		return Result{}, err
	}
	d, err := to.drift(layout{}, given, c.Key, true)
	if err != nil {
		return Result{}, err
	}
	prepared := old == 0 && to.Kind != side.DuckDB // whose INSERT would round
	fields := map[string]*rdbms.Field{}
	for i := range d.to.Columns {
		c := &d.to.Columns[i]
		if f := matching(found.Columns, c.Name); f != nil && f.Generated {
			return Result{}, fmt.Errorf("the target's table computes its column %q, which must have the source's values: make it an ordinary column, or drop it", f.Name)
		} else if f != nil && fields[f.Name] == nil {
			if k := slices.Index(d.to.Key, c.Name); k >= 0 {
				d.to.Key[k] = f.Name
			}
			if c.Name, c.Given, fields[f.Name] = f.Name, prepared && !reinterprets(f.Kind, c.Stored.Type), f; prepared && !c.Given {
				d.note("column %q is now %s, since %s would change its values", c.Name, to.product.declare(*c), f.Declared)
			}
		} else {
			d.note("new column %q %s", c.Source, c.Type)
		}
	}
	rekeyed := !rdbms.SameNames(found.Primary, d.to.Key)
	if prepared && slices.ContainsFunc(found.Unique, func(index []string) bool { return rdbms.SameNames(index, d.to.Key) }) {
		rekeyed = false
	} else if rekeyed && old == 0 && len(found.Primary) > 0 {
		return Result{}, fmt.Errorf("the target's table has the primary key (%s), and the source's rows have (%s): drop the table, or make a unique index on those",
			strings.Join(found.Primary, ", "), strings.Join(d.to.Key, ", "))
	}
	p := &pass{Table: t, Changes: c, drift: d, given: given}
	return t.fitting(d, func() (Result, error) {
		if err := to.checkKey(ctx, d.to, p.rows()); err != nil {
			return Result{}, err
		}
		w := &write{Table: t, name: t.name, drift: d, state: state, endsLoad: true, all: p.rows()}
		w.adopted = &alteration{to: d.to, rekeyed: rekeyed, emptied: true,
			added: each.Where(d.to.Columns, func(c column) bool { return fields[c.Name] == nil }),
			retyped: each.Where(d.to.Columns, func(c column) bool {
				f := fields[c.Name]
				return f != nil && !c.Given && (!strings.EqualFold(f.Declared, to.product.declare(c)) || to.Kind == side.MySQL)
			}),
		}
		err := w.run(ctx)
		return Result{Inserted: w.inserted, Deleted: old}, err
	})
}

// reinterprets reports whether a kind of column takes values of a type, and gives others back: 7 for
// the text 007, or an instant for a clock time.
func reinterprets(kind rdbms.Kind, stored tablefunc.Type) bool {
	switch {
	case kind == rdbms.TextKind, kind == rdbms.JSONKind && stored == tablefunc.JSON:
		return false
	case kind == rdbms.InstantKind:
		return !tablefunc.IsInstant(stored)
	}
	return isText(stored)
}

func isText(t tablefunc.Type) bool { return t == tablefunc.Varchar || t == tablefunc.JSON }

// matching returns the field of a name, perhaps in another letter case, or nil.
func matching(fields []*rdbms.Field, name string) (found *rdbms.Field) {
	for _, f := range fields {
		if f.Name == name || found == nil && strings.EqualFold(f.Name, name) {
			found = f
		}
	}
	return found
}
