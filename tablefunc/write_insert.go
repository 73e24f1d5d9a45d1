package tablefunc

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/tablefunc/internal/intent"
)

// CarrierColumn is the name for a column that a [Format]'s Study adds to the query for its own
// use. An INSERT does not count it. It has no letter, so that no pattern for COLUMNS is likely to pick it.
const CarrierColumn = "$$"

func (w *remoteWrite) insert(ctx context.Context) (none intent.Statement, _ error) {
	rows, err := w.Inserted()
	switch {
	case err != nil:
		return none, w.errorf("%w%s", err, w.instead(ctx))
	case rows.ByName && (rows.Values != nil || rows.Columns != nil):
		return none, w.errorf("BY NAME needs a query that names its columns, and no list of them")
	case rows.Conflict != nil && (w.Replaces || w.Ignores):
		return none, w.errorf("give OR REPLACE, OR IGNORE or ON CONFLICT, and only one of them")
	}
	change, conflict := Change{Kind: Insert}, rows.Conflict
	switch {
	case w.Replaces, conflict != nil && conflict.Sets != nil:
		change.Kind = Upsert
	case w.Ignores, conflict != nil:
		change.Kind = InsertNew
	}
	if conflict != nil {
		change.Key = conflict.Key
	}
	var names []string
	if !rows.ByName {
		if names, err = w.namesFor(ctx, rows.Columns, hasDefault(rows.Values) || conflict != nil && conflict.Sets != nil); err != nil {
			return none, err
		}
		if names, err = w.fitValues(ctx, rows, names); err != nil {
			return none, err
		}
	}
	if w.matches() {
		change.Columns, change.ByPosition = names, names == nil && !rows.ByName
	} else if _, err := w.tableColumns(ctx); err != nil {
		return none, err
	}
	w.fit = func(columns []Column) ([]Column, error) {
		given := columnNames(columns)
		if names != nil {
			count := len(slices.DeleteFunc(given, func(name string) bool { return name == CarrierColumn }))
			if given = names; count != len(names) {
				return nil, wrongCount(count, names)
			}
		}
		if conflict != nil && conflict.Sets != nil && !sameNames(slices.Concat(conflict.Key, conflict.Sets), given) {
			return nil, intent.ErrConflict
		}
		return columns, nil
	}
	target, err := w.copyTo(ctx, change)
	if w.matches() {
		return rows.Copy(nil, target), err
	}
	w.names = names
	return rows.Copy(names, target), err
}

// namesFor returns the table's column for each of the query's, or nil if that can be left to the format.
func (w *remoteWrite) namesFor(ctx context.Context, listed []string, needed bool) ([]string, error) {
	for i, name := range listed {
		if slices.ContainsFunc(listed[:i], sameName(name)) {
			return nil, w.errorf("the column %q is named twice", name)
		}
	}
	if listed != nil || w.matches() && !needed {
		return listed, nil
	}
	columns, err := w.tableColumns(ctx)
	if len(columns) == 1 && columns[0].Name == w.table.catalog.Key { // as when it has no rows to show others
		return nil, w.errorf("the table shows no column but %s: list the columns after its name", columns[0].Name)
	}
	return columnNames(columns), err
}

func wrongCount(given int, names []string) error {
	return fmt.Errorf("each row has %s, for %s (%s): list the columns that it gives after the table's name",
		prose.Count(given, "value"), prose.Count(len(names), "column"), prose.Shorten(strings.Join(names, ", "), 200))
}

var tooFew = regexp.MustCompile(`table "` + intent.RowsAlias + `" has (\d+) columns available but \d+ columns specified`)

// reword makes DuckDB's error about the COPY one about the user's statement.
func (w *remoteWrite) reword(message string) string {
	found := tooFew.FindStringSubmatch(message)
	if found == nil {
		return message
	}
	given, _ := strconv.Atoi(found[1]) // it is made of digits
	return strings.Replace(message, found[0], w.errorf("%w", wrongCount(given, w.names)).Error(), 1)
}

func columnNames(columns []Column) []string {
	return each.Map(columns, func(c Column) string { return c.Name })
}

func sameName(name string) func(string) bool {
	return func(other string) bool { return strings.EqualFold(name, other) }
}

func sameNames(a, b []string) bool {
	among := func(names []string) func(string) bool {
		return func(name string) bool { return name == CarrierColumn || slices.ContainsFunc(names, sameName(name)) }
	}
	return each.Passes(a, among(b)) && each.Passes(b, among(a))
}
