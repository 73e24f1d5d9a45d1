package job_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
	"github.com/gadwall-db/gadwall/internal/testkit/tools"
)

var (
	removeBinary = func() {}
	binary       = sync.OnceValues(func() (string, error) {
		dir, err := os.MkdirTemp("", "gadwall-binary-")
		if err != nil {
			return "", err
		}
		removeBinary = func() { _ = os.RemoveAll(dir) }
		return tools.Gadwall(dir)
	})
)

func (s *site) command(args ...string) *exec.Cmd {
	program, err := binary()
	if err != nil {
		s.Fatal(err)
	}
	cmd := exec.CommandContext(s.Context(), program, args...)
	cmd.Dir = s.dir
	cmd.Env = append(cmd.Environ(), "TMPDIR="+s.TempDir())
	return cmd
}

func (s *site) wantExit(cmd *exec.Cmd, want int) (stdout, stderr string) {
	s.Helper()
	var out, errOut bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &errOut
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != want {
		s.Errorf("%q ended with %v, want the code %d\n%s", cmd.Args[1:], err, want, &errOut)
	}
	return out.String(), errOut.String()
}

func TestCommand(t *testing.T) {
	s := newSite(t)
	text := jobOf(constants(`{"value": "${a}"}, {"value": "${b}"}`), toStdout)
	s.write("job.json", text)
	s.write("bad.json", jobOf(oneRow, plugin("hdfswriter")))
	server := httptest.NewServer(http.FileServer(http.Dir(s.dir)))
	defer server.Close()

	for _, args := range [][]string{
		{"job.json", "--params", `-Da='x, y' -Db=1&2;$3`}, {`-p-Da="x, y"`, "-p", "-Db=1&2;$3", server.URL + "/job.json?v=1"},
	} {
		stdout, stderr := s.wantExit(s.command(append([]string{"run"}, args...)...), 0)
		if sqltest.Contains(t, stderr, "Number of rec"); stdout != "x, y\t1&2;$3\n" {
			t.Errorf("%q printed %q", args, stdout)
		}
	}
	stdout, _ := s.wantExit(s.command("run", "job.json", "--explain"), 0)
	sqltest.Contains(t, stdout, "stream_read(")
	for args, code := range map[string]int{
		"": 1, server.URL + "/gone.json": 1, "gone.json": 2, "bad.json": 2, "job.json --rejects no/such/folder": 2, ".": 3, "job.json --nope": 65, "job.json -p a=1": 65,
	} {
		if stdout, stderr := s.wantExit(s.command(strings.Fields("run "+args)...), code); stdout != "" || !strings.Contains(stderr, "Error") {
			t.Errorf("run %s printed %q and %q", args, stdout, stderr)
		}
	}
}

func TestAKilledJobLeavesItsTarget(t *testing.T) {
	s := newSite(t)
	s.sql("out.db", "CREATE TABLE t AS SELECT 'old' AS v")
	s.write("out/rows.txt", "old")
	// The one dirty row says when the job is under way.
	endless := fromQuery("SELECT if(i = 300000, '', 'new') FROM range(1e12::BIGINT) r(i)")
	for _, writer := range []string{intoT(`"preSql": ["DELETE FROM t"]`), intoFile()} {
		for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
			s.write("job.json", jobOf(endless, writer, dx("substr", "1", "9")))
			cmd := s.command("run", "job.json", "-p", "-Ddir=.", "--rejects", os.DevNull)
			stderr, err := cmd.StderrPipe()
			if err := errors.Join(err, cmd.Start()); err != nil {
				t.Fatal(err)
			}
			var word string
			if _, err := fmt.Fscan(stderr, &word); word != "Warning:" {
				t.Fatalf("the job began with %q and %v", word, err)
			}
			if err := cmd.Process.Signal(signal); err != nil || cmd.Wait() == nil {
				t.Fatalf("%v did not end the job: %v", signal, err)
			}
			if s.wantRows("out.db", "FROM t", "old"); s.read("out/rows*") != "old" {
				t.Errorf("%v changed the file", signal)
			}
		}
	}
}

func TestAFullDiskLeavesTheTarget(t *testing.T) {
	s := newSite(t)
	s.sql("out.db", "CREATE TABLE t AS SELECT 'old' AS v")
	s.write("out/rows.txt", "old")
	for _, writer := range []string{intoT(`"preSql": ["DELETE FROM t"]`), intoFile()} {
		s.write("job.json", jobOf(fromQuery("SELECT md5(i::TEXT) FROM range(400000) r(i)"), writer))
		cmd := s.command("run", "job.json", "-p", "-Ddir=.")
		cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", `trap "" XFSZ; ulimit -f 2048; exec "$@"`, "sh"}, cmd.Args...)
		_, stderr := s.wantExit(cmd, 2)
		sqltest.Contains(t, stderr, "too large")
		if s.wantRows("out.db", "FROM t", "old"); s.read("out/*") != "old" {
			t.Error("the file has changed")
		}
	}
}

func TestExamples(t *testing.T) {
	s := newSite(t)
	if err := os.CopyFS(s.dir, os.DirFS(filepath.Join(tools.Root(), "examples", "jobs"))); err != nil {
		t.Fatal(err)
	}
	if stdout, _ := s.wantExit(s.command("run", "visitors.yaml"), 0); strings.Count(stdout, "\n") != 5 || !strings.HasPrefix(stdout, "V-0001\t2025-03-01 09:00:00\t") {
		t.Errorf("visitors.yaml printed %q", stdout)
	}
	s.wantExit(s.command("run", "load_orders.json", "--rejects", "rejects.jsonl"), 0)
	s.wantExit(s.command("run", "export_totals.json", "-p", "-Dsince=2025-03-02"), 0)
	if got := s.read("reports/totals*"); got != "city,total\nLyon,7.50\nOslo,120.00\n" || strings.Count(s.read("rejects.jsonl"), "\n") != 2 {
		t.Errorf("the report is %q, and the rejects are %s", got, s.read("rejects.jsonl"))
	}
}
