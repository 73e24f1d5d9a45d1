// Package complete finds what may follow the cursor in a half-written statement or dot
// command: names from the database, parameters, keywords and paths.
package complete

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gadwall-db/gadwall/internal/connections"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/files"
	"github.com/gadwall-db/gadwall/internal/sqllex"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/shell/internal/engine"
	"github.com/gadwall-db/gadwall/shell/internal/help"
	"github.com/gadwall-db/gadwall/shell/internal/render"
	"github.com/gadwall-db/gadwall/shell/internal/script"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A Candidate is one way to finish what is being typed.
type Candidate struct {
	// Label is what the user sees and what must match. Text takes the place of what was typed.
	Label, Text string
}

// A Completion gathers the candidates for the text just before the cursor.
type Completion struct {
	catalog *Catalog
	// Typed is the text that a candidate replaces, and prefix is that without its quotes.
	Typed, prefix string
	Candidates    []Candidate
}

// At returns the completion at a cursor that stands between before and after. It is not
// ready if names are still being looked up after the wait.
func (c *Catalog) At(before, after string, wait time.Duration) (_ *Completion, ready bool) {
	c.allow(wait)
	result := &Completion{catalog: c}
	result.gather(before, after)
	return result, !c.behind
}

func (c *Completion) gather(before, after string) {
	var split script.Splitter
	split.Feed(before)
	current := ""
	if unfinished := split.End(); len(unfinished) > 0 {
		current = unfinished[0].Text
	}
	if strings.HasPrefix(current, ".") {
		c.command(current)
		return
	}
	all := sqllex.Tokens(slices.Collect(sqllex.DuckDB.All(current)))
	last := all.At(len(all) - 1)
	switch {
	case last.Kind == sqllex.Comment, last.Kind == sqllex.Number, last.Kind == sqllex.String && !last.Open:
		return
	case last.Kind == sqllex.Word, last.Open:
		c.Typed, c.prefix = last.Text, last.Value()
	}
	current = strings.TrimSuffix(current, c.Typed)
	if last.Kind == sqllex.String {
		c.constant(phraseOf(current), strings.HasPrefix(after, "'"))
	} else {
		c.sql(current, after)
	}
}

// offer adds the candidates that match, in order and behind those that are there.
func (c *Completion) offer(labels []string, text func(label string) string) {
	slices.SortFunc(labels, func(a, b string) int { return cmp.Compare(strings.ToLower(a), strings.ToLower(b)) })
	for _, label := range labels {
		matches := strings.HasPrefix(strings.ToLower(label), strings.ToLower(c.prefix))
		if matches && !slices.ContainsFunc(c.Candidates, func(old Candidate) bool { return old.Label == label }) {
			c.Candidates = append(c.Candidates, Candidate{label, text(label)})
		}
	}
}

func followedBy(suffix string) func(string) string {
	return func(label string) string { return label + suffix }
}

// name writes an identifier, in quotes if it needs them or the user has opened them.
func (c *Completion) name(name string) string {
	if sqllex.DuckDB.IsWord(name) && !c.catalog.keywords()[strings.ToLower(name)] && !strings.HasPrefix(c.Typed, `"`) {
		return name
	}
	return sqltext.Name(name)
}

func (c *Completion) sql(before, after string) {
	qualifiers, head := phraseOf(before).qualifiers()
	if head.wantsSource() {
		c.relations(qualifiers)
		if qualifiers == nil && len(c.Candidates) == 0 {
			c.functions(true)
		}
	} else if !c.parameters(head) {
		// The symbol keeps what follows the cursor from passing for an alias.
		c.columns(sqllex.Tokens(head).In(before)+" ? "+after, qualifiers)
	}
	// The user's own names are few and likely, so the rest is offered only for want of them.
	if len(c.Candidates) > 0 || qualifiers != nil || c.prefix == "" || c.prefix != c.Typed {
		return
	}
	c.keywords(IsCommon)
	if last := len(head) - 1; last >= 0 && (head[last].Kind == sqllex.Symbol && head.at(last) != ")" || c.catalog.keywords()[head.at(last)]) {
		c.functions(head.wantsSource())
	}
	if len(c.Candidates) == 0 {
		c.keywords(func(string, bool) bool { return true })
	}
}

