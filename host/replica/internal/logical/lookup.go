package logical

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/host/replica/internal/way"
	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A lookup stages some rows of a table as they are now, in batches.
type lookup struct {
	*side.Table
	family *family
	// rows and sought are staged tables, or "". The second has the keys, in the types of the rows.
	rows, sought string
	batches      int
}

const (
	batchColumn = "_gadwall_batch"
	// keysAtOnce bounds the memory of a query, whose parameter they are.
	keysAtOnce = 10_000
	// Above manyKeys, and one in rowsPerLookup, a pass over the table is quicker.
	manyKeys      = 100_000
	rowsPerLookup = 4
)

// byKeys takes a query from [reading.keys].
func (l *lookup) byKeys(ctx context.Context, query string) error {
	e := l.Side.Engine
	keys, err := e.Stage(ctx, "keys", fmt.Sprintf("SELECT (row_number() OVER () - 1) // %d AS batch, key FROM (%s)", keysAtOnce, query))
	if err != nil {
		return err
	}
	var count, named int64
	switch err := e.Conn.QueryRowContext(ctx, "SELECT count(*), count(key) FROM "+keys).Scan(&count, &named); {
	case err != nil:
		return err
	case named < count:
		return way.Lost("the log does not name the key of a change")
	case count > max(manyKeys, l.Rows/rowsPerLookup):
		return way.Lost("many of its rows have changed")
	}
	for batch := int64(0); err == nil && (batch == 0 || batch*keysAtOnce < count); batch++ {
		err = l.byBatch(ctx, fmt.Sprintf("SELECT concat('[', string_agg(key, ','), ']') FROM %s WHERE batch = %d", keys, batch))
	}
	// The classes of bad values and broken constraints: the key was another table's, or its domain has narrowed.
	if state := rdbms.SQLState(err); strings.HasPrefix(state, "22") || strings.HasPrefix(state, "23") {
		return way.Lost("a key in the log does not fit the table")
	}
	return err
}

// byBatch has the server read the keys' texts, which are its own.
func (l *lookup) byBatch(ctx context.Context, array string) error {
	e, choose := l.Side.Engine, "SET VARIABLE keys = ("+array+")"
	if e.Explain != nil {
		e.Explain(choose)
	}
	if _, err := e.Exec(ctx, choose); err != nil {
		return err
	}
	casts := make([]string, len(l.Key))
	for i, column := range l.Key {
		native, found := l.family.Types[column]
		if !found {
			return way.Lost("the columns have changed")
		}
		casts[i] = fmt.Sprintf("(_gadwall_key ->> %d)::%s AS %s", i, native, dialect.Postgres.Quote(column))
	}
	const param = "params = [getvariable('keys')]"
	sought := "SELECT " + strings.Join(casts, ", ") + " FROM json_array_elements($1::json) _gadwall_key"
	ofKey := &side.Table{Side: l.Side, Learnt: l.Snapshot()}
	maps.DeleteFunc(ofKey.Types, func(column, _ string) bool { return !slices.Contains(l.Key, column) })
	if err := l.add(ctx, &l.sought, "sought", "FROM "+l.Side.Query(sought, append(ofKey.Options(), param)...)); err != nil {
		return err
	}
	return l.fetch(ctx, "("+dialect.Postgres.QuoteList(l.Key...)+") IN ("+sought+")", param)
}

// byPartitions reads them through their parent, which may be all that the login has rights to.
func (l *lookup) byPartitions(ctx context.Context, partitions []member) error {
	return l.fetch(ctx, "tableoid = ANY ('{"+each.Join(partitions, ",", func(m member) string { return fmt.Sprint(m.OID) })+"}')")
}

// fetch adds the rows that pass a condition of the server's.
func (l *lookup) fetch(ctx context.Context, condition string, named ...string) error {
	l.batches++
	call := l.Side.Query("SELECT * FROM "+l.Side.SQL(l.Name)+" WHERE "+condition, append(l.Options(), named...)...)
	return l.add(ctx, &l.rows, "rows", fmt.Sprintf("SELECT *, %d AS %s FROM %s", l.batches, batchColumn, call))
}

// add stages a query's rows in a table, which it makes if that is "".
func (l *lookup) add(ctx context.Context, table *string, purpose, query string) (err error) {
	if *table == "" {
		*table, err = l.Side.Engine.Stage(ctx, purpose, query)
		return err
	}
	// INSERT would cast the values of a column that has just been altered.
	columns, err := each.Try([]string{query, "FROM " + *table}, func(query string) ([]tablefunc.Column, error) { return l.Side.Engine.Columns(ctx, query) })
	if err != nil {
		return err
	} else if fmt.Sprint(columns[0]) != fmt.Sprint(columns[1]) {
		return way.Lost("the columns have changed")
	}
	_, err = l.Side.Engine.Change(ctx, "INSERT INTO "+*table+" "+query)
	return err
}

// changes keeps the later of a row that two batches have found, as they do if its key has had two spellings.
func (l *lookup) changes(ctx context.Context) (c way.Changes, err error) {
	if l.sought != "" {
		c.Gone = "FROM " + l.sought
	}
	if l.rows != "" {
		c.Rows = "SELECT * EXCLUDE (" + batchColumn + ") FROM " + l.rows
	}
	if l.batches > 1 {
		same := each.Join(l.Key, " AND ", func(column string) string {
			return "found." + sqltext.Name(column) + " = twice." + sqltext.Name(column)
		})
		_, err = l.Side.Engine.Change(ctx, fmt.Sprintf("DELETE FROM %[1]s found USING (SELECT %[2]s, max(%[3]s) AS _gadwall_last FROM %[1]s GROUP BY ALL HAVING count(*) > 1) twice "+
			"WHERE %[4]s AND %[3]s < _gadwall_last", l.rows, dialect.DuckDB.QuoteList(l.Key...), batchColumn, same))
	}
	return c, err
}
