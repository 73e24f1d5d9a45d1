package mysql

import (
	"context"
	"fmt"
	"slices"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
)

// tidy takes back a change to the session. Failing that, the change ends with the connection.
func (c *conn) tidy(ctx context.Context, statement string) error {
	_, err := c.Texts(ctx, statement)
	c.Spent = c.Spent || err != nil
	if errorCode(err) == 0 { // the connection is gone, which whoever uses it next will say
		return nil
	}
	return err
}

func (c *conn) Rollback(ctx context.Context) error {
	if err := c.Conn.Rollback(ctx); err != nil {
		return err
	}
	return c.checkRollback(ctx)
}

// incomplete is the warning of a rollback that has left changes behind.
const incomplete = "1196"

// checkRollback tells by the server's warning whether a table without transactions keeps its changes.
func (c *conn) checkRollback(ctx context.Context) error {
	warnings, err := c.Texts(ctx, "SHOW WARNINGS")
	if slices.ContainsFunc(warnings, func(w []string) bool { return w[1] == incomplete }) {
		return fmt.Errorf("%w: they are in a table without transactions, such as MyISAM", rdbms.ErrStays)
	}
	return err
}
