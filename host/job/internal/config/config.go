// Package config reads a job file: lenient JSON or YAML, with variables. Its nodes know their
// paths and collect the mistakes and the secrets, so a plugin reads its parameters without error checks.
package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/internal/redact"
)

// A document collects what is found while a job is read, so that one attempt shows
// every mistake.
type document struct {
	mistakes  []string
	failed    map[string]bool // by path
	warnings  []string
	secrets   []string
	variables variables
	objects   []*object
	byPath    map[string]*object
}

// An object remembers which keys were asked for. Any other may be a typo.
type object struct {
	Node
	values map[string]gjson.Result
	keys   []string
	asked  []string
}

// A Node is a place in a job file, which may be absent. A getter reports a value of
// the wrong kind as a mistake, and returns its default.
type Node struct {
	doc   *document
	Path  string
	Value gjson.Result
	// orphan says that the parent is absent too, so that only one of them is missed.
	orphan bool
}

// Read gives a job file to use, and returns the mistakes that it has reported to the nodes.
func Read(name string, data []byte, given map[string]string, use func(root Node)) (warnings, secrets []string, err error) {
	d := &document{variables: newVariables(given, time.Now()), failed: map[string]bool{}, byPath: map[string]*object{}}
	text, err := toJSON(name, data, d.variables)
	if err != nil {
		return nil, nil, err
	}
	for _, values := range []map[string]string{d.variables.given, d.variables.inherited} {
		for name, value := range values {
			d.noteSecret(name, value)
		}
	}
	// A message or a statement may quote any text of the job. The text is strict JSON, so
	// its quotes alone show the strings, however deep they lie.
	for _, m := range member.FindAllStringSubmatch(text, -1) {
		d.noteSecret(gjson.Parse(m[1]).Str, gjson.Parse(m[2]).Str)
	}
	use(Node{doc: d, Value: gjson.Parse(text)}.orEmpty())
	err = d.finish()
	return d.warnings, d.secrets, err
}

// member matches a string, with the key that it is the value of, if any.
var member = regexp.MustCompile(`(?:("(?:[^"\\]|\\.)*")\s*:\s*)?("(?:[^"\\]|\\.)*")`)

