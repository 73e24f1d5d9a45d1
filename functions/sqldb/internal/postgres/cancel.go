package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
)

// A server drops a cancellation that comes while it plans, so one may not be enough.
const cancelAgain = rdbms.CancelTimeout / 10

// A canceller is what the end of a context does to a running statement. A pooler passes on
// cancellations only while the client is connected, so there it waits for the server's answer.
type canceller struct {
	pgconn.DeadlineContextWatcherHandler
	conn *conn
	stop func()
}

func (c *canceller) HandleCancel(ctx context.Context) {
	if c.stop = func() {}; !c.conn.pooled {
		c.DeadlineContextWatcherHandler.HandleCancel(ctx)
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), rdbms.CancelTimeout)
	done := make(chan struct{})
	c.stop = func() { cancel(); <-done }
	_ = c.Conn.SetDeadline(time.Now().Add(rdbms.CancelTimeout)) // it fails only on a closed connection
	go func() {
		defer close(done)
		for ctx.Err() == nil {
			c.conn.cancel(ctx)
			select {
			case <-ctx.Done():
			case <-time.After(cancelAgain):
			}
		}
	}()
}

func (c *canceller) HandleUnwatchAfterCancel() {
	c.stop()
	c.DeadlineContextWatcherHandler.HandleUnwatchAfterCancel()
}

// cancel asks the server to stop the running statement, which may have ended.
func (c *conn) cancel(ctx context.Context) {
	if c.pooled { // PgBouncer 1.18 crashes if a request is abandoned before its answer
		var stop context.CancelFunc
		ctx, stop = context.WithTimeout(context.WithoutCancel(ctx), rdbms.ConnectTimeout)
		defer stop()
	}
	_ = c.pg.CancelRequest(ctx)
}

func (c *conn) disconnect(ctx context.Context) {
	// None of these errors matters to a connection that is given up.
	if c.pg.IsBusy() {
		c.cancel(ctx)
	}
	_ = c.pg.Close(ctx)
	// After an interrupted read, pgconn sends one cancellation in the background.
	again := time.NewTicker(cancelAgain)
	defer again.Stop()
	for {
		select {
		case <-c.pg.CleanupDone():
			return
		case <-again.C:
			c.cancel(ctx)
		case <-ctx.Done():
			_ = c.pg.Conn().Close()
			return
		}
	}
}
