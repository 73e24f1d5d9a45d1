package target

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/host/replica/internal/way"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// Keys returns the key's columns as Relation does.
func (t *Table) Keys() string { return t.keysOf(t.target.scan(t.name, *t.Live)) }

func (t *Table) keysOf(rows string) string {
	return "(" + layout{Columns: t.Live.key()}.relation(rows) + ")"
}

// KeysIn is Keys where the key's first column lies in one of some ranges, which do not overlap.
func (t *Table) KeysIn(ranges []way.Range) string {
	to, key := t.target, t.Live.key()
	lead := key[0]
	anyOf := func(name string) string {
		return each.Join(ranges, " OR ", func(r way.Range) string { return r.Condition(name) })
	}
	switch {
	case to.Kind == side.DuckDB: // it would try each OR on each row, and finds a single range by its index
		return "(" + each.Join(ranges, " UNION ALL ", func(r way.Range) string {
			return "FROM " + t.Keys() + " WHERE " + r.Condition(sqltext.Name(lead.Source))
		}) + ")"
	case to.isPlain(lead) && same(lead.Stored, lead.Type):
		return t.keysOf(to.where(t.name, key, anyOf(to.Dialect.Quote(lead.Name))))
	}
	return "(FROM " + t.Keys() + " WHERE " + anyOf(sqltext.Name(lead.Source)) + ")"
}

// Lookup stages those keys of a query that the copy has, and returns them as Keys does.
func (t *Table) Lookup(ctx context.Context, keys string) (string, error) {
	l := layout{Columns: t.Live.key(), Key: t.Live.Key, Rows: t.Live.Rows}
	keys, err := t.target.sought(ctx, l, keys)
	if err != nil {
		return "", err
	}
	found, err := t.lookup(ctx, l, l, list(l.Columns), keys)
	return t.keysOf(found), err
}

// sought returns a query of the source's keys as l stores them. One that a column cannot hold is NULL.
func (t *Target) sought(ctx context.Context, l layout, keys string) (string, error) {
	given, err := t.Engine.Columns(ctx, keys)
	return "SELECT " + selection(l.key(), func(c column) string {
		i := slices.IndexFunc(given, func(g tablefunc.Column) bool { return g.Name == c.Source })
		if i < 0 || holds(c.Type.Type, given[i].Type) {
			return c.incoming(given)
		}
		name := sqltext.Name(c.Source)
		cast := fmt.Sprintf("TRY_CAST(%s AS %s)", name, c.Type)
		return fmt.Sprintf("CASE WHEN TRY_CAST(%s AS %s) = %s THEN %s END", cast, given[i].Type, name, convert(cast, c.Type.Type, c.Stored.Type))
	}) + " FROM (" + keys + "\n)", err
}

// A batching says how many keys a statement looks up, and how many rows are scanned in the time that each takes.
type batching struct{ keys, worth int64 }

var (
	ofOneColumn = batching{keys: 10_000, worth: 20}
	// A server gets a list for each column, and may try every combination.
	ofSeveralColumns = batching{keys: 300, worth: 200}
)

// lookup stages some items of the rows that have the keys of a query. The table has the layout from,
// and the keys have the stored types of to.
func (t *Table) lookup(ctx context.Context, from, to layout, items, keys string) (held string, err error) {
	engine := t.target.Engine
	sent, size := t.target.findable(from, to), ofOneColumn
	if len(sent) > 1 {
		size = ofSeveralColumns
	}
	keys, err = engine.Stage(ctx, "keys", fmt.Sprintf("SELECT *, (row_number() OVER (ORDER BY %s) - 1) // %d AS %s FROM (SELECT DISTINCT * FROM (%s) WHERE COLUMNS(*) IS NOT NULL)",
		list(to.key()), size.keys, to.spare("batch"), keys))
	if err != nil {
		return "", err
	}
	count, err := engine.Count(ctx, "FROM "+keys)
	if err != nil {
		return "", err
	}
	scan := t.target.scan(t.name, from)
	if count == 0 && !t.target.explains() {
		return engine.Stage(ctx, "held", "SELECT "+items+" FROM "+scan+" LIMIT 0")
	}
	// The join sends its keys to a scan, if that takes conditions on their types.
	alias := func(c column) string { return to.spare(fmt.Sprint("key", slices.Index(to.Key, c.Name))) }
	among := func(rows, keys string) string {
		return fmt.Sprintf("SELECT %s FROM %s SEMI JOIN (SELECT %s FROM %s) ON %s", items, rows,
			each.Join(to.key(), ", ", func(c column) string { return ownName(c) + " AS " + alias(c) }), keys,
			each.Join(to.key(), " AND ", func(c column) string { return c.carried(from) + " = " + alias(c) }))
	}
	if len(sent) == 0 || count == 0 || count > max(size.keys, from.Rows/size.worth) {
		return engine.Stage(ctx, "held", among(scan, keys))
	}
	for n := int64(0); n*size.keys < count && err == nil; n++ {
		rows, batch := scan, fmt.Sprintf("%s WHERE %s = %d", keys, to.spare("batch"), n)
		if each.Passes(sent, t.target.isListed) {
			if rows, err = t.target.listed(ctx, t.name, from, sent, batch); err != nil {
				return "", err
			}
		}
		if n == 0 {
			held, err = engine.Stage(ctx, "held", among(rows, batch))
		} else {
			_, err = engine.Exec(ctx, "INSERT INTO "+held+" "+among(rows, batch))
		}
	}
	return held, err
}

