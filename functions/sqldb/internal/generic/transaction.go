package generic

import "context"

// BeginWrite opens the driver's usual kind of transaction.
func (c *Conn) BeginWrite(ctx context.Context) (err error) {
	c.endQuery()
	c.tx, err = c.Conn.BeginTx(context.WithoutCancel(ctx), nil)
	c.writes = err == nil
	return c.explain(err)
}

// Commit ends the transaction of BeginWrite.
func (c *Conn) Commit(context.Context) error { return c.endWrite(c.tx.Commit) }

// Rollback ends the transaction of BeginWrite.
func (c *Conn) Rollback(context.Context) error { return c.endWrite(c.tx.Rollback) }

func (c *Conn) endWrite(end func() error) error {
	c.endQuery()
	err := end()
	c.tx, c.writes, c.Spent = nil, false, c.Spent || err != nil
	return c.explain(err)
}
