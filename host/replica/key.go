package replica

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// checkKey makes sure of a key that the source does not vouch for: one from --key, or SQLite's,
// which may be NULL, or both 1 and '1'. A table whose own key fails is synced as one without.
func (t *table) checkKey(ctx context.Context) error {
	key := t.source.Key
	isOwn := rdbms.SameNames(key, t.From.Key)
	if isOwn && t.from.Kind != side.SQLite || len(key) == 0 || t.Explain != nil || t.isLogged() && t.reported {
		return nil
	}
	// The source's own answer spares reading the keys, but it may be a false alarm: a collation takes two keys for one.
	if query := t.keyAlarm(isOwn); query != "" {
		if alarms, err := t.from.Ask(ctx, query); len(alarms) == 0 && err == nil {
			return nil
		}
	}
	if t.from.Kind == side.Mongo { // whose fields Describe does not know
		if err := t.checkFields(ctx); err != nil {
			return err
		}
	}
	nulls := each.Join(key, " OR ", func(name string) string { return dialect.DuckDB.Quote(name) + " IS NULL" })
	rows, err := t.engine.Texts(ctx, badKeys(dialect.DuckDB, "count(*), "+nulls+", "+dialect.DuckDB.QuoteList(key...), t.source.Relation(), key))
	if len(rows) == 0 || err != nil {
		return err
	}
	if isOwn {
		t.source.Key, t.way = nil, fullPass{}
		return nil
	}
	count, isNull, values := rows[0][0], rows[0][1] == "true", rows[0][2:]
	problem := fmt.Sprintf("is not unique: %s rows have %q", count, prose.Shorten(strings.Join(values, ", "), 100))
	if isNull {
		problem = "is NULL in some rows"
	}
	return fmt.Errorf("--key %s %s; give columns that tell all rows apart, or leave --key out", strings.Join(key, ","), problem)
}

func (t *table) checkFields(ctx context.Context) error {
	columns, err := t.engine.Columns(ctx, "FROM "+t.source.Relation())
	if err != nil {
		return err
	}
	names := each.Map(columns, func(c tablefunc.Column) string { return c.Name })
	if unknown := each.Where(t.source.Key, func(name string) bool { return !slices.Contains(names, name) }); len(unknown) > 0 {
		return fmt.Errorf("--key: there is no field %q%s", unknown[0], prose.Hint(unknown[0], names))
	}
	return nil
}

// keyAlarm returns a query of the source's that has no rows if the key is sound, or "".
func (t *table) keyAlarm(isOwn bool) string {
	switch d, key := t.from.Dialect, t.source.Key; {
	case t.from.Kind == side.Postgres, t.from.Kind == side.MySQL:
		return badKeys(d, "1", t.from.SQL(t.source.Name), key)
	case isOwn: // SQLite sorts by the kind of value first, so an index answers this at once
		const mixed = "EXISTS (SELECT 1 FROM %[1]s WHERE %[2]s IS NULL) OR typeof((SELECT min(%[2]s) FROM %[1]s)) <> typeof((SELECT max(%[2]s) FROM %[1]s))"
		return "SELECT 1 WHERE " + each.Join(key, " OR ", func(name string) string { return fmt.Sprintf(mixed, t.from.SQL(t.source.Name), d.Quote(name)) })
	}
	return ""
}

// badKeys returns a query for the first key that is repeated or NULL.
func badKeys(d *dialect.Dialect, selected, table string, key []string) string {
	nulls := each.Join(key, "", func(name string) string { return " OR count(" + d.Quote(name) + ") = 0" })
	return fmt.Sprintf("SELECT %s FROM %s GROUP BY %s HAVING count(*) > 1%s LIMIT 1", selected, table, d.QuoteList(key...), nulls)
}
