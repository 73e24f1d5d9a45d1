package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// survey chooses among the tables that the source has now, and learns the state, the columns and the way of each.
func (s *session) survey(ctx context.Context) error {
	pairs, dropped, err := s.choose(ctx)
	if err == nil {
		err = s.surveyWays(ctx, pairs)
	}
	if err != nil {
		return err
	}
	known := map[[2]side.Name]*table{}
	for _, t := range s.tables {
		known[[2]side.Name{t.From.Name, t.To}] = t
	}
	s.tables = nil
	for _, pair := range pairs {
		t := cmp.Or(known[[2]side.Name{pair.From.Name, pair.To}], s.newTable(pair))
		t.Pair, t.dropped, s.tables = pair, dropped[pair.From.Name], append(s.tables, t)
		if err := t.prepare(ctx); ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			t.settle(ctx, err)
		}
	}
	return errors.Join(s.checkCursor(), s.warnOfSlots(ctx))
}

// choose returns the chosen tables. Among them are those that have a copy and that the source has dropped.
func (s *session) choose(ctx context.Context) (pairs []side.Pair, dropped map[side.Name]bool, err error) {
	entries, err := s.from.List(ctx)
	if err != nil && (len(s.copies) == 0 || !errors.Is(err, tablefunc.ErrNoTable)) { // MongoDB drops a database with its last collection
		return nil, nil, fmt.Errorf("--from: %w", err)
	}
	listed := map[string]bool{}
	for _, e := range entries {
		listed[s.origin(e.Name)] = true
	}
	origins := slices.Compact(slices.Sorted(maps.Values(s.copies)))
	var missing []side.Entry
	for _, origin := range origins {
		if !listed[origin] {
			name := side.ParseName(origin)
			missing = append(missing, side.Entry{Name: s.from.Named(name.Schema, name.Table)})
		}
	}
	s.deserted = len(missing) == len(origins) && len(origins) > 1
	dropped = map[side.Name]bool{}
	for _, p := range s.orphans(entries, missing) {
		dropped[p.From.Name], entries = true, append(entries, p.From)
	}
	for i := 0; s.shared && i < len(entries); i++ { // or a pattern would copy the copies
		_, isCopy := s.copies[s.inTarget(entries[i].Name)]
		entries[i].Derived = entries[i].Derived || isCopy
	}
	pairs, err = s.choice.Pairs(s.from, entries, s.to)
	if len(pairs) == 0 && err != nil {
		return nil, nil, err
	}
	if message := fmt.Sprint(err); message != s.lastListing {
		for _, text := range s.choice.Idle(s.from, slices.Concat(entries, missing)) {
			s.warn(ctx, "%s", text)
		}
		if s.lastListing = message; err != nil {
			s.fail(err)
		} else if len(pairs) == 0 {
			s.warn(ctx, "%v has no table to sync", s.from)
		}
	}
	return pairs, dropped, s.checkOverlap(pairs)
}

// orphans returns the chosen copies of missing tables, but for those whose names a present table wants.
func (s *session) orphans(present, missing []side.Entry) []side.Pair {
	orphans, _ := s.choice.Pairs(s.from, missing, s.to) // most of what is chosen is not among them
	if len(orphans) == 0 {
		return nil
	}
	rivals, _ := s.choice.Pairs(s.from, present, s.to) // choose reports the error
	return each.Where(orphans, func(p side.Pair) bool {
		name := s.to.Fold(p.To)
		return s.copies[name] == s.origin(p.From.Name) && !slices.ContainsFunc(rivals, func(rival side.Pair) bool { return s.to.Fold(rival.To) == name })
	})
}

// origin names a table in the state. It has the schema, since another login or URL may have another default.
func (s *session) origin(n side.Name) string {
	return side.Name{Schema: s.from.SchemaOf(n), Table: n.Table}.String()
}

// inTarget returns the target's name for a table of the source, where they share a database.
func (s *session) inTarget(n side.Name) side.Name {
	return s.to.Fold(s.to.Named(s.from.SchemaOf(n), n.Table))
}

// checkOverlap holds even against --full, since the source is only read.
func (s *session) checkOverlap(pairs []side.Pair) error {
	if !s.shared {
		return nil
	}
	sources := each.Map(pairs, func(p side.Pair) side.Name { return s.inTarget(p.From.Name) })
	for _, p := range pairs {
		if slices.Contains(sources, s.to.Fold(p.To)) {
			return fmt.Errorf("--from and --to are the same database, so %v would be both read and written: give the copies other names, as in --table '%s=copy_%[2]s'", p.To, p.From.Table)
		}
	}
	return nil
}

// checkCursor refuses a cursor that no table has. One that some lack leaves those to comparison.
func (s *session) checkCursor() error {
	var failure error
	for _, t := range s.tables {
		if s.Cursor == "" || t.source == nil {
			continue
		}
		_, err := t.source.Column(s.Cursor)
		if err == nil {
			return nil
		}
		failure = cmp.Or(failure, fmt.Errorf("--cursor: %v: %w", t.From.Name, err))
	}
	return failure
}

func (s *session) warn(ctx context.Context, format string, args ...any) {
	tablefunc.Notify(ctx, tablefunc.Notice{Function: "sync", Text: fmt.Sprintf(format, args...)})
}
