package target

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/host/replica/internal/way"
	"github.com/gadwall-db/gadwall/internal/each"
)

// A Part is some rows of a load.
type Part struct {
	// Rows is a query that may stream. It is read again only if a value does not fit its column.
	Rows string
	Key  []string
	// First forgets the parts so far.
	First bool
}

// Load adds a part to a hidden table, and commits it with a state. Readers see nothing of it before Publish.
func (t *Table) Load(ctx context.Context, p Part, state string) (Result, error) {
	to, hidden := t.target, t.beside("load")
	given, err := to.Engine.Columns(ctx, p.Rows)
	if err != nil {
		return Result{}, err
	}
	var from layout
	if t.Hidden != nil && !p.First {
		from = *t.Hidden
	} else if t.Hidden != nil || to.Dialect.CommitsImplicitly {
		// Else a kill could leave the old state beside an empty table, or the table of a sync that came first be dropped.
		next := t.record
		next.Hidden, next.Progress = nil, ""
		if err := t.commit(ctx, &next, nil); err != nil {
			return Result{}, err
		}
	}
	d, err := to.drift(from, given, p.Key, false)
	if err != nil {
		return Result{}, err
	} else if d.doubt != "" {
		return Result{}, way.Lost(d.doubt)
	}
	t.explained = p.Rows
	return t.fitting(d, func() (Result, error) {
		w := &write{Table: t, name: hidden, hidden: true, drift: d, state: state}
		w.inserts = "SELECT " + selection(d.to.live(), func(c column) string { return c.incoming(given) }) + " FROM (" + p.Rows + "\n)"
		err := w.run(ctx)
		return Result{Inserted: w.inserted}, err
	})
}

// Publish ends a load. Where the table exists, it stays, and gets the rows that differ. The counts are those of the whole load.
func (t *Table) Publish(ctx context.Context, state string) (Result, error) {
	to, hidden := t.target, t.beside("load")
	if t.Hidden == nil {
		return Result{}, errors.New("no load has begun")
	}
	l := *t.Hidden
	if found, err := to.product.describe(ctx, t.name); err != nil {
		return Result{}, err
	} else if found != nil {
		query := l.relation(to.scan(hidden, l))
		if to.explains() {
			query = t.explained
		}
		rows, err := to.Engine.Stage(ctx, "loaded", query)
		if err != nil {
			return Result{}, err
		}
		key := each.Map(l.key(), func(c column) string { return c.Source })
		result, err := t.Apply(ctx, Changes{Rows: "FROM " + rows, Key: key, Whole: true}, state)
		return result, t.forgetIfKeyless(ctx, err)
	}
	next := t.record
	next.Live, next.Hidden, next.Progress = &l, nil, state
	if to.Dialect.CommitsImplicitly {
		next.Swap = hidden.Table
	}
	if err := t.commit(ctx, &next, func() error { return to.run(ctx, to.product.publish(hidden, t.name, l)...) }); err != nil {
		return Result{}, t.forgetIfKeyless(ctx, err)
	}
	return Result{Inserted: l.Rows}, t.settle(ctx)
}

// forgetIfKeyless returns the error of a Publish. If the loaded rows cannot have their key, no later
// run could publish them either, so the next begins anew.
func (t *Table) forgetIfKeyless(ctx context.Context, failure error) error {
	if failure == nil || t.Hidden == nil || ctx.Err() != nil {
		return failure
	}
	l := *t.Hidden
	err := t.target.checkKey(ctx, l, "FROM "+t.target.scan(t.beside("load"), l))
	if !errors.Is(err, errNoKey) {
		if t.target.Kind != side.Postgres || !strings.Contains(failure.Error(), "SQLSTATE 54000") {
			return failure
		}
		err = fmt.Errorf("a value of the key is too long for the target's index: give another with --key: %w", failure)
	}
	next := t.record
	next.Hidden, next.Progress = nil, ""
	return errors.Join(err, t.commit(ctx, &next, nil), t.target.discard(ctx, t.beside("load")))
}
