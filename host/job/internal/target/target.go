// Package target holds rows to the types and constraints of a table in any SQL database. A
// writer describes the table as plain data, and gets a query of the rows that it will accept.
package target

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/host/job/internal/config"
	"github.com/gadwall-db/gadwall/host/job/internal/flow"
	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A Table is what a writer has found out about its target, in DuckDB's types and expressions.
type Table struct {
	Name string
	// Rows may follow FROM in DuckDB, and gives the rows that the table has, with their collations.
	// It is "" for a table that judges keys and checks itself.
	Rows    string
	Columns []*Column
	Checks  []Constraint
	// Keys has the primary key first, then the UNIQUE constraints and indexes.
	Keys       []Constraint
	HasPrimary bool
	// AnyKey says that replace and update match a row by whichever key it shares, as MySQL does.
	AnyKey bool
}

// A Column is one of a table's.
type Column struct {
	tablefunc.Column
	NotNull, Generated, HasDefault bool
	// Omitted is the value that it takes if it is not written, or "" if that cannot be known.
	Omitted string
	// cast, if set, takes the place of the conversion to its Type.
	cast func(f *flow.Flow, v flow.Value, what string) flow.Value
}

func (c *Column) String() string { return sqltext.Name(c.Name) }

// A Constraint is a key, or a CHECK with its expression. Its text names it in reasons.
type Constraint struct {
	Text, Expression string
	Columns          []*Column
}

// Column finds a column by its name, which may be quoted. It returns nil if there is none. Among
// names that differ only in case, a bare one means that in lower case, as in PostgreSQL.
func (t *Table) Column(name string) *Column {
	quoted := func(c *Column) []string { return []string{c.String(), dialect.MySQL.Quote(c.Name)} }
	for _, matches := range []func(*Column) bool{
		func(c *Column) bool { return c.Name == strings.ToLower(name) || slices.Contains(quoted(c), name) },
		func(c *Column) bool { return c.Name == name },
		func(c *Column) bool {
			return slices.ContainsFunc(append(quoted(c), c.Name, "["+c.Name+"]"), func(spelt string) bool { return strings.EqualFold(spelt, name) })
		},
	} {
		if i := slices.IndexFunc(t.Columns, matches); i >= 0 {
			return t.Columns[i]
		}
	}
	return nil
}

func (t *Table) noColumn(place config.Node, name string) error {
	return place.Errorf("the table %s has no column %s%s", t.Name, name, prose.Hint(name, each.Map(t.Columns, func(c *Column) string { return c.Name })))
}

// A Mode is a writer's writeMode.
type Mode struct {
	Place config.Node
	Kind  Kind
	// Keys are those that an Update names, if any.
	Keys []string
}

// A Kind says what becomes of a row whose key the table has. Its text is a write_mode of FORMAT sql.
type Kind string

// The kinds.
const (
	Insert  Kind = "insert"
	Ignore  Kind = "ignore"
	Replace Kind = "replace"
	Update  Kind = "update"
)

var (
	updateMode = regexp.MustCompile(`(?is)^update\s*\((.*\S.*)\)$`)
	// Addax pastes a mode before INTO, so it may have any words that MySQL or SQLite take there.
	priority = regexp.MustCompile(` (low_priority|high_priority|delayed|or abort|or fail)\b`)
	kinds    = map[string]Kind{
		"": Insert, "insert": Insert, "insert ignore": Ignore, "insert or ignore": Ignore,
		"replace": Replace, "insert or replace": Replace, "update": Update,
	}
)

// ParseMode reads a writer's writeMode.
func ParseMode(n config.Node) Mode {
	text := strings.TrimSpace(n.Text())
	if m := updateMode.FindStringSubmatch(text); m != nil {
		return Mode{n, Update, each.Map(strings.Split(m[1], ","), strings.TrimSpace)}
	}
	kind, known := kinds[priority.ReplaceAllString(strings.ToLower(strings.Join(strings.Fields(text), " ")), "")]
	if !known {
		n.Fail("%q is not known; the choices are insert, insert ignore, replace, update and update(key, ...)", text)
	}
	return Mode{Place: n, Kind: cmp.Or(kind, Insert)}
}

// A Load is how a job fills one table. A violated constraint would end the transaction, so it
// finds the rows that would violate one before any is inserted.
type Load struct {
	Table   *Table
	list    config.Node
	Columns []*Column // those that are written, in the job's order
	// Upsert is the key whose conflicts update the row. It is nil for an insert, and where any key does.
	Upsert *Constraint
}

// NewLoad checks a writer's list of columns and its mode against the table.
func NewLoad(t *Table, list config.Node, mode Mode) (*Load, error) {
	l := &Load{Table: t, list: list}
	if err := l.chooseColumns(); err != nil {
		return nil, err
	}
	return l, l.chooseKey(mode)
}

