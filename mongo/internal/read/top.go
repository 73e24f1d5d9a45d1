package read

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/mongo/internal/decode"
	"github.com/gadwall-db/gadwall/mongo/internal/filter"
	"github.com/gadwall-db/gadwall/mongo/internal/server"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// maxHeldBytes bounds the documents of a top and the groups of a grouping. They wait in memory
// until they are known to be right, so that the scan can still read every row instead.
const maxHeldBytes = 64 << 20

var errTooMuch = setback{fmt.Errorf("the answer passes %d MiB", maxHeldBytes>>20)}

// held are documents that wait in memory.
type held struct {
	docs  []bson.Raw
	bytes int
}

// gather returns all that a producer sends, if there is room for it beside h.
func (h *held) gather(ctx context.Context, produce bsonval.Producer) (docs []bson.Raw, err error) {
	room := maxHeldBytes - h.bytes
	err = produce(ctx, func(b bsonval.Batch) error {
		if room -= len(b.Data); room < 0 {
			return errTooMuch
		}
		for len(b.Data) > 0 {
			doc, err := b.Next()
			if err != nil {
				return err
			}
			docs = append(docs, doc)
		}
		return nil
	})
	return docs, err
}

func (h *held) add(docs ...bson.Raw) {
	for _, doc := range docs {
		h.docs, h.bytes = append(h.docs, doc), h.bytes+len(doc)
	}
}

// produce sends the documents as a cursor would.
func (h *held) produce(_ context.Context, send func(bsonval.Batch) error) error {
	for rest := h.docs; len(rest) > 0; {
		b := bsonval.Batch{More: len(h.docs) > server.UsualFirstBatch}
		for ; len(rest) > 0 && len(b.Data) < server.BatchBytes; rest = rest[1:] {
			b.Data = append(b.Data, rest[0]...)
		}
		if err := send(b); err != nil {
			return err
		}
	}
	return nil
}

func (sc *scan) describeTop(where *filter.Exact, top *tablefunc.Top) (string, error) {
	if top.Rows > int64(maxHeldBytes/2/sc.average) {
		return "", fmt.Errorf("%s would take over %d MiB", prose.Count(top.Rows, "document"), maxHeldBytes/2>>20)
	}
	order, err := where.Sorted(top.Order, sc.seen)
	if err != nil {
		return "", err
	}
	if len(top.Order) == 0 {
		return fmt.Sprint("limit ", top.Rows), nil
	}
	return fmt.Sprintf("sort %s, limit %d", bsonval.JSONOf(order.Sort), top.Rows), nil
}

// routeInOrder returns the route of a find of the first documents in an order.
func (sc *scan) routeInOrder(ctx context.Context, where []tablefunc.Condition, top tablefunc.Top) (route server.Route, indexed bool, err error) {
	short, _ := filter.Abridged(where)
	exact, err := filter.Exactly(short, sc.schema, sc.Collection, nil)
	if err != nil {
		return route, false, err
	}
	order, err := exact.Sorted(top.Order, sc.seen)
	if err != nil {
		return route, false, err
	}
	values := slices.IndexFunc(order.Tiers, func(tier []filter.Run) bool { return !tier[0].Null })
	f := sc.within(order.Tiers[values][0])
	f.limit = top.Rows
	route = f.route(ctx)
	return route, isLookup(where, route) || len(order.Keys) > 0 && slices.Contains(route.Keys, order.Keys[0].Name()), nil
}

// within returns the find of a run. One without an order keeps that of the argument sort.
func (f Find) within(run filter.Run) Find {
	if f = f.and(run.Filters...); run.Sort != nil {
		f.sort = run.Sort
	}
	return f
}

// startTop reads the documents among which the first rows are.
func (sc *scan) startTop(ctx context.Context, req tablefunc.Request) (*tablefunc.Scan, error) {
	route, indexed, err := sc.routeInOrder(ctx, req.Where, *req.Top)
	if err != nil {
		return nil, err
	}
	if err := sc.verify(ctx, req, route, indexed); err != nil {
		return nil, err
	}
	var found *picker
	err = sc.AtOneMoment(ctx, route, indexed, func(ctx context.Context, at server.Moment) error {
		found = sc.newPicker(at, req.Columns)
		_, err := found.pick(ctx, req.Where, *req.Top, route, true)
		return err
	})
	if err != nil {
		return nil, err
	}
	return sc.startPicked(ctx, req, route, found)
}

