package ranges_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gadwall-db/gadwall/host/replica"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/testkit/synctest"
	"github.com/gadwall-db/gadwall/tablefunc"
)

func TestMain(m *testing.M) { synctest.Main(m) }

// A pair is a source and a target, with the options of their sync.
type pair struct {
	from, to *synctest.DB
	replica.Options
	// before, if set, is called ahead of each statement that goes to an SQL database.
	before func(statement string)
}

func newPair(t *testing.T, from, to string) *pair {
	t.Helper()
	p := &pair{from: synctest.New(t, from), to: synctest.New(t, to)}
	p.From, p.To = p.from.URL, p.to.URL
	return p
}

// An outcome is what a run has reported, and what it has sent.
type outcome struct {
	reports []replica.Report
	sent    []string
}

func (p *pair) try(t *testing.T) (o outcome, err error) {
	var mu sync.Mutex
	options := p.Options
	options.Report = func(r replica.Report) { o.reports = append(o.reports, r) }
	options.Notice = func(n tablefunc.Notice) {
		mu.Lock()
		defer mu.Unlock()
		if o.sent = append(o.sent, n.Text); p.before != nil {
			p.before(n.Text)
		}
	}
	err = replica.Run(t.Context(), options)
	return o, err
}

func (p *pair) sync(t *testing.T) outcome {
	t.Helper()
	o, err := p.try(t)
	if err != nil {
		t.Fatal(err)
	}
	return o
}

// counts checks that every table was compared in part, and has "inserted updated deleted".
func (o outcome) counts(t *testing.T, want string) outcome {
	t.Helper()
	for _, r := range o.reports {
		if got := fmt.Sprint(r.Inserted, r.Updated, r.Deleted); got != want || strings.Contains(r.Way, "all rows") || r.Way == "comparison" {
			t.Errorf("%s: %s by %s, want %s", r.From, got, r.Way, want)
		}
	}
	return o
}

func (o outcome) whole(t *testing.T, reason string) {
	t.Helper()
	if way := o.reports[0].Way; !strings.Contains(way, "all rows: "+reason) {
		t.Errorf("the way is %q, and not all rows because %s", way, reason)
	}
}

func (o outcome) with(parts ...string) []string {
	return each.Where(o.sent, func(s string) bool {
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(s, part) })
	})
}

func isMySQL(kind string) bool { return strings.HasPrefix(kind, "m") }

// series is a table of the numbers n from 1 up, in each dialect.
func series(count int) string {
	digit := "(SELECT 0 AS d UNION ALL SELECT " + strings.Join(strings.Split("123456789", ""), " UNION ALL SELECT ") + ")"
	tables, number := []string{digit + " d1"}, "1 + d1.d"
	for unit := 10; unit < count; unit *= 10 {
		tables, number = append(tables, fmt.Sprint(digit, " d", unit)), fmt.Sprintf("%s + %d * d%[2]d.d", number, unit)
	}
	return fmt.Sprintf("(SELECT %s AS n FROM %s WHERE %[1]s <= %[3]d) series", number, strings.Join(tables, ", "), count)
}
