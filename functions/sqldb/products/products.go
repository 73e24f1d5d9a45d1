// Package products lists the databases that Gadwall reads, and finds the one for a URL or a
// program's pool. Like rdbms, it serves this module's own packages.
package products

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/functions/sqldb/internal/duckdb"
	"github.com/gadwall-db/gadwall/functions/sqldb/internal/generic"
	"github.com/gadwall-db/gadwall/functions/sqldb/internal/mysql"
	"github.com/gadwall-db/gadwall/functions/sqldb/internal/postgres"
	"github.com/gadwall-db/gadwall/functions/sqldb/internal/sqlite"
	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
)

// All has every product. No other shared code names one.
var All = []*rdbms.Product{postgres.Product, mysql.Product, sqlite.Product, duckdb.Product}

// FromURL returns the source that a URL names.
func FromURL(url string, login rdbms.Login) (*rdbms.Source, error) {
	return rdbms.NewSource(url, login, All...)
}

// FromDB returns a source that borrows connections from a program's own database.
func FromDB(db *sql.DB) *rdbms.Source {
	for _, p := range All {
		if slices.Contains(p.Drivers, strings.TrimPrefix(fmt.Sprintf("%T", db.Driver()), "*")) {
			return p.Lend(db)
		}
	}
	return generic.Product.Lend(db)
}

// DescribeRows returns the columns of a result that a program holds.
func DescribeRows(rows *sql.Rows) (*rdbms.Query, error) {
	columns, err := generic.Columns(rows, generic.Column)
	return &rdbms.Query{Columns: columns}, err
}

// ReadRows is [rdbms.Session.Read] for a result that DescribeRows has described.
func ReadRows(rows *sql.Rows, q *rdbms.Query, fields []int) *rdbms.Reader {
	return rdbms.NewReader(generic.NewCursor(rows, q.Columns), q, fields)
}
