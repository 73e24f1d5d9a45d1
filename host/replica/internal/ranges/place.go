package ranges

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/host/replica/internal/way"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A placing gives each key its place. An ordered one follows the key's first column, so that an
// index finds a range and new keys lie together. A scattered one hashes the key, and serves any.
//
// Should the two sides ever give a key different places, both ranges differ in every run. That
// costs bytes, and loses nothing.
type placing struct {
	// lead is the key's first column, and nil if the keys are scattered.
	lead *column
	// local and source compute a place in the engine and in the server. PostgreSQL needs none for a lead
	// that is no integer, since it can search an array of that type.
	local, source string
	// constant spells the least value of a place, as text that both sides read.
	constant func(place int64) string
}

var integers = []string{"int2", "int4", "int8", "tinyint", "smallint", "mediumint", "int", "bigint", "integer"}

func (t *table) isInteger(c column) bool {
	return tablefunc.IsInteger(c.Type) && (t.Side.Kind == side.SQLite || slices.Contains(integers, c.native))
}

func decimal(place int64) string { return strconv.FormatInt(place, 10) }

// ordered returns false if the source orders the key's first column in a way that the engine cannot follow.
func (t *table) ordered() (p placing, ok bool) {
	if t.product == nil {
		return p, false
	}
	c, kind := t.key[0], t.Side.Kind
	p.lead = &c
	// Years that not every side can spell share the first or the last place.
	moment := func(unit int64, layout string) {
		p.local = fmt.Sprintf("floor(epoch(least(greatest(%s::TIMESTAMP, TIMESTAMP '1000-01-01'), TIMESTAMP '9999-01-01')) / %d)::BIGINT", c.local(), unit)
		p.constant = func(place int64) string { return time.Unix(place*unit, 0).UTC().Format(layout) }
	}
	switch {
	case t.isInteger(c):
		p.local, p.source, p.constant = c.local()+"::BIGINT", c.sql, decimal
		if c.Type == tablefunc.UBigInt {
			p.local = fmt.Sprintf("least(%s, %d)::BIGINT", c.local(), int64(highest))
		}
	case kind == side.SQLite:
		return p, false
	case c.Type == tablefunc.Date:
		moment(24*60*60, time.DateOnly)
		p.source = "TO_DAYS(" + c.sql + ") - 719528"
	case c.Type == tablefunc.Timestamp:
		moment(1, time.DateTime)
		p.source = mysqlSeconds(c)
	case c.Type == tablefunc.TimestampTZ && kind == side.Postgres:
		moment(1, time.DateTime+"+00")
	case c.Type == tablefunc.UUID && kind == side.Postgres:
		p.local = "(('0x' || replace(left(" + c.local() + "::VARCHAR, 18), '-', ''))::UBIGINT::HUGEINT - 9223372036854775808)::BIGINT"
		p.constant = func(place int64) string {
			high := uint64(place) ^ 1<<63
			return fmt.Sprintf("%08x-%04x-%04x-0000-000000000000", high>>32, uint16(high>>16), uint16(high))
		}
	default:
		return p, false
	}
	return p, true
}

func (p placing) isNumber() bool { return p.lead == nil || tablefunc.IsInteger(p.lead.Type) }

// scattered is for a server that hashes. Columns that the two sides spell differently, such as floats, have no say.
func (t *table) scattered() placing {
	spelt := each.Where(t.key, func(c column) bool { return localKeyText(c) != "" })
	if len(spelt) == 0 {
		return placing{local: "0::BIGINT", source: "0", constant: decimal}
	}
	return placing{local: localHash(each.Map(spelt, localKeyText)), source: t.textHash(each.Map(spelt, t.keyText)), constant: decimal}
}

// A spelling is how a key's column is turned into text to be hashed.
type spelling int

const (
	unspelt spelling = iota
	asItIs
	asWholeNumber
	asSeconds
	asHex
)

func spellingOf(c column) spelling {
	switch t := c.Type; {
	case t == tablefunc.Varchar, t == tablefunc.UUID:
		return asItIs
	case tablefunc.IsInteger(t), tablefunc.Is[tablefunc.Decimal](t) && c.native != "money":
		return asWholeNumber
	case t == tablefunc.Date, t == tablefunc.Timestamp, t == tablefunc.TimestampTZ:
		return asSeconds
	case t == tablefunc.Blob:
		return asHex
	}
	return unspelt
}

func localKeyText(c column) string {
	switch spellingOf(c) {
	case asItIs:
		return c.local()
	case asWholeNumber:
		if tablefunc.IsInteger(c.Type) {
			return c.local()
		}
		return "floor(" + c.local() + ")::HUGEINT"
	case asSeconds:
		return "floor(epoch(" + c.local() + "))::BIGINT"
	case asHex:
		return "hex(" + c.local() + ")"
	}
	return ""
}

func localHash(texts []string) string {
	return "('0x' || left(sha256(concat_ws(',', " + strings.Join(texts, ", ") + ")), 15))::BIGINT"
}

// ranges spells spans as values of an ordered placing's lead.
func (p placing) ranges(spans []span) []way.Range {
	literal := func(place int64) string {
		if p.isNumber() {
			return p.constant(place)
		}
		return "'" + p.constant(place) + "'"
	}
	return each.Map(spans, func(s span) (r way.Range) {
		if s.first > lowest {
			r.From = literal(s.first)
		}
		if s.last < highest {
			r.Before = literal(s.last + 1)
		}
		return r
	})
}

// compare writes a condition on an ordered placing's lead, by the name that one side has for it. It is "" for all places.
func (p placing) compare(name string, spans []span) string {
	if slices.Contains(spans, span{lowest, highest}) {
		return ""
	}
	return each.Join(p.ranges(spans), " OR ", func(r way.Range) string { return r.Condition(name) })
}

