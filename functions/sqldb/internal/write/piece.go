package write

import (
	"sync"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
)

// A piece is rows on their way to the table.
type piece struct {
	Rows rdbms.Rows
	// Numbers has the place of each row in the query's result.
	Numbers []int64
	// Values has each row again, for its reject, if the server may refuse it and not fail.
	Values rdbms.Rows
}

func newPiece() *piece {
	p := new(piece)
	p.clear()
	return p
}

// batchPieces has those that single batches are encoded into.
var batchPieces = sync.Pool{New: func() any { return newPiece() }}

func (p *piece) clear() {
	p.Numbers = p.Numbers[:0]
	for _, rows := range []*rdbms.Rows{&p.Rows, &p.Values} {
		rows.Data, rows.Starts = rows.Data[:0], append(rows.Starts[:0], 0)
	}
}

// size counts the bookkeeping too, which is most of a narrow row.
func (p *piece) size() int { return max(len(p.Rows.Data), len(p.Values.Data)) + 16*len(p.Numbers) }

// add appends the rows of another piece, whose Numbers count from before.
func (p *piece) add(other *piece, before int64) {
	for _, n := range other.Numbers {
		p.Numbers = append(p.Numbers, before+n)
	}
	p.Rows, p.Values = joined(p.Rows, other.Rows), joined(p.Values, other.Values)
}

func joined(a, b rdbms.Rows) rdbms.Rows {
	for _, end := range b.Starts[1:] {
		a.Starts = append(a.Starts, len(a.Data)+end)
	}
	a.Data = append(a.Data, b.Data...)
	return a
}
