package synctest

import (
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/dbtest"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
	"github.com/gadwall-db/gadwall/internal/testkit/tools"
)

var buildDir string

var binary = sync.OnceValues(func() (_ string, err error) {
	if buildDir, err = os.MkdirTemp("", "gadwall-build-"); err != nil {
		return "", err
	}
	return tools.Gadwall(buildDir)
})

// Command returns gadwall with arguments. It is killed when the test ends.
func Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	path, err := binary()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), path, args...)
	cmd.Env = append(os.Environ(), "TMPDIR="+t.TempDir())
	return cmd
}

// A Run is the command, running or ended.
type Run struct {
	cmd    *exec.Cmd
	output transcript
	ended  chan struct{}
}

type transcript struct {
	sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(p []byte) (int, error) {
	t.Lock()
	defer t.Unlock()
	return t.text.Write(p)
}

// Start starts gadwall with arguments.
func Start(t testing.TB, args ...string) *Run {
	t.Helper()
	return StartCommand(t, Command(t, args...))
}

// StartCommand starts one from [Command].
func StartCommand(t testing.TB, cmd *exec.Cmd) *Run {
	t.Helper()
	r := &Run{cmd: cmd, ended: make(chan struct{})}
	r.cmd.Stdout, r.cmd.Stderr = &r.output, &r.output
	if err := r.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = r.cmd.Wait() // Wait has the exit code
		close(r.ended)
	}()
	t.Cleanup(func() {
		if r.Wait(); strings.Contains(r.Output(), dbtest.Password) {
			t.Errorf("a password was printed:\n%s", r.Output())
		}
	})
	return r
}

// StartSync starts gadwall sync.
func StartSync(t testing.TB, from, to string, flags ...string) *Run {
	t.Helper()
	return Start(t, append([]string{"sync", "--from", from, "--to", to}, flags...)...)
}

// Sync runs gadwall sync, which must succeed.
func Sync(t testing.TB, from, to string, flags ...string) *Run {
	t.Helper()
	return StartSync(t, from, to, flags...).Exits(t, 0)
}

// Fails runs gadwall sync, which must fail.
func Fails(t testing.TB, from, to string, flags ...string) *Run {
	t.Helper()
	return StartSync(t, from, to, flags...).Exits(t, 1)
}

// Output returns both streams so far.
func (r *Run) Output() string {
	r.output.Lock()
	defer r.output.Unlock()
	return r.output.text.String()
}

// Ended is closed when the command has ended.
func (r *Run) Ended() <-chan struct{} { return r.ended }

// Wait returns the exit code, which is -1 after a kill.
func (r *Run) Wait() int {
	<-r.ended
	return r.cmd.ProcessState.ExitCode()
}

// Exits waits for the end, and checks the exit code.
func (r *Run) Exits(t testing.TB, want int) *Run {
	t.Helper()
	if code := r.Wait(); code != want {
		t.Fatalf("gadwall %s\nexited with %d, and not %d:\n%s", strings.Join(r.cmd.Args[1:], " "), code, want, r.Output())
	}
	return r
}

// Signal sends a signal, unless the command has ended.
func (r *Run) Signal(signal os.Signal) *Run {
	_ = r.cmd.Process.Signal(signal)
	return r
}

// Says checks that the output has every one of parts.
func (r *Run) Says(t testing.TB, parts ...string) *Run {
	t.Helper()
	sqltest.Contains(t, r.Output(), parts...)
	return r
}

// Awaits waits until the output has a text.
func (r *Run) Awaits(t testing.TB, text string) *Run {
	t.Helper()
	defer func() {
		if t.Failed() {
			t.Log(r.Output())
		}
	}()
	sqltest.Eventually(t, "the command says "+text, func() bool {
		select {
		case <-r.ended:
			return true
		default:
			return strings.Contains(r.Output(), text)
		}
	})
	return r.Says(t, text)
}
