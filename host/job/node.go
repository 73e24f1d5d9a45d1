package job

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/gadwall-db/gadwall/internal/near"
	"github.com/gadwall-db/gadwall/internal/redact"
)

// A document collects what is found while a job is read, so that one attempt shows
// every mistake.
type document struct {
	mistakes  []error
	failed    map[string]bool // by path
	warnings  []string
	secrets   []string
	variables variables
	objects   []*object
	byPath    map[string]*object
}

// An object remembers which keys were asked for. Any other may be a typo.
type object struct {
	node
	values map[string]gjson.Result
	keys   []string
	asked  []string
}

// A node is a place in a job file, which may be absent. A getter reports a value of
// the wrong kind as a mistake, and returns its default.
type node struct {
	doc   *document
	path  string
	value gjson.Result
	// orphan says that the parent is absent too, so that only one of them is missed.
	orphan bool
}

func (d *document) root(text string) node {
	d.failed, d.byPath = map[string]bool{}, map[string]*object{}
	for name, value := range d.variables {
		d.noteSecret(name, value)
	}
	// A message or a statement may quote any text of the job. The text is strict JSON, so
	// its quotes alone show the strings, however deep they lie.
	for _, m := range member.FindAllStringSubmatch(text, -1) {
		d.noteSecret(gjson.Parse(m[1]).Str, gjson.Parse(m[2]).Str)
	}
	return node{doc: d, value: gjson.Parse(text)}.orEmpty()
}

// member matches a string, with the key that it is the value of, if any.
var member = regexp.MustCompile(`(?:("(?:[^"\\]|\\.)*")\s*:\s*)?("(?:[^"\\]|\\.)*")`)

func (d *document) noteSecret(name, text string) {
	if d.secrets = append(d.secrets, redact.Secrets(text)...); redact.IsSecret(name) {
		d.secrets = append(d.secrets, text, strings.ReplaceAll(text, "'", "''"))
	}
}

var plainKey = regexp.MustCompile(`^[\w -]+$`)

// finish warns of keys that look like typos, and returns the mistakes.
func (d *document) finish() error {
	for _, o := range d.objects {
		absent := slices.DeleteFunc(slices.Clone(o.asked), func(key string) bool { return o.values[key].Exists() })
		given := map[string]int{}
		for _, key := range o.keys {
			meant, isNear := near.Name(key, absent)
			switch given[key]++; {
			case slices.Contains(o.asked, key):
				if given[key] == 2 {
					o.child(key).warn("this key is given twice, and the last one counts")
				}
			case !isNear:
			case strings.EqualFold(key, meant), plainKey.MatchString(key) && !redact.IsSecret(meant):
				o.child(key).warn("this key is ignored; did you mean %q?", meant)
			default: // it may have run into its value, as YAML's password:secret does
				o.warn("a key that resembles %q is ignored; check its spelling, and that a colon and a space follow it", meant)
			}
		}
	}
	if len(d.mistakes) == 0 {
		return nil
	}
	const shown = 20
	mistakes := d.mistakes[:min(len(d.mistakes), shown)]
	// A typo is often why something is missing.
	for _, warning := range d.warnings[:min(len(d.warnings), shown)] {
		mistakes = append(mistakes, errors.New(warning))
	}
	return errors.New(redact.Known(errors.Join(mistakes...).Error(), d.secrets))
}

// errorf returns an error about this place.
func (n node) errorf(format string, args ...any) error {
	if n.path == "" {
		return fmt.Errorf("the job "+format, args...)
	}
	return fmt.Errorf("%s: %w", n.path, fmt.Errorf(format, args...))
}

// wrap gives an error, if there is one, this place.
func (n node) wrap(err error) error {
	if err == nil {
		return nil
	}
	return n.errorf("%w", err)
}

// fail reports a mistake, unless this place has one already.
func (n node) fail(format string, args ...any) {
	if !n.doc.failed[n.path] && !n.orphan {
		n.doc.failed[n.path] = true
		n.doc.mistakes = append(n.doc.mistakes, n.errorf(format, args...))
	}
}

func (n node) warn(format string, args ...any) {
	n.doc.warnings = append(n.doc.warnings, n.errorf(format, args...).Error())
}

func (n node) given() bool { return n.value.Type != gjson.Null }

func (n node) orEmpty() node {
	if !n.given() {
		n.value = gjson.Parse("{}")
	}
	return n
}

// required reports a mistake if the value is absent, blank or an empty list.
func (n node) required() node {
	switch {
	case !n.given():
		n.fail("is required")
	case n.value.Type == gjson.String && strings.TrimSpace(n.value.Str) == "", n.value.IsArray() && !n.value.Get("0").Exists():
		n.fail("must not be empty")
	}
	return n
}

func (n node) child(key string) node {
	return node{doc: n.doc, path: strings.TrimPrefix(n.path+"."+key, "."), orphan: !n.value.IsObject()}
}

