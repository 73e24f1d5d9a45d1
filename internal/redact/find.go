package redact

import (
	"regexp"
	"strings"

	"github.com/gadwall-db/gadwall/internal/sqllex"
)

// A secret is a value that should not be shown.
type secret struct {
	text
	// certain says that it is a credential, and not merely something that may be one.
	certain bool
}

func mayHoldSecret(text string) bool { return strings.ContainsAny(text, `:='"$`) }

// maxDepth is how deep strings within strings are searched.
const maxDepth = 4

// find returns the secrets of t, which may be SQL, JSON, a URL or any other text.
func (p *patterns) find(t text, depth int) (found []secret) {
	r := &reader{patterns: p, source: t, tokens: sqllex.DuckDB.Code(t.bytes)}
	code := withoutStrings(t.bytes, r.tokens)

	found = p.quotedURLs(t, code)
	if strings.Contains(t.bytes, "@") {
		found = append(found, matches(inURL(), t, t.bytes, isPassword)...)
		found = append(found, matches(schemeless(), t, t.bytes, never)...)
	}
	if p.mayName(code) {
		found = append(found, p.assignments(t, code)...)
	}
	for len(r.tokens) > 0 {
		r.keep(r.list(false)...)
	}
	for _, s := range r.named {
		if s.known() != "" {
			found = append(found, s)
		}
	}
	for _, value := range r.values {
		if depth < maxDepth {
			found = append(found, p.find(value, depth+1)...)
		}
	}
	return found
}

// assignments returns the values that code, which is as long as t, gives to secret names.
func (p *patterns) assignments(t text, code string) []secret {
	found := append(matches(p.assigned, t, code, never), matches(inStatement(), t, code, always)...)
	if takesOptions().MatchString(code) {
		found = append(found, matches(p.option, t, code, always)...)
	}
	if startsAsURL().MatchString(t.bytes) {
		found = append(found, matches(p.inQuery, t, t.bytes, never)...)
	}
	if startsAsKeywords().MatchString(t.bytes) {
		found = append(found, matches(p.inKeywords, t, t.bytes, always)...)
	}
	return found
}

// quotedURLs returns the secrets of the URLs that stand anywhere in code, which is as long as t.
func (p *patterns) quotedURLs(t text, code string) (found []secret) {
	if strings.Contains(code, "@") && strings.Contains(code, ":") {
		found = matches(inQuotedURL(), t, code, isPassword)
	}
	if strings.Contains(code, "=") && p.mayName(code) {
		found = append(found, matches(p.inQuotedQuery, t, code, always)...)
	}
	return found
}

// withoutStrings blots out the strings of sql, which are searched by themselves. It leaves
// backslashes, which MySQL reads as escapes. If a quote is missing, nobody can tell
// what is a string.
func withoutStrings(sql string, tokens []sqllex.Token) string {
	code := []byte(sql)
	for _, t := range tokens {
		if t.Open {
			return sql
		}
		if t.Kind == sqllex.String {
			for i, end, _ := t.Inside(); i < end; i++ {
				if code[i] != '\\' {
					code[i] = '-'
				}
			}
		}
	}
	return string(code)
}

// matches returns the parts of t where the groups of pattern match code, which is as long.
func matches(pattern *regexp.Regexp, t text, code string, certain func(string) bool) (found []secret) {
	for _, match := range pattern.FindAllStringSubmatchIndex(code, -1) {
		for i := 2; i < len(match); i += 2 {
			if match[i] < 0 {
				continue
			}
			if value := t.slice(match[i], match[i+1]); value.known() != "" {
				found = append(found, secret{value, certain(value.bytes)})
			}
		}
	}
	return found
}

func always(string) bool          { return true }
func never(string) bool           { return false }
func isPassword(text string) bool { return !notPassword().MatchString(text) }

// isReal reports whether s is certain, and more than a template's or a pattern's place for one.
func (s secret) isReal() bool { return s.certain && !standIn().MatchString(s.bytes) }
