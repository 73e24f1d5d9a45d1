package tablefunc

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"unsafe"

	"github.com/duckdb/duckdb-go/v2/mapping"

	"github.com/gadwall-db/gadwall/internal/exact"
)

// longStretch is the number of equal rows from which a chunk of constants costs less than writing them.
const longStretch = 256

// A standInScanner reads a source's groups, and writes their stand-ins.
type standInScanner struct {
	*standIns
	plan *Plan
	req  Request // without the Grouping

	scan    *Scan
	source  Scanner
	plain   bool // the source has asked to send rows after all
	started bool // it has sent a group

	chunk   Chunk // to which it writes
	memory  mapping.DataChunk
	groups  Batch
	group   int        // the one that is being written
	left    int64      // its rows that are still to come
	streaks [][]streak // for each of the Request's columns, their values
}

// A streak is so many rows with one value.
type streak struct {
	rows int64
	set  func(v *Vector, row int) error // nil for NULL
}

// start is plan.Init for a Request that stand-ins serve.
func (p *standIns) start(plan *Plan, req Request) *Scan {
	req.Grouping = nil
	s := &standInScanner{standIns: p, plan: plan, req: req, streaks: make([][]streak, len(req.Columns))}
	for _, c := range p.Columns(plan.Columns) {
		s.chunk.vectors = append(s.chunk.vectors, newVector(c.Name, c.Type))
	}
	return Serial(s)
}

func (s *standInScanner) open(ctx context.Context) (err error) {
	req := s.req
	if !s.plain {
		req.Grouping = &s.Grouping
	}
	if s.scan, err = s.plan.start(ctx, req); err == nil {
		s.source, err = s.scan.NewScanner(ctx)
	}
	return err
}

func (s *standInScanner) Fill(ctx context.Context, out *Chunk) (rows int, err error) {
	if s.source == nil {
		err = s.open(ctx)
	}
	switch {
	case err == nil && s.plain:
		return s.source.Fill(ctx, out)
	case err == nil:
		rows, err = s.fill(ctx, out)
	}
	if !errors.Is(err, ErrNeedsRows) || s.plain {
		return rows, err
	}
	if s.started {
		return 0, fmt.Errorf("%w; SET gadwall_pushdown = false lets DuckDB do it", err)
	}
	if err := s.Close(); err != nil {
		return 0, err
	}
	s.plain = true
	return s.Fill(ctx, out)
}

func (s *standInScanner) fill(ctx context.Context, out *Chunk) (rows int, err error) {
	for rows < ChunkRows {
		if s.left == 0 {
			if s.group++; s.group >= s.groups.rows {
				if rows > 0 { // the source's Fill is not called again once it has ended
					return rows, nil
				}
				if err := s.fetch(ctx); err != nil || s.groups.rows == 0 {
					return 0, err
				}
			}
			s.spread()
			continue
		}
		stretch := min(s.left, int64(ChunkRows-rows))
		for i := range s.streaks {
			for s.streaks[i][0].rows <= 0 {
				s.streaks[i] = s.streaks[i][1:]
			}
			stretch = min(stretch, s.streaks[i][0].rows)
		}
		written := int(stretch)
		if stretch >= longStretch {
			if rows > 0 {
				break
			}
			written, out.repeats = 1, int(stretch)
		}
		for i := range s.streaks {
			r := &s.streaks[i][0]
			for row := rows; row < rows+written && r.set != nil && err == nil; row++ {
				err = r.set(out.Vector(i), row)
			}
			r.rows -= stretch
		}
		if s.left, rows = s.left-stretch, rows+written; err != nil || out.repeats > 0 {
			break
		}
	}
	return rows, err
}

// fetch reads the next groups.
func (s *standInScanner) fetch(ctx context.Context) error {
	s.forgetGroups()
	columns := s.Columns(s.plan.Columns)
	s.memory = scratchChunk(columns)
	vector := func(i int) mapping.Vector { return mapping.DataChunkGetVector(s.memory, mapping.IdxT(i)) }
	rows, err := write(s.chunk.vectors, vector, ChunkRows, func() (int, error) { return s.source.Fill(ctx, &s.chunk) })
	if err != nil {
		return err
	}
	s.group, s.groups.rows, s.started = 0, rows, true
	for i, c := range columns {
		s.groups.columns = append(s.groups.columns, s.groups.newValues(vector(i), c.Type, rows))
	}
	return nil
}

func (s *standInScanner) forgetGroups() {
	if s.groups = (Batch{}); s.memory.Ptr != nil {
		mapping.DestroyDataChunk(&s.memory)
	}
}

func (s *standInScanner) Close() (err error) {
	s.forgetGroups()
	if err = closeScanner(s.source); s.scan != nil && s.scan.Close != nil {
		err = errors.Join(err, s.scan.Close())
	}
	s.source, s.scan = nil, nil
	return err
}

// spread works out the rows that stand for the current group.
func (s *standInScanner) spread() {
	s.left = s.number(s.rows, 2) // two hold any least and greatest values
	for i, column := range s.req.Columns {
		s.streaks[i] = append(s.streaksOf(s.columns[column], s.streaks[i][:0]), streak{rows: s.left})
	}
}

