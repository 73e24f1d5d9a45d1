package write

import (
	"context"
	"errors"
	"time"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A Transaction is where a statement writes.
type Transaction struct {
	Session *rdbms.Session
	// Shared says that it outlasts the statement, and MayBeRead that the statement scans a database.
	Shared, MayBeRead bool
	Commit            func(context.Context) error
	// Close rolls back what has not been committed.
	Close func() error
}

// A sink encodes rows in many threads, and gathers them in pieces for its sender.
type sink struct {
	tx      Transaction
	target  *rdbms.Target // nil if nothing is to be written
	encoder encoder
	sender  *sender
	spool   *spool // nil unless the rows must wait
	// piece is filled while the sender has spare.
	piece, spare *piece
	rows         int64 // that the query has given
	finished     bool
}

// Open readies the table. Unless it fails, the sink takes over the transaction.
func (p *Plan) Open(ctx context.Context, tx Transaction) (_ tablefunc.Sink, err error) {
	w, err := tx.Session.Writer()
	if err != nil {
		return nil, err
	}
	s := &sink{tx: tx, piece: newPiece(), spare: newPiece()}
	if s.target, err = p.target(ctx, tx, w); err != nil || s.target == nil {
		return s, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.tidy())
		}
	}()
	load, sources, err := p.match(s.target, w)
	if err != nil {
		return nil, err
	}
	loader, err := w.Start(ctx, tx.Session.Conn, load)
	if err != nil {
		return nil, err
	}
	s.encoder = encoder{load: load, sources: sources, layout: loader.Layout, leniency: p.tolerance.Leniency, zone: tablefunc.StatementOf(ctx).TimeZone}
	s.sender = newSender(ctx, p, tx.Session, load, loader)
	if s.sender.tally, err = p.tolerance.Start(ctx); err == nil && w.BlocksReaders && tx.MayBeRead {
		s.spool, err = newSpool()
	}
	return s, err
}

// Undoable lets a source ask for the statement to be run again.
func (s *sink) Undoable() bool { return s.target == nil || !s.target.Permanent }

func (s *sink) Prepare(ctx context.Context, rows *tablefunc.Batch) (func() error, error) {
	if s.target == nil {
		return func() error { return nil }, nil
	}
	b, err := s.encoder.begin(rows)
	if err != nil {
		return nil, err
	}
	b.encode()
	return func() error {
		defer batchPieces.Put(b.out)
		for {
			if err := s.take(b); err != nil || b.next == rows.Len() {
				s.rows += int64(rows.Len())
				return err
			}
			if err := ctx.Err(); err != nil {
				return err
			}
			b.encode() // the rest of wide rows, a little at a time
		}
	}, nil
}

// take adds what a batch has encoded to the piece, and passes that on once it is full.
func (s *sink) take(b *batch) error {
	for _, m := range b.misfits {
		reject := tablefunc.Reject{Source: s.sender.table, Line: s.rows + int64(m.row) + 1, Reason: m.reason, Text: m.text}
		switch m.fate {
		case tablefunc.SetNull:
			s.sender.tally.Null(reject)
		case tablefunc.DropRow:
			if err := s.sender.tally.Drop(reject); err != nil {
				return err
			}
		default:
			return &rdbms.Misfit{Row: reject.Line, Column: m.column, Null: m.null, Reason: m.reason}
		}
	}
	if s.piece.add(b.out, s.rows); s.piece.size() < s.sender.pieceBytes() {
		return nil
	}
	return s.pass()
}

func (s *sink) pass() error {
	switch {
	case s.piece.Rows.Len() == 0:
		return nil
	case s.spool != nil:
		return s.spool.add(s.piece)
	}
	return s.send()
}

func (s *sink) send() error {
	if err := s.sender.send(s.piece); err != nil {
		return err
	}
	s.piece, s.spare = s.spare, s.piece
	s.piece.clear()
	return nil
}

// Finish writes the last rows, some of which may yet be dropped.
func (s *sink) Finish(ctx context.Context) error {
	if s.target == nil {
		return nil
	}
	err := s.pass()
	for err == nil && s.spool != nil && s.spool.pieces > 0 {
		if err = s.spool.next(s.piece); err == nil {
			err = s.send()
		}
	}
	if err == nil {
		err = s.sender.finish()
	}
	if passed := s.sender.sent - s.sender.taken; err == nil && passed > 0 && (s.sender.load.Mode == rdbms.Insert || s.sender.load.Mode == rdbms.Upsert) {
		tablefunc.Warn(ctx, "the triggers or rules of %q left out %s, or put them elsewhere", s.sender.table, prose.Count(passed, "row"))
	}
	return err
}

func (s *sink) Commit(ctx context.Context) error {
	if s.target != nil && s.target.Publish != nil {
		if err := s.target.Publish(ctx); err != nil {
			return err
		}
	}
	if err := s.tidy(); err != nil {
		return err
	}
	s.finished = true
	return s.tx.Commit(ctx)
}

// Count returns the rows that the table has taken, or lost to a delete.
func (s *sink) Count() int64 {
	if s.sender == nil {
		return 0
	}
	return s.sender.taken
}

// tidyTimeout bounds the removal of what was staged, which the end of the connection does too.
const tidyTimeout = time.Minute

// tidy removes what the product has staged, once.
func (s *sink) tidy() (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), tidyTimeout)
	defer cancel()
	once := func(step *func(context.Context) error) {
		if *step != nil {
			err, *step = errors.Join(err, (*step)(ctx)), nil
		}
	}
	if s.sender != nil {
		s.sender.stop()
		once(&s.sender.loader.Close)
	}
	if s.target != nil {
		once(&s.target.Close)
	}
	return err
}

func (s *sink) Close() error {
	_ = s.tidy() // something has failed, or it has been done
	if s.sender != nil && s.target.Permanent && !s.finished {
		s.sender.warnOfRemains()
	}
	return errors.Join(s.spool.close(), s.tx.Close())
}
