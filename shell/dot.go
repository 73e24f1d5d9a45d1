package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/files"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/shell/internal/cmdline"
	"github.com/gadwall-db/gadwall/shell/internal/complete"
	"github.com/gadwall-db/gadwall/shell/internal/engine"
	"github.com/gadwall-db/gadwall/shell/internal/help"
	"github.com/gadwall-db/gadwall/shell/internal/render"
	"github.com/gadwall-db/gadwall/shell/internal/script"
)

// A dotCommand is a command to the shell itself.
type dotCommand struct {
	name string
	// usage has a word for each argument. Those in brackets are optional.
	usage, doc string
	run        action
}

type action func(ctx context.Context, args []string) error

func (s *session) dotCommands() []dotCommand {
	return []dotCommand{
		{".bail", "on|off", "Stop a script at its first error. On by default.", toggle(&s.bail)},
		{".databases", "", "List the attached databases and the named connections.", s.databases},
		{".exit", "[CODE]", "Leave, with that exit code.", s.quit},
		{".headers", "on|off", "Print the names of columns.", toggle(&s.style.Header)},
		{".help", "[NAME]", "List commands and functions, or describe one.", s.help},
		{".maxrows", "[COUNT]", "Show this many rows in a duckbox; -1 shows all.", s.number(-1, &s.style.MaxRows)},
		{".maxwidth", "[COUNT]", "Fit a duckbox to this width; 0 is the terminal's.", s.number(0, &s.style.MaxWidth)},
		{".mode", "[MODE]", "Print results as " + strings.Join(render.ModeNames(), ", ") + ".", s.mode},
		{".nullvalue", "TEXT", "Print NULL as TEXT.", setText(&s.style.Null)},
		{".once", "FILE", "Send the next result to FILE.", s.once},
		{".open", "[--readonly] [FILE]", "Close the database and open FILE, or a new one in memory.", s.reopen},
		{".output", "[FILE]", "Send results to FILE, or to standard output again.", s.output},
		{".print", "[TEXT...]", "Print TEXT.", s.echo},
		{".quit", "", "Leave.", s.quit},
		{".read", "FILE", "Run the script FILE.", s.read},
		{".schema", "[PATTERN]", "Show the CREATE statements of tables, views and indexes.", s.schema},
		{".separator", "TEXT", "Put TEXT between the values of csv and list.", setText(&s.style.Separator)},
		{".tables", "[PATTERN]", "List the tables and views whose names are LIKE the pattern, or those of a connection.", s.tables},
		{".timer", "on|off", "Print how long each statement takes.", toggle(&s.timer)},
		{".verbose", "on|off", "Show details, such as what is sent to a server.", toggle(&s.verbose)},
		{".version", "", "Print the versions of Gadwall and DuckDB.", s.version},
	}
}

func dotNames() []string {
	return each.Map(new(session).dotCommands(), func(c dotCommand) string { return c.name })
}

// findCommand takes any start of a name that no other has, as the duckdb command does.
func (s *session) findCommand(name string) (dotCommand, error) {
	found := slices.DeleteFunc(s.dotCommands(), func(c dotCommand) bool { return !strings.HasPrefix(c.name, strings.ToLower(name)) })
	if len(found) == 1 {
		return found[0], nil
	}
	if best, ok := prose.Nearest(name, dotNames()); ok {
		return dotCommand{}, fmt.Errorf("there is no command %s; did you mean %s?", name, best)
	}
	return dotCommand{}, fmt.Errorf("there is no command %s; .help lists them", name)
}

func (s *session) newCatalog(ctx context.Context) *complete.Catalog {
	return complete.NewCatalog(ctx, s.db, dotNames(), func(command string) string {
		c, _ := s.findCommand(command) // an unknown one takes nothing
		return c.usage
	})
}

func (s *session) command(ctx context.Context, line string) error {
	words, err := script.Words(line)
	if err != nil {
		return err
	}
	c, err := s.findCommand(words[0])
	if err != nil {
		return err
	}
	args, most := words[1:], len(strings.Fields(c.usage))
	if len(args) < most-strings.Count(c.usage, "[") || len(args) > most && !strings.Contains(c.usage, "...") {
		err = errUsage
	} else {
		err = c.run(ctx, args)
	}
	if errors.Is(err, errUsage) {
		return fmt.Errorf("%w: %s", err, strings.TrimSpace(c.name+" "+c.usage))
	}
	return err
}

var errUsage = errors.New("usage")

// optional returns the only argument, or "".
func optional(args []string) string { return strings.Join(args, " ") }

