package tablefunc_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
	tf "github.com/gadwall-db/gadwall/tablefunc"
)

func TestWhichGroupsASourceIsAskedFor(t *testing.T) {
	t.Parallel()
	db, s := openRemote(t)
	for _, c := range [][2]string{
		{"SELECT count(*) FROM src", "count(*)"},
		{"SELECT max(local) FROM src WHERE i > 2 AND s = 'a' AND o.n < 3", "max(local)"},
		{"SELECT max(local) FROM src WHERE s <> 'a'", "max(local), min(s)"},
		{"SELECT DISTINCT s, b FROM src", "s, b"},
		{"SELECT max(i) FROM (FROM src WHERE id IN (1, 3, 5, 7, 9, 11, 13) ORDER BY i)", "max(i)"},
		{"SELECT year(day), max(i) FROM src GROUP BY 1", "day, max(i)"},
		{"SELECT 'all' AS k, max(i) FROM src GROUP BY k", "max(i), count(*)"},
		{"SELECT s, avg(d) FROM src WHERE d > 0 GROUP BY s", "s, count(*), count(d), sum(d)"},
		{"SELECT sum(d) FROM src WHERE d <> 2", "d, count(*)"},
		{"SELECT count(*) FROM src WHERE i = 1 OR s = 'a'", "i, s, count(*)"},
		{"SELECT b, count(DISTINCT s), max(i) FROM src GROUP BY b", "s, b, max(i)"},
		{"SELECT year(day), count(*) FILTER (b) FROM src GROUP BY ROLLUP (1)", "b, day, count(*)"},

		{"SELECT sum(i * d) FROM src", ""},
		{"SELECT median(i) FROM src", ""},
		{"SELECT DISTINCT x, x::VARCHAR FROM src", ""},
		{"SELECT count(id) FROM (FROM src WHERE id > 0 ORDER BY ln(id))", ""},
		{"SELECT max(i) FILTER (random() < 0.5) FROM src", ""},
		{"SELECT max(i) FILTER (len([n FOR n IN [1, 2] IF random() < 0.5]) = 1) FROM src", ""},
		{"SELECT sum(x), max(x) FROM src", ""},
		{"SELECT min(s COLLATE nocase) FROM src", ""},
		{"SELECT DISTINCT ON (s) s, i FROM src", ""},
		{"SELECT count(*) FROM src WHERE length(s) = 1", ""},
		{"SELECT count(*) FROM src WHERE random() < 0.5", ""},
		{"SELECT count(*) FROM src LEFT JOIN copy USING (i)", ""},
		{"WITH c AS MATERIALIZED (FROM src) SELECT id, (SELECT max(i) FROM c) FROM c", ""},
		{"SELECT count(*) FROM remote('whole')", ""},
		{"SELECT count(*) FROM remote('refuses')", ""},
	} {
		db.Exec(t, c[0])
		got, asked := "", s.take()[0]
		if asked.Grouping != nil {
			got = each.Join(asked.Grouping.Columns(awkwardColumns), ", ", func(c tf.Column) string { return c.Name })
		}
		if got != c[1] {
			t.Errorf("%s\n asked for %s\n want %s", c[0], got, c[1])
		}
	}
}

