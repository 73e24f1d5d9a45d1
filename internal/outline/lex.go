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
)

// A Flavor is a product's way of writing SQL.
type Flavor int

// The flavors.
const (
	Standard Flavor = iota
	Postgres
	MySQL
	SQLite
	DuckDB
	// MySQLVerbatim is MySQL with NO_BACKSLASH_ESCAPES.
	MySQLVerbatim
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

type token struct {
	kind   kind
	text   string // of a group, its opening bracket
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
	flavor Flavor
	tokens tokens
}

// Parse reads one statement.
func Parse(text string, flavor Flavor) (*Statement, error) {
	if flavor == MySQLVerbatim {
		return parse(lexer{rest: text, flavor: MySQL})
	}
	s, err := parse(lexer{rest: text, flavor: flavor, backslashes: flavor == MySQL})
	if err != nil && flavor == Postgres { // standard_conforming_strings may be off, which the server will judge
		if s, other := parse(lexer{rest: text, flavor: flavor, backslashes: true}); other == nil {
			return s, nil
		}
	}
	return s, err
}

func parse(l lexer) (*Statement, error) {
	text, flavor := l.rest, l.flavor
	if strings.Contains(text, "\x00") {
		return nil, errors.New("the query holds a NUL character")
	}
	s := &Statement{Text: text, flavor: flavor}
	open := []tokens{nil} // the statement, and each group that is not yet closed
	closeGroup := func(at int) {
		inside, outer := open[len(open)-1], open[len(open)-2]
		outer[len(outer)-1].inside, outer[len(outer)-1].closes, open = inside, at, open[:len(open)-1]
	}
	for l.skipSpace() {
		at, current := len(text)-len(l.rest), &open[len(open)-1]
		switch t := l.next(); {
		case t.is(";") && len(open) == 1 && (len(s.Text) < len(text) || !inBody(*current, flavor)):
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
			if t.kind == word && current.at(len(*current)-1).is(".") {
				t.kind = member
			}
			t.opens = at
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
func inBody(ts tokens, flavor Flavor) bool {
	if flavor == SQLite && ts.at(len(ts)-1).is("end") && ts.at(len(ts)-2).is(";") {
		return false
	}
	switch {
	case ts.at(0).is("begin"):
		return ts.at(1).is("not") && ts.at(2).is("atomic")
	case ts.at(0).is("create"), ts.at(0).is("alter") && flavor == MySQL:
		// What is created is named within a few words, even after a DEFINER.
		return ts[:min(len(ts), 16)].has("trigger", "function", "procedure", "event") && (ts.has("begin") || flavor == MySQL && ts.has("if", "case", "loop", "while", "repeat"))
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
		return s.Mentions("insert", "update", "delete", "merge") && s.flavor != SQLite
	case s.Begins("pragma"):
		return s.Mentions("=")
	case s.IsQuery():
		return s.Mentions("into")
	}
	return !s.Begins("show", "describe", "desc", "summarize", "pivot", "unpivot")
}

type lexer struct {
	rest   string
	flavor Flavor
	// backslashes escape in every string.
	backslashes bool
}

func (l *lexer) likePostgres() bool { return l.flavor == Postgres || l.flavor == DuckDB }

// skipSpace skips space and comments, and reports whether a token follows.
func (l *lexer) skipSpace() bool {
	for {
		l.rest = strings.TrimLeft(l.rest, " \t\r\n\f\v\ufeff")
		switch {
		case strings.HasPrefix(l.rest, "--") && (l.flavor != MySQL || len(l.rest) == 2 || l.rest[2] <= ' '),
			strings.HasPrefix(l.rest, "#") && l.flavor == MySQL:
			_, l.rest, _ = strings.Cut(l.rest, "\n")
		case strings.HasPrefix(l.rest, "/*"):
			l.skipComment()
		default:
			return l.rest != ""
		}
	}
}

func (l *lexer) skipComment() {
	l.rest = l.rest[2:]
	for depth := 1; depth > 0 && l.rest != ""; {
		switch {
		case strings.HasPrefix(l.rest, "*/"):
			depth, l.rest = depth-1, l.rest[2:]
		case strings.HasPrefix(l.rest, "/*") && l.likePostgres():
			depth, l.rest = depth+1, l.rest[2:]
		default:
			l.rest = l.rest[1:]
		}
	}
}

func inWord(c byte) bool { return c|0x20-'a' < 26 || c-'0' < 10 || c == '_' || c == '$' || c >= 0x80 }

func (l *lexer) next() token {
	c := l.rest[0]
	switch {
	case c == '\'', c == '"' && l.flavor == MySQL:
		return token{kind: literal, text: l.quoted(c, l.backslashes)}
	case c == '"', c == '`' && !l.likePostgres():
		return token{kind: quotedName, text: l.quoted(c, false)}
	case c == '[' && (l.flavor == SQLite || l.flavor == Standard):
		return token{kind: quotedName, text: l.quoted(']', false)}
	case c|0x20 == 'e' && strings.HasPrefix(l.rest[1:], "'") && l.likePostgres():
		l.rest = l.rest[1:]
		return token{kind: literal, text: l.quoted('\'', true)}
	case !inWord(c):
		t := token{kind: symbol, text: l.rest[:1]}
		l.rest = l.rest[1:]
		return t
	}
	end := 1
	for end < len(l.rest) && inWord(l.rest[end]) {
		end++
	}
	t := token{kind: word, text: l.rest[:end]}
	if closing := strings.IndexByte(t.text[1:], '$'); c == '$' && closing >= 0 && l.likePostgres() {
		tag := t.text[:closing+2]
		t.kind = literal
		t.text, l.rest, _ = strings.Cut(l.rest[len(tag):], tag)
		return t
	}
	l.rest = l.rest[end:]
	return t
}

// quoted consumes a quoted token. One that is not closed runs to the end.
func (l *lexer) quoted(closing byte, backslashes bool) string {
	var text []byte
	i := 1
	for ; i < len(l.rest); i++ {
		c, more := l.rest[i], i+1 < len(l.rest)
		if more && (c == '\\' && backslashes || c == closing && l.rest[i+1] == closing) {
			i++
		} else if c == closing {
			break
		}
		text = append(text, l.rest[i])
	}
	l.rest = l.rest[min(i+1, len(l.rest)):]
	return string(text)
}

// A Name is the name of a table, perhaps after that of its schema.
type Name []Part

// A Part is one identifier of a Name.
type Part struct {
	Text   string
	Quoted bool
}

// ParseName reads a name such as sales."Order Lines". Text that is no such name is
// taken whole, as the name of a table.
func ParseName(text string) Name {
	var ts tokens
	for l := (lexer{rest: text}); l.rest != ""; { // space and comments become symbols
		ts = append(ts, l.next())
	}
	if name, rest := ts.name(); len(name) > 0 && len(rest) == 0 {
		return name
	}
	return Name{{text, true}}
}

// Texts returns the identifiers.
func (n Name) Texts() []string {
	texts := make([]string, len(n))
	for i, part := range n {
		texts[i] = part.Text
	}
	return texts
}

func (n Name) String() string { return strings.Join(n.Texts(), ".") }

// name cuts identifiers and the dots between them from the start of ts.
func (ts tokens) name() (name Name, rest tokens) {
	for ts.at(0).isName() {
		name = append(name, Part{ts[0].text, ts[0].kind == quotedName})
		if ts = ts[1:]; !ts.at(0).is(".") || !ts.at(1).isName() {
			break
		}
		ts = ts[1:]
	}
	return name, ts
}
