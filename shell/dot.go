package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/internal/near"
	"github.com/gadwall-db/gadwall/internal/sqltext"
)

// A dotCommand is a command to the shell itself.
type dotCommand struct {
	name string
	// usage has a word for each argument. Those in brackets are optional.
	usage, doc string
	run        func(s *session, ctx context.Context, args []string) error
}

func dotCommands() []dotCommand {
	return []dotCommand{
		{".bail", "on|off", "Stop a script at its first error. On by default.", toggle(func(s *session) *bool { return &s.bail })},
		{".databases", "", "List the attached databases.", (*session).databases},
		{".exit", "[CODE]", "Leave, with that exit code.", (*session).quit},
		{".headers", "on|off", "Print the names of columns.", toggle(func(s *session) *bool { return &s.style.header })},
		{".help", "[NAME]", "List commands and functions, or describe one.", (*session).help},
		{".maxrows", "[COUNT]", "Show this many rows in a duckbox; -1 shows all.", number(-1, func(s *session) *int { return &s.style.maxRows })},
		{".maxwidth", "[COUNT]", "Fit a duckbox to this width; 0 is the terminal's.", number(0, func(s *session) *int { return &s.style.maxWidth })},
		{".mode", "[MODE]", "Print results as " + strings.Join(modeNames(), ", ") + ".", (*session).mode},
		{".nullvalue", "TEXT", "Print NULL as TEXT.", setText(func(s *session) *string { return &s.style.null })},
		{".once", "FILE", "Send the next result to FILE.", (*session).once},
		{".open", "[--readonly] [FILE]", "Close the database and open FILE, or a new one in memory.", (*session).reopen},
		{".output", "[FILE]", "Send results to FILE, or to standard output again.", (*session).output},
		{".print", "[TEXT...]", "Print TEXT.", (*session).echo},
		{".quit", "", "Leave.", (*session).quit},
		{".read", "FILE", "Run the script FILE.", (*session).read},
		{".schema", "[PATTERN]", "Show the CREATE statements of tables, views and indexes.", (*session).schema},
		{".separator", "TEXT", "Put TEXT between the values of csv and list.", setText(func(s *session) *string { return &s.style.separator })},
		{".tables", "[PATTERN]", "List the tables and views whose names are LIKE the pattern.", (*session).tables},
		{".timer", "on|off", "Print how long each statement takes.", toggle(func(s *session) *bool { return &s.timer })},
		{".verbose", "on|off", "Show details, such as what is sent to a server.", toggle(func(s *session) *bool { return &s.verbose })},
		{".version", "", "Print the versions of Gadwall and DuckDB.", (*session).version},
	}
}

func dotNames() (names []string) {
	for _, c := range dotCommands() {
		names = append(names, c.name)
	}
	return names
}

// findCommand takes any start of a name that no other has, as the duckdb command does.
func findCommand(name string) (dotCommand, error) {
	found := slices.DeleteFunc(dotCommands(), func(c dotCommand) bool { return !strings.HasPrefix(c.name, strings.ToLower(name)) })
	if len(found) == 1 {
		return found[0], nil
	}
	if best, ok := near.Name(name, dotNames()); ok {
		return dotCommand{}, fmt.Errorf("there is no command %s; did you mean %s?", name, best)
	}
	return dotCommand{}, fmt.Errorf("there is no command %s; .help lists them", name)
}

func (s *session) command(ctx context.Context, line string) error {
	words, err := commandWords(line)
	if err != nil {
		return err
	}
	c, err := findCommand(words[0])
	if err != nil {
		return err
	}
	args, most := words[1:], len(strings.Fields(c.usage))
	if len(args) < most-strings.Count(c.usage, "[") || len(args) > most && !strings.Contains(c.usage, "...") {
		err = errUsage
	} else {
		err = c.run(s, ctx, args)
	}
	if errors.Is(err, errUsage) {
		return fmt.Errorf("%w: %s", err, strings.TrimSpace(c.name+" "+c.usage))
	}
	return err
}

var errUsage = errors.New("usage")

// commandWords splits a dot command at spaces outside quotes. Double quotes take
// escapes such as \t. A semicolon at the end is SQL's habit, and is dropped.
func commandWords(line string) (words []string, err error) {
	for rest := strings.TrimSpace(line); rest != "" && (rest != ";" || len(words) == 1 && strings.HasPrefix(words[0], ".sep")); rest = strings.TrimSpace(rest) {
		var word string
		switch quote := rest[0]; quote {
		case '\'', '"':
			var closed bool
			if word, rest, closed = strings.Cut(rest[1:], rest[:1]); !closed {
				return nil, fmt.Errorf("a closing %c is missing", quote)
			}
			if unescaped, err := strconv.Unquote(`"` + word + `"`); quote == '"' && err == nil {
				word = unescaped
			}
		default:
			word = while(rest, func(r rune) bool { return !isSpace(r) || r == '\uFEFF' })
			if rest = rest[len(word):]; rest == "" && word != ";" {
				word = strings.TrimSuffix(word, ";")
			}
			if word == `\t` { // other backslashes may be those of a Windows path
				word = "\t"
			}
		}
		words = append(words, word)
	}
	return words, nil
}

// optional returns the only argument, or "".
func optional(args []string) string { return strings.Join(args, " ") }

func toggle(field func(*session) *bool) func(*session, context.Context, []string) error {
	return func(s *session, _ context.Context, args []string) error {
		switch strings.ToLower(args[0]) {
		case "on", "yes", "true", "1":
			*field(s) = true
		case "off", "no", "false", "0":
			*field(s) = false
		default:
			return errUsage
		}
		return nil
	}
}

