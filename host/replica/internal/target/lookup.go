package target

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

const (
	// constantsPerLookup is the most that a scan sends to its server.
	constantsPerLookup = 900
	// rowsPerLookup is about how many rows are scanned in the time that it takes to look up one.
	rowsPerLookup = 20
	// mostLookups bounds the keys that are held in memory.
	mostLookups = 200_000
)

// Keys returns the key's columns as Relation does, but integers as wide as they are stored.
func (t *Table) Keys() string {
	return "(SELECT " + each.Join(t.Live.key(), ", ", func(c column) string {
		if tablefunc.IsInteger(c.Stored.Type) && tablefunc.IsInteger(c.Type.Type) {
			c.Type = c.Stored
		}
		return c.outgoing() + " AS " + sqltext.Name(c.Source)
	}) + " FROM " + t.target.scan(t.name, *t.Live) + ")"
}

// Lookup stages the copy's rows that have the keys of a query, and returns them as Relation does.
func (t *Table) Lookup(ctx context.Context, keys string) (string, error) {
	if t.Live == nil || len(t.Live.Key) == 0 {
		return "", errors.New("the target has no copy with a key")
	}
	l := *t.Live
	given, err := t.target.Engine.Columns(ctx, keys)
	if err != nil {
		return "", err
	}
	found, err := t.lookup(ctx, l, l, "SELECT "+list(l.live())+" FROM ",
		"SELECT "+selection(l.key(), func(c column) string { return c.sought(given) })+" FROM ("+keys+"\n)")
	return "(" + l.relation(found) + ")", err
}

// lookup stages what a query, which lacks its table, gives for the rows that have some keys. The table
// has the layout from. The query and the keys have the stored types of to.
func (t *Table) lookup(ctx context.Context, from, to layout, query, keys string) (staged string, err error) {
	engine, key := t.target.Engine, list(to.key())
	if keys, err = engine.Stage(ctx, "keys", "SELECT DISTINCT * FROM ("+keys+") WHERE COLUMNS(*) IS NOT NULL"); err != nil {
		return "", err
	}
	count, err := engine.Count(ctx, "FROM "+keys)
	if err != nil {
		return "", err
	}
	among := func(rows string) string {
		return fmt.Sprintf("FROM (%s%s) SEMI JOIN %s USING (%s)", query, rows, keys, key)
	}
	sent, rowsWith := t.target.finder(t.name, from, each.Where(to.key(), func(c column) bool { return same(c.Stored, from.named(c.Name).Stored) }))
	switch {
	case count == 0 && !t.target.explains():
		return engine.Stage(ctx, "held", among(t.target.scan(t.name, from)+" LIMIT 0"))
	case len(sent) == 0 || count == 0 || count > max(int64(constantsPerLookup/len(sent)), min(from.Rows/rowsPerLookup, mostLookups)):
		return engine.Stage(ctx, "held", among(t.target.scan(t.name, from)))
	}
	values, err := engine.Texts(ctx, "SELECT DISTINCT "+each.Join(sent, ", ", func(c column) string {
		if c.Stored.Type == tablefunc.Blob {
			return "hex(" + ownName(c) + ")"
		}
		return ownName(c)
	})+" FROM "+keys+" ORDER BY ALL")
	if err != nil {
		return "", err
	}
	for batch := range slices.Chunk(values, constantsPerLookup/len(sent)) {
		if staged == "" {
			staged, err = engine.Stage(ctx, "held", among(rowsWith(batch)))
		} else {
			_, err = engine.Exec(ctx, "INSERT INTO "+staged+" "+among(rowsWith(batch)))
		}
		if err != nil {
			return "", err
		}
	}
	if len(sent) > 1 { // a batch may have met the keys of another
		staged = "(SELECT DISTINCT ON (" + key + ") * FROM " + staged + ")"
	}
	return staged, nil
}

// finder returns those of a key's columns by which a server can find rows, and what stands after FROM
// for at least the rows that have some texts in them. A DuckDB file is served by the join alone.
func (t *Target) finder(name side.Name, l layout, key []column) (sent []column, rowsWith func(texts [][]string) string) {
	if t.Kind == side.DuckDB {
		return nil, nil
	}
	// A scan sends no condition on these, so they are written in the server's own SQL.
	unsent := func(c column) bool {
		return c.Stored.Type == tablefunc.Blob || c.Stored.Type == tablefunc.UUID && t.Kind != side.Postgres || c.Stored.Type == tablefunc.Date && t.Kind == side.SQLite
	}
	if sent = each.Where(key, func(c column) bool { return unsent(c) && !c.Given }); len(sent) > 0 {
		return sent, func(texts [][]string) string {
			return t.Query("SELECT "+each.Join(l.Columns, ", ", t.selected)+" FROM "+t.SQL(name)+" WHERE "+conditions(t.Dialect, sent, texts), l.types())
		}
	}
	sent = each.Where(key, func(c column) bool {
		stored := c.Stored.Type
		return stored == tablefunc.Varchar || tablefunc.IsInteger(stored) ||
			t.Kind != side.SQLite && !unsent(c) && !tablefunc.IsFloat(stored) && !tablefunc.IsNested(stored)
	})
	return sent, func(texts [][]string) string {
		return t.scan(name, l) + " WHERE " + conditions(dialect.DuckDB, sent, texts)
	}
}

// selected returns a column for a query of the server's, which does not know what a DATETIME stands for.
func (t *Target) selected(c column) string {
	name := t.Dialect.Quote(c.Name)
	if t.Kind == side.MySQL && !c.Given && tablefunc.IsInstant(c.Stored.Type) {
		return "CONCAT(" + name + ", '+00') AS " + name
	}
	return name
}

// conditions is true for each of some rows, which are given as texts, and blobs in hex.
func conditions(in *dialect.Dialect, columns []column, rows [][]string) string {
	var terms []string
	for i, c := range columns {
		texts := slices.Compact(slices.Sorted(slices.Values(each.Map(rows, func(row []string) string { return row[i] }))))
		terms = append(terms, in.Quote(c.Name)+" IN ("+each.Join(texts, ", ", func(text string) string {
			// Only DuckDB, which has a constant for any text, gets more than digits and dashes.
			constant, _ := in.Text(nil, []byte(text))
			if c.Stored.Type == tablefunc.Blob {
				data, _ := hex.DecodeString(text)
				constant, _ = in.Blob(nil, data)
			} else if in == dialect.DuckDB {
				constant = fmt.Appendf(constant, "::%s", c.Stored)
			}
			return string(constant)
		})+")")
	}
	return strings.Join(terms, " AND ")
}
