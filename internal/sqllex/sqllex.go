// Package sqllex cuts SQL into tokens. It knows quotes and comments and no grammar, so
// it takes any text: the database judges whether that is valid.
package sqllex

import (
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Syntax is a product's way of writing quotes and comments. The zero Syntax is the
// standard's: 'text', "name", -- and /* */.
type Syntax struct {
	// Backticks and Brackets quote names too.
	Backticks, Brackets bool
	// LikePostgres adds E'\n', $tag$text$tag$, and comments within comments.
	LikePostgres bool
	// LikeMySQL adds "text", backslashes in text and # comments, and wants a space after --.
	LikeMySQL bool
	// NoBackslashes takes those out of LikeMySQL again, as NO_BACKSLASH_ESCAPES does.
	NoBackslashes bool
	// Backslashes escape in every string, as in PostgreSQL without standard_conforming_strings.
	Backslashes bool
}

// DuckDB is the engine's own syntax.
var DuckDB = Syntax{LikePostgres: true}

// A Kind is a kind of token.
type Kind int

// The kinds. None is that of the zero Token, which stands for the end.
const (
	None Kind = iota
	Space
	Comment
	Word
	Number
	String
	QuotedName
	Symbol
)

// A Token is a piece of SQL, as it is written.
type Token struct {
	Kind Kind
	Text string
	// At is its offset in the SQL.
	At int
	// Open marks a string, name or block comment that lacks its end.
	Open bool

	backslashes bool
}

// End returns the offset after the token.
func (t Token) End() int { return t.At + len(t.Text) }

// Blank reports whether the token is space or a whole comment.
func (t Token) Blank() bool { return t.Kind == Space || t.Kind == Comment && !t.Open }

// Is reports whether the token is one of the keywords or symbols, in any letter case.
func (t Token) Is(keywords ...string) bool {
	return (t.Kind == Word || t.Kind == Symbol) &&
		slices.ContainsFunc(keywords, func(k string) bool { return strings.EqualFold(k, t.Text) })
}

// IsName reports whether the token is a word or a quoted name.
func (t Token) IsName() bool { return t.Kind == Word || t.Kind == QuotedName }

// Inside returns the offsets in the SQL between which a string or quoted name has its
// text, and the bytes that are dropped there before the byte that they protect.
func (t Token) Inside() (start, end int, escapes string) {
	opening, closing := strings.IndexAny(t.Text, "'\"`[")+1, 1
	if t.Text[0] == '$' {
		opening = strings.IndexByte(t.Text[1:], '$') + 2
		closing = opening
	} else if escapes = string(closingOf(t.Text[opening-1])); t.backslashes {
		escapes += `\`
	}
	if t.Open {
		closing = 0
	}
	return t.At + opening, t.End() - closing, escapes
}

// Value returns what a string or quoted name stands for, and any other token as it is.
// A backslash keeps the character after it: \n is not decoded.
func (t Token) Value() string {
	if t.Kind != String && t.Kind != QuotedName {
		return t.Text
	}
	start, end, escapes := t.Inside()
	var value strings.Builder
	for i, inside := 0, t.Text[start-t.At:end-t.At]; i < len(inside); i++ {
		if strings.IndexByte(escapes, inside[i]) >= 0 && i+1 < len(inside) {
			i++
		}
		value.WriteByte(inside[i])
	}
	return value.String()
}

// All yields every token of sql. Together they are the whole text.
func (s Syntax) All(sql string) iter.Seq[Token] {
	return func(yield func(Token) bool) {
		for at := 0; at < len(sql); {
			t := s.First(sql[at:])
			if t.At = at; !yield(t) {
				return
			}
			at = t.End()
		}
	}
}

// First returns the token that sql, which is not empty, starts with.
func (s Syntax) First(sql string) Token {
	r, size := utf8.DecodeRuneInString(sql)
	switch {
	case isSpace(r):
		return Token{Kind: Space, Text: while(sql, isSpace)}
	case s.LikeMySQL && (r == '#' || strings.HasPrefix(sql, "--") && (len(sql) == 2 || sql[2] <= ' ')),
		!s.LikeMySQL && strings.HasPrefix(sql, "--"):
		return Token{Kind: Comment, Text: while(sql, func(r rune) bool { return r != '\n' && (r != '\r' || !s.LikePostgres) })}
	case strings.HasPrefix(sql, "/*"):
		return blockComment(sql, s.LikePostgres)
	case r == '\'', r == '"' && s.LikeMySQL:
		return quoted(String, sql, 0, s.Backslashes || s.LikeMySQL && !s.NoBackslashes)
	case r == '"', r == '`' && s.Backticks, r == '[' && s.Brackets:
		return quoted(QuotedName, sql, 0, false)
	case s.LikePostgres && (r == 'e' || r == 'E') && strings.HasPrefix(sql[1:], "'"):
		return quoted(String, sql, 1, true)
	case s.LikePostgres && r == '$':
		return dollarQuoted(sql)
	case isDigit(r) && (s.LikePostgres || while(sql, inWord) == while(sql, isDigit)): // elsewhere 1st is a name
		return Token{Kind: Number, Text: while(sql, func(r rune) bool { return isDigit(r) || r == '.' || r == '_' })}
	case inWord(r):
		return Token{Kind: Word, Text: while(sql, inWord)}
	}
	return Token{Kind: Symbol, Text: sql[:size]}
}

// IsWord reports whether name is one word, and so needs no quotes unless it is a keyword.
func (s Syntax) IsWord(name string) bool {
	return name != "" && s.First(name) == Token{Kind: Word, Text: name}
}

// isSpace takes a byte-order mark too, which joining scripts with cat leaves behind.
func isSpace(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' }
func isDigit(r rune) bool { return '0' <= r && r <= '9' }

func inWord(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || isDigit(r) || r == '_' || r == '$' || r >= utf8.RuneSelf && !isSpace(r)
}

// while returns the longest start of text whose runes all pass.
func while(text string, pass func(rune) bool) string {
	return text[:len(text)-len(strings.TrimLeftFunc(text, pass))]
}

func blockComment(sql string, nests bool) Token {
	for i, depth := 2, 1; i+1 < len(sql); i++ {
		switch pair := sql[i : i+2]; {
		case pair == "/*" && nests:
			depth, i = depth+1, i+1
		case pair == "*/":
			if depth, i = depth-1, i+1; depth == 0 {
				return Token{Kind: Comment, Text: sql[:i+1]}
			}
		}
	}
	return Token{Kind: Comment, Text: sql, Open: true}
}

func closingOf(quote byte) byte {
	if quote == '[' {
		return ']'
	}
	return quote
}

// quoted reads from the quote at sql[start].
func quoted(kind Kind, sql string, start int, backslashes bool) Token {
	closing := closingOf(sql[start])
	for i := start + 1; i < len(sql); i++ {
		switch {
		case sql[i] == '\\' && backslashes, sql[i] == closing && i+1 < len(sql) && sql[i+1] == closing:
			i++
		case sql[i] == closing:
			return Token{Kind: kind, Text: sql[:i+1], backslashes: backslashes}
		}
	}
	return Token{Kind: kind, Text: sql, Open: true, backslashes: backslashes}
}

// dollarQuoted reads $tag$...$tag$, or else a parameter such as $1 or $name.
func dollarQuoted(sql string) Token {
	if digits := while(sql[1:], isDigit); digits != "" {
		return Token{Kind: Symbol, Text: sql[:1+len(digits)]}
	}
	end := 1 + len(while(sql[1:], func(r rune) bool { return inWord(r) && r != '$' }))
	if !strings.HasPrefix(sql[end:], "$") {
		return Token{Kind: Symbol, Text: sql[:end]}
	}
	tag := sql[:end+1]
	if length := strings.Index(sql[len(tag):], tag); length >= 0 {
		return Token{Kind: String, Text: sql[:length+2*len(tag)]}
	}
	return Token{Kind: String, Text: sql, Open: true}
}
