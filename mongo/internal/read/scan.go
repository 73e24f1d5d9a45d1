package read

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/mongo/internal/decode"
	"github.com/gadwall-db/gadwall/mongo/internal/filter"
	"github.com/gadwall-db/gadwall/mongo/internal/schema"
	"github.com/gadwall-db/gadwall/mongo/internal/server"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A scan is a planned find. It never changes.
type scan struct {
	Find
	schema     *schema.Schema
	known      *survey
	seen       *schema.Sample
	recalled   *recollection // or nil
	partitions int
	average    int  // bytes of a document
	filtered   bool // by SQL's conditions
}

// push is the plan's [tablefunc.Plan.Push].
func (sc *scan) push(ctx context.Context, req tablefunc.Request) (string, error) {
	if req.Top == nil && req.Grouping == nil {
		return sc.describe(req.Where, nil), nil
	}
	switch {
	case sc.limit > 0:
		return "", errors.New("max_rows has chosen the documents already")
	case !sc.filtered && len(req.Where) > 0:
		return "", errors.New("mongo_query sends no WHERE: use mongo_scan, or put the condition in the filter")
	case sc.schema.Tolerance.Leniency == tablefunc.DropRow:
		return "", errors.New("on_mismatch = 'drop' may drop any document, which the server cannot tell")
	}
	where, err := filter.Exactly(req.Where, sc.schema, sc.Collection, nil)
	if err != nil {
		return "", err
	}
	var sent string
	if req.Top != nil {
		sent, err = sc.describeTop(where, req.Top)
	} else {
		sent, err = sc.describeGroups(ctx, where, req.Grouping)
	}
	return sc.describe(req.Where, nil) + ", " + sent, err
}

// describe shows the filter that conditions become, with only the start of a long list.
func (sc *scan) describe(where []tablefunc.Condition, route *server.Route) string {
	f, leftOut := sc.abridged(where, route)
	text := fmt.Sprintf("%s: filter %s", f.FullName(), bsonval.JSONOf(f.filter()))
	if leftOut > 0 {
		text += " and " + prose.Count(leftOut, "more value")
	}
	return text
}

func (sc *scan) abridged(where []tablefunc.Condition, route *server.Route) (f Find, leftOut int) {
	if !sc.filtered {
		return sc.Find, 0
	}
	where, leftOut = filter.Abridged(where)
	return sc.and(filter.For(where, sc.schema, sc.Collection, route)...), leftOut
}

// init is the plan's [tablefunc.Plan.Init].
func (sc *scan) init(ctx context.Context, req tablefunc.Request) (*tablefunc.Scan, error) {
	if !sc.filtered {
		req.Where = nil
	}
	if req.Grouping != nil {
		started, err := sc.startTotals(ctx, req)
		if givesUp(err) {
			sc.tell(ctx, "%s: every row is read, since %v", sc.FullName(), err)
			return nil, tablefunc.ErrNeedsRows
		}
		return started, err
	}
	if req.Top != nil {
		started, err := sc.startTop(ctx, req)
		if !givesUp(err) {
			return started, err
		}
		sc.tell(ctx, "%s: every row is read, since %v", sc.FullName(), err)
	}
	return sc.startRows(ctx, req)
}

// A setback is why a top or a grouping, which Push has agreed to, must be left to DuckDB after all.
type setback struct{ error }

func givesUp(err error) bool { return errors.As(err, new(setback)) || server.IsDeclined(err) }

func (*scan) tell(ctx context.Context, format string, args ...any) {
	tablefunc.Notify(ctx, tablefunc.Notice{Verbose: true, Text: fmt.Sprintf(format, args...)})
}

// isLookup reports whether conditions ask an index for some keys.
func isLookup(where []tablefunc.Condition, route server.Route) bool {
	return route.Keys != nil && slices.ContainsFunc(where, isByKey)
}

func isByKey(c tablefunc.Condition) bool {
	return c.Op == tablefunc.Equal || c.Op == tablefunc.In || c.Op == tablefunc.Or && each.Passes(c.Terms, isByKey)
}

// verify has the server check a remembered sample: less of it if an index gives the scan few
// documents, and none if it looks them up.
func (sc *scan) verify(ctx context.Context, req tablefunc.Request, route server.Route, few bool) error {
	switch {
	case sc.recalled == nil:
		return nil
	case !few || !route.Confirms(sc.Collection) || sc.schema.UsesMixture(req):
		return sc.recalled.verify(ctx, tablefunc.OnColumns)
	case isLookup(req.Where, route):
		return nil
	}
	return sc.recalled.verify(ctx, tablefunc.OnKeys)
}

// watched makes the documents of a scan vouch for a remembered sample.
func (sc *scan) watched(produce bsonval.Producer, req tablefunc.Request, route server.Route) bsonval.Producer {
	if sc.recalled == nil {
		return produce
	}
	return sc.recalled.watched(produce, route, func(doc []byte) bool { return sc.schema.IsLacking(doc, req.Columns, sc.recalled.seen) })
}

// startRows reads every document that may meet the conditions.
func (sc *scan) startRows(ctx context.Context, req tablefunc.Request) (*tablefunc.Scan, error) {
	s := sc.schema
	short, _ := sc.abridged(req.Where, nil)
	route := short.route(ctx)
	extent := server.Extent{Limit: sc.limit, Lookup: isLookup(req.Where, route)}
	if sc.IndexedByID {
		extent.Documents = max(1, sc.known.documents)
	}
	if err := sc.verify(ctx, req, route, extent.Lookup); err != nil {
		return nil, err
	}
	f := sc.and(filter.For(req.Where, s, sc.Collection, &route)...)
	f.projection = f.projectionFor(s, req.Columns, sc.seen)
	if err := s.Vet(ctx, f.producer(), req.Columns, sc.seen); err != nil {
		return nil, err
	}
	parts, err := f.split(ctx, sc.partitions)
	if err != nil {
		return nil, err
	}
	projection := "none"
	if f.projection != nil {
		projection = bsonval.JSONOf(f.projection)
	}
	sc.tell(ctx, "%s, projection %s, %s", sc.describe(req.Where, &route), projection, prose.Count(len(parts), "cursor"))
	extent.Parts = int64(len(parts))
	producers := each.Map(parts, func(part Find) bsonval.Producer {
		return sc.watched(f.EachOnce(part.query(len(parts)), route, extent), req, route)
	})
	progress := unknownProgress
	if len(f.filters) == 0 && f.IndexedByID {
		progress = nil // the estimate of rows serves
	}
	return decode.Start(ctx, s, req, f.FullName(), progress, producers...)
}

func unknownProgress() float64 { return 0 }
