package tablefunc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/internal/redact"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc/internal/intent"
	"github.com/gadwall-db/gadwall/tablefunc/internal/rewrite"
)

// A remoteWrite is a statement that changes a table of a Catalog. DuckDB has no hook for that,
// so the statement becomes a COPY in the catalog's format.
type remoteWrite struct {
	*intent.Write
	table *remoteTable
	conn  *conn
	given request

	copy   *rewrite.Copy // nil until it is planned
	format string        // of that
	// columns are the table's, where they have been asked for.
	columns []Column
}

// label stands for the statement in messages.
func (w *remoteWrite) label() string { return w.Verb + " " + w.Table() }

func (w *remoteWrite) errorf(format string, args ...any) error {
	err := fmt.Errorf("%s: %w", w.label(), fmt.Errorf(format, args...))
	return redact.Error(err, w.conn.connector.db.finder().Text(err.Error()))
}

// remoteWrite returns what r does to a remote table, or nil if it is DuckDB's own business.
// An EXECUTE of such a write becomes the statement itself.
func (c *conn) remoteWrite(ctx context.Context, r *request) (_ *remoteWrite, err error) {
	if origin := c.prepared[r.Executes]; origin != nil && origin.write != nil {
		if _, err := c.Ask("EXPLAIN " + r.Body()); err != nil { // DuckDB checks the arguments
			return nil, redact.Error(err, c.connector.db.finder().Message(err.Error(), r.Text))
		}
		r.Statement = origin.ExecutedBy(r.Statement).Under(r.Statement)
	}
	write := r.Write()
	if write == nil || len(write.Name) == 1 && len(c.connector.db.attachments.current()) == 0 {
		return nil, nil
	}
	w := &remoteWrite{Write: write, conn: c, given: *r}
	s := c.newStatement(ctx, c.newMemory(request{Statement: r.Statement}, nil))
	w.table, err = c.remoteTable(s, write.Name, write.Creates())
	r.missed = s.names.missed.Load()
	if failed, ok := errors.AsType[*callError](err); ok {
		err = cmp.Or(c.aborted(), w.errorf("%w", failed.err))
	}
	if err = errors.Join(err, s.end()); err != nil || w.table == nil {
		return nil, err
	}
	return w, nil
}

// runRemotely is run for a statement that writes to a Catalog.
func runRemotely[T any](ctx context.Context, w *remoteWrite, call driverCall[T]) (result T, err error) {
	c, r := w.conn, request{Statement: w.given.Statement, args: w.given.args, write: w}
	if err := c.parses(r.Text); err != nil {
		return result, err
	}
	if err := w.check(ctx); err != nil {
		return result, err
	}
	if r.Prepares != "" { // DuckDB keeps its name and its parameters
		r.Statement = r.Parameters()
		if result, err = runInEngine(ctx, c, r, call); err == nil {
			c.prepared[r.Prepares] = &request{Statement: w.given.Statement, write: w}
		}
		return result, err
	}
	if r.Statement, err = w.plan(ctx); err != nil {
		return result, err
	}
	return runInEngine(ctx, c, r, call)
}

// name returns what a call's errors and notices begin with: that of its function, or the user's
// statement if that has become a COPY in the function's format.
func (c *call) name() string {
	if w := c.statement.write; w != nil && w.format == c.spec.Name {
		return w.label()
	}
	return c.spec.Name
}

// check refuses what no rows could make right.
func (w *remoteWrite) check(ctx context.Context) error {
	t := w.table
	switch {
	case t.readOnly && w.Creates():
		return w.errorf("%s is attached READ_ONLY: attach it without that to write; to keep something in DuckDB, name one of its own catalogs, or make it TEMP", t.database)
	case t.readOnly:
		return w.errorf("%s is attached READ_ONLY: attach it without that to write", t.database)
	case w.conn.transaction != nil && w.conn.transaction.readOnly:
		return w.errorf("%w", errReadOnly)
	case !slices.Contains([]string{intent.InsertInto, intent.CreateTable, intent.DropTable, intent.Truncate, intent.CopyFrom}, w.Verb):
		return w.refusal(ctx)
	case !t.exists && !w.Creates() && !w.Lenient:
		return w.errorf("%w", t.missing)
	case t.exists && w.Creates() && !w.Lenient && !w.Replaces:
		return w.errorf("the table exists already: use CREATE OR REPLACE TABLE, or INSERT INTO")
	case t.catalog.Write == nil, w.Verb == intent.DropTable && t.catalog.Drop == nil:
		return w.errorf("the tables of %s can only be read", t.database)
	}
	return nil
}

// dropNothing has no effect and no result, and can be explained.
const dropNothing = `DROP TABLE IF EXISTS temp.main."gadwall-nothing"`

