// Package sqltext writes users' text into DuckDB SQL so that it stays text, and reads small
// results as text.
package sqltext

import (
	"cmp"
	"database/sql"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
)

// Name returns name as a quoted identifier.
func Name(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// String returns s as a string constant.
func String(s string) string {
	literal := "'" + strings.ReplaceAll(s, "'", "''") + "'"
	if strings.Contains(s, "\x00") { // would end the statement
		return "(" + strings.ReplaceAll(literal, "\x00", "' || chr(0) || '") + ")"
	}
	return literal
}

// Rows takes what a query has returned, and reads all of it. NULL is "".
func Rows(rows *sql.Rows, err error) (table [][]string, _ error) {
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	return Result(rows)
}

// Result is Rows for the current result, after which there may be others.
func Result(rows *sql.Rows) (table [][]string, _ error) {
	names, err := rows.Columns()
	cells := each.Map(names, func(string) any { return new(sql.NullString) })
	for err == nil && rows.Next() {
		err = rows.Scan(cells...)
		table = append(table, each.Map(cells, func(cell any) string { return cell.(*sql.NullString).String }))
	}
	return table, cmp.Or(err, rows.Err())
}
