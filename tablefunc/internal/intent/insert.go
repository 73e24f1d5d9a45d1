package intent

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqllex"
	"github.com/gadwall-db/gadwall/internal/sqltext"
)

// Rows are those that an INSERT or a CREATE TABLE AS gives its table.
type Rows struct {
	// Columns is the list that follows the table's name, or nil.
	Columns []string
	ByName  bool
	// Values has the rows of a VALUES list that is the whole query.
	Values [][]*Cell
	// Conflict is nil without ON CONFLICT.
	Conflict *Conflict

	write  *Write
	query  sqllex.Tokens
	noData bool
}

// A Conflict is an ON CONFLICT that does nothing, or only sets columns to the new row's values.
type Conflict struct{ Key, Sets []string }

// The parts of a statement that only the server could run.
var (
	ErrReturning = errors.New("RETURNING is not supported")
	ErrConflict  = errors.New("ON CONFLICT can only DO NOTHING, or name a key and set each other column that is given to excluded.column, as INSERT OR REPLACE does")
	ErrNoColumn  = errors.New("a row needs a value that is not DEFAULT")
)

// Inserted reads an INSERT that DuckDB has parsed.
func (w *Write) Inserted() (_ *Rows, err error) {
	r, rest := &Rows{write: w}, w.rest
	if rest.At(0).Is("as") {
		rest = rest.From(2)
	}
	if r.Columns, rest = cutNames(rest); rest.At(0).Is("by") {
		r.ByName, rest = rest.At(1).Is("name"), rest.From(2)
	}
	if r.Columns == nil {
		r.Columns, rest = cutNames(rest)
	}
	switch {
	case rest.Has("returning"):
		return nil, ErrReturning
	case len(rest) == 0 || rest[0].Is("default"):
		return nil, ErrNoColumn
	}
	r.query = rest
	for tail := rest; tail.Has("on"); {
		if tail = tail[tail.Index("on")+1:]; tail.At(0).Is("conflict") && tail.At(1).Is("(", "do", "on") {
			r.query = rest[:len(rest)-len(tail)-1]
			r.Conflict, err = conflictOf(tail[1:])
			break
		}
	}
	r.Values = w.of.values(r.query)
	return r, err
}

func conflictOf(clause sqllex.Tokens) (*Conflict, error) {
	key, action := cutNames(clause)
	c := &Conflict{Key: key}
	if len(action) == 2 && action[1].Is("nothing") {
		return c, nil
	}
	if key == nil || !action.At(0).Is("do") {
		return nil, ErrConflict
	}
	for _, set := range action.From(3).Split(",") {
		if len(set) != 5 || !set[1].Is("=") || !strings.EqualFold(set[2].Value(), "excluded") || !set[3].Is(".") || !strings.EqualFold(set[0].Value(), set[4].Value()) {
			return nil, ErrConflict
		}
		c.Sets = append(c.Sets, set[0].Value())
	}
	return c, nil
}

// A Cell is one value of a VALUES list.
type Cell struct {
	// SQL is the expression. What it is changed to goes into the COPY, where "" leaves the cell out.
	SQL    string
	tokens sqllex.Tokens
}

// Literal returns the cell's token, if it is no more than one with brackets or a sign.
func (c *Cell) Literal() (t sqllex.Token, negative bool) {
	tokens := unwrap(c.tokens)
	if len(tokens) == 1 {
		return tokens[0], false
	}
	const longest = 6 // as in -.5e-3
	if len(tokens) <= longest {
		if found := number.FindStringSubmatch(each.Join(tokens, "", func(t sqllex.Token) string { return t.Text })); found != nil {
			return sqllex.Token{Kind: sqllex.Number, Text: found[2]}, found[1] == "-"
		}
	}
	return t, false
}

// number is one as DuckDB reads it. To the lexer its parts are several tokens.
var number = regexp.MustCompile(`^([-+]?)((?:\d[\d_]*\.?[\d_]*|\.\d[\d_]*)(?:[eE][-+]?\d+)?)$`)

func unwrap(tokens sqllex.Tokens) sqllex.Tokens {
	for tokens.At(0).Is("(") {
		inside, rest := tokens.Group()
		if len(rest) > 0 {
			break
		}
		tokens = inside
	}
	return tokens
}

func (s Statement) values(query sqllex.Tokens) (rows [][]*Cell) {
	if query = unwrap(query); !query.At(0).Is("values") {
		return nil
	}
	for _, row := range items(query[1:].Split("order", "limit", "offset")[0]) {
		cells, rest := row.Group()
		if len(rest) > 0 || !row[0].Is("(") {
			return nil
		}
		rows = append(rows, each.Map(items(cells), func(cell sqllex.Tokens) *Cell { return &Cell{cell.In(s.Text), cell} }))
	}
	return rows
}

// items splits a list, which may end with a comma.
func items(list sqllex.Tokens) []sqllex.Tokens {
	return slices.DeleteFunc(list.Split(","), func(item sqllex.Tokens) bool { return len(item) == 0 })
}

// Selecting returns a query of some of the cells, under the statement's WITH.
func (r *Rows) Selecting(cells []*Cell) string {
	return r.write.with.In(r.write.of.Text) + "\nSELECT " + each.Join(cells, ", ", func(c *Cell) string { return "(" + c.SQL + ") AS c" })
}

// Copy returns the statement as a COPY of its rows, which end with target: TO and what follows.
// The first columns take the names, if there are any.
func (r *Rows) Copy(names []string, target string) Statement {
	var edits []Edit
	for _, row := range r.Values {
		edits = append(edits, r.write.of.rowEdits(row)...)
	}
	before, after := "", ""
	if names != nil || r.noData || len(r.write.with) > 0 && r.query[0].Is("with") {
		before, after = "FROM (", ") AS "+RowsAlias
	}
	if names != nil {
		after += "(" + each.Join(names, ", ", sqltext.Name) + ")"
	}
	if r.noData {
		after += " LIMIT 0"
	}
	return r.write.copying(r.query, before, after+") "+target, edits...)
}

// RowsAlias is what DuckDB calls the query whose columns Copy has named.
const RowsAlias = "gadwall_rows"

func (s Statement) rowEdits(row []*Cell) (edits []Edit) {
	if slices.ContainsFunc(row, func(c *Cell) bool { return c.SQL == "" }) {
		last := row[len(row)-1].tokens
		kept := each.Where(row, func(c *Cell) bool { return c.SQL != "" })
		return []Edit{{sqllex.Tokens{row[0].tokens[0], last[len(last)-1]}, each.Join(kept, ", ", func(c *Cell) string { return c.SQL })}}
	}
	for _, c := range row {
		if c.SQL != c.tokens.In(s.Text) {
			edits = append(edits, Edit{c.tokens, c.SQL})
		}
	}
	return edits
}
