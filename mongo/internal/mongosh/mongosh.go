// Package mongosh parses what people type for a filter, a pipeline or a JSON value: Extended
// JSON, and mongosh's literals and constructors. It runs no JavaScript.
package mongosh

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/gadwall-db/gadwall/internal/exact"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
)

// Value parses Extended JSON, with the spellings of mongosh. As there, a number
// with a fraction is the nearest double.
func Value(text string) (bsonval.Value, error) { return (&translation{text: text, rest: text}).parse() }

// Data is Value for data, in which a number keeps all its digits.
func Data(text string) (bsonval.Value, error) {
	return (&translation{text: text, rest: text, keepDigits: true}).parse()
}

func (t *translation) parse() (bsonval.Value, error) {
	standard := t.value(0)
	if t.skipSpace(); t.rest != "" {
		t.fail("expected the end")
	}
	if t.err != nil {
		return bsonval.Value{}, t.err
	}
	var wrapped bson.Raw
	if err := bson.UnmarshalExtJSON([]byte(`{"v":`+standard+`}`), false, &wrapped); err != nil {
		return bsonval.Value{}, fmt.Errorf("bad Extended JSON: %w", err)
	}
	v := wrapped.Index(0).Value()
	return bsonval.Value{Kind: v.Type, Data: v.Value}, nil
}

// Document parses the document that an argument holds. Blank text is {}.
func Document(name, text string) (bson.Raw, error) {
	v, err := Value(cmp.Or(strings.TrimSpace(text), "{}"))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if v.Kind != bson.TypeEmbeddedDocument {
		return nil, fmt.Errorf(`%s must be a document such as {"a": 1}, not %v`, name, v)
	}
	return v.Data, nil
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
	case depth > bsonval.MaxDepth:
		t.fail("%v", bsonval.ErrTooDeep)
	case t.accept("{"):
		return "{" + strings.Join(t.items("}", func() string { return t.member(depth + 1) }), ",") + "}"
	case t.accept("["):
		return "[" + strings.Join(t.items("]", nested), ",") + "]"
	case t.atString():
		return bsonval.QuoteJSON(t.string())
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
	return bsonval.QuoteJSON(key) + ":" + v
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
	if t.keepDigits && (err != nil || isRounded(text, x)) {
		return tagged("$numberDecimal", text)
	}
	if err != nil {
		t.fail("the number %s is out of range", text)
	}
	return tagged("$numberDouble", text)
}

