package rdbms

import (
	"context"
	"errors"
	"fmt"

	"github.com/gadwall-db/gadwall/internal/outline"
)

// A Transactor is the part of a [Conn] that makes many writes one.
type Transactor interface {
	// BeginWrite opens a transaction that may write. Closing the Conn rolls it back.
	BeginWrite(ctx context.Context) error
	// Commit ends it. Unless its error is [ErrLost], the transaction has been rolled back.
	Commit(ctx context.Context) error
	// Rollback's error is [ErrStays] if it has left some change behind.
	Rollback(ctx context.Context) error
}

// ErrStays is the error of a rollback, or of a commit that failed, after which some changes remain.
var ErrStays = errors.New("some changes could not be rolled back")

// Commit ends the session's transaction. Its error says what is known of the writes.
func (s *Session) Commit(ctx context.Context) error {
	switch err := s.Conn.Commit(context.WithoutCancel(ctx)); {
	case err == nil, errors.Is(err, ErrStays):
		return err
	case errors.Is(err, ErrLost):
		return fmt.Errorf("%w, during COMMIT: the database has either all of the writes or none, so look before you write them again", err)
	default:
		return fmt.Errorf("COMMIT failed, and the database has none of the writes: %w", err)
	}
}

// Lend returns a session that reads within s's transaction. Its Close calls giveBack, and leaves s open.
func (s *Session) Lend(giveBack func()) *Session {
	lent := *s
	lent.Conn = lentConn{s.Conn, giveBack}
	return &lent
}

type lentConn struct {
	Conn
	giveBack func()
}

func (c lentConn) Close() error {
	c.giveBack()
	return nil
}

// Describe takes back whatever its probe does. In PostgreSQL one that fails, as for a name in
// the wrong letter case, would otherwise end the transaction.
func (c lentConn) Describe(ctx context.Context, s *outline.Statement, params []any) ([]Column, error) {
	if !c.Dialect().Savepoints {
		return c.Conn.Describe(ctx, s, params)
	}
	if _, err := c.Texts(ctx, "SAVEPOINT gadwall_probe"); err != nil {
		return nil, err
	}
	columns, failure := c.Conn.Describe(ctx, s, params)
	for _, statement := range []string{"ROLLBACK TO SAVEPOINT gadwall_probe", "RELEASE SAVEPOINT gadwall_probe"} {
		if _, err := c.Texts(ctx, statement); err != nil {
			return nil, errors.Join(failure, err)
		}
	}
	return columns, failure
}
