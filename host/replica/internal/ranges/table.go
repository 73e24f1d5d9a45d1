package ranges

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A table is a source's, with what its catalog says now.
type table struct {
	*side.Table
	engine *side.Engine
	// product is nil for MongoDB, which has no columns either.
	*product
	columns, key []column

	// layout changes with any definition or setting that changes what the rows are read as.
	layout string
	// indexed says that an index begins with the key's first column, and whole that the table has no partitions.
	indexed, whole bool
	// rowBytes is an estimate, or 0.
	rowBytes int64
	// versions is nil unless the server tells which rows have been written since a moment.
	versions *versions
	// storage has a mark for the table, or for each partition, that changes when another takes its place.
	storage []string
	// unfiltered says that a query of the server's own would give the columns other types.
	unfiltered bool
}

// A column is one of the engine's, with what the server says of it.
type column struct {
	tablefunc.Column
	// sql names it in the server's statements, and native is the server's name of its base type.
	sql, native string
	required    bool
	// textual says that PostgreSQL has no binary form of it that tells all about its text.
	textual bool
	// veiled marks a TIMESTAMP of a MySQL view, which hands a function only its clock time.
	veiled bool
}

// local names the column in the engine's statements.
func (c column) local() string { return sqltext.Name(c.Name) }

// A product is what differs between the SQL servers.
type product struct {
	// facts returns a query whose rows each have a fact, a column's name or "", and a value. See learn.
	facts func(t *table) (query string, params []string)
	// text writes a text constant that means the same under any setting.
	text func(string) string
	// countEach returns a query of the digests of some inner ranges, as numberedDigests does, that
	// takes them one by one from the index. It is nil for a server whose subqueries would not use that.
	countEach func(t *table, p placing, l ledger, from, to int, digest string) string

	// The others are nil for a server that cannot hash.

	// rowHash is a number below 2^60 that changes with any value of the columns.
	rowHash func([]column) string
	// keyText spells a key's column as localKeyText does, and textHash hashes such texts as localHash does.
	keyText  func(column) string
	textHash func(texts []string) string
	// seconds spells a time as whole seconds since 1970.
	seconds func(column) string
	// locate counts the bounds at or below a row's place.
	locate func(p placing, bounds []int64) string
}

var products = map[side.Kind]*product{side.Postgres: postgres, side.MySQL: mysql, side.SQLite: sqlite}

func (t *table) hashes() bool { return t.product != nil && t.rowHash != nil }

var errAltered = errors.New("its columns changed while they were being read: run again")

func inspect(ctx context.Context, source *side.Table) (*table, error) {
	t := &table{Table: source, engine: source.Side.Engine, product: products[source.Side.Kind]}
	if t.product == nil {
		return t, t.learnCollection(ctx)
	}
	query, params := t.facts(t)
	facts, err := t.Side.Ask(ctx, query, "params = ["+each.Join(params, ", ", sqltext.String)+"]", "sample_size = 0")
	if err != nil {
		return nil, err
	}
	if err := t.learn(facts); err != nil {
		return nil, err
	}
	if t.Side.Kind == side.SQLite { // which types some columns by the rows that a query finds
		own, err := t.engine.Columns(ctx, t.selection(t.columns, "", ""))
		if err != nil {
			return nil, err
		}
		t.unfiltered = fmt.Sprint(own) != fmt.Sprint(t.Columns)
	}
	return t, nil
}

