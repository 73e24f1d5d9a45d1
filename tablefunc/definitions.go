package tablefunc

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc/internal/intent"
)

// checkDefinition refuses to store a password in a database file, as the text of a view or macro.
func (c *conn) checkDefinition(s intent.Statement) error {
	holds := c.connector.db.finder().Holds
	if from, to, ok := s.CopiesDatabase(); ok && !c.inFile(from, "''") && c.inFile(to, "''") {
		definitions, _ := c.Ask(fmt.Sprintf(`SELECT sql FROM duckdb_views() WHERE lower(database_name) = lower(%[1]s) AND NOT internal
			UNION ALL SELECT macro_definition FROM duckdb_functions() WHERE lower(database_name) = lower(%[1]s)`, sqltext.String(from)))
		if slices.ContainsFunc(definitions, holds) {
			return fmt.Errorf("a view or macro of %s %s", from, storedPassword)
		}
	}
	kind, name, temporary := s.Creates()
	if temporary || len(name) == 0 || !s.Defines() || !holds(s.Text) {
		return nil
	}
	catalog := ""
	if len(name) > 1 {
		catalog = name[0]
	}
	if c.inFile(catalog, "current_database()") {
		return fmt.Errorf("the %s %s %s", kind, strings.Join(name, "."), storedPassword)
	}
	return nil
}

const storedPassword = "holds a password, which the database file would keep in clear: name the database with " +
	"gadwall connections add and write '@name', take the URL or the password from getenv('NAME') or getvariable('name'), or make it TEMP"

// inFile reports whether a catalog may be kept in a file. If none has that name, as when it
// is a schema's, the expression fallback names the catalog.
func (c *conn) inFile(catalog, fallback string) bool {
	kinds, err := c.Ask(fmt.Sprintf(`SELECT (path IS NOT NULL)::VARCHAR FROM system.main.duckdb_databases()
		WHERE lower(database_name) IN (lower(%[1]s), lower(%[2]s)) ORDER BY lower(database_name) = lower(%[1]s) DESC`, sqltext.String(catalog), fallback))
	return err != nil || len(kinds) > 0 && kinds[0] == "true"
}
