package shell

import (
	"errors"
	"flag"

	"github.com/urfave/cli/v2"

	"github.com/gadwall-db/gadwall/shell/internal/render"
)

// An orderedValue is called with the value of a flag each time that is given.
type orderedValue func(string)

func (orderedValue) String() string { return "" }

func (given orderedValue) Set(value string) error {
	given(value)
	return nil
}

// An orderedSwitch calls a function each time it is given.
type orderedSwitch struct {
	*cli.BoolFlag
	given func()
}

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

func switchFlag(name, usage string) *cli.BoolFlag {
	return &cli.BoolFlag{Name: name, Usage: usage, DisableDefaultText: true}
}

// styleFlags are the flags of any command that prints results. Of two that disagree, the
// last one counts.
type styleFlags struct {
	mode   *render.Mode
	header *bool
}

func (f *styleFlags) flags() []cli.Flag {
	flags := []cli.Flag{
		orderedSwitch{switchFlag("header", "print the names of columns (the default)"), func() { f.header = new(true) }},
		orderedSwitch{switchFlag("noheader", "do not print the names of columns"), func() { f.header = new(false) }},
		&cli.StringFlag{Name: "nullvalue", Usage: "print NULL as `TEXT`", Value: render.DefaultStyle.Null},
		&cli.StringFlag{Name: "separator", Usage: "put `TEXT` between the values of -csv and -list"},
	}
	for _, m := range render.Modes {
		flags = append(flags, orderedSwitch{switchFlag(m.Name, "print "+m.Doc), func() { f.mode = &m }})
	}
	return flags
}

// apply changes what the flags that were given say.
func (f *styleFlags) apply(c *cli.Context, s *render.Style) {
	if f.mode != nil {
		s.SetMode(*f.mode)
	}
	if f.header != nil {
		s.Header = *f.header
	}
	if c.IsSet("nullvalue") {
		s.Null = c.String("nullvalue")
	}
	if c.IsSet("separator") {
		s.Separator = c.String("separator")
	}
}
