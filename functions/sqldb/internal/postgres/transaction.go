package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
)

func (c *conn) BeginWrite(ctx context.Context) error {
	_, err := c.Exec(ctx, "BEGIN")
	return err
}

func (c *conn) Commit(ctx context.Context) error {
	if c.pg.TxStatus() == failed { // COMMIT would roll back, and report no error
		return errors.Join(errors.New("a statement of the transaction had failed"), c.Rollback(ctx))
	}
	if c.pg.IsClosed() {
		return errors.New("the connection had been lost")
	}
	_, err := c.Exec(ctx, "COMMIT")
	// Only an ERROR is the server's word that it has rolled back.
	if server, ok := errors.AsType[*pgconn.PgError](err); err != nil && !errors.Is(err, rdbms.ErrLost) && (!ok || server.SeverityUnlocalized != "ERROR") {
		return fmt.Errorf("%w: %w", rdbms.ErrLost, err)
	}
	return err
}

func (c *conn) Rollback(ctx context.Context) error {
	_, err := c.Exec(ctx, "ROLLBACK")
	return err
}
