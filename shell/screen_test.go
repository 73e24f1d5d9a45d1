package shell

import (
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"

	"github.com/gadwall-db/gadwall/shell/internal/tty"
)

const (
	up, down, leftKey = "\x1b[A", "\x1b[B", "\x1b[D"
	ctrlA, ctrlC      = "\x01", "\x03"
	ctrlD, ctrlR      = "\x04", "\x12"
	backspace         = "\x7f"

	prompt, continuation = "gadwall> ", "    ...> "
	startBracketedPaste  = "\x1b[?2004h"
	// The editor hides the cursor while it draws.
	hideCursor, showCursor = "\x1b[?25l", "\x1b[?25h"
)

// A screen is a program in a pseudo-terminal, and what a terminal makes of its output.
type screen struct {
	*user
	cmd      *exec.Cmd
	keyboard *os.File
	// changed gets a value after output, and is closed when there will be no more.
	changed chan struct{}

	mu       sync.Mutex
	terminal *vt.Emulator
	raw      []byte
}

// shell starts gadwall in a terminal of 80 by 24 and waits for its prompt.
func (u *user) shell(args ...string) *screen {
	u.Helper()
	s := u.sitAt(u.command(args...), 80, 24)
	s.expectPrompt()
	return s
}

func (u *user) sitAt(cmd *exec.Cmd, width, height int) *screen {
	s := &screen{user: u, cmd: cmd, changed: make(chan struct{}, 1), terminal: vt.NewEmulator(width, height)}
	s.keyboard = must(pty.StartWithSize(cmd, &pty.Winsize{Cols: uint16(width), Rows: uint16(height)}))(u)
	go func() {
		defer close(s.changed)
		_, _ = io.Copy(s, s.keyboard)
	}()
	go func() { _, _ = io.Copy(s.keyboard, s.terminal) }() // the terminal's answers
	u.Cleanup(func() {
		_ = cmd.Wait() // the test's context has killed it
		_ = s.keyboard.Close()
	})
	return s
}

func (s *screen) Write(output []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.raw = append(s.raw, output...)
	select {
	case s.changed <- struct{}{}:
	default:
	}
	return s.terminal.Write(output)
}

func (s *screen) press(keys string) { must(s.keyboard.WriteString(keys))(s) }

func (s *screen) paste(text string) { s.press("\x1b[200~" + text + "\x1b[201~") }

// A view is the screen at one moment.
type view struct {
	text, raw string
	// beforeCursor is the cursor's line up to the cursor.
	beforeCursor string
	// whole says that the editor is not in the middle of drawing.
	whole bool
}

func (s *screen) view() view {
	s.mu.Lock()
	defer s.mu.Unlock()
	lines := strings.Split(s.terminal.String(), "\n")
	cursor := s.terminal.CursorPosition()
	v := view{raw: string(s.raw)}
	v.whole = strings.LastIndex(v.raw, hideCursor) <= strings.LastIndex(v.raw, showCursor)
	for y, line := range lines {
		if v.text += strings.TrimRight(line, " ") + "\n"; y == cursor.Y {
			v.beforeCursor = strings.TrimRight(tty.Fitting(line, cursor.X), " ")
		}
	}
	return v
}

// await returns when a whole frame passes, and fails if the program ends without one.
func (s *screen) await(what string, shown func(view) bool) {
	s.Helper()
	var giveUp <-chan time.Time
	if deadline, ok := s.Deadline(); ok { // in time to show the screen
		giveUp = time.After(time.Until(deadline) * 3 / 4)
	}
	for v := s.view(); !v.whole || !shown(v); v = s.view() {
		select {
		case _, running := <-s.changed:
			if running || s.view() != v {
				continue
			}
		case <-giveUp:
		}
		s.Fatalf("the screen does not show %q; the cursor is after %q:\n%s", what, v.beforeCursor, v.text)
	}
}

func (s *screen) expect(text string) {
	s.Helper()
	s.await(text, func(v view) bool { return strings.Contains(v.text, text) })
}

func (s *screen) expectMatch(pattern string) {
	s.Helper()
	wanted := regexp.MustCompile(pattern)
	s.await(pattern, func(v view) bool { return wanted.MatchString(v.text) })
}

// expectInput waits until the cursor stands after line.
func (s *screen) expectInput(line string) {
	s.Helper()
	s.await(line, func(v view) bool { return v.beforeCursor == strings.TrimRight(line, " ") })
}

func (s *screen) expectPrompt() {
	s.Helper()
	s.expectInput(prompt)
}

// submit presses keys that end the input, and waits for the next prompt.
func (s *screen) submit(keys string) {
	s.Helper()
	before := strings.Count(s.view().raw, startBracketedPaste)
	s.press(keys)
	s.await("another prompt", func(v view) bool { return strings.Count(v.raw, startBracketedPaste) > before })
	s.expectPrompt()
}

func (s *screen) enter(text string) {
	s.Helper()
	s.paste(text)
	s.submit("\r")
}

// tab presses Tab, and again for as long as the shell asks for that.
func (s *screen) tab() {
	s.Helper()
	for again := true; again; {
		before := s.view()
		s.press("\t")
		s.await("an answer to Tab", func(v view) bool { return strings.Contains(v.raw[len(before.raw):], showCursor) })
		again = strings.Contains(s.view().text, "Still looking")
	}
}

func (s *screen) expectExit(code int) {
	s.Helper()
	if _ = s.cmd.Wait(); s.cmd.ProcessState.ExitCode() != code {
		s.Errorf("ended with %v, want %d:\n%s", s.cmd.ProcessState, code, s.view().text)
	}
}
