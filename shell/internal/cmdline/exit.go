package cmdline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/gadwall-db/gadwall/internal/redact"
	"github.com/gadwall-db/gadwall/shell/internal/tty"
)

// An Exit ends the program with a code and nothing more to say.
type Exit int

func (e Exit) Error() string { return "" }

// ExitCode makes it a [cli.ExitCoder].
func (e Exit) ExitCode() int { return int(e) }

// A signalled is the cause of a context that a signal ended.
type signalled syscall.Signal

func (s signalled) ExitCode() int { return 128 + int(s) }

func (s signalled) Error() string {
	if syscall.Signal(s) == syscall.SIGINT {
		return "interrupted"
	}
	return syscall.Signal(s).String()
}

// Fail gives err a command's own exit code, unless a signal or a closed pipe is its cause.
func Fail(ctx context.Context, err error, code int) error {
	if readerLeft(err) {
		return err
	}
	if cause, ok := errors.AsType[signalled](context.Cause(ctx)); ok {
		code = cause.ExitCode()
	}
	return cli.Exit(err, code)
}

// IsFinal reports whether err is one that no script and no shell goes on after.
func IsFinal(err error) bool {
	_, quit := errors.AsType[Exit](err)
	return quit || readerLeft(err)
}

// exitCode prints err, if there is something to say, and returns the code it calls for.
func exitCode(stderr io.Writer, err error) int {
	switch {
	case err == nil:
		return 0
	case readerLeft(err):
		return signalled(syscall.SIGPIPE).ExitCode()
	}
	PrintError(stderr, err)
	if coder, ok := errors.AsType[cli.ExitCoder](err); ok {
		return coder.ExitCode()
	}
	return 1
}

// readerLeft reports whether err is that of writing to standard output in `gadwall | head`.
func readerLeft(err error) bool {
	failed, ok := errors.AsType[*fs.PathError](err)
	return ok && failed.Path == os.Stdout.Name() && errors.Is(failed, syscall.EPIPE)
}

// A Placed error has a message that begins with its place, and has its label behind that.
type Placed interface {
	error
	Placed()
}

// Labelled returns the message of err, starting with "Error:" or DuckDB's own kind of error.
func Labelled(err error) string {
	message := err.Error()
	_, located := errors.AsType[Placed](err)
	if kind, _, _ := strings.Cut(message, ": "); located || strings.HasSuffix(kind, " Error") {
		return message
	}
	return "Error: " + message
}

// PrintError writes the message of err, with no password and nothing that steers a terminal.
func PrintError(w io.Writer, err error) {
	if err.Error() == "" {
		return
	}
	message := strings.TrimSpace(redact.Known(Labelled(err), nil))
	label, rest, _ := strings.Cut(tty.PrintableLines(strings.ReplaceAll(message, "\t", " ")), "Error:")
	fmt.Fprintln(w, tty.PaletteFor(w).Paint(tty.Red, label+"Error:")+rest)
}
