package sqllex

import "slices"

// Tokens are the tokens of some SQL, without space and comments.
type Tokens []Token

// Code returns the tokens of sql that are not blank.
func (s Syntax) Code(sql string) (ts Tokens) {
	for t := range s.All(sql) {
		if !t.Blank() {
			ts = append(ts, t)
		}
	}
	return ts
}

// At returns the i'th token, or the zero Token if there is none.
func (ts Tokens) At(i int) Token {
	if i < 0 || i >= len(ts) {
		return Token{}
	}
	return ts[i]
}

// From returns the tokens from the i'th on.
func (ts Tokens) From(i int) Tokens { return ts[min(i, len(ts)):] }

// Skip returns ts without any of the keywords at its start.
func (ts Tokens) Skip(keywords ...string) Tokens {
	for ts.At(0).Is(keywords...) {
		ts = ts[1:]
	}
	return ts
}

// Index returns the place of the first of keywords that stands outside brackets, and not
// after a dot, where a word is a name. It returns -1 if there is none.
func (ts Tokens) Index(keywords ...string) int {
	for i, depth := 0, 0; i < len(ts); i++ {
		switch t := ts[i]; {
		case depth <= 0 && t.Is(keywords...) && (t.Kind == Symbol || !ts.At(i-1).Is(".")):
			return i
		case t.Is("(", "[", "{"):
			depth++
		case t.Is(")", "]", "}"):
			depth--
		}
	}
	return -1
}

// Has reports whether Index finds one of keywords.
func (ts Tokens) Has(keywords ...string) bool { return ts.Index(keywords...) >= 0 }

// Mentions reports whether one of keywords stands anywhere, within brackets too.
func (ts Tokens) Mentions(keywords ...string) bool {
	return slices.ContainsFunc(ts, func(t Token) bool { return t.Is(keywords...) })
}

// Split cuts ts at each place that Index finds.
func (ts Tokens) Split(keywords ...string) (parts []Tokens) {
	for i := ts.Index(keywords...); i >= 0; i = ts.Index(keywords...) {
		parts, ts = append(parts, ts[:i]), ts[i+1:]
	}
	return append(parts, ts)
}

// Group returns what is within the bracket that ts starts with, and what follows it.
func (ts Tokens) Group() (inside, rest Tokens) {
	inside = ts.From(1)
	if end := inside.Index(")", "]", "}"); end >= 0 {
		return inside[:end], inside[end+1:]
	}
	return inside, nil
}

// Name cuts identifiers and the dots between them from the start of ts.
func (ts Tokens) Name() (parts, rest Tokens) {
	for ts.At(0).IsName() {
		if parts, ts = append(parts, ts[0]), ts[1:]; !ts.At(0).Is(".") || !ts.At(1).IsName() {
			break
		}
		ts = ts[1:]
	}
	return parts, ts
}

// In returns the part of sql that the tokens span.
func (ts Tokens) In(sql string) string {
	if len(ts) == 0 {
		return ""
	}
	return sql[ts[0].At:ts[len(ts)-1].End()]
}
