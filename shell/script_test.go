package shell

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/gadwall-db/gadwall/internal/redact"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
	"github.com/gadwall-db/gadwall/internal/testkit/tools"
	"github.com/gadwall-db/gadwall/shell/internal/engine"
	"github.com/gadwall-db/gadwall/shell/internal/render"
)

func TestScriptsAsEditorsSaveThem(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	const script = "-- é\n.mode list\nSELECT 'é;\nx' a;\n\nSELECT $$2$$ b"
	windows := strings.ReplaceAll(script, "\n", "\r\n")
	utf16 := must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows))(t)
	for _, saved := range []string{script, "\uFEFF" + windows, utf16} {
		u.write("s.sql", saved)
		u.prints("a\né;\nx\nb\n2\n", "", "-f", "s.sql")
		u.prints("a\né;\nx\nb\n2\n", saved)
	}
	u.fails("stdin:2: Error: this is not UTF-8", "SELECT 1;\nSELECT '\xe9';")
	u.fails("not UTF-8", "SELECT 1\x00 WHERE false;")
}

func TestOnceReplacesAFileOnlyWithAResult(t *testing.T) {
	t.Parallel()
	for script, want := range map[string]string{
		"":                                     "old\n",
		".quit":                                "old\n",
		".mode cvs\nSELECT 1;":                 "old\n",
		".read missing.sql":                    "old\n",
		".once other.csv\nSELECT 1;":           "old\n",
		"SET threads = 1;":                     "old\n",
		"SET threads = 1; SELECT 1; SELECT 2;": "1\n",
		"SELECT 1 WHERE false;":                "",
		".print new\nSELECT 1;":                "new\n",
	} {
		u := newUser(t)
		u.write("out.csv", "old\n")
		if u.run(".once out.csv\n"+script, "-csv", "-noheader"); u.read("out.csv") != want {
			t.Errorf("%q leaves %q, want %q", script, u.read("out.csv"), want)
		}
		if left := must(filepath.Glob(filepath.Join(u.home, ".gadwall-*")))(t); left != nil {
			t.Errorf("%q leaves %v", script, left)
		}
	}
}

func TestHelpComesFromTheDeclarations(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	list, page, help := u.run("", "functions").stdout, u.run("", "functions", "--markdown").stdout, u.run(".help").stdout
	for _, f := range engine.Functions() {
		title := map[engine.Kind]string{engine.Format: "FORMAT ", engine.Catalog: "ATTACH "}[engine.KindOf(f)] + f.Describe().Name
		sqltest.Contains(t, list, title)
		sqltest.Contains(t, page, append(f.Describe().Examples, "\n## "+title+"\n")...)
	}
	sqltest.Contains(t, help, append(dotNames(), list)...)
	one := u.run("", "functions", "mongo_query").stdout
	sqltest.Contains(t, one, "mongo_query(collection, [filter], ", "default 27017", "Examples:\n  ")
	u.prints(one, ".help MONGO_QUERY")
	u.fails(`did you mean "mongo_query"?`, "", "functions", "mongo_qery")
}

func TestManualIsCompleteAndItsSQLRuns(t *testing.T) {
	page := string(must(os.ReadFile(filepath.Join(tools.Root(), "docs", "shell.md")))(t))
	for _, name := range dotNames() {
		sqltest.Contains(t, page, "`"+name)
	}
	for _, flag := range newApp().Flags {
		sqltest.Contains(t, page, "-"+flag.Names()[0])
	}
	for _, example := range regexp.MustCompile("(?s)```sql\n(.*?)```").FindAllStringSubmatch(page, -1) {
		newUser(t).prints("", example[1])
	}
}

func TestCompletionScripts(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("gadwall.bash", u.run("", "completion", "bash").stdout)
	u.write("gadwall.zsh", u.run("", "completion", "zsh").stdout)
	zsh := must(tools.Find("zsh", "zsh"))(t)
	for typed, want := range map[string]string{
		"fu": "functions", "a.db -jsonl": "-jsonlines", "--read": "--readonly", "functions mongo_q": "mongo_query", "functions --m": "--markdown",
		"conn": "connections", "connections re": "remove", "connections add --r": "--replace",
	} {
		script := "source gadwall.bash; COMP_WORDS=(gadwall " + typed + `); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _gadwall; echo "${COMPREPLY[@]}"`
		if got := u.finish(u.program("bash", "-c", script), ""); got != (outcome{stdout: want + "\n"}) {
			t.Errorf("bash, %s: got %+v, want %s", typed, got, want)
		}
	}
	s := u.sitAt(u.program(zsh, "-f"), 80, 24)
	s.press("PS1='zsh: '; autoload compinit; compinit -u -D; source gadwall.zsh\r")
	s.expectInput("zsh:")
	s.press("gadwall fu\tmongo_q\t--m\t")
	s.expectInput("zsh: gadwall functions mongo_query --markdown")
}

