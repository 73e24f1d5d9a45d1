package write

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A sender gives pieces to the server in a goroutine of its own, while the next are encoded.
// It starts at the first piece, so that no lock is held while the query is still at work.
type sender struct {
	ctx     context.Context
	cancel  context.CancelFunc
	session *rdbms.Session
	load    *rdbms.Load
	loader  *rdbms.Loader
	tally   *tablefunc.Tally
	table   string

	truncates, drops bool

	start  sync.Once
	pieces chan *piece
	done   chan struct{}

	// The rest are the goroutine's until it is done.
	err            error
	emptied, saved bool
	// sent counts the rows that the server has answered for, and unsure those that it has not.
	sent, taken, unsure int64
	// window is the most rows to try at once. It is small after a refusal.
	window int
}

func newSender(ctx context.Context, p *Plan, session *rdbms.Session, load *rdbms.Load, loader *rdbms.Loader) *sender {
	s := &sender{session: session, load: load, loader: loader, table: p.table,
		truncates: p.mode == truncateMode, drops: p.tolerance.Leniency == tablefunc.DropRow,
		pieces: make(chan *piece), done: make(chan struct{}), window: wholePiece}
	s.ctx, s.cancel = context.WithCancel(ctx)
	return s
}

const wholePiece = 1 << 30

func (s *sender) streams() bool { return s.loader.Streams && !s.drops }

// pieceBytes is large where each piece costs round trips.
func (s *sender) pieceBytes() int {
	if s.streams() || s.loader.Local {
		return 512 << 10
	}
	return 3 << 20
}

func (s *sender) run() {
	go func() {
		defer close(s.done)
		if s.err = s.work(); errors.As(s.err, new(*net.OpError)) && !errors.Is(s.err, rdbms.ErrLost) && s.ctx.Err() == nil {
			s.err = fmt.Errorf("%w: %w", rdbms.ErrLost, s.err)
		}
	}()
}

func (s *sender) work() error {
	if s.truncates {
		if err := s.empty(); err != nil {
			return err
		}
	}
	if s.streams() {
		return s.stream()
	}
	for p := range s.received {
		if err := s.write(p); err != nil {
			return err
		}
	}
	return s.save(false)
}

// send takes the piece over, and has then done with the one before.
func (s *sender) send(p *piece) error {
	s.start.Do(s.run)
	select {
	case s.pieces <- p:
		return nil
	case <-s.done:
		return cmp.Or(s.err, s.ctx.Err())
	}
}

func (s *sender) received(yield func(*piece) bool) {
	for {
		select {
		case p, ok := <-s.pieces:
			if !ok || !yield(p) {
				return
			}
		case <-s.ctx.Done():
			return
		}
	}
}

func (s *sender) finish() error {
	s.start.Do(s.run)
	close(s.pieces)
	<-s.done
	return cmp.Or(s.err, s.ctx.Err())
}

func (s *sender) stop() {
	s.start.Do(func() { close(s.done) })
	s.cancel()
	<-s.done
}

func (s *sender) stream() (err error) {
	s.taken, err = s.loader.Write(s.ctx, func(yield func(rdbms.Rows) bool) {
		for p := range s.received {
			if s.unsure += int64(p.Rows.Len()); !yield(p.Rows) {
				return
			}
		}
	})
	if err == nil {
		s.sent, s.unsure = s.unsure, 0
	} else if refusal, ok := errors.AsType[*rdbms.Refusal](err); ok {
		return s.refused(refusal.Row, refusal)
	}
	return err
}

func (s *sender) refused(row int64, refusal *rdbms.Refusal) error {
	if row == 0 {
		return fmt.Errorf("the table %q refuses a row: %w", s.table, refusal)
	}
	return fmt.Errorf("row %d: the table %q refuses it: %w", row, s.table, refusal)
}

// write applies a piece as if a row at a time. A refusal narrows the window until it has the
// bad row alone, and a success doubles it. So a row is sent a few times at most, on average.
func (s *sender) write(p *piece) error {
	if s.load.Permanent && s.drops { // no attempt can be taken back
		s.window = 1
	}
	for first := 0; first < p.Rows.Len(); {
		rows := min(s.window, p.Rows.Len()-first)
		refusal, err := s.try(p.Rows.Slice(first, first+rows))
		switch {
		case err != nil:
			return err
		case refusal == nil:
			if first += rows; !s.load.Permanent {
				s.window = max(s.window, 2*rows)
			}
		case rows == 1 && s.drops:
			reject := tablefunc.Reject{Source: s.table, Line: p.Numbers[first], Reason: refusal.Error(), Text: show(s.load.Columns, p.Values.Slice(first, first+1).Bytes())}
			if err := s.tally.Drop(reject); err != nil {
				return err
			}
			first++
		case rows == 1:
			return s.refused(p.Numbers[first], refusal)
		case refusal.Row < 1 || refusal.Row > int64(rows):
			if s.window = rows / 2; s.load.Permanent {
				return s.refused(0, refusal)
			}
		case s.drops:
			s.window = max(1, int(refusal.Row)-1)
		default:
			return s.refused(p.Numbers[first+int(refusal.Row)-1], refusal)
		}
	}
	return nil
}

// try writes all the rows, or none if one is refused.
func (s *sender) try(rows rdbms.Rows) (*rdbms.Refusal, error) {
	if err := s.save(true); err != nil {
		return nil, err
	}
	s.unsure = int64(rows.Len())
	taken, err := s.loader.Write(s.ctx, slices.Values([]rdbms.Rows{rows}))
	if err == nil {
		s.sent, s.taken, s.unsure = s.sent+s.unsure, s.taken+taken, 0
		return nil, s.save(false)
	}
	refusal, refused := errors.AsType[*rdbms.Refusal](err)
	if !refused {
		return nil, err
	}
	if s.saved { // and stays so, for the next try
		if _, err := s.session.Texts(s.ctx, "ROLLBACK TO "+savepoint); err != nil { // the refusal has ended the transaction
			return nil, s.refused(0, refusal)
		}
	}
	return refusal, nil
}

// The savepoint goes by Texts, since Exec would pass on the warnings of the rows before it.
const savepoint = "SAVEPOINT gadwall_rows"

// save sets or releases the savepoint, unless that has been done.
func (s *sender) save(set bool) (err error) {
	switch {
	case s.saved == set || s.load.Permanent:
		return nil
	case set:
		_, err = s.session.Texts(s.ctx, savepoint)
	default:
		_, err = s.session.Texts(s.ctx, "RELEASE "+savepoint)
	}
	s.saved = set
	return err
}

// warnOfRemains says what a statement that failed has left in a table without transactions.
func (s *sender) warnOfRemains() {
	if !s.emptied && s.sent+s.unsure == 0 {
		return
	}
	remains := prose.Count(s.sent, "row") + " had been written"
	if s.unsure > 0 {
		remains += fmt.Sprintf(", and perhaps up to %d more", s.unsure)
	}
	if s.emptied {
		remains = "its old rows are gone, and " + remains
	}
	tablefunc.Warn(s.ctx, "the table %q has no transactions, so nothing is undone: %s", s.table, remains)
}
