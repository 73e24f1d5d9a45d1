package rdbms

import (
	"fmt"
	"slices"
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

// expect tells narrow whether few of q's rows likely have the values to which the picked columns
// are held: because those are a key, or left few the last time.
func (q *Query) expect(narrow *Query, picked []int) {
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