// number returns a count of the current group, if it has that one.
func (s *standInScanner) number(place int, otherwise int64) int64 {
	if place == absent {
		return otherwise
	}
	return s.groups.Column(place).Int(s.group)
}

// streaksOf appends the values of a column that come before its NULLs.
func (s *standInScanner) streaksOf(c *recipe, streaks []streak) []streak {
	rows := s.number(c.count, s.left)
	copyOf := func(place int) func(*Vector, int) error {
		from, group := s.groups.Column(place), s.group
		return func(v *Vector, row int) error { return v.copyFrom(row, from, group) }
	}
	var bounds []int
	for _, place := range []int{c.key, c.least, c.most} {
		if place != absent && int64(len(bounds)) < rows {
			bounds, streaks = append(bounds, place), append(streaks, streak{1, copyOf(place)})
		}
	}
	switch rows -= int64(len(bounds)); {
	case rows == 0:
		return streaks
	case c.sum != absent:
		return append(streaks, s.shares(c.sum, bounds, rows)...)
	case len(bounds) > 0:
		return append(streaks, streak{rows, copyOf(bounds[0])})
	case len(c.witnesses) > 0:
		return append(streaks, streak{rows, c.setWitnesses})
	case c.count != absent:
		return append(streaks, streak{rows, (*Vector).setAny})
	}
	return streaks
}

// shares divides what the bounds leave of a sum. Numbers that differ by one unit at most lie
// between the least and the greatest that had that sum, and so pass a filter by a range.
func (s *standInScanner) shares(sum int, bounds []int, rows int64) []streak {
	if total := s.groups.Column(sum); total.basic == Double {
		x := total.Float(s.group)
		return []streak{{1, func(v *Vector, row int) error { return v.SetFloat(row, x) }}, {rows - 1, (*Vector).setAny}}
	}
	rest := s.groups.Column(sum).units(s.group)
	for _, place := range bounds {
		rest.Sub(rest, s.groups.Column(place).units(s.group))
	}
	share, larger := new(big.Int).DivMod(rest, big.NewInt(rows), new(big.Int))
	set := func(units *big.Int) func(*Vector, int) error {
		lo, hi := new(big.Int).And(units, maxUint64).Uint64(), uint64(new(big.Int).Rsh(units, 64).Int64())
		return func(v *Vector, row int) error { v.storeBits(row, lo, hi); return nil }
	}
	return []streak{{rows - larger.Int64(), set(share)}, {larger.Int64(), set(rest.Add(share, big.NewInt(1)))}}
}

var maxUint64 = new(big.Int).SetUint64(1<<64 - 1)

// units returns an integer, or the digits of a DECIMAL.
func (v *Values) units(row int) *big.Int {
	switch {
	case within(v.typ, TinyInt, BigInt):
		return big.NewInt(v.Int(row))
	case within(v.typ, UTinyInt, UBigInt):
		return new(big.Int).SetUint64(v.Uint(row))
	}
	return v.Decimal(row).Big()
}

func (c *recipe) setWitnesses(column *Vector, row int) (err error) {
	if c.count != absent { // a STRUCT is counted though its tested field is NULL
		err = column.setAny(row)
	}
	for _, w := range c.witnesses {
		if w.value.IsNull() && w.step == 0 {
			continue
		}
		v := column
		for _, name := range w.path {
			v.mark(row)
			v = v.fields[slices.IndexFunc(v.typ.(Struct), func(f Column) bool { return f.Name == name })]
		}
		if w.value.IsNull() {
			err = errors.Join(err, v.setAny(row))
		} else if err = errors.Join(err, v.SetString(row, w.value.text)); w.step != 0 {
			v.step(row, w.step)
		}
	}
	return err
}

func (v *Vector) slotBytes(row int) []byte {
	return unsafe.Slice(slot[byte](v.data, row*v.size), v.size)
}

// setAny stores a zero, an empty text or list, or a struct.
func (v *Vector) setAny(row int) error {
	if v.mark(row); v.size > 0 {
		clear(v.slotBytes(row))
	}
	return nil
}

// step adds 1 or -1 to the integer in a slot.
func (v *Vector) step(row int, by int64) {
	var x exact.Uint128
	copy(unsafe.Slice((*byte)(unsafe.Pointer(&x)), v.size), v.slotBytes(row))
	if by > 0 && x.Lo == 1<<64-1 || by < 0 && x.Lo == 0 {
		x.Hi += uint64(by)
	}
	v.storeBits(row, x.Lo+uint64(by), x.Hi)
}

// copyFrom stores a value of the vector's own type, of which isCopied must be true.
func (v *Vector) copyFrom(row int, from *Values, at int) error {
	switch {
	case from.IsNull(at):
		return nil
	case within(v.typ, Varchar, Blob):
		return v.storeBytes(row, from.bytes(at))
	}
	v.mark(row)
	copy(v.slotBytes(row), unsafe.Slice(slot[byte](from.data, at*v.size), v.size))
	return nil
}
