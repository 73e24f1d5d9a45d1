package intent

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/internal/sqllex"
)

// TurnsOnTypes reports whether the types of a table's columns may decide the result, with no row
// to show that they are wrong. The statement may show them, or have a condition that DuckDB
// works out from them: of an integer, n * 2 = 9 is false, and round(n) = 5 and n = '4.5' are n = 5.
func (s Statement) TurnsOnTypes() bool {
	for i, t := range s.body {
		if t.Is("typeof", "pg_typeof", "get_type") || t.Is("limit") && s.body.At(i+1).Text == "0" {
			return true
		}
		// A subquery may have given an expression the name of a column.
		if t.Is("where", "having", "qualify", "on") && (s.hasSubquery() || !s.comparesColumns(s.body.From(i+1))) {
			return true
		}
	}
	return s.Describes() || s.QuotesFraction()
}

// QuotesFraction reports whether a string of the statement spells one.
func (s Statement) QuotesFraction() bool {
	return slices.ContainsFunc(s.body, func(t sqllex.Token) bool { return t.Kind == sqllex.String && IsFraction(t.Value()) })
}

// IsFraction reports whether DuckDB may round text to make an integer of it.
func IsFraction(text string) bool {
	x, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	return err == nil && (x != math.Trunc(x) || strings.Contains(text, "."))
}

// LooksUp reports whether the statement only gives those rows of one table that meet a
// condition, or its first rows, or its min or max.
func (s Statement) LooksUp() bool {
	narrows := s.body.Has("where") || s.body.Has("limit") || s.Mentions("min") || s.Mentions("max")
	return s.isFlatQuery() && narrows && !s.Mentions("join")
}

// Joins reports whether the statement only gives the rows of a join of tables.
func (s Statement) Joins() bool { return s.isFlatQuery() && s.Mentions("join") }

func (s Statement) isFlatQuery() bool { return s.body.At(0).Is("select", "from") && !s.hasSubquery() }

func (s Statement) hasSubquery() bool {
	first := slices.IndexFunc(s.body, func(t sqllex.Token) bool { return t.Is("from") })
	return s.body.From(first + 1).Mentions("from")
}

// comparesColumns reports whether each term of the condition that tokens start with tests a
// column as it is.
func (s Statement) comparesColumns(tokens sqllex.Tokens) bool {
	if end := tokens.Index(")", "select", "where", "group", "having", "qualify", "order", "limit"); end >= 0 {
		tokens = tokens[:end]
	}
	for terms := tokens.Split("and", "or"); len(terms) > 0; terms = terms[1:] {
		term := terms[0].Skip("not")
		if inside, rest := term.Group(); term.At(0).Is("(") && len(rest) == 0 && s.comparesColumns(inside) {
			continue
		}
		name, test := term.Name()
		if test.Has("between") && len(terms) > 1 { // whose AND starts no term
			test, terms = slices.Concat(test, terms[1]), terms[1:]
		}
		if len(name) == 0 || name[0].Is("true", "false", "null") || len(name) == 1 && s.mayBeAlias(name[0].Value()) {
			return false
		}
		if len(test) > 0 && !test[0].Is("=", "<", ">", "!", "in", "is", "not", "between", "like", "ilike") || computes(test) {
			return false
		}
	}
	return true
}

// computes reports whether what a column is compared with may be text that the statement does
// not spell out, or may fold another column away.
func computes(test sqllex.Tokens) bool {
	for i, t := range test {
		calls := t.IsName() && test.At(i+1).Is("(") && !t.Is("in", "between", "now", "today", "date_trunc")
		if calls || t.Is("|", "*", "/", "%", "varchar", "text", "string") {
			return true
		}
	}
	return false
}

// mayBeAlias reports whether the list after SELECT gives an expression that name.
func (s Statement) mayBeAlias(name string) bool {
	start := slices.IndexFunc(s.body, func(t sqllex.Token) bool { return t.Is("select") })
	if start < 0 {
		return false
	}
	list := s.body[start+1:]
	if end := list.Index("from", "where", ")"); end >= 0 {
		list = list[:end]
	}
	for i, t := range list {
		before := list.At(i - 1)
		follows := before.Is(")", "]") || before.Kind != sqllex.None && before.Kind != sqllex.Symbol && !before.Is("distinct")
		precedes := list.At(i+1).Is(":") && !list.At(i+2).Is(":")
		if t.IsName() && strings.EqualFold(t.Value(), name) && (follows || precedes) {
			return true
		}
	}
	return false
}
