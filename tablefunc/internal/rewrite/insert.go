package rewrite

import (
	"slices"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/tablefunc/internal/intent"
)

func (t Table) insert(w *intent.Write) (*Copy, error) {
	rows, err := w.Inserted()
	switch {
	case err != nil:
		return nil, leaveToServer(err)
	case rows.ByName && (rows.Values != nil || rows.Columns != nil):
		return nil, refuse("BY NAME needs a query that names its columns, and no list of them")
	case rows.Conflict != nil && (w.Replaces || w.Ignores):
		return nil, refuse("give OR REPLACE, OR IGNORE or ON CONFLICT, and only one of them")
	}
	conflict := rows.Conflict
	sets := conflict != nil && conflict.Sets != nil
	var names []string
	if !rows.ByName {
		if names, err = t.namesFor(rows.Columns, sets || hasDefault(rows.Values)); err != nil {
			return nil, err
		}
		if names, err = t.fitValues(rows, names); err != nil {
			return nil, err
		}
	}
	c := copyRows(rows, names)
	if t.Matches {
		c = copyRows(rows, nil)
		c.Columns, c.ByPosition = names, names == nil && !rows.ByName
	}
	if c.Upserts, c.Skips = w.Replaces || sets, w.Ignores || conflict != nil && !sets; conflict != nil {
		c.Key = conflict.Key
	}
	c.Fit = func(query []string) ([]string, error) {
		given := each.Where(query, func(name string) bool { return name != Carrier })
		if names != nil && len(given) != len(names) {
			return nil, wrongCount(len(given), names)
		} else if names != nil {
			given = names
		}
		if sets && !sameNames(slices.Concat(conflict.Key, conflict.Sets), given) {
			return nil, intent.ErrConflict
		}
		return query, nil
	}
	return c, nil
}

// namesFor returns the table's column for each of the query's, or nil if that can be left to the format.
func (t Table) namesFor(listed []string, needed bool) ([]string, error) {
	for i, name := range listed {
		if Find(listed[:i], name) >= 0 {
			return nil, refuse("the column %q is named twice", name)
		}
	}
	if listed != nil || t.Matches && !needed {
		return listed, nil
	}
	columns, err := t.Columns()
	if len(columns) == 1 && columns[0].Name == t.Key { // as when it has no rows to show others
		return nil, refuse("the table shows no column but %s: list the columns after its name", t.Key)
	}
	return namesOf(columns), err
}

func namesOf(columns []Column) []string {
	return each.Map(columns, func(c Column) string { return c.Name })
}

func sameNames(a, b []string) bool {
	among := func(names []string) func(string) bool {
		return func(name string) bool { return Find(names, name) >= 0 }
	}
	return each.Passes(a, among(b)) && each.Passes(b, among(a))
}