// isRounded reports whether x, the nearest double, has lost a digit of text.
func isRounded(text string, x float64) bool {
	typed, tooLong := exact.ParseNumber([]byte(text))
	nearest, notFinite := exact.ParseNumber(strconv.AppendFloat(nil, x, 'e', -1, 64))
	digits, lost := typed.At(nearest.Scale)
	return notFinite == "" && (tooLong != "" || lost != "" || digits != nearest.Magnitude)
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

func tagged(tag, text string) string { return `{"` + tag + `":` + bsonval.QuoteJSON(text) + `}` }

// regexJSON leaves out g, which means nothing to a filter and which the server refuses.
func regexJSON(pattern, flags string) string {
	return `{"$regularExpression":{"pattern":` + bsonval.QuoteJSON(pattern) + `,"options":` + bsonval.QuoteJSON(strings.ReplaceAll(flags, "g", "")) + `}}`
}

func binaryJSON(subtype string, data []byte, dataErr error) (string, error) {
	kind, err := strconv.ParseUint(subtype, 10, 8)
	return fmt.Sprintf(`{"$binary":{"base64":"%s","subType":"%02x"}}`, base64.StdEncoding.EncodeToString(data), kind), errors.Join(err, dataErr)
}

var oneArgumentTags = map[string]string{
	"NumberLong": "$numberLong", "Long": "$numberLong", "NumberInt": "$numberInt", "Int32": "$numberInt",
	"NumberDecimal": "$numberDecimal", "Decimal128": "$numberDecimal", "Double": "$numberDouble", "Code": "$code",
}

// construct returns the Extended JSON of a call to one of mongosh's constructors, whose
// first argument may have been quoted.
func construct(name string, args []string, quoted bool) (string, error) {
	padded := slices.Concat(args, []string{"", ""})
	first, second := padded[0], padded[1]
	if tag, ok := oneArgumentTags[name]; ok && len(args) == 1 {
		return tagged(tag, first), nil
	}
	if name == "ISODate" || name == "Date" {
		at, err := parseDate(args, name == "Date", quoted)
		return fmt.Sprintf(`{"$date":{"$numberLong":"%d"}}`, at.UnixMilli()), err
	}
	switch fmt.Sprint(name, "/", len(args)) {
	case "ObjectId/1", "ObjectID/1":
		if _, err := bson.ObjectIDFromHex(first); err != nil {
			return "", errors.New("expected 24 hex digits")
		}
		return tagged("$oid", first), nil
	case "UUID/1":
		id, err := hex.DecodeString(strings.ReplaceAll(first, "-", ""))
		if err != nil || len(id) != 16 {
			return "", errors.New("expected 32 hex digits")
		}
		return binaryJSON("4", id, nil)
	case "BinData/2":
		data, err := base64.StdEncoding.DecodeString(second)
		return binaryJSON(first, data, err)
	case "Binary.createFromBase64/2":
		return construct("BinData", []string{second, first}, false)
	case "HexData/2":
		data, err := hex.DecodeString(second)
		return binaryJSON(first, data, err)
	case "Timestamp/1":
		return construct(name, []string{gjson.Get(first, "t").Raw, gjson.Get(first, "i").Raw}, false)
	case "Timestamp/2":
		seconds, secondsErr := strconv.ParseUint(first, 10, 32)
		increment, err := strconv.ParseUint(second, 10, 32)
		return fmt.Sprintf(`{"$timestamp":{"t":%d,"i":%d}}`, seconds, increment), errors.Join(secondsErr, err)
	case "RegExp/1", "RegExp/2":
		return regexJSON(first, second), nil
	case "MinKey/0":
		return `{"$minKey":1}`, nil
	case "MaxKey/0":
		return `{"$maxKey":1}`, nil
	}
	return "", fmt.Errorf("no such constructor takes %s", prose.Count(len(args), "argument"))
}

// parseDate follows mongosh: a time without a zone is UTC in ISODate and local in
// Date, and a date alone is UTC in both.
func parseDate(args []string, local, quoted bool) (time.Time, error) {
	zone := time.UTC
	if local {
		zone = time.Local
	}
	if len(args) == 0 {
		return time.Now(), nil
	}
	if len(args) > 1 { // year, month from 0, day, hour, minute, second, millisecond
		parts := []int{0, 0, 1, 0, 0, 0, 0}
		for i, arg := range args {
			n, err := strconv.Atoi(arg)
			if err != nil || i == len(parts) {
				return time.Time{}, errors.New("expected up to seven whole numbers")
			}
			parts[i] = n
		}
		return time.Date(parts[0], time.Month(parts[1]+1), parts[2], parts[3], parts[4], parts[5], parts[6]*1e6, zone), nil
	}
	if ms, err := strconv.ParseInt(args[0], 10, 64); err == nil && !quoted {
		return time.UnixMilli(ms), nil
	}
	for _, layout := range []string{"2006-01-02", "20060102", "2006-01", "2006"} {
		if at, err := time.Parse(layout, args[0]); err == nil {
			return at, nil
		}
	}
	for _, clock := range []string{"15:04:05", "15:04"} {
		for _, offset := range []string{"Z07:00", "Z0700", "Z07", ""} {
			if at, err := time.ParseInLocation("2006-01-02T"+clock+offset, strings.Replace(args[0], " ", "T", 1), zone); err == nil {
				return at, nil
			}
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a date such as 2024-12-31T23:59:59Z", args[0])
}
