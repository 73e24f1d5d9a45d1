package tablefunc

import (
	"context"
	"errors"
)

// Exec runs SQL from within a function's scan, on another connection to the same
// database and outside the caller's transaction. The database must be from [Open],
// or have loaded the function as an extension.
func Exec(ctx context.Context, query string) error {
	c, ok := ctx.Value(callKey{}).(*call)
	if !ok {
		return errors.New("tablefunc.Exec needs the context of a callback")
	}
	if c.db.host != nil {
		// Once the scan has closed, the database may be gone.
		if err := ctx.Err(); err != nil {
			return err
		}
		_, err := c.db.askHost(query)
		return err
	}
	if c.statement.connector == nil || c.statement.connector.inner == nil {
		return errNotOpened
	}
	c.statement.irreversible.Store(true)
	other, err := c.statement.connector.Connect(ctx)
	if err != nil {
		return err
	}
	_, err = other.(*conn).ExecContext(ctx, query, nil)
	return errors.Join(err, other.Close())
}
