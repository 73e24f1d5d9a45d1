// Package clitest runs the built gadwall command through the scripts in testdata, which
// are in the language of github.com/rogpeppe/go-internal/testscript.
//
// The commands of package stage are added. One that takes input has it as its last
// argument: the name of a file of the script, or else the text itself. A script whose first
// line is "# on: postgres mysql" runs on each, as if it began with server.
//
// "exits CODE ARGUMENTS" runs gadwall and checks its exit code. "prints TEXT ARGUMENTS" checks
// that it succeeds, prints TEXT, in which \n and \t are escapes, and has nothing else to say.
// "serve FOLDER" serves its files over HTTP, at $SITE.
//
// These are for the manual. The CHANGES are pairs of texts, as package manual takes them.
//
//	examples PAGE CHANGES    runs the examples of a page in order, and prints what they print.
//	block PAGE TEXT CHANGES  prints the block that has a text.
//	shows PAGE TEXT          checks that the last command has printed that block.
//	extension PATH           puts the loadable extension there, and has python be one with DuckDB.
package clitest

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/gadwall-db/gadwall/internal/testkit/stage"
	"github.com/gadwall-db/gadwall/internal/testkit/tools"
)

func TestMain(m *testing.M) { stage.Main(m) }

func TestScripts(t *testing.T) {
	gadwall, err := tools.Gadwall(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	installed, _ := filepath.Glob(filepath.Join(tools.Root(), ".tools", "*", "bin"))
	path := strings.Join(append([]string{filepath.Dir(gadwall), os.Getenv("PATH")}, installed...), string(os.PathListSeparator))
	areas, _ := filepath.Glob("testdata/*")
	for _, area := range areas {
		t.Run(filepath.Base(area), func(t *testing.T) {
			for server, files := range scriptsByServer(t, area) {
				run := func(t *testing.T) {
					testscript.Run(t, testscript.Params{Files: files, RequireUniqueNames: true, Cmds: commands(), Setup: func(env *testscript.Env) error {
						env.Setenv("PATH", path)
						env.Setenv("HOME", env.WorkDir)
						env.Setenv("TZ", "UTC")
						for name, value := range tools.NoAWS {
							env.Setenv(name, value)
						}
						env.Setenv("ROOT", tools.Root())
						env.Setenv("TESTDATA", filepath.Join(tools.Root(), "shell", "clitest", area))
						s := &script{t: env.T().(testing.TB), stage: stage.Stage{Setenv: env.Setenv}}
						if env.Values[scriptKey{}] = s; server != "" {
							s.stage.Do(s.t, "server", []string{server}, "")
						}
						return nil
					}})
				}
				if server == "" {
					run(t)
				} else {
					t.Run(server, run)
				}
			}
		})
	}
}

// scriptsByServer has the scripts that name no server in their first line under "".
func scriptsByServer(t *testing.T, area string) map[string][]string {
	files, _ := filepath.Glob(filepath.Join(area, "*.txtar"))
	scripts := map[string][]string{}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		first, _, _ := strings.Cut(string(text), "\n")
		servers := []string{""}
		if names, ok := strings.CutPrefix(first, "# on:"); ok {
			servers = strings.Fields(names)
		}
		for _, server := range servers {
			scripts[server] = append(scripts[server], file)
		}
	}
	return scripts
}

type (
	scriptKey struct{}
	script    struct {
		t     testing.TB
		stage stage.Stage
	}
)

func commands() map[string]func(*testscript.TestScript, bool, []string) {
	commands := map[string]func(*testscript.TestScript, bool, []string){
		"exits": exits, "prints": prints, "serve": serve,
		"examples": examples, "block": block, "shows": shows, "extension": extension,
	}
	for _, name := range stage.Commands {
		commands[name] = func(ts *testscript.TestScript, _ bool, args []string) {
			var input string
			if name == "client" || name == "admin" || name == "insert" {
				args, input = args[:len(args)-1], args[len(args)-1]
				if text, err := os.ReadFile(ts.MkAbs(input)); err == nil {
					input = string(text)
				}
			}
			s := ts.Value(scriptKey{}).(*script)
			s.stage.Setenv = ts.Setenv
			fmt.Fprint(ts.Stdout(), s.stage.Do(s.t, name, args, input))
		}
	}
	return commands
}

func exits(ts *testscript.TestScript, _ bool, args []string) {
	code, err := 0, ts.Exec("gadwall", args[1:]...)
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = failed.ExitCode(), nil
	}
	if ts.Check(err); fmt.Sprint(code) != args[0] {
		ts.Fatalf("gadwall exits with %d", code)
	}
}

func prints(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(ts.Exec("gadwall", args[1:]...))
	if want := strings.NewReplacer(`\n`, "\n", `\t`, "\t").Replace(args[0]); ts.ReadFile("stdout") != want || ts.ReadFile("stderr") != "" {
		ts.Fatalf("want only %q", want)
	}
}

func serve(ts *testscript.TestScript, _ bool, args []string) {
	site := httptest.NewServer(http.FileServer(http.Dir(ts.MkAbs(args[0]))))
	ts.Defer(site.Close)
	ts.Setenv("SITE", site.URL)
}
