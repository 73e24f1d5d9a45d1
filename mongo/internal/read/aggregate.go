package read

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/mongo/internal/decode"
	"github.com/gadwall-db/gadwall/mongo/internal/mongosh"
	"github.com/gadwall-db/gadwall/mongo/internal/relay"
	"github.com/gadwall-db/gadwall/mongo/internal/schema"
	"github.com/gadwall-db/gadwall/mongo/internal/server"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// PlanAggregate plans the pipeline that the arguments ask for.
func PlanAggregate(ctx context.Context, a server.Address, s *schema.Schema, args *tablefunc.Args) (*tablefunc.Plan, error) {
	stages, err := pipelineOf(args)
	if err != nil {
		return nil, err
	}
	c, err := server.OpenCollection(ctx, a, args.String("collection"))
	if err != nil {
		return nil, err
	}
	c.NoteRead(ctx, true)
	seen := new(schema.Sample)
	if s.NeedsSample() {
		if _, err := seen.Take(ctx, c.Client.Producer(aggregation(c, limited(stages, s.Size.Lookahead()))), s.Size, nil); err != nil {
			return nil, err
		}
		if seen.Documents() == 0 && !s.Listed {
			tablefunc.Warn(ctx, "the pipeline gives no documents, so its fields are unknown; name them in columns")
		}
	}
	if err := s.Infer(ctx, seen); err != nil {
		return nil, err
	}

	plan := relay.Enlist(ctx, s)
	if plan.Rows = largeGuess; seen.Complete {
		plan.Rows = seen.Documents()
	}
	plan.Init = func(ctx context.Context, req tablefunc.Request) (*tablefunc.Scan, error) {
		tablefunc.Notify(ctx, tablefunc.Notice{Verbose: true, Text: c.FullName() + ": " + bsonval.JSONOf(bsonval.Op("pipeline", stages))})
		route := c.RouteOf(ctx, bson.D{{Key: "aggregate", Value: c.Name()}, {Key: "pipeline", Value: stages}, {Key: "cursor", Value: bson.D{}}})
		return decode.Start(ctx, s, req, c.FullName(), unknownProgress, c.EachOnce(aggregation(c, stages), route, server.Extent{}))
	}
	return plan, nil
}

func aggregation(c *server.Collection, stages bson.A) server.Query {
	return server.Query{FirstBatch: server.UsualFirstBatch, BatchBytes: server.BatchBytes, Open: func(ctx context.Context, hint any) (*mongo.Cursor, error) {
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
	pipeline, err := mongosh.Value(args.String("pipeline"))
	if err != nil {
		return nil, fmt.Errorf("pipeline: %w", err)
	}
	malformed := errors.New("pipeline must be an array of stages, such as [{$match: {a: 1}}]")
	if pipeline.Kind != bson.TypeArray {
		return nil, malformed
	}
	stages := bson.A{}
	err = bsonval.EachElement(pipeline.Data, func(_ []byte, stage bsonval.Value) error {
		if stage.Kind != bson.TypeEmbeddedDocument {
			return malformed
		}
		stages = append(stages, bson.Raw(stage.Data))
		return bsonval.EachElement(stage.Data, func(name []byte, _ bsonval.Value) error {
			if why, refused := refusedStages[string(name)]; refused {
				return fmt.Errorf("%s is refused: %s", name, why)
			}
			return nil
		})
	})
	if sort != nil {
		stages = append(stages, bsonval.Op("$sort", sort))
	}
	return limited(stages, limit), err
}

func limited(stages bson.A, limit int64) bson.A {
	if limit == 0 {
		return stages
	}
	return append(slices.Clip(stages), bsonval.Op("$limit", limit))
}
