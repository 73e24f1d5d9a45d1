// Package shapes makes random queries of every shape that may reach a source, for tests that
// compare a source with a local copy of it.
package shapes

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
)

// A Column is one that queries may use.
type Column struct {
	// Name is SQL, and may lead to a field.
	Name string
	// Type is DuckDB's name of it.
	Type string
	// Values are constants, as SQL, of which most should occur in the table.
	Values []string
}

func (c Column) is(prefixes ...string) bool {
	return !each.Passes(prefixes, func(prefix string) bool { return !strings.HasPrefix(c.Type, prefix) })
}

func (c Column) isFloat() bool { return c.is("FLOAT", "DOUBLE") }

// shown hides the sign of a zero, since either zero may stand for both.
func (c Column) shown(expression string) string {
	if c.isFloat() {
		return expression + " + 0"
	}
	return expression
}

// A Shape is a kind of query.
type Shape string

// The shapes.
const (
	Where    Shape = "where"
	Limit    Shape = "limit"
	Top      Shape = "top"
	Join     Shape = "join"
	Late     Shape = "late constant"
	Extremes Shape = "extremes"
	Totals   Shape = "totals"
	Groups   Shape = "groups"
	Distinct Shape = "distinct"
)

// All are the shapes.
var All = []Shape{Where, Limit, Top, Join, Late, Extremes, Totals, Groups, Distinct}

// Table stands in a query for the table.
const Table = "${TABLE}"

// A Generator makes queries whose rows, and their order, are certain.
type Generator struct {
	random  *rand.Rand
	key     string
	columns []Column
	dir     string
}

// New takes the name of a column whose values are all different. It makes in db, and in files, a
// small table of some values of each column.
func New(t testing.TB, db *sqltest.DB, seed uint64, key string, columns []Column) *Generator {
	t.Helper()
	g := &Generator{rand.New(rand.NewPCG(seed, 0)), key, columns, t.TempDir()}
	var lists []string
	for i, c := range columns {
		lists = append(lists, fmt.Sprintf("unnest([%s, %s, NULL, %s]) AS k%d", g.value(c), g.value(c), g.value(c), i))
	}
	db.Exec(t, fmt.Sprintf("CREATE OR REPLACE TABLE small AS SELECT %s; COPY small TO %s; COPY small TO %s",
		strings.Join(lists, ", "), g.path("small.csv"), g.path("small.parquet")))
	return g
}

func (g *Generator) path(name string) string { return sqltext.String(filepath.Join(g.dir, name)) }

func pick[T any](g *Generator, choices ...T) T { return choices[g.random.IntN(len(choices))] }

func (g *Generator) value(c Column) string { return "(" + pick(g, c.Values...) + ")::" + c.Type }

// some returns from one to most different columns.
func (g *Generator) some(most int) []Column {
	return each.Map(g.random.Perm(len(g.columns))[:min(1+g.random.IntN(most), len(g.columns))], func(i int) Column { return g.columns[i] })
}

// Condition returns one with up to depth levels of AND and OR.
func (g *Generator) Condition(depth int) string {
	if depth > 0 && g.random.IntN(3) == 0 {
		return "(" + g.Condition(depth-1) + pick(g, " AND ", " OR ") + g.Condition(depth-1) + ")"
	}
	c := pick(g, g.columns...)
	switch kind := g.random.IntN(10); {
	case kind == 0:
		return c.Name + pick(g, " IS NULL", " IS NOT NULL")
	case kind == 1:
		return fmt.Sprintf("%s %s (%s, %s)", c.Name, pick(g, "IN", "NOT IN"), g.value(c), g.value(c))
	case kind == 2:
		return fmt.Sprintf("%s %s %s AND %s", c.Name, pick(g, "BETWEEN", "NOT BETWEEN"), g.value(c), g.value(c))
	case kind <= 4 && c.is("VARCHAR"):
		return c.Name + " ^@ " + g.value(c)
	}
	return c.Name + pick(g, " = ", " = ", " <> ", " < ", " <= ", " > ", " >= ") + g.value(c)
}

// from has a condition half of the time.
func (g *Generator) from() string {
	return " FROM " + Table + pick(g, "", " WHERE "+g.Condition(1))
}

// Query returns one of a shape, which reads [Table].
func (g *Generator) Query(shape Shape) string {
	switch shape {
	case Where:
		return g.keysWhere(g.Condition(2))
	case Limit:
		where := g.Condition(1)
		return fmt.Sprintf("SELECT len(list(k)), len(list(DISTINCT k)) FROM (SELECT %s AS k FROM %s WHERE %s%s)", g.key, Table, where, g.limit())
	case Top:
		return g.top()
	case Join:
		return g.join()
	case Late:
		return g.late()
	case Extremes:
		return "SELECT " + each.Join(g.some(2), ", ", g.extreme) + g.from()
	case Totals:
		return "SELECT " + g.totals() + g.from()
	case Groups:
		by := g.some(2)
		return fmt.Sprintf("SELECT %s, %s%s GROUP BY %s ORDER BY ALL", shown(by), g.totals(), g.from(), names(by))
	case Distinct:
		by := g.some(2)
		return fmt.Sprintf("SELECT %s FROM (SELECT DISTINCT %s%s) ORDER BY ALL", shown(numbered(by)), aliased(by), g.from())
	}
	panic("no shape " + shape)
}

