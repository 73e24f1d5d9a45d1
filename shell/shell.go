// Package shell is the gadwall command.
package shell

import "github.com/urfave/cli/v2"

// Main runs the command.
func Main(args []string) error {
	return (&cli.App{Name: "gadwall", Commands: []*cli.Command{runCommand(), exportCommand()}}).Run(args)
}
