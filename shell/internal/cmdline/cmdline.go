// Package cmdline runs a command line as every command of gadwall wants it: flags in any
// place, signals that end a context, and errors that become a message and an exit code.
package cmdline

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v2"
)

// Run runs app on the process's standard streams, and returns its exit code.
func Run(app *cli.App, args []string) int {
	// A write to a closed pipe then fails, so that cursors and the database get closed.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := UntilSignal(context.Background(), syscall.SIGTERM)
	defer stop()

	configure(app)
	command, args, err := arrange(app, args)
	if err != nil {
		if command != nil {
			err = command.OnUsageError(nil, err, true) // which may have an exit code of its own
		}
		return exitCode(app.ErrWriter, err)
	}
	if command != nil { // the shell has its own use for Ctrl-C
		ctx, stop = UntilSignal(ctx, syscall.SIGINT)
		defer stop()
	}
	return exitCode(app.ErrWriter, app.RunContext(ctx, args))
}

func configure(app *cli.App) {
	app.Reader, app.Writer, app.ErrWriter = os.Stdin, os.Stdout, os.Stderr
	app.DisableSliceFlagSeparator = true // passwords, queries and -D values have commas
	app.ExitErrHandler = func(*cli.Context, error) {}
	app.HideHelpCommand, app.OnUsageError = true, usageError // "help" may be the name of a file
	for _, command := range app.Commands {
		command.HideHelpCommand = true
		if command.OnUsageError == nil {
			command.OnUsageError = usageError
		}
	}
}

// usageError keeps the help text, which urfave/cli would print, out of standard output.
func usageError(_ *cli.Context, err error, _ bool) error { return err }

// UntilSignal returns a context that ends with the first such signal. Unless something
// else listens for it, a second one kills the process.
func UntilSignal(ctx context.Context, sig syscall.Signal) (_ context.Context, stop func()) {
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
