package shell

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A candidate is one way to finish what is being typed.
type candidate struct {
	// label is what the user sees and what must match. Text takes the place of what was typed.
	label, text string
}

// A completion gathers the candidates for the text just before the cursor.
type completion struct {
	catalog *catalog
	// typed is the text that a candidate replaces, and prefix is that without its quotes.
	typed, prefix string
	candidates    []candidate
}

// completeAt returns the completion at a cursor that stands between before and after.
func completeAt(c *catalog, before, after string) *completion {
	var split splitter
	split.feed(before)
	current := ""
	if unfinished := split.end(); len(unfinished) > 0 {
		current = unfinished[0].text
	}
	result := &completion{catalog: c}
	if strings.HasPrefix(current, ".") {
		result.command(current)
		return result
	}
	var last token
	for _, last = range tokens(current) {
		continue
	}
	switch {
	case last.kind == commentToken, last.kind == numberToken, last.kind == stringToken && !last.open:
		return result
	case last.kind == wordToken, last.open:
		result.typed, result.prefix = last.text, unquote(last.text)
	}
	head, tail := phraseOf(strings.TrimSuffix(current, result.typed)), phraseOf(after)
	if end := slices.IndexFunc(tail, func(t token) bool { return t.text == ";" }); end >= 0 {
		tail = tail[:end]
	}
	if last.kind == stringToken {
		result.constant(head, strings.HasPrefix(after, "'"))
	} else {
		result.sql(head, tail)
	}
	return result
}

// offer adds the candidates that match, in order and behind those that are there.
func (c *completion) offer(labels []string, text func(label string) string) {
	slices.SortFunc(labels, func(a, b string) int { return cmp.Compare(strings.ToLower(a), strings.ToLower(b)) })
	for _, label := range labels {
		matches := strings.HasPrefix(strings.ToLower(label), strings.ToLower(c.prefix))
		if matches && !slices.ContainsFunc(c.candidates, func(old candidate) bool { return old.label == label }) {
			c.candidates = append(c.candidates, candidate{label, text(label)})
		}
	}
}

func followedBy(suffix string) func(string) string {
	return func(label string) string { return label + suffix }
}

// name writes an identifier, in quotes if it needs them or the user has opened them.
func (c *completion) name(name string) string {
	if isPlainName(name) && !c.catalog.keywords()[strings.ToLower(name)] && !strings.HasPrefix(c.typed, `"`) {
		return name
	}
	return sqltext.Name(name)
}

func (c *completion) sql(head, tail phrase) {
	qualifiers, head := head.qualifiers()
	if head.wantsSource() {
		c.relations(qualifiers)
		if qualifiers == nil && len(c.candidates) == 0 {
			c.functions(true)
		}
	} else if !c.parameters(head) {
		// The symbol keeps what follows the cursor from passing for an alias.
		c.columns(slices.Concat(head, phrase{{kind: symbolToken, text: "?"}}, tail), qualifiers)
	}
	// The user's own names are few and likely, so the rest is offered only for want of them.
	if len(c.candidates) > 0 || qualifiers != nil || c.prefix == "" || c.prefix != c.typed {
		return
	}
	c.keywords(isCommon)
	if last := len(head) - 1; last >= 0 && (head[last].kind == symbolToken && head.at(last) != ")" || c.catalog.keywords()[head.at(last)]) {
		c.functions(head.wantsSource())
	}
	if len(c.candidates) == 0 {
		c.keywords(func(string, bool) bool { return true })
	}
}

