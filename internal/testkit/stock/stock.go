// Package stock runs SQL in DuckDB's own command line and Python package, as tests of
// extensions need.
package stock

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/internal/testkit/manual"
	"github.com/gadwall-db/gadwall/internal/testkit/tools"
)

// Outside makes dir a module of its own with one main.go, which requires this checkout
// by the commands of docs/install.md. Where that has go mod tidy, which would download
// DuckDB for every platform, this resolves only what is built here.
func Outside(dir, mainFile string) error {
	for name, from := range map[string]string{"main.go": mainFile, "go.sum": filepath.Join(tools.Root(), "go.sum")} {
		text, err := os.ReadFile(from)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, name), text, 0o666); err != nil {
			return err
		}
	}
	_, err := Example(dir, "docs/install.md", "go mod init", "/path/to/gadwall", "'"+tools.Root()+"'", "go mod tidy", "go list -mod=mod -deps .")
	return err
}

// Example runs in dir the block of a page that [manual.Find] finds, and returns what it prints.
func Example(dir, page, text string, changes ...string) (string, error) {
	block, err := manual.Find(page, text, changes...)
	if err != nil {
		return "", err
	}
	script, err := manual.Script(block)
	if err != nil {
		return "", err
	}
	return run(dir, "bash", script...)
}

// Build builds the extension in the folder dir as path, with the documented command.
func Build(dir, path string, flags ...string) error {
	_, err := run(dir, "go", append([]string{"run", "github.com/gadwall-db/gadwall/tablefunc/extension/build", "-o", path}, flags...)...)
	return err
}

func run(dir, program string, args ...string) (string, error) {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%v: %w\n%s", cmd, err, output)
	}
	return string(output), nil
}

// Load returns the statement that loads an extension.
func Load(path string) string { return "LOAD " + sqltext.String(path) }

// A Client is a program with DuckDB in it.
type Client struct {
	program, pkg string
	// args make it run the statements on standard input, one to a line, and print
	// each row as its values joined by "|".
	args []string
}

// The clients.
var (
	CLI    = Client{"duckdb", "duckdb-cli", []string{"-unsigned", "-init", os.DevNull, "-list", "-noheader", "-nullvalue", "NULL"}}
	Python = Client{"python", "python-duckdb", []string{"-c", Prelude + runStatements}}
)

// Prelude begins a Python script. Its connect allows unsigned extensions.
const Prelude = `
import duckdb, os, sys
def connect(path=':memory:'):
    db = duckdb.connect(path, config={'allow_unsigned_extensions': 'true'})
    return db.execute('SET enable_progress_bar = false')
`

const runStatements = `
def text(v):
    return 'NULL' if v is None else str(v).lower() if isinstance(v, bool) else str(v)
db = connect()
for statement in sys.stdin:
    try:
        rows = db.execute(statement).fetchall()
        if statement.split()[0] not in ('CREATE', 'INSERT'):
            for row in rows:
                print(*map(text, row), sep='|')
    except duckdb.Error as error:
        print(error, file=sys.stderr)
`

// Each runs a subtest for each client.
func Each(t *testing.T, test func(*testing.T, Client)) {
	for _, c := range []Client{CLI, Python} {
		t.Run(c.program, func(t *testing.T) { test(t, c) })
	}
}

// Command returns the client's program with arguments of its own kind, set to run in
// an empty folder and to be killed if it hangs.
func (c Client) Command(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	path, err := tools.Find(c.program, c.pkg)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir = t.TempDir()
	return cmd
}

// Session returns a command that runs statements on one connection, and goes on after
// those that fail.
func (c Client) Session(t *testing.T, statements ...string) *exec.Cmd {
	t.Helper()
	var script strings.Builder
	for _, s := range statements {
		script.WriteString(strings.ReplaceAll(s, "\n", " ") + ";\n")
	}
	cmd := c.Command(t, c.args...)
	cmd.Stdin = strings.NewReader(script.String())
	return cmd
}

// Run runs a Session, and returns what it prints.
func (c Client) Run(t *testing.T, statements ...string) (rows []string, stderr string) {
	t.Helper()
	return Output(t, c.Session(t, statements...))
}

// Want checks the rows that a Session prints, and returns its standard error.
func (c Client) Want(t *testing.T, statements []string, want ...string) string {
	t.Helper()
	rows, stderr := c.Run(t, statements...)
	if !slices.Equal(rows, want) {
		t.Errorf("%s\n got %.300q\nwant %.300q\n%s", strings.Join(statements, ";\n"), rows, want, stderr)
	}
	return stderr
}

// Output runs cmd, and returns its lines and its standard error. It must end cleanly,
// which for the command line includes status 1 after an SQL error.
func Output(t *testing.T, cmd *exec.Cmd) (lines []string, stderr string) {
	t.Helper()
	var messages strings.Builder
	cmd.Stderr = &messages
	output, err := cmd.Output()
	stderr = messages.String()
	if err != nil && (cmd.ProcessState.ExitCode() != 1 || !strings.Contains(stderr, " Error: ") || strings.Contains(stderr, "Traceback")) {
		t.Fatalf("%s: %v\n%s\n%s", cmd.Path, err, output, stderr)
	}
	return strings.FieldsFunc(string(output), func(r rune) bool { return r == '\n' }), stderr
}

// Contains checks that a client's standard error holds every one of parts, apart from
// where DuckDB quotes a statement.
func Contains(t *testing.T, stderr string, parts ...string) {
	t.Helper()
	messages := regexp.MustCompile(`(?m)^LINE .*`).ReplaceAllString(stderr, "")
	for _, part := range parts {
		if !strings.Contains(messages, part) {
			t.Errorf("%q is missing from:\n%s", part, stderr)
		}
	}
}