func (sc *scan) startPicked(ctx context.Context, req tablefunc.Request, route server.Route, found *picker) (*tablefunc.Scan, error) {
	if err := sc.schema.Vet(ctx, found.produce, req.Columns, sc.seen); err != nil {
		return nil, err
	}
	sent, _ := sc.push(ctx, req) // which has agreed
	sc.tell(ctx, "%s: %s in %s", sent, prose.Count(len(found.docs), "document"), prose.Count(found.finds, "find"))
	return decode.Start(ctx, sc.schema, req, sc.FullName(), unknownProgress, sc.watched(found.produce, req, route))
}

// A picker fetches the first documents in some order.
type picker struct {
	held
	scan  *scan
	from  Find
	at    server.Moment
	finds int
}

func (sc *scan) newPicker(at server.Moment, columns []int) *picker {
	p := &picker{scan: sc, from: sc.Find, at: at}
	p.from.projection = sc.projectionFor(sc.schema, columns, sc.seen)
	return p
}

// pick fetches the documents of a top, with or without those whose first key is NULL. It returns
// what the conditions have become.
func (p *picker) pick(ctx context.Context, conditions []tablefunc.Condition, top tablefunc.Top, route server.Route, nulls bool) (*filter.Exact, error) {
	where, err := filter.Exactly(conditions, p.scan.schema, p.from.Collection, &route)
	if err != nil {
		return nil, err
	}
	order, err := where.Sorted(top.Order, p.scan.seen)
	if err != nil {
		return nil, err
	}
	var met map[string]bool // without a snapshot, an update can bring a document twice
	if !p.at.IsFixed() && p.from.IndexedByID && !route.Sharded {
		met = map[string]bool{}
	}
	isSure := func(doc bson.Raw) bool {
		return where.IsSure(doc) && each.Passes(order.Keys, func(key filter.Field) bool { return key.IsRegular(doc) })
	}
	var last bson.Raw // of a run of the first tier that is enough by itself
	for wanted, tiers := top.Rows, order.Tiers; wanted > 0 && len(tiers) > 0; tiers = tiers[1:] {
		var inTier int64
		for _, run := range each.Where(tiers[0], func(run filter.Run) bool { return nulls || !run.Null }) {
			sure, err := p.take(ctx, p.from.within(run), wanted, met, isSure)
			if err != nil {
				return nil, err
			}
			if inTier += sure; sure >= max(top.Rows, 1) && len(tiers) == len(order.Tiers) {
				last = p.docs[len(p.docs)-1]
			}
		}
		wanted -= inTier
	}
	if len(order.Keys) > 0 {
		rest := p.from.and(order.Rest(last)...)
		rest.sort = nil
		_, err = p.take(ctx, rest, 0, met, isSure)
	}
	return where, err
}

// take fetches the first documents of a find, until so many of them are sure to be rows in
// their place, or with 0 all. An odd one may turn out to be no row, or to be NULL.
func (p *picker) take(ctx context.Context, f Find, wanted int64, met map[string]bool, isSure func(bson.Raw) bool) (sure int64, err error) {
	const growth = 4
	for f.limit = wanted; ; f.limit *= growth {
		p.finds++
		docs, err := p.gather(ctx, p.at.Producer(f.atOnce().query(1)))
		if err != nil {
			return 0, err
		}
		isAll, fresh := int64(len(docs)) != f.limit, map[string]bool{}
		if met != nil {
			docs = slices.DeleteFunc(docs, func(doc bson.Raw) bool {
				id := doc.Lookup("_id")
				key := string(id.Type) + string(id.Value)
				again := met[key] || fresh[key]
				fresh[key] = true
				return again
			})
		}
		if sure = int64(len(each.Where(docs, isSure))); sure >= wanted || isAll {
			if p.add(docs...); met != nil {
				maps.Copy(met, fresh)
			}
			return sure, nil
		}
	}
}
