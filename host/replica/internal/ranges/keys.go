package ranges

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/gadwall-db/gadwall/host/replica/internal/way"
)

// A check finds the keys that have left a source, beside some rows that have been written there. It
// also brings the rows of keys that the copy lacks for any other reason.
type check struct {
	*table
	// written is the source's query of the rows, and changes has them once they are staged.
	written string
	changes way.Changes
	copied  way.Copy
	// fresh has the keys of the written rows that the copy lacks.
	fresh string
}

// follow returns the rows of a query with all that the check of the keys finds.
func (t *table) follow(ctx context.Context, at position, written string, copied way.Copy) (_ way.Changes, err error) {
	if err := t.learnKeys(ctx, &at, copied); err != nil {
		return way.Changes{}, err
	}
	c := &check{table: t, written: written, copied: copied}
	if p, ok := t.ordered(); ok && at.Ranges != nil {
		at.Ranges, err = c.byRanges(ctx, p, at.Ranges)
	} else {
		err = c.byCount(ctx)
	}
	c.changes.Next = at.encode()
	return c.changes, err
}

// learnKeys reads the copy's keys once, if their ranges are worth keeping.
func (t *table) learnKeys(ctx context.Context, at *position, copied way.Copy) error {
	p, ok := t.ordered()
	if !ok || !t.indexed && !t.hashes() {
		at.Ranges = nil
		return nil
	} else if at.Ranges != nil || at.Scattered {
		return nil
	}
	keys, err := t.stage(ctx, "keys", t.keysOf("FROM "+copied.Keys()))
	if err != nil {
		return err
	}
	if at.Ranges, err = t.recordKeys(ctx, p, newLedger(), keys); err == nil && at.Ranges.lumpy() {
		at.Ranges, at.Scattered = nil, true
	}
	return err
}

// measureKeys counts them, and sums their low bits where that is cheap, to notice one that took another's place.
func measureKeys(p placing) measure {
	const row, bits = 1 << 28, 1<<24 - 1
	m := measure{total: fmt.Sprintf("COUNT(*) * %d", row), local: fmt.Sprintf("%d::BIGINT", row), ofKeys: true}
	if p.lead == nil {
		m.total, m.local = m.total+fmt.Sprintf(" + SUM(%s & %d)", p.source, bits), m.local+fmt.Sprintf(" + (%s & %d)", p.local, bits)
	} else if p.isNumber() {
		m.total, m.local = m.total+fmt.Sprintf(" + SUM(%s & %d)", p.source, bits), m.local+fmt.Sprintf(" + (%s::HUGEINT & %d)::BIGINT", p.lead.local(), bits)
	}
	return m
}

func (t *table) recordKeys(ctx context.Context, p placing, l ledger, keys string) (ledger, error) {
	return l.record(ctx, t.engine, "SELECT "+p.local+", "+measureKeys(p).local+" FROM ("+keys+")")
}

// read stages the written rows.
func (c *check) read(ctx context.Context) (err error) {
	if c.changes.Rows, err = c.stage(ctx, "rows", c.written); err != nil {
		return err
	}
	keys := c.keysOf(c.changes.Rows)
	known, err := c.copied.Lookup(ctx, keys)
	c.fresh = c.join(keys, "ANTI", c.keysOf("FROM "+known))
	return err
}

// byRanges reads keys only where the source's digest is not the one that the written rows lead to.
func (c *check) byRanges(ctx context.Context, p placing, before ledger) (ledger, error) {
	if err := c.read(ctx); err != nil {
		return nil, err
	}
	l, err := c.recordKeys(ctx, p, before, c.fresh)
	if err != nil {
		return nil, err
	}
	digests, err := c.digests(ctx, p, l, measureKeys(p))
	if err != nil {
		return nil, err
	}
	// A range that has grown large is read too, from the target, to be cut up.
	wrong, large := l.differing(digests), 2*rangeSize(l.rows())
	anew := slices.Clone(wrong)
	for i, r := range l {
		anew[i] = anew[i] || r.rows > large && r.rows > before[before.find(r.first)].rows
	}
	a := l.area(anew)
	if a.isEmpty() {
		return l, nil
	}
	held, err := c.stage(ctx, "held", c.copiedWithin(p, a, c.copied)+" UNION ALL "+c.within(p, a, c.fresh))
	if err != nil {
		return nil, err
	}
	if err := c.settleRanges(ctx, p, l, wrong, held); err != nil {
		return nil, err
	}
	if c.changes.Gone != "" {
		held, err = c.stage(ctx, "kept", c.join(held, "ANTI", c.changes.Gone)+" UNION "+c.within(p, a, c.keysOf(c.changes.Rows)))
	}
	if err == nil {
		l, err = c.recordKeys(ctx, p, l.without(anew), held)
	}
	if err != nil {
		return nil, err
	}
	return l.compact(), nil
}