func number(least int, field func(*session) *int) func(*session, context.Context, []string) error {
	return func(s *session, _ context.Context, args []string) error {
		if len(args) == 0 {
			return s.stdout.print(fmt.Sprintln(*field(s)))
		}
		n, err := strconv.ParseInt(args[0], 10, 32)
		if err != nil || int(n) < least {
			return errUsage
		}
		*field(s) = int(n)
		return nil
	}
}

func setText(field func(*session) *string) func(*session, context.Context, []string) error {
	return func(s *session, _ context.Context, args []string) error {
		*field(s) = args[0]
		return nil
	}
}

func (s *session) quit(_ context.Context, args []string) error {
	code, err := strconv.ParseUint(cmp.Or(optional(args), "0"), 10, 8)
	if err != nil {
		return errUsage
	}
	return exit(code)
}

func (s *session) help(_ context.Context, args []string) error {
	width, commands := textWidth(s.stdout.w), dotCommands()
	name := optional(args)
	if name != "" {
		functions, err := findFunction(name, dotNames()...)
		if err == nil {
			return s.stdout.print(describeFunctions(functions, width))
		}
		c, unknown := findCommand("." + strings.TrimPrefix(name, "."))
		if unknown != nil {
			return err
		}
		commands = []dotCommand{c}
	}
	var rows [][2]string
	for _, c := range commands {
		rows = append(rows, [2]string{c.name + " " + c.usage, c.doc})
	}
	text := twoColumns(rows, "", width)
	if name == "" {
		text += "\nFunctions beyond DuckDB's own; .help NAME shows parameters and examples:\n" + listFunctions(declared(), width)
	}
	return s.stdout.print(text)
}

func (s *session) mode(_ context.Context, args []string) error {
	if len(args) == 0 {
		return s.stdout.print("current output mode: " + s.style.mode.name + "\n")
	}
	m, err := findMode(args[0])
	if err == nil {
		s.style.setMode(m)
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
	if s.holds(path) {
		return fmt.Errorf("%s is the open database: send results to another file", path)
	}
	out, err := createOutput(path, once, s.progress)
	if err != nil {
		return err
	}
	return s.redirect(out)
}

func (s *session) echo(_ context.Context, args []string) error {
	return s.endOnce(s.out.print(strings.Join(args, " ") + "\n"))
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
	path, old := optional(args), s.database
	if old.holds(path) { // DuckDB would hand out the instance that is open, as it is
		if err := s.open(ctx, "", false); err != nil {
			return err
		}
		if err := old.close(); err != nil {
			return err
		}
		old = s.database
	}
	if err := s.open(ctx, path, readOnly); err != nil {
		return err
	}
	return old.close()
}

// relations lists tables and views, under the shortest name that needs no search path.
// It binds no view, and so reaches no server.
const relations = `
SELECT concat_ws('.',
		CASE WHEN database_name NOT IN (current_database(), 'temp') THEN database_name END,
		CASE WHEN schema_name <> CASE database_name WHEN current_database() THEN current_schema() ELSE 'main' END THEN schema_name END,
		name) AS path, *
FROM (SELECT database_name, schema_name, table_name AS name, 'table' AS kind, sql FROM duckdb_tables() WHERE NOT internal
	UNION ALL SELECT database_name, schema_name, view_name, 'view', sql FROM duckdb_views() WHERE NOT internal)`

// matching returns the relations that a LIKE pattern names.
func matching(args []string) string {
	return fmt.Sprintf("(FROM (%s) WHERE name ILIKE %[2]s OR path ILIKE %[2]s)", relations, sqltext.String(cmp.Or(optional(args), "%")))
}

func (s *session) tables(ctx context.Context, args []string) error {
	return s.list(ctx, "SELECT path FROM "+matching(args)+" ORDER BY path <> name, path", func(rows [][]string) string {
		names := slices.Concat(rows...)
		if s.out.terminal {
			names, _ = inColumns(names, terminalWidth(s.out.w), func(_ int, name string) string { return name })
		}
		return lines(names)
	})
}

func (s *session) schema(ctx context.Context, args []string) error {
	query := `WITH wanted AS ` + matching(args) + `
		SELECT sql FROM (SELECT kind, path, sql FROM wanted
			UNION ALL SELECT 'table', path || ' ' || index_name, i.sql FROM duckdb_indexes() i JOIN wanted w
			ON (i.database_name, i.schema_name, i.table_name) = (w.database_name, w.schema_name, w.name))
		ORDER BY kind, path`
	return s.list(ctx, query, func(rows [][]string) string {
		for _, row := range rows {
			row[0] = s.secrets.Text(strings.TrimSpace(row[0]))
		}
		return lines(slices.Concat(rows...))
	})
}

func (s *session) databases(ctx context.Context, _ []string) error {
	const query = `SELECT database_name, coalesce(path, '(memory)') || if(readonly, ' (read-only)', '')
		FROM duckdb_databases() WHERE NOT internal ORDER BY 1`
	return s.list(ctx, query, func(rows [][]string) (text string) {
		for _, row := range rows {
			text += row[0] + ": " + s.secrets.Text(row[1]) + "\n"
		}
		return text
	})
}

func (s *session) version(ctx context.Context, _ []string) error {
	return s.list(ctx, "SELECT version()", func(rows [][]string) string { return version(rows[0][0]) + "\n" })
}

// list prints what format makes of the answer to a query of the shell's own.
func (s *session) list(ctx context.Context, query string, format func(rows [][]string) string) error {
	rows, err := texts(ctx, s.conn, query)
	if err == nil {
		err = s.out.print(format(rows))
	}
	return s.endOnce(err)
}

func lines(texts []string) string {
	if len(texts) == 0 {
		return ""
	}
	return strings.Join(texts, "\n") + "\n"
}
