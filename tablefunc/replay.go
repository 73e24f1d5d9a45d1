package tablefunc

import (
	"errors"
	"reflect"
	"slices"
	"sync"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/tablefunc/internal/capi"
)

// The optimizer copies a call to scan it twice, which is refused. For a window it then does
// without. For a CTE it gives up, so the statement is bound again with copiesAllowed in its map.
type copiesAllowed struct{}

var errNoCopy = errors.New("DuckDB would read a source twice: write the CTE that reads it AS MATERIALIZED")

func (s *statement) allowsCopies() bool {
	_, allowed := s.shared.Load(copiesAllowed{})
	return allowed || s.connector == nil || s.does.Pivots()
}

// equals returns the calls that have b's plan.
func (b *binding) equals() (calls []*binding) {
	for key := range b.boundIn.bindings.Range {
		if other := key.(*binding); other.plan == b.plan {
			calls = append(calls, other)
		}
	}
	return calls
}

// common returns the conditions that all calls with b's plan have, and whether one is a copy.
func (b *binding) common() (where []Condition, copied bool) {
	for i, other := range b.equals() {
		if i == 0 {
			where = slices.Clone(other.where)
		}
		where = slices.DeleteFunc(where, func(c Condition) bool { return !hasCondition(other.where, c) })
		copied = copied || other.copied
	}
	return where, copied
}

// hasTwin reports whether the query has b's call more than once, as through a view that it uses twice.
func (b *binding) hasTwin() bool {
	return len(slices.DeleteFunc(b.equals(), func(other *binding) bool { return other.copied })) > 1
}

// A recursive CTE in a view or a macro shows only when its second round asks for the rows again.
// The statement is then run anew if it can be, with repeats in its map.
type repeats struct{}

var errRepeats = errors.New("DuckDB would read it again for each round: keep its rows with CREATE TABLE ... AS first")

// sharedScan returns the one scan that serves all, if DuckDB may ask for b's rows more than once.
func (b *binding) sharedScan(s *statement, req Request) (_ Request, ok bool) {
	common, copied := b.common()
	if copied || s.does.Pivots() { // whose first query wants one column, without its NULLs
		return Request{Columns: everyColumn(b.plan), Where: slices.DeleteFunc(common, func(c Condition) bool { return c.Op == IsNotNull || b.plan.Effects })}, true
	}
	_, seen := s.shared.Load(repeats{})
	return req, seen || s.does.Repeats() || b.plan.Eager || s != b.boundIn && s.transaction != nil && (s.followsWrite || b.plan.Effects)
}

// A recorder keeps the rows of scans that DuckDB asks for more than once, since a source need
// not give the same rows twice.
type recorder struct {
	mu         sync.Mutex
	recordings []*recording
}

type recording struct {
	Request
	call *binding // nil for the rows of a file
	rows interface {
		Replay(columns []int) capi.Execution
		Close()
	}
}

// serves reports whether the recording has all that a scan needs.
func (r *recording) serves(b *binding, req Request) bool {
	if r.call == nil || !r.call.isLike(b) {
		return false
	}
	if r.Top != nil || r.Grouping != nil || r.needless {
		return r.equals(req)
	}
	return each.Passes(req.Columns, func(c int) bool { return slices.Contains(r.Columns, c) }) &&
		each.Passes(r.Where, func(c Condition) bool { return hasCondition(req.Where, c) || hasCondition(b.where, c) })
}

func hasCondition(where []Condition, c Condition) bool {
	return slices.ContainsFunc(where, func(other Condition) bool { return reflect.DeepEqual(other, c) })
}

func (r *recorder) add(made *recording) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.recordings = append(r.recordings, made)
}

// has reports whether a scan has been recorded.
func (r *recorder) has(b *binding, req Request) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.recordings, func(r *recording) bool { return r.serves(b, req) })
}

// replay returns an execution that gives the recorded rows, and scans only if there are none.
func (r *recorder) replay(b *binding, caller capi.Caller, req, shared Request) (capi.Execution, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	// Its own comes first, since that may have given a join its keys.
	i := slices.IndexFunc(r.recordings, func(r *recording) bool { return r.serves(b, req) && r.equals(req) })
	if i < 0 {
		i = slices.IndexFunc(r.recordings, func(r *recording) bool { return r.serves(b, req) })
	}
	if i < 0 {
		made := &recording{Request: shared, call: b}
		if err := made.record(b, caller); err != nil {
			return nil, err
		}
		i, r.recordings = len(r.recordings), append(r.recordings, made)
	}
	places := make([]int, len(req.Columns))
	for at, c := range req.Columns {
		places[at] = slices.Index(r.recordings[i].Columns, c)
	}
	return r.recordings[i].rows.Replay(places), nil
}

func (r *recording) record(b *binding, caller capi.Caller) error {
	e, err := b.execute(caller, r.Request)
	if err != nil {
		return err
	}
	defer e.Close()
	w, err := e.NewWorker()
	if err != nil {
		return err
	}
	columns := each.Map(r.Columns, func(c int) Column { return b.plan.Columns[c] })
	if b.db.statement(b.caller).transaction == nil {
		r.rows, err = capi.Record(caller, logicalColumns(columns), w.Fill)
		return err
	}
	// After a write, this is the way of every scan of that database, however long.
	spool := capi.NewSpool(logicalColumns(columns))
	if r.rows, err = spool, spool.Record(w.Fill); err != nil {
		spool.Close()
	}
	return err
}

func (r *recorder) close() {
	for _, made := range r.recordings {
		made.rows.Close()
	}
}