// findable returns the columns of a key by which a server can find rows. A DuckDB file needs only the join.
func (t *Target) findable(from, to layout) []column {
	key := each.Where(to.key(), func(c column) bool { return t.Kind != side.DuckDB && same(c.Stored, from.named(c.Name).Stored) })
	unsent := func(c column) bool { // by a scan
		return c.Stored.Type == tablefunc.Blob || c.Stored.Type == tablefunc.UUID && t.Kind != side.Postgres || c.Stored.Type == tablefunc.Date && t.Kind == side.SQLite
	}
	if listed := each.Where(key, t.isListed); slices.ContainsFunc(listed, unsent) {
		return listed
	}
	return each.Where(key, func(c column) bool {
		stored := c.Stored.Type
		return stored == tablefunc.Varchar || tablefunc.IsInteger(stored) ||
			t.Kind != side.SQLite && !unsent(c) && !tablefunc.IsFloat(stored) && !tablefunc.IsNested(stored)
	})
}

// isPlain reports whether a server compares a column with the text of an integer, a UUID or a date as DuckDB does.
func (t *Target) isPlain(c column) bool {
	stored := c.Stored.Type
	return !c.Given && (holds(tablefunc.BigInt, stored) || stored == tablefunc.UUID || stored == tablefunc.Date && t.Kind == side.SQLite)
}

// isListed reports whether a column's values are written into the server's own SQL, which spares DuckDB the planning.
func (t *Target) isListed(c column) bool {
	return t.isPlain(c) || !c.Given && c.Stored.Type == tablefunc.Blob
}

// listed returns what stands after FROM for at least the rows that have some keys' values in some columns.
func (t *Target) listed(ctx context.Context, name side.Name, l layout, columns []column, keys string) (string, error) {
	rows, err := t.Engine.Texts(ctx, "SELECT "+each.Join(columns, ", ", func(c column) string {
		if c.Stored.Type == tablefunc.Blob {
			return "hex(" + ownName(c) + ")"
		}
		return ownName(c)
	})+" FROM "+keys)
	var terms []string
	for i, c := range columns {
		texts := slices.Compact(slices.Sorted(slices.Values(each.Map(rows, func(row []string) string { return row[i] }))))
		terms = append(terms, t.Dialect.Quote(c.Name)+" IN ("+each.Join(texts, ", ", func(text string) string { return t.constant(c, text) })+")")
	}
	return t.where(name, l.Columns, strings.Join(terms, " AND ")), err
}

// constant spells the text of a listed column's value, which for a blob is hex. Any server takes those.
func (t *Target) constant(c column, text string) string {
	switch {
	case tablefunc.IsInteger(c.Stored.Type):
		return text
	case c.Stored.Type == tablefunc.Blob:
		data, _ := hex.DecodeString(text)
		blob, _ := t.Dialect.Blob(nil, data)
		return string(blob)
	}
	return sqltext.String(text)
}

// where returns what stands after FROM for some columns of the rows that pass a condition in the server's dialect.
func (t *Target) where(name side.Name, columns []column, condition string) string {
	items := each.Join(columns, ", ", func(c column) string {
		name := t.Dialect.Quote(c.Name)
		if t.Kind == side.MySQL && !c.Given && tablefunc.IsInstant(c.Stored.Type) { // a query does not tell what a DATETIME stands for
			return "CONCAT(" + name + ", '+00') AS " + name
		}
		return name
	})
	return t.Query("SELECT "+items+" FROM "+t.SQL(name)+" WHERE "+condition, layout{Columns: columns}.types())
}
