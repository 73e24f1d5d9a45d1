package ranges

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/host/replica/internal/way"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A check finds the keys that have left a source, beside some rows that have been written there. It
// also brings the rows of keys that the copy lacks for any other reason.
type check struct {
	*table
	// written is the source's query of the rows, and changes has them once they are staged.
	written string
	// complete says that every new key is among them. A cursor cannot promise that, since a row may
	// be inserted with an old stamp, and in a count that would hide a delete.
	complete bool
	changes  way.Changes
	copied   way.Copy
	// fresh has the keys of the written rows that the copy lacks.
	fresh string
}

// run returns the written rows with all that the check finds.
func (c *check) run(ctx context.Context, at position) (_ way.Changes, err error) {
	if err := c.learnKeys(ctx, &at); err != nil {
		return way.Changes{}, err
	}
	switch p, _ := c.ordered(); {
	case at.Ranges != nil:
		at.Ranges, err = c.byRanges(ctx, p, at.Ranges)
	case c.complete:
		err = c.byCount(ctx)
	default:
		err = c.byAllKeys(ctx)
	}
	c.changes.Next = at.encode()
	return c.changes, err
}

// learnKeys reads the copy's keys once, if their ranges are worth keeping.
func (c *check) learnKeys(ctx context.Context, at *position) error {
	p, ok := c.ordered()
	if !ok || !c.indexed && !c.hashes() || !c.complete && !c.hasNumberKeys() {
		at.Ranges = nil
		return nil
	} else if at.Ranges != nil || at.Scattered {
		return nil
	}
	keys, err := c.stage(ctx, "keys", c.keysOf("FROM "+c.copied.Keys()))
	if err != nil {
		return err
	}
	if at.Ranges, err = c.recordKeys(ctx, p, newLedger(), keys); err == nil && keyGrain.lumpy(at.Ranges.largest(), at.Ranges.rows()) {
		at.Ranges, at.Scattered = nil, true
	}
	return err
}

// asNumber spells a key's column as an integer, for the server and for the engine. Both are "" if it is none.
func (t *table) asNumber(c column) (source, local string) {
	switch {
	case t.isInteger(c):
		return c.sql, c.local()
	case t.Side.Kind == side.MySQL && (c.Type == tablefunc.Date || c.Type == tablefunc.Timestamp):
		return "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', " + c.sql + ")", "epoch_us(" + c.local() + ")"
	}
	return "", ""
}

func (t *table) hasNumberKeys() bool {
	return each.Passes(t.key, func(c column) bool { source, _ := t.asNumber(c); return source != "" })
}

// measure counts keys if that is enough. Otherwise it sums a hash that is cheap in every server:
// a square modulo a prime, since in a plain sum 6 and 7 could take the places of 5 and 8.
func (c *check) measure() measure {
	if c.complete {
		return measure{total: "COUNT(*)", local: "1::BIGINT", ofKeys: true}
	}
	// The prime is above 2^31, so that PostgreSQL reckons in 64 bits, and those do not overflow.
	const prime, row = "2147483659", "4294967296"
	hash := func(residues []string) string {
		x := residues[0]
		for _, next := range residues[1:] { // MySQL refuses a negative sum with an unsigned term
			x = fmt.Sprintf("(((%s + %s) * 65599 + (%s + %[2]s)) %% %[2]s)", x, prime, next)
		}
		return x + " * (" + x + " + 1000000007) % " + prime
	}
	var source, local []string
	for _, k := range c.key {
		theirs, ours := c.asNumber(k)
		source, local = append(source, "("+theirs+" % "+prime+")"), append(local, "("+ours+" % "+prime+")::BIGINT")
	}
	return measure{total: "COUNT(*) * " + row + " + SUM(" + hash(source) + ")", local: row + " + " + hash(local), ofKeys: true}
}

func (c *check) recordKeys(ctx context.Context, p placing, l ledger, keys string) (ledger, error) {
	return l.record(ctx, c.engine, keyGrain, "SELECT "+p.local+", "+c.measure().local+" FROM ("+keys+")")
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
	digests, err := c.digests(ctx, p, l, c.measure())
	if err != nil {
		return nil, err
	}
	// A range that has grown large is read too, from the target, to be cut up.
	wrong, large := l.differing(digests), 2*keyGrain.size(l.rows())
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
	return l.compact(keyGrain), nil
}

