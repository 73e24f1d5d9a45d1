package intent

import (
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqllex"
)

// PlainlyReads returns the one table or function of a query that uses all of its rows, or all
// that have given values. The plan of such a query says nothing that DuckDB does not tell the scan.
func (s Statement) PlainlyReads() (name []string, called bool) {
	from := s.body.Index("from")
	if !s.Begins("select", "from") || from < 0 || s.body[:from].Mentions("(", "distinct") {
		return nil, false
	}
	parts, rest := s.body.From(from + 1).Name()
	if called = rest.At(0).Is("("); called {
		_, rest = rest.Group()
	}
	if len(rest) > 0 && (!rest[0].Is("where") || !each.Passes(rest[1:].Split("and"), namesValues)) {
		return nil, false
	}
	return each.Map(parts, sqllex.Token.Value), called
}

// namesValues reports whether a term is a column's = or IN with strings, whole numbers or parameters.
func namesValues(term sqllex.Tokens) bool {
	column, test := term.Name()
	return len(column) > 0 && test.At(0).Is("=", "in") && each.Passes(test[1:], func(t sqllex.Token) bool {
		return t.Kind == sqllex.String || t.Is("(", ",", ")", "?") || strings.Trim(t.Text, "$0123456789") == ""
	})
}
