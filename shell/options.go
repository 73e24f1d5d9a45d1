package shell

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"
)

// options are those flags of the shell whose order counts.
type options struct {
	mode     string
	header   *bool
	settings map[string]string
	scripts  []func(context.Context, *session) error
}

// An orderedSwitch and an orderedFlag call a function each time they are given.
type (
	orderedSwitch struct {
		*cli.BoolFlag
		given func()
	}
	orderedFlag struct {
		*cli.StringFlag
		given func(string) error
	}
)

func (f orderedSwitch) Apply(set *flag.FlagSet) error {
	set.BoolFunc(f.Name, f.Usage, func(value string) error {
		if value != "true" {
			return errors.New("it takes no value")
		}
		f.given()
		return nil
	})
	return nil
}

func (f orderedFlag) Apply(set *flag.FlagSet) error {
	set.Func(f.Name, f.Usage, f.given)
	return nil
}

func (o *options) flags() []cli.Flag {
	toggle := func(name, usage string) *cli.BoolFlag {
		return &cli.BoolFlag{Name: name, Usage: usage, DisableDefaultText: true}
	}
	o.settings = map[string]string{}
	flags := []cli.Flag{
		orderedFlag{&cli.StringFlag{Name: "c", Usage: "run `SQL` and leave; may be repeated"}, o.addText},
		orderedFlag{&cli.StringFlag{Name: "f", Usage: "run the script `FILE` and leave; may be repeated", TakesFile: true}, o.addFile},
		&cli.StringFlag{Name: "init", Usage: "run `FILE` first, in place of ~/.gadwallrc", TakesFile: true},
		toggle("no-init", "do not run ~/.gadwallrc"),
		toggle("readonly", "open DBFILE for reading only"),
		orderedFlag{&cli.StringFlag{Name: "set", Usage: "open with a DuckDB setting, as `name=value`; may be repeated"}, o.addSetting},
		orderedSwitch{toggle("header", "print the names of columns (the default)"), func() { o.header = new(true) }},
		orderedSwitch{toggle("noheader", "do not print the names of columns"), func() { o.header = new(false) }},
		&cli.StringFlag{Name: "nullvalue", Usage: "print NULL as `TEXT`", Value: defaultStyle.null},
		&cli.StringFlag{Name: "separator", Usage: "put `TEXT` between the values of -csv and -list"},
	}
	for _, m := range modes {
		flags = append(flags, orderedSwitch{toggle(m.name, "print "+m.doc), func() { o.mode = m.name }})
	}
	return append(flags,
		toggle("verbose", "show details, such as what is sent to a server, on standard error"),
		toggle("version", "print the versions of Gadwall and DuckDB"))
}

func (o *options) addText(sql string) error {
	o.scripts = append(o.scripts, func(ctx context.Context, s *session) error { return s.runText(ctx, sql) })
	return nil
}

func (o *options) addFile(path string) error {
	o.scripts = append(o.scripts, func(ctx context.Context, s *session) error {
		if path == "-" {
			return s.runScript(ctx, "stdin", s.stdin)
		}
		return s.runFile(ctx, path)
	})
	return nil
}

func (o *options) addSetting(setting string) error {
	name, value, ok := strings.Cut(setting, "=")
	if !ok || name == "" {
		return errors.New("write it as name=value, such as threads=4")
	}
	o.settings[strings.TrimSpace(name)] = value
	return nil
}

// run is the gadwall command without a subcommand.
func (o *options) run(c *cli.Context) (err error) {
	switch {
	case c.Bool("version"):
		o.scripts = nil
		_ = o.addText(".version")
	case c.NArg() > 2:
		return fmt.Errorf("gadwall takes a DBFILE and one SQL text, but got %d arguments; put the SQL in quotes", c.NArg())
	case c.NArg() == 2:
		_ = o.addText(c.Args().Get(1))
	}
	interactive := o.scripts == nil && isTerminal(c.App.Reader)
	if o.scripts == nil && !interactive {
		_ = o.addFile("-")
	}

	s := newSession(c.App, o.settings, c.Bool("verbose"))
	if err := s.open(c.Context, c.Args().First(), c.Bool("readonly")); err != nil {
		return err
	}
	defer func() { err = s.finish(err) }()

	ctx, stop := untilSignal(c.Context, syscall.SIGINT)
	defer stop()
	if err := o.prepare(ctx, c, s); err != nil {
		if !interactive || endsSession(err) {
			return err
		}
		printError(s.stderr, err)
	}
	if interactive {
		return s.interact(c.Context)
	}
	for _, script := range o.scripts {
		if err := script(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// prepare runs the start-up file. The flags hold within it, and again after it.
func (o *options) prepare(ctx context.Context, c *cli.Context, s *session) error {
	applyFlags := func() {
		if m, err := findMode(o.mode); err == nil {
			s.style.setMode(m)
		}
		if o.header != nil {
			s.style.header = *o.header
		}
		if c.IsSet("nullvalue") {
			s.style.null = c.String("nullvalue")
		}
		if c.IsSet("separator") {
			s.style.separator = c.String("separator")
		}
	}
	applyFlags()
	defer applyFlags()
	if c.IsSet("init") {
		return s.runFile(ctx, c.String("init"))
	}
	home, err := os.UserHomeDir()
	if err != nil || c.Bool("no-init") || c.Bool("version") {
		return nil
	}
	path := filepath.Join(home, ".gadwallrc")
	if _, err := os.Stat(path); err != nil {
		return nil
	}
	return s.runFile(ctx, path)
}
