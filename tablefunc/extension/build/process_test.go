//go:build unix

package main

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/stock"
)

// python returns a command that runs a script, in which load is the LOAD statement.
func python(t *testing.T, script string) *exec.Cmd {
	return stock.Python.Command(t, "-c", stock.Prelude+"load = sys.argv[1]\n"+script, load)
}

func wantLines(t *testing.T, cmd *exec.Cmd, want ...string) string {
	t.Helper()
	lines, stderr := stock.Output(t, cmd)
	if !slices.Equal(lines, want) {
		t.Errorf("got %q\nwant %q\n%s", lines, want, stderr)
	}
	return stderr
}

func TestTwoDatabasesInOneProcessShareNothing(t *testing.T) {
	stderr := wantLines(t, python(t, `
from concurrent.futures import ThreadPoolExecutor
a, b = connect(), connect()
list(ThreadPoolExecutor().map(lambda db: db.execute(load).execute(load), [a, b]))
def total(db):
    return db.cursor().execute('SELECT sum(n) FROM counter(300000), reach()').fetchone()[0]
print(*set(ThreadPoolExecutor(8).map(total, [a, b] * 16)))

a.execute('SET enable_external_access = false')
try:
    a.execute('FROM reach()')
except duckdb.Error as error:
    print('enable_external_access' in str(error))
print(total(b))
a.close()
print(total(b))
`), "44999850000", "True", "44999850000", "44999850000")
	if n := strings.Count(stderr, "probe closed"); n != 2 {
		t.Errorf("%d of two databases closed:\n%s", n, stderr)
	}
}

func TestTheExtensionDoesNotKeepADatabaseOpen(t *testing.T) {
	wantLines(t, python(t, `
for round in range(3):
    db = connect('kept.duckdb')
    db.execute(load).execute('CREATE OR REPLACE TABLE t AS FROM reach()').execute("CALL run_sql('INSERT INTO t FROM t')").fetchall()
    db.close()
    print(*os.listdir())
`), "kept.duckdb", "kept.duckdb", "kept.duckdb")

	cmd := stock.CLI.Session(t, load, "ATTACH 'kept.duckdb'", "CREATE TABLE kept.t AS FROM reach()")
	stock.Contains(t, wantLines(t, cmd), "probe closed")
	if _, err := os.Stat(filepath.Join(cmd.Dir, "kept.duckdb.wal")); err == nil {
		t.Error("the command line left a write-ahead log")
	}
}

func TestTheEnvironmentIsPythonsOwn(t *testing.T) {
	wantLines(t, python(t, `
db = connect()
def show():
    print(*db.execute("FROM variable('SECRET')").fetchone())
os.environ['SECRET'] = 'before'
db.execute(load)
show()
os.environ['SECRET'] = 'a=é'
show()
del os.environ['SECRET']
show()
`), "before true", "a=é true", " false")
}

func TestPythonExitsInMidScan(t *testing.T) {
	wantLines(t, python(t, `
db = connect()
print(*db.execute(load).execute('SELECT n FROM counter(1000000000000)').fetchone())
`), "0")
}

// Go starts when the file is opened, and does not wait for the host to call the entry.
func TestGoStartsBeforeTheHostGivesItsFunctions(t *testing.T) {
	wantLines(t, python(t, `
import ctypes, time
ctypes.CDLL(load.split("'")[1])
time.sleep(0.3)
print(*connect().execute(load).execute('SELECT count(*) FROM counter(5000)').fetchone())
`), "5000")
}

func TestLoadRefusesToShadowAFunction(t *testing.T) {
	stock.Each(t, func(t *testing.T, client stock.Client) {
		cmd := client.Session(t, load, "SELECT upper('whole')", "FROM reach()")
		cmd.Env = append(os.Environ(), "PROBE_ALSO=upper")
		stock.Contains(t, wantLines(t, cmd, "WHOLE"), "already has a function upper", "reach does not exist")
	})
}

func TestAForkedProcessGetsAnErrorInsteadOfHanging(t *testing.T) {
	wantLines(t, python(t, `
db = connect()
db.execute(load).close()
if os.fork() == 0:
    try:
        connect().execute(load)
    except duckdb.Error as error:
        print('spawn' in str(error), flush=True)
    os._exit(0)
print(os.wait()[1])
`), "True", "0")
}

const endless = "SELECT sum(n) FROM counter(1000000000000000, slow = true)"

// interrupt presses Ctrl-C once cmd is scanning, and returns all that it prints after.
func interrupt(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	pipe, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	output := bufio.NewReader(pipe)
	if line, _ := output.ReadString('\n'); !strings.Contains(line, "scanning") {
		t.Errorf("got %q before the scan", line)
	}
	if err := cmd.Process.Signal(os.Interrupt); err != nil {
		t.Error(err)
	}
	rest, _ := io.ReadAll(output)
	if err := cmd.Wait(); !cmd.ProcessState.Exited() || cmd.ProcessState.ExitCode() > 1 {
		t.Errorf("%v\n%s", err, rest)
	}
	return string(rest)
}

func TestCtrlCStaysTheHosts(t *testing.T) {
	stock.Contains(t, interrupt(t, stock.CLI.Session(t, load, endless)), "probe closed")
	stock.Contains(t, interrupt(t, python(t, `
db = connect()
try:
    db.execute(load).execute("`+endless+`")
except (KeyboardInterrupt, RuntimeError):
    db.interrupt()
    print('open scans:', *db.execute('FROM open_scans()').fetchone())
`)), "open scans: 0")
}

func TestAClosedPipeEndsTheCommandLineAsUsual(t *testing.T) {
	cmd := stock.CLI.Session(t, load, "FROM counter(10000000)")
	pipe, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	_, _ = pipe.Read(make([]byte, 1))
	pipe.Close()
	if err := cmd.Wait(); cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGPIPE {
		t.Errorf("got %v, want the end by SIGPIPE", err)
	}
}
