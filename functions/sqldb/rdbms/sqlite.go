package rdbms

import (
	"cmp"
	"database/sql"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/outline"
	"github.com/gadwall-db/gadwall/tablefunc"
)

var sqlite = &dialect{
	schemes:   []string{"sqlite", "sqlite3"},
	drivers:   []string{"sqlite3.SQLiteDriver", "sqlite.Driver"},
	flavor:    outline.SQLite,
	connector: sqliteConnector,
	// SQLite would take an unknown name in double quotes for a string.
	quote:         backquote,
	bytewise:      "CAST(%s AS TEXT) COLLATE BINARY",
	blobsAsText:   true,
	textsAsFloats: true,
	tables:        `SELECT 'main', name, type, NULL FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite\_%' ESCAPE '\'`,
	// A key without an index is the rowid. Only a plain table converts values to its
	// columns' types, and only UTF-8 sorts as DuckDB does.
	facts: func(schema, table string) (string, []any) {
		return `SELECT name, "notnull" OR pk AND NOT EXISTS (SELECT 1 FROM pragma_index_list(?2, ?1) WHERE origin = 'pk'),
				(SELECT 'all' FROM pragma_table_list(?2), pragma_encoding WHERE schema = ?1 AND type = 'table' AND encoding = 'UTF-8'), NULL,
				lower(?1 || '.' || ?2)
			FROM pragma_table_xinfo(?2, ?1)`, []any{cmp.Or(schema, "main"), table}
	},
	column:            sqliteColumn,
	foreignCollations: true,
	// The driver shows no columns before the first step. A subquery would need each column's
	// collation, which may be an application's own.
	probe: func(s *outline.Statement) (string, error) {
		switch {
		case s.IsQuery():
			return s.LimitedToNothing(), nil
		case s.Mentions("returning"), s.Begins("pragma", "explain"):
			return s.Text, nil
		}
		return "", nil
	},
}

// sqliteColumn follows SQLite's rules of affinity, and takes the names of other types at
// their word. An expression has no type.
func sqliteColumn(_ *driverConn, t *sql.ColumnType) (c Column) {
	name := strings.ToUpper(t.DatabaseTypeName())
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(name, part) })
	}
	if strings.HasPrefix(name, "TIME") || strings.HasPrefix(name, "DATETIME") {
		name, _, _ = strings.Cut(name, "(") // the digits of a second
	}
	known, isKnown := typeNamed(name)
	switch {
	case has("INT") && !has("POINT", "INTERVAL"):
		c = plainColumn(tablefunc.BigInt)
	case has("CHAR", "CLOB", "TEXT") && !has("INT"):
		return plainColumn(tablefunc.Varchar)
	case has("BLOB", "BINARY", "BYTEA"):
		return Column{Type: tablefunc.Blob}
	case has("REAL", "FLOA", "DOUB"): //nolint:misspell // the letters that SQLite looks for
		c = plainColumn(tablefunc.Double)
	case name == "NUMERIC", name == "DECIMAL", name == "NUMBER":
		c = Column{Type: unsizedDecimal, unsized: true}
	case isKnown && !isList(known) && !has("INTERVAL", "BIT"):
		return Column{Type: known}
	default:
		return Column{Type: tablefunc.Varchar, untyped: true}
	}
	// Read as digits, a blob would match conditions here that it does not match there.
	c.fromBytes = func(v *tablefunc.Vector, row int, b []byte) error {
		if t := v.Type(); t != tablefunc.Varchar && t != tablefunc.Blob {
			return unfit("it is a blob")
		}
		return setText(v, row, b)
	}
	return c
}
