package main

import (
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/stock"
	"github.com/gadwall-db/gadwall/internal/testkit/tools"
)

// probe is the extension in testdata, and load the statement that loads it.
var probe, load string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "gadwall-probe-")
	if err != nil {
		log.Fatal(err)
	}
	probe = filepath.Join(dir, "probe"+suffix)
	load = stock.Load(probe)
	status := 1
	if err := build(options{pkg: "./testdata/probe", output: probe, version: "v1.2.3", ldflags: "-s -w"}); err != nil {
		log.Print(err)
	} else {
		status = m.Run()
	}
	_ = os.RemoveAll(dir) // the tests' own result matters more
	os.Exit(status)
}

func TestTheExampleBuildsInAnotherModuleAndLoadsBesideAnotherGoRuntime(t *testing.T) {
	dir := t.TempDir()
	if err := stock.Outside(dir, filepath.Join(tools.Root(), "examples", "extension", "main.go")); err != nil {
		t.Fatal(err)
	}
	duckdb := "'" + stock.CLI.Command(t).Path + "' -init /dev/null"
	shown, err := stock.Example(dir, "docs/extension.md", "go run", "build -o", "build -ldflags '-s -w' -o", "duckdb -unsigned", duckdb+" -unsigned")
	if err != nil || !strings.Contains(shown, "[2, 2, 5, 5]") {
		t.Fatal(shown, err)
	}
	stock.Each(t, func(t *testing.T, client stock.Client) {
		stderr := client.Want(t, []string{
			load, stock.Load(filepath.Join(dir, "primes"+suffix)),
			"SELECT n, factors::VARCHAR FROM prime_factors(100) WHERE n IN (12, 97)",
			"SELECT count(*) FROM prime_factors(100000) JOIN counter(1000000) USING (n) WHERE len(factors) = 1",
			"FROM misbehave('nil')", // the signal must reach the runtime that raised it
		}, "12|[2, 2, 3]", "97|[97]", "9592")
		stock.Contains(t, stderr, "nil pointer")
	})
}

func TestTheFileHasAVersionAndNoEngine(t *testing.T) {
	stock.CLI.Want(t, []string{load, "SELECT extension_version FROM duckdb_extensions() WHERE extension_name = 'probe'"}, "v1.2.3")
	code, err := os.ReadFile(probe)
	if err != nil {
		t.Fatal(err)
	}
	if strings.Contains(string(code), "N6duckdb") /* as C++ spells its namespace */ {
		t.Errorf("the file, of %d bytes, seems to hold an engine", len(code))
	}
}

func TestBuildRefusesWhatCouldNotLoad(t *testing.T) {
	for want, o := range map[string]options{
		"named main":        {pkg: ".."},
		"one package":       {pkg: "../../../internal/..."},
		"give -o NAME":      {pkg: "./testdata/probe", output: "probe.so"},
		"lower-case":        {pkg: "./testdata/probe", output: "My-Probe" + suffix},
		"longer than the 3": {pkg: "./testdata/probe", version: strings.Repeat("9", 33)},
	} {
		if err := build(o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gave %v, want an error with %q", o, err, want)
		}
	}
}

func TestFooterNamesPlatformsAsDuckDBDoes(t *testing.T) {
	for goos, want := range map[string]string{"linux": "linux_arm64", "darwin": "osx_arm64", "windows": "windows_arm64"} {
		trailer, err := footer(goos, "arm64", "v1")
		if got := strings.TrimRight(string(trailer[6*32:7*32]), "\x00"); err != nil || got != want {
			t.Errorf("%s: got %q, %v, want %q", goos, got, err, want)
		}
	}
}
