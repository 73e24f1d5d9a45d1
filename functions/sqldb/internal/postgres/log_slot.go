package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
)

// A snapshotOfXIDs says which transactions had ended, by the 32 bits that the log has of each.
type snapshotOfXIDs struct {
	next    uint32
	running []uint32
}

// parseSnapshot reads xmin:xmax:running,running.
func parseSnapshot(text string) snapshotOfXIDs {
	xids := each.Map(strings.FieldsFunc(text, func(r rune) bool { return r == ':' || r == ',' }), func(xid string) uint32 { return uint32(number(xid)) })
	return snapshotOfXIDs{xids[1], xids[2:]}
}

func (s snapshotOfXIDs) sees(xid uint32) bool {
	return int32(xid-s.next) < 0 && !slices.Contains(s.running, xid)
}

// number reads what the server has written, and NULL as 0.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

func spellLSN(lsn int64) string { return fmt.Sprintf("%X/%X", lsn>>32, uint32(lsn)) }

// slotFacts are those of a replication slot and its server.
type slotFacts struct {
	confirmed, flushed int64
	// unflushed is the end of a log that has more than it has flushed, under synchronous_commit = off, and else 0.
	unflushed int64
	// reader is the process that has the slot, or "".
	reader   string
	schema   string
	now      time.Time
	snapshot snapshotOfXIDs
}

const askSlot = `SELECT current_setting('wal_level'), slot_name, database, current_database(), plugin, to_jsonb(s) ->> 'two_phase', active_pid,
		confirmed_flush_lsn - '0/0', CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_flush_lsn() END - '0/0',
		CASE WHEN current_setting('synchronous_commit') = 'off' AND NOT pg_is_in_recovery() THEN pg_current_wal_insert_lsn() - '0/0' END,
		current_schema(), (extract(epoch FROM now()) * 1000000)::int8, txid_current_snapshot()
	FROM (SELECT) server LEFT JOIN pg_catalog.pg_replication_slots s ON slot_name = $1`

func (l *Log) slotFacts(ctx context.Context) (s slotFacts, err error) {
	name := l.request.Slot
	rows, err := l.conn.Texts(ctx, askSlot, name)
	if err != nil {
		return s, err
	}
	row := rows[0]
	create := "SELECT pg_create_logical_replication_slot(" + sqltext.String(name) + ", 'test_decoding')"
	switch level, found, database, here, plugin, twoPhase := row[0], row[1] != "", row[2], row[3], row[4], row[5]; {
	case level != "logical":
		return s, rdbms.WALLevelError(level)
	case !found:
		return s, fmt.Errorf("there is no replication slot %q: make it in the server, with %s", name, create)
	case plugin != "test_decoding" || twoPhase == "true":
		return s, fmt.Errorf("the slot %q is of another kind: make one with the plugin test_decoding and without two_phase", name)
	case database != here:
		return s, fmt.Errorf("the slot %q belongs to the database %q: name that in the URL", name, database)
	}
	return slotFacts{reader: row[6], confirmed: number(row[7]), flushed: number(row[8]), unflushed: number(row[9]),
		schema: row[10], now: time.UnixMicro(number(row[11])), snapshot: parseSnapshot(row[12])}, nil
}

const (
	// slotWait gives the server time to notice that the last reader has been killed.
	slotWait = 10 * time.Second
	// flushWait is the most that an asynchronous commit stays unflushed, under the usual wal_writer_delay.
	flushWait = 600 * time.Millisecond
)

// awaitSlot returns once the slot is free, and has what has been committed.
func (l *Log) awaitSlot(ctx context.Context) (slotFacts, error) {
	for start, present := time.Now(), int64(0); ; time.Sleep(20 * time.Millisecond) {
		s, err := l.slotFacts(ctx)
		switch present = cmp.Or(present, s.unflushed); {
		case err != nil, s.reader == "" && (s.flushed >= present || time.Since(start) > flushWait):
			return s, err
		case time.Since(start) > slotWait:
			return s, fmt.Errorf("the slot %q is in use by the server's process %s: wait until that has ended", l.request.Slot, s.reader)
		}
	}
}

// confirm moves the slot, if it is behind the place that is asked for.
func (l *Log) confirm(ctx context.Context, s *slotFacts) error {
	switch to := l.request.Confirm; {
	case to > s.flushed:
		return fmt.Errorf("confirm is %d, and this server's log ends at %d: give the lsn of a commit or a checkpoint that it has given", to, s.flushed)
	case to > s.confirmed:
		s.confirmed = to
		_, err := l.conn.Exec(ctx, "SELECT pg_catalog.pg_replication_slot_advance($1, $2)", l.request.Slot, spellLSN(to))
		return rdbms.SlotError(err)
	}
	return nil
}
