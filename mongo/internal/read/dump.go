package read

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/gadwall-db/gadwall/internal/coding"
	"github.com/gadwall-db/gadwall/internal/files"
	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/mongo/internal/decode"
	"github.com/gadwall-db/gadwall/mongo/internal/relay"
	"github.com/gadwall-db/gadwall/mongo/internal/schema"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// PlanDump plans a read of dumps.
func PlanDump(ctx context.Context, args *tablefunc.Args) (*tablefunc.Plan, error) {
	s, schemaErr := schema.New(ctx, args, relay.IsStudying(ctx))
	found, err := files.Find(args.Strings("path")...)
	if err = errors.Join(schemaErr, err); err != nil {
		return nil, err
	}
	found.Sources = slices.DeleteFunc(found.Sources, func(f *files.Source) bool { return isMetadata(f.Name) })
	if len(found.Sources) == 0 {
		return nil, errors.New("the path names only JSON files; give the .bson files of a dump")
	}
	// What the previews leave open waits for the scan, or else for the end of the statement.
	_, _ = tablefunc.Hold(ctx, found, func() (*files.Set, error) { return found, nil })
	seen := new(schema.Sample)
	if s.NeedsSample() {
		if err := sampleFiles(ctx, seen, found.Sources, s.Size); err != nil {
			return nil, err
		}
	}
	if err := s.Infer(ctx, seen); err != nil {
		return nil, err
	}

	total := found.Size()
	plan := relay.Enlist(ctx, s)
	if plan.Rows = seen.Documents(); !seen.Complete {
		plan.Rows = total / max(100, seen.Root.Bytes/max(1, seen.Documents()))
	}
	plan.Init = func(ctx context.Context, req tablefunc.Request) (*tablefunc.Scan, error) {
		done := new(atomic.Int64)
		progress := func() float64 { return float64(done.Load()) / float64(max(1, total)) }
		if hidden := found.PassedOver(); hidden != "" {
			tablefunc.Warn(ctx, "%s", hidden)
		}
		return decode.Start(ctx, s, req, "", progress, readFiles(found.Sources, coding.Options{BytesRead: done}))
	}
	return plan, nil
}

// isMetadata knows the files that mongodump writes beside the documents.
func isMetadata(path string) bool { return strings.HasSuffix(strings.TrimSuffix(path, ".gz"), ".json") }

// sampleFiles gives each file its share of what is left of the sample.
func sampleFiles(ctx context.Context, seen *schema.Sample, sources []*files.Source, size schema.SampleSize) error {
	complete := true
	for i := range sources {
		share, left := size, int64(len(sources)-i)
		if size.Documents > 0 {
			share.Documents = max(1, (size.Documents-seen.Documents())/left)
		}
		if size.Bytes > 0 {
			share.Bytes = max(1, (size.Bytes-seen.Root.Bytes)/left)
		}
		if _, err := seen.Take(ctx, readFiles(sources[i:i+1], coding.Options{Preview: true}), share, nil); err != nil {
			return err
		}
		complete = complete && seen.Complete
	}
	seen.Complete = complete
	return nil
}

func readFiles(sources []*files.Source, options coding.Options) bsonval.Producer {
	options.Kind = coding.BSON
	return func(ctx context.Context, send func(bsonval.Batch) error) error {
		entries := coding.NewReader(options, sources...)
		defer entries.Close()
		for ctx.Err() == nil {
			entry, err := entries.Next()
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err == nil && !isMetadata(entry.Name) {
				err = bsonval.SplitDocuments(entry, entry.Name, func(b bsonval.Batch) error {
					if len(b.Data) > 0 && isBucket(b.Data) {
						return fmt.Errorf("%s holds the compressed buckets of a time series, not its measurements: load it with mongorestore, and read it with mongo_scan", entry.Name)
					}
					return send(b)
				})
			}
			if err != nil {
				return err
			}
		}
		return ctx.Err()
	}
}

// isBucket reports whether the first of some documents is the stored form of a time series.
func isBucket(docs bson.Raw) bool {
	has := func(kind bson.Type, path ...string) bool { return docs.Lookup(path...).Type == kind }
	return has(bson.TypeObjectID, "_id") && has(bson.TypeInt32, "control", "version") && has(bson.TypeEmbeddedDocument, "data") &&
		has(bson.TypeEmbeddedDocument, "control", "min") && has(bson.TypeEmbeddedDocument, "control", "max")
}
