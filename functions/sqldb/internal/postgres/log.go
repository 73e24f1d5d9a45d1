package postgres

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A LogRequest says what to read of a replication slot.
type LogRequest struct {
	Slot string
	// Confirm is a place to which the slot is moved first, or 0.
	Confirm int64
	// Tables and Columns choose all if they are nil. A table without a schema is in the default one.
	Tables  []LoggedTable
	Columns []string
}

// A Change is that of one row, the truncation of a table, a commit, or the checkpoint that ends a read.
type Change struct {
	Operation string
	LoggedTable
	OldRow, NewRow []Field
	// XID is the transaction's. That of a checkpoint is 0, or the one before which the read has ended.
	XID uint32
	LSN int64
	// Time is that of a commit, or the one that a checkpoint has reached.
	Time time.Time
}

// A Log is a read of a slot, up to the present. It leaves the slot where it is.
//
// A commit is in the log before readers can see it, and for long if it waits for a standby. The read
// ends before such a one, so that a later query of a table finds all that has been read.
type Log struct {
	conn    *conn
	request LogRequest
	// chosen is nil for all tables.
	chosen   map[LoggedTable]bool
	snapshot snapshotOfXIDs
	// result is nil once the checkpoint is among the waiting.
	result  *pgconn.ResultReader
	waiting []Change
	// end is where the log ended when the read began.
	end        int64
	checkpoint Change
	// begun says that a change has been given, and not yet its commit.
	begun  bool
	warned bool
}

// OpenLog starts a read. The connection must do nothing else until it is closed.
func OpenLog(ctx context.Context, to rdbms.Conn, request LogRequest) (*Log, error) {
	c, ok := to.(*conn)
	if !ok {
		return nil, errors.New("the log is read only through a URL, or a pool of the driver pgx")
	}
	l := &Log{conn: c, request: request}
	s, err := l.awaitSlot(ctx)
	if err == nil {
		err = l.confirm(ctx, &s)
	}
	if err != nil {
		return nil, err
	}
	l.snapshot, l.end = s.snapshot, s.flushed
	l.checkpoint = Change{Operation: "checkpoint", LSN: s.confirmed, Time: s.now}

	query, params := peek, []any{request.Slot, spellLSN(l.end)}
	if request.Tables != nil {
		l.chosen = map[LoggedTable]bool{}
		schemas, names := []any{}, []any{}
		for _, t := range request.Tables {
			t.Schema = cmp.Or(t.Schema, s.schema)
			l.chosen[t], schemas, names = true, append(schemas, t.Schema), append(names, t.Name)
		}
		query, params = query+ofTables, append(params, schemas, names)
	}
	l.result, err = c.run(ctx, query, params, []int16{pgtype.BinaryFormatCode, pgtype.BinaryFormatCode, pgtype.TextFormatCode})
	return l, err
}

// peek leaves out BEGIN, and the messages of applications, which may have any bytes. Its settings
// are made before the slot is read and end with the statement, so they hold behind a pooler too.
var peek = `SELECT lsn, xid, data FROM pg_catalog.pg_logical_slot_peek_changes($1, $2, NULL, 'skip-empty-xacts', 'on', 'include-timestamp',
		CASE WHEN pg_catalog.set_config('TimeZone', 'UTC', true)` +
	each.Join(styles, "", func(s style) string { return " || pg_catalog.set_config('" + s.name + "', '" + s.fine[0] + "', true)" }) + ` <> '' THEN 'on' END)
	WHERE data NOT LIKE 'BEGIN%' AND data NOT LIKE 'message%'`

// ofTables spares sending most changes of other tables.
const ofTables = ` AND (data LIKE 'COMMIT%' OR strpos(data, ': TRUNCATE: ') > 0 OR split_part(data, ': ', 1) IN (
	SELECT split_part('table ' || quote_ident(s) || '.' || quote_ident(t), ': ', 1) FROM unnest($3::text[], $4::text[]) chosen(s, t)))`

// Next returns nil after the checkpoint. A change's bytes last until the next call.
func (l *Log) Next(ctx context.Context) (*Change, error) {
	for len(l.waiting) == 0 {
		if l.result == nil {
			return nil, nil
		} else if err := l.read(ctx); err != nil {
			return nil, err
		}
	}
	next := &l.waiting[0]
	l.waiting = l.waiting[1:]
	return next, nil
}

// read takes one line, which may give any number of changes.
func (l *Log) read(ctx context.Context) (err error) {
	if !l.result.NextRow() {
		if l.checkpoint.XID == 0 {
			l.checkpoint.LSN = max(l.checkpoint.LSN, l.end)
		}
		_, err = l.result.Close()
		l.result, l.waiting = nil, []Change{l.checkpoint}
		return rdbms.SlotError(l.conn.settle(ctx, err))
	}
	values := l.result.Values()
	c, text := Change{LSN: int64(be.Uint64(values[0])), XID: be.Uint32(values[1])}, values[2]
	if l.checkpoint.XID == 0 && !l.snapshot.sees(c.XID) {
		l.checkpoint.XID = c.XID
	}
	switch isCommit, held := (&line{rest: text}).at("COMMIT "), l.checkpoint.XID; {
	case held == c.XID && isCommit:
		l.checkpoint.Time, err = commitTime(text)
	case held != 0:
	case !isCommit:
		return l.add(ctx, c, text)
	default:
		if l.checkpoint.LSN = c.LSN; l.begun {
			c.Operation, l.begun = "commit", false
			c.Time, err = commitTime(text)
			l.waiting = append(l.waiting, c)
		}
	}
	return err
}

func commitTime(text []byte) (time.Time, error) {
	_, at, _ := strings.Cut(string(text), " (at ")
	return time.Parse("2006-01-02 15:04:05-07)", at)
}

func (l *Log) add(ctx context.Context, c Change, text []byte) error {
	e, err := parseEntry(text)
	for _, t := range e.tables {
		if t = (LoggedTable{l.name(t.Schema), l.name(t.Name)}); l.chosen == nil || l.chosen[t] {
			c.Operation, c.LoggedTable, c.OldRow, c.NewRow = e.operation, t, l.row(ctx, t, e.oldRow), l.row(ctx, t, e.newRow)
			l.waiting, l.begun = append(l.waiting, c), true
		}
	}
	return err
}

func (l *Log) name(raw string) string {
	if text, err := l.conn.charset.decode([]byte(raw)); err == nil {
		return string(text)
	}
	return strings.ToValidUTF8(raw, string(utf8.RuneError))
}

// row keeps the chosen columns. To fail at a value that is not text would block the slot for good.
func (l *Log) row(ctx context.Context, t LoggedTable, fields []Field) []Field {
	kept := fields[:0]
	for _, f := range fields {
		var badName, badText error
		if f.Column, badName = l.conn.charset.decode(f.Column); l.request.Columns != nil && !slices.Contains(l.request.Columns, string(f.Column)) {
			continue
		}
		if len(f.Text) > 0 {
			f.Text, badText = l.conn.charset.decode(f.Text)
		}
		if bad := cmp.Or(badName, badText); bad == nil {
			kept = append(kept, f)
		} else if !l.warned {
			l.warned = true
			tablefunc.Warn(ctx, "values are left out of the changes, first in %s.%s: %v", t.Schema, t.Name, bad)
		}
	}
	return kept
}
