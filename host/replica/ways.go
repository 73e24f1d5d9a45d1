package replica

import (
	"context"

	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/host/replica/internal/logical"
	"github.com/gadwall-db/gadwall/host/replica/internal/ranges"
	"github.com/gadwall-db/gadwall/host/replica/internal/stream"
	"github.com/gadwall-db/gadwall/host/replica/internal/way"
	"github.com/gadwall-db/gadwall/internal/each"
)

// openWays returns the ways that the source and the flags allow, the best first. A table that none
// of them serves is compared by a full pass.
func (s *session) openWays(ctx context.Context, source side.Identity) (ways []way.Way, err error) {
	if s.Log && s.from.Kind == side.Postgres {
		log, err := logical.Open(ctx, s.from, s.to, source)
		if err != nil {
			return nil, err
		}
		ways = append(ways, log)
	}
	if s.Cursor != "" {
		ways = append(ways, ranges.Cursor{Column: s.Cursor})
	}
	if s.from.Kind == side.Mongo {
		changes, err := stream.Open(ctx, s.from)
		if err != nil {
			return nil, err
		} else if changes != nil {
			ways = append(ways, changes)
		}
	}
	return append(ways, ranges.Comparison{}), nil
}

// surveyWays shows the chosen tables to the ways that must know them before wayFor.
func (s *session) surveyWays(ctx context.Context, pairs []side.Pair) error {
	for _, w := range s.ways {
		if surveyor, ok := w.(way.Surveyor); ok {
			if err := surveyor.Survey(ctx, each.Map(pairs, func(p side.Pair) side.Name { return p.From.Name })); err != nil {
				return err
			}
		}
	}
	return nil
}

// warnOfSlots tells a run without --log of the slots that its tables leave behind.
func (s *session) warnOfSlots(ctx context.Context) error {
	left := each.Where(s.tables, func(t *table) bool { return !s.Log && t.ready && t.state.Way == logical.Name })
	return logical.WarnOfSlots(ctx, s.from, each.Map(left, func(t *table) way.Position { return t.state.Position }))
}

// cutter returns what cuts a table into the parts of a first load, if its way does not.
func (s *session) cutter() way.Cutter {
	if s.from.Kind == side.Mongo {
		return stream.Parts{}
	}
	if ranges.Cuts(s.from) {
		return ranges.Parts{}
	}
	return onePart{}
}

// wayFor returns the best way that serves a table.
func (s *session) wayFor(t *side.Table) way.Way {
	for _, w := range s.ways {
		if choosy, ok := w.(way.Choosy); len(t.Key) > 0 && (!ok || choosy.Serves(t)) {
			return w
		}
	}
	return fullPass{}
}

// fullPass is the way for any table: it keeps no position, so each run reads every row.
type fullPass struct{}

func (fullPass) Name() string { return "comparison" }

func (fullPass) Mark(context.Context, *side.Table) (way.Position, error) { return "", nil }

func (fullPass) Changes(context.Context, *side.Table, way.Position, way.Copy) (way.Changes, error) {
	return way.Changes{}, way.Lost("it has no position")
}

// onePart loads a table at once.
type onePart struct{}

func (onePart) Cut(_ context.Context, t *side.Table, at way.Place) (way.Part, error) {
	return way.Part{Rows: "FROM " + t.Relation(), Next: at, Last: true}, nil
}
