// Package outline reads the outline of another database's SQL: where a statement
// ends, which tables it reads, and which of its columns cannot be NULL.
//
// It follows brackets and clause keywords and skips all else, so it takes the syntax
// of any product. The database judges whether the statement is valid.
package outline

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/sqllex"
)

const maxDepth = 1000

type kind int

const (
	nothing kind = iota // lies beyond the last token
	word
	member // a word after a dot, which is never a keyword
	quotedName
	literal
	symbol
	group
)

var kinds = [...]kind{sqllex.Word: word, sqllex.Number: word, sqllex.QuotedName: quotedName, sqllex.String: literal, sqllex.Symbol: symbol}

type token struct {
	kind   kind
	text   string // of a name, as the database takes it; of a group, its opening bracket
	inside tokens
	// opens is the token's offset, and closes that of a group's last bracket, or 0 if it has none.
	opens, closes int
}

func (t token) is(keywords ...string) bool {
	return (t.kind == word || t.kind == symbol) &&
		slices.ContainsFunc(keywords, func(k string) bool { return strings.EqualFold(k, t.text) })
}

func (t token) isName() bool { return t.kind == word || t.kind == member || t.kind == quotedName }

type tokens []token

func (ts tokens) at(i int) token {
	if i < 0 || i >= len(ts) {
		return token{}
	}
	return ts[i]
}

func (ts tokens) from(i int) tokens { return ts[min(i, len(ts)):] }

func (ts tokens) index(keywords ...string) int {
	return slices.IndexFunc(ts, func(t token) bool { return t.is(keywords...) })
}

func (ts tokens) has(keywords ...string) bool { return ts.index(keywords...) >= 0 }

func (ts tokens) split(keywords ...string) (parts []tokens) {
	for i := ts.index(keywords...); i >= 0; i = ts.index(keywords...) {
		parts, ts = append(parts, ts[:i]), ts[i+1:]
	}
	return append(parts, ts)
}

// skip returns ts without any of the keywords at its start.
func (ts tokens) skip(keywords ...string) tokens {
	for ts.at(0).is(keywords...) {
		ts = ts[1:]
	}
	return ts
}

// A Statement is one SQL statement.
type Statement struct {
	// Text lacks the final semicolon. It may end in a comment that runs to the line's end.
	Text   string
	flavor *dialect.Dialect
	tokens tokens
}

// Parse reads one statement.
func Parse(text string, d *dialect.Dialect) (*Statement, error) {
	if strings.Contains(text, "\x00") {
		return nil, errors.New("the query holds a NUL character")
	}
	s := &Statement{Text: text, flavor: d}
	open := []tokens{nil} // the statement, and each group that is not yet closed
	closeGroup := func(at int) {
		inside, outer := open[len(open)-1], open[len(open)-2]
		outer[len(outer)-1].inside, outer[len(outer)-1].closes, open = inside, at, open[:len(open)-1]
	}
	for lexed := range d.Syntax.All(text) {
		at, current := lexed.At, &open[len(open)-1]
		switch t := (token{kind: kinds[lexed.Kind], text: lexed.Value(), opens: at}); {
		case t.kind == nothing: // space or a comment
		case t.is(";") && len(open) == 1 && (len(s.Text) < len(text) || !inBody(*current, d.Grammar)):
			s.Text = s.Text[:min(at, len(s.Text))]
		case len(s.Text) < len(text):
			return nil, errors.New("the query holds more than one statement")
		case t.is("(", "[", "{"):
			if len(open) > maxDepth {
				return nil, fmt.Errorf("the query nests more than %d deep", maxDepth)
			}
			*current = append(*current, token{kind: group, text: t.text, opens: at})
			open = append(open, nil)
		case t.is(")", "]", "}"):
			if len(open) == 1 {
				return nil, fmt.Errorf("the query has a %s that closes nothing", t.text)
			}
			closeGroup(at)
		default:
			if t.kind == word {
				t.text = d.Fold(t.text)
			}
			if t.kind == word && current.at(len(*current)-1).is(".") {
				t.kind = member
			}
			*current = append(*current, t)
		}
	}
	for len(open) > 1 {
		closeGroup(0)
	}
	if s.tokens = open[0]; len(s.tokens) == 0 {
		return nil, errors.New("the query is empty")
	}
	return s, nil
}

