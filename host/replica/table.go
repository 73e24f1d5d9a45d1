package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/host/replica/internal/target"
	"github.com/gadwall-db/gadwall/host/replica/internal/way"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A table is one of the source's together with its copy.
type table struct {
	*session
	side.Pair
	*history
	// dropped says that the source no longer has it. Then it has no source and no way.
	dropped bool
	source  *side.Table
	way     way.Way
	copy    *target.Table

	// state is what the target has. While a log is idle, seen runs ahead of its Position.
	state state
	saved time.Time
	seen  way.Position
	// behind says that a first load has ended, and the changes made meanwhile are yet to come.
	behind bool
	// ready says that prepare has succeeded, and nothing has failed since.
	ready bool

	// These are of the current run.
	report Report
	loaded atomic.Int64 // by earlier parts
	took   time.Duration
}

func (s *session) newTable(pair side.Pair) *table {
	if s.histories[pair.To] == nil {
		s.histories[pair.To] = new(history)
	}
	return &table{session: s, Pair: pair, history: s.histories[pair.To]}
}

func (t *table) isLogged() bool { return isLog(t.way) }

func isLog(w way.Way) bool {
	_, ok := w.(way.Log)
	return ok
}

func (t *table) isFull() bool { return t.Full && !t.reported }

// prepare reads the state, once, and the source's columns.
func (t *table) prepare(ctx context.Context) (err error) {
	if t.copy == nil {
		if t.copy, err = t.target.Table(ctx, t.To, t.origin(t.From.Name)); err != nil {
			return err
		}
		if t.state, err = parseState(t.copy.State()); err != nil && !t.isFull() {
			return err
		}
		t.seen = t.state.Position
	}
	if t.source, t.way, t.ready = nil, nil, t.dropped; t.dropped {
		return nil
	}
	if t.From.Filtered {
		return errors.New("row-level security may hide rows of it: use a login with BYPASSRLS, name a view of it to copy the visible rows, or --exclude it")
	}
	if t.source, err = t.from.Describe(ctx, t.From, t.Key, t.state.Learnt); err != nil {
		return err
	}
	t.way, t.ready = t.wayFor(t.source), true
	return nil
}

// sync is one run of the table.
func (t *table) sync(ctx context.Context) error {
	t.report, t.behind = Report{From: t.From.String(), To: t.To.String()}, false
	t.loaded.Store(0)
	ctx = tablefunc.WithObserver(ctx, tablefunc.Observer{Notice: t.Notice, Progress: t.showProgress})
	if t.dropped {
		return t.empty(ctx)
	}
	for respelled := false; ; {
		staged := t.engine.Staged()
		err := t.attempt(ctx, respelled)
		if err == nil || ctx.Err() != nil {
			return err
		}
		adaptation, err := t.mend(ctx, err)
		if err != nil {
			return err
		}
		if err := t.engine.Unstage(ctx, staged); err != nil {
			return err
		}
		if t.copy, err = t.target.Table(ctx, t.To, t.origin(t.From.Name)); err != nil {
			return err
		}
		if adaptation == side.Respelled || t.copy.State() == "" {
			respelled, t.state.Load = true, nil
		}
	}
}

// mend returns nil if another attempt may get past a failure.
func (t *table) mend(ctx context.Context, failure error) (side.Adaptation, error) {
	if t.grantMemory(ctx, failure) {
		return side.Widened, nil
	}
	adaptation, err := t.source.Adapt(ctx, failure)
	if adaptation == side.Failed {
		return adaptation, cmp.Or(err, failure)
	}
	if bad, ok := errors.AsType[*rdbms.ValueError](failure); ok {
		t.warn(ctx, "%v: %v; the column is copied as %v", t.From.Name, bad.Err, bad.Refuge())
	}
	return adaptation, nil
}

// attempt goes on from what has committed.
func (t *table) attempt(ctx context.Context, respelled bool) error {
	if err := t.checkKey(ctx); err != nil {
		return err
	}
	if t.copy.State() == "" || t.copy.Loading() {
		return t.load(ctx)
	}
	doubt := t.doubt()
	if respelled {
		doubt = "a column has changed its type"
	}
	if _, readsAll := t.way.(fullPass); readsAll && len(t.source.Key) == 0 {
		return t.compare(ctx, "the table has no key")
	} else if readsAll || doubt != "" {
		return t.compare(ctx, doubt)
	}
	t.comment("%v: %s", t.From.Name, t.way.Name())
	t.report.Way = t.way.Name()
	changes, err := t.way.Changes(ctx, t.source, t.seen, t.copy)
	if err == nil {
		err = t.applyIfAny(ctx, changes)
	}
	if reason, ok := errors.AsType[way.Lost](err); ok {
		return t.compare(ctx, string(reason))
	}
	return err
}

// doubt says why the state's position cannot be trusted, if it cannot.
func (t *table) doubt() string {
	switch s := t.state; {
	case t.isFull():
		return "--full"
	case s.Way == "":
		return "the copy has no position"
	case s.Way != t.way.Name():
		return "the last run went by " + s.Way
	case !slices.Equal(s.Key, t.source.Key):
		return "the key has changed"
	case s.Columns != columnsDigest(t.source):
		return "the columns have changed"
	}
	return ""
}

// stateAt returns the state of a copy that is at a position.
func (t *table) stateAt(position way.Position) state {
	return state{Version: stateVersion, Way: t.way.Name(), Position: position, Key: t.source.Key, Columns: columnsDigest(t.source), Learnt: t.source.Snapshot()}
}

