package read

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/mongo/internal/decode"
	"github.com/gadwall-db/gadwall/mongo/internal/filter"
	"github.com/gadwall-db/gadwall/mongo/internal/group"
	"github.com/gadwall-db/gadwall/mongo/internal/server"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// trialDocuments are grouped first. If nearly each is a group, rows are quicker.
const trialDocuments = 10_000

// fewToTotal documents are soon totalled, in whichever way.
const fewToTotal = 2 * trialDocuments

// planGroups plans a $group, unless that would take longer than to read the rows.
func (sc *scan) planGroups(ctx context.Context, where *filter.Exact, g *tablefunc.Grouping) (*group.Plan, error) {
	plan, err := group.New(sc.schema, sc.Collection, where, g)
	if err == nil && !plan.OnlyCounts() && sc.known.documents > fewToTotal && sc.Client.IsDebugBuild(ctx) {
		return nil, errors.New("the server is a debug build, which sends documents faster than it totals them")
	}
	return plan, err
}

// onlyEnds reports whether a grouping is nothing but min and max of all rows.
func onlyEnds(g *tablefunc.Grouping) bool {
	return len(g.By) == 0 && len(g.Totals) > 0 &&
		each.Passes(g.Totals, func(t tablefunc.Total) bool { return t.Of == tablefunc.Min || t.Of == tablefunc.Max })
}

func (sc *scan) describeGroups(ctx context.Context, where *filter.Exact, g *tablefunc.Grouping) (string, error) {
	if !onlyEnds(g) {
		plan, err := sc.planGroups(ctx, where, g)
		if err != nil {
			return "", err
		}
		return plan.String(), nil
	}
	ends, err := each.Try(g.Totals, func(t tablefunc.Total) (string, error) { return sc.describeTop(where, endOf(t)) })
	return strings.Join(ends, " and "), err
}

// endOf returns the top that has a min or a max.
func endOf(t tablefunc.Total) *tablefunc.Top {
	return &tablefunc.Top{Order: []tablefunc.Sort{{Column: t.Column, Descending: t.Of == tablefunc.Max}}, Rows: 1}
}

// startEnds reads the documents that have each min and max. Each is a part of the one group.
func (sc *scan) startEnds(ctx context.Context, req tablefunc.Request, routes []server.Route, indexed bool) (*tablefunc.Scan, error) {
	totals := req.Grouping.Totals
	req.Columns = each.Map(totals, func(t tablefunc.Total) int { return t.Column })
	for _, route := range routes {
		if err := sc.verify(ctx, req, route, indexed); err != nil {
			return nil, err
		}
	}
	var found *picker
	err := sc.AtOneMoment(ctx, routes[0], indexed, func(ctx context.Context, at server.Moment) error {
		found = sc.newPicker(at, appendTested(slices.Clone(req.Columns), req.Where))
		for i, total := range totals {
			before := len(found.docs)
			where, err := found.pick(ctx, req.Where, *endOf(total), routes[i], false)
			if err != nil {
				return err
			}
			if !each.Passes(found.docs[before:], where.IsSure) {
				return setback{errors.New("a field of the condition has values of other types")}
			}
		}
		return nil
	})
	if err == nil && len(found.docs) == 0 { // perhaps the field has gone
		err = sc.verify(ctx, req, routes[0], false)
	}
	if err != nil {
		return nil, err
	}
	if len(found.docs) == 0 && len(req.Where) == 0 { // the rows would warn of a misspelt name
		return nil, setback{errors.New("no document has a value")}
	}
	return sc.startPicked(ctx, req, routes[0], found)
}

func appendTested(columns []int, conditions []tablefunc.Condition) []int {
	for _, c := range conditions {
		if c.Op == tablefunc.And || c.Op == tablefunc.Or {
			columns = appendTested(columns, c.Terms)
		} else {
			columns = append(columns, c.Column)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(columns)))
}

