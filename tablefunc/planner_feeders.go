package tablefunc

import (
	"cmp"
	"database/sql/driver"
	"errors"
	"slices"

	"github.com/duckdb/duckdb-go/v2/mapping"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/tablefunc/internal/capi"
	"github.com/gadwall-db/gadwall/tablefunc/internal/pushdown"
)

// A feeder is a source that may be read ahead of the statement, to give another its keys.
// The statement's own scan then replays the recording.
type feeder struct {
	*kept
	need  *need
	tried bool
	// most is the number of rows beyond which it is given up.
	most int64
}

// feederOf returns the feeder of a Get, or nil if it cannot be one.
func (j *joins) feederOf(get *pushdown.Operator) *feeder {
	i := slices.IndexFunc(j.needs, func(n *need) bool { return n.path.Get == get && n.place >= 0 && !n.call.plan.Effects })
	if i >= 0 && j.feeders[get] == nil {
		j.feeders[get] = &feeder{kept: j.keep(kept{columns: j.needs[i].call.plan.Columns}), need: j.needs[i]}
	}
	return j.feeders[get]
}

// awaits reports whether a Get is that of a source which has not been read.
func (j *joins) awaits(get *pushdown.Operator) bool {
	f := j.feeders[get]
	return f != nil && f.held == nil
}

// A narrowness says how much of its source a scan is likely to fetch.
type narrowness int

const (
	someRows narrowness = iota // by their keys, or as a Top or a Grouping
	filteredRows
	allRows
)

func (n *need) narrowness() narrowness {
	switch {
	case n.keyed, n.Top != nil, n.Grouping != nil, slices.ContainsFunc(n.Where, func(c Condition) bool { return c.Op == Equal || c.Op == In }):
		return someRows
	case slices.ContainsFunc(n.Where, func(c Condition) bool { return c.Op != IsNotNull }):
		return filteredRows
	}
	return allRows
}

// nextFeeder returns the source that is most worth reading ahead, or nil.
func (j *joins) nextFeeder() *feeder {
	var worthy []*feeder
	for _, join := range j.all {
		for _, way := range join.ways {
			awaited := each.Map(each.Where(way.Calls, j.awaits), j.feederOf)
			if join.why != "" && each.Passes(awaited, func(f *feeder) bool { return !f.tried && f.allowance(join.target) > 0 }) {
				for _, f := range awaited {
					f.most, worthy = max(f.most, f.allowance(join.target)), append(worthy, f)
				}
			}
		}
	}
	if len(worthy) == 0 {
		return nil
	}
	return slices.MinFunc(worthy, func(a, b *feeder) int {
		return cmp.Or(cmp.Compare(a.need.narrowness(), b.need.narrowness()), cmp.Compare(a.need.call.plan.Rows, b.need.call.plan.Rows))
	})
}

// allowance returns how many rows of the feeder the keys for a target are worth, or 0 if it is not
// likely to have so few. To give up after them then costs a small part of the whole.
func (f *feeder) allowance(target *need) int64 {
	own, theirs := f.need.call.plan, cmp.Or(target.call.plan.Rows, usualRows)
	switch narrow := f.need.narrowness(); {
	case target.keyed && narrow > someRows:
	case !own.rereads() && own.Rows == 0 && !f.need.path.Get.Builds(): // where DuckDB would hold all its rows anyway
	case own.Rows <= max(maxKeys/10, theirs/4), f.need.isOneGroup() && own.Rows <= min(2*theirs, maxStandIns):
		return max(maxKeys, theirs/10, 2*own.Rows)
	case own.rereads() && narrow < allRows:
		return max(maxKeys, theirs/10)
	}
	return 0
}

// maxStandIns bounds the rows of a source whose totals are read ahead. They wait as stand-ins,
// which do not travel, but take room.
const maxStandIns = 10_000_000

func (n *need) isOneGroup() bool { return n.Grouping != nil && len(n.Grouping.By) == 0 }

// rereads reports whether a scan may be given up and started again. One without a Push may read a
// pipe, and one of whole rows may have kept rejects.
func (p *Plan) rereads() bool { return p.Push != nil && !p.WholeRows }

// feed reads a source ahead.
func (j *joins) feed(f *feeder) error {
	f.tried = true
	req := j.requestFor(f.need)
	if !j.rehearses() {
		spool, err := j.readAhead(f.need.call, req, f.most)
		if err != nil { // as DuckDB's, so that it ends a transaction as that of any scan does
			_, err = j.ask("SELECT system.main.error($1)", driver.NamedValue{Ordinal: 1, Value: err.Error()})
		}
		if spool == nil {
			return err
		}
		f.spool = spool
		j.statement.recorder.add(&recording{Request: req, call: f.need.call, rows: spool})
	}
	f.held = req.Columns
	// The statement must ask for what has been recorded.
	for _, join := range j.all {
		if join.target == f.need && join.why != "" {
			join.ways, join.why = nil, "this source is read first, to give its own"
		}
	}
	return nil
}

var errNotSmall = errors.New("it has too many rows")

// readAhead returns the rows of a scan, or nil if it has given up after more than most.
func (p *planner) readAhead(b *binding, req Request, most int64) (*capi.Spool, error) {
	p.conn.inside.Contexts.Store(p.conn.inside.ID, p.ctx) // where a call finds its statement
	defer p.conn.inside.Contexts.Delete(p.conn.inside.ID)
	defer p.statement.scanning.Store(false) // since the statement has yet to be bound
	e, err := b.execute(capi.Caller{}, req)
	if err != nil {
		return nil, err
	}
	defer e.Close()
	w, err := e.NewWorker()
	if err != nil {
		return nil, err
	}
	spool := capi.NewSpool(logicalColumns(each.Map(req.Columns, func(c int) Column { return b.plan.Columns[c] })))
	err = spool.Record(func(out mapping.DataChunk) error {
		if spool.Rows() > most && b.plan.rereads() {
			if given, ok := e.(*execution); ok {
				given.tally.forget()
			}
			return errNotSmall
		}
		return w.Fill(out)
	})
	if err == nil {
		return spool, nil
	}
	if spool.Close(); errors.Is(err, errNotSmall) {
		return nil, nil
	}
	return nil, err
}
