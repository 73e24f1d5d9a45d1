package shell

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/reeflective/readline"
	"github.com/reeflective/readline/inputrc"
)

const startBracketedPaste, endBracketedPaste = "\x1b[?2004h", "\x1b[?2004l"

// An editor reads statements from the terminal. Nothing else knows the library.
type editor struct {
	*readline.Shell
	palette
	catalog func() *catalog
	past    *history
	menu    menu
	search  *search // nil unless Ctrl-R is at work
}

// A menu is what shows below the input after Tab, until the input changes.
type menu struct {
	// input is the text that it belongs to, and cursor the place in that.
	input  string
	cursor int
	// typed is what the next choice replaces.
	typed      string
	candidates []candidate
	chosen     int // -1 before the first choice
	note       string
}

func newEditor(past *history, p palette, catalog func() *catalog) *editor {
	e := &editor{Shell: readline.NewShell(inputrc.WithApp("gadwall")), palette: p, catalog: catalog, past: past}
	e.Prompt.Primary(func() string { return p.paint(bold, prompt) })
	e.History.Add("history", past)
	e.AcceptMultiline = func(input []rune) bool { return complete(string(input)) }
	e.SyntaxHighlighter = e.display
	e.Hint.SetProvider(func(input []rune, cursor int) []rune {
		if string(input) != e.menu.input || cursor != e.menu.cursor {
			e.menu = menu{}
		}
		if e.search != nil {
			return []rune(e.search.render(p))
		}
		return []rune(e.menu.render(terminalWidth(os.Stdout), p))
	})
	for name, value := range map[string]any{
		"enable-bracketed-paste": true,
		"convert-meta":           false,
		"input-meta":             true,
		"output-meta":            true,
		// display draws the continuation prompt.
		"multiline-column": false,
		// The library colours what follows this text, even within strings. No input has a NUL.
		"comment-begin": "-- \x00",
		// Asking the terminal for its cursor loses the keys that arrive with the answer.
		"cursor-position-probe": false,
	} {
		_ = e.Config.Set(name, value) // it cannot fail
	}
	commands := e.Keymap.Commands()
	accept := commands["accept-line"]
	e.Keymap.Register(map[string]func(){
		"self-insert":            func() { e.insert(accept) },
		"insert-newline":         func() { e.Cursor().InsertAt('\n') },
		"abort":                  e.abandon,
		"complete":               func() { e.complete(+1) },
		"menu-complete":          func() { e.complete(+1) },
		"menu-complete-backward": func() { e.complete(-1) },
		"previous-history":       commands["up-line-or-history"],
		"next-history":           commands["down-line-or-history"],
	})
	e.bind("\x1b[Z", "menu-complete-backward") // Shift-Tab
	// Alt-Enter. In vi mode these are two keys, Escape and Enter.
	_ = e.Config.Bind("emacs", string(inputrc.Enmeta('\r')), "insert-newline", false) // it cannot fail
	e.bindSuspend()
	e.bindSearch()
	return e
}

func (e *editor) bind(keys, command string) {
	for _, keymap := range []string{"emacs", "vi-insert"} {
		_ = e.Config.Bind(keymap, keys, command, false) // it cannot fail
	}
}

// abandon is Ctrl-C. The library's abort would take keys that were typed after it.
func (e *editor) abandon() {
	e.Display.AcceptLine()
	e.History.Accept(false, false, errAbandoned)
}

func (e *editor) read() (string, error) {
	e.catalog().allow(200 * time.Millisecond)
	e.catalog().keywords() // for the first key's colour
	return e.Readline()
}

// display returns the input as the library is to draw it. Only what takes no cells may
// be added, since the library places the cursor by the input itself.
func (e *editor) display(input []rune) string {
	shown := slices.DeleteFunc(slices.Clone(input), func(r rune) bool { return steersTerminal(r) && r != '\n' && r != '\t' })
	e.catalog().allow(0)
	text := highlight(string(shown), e.catalog().keywords(), e.palette)
	// The library takes colours for cells, and so fails to clear the rest of a line that
	// has many. The space wraps a line that fills its row, as the library counts on.
	const clearRest = " \x1b[K"
	// It indents further lines by the prompt's width.
	text = strings.ReplaceAll(text, "\n", clearRest+"\n"+strings.Repeat("\b", len(continuation))+e.paint(grey, continuation))
	// It also needs spare lines below the input: go down two, scrolling if need be, and back.
	return text + "\x1bD\x1bD\x1bM\x1bM"
}

// insert takes the place of the library's self-insert, which keeps only the first rune
// of a letter with accents, and moves the cursor by cells instead of runes.
func (e *editor) insert(accept func()) {
	keys := e.Keys.Caller()
	if string(keys) == "\r\n" { // they count as one letter
		accept()
		return
	}
	e.History.SkipSave()
	e.Cursor().InsertAt(keys...)
}

// complete is Tab. It adds what is certain, then lists the candidates, then steps through them.
func (e *editor) complete(step int) {
	input, cursor := *e.Line(), e.Cursor().Pos()
	before, after := string(input[:cursor]), string(input[cursor:])
	indent := before[strings.LastIndexByte(before, '\n')+1:]
	m := &e.menu
	switch {
	case len(m.candidates) > 0:
		if m.chosen < 0 && step < 0 {
			m.chosen = 0
		}
		m.chosen = (m.chosen + step + len(m.candidates)) % len(m.candidates)
		e.replaceTyped(m.candidates[m.chosen].text)
	case strings.TrimSpace(indent) == "" || !e.Keys.Empty():
		// With more keys waiting, this is a paste that the terminal has not marked.
		e.Cursor().InsertAt('\t')
	default:
		names := e.catalog()
		names.allow(400 * time.Millisecond)
		c := completeAt(names, before, after)
		*m = menu{typed: c.typed, chosen: -1}
		switch {
		case names.behind: // what is known so far would be a wrong guess
			m.note = "Still looking up names; press Tab again."
		case len(c.candidates) == 1:
			e.replaceTyped(c.candidates[0].text)
		case len(c.candidates) > 1:
			if m.candidates = c.candidates; len(c.shared()) > len(c.typed) {
				e.replaceTyped(c.shared())
			}
		}
	}
	m.input, m.cursor = string(*e.Line()), e.Cursor().Pos()
}

func (e *editor) replaceTyped(text string) {
	input, end := *e.Line(), e.Cursor().Pos()
	before := append(slices.Clone(input[:max(0, end-utf8.RuneCountInString(e.menu.typed))]), []rune(text)...)
	e.setInput(slices.Concat(before, input[end:]), len(before))
	e.menu.typed = text
}

func (e *editor) setInput(input []rune, cursor int) {
	e.Line().Set(input...)
	e.Cursor().Set(cursor)
}

// render shows the page of candidates that has the chosen one.
func (m menu) render(width int, p palette) string {
	const pageRows = 8
	if len(m.candidates) == 0 {
		return p.paint(grey, m.note)
	}
	labels := make([]string, len(m.candidates))
	for i, c := range m.candidates {
		labels[i] = c.label
	}
	rows, perRow := inColumns(labels, width, func(i int, label string) string {
		if i == m.chosen {
			return p.paint(reverse, label)
		}
		return label
	})
	first := max(0, m.chosen) / perRow / pageRows * pageRows
	end := min(first+pageRows, len(rows))
	page := rows[first:end:end]
	if end < len(rows) {
		page = append(page, p.paint(grey, fmt.Sprintf("and %d more", len(labels)-end*perRow)))
	}
	return strings.Join(page, "\r\n")
}
