package ranges

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/host/replica/internal/way"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// Cursor is the way of a column that grows with each change of its row. It reads the rows from a
// bookmark on, and those without a value, and checks the keys for deletes.
type Cursor struct{ Column string }

// Name implements [way.Way].
func (c Cursor) Name() string { return "cursor " + c.Column }

// Serves reports whether the table has the column.
func (c Cursor) Serves(t *side.Table) bool {
	_, err := t.Column(c.Column)
	return err == nil && (t.Side.Kind == side.Mongo || products[t.Side.Kind] != nil)
}

// Mark implements [way.Way].
func (c Cursor) Mark(ctx context.Context, source *side.Table) (way.Position, error) {
	t, err := inspect(ctx, source)
	if err != nil {
		return "", err
	}
	kind, values, err := t.highest(ctx, c.Column)
	if err != nil {
		return "", err
	}
	b, err := bookmarkOf(c.Column, kind, values, time.Now())
	return position{Layout: t.layout, Versions: t.versions, Cursor: &b, Storage: t.storage}.encode(), err
}

// Finish implements [way.Finisher], so that the next run need not read the copy's keys.
func (Cursor) Finish(ctx context.Context, source *side.Table, marked way.Position, copied way.Copy) (way.Position, error) {
	t, err := inspect(ctx, source)
	if err != nil {
		return "", err
	}
	at, unread := t.resume(marked)
	if unread != nil { // the next run will say so
		return marked, nil
	}
	keys := check{table: t, complete: t.versions != nil && !t.hasNumberKeys(), copied: copied}
	err = keys.learnKeys(ctx, &at)
	return at.encode(), err
}

// Changes implements [way.Way].
func (c Cursor) Changes(ctx context.Context, source *side.Table, since way.Position, copied way.Copy) (none way.Changes, err error) {
	t, err := inspect(ctx, source)
	if err != nil {
		return none, err
	}
	at, err := t.resume(since)
	switch {
	case err != nil:
		return none, err
	case at.Cursor == nil:
		return none, errUnread
	case !each.Passes(at.Storage, func(mark string) bool { return slices.Contains(t.storage, mark) }): // its rows may have old stamps
		return none, way.Lost("the table may have been made anew")
	}
	kind, values, err := t.highest(ctx, c.Column)
	if err != nil {
		return none, err
	} else if len(values) > 0 && at.Cursor.isAbove(kind, values[0]) {
		return none, way.Lost("the cursor has gone back")
	}
	next, err := bookmarkOf(c.Column, kind, values, time.Now())
	if err != nil {
		return none, err
	}
	// Many rows may share the last stamp, or have none. PostgreSQL can leave out those that the copy has.
	rewritten, _ := t.versions.since(at.Versions)
	keys := check{table: t, written: t.writtenSince(*at.Cursor, rewritten), copied: copied}
	if rewritten != "" && (at.Scattered || !t.hasNumberKeys()) { // its pass is quicker than reading all keys
		keys.written, keys.complete = t.rowsWhere(rewritten), true
	}
	at.Cursor, at.Versions, at.Storage = &next, t.versions, t.storage
	return keys.run(ctx, at)
}

func (t *table) cursorColumn(name string) column {
	name, _ = t.Column(name) // Serves has found it
	return t.columns[slices.IndexFunc(t.columns, func(c column) bool { return c.Name == name })]
}

var timeKinds = map[string]cursorKind{"timestamptz": instants, "datetime": clocks, "date": days}

// kindOf goes by the server's type, since one bad value has a column read as text. It is "" for a type that cannot grow.
func (t *table) kindOf(c column) cursorKind {
	switch {
	case t.Side.Kind == side.SQLite: // where each value has a type of its own
		return texts
	case c.native == "timestamp" && t.Side.Kind == side.MySQL:
		return instants
	case c.native == "timestamp":
		return clocks
	case timeKinds[c.native] != "":
		return timeKinds[c.native]
	case slices.Contains(integers, c.native), slices.Contains([]string{"numeric", "decimal", "float4", "float8", "float", "double"}, c.native):
		return numbers
	case (c.Type == tablefunc.Varchar || c.Type == tablefunc.UUID) && !slices.Contains(uneven, c.native):
		return texts
	}
	return ""
}