// committed takes note of what the target has now.
func (t *table) committed(s state, result target.Result) {
	t.copies[t.to.Fold(t.To)] = t.origin(t.From.Name)
	t.state, t.seen, t.saved = s, s.Position, time.Now()
	t.report.Inserted += result.Inserted
	t.report.Updated += result.Updated
	t.report.Deleted += result.Deleted
	t.report.Drift = append(t.report.Drift, result.Drift...)
}

// compare reads every row of the source, and leaves it to the target to find what differs.
func (t *table) compare(ctx context.Context, reason string) (err error) {
	if t.report.Way = (fullPass{}).Name(); reason != "" {
		t.report.Way += " of all rows: " + reason
	}
	t.comment("%v: %s", t.From.Name, t.report.Way)
	var all way.Changes
	if reader, ok := t.way.(way.Reader); ok {
		all, err = reader.Read(ctx, t.source)
	} else if all.Next, err = t.way.Mark(ctx, t.source); err == nil {
		all.Rows, err = t.engine.Stage(ctx, "rows", "FROM "+t.source.Relation())
		all.Rows = "FROM " + all.Rows
	}
	if err != nil {
		return err
	}
	if err := t.apply(ctx, target.Changes{Rows: all.Rows, Whole: true}, all.Next); err != nil {
		return err
	}
	return t.finish(ctx)
}

// idleSave is how long an idle log's position may stay out of the target. A slot holds the log until then.
const idleSave = 10 * time.Second

func (t *table) applyIfAny(ctx context.Context, c way.Changes) error {
	pending := t.Explain != nil
	for _, query := range each.Where([]string{c.Rows, c.Gone}, func(query string) bool { return query != "" && !pending }) {
		rows, err := t.engine.Count(ctx, query)
		if err != nil {
			return err
		}
		pending = pending || rows > 0
	}
	switch {
	case pending:
		return t.apply(ctx, target.Changes{Rows: c.Rows, Gone: c.Gone}, c.Next)
	case t.isLogged() && !c.Overdue && time.Since(t.saved) < idleSave:
		t.seen = c.Next
		return nil
	}
	return t.save(ctx, c.Next)
}

func (t *table) apply(ctx context.Context, c target.Changes, position way.Position) error {
	next := t.stateAt(position)
	c.Key = t.source.Key
	result, err := t.copy.Apply(ctx, c, next.String())
	if err == nil {
		t.committed(next, result)
	}
	return err
}

// save moves the position alone, so that the state claims no shape which the copy's columns lack.
func (t *table) save(ctx context.Context, position way.Position) error {
	next := t.state
	if next.Position = position; position != t.state.Position {
		if err := t.copy.Save(ctx, next.String()); err != nil {
			return err
		}
	}
	t.committed(next, target.Result{})
	return nil
}

// finish lets the way look at a copy that has had every row.
func (t *table) finish(ctx context.Context) error {
	finisher, ok := t.way.(way.Finisher)
	if !ok || t.Explain != nil {
		return nil
	}
	position, err := finisher.Finish(ctx, t.source, t.state.Position, t.copy)
	if err != nil {
		return err
	}
	return t.save(ctx, position)
}

// empty deletes the rows of a copy whose source is gone. The table stays, with its views and grants.
func (t *table) empty(ctx context.Context) error {
	t.report.Way = "the source no longer has this table"
	t.comment("%v: %s", t.From.Name, t.report.Way)
	hasTable := t.copy.Relation() != ""
	if hasTable && (t.state.Way == "" || t.copy.Loading()) {
		return nil
	}
	if err := t.from.CheckMissing(ctx, t.From.Name); err != nil {
		return err
	}
	if !hasTable { // a user has dropped it, or its load has not ended
		return t.forget(ctx)
	}
	if t.deserted && !t.Full {
		return fmt.Errorf("%v has none of the tables that were copied from it, so their rows are kept: check --from, or give --full to delete them", t.from)
	}
	next := state{Version: stateVersion, Key: t.state.Key, Learnt: t.state.Learnt}
	result, err := t.copy.Apply(ctx, target.Changes{Rows: "FROM " + t.copy.Relation() + " LIMIT 0", Whole: true, Key: next.Key}, next.String())
	if err == nil {
		t.committed(next, result)
	}
	return err
}

func (t *table) forget(ctx context.Context) error {
	if err := t.copy.Forget(ctx); err != nil {
		return err
	}
	delete(t.copies, t.to.Fold(t.To))
	t.ready, t.copy = false, nil
	return nil
}

// settle reports how a run has ended.
func (t *table) settle(ctx context.Context, err error) {
	changed := t.report.Inserted+t.report.Updated+t.report.Deleted > 0 || len(t.report.Drift) > 0
	if (changed || err == nil && !t.reported) && t.Report != nil && t.Explain == nil {
		t.Report(t.report)
	}
	if t.report = (Report{}); ctx.Err() != nil {
		return
	}
	if err == nil {
		if t.failure != "" {
			t.warn(ctx, "%v is in step again", t.From.Name)
		}
		t.reported, t.failure, t.pause = true, "", 0
		return
	}
	isNew := err.Error() != t.failure
	if isNew {
		t.fail(fmt.Errorf("%v: %w", t.From.Name, err))
	}
	// A COMMIT may have succeeded unheard, so the state is read again.
	t.troubled, t.ready, t.copy = t.troubled || t.ready || isNew, false, nil
	t.failure, t.pause = err.Error(), min(cmp.Or(2*t.pause, firstPause), longestTablePause)
	t.due = time.Now().Add(t.pause)
}

func (t *table) showProgress(p tablefunc.Progress) {
	if t.Progress == nil {
		return
	}
	if p.Rows += t.loaded.Load(); t.source != nil && p.Rows < t.source.Rows {
		p.Done = float64(p.Rows) / float64(t.source.Rows)
	}
	t.Progress(t.From.String(), p)
}
