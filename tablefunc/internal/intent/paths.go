package intent

import (
	"cmp"
	"database/sql/driver"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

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
	items := sync.OnceValue(s.Items)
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
		case (t.Kind == sqllex.String || t.Kind == sqllex.QuotedName && strings.Contains(name, "/")) && path.Ext(name) != "" && s.isTable(i, items):
			paths = append(paths, s.path(s.body[i:i+1], ""))
		}
	}
	return paths
}

// isTable reports whether the token at a place stands where a table does.
func (s Statement) isTable(at int, items func() []Item) bool {
	before := s.body.At(at - 1)
	switch {
	case before.Is("from"):
		return !s.body.At(at-2).Is("distinct") && !s.caller(at).Is("trim", "substring", "overlay", "extract")
	case before.Is("join", "describe", "summarize", "pivot", "unpivot"):
		return true
	}
	return (before.Is(",", ":", "(", "copy") || before.Is("using") && s.Mentions("delete", "merge")) &&
		slices.ContainsFunc(items(), func(item Item) bool { return item.tokens[0].At == s.body[at].At })
}

// caller returns the token before the bracket within which a place lies.
func (s Statement) caller(at int) sqllex.Token {
	for depth := 0; at >= 0 && depth >= 0; at-- {
		if s.body[at].Is(")") {
			depth++
		} else if s.body[at].Is("(") {
			depth--
		}
	}
	return s.body.At(at)
}

func isReader(name string) bool {
	return strings.HasPrefix(name, "read_") || strings.HasPrefix(name, "parquet_") || name == "sniff_csv"
}

// ItemOf returns the item of a FROM clause that is a path, or the call of which that is the first argument.
func (s Statement) ItemOf(p Path) (_ Item, ok bool) {
	for _, item := range s.Items() {
		if first := p.tokens[0].At; item.tokens[0].At == first || len(item.Args) > 1 && item.Args[1].At == first {
			return item, true
		}
	}
	return Item{}, false
}

// Options returns the values of the named arguments that follow a reader's path, or of the
// options of its COPY, by their names in lower case.
func (s Statement) Options(p Path) map[string]sqllex.Tokens {
	last := p.tokens[len(p.tokens)-1].At
	rest := s.body.From(slices.IndexFunc(s.body, func(t sqllex.Token) bool { return t.At == last }) + 1)
	options := map[string]sqllex.Tokens{}
	switch p.Reader {
	case "":
		return nil
	case "copy":
		rest, _ = rest.Skip("with").Group()
	default:
		rest = rest[:max(0, rest.Index(")"))]
	}
	for _, option := range rest.Split(",") {
		options[strings.ToLower(option.At(0).Value())] = option.From(1).Skip(":", "=", ">")
	}
	return options
}

// Around returns the SQL of an item of s, with other SQL in the place of its path.
func (s Statement) Around(item Item, p Path, sql string) string {
	whole, part := Edit{Of: item.tokens}, Edit{Of: p.tokens}
	return s.Text[whole.start():part.start()] + sql + s.Text[part.end():whole.end()]
}

// Naming returns the selected expression that holds a path and gives its text to a column as
// a name, or nil. It is not sure if it cannot tell whether the expression ends in an alias.
func (s Statement) Naming(p Path) (expression sqllex.Tokens, sure bool) {
	return s.NamingOf(p.tokens[0])
}

// NamingOf is Naming for any token.
func (s Statement) NamingOf(held sqllex.Token) (expression sqllex.Tokens, sure bool) {
	const outside = -1
	starts := []int{outside} // of the selected expression, at each depth of brackets
	for i := 0; i < len(s.body) && s.body[i].At < held.At; i++ {
		switch t, start := s.body[i], &starts[len(starts)-1]; {
		case t.Is("(", "[", "{"):
			starts = append(starts, outside)
		case t.Is(")", "]", "}"):
			starts = starts[:max(len(starts)-1, 1)]
		case t.Is("select", "returning"), *start != outside && t.Is(","), *start == i && t.Is("distinct", "all"):
			*start = i + 1
		case t.Is(afterSelect...) && !s.body.At(i-1).Is("distinct", "."):
			*start = outside
		}
	}
	outermost := slices.IndexFunc(starts, func(start int) bool { return start != outside })
	if outermost < 0 {
		return nil, true
	}
	if expression = s.body[starts[outermost]:]; expression.At(0).Is("on") { // of DISTINCT ON (...)
		if _, expression = expression.From(1).Group(); held.At < expression.At(0).At || len(expression) == 0 {
			return nil, true
		}
	}
	if end := expression.Index(append([]string{",", ")"}, afterSelect...)...); end >= 0 {
		expression = expression[:end]
	}
	if end := expression.Index("with"); end > 0 && expression.From(end+1).Skip("no").At(0).Is("data") { // of CREATE TABLE
		expression = expression[:end]
	}
	switch last, before := expression.At(len(expression)-1), expression.At(len(expression)-2); {
	case expression.Has("as"), expression.At(1).Is(":") && !expression.At(2).Is(":"), expression.At(0).Is("*") || expression.At(2).Is("*") && expression.At(1).Is("."):
		return nil, true
	case !last.IsName() || last.Is("end", "null") || before.Is(":", ".", "+", "-", "*", "/"):
		return expression, true
	default:
		return nil, before.Is(")", "end") && !last.Is("distinct", "isnull", "notnull") && !expression.Has("interval")
	}
}

// afterSelect are the words that end a SELECT list.
var afterSelect = strings.Fields("from where group having window qualify order limit offset fetch union except intersect on returning")