// byCount is for keys whose ranges no index finds. Every new key is among the written rows, so if the
// counts agree nothing has gone. The source counts first, lest a later insert hide a delete.
func (c *check) byCount(ctx context.Context) error {
	theirs, err := c.count(ctx)
	if err != nil {
		return err
	}
	if err := c.read(ctx); err != nil {
		return err
	}
	old, oldErr := c.engine.Count(ctx, "FROM "+c.copied.Keys())
	fresh, freshErr := c.engine.Count(ctx, c.fresh)
	if err := cmp.Or(oldErr, freshErr); err != nil || theirs == old+fresh {
		return err
	}
	held, err := c.stage(ctx, "held", c.keysOf("FROM "+c.copied.Keys())+" UNION ALL "+c.fresh)
	if err != nil {
		return err
	}
	if !c.hashes() {
		// A key that is missing has most likely just been written, which is quicker to ask.
		return c.settle(ctx, held, c.allKeys(), func(string) ([]string, error) { return []string{c.written, c.rowsWhere("")}, nil })
	}
	p := c.scattered()
	l, err := c.recordKeys(ctx, p, newLedger(), held)
	if err != nil {
		return err
	}
	digests, err := c.digests(ctx, p, l, measureKeys(p))
	if err != nil {
		return err
	}
	return c.settleRanges(ctx, p, l, l.differing(digests), held)
}

func (t *table) allKeys() string {
	if t.product == nil {
		return t.keysOf("FROM " + t.Keys("{}"))
	}
	return t.keysOf(t.selection(t.key, "", ""))
}

func (t *table) count(ctx context.Context) (int64, error) {
	if t.product == nil {
		return t.countDocuments(ctx)
	}
	rows, err := t.Side.Ask(ctx, "SELECT COUNT(*) AS n"+t.from(""), "types = {'n': 'BIGINT'}")
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(rows[0][0], 10, 64)
}

// settleRanges reads the source's keys in the chosen ranges.
func (c *check) settleRanges(ctx context.Context, p placing, l ledger, chosen selection, held string) error {
	a := l.area(chosen)
	if a.isEmpty() {
		return nil
	}
	present := c.selection(c.key, "", c.inSource(p, a))
	if !c.hashes() {
		present = c.within(p, a, present)
	}
	return c.settle(ctx, c.within(p, a, held), present, func(missing string) ([]string, error) {
		lacking, err := c.touched(ctx, p, l, missing)
		return []string{c.rowsWhere(c.inSource(p, l.area(lacking)))}, err
	})
}

// settle compares held keys with those that are present in the source. Missing rows are looked for in
// the queries that sources gives for their keys, one after the other.
func (c *check) settle(ctx context.Context, held, present string, sources func(missing string) ([]string, error)) (err error) {
	if present, err = c.stage(ctx, "present", present); err != nil {
		return err
	}
	if c.changes.Gone, err = c.stage(ctx, "gone", c.join(held, "ANTI", present)); err != nil {
		return err
	}
	var queries []string
	for tried := 0; tried == 0 || tried < len(queries); tried++ {
		missing := c.join(c.join(present, "ANTI", held), "ANTI", c.changes.Rows)
		if n, err := c.engine.Count(ctx, missing); n == 0 || err != nil {
			return err
		}
		if queries, err = sources(missing); err != nil {
			return err
		}
		found, err := c.stage(ctx, "rows", c.join(queries[tried], "SEMI", missing))
		if err != nil {
			return err
		}
		c.changes.Rows += " UNION ALL " + found
	}
	return nil
}