// plan returns what is left for DuckDB to run.
func (w *remoteWrite) plan(ctx context.Context) (none intent.Statement, err error) {
	if w.Lenient && w.table.exists == w.Creates() {
		return w.Becomes(dropNothing), nil
	}
	if w.Verb == intent.DropTable {
		return w.Becomes(dropNothing), w.drop(ctx)
	}
	w.copy, err = rewrite.AsCopy(w.Write, w.asTarget(ctx))
	if refused, ok := errors.AsType[*rewrite.Error](err); ok && refused.ForServer {
		return none, w.errorf("%w%s", refused.Err, w.native(ctx))
	} else if ok {
		return none, w.errorf("%w", refused.Err)
	}
	if err == nil && w.copy.Fit != nil && !w.matches() {
		_, err = w.tableColumns(ctx) // for targetColumns
	}
	if err != nil {
		return none, err
	}
	target, err := w.copyTo(ctx, w.change())
	whole := w.copy.To(target)
	if err != nil || !w.copy.Empty || whole.Begins("explain") {
		return whole, err
	}
	// It runs aside, since its count would mislead.
	_, err = runInEngine(ctx, w.conn, request{Statement: whole, write: w}, w.conn.Conn.ExecContext)
	return intent.Parse(dropNothing), err
}

func (w *remoteWrite) change() Change {
	c := w.copy
	change := Change{Kind: Insert, Key: c.Key, NotNull: c.NotNull, Columns: c.Columns, ByPosition: c.ByPosition}
	switch {
	case w.Creates() && w.Replaces:
		change.Kind = Replace
	case w.Creates():
		change.Kind = Create
	case w.Verb == intent.Truncate:
		change.Kind = Truncate
	case c.Upserts:
		change.Kind = Upsert
	case c.Skips:
		change.Kind = InsertNew
	}
	return change
}

// target returns the end of the COPY that makes a change, from its TO.
func (w *remoteWrite) target(ctx context.Context, change Change) (string, error) {
	var format Call
	err := w.within(ctx, func(ctx context.Context) (err error) {
		format, err = w.table.catalog.Write(ctx, w.table.remote, w.table.name, change)
		return err
	})
	switch {
	case errors.Is(err, errors.ErrUnsupported) && change.Kind == InsertNew:
		return "", w.errorf("%s cannot skip the rows that it has: leave them out of the query, with ANTI JOIN %s USING (%s)",
			w.table.database, w.Table(), cmp.Or(strings.Join(change.Key, ", "), w.key()))
	case err != nil:
		return "", w.errorf("%w", err)
	case len(format.Args) != 1:
		return "", w.errorf("catalog %s: its Write must give one positional argument, the target", w.table.catalog.Name)
	}
	w.format = format.Name
	options := []string{"FORMAT " + format.Name}
	for _, name := range slices.Sorted(maps.Keys(format.Named)) {
		options = append(options, name+" "+sqltext.String(format.Named[name]))
	}
	for _, name := range slices.Sorted(maps.Keys(format.Lists)) {
		if list := format.Lists[name]; len(list) > 0 {
			options = append(options, name+" ["+each.Join(list, ", ", sqltext.String)+"]")
		}
	}
	return "TO " + sqltext.String(format.Args[0]) + " (" + strings.Join(options, ", ") + ")", nil
}

// checkTransaction refuses before the query is bound what a COPY would refuse only afterwards.
func (w *remoteWrite) checkTransaction() error {
	if w.conn.transaction == nil || w.given.OnlyExplains() {
		return nil
	}
	if format := declared[*Format](w.conn.connector.db, w.format); format == nil || !format.Transactional {
		return w.errorf("%w", errNotTransactional)
	}
	return w.conn.aborted()
}

// copyTo is target for a COPY that is to run.
func (w *remoteWrite) copyTo(ctx context.Context, change Change) (string, error) {
	target, err := w.target(ctx, change)
	if err != nil {
		return "", err
	}
	return target, w.checkTransaction()
}

// within runs a callback of the catalog.
func (w *remoteWrite) within(ctx context.Context, do func(context.Context) error) error {
	s := w.conn.newStatement(ctx, w.conn.newMemory(request{Statement: w.given.Statement}, nil))
	return errors.Join(errors.Unwrap(w.table.within(s, do)), s.end())
}

func (w *remoteWrite) drop(ctx context.Context) error {
	if !w.Plain() {
		return w.errorf("CASCADE is not supported%s", w.native(ctx))
	}
	if _, err := w.copyTo(ctx, Change{Kind: Insert}); err != nil || w.given.OnlyExplains() {
		return err
	}
	err := w.within(ctx, func(ctx context.Context) error { return w.table.catalog.Drop(ctx, w.table.remote, w.table.name) })
	if err != nil {
		return w.errorf("%w", err)
	}
	return nil
}

// refusal is the error for a kind of statement that no COPY can stand for.
func (w *remoteWrite) refusal(ctx context.Context) error {
	cures := w.native(ctx)
	if w.table.catalog.Write != nil {
		cures += rewrite.Instead(w.Write, w.key(), cures != "", func() (string, error) { return w.target(ctx, Change{Kind: Delete}) })
	}
	return w.errorf("DuckDB cannot run this statement in %s%s", w.table.database, cmp.Or(cures, ": use the server's own client"))
}

// key stands for the table's in a message.
func (w *remoteWrite) key() string { return cmp.Or(w.table.catalog.Key, "key_column") }

// native returns the lines that say how the server could run the statement itself, or "".
func (w *remoteWrite) native(ctx context.Context) string {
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
