// Package intent reads from a statement's text what DuckDB tells no function: whether the
// rows are stored, which options a COPY has, and which files it reads itself. It also edits
// that text, and takes the edits out of DuckDB's errors again.
package intent

import (
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqllex"
)

// A Statement is one statement of DuckDB's SQL. The zero Statement does nothing of note.
type Statement struct {
	Text string
	Code sqllex.Tokens
	// Prepares is the name that PREPARE gives, and Executes the one that EXECUTE uses, in
	// lower case.
	Prepares, Executes string
	// body lacks a leading EXPLAIN or PREPARE.
	body sqllex.Tokens
	// before is the statement that edits have made this one of.
	before *Statement
	edits  []Edit
}

// Split returns the statements of a text. One that has no more than one is left whole, so
// that places in errors stay true.
func Split(text string) []Statement {
	parts := slices.DeleteFunc(sqllex.DuckDB.Code(text).Split(";"), func(part sqllex.Tokens) bool { return len(part) == 0 })
	if len(parts) < 2 {
		return []Statement{read(text, append(parts, nil)[0])}
	}
	return each.Map(parts, func(part sqllex.Tokens) Statement { return Parse(part.In(text)) })
}

// Parse returns the first statement of a text.
func Parse(text string) Statement { return Split(text)[0] }

func read(text string, tokens sqllex.Tokens) Statement {
	s := Statement{Text: text, Code: tokens, body: tokens.Skip("explain", "analyze", "analyse")}
	if tokens.At(0).Is("explain") && s.body.At(0).Is("(") && s.body.At(1).Is("analyze", "analyse", "format") {
		_, s.body = s.body.Group()
	}
	switch name := strings.ToLower(s.body.At(1).Value()); {
	case s.body.At(0).Is("prepare"):
		s.Prepares, s.body = name, s.body.From(s.body.Index("as")+1)
	case s.body.At(0).Is("execute"):
		s.Executes = name
	}
	return s
}

// Begins reports whether the statement's first word is one of keywords.
func (s Statement) Begins(keywords ...string) bool { return s.Code.At(0).Is(keywords...) }

// Mentions reports whether one of keywords stands anywhere in the statement.
func (s Statement) Mentions(keywords ...string) bool { return s.body.Mentions(keywords...) }

// Repeats reports whether DuckDB runs a part of the statement more than once: the second half
// of a recursive CTE, or a subquery in nullif, which is a macro that uses its argument twice.
func (s Statement) Repeats() bool {
	for i, t := range s.body {
		if t.Is("nullif") {
			if args, _ := s.body.From(i + 1).Group(); args.Mentions("from") {
				return true
			}
		}
	}
	return s.Mentions("with") && s.Mentions("recursive")
}

// Pivots reports whether DuckDB may run a query of its own first, to find a PIVOT's columns.
func (s Statement) Pivots() bool {
	return s.Mentions("pivot", "pivot_wider") && (s.Mentions("on") || !s.Mentions("for"))
}

// Stores reports whether the rows go into a table or a file.
func (s Statement) Stores() bool {
	kind, _, _ := s.Creates()
	return kind == "table" || s.body.At(0).Is("copy", "update") || s.Mentions("insert", "merge") && s.Mentions("into")
}

// Creates returns what a CREATE makes, such as "view", and the parts of its name.
func (s Statement) Creates() (kind string, name []string, temporary bool) {
	if !s.body.At(0).Is("create") {
		return "", nil, false
	}
	rest := s.body.From(1).Skip("or", "replace", "local", "global")
	temporary = rest.At(0).Is("temp", "temporary")
	rest = rest.Skip("temp", "temporary", "recursive", "secure")
	parts, _ := rest.From(1).Skip("if", "not", "exists").Name()
	return strings.ToLower(rest.At(0).Text), each.Map(parts, sqllex.Token.Value), temporary
}

// Defines reports whether the catalog keeps the statement's text, to run it later.
func (s Statement) Defines() bool {
	kind, _, _ := s.Creates()
	return kind == "view" || kind == "macro" || kind == "function" || kind == "trigger"
}

// CopiesDatabase returns the catalogs of COPY FROM DATABASE.
func (s Statement) CopiesDatabase() (from, to string, ok bool) {
	return s.body.At(3).Value(), s.body.At(5).Value(), s.body.At(0).Is("copy") && s.body.At(1).Is("from")
}

// Runs reports whether the statement is a query that runs once, now, and may have parameters.
func (s Statement) Runs() bool {
	return len(s.body) == len(s.Code) && (s.Stores() || s.Begins("select", "from", "with")) && !s.Mentions("describe", "summarize", "show")
}
