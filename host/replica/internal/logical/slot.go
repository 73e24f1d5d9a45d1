package logical

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
)

// A slot is a target's replication slot, as the server last described it.
type slot struct {
	from *side.Side
	// name is the stem and, for a target that is a file, something of the machine.
	name, stem string

	exists bool
	// invalid says that the server has removed log that it needs.
	invalid bool
	// confirmed is where it stands, or 0 while it is being made. end is that of the log.
	confirmed, end int64
	// epoch changes with a crash or a failover, which may take back commits that the copy has had.
	epoch string
	now   time.Time
}

// slotFor derives the name, so that a kill before the first commit leaves no slot that the next run would not find.
func slotFor(ctx context.Context, from, to *side.Side, source side.Identity) (slot, error) {
	target, err := to.Identity(ctx)
	s := slot{from: from, stem: fmt.Sprintf("gadwall_%.6x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", source.Database, target, to.Default)))}
	if s.name = s.stem; to.Path() != "" {
		machine, _ := os.Hostname() // without one, all are alike
		s.name += fmt.Sprintf("_%.3x", sha256.Sum256([]byte(machine)))
	}
	return s, err
}

// adopt keeps the slot that the target has, since a container's machine has another name each time.
func (s *slot) adopt(held []position) {
	if i := slices.IndexFunc(held, func(p position) bool { return strings.HasPrefix(p.Slot, s.stem) }); i >= 0 {
		s.name = held[i].Slot
	}
}

// The statistics are reset by recovery from a crash, and kept through a clean restart.
const describeSlot = `SELECT current_setting('wal_level'), slot_name IS NOT NULL,
		to_jsonb(s) ->> 'wal_status' = 'lost' OR to_jsonb(s) ->> 'conflicting' = 'true' OR to_jsonb(s) ->> 'invalidation_reason' IS NOT NULL,
		(confirmed_flush_lsn - '0/0')::int8, (CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_insert_lsn() END - '0/0')::int8,
		extract(epoch FROM pg_stat_get_bgwriter_stat_reset_time())::text, (extract(epoch FROM now()) * 1000)::int8
	FROM (SELECT) server LEFT JOIN pg_catalog.pg_replication_slots s ON slot_name = $1`

func (s *slot) refresh(ctx context.Context) error {
	rows, err := s.from.Ask(ctx, describeSlot, params(s.name))
	if err != nil {
		return err
	}
	row := rows[0]
	if row[0] != "logical" {
		return fmt.Errorf("%w; or leave --log out", rdbms.WALLevelError(row[0]))
	}
	s.invalid, s.confirmed, s.end, s.epoch, s.now = row[2] == "true", number(row[3]), number(row[4]), row[5], time.UnixMilli(number(row[6]))
	s.exists = row[1] == "true" && !s.invalid
	return nil
}

// ready makes the slot if it is needed and missing, and reports whether it has.
func (s *slot) ready(ctx context.Context, needed bool) (made bool, err error) {
	const alreadyExists = "42710"
	for ; ; time.Sleep(poll) {
		if err := s.refresh(ctx); err != nil || s.exists && s.confirmed > 0 || !needed {
			return made, err
		}
		if s.exists { // the server goes on making it for a run that was killed
			continue
		}
		if err := s.create(ctx); rdbms.SQLState(err) == alreadyExists {
			continue
		} else if made = true; err != nil || s.from.Engine.Explain != nil {
			return made, err
		}
	}
}

func (s *slot) create(ctx context.Context) error {
	if s.invalid {
		if err := s.call(ctx, "pg_drop_replication_slot($1)"); err != nil {
			return err
		}
	}
	const create = "pg_create_logical_replication_slot($1, 'test_decoding')"
	if s.from.Engine.Explain != nil {
		return s.call(ctx, create)
	}
	// The server waits for those too, but in silence, and also after a kill.
	if err := s.awaitWriters(ctx, "true"); err != nil {
		return err
	}
	if err := s.call(ctx, create); err != nil {
		return err
	}
	warn(ctx, "made the replication slot %s, for which the source keeps its log until sync has read it; "+
		"when this sync is given up, run SELECT pg_drop_replication_slot('%[1]s') there", s.name)
	// A commit just before the slot's first place may not be visible yet.
	return s.awaitWriters(ctx, "datname = current_database()")
}

const (
	poll = 50 * time.Millisecond
	// patience is how long a wait goes without a warning.
	patience = 2 * time.Second
)

// awaitWriters returns when the transactions have ended that have written by now, in the sessions that pass a condition.
func (s *slot) awaitWriters(ctx context.Context, condition string) error {
	query := "SELECT backend_xid::text, pid FROM pg_catalog.pg_stat_activity WHERE backend_xid IS NOT NULL AND " + condition
	open, err := s.from.Ask(ctx, query)
	for start, warned := time.Now(), false; err == nil && len(open) > 0; {
		if !warned && time.Since(start) > patience {
			warned = true
			warn(ctx, "a new replication slot must wait for the open transactions of the source's processes %s", each.Join(open, ", ", func(row []string) string { return row[1] }))
		}
		time.Sleep(poll)
		open, err = s.from.Ask(ctx, query+" AND backend_xid::text = ANY ($1::text[])", params("{"+each.Join(open, ",", func(row []string) string { return row[0] })+"}"))
	}
	return err
}

// muchLog is the bytes of log that are worth further work, so as not to be read again.
const muchLog = 4 << 20

// advance lets the server forget the log before a place.
func (s *slot) advance(ctx context.Context, to int64) error {
	if !s.exists || to <= s.confirmed {
		return nil
	}
	advance := fmt.Sprintf("pg_replication_slot_advance($1, '%X/%X')", to>>32, uint32(to))
	if err := s.call(ctx, advance); err != nil || to-s.confirmed <= muchLog {
		return err
	}
	// The first call frees only what was confirmed before it. The rest would stay, and be decoded again by the next run.
	return s.call(ctx, advance)
}

// call runs one of the server's functions that change a slot.
func (s *slot) call(ctx context.Context, function string) error {
	_, err := s.from.Engine.Change(ctx, "FROM "+s.from.Query("SELECT 1 FROM pg_catalog."+function, params(s.name)))
	return rdbms.SlotError(err)
}

// warnOfSlots names those of the positions' slots that the server still has.
func warnOfSlots(ctx context.Context, from *side.Side, left []position) error {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(each.Map(left, func(p position) string { return p.Slot })))) {
		found, err := from.Ask(ctx, "SELECT 1 FROM pg_catalog.pg_replication_slots WHERE slot_name = $1", params(name))
		if err != nil {
			return err
		} else if len(found) > 0 {
			warn(ctx, "this run does not read the replication slot %s, for which the source still keeps its log; "+
				"unless another sync does, run SELECT pg_drop_replication_slot('%[1]s') there", name)
		}
	}
	return nil
}

func params(text string) string { return "params = [" + sqltext.String(text) + "]" }

// number reads what a server or the engine has written, and NULL as 0.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}
