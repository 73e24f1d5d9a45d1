package clitest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/gadwall-db/gadwall/internal/testkit/manual"
	"github.com/gadwall-db/gadwall/internal/testkit/stock"
	"github.com/gadwall-db/gadwall/internal/testkit/tools"
)

func examples(ts *testscript.TestScript, _ bool, args []string) {
	blocks, err := manual.Blocks(args[0], args[1:]...)
	ts.Check(err)
	script, err := manual.Script(blocks...)
	ts.Check(err)
	ts.Check(ts.Exec("bash", script...))
}

func block(ts *testscript.TestScript, _ bool, args []string) {
	found, err := manual.Find(args[0], args[1], args[2:]...)
	ts.Check(err)
	fmt.Fprint(ts.Stdout(), found.Text)
}

func shows(ts *testscript.TestScript, _ bool, args []string) {
	found, err := manual.Find(args[0], args[1])
	ts.Check(err)
	if !strings.Contains(ts.ReadFile("stdout")+ts.ReadFile("stderr"), found.Text) {
		ts.Fatalf("the page shows:\n%s", found.Text)
	}
}

func extension(ts *testscript.TestScript, _ bool, args []string) {
	path := ts.MkAbs(args[0])
	ts.Check(os.MkdirAll(filepath.Dir(path), 0o777))
	if built := os.Getenv("GADWALL_EXTENSION"); built != "" { // by make test
		ts.Check(os.Symlink(built, path))
	} else {
		ts.Check(stock.Build(filepath.Join(tools.Root(), "host", "extension"), path, "-ldflags=-s -w"))
	}
	python, err := tools.Find("python", "python-duckdb")
	ts.Check(err)
	ts.Setenv("PATH", filepath.Dir(python)+string(os.PathListSeparator)+ts.Getenv("PATH"))
}
