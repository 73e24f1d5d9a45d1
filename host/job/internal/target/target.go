// Package target holds rows to the types and constraints of a table in any SQL database. A
// writer describes the table as plain data, and gets a query of the rows that it will accept.
package target

import (
	"regexp"
	"strings"

	"github.com/gadwall-db/gadwall/host/job/internal/config"
	"github.com/gadwall-db/gadwall/host/job/internal/gen"
	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/near"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A Table is what a writer has found out about its target, in DuckDB's types and expressions.
type Table struct {
	Name string
	// Rows may follow FROM in DuckDB, and gives the rows that the table has, with their collations.
	Rows    string
	Columns []*Column
	Checks  []Constraint
	// Keys has the primary key first, then the UNIQUE constraints and indexes.
	Keys       []Constraint
	HasPrimary bool
}

// A Column is one of a table's.
type Column struct {
	tablefunc.Column
	NotNull, Generated, HasDefault bool
	// Omitted is the value that it takes if it is not written, or "" if that cannot be known.
	Omitted string
}

func (c *Column) String() string { return sqltext.Name(c.Name) }

// A Constraint is a key, or a CHECK with its expression. Its text names it in reasons.
type Constraint struct {
	Text, Expression string
	Columns          []*Column
}

// Column finds a column by its name, which may be quoted. It returns nil if there is none.
func (t *Table) Column(name string) *Column {
	for _, c := range t.Columns {
		if strings.EqualFold(name, c.Name) || strings.EqualFold(name, c.String()) || strings.EqualFold(name, dialect.MySQL.Quote(c.Name)) {
			return c
		}
	}
	return nil
}

func (t *Table) noColumn(place config.Node, name string) error {
	return place.Errorf("the table %s has no column %s%s", t.Name, name, near.Hint(name, gen.Each(t.Columns, func(c *Column) string { return c.Name })))
}

// A Mode is insert, replace, or update with its keys.
type Mode struct {
	Place   config.Node
	Replace bool
	Keys    []string
}

var updateMode = regexp.MustCompile(`(?is)^update\s*\((.*\S.*)\)$`)

// ParseMode reads a writer's writeMode.
func ParseMode(n config.Node) Mode {
	mode, text := Mode{Place: n}, strings.TrimSpace(n.Text())
	switch m := updateMode.FindStringSubmatch(text); {
	case m != nil:
		mode.Keys = gen.Each(strings.Split(m[1], ","), strings.TrimSpace)
	case strings.EqualFold(text, "replace"):
		mode.Replace = true
	case text != "" && !strings.EqualFold(text, "insert"):
		n.Fail("%q is not known; the choices are insert, replace and update(key, ...)", text)
	}
	return mode
}
