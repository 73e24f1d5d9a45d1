package read

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
	"golang.org/x/sync/errgroup"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/mongo/internal/decode"
	"github.com/gadwall-db/gadwall/mongo/internal/server"
	"github.com/gadwall-db/gadwall/mongo/internal/shape"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A copying is a read of documents under a shape. It has at most one of a filter, ids and bounds.
type copying struct {
	Find
	shape   *shape.Shape
	ids     []bson.Raw // not nil if they are asked for
	at      server.ClusterTime
	bounds  bson.D // min and max, as find takes them
	keyOnly bool
}

// PlanCopy plans the exact read that the arguments ask for.
func PlanCopy(ctx context.Context, args *tablefunc.Args) (*tablefunc.Plan, error) {
	c, err := copyingOf(ctx, args)
	if err != nil {
		return nil, err
	}
	c.NoteRead(ctx, !c.IndexedByID)
	if args.Has("shape") {
		c.shape, err = shape.Parse(args.String("shape"))
	} else {
		c.shape, _, err = c.shapeOf(ctx, shape.New(shape.DuckDB), 0)
	}
	if err != nil {
		return nil, err
	}
	s, plan := c.shape.Schema(c.ids != nil)
	if plan.Rows = largeGuess; c.ids != nil {
		plan.Rows = int64(len(c.ids))
	}
	plan.Init = func(ctx context.Context, req tablefunc.Request) (*tablefunc.Scan, error) {
		c := c
		c.keyOnly = slices.Equal(req.Columns, []int{0})
		return decode.Start(ctx, s, req, c.FullName(), unknownProgress, c.produce)
	}
	return plan, nil
}

