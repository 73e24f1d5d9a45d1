package editor

import (
	"slices"
	"strings"
	"unicode"

	"github.com/gadwall-db/gadwall/shell/internal/tty"
)

// A search is Ctrl-R in progress: the input shows the newest entry of the history that
// has the text typed since. The library's own search would read that text as a regular
// expression, which SQL's stars and brackets are not, and print entries raw.
type search struct {
	query []rune
	// found is the index of the entry that is shown, and original the input before it.
	found    int
	original []rune
	failed   bool
}

// bindSearch lets a search have the keys that it needs. Any other key ends it, and then
// does its usual work on the entry that was found.
func (e *editor) bindSearch() {
	searching := map[string]func(s *search){
		"reverse-search-history": func(s *search) { e.find(s.found-1, -1) },
		"forward-search-history": func(s *search) { e.find(s.found+1, +1) },
		"self-insert": func(s *search) {
			s.query = append(s.query, e.Keys.Caller()...)
			e.find(min(s.found, e.past.Len()-1), -1)
		},
		"backward-delete-char": func(s *search) {
			s.query = s.query[:max(0, len(s.query)-1)]
			e.find(e.past.Len()-1, -1)
		},
		"abort": func(s *search) {
			e.search = nil
			e.setInput(s.original, len(s.original))
		},
	}
	commands := e.Keymap.Commands()
	commands["reverse-search-history"] = func() { e.search = &search{found: e.past.Len(), original: slices.Clone(*e.Line())} }
	for name, usual := range commands {
		commands[name] = func() {
			if special := searching[name]; e.search != nil && special != nil {
				special(e.search)
				return
			}
			e.search = nil
			usual()
		}
	}
}

// find shows the first entry that matches, from an index on in the direction of step.
func (e *editor) find(from, step int) {
	lower := func(text string) string { return strings.Map(unicode.ToLower, text) }
	s := e.search
	for i := from; 0 <= i && i < e.past.Len(); i += step {
		entry := []rune(e.past.entries[i])
		if before, _, ok := strings.Cut(lower(string(entry)), lower(string(s.query))); ok {
			s.found, s.failed = i, false
			e.setInput(entry, len([]rune(before)))
			return
		}
	}
	s.failed = true
}

func (s *search) render(p tty.Palette) string {
	text := p.Paint(tty.Grey, "search: ") + tty.Printable(string(s.query))
	if s.failed {
		text += p.Paint(tty.Grey, " (no match)")
	}
	return text
}