// startTotals has the server total the documents.
func (sc *scan) startTotals(ctx context.Context, req tablefunc.Request) (*tablefunc.Scan, error) {
	if !onlyEnds(req.Grouping) {
		return sc.startGroups(ctx, req)
	}
	routes, indexed := []server.Route{}, true
	for _, total := range req.Grouping.Totals {
		route, served, err := sc.routeInOrder(ctx, req.Where, *endOf(total))
		if err != nil {
			return nil, err
		}
		// Without an index, the server would read the collection twice for each.
		if !served && sc.known.documents*int64(len(req.Grouping.Totals)) > fewToTotal {
			return sc.startGroups(ctx, req)
		}
		routes, indexed = append(routes, route), indexed && served
	}
	return sc.startEnds(ctx, req, routes, indexed)
}

// startGroups runs a $group.
func (sc *scan) startGroups(ctx context.Context, req tablefunc.Request) (*tablefunc.Scan, error) {
	short, _ := sc.abridged(req.Where, nil)
	short.sort = nil
	route := short.route(ctx)
	lookup := isLookup(req.Where, route)
	req.Columns = appendTested(slices.Clone(req.Grouping.By), req.Where)
	if err := sc.verify(ctx, req, route, lookup); err != nil {
		return nil, err
	}
	where, err := filter.Exactly(req.Where, sc.schema, sc.Collection, &route)
	if err != nil {
		return nil, err
	}
	plan, err := sc.planGroups(ctx, where, req.Grouping)
	if err != nil {
		return nil, setback{err}
	}
	var groups *group.Groups
	err = sc.AtOneMoment(ctx, route, lookup, func(ctx context.Context, at server.Moment) (err error) {
		groups, err = sc.total(ctx, at, sc.and(where.Filters()...), plan, route)
		return err
	})
	if err != nil {
		return nil, err
	}
	// As for a lookup of rows, only a few whole documents vouch for a remembered sample.
	if err := sc.verify(ctx, req, route, lookup && !groups.Lacking && groups.Met <= server.UsualFirstBatch && (groups.Met > 0 || !route.Rigid)); err != nil {
		return nil, err
	}
	sc.tell(ctx, "%s, %s: %s", sc.describe(req.Where, nil), plan, prose.Count(len(groups.Rows), "group"))
	rows := held{docs: groups.Rows}
	return decode.Start(ctx, plan.Schema, plan.Request(), sc.FullName(), unknownProgress, rows.produce)
}

// total groups the documents of a find, each once.
func (sc *scan) total(ctx context.Context, at server.Moment, f Find, plan *group.Plan, route server.Route) (*group.Groups, error) {
	run := func(limit int64, hint any, once bool) (*group.Groups, error) {
		stages := append(bson.A{bsonval.Op("$match", f.filter())}, plan.Stages(limit, once)...)
		q := aggregation(f.Collection, stages)
		q.Open = func(ctx context.Context, _ any) (*mongo.Cursor, error) {
			settings := options.Aggregate().SetAllowDiskUse(true)
			if hint != nil {
				settings.SetHint(hint)
			}
			return f.Aggregate(ctx, stages, settings)
		}
		docs, err := new(held).gather(ctx, at.Producer(q))
		if err != nil {
			return nil, err
		}
		groups, err := plan.Read(docs)
		if err != nil {
			return nil, setback{err}
		}
		return groups, nil
	}
	// An update can move a document within an index. So with no snapshot, the server drops those
	// that it meets again, and past a share of the collection it reads in the order of storage.
	once := route.Movable && !at.IsFixed() && f.IndexedByID && !route.Sharded
	if plan.HasKeys() {
		trial, err := run(trialDocuments, nil, once)
		switch {
		case err != nil || trial.Met < trialDocuments:
			return trial, err
		case len(trial.Rows) > trialDocuments*9/10:
			return nil, setback{fmt.Errorf("the first %s make %s", prose.Count(trialDocuments, "document"), prose.Count(len(trial.Rows), "group"))}
		}
	}
	if !once {
		return run(0, nil, false)
	}
	most := max(trialDocuments, sc.known.documents/server.SelectiveShare)
	if groups, err := run(most, nil, once); err != nil || groups.Met < most {
		return groups, err
	}
	return run(0, bsonval.Op("$natural", 1), false)
}
