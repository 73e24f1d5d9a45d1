package mongo

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/gadwall-db/gadwall/tablefunc"
)

func aggregateFunction() *tablefunc.Table {
	return &tablefunc.Table{
		Spec: tablefunc.Spec{
			Name: "mongo_aggregate",
			Doc: "Runs an aggregation pipeline on the server. It runs once more, with a $limit, to infer types, " +
				"unless columns gives them all. $out and $merge are refused.",
			Params: []tablefunc.Param{
				collectionParam,
				{Name: "pipeline", Type: tablefunc.Varchar, Doc: "An array of stages, in Extended JSON or as mongosh writes it."},
			},
			Named:    slices.Concat(serverParams, schemaParams, orderParams),
			Examples: []string{`FROM mongo_aggregate('orders', '[{$group: {_id: "$status", orders: {$sum: 1}}}]', database = 'app')`},
			External: true,
		},
		Bind: planAggregate,
	}
}

func planAggregate(ctx context.Context, args *tablefunc.Args) (*tablefunc.Plan, error) {
	a, addressErr := addressOf(args)
	s, schemaErr := newSchema(ctx, args)
	stages, err := pipelineOf(args)
	if err = errors.Join(addressErr, schemaErr, err); err != nil {
		return nil, err
	}
	c, err := openCollection(ctx, a, args.String("collection"))
	if err != nil {
		return nil, err
	}
	c.noteRead(ctx, true)
	seen := new(sample)
	if s.needsSample() {
		if _, err := seen.take(ctx, c.client.producer(c.aggregation(limited(stages, s.size.lookahead()))), s.size, nil); err != nil {
			return nil, err
		}
		if seen.documents() == 0 && !s.listed {
			tablefunc.Warn(ctx, "the pipeline gives no documents, so its fields are unknown; name them in columns")
		}
	}
	if err := s.infer(ctx, seen); err != nil {
		return nil, err
	}

	plan := s.plan(ctx)
	if plan.Rows = largeGuess; seen.complete {
		plan.Rows = seen.documents()
	}
	plan.Init = func(ctx context.Context, req tablefunc.Request) (*tablefunc.Scan, error) {
		tablefunc.Notify(ctx, tablefunc.Notice{Verbose: true, Text: c.fullName() + ": " + jsonOf(op("pipeline", stages))})
		route := c.routeOf(ctx, bson.D{{Key: "aggregate", Value: c.Name()}, {Key: "pipeline", Value: stages}, {Key: "cursor", Value: bson.D{}}})
		scan, err := startScan(ctx, s, req, c.fullName(), c.eachOnce(c.aggregation(stages), route, 0, 0))
		if err == nil {
			scan.Progress = unknownProgress
		}
		return scan, err
	}
	return plan, nil
}

func (c *collection) aggregation(stages bson.A) query {
	return query{firstBatch: serverFirstBatch, batchBytes: batchBytes, open: func(ctx context.Context, hint any) (*mongo.Cursor, error) {
		settings := options.Aggregate()
		if hint != nil {
			settings.SetHint(hint).SetAllowDiskUse(true)
		}
		return c.Aggregate(ctx, stages, settings)
	}}
}

// refusedStages says why each stage has no place in a query.
var refusedStages = map[string]string{
	"$out":          "a query must not write; use COPY with FORMAT mongo",
	"$merge":        "a query must not write; use COPY with FORMAT mongo",
	"$changeStream": "it never ends",
}

func pipelineOf(args *tablefunc.Args) (bson.A, error) {
	sort, limit, err := orderOf(args)
	if err != nil {
		return nil, err
	}
	pipeline, err := parseValue(args.String("pipeline"))
	if err != nil {
		return nil, fmt.Errorf("pipeline: %w", err)
	}
	malformed := errors.New("pipeline must be an array of stages, such as [{$match: {a: 1}}]")
	if pipeline.kind != bson.TypeArray {
		return nil, malformed
	}
	stages := bson.A{}
	err = eachElement(pipeline.data, func(_ []byte, stage value) error {
		if stage.kind != bson.TypeEmbeddedDocument {
			return malformed
		}
		stages = append(stages, bson.Raw(stage.data))
		return eachElement(stage.data, func(name []byte, _ value) error {
			if why, refused := refusedStages[string(name)]; refused {
				return fmt.Errorf("%s is refused: %s", name, why)
			}
			return nil
		})
	})
	if sort != nil {
		stages = append(stages, op("$sort", sort))
	}
	return limited(stages, limit), err
}

func limited(stages bson.A, limit int64) bson.A {
	if limit == 0 {
		return stages
	}
	return append(slices.Clip(stages), op("$limit", limit))
}