// keywords are offered in the letter case that the user has begun.
func (c *Completion) keywords(wanted func(word string, reserved bool) bool) {
	var words []string
	for word, reserved := range c.catalog.keywords() {
		if !wanted(word, reserved) {
			continue
		}
		if c.prefix != strings.ToLower(c.prefix) {
			word = strings.ToUpper(word)
		}
		words = append(words, word)
	}
	c.offer(words, followedBy(" "))
}

func (c *Completion) functions(tables bool) {
	var names []string
	for _, f := range engine.Functions() { // these need no lookup
		if _, isTable := f.(*tablefunc.Table); isTable == tables && engine.KindOf(f) == engine.Call {
			names = append(names, f.Describe().Name)
		}
	}
	for _, f := range c.catalog.functions() {
		if f.isTable == tables {
			names = append(names, f.name)
		}
	}
	if c.prefix == c.Typed {
		c.offer(names, followedBy("("))
	}
}

// relations offers the tables and views after qualifiers, and the ways on to others.
func (c *Completion) relations(qualifiers []string) {
	var names, containers []string
	for _, r := range c.catalog.relations(qualifiers) {
		switch {
		case len(qualifiers) == 1 && strings.EqualFold(qualifiers[0], r.database) && !r.inDefault:
			containers = append(containers, r.schema+".")
		case r.within(qualifiers):
			names = append(names, r.name)
		case qualifiers == nil && r.inDefault:
			containers = append(containers, r.database+".")
		case qualifiers == nil:
			containers = append(containers, r.database+".", r.schema+".")
		}
	}
	if qualifiers == nil {
		containers = append(containers, each.Map(c.catalog.local().remotes, func(r engine.Remote) string { return r.Name + "." })...)
	}
	c.offer(names, c.name)
	c.offer(containers, func(label string) string { return c.name(strings.TrimSuffix(label, ".")) + "." })
}

// columns offers the columns of the statement's sources, or the fields of one of them.
func (c *Completion) columns(statement string, qualifiers []string) {
	var names []string
	for _, s := range sourcesOf(statement, c.catalog.keywords()) {
		path := qualifiers
		if len(path) > 0 && strings.EqualFold(path[0], s.alias) {
			path = path[1:]
		}
		fields := c.catalog.columns(s)
		for _, name := range path {
			i := slices.IndexFunc(fields, func(f tablefunc.Column) bool { return strings.EqualFold(f.Name, name) })
			if i < 0 {
				fields = nil
				break
			}
			fields, _ = fields[i].Type.(tablefunc.Struct)
		}
		for _, f := range fields {
			names = append(names, f.Name)
		}
	}
	c.offer(names, c.name)
}

// callee returns the declaration of the function or COPY format whose brackets are open.
func callee(head phrase) (tablefunc.Function, bool) {
	open := head.bracket()
	name, kind := head.at(open-1), engine.Call
	for i := open + 1; i < len(head); i++ {
		if head.at(0) == "copy" && head.at(i) == "format" {
			name, kind = strings.Trim(head.at(i+1), "'"), engine.Format
		}
	}
	for _, f := range engine.Functions() {
		if head.at(open) == "(" && f.Describe().Name == name && engine.KindOf(f) == kind {
			return f, true
		}
	}
	return nil, false
}

