package tablefunc

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc/internal/intent"
)

// refusal is the error for a kind of statement that no COPY can stand for.
func (w *remoteWrite) refusal(ctx context.Context) error {
	cures, table := w.instead(ctx), w.Table()
	key, native := w.key(), cures != ""
	switch {
	case w.table.catalog.Write == nil:
	case w.Verb == intent.CreateView:
		cures += fmt.Sprintf("\nTo keep the view in DuckDB, make it there:\n  CREATE TEMP VIEW %s AS ...", sqltext.Name(w.table.name.Name))
	case w.Verb == intent.MergeInto, w.Verb == intent.Update && w.Joins():
		cures += fmt.Sprintf("\nTo set columns by key, and add the rows that are missing:\n  INSERT OR REPLACE INTO %s BY NAME SELECT %s, ... FROM ...", table, key)
	case w.Verb == intent.Update && !native:
		cures += fmt.Sprintf("\nTo set columns by key:\n  INSERT OR REPLACE INTO %s BY NAME SELECT %s, %s FROM %s%s", table, key, w.Settings(), w.Source(), w.Where())
	case w.Verb == intent.DeleteFrom && w.Plain():
		cures += "\nTo remove every row:\n  TRUNCATE " + table
	case w.Verb == intent.DeleteFrom && (!native || w.Joins()):
		if target, err := w.target(ctx, Change{Kind: Delete}); err == nil {
			cures += fmt.Sprintf("\nTo remove rows by key:\n  COPY (SELECT %s FROM %s%s) %s", key, w.Source(), w.Where(), target)
		}
	}
	return w.errorf("DuckDB cannot run this statement in %s%s", w.table.database, cmp.Or(cures, ": use the server's own client"))
}

// key stands for the table's in a message.
func (w *remoteWrite) key() string { return cmp.Or(w.table.catalog.Key, "key_column") }

// instead returns the lines that say how the server could run the statement itself, or "".
func (w *remoteWrite) instead(ctx context.Context) string {
	t := w.table
	if t.catalog.Native == nil {
		return ""
	}
	const longest = 500 // of each half
	before, after := w.Around(t.database)
	table := t.name
	if strings.HasSuffix(w.Verb, "SCHEMA") {
		table = TableName{Name: w.Name[len(w.Name)-1]}
	}
	var call Call
	if w.within(ctx, func(ctx context.Context) (err error) {
		call, err = t.catalog.Native(ctx, t.remote, prose.Shorten(before, longest), table, prose.Shorten(after, longest))
		return err
	}) != nil {
		return ""
	}
	args := each.Join(call.Args, ", ", func(arg string) string {
		if strings.Contains(arg, "'") && !strings.Contains(arg+"$", "$$") {
			return "$$" + arg + "$$"
		}
		return sqltext.String(arg)
	})
	return fmt.Sprintf("\nTo have the server run it, in its own SQL and on its own tables:\n  FROM %s(%s)", call.Name, args)
}
