// Package editor reads statements from the keyboard, with colours, completion and a
// history. Nothing else knows the line-editing library.
package editor

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/reeflective/readline"
	"github.com/reeflective/readline/inputrc"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqllex"
	"github.com/gadwall-db/gadwall/shell/internal/complete"
	"github.com/gadwall-db/gadwall/shell/internal/script"
	"github.com/gadwall-db/gadwall/shell/internal/tty"
)

const prompt, continuation = "gadwall> ", "    ...> "

// ErrAbandoned is Ctrl-C at the prompt.
var ErrAbandoned = errors.New("the input was abandoned")

// The editor has the terminal mark pastes. Whoever leaves it behind ends that.
const (
	startBracketedPaste = "\x1b[?2004h"
	EndBracketedPaste   = "\x1b[?2004l"
)

// A Reader returns the next whole input, with the names of a catalog for completion.
type Reader func(*complete.Catalog) (string, error)

type editor struct {
	*readline.Shell
	tty.Palette
	catalog *complete.Catalog
	past    source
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
	candidates []complete.Candidate
	chosen     int // -1 before the first choice
	note       string
}

// New returns a reader that edits on the terminal of standard input and output.
func New(past *History) Reader {
	p := tty.PaletteFor(os.Stdout)
	e := &editor{Shell: readline.NewShell(inputrc.WithApp("gadwall")), Palette: p, past: source{past}}
	e.Prompt.Primary(func() string { return p.Paint(tty.Bold, prompt) })
	e.History.Add("history", e.past)
	e.AcceptMultiline = func(input []rune) bool { return script.IsComplete(string(input)) }
	e.SyntaxHighlighter = e.display
	e.Hint.SetProvider(func(input []rune, cursor int) []rune {
		if string(input) != e.menu.input || cursor != e.menu.cursor {
			e.menu = menu{}
		}
		if e.search != nil {
			return []rune(e.search.render(p))
		}
		return []rune(e.menu.render(tty.Columns(os.Stdout), p))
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
	return e.read
}

func (e *editor) bind(keys, command string) {
	for _, keymap := range []string{"emacs", "vi-insert"} {
		_ = e.Config.Bind(keymap, keys, command, false) // it cannot fail
	}
}

// abandon is Ctrl-C. The library's abort would take keys that were typed after it.
func (e *editor) abandon() {
	e.Display.AcceptLine()
	e.History.Accept(false, false, ErrAbandoned)
}

func (e *editor) read(catalog *complete.Catalog) (string, error) {
	e.catalog = catalog
	catalog.Keywords(200 * time.Millisecond) // for the first key's colour
	return e.Readline()
}

// display returns the input as the library is to draw it. Only what takes no cells may
// be added, since the library places the cursor by the input itself.
func (e *editor) display(input []rune) string {
	shown := slices.DeleteFunc(slices.Clone(input), func(r rune) bool { return tty.Steers(r) && r != '\n' && r != '\t' })
	text := highlight(string(shown), e.catalog.Keywords(0), e.Palette)
	// The library takes colours for cells, and so fails to clear the rest of a line that
	// has many. The space wraps a line that fills its row, as the library counts on.
	const clearRest = " \x1b[K"
	// It indents further lines by the prompt's width.
	text = strings.ReplaceAll(text, "\n", clearRest+"\n"+strings.Repeat("\b", len(continuation))+e.Paint(tty.Grey, continuation))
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
		e.replaceTyped(m.candidates[m.chosen].Text)
	case strings.TrimSpace(indent) == "" || !e.Keys.Empty():
		// With more keys waiting, this is a paste that the terminal has not marked.
		e.Cursor().InsertAt('\t')
	default:
		c, ready := e.catalog.At(before, after, 400*time.Millisecond)
		*m = menu{typed: c.Typed, chosen: -1}
		switch {
		case !ready: // what is known so far would be a wrong guess
			m.note = "Still looking up names; press Tab again."
		case len(c.Candidates) == 1:
			e.replaceTyped(c.Candidates[0].Text)
		case len(c.Candidates) > 1:
			if m.candidates = c.Candidates; len(c.Shared()) > len(c.Typed) {
				e.replaceTyped(c.Shared())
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
func (m menu) render(width int, p tty.Palette) string {
	const pageRows = 8
	if len(m.candidates) == 0 {
		return p.Paint(tty.Grey, m.note)
	}
	labels := each.Map(m.candidates, func(c complete.Candidate) string { return c.Label })
	rows, perRow := tty.InColumns(labels, width, func(i int, label string) string {
		if i == m.chosen {
			return p.Paint(tty.Reverse, label)
		}
		return label
	})
	first := max(0, m.chosen) / perRow / pageRows * pageRows
	end := min(first+pageRows, len(rows))
	page := rows[first:end:end]
	if end < len(rows) {
		page = append(page, p.Paint(tty.Grey, fmt.Sprintf("and %d more", len(labels)-end*perRow)))
	}
	return strings.Join(page, "\r\n")
}

// Plain returns a reader that does not edit, for where standard output cannot be drawn on.
func Plain(stdin io.Reader, stderr io.Writer) Reader {
	input := bufio.NewReader(stdin)
	return func(*complete.Catalog) (text string, err error) {
		for next := prompt; err == nil && (text == "" || !script.IsComplete(text)); next = continuation {
			fmt.Fprint(stderr, next)
			var line string
			line, err = input.ReadString('\n')
			text += line
		}
		return text, err
	}
}

// highlight colours SQL and dot commands. No colour runs past the end of a line.
func highlight(text string, keywords map[string]bool, p tty.Palette) string {
	var out strings.Builder
	for t := range script.Tokens(text) {
		shade := tty.Plain
		switch word := strings.ToLower(t.Text); {
		case t.Kind == sqllex.Word && word[0] == '.':
			shade = tty.Cyan
		case t.Kind == sqllex.Comment:
			shade = tty.Grey
		case t.Kind == sqllex.String:
			shade = tty.Yellow
		case t.Kind == sqllex.Number:
			shade = tty.Magenta
		case t.Kind == sqllex.Word && complete.IsCommon(word, keywords[word]):
			shade = tty.Green
		}
		out.WriteString(each.Join(strings.Split(t.Text, "\n"), "\n", func(line string) string { return p.Paint(shade, line) }))
	}
	return out.String()
}