// keywords are offered in the letter case that the user has begun.
func (c *completion) keywords(wanted func(word string, reserved bool) bool) {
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

func (c *completion) functions(tables bool) {
	var names []string
	for _, f := range declared() { // these need no lookup
		if _, isTable := f.(*tablefunc.Table); isTable == tables && !isFormat(f) {
			names = append(names, f.Describe().Name)
		}
	}
	for _, f := range c.catalog.functions() {
		if f.isTable == tables {
			names = append(names, f.name)
		}
	}
	if c.prefix == c.typed {
		c.offer(names, followedBy("("))
	}
}

// relations offers the tables and views after qualifiers, and the ways on to others.
func (c *completion) relations(qualifiers []string) {
	var names, containers []string
	for _, r := range c.catalog.relations() {
		switch {
		case len(qualifiers) == 1 && strings.EqualFold(qualifiers[0], r.database) && r.schema != "main":
			containers = append(containers, r.schema+".")
		case r.within(qualifiers):
			names = append(names, r.name)
		case qualifiers == nil && r.schema == "main":
			containers = append(containers, r.database+".")
		case qualifiers == nil:
			containers = append(containers, r.database+".", r.schema+".")
		}
	}
	c.offer(names, c.name)
	c.offer(containers, func(label string) string { return c.name(strings.TrimSuffix(label, ".")) + "." })
}

// columns offers the columns of the statement's sources, or the fields of one of them.
func (c *completion) columns(statement phrase, qualifiers []string) {
	var names []string
	for _, s := range statement.sources(c.catalog.keywords()) {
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
	name, format := head.at(open-1), false
	for i := open + 1; i < len(head); i++ {
		if head.at(0) == "copy" && head.at(i) == "format" {
			name, format = strings.Trim(head.at(i+1), "'"), true
		}
	}
	for _, f := range declared() {
		if head.at(open) == "(" && f.Describe().Name == name && isFormat(f) == format {
			return f, true
		}
	}
	return nil, false
}

// parameters offers the named parameters that a call lacks, and reports whether one fits.
func (c *completion) parameters(head phrase) bool {
	open, last := head.bracket(), head.at(len(head)-1)
	var names []string
	suffix := " = "
	switch f, ours := callee(head); {
	case head.at(open) != "(":
	case head.at(0) == "copy" && last == "format":
		names, suffix = []string{"csv", "json", "parquet"}, ""
		for _, f := range declared() {
			if isFormat(f) {
				names = append(names, f.Describe().Name)
			}
		}
	case last != "," && last != "(":
	case ours:
		for _, p := range f.Describe().Named {
			names = append(names, p.Name)
		}
		if isFormat(f) {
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
	return len(c.candidates) > 0
}

// constant completes an open string: with a parameter's choices, or else with a path.
func (c *completion) constant(head phrase, closed bool) {
	if !strings.HasPrefix(c.typed, "'") {
		return
	}
	c.prefix = strings.ReplaceAll(c.typed[1:], "''", "'")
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
	c.paths(quote)
}

func (c *completion) paths(quote func(path string) string) {
	dir, base := filepath.Split(c.prefix)
	entries, _ := os.ReadDir(cmp.Or(expandHome(dir), "."))
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasPrefix(name, base) || base == "" && name[0] == '.' {
			continue
		}
		if info, err := os.Stat(expandHome(dir) + name); err == nil && info.IsDir() {
			name += "/"
		}
		c.candidates = append(c.candidates, candidate{name, quote(dir + name)})
	}
}

func (c *completion) command(line string) {
	name, argument, hasArgument := strings.Cut(line, " ")
	if !hasArgument {
		c.typed, c.prefix = name, name
		c.offer(dotNames(), followedBy(" "))
		return
	}
	c.typed = strings.TrimLeft(strings.TrimPrefix(argument, "--readonly "), " ")
	c.prefix = strings.TrimLeft(c.typed, `'"`)
	var choices []string
	switch command, _ := findCommand(name); {
	case command.usage == "on|off":
		choices = []string{"on", "off"}
	case strings.Contains(command.usage, "MODE"):
		choices = modeNames()
	case strings.Contains(command.usage, "NAME"):
		for _, f := range declared() {
			choices = append(choices, f.Describe().Name)
		}
	case strings.Contains(command.usage, "PATTERN"):
		for _, r := range c.catalog.relations() {
			choices = append(choices, r.name)
		}
	case strings.Contains(command.usage, "FILE"):
		c.paths(commandWord)
	}
	c.offer(choices, commandWord)
}

// commandWord quotes an argument of a dot command, if it needs that. A folder stays open.
func commandWord(word string) string {
	quote := "'"
	if strings.Contains(word, quote) {
		quote = `"`
	}
	switch {
	case !strings.ContainsAny(word, ` '"`):
		return word
	case strings.HasSuffix(word, "/"):
		return quote + word
	}
	return quote + word + quote
}

// shared returns the start that all candidates have in common.
func (c *completion) shared() string {
	shared := []rune(c.candidates[0].text)
	for _, other := range c.candidates[1:] {
		n := 0
		for _, r := range other.text {
			if n == len(shared) || shared[n] != r {
				break
			}
			n++
		}
		shared = shared[:n]
	}
	return string(shared)
}
