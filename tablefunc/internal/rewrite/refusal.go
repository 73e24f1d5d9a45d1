package rewrite

import (
	"fmt"

	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc/internal/intent"
)

// Instead returns the lines that show how DuckDB can do the job of a statement for which no COPY
// can stand, or "". Key is the table's. Native says that the server could run the statement, and
// deleteTarget gives the end of a COPY that removes rows.
func Instead(w *intent.Write, key string, native bool, deleteTarget func() (string, error)) string {
	switch table := w.Table(); {
	case w.Verb == intent.CreateView:
		return fmt.Sprintf("\nTo keep the view in DuckDB, make it there:\n  CREATE TEMP VIEW %s AS ...", sqltext.Name(w.Name[len(w.Name)-1]))
	case w.Verb == intent.MergeInto, w.Verb == intent.Update && w.Joins():
		return fmt.Sprintf("\nTo set columns by key, and add the rows that are missing:\n  INSERT OR REPLACE INTO %s BY NAME SELECT %s, ... FROM ...", table, key)
	case w.Verb == intent.Update && !native:
		return fmt.Sprintf("\nTo set columns by key:\n  INSERT OR REPLACE INTO %s BY NAME SELECT %s, %s FROM %s%s", table, key, w.Settings(), w.Source(), w.Where())
	case w.Verb == intent.DeleteFrom && w.Plain():
		return "\nTo remove every row:\n  TRUNCATE " + table
	case w.Verb == intent.DeleteFrom && (!native || w.Joins()):
		if target, err := deleteTarget(); err == nil {
			return fmt.Sprintf("\nTo remove rows by key:\n  COPY (SELECT %s FROM %s%s) %s", key, w.Source(), w.Where(), target)
		}
	}
	return ""
}
