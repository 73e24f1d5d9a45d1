package redact

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/internal/sqllex"
)

// A reader works out the strings that SQL puts together from its constants. It takes any
// text, and makes a hole of whatever it does not understand.
type reader struct {
	*patterns
	source text
	tokens sqllex.Tokens

	// values are the strings that are no part of a longer one.
	values []text
	// named are those that are given to a secret name.
	named []secret
}

// skip passes over the symbols, if they all come next.
func (r *reader) skip(symbols ...string) bool {
	for i, symbol := range symbols {
		if !r.tokens.At(i).Is(symbol) {
			return false
		}
	}
	r.tokens = r.tokens[len(symbols):]
	return true
}

// list reads up to a closing bracket, and returns the first value after each comma.
// ofTable says that these are the arguments of a table function or a macro.
func (r *reader) list(ofTable bool) (firsts []text) {
	inFrom, previous := false, sqllex.Token{}
	for len(r.tokens) > 0 && !r.skip(")") {
		t := r.tokens.At(0)
		first := previous.Kind == sqllex.None || previous.Is(",")
		table := previous.Is("from", "join", "lateral", "call", "macro", "function", "exists") || inFrom && first
		inFrom = t.Is("from") || inFrom && !t.Is("select", "where", "by", "having", "qualify", "set", "returning", ";")
		if previous = t; r.skip(",") {
			continue
		}
		value := r.expression(table)
		if first {
			firsts = append(firsts, value)
		} else {
			r.keep(value)
		}
		isOption := first && (ofTable || r.tokens.At(0).Kind == sqllex.String)
		if name := t.Value(); r.assignment(t) && (r.mayName(name) && r.secret.MatchString(name) || isOption && isSlip(name)) {
			value = r.expression(false)
			r.keep(value)
			r.named = append(r.named, secret{value, ofTable && first && r.credential.MatchString(name)})
		}
	}
	return firsts
}

// assignment passes over what comes between a name and its value, if that is next.
func (r *reader) assignment(name sqllex.Token) bool {
	if name.Kind == sqllex.String { // a key of a MAP
		return r.skip(":")
	}
	return name.IsName() && (r.skip(":", "=") || r.skip("=", ">") || r.skip("=") || r.skip(":") || r.tokens.At(0).Kind == sqllex.String)
}

func (r *reader) keep(values ...text) {
	for _, value := range values {
		if mayHoldSecret(value.bytes) {
			r.values = append(r.values, value)
		}
	}
}

func (r *reader) expression(table bool) text {
	var terms []text
	for {
		continued := r.tokens.At(0).Kind == sqllex.String && r.tokens.At(1).Kind == sqllex.String // on the next line
		terms = append(terms, r.term(table))
		for r.tokens.At(2).IsName() && r.skip(":", ":") {
			r.tokens = r.tokens[1:]
		}
		if !continued && !r.skip("|", "|") {
			return join(terms...)
		}
	}
}

func (r *reader) term(table bool) text {
	for r.tokens.At(0).IsName() && r.tokens.At(1).Is(".") && r.tokens.At(2).IsName() && r.tokens.At(3).Is("(", ".") {
		r.tokens = r.tokens[2:]
	}
	t := r.tokens.At(0)
	if t.Kind == sqllex.None || t.Is(")", ",") {
		return hole
	}
	r.tokens = r.tokens[1:]
	switch {
	case t.Kind == sqllex.String:
		start, end, escapes := t.Inside()
		return r.source.slice(start, end).unescaped(escapes)
	case t.Kind == sqllex.Number:
		return r.source.slice(t.At, t.End())
	case t.Is("("):
		if r.tokens.At(1).Kind == sqllex.String {
			r.skip("select")
		}
		return r.call("", r.list(false))
	case t.IsName() && !t.Is("select", "to") && r.skip("("):
		return r.call(strings.ToLower(t.Value()), r.list(table))
	}
	return hole
}

// call returns the value of a function, or of plain brackets. No argument is used twice, so
// that no value is longer than the SQL.
func (r *reader) call(function string, args []text) text {
	if len(args) == 0 {
		return hole
	}
	switch function {
	case "", "cast", "try_cast", "url_encode", "trim", "lower", "upper", "nullif":
		r.keep(args[1:]...)
		return args[0]
	case "coalesce", "ifnull":
		r.keep(args...)
		return args[len(args)-1]
	case "concat":
		return join(args...)
	case "concat_ws":
		if len(args) > 1 && len(args[0].bytes) == 1 {
			var parts []text
			for _, arg := range args[1:] {
				parts = append(parts, args[0], arg)
			}
			return join(parts[1:]...)
		}
	case "format", "printf":
		return filled(args[0], args[1:])
	case "replace":
		if len(args) == 3 {
			at := strings.Index(args[0].bytes, args[1].bytes)
			if at >= 0 {
				return join(args[0].slice(0, at), args[2], args[0].slice(at+len(args[1].bytes), len(args[0].bytes)))
			}
			r.keep(args[1:]...)
			return args[0]
		}
	}
	r.keep(args...)
	return hole
}

var placeholder = lazily(`\{(\d*)(?::[^}]*)?\}|%[sd]`)

// filled returns the template of format or printf with its arguments.
func filled(template text, args []text) text {
	args = slices.Clone(args)
	var parts []text
	done := 0
	for n, at := range placeholder().FindAllStringSubmatchIndex(template.bytes, -1) {
		if at[2] < at[3] {
			n, _ = strconv.Atoi(template.bytes[at[2]:at[3]]) // too large a number names no argument
		}
		if n < len(args) {
			parts, done = append(parts, template.slice(done, at[0]), args[n]), at[1]
			args[n] = hole
		}
	}
	return join(append(parts, template.slice(done, len(template.bytes)))...)
}