// learn takes the rows of a product's facts, of which the columns are in order.
func (t *table) learn(facts [][]string) error {
	var names []string
	for _, row := range facts {
		if row[0] == "column" {
			names = append(names, row[1])
			t.columns = append(t.columns, column{sql: t.Side.Dialect.Quote(row[1]), native: row[2]})
		}
	}
	if len(t.columns) != len(t.Columns) {
		return errAltered
	}
	layout, v := []string{fmt.Sprint(t.Key)}, new(versions)
	for i, c := range t.Columns {
		t.columns[i].Column, layout = c, append(layout, c.Name+" "+c.Type.String())
	}
	for _, row := range facts {
		switch fact, i, value := row[0], slices.Index(names, row[1]), row[2]; fact {
		case "layout":
			layout = append(layout, row[1]+" "+value)
		case "required":
			t.columns[i].required = true
		case "textual":
			t.columns[i].textual = true
		case "veiled":
			t.columns[i].veiled = true
		case "indexed":
			t.indexed = t.indexed || len(t.Key) > 0 && row[1] == t.Key[0]
		case "row bytes":
			_, _ = fmt.Sscan(value, &t.rowBytes) // it may be unknown
		case "storage":
			t.storage = append(t.storage, value)
		case "member":
			v.Members = append(v.Members, value)
		case "server":
			v.Server = value
		case "horizon":
			_, _ = fmt.Sscan(value, &v.Horizon) // the server wrote it
			t.versions = v
		}
	}
	slices.Sort(layout)
	t.layout, t.whole = fmt.Sprintf("%.12x", sha256.Sum256([]byte(strings.Join(layout, "\x00")))), len(v.Members) <= 1
	for _, name := range t.Key {
		i := slices.Index(names, name)
		if i < 0 {
			return errAltered
		}
		t.key = append(t.key, t.columns[i])
	}
	return nil
}

// from is the end of a statement of the server's. The condition may be "".
func (t *table) from(condition string) string {
	if condition == "" {
		return " FROM " + t.Side.SQL(t.Name)
	}
	return " FROM " + t.Side.SQL(t.Name) + " WHERE " + condition
}

// selection returns the engine's query for some columns, in the types that the table's relation gives them, of
// the rows that pass a condition of the server's. A further item, if there is one, follows the columns.
func (t *table) selection(columns []column, further, condition string) string {
	var items, types, casts []string
	for _, c := range columns {
		items = append(items, c.sql)
		// Of a query, MySQL's widest decimals are numbers, and the comment that marks an instant is not seen.
		if _, retyped := t.Types[c.Name]; retyped || t.unfiltered || c.native == "decimal" {
			types = append(types, sqltext.String(c.Name)+": "+sqltext.String(c.Type.String()))
		} else if c.native == "datetime" && c.Type == tablefunc.TimestampTZ {
			casts = append(casts, c.local()+"::TIMESTAMPTZ AS "+c.local())
		}
	}
	if further != "" {
		items = append(items, further)
	}
	options := t.Session()
	if t.Side.Kind == side.SQLite {
		options = append(options, "sample_size = 0")
	}
	if types != nil {
		options = append(options, "types = {"+strings.Join(types, ", ")+"}")
	}
	query := "FROM " + t.Side.Query("SELECT "+strings.Join(items, ", ")+t.from(condition), options...)
	if casts != nil {
		return "SELECT * REPLACE (" + strings.Join(casts, ", ") + ") " + query
	}
	return query
}

// rowsWhere returns a query of whole rows, among which are all that pass a condition of the server's.
func (t *table) rowsWhere(condition string) string {
	if condition == "" || t.unfiltered {
		return "FROM " + t.Relation()
	}
	return t.selection(t.columns, "", condition)
}

// keysOf returns a query of the key columns of another, in the source's types.
func (t *table) keysOf(query string) string {
	return "SELECT " + each.Join(t.key, ", ", func(c column) string {
		return c.local() + "::" + c.Type.String() + " AS " + c.local()
	}) + " FROM (" + query + ")"
}

// keyList names the key's columns for the engine.
func (t *table) keyList() string { return each.Join(t.key, ", ", column.local) }

// join returns a query of the rows of left that have, with SEMI, or lack, with ANTI, a key of right.
func (t *table) join(left, kind, right string) string {
	return fmt.Sprintf("FROM (%s) %s JOIN (%s) USING (%s)", left, kind, right, t.keyList())
}

// stage returns a query that reads what another has given once.
func (t *table) stage(ctx context.Context, purpose, query string) (string, error) {
	name, err := t.engine.Stage(ctx, purpose, query)
	return "FROM " + name, err
}

// both joins conditions, of which any may be "".
func both(conditions ...string) string {
	return each.Join(each.Where(conditions, func(c string) bool { return c != "" }), " AND ", func(c string) string { return "(" + c + ")" })
}
