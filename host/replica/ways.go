package replica

import (
	"context"

	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/host/replica/internal/ranges"
	"github.com/gadwall-db/gadwall/host/replica/internal/stream"
	"github.com/gadwall-db/gadwall/host/replica/internal/way"
)

// openWays returns the ways that the source and the flags allow, the best first. A table that none
// of them serves is compared by a full pass.
func (s *session) openWays(ctx context.Context) (ways []way.Way, err error) {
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
	return way.Changes{}, way.ErrLost
}

// onePart loads a table at once.
type onePart struct{}

func (onePart) Cut(_ context.Context, t *side.Table, at way.Place) (way.Part, error) {
	return way.Part{Rows: "FROM " + t.Relation(), Next: at, Last: true}, nil
}
