// Package write is the part of FORMAT sql that knows no product. It finds or makes the table,
// checks each value against its column, and gives the rows to the product's [rdbms.Loader].
package write

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/outline"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// Values of write_mode.
const (
	insertMode   = "insert"
	updateMode   = "update"
	replaceMode  = "replace"
	truncateMode = "truncate"
	deleteMode   = "delete"
	ignoreMode   = "ignore"
)

var modes = map[string]rdbms.Mode{
	insertMode: rdbms.Insert, truncateMode: rdbms.Insert, ignoreMode: rdbms.Ignore,
	updateMode: rdbms.Upsert, replaceMode: rdbms.Upsert, deleteMode: rdbms.Delete,
}

// Values of create_table.
const (
	createMissing = "missing"
	createNever   = "never"
	createNew     = "new"
	createReplace = "replace"
	createOrSkip  = "or_skip"
)

// anyKey stands for every unique index.
const anyKey = "*"

// Params are the options that NewPlan reads.
var Params = append([]tablefunc.Param{
	{Name: "table_name", Type: tablefunc.Varchar, Doc: "The table, perhaps as schema.table. Required."},
	{Name: "write_mode", Type: tablefunc.Enum{insertMode, updateMode, replaceMode, truncateMode, deleteMode, ignoreMode}, Default: insertMode,
		Doc: "Add the rows; upsert them, keeping or resetting the other columns; put them in the place of all old rows; delete the rows with their keys; or add only those that are new."},
	{Name: "key", Type: tablefunc.List{Elem: tablefunc.Varchar}, Doc: "The columns that update, replace and delete match, by default the primary key. A table that is made has them as its primary key."},
	{Name: "not_null", Type: tablefunc.List{Elem: tablefunc.Varchar}, Doc: "The columns that take no NULL in a table that is made."},
	{Name: "columns", Type: tablefunc.List{Elem: tablefunc.Varchar}, Doc: "The table's column for each of the query's, in place of their own names."},
	{Name: "by_position", Type: tablefunc.Boolean, Default: "false", Doc: "Gives the query's columns to the table's in order, and not by name."},
	{Name: "create_table", Type: tablefunc.Enum{createMissing, createNever, createNew, createReplace, createOrSkip}, Default: createMissing,
		Doc: "Make the table if it is missing, or never. The last three always make one: where there is one already, they fail, replace it, or write nothing."},
}, tablefunc.LeniencyParams("on_error")...)

// A Plan is a COPY that has yet to meet its table.
type Plan struct {
	name         outline.Name
	table        string // for messages
	mode, create string
	key, notNull []string
	// columns are the query's, under the names that they have in the table.
	columns    []tablefunc.Column
	byPosition bool
	tolerance  tablefunc.Tolerance
}

// NewPlan checks the options of a COPY.
func NewPlan(target tablefunc.Target) (_ *Plan, err error) {
	options := target.Options
	p := &Plan{table: options.String("table_name"), mode: options.String("write_mode"), create: options.String("create_table"),
		key: options.Strings("key"), notNull: options.Strings("not_null"), columns: slices.Clone(target.Columns), byPosition: options.Bool("by_position")}
	names := options.Strings("columns")
	switch {
	case p.table == "" && strings.HasSuffix(strings.ToLower(target.Path), ".sql"):
		return nil, errors.New("this format writes to a database: for a file give another, such as (FORMAT txt, file_format 'sql') or (FORMAT csv)")
	case p.table == "":
		return nil, errors.New("name the table: (FORMAT sql, table_name 'name')")
	case options.Has("key") && len(p.key) == 0:
		return nil, errors.New("key is empty")
	case options.Has("columns") && p.byPosition:
		return nil, errors.New("give columns or by_position, not both")
	case options.Has("columns") && len(names) != len(p.columns):
		return nil, fmt.Errorf("%s named, but the query has %d", prose.Count(len(names), "column"), len(p.columns))
	case p.mode == deleteMode && p.create != createMissing && p.create != createNever:
		return nil, errors.New("write_mode 'delete' makes no table: leave create_table out")
	}
	for i, name := range names {
		p.columns[i].Name = name
	}
	p.name = outline.ParseName(p.table)
	p.table = strings.Join(p.name, ".")
	p.tolerance, err = tablefunc.ToleranceOf(options, "on_error")
	return p, err
}

func (p *Plan) names() []string {
	return each.Map(p.columns, func(c tablefunc.Column) string { return c.Name })
}

// target finds or makes the table. It is nil if nothing is to be written.
func (p *Plan) target(ctx context.Context, tx Transaction, w *rdbms.Writer) (*rdbms.Target, error) {
	name := p.name
	found, err := tx.Session.FindTarget(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case found == nil && (p.create == createNever || p.mode == deleteMode):
		tables, _ := tx.Session.Tables(ctx) // they are only for a hint
		return nil, fmt.Errorf("there is no table %q%s", p.table, prose.Hint(name[len(name)-1], each.Map(tables, func(t rdbms.Table) string { return t.Name })))
	case found != nil && p.create == createNew:
		return nil, fmt.Errorf("the table %q exists already: add to it with INSERT, or use CREATE OR REPLACE", p.table)
	case found != nil && p.create == createOrSkip:
		return nil, nil
	case found != nil && p.create != createReplace:
		return found, nil
	case w.CommitsDDL && tx.Shared:
		return nil, fmt.Errorf("this database commits when it makes a table, so ROLLBACK could not undo it: make %q before BEGIN or after COMMIT", p.table)
	case modes[p.mode] == rdbms.Upsert && len(p.key) == 0:
		return nil, fmt.Errorf("the table %q is to be made, so write_mode '%s' needs a key", p.table, p.mode)
	}
	d := &rdbms.Definition{Name: name, Columns: p.names(), Replaces: found}
	for _, key := range p.key {
		i, err := find(key, d.Columns)
		if err != nil {
			return nil, fmt.Errorf("key: the query %w", err)
		}
		d.Key = append(d.Key, d.Columns[i])
	}
	d.Types = each.Map(p.columns, func(c tablefunc.Column) string {
		return rdbms.TypeName(w.Types, c.Type, slices.Contains(d.Key, c.Name))
	})
	for _, name := range p.notNull {
		i, err := find(name, d.Columns)
		if err != nil {
			return nil, fmt.Errorf("not_null: the query %w", err)
		}
		if !slices.Contains(d.Key, d.Columns[i]) {
			d.Types[i] += " NOT NULL"
		}
	}
	made, err := w.Create(ctx, tx.Session.Conn, d)
	if err != nil {
		return nil, fmt.Errorf("making the table %q: %w", p.table, err)
	}
	return made, nil
}

