package logical

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/host/replica/internal/way"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
)

// A reading is the log from the slot to an end.
type reading struct {
	end int64
	// events is a staged table with the rows of sql_changes, of which only the keys' columns are kept.
	events string
	// news is by member.
	news map[side.Name]news
}

// news has the places of the last commits that have changed and that have truncated a table.
type news struct{ changed, truncated int64 }

func (l *Log) read(ctx context.Context, tables []way.Followed) (r reading, err error) {
	var names, columns []string
	for _, t := range tables {
		names = append(names, each.Map(l.catalog[t.Name].holders(), func(m member) string { return m.name().Quoted() })...)
		columns = append(columns, t.Key...)
	}
	e := l.from.Engine
	r.events, err = e.Stage(ctx, "events", "FROM "+side.Call("sql_changes", []string{l.from.Address, l.slot.name}, "tables = "+set(names), "columns = "+set(columns)))
	if err != nil {
		return r, err
	}
	rows, err := e.Texts(ctx, fmt.Sprintf(`SELECT NULL, NULL, lsn, xid, epoch_ms(time) FROM %[1]s WHERE operation = 'checkpoint' UNION ALL
		SELECT table_schema, table_name, max(place), max(place) FILTER (operation = 'truncate'), NULL
		FROM %[1]s JOIN (SELECT xid, lsn AS place FROM %[1]s WHERE operation = 'commit') USING (xid) WHERE table_name IS NOT NULL GROUP BY ALL`, r.events))
	r.end, r.news = l.slot.end, map[side.Name]news{} // an explanation has no checkpoint
	for _, row := range rows {
		if name := (side.Name{Schema: row[0], Table: row[1]}); name.Table != "" {
			r.news[name] = news{number(row[2]), number(row[3])}
			continue
		}
		r.end = number(row[2])
		if held, since := row[3], time.UnixMilli(number(row[4])); held != l.awaited && held != "" && l.slot.now.Sub(since) > patience {
			l.awaited = held
			warn(ctx, "the source's transaction %s has committed but is not visible, as when it waits for a standby; later changes wait with it", held)
		}
	}
	return r, err
}

func set(texts []string) string {
	return "[" + each.Join(slices.Compact(slices.Sorted(slices.Values(texts))), ", ", sqltext.String) + "]"
}

func (r reading) newsOf(f *family) (all news) {
	for _, m := range f.holders() {
		n := r.news[m.name()]
		all = news{max(all.changed, n.changed), max(all.truncated, n.truncated)}
	}
	return all
}

// keys returns a query of each key that a commit after a place has touched, as a JSON array of
// the server's texts. It is NULL for a change that does not name all of one.
func (r reading) keys(f *family, key []string, after int64) string {
	texts := each.Join(key, ", ", func(column string) string { return "image[" + sqltext.String(column) + "]" })
	members := each.Join(f.holders(), ", ", func(m member) string { return "(" + sqltext.String(m.Schema) + ", " + sqltext.String(m.Table) + ")" })
	images := fmt.Sprintf("FROM %[1]s SEMI JOIN (VALUES %[2]s) member(table_schema, table_name) USING (table_schema, table_name) "+
		"WHERE xid IN (SELECT xid FROM %[1]s WHERE operation = 'commit' AND lsn > %[3]d)", r.events, members, after)
	return fmt.Sprintf("SELECT DISTINCT CASE WHEN list_count([%[1]s]) = %[2]d THEN to_json([%[1]s])::VARCHAR END AS key FROM ("+
		"SELECT new_row AS image %[3]s AND operation <> 'delete' UNION ALL SELECT old_row %[3]s AND (operation = 'delete' OR old_row IS NOT NULL))", texts, len(key), images)
}
