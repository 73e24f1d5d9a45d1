package sqltest

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/gadwall-db/gadwall/internal/testkit/stage"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A Command is a directive that one package adds to its case files.
type Command func(t *testing.T, db *DB, args []string, input string) string

// Files says how to run case files. A case is a directive, its input, a line of four
// dashes, and the output that is expected. go test -rewrite fills that in.
//
//	sql        runs statements, and prints the rows of the last as [DB.Try] gives them. Then
//	           come lines that start with "warning: ", and "error: ". With the argument
//	           verbose there are "note: " lines too.
//	file NAME  writes its input. With the argument escaped, the input is the inside of
//	           a Go string, and its own line breaks do not count.
//	cat NAME   prints a file, with escaped as a Go string.
//
// Package stage has further directives, for servers. A file whose first line is
// "# on: postgres mysql" runs on each, as if it began with server.
//
// Each file has a database and a working folder of its own. ${NAME} in an input or an
// expected output is that variable of the environment. In an expected output, … stands
// for any text of one line.
type Files struct {
	// Functions returns the functions of a file's database.
	Functions func() []tablefunc.Function
	Commands  map[string]Command
}

// RunFiles runs the case files in a folder, with no further commands.
func RunFiles(t *testing.T, dir string, functions func() []tablefunc.Function) {
	Files{Functions: functions}.Run(t, dir)
}

// Run runs the case files in and below a folder. Its test must not be parallel.
func (f Files) Run(t *testing.T, dir string) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		t.Fatal(err)
	}
	datadriven.Walk(t, dir, func(t *testing.T, path string) {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		first, _, _ := strings.Cut(string(text), "\n")
		servers, several := strings.CutPrefix(first, "# on:")
		if !several {
			f.runFile(t, path, "")
			return
		}
		for server := range strings.FieldsSeq(servers) {
			t.Run(server, func(t *testing.T) { f.runFile(t, path, server) })
		}
	})
}

var variable = regexp.MustCompile(`\$\{[A-Z_]+\}`)

func expand(text string) string { return variable.ReplaceAllStringFunc(text, os.ExpandEnv) }

func (f Files) runFile(t *testing.T, path, server string) {
	t.Chdir(t.TempDir())
	servers := stage.Stage{Setenv: t.Setenv}
	if server != "" {
		servers.Do(t, "server", []string{server}, "")
	}
	db := Open(t, f.Functions()...)
	datadriven.RunTest(t, path, func(_ *testing.T, d *datadriven.TestData) (output string) {
		var args []string
		for _, arg := range d.CmdArgs {
			args = append(args, arg.String())
		}
		command := f.Commands[d.Cmd]
		if command == nil {
			command = commands[d.Cmd]
		}
		if command != nil {
			output = command(t, db, args, expand(d.Input))
		} else {
			output = servers.Do(t, d.Cmd, args, expand(d.Input))
		}
		pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSuffix(expand(d.Expected), "\n")), "…", ".*")
		if regexp.MustCompile(`^` + pattern + `\n?$`).MatchString(output) {
			return d.Expected
		}
		return output
	})
}

var commands = map[string]Command{"sql": SQL, "file": writeFile, "cat": printFile}

// SQL is the directive sql.
func SQL(t *testing.T, db *DB, args []string, query string) string {
	lines, err := db.Try(t.Context(), query)
	if err != nil {
		lines = nil // how many rows come before a failure is chance
	}
	for _, n := range db.Notices() {
		if !n.Verbose {
			lines = append(lines, "warning: "+n.Text)
		} else if slices.Contains(args, "verbose") {
			lines = append(lines, "note: "+n.Text)
		}
	}
	if err != nil {
		message, _, _ := strings.Cut(err.Error(), "\nLINE ")
		lines = append(lines, "error: "+strings.ReplaceAll(strings.TrimSpace(message), "\n", " "))
	}
	return strings.Join(lines, "\n")
}

func writeFile(t *testing.T, _ *DB, args []string, input string) string {
	text, err := input+"\n", error(nil)
	if slices.Contains(args[1:], "escaped") {
		text, err = strconv.Unquote(`"` + strings.NewReplacer("\n", "", `\\`, `\\`, `\"`, `\"`, `"`, `\"`).Replace(input) + `"`)
	}
	if err == nil {
		err = os.MkdirAll(filepath.Dir(args[0]), 0o777)
	}
	if err == nil {
		err = os.WriteFile(args[0], []byte(text), 0o666)
	}
	if err != nil {
		t.Fatalf("file %s: %v", args[0], err)
	}
	return ""
}

func printFile(_ *testing.T, _ *DB, args []string, _ string) string {
	text, err := os.ReadFile(args[0])
	switch {
	case err != nil:
		return "error: " + err.Error()
	case slices.Contains(args[1:], "escaped"):
		return strconv.Quote(string(text))
	}
	return string(text)
}
