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

// Literal returns the path, if it is written out. A function takes "name" for 'name'.
func (p Path) Literal() (string, bool) {
	return p.tokens.At(0).Value(), len(p.tokens) == 1 && (p.tokens[0].Kind == sqllex.String || p.tokens[0].Kind == sqllex.QuotedName)
}

// Constant reports whether the expression has only constants, casts and calls, such as getenv('F').
func (p Path) Constant() bool {
	for i, t := range p.tokens {
		isColumn := t.IsName() && !t.Is("as") && !p.tokens.At(i+1).Is("(") && !p.tokens.At(i-1).Is(":", "as")
		if isColumn || t.Is("select", "nextval", "?") || t.Kind == sqllex.Symbol && t.Text[0] == '$' {
			return false
		}
	}
	return true
}

// InExpression reports whether the path lies in a subquery that gives a value, which a
// macro such as nullif may use twice.
func (s Statement) InExpression(p Path) bool {
	var open []bool
	for i, t := range s.body {
		switch {
		case t.At == p.tokens[0].At:
			return slices.Contains(open[:max(len(open)-1, 0)], true) // the last is the reader's own
		case t.Is("("):
			open = append(open, i > 0 && !s.body.At(i-1).Is("from", "join", "as", "materialized", "copy", "union", "all", "("))
		case t.Is(")"):
			open = open[:max(len(open)-1, 0)]
		}
	}
	return false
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
// each reader, each string that another table function or a macro is given, and each path after FROM.
func (s Statement) Inputs() (paths []Path) {
	for i := 0; i < len(s.body); i++ {
		t, before := s.body[i], s.body.At(i-1)
		name, asTable := strings.ToLower(t.Value()), before.Is("from", "join", "call")
		switch {
		case t.IsName() && s.body.At(i+1).Is("(") && isReader(name):
			args, _ := s.body.From(i + 1).Group()
			if first := args.Split(",")[0]; len(first) > 0 {
				paths, i = append(paths, s.path(first, name)), i+len(first)+1
			}
		case t.IsName() && s.body.At(i+1).Is("(") && asTable:
			args, _ := s.body.From(i + 1).Group()
			for _, arg := range args.Split(",") {
				if _, value := named(arg); len(value) == 1 && value[0].Kind == sqllex.String {
					paths = append(paths, s.path(value, name))
				}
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
