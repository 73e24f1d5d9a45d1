package target

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/tablefunc"
)

const (
	// constantsPerLookup is the most that a scan sends to its server.
	constantsPerLookup = 900
	// rowsPerLookup is about how many rows are scanned in the time that it takes to look up one.
	rowsPerLookup = 20
)

// Lookup stages the copy's rows that have the keys of a query, and returns them as Relation does.
func (t *Table) Lookup(ctx context.Context, keys string) (string, error) {
	if t.Live == nil || len(t.Live.Key) == 0 {
		return "", errors.New("the target has no copy with a key")
	}
	l := *t.Live
	given, err := t.target.Engine.Columns(ctx, keys)
	if err != nil {
		return "", err
	}
	found, err := t.lookup(ctx, l, l, "SELECT "+list(l.live())+" FROM ",
		"SELECT "+selection(l.key(), func(c column) string { return c.sought(given) })+" FROM ("+keys+"\n)")
	return "(" + l.relation(found) + ")", err
}

// lookup stages what a query, which lacks its table, gives for the rows that have some keys. The table
// has the layout from. The query and the keys have the stored types of to.
func (t *Table) lookup(ctx context.Context, from, to layout, query, keys string) (staged string, err error) {
	engine, key := t.target.Engine, list(to.key())
	if keys, err = engine.Stage(ctx, "keys", "SELECT DISTINCT * FROM ("+keys+") WHERE COLUMNS(*) IS NOT NULL"); err != nil {
		return "", err
	}
	count, err := engine.Count(ctx, "FROM "+keys)
	if err != nil {
		return "", err
	}
	where := func(condition string) string {
		return fmt.Sprintf("FROM (%s%s WHERE %s) SEMI JOIN %s USING (%s)", query, t.target.scan(t.name, from), condition, keys, key)
	}
	sent := each.Where(to.key(), func(c column) bool {
		return same(c.Stored, from.named(c.Name).Stored) && t.target.filters(c.Stored.Type)
	})
	switch {
	case count == 0 && !t.target.explains():
		return engine.Stage(ctx, "held", where("false"))
	case len(sent) == 0 || count == 0 || count > max(int64(constantsPerLookup/len(sent)), from.Rows/rowsPerLookup):
		return engine.Stage(ctx, "held", where("true"))
	}
	values, err := engine.Texts(ctx, "SELECT DISTINCT "+list(sent)+" FROM "+keys+" ORDER BY ALL")
	if err != nil {
		return "", err
	}
	for batch := range slices.Chunk(values, constantsPerLookup/len(sent)) {
		if staged == "" {
			staged, err = engine.Stage(ctx, "held", where(among(sent, batch)))
		} else {
			_, err = engine.Exec(ctx, "INSERT INTO "+staged+" "+where(among(sent, batch)))
		}
		if err != nil {
			return "", err
		}
	}
	if len(sent) > 1 { // a batch may have met the keys of another
		staged = "(SELECT DISTINCT ON (" + key + ") * FROM " + staged + ")"
	}
	return staged, nil
}

// among returns a condition that is true for each of some rows, which are given as texts.
func among(columns []column, rows [][]string) (condition string) {
	for i, c := range columns {
		texts := slices.Compact(slices.Sorted(slices.Values(each.Map(rows, func(row []string) string { return row[i] }))))
		condition += ownName(c) + " IN (" + each.Join(texts, ", ", func(text string) string {
			constant, _ := dialect.DuckDB.Text(nil, []byte(text)) // DuckDB has a constant for every text
			return fmt.Sprintf("%s::%s", constant, c.Stored)
		}) + ") AND "
	}
	return condition + "true"
}

// filters reports whether the target itself applies a condition on a column of a type. If not, each
// lookup would read all rows. A DuckDB file is filtered by the join.
func (t *Target) filters(of tablefunc.Type) bool {
	switch {
	case t.Kind == side.DuckDB:
		return false
	case of == tablefunc.Varchar, tablefunc.IsInteger(of):
		return true
	}
	return t.Kind != side.SQLite && of != tablefunc.Blob && !tablefunc.IsFloat(of) && !tablefunc.IsNested(of)
}