func (l *Load) chooseColumns() error {
	t, list := l.Table, l.list
	if list.IsStar() {
		l.Columns = each.Where(t.Columns, func(c *Column) bool { return !c.Generated })
	} else {
		for _, n := range list.List() {
			switch c := t.Column(strings.TrimSpace(n.Text())); {
			case c == nil:
				return t.noColumn(n, n.Text())
			case c.Generated:
				return n.Errorf("the column %v is generated, and cannot be written", c)
			case slices.Contains(l.Columns, c):
				return n.Errorf("the column %v is listed twice", c)
			default:
				l.Columns = append(l.Columns, c)
			}
		}
	}
	for _, c := range t.Columns {
		if c.NotNull && !c.HasDefault && !slices.Contains(l.Columns, c) {
			return list.Errorf("the column %v is NOT NULL and has no default, so it must be listed", c)
		}
	}
	return nil
}

func (l *Load) chooseKey(mode Mode) error {
	t := l.Table
	switch {
	case mode.Kind == Insert, mode.Kind == Ignore:
		return nil
	case len(mode.Keys) == 0:
		if len(t.Keys) == 0 || len(t.Keys) > 1 && !t.HasPrimary {
			return mode.Place.Errorf("%s needs a primary key or just one unique constraint, and %s has %d; update(key) can name one of several", mode.Kind, t.Name, len(t.Keys))
		}
		// A key that is not written comes from defaults, so no row has one to replace.
		if containsAll(l.Columns, t.Keys[0].Columns) {
			l.Upsert = &t.Keys[0]
		}
		return nil
	}
	named := each.Map(mode.Keys, t.Column)
	for i, c := range named {
		if c == nil {
			return t.noColumn(mode.Place, mode.Keys[i])
		} else if !slices.Contains(l.Columns, c) && !t.AnyKey {
			return mode.Place.Errorf("the key %v is not among the writer's columns", c)
		}
	}
	for i, key := range t.Keys {
		if t.AnyKey && containsAll(named, key.Columns) {
			return nil
		} else if containsAll(key.Columns, named) && containsAll(named, key.Columns) {
			l.Upsert = &t.Keys[i]
			return nil
		}
	}
	return mode.Place.Errorf("%s has no primary key or unique constraint on (%s)", t.Name, each.Join(named, ", ", (*Column).String))
}

func containsAll(all, some []*Column) bool {
	return each.Passes(some, func(c *Column) bool { return slices.Contains(all, c) })
}

func uses(constraints []Constraint, c *Column) bool {
	return slices.ContainsFunc(constraints, func(k Constraint) bool { return slices.Contains(k.Columns, c) })
}

// Fit converts a flow's row to the table's types, and holds it to NOT NULL and CHECK.
func (l *Load) Fit(f *flow.Flow) ([]string, error) {
	if err := f.CheckWidth(l.list, len(l.Columns)); err != nil {
		return nil, err
	}
	values := make([]string, len(l.Columns))
	for i, c := range l.Columns {
		if what := "the column " + c.String(); c.cast != nil {
			values[i] = c.cast(f, f.Row[i], what).SQL
		} else {
			values[i] = f.Convert(f.Row[i], c.Type, what).SQL
		}
		if c.Type == tablefunc.Varchar && l.Table.Rows != "" && (uses(l.Table.Keys, c) || uses(l.Table.Checks, c)) {
			// The text is to be compared by the target's collation, not by the source's.
			values[i] = f.Let("cast_to_type(%s, (SELECT %v FROM %s LIMIT 0))", values[i], c, l.Table.Rows)
		}
		if c.NotNull {
			f.DirtyIf(values[i]+" IS NULL", fmt.Sprintf("the column %v is NOT NULL", c))
		}
	}
	if len(l.Table.Checks) == 0 {
		return values, nil
	}
	// A CHECK speaks of the table's columns, so the row takes their names.
	var known []*Column
	var named []string
	for _, c := range l.Table.Columns {
		if sql := l.valueOf(c, values); sql != "" && uses(l.Table.Checks, c) {
			known, named = append(known, c), append(named, sql+" AS "+c.String())
		}
	}
	f.AddLayer(named)
	for _, check := range l.Table.Checks {
		if containsAll(known, check.Columns) {
			f.DirtyIf("NOT CAST("+check.Expression+" AS BOOLEAN)", "the row fails "+check.Text)
		}
	}
	return values, nil
}

// valueOf returns what a column will hold, given the values of the written ones, or "" if that is unknown.
func (l *Load) valueOf(c *Column, values []string) string {
	if i := slices.Index(l.Columns, c); i >= 0 {
		return values[i]
	} else if l.Upsert != nil { // an updated row keeps what it has
		return ""
	}
	return c.Omitted
}
