package replica

import (
	"context"
	"errors"
	"fmt"

	"github.com/gadwall-db/gadwall/host/replica/internal/target"
	"github.com/gadwall-db/gadwall/host/replica/internal/way"
	"github.com/gadwall-db/gadwall/internal/prose"
)

// load fills a hidden table part by part, from where an earlier run has stopped, and then gives it its key and its name.
func (t *table) load(ctx context.Context) error {
	if isRetry := t.report.Way != ""; !isRetry && (t.doubt() != "" || len(t.source.Key) == 0) {
		t.state.Load = nil
	}
	if t.state.Load == nil {
		t.report.Way, t.report.Drift, t.behind = "first load; then "+t.way.Name(), nil, false
	} else if t.report.Way == "" {
		t.report.Way, t.behind = fmt.Sprintf("first load, resumed after %s; then %s", prose.Count(t.copy.Rows(), "row"), t.way.Name()), true
	}
	t.comment("%v: %s", t.From.Name, t.report.Way)
	for t.state.Load == nil || !t.state.Load.Done {
		if err := t.loadPart(ctx); t.state.Load != nil && errors.Is(err, way.ErrLost) {
			t.state.Load = nil
			return t.load(ctx)
		} else if err != nil {
			return err
		}
		if t.Explain != nil && !t.state.Load.Done {
			t.comment("further parts follow, each in a transaction of its own")
			break
		}
	}
	next := t.stateAt(t.state.Position)
	result, err := t.copy.Publish(ctx, next.String())
	if err != nil {
		return err
	}
	t.committed(next, result)
	t.behind = t.behind || t.isLogged()
	return t.finish(ctx)
}

func (t *table) loadPart(ctx context.Context) (err error) {
	var at way.Place
	first := t.state.Load == nil
	if t.loaded.Store(0); !first {
		t.loaded.Store(t.copy.Rows())
		at = way.Place{Position: t.state.Position, After: t.state.Load.After}
	} else if at.Position, err = t.way.Mark(ctx, t.source); err != nil {
		return err
	}
	cutter, ok := t.way.(way.Cutter)
	if len(t.source.Key) == 0 {
		cutter = onePart{}
	} else if !ok {
		cutter = t.cutter()
	}
	staged := t.engine.Staged()
	part, err := cutter.Cut(ctx, t.source, at)
	if err != nil {
		return err
	}
	next := t.stateAt(part.Next.Position)
	next.Load = &loadState{After: part.Next.After, Done: part.Last}
	result, err := t.copy.Load(ctx, target.Part{Rows: part.Rows, Key: t.source.Key, First: first}, next.String())
	if err != nil {
		return err
	}
	t.committed(next, target.Result{Drift: result.Drift})
	return t.engine.Unstage(ctx, staged)
}