// find takes a name in another letter case too, if that leaves no doubt. Its error follows a subject.
func find(name string, names []string) (int, error) {
	if i := slices.Index(names, name); i >= 0 {
		return i, nil
	}
	switch alike := each.Where(names, func(other string) bool { return strings.EqualFold(other, name) }); len(alike) {
	case 0:
		return 0, fmt.Errorf("has no column %q%s", name, prose.Hint(name, names))
	case 1:
		return slices.Index(names, alike[0]), nil
	default:
		return 0, fmt.Errorf("has the columns %q and %q, so spell %q exactly", alike[0], alike[1], name)
	}
}

// match returns the load, and the column of the query that each of its own takes.
func (p *Plan) match(t *rdbms.Target, w *rdbms.Writer) (load *rdbms.Load, sources []int, err error) {
	load = &rdbms.Load{Target: t, Mode: modes[p.mode]}
	if load.Key, err = p.keyIn(t, w); err != nil {
		return nil, nil, err
	}
	names, all := p.names(), rdbms.FieldNames(t.Columns)
	if p.byPosition {
		names = rdbms.FieldNames(each.Where(t.Columns, func(f *rdbms.Field) bool { return !f.Generated }))
		if len(names) != len(p.columns) {
			return nil, nil, fmt.Errorf("the table %q takes %s (%s), but the query has %d: name those that it is for",
				p.table, prose.Count(len(names), "column"), prose.Some(names), len(p.columns))
		}
	}
	for source, name := range names {
		i, err := find(name, all)
		switch {
		case load.Mode == rdbms.Delete && (err != nil || !slices.Contains(load.Key, t.Columns[i])):
			continue
		case err != nil:
			return nil, nil, fmt.Errorf("the table %q %w", p.table, err)
		case slices.Contains(load.Columns, t.Columns[i]):
			return nil, nil, fmt.Errorf("the column %q is given twice", all[i])
		case t.Columns[i].Generated && load.Mode != rdbms.Delete:
			return nil, nil, fmt.Errorf("the table %q computes its column %q: leave it out, as by SELECT * EXCLUDE (%s)", p.table, all[i], dialect.DuckDB.InsertName(name))
		}
		t.Columns[i].From = p.columns[source].Type
		load.Columns, sources = append(load.Columns, t.Columns[i]), append(sources, source)
	}
	for _, f := range t.Columns {
		switch {
		case slices.Contains(load.Columns, f):
		case slices.Contains(load.Key, f):
			return nil, nil, fmt.Errorf("the query lacks the column %q of the key: select it, or give another key", f.Name)
		case p.mode == replaceMode && !f.Generated && !f.Identity && !slices.Contains(t.Primary, f.Name):
			load.Reset = append(load.Reset, f)
		}
	}
	return load, sources, nil
}

func (p *Plan) keyIn(t *rdbms.Target, w *rdbms.Writer) (key []*rdbms.Field, err error) {
	mode, names, all := modes[p.mode], p.key, rdbms.FieldNames(t.Columns)
	switch {
	case mode == rdbms.Upsert && w.AnyKey && slices.Equal(names, []string{anyKey}) && !slices.Contains(all, anyKey):
		if len(t.Unique) == 0 {
			return nil, fmt.Errorf("the table %q has no unique index on its columns, so an upsert could double its rows: make one", p.table)
		}
		return nil, nil
	case len(names) > 0 || mode == rdbms.Insert || mode == rdbms.Ignore:
	case len(t.Primary) == 0:
		return nil, fmt.Errorf("the table %q has no primary key, so name the columns to match by: as key in a COPY, or in ON CONFLICT (...)", p.table)
	default:
		names = t.Primary
	}
	for _, name := range names {
		i, err := find(name, all)
		if err != nil {
			return nil, fmt.Errorf("key: the table %q %w", p.table, err)
		}
		if !slices.Contains(key, t.Columns[i]) {
			key = append(key, t.Columns[i])
		}
	}
	names = rdbms.FieldNames(key)
	if mode == rdbms.Upsert && !slices.ContainsFunc(t.Unique, func(index []string) bool { return rdbms.SameNames(index, names) }) {
		other := ""
		if len(t.Unique) > 0 {
			other = ", or give the key " + each.Join(t.Unique, " or ", func(index []string) string { return "(" + strings.Join(index, ", ") + ")" })
		}
		return nil, fmt.Errorf("the table %q has no unique index on (%s), so an upsert could double its rows: make one%s", p.table, strings.Join(names, ", "), other)
	}
	return key, nil
}
