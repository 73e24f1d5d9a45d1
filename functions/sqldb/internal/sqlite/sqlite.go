// Package sqlite reads SQLite files, with values as they are stored and without changing a file.
package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/functions/sqldb/internal/generic"
	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/outline"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// Product is SQLite.
var Product = &rdbms.Product{
	Dialect: dialect.SQLite, Connect: connect,
	Drivers: []string{"sqlite3.SQLiteDriver", "sqlite.Driver"}, Borrow: borrow,
	Conditions: rdbms.Conditions{Bytewise: "CAST(%s AS TEXT) COLLATE BINARY", BlobsAsText: true, Compare: compare},
	Catalog:    catalog,
	Job: rdbms.Job{
		Options: []string{"sample_size = -1"}, // else a late value of an expression would be dirty
		Loose:   func(t tablefunc.Type) bool { return t != tablefunc.Blob },
	},
}

var catalog = rdbms.Catalog{
	Tables: `SELECT 'main', name, type, NULL FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite\_%' ESCAPE '\'`,
	// A key without an index is the rowid. Only a plain table converts values to its
	// columns' types, and only UTF-8 sorts as DuckDB does.
	Facts: func(schema, table string) (string, []any) {
		return `SELECT name, "notnull" OR pk AND NOT EXISTS (SELECT 1 FROM pragma_index_list(?2, ?1) WHERE origin = 'pk'),
				(SELECT 'all' FROM pragma_table_list(?2), pragma_encoding WHERE schema = ?1 AND type = 'table' AND encoding = 'UTF-8'), NULL,
				lower(?1 || '.' || ?2)
			FROM pragma_table_xinfo(?2, ?1)`, []any{cmp.Or(schema, "main"), table}
	},
	// A column's collation may exist only in the application that made the table, so that
	// every condition on it fails.
	Refine: func(ctx context.Context, c rdbms.Conn, table string, column *rdbms.Column) {
		if column.Comparison == rdbms.NotCompared {
			return
		}
		if _, err := c.Texts(ctx, c.Dialect().Limit("SELECT 1 FROM "+table+" WHERE "+c.Dialect().Quote(column.Name)+" < ''", 0)); err != nil {
			column.Comparison = rdbms.NotCompared
		}
	},
}

var sqliteDriver = &generic.Driver{
	Dialect: dialect.SQLite,
	Column:  column,
	// SQLite has no decimals, and holds any text to be greater than any number.
	Number: func(n rdbms.Number) any { x, _ := strconv.ParseFloat(string(n), 64); return x },
	// The driver shows no columns before the first step. A subquery would need each column's
	// collation, which may be an application's own.
	Probe: func(s *outline.Statement) (string, error) {
		switch {
		case s.IsQuery():
			return s.LimitedToNothing(), nil
		case s.Mentions("returning"), s.Begins("pragma", "explain"):
			return s.Text, nil
		}
		return "", nil
	},
}

// compare adds the text -inf, which a float column may hold and which sorts after all numbers.
func compare(name string, column rdbms.Column, c tablefunc.Condition, usual func(string) string) string {
	term := usual(name)
	if term != "" && column.Type == tablefunc.Double && (c.Op == tablefunc.Less || c.Op == tablefunc.LessEqual) {
		return fmt.Sprintf("(%s OR %s > '-' AND %[2]s < '.')", term, name) // as a range, so that an index still serves
	}
	return term
}

// column follows SQLite's rules of affinity, and takes the names of other types at
// their word. An expression has no type.
func column(t *sql.ColumnType) (c rdbms.Column) {
	name := strings.ToUpper(t.DatabaseTypeName())
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(name, part) })
	}
	if strings.HasPrefix(name, "TIME") || strings.HasPrefix(name, "DATETIME") {
		name, _, _ = strings.Cut(name, "(") // the digits of a second
	}
	known, isKnown := generic.TypeNamed(name)
	switch {
	case has("INT") && !has("POINT", "INTERVAL"):
		c = rdbms.PlainColumn(tablefunc.BigInt)
	case has("CHAR", "CLOB", "TEXT") && !has("INT"):
		return rdbms.PlainColumn(tablefunc.Varchar)
	case has("BLOB", "BINARY", "BYTEA"):
		return rdbms.Column{Type: tablefunc.Blob}
	case has("REAL", "FLOA", "DOUB"): //nolint:misspell // the letters that SQLite looks for
		c = rdbms.PlainColumn(tablefunc.Double)
	case name == "NUMERIC", name == "DECIMAL", name == "NUMBER":
		c = rdbms.Column{Type: rdbms.UnsizedDecimal, Unsized: true}
	case isKnown && !tablefunc.Is[tablefunc.List](known) && !has("INTERVAL", "BIT"):
		return rdbms.Column{Type: known}
	default:
		return rdbms.Column{Type: tablefunc.Varchar, Untyped: true}
	}
	// Read as digits, a blob would match conditions here that it does not match there.
	c.Native = rdbms.Decoder(func(v *tablefunc.Vector, row int, b []byte) error {
		if t := v.Type(); t != tablefunc.Varchar && t != tablefunc.Blob {
			return rdbms.Unfit("it is a blob")
		}
		return rdbms.SetText(v, row, b)
	})
	return c
}
