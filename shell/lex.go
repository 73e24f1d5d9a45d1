package shell

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind int

const (
	spaceToken tokenKind = iota
	commentToken
	wordToken
	numberToken
	stringToken
	nameToken // in double quotes
	symbolToken
)

// A token is a piece of SQL. Splitting, highlighting and completion all read these.
type token struct {
	kind tokenKind
	text string
	// open marks a string, name or block comment that lacks its end.
	open bool
}

func (t token) blank() bool { return t.kind == spaceToken || t.kind == commentToken && !t.open }

// tokens yields the tokens of sql, with their offsets.
func tokens(sql string) iter.Seq2[int, token] {
	return func(yield func(int, token) bool) {
		for at := 0; at < len(sql); {
			t := firstToken(sql[at:])
			if !yield(at, t) {
				return
			}
			at += len(t.text)
		}
	}
}

// firstToken returns the token that sql, which is not empty, starts with.
func firstToken(sql string) token {
	r, size := utf8.DecodeRuneInString(sql)
	switch {
	case isSpace(r):
		return token{kind: spaceToken, text: while(sql, isSpace)}
	case strings.HasPrefix(sql, "--"):
		return token{kind: commentToken, text: firstLine(sql)}
	case strings.HasPrefix(sql, "/*"):
		return blockComment(sql)
	case r == '\'':
		return quoted(stringToken, sql, 0)
	case r == '"':
		return quoted(nameToken, sql, 0)
	case (r == 'e' || r == 'E') && strings.HasPrefix(sql[1:], "'"):
		return quoted(stringToken, sql, 1)
	case r == '$':
		return dollarQuoted(sql)
	case isDigit(r):
		return token{kind: numberToken, text: while(sql, func(r rune) bool { return isDigit(r) || r == '.' || r == '_' })}
	case isLetter(r):
		return token{kind: wordToken, text: while(sql, func(r rune) bool { return isLetter(r) || isDigit(r) || r == '$' })}
	}
	return token{kind: symbolToken, text: sql[:size]}
}

// isSpace takes a byte-order mark too, which joining scripts with cat leaves behind.
func isSpace(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' }
func isDigit(r rune) bool { return '0' <= r && r <= '9' }

func isLetter(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || r == '_' || r >= utf8.RuneSelf && !isSpace(r)
}

// while returns the longest start of text whose runes all pass.
func while(text string, pass func(rune) bool) string {
	return text[:len(text)-len(strings.TrimLeftFunc(text, pass))]
}

func firstLine(text string) string {
	if end := strings.IndexAny(text, "\r\n"); end >= 0 {
		return text[:end]
	}
	return text
}

func blockComment(sql string) token {
	for i, depth := 0, 0; i+1 < len(sql); i++ {
		switch sql[i : i+2] {
		case "/*":
			depth, i = depth+1, i+1
		case "*/":
			if depth, i = depth-1, i+1; depth == 0 {
				return token{kind: commentToken, text: sql[:i+1]}
			}
		}
	}
	return token{commentToken, sql, true}
}

// quoted reads from the quote at sql[start]. A prefix, as in E'\n', turns on backslashes.
func quoted(kind tokenKind, sql string, start int) token {
	quote := sql[start]
	for i := start + 1; i < len(sql); i++ {
		switch {
		case sql[i] == '\\' && start > 0, sql[i] == quote && i+1 < len(sql) && sql[i+1] == quote:
			i++
		case sql[i] == quote:
			return token{kind: kind, text: sql[:i+1]}
		}
	}
	return token{kind, sql, true}
}

// dollarQuoted reads $tag$...$tag$, or else a parameter such as $1 or $name.
func dollarQuoted(sql string) token {
	if digits := while(sql[1:], isDigit); digits != "" {
		return token{kind: symbolToken, text: sql[:1+len(digits)]}
	}
	end := 1 + len(while(sql[1:], func(r rune) bool { return isLetter(r) || isDigit(r) }))
	if !strings.HasPrefix(sql[end:], "$") {
		return token{kind: symbolToken, text: sql[:end]}
	}
	tag := sql[:end+1]
	if length := strings.Index(sql[len(tag):], tag); length >= 0 {
		return token{kind: stringToken, text: sql[:length+2*len(tag)]}
	}
	return token{stringToken, sql, true}
}

// unquote returns the name that a word or a name in double quotes stands for.
func unquote(name string) string {
	if inner, ok := strings.CutPrefix(name, `"`); ok {
		return strings.ReplaceAll(strings.TrimSuffix(inner, `"`), `""`, `"`)
	}
	return name
}

// isPlainName reports whether name is one word.
func isPlainName(name string) bool {
	return name != "" && firstToken(name) == token{kind: wordToken, text: name}
}