func (d *document) noteSecret(name, text string) {
	if d.secrets = append(d.secrets, redact.Secrets(text)...); redact.IsSecret(name) {
		// A string of the job's SQL lies within one of DuckDB's.
		inSQL := strings.ReplaceAll(text, "'", "''")
		nested := strings.ReplaceAll(inSQL, "'", "''")
		d.secrets = append(d.secrets, text, inSQL, nested, strings.ReplaceAll(nested, `\`, `\\`))
	}
}

var plainKey = regexp.MustCompile(`^[\w -]+$`)

// finish warns of keys that look like typos, and returns the mistakes.
func (d *document) finish() error {
	for _, o := range d.objects {
		absent := each.Where(o.asked, func(key string) bool { return !o.values[key].Exists() })
		given := map[string]int{}
		for _, key := range o.keys {
			meant, isNear := prose.Nearest(key, absent)
			switch given[key]++; {
			case slices.Contains(o.asked, key):
				if given[key] == 2 {
					o.child(key).Warn("this key is given twice, and the last one counts")
				}
			case !isNear:
			case strings.EqualFold(key, meant), plainKey.MatchString(key) && !redact.IsSecret(meant):
				o.child(key).Warn("this key is ignored; did you mean %q?", meant)
			default: // it may have run into its value, as YAML's password:secret does
				o.Warn("a key that resembles %q is ignored; check its spelling, and that a colon and a space follow it", meant)
			}
		}
	}
	if len(d.mistakes) == 0 {
		return nil
	}
	const shown = 20
	// A typo is often why something is missing.
	lines := slices.Concat(d.mistakes[:min(len(d.mistakes), shown)], d.warnings[:min(len(d.warnings), shown)])
	return errors.New(redact.Known(strings.Join(lines, "\n"), d.secrets))
}

// Errorf returns an error about this place.
func (n Node) Errorf(format string, args ...any) error {
	if n.Path == "" {
		return fmt.Errorf("the job "+format, args...)
	}
	return fmt.Errorf("%s: %w", n.Path, fmt.Errorf(format, args...))
}

// Wrap gives an error, if there is one, this place.
func (n Node) Wrap(err error) error {
	if err == nil {
		return nil
	}
	return n.Errorf("%w", err)
}

// Fail reports a mistake, unless this place has one already.
func (n Node) Fail(format string, args ...any) {
	if !n.doc.failed[n.Path] && !n.orphan {
		n.doc.failed[n.Path] = true
		n.doc.mistakes = append(n.doc.mistakes, n.Errorf(format, args...).Error())
	}
}

// Warn reports something doubtful at this place, which does not stop the job.
func (n Node) Warn(format string, args ...any) {
	if warning := n.Errorf(format, args...).Error(); !slices.Contains(n.doc.warnings[max(len(n.doc.warnings)-100, 0):], warning) {
		n.doc.warnings = append(n.doc.warnings, warning) // each of several connections reads the keys that they share
	}
}

// Given reports whether the value is there, and not null.
func (n Node) Given() bool { return n.Value.Type != gjson.Null }

func (n Node) orEmpty() Node {
	if !n.Given() {
		n.Value = gjson.Parse("{}")
	}
	return n
}

// Required reports a mistake if the value is absent, blank or an empty list.
func (n Node) Required() Node {
	switch {
	case !n.Given():
		n.Fail("is required")
	case n.Value.Type == gjson.String && strings.TrimSpace(n.Value.Str) == "", n.Value.IsArray() && !n.Value.Get("0").Exists():
		n.Fail("must not be empty")
	}
	return n
}

func (n Node) child(key string) Node {
	return Node{doc: n.doc, Path: strings.TrimPrefix(n.Path+"."+key, "."), orphan: !n.Value.IsObject()}
}

// Key returns a member of an object.
func (n Node) Key(key string) Node {
	child := n.child(key)
	if child.orphan {
		if n.Given() {
			n.Fail("must be an object")
		}
		return child
	}
	o := n.doc.byPath[n.Path]
	if o == nil {
		o = &object{Node: n, values: map[string]gjson.Result{}}
		n.Value.ForEach(func(key, value gjson.Result) bool {
			o.keys, o.values[key.Str] = append(o.keys, key.Str), value
			return true
		})
		n.doc.objects, n.doc.byPath[n.Path] = append(n.doc.objects, o), o
	}
	o.asked, child.Value = append(o.asked, key), o.values[key]
	return child
}

// Ignore accepts keys that Addax has and Gadwall has no use for.
func (n Node) Ignore(keys ...string) {
	for _, key := range keys {
		n.Key(key)
	}
}

// Or returns other if this value is absent and other is not.
func (n Node) Or(other Node) Node {
	if !n.Given() && other.Given() {
		return other
	}
	return n
}

// Unquoted returns an object, which DataX also takes as JSON in a string. A blank string is absent.
func (n Node) Unquoted() Node {
	if n.Value.Type != gjson.String {
		return n
	}
	if text := n.Document(); text == "" || text[0] == '{' && gjson.Valid(text) {
		n.Value = gjson.Parse(text)
	}
	return n
}

// List returns the elements of an array. Any other value is a list of itself.
func (n Node) List() (elems []Node) {
	if n.Given() && !n.Value.IsArray() {
		return []Node{n}
	}
	for i, value := range n.Value.Array() {
		elem := Node{doc: n.doc, Path: fmt.Sprintf("%s[%d]", n.Path, i), Value: value}
		if elems = append(elems, elem); !elem.Given() {
			elem.Fail("must not be null")
		}
	}
	return elems
}

// Only returns a value that may be wrapped in an array. Addax would pass over further
// elements without a word.
func (n Node) Only(cure string) Node {
	elems := n.List()
	if len(elems) == 0 {
		n.Value = gjson.Result{}
		return n
	}
	if len(elems) > 1 {
		n.Fail("has %d elements, and only one can be used: %s", len(elems), cure)
	}
	return elems[0]
}

// Text returns a scalar as it is written.
func (n Node) Text() string { return n.TextOr("") }

// TextOr is Text with a default.
func (n Node) TextOr(fallback string) string {
	switch n.Value.Type {
	case gjson.Null:
		return fallback
	case gjson.String:
		return n.Value.Str
	case gjson.JSON:
		n.Fail("must be a single value, not a list or an object")
		return fallback
	}
	return n.Value.Raw
}

// Texts returns the scalars of a list.
func (n Node) Texts() []string { return each.Map(n.List(), Node.Text) }

// Blank reports whether a value is absent or only white space.
func (n Node) Blank() bool { return strings.TrimSpace(n.Text()) == "" }