// byCount is for a complete check of keys whose ranges no index finds. If the counts agree, nothing
// has gone. The source counts first, lest a later insert hide a delete.
func (c *check) byCount(ctx context.Context) error {
	theirs, err := c.Side.Ask(ctx, "SELECT COUNT(*) AS n"+c.from(""))
	if err != nil {
		return err
	}
	if err := c.read(ctx); err != nil {
		return err
	}
	old, oldErr := c.engine.Count(ctx, "FROM "+c.copied.Keys())
	fresh, freshErr := c.engine.Count(ctx, c.fresh)
	if err := cmp.Or(oldErr, freshErr); err != nil || theirs[0][0] == decimal(old+fresh) {
		return err
	}
	held, err := c.stage(ctx, "held", c.keysOf("FROM "+c.copied.Keys())+" UNION ALL "+c.fresh)
	if err != nil {
		return err
	}
	p := c.scattered()
	l, err := c.recordKeys(ctx, p, newLedger(), held)
	if err != nil {
		return err
	}
	digests, err := c.digests(ctx, p, l, c.measure())
	if err != nil {
		return err
	}
	return c.settleRanges(ctx, p, l, l.differing(digests), held)
}

// byAllKeys reads those of both ends, which is quicker than to have a server hash them.
func (c *check) byAllKeys(ctx context.Context) error {
	odd, err := c.stage(ctx, "odd", fmt.Sprintf(`SELECT %s, _gadwall_held FROM (SELECT *, true AS _gadwall_present FROM (%s))
FULL JOIN (SELECT *, true AS _gadwall_held FROM (%s)) USING (%[1]s) WHERE _gadwall_present IS NULL OR _gadwall_held IS NULL`,
		c.keyList(), c.allKeys(), c.keysOf("FROM "+c.copied.Keys())))
	if err != nil {
		return err
	}
	// The rows come second, so that a key which is inserted meanwhile does not look like one with an old stamp.
	if c.changes.Rows, err = c.stage(ctx, "rows", c.written); err != nil {
		return err
	}
	c.changes.Gone = c.keysOf(odd + " WHERE _gadwall_held")
	return c.bring(ctx, c.keysOf(odd+" WHERE _gadwall_held IS NULL"), func(string) (string, error) { return c.rowsWhere(""), nil })
}

func (t *table) allKeys() string {
	if t.product == nil {
		return t.keysOf("FROM " + t.Matching("{}"))
	}
	return t.keysOf(t.selection(t.key, "", ""))
}

// settleRanges compares the held keys of the chosen ranges with the source's.
func (c *check) settleRanges(ctx context.Context, p placing, l ledger, chosen selection, held string) (err error) {
	a := l.area(chosen)
	if a.isEmpty() {
		return nil
	}
	present := c.selection(c.key, "", c.inSource(p, a))
	if !c.hashes() {
		present = c.within(p, a, present)
	}
	if present, err = c.stage(ctx, "present", present); err != nil {
		return err
	}
	if c.changes.Gone, err = c.stage(ctx, "gone", c.join(c.within(p, a, held), "ANTI", present)); err != nil {
		return err
	}
	return c.bring(ctx, c.join(present, "ANTI", held), func(missing string) (string, error) {
		lacking, err := c.touched(ctx, p, l, missing)
		return c.rowsWhere(c.inSource(p, l.area(lacking))), err
	})
}

// bring adds the rows of keys that the copy lacks, unless they have been read. They are among those of a query that source gives.
func (c *check) bring(ctx context.Context, lacked string, source func(missing string) (string, error)) error {
	missing := c.join(lacked, "ANTI", c.changes.Rows)
	if n, err := c.engine.Count(ctx, missing); n == 0 || err != nil {
		return err
	}
	query, err := source(missing)
	if err != nil {
		return err
	}
	found, err := c.stage(ctx, "rows", c.join(query, "SEMI", missing))
	c.changes.Rows += " UNION ALL " + found
	return err
}
