package config

import (
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/gadwall-db/gadwall/host/job/internal/gen"
	"github.com/gadwall-db/gadwall/internal/datepattern"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/internal/sqllex"
)

// Password returns text that no message may show, even if it is written as a number.
func (n Node) Password() string {
	text := n.Text()
	if strings.HasPrefix(text, "${enc:") {
		n.Fail("Gadwall does not decode Addax's obfuscated passwords: write a variable such as ${pw} here, and set it in the environment")
	} else if text != "" && bracedVariable.FindString(text) == text && n.doc.variables.templates[text] == "" {
		n.Warn("its variable has no value, in -p or in the environment, so it is used as it is written")
	}
	n.doc.noteSecret("password", text)
	return text
}

// Integer returns a whole number, which may be written as text.
func (n Node) Integer(fallback int64) int64 {
	if n.Blank() {
		return fallback
	}
	i, err := strconv.ParseInt(strings.TrimSpace(n.Text()), 10, 64)
	if err != nil {
		n.Fail("%q is not a whole number", n.Text())
		return fallback
	}
	return i
}

// AtLeast is Integer with a lower bound.
func (n Node) AtLeast(least, fallback int64) int64 {
	i := n.Integer(fallback)
	if i < least && !n.Blank() {
		n.Fail("is %d, and must be at least %d", i, least)
		return fallback
	}
	return i
}

// Boolean takes true, false, yes and no, in any letter case.
func (n Node) Boolean(fallback bool) bool {
	switch strings.ToLower(strings.TrimSpace(n.Text())) {
	case "true", "yes":
		return true
	case "false", "no":
		return false
	case "":
	default:
		n.Fail("%q is not true or false", n.Text())
	}
	return fallback
}

// Choice returns the choice that the value spells in any case. The first is the default.
func (n Node) Choice(choices ...string) string {
	for _, choice := range choices {
		if n.Blank() || strings.EqualFold(strings.TrimSpace(n.Text()), choice) {
			return choice
		}
	}
	n.Fail("%q is not known%s", n.Text(), prose.Hint(n.Text(), choices))
	return choices[0]
}

// IsStar reports whether a list of columns is ["*"].
func (n Node) IsStar() bool {
	elems := n.List()
	star := slices.ContainsFunc(elems, func(elem Node) bool { return strings.TrimSpace(elem.Value.Str) == "*" })
	if star && len(elems) > 1 {
		n.Fail(`"*" must stand alone`)
	}
	return star
}

// Pattern returns a date pattern, or nil if the value is blank.
func (n Node) Pattern() *datepattern.Pattern {
	if n.Blank() {
		return nil
	}
	pattern, err := datepattern.Compile(n.Text())
	if err != nil {
		n.Fail("%w", err)
	}
	return pattern
}

// SQLOrFile returns SQL, which @path takes from a file.
func (n Node) SQLOrFile(syntax sqllex.Syntax) string {
	path, inFile := strings.CutPrefix(strings.TrimSpace(n.Resolved().Text()), "@")
	if !inFile {
		return n.SQL(syntax)
	}
	data, err := os.ReadFile(path)
	if err == nil {
		data, err = toUTF8(data)
	}
	if err != nil {
		n.Fail("%w", err)
	}
	return string(data)
}

// Separator returns text, in which a lone escape such as \t is its character. YAML leaves
// that as it is, except in double quotes.
func (n Node) Separator(fallback string) string {
	text := n.TextOr(fallback)
	if r, _, rest, err := strconv.UnquoteChar(text, 0); err == nil && rest == "" && unicode.IsControl(r) {
		return string(r)
	}
	return text
}

// Delimiter returns what stands between the fields of a text file.
func (n Node) Delimiter() string {
	delimiter := n.Separator(",")
	if delimiter == "" || strings.ContainsAny(delimiter, "\r\n") {
		n.Fail("must be one or more characters other than line breaks")
	}
	return delimiter
}

// Checked returns text that parse accepts, or "" if the value is blank.
func Checked[T any](n Node, parse func(string) (T, error)) string {
	if n.Blank() {
		return ""
	}
	if _, err := parse(n.Text()); err != nil {
		n.Fail("%w", err)
	}
	return n.Text()
}

// Pick returns the plugin that n names, and its parameters.
func Pick[T any](n Node, role string, plugins map[string]T) (plugin T, parameter Node, found bool) {
	name, parameter := n.Required().Key("name").Required(), n.Key("parameter").orEmpty()
	if plugin, found = plugins[name.Text()]; !found && name.Given() {
		names, hint := slices.Sorted(maps.Keys(plugins)), ""
		// Every name ends in its role, which says nothing about nearness.
		stems := each.Map(names, func(name string) string { return strings.TrimSuffix(name, role) })
		if stem, ok := prose.Nearest(strings.TrimSuffix(name.Text(), role), stems); ok {
			hint = " (did you mean " + names[slices.Index(stems, stem)] + "?)"
		}
		name.Fail("Gadwall has no %s %q%s; it has %s", role, name.Text(), hint, gen.Commas(names))
	}
	return plugin, parameter, found
}
