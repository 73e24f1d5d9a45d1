package tablefunc

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/internal/sqllex"
)

const maxTypeDepth = 200

// ParseType parses a type in any spelling that DuckDB takes, such as "DEC(10,2)" or
// "STRUCT(tags VARCHAR[])". It takes only types that a [Vector] can hold.
func ParseType(text string) (Type, error) {
	p := typeParser{tokens: sqllex.DuckDB.Code(text)}
	t := p.parse(0)
	if len(p.tokens) > 0 {
		p.fail("unexpected %q", p.tokens[0].Text)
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
	tokens sqllex.Tokens
	err    error
}

func (p *typeParser) fail(format string, args ...any) {
	if p.err == nil {
		p.err, p.tokens = fmt.Errorf(format, args...), nil
	}
}

// next returns what the next token stands for.
func (p *typeParser) next() string {
	token := p.tokens.At(0)
	if p.tokens = p.tokens.From(1); token.Kind == sqllex.None || token.Open {
		p.fail("it ends too soon")
		return ""
	}
	return token.Value()
}

// accept takes the first of phrases that comes next, as words or as one quoted name.
func (p *typeParser) accept(phrases ...string) bool {
	for _, phrase := range phrases {
		words := strings.Fields(phrase)
		switch first := p.tokens.At(0); {
		case first.Kind == sqllex.QuotedName && !first.Open && strings.EqualFold(first.Value(), phrase):
			p.tokens = p.tokens[1:]
			return true
		case len(p.tokens) >= len(words) && slices.EqualFunc(p.tokens[:len(words)], words, func(t sqllex.Token, word string) bool { return t.Is(word) }):
			p.tokens = p.tokens[len(words):]
			return true
		}
	}
	return false
}

func (p *typeParser) expect(word string) {
	if token := p.next(); token != word {
		p.fail("expected %q, not %q", word, token)
	}
}

// each parses items between commas, and the parenthesis that closes them.
func (p *typeParser) each(item func()) {
	for item(); p.accept(",") && !p.tokens.At(0).Is(")"); {
		item()
	}
	p.expect(")")
}

// modifiers parses the numbers in parentheses, if any, that follow a type's name.
func (p *typeParser) modifiers(most int) (numbers []int) {
	if p.accept("( )") || !p.accept("(") {
		return nil
	}
	p.each(func() {
		token := p.next()
		n, err := strconv.Atoi(token)
		if numbers = append(numbers, n); err != nil {
			p.fail("expected a number, not %q", token)
		} else if len(numbers) > most {
			p.fail("unexpected %q", token)
		}
	})
	return numbers
}

func (p *typeParser) parse(depth int) Type {
	t := p.element(depth + 1)
	for ; p.accept("[ ]", "ARRAY [ ]", "ARRAY"); depth++ {
		t = List{t}
	}
	switch {
	case depth > maxTypeDepth:
		p.fail("it nests more than %d deep", maxTypeDepth)
	case p.accept("["):
		p.fail("an array of a fixed size cannot be written: give a list, with [], and cast that")
	case p.accept("COLLATE"):
		p.fail("a collation cannot be given here: put COLLATE in the query")
	}
	return t
}

func (p *typeParser) element(depth int) Type {
	switch p.accept("system . main .", "main ."); {
	case depth > maxTypeDepth+1:
		return nil
	case p.accept("DECIMAL", "DEC", "NUMERIC"):
		if n := p.modifiers(2); n != nil {
			return Decimal{n[0], append(n, 0)[1]}
		}
		return Decimal{18, 3}
	case p.accept("STRUCT (", "ROW ("):
		var t Struct
		p.each(func() { t = append(t, Column{p.next(), p.parse(depth)}) })
		return t
	case p.accept("ENUM ("):
		var t Enum
		p.each(func() { t = append(t, p.next()) })
		return t
	case p.accept("MAP ("):
		t := Map{Key: p.parse(depth)}
		p.expect(",")
		t.Value = p.parse(depth)
		p.accept(",")
		p.expect(")")
		return t
	case p.accept(string(TimestampTZNS)):
		return TimestampTZNS
	case p.tokens.At(0).Is("UNION", "TUPLE", "VARIANT", "GEOMETRY", "TYPE"):
		p.fail("%s cannot be written: give VARCHAR or JSON, and cast that", strings.ToUpper(p.next()))
		return nil
	}
	return p.modified(p.basic())
}

func (p *typeParser) basic() Basic {
	p.accept("NATIONAL")
	known := []string{"DECIMAL", "STRUCT", "MAP"}
	// The longest name wins: TIME WITH TIME ZONE is not TIME.
	for words := 4; words > 0; words-- {
		for t := Boolean; t.known(); t++ {
			for _, name := range basics[t].names {
				if strings.Count(name, " ") != words-1 {
					continue
				}
				if known = append(known, name); p.accept(name) {
					return t
				}
			}
		}
	}
	name := p.next()
	if meant, ok := prose.Nearest(name, known); ok {
		p.fail("unknown type %q; did you mean %s?", name, meant)
	}
	p.fail("unknown type %q; use one of DuckDB's, such as VARCHAR, BIGINT or DECIMAL(10,2)", name)
	return 0
}

var intervalFields = strings.Fields(`TO YEAR YEARS QUARTER QUARTERS MONTH MONTHS WEEK WEEKS DAY DAYS HOUR HOURS MINUTE MINUTES SECOND SECONDS
	MILLISECOND MILLISECONDS MICROSECOND MICROSECONDS DECADE DECADES CENTURY CENTURIES MILLENNIUM MILLENNIA`)

// modified parses what may follow the name of t. DuckDB ignores all of it but a precision.
func (p *typeParser) modified(t Basic) Basic {
	switch t {
	case Varchar, Bit:
		p.accept("VARYING")
		p.modifiers(2)
	case Interval:
		p.tokens = p.tokens.Skip(intervalFields...)
	case Float:
		if bits := p.modifiers(1); bits != nil && bits[0] > 24 {
			return Double
		}
	case Timestamp:
		if digits := p.modifiers(1); digits != nil {
			p.accept("WITHOUT TIME ZONE")
			return [...]Basic{TimestampS, TimestampMS, Timestamp, TimestampNS}[(min(digits[0], 9)+2)/3]
		}
	}
	return t
}
