package read

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/mongo/internal/schema"
	"github.com/gadwall-db/gadwall/mongo/internal/server"
	"github.com/gadwall-db/gadwall/mongo/internal/shape"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// shapeOf grows a shape by some documents from each end, or with 0 by all. It also returns their average size.
func (f Find) shapeOf(ctx context.Context, s *shape.Shape, documents int64) (_ *shape.Shape, average int64, err error) {
	const mostBytes = 32 << 20 // from each end
	f.limit = documents
	finds := []Find{f}
	if documents > 0 && f.IndexedByID {
		f.limit = (documents + 1) / 2
		last := f
		f.sort, last.sort = bsonval.Op("_id", 1), bsonval.Op("_id", -1)
		finds = []Find{f, last}
	}
	grower := s.Grower()
	var seen schema.SampleSize
	for _, f := range finds {
		before := seen
		err := f.atOnce().producer()(ctx, func(b bsonval.Batch) error {
			for rest := b; len(rest.Data) > 0; seen.Documents++ {
				if _, err := rest.Next(); err != nil {
					return err
				}
			}
			if seen.Bytes += int64(len(b.Data)); documents > 0 && seen.Bytes-before.Bytes > mostBytes {
				return cmp.Or(grower.Add(b), bsonval.ErrEnough)
			}
			return grower.Add(b)
		})
		if err != nil && !errors.Is(err, bsonval.ErrEnough) {
			return nil, 0, err
		}
		if err == nil && seen.Documents < f.limit {
			break // these were all
		}
	}
	return grower.Shape(), seen.Bytes / max(1, seen.Documents), nil
}

// A ShapeRow is what a copy needs to know before it begins.
type ShapeRow struct {
	Shape     string
	Documents *int64
	Cuts      [][]byte
	UUID      string
}

// DescribeShape returns the row of mongo_shape.
func DescribeShape(ctx context.Context, args *tablefunc.Args) ([]ShapeRow, error) {
	a, err := server.AddressOf(args)
	size := args.Int("sample_size")
	if size < 1 && size != -1 {
		return nil, errors.New("sample_size must be above 0, or -1 for all documents")
	}
	s := shape.New(shape.Target(args.String("target")))
	if args.Has("shape") && err == nil {
		s, err = shape.Parse(args.String("shape"))
	}
	if err != nil {
		return nil, err
	}
	collection, err := server.OpenCollection(ctx, a, args.String("collection"))
	if err != nil {
		return nil, err
	}
	f := Find{Collection: collection}
	s, average, err := f.shapeOf(ctx, s, max(0, size))
	if err != nil {
		return nil, err
	}
	row := ShapeRow{Shape: s.String(), Cuts: [][]byte{}, UUID: collection.UUID}
	if f.IndexedByID {
		documents, err := f.EstimatedDocumentCount(ctx)
		if err != nil {
			return nil, f.Client.Explain(err)
		}
		if row.Documents = &documents; args.Int("part_bytes") > 0 {
			if row.Cuts, err = f.cuts(ctx, min(documents, documents*average/args.Int("part_bytes")+1)); err != nil {
				return nil, err
			}
		}
	}
	return []ShapeRow{row}, nil
}

// cuts returns rising _ids, of any kinds, that make parts of about one size.
func (f Find) cuts(ctx context.Context, parts int64) ([][]byte, error) {
	const drawsPerPart, mostParts = 20, 1000
	cuts := [][]byte{}
	if parts = min(parts, mostParts); parts <= 1 {
		return cuts, nil
	}
	var drawn [][]byte
	stages := bson.A{bsonval.Op("$sample", bsonval.Op("size", parts*drawsPerPart)), bsonval.Op("$project", bsonval.Op("_id", 1)), byID(1)}
	err := f.Client.Producer(aggregation(f.Collection, stages))(ctx, func(b bsonval.Batch) error {
		for len(b.Data) > 0 {
			id, err := b.Next()
			if drawn = append(drawn, id); err != nil {
				return err
			}
		}
		return nil
	})
	for i := int64(1); i < parts && len(drawn) > 0; i++ {
		cuts = append(cuts, drawn[i*int64(len(drawn))/parts])
	}
	return slices.CompactFunc(cuts, func(a, b []byte) bool { return keyOf(a) == keyOf(b) }), err
}
