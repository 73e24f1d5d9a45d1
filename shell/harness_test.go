package shell

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/mongotest"
	"github.com/gadwall-db/gadwall/internal/testkit/tools"
)

// atExit has what ends with the tests: the binary and the servers, which start on first use.
var atExit sync.Map

func TestMain(m *testing.M) {
	m.Run()
	for _, stop := range atExit.Range {
		stop.(func())()
	}
}

var binary = sync.OnceValues(func() (string, error) {
	dir, err := os.MkdirTemp("", "gadwall-shell-")
	if err != nil {
		return "", err
	}
	atExit.Store("binary", func() { _ = os.RemoveAll(dir) })
	return tools.Gadwall(dir)
})

var mongoServer = sync.OnceValues(func() (*mongotest.Server, error) {
	server, err := mongotest.StartWithPassword("--setParameter", "enableTestCommands=1")
	if err == nil {
		atExit.Store("mongod", server.Stop)
	}
	return server, err
})

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		noError(t, err)
		return value
	}
}

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A user runs the built command in a home folder of their own.
type user struct {
	*testing.T
	home string
	env  []string
}

func newUser(t *testing.T, env ...string) *user {
	home := t.TempDir()
	return &user{t, home, append([]string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "TERM=xterm-256color", "TZ=UTC"}, env...)}
}

func (u *user) program(path string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(u.Context(), path, args...)
	cmd.Dir, cmd.Env = u.home, u.env
	return cmd
}

func (u *user) command(args ...string) *exec.Cmd { return u.program(must(binary())(u), args...) }

// An outcome is what a finished process has left.
type outcome struct {
	stdout, stderr string
	code           int
}

func (u *user) finish(cmd *exec.Cmd, stdin string) outcome {
	u.Helper()
	var stdout, stderr bytes.Buffer
	if cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr; cmd.Stdout == nil {
		cmd.Stdout = &stdout
	}
	if err := cmd.Run(); cmd.ProcessState == nil {
		u.Fatal(err)
	}
	return outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func (u *user) run(stdin string, args ...string) outcome {
	u.Helper()
	return u.finish(u.command(args...), stdin)
}

// prints checks a run that succeeds and has nothing to say on standard error.
func (u *user) prints(want, stdin string, args ...string) {
	u.Helper()
	if got := u.run(stdin, args...); got != (outcome{stdout: want}) {
		u.Errorf("gadwall %q exits with %d and prints\n%s%s\nwant\n%s", args, got.code, got.stdout, got.stderr, want)
	}
}

// fails checks a run that exits with 1 and says why.
func (u *user) fails(message, stdin string, args ...string) outcome {
	u.Helper()
	got := u.run(stdin, args...)
	if got.code != 1 || !strings.Contains(got.stderr, message) {
		u.Errorf("gadwall %q exits with %d and says\n%s\nwant 1 and\n%s", args, got.code, got.stderr, message)
	}
	return got
}

func (u *user) write(name, text string) {
	u.Helper()
	path := filepath.Join(u.home, name)
	noError(u, os.MkdirAll(filepath.Dir(path), 0o777))
	noError(u, os.WriteFile(path, []byte(text), 0o666))
}

func (u *user) read(name string) string {
	u.Helper()
	return string(must(os.ReadFile(filepath.Join(u.home, name)))(u))
}