func toggle(field *bool) action {
	return func(_ context.Context, args []string) error {
		switch strings.ToLower(args[0]) {
		case "on", "yes", "true", "1":
			*field = true
		case "off", "no", "false", "0":
			*field = false
		default:
			return errUsage
		}
		return nil
	}
}

func (s *session) number(least int, field *int) action {
	return func(_ context.Context, args []string) error {
		if len(args) == 0 {
			return s.stdout.Print(fmt.Sprintln(*field))
		}
		n, err := strconv.ParseInt(args[0], 10, 32)
		if err != nil || int(n) < least {
			return errUsage
		}
		*field = int(n)
		return nil
	}
}

func setText(field *string) action {
	return func(_ context.Context, args []string) error {
		*field = args[0]
		return nil
	}
}

func (s *session) quit(_ context.Context, args []string) error {
	code, err := strconv.ParseUint(cmp.Or(optional(args), "0"), 10, 8)
	if err != nil {
		return errUsage
	}
	return cmdline.Exit(code)
}

func (s *session) help(_ context.Context, args []string) error {
	width, commands := help.Width(os.Stdout), s.dotCommands()
	name := optional(args)
	if name != "" {
		functions, err := help.Find(name, dotNames()...)
		if err == nil {
			return s.stdout.Print(help.Describe(functions, width))
		}
		c, unknown := s.findCommand("." + strings.TrimPrefix(name, "."))
		if unknown != nil {
			return err
		}
		commands = []dotCommand{c}
	}
	rows := each.Map(commands, func(c dotCommand) [2]string { return [2]string{c.name + " " + c.usage, c.doc} })
	text := help.TwoColumns(rows, "", width)
	if name == "" {
		text += "\nFunctions beyond DuckDB's own; .help NAME shows parameters and examples:\n" + help.List(width)
	}
	return s.stdout.Print(text)
}

func (s *session) mode(_ context.Context, args []string) error {
	if len(args) == 0 {
		return s.stdout.Print("current output mode: " + s.style.Mode.Name + "\n")
	}
	m, err := render.FindMode(args[0])
	if err == nil {
		s.style.SetMode(m)
	}
	return err
}

func (s *session) once(_ context.Context, args []string) error { return s.sendTo(args[0], true) }

func (s *session) output(_ context.Context, args []string) error {
	if len(args) == 0 || args[0] == "stdout" {
		return s.redirect(s.stdout)
	}
	return s.sendTo(args[0], false)
}

func (s *session) sendTo(path string, once bool) error {
	if strings.HasPrefix(path, "|") {
		return errors.New("results go to files, not to commands: pipe the output of gadwall instead")
	}
	if files.Same(s.db.Path, path) {
		return fmt.Errorf("%s is the open database: send results to another file", path)
	}
	out, err := render.Create(path, once, s.line)
	if err != nil {
		return err
	}
	return s.redirect(out)
}

func (s *session) echo(_ context.Context, args []string) error {
	return s.endOnce(s.out.Print(strings.Join(args, " ") + "\n"))
}

func (s *session) read(ctx context.Context, args []string) error { return s.runFile(ctx, args[0]) }

// reopen keeps the database that is open if the other one cannot be opened.
func (s *session) reopen(ctx context.Context, args []string) error {
	readOnly := len(args) > 0 && strings.TrimLeft(args[0], "-") == "readonly" && args[0][0] == '-'
	if readOnly {
		args = args[1:]
	}
	if len(args) > 1 || strings.HasPrefix(optional(args), "-") {
		return errUsage
	}
	path, old := optional(args), s.db
	if files.Same(old.Path, path) { // DuckDB would hand out the instance that is open, as it is
		if err := s.open(ctx, "", false); err != nil {
			return err
		}
		if err := old.Close(); err != nil {
			return err
		}
		old = s.db
	}
	if err := s.open(ctx, path, readOnly); err != nil {
		return err
	}
	return old.Close()
}

func (s *session) version(ctx context.Context, _ []string) error {
	return s.list(ctx, "SELECT version()", versions)
}

// versions returns a line with Gadwall's version, and the one that the engine has answered.
func versions(answer [][]string) string {
	own := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		own = info.Main.Version
	}
	return fmt.Sprintf("Gadwall %s, DuckDB %s\n", own, answer[0][0])
}

// list prints what format makes of the answer to a query of the shell's own.
func (s *session) list(ctx context.Context, query string, format func(rows [][]string) string) error {
	rows, err := engine.Texts(ctx, s.db.Conn, query)
	if err == nil {
		err = s.out.Print(format(rows))
	}
	return s.endOnce(err)
}

// lines ends each text with a line break.
func lines(texts []string) string { return strings.Join(append(texts, ""), "\n") }
