package mongo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"go.mongodb.org/mongo-driver/v2/bson"
	"golang.org/x/sync/errgroup"

	"github.com/gadwall-db/gadwall/internal/near"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A batch is a run of documents that nothing will overwrite.
type batch struct {
	data []byte
	// inArray says that the documents are the elements of an array, as in a server's
	// reply. Otherwise they follow one another, as in a file.
	inArray bool
	// origin, if not empty, says in an error where they are from.
	origin string
}

// next takes off the first document.
func (b *batch) next() (doc []byte, err error) {
	if b.inArray {
		if bson.Type(b.data[0]) != bson.TypeEmbeddedDocument {
			return nil, errCorrupt
		}
		b.data = b.data[bytes.IndexByte(b.data, 0)+1:]
	}
	size := valueSize(bson.TypeEmbeddedDocument, b.data)
	if size < 0 {
		return nil, errCorrupt
	}
	doc, b.data = b.data[:size], b.data[size:]
	return doc, nil
}

// A producer sends the batches of one cursor or set of files. If send fails, it
// cleans up and returns that error.
type producer func(ctx context.Context, send func(batch) error) error

// chunkBytes ends a chunk early, so that memory does not grow with the documents.
const chunkBytes = 4 << 20

// A scan decodes batches while its producers fetch the next ones.
type scan struct {
	schema  *schema
	request tablefunc.Request
	tally   *tablefunc.Tally
	source  string     // names the collection
	batches chan batch // closed when the producers have ended
	err     error      // theirs
	// start runs the producers. It waits for the first row to be wanted, since DuckDB
	// initialises all the scans of a statement long before it reads most of them.
	start   func()
	started sync.Once

	mu       sync.Mutex
	decoders []*decoder
	finished bool
}

func startScan(ctx context.Context, s *schema, req tablefunc.Request, source string, producers ...producer) (*tablefunc.Scan, error) {
	tally, err := s.tolerance.Start(ctx)
	if err != nil {
		return nil, err
	}
	sc := &scan{schema: s, request: req, tally: tally, source: source, batches: make(chan batch, 1)}
	sc.start = func() { go sc.produce(ctx, producers) }
	return &tablefunc.Scan{
		NewScanner: func(context.Context) (tablefunc.Scanner, error) { return &scanner{scan: sc}, nil },
		Close: func() error {
			sc.started.Do(func() { close(sc.batches) })
			for range sc.batches { // until every cursor is closed
				continue
			}
			sc.report(ctx)
			return nil
		},
	}, nil
}

func (s *scan) produce(ctx context.Context, producers []producer) {
	group, ctx := errgroup.WithContext(ctx)
	for _, produce := range producers {
		group.Go(func() error {
			return produce(ctx, func(b batch) error {
				select {
				case s.batches <- b:
					return nil
				case <-ctx.Done():
					return ctx.Err()
				}
			})
		})
	}
	s.err = group.Wait()
	close(s.batches)
}

type scanner struct {
	*scan
	decoder *decoder
	pending batch
}

func (s *scanner) Fill(ctx context.Context, out *tablefunc.Chunk) (rows int, err error) {
	if s.decoder == nil {
		s.decoder = newDecoder(s.schema, s.request, s.tally, out)
		s.mu.Lock()
		s.decoders = append(s.decoders, s.decoder)
		s.mu.Unlock()
	}
	defer func() { s.decoder.doc = nil }()
	for size := 0; rows < tablefunc.ChunkRows && (size < chunkBytes || rows == 0); {
		if len(s.pending.data) == 0 {
			if rows > 0 && len(s.batches) == 0 { // LIMIT should not wait for rows that it may not need
				break
			}
			if more, err := s.receive(ctx); !more {
				return rows, err
			}
			s.decoder.source = cmp.Or(s.pending.origin, s.source)
			continue
		}
		doc, err := s.pending.next()
		if err != nil {
			return 0, err
		}
		size += len(doc)
		kept, err := s.decoder.decode(doc, rows)
		if err != nil {
			return 0, s.failure(ctx, err)
		}
		if kept {
			rows++
		}
	}
	return rows, nil
}

// failure says where a document came from. If the rows are being stored and a larger sample
// would help, it asks for the statement to be run again with one.
func (s *scanner) failure(ctx context.Context, err error) error {
	if s.pending.origin != "" {
		err = fmt.Errorf("%s: %w", s.pending.origin, err)
	}
	if !s.schema.stores || !errors.As(err, new(surprise)) {
		return err
	}
	tablefunc.Shared(ctx).Store(inspectAll{}, true)
	return tablefunc.Rebind(err)
}

func (s *scanner) receive(ctx context.Context) (more bool, err error) {
	s.pending = batch{}
	s.started.Do(s.start)
	select {
	case <-ctx.Done():
		return false, ctx.Err()
	case s.pending, more = <-s.batches:
	}
	if more {
		return true, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.finished = s.err == nil
	return false, s.err
}

// report tells the user of all that the rows do not show.
func (s *scan) report(ctx context.Context) {
	var documents int64
	missed, found, asked := map[string]int64{}, map[string]int64{}, map[string]bool{}
	for _, d := range s.decoders {
		documents += d.documents
		for _, o := range d.objects {
			for key, slot := range o.slots {
				switch found[o.path+key] += slot.seen; {
				case o.inferred && !slot.held && slot.seen > 0:
					missed[o.path+key] += slot.seen
				case slot.targets != nil && (s.schema.listed && !o.inferred || slot.targets[0].declared && slot.targets[0].fallback == ""):
					asked[o.path+key] = true
				}
			}
		}
	}
	if len(missed) > 0 && s.schema.extra == "" {
		tablefunc.Warn(ctx, "no column holds %s, which the sample missed. Use sample_size = -1, extra = 'extra' or columns", listFields(missed))
	}
	if s.decoders != nil {
		s.reportFallbacks(ctx)
	}
	if s.finished && documents > 0 {
		reportAbsent(ctx, asked, found)
	}
}

func (s *scan) reportFallbacks(ctx context.Context) {
	var found []string
	for _, t := range s.decoders[0].columns {
		if !t.spared {
			found = append(found, t.fallbacks()...)
		}
	}
	if found != nil {
		tablefunc.Warn(ctx, "for want of a closer type, it reads %s. Choose one with types = {'field': 'TYPE'}", prose.Some(found))
	}
}

// reportAbsent warns of fields that the user asked for and no document has, as after a typo.
func reportAbsent(ctx context.Context, asked map[string]bool, found map[string]int64) {
	maps.DeleteFunc(found, func(_ string, seen int64) bool { return seen == 0 })
	for _, path := range slices.Sorted(maps.Keys(asked)) {
		if found[path] > 0 {
			continue
		}
		hint := ""
		if meant, ok := near.Name(path, slices.Sorted(maps.Keys(found))); ok {
			hint = fmt.Sprintf("; did you mean %q?", meant)
		}
		tablefunc.Warn(ctx, "no document that was read has the field %q%s", path, hint)
	}
}

func listFields(counts map[string]int64) string {
	var parts []string
	for _, path := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%q (%s)", path, prose.Count(counts[path], "value")))
	}
	return prose.Some(parts)
}
