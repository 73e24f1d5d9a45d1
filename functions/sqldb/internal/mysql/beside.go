package mysql

import (
	"context"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
)

const errReadOnlyTransaction = 1792

var transactions = rdbms.Transactions{
	ReadOnly:       func(ctx context.Context, c rdbms.Conn) error { return c.Begin(ctx) },
	IsRefusedWrite: func(err error) bool { return errorCode(err) == errReadOnlyTransaction },
	Place:          "SELECT CONCAT_WS(' ', @@hostname, @@port, @@datadir), DATABASE() LIMIT 1",
	// The server does not tell, so these are all that a view, a cascade or a trigger of the database could reach.
	Changed: `SELECT table_schema, table_name FROM information_schema.views
			WHERE table_schema = DATABASE() OR LOCATE(CONCAT(CHAR(96 USING utf8mb4), DATABASE(), CHAR(96 USING utf8mb4), '.'), view_definition)
		UNION SELECT constraint_schema, table_name FROM information_schema.referential_constraints WHERE unique_constraint_schema = DATABASE()
			AND (delete_rule IN ('CASCADE', 'SET NULL') OR update_rule IN ('CASCADE', 'SET NULL'))
		UNION SELECT table_schema, table_name FROM information_schema.tables
			WHERE table_schema = DATABASE() AND EXISTS (SELECT 1 FROM information_schema.triggers WHERE trigger_schema = DATABASE())`,
}
