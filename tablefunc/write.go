package tablefunc

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/redact"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc/internal/intent"
)

// A Change is what a statement asks of a [Catalog]'s table.
type Change struct {
	Kind ChangeKind
	// Key has the columns by which rows are matched, or a new table's primary key. It may be nil.
	Key []string
	// NotNull has the columns of a new table that are to take no NULL.
	NotNull []string
	// Columns names the table's column for each of the query's, and ByPosition means all in
	// their order. Both are only for a Catalog that has Columns. Without them the names match.
	Columns    []string
	ByPosition bool
}

// A ChangeKind says what becomes of a table and of the rows that it has.
type ChangeKind int

// The kinds of change. All but the last two are for a table that exists.
const (
	// Insert adds the rows.
	Insert ChangeKind = iota
	// Upsert sets the given columns of the row that has the key, or else adds one.
	Upsert
	// InsertNew leaves out each row whose key the table has.
	InsertNew
	// Delete removes the rows that have the keys.
	Delete
	// Truncate puts the rows, which may be none, in the place of the table's.
	Truncate
	// Create makes a table that does not exist, even for no rows.
	Create
	// Replace is Create, after dropping a table of that name.
	Replace
)

// A remoteWrite is a statement that changes a table of a Catalog. DuckDB has no hook for that,
// so the statement becomes a COPY in the catalog's format.
type remoteWrite struct {
	*intent.Write
	table *remoteTable
	conn  *conn
	given request

	format string   // of the COPY
	names  []string // that it gives the query's columns, or nil
	// fit, if set, may rename the query's columns or refuse them.
	fit func([]Column) ([]Column, error)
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
		if result, err = run(ctx, c, r, call); err == nil {
			c.prepared[r.Prepares] = &request{Statement: w.given.Statement, write: w}
		}
		return result, err
	}
	if r.Statement, err = w.plan(ctx); err != nil {
		return result, err
	}
	return run(ctx, c, r, call)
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
func (w *remoteWrite) plan(ctx context.Context) (intent.Statement, error) {
	if w.Lenient && w.table.exists == w.Creates() {
		return w.Becomes(dropNothing), nil
	}
	switch w.Verb {
	case intent.InsertInto:
		return w.insert(ctx)
	case intent.CreateTable:
		return w.create(ctx)
	case intent.CopyFrom:
		return w.load(ctx)
	case intent.Truncate:
		return w.truncate(ctx)
	}
	return w.Becomes(dropNothing), w.drop(ctx)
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

func (w *remoteWrite) create(ctx context.Context) (none intent.Statement, _ error) {
	change := Change{Kind: Create}
	if w.Replaces {
		change.Kind = Replace
	}
	if rows := w.Created(); rows != nil {
		target, err := w.copyTo(ctx, change)
		w.names = rows.Columns
		return rows.Copy(rows.Columns, target), err
	}
	d, err := w.Defined()
	if err != nil {
		return none, w.errorf("%w%s", err, w.instead(ctx))
	}
	change.Key, change.NotNull = d.Key, d.NotNull
	return w.copyNothing(ctx, d.Query, change)
}

func (w *remoteWrite) truncate(ctx context.Context) (none intent.Statement, _ error) {
	column := "nothing" // a COPY of no rows still needs one
	if w.matches() {
		columns, err := w.tableColumns(ctx)
		if err != nil {
			return none, err
		}
		if len(columns) > 0 {
			column = columns[0].Name
		}
	}
	return w.copyNothing(ctx, "SELECT NULL AS "+sqltext.Name(column)+" LIMIT 0", Change{Kind: Truncate})
}

// copyNothing runs the COPY of a query without rows, whose count would mislead.
func (w *remoteWrite) copyNothing(ctx context.Context, query string, change Change) (intent.Statement, error) {
	target, err := w.copyTo(ctx, change)
	whole := w.Becomes("COPY (" + query + ") " + target)
	if err != nil || whole.Begins("explain") {
		return whole, err
	}
	_, err = run(ctx, w.conn, request{Statement: whole, write: w}, w.conn.Conn.ExecContext)
	return intent.Parse(dropNothing), err
}

func (w *remoteWrite) drop(ctx context.Context) error {
	if !w.Plain() {
		return w.errorf("CASCADE is not supported%s", w.instead(ctx))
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

// describe returns the names and types of a query's columns.
func (w *remoteWrite) describe(ctx context.Context, query string, args []driver.NamedValue) (columns []Column, err error) {
	rows, err := run(ctx, w.conn, request{Statement: intent.Parse("DESCRIBE " + query), args: args}, w.conn.Conn.QueryContext)
	if explained, ok := errors.AsType[*queryError](err); ok {
		explained.message, _, _ = strings.Cut(explained.message, "\n\nLINE ") // which is not the user's
	}
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	row := make([]driver.Value, len(rows.Columns()))
	for err = rows.Next(row); err == nil; err = rows.Next(row) {
		name, _ := row[0].(string)
		spelt, _ := row[1].(string)
		columns = append(columns, Column{name, describedType(spelt)})
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return columns, err
}

// matches reports whether the format finds the table's columns itself.
func (w *remoteWrite) matches() bool { return w.table.catalog.Columns != nil }

// tableColumns returns those that an INSERT without a list fills.
func (w *remoteWrite) tableColumns(ctx context.Context) (_ []Column, err error) {
	switch t := w.table; {
	case w.columns != nil:
	case !w.matches():
		w.columns, err = w.describe(ctx, t.catalog.Read(t.remote, t.name).query(), nil)
	default:
		err = w.within(ctx, func(ctx context.Context) (err error) {
			w.columns, err = t.catalog.Columns(ctx, t.remote, t.name)
			return err
		})
		if err != nil {
			err = w.errorf("%w", err)
		}
	}
	return w.columns, err
}
