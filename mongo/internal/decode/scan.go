// Package decode writes documents into DuckDB's vectors as a schema says, wherever they come from.
package decode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/mongo/internal/schema"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// chunkBytes ends a chunk early, so that memory does not grow with the documents.
const chunkBytes = 4 << 20

// A scan decodes batches while its producers fetch the next ones.
type scan struct {
	schema  *schema.Schema
	request tablefunc.Request
	tally   *tablefunc.Tally
	source  string             // names the collection
	batches chan bsonval.Batch // closed when the producers have ended
	err     error              // theirs
	// start runs the producers. It waits for the first row to be wanted, since DuckDB
	// initialises all the scans of a statement long before it reads most of them.
	start    func()
	started  sync.Once
	finished atomic.Bool

	mu       sync.Mutex
	decoders []*decoder
}

// Start returns a scan of what the producers send. Its rejects name source, unless a batch has an origin.
func Start(ctx context.Context, s *schema.Schema, req tablefunc.Request, source string, progress func() float64, producers ...bsonval.Producer) (*tablefunc.Scan, error) {
	tally, err := s.Tolerance.Start(ctx)
	if err != nil {
		return nil, err
	}
	sc := &scan{schema: s, request: req, tally: tally, source: source, batches: make(chan bsonval.Batch, 1)}
	sc.start = func() { go sc.produce(ctx, producers) }
	return &tablefunc.Scan{
		NewScanner: func(context.Context) (tablefunc.Scanner, error) { return &scanner{scan: sc}, nil },
		Progress:   progress,
		Close: func() error {
			sc.started.Do(func() { close(sc.batches) })
			for range sc.batches { // until every cursor is closed
				continue
			}
			if sc.decoders != nil {
				sc.report(ctx)
			}
			return nil
		},
	}, nil
}

func (s *scan) produce(ctx context.Context, producers []bsonval.Producer) {
	group, ctx := errgroup.WithContext(ctx)
	for _, produce := range producers {
		group.Go(func() error {
			return produce(ctx, func(b bsonval.Batch) error {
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
	pending bsonval.Batch
}

func (s *scanner) Fill(ctx context.Context, out *tablefunc.Chunk) (rows int, err error) {
	if s.decoder == nil {
		s.decoder = newDecoder(ctx, s.schema, s.request, s.tally, out)
		s.mu.Lock()
		s.decoders = append(s.decoders, s.decoder)
		s.mu.Unlock()
	}
	defer func() { s.decoder.doc = nil }()
	for size := 0; rows < tablefunc.ChunkRows && (size < chunkBytes || rows == 0); {
		if len(s.pending.Data) == 0 {
			if rows > 0 && len(s.batches) == 0 { // LIMIT should not wait for rows that it may not need
				break
			}
			if more, err := s.receive(ctx); !more {
				return rows, err
			}
			s.decoder.source = cmp.Or(s.pending.Origin, s.source)
			continue
		}
		doc, err := s.pending.Next()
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
	if s.pending.Origin != "" {
		err = fmt.Errorf("%s: %w", s.pending.Origin, err)
	}
	if !s.schema.Stores || !errors.As(err, new(surprise)) {
		return err
	}
	schema.InspectAll(ctx)
	return tablefunc.Rebind(err)
}

func (s *scanner) receive(ctx context.Context) (more bool, err error) {
	s.pending = bsonval.Batch{}
	s.started.Do(s.start)
	select {
	case <-ctx.Done():
		return false, ctx.Err()
	case s.pending, more = <-s.batches:
	}
	if more {
		return true, nil
	}
	s.finished.Store(s.err == nil)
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
				case slot.targets != nil && (s.schema.Listed && !o.inferred || slot.targets[0].IsGiven()):
					asked[o.path+key] = true
				}
			}
		}
	}
	var late, fallen []string
	for _, path := range slices.Sorted(maps.Keys(missed)) {
		late = append(late, fmt.Sprintf("%q (%s)", path, prose.Count(missed[path], "value")))
	}
	if late != nil && s.schema.Extra == "" {
		tablefunc.Warn(ctx, "no column holds %s, which the sample missed. Use sample_size = -1, extra = 'extra' or columns", prose.Some(late))
	}
	for _, t := range s.decoders[0].columns {
		fallen = append(fallen, t.fallbacks()...)
	}
	if fallen != nil {
		tablefunc.Warn(ctx, "for want of a closer type, it reads %s. Choose one with types = {'field': 'TYPE'}", prose.Some(fallen))
	}
	if s.finished.Load() && documents > 0 {
		reportAbsent(ctx, asked, found)
	}
}

// reportAbsent warns of fields that the user asked for and no document has, as after a typo.
func reportAbsent(ctx context.Context, asked map[string]bool, found map[string]int64) {
	maps.DeleteFunc(found, func(_ string, seen int64) bool { return seen == 0 })
	for _, path := range slices.Sorted(maps.Keys(asked)) {
		if found[path] == 0 {
			tablefunc.Warn(ctx, "no document that was read has the field %q%s", path, prose.Hint(path, slices.Sorted(maps.Keys(found))))
		}
	}
}

// fallbacks describes the places at and below t that the query uses, and that have no type of their own.
func (t *target) fallbacks() (found []string) {
	switch {
	case t.unused, t.Spared:
	case t.Fallback != "":
		return []string{fmt.Sprintf("%q (%s) as %v", t.path, t.Fallback, t.Type)}
	case t.element != nil:
		return t.element.fallbacks()
	default:
		for _, key := range t.Keys {
			found = append(found, t.fields.slots[key].targets[0].fallbacks()...)
		}
	}
	return found
}
