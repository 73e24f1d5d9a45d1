package diff

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/host/diff/internal/meaning"
	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A comparison is that of one pair of tables.
type comparison struct {
	*differ
	name     string
	from, to end
	key      []int // places among the values, or none
	// unique says that one end cannot have a key twice. Nor then can the other, if their rows are equal.
	unique bool
}

// bucketOf keeps the second pass to a 4,096th of the rows for each difference.
const bucketOf = " & 4095"

var errRetyped = errors.New("a column has changed its type while it was being read: compare it again")

// settle compares the tables, and again whenever a value has shown that a column needs another type.
func (c *comparison) settle(ctx context.Context) error {
	for {
		failure := c.attempt(ctx)
		if failure == nil {
			return nil
		}
		adapted, err := c.from.Adapt(ctx, failure)
		if adapted == side.Failed {
			adapted, err = c.to.Adapt(ctx, err)
		}
		if adapted == side.Failed {
			return err
		}
		if c.from.Side.Kind == side.Mongo { // two collections share a shape, so that they spell values and names alike
			c.to.Shape = c.from.Shape
		}
	}
}

func (c *comparison) attempt(ctx context.Context) (err error) {
	if err := c.describe(ctx); err != nil {
		return err
	}
	lacking, extra := c.match()
	if err := c.chooseKey(); err != nil {
		return err
	}
	buckets, err := c.engine.Stage(ctx, "buckets", c.buckets())
	if err != nil {
		return err
	}
	var rows, differing int64
	if err := c.engine.Conn.QueryRowContext(ctx, "SELECT coalesce(sum(rows), 0)::BIGINT, count(*) FILTER (differs) FROM "+buckets).Scan(&rows, &differing); err != nil {
		return err
	}
	if differing > 0 {
		if err := c.pinpoint(ctx, "SELECT bucket FROM "+buckets+" WHERE differs"); err != nil {
			return err
		}
	}
	if c.Rows += rows; len(extra) > 0 {
		c.note("only --to has %s, which is not compared", prose.Some(extra))
	}
	if len(lacking) > 0 {
		return c.record(ctx, "SELECT NULL, 'only_from', "+listOf(lacking))
	}
	return nil
}

// describe finds the columns of both ends. Text has no types of its own, so it is read beside the other end.
func (c *comparison) describe(ctx context.Context) (err error) {
	for _, ends := range [][2]*end{{&c.from, &c.to}, {&c.to, &c.from}} {
		e, other := ends[0], ends[1]
		switch e.relation = e.Relation(); {
		case e.Side.Kind == side.SQLite && other.Side.Kind == side.SQLite:
			e.relation, err = keepingKinds(ctx, e, other)
		case e.IsText():
			e.relation, err = e.Typed(ctx, other.Table)
		case e.IsJSON():
			e.relation, err = exactJSON(ctx, e.Side)
		case e.IsParquet():
			err = e.CheckUnion(ctx)
		}
		if err != nil {
			return err
		}
		if e.columns, err = c.engine.Columns(ctx, "FROM "+e.relation); err != nil {
			return err
		}
	}
	return nil
}

func listOf(texts []string) string { return "[" + each.Join(texts, ", ", sqltext.String) + "]" }

// digest returns the SQL for one digest of several values.
func (c *comparison) digest(values []value) string {
	var (
		row    tablefunc.Struct
		fields []string
	)
	for i, v := range values {
		name := "v" + strconv.Itoa(i)
		row, fields = append(row, tablefunc.Column{Name: name, Type: v.typ}), append(fields, name+": "+v.sql)
	}
	return c.digests.call("{"+strings.Join(fields, ", ")+"}", row, meaning.Row(each.Map(values, func(v value) meaning.Reading { return v.readings[0] })))
}

func (c *comparison) keyOf(e *end) []value {
	if len(c.key) == 0 {
		return e.values
	}
	return each.Map(c.key, func(i int) value { return e.values[i] })
}

// bothEnds returns the rows of both tables as one. Their digests have opposite signs, so that equal ones cancel.
func (c *comparison) bothEnds(query func(e *end, sign string) string) string {
	return "(" + query(&c.from, "+") + " UNION ALL " + query(&c.to, "-") + ")"
}

// screened returns the values for the first pass, which parses no JSON that a copy is likely
// to spell as its source does. Where it does not, the second pass goes by meaning.
func (c *comparison) screened(e *end) []value {
	values, to := slices.Clone(e.values), c.to.Side.Kind
	if respells := to != c.from.Side.Kind && (to == side.Postgres || to == side.MySQL); respells || len(c.key) == 0 {
		return values
	}
	for i, v := range c.from.values {
		if other := c.to.values[i].typ; v.typ == tablefunc.JSON && (other == tablefunc.JSON || other == tablefunc.Varchar) {
			values[i].readings = meaning.Of(tablefunc.Blob, tablefunc.Blob)
		}
	}
	return values
}

