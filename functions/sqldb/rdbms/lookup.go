package rdbms

import (
	"fmt"
	"slices"

	"github.com/gadwall-db/gadwall/tablefunc"
)

// A Key says what part a column has in telling a table's rows apart.
type Key string

// The parts.
const (
	InPrimaryKey Key = "PRI"
	UniqueKey    Key = "UNI"
)

// fewRows is how many a lookup may give.
const fewRows = 1000

// expect tells narrow whether the conditions likely leave few of q's rows: because they give the
// values of a key, or of columns that left few the last time.
func (q *Query) expect(narrow *Query, where []tablefunc.Condition) {
	var picked []int
	for _, c := range where {
		if (c.Op == tablefunc.Equal || c.Op == tablefunc.In) && (&whereWriter{query: q}).all([]tablefunc.Condition{c}) != "" {
			picked = append(picked, c.Column)
		}
	}
	if picked == nil {
		return
	}
	var primary []bool // for each of its columns, whether that is picked
	for i, c := range q.Columns {
		if c.Key == InPrimaryKey {
			primary = append(primary, slices.Contains(picked, i))
		}
		narrow.Lookup = narrow.Lookup || c.Key == UniqueKey && slices.Contains(picked, i)
	}
	slices.Sort(picked)
	shape := fmt.Sprint(picked)
	wereFew, _ := q.selective.Load(shape)
	narrow.Lookup = narrow.Lookup || wereFew == true || primary != nil && !slices.Contains(primary, false)
	narrow.counted = func(rows int64) { q.selective.Store(shape, rows <= fewRows) }
}
