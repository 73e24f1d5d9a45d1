package complete

import (
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/sqllex"
)

// A phrase is the tokens of a statement without its spaces and comments. Completion
// reads statements that are half written, so it looks for landmarks and does not parse.
type phrase sqllex.Tokens

func phraseOf(sql string) phrase { return phrase(sqllex.DuckDB.Code(sql)) }

// at returns the text of a token in lower case, or "" beyond the ends.
func (p phrase) at(i int) string { return strings.ToLower(sqllex.Tokens(p).At(i).Text) }

func (p phrase) isName(i int) bool { return sqllex.Tokens(p).At(i).IsName() && !p[i].Open }

// qualifiers returns a and b for a phrase that ends in "a.b.", and the phrase before them.
func (p phrase) qualifiers() (names []string, before phrase) {
	for p.at(len(p)-1) == "." && p.isName(len(p)-2) {
		names, p = slices.Insert(names, 0, p[len(p)-2].Value()), p[:len(p)-2]
	}
	return names, p
}

// outward returns the index of the last token that passes and lies within no brackets
// that have closed since, or else that of the open bracket, or else -1.
func (p phrase) outward(pass func(text string) bool) int {
	for i, depth := len(p)-1, 0; i >= 0; i-- {
		switch text := p.at(i); {
		case text == ")" || text == "]" || text == "}":
			depth++
		case text == "(" || text == "[" || text == "{":
			if depth--; depth < 0 {
				return i
			}
		case depth == 0 && pass(text):
			return i
		}
	}
	return -1
}

// bracket returns the index of the bracket that is still open at the end, or -1.
func (p phrase) bracket() int { return p.outward(func(string) bool { return false }) }

var (
	beforeSource = strings.Fields("from join into update table view describe summarize copy call truncate use pivot unpivot")
	clauses      = strings.Fields("select from where group order having qualify window limit set values returning")
)

// wantsSource reports whether a table, a file or a table function comes next.
func (p phrase) wantsSource() bool {
	last := p.at(len(p) - 1)
	if last == "," {
		return p.at(p.outward(func(text string) bool { return slices.Contains(clauses, text) })) == "from"
	}
	return slices.Contains(beforeSource, last)
}

// A source is something that a statement reads from.
type source struct {
	// path is the name of a table or view. For a file or a call, sql is set instead.
	path       []string
	sql, alias string
}

// sourcesOf returns what the first statement of sql reads from. Keywords tell aliases from what follows.
func sourcesOf(sql string, keywords map[string]bool) (found []source) {
	p := phraseOf(sql)
	for i := 0; i < len(p) && !p[i].Is(";"); i++ {
		if !p[:i].wantsSource() || p.at(i-1) == "call" { // some procedures act when they are bound
			continue
		}
		var s source
		name, rest := sqllex.Tokens(p[i:]).Name()
		switch {
		case p[i].Kind == sqllex.String && !p[i].Open:
			s.sql, rest = p[i].Text, rest[1:]
		case !p.isName(i):
			continue
		case len(name) == 1 && rest.At(0).Is("(") && p.at(i-1) != "into" && p.at(i-1) != "table":
			arguments, after := rest.Group()
			if after == nil || arguments.Mentions(";") {
				continue
			}
			s.sql, s.alias, rest = sqllex.Tokens(p[i:len(p)-len(after)]).In(sql), p[i].Value(), after
		default:
			for _, part := range name {
				s.path, s.alias = append(s.path, part.Value()), part.Value()
			}
		}
		if alias := phrase(rest.Skip("as")); alias.isName(0) && !keywords[alias.at(0)] && alias.at(0) != "set" {
			s.alias = alias[0].Value()
		}
		found = append(found, s)
	}
	return found
}

// everydayKeywords are not reserved, but seldom name a column, as "name" and "year" do.
var everydayKeywords = strings.Fields(`alter attach begin between by call checkpoint commit copy database delete
	detach drop exclude exists explain export filter if import insert install load macro over partition pragma
	prepare replace reset rollback schema set temp temporary truncate update use values variable view`)

// IsCommon reports whether a keyword is most likely meant as one.
func IsCommon(word string, reserved bool) bool {
	return reserved || slices.Contains(everydayKeywords, word)
}
