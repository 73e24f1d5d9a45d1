//go:build unix

package editor

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/term"
)

// bindSuspend gives Ctrl-Z the meaning that a raw terminal takes from it.
func (e *editor) bindSuspend() {
	terminal := int(os.Stdin.Fd())
	usual, err := term.GetState(terminal)
	if err != nil {
		return
	}
	e.bind("\x1a", "suspend")
	e.Keymap.Register(map[string]func(){"suspend": func() {
		e.Display.AcceptLine()
		fmt.Print(EndBracketedPaste)
		_ = term.Restore(terminal, usual) // a terminal that is gone fails the next read
		resumed := make(chan os.Signal, 1)
		signal.Notify(resumed, syscall.SIGCONT)
		defer signal.Stop(resumed)
		_ = syscall.Kill(0, syscall.SIGTSTP)
		select {
		case <-resumed:
		case <-time.After(time.Second): // without job control nothing stops
		}
		_, _ = term.MakeRaw(terminal)
		fmt.Print(startBracketedPaste)
		e.Display.PrintPrimaryPrompt()
	}})
}
