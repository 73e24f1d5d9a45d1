package read

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/mongo/internal/schema"
	"github.com/gadwall-db/gadwall/mongo/internal/server"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A collection is sampled once, and later statements must give what they would
// with a sample of their own. Three things tell that they might not:
//
//   - A glance at the collection's definition and documents. Only a lookup goes without, since
//     the server's plan for it shows the definition, and it sees all its documents at once.
//     A top or a join by an index needs only the part that is about new documents.
//   - A surprise: a document with a field or a type that the sample has not seen.
//   - An error of DuckDB's own, as for a column that it does not know.
//
// Each leads to a new sample. If that differs, the statement runs again, or fails where it
// cannot. If not, the statement goes on as if the sample had been its own.

// A memory holds the survey of one collection from one statement to the next.
type memory struct {
	place  server.Place
	size   schema.SampleSize
	turn   chan struct{} // held while a survey is made, so that others wait for it
	latest atomic.Pointer[memo]
}

// A memo is a survey that is remembered.
type memo struct {
	*survey
	begun time.Time
	// strays are the surprises that were there when it was made, and so are no news.
	strays *hashes
}

// memoryOf returns the memory that a connection or an attachment has of a collection.
func memoryOf(p server.Place, connection string, size schema.SampleSize) *memory {
	type key struct {
		connection string
		size       schema.SampleSize
	}
	m, _ := p.Client.Notes(p.Database, p.Collection).LoadOrStore(key{connection, size}, &memory{place: p, size: size, turn: make(chan struct{}, 1)})
	return m.(*memory)
}

// since returns a survey that was begun no earlier than a moment. With an error it is empty.
func (m *memory) since(ctx context.Context, moment time.Time) (*memo, error) {
	select {
	case m.turn <- struct{}{}:
		defer func() { <-m.turn }()
	case <-ctx.Done():
		return new(memo), ctx.Err()
	}
	if latest := m.latest.Load(); latest != nil && !latest.begun.Before(moment) {
		return latest, nil
	}
	m.latest.Store(nil) // it is in doubt, whatever becomes of the new one
	fresh := &memo{begun: time.Now(), strays: new(hashes)}
	c, err := m.open(ctx)
	if err == nil {
		fresh.survey, err = Find{Collection: c}.survey(ctx, m.size)
	}
	if err == nil && fresh.seen.Documents() > 0 { // an empty collection says nothing of its documents
		m.latest.Store(fresh)
	}
	return fresh, err
}

func (m *memory) open(ctx context.Context) (*server.Collection, error) {
	return m.place.Client.Open(ctx, m.place.Database, m.place.Collection)
}

// recall returns the survey for a statement's schema, and unless it is new, what keeps an eye on it.
// With anew set it must be new.
func (m *memory) recall(ctx context.Context, s *schema.Schema, reliance tablefunc.Reliance, anew bool) (*survey, *recollection, error) {
	if again, ok := tablefunc.Shared(ctx).LoadAndDelete(m); ok {
		return again.(*survey), nil, nil
	}
	r, statement := &recollection{memory: m, bound: time.Now()}, tablefunc.StatementOf(ctx)
	var oldest time.Time
	// A sample of every document promises that no row will stop a write that cannot be taken back.
	if latest := m.latest.Load(); anew || s.Thorough || s.Stores && !statement.Repeatable && latest != nil && latest.seen.Complete {
		oldest = r.bound
	}
	var err error
	if r.memo, err = m.since(ctx, oldest); err != nil || !r.begun.Before(r.bound) {
		return r.survey, nil, err
	}
	// What may be a lookup puts off its glance until it is known to need one.
	if reliance > tablefunc.OnRows && !r.isBorneOut(ctx, reliance) {
		r.memo, err = m.since(ctx, r.bound)
		return r.survey, nil, err
	}
	return r.survey, r, nil
}

// A recollection is one statement's use of a survey from an earlier one.
type recollection struct {
	*memory
	*memo
	bound time.Time

	mu       sync.Mutex
	verified tablefunc.Reliance // that its glances have served
	fresh    *memo              // nil until the statement has looked again
	changed  []string           // the fields in which that differs
	differs  bool
}

// isBorneOut takes a glance.
func (r *recollection) isBorneOut(ctx context.Context, reliance tablefunc.Reliance) bool {
	r.verified = reliance
	if reliance > tablefunc.OnKeys {
		if c, err := r.open(ctx); err != nil || !c.IsSame(r.collection) {
			return false
		}
	}
	full := r.needsFullGlance(reliance)
	if !full && !r.collection.IndexedByID { // any glance would run the view
		return true
	}
	now := r.glance(ctx, r.size, full)
	if now != nil {
		r.latest.CompareAndSwap(r.memo, &memo{now, r.begun, r.strays})
	}
	return now != nil
}

