package sqlite

import "github.com/gadwall-db/gadwall/functions/sqldb/rdbms"

var transactions = rdbms.Transactions{
	Place: "SELECT file, 'main' FROM pragma_database_list WHERE name = 'main'",
	// A writer may lock the whole file at any moment.
	Changed: "SELECT 'main', name FROM sqlite_master",
}
