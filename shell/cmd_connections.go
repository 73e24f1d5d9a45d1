package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"text/tabwriter"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gadwall-db/gadwall/internal/connections"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/shell/internal/cmdline"
	"github.com/gadwall-db/gadwall/shell/internal/engine"
	"github.com/gadwall-db/gadwall/shell/internal/tty"
)

const connectionsUsage = "gadwall connections add NAME [URL] [--replace] [--no-test]\n" +
	"gadwall connections list | test [NAME] | remove NAME"

func connectionsCommand() *cli.Command {
	return &cli.Command{
		Name:      "connections",
		Usage:     "add, list, test or remove names for databases",
		UsageText: connectionsUsage,
		Description: "SQL reads the tables of a connection as NAME.TABLE, and @NAME stands wherever a URL does.\n" +
			"Without a URL, add reads it from standard input, or asks for it without showing it.",
		Flags: []cli.Flag{
			switchFlag("replace", "with add, give a name that is taken to the new URL"),
			switchFlag("no-test", "with add, keep the connection without trying it"),
		},
		Action: runConnections,
	}
}

// runConnections repeats no argument in an error, since any may be a URL in the wrong place.
func runConnections(c *cli.Context) error {
	verb, name, n := c.Args().First(), strings.TrimPrefix(c.Args().Get(1), "@"), c.NArg()
	switch {
	case verb == "add" && (n == 2 || n == 3):
		return addConnection(c, name)
	case c.NumFlags() > 0:
	case n == 0, verb == "list" && n == 1:
		return listConnections(c)
	case verb == "test" && n == 1:
		all, err := connections.All()
		if len(all) == 0 && err == nil {
			err = errNoConnections
		}
		return errors.Join(testConnections(c, all...), err)
	case verb == "test" && n == 2:
		found, err := connections.Find(name)
		if err != nil {
			return err
		}
		return testConnections(c, found)
	case verb == "remove" && n == 2:
		if err := connections.Remove(name); err != nil {
			return err
		}
		warnOfVariable(c, name)
		_, err := fmt.Fprintf(c.App.Writer, "Removed %s.\n", name)
		return err
	}
	return errors.New("usage: " + strings.ReplaceAll(connectionsUsage, "\n", "\n   or: "))
}

var errNoConnections = errors.New("there are no connections: add one with gadwall connections add NAME")

func addConnection(c *cli.Context, name string) (err error) {
	if strings.Contains(name, ":") {
		return errors.New("the name comes first: gadwall connections add NAME URL")
	}
	if err := connections.CheckAdd(name, c.Bool("replace")); err != nil {
		return err
	}
	url := c.Args().Get(2)
	if c.NArg() == 2 {
		if url, err = askURL(c.Context, name); err != nil {
			return err
		}
	}
	added, err := connections.New(name, url)
	if err != nil {
		return err
	}
	found := "not tried"
	if !c.Bool("no-test") {
		if found, err = engine.Survey(c.Context, added); err != nil && c.Err() == nil {
			return fmt.Errorf("%w\nNothing is saved. To keep the connection all the same, give --no-test", err)
		} else if err != nil {
			return context.Cause(c.Context)
		}
	}
	if err := connections.Add(added, c.Bool("replace")); err != nil {
		return err
	}
	warnOfVariable(c, name)
	_, err = fmt.Fprintf(c.App.Writer, "Added %s: %s\n", name, tty.Printable(found))
	return err
}

// askURL reads standard input, without echo if that is a terminal.
func askURL(ctx context.Context, name string) (string, error) {
	fd := int(os.Stdin.Fd())
	state, err := term.MakeRaw(fd)
	if err != nil {
		return await(ctx, func() (string, error) {
			const most = 2 << 20 // more than the file can take
			text, err := io.ReadAll(io.LimitReader(transform.NewReader(os.Stdin, unicode.BOMOverride(transform.Nop)), most))
			return string(text), err
		})
	}
	defer func() { _ = term.Restore(fd, state) }() // the terminal may be gone
	terminal := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{os.Stdin, os.Stderr}, "")
	url, err := await(ctx, func() (string, error) { return terminal.ReadPassword("URL of " + name + " (not shown): ") })
	if errors.Is(err, io.EOF) { // Ctrl-C or Ctrl-D
		fmt.Fprint(os.Stderr, "\r\n")
		err = cmdline.Exit(128 + syscall.SIGINT)
	}
	return url, err
}

func warnOfVariable(c *cli.Context, name string) {
	if found, _ := connections.Find(name); found.Variable != "" { // an error is nothing to warn of
		fmt.Fprintf(c.App.ErrWriter, "Warning: the variable %s defines %s, and wins over the file\n", found.Variable, name)
	}
}

func listConnections(c *cli.Context) error {
	all, err := connections.All()
	if len(all) == 0 && err == nil {
		fmt.Fprintln(c.App.ErrWriter, "There are no connections. Add one with: gadwall connections add NAME")
	}
	table := tabwriter.NewWriter(c.App.Writer, 0, 0, 2, ' ', 0)
	for _, one := range all {
		cells := []string{one.Name, one.Shown()}
		if one.Variable != "" {
			cells[1] += " (from " + one.Variable + ")"
		}
		fmt.Fprintln(table, each.Join(cells, "\t", tty.Printable))
	}
	return errors.Join(table.Flush(), err)
}

// testConnections tries all at once, so that several dead servers take one timeout.
func testConnections(c *cli.Context, all ...connections.Connection) (failed error) {
	type outcome struct {
		found string
		err   error
	}
	outcomes := each.Map(all, func(one connections.Connection) chan outcome {
		done := make(chan outcome, 1)
		go func() {
			found, err := engine.Survey(c.Context, one)
			done <- outcome{found, err}
		}()
		return done
	})
	for i, done := range outcomes {
		switch o := <-done; {
		case c.Err() != nil:
			failed = context.Cause(c.Context)
		case o.err != nil:
			cmdline.PrintError(c.App.ErrWriter, o.err)
			failed = cmdline.Exit(1)
		default:
			if _, err := fmt.Fprintf(c.App.Writer, "%s: %s\n", all[i].Name, tty.Printable(o.found)); err != nil {
				failed = err
			}
		}
	}
	return failed
}