func TestGroupsGiveTheTotalsOfTheRows(t *testing.T) {
	t.Parallel()
	db, s := openRemote(t)
	random := rand.New(rand.NewPCG(1, 6))
	some := func(least, most int, from ...string) (chosen []string) {
		for range least + random.IntN(most-least+1) {
			chosen = append(chosen, from[random.IntN(len(from))])
		}
		return chosen
	}
	const queries = 250
	grouped := 0
	for range queries {
		keys := some(0, 2, "i", "d", "s", "b", "day", "month(day)", "x + 0")
		totals := some(0, 3, "count(*)", "count(i)", "count(s)", "count(o)", "count(DISTINCT s)", "sum(i)", "sum(d)", "sum(id)", "sum(DISTINCT i)", "replace(sum(x)::VARCHAR, '-nan', 'nan')", "avg(i)", "avg(d)",
			"min(i)", "max(i)", "min(d)", "max(d)", "min(s)", "max(s)", "max(x) + 0", "min(b)", "max(instant)", "min(day)", "sum(i) FILTER (b)", "sum(i::BIGINT + 1)")
		where := some(0, 2, "i > 0", "i < 7", "i <> 2", "i IN (1, 5)", "d >= 1.5", "d > -1.25", "d < 2.01", "d IS NULL", "i IS NOT NULL", "s > 'a'", "s LIKE 'a%'", "s = ''",
			"s NOT IN ('a', 'B')", "x > 0", "x = 0", "b", "local < '2024-03-25'", "day > '2024-04-01'", "(i = 1 OR s = 'a')", "(i IS NULL OR i > 2)", "o.n > 2", "o.n IS NULL", "id > 298", "id > 300")
		query := "SELECT " + strings.Join(slices.Concat(keys, totals, []string{"'all'"}), ", ") + " FROM %s WHERE " + strings.Join(append(where, "true"), " AND ") + " GROUP BY ALL ORDER BY ALL"
		if len(keys)+len(totals) == 0 {
			query = strings.Replace(query, "'all'", "count(*)", 1)
		}
		from := func(table string) string { return strings.Replace(query, "%s", table, 1) }
		db.Want(t, from("src"), db.Rows(t, from("copy"))...)
		if slices.ContainsFunc(s.take(), func(req tf.Request) bool { return req.Grouping != nil }) {
			grouped++
		}
	}
	if grouped < queries*2/3 {
		t.Errorf("only %d of %d queries fetched groups", grouped, queries)
	}
}

// totals has so many groups, each of so many rows, or fails after that many.
var totals = &tf.Table{
	Spec: tf.Spec{Name: "totals", Params: []tf.Param{{Name: "groups", Type: tf.BigInt}, {Name: "rows", Type: tf.BigInt}, {Name: "fails", Type: tf.Boolean}}},
	Bind: func(_ context.Context, args *tf.Args) (*tf.Plan, error) {
		start := func(_ context.Context, req tf.Request) (*tf.Scan, error) {
			var sent int64
			return tf.Serial(tf.FillFunc(func(_ context.Context, out *tf.Chunk) (n int, err error) {
				switch {
				case req.Grouping == nil && sent == 0:
					sent++
					return 1, out.Vector(slices.Index(req.Columns, 1)).SetInt(0, 42)
				case req.Grouping != nil && args.Bool("fails") && sent == args.Int("groups"):
					return 0, tf.ErrNeedsRows
				}
				for ; req.Grouping != nil && n < tf.ChunkRows && sent < args.Int("groups") && err == nil; n, sent = n+1, sent+1 {
					rows := args.Int("rows")
					for i, value := range []string{fmt.Sprint("a long name of group ", sent), fmt.Sprint(rows), fmt.Sprint(rows - 1), fmt.Sprint(-3*rows - sent)} {
						err = out.Vector(i).SetString(n, value)
					}
				}
				return n, err
			})), nil
		}
		return &tf.Plan{
			Columns: []tf.Column{{Name: "name", Type: tf.Varchar}, {Name: "n", Type: tf.SmallInt}}, Init: start,
			Push: func(context.Context, tf.Request) (string, error) { return "", nil },
		}, nil
	},
}

func TestGroupsOfAnyNumberAndSize(t *testing.T) {
	t.Parallel()
	db := sqltest.Open(t, totals)
	const query = "SELECT count(*), sum(a), sum(b), sum(c) FROM (SELECT name, count(*) a, count(n) b, sum(n) c FROM totals(%d, %d, %t) GROUP BY name)"
	for _, c := range [][2]int64{{3, 5_000_000}, {5000, 2}, {40, 255}, {40, 700}} {
		groups, rows := c[0], c[1]
		db.Want(t, fmt.Sprintf(query, groups, rows, false), fmt.Sprintf("%d|%d|%d|%d", groups, groups*rows, groups*(rows-1), -3*rows*groups-groups*(groups-1)/2))
	}
	db.Want(t, fmt.Sprintf(query, 0, 2, true), "1|1|1|42")
	db.WantError(t, fmt.Sprintf(query, 5, 2, true), "SET gadwall_pushdown = false")
}