// inSource writes the server's condition for the rows of an area. It is "" for all rows, and
// passes more than those only in a server that cannot hash.
func (t *table) inSource(p placing, a area) string {
	if !t.hashes() || p.lead != nil && a.listed && (t.indexed || len(a.spans) == 1) {
		return p.compare(p.lead.sql, a.outline())
	}
	var bounds []int64
	inside := 1
	for _, s := range a.spans {
		if s.first == lowest {
			inside = 0
		} else {
			bounds = append(bounds, s.first)
		}
		if s.last < highest {
			bounds = append(bounds, s.last+1)
		}
	}
	if bounds == nil {
		return ""
	}
	return fmt.Sprintf("MOD(%s, 2) = %d", t.locate(p, bounds), inside)
}

// copiedWithin is keysOf for the copy's keys that lie in an area.
func (t *table) copiedWithin(p placing, a area, copied way.Copy) string {
	if p.lead == nil {
		return t.within(p, a, "FROM "+copied.Keys())
	}
	keys := "FROM " + copied.KeysIn(p.ranges(a.outline()))
	if a.listed {
		return t.keysOf(keys)
	}
	return t.within(p, a, keys)
}

// within is keysOf for the keys that lie in an area.
func (t *table) within(p placing, a area, keys string) string {
	if keys = t.keysOf(keys); a.spans[0] == (span{lowest, highest}) {
		return keys
	}
	const few = 8 // DuckDB takes long to plan many ORs
	if p.lead != nil && len(a.spans) <= few {
		return "FROM (" + keys + ") WHERE " + p.compare(p.lead.local(), a.spans)
	}
	list := func(end func(span) int64) string {
		return "unnest([" + each.Join(a.spans, ",", func(s span) string { return decimal(end(s)) }) + "]::BIGINT[])"
	}
	return fmt.Sprintf(`SELECT %s FROM (SELECT *, %s AS _gadwall_place FROM (%s))
ASOF JOIN (SELECT %s AS _gadwall_first, %s AS _gadwall_last) ON _gadwall_place >= _gadwall_first WHERE _gadwall_place <= _gadwall_last`,
		t.keyList(), p.local, keys, list(func(s span) int64 { return s.first }), list(func(s span) int64 { return s.last }))
}

// touched chooses the ranges in which a query has keys.
func (t *table) touched(ctx context.Context, p placing, l ledger, query string) (chosen selection, err error) {
	chosen = make(selection, len(l))
	for place := range pairs(ctx, t.engine, "SELECT "+p.local+", 0::BIGINT FROM ("+query+")", &err) {
		chosen[l.find(place)] = true
	}
	return chosen, err
}

// A measure is what a digest sums up.
type measure struct {
	// total is the server's aggregate, and local is one row's share of it in the engine.
	total, local string
	// ofKeys says that an index on the key has all that it needs.
	ofKeys bool
}

// digests asks the source for that of each range.
func (t *table) digests(ctx context.Context, p placing, l ledger, m measure) (_ []int64, err error) {
	const worthTwoConnections = 100_000
	cuts := []int{0, len(l)}
	if p.lead != nil && t.indexed && len(l) > 1 && l.rows() >= worthTwoConnections {
		cuts = []int{0, len(l) / 2, len(l)}
	}
	options := []string{"types = {'n': 'BIGINT', 'digest': 'BIGINT'}"}
	if slices.ContainsFunc(t.columns, func(c column) bool { return c.veiled }) {
		options = append(options, uncheckedDates)
	}
	var queries []string
	for i, to := range cuts[1:] {
		queries = append(queries, "FROM "+t.Side.Query(t.numberedDigests(p, l, cuts[i], to, m), options...))
	}
	staged, err := t.stage(ctx, "digests", strings.Join(queries, " UNION ALL "))
	if err != nil {
		return nil, err
	}
	digests := make([]int64, len(l))
	for n, digest := range pairs(ctx, t.engine, staged, &err) {
		n = max(n, 0) // a NULL key has no place, and must not go unnoticed
		digests[n] = (digests[n] + digest) % digestModulus
	}
	return digests, err
}

// numberedDigests returns the server's query of the index n and the digest of the ranges l[from:to]. An empty one may be missing.
func (t *table) numberedDigests(p placing, l ledger, from, to int, m measure) string {
	digest := fmt.Sprintf("(%s) %% %d", m.total, int64(digestModulus))
	among := func(from, to int) string {
		if p.lead == nil {
			return t.from("")
		}
		return t.from(p.compare(p.lead.sql, []span{{l[from].first, l.span(to - 1).last}}))
	}
	one := func(n int) string { return fmt.Sprintf("SELECT %d AS n, %s AS digest%s", n, digest, among(n, n+1)) }
	const mostTerms = 2500 // of a UNION, which takes the server's memory
	switch byIndex := m.ofKeys && p.lead != nil && t.indexed && t.whole; {
	case to-from == 1, byIndex && t.countEach == nil && to-from <= mostTerms:
		var queries []string
		for n := from; n < to; n++ {
			queries = append(queries, one(n))
		}
		return strings.Join(queries, " UNION ALL ")
	case byIndex && t.countEach != nil:
		queries := []string{one(from), one(to - 1)} // which may lack an end
		if to-from > 2 {
			queries = append(queries, t.countEach(t, p, l, from+1, to-1, digest))
		}
		return strings.Join(queries, " UNION ALL ")
	}
	bounds := each.Map(l[from+1:to], func(r keyRange) int64 { return r.first })
	return fmt.Sprintf("SELECT %d + %s AS n, %s AS digest%s GROUP BY 1", from, t.locate(p, bounds), digest, among(from, to))
}
