package tablefunc_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/internal/each"
	tf "github.com/gadwall-db/gadwall/tablefunc"
)

// A shape is a kind of query over TABLE, whose rows are the same in any valid run. Each <word>
// in it is replaced by one of that word's fragments.
type shape struct {
	query string
	// pushed tells the requests that show that something was, and least is the share of scanning queries that must have one.
	pushed func(tf.Request) bool
	least  float64
}

// fragments may hold further <words>.
var fragments = map[string][]string{
	"op":     {"=", "<>", "<", "<=", ">", ">="},
	"not":    {"", "NOT"},
	"n":      {"1", "2", "3", "17", "100"},
	"limit":  {"LIMIT <n>", "LIMIT <n> OFFSET <n>", "LIMIT 3 OFFSET 290", "LIMIT 2000000"},
	"number": {"-3", "0", "2", "5", "1.5", "2.005", "-1.25", "2.0", "15e-1", "2e0", "201e-2", "2005e-3", "2147483647", "3000000000"},
	"double": {"'nan'::DOUBLE", "'inf'::DOUBLE", "'-inf'::DOUBLE", "-0e0", "1.5", "2"},
	"text":   {"''", "'a'", "'A'", "'a '", "'é'", "'it''s'"},
	"date":   {"2024-03-22", "2024-03-26", "2024-03-30", "2024-03-31", "2024-04-01", "2024-04-06", "2024-04-07"},
	"time": {
		"DATE '<date>'", "TIMESTAMP '<date> 02:30:00'", "TIMESTAMPTZ '<date> 01:00:00+00'", "TIMESTAMPTZ '<date> 23:00:00+00'",
		"TIMESTAMPTZ '<date> 00:00:00.000001+00'", "now() - INTERVAL 1 DAY", "current_date",
	},
	"when":   {"local", "instant", "day", "local::DATE", "instant::DATE", "instant::TIMESTAMP"},
	"amount": {"i", "d", "o.n", "i::DOUBLE"},
	"column": {"i", "d", "x", "s", "b", "local", "instant", "day", "o.n"},
	"test": {
		"<amount> <op> <number>", "<number> <op> <amount>", "<amount> <not> BETWEEN <number> AND <number>", "<amount> <not> IN (<number>, <number>)",
		"<amount> <not> IN (1, 7, 9, <number>, <number>, <number>, <number>)", "list_contains([<number>, <number>], <amount>)",
		"<amount> IS <not> DISTINCT FROM <number>", "x <op> <double>", "x <not> IN (<double>, <double>)", "s <op> <text>", "s <not> IN (<text>, <text>)",
		"s LIKE 'a%'", "<when> <op> <time>", "<when> <op> <time>", "<when> <op> <time>", "<when> <not> IN (<time>, <time>)", "<column> IS <not> NULL", "b", "<trap>",
	},
	"trap": {
		"i <not> IN (1, 2, NULL)", "i <not> IN (1, 2, 4, 6, 8, 10, NULL)", "list_contains([2, NULL], i)", "d::INTEGER <op> 2", "TRY_CAST(i AS TINYINT) IS NULL",
		"TRY_CAST(i AS TINYINT) <op> 2", "s COLLATE nocase <op> 'a'", "s NOT LIKE 'a%'", "i <op> d", "id % 3 = 0", "coalesce(i, 2) = 2", "i::VARCHAR < '3'",
	},
	"where":     {"true", "<test>", "<test>", "NOT (<test>)", "<test> AND <test>", "(<test> OR <test>)", "NOT (<test> AND <test>)"},
	"direction": {"", "DESC", "NULLS FIRST", "DESC NULLS FIRST"},
	"key":       {"<column> <direction>", "<column> <direction>", "<column> <direction>, <column> <direction>", "<column>", "<column> DESC", "s COLLATE nocase"},
	"order":     {"ORDER BY <key>, id", "ORDER BY <key>, id DESC"},
	"top":       {"FROM TABLE WHERE <where> <order> <limit>"},
}

var placeholder = regexp.MustCompile(`<[a-z]+>`)

func expand(random *rand.Rand, text string) string {
	return placeholder.ReplaceAllStringFunc(text, func(word string) string {
		choices := fragments[strings.Trim(word, "<>")]
		return expand(random, choices[random.IntN(len(choices))])
	})
}