func names(columns []Column) string {
	return each.Join(columns, ", ", func(c Column) string { return c.Name })
}

func shown(columns []Column) string {
	return each.Join(columns, ", ", func(c Column) string { return c.shown(c.Name) })
}

// numbered returns the columns under the names that aliased gives them.
func numbered(columns []Column) (renamed []Column) {
	for i, c := range columns {
		c.Name = fmt.Sprint("c", i)
		renamed = append(renamed, c)
	}
	return renamed
}

func aliased(columns []Column) string {
	var items []string
	for i, c := range numbered(columns) {
		items = append(items, columns[i].Name+" AS "+c.Name)
	}
	return strings.Join(items, ", ")
}

func (g *Generator) keysWhere(condition string) string {
	return fmt.Sprintf("SELECT %s FROM %s t WHERE %s ORDER BY ALL", g.key, Table, condition)
}

func (g *Generator) limit() string {
	return fmt.Sprint(" LIMIT ", 1+g.random.IntN(12), pick(g, "", "", " OFFSET 3"))
}

// top shows only the keys of its order, unless that leaves no ties.
func (g *Generator) top() string {
	by := g.some(2)
	order := each.Join(by, ", ", func(c Column) string {
		return c.Name + pick(g, "", " DESC") + pick(g, "", "", " NULLS FIRST")
	})
	if g.random.IntN(2) == 0 {
		return "SELECT " + shown(by) + g.from() + " ORDER BY " + order + g.limit()
	}
	return fmt.Sprintf("SELECT %s, %s%s ORDER BY %s, %[1]s%[5]s", g.key, shown(g.some(3)), g.from(), order, g.limit())
}

func (g *Generator) extreme(c Column) string { return c.shown(pick(g, "min(", "max(") + c.Name + ")") }

func (g *Generator) totals() string {
	return each.Join(g.some(3), ", ", func(c Column) string {
		choices := []string{"count(*)", "count(" + c.Name + ")", g.extreme(c)}
		// The last digits of a sum of floats depend on the order of the rows.
		rounded := func(total string) string { return "printf('%.6g', " + total + "(" + c.Name + ") + 0).ltrim('-')" }
		if c.isFloat() {
			choices = append(choices, rounded("sum"), rounded("avg"))
		} else if c.is("DECIMAL") || strings.Contains(c.Type, "INT") && !c.is("INTERVAL") {
			choices = append(choices, "sum("+c.Name+")", "sum("+c.Name+")", rounded("avg"))
		}
		return pick(g, choices...)
	})
}

// join also makes those whose keys must not be sent, or not alone.
func (g *Generator) join() string {
	i := g.random.IntN(len(g.columns))
	c := g.columns[i]
	side := pick(g,
		fmt.Sprintf("(SELECT k%d AS k FROM small)", i),
		fmt.Sprintf("(SELECT * FROM (VALUES (%s), (%s)) v(k))", g.value(c), g.value(c)),
		fmt.Sprintf("(SELECT k%d::%s AS k FROM read_csv(%s, all_varchar = true))", i, c.Type, g.path("*.csv")),
		fmt.Sprintf("(SELECT k%d AS k FROM %s)", i, g.path("*.parquet")))
	joined := func(join, equals string) string {
		return fmt.Sprintf("SELECT t.%s FROM %s t %s %s s ON t.%s %s s.k ORDER BY ALL", g.key, Table, join, side, c.Name, equals)
	}
	exists := fmt.Sprintf("EXISTS (FROM %s s WHERE s.k = t.%s)", side, c.Name)
	return pick(g, joined("JOIN", "="), joined("JOIN", "="), joined("SEMI JOIN", "="), joined("RIGHT JOIN", "="),
		g.keysWhere(c.Name+" IN "+side), g.keysWhere(exists),
		pick(g, joined("LEFT JOIN", "="), joined("FULL JOIN", "="), joined("ANTI JOIN", "="), joined("JOIN", "IS NOT DISTINCT FROM"),
			g.keysWhere(c.Name+" NOT IN "+side), g.keysWhere("NOT "+exists)))
}

// late has a condition whose constant the statement does not spell.
func (g *Generator) late() string {
	i := g.random.IntN(len(g.columns))
	c := g.columns[i]
	op := pick(g, " = ", " < ", " >= ")
	choices := []string{
		g.keysWhere(fmt.Sprintf("%s%s(SELECT max(k%d) FROM small)", c.Name, op, i)),
		g.keysWhere(fmt.Sprintf("list_contains([%s, %s], %s)", g.value(c), g.value(c), c.Name)),
		fmt.Sprintf("PREPARE shape AS %s; EXECUTE shape(%s)", g.keysWhere(c.Name+op+"$1"), g.value(c)),
	}
	if c.is("TIMESTAMP", "DATE") {
		return g.keysWhere(c.Name + pick(g, " < ", " >= ") + pick(g, "now()", "current_timestamp", "current_date") + " - INTERVAL 1 DAY")
	}
	return pick(g, choices...)
}

// Compare checks that a query gives the same rows from a source as from its copy. The source's runs last.
func Compare(t testing.TB, db *sqltest.DB, query, source, local string) {
	t.Helper()
	want := db.Rows(t, strings.ReplaceAll(query, Table, local))
	db.Want(t, strings.ReplaceAll(query, Table, source), want...)
}