// lookAgain makes sure of a survey that is no older than the statement. The caller holds r.mu.
func (r *recollection) lookAgain(ctx context.Context) error {
	if r.fresh != nil {
		return nil
	}
	fresh, err := r.since(ctx, r.bound)
	if errors.Is(err, tablefunc.ErrNoTable) { // the name may now mean another
		return tablefunc.Rebind(err)
	}
	if err != nil {
		return err
	}
	r.fresh = fresh
	r.changed, r.differs = r.seen.Changes(fresh.seen)
	if r.differs = r.differs || !fresh.collection.IsSame(r.collection); !r.differs {
		fresh.strays.addAll(r.strays)
	}
	return nil
}

// rebind has the statement run again with the new survey. The caller holds r.mu.
func (r *recollection) rebind(ctx context.Context) error {
	tablefunc.Shared(ctx).Store(r.memory, r.fresh.survey)
	what := r.collection.FullName()
	if r.changed != nil {
		what = fmt.Sprintf("the field %s of %s", prose.Some(each.Map(r.changed, func(key string) string { return fmt.Sprintf("%q", key) })), what)
	}
	return tablefunc.Rebind(fmt.Errorf("%s has changed since the collection was sampled, and the statement cannot start over. "+
		"It has been sampled anew: run the statement again", what))
}

// verify takes a glance for a scan that has yet to give rows, unless an earlier one will do.
func (r *recollection) verify(ctx context.Context, reliance tablefunc.Reliance) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.verified >= reliance || r.fresh == nil && r.isBorneOut(ctx, reliance) {
		return nil
	}
	r.verified = reliance
	if err := r.lookAgain(ctx); err != nil || !r.differs {
		return err
	}
	return r.rebind(ctx)
}

// watched makes a scan that has gone without a glance take one: if its first document lacks a
// field, if its documents need a second reply, by when rows may have been shown, or if there are
// none and the index would hide a key of another type.
func (r *recollection) watched(produce bsonval.Producer, route server.Route, isLacking func(doc []byte) bool) bsonval.Producer {
	return func(ctx context.Context, send func(bsonval.Batch) error) error {
		found := false
		err := produce(ctx, func(b bsonval.Batch) error {
			need := tablefunc.OnRows
			if b.More {
				need = tablefunc.OnColumns
			}
			if first := b; !found && len(b.Data) > 0 {
				if doc, err := first.Next(); err == nil && isLacking(doc) {
					if need = tablefunc.OnColumns; !r.collection.IndexedByID {
						need = tablefunc.OnTypes // for nothing less are a view's documents looked at
					}
				}
				found = true
			}
			if err := r.verify(ctx, need); err != nil {
				return err
			}
			return send(b)
		})
		if err == nil && !found && route.Rigid {
			return r.verify(ctx, tablefunc.OnColumns)
		}
		return err
	}
}

// doubt is the scan's [schema.Doubt].
func (r *recollection) doubt(ctx context.Context, met schema.Surprise) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	mark := maphash.Bytes(straySeed, met.Document) ^ maphash.String(straySeed, met.Path)
	if r.fresh == nil && (r.strays.has(mark) || met.Document == nil && (r.seen.KeysAreData() || !tablefunc.StatementOf(ctx).Reruns)) {
		return nil
	}
	if err := r.lookAgain(ctx); err != nil {
		return err
	}
	// Where the statement would fail, only a change that explains this surprise is worth it.
	explained := met.Document != nil && slices.ContainsFunc(r.changed, func(key string) bool {
		rest, ok := strings.CutPrefix(met.Path, key)
		return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
	})
	if explained || r.differs && tablefunc.StatementOf(ctx).Reruns {
		return r.rebind(ctx)
	}
	r.fresh.strays.add(mark)
	return nil
}

// recheck is the plan's [tablefunc.Plan.Recheck].
func (r *recollection) recheck(ctx context.Context) (changed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lookAgain(ctx) != nil {
		return true // the next bind will say why
	}
	if r.differs {
		tablefunc.Shared(ctx).Store(r.memory, r.fresh.survey)
	}
	return r.differs
}

var straySeed = maphash.MakeSeed()

// maxStrays bounds what is remembered. A statement that meets another takes a new sample.
const maxStrays = 10_000

// hashes is a bounded set that statements share.
type hashes struct {
	set   sync.Map
	count atomic.Int64
}

func (h *hashes) has(mark uint64) bool {
	_, found := h.set.Load(mark)
	return found
}

func (h *hashes) add(mark uint64) {
	if h.count.Load() < maxStrays && !h.has(mark) {
		h.set.Store(mark, true)
		h.count.Add(1)
	}
}

func (h *hashes) addAll(others *hashes) {
	for mark := range others.set.Range {
		h.add(mark.(uint64))
	}
}