func copyingOf(ctx context.Context, args *tablefunc.Args) (c copying, err error) {
	for _, name := range []string{"min", "max"} {
		if args.Has(name) {
			id, err := idDocument(args.String(name))
			if c.bounds = append(c.bounds, bson.E{Key: name, Value: id}); err != nil {
				return c, fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	if args.Has("ids") {
		if c.ids, err = each.Try(args.Strings("ids"), idDocument); err != nil {
			return c, fmt.Errorf("ids: %w", err)
		}
		c.ids = append([]bson.Raw{}, c.ids...)
	}
	if args.Has("as_of") {
		_, _ = fmt.Sscan(args.String("as_of"), &c.at) // it is a UBIGINT
	}
	a, err := server.AddressOf(args)
	if err == nil {
		c.Find, err = NewFind(ctx, a, args)
	}
	switch byKey := c.ids != nil || c.bounds != nil; {
	case err != nil:
	case byKey && c.filters != nil, c.ids != nil && c.bounds != nil:
		err = errors.New("give only one of filter, ids, and min and max")
	case byKey && !c.IndexedByID:
		err = errors.New("ids, min and max need a collection, and not a view or a time series")
	case c.at != 0 && c.ids == nil:
		err = errors.New("as_of goes only with ids")
	}
	return c, err
}

func idDocument(data string) (bson.Raw, error) {
	doc := []byte(data)
	if bsonval.Size(bson.TypeEmbeddedDocument, doc) != len(doc) || bsonval.Document(doc).Check(0, false) != nil || bson.Raw(doc).Lookup("_id").IsZero() {
		return nil, errors.New("it takes the BSON of {_id: …}, as mongo_changes and mongo_shape give it")
	}
	return doc, nil
}

// produce sends the documents for as long as they are within the shape. After one that is not, it
// only inspects the rest, so that the next try is the last.
func (c copying) produce(ctx context.Context, send func(bsonval.Batch) error) error {
	grower := c.shape.Grower()
	sendIfWithin := func(b bsonval.Batch) error {
		if grower.Grown {
			return nil
		}
		return send(b)
	}
	check := func(b bsonval.Batch) error {
		if err := grower.Add(b); err != nil {
			return err
		}
		return sendIfWithin(b)
	}
	var err error
	if c.ids == nil {
		err = ahead(c.documents)(ctx, check)
	} else {
		err = c.lookUp(ctx, check, func(id bsonval.Value) error {
			if !grower.AddGone(id) {
				return nil
			}
			key := append(bsoncore.AppendHeader(nil, bsoncore.Type(id.Kind), "_id"), id.Data...)
			return sendIfWithin(bsonval.Batch{Data: bsoncore.BuildDocument(nil, bsoncore.AppendBooleanElement(key, shape.GoneKey, true))})
		})
	}
	if err == nil && grower.Grown {
		return c.shape.OutgrownBy(grower.Shape())
	}
	return err
}

// ahead lets a producer fetch a batch while the one before is being sent.
func ahead(produce bsonval.Producer) bsonval.Producer {
	return func(ctx context.Context, send func(bsonval.Batch) error) error {
		group, ctx := errgroup.WithContext(ctx)
		batches := make(chan bsonval.Batch)
		group.Go(func() error {
			defer close(batches)
			return produce(ctx, func(b bsonval.Batch) error {
				select {
				case batches <- b:
					return nil
				case <-ctx.Done():
					return ctx.Err()
				}
			})
		})
		group.Go(func() error {
			for b := range batches {
				if err := send(b); err != nil {
					return err
				}
			}
			return nil
		})
		return group.Wait()
	}
}

// documents sends each once. Without a filter it walks the index of _id, whose bounds cross from
// one kind of value to the next. In the order of storage it could meet a key that was deleted
// and inserted again twice.
func (c copying) documents(ctx context.Context, send func(bsonval.Batch) error) error {
	if c.keyOnly {
		c.projection = bsonval.Op("_id", 1)
	}
	if c.filters != nil || !c.IndexedByID {
		extent := server.Extent{Parts: 1}
		if c.IndexedByID {
			known := new(survey)
			c.count(ctx, known)
			extent.Documents = max(1, known.documents)
		}
		return c.EachOnce(c.query(1), c.route(ctx), extent)(ctx, send)
	}
	concern, err := c.Settled(ctx)
	if err != nil {
		return err
	}
	fields := append(bsonval.Op("hint", bsonval.Op("_id", 1)), c.bounds...)
	if c.keyOnly {
		fields = append(fields, bson.E{Key: "projection", Value: c.projection})
	}
	return c.Client.Producer(c.Command(fields, concern))(ctx, send)
}

// lookUp sends the documents that have the ids, and tells of the ids that none has. It reads the
// snapshot at c.at while the server has it, and then the present.
func (c copying) lookUp(ctx context.Context, send func(bsonval.Batch) error, gone func(bsonval.Value) error) (err error) {
	const mostIDs, mostBytes = 10_000, 4 << 20 // in one request
	var concern bson.D
	if c.at != 0 {
		concern = server.AsOf(c.at)
	}
	asked := map[string]bool{}
	for rest := c.ids; len(rest) > 0; {
		wanted := map[string]bsonval.Value{}
		for size := 0; len(rest) > 0 && len(wanted) < mostIDs && size < mostBytes; rest = rest[1:] {
			if key := keyOf(rest[0]); !asked[key] {
				asked[key], wanted[key], size = true, bsonval.IDOf(rest[0]), size+len(rest[0])
			}
		}
		if c.at != 0 {
			if err = c.fetch(ctx, wanted, concern, send); server.LacksSnapshot(err) {
				c.at, concern = 0, nil
			}
		}
		if c.at == 0 && concern == nil {
			if concern, err = c.Settled(ctx); err != nil {
				return err
			}
		}
		if c.at == 0 {
			err = c.fetch(ctx, wanted, concern, send)
		}
		for _, id := range wanted {
			if err == nil {
				err = gone(id)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// keyOf is the same for two documents if the server holds their _ids equal, collations aside.
func keyOf(doc []byte) string {
	id := bsonval.IDOf(doc)
	key, err := id.Spell(bsonval.KeyJSON)
	if err != nil { // which decoding will report
		return string(id.Data)
	}
	return string(key)
}

// fetch takes out of wanted what it finds. Under a collation the server may also find "A" for "a",
// which is another row.
func (c copying) fetch(ctx context.Context, wanted map[string]bsonval.Value, concern bson.D, send func(bsonval.Batch) error) error {
	ids := make([]bson.RawValue, 0, len(wanted))
	for _, id := range wanted {
		ids = append(ids, bson.RawValue{Type: id.Kind, Value: id.Data})
	}
	found := map[string]bool{}
	find := c.Command(bsonval.Op("filter", bsonval.Op("_id", bsonval.Op("$in", ids))), concern)
	return c.Client.Producer(find)(ctx, func(b bsonval.Batch) error {
		kept := b.Data[:0]
		for len(b.Data) > 0 {
			doc, err := b.Next()
			if err != nil {
				return err
			}
			if key := keyOf(doc); found[key] {
				return fmt.Errorf("%s is on two shards, so _id is no key of this collection: give sync a --key", bsonval.Describe(doc))
			} else if wanted[key].Kind != 0 {
				delete(wanted, key)
				kept, found[key] = append(kept, doc...), true
			}
		}
		return send(bsonval.Batch{Data: kept})
	})
}
