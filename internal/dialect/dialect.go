// Package dialect says how each SQL product is addressed and how its SQL is written: names,
// constants, LIMIT and upsert. It holds no driver, so it also serves those who only write scripts.
package dialect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqllex"
	"github.com/gadwall-db/gadwall/internal/sqltext"
)

// A Dialect is one product's SQL.
type Dialect struct {
	// Name is what users write to choose it.
	Name string
	// Schemes begin its URLs, and JDBC those of its JDBC drivers.
	Schemes, JDBC []string
	Syntax        sqllex.Syntax
	Grammar

	// Quote returns an identifier that means exactly name, wherever it stands.
	Quote func(name string) string
	// FoldsToLower says that a bare name means its lower case, so that quotes change its meaning.
	FoldsToLower bool

	Literals
	// HasNested says that it reads DuckDB's text of a list or a struct. The others take JSON.
	HasNested bool
	// Numbered says that parameters are $1, $2 and not ?.
	Numbered bool

	// Savepoints says that it has them. CommitsImplicitly says that DDL ends the open transaction.
	Savepoints, CommitsImplicitly bool

	// LimitClause is the format of the clause that keeps a number of rows.
	LimitClause string
	// Upsert returns a statement that inserts rows, a VALUES list or a SELECT with a WHERE. Of a
	// row that has their key already it sets the columns and keeps the others. Names come quoted.
	Upsert func(table string, columns, key []string, rows string) string
}

// A Grammar has the ways in which a product departs from the usual reading of a statement.
type Grammar struct {
	// CasedTables: names of tables differ by letter case, though those of columns do not.
	CasedTables bool
	// HasDual: DUAL is no table. InTable: IN may be followed by a table.
	HasDual, InTable bool
	// AlwaysRecursive: a CTE sees itself without RECURSIVE.
	AlwaysRecursive bool
	// CommaJoins: a comma binds as tightly as JOIN. UsingFirst: the columns of USING come first in *.
	CommaJoins, UsingFirst bool
	// BareColumns: a column may stand beside an aggregate, where it is NULL if there are no rows.
	BareColumns bool
	// Expands: COLUMNS and UNNEST may stand for many columns.
	Expands bool
	// FlatBodies: a trigger's blocks do not nest. BareBodies: a routine's need no BEGIN.
	FlatBodies, BareBodies bool
	// ExplainNeverRuns: there is no EXPLAIN ANALYZE.
	ExplainNeverRuns bool
}

// The products.
var (
	DuckDB = &Dialect{
		Name: "duckdb", Schemes: []string{"duckdb"}, JDBC: []string{"jdbc:duckdb:"},
		Syntax: sqllex.DuckDB, Grammar: Grammar{Expands: true}, Quote: sqltext.Name,
		Literals: duckLiterals, HasNested: true, Numbered: true,
		LimitClause: "LIMIT %d", Upsert: onConflict,
	}
	Postgres = &Dialect{
		Name: "postgresql", Schemes: []string{"postgres", "postgresql"}, JDBC: []string{"jdbc:postgresql:"},
		Syntax: sqllex.Syntax{LikePostgres: true}, Grammar: Grammar{UsingFirst: true}, Quote: sqltext.Name, FoldsToLower: true,
		Literals: postgresLiterals, Numbered: true, Savepoints: true,
		LimitClause: "LIMIT %d", Upsert: onConflict,
	}
	MySQL = &Dialect{
		Name: "mysql", Schemes: []string{"mysql", "mariadb"}, JDBC: []string{"jdbc:mysql:", "jdbc:mariadb:"},
		Syntax: sqllex.Syntax{LikeMySQL: true, Backticks: true}, Quote: backquote,
		Grammar:  Grammar{CasedTables: true, HasDual: true, BareBodies: true},
		Literals: mysqlLiterals, Savepoints: true, CommitsImplicitly: true,
		LimitClause: "LIMIT %d", Upsert: onDuplicateKey,
	}
	SQLite = &Dialect{
		Name: "sqlite", Schemes: []string{"sqlite", "sqlite3"}, JDBC: []string{"jdbc:sqlite:"},
		Syntax:   sqllex.Syntax{Backticks: true, Brackets: true},
		Quote:    backquote, // it would take an unknown name in double quotes for a string
		Grammar:  Grammar{InTable: true, AlwaysRecursive: true, CommaJoins: true, BareColumns: true, FlatBodies: true, ExplainNeverRuns: true},
		Literals: sqliteLiterals, Savepoints: true,
		LimitClause: "LIMIT %d", Upsert: onConflict,
	}
	// ClickHouse has only names and text, for the statements that import exported files.
	ClickHouse = &Dialect{
		Name:     "clickhouse",
		Quote:    func(name string) string { return backslashed("`", name) },
		Literals: Literals{Text: clickHouseText},
	}
	// Standard is what can be assumed of an unknown product.
	Standard = &Dialect{Syntax: sqllex.Syntax{Backticks: true, Brackets: true}, Grammar: Grammar{HasDual: true, AlwaysRecursive: true}, Quote: quoteUnlessPlain}
)

// Named returns the dialect of a name, or nil.
func Named(name string) *Dialect {
	for _, d := range []*Dialect{DuckDB, Postgres, MySQL, SQLite, ClickHouse} {
		if d.Name == name {
			return d
		}
	}
	return nil
}

func (d *Dialect) String() string { return d.Name }

// Limit returns a query, which has no limit yet, with one. It may end in a comment.
func (d *Dialect) Limit(query string, rows int64) string {
	return query + "\n" + fmt.Sprintf(d.LimitClause, rows)
}

func insert(table string, columns []string, rows string) string {
	return "INSERT INTO " + table + " (" + strings.Join(columns, ", ") + ") " + rows
}

// assignments formats each column that is not in the key.
func assignments(format string, columns, key []string) string {
	others := each.Where(columns, func(column string) bool { return !slices.Contains(key, column) })
	return each.Join(others, ", ", func(column string) string { return fmt.Sprintf(format, column) })
}

func onConflict(table string, columns, key []string, rows string) string {
	action := "NOTHING"
	if set := assignments("%[1]s = excluded.%[1]s", columns, key); set != "" {
		action = "UPDATE SET " + set
	}
	return insert(table, columns, rows) + " ON CONFLICT (" + strings.Join(key, ", ") + ") DO " + action
}

// onDuplicateKey cannot name the key: any unique key of the table makes a row a duplicate.
func onDuplicateKey(table string, columns, key []string, rows string) string {
	set := assignments("%[1]s = VALUES(%[1]s)", columns, key)
	if set == "" { // INSERT IGNORE would also pass over bad values
		set = key[0] + " = " + table + "." + key[0]
	}
	return insert(table, columns, rows) + " ON DUPLICATE KEY UPDATE " + set
}
