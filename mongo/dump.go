package mongo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/gadwall-db/gadwall/internal/files"
	"github.com/gadwall-db/gadwall/tablefunc"
)

func readFunction() *tablefunc.Table {
	return &tablefunc.Table{
		Spec: tablefunc.Spec{
			Name: "bson_read",
			Doc:  "Reads mongodump's .bson and .bson.gz files, with no server. The sample is taken from the start of the files.",
			Params: []tablefunc.Param{
				{Name: "path", Type: tablefunc.List{Elem: tablefunc.Varchar}, Doc: "A file, a folder, a glob, or a list of them."},
			},
			Named:    schemaParams,
			Examples: []string{`SELECT status, count(*) FROM bson_read('dump/app/orders.bson') GROUP BY ALL`},
			External: true,
		},
		Bind: planRead,
	}
}

func planRead(ctx context.Context, args *tablefunc.Args) (*tablefunc.Plan, error) {
	s, schemaErr := newSchema(ctx, args)
	found, err := files.Find(args.Strings("path")...)
	if err = errors.Join(schemaErr, err); err != nil {
		return nil, err
	}
	found.Sources = slices.DeleteFunc(found.Sources, func(f *files.Source) bool { return isMetadata(f.Name) })
	if len(found.Sources) == 0 {
		return nil, errors.New("the path names only JSON files; give the .bson files of a dump")
	}
	// What the previews leave open waits for the scan, or else for the end of the statement.
	_, release, _ := tablefunc.Hold(ctx, found, func() (*files.Set, error) { return found, nil })
	defer release() //nolint:errcheck // it was only read
	seen := new(sample)
	if s.needsSample() {
		if err := sampleFiles(ctx, seen, found.Sources, s.size); err != nil {
			return nil, err
		}
	}
	if err := s.infer(ctx, seen); err != nil {
		return nil, err
	}

	total := found.Size()
	plan := s.plan(ctx)
	if plan.Rows = seen.documents(); !seen.complete {
		plan.Rows = total / max(100, seen.root.bytes/max(1, seen.documents()))
	}
	plan.Init = func(ctx context.Context, req tablefunc.Request) (*tablefunc.Scan, error) {
		done := new(atomic.Int64)
		scan, err := startScan(ctx, s, req, "", readFiles(found.Sources, (*files.Source).Open, done))
		if err != nil {
			return nil, err
		}
		scan.Progress = func() float64 { return float64(done.Load()) / float64(max(1, total)) }
		if hidden := found.PassedOver(); hidden != "" {
			tablefunc.Warn(ctx, "%s", hidden)
		}
		return scan, nil
	}
	return plan, nil
}

// isMetadata knows the files that mongodump writes beside the documents.
func isMetadata(path string) bool { return strings.HasSuffix(strings.TrimSuffix(path, ".gz"), ".json") }

// sampleFiles gives each file its share of what is left of the sample.
func sampleFiles(ctx context.Context, seen *sample, sources []*files.Source, size sampleSize) error {
	complete := true
	for i := range sources {
		share, left := size, int64(len(sources)-i)
		if size.documents > 0 {
			share.documents = max(1, (size.documents-seen.documents())/left)
		}
		if size.bytes > 0 {
			share.bytes = max(1, (size.bytes-seen.root.bytes)/left)
		}
		if _, err := seen.take(ctx, readFiles(sources[i:i+1], (*files.Source).Preview, nil), share, nil); err != nil {
			return err
		}
		complete = complete && seen.complete
	}
	seen.complete = complete
	return nil
}

func readFiles(sources []*files.Source, open func(*files.Source, files.Options) (*files.File, error), done *atomic.Int64) producer {
	return func(ctx context.Context, send func(batch) error) error {
		for _, source := range sources {
			file, err := open(source, files.Options{Kind: files.BSON, BytesRead: done})
			if err == nil {
				err = readFile(ctx, file, send)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
}

func readFile(ctx context.Context, file *files.File, send func(batch) error) error {
	defer file.Close()
	for ctx.Err() == nil {
		entry, err := file.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && !isMetadata(entry.Name) {
			err = splitDocuments(entry, entry.Name, func(b batch) error {
				if len(b.data) > 0 && isBucket(b.data) {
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

// isBucket reports whether the first of some documents is the stored form of a time series.
func isBucket(docs bson.Raw) bool {
	has := func(kind bson.Type, path ...string) bool { return docs.Lookup(path...).Type == kind }
	return has(bson.TypeObjectID, "_id") && has(bson.TypeInt32, "control", "version") && has(bson.TypeEmbeddedDocument, "data") &&
		has(bson.TypeEmbeddedDocument, "control", "min") && has(bson.TypeEmbeddedDocument, "control", "max")
}

// splitDocuments sends the documents that follow one another in r. It checks each one
// whole, since the decoder passes over the fields that a query does not use.
func splitDocuments(r io.Reader, name string, send func(batch) error) error {
	const (
		blockBytes = 1 << 20
		// The server's own documents, such as those of the oplog, may be a little larger.
		largest = maxDocumentBytes + 16<<10
	)
	var rest []byte
	var offset, number int64
	fail := func(problem error) error {
		return fmt.Errorf("%s: document %d, at byte %d: %w. Is this a whole .bson file from mongodump?", name, number+1, offset, problem)
	}
	for need, ended := 0, false; !ended; {
		block := make([]byte, max(need, blockBytes))
		filled := copy(block, rest)
		for filled < len(block) && !ended {
			n, err := r.Read(block[filled:])
			if filled, ended = filled+n, err != nil; ended && !errors.Is(err, io.EOF) {
				return err
			}
		}
		for rest, need = block[:filled], 0; len(rest) >= 4; {
			size := int(le.Uint32(rest))
			if size < 5 || size > largest {
				return fail(fmt.Errorf("its length of %d bytes is impossible", size))
			}
			if size > len(rest) {
				need = size
				break
			}
			if valueSize(bson.TypeEmbeddedDocument, rest) != size {
				return fail(errCorrupt)
			}
			if err := document(rest[:size]).check(0, false); err != nil {
				return fail(err)
			}
			rest, offset, number = rest[size:], offset+int64(size), number+1
		}
		if err := send(batch{data: block[:filled-len(rest)], origin: name}); err != nil {
			return err
		}
	}
	if len(rest) > 0 {
		return fail(errors.New("the file ends in the middle of it"))
	}
	return nil
}