// parameters offers the named parameters that a call lacks, and reports whether one fits.
func (c *Completion) parameters(head phrase) bool {
	open, last := head.bracket(), head.at(len(head)-1)
	var names []string
	suffix := " = "
	switch f, ours := callee(head); {
	case head.at(open) != "(":
	case head.at(0) == "copy" && last == "format":
		names, suffix = []string{"csv", "json", "parquet"}, ""
		for _, f := range engine.Functions() {
			if engine.KindOf(f) == engine.Format {
				names = append(names, f.Describe().Name)
			}
		}
	case last != "," && last != "(":
	case ours:
		names = each.Map(f.Describe().Named, func(p tablefunc.Param) string { return p.Name })
		if engine.KindOf(f) == engine.Format {
			suffix = " "
		}
	case open > 0 && head[:open-1].wantsSource():
		for _, f := range c.catalog.functions() {
			if f.name == head.at(open-1) {
				names = append(names, f.params...)
			}
		}
	}
	for i := open + 1; i < len(head); i++ {
		names = slices.DeleteFunc(names, func(name string) bool { return name == head.at(i) })
	}
	c.offer(names, followedBy(suffix))
	return len(c.Candidates) > 0
}

// constant completes an open string: with a parameter's choices, or else with a connection or a path.
func (c *Completion) constant(head phrase, closed bool) {
	if !strings.HasPrefix(c.Typed, "'") {
		return
	}
	quote := func(text string) string {
		literal := sqltext.String(text)
		if closed || strings.HasSuffix(text, "/") {
			return strings.TrimSuffix(literal, "'")
		}
		return literal
	}
	if f, ok := callee(head); ok {
		param := head.at(head.outward(func(text string) bool { return text == "," }) + 1)
		for _, p := range f.Describe().Named {
			if choices, ok := p.Type.(tablefunc.Enum); ok && p.Name == param {
				c.offer(slices.Clone(choices), quote)
				return
			}
		}
	}
	if strings.HasPrefix(c.prefix, "@") {
		all, _ := connections.All() // the statement will tell of a mistake in the file
		c.offer(each.Map(all, func(one connections.Connection) string { return "@" + one.Name }), quote)
	}
	c.paths(quote)
}

func (c *Completion) paths(quote func(path string) string) {
	dir, base := filepath.Split(c.prefix)
	entries, _ := os.ReadDir(cmp.Or(files.ExpandHome(dir), "."))
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasPrefix(name, base) || base == "" && name[0] == '.' {
			continue
		}
		if info, err := os.Stat(files.ExpandHome(dir) + name); err == nil && info.IsDir() {
			name += "/"
		}
		c.Candidates = append(c.Candidates, Candidate{name, quote(dir + name)})
	}
}

func (c *Completion) command(line string) {
	name, argument, hasArgument := strings.Cut(line, " ")
	if !hasArgument {
		c.Typed, c.prefix = name, name
		c.offer(slices.Clone(c.catalog.commands), followedBy(" "))
		return
	}
	c.Typed = strings.TrimLeft(strings.TrimPrefix(argument, "--readonly "), " ")
	c.prefix = strings.TrimLeft(c.Typed, `'"`)
	var choices []string
	switch usage := c.catalog.usage(name); {
	case usage == "on|off":
		choices = []string{"on", "off"}
	case strings.Contains(usage, "MODE"):
		choices = render.ModeNames()
	case strings.Contains(usage, "NAME"):
		choices = help.Names()
	case strings.Contains(usage, "PATTERN"):
		choices = append(each.Map(c.catalog.local().relations, func(r relation) string { return r.name }),
			each.Map(c.catalog.local().remotes, func(r engine.Remote) string { return r.Name })...)
	case strings.Contains(usage, "FILE"):
		c.paths(script.QuoteWord)
	}
	c.offer(choices, script.QuoteWord)
}

// Shared returns the start that all candidates have in common.
func (c *Completion) Shared() string {
	shared := []rune(c.Candidates[0].Text)
	for _, other := range c.Candidates {
		for !strings.HasPrefix(other.Text, string(shared)) {
			shared = shared[:len(shared)-1]
		}
	}
	return string(shared)
}
