package rdbms

import (
	"context"
	"errors"

	"github.com/gadwall-db/gadwall/internal/outline"
)

func (c *driverConn) configure(ctx context.Context, statement string) error {
	if !c.ownsDB && !c.spent && c.dialect.flavor == outline.SQLite {
		file, err := c.texts(ctx, "SELECT file FROM pragma_database_list WHERE name = 'main'")
		if err != nil {
			return err
		}
		if file[0][0] == "" {
			return errors.New("it would outlive the call, since a database in memory ends with its connection: let the program run it")
		}
	}
	c.spent = true
	_, err := c.exec(ctx, statement)
	return err
}
