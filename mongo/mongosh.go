package mongo

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// parseValue parses Extended JSON, with the spellings of mongosh. As there, a number
// with a fraction is the nearest double.
func parseValue(text string) (value, error) { return (&translation{text: text, rest: text}).parse() }

// parseData is parseValue for data, in which a number keeps all its digits.
func parseData(text string) (value, error) {
	return (&translation{text: text, rest: text, keepDigits: true}).parse()
}

func (t *translation) parse() (value, error) {
	standard := t.value(0)
	if t.skipSpace(); t.rest != "" {
		t.fail("expected the end")
	}
	if t.err != nil {
		return value{}, t.err
	}
	var wrapped bson.Raw
	if err := bson.UnmarshalExtJSON([]byte(`{"v":`+standard+`}`), false, &wrapped); err != nil {
		return value{}, fmt.Errorf("bad Extended JSON: %w", err)
	}
	v := wrapped.Index(0).Value()
	return value{v.Type, v.Value}, nil
}

// parseDocument parses the document that an argument holds. Blank text is {}.
func parseDocument(name, text string) (bson.Raw, error) {
	v, err := parseValue(cmp.Or(strings.TrimSpace(text), "{}"))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if v.kind != bson.TypeEmbeddedDocument {
		return nil, fmt.Errorf(`%s must be a document such as {"a": 1}, not %v`, name, v)
	}
	return v.data, nil
}

// A translation rewrites mongosh's JavaScript as Extended JSON. It keeps its first
// error, after which it has no text left.
type translation struct {
	text, rest string
	keepDigits bool
	err        error
}

func (t *translation) fail(format string, args ...any) {
	if t.err != nil {
		return
	}
	place := "at the end"
	if t.rest != "" {
		place = fmt.Sprintf("at character %d, before %.20q", 1+utf8.RuneCountInString(t.text[:len(t.text)-len(t.rest)]), t.rest)
	}
	t.err, t.rest = fmt.Errorf("%s %s", fmt.Sprintf(format, args...), place), ""
}

var tokens = sync.OnceValue(func() (p struct{ comment, word, number, regex *regexp.Regexp }) {
	p.comment = regexp.MustCompile(`^(?://[^\n]*|/\*(?s:.*?)\*/)`)
	p.word = regexp.MustCompile(`^[\pL\pN_$.]+`)
	p.number = regexp.MustCompile(`^[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|Infinity)|^NaN`)
	p.regex = regexp.MustCompile(`^/((?:\\.|\[(?:\\.|[^\]\\])*\]|[^/\\\[])+)/([a-z]*)`)
	return p
})

func (t *translation) skipSpace() {
	for t.rest = strings.TrimSpace(t.rest); strings.HasPrefix(t.rest, "/"); t.rest = strings.TrimSpace(t.rest) {
		if t.match(tokens().comment) == nil {
			return
		}
	}
}

func (t *translation) match(pattern *regexp.Regexp) []string {
	groups := pattern.FindStringSubmatch(t.rest)
	if groups != nil {
		t.rest = t.rest[len(groups[0]):]
	}
	return groups
}

func (t *translation) atString() bool {
	return strings.HasPrefix(t.rest, `"`) || strings.HasPrefix(t.rest, `'`)
}

func (t *translation) accept(token string) (found bool) {
	t.skipSpace()
	t.rest, found = strings.CutPrefix(t.rest, token)
	return found
}

// items translates what stands between commas, up to the closing token.
func (t *translation) items(closing string, item func() string) (items []string) {
	for t.err == nil && !t.accept(closing) {
		if items = append(items, item()); !t.accept(",") && !strings.HasPrefix(t.rest, closing) {
			t.fail("expected , or %s", closing)
		}
	}
	return items
}

