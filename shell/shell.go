// Package shell is the gadwall command: its flags, the interactive shell, scripts and
// the printing of results.
package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/urfave/cli/v2"
)

// Main runs the command with the arguments of [os.Args] and returns its exit code.
// It takes over the process's standard streams and signals.
func Main(args []string) int {
	// A write to a closed pipe then fails, so that cursors and the database get closed.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := untilSignal(context.Background(), syscall.SIGTERM)
	defer stop()

	app := newApp()
	command, args, err := arrange(app, args)
	if err != nil {
		if command != nil {
			err = command.OnUsageError(nil, err, true) // which may have an exit code of its own
		}
		return exitCode(app.ErrWriter, err)
	}
	if command != nil { // the shell has its own use for Ctrl-C
		ctx, stop = untilSignal(ctx, syscall.SIGINT)
		defer stop()
	}
	return exitCode(app.ErrWriter, app.RunContext(ctx, args))
}

func newApp() *cli.App {
	o := new(options)
	app := &cli.App{
		Name:  "gadwall",
		Usage: "DuckDB SQL over MongoDB, SQL databases and text files",
		UsageText: "gadwall [FLAGS] [DBFILE [SQL]]\n" +
			"gadwall COMMAND [FLAGS] [ARGUMENTS]",
		Description: "On a terminal gadwall is an interactive shell; elsewhere it runs the SQL on standard input.\n" +
			"Without a DBFILE the database is in memory. Flags take one dash or two.",
		Flags:           o.flags(),
		Action:          o.run,
		Commands:        []*cli.Command{runCommand(), exportCommand(), functionsCommand(), completionCommand()},
		HideHelpCommand: true,
		Reader:          os.Stdin,
		Writer:          os.Stdout,
		ErrWriter:       os.Stderr,
		// Passwords, queries and -D values have commas and spaces.
		DisableSliceFlagSeparator: true,
		ExitErrHandler:            func(*cli.Context, error) {},
		OnUsageError:              usageError,
	}
	for _, command := range app.Commands {
		command.HideHelpCommand = true // "help" may be the name of a file
		if command.OnUsageError == nil {
			command.OnUsageError = usageError
		}
	}
	return app
}

// usageError keeps the help text, which urfave/cli would print, out of standard output.
func usageError(_ *cli.Context, err error, _ bool) error { return err }

// An exit ends the program with a code and nothing more to say.
type exit int

func (e exit) Error() string { return "" }
func (e exit) ExitCode() int { return int(e) }

// A signalled is the cause of a context that a signal ended.
type signalled syscall.Signal

func (s signalled) ExitCode() int { return 128 + int(s) }

func (s signalled) Error() string {
	if syscall.Signal(s) == syscall.SIGINT {
		return "interrupted"
	}
	return syscall.Signal(s).String()
}

// untilSignal returns a context that ends with the first such signal. Unless something
// else listens for it, a second one kills the process.
func untilSignal(ctx context.Context, sig syscall.Signal) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	received := make(chan os.Signal, 1)
	signal.Notify(received, sig)
	go func() {
		defer signal.Stop(received)
		select {
		case <-received:
			cancel(signalled(sig))
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}

// exitCode prints err, if there is something to say, and returns the code it calls for.
func exitCode(stderr io.Writer, err error) int {
	switch {
	case err == nil:
		return 0
	case readerLeft(err):
		return signalled(syscall.SIGPIPE).ExitCode()
	}
	printError(stderr, err)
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

// version returns Gadwall's version and that of the engine in it.
func version(engine string) string {
	own := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		own = info.Main.Version
	}
	return fmt.Sprintf("Gadwall %s, DuckDB %s", own, engine)
}
