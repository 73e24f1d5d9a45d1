package target

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqllex"
)

// createTable returns the statement that makes a table with the columns of l, and a key that may be empty.
func (t *Target) createTable(name side.Name, l layout, key []string) string {
	d := rdbms.Definition{Columns: names(l.Columns), Types: each.Map(l.Columns, t.product.declare), Key: key}
	return "CREATE TABLE " + t.SQL(name) + " " + d.Body(t.Dialect)
}

func (t *Target) addColumns(name side.Name, columns []column) []string {
	return each.Map(columns, func(c column) string {
		return "ALTER TABLE " + t.SQL(name) + " ADD COLUMN " + t.Dialect.Quote(c.Name) + " " + t.product.declare(c)
	})
}

func (t *Target) addKey(name side.Name, key []string) []string {
	if len(key) == 0 {
		return nil
	}
	return []string{"ALTER TABLE " + t.SQL(name) + " ADD PRIMARY KEY (" + t.Dialect.QuoteList(key...) + ")"}
}

func (t *Target) rename(from, to side.Name) string {
	return "ALTER TABLE " + t.SQL(from) + " RENAME TO " + t.Dialect.Quote(to.Table)
}

func (t *Target) drop(name side.Name) string { return "DROP TABLE " + t.SQL(name) }

// discard drops a table of ours, if it is there. IF EXISTS would have a server warn.
func (t *Target) discard(ctx context.Context, name side.Name) error {
	if found, err := t.product.describe(ctx, name); found == nil {
		return err
	}
	return t.define(ctx, t.drop(name))
}

// recreate returns the statements that make a hidden table, in place of any that a killed run has left.
func (t *Target) recreate(ctx context.Context, name side.Name, l layout) ([]string, error) {
	left, err := t.product.describe(ctx, name)
	if err != nil {
		return nil, err
	}
	statements, err := t.product.create(ctx, name, l, true)
	if left != nil {
		statements = slices.Insert(statements, 0, t.drop(name))
	}
	return statements, err
}

// remake returns the statements that drop a table, and make it again by its definition with an alteration.
// All else that the definition says stays. Views go by the name.
func (t *Target) remake(name side.Name, definition string, a alteration) []string {
	code := t.Dialect.Syntax.Code(definition)
	inside, rest := code.From(slices.IndexFunc(code, func(token sqllex.Token) bool { return token.Is("(") })).Group()
	declared := func(c column) string { return t.Dialect.Quote(c.Name) + " " + t.product.declare(c) }
	var columns, constraints []string
	rekeys := a.rekeyed
	for _, item := range inside.Split(",") {
		primary := item.Index("primary")
		retyped := slices.IndexFunc(a.retyped, func(c column) bool { return c.Name == item[0].Value() })
		switch {
		case item[0].Is("constraint", "primary", "unique", "check", "foreign"):
			if primary < 0 || !a.rekeyed {
				constraints = append(constraints, item.In(definition))
			}
		case retyped >= 0:
			columns, rekeys = append(columns, declared(a.retyped[retyped])), rekeys || primary >= 0
		case primary >= 0 && a.rekeyed:
			columns = append(columns, item[:primary].In(definition))
		default:
			columns = append(columns, item.In(definition))
		}
	}
	if rekeys && len(a.to.Key) > 0 {
		constraints = append(constraints, "PRIMARY KEY ("+t.Dialect.QuoteList(a.to.Key...)+")")
	}
	body := strings.Join(slices.Concat(columns, each.Map(a.added, declared), constraints), ", ")
	return []string{"DROP TABLE " + t.SQL(name), fmt.Sprintf("CREATE TABLE %s (%s) %s", t.SQL(name), body, rest.In(definition))}
}
