// Package intent reads from a statement's text what DuckDB tells no function: whether the
// rows are stored, which options a COPY has, and which files it reads itself.
package intent

import (
	"cmp"
	"database/sql/driver"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/internal/sqllex"
)

// A Statement is one statement of DuckDB's SQL. The zero Statement does nothing of note.
type Statement struct {
	Text string
	// Prepares is the name that PREPARE gives, and Executes the one that EXECUTE uses, in
	// lower case.
	Prepares, Executes string
	// body lacks a leading EXPLAIN or PREPARE.
	body    sqllex.Tokens
	wrapped bool
}

// Split returns the statements of a text. One that has no more than one is left whole, so
// that places in errors stay true.
func Split(text string) (statements []Statement) {
	parts := slices.DeleteFunc(sqllex.DuckDB.Code(text).Split(";"), func(part sqllex.Tokens) bool { return len(part) == 0 })
	if len(parts) < 2 {
		return []Statement{read(text, append(parts, nil)[0])}
	}
	for _, part := range parts {
		statements = append(statements, read(part.In(text), sqllex.DuckDB.Code(part.In(text))))
	}
	return statements
}

func read(text string, tokens sqllex.Tokens) Statement {
	s := Statement{Text: text, body: tokens.Skip("explain", "analyze", "analyse")}
	if tokens.At(0).Is("explain") && s.body.At(0).Is("(") && s.body.At(1).Is("analyze", "analyse", "format") {
		_, s.body = s.body.Group()
	}
	switch name := strings.ToLower(s.body.At(1).Value()); {
	case s.body.At(0).Is("prepare"):
		s.Prepares, s.body = name, s.body.From(s.body.Index("as")+1)
	case s.body.At(0).Is("execute"):
		s.Executes = name
	}
	s.wrapped = len(s.body) < len(tokens)
	return s
}

// Begins reports whether the statement's first word is one of keywords.
func (s Statement) Begins(keywords ...string) bool { return !s.wrapped && s.body.At(0).Is(keywords...) }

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
	for _, part := range parts {
		name = append(name, part.Value())
	}
	return strings.ToLower(rest.At(0).Text), name, temporary
}

// CopiesDatabase returns the catalogs of COPY FROM DATABASE.
func (s Statement) CopiesDatabase() (from, to string, ok bool) {
	return s.body.At(3).Value(), s.body.At(5).Value(), s.body.At(0).Is("copy") && s.body.At(1).Is("from")
}

// A Path is an expression that names files.
type Path struct {
	tokens sqllex.Tokens
	// SQL is the expression.
	SQL string
	// Reader is the function that is given it, in lower case, or "" for FROM 'path'.
	Reader string
}

func (s Statement) path(tokens sqllex.Tokens, reader string) Path {
	return Path{tokens, tokens.In(s.Text), reader}
}

// Literal returns the path, if it is written out.
func (p Path) Literal() (string, bool) {
	return p.tokens.At(0).Value(), len(p.tokens) == 1 && p.tokens[0].Kind == sqllex.String
}

// Constant reports whether the expression has only strings and calls, such as getenv('F').
func (p Path) Constant() bool {
	for i, t := range p.tokens {
		if t.Kind != sqllex.String && !t.Is("(", ")", "[", "]", ",", "|") && (t.Kind != sqllex.Word || !p.tokens.At(i+1).Is("(") || t.Is("select", "nextval")) {
			return false
		}
	}
	return true
}

// With returns the statement with other SQL in the place of paths, which are in order.
func (s Statement) With(paths []Path, sql []string) Statement {
	var text strings.Builder
	end := 0
	for i, p := range paths {
		text.WriteString(s.Text[end:p.tokens[0].At] + sql[i])
		end = p.tokens[len(p.tokens)-1].End()
	}
	return Split(text.String() + s.Text[end:])[0]
}

// Argument returns which of args the path is, or -1 if it is not just a parameter.
func (s Statement) Argument(p Path, args []driver.NamedValue) int {
	name, named := strings.CutPrefix(p.SQL, "$")
	if p.SQL == "?" {
		before := slices.DeleteFunc(slices.Clone(s.body), func(t sqllex.Token) bool { return !t.Is("?") || t.At > p.tokens[0].At })
		name, named = strconv.Itoa(len(before)), true
	}
	return slices.IndexFunc(args, func(arg driver.NamedValue) bool { return named && name == cmp.Or(arg.Name, strconv.Itoa(arg.Ordinal)) })
}

// Inputs returns what may name the files that the statement reads: the first argument of
// each table function, and each path after FROM.
func (s Statement) Inputs() (paths []Path) {
	for i := 0; i < len(s.body); i++ {
		t, before := s.body[i], s.body.At(i-1)
		name, asTable := strings.ToLower(t.Value()), before.Is("from", "join", "call")
		switch {
		case t.IsName() && s.body.At(i+1).Is("(") && (asTable || isReader(name)):
			args, _ := s.body.From(i + 1).Group()
			if first := args.Split(",")[0]; len(first) > 0 && (isReader(name) || len(first) == 1 && first[0].Kind == sqllex.String) {
				paths, i = append(paths, s.path(first, name)), i+len(first)+1
			}
		case asTable && s.body.At(0).Is("copy") && i == s.body.Index("from")+1 && i > 2:
			paths = append(paths, s.path(operand(s.body.From(i)), "copy"))
		case asTable && t.Kind == sqllex.String && path.Ext(name) != "" && !s.body.At(i-2).Is("distinct"):
			paths = append(paths, s.path(s.body[i:i+1], ""))
		}
	}
	return paths
}

func isReader(name string) bool {
	return strings.HasPrefix(name, "read_") || strings.HasPrefix(name, "parquet_") || name == "sniff_csv"
}

// Runs reports whether the statement is a query that runs once, now, and may have parameters.
func (s Statement) Runs() bool {
	return !s.wrapped && (s.Stores() || s.body.At(0).Is("select", "from", "with")) && !s.Mentions("describe", "summarize", "show")
}