// highest returns the kind of a cursor and its highest values, up to the margin, in descending order.
func (t *table) highest(ctx context.Context, name string) (cursorKind, []string, error) {
	if t.product == nil {
		return t.highestInCollection(ctx, name)
	}
	c := t.cursorColumn(name)
	kind, value := t.kindOf(c), c.sql
	switch kind {
	case "":
		return "", nil, fmt.Errorf("--cursor %s: a cursor is a time, a date, a number or text, and this column is %v", name, c.Type)
	case instants, clocks, days:
		value = t.seconds(c)
	}
	isNumber := "0"
	if t.Side.Kind == side.SQLite {
		isNumber = "typeof(" + c.sql + ") IN ('integer', 'real')"
		value = "CAST(" + c.sql + " AS TEXT)"
	}
	rows, err := t.Side.Ask(ctx, fmt.Sprintf("SELECT %s AS _gadwall_value, %s AS _gadwall_number%s ORDER BY %s DESC LIMIT %d",
		value, isNumber, t.from(c.sql+" IS NOT NULL"), c.sql, margin), "types = {'_gadwall_value': 'VARCHAR', '_gadwall_number': 'INTEGER'}")
	// In SQLite, numbers sort below text.
	if numeric := each.Where(rows, func(row []string) bool { return row[1] == "1" }); 2*len(numeric) > len(rows) {
		kind, rows = numbers, numeric
	} else {
		rows = rows[:len(rows)-len(numeric)]
	}
	return kind, each.Map(rows, func(row []string) string { return row[0] }), err
}

// writtenSince returns the query of the rows that a run reads.
func (t *table) writtenSince(b bookmark, rewritten string) string {
	if t.product == nil {
		return t.documentsSince(b)
	}
	if b.Kind == "" {
		return t.rowsWhere(rewritten)
	}
	c := t.cursorColumn(b.Column)
	condition := t.notBefore(c, b)
	if !c.required {
		condition += " OR " + c.sql + " IS NULL"
	}
	if t.Side.Kind == side.SQLite && b.Kind != numbers {
		condition += " OR " + c.sql + " < ''" // a number
	}
	if t.unfiltered {
		return t.join("FROM "+t.Relation(), "SEMI", t.keysOf(t.selection(t.key, "", condition)))
	}
	return t.rowsWhere(both(condition, rewritten))
}

func (t *table) notBefore(c column, b bookmark) string {
	switch kind := t.Side.Kind; {
	case b.Kind == instants && kind == side.MySQL:
		// A clock time lets an index serve, but is not exact where the clock is put back.
		const day = 24 * 60 * 60
		seconds := b.time().Unix()
		if t.Derived { // which may give the first of two hours for the second
			seconds -= int64(autumn.Seconds())
		}
		return fmt.Sprintf("%s >= FROM_UNIXTIME(%d) AND UNIX_TIMESTAMP(%[1]s) >= %[3]d OR %[3]d < %d", c.sql, max(seconds-int64(3*autumn.Seconds()), day), seconds, 2*day)
	case b.Kind == instants:
		return c.sql + " >= '" + b.time().Format(time.DateTime) + "+00'"
	case b.Kind == clocks:
		return c.sql + " >= '" + b.time().Format(time.DateTime) + "'"
	case b.Kind == days:
		return c.sql + " >= '" + b.time().Format(time.DateOnly) + "'"
	case b.Kind == numbers:
		return c.sql + " >= " + b.Since
	case b.Kind == digitTexts: // 10 sorts below 9
		return fmt.Sprintf("%s >= %s OR LENGTH(%[1]s) <> %[3]d", c.sql, t.text(b.Since), len(b.Since))
	case b.Kind == timeTexts:
		name := c.sql
		if kind == side.Postgres { // whose collations may skip spaces and dashes
			name += ` COLLATE "C"`
		}
		spaced, gap, lettered := b.timeBounds()
		return fmt.Sprintf("%s >= %s AND %[1]s < %[3]s OR %[1]s >= %[4]s", name, t.text(spaced), t.text(gap), t.text(lettered))
	}
	return c.sql + " >= " + t.text(b.Since)
}
