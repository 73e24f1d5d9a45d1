package rdbms

import (
	"context"
	"database/sql"
	"regexp"
	"strings"

	"github.com/gadwall-db/gadwall/internal/outline"
)

// A dialect is all that differs between database products.
type dialect struct {
	schemes []string
	// drivers are the Go types of the product's database/sql drivers.
	drivers   []string
	flavor    outline.Flavor
	connector func(*address) (func(context.Context) (conn, error), error)
	quote     func(identifier string) string

	// tables lists the schema, name, kind and estimated rows of every table and view.
	tables string
	// facts returns a query for the name, NOT NULL (1 or 0) and trust of each column of
	// a table, each with the table's estimated rows and its identity. The schema may be "".
	facts func(schema, table string) (query string, params []any)
	// snapshot does the work of [Session.Snapshot], where that takes more than a transaction.
	snapshot func(context.Context, *Session, []*Query) (release func(), err error)
	// hidesColumns says that SELECT * may leave out columns that facts lists, in order.
	hidesColumns bool
	// reportsNulls says that a result's metadata tells rightly which columns can be NULL.
	reportsNulls bool

	// numbered says that parameters are $1, $2 and not ?.
	numbered bool
	// bytewise is a format that makes a text compare byte by byte, whatever its collation.
	bytewise string
	// emptyText, if set, is written for the text '', which as a parameter might be NULL.
	emptyText string
	// utcSuffix follows the constant of an instant.
	utcSuffix string
	// blobsAsText says that a text column may hold blobs, which equal no text.
	blobsAsText bool
	// textsAsFloats says that a float column may hold the text -inf, which sorts after all numbers.
	textsAsFloats bool
	// foreignCollations says that a column's collation may exist only in the application that
	// made the table, so that every condition on it fails.
	foreignCollations bool

	// The rest concerns a conn through database/sql, and may be left out.

	// column returns a column of a result.
	column func(c *driverConn, t *sql.ColumnType) Column
	// probe returns a statement that has the columns of s and does none of its work, or ""
	// if s has no result.
	probe func(s *outline.Statement) (string, error)
	// rewrite returns the SQL whose values the driver hands over unharmed.
	rewrite func(q *Query) string
	// interrupter returns what stops c's query, where the driver would leave it running.
	interrupter func(ctx context.Context, c *driverConn) (func(context.Context), error)
}

var dialects = []*dialect{postgres, mysql, sqlite, duck}

// standard serves a program's own database of an unknown product.
var standard = &dialect{
	flavor:       outline.Standard,
	reportsNulls: true,
	tables:       "SELECT table_schema, table_name, table_type, NULL FROM information_schema.tables",
	quote: func(identifier string) string {
		if plainIdentifier.MatchString(identifier) { // which the product may fold to either case
			return identifier
		}
		return doubleQuote(identifier)
	},
	column: func(_ *driverConn, t *sql.ColumnType) Column {
		c := standardColumn(t)
		if c.comparison != asInteger {
			c.comparison = notCompared
		}
		return c
	},
}

var plainIdentifier = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]*$`)

func doubleQuote(identifier string) string {
	return `"` + strings.ReplaceAll(identifier, `"`, `""`) + `"`
}

func backquote(identifier string) string {
	return "`" + strings.ReplaceAll(identifier, "`", "``") + "`"
}

func (d *dialect) quoteName(name []string) string {
	quoted := make([]string, len(name))
	for i, identifier := range name {
		quoted[i] = d.quote(identifier)
	}
	return strings.Join(quoted, ".")
}

// subquery puts a query in brackets, where a comment at its end cannot hide the last one.
func subquery(query string) string { return "(" + query + "\n)" }