// inBody reports whether a semicolon after ts is within the BEGIN and END of a trigger or a
// routine. A server's blocks nest, and it refuses a second statement itself.
func inBody(ts tokens, g dialect.Grammar) bool {
	if g.FlatBodies && ts.at(len(ts)-1).is("end") && ts.at(len(ts)-2).is(";") {
		return false
	}
	switch {
	case ts.at(0).is("begin"):
		return ts.at(1).is("not") && ts.at(2).is("atomic")
	case ts.at(0).is("create"), ts.at(0).is("alter") && g.BareBodies:
		// What is created is named within a few words, even after a DEFINER.
		return ts[:min(len(ts), 16)].has("trigger", "function", "procedure", "event") && (ts.has("begin") || g.BareBodies && ts.has("if", "case", "loop", "while", "repeat"))
	}
	return false
}

// Begins reports whether the statement's first word is one of keywords.
func (s *Statement) Begins(keywords ...string) bool { return s.tokens[0].is(keywords...) }

// Mentions reports whether one of keywords stands outside all brackets.
func (s *Statement) Mentions(keywords ...string) bool { return s.tokens.has(keywords...) }

// IsQuery reports whether the statement could stand in brackets as a subquery.
func (s *Statement) IsQuery() bool {
	return (s.tokens[0].kind == group || s.Begins("select", "with", "values", "table", "from")) && !s.Writes()
}

// Writes reports whether the statement, or one of its CTEs, changes rows.
func (s *Statement) Writes() bool {
	ctes, rest := splitWith(s.tokens)
	writes := func(ts tokens) bool { return ts.at(0).is("insert", "update", "delete", "merge", "replace") }
	return writes(rest) || slices.ContainsFunc(ctes, func(c cte) bool { return writes(c.body.inside) })
}

// HasEffects reports whether the statement is of a kind that changes something. A query that
// calls a function with effects cannot be told from any other.
func (s *Statement) HasEffects() bool {
	switch {
	case s.Begins("explain"):
		return s.Mentions("insert", "update", "delete", "merge") && !s.flavor.ExplainNeverRuns
	case s.Begins("pragma"):
		return s.Mentions("=")
	case s.IsQuery():
		return s.Mentions("into")
	}
	return !s.Begins("show", "describe", "desc", "summarize", "pivot", "unpivot")
}

// A Name is the name of a table, perhaps after that of its schema.
type Name = []string

// ParseName reads a name such as sales."Order Lines". Text that is no such name is
// taken whole, as the name of a table.
func ParseName(text string) Name {
	var ts tokens
	for t := range dialect.Standard.Syntax.All(text) {
		if digits, dotted := strings.CutSuffix(t.Text, "."); dotted && t.Kind == sqllex.Number { // as in 2024.sales
			ts = append(ts, token{kind: word, text: digits}, token{kind: symbol, text: "."})
		} else {
			ts = append(ts, token{kind: kinds[t.Kind], text: t.Value()})
		}
	}
	if name, rest := ts.name(); len(name) > 0 && len(rest) == 0 {
		return name
	}
	return Name{text}
}

// name cuts identifiers and the dots between them from the start of ts.
func (ts tokens) name() (name Name, rest tokens) {
	for ts.at(0).isName() {
		name = append(name, ts[0].text)
		if ts = ts[1:]; !ts.at(0).is(".") || !ts.at(1).isName() {
			break
		}
		ts = ts[1:]
	}
	return name, ts
}