// testShapes runs queries of each shape over the source and over its copy, in several time zones.
func testShapes(t *testing.T, rounds int, shapes ...shape) {
	t.Helper()
	db, s := openRemote(t)
	db.Exec(t, "SET threads = 1")
	zones := []string{"UTC", "Europe/Berlin", "Australia/Lord_Howe"}
	for seed, shape := range shapes {
		random, pushes, scans := rand.New(rand.NewPCG(uint64(seed), 1)), 0, 0 //nolint:gosec // seeded
		for round := range rounds {
			zone := fmt.Sprintf("SET TimeZone = '%s';", zones[round%len(zones)])
			query := expand(random, shape.query)
			db.Exec(t, zone)
			want, wantErr := db.Try(t.Context(), strings.ReplaceAll(query, "TABLE", "copy"))
			got, err := db.Try(t.Context(), strings.ReplaceAll(query, "TABLE", "src"))
			asked := s.take()
			slices.Sort(want)
			if slices.Sort(got); wantErr == nil && (err != nil || !slices.Equal(got, want)) {
				t.Errorf("%s %s\nsent %s\n got %.300s, %v\nwant %.300s", zone, query, each.Join(asked, "; ", queryFor), strings.Join(got, " "), err, strings.Join(want, " "))
			}
			if len(asked) == 0 { // as when a join's other side has no keys
				continue
			}
			if scans++; wantErr == nil && slices.ContainsFunc(asked, shape.pushed) {
				pushes++
			}
		}
		if t.Logf("%d of %d pushed: %s", pushes, scans, shape.query); float64(pushes) < shape.least*float64(max(scans, rounds/2)) {
			t.Errorf("too few were pushed: %s", shape.query)
		}
	}
}

func hasTop(req tf.Request) bool   { return req.Top != nil }
func hasWhere(req tf.Request) bool { return len(req.Where) > 0 }

func TestConditionsGiveTheRowsOfACopy(t *testing.T) {
	t.Parallel()
	testShapes(t, 80,
		shape{"SELECT id FROM TABLE WHERE <where>", hasWhere, 0.5},
		shape{"SELECT id <top>", hasTop, 0.4},
	)
}

func TestLimitsGiveTheRowsOfACopy(t *testing.T) {
	t.Parallel()
	testShapes(t, 12,
		shape{"SELECT count(*) FROM (FROM TABLE WHERE <where> <limit>)", hasTop, 0.3},
		shape{"SELECT id FROM (<top>) WHERE <where> <order> <limit>", hasTop, 0.3},
		shape{"(SELECT id <top>) UNION ALL (SELECT id <top>)", hasTop, 0.3},
		shape{"SELECT a.id, z.id FROM (<top>) a JOIN (<top>) z USING (b)", hasTop, 0.3},
		shape{"WITH c AS NOT MATERIALIZED (FROM TABLE WHERE <where>) (SELECT id FROM c <order> <limit>) UNION ALL (SELECT id FROM c <order> <limit>)", hasTop, 0},
		shape{"SELECT id FROM (FROM TABLE WHERE <where> UNION ALL FROM TABLE) WHERE <where> <order> <limit>", hasTop, 0.3},
		shape{"SELECT id FROM (FROM TABLE WHERE <where> UNION FROM TABLE) <order> <limit>", hasTop, 0},
		shape{"SELECT id FROM TABLE LEFT JOIN (SELECT i AS k FROM TABLE WHERE <where>) ON i = k WHERE <where> <order> <limit>", hasTop, 0.3},
		shape{"SELECT id FROM TABLE LEFT JOIN (VALUES (1), (2), (2)) v(k) ON i = k WHERE k IS <not> NULL <order> <limit>", hasTop, 0},
		shape{"SELECT id FROM range(3) v(k) LEFT JOIN TABLE ON i = k WHERE <where> <order> <limit>", hasTop, 0},
		shape{"SELECT id, i IN (SELECT id FROM TABLE WHERE <where>) FROM TABLE <order> <limit>", hasTop, 0.3},
		shape{"SELECT id, sum(i) OVER (PARTITION BY b) <top>", hasTop, 0},
	)
}
