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
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqllex"
	"github.com/gadwall-db/gadwall/internal/sqltext"
)

const maxDepth = 1000

type (
	token  = sqllex.Token
	tokens = sqllex.Tokens
)

// group is the Kind of a token that stands for a pair of brackets and all that is within them.
const group sqllex.Kind = -1

// A Statement is one SQL statement.
type Statement struct {
	// Text lacks the final semicolon. It may end in a comment that runs to the line's end.
	Text   string
	flavor *dialect.Dialect
	tokens tokens
	// groups has the tokens within each group, by its offset.
	groups map[int]tokens
}

// Parse reads one statement.
func Parse(text string, d *dialect.Dialect) (*Statement, error) {
	if strings.Contains(text, "\x00") {
		return nil, errors.New("the query holds a NUL character")
	}
	s := &Statement{Text: text, flavor: d, groups: map[int]tokens{}}
	open := []tokens{nil} // the statement, and each group that is not yet closed
	closeGroup := func(end int) {
		outer := open[len(open)-2]
		t := &outer[len(outer)-1]
		t.Kind, t.Text = group, text[t.At:end]
		s.groups[t.At], open = open[len(open)-1], open[:len(open)-1]
	}
	for t := range d.Syntax.All(text) {
		switch current := &open[len(open)-1]; {
		case t.Kind == sqllex.Space, t.Kind == sqllex.Comment:
		case t.Is(";") && len(open) == 1 && (len(s.Text) < len(text) || !inBody(*current, d.Grammar)):
			s.Text = s.Text[:min(t.At, len(s.Text))]
		case len(s.Text) < len(text):
			return nil, errors.New("the query holds more than one statement")
		case t.Is("(", "[", "{"):
			if len(open) > maxDepth {
				return nil, fmt.Errorf("the query nests more than %d deep", maxDepth)
			}
			*current = append(*current, t)
			open = append(open, nil)
		case t.Is(")", "]", "}"):
			if len(open) == 1 {
				return nil, fmt.Errorf("the query has a %s that closes nothing", t.Text)
			}
			closeGroup(t.End())
		default:
			if t.Kind == sqllex.Word {
				if t.Text = d.Fold(t.Text); current.At(len(*current) - 1).Is(".") { // where it is never a keyword
					t.Kind, t.Text = sqllex.QuotedName, sqltext.Name(t.Text)
				}
			}
			*current = append(*current, t)
		}
	}
	for len(open) > 1 {
		closeGroup(len(text))
	}
	if s.tokens = open[0]; len(s.tokens) == 0 {
		return nil, errors.New("the query is empty")
	}
	return s, nil
}

// inside returns the tokens within t, if it is a group.
func (s *Statement) inside(t token) tokens {
	if t.Kind != group {
		return nil
	}
	return s.groups[t.At]
}

// inBody reports whether a semicolon after ts is within the BEGIN and END of a trigger or a
// routine. A server's blocks nest, and it refuses a second statement itself.
func inBody(ts tokens, g dialect.Grammar) bool {
	if g.FlatBodies && ts.At(len(ts)-1).Is("end") && ts.At(len(ts)-2).Is(";") {
		return false
	}
	switch {
	case ts.At(0).Is("begin"):
		return ts.At(1).Is("not") && ts.At(2).Is("atomic")
	case ts.At(0).Is("create"), ts.At(0).Is("alter") && g.BareBodies:
		// What is created is named within a few words, even after a DEFINER.
		return ts[:min(len(ts), 16)].Has("trigger", "function", "procedure", "event") && (ts.Has("begin") || g.BareBodies && ts.Has("if", "case", "loop", "while", "repeat"))
	}
	return false
}

// Begins reports whether the statement's first word is one of keywords.
func (s *Statement) Begins(keywords ...string) bool { return s.tokens[0].Is(keywords...) }

// Mentions reports whether one of keywords stands outside all brackets.
func (s *Statement) Mentions(keywords ...string) bool { return s.tokens.Has(keywords...) }

// IsQuery reports whether the statement could stand in brackets as a subquery.
func (s *Statement) IsQuery() bool {
	return (s.tokens[0].Kind == group || s.Begins("select", "with", "values", "table", "from")) && !s.Writes()
}

// Writes reports whether the statement, or one of its CTEs, changes rows.
func (s *Statement) Writes() bool {
	ctes, rest := s.splitWith(s.tokens)
	writes := func(ts tokens) bool { return ts.At(0).Is("insert", "update", "delete", "merge", "replace") }
	return writes(rest) || slices.ContainsFunc(ctes, func(c cte) bool { return writes(s.inside(c.body)) })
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
		if t.Kind == sqllex.Number { // as in 2024.sales
			t.Kind = sqllex.Word
			if digits, dotted := strings.CutSuffix(t.Text, "."); dotted {
				ts, t = append(ts, token{Kind: t.Kind, Text: digits}), token{Kind: sqllex.Symbol, Text: "."}
			}
		}
		ts = append(ts, t)
	}
	if name, rest := cutName(ts); len(name) > 0 && len(rest) == 0 {
		return name
	}
	return Name{text}
}

func cutName(ts tokens) (name Name, rest tokens) {
	parts, rest := ts.Name()
	return each.Map(parts, token.Value), rest
}
