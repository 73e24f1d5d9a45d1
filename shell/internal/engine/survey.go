package engine

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/connections"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/internal/redact"
	"github.com/gadwall-db/gadwall/internal/sqltext"
)

const (
	askPostgres = `FROM sql_query($1, $$SELECT 'PostgreSQL ' || split_part(current_setting('server_version'), ' ', 1)$$)`
	askMySQL    = `FROM sql_query($1, $$SELECT concat(if(version() LIKE '%MariaDB%', 'MariaDB ', 'MySQL '), substring_index(version(), '-', 1))$$)`
)

// A product has a name, or a query that asks its server for that.
type product struct{ name, query string }

var (
	mongoDB, duckDB = product{name: "MongoDB"}, product{name: "DuckDB"}
	productOfScheme = map[string]product{
		"mongodb": mongoDB, "duckdb": duckDB, "sqlite": {name: "SQLite"}, "sqlite3": {name: "SQLite"},
		"postgres": {query: askPostgres}, "postgresql": {query: askPostgres}, "mysql": {query: askMySQL}, "mariadb": {query: askMySQL},
	}
	// ownCall begins the message of a call that the user did not write.
	ownCall = regexp.MustCompile(`^(?:[\w ]+ Error: )?(?:sql|mongo)\w*: `)
)

// Survey tries a connection, and says what is there: "PostgreSQL 17.2, 2 tables (customers, orders)".
func Survey(ctx context.Context, c connections.Connection) (found string, err error) {
	url, err := c.URL()
	if err != nil {
		return "", err
	}
	d, err := Open(ctx, "", false, nil)
	if err != nil {
		return "", err
	}
	found, err = survey(ctx, d.Conn, url)
	if err = errors.Join(err, d.Close()); err != nil {
		return "", fmt.Errorf("connection %q: %s", c.Name, redact.Known(ownCall.ReplaceAllString(err.Error(), ""), redact.Secrets(url)))
	}
	return found, nil
}

func survey(ctx context.Context, conn *sql.Conn, url string) (found string, err error) {
	scheme := strings.TrimPrefix(strings.ToLower(url), "jdbc:")
	scheme = scheme[:max(0, strings.IndexAny(scheme, "+:"))]
	p, known := productOfScheme[scheme]
	var paths [][]string
	switch {
	case !known:
		err = fmt.Errorf("unknown URL scheme %q%s", scheme, prose.Hint(scheme, slices.Sorted(maps.Keys(productOfScheme))))
	case p == duckDB: // DuckDB attaches its own files, so they have no catalog here
		paths, err = sqltext.Rows(conn.QueryContext(ctx, "SELECT if(table_schema = 'main', '', table_schema || '.') || table_name FROM sql_tables($1)", url))
	default:
		paths, _, err = RemoteTables(ctx, conn, url)
	}
	if err == nil && p.query != "" {
		err = conn.QueryRowContext(ctx, p.query, url).Scan(&p.name)
	}
	noun := "table"
	if p == mongoDB {
		noun = "collection"
	}
	if found = p.name + ", " + prose.Count(len(paths), noun); len(paths) > 0 {
		found += " (" + prose.Some(each.Map(paths, func(path []string) string { return strings.Join(path, ".") })) + ")"
	}
	return found, err
}
