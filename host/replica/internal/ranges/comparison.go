package ranges

import (
	"context"
	"strconv"

	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/host/replica/internal/way"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// Comparison is the way in which PostgreSQL and MySQL find changes themselves. The server hashes
// the rows of each range, and the ranges that differ from the last run's are read again.
//
// Where PostgreSQL can tell the rows that have been written, only those are read, and the ranges
// are of keys alone. That spares the first load all hashing.
type Comparison struct{}

// Name implements [way.Way].
func (Comparison) Name() string { return "comparison in the server" }

// Serves reports whether the server can hash the table's ranges.
func (Comparison) Serves(t *side.Table) bool {
	return t.Side.Kind == side.Postgres || t.Side.Kind == side.MySQL
}

// Mark implements [way.Way].
func (Comparison) Mark(ctx context.Context, source *side.Table) (way.Position, error) {
	t, err := inspect(ctx, source)
	if err != nil {
		return "", err
	}
	at, err := t.mark(ctx)
	return at.encode(), err
}

func (t *table) mark(ctx context.Context) (position, error) {
	if t.versions != nil {
		return position{Layout: t.layout, Versions: t.versions}, nil
	}
	at := position{Layout: t.layout, Hashed: true, Ranges: newLedger()}
	p, ok := t.ordered()
	// UUIDs may differ in their last digits alone.
	if at.Scattered = !ok || p.lead.Type == tablefunc.UUID; at.Scattered || len(t.key) == 1 {
		return at, nil
	}
	rows, err := t.Side.Ask(ctx, "SELECT MAX(n) AS largest, SUM(n) AS total FROM (SELECT COUNT(*) AS n"+t.from("")+" GROUP BY "+p.lead.sql+") g", "types = {'total': 'BIGINT'}")
	if err != nil {
		return at, err
	}
	largest, _ := strconv.ParseInt(rows[0][0], 10, 64) // both are NULL without rows
	total, _ := strconv.ParseInt(rows[0][1], 10, 64)
	at.Scattered = total == 0 || rowGrain.lumpy(largest, total)
	return at, nil
}

func (t *table) placing(at position) placing {
	if p, ok := t.ordered(); ok && !at.Scattered {
		return p
	}
	return t.scattered()
}

// Cut implements [way.Cutter].
func (Comparison) Cut(ctx context.Context, source *side.Table, from way.Place) (way.Part, error) {
	t, err := inspect(ctx, source)
	if err != nil {
		return way.Part{}, err
	}
	part, condition, err := t.cut(ctx, from)
	at, unread := t.resume(from.Position)
	if err != nil || unread != nil || !at.Hashed { // the next run compares what has no digests
		return part, err
	}
	if part.Rows, err = t.fetch(ctx, &at, condition); err != nil {
		return part, err
	}
	if !part.Last && !at.Scattered {
		err = t.leaveRoom(ctx, &at, part.Rows)
	}
	part.Next.Position = at.encode()
	return part, err
}

// leaveRoom adds an empty range after the rows of a part, in which the next part can be cut up.
func (t *table) leaveRoom(ctx context.Context, at *position, rows string) (err error) {
	for last, count := range pairs(ctx, t.engine, "SELECT max("+t.placing(*at).local+"), count(*) FROM ("+rows+")", &err) {
		if count > 0 && last < highest && last >= at.Ranges[len(at.Ranges)-1].first {
			at.Ranges = append(at.Ranges, keyRange{first: last + 1})
		}
	}
	return err
}

// fetch stages the rows that pass a condition of the server's, and adds them to the ranges. Their
// hashes come in the same statement, or a row that changed and changed back would be wrong for good.
func (t *table) fetch(ctx context.Context, at *position, condition string) (rows string, err error) {
	const hash = "_gadwall_hash"
	staged, err := t.stage(ctx, "rows", t.selection(t.columns, t.rowHash(t.columns)+" AS "+hash, condition))
	if err != nil {
		return "", err
	}
	at.Ranges, err = at.Ranges.record(ctx, t.engine, rowGrain, "SELECT "+t.placing(*at).local+", "+hash+" "+staged)
	return "SELECT * EXCLUDE (" + hash + ") " + staged, err
}

// Read implements [way.Reader].
func (Comparison) Read(ctx context.Context, source *side.Table) (c way.Changes, err error) {
	t, err := inspect(ctx, source)
	if err != nil {
		return c, err
	}
	at, err := t.mark(ctx)
	if err == nil && at.Hashed {
		c.Rows, err = t.fetch(ctx, &at, "")
	} else if err == nil {
		c.Rows, err = t.stage(ctx, "rows", t.rowsWhere(""))
	}
	c.Next = at.encode()
	return c, err
}

// Changes implements [way.Way].
func (Comparison) Changes(ctx context.Context, source *side.Table, since way.Position, copied way.Copy) (c way.Changes, err error) {
	t, err := inspect(ctx, source)
	if err != nil {
		return c, err
	}
	at, err := t.resume(since)
	if err != nil {
		return c, err
	}
	if at.Hashed {
		return t.compare(ctx, at, copied)
	}
	written, reason := t.versions.since(at.Versions)
	if reason != "" {
		return c, way.Lost(reason)
	}
	at.Versions = t.versions
	keys := check{table: t, written: t.rowsWhere(written), complete: true, copied: copied}
	return keys.run(ctx, at)
}

func (t *table) compare(ctx context.Context, at position, copied way.Copy) (c way.Changes, err error) {
	p := t.placing(at)
	digests, err := t.digests(ctx, p, at.Ranges, measure{total: "SUM(" + t.rowHash(t.columns) + ")"})
	if err != nil {
		return c, err
	}
	changed := at.Ranges.differing(digests)
	if a := at.Ranges.area(changed); !a.isEmpty() {
		at.Ranges = at.Ranges.without(changed)
		if c.Rows, err = t.fetch(ctx, &at, t.inSource(p, a)); err != nil {
			return c, err
		}
		c.Gone, err = t.stage(ctx, "gone", t.join(t.copiedWithin(p, a, copied), "ANTI", c.Rows))
	}
	at.Ranges = at.Ranges.compact(rowGrain)
	c.Next = at.encode()
	return c, err
}