// buckets returns the query of the first pass.
func (c *comparison) buckets() string {
	all := c.bothEnds(func(e *end, sign string) string {
		row := c.digest(c.screened(e))
		key := row
		if len(c.key) > 0 {
			key = c.digest(c.keyOf(e))
		}
		return fmt.Sprintf("SELECT %s AS key, %s%s AS digest, %[2]s1 > 0 AS is_from FROM %[4]s", key, sign, row, e.relation)
	})
	if len(c.key) == 0 || c.unique {
		return "SELECT (key" + bucketOf + ")::INTEGER AS bucket, count_if(is_from) AS rows, sum(digest) <> 0 AS differs FROM " + all + " GROUP BY 1"
	}
	return "SELECT (key" + bucketOf + ")::INTEGER AS bucket, sum(rows) AS rows, bool_or(differs) AS differs FROM " +
		"(SELECT key, count_if(is_from) AS rows, sum(digest) <> 0 OR count(*) > 2 AS differs FROM " + all + " GROUP BY 1) GROUP BY 1"
}

// pinpoint records the keys that differ within some buckets.
func (c *comparison) pinpoint(ctx context.Context, buckets string) error {
	digests, err := c.engine.Stage(ctx, "digests", c.bothEnds(func(e *end, sign string) string {
		key := c.digest(c.keyOf(e))
		columns := []string{key + " AS key", label(c.keyOf(e), len(c.key) > 0) + " AS label", sign + "1 > 0 AS is_from"}
		for i := 0; i < len(e.values) && len(c.key) > 0; i++ {
			for j, read := range e.values[i].readings {
				columns = append(columns, sign+c.digests.call(e.values[i].sql, e.values[i].typ, read)+" AS "+digestName(i, j))
			}
		}
		return fmt.Sprintf("SELECT %s FROM %s WHERE (%s%s) IN (%s)", strings.Join(columns, ", "), e.relation, key, bucketOf, buckets)
	}))
	if err != nil {
		return err
	}
	const counts = "SELECT coalesce(min(rowid) FILTER (is_from), min(rowid)) AS sample, count_if(is_from) AS froms, count_if(NOT is_from) AS tos"
	labelled := func(verdicts string) string {
		return "(" + verdicts + ") JOIN " + digests + " d ON d.rowid = sample"
	}
	if len(c.key) == 0 {
		return c.record(ctx, "SELECT label, if(froms > tos, 'only_from', 'only_to'), NULL FROM "+
			labelled(counts+" FROM "+digests+" GROUP BY key HAVING froms <> tos"))
	}
	var changes []string
	for i, v := range c.from.values {
		var tests []string
		for j := range v.readings {
			tests = append(tests, "sum("+digestName(i, j)+") <> 0")
		}
		changes = append(changes, fmt.Sprintf("CASE WHEN %s THEN %s END", strings.Join(tests, " AND "), sqltext.String(v.name)))
	}
	verdicts, err := c.engine.Stage(ctx, "verdicts", counts+", list_filter(["+strings.Join(changes, ", ")+"], lambda name: name IS NOT NULL) AS changed FROM "+
		digests+" GROUP BY key HAVING froms <> 1 OR tos <> 1 OR changed <> []")
	if err != nil {
		return err
	}
	repeated, err := c.engine.Count(ctx, "FROM "+verdicts+" WHERE greatest(froms, tos) > 1")
	if err != nil {
		return err
	}
	keyNames := each.Map(c.keyOf(&c.from), func(v value) string { return v.name })
	if repeated > 0 {
		c.note("more than one row has the same %s, for %s", strings.Join(keyNames, " and "), prose.Count(repeated, "key"))
	}
	return c.record(ctx, "SELECT label, CASE WHEN tos = 0 THEN 'only_from' WHEN froms = 0 THEN 'only_to' ELSE 'changed' END, "+
		"CASE WHEN greatest(froms, tos) > 1 THEN "+listOf(keyNames)+" WHEN froms = tos THEN changed END FROM "+labelled("FROM "+verdicts))
}

func digestName(value, reading int) string { return fmt.Sprintf("digest_%d_%d", value, reading) }

// label returns the SQL for how a key is shown: its value, a tuple of several, or a row as JSON.
func label(key []value, isKey bool) string {
	text := func(v value) string { return "coalesce((" + v.sql + ")::VARCHAR, 'NULL')" }
	switch {
	case !isKey:
		return "to_json({" + each.Join(key, ", ", func(v value) string { return sqltext.Name(v.name) + ": " + v.sql }) + "})::VARCHAR"
	case len(key) == 1:
		return text(key[0])
	}
	return "'(' || concat_ws(', ', " + each.Join(key, ", ", text) + ") || ')'"
}