func (t *translation) value(depth int) string {
	nested := func() string { return t.value(depth + 1) }
	switch {
	case depth > maxDepth:
		t.fail("%v", errTooDeep)
	case t.accept("{"):
		return "{" + strings.Join(t.items("}", func() string { return t.member(depth + 1) }), ",") + "}"
	case t.accept("["):
		return "[" + strings.Join(t.items("]", nested), ",") + "]"
	case t.atString():
		return quoteJSON(t.string())
	}
	if regex := t.match(tokens().regex); regex != nil {
		return regexJSON(regex[1], regex[2])
	}
	if number := t.match(tokens().number); number != nil {
		return t.number(number[0])
	}
	t.accept("new ")
	t.skipSpace()
	start := t.rest
	word := t.match(tokens().word)
	switch {
	case word == nil:
		t.fail("expected a value")
	case word[0] == "true", word[0] == "false", word[0] == "null":
		return word[0]
	case t.accept("(") || word[0] == "MinKey" || word[0] == "MaxKey":
		var args []string
		t.skipSpace()
		quoted := t.atString()
		if strings.HasSuffix(strings.TrimSpace(start[:len(start)-len(t.rest)]), "(") {
			args = t.items(")", func() string { return t.argument(depth + 1) })
		}
		made, err := construct(word[0], args, quoted)
		if err != nil && t.err == nil {
			t.rest = start
			t.fail("%s: %v", word[0], err)
		}
		return made
	default:
		t.rest = start
		t.fail("expected a value (text needs quotes)")
	}
	return ""
}

func (t *translation) member(depth int) string {
	var key string
	if t.skipSpace(); t.atString() {
		key = t.string()
	} else if word := t.match(tokens().word); word != nil {
		key = word[0]
	} else {
		t.fail("expected a key")
	}
	if strings.Contains(key, "\x00") {
		t.fail("a key cannot hold a NUL")
	}
	if !t.accept(":") {
		t.fail("expected :")
	}
	v := t.value(depth)
	var text string
	if key == "$date" && json.Unmarshal([]byte(v), &text) == nil { // the driver takes only the full form
		date, err := construct("ISODate", []string{text}, true)
		if err == nil {
			return date[1 : len(date)-1]
		}
		t.fail("$date: %v", err)
	}
	return quoteJSON(key) + ":" + v
}

// argument returns a constructor's argument as plain text, with all of a number's digits.
func (t *translation) argument(depth int) string {
	if t.skipSpace(); t.atString() {
		return t.string()
	}
	if number := t.match(tokens().number); number != nil {
		return number[0]
	}
	return t.value(depth)
}

func (t *translation) number(text string) string {
	text = strings.TrimPrefix(text, "+")
	if x, err := strconv.ParseInt(text, 10, 64); err == nil {
		return strconv.FormatInt(x, 10)
	}
	if strings.Trim(text, "-0123456789") == "" { // too long for an integer, and a double would round it
		return tagged("$numberDecimal", text)
	}
	x, err := strconv.ParseFloat(text, 64)
	if t.keepDigits && (err != nil || significant(text) != significant(strconv.FormatFloat(x, 'e', -1, 64))) && !math.IsNaN(x) {
		return tagged("$numberDecimal", text)
	}
	if err != nil {
		t.fail("the number %s is out of range", text)
	}
	return tagged("$numberDouble", text)
}

// significant returns the digits of a number without its sign, point, exponent and zeros.
func significant(number string) string {
	mantissa, _, _ := strings.Cut(strings.ToLower(number), "e")
	return strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0")
}

// string reads a string in either kind of quotes.
func (t *translation) string() string {
	quote, standard := t.rest[0], []byte{'"'}
	for i := 1; i < len(t.rest); i++ {
		c := t.rest[i]
		switch escaped := t.rest[min(i+1, len(t.rest)-1)]; {
		case c == quote:
			var s string
			if json.Unmarshal(append(standard, '"'), &s) != nil {
				t.fail("a bad escape in the string")
				return ""
			}
			t.rest = t.rest[i+1:]
			return s
		case c == '\\' && strings.IndexByte(`"\/bfnrtu`, escaped) >= 0:
			standard, i = append(standard, c, escaped), i+1
		case c == '\\' && escaped == '\'':
			standard, i = append(standard, escaped), i+1
		case c == '\\': // JavaScript would drop it, and so change a pattern such as "\d"
			t.fail(`write \\ for a backslash in the string`)
			return ""
		case c == '"' || c < ' ':
			standard = fmt.Appendf(standard, `\u%04x`, c)
		default:
			standard = append(standard, c)
		}
	}
	t.fail("the string is not closed")
	return ""
}
