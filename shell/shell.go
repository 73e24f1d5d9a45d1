// Package shell is the gadwall command: the interactive shell and scripts, and the
// commands beside them, each of which is a file called cmd_NAME.go.
//
// The commands share the packages below internal: cmdline for arguments, signals and exit
// codes, engine to open DuckDB, render to print results, and progress.
package shell

import (
	"github.com/urfave/cli/v2"

	"github.com/gadwall-db/gadwall/shell/internal/cmdline"
)

// Main runs the command with the arguments of [os.Args] and returns its exit code.
// It takes over the process's standard streams and signals.
func Main(args []string) int { return cmdline.Run(newApp(), args) }

func newApp() *cli.App {
	o := new(options)
	return &cli.App{
		Name:  "gadwall",
		Usage: "DuckDB SQL over MongoDB, SQL databases and text files",
		UsageText: "gadwall [FLAGS] [DBFILE [SQL]]\n" +
			"gadwall COMMAND [FLAGS] [ARGUMENTS]",
		Description: "On a terminal gadwall is an interactive shell; elsewhere it runs the SQL on standard input.\n" +
			"Without a DBFILE the database is in memory. Flags take one dash or two.",
		Flags:    o.flags(),
		Action:   o.run,
		Commands: []*cli.Command{runCommand(), exportCommand(), functionsCommand(), completionCommand()},
	}
}
