package tablefunc

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/gadwall-db/gadwall/internal/near"
)

const maxTypeDepth = 200

var typeToken = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`"(?:[^"]|"")*"|'(?:[^']|'')*'|[\pL\pN_$]+|\S`)
})

// ParseType parses a type as SQL writes it, such as "DECIMAL(10,2)" or
// "STRUCT(tags VARCHAR[])". It takes only types that a [Vector] can hold.
func ParseType(text string) (Type, error) {
	p := typeParser{tokens: typeToken().FindAllString(text, -1)}
	t := p.parse(0)
	if len(p.tokens) > 0 {
		p.fail("unexpected %q", p.tokens[0])
	}
	if p.err == nil {
		p.err = checkType(t)
	}
	if p.err != nil {
		return nil, fmt.Errorf("bad type %q: %w", text, p.err)
	}
	return t, nil
}

// A typeParser keeps its first error, after which it has no tokens left.
type typeParser struct {
	tokens []string
	err    error
}

func (p *typeParser) fail(format string, args ...any) {
	if p.err == nil {
		p.err, p.tokens = fmt.Errorf(format, args...), nil
	}
}

func (p *typeParser) next() string {
	if len(p.tokens) == 0 {
		p.fail("it ends too soon")
		return ""
	}
	token := p.tokens[0]
	p.tokens = p.tokens[1:]
	return token
}

func (p *typeParser) accept(words ...string) bool {
	if len(p.tokens) < len(words) || !slices.EqualFunc(p.tokens[:len(words)], words, strings.EqualFold) {
		return false
	}
	p.tokens = p.tokens[len(words):]
	return true
}

func (p *typeParser) expect(word string) {
	if token := p.next(); token != word {
		p.fail("expected %q, not %q", word, token)
	}
}

func (p *typeParser) number() int {
	token := p.next()
	n, err := strconv.Atoi(token)
	if err != nil {
		p.fail("expected a number, not %q", token)
	}
	return n
}

func (p *typeParser) text(quote string) string {
	token := p.next()
	if len(token) < 2 || !strings.HasPrefix(token, quote) {
		return token
	}
	return strings.ReplaceAll(token[1:len(token)-1], quote+quote, quote)
}

// each parses items between commas, and the parenthesis that closes them.
func (p *typeParser) each(item func()) {
	for item(); p.accept(","); {
		item()
	}
	p.expect(")")
}

func (p *typeParser) parse(depth int) Type {
	t := p.element(depth + 1)
	for ; p.accept("[", "]"); depth++ {
		t = List{t}
	}
	if depth > maxTypeDepth {
		p.fail("it nests more than %d deep", maxTypeDepth)
	}
	return t
}

func (p *typeParser) element(depth int) Type {
	switch {
	case depth > maxTypeDepth+1:
		return nil
	case p.accept("DECIMAL"), p.accept("NUMERIC"):
		if !p.accept("(") {
			return Decimal{18, 3}
		}
		t := Decimal{Width: p.number()}
		if p.accept(",") {
			t.Scale = p.number()
		}
		p.expect(")")
		return t
	case p.accept("STRUCT", "("):
		var t Struct
		p.each(func() { t = append(t, Column{p.text(`"`), p.parse(depth)}) })
		return t
	case p.accept("ENUM", "("):
		var t Enum
		p.each(func() { t = append(t, p.text(`'`)) })
		return t
	case p.accept("MAP", "("):
		t := Map{Key: p.parse(depth)}
		p.expect(",")
		t.Value = p.parse(depth)
		p.expect(")")
		return t
	}
	return p.basic()
}

func (p *typeParser) basic() Type {
	known := []string{"DECIMAL", "STRUCT", "MAP"}
	// The longest name wins: TIME WITH TIME ZONE is not TIME.
	for words := 4; words > 0; words-- {
		for t := Boolean; t.known(); t++ {
			for _, name := range basics[t].names {
				if strings.Count(name, " ") != words-1 {
					continue
				}
				if known = append(known, name); !p.accept(strings.Fields(name)...) {
					continue
				}
				if t == Varchar && p.accept("(") { // DuckDB ignores a length too
					p.number()
					p.expect(")")
				}
				return t
			}
		}
	}
	name := p.next()
	if meant, ok := near.Name(name, known); ok {
		p.fail("unknown type %q; did you mean %s?", name, meant)
	}
	p.fail("unknown type %q; use one of DuckDB's, such as VARCHAR, BIGINT or DECIMAL(10,2)", name)
	return nil
}
