package shell

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/term"
)

const (
	prompt       = "gadwall> "
	continuation = "    ...> "
)

// errAbandoned is Ctrl-C at the prompt.
var errAbandoned = errors.New("the input was abandoned")

// interact reads and runs what the user types, until Ctrl-D or .quit.
func (s *session) interact(ctx context.Context) error {
	// No Ctrl-C ends the shell, whether or not a statement is there to be cancelled.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT)
	ctx, stop := untilSignal(ctx, syscall.SIGHUP)
	defer stop()
	defer func() { s.failed = false }() // the user has seen every error
	if state, err := term.GetState(int(os.Stdin.Fd())); err == nil {
		// A signal leaves the editor behind, with the terminal still raw.
		defer func() { _ = term.Restore(int(os.Stdin.Fd()), state) }()
	}

	rows, err := texts(ctx, s.conn, "SELECT version()")
	if err != nil {
		return err
	}
	fmt.Fprintf(s.stderr, "%s\nEnter .help for commands and functions. Ctrl-D leaves.\n", version(rows[0][0]))

	past := &history{secrets: s.secrets}
	path, err := historyPath()
	if err == nil {
		err = past.load(path)
	}
	s.warnOfHistory(err)
	read := s.plainReader()
	edited := s.stdout.terminal && os.Getenv("TERM") != "dumb"
	if edited {
		read = newEditor(past, s.stdout.palette, func() *catalog { return s.catalog }).read
	}
	for {
		if s.catalog == nil {
			s.catalog = newCatalog(ctx, s.database)
		}
		text, err := await(ctx, read)
		switch {
		case errors.Is(err, errAbandoned):
			continue
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			if edited {
				fmt.Fprintln(s.stdout.w, endBracketedPaste)
			}
			return err
		}
		s.warnOfHistory(past.add(text))
		if err := s.runTyped(ctx, text); endsSession(err) || ctx.Err() != nil {
			return err
		} else if err != nil {
			printError(s.stderr, err)
		}
	}
}

// runTyped runs text until Ctrl-C.
func (s *session) runTyped(ctx context.Context, text string) error {
	ctx, stop := untilSignal(ctx, syscall.SIGINT)
	defer stop()
	s.catalog.forget()
	err := s.runText(ctx, text)
	if ctx.Err() != nil && isTerminal(s.stderr) {
		fmt.Fprint(s.stderr, "\r") // the message covers the ^C that the terminal has echoed
	}
	return err
}

func (s *session) warnOfHistory(err error) {
	if err != nil {
		fmt.Fprintln(s.stderr, "Warning: history will not be kept:", printable(err.Error()))
	}
}

// plainReader reads whole statements where the editor, which draws on standard output, cannot.
func (s *session) plainReader() func() (string, error) {
	input := bufio.NewReader(s.stdin)
	return func() (text string, err error) {
		for next := prompt; err == nil && (text == "" || !complete(text)); next = continuation {
			fmt.Fprint(s.stderr, next)
			var line string
			line, err = input.ReadString('\n')
			text += line
		}
		return text, err
	}
}