func (n node) key(key string) node {
	child := n.child(key)
	if child.orphan {
		if n.given() {
			n.fail("must be an object")
		}
		return child
	}
	o := n.doc.byPath[n.path]
	if o == nil {
		o = &object{node: n, values: map[string]gjson.Result{}}
		n.value.ForEach(func(key, value gjson.Result) bool {
			o.keys, o.values[key.Str] = append(o.keys, key.Str), value
			return true
		})
		n.doc.objects, n.doc.byPath[n.path] = append(n.doc.objects, o), o
	}
	o.asked, child.value = append(o.asked, key), o.values[key]
	return child
}

// ignore accepts keys that Addax has and Gadwall has no use for.
func (n node) ignore(keys ...string) {
	for _, key := range keys {
		n.key(key)
	}
}

// or returns other if this value is absent and other is not.
func (n node) or(other node) node {
	if !n.given() && other.given() {
		return other
	}
	return n
}

// list returns the elements of an array. Any other value is a list of itself.
func (n node) list() (elems []node) {
	if n.given() && !n.value.IsArray() {
		return []node{n}
	}
	for i, value := range n.value.Array() {
		elem := node{doc: n.doc, path: fmt.Sprintf("%s[%d]", n.path, i), value: value}
		if elems = append(elems, elem); !elem.given() {
			elem.fail("must not be null")
		}
	}
	return elems
}

// only returns a value that may be wrapped in an array. Addax would pass over further
// elements without a word.
func (n node) only(cure string) node {
	elems := n.list()
	if len(elems) == 0 {
		n.value = gjson.Result{}
		return n
	}
	if len(elems) > 1 {
		n.fail("has %d elements, and only one can be used: %s", len(elems), cure)
	}
	return elems[0]
}

// text returns a scalar as it is written.
func (n node) text() string { return n.textOr("") }

func (n node) textOr(fallback string) string {
	switch n.value.Type {
	case gjson.Null:
		return fallback
	case gjson.String:
		return n.value.Str
	case gjson.JSON:
		n.fail("must be a single value, not a list or an object")
		return fallback
	}
	return n.value.Raw
}

func (n node) texts() (texts []string) {
	for _, elem := range n.list() {
		texts = append(texts, elem.text())
	}
	return texts
}

var bracedVariable = regexp.MustCompile(`\$\{(\w+)\}`)

// resolved reports a mistake if a ${variable} is left in what chooses rows, where it would
// choose the wrong ones without a word.
func (n node) resolved() node {
	for _, m := range bracedVariable.FindAllStringSubmatch(n.value.Raw, -1) {
		if strings.TrimSpace(n.doc.variables[m[1]]) == "" {
			n.fail("%w", errUnset(m[0]))
		}
	}
	return n
}

// blank reports whether a value is absent or only white space.
func (n node) blank() bool { return strings.TrimSpace(n.text()) == "" }

// password returns text that no message may show.
func (n node) password() string {
	text := n.text()
	if strings.HasPrefix(text, "${enc:") {
		n.fail("Gadwall does not decode Addax's obfuscated passwords: write a variable such as ${pw} here, and set it with -p")
	}
	n.doc.secrets = append(n.doc.secrets, text, strings.ReplaceAll(text, "'", "''"))
	return text
}

func (n node) integer(fallback int64) int64 {
	if n.blank() {
		return fallback
	}
	i, err := strconv.ParseInt(strings.TrimSpace(n.text()), 10, 64)
	if err != nil {
		n.fail("%q is not a whole number", n.text())
		return fallback
	}
	return i
}

func (n node) atLeast(least, fallback int64) int64 {
	i := n.integer(fallback)
	if i < least && !n.blank() {
		n.fail("is %d, and must be at least %d", i, least)
		return fallback
	}
	return i
}

func (n node) boolean(fallback bool) bool {
	switch strings.ToLower(strings.TrimSpace(n.text())) {
	case "true", "yes":
		return true
	case "false", "no":
		return false
	case "":
	default:
		n.fail("%q is not true or false", n.text())
	}
	return fallback
}

// choice returns the choice that the value spells in any case. The first is the default.
func (n node) choice(choices ...string) string {
	for _, choice := range choices {
		if n.blank() || strings.EqualFold(strings.TrimSpace(n.text()), choice) {
			return choice
		}
	}
	n.fail("%q is not known%s", n.text(), near.Hint(n.text(), choices))
	return choices[0]
}

// isStar reports whether a list of columns is ["*"].
func (n node) isStar() bool {
	elems := n.list()
	star := slices.ContainsFunc(elems, func(elem node) bool { return strings.TrimSpace(elem.value.Str) == "*" })
	if star && len(elems) > 1 {
		n.fail(`"*" must stand alone`)
	}
	return star
}