// A pipeline is a running gadwall with its standard streams in the test's hands.
type pipeline struct {
	*exec.Cmd
	stdin  io.WriteCloser
	stdout io.ReadCloser
	lines  *bufio.Scanner
	stderr bytes.Buffer
}

func (u *user) pipe(args ...string) *pipeline {
	p := &pipeline{Cmd: u.command(slices.Concat(args, []string{"-list", "-noheader"})...)}
	p.stdin, p.stdout, p.Stderr = must(p.StdinPipe())(u), must(p.StdoutPipe())(u), &p.stderr
	p.lines = bufio.NewScanner(p.stdout)
	noError(u, p.Start())
	return p
}

func (p *pipeline) ask(t *testing.T, sql, want string) {
	t.Helper()
	if fmt.Fprint(p.stdin, sql); !p.lines.Scan() || p.lines.Text() != want {
		t.Fatalf("%s: got %q, want %q", sql, p.lines.Text(), want)
	}
}

func (p *pipeline) ends(t *testing.T, code int, stderr string) {
	t.Helper()
	if _ = p.Wait(); p.ProcessState.ExitCode() != code || p.stderr.String() != stderr {
		t.Errorf("ended with %v and %q, want %d and %q", p.ProcessState, p.stderr.String(), code, stderr)
	}
}

const endless = "FROM range(1000000000000000)"

func TestEndlessResultStreamsUntilThePipeCloses(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	p := u.pipe("a.db")
	p.ask(t, "CREATE TABLE t AS SELECT 'kept'; FROM t;", "kept") // with no line end, and stdin still open
	p.ask(t, endless+";", "0")
	noError(t, p.stdout.Close())
	p.ends(t, 141, "")
	if _, err := os.Stat(filepath.Join(u.home, "a.db.wal")); err == nil {
		t.Error("the database was not closed")
	}
}

func TestSignalsEndAScript(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	idle := u.pipe()
	idle.ask(t, "SELECT 1;", "1")
	noError(t, idle.Process.Signal(syscall.SIGTERM))
	idle.ends(t, 143, "Error: terminated\n")

	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		busy := u.pipe()
		busy.ask(t, ".bail off\nSELECT 1;\n.once out.txt\n"+endless+" WHERE range % 10 = 0; SELECT 2;", "1")
		sqltest.Eventually(t, "rows are written", func() bool {
			files, _ := os.ReadDir(u.home)
			if len(files) != 1 {
				return false
			}
			// Reading the file might never catch up with its end.
			info, err := files[0].Info()
			return err == nil && info.Size() > 0
		})
		noError(t, busy.Process.Signal(sig))
		if sig == syscall.SIGINT {
			busy.ends(t, 130, "stdin:4: Error: interrupted\n")
		} else {
			busy.ends(t, -1, "")
		}
		if _, err := os.Stat(filepath.Join(u.home, "out.txt")); err == nil {
			t.Errorf("%v left half a result under its final name", sig)
		}
	}
}

func TestFullDiskIsAnError(t *testing.T) {
	t.Parallel()
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Skip("this system has no /dev/full")
	}
	defer full.Close()
	u := newUser(t)
	for _, mode := range render.ModeNames() {
		cmd := u.command("-" + mode)
		cmd.Stdout = full
		if got := u.finish(cmd, "SELECT 1"); got.code != 1 || !strings.Contains(got.stderr, "no space left") {
			t.Errorf("-%s: got %+v", mode, got)
		}
	}
	u.fails("no space left", ".output /dev/full\nSELECT 1;")
}

// The history and the shell's messages are masked by the one list of secret names.
func TestSecretParametersHaveSecretNames(t *testing.T) {
	for _, f := range engine.Functions() {
		for _, p := range f.Describe().Named {
			if p.Secret && !redact.IsSecret(p.Name) {
				t.Errorf("package redact does not know %s of %s", p.Name, f.Describe().Name)
			}
		}
	}
}
