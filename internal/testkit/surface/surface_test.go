// Package surface guards what has been released: the Go API, the SQL functions with
// their parameters, and the command line. surface.txt lists them, one to a line.
package surface

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/host"
	"github.com/gadwall-db/gadwall/internal/testkit/tools"
	"github.com/gadwall-db/gadwall/tablefunc"
)

const listing = "surface.txt"

var update = flag.Bool("update", false, "rewrite "+listing)

func TestNothingReleasedHasDisappeared(t *testing.T) {
	gadwall, err := tools.Gadwall(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	current := slices.Concat(goAPI(t, os.DirFS(tools.Root())), sqlAPI(host.Functions()), commandLine(t, gadwall))
	slices.Sort(current)
	if *update {
		if err := os.WriteFile(listing, []byte(strings.Join(slices.Compact(current), "\n")+"\n"), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	released, err := os.ReadFile(listing)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(released)) {
		if line = strings.TrimSpace(line); !slices.Contains(current, line) {
			t.Errorf("gone or changed, which breaks its users: %s", line)
		}
	}
}

func sqlAPI(functions []tablefunc.Function) (lines []string) {
	for _, f := range functions {
		spec := f.Describe()
		name := fmt.Sprintf("sql %s %s", strings.TrimPrefix(strings.ToLower(fmt.Sprintf("%T", f)), "*tablefunc."), spec.Name)
		lines = append(lines, fmt.Sprintf("%s, positional parameters: %d", name, len(spec.Params)))
		for i, p := range spec.Params {
			lines = append(lines, parameter(fmt.Sprintf("%s, $%d", name, i+1), p.Type)...)
		}
		for _, p := range spec.Named {
			lines = append(lines, parameter(name+", "+p.Name, p.Type)...)
		}
	}
	return lines
}

// parameter gives each choice of an enum a line, since more of them break nobody.
func parameter(name string, t tablefunc.Type) (lines []string) {
	switch t := t.(type) {
	case nil:
		return []string{name + " ANY"}
	case tablefunc.Enum:
		for _, choice := range t {
			lines = append(lines, name+" = "+choice)
		}
		return lines
	}
	return []string{name + " " + t.String()}
}

var (
	commandsInHelp = regexp.MustCompile(`(?s)\nCOMMANDS:\n(.*?)\n\n`)
	firstWord      = regexp.MustCompile(`(?m)^ {3}([a-z][\w-]*)`)
	flagsOfLine    = regexp.MustCompile(`(?m)^ {3}(-\S+(?: \S+)*)`)
	flagName       = regexp.MustCompile(`(?:^|, )--?([\w-]+)`)
)

// commandLine reads the commands and flags from the help, so hidden ones are not public.
func commandLine(t *testing.T, gadwall string, command ...string) []string {
	help, err := exec.Command(gadwall, append(command, "--help")...).Output()
	if err != nil {
		t.Fatalf("%v --help: %v", command, err)
	}
	name := strings.Join(append([]string{"command gadwall"}, command...), " ")
	lines := []string{name}
	for _, flags := range flagsOfLine.FindAllStringSubmatch(string(help), -1) {
		for _, f := range flagName.FindAllStringSubmatch(flags[1], -1) {
			lines = append(lines, name+" -"+f[1])
		}
	}
	if section := commandsInHelp.FindStringSubmatch(string(help)); section != nil && len(command) == 0 {
		for _, sub := range firstWord.FindAllStringSubmatch(section[1], -1) {
			lines = append(lines, commandLine(t, gadwall, sub[1])...)
		}
	}
	return lines
}

func TestReferencePageIsCurrent(t *testing.T) {
	gadwall, err := tools.Gadwall(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	want, err := exec.Command(gadwall, "functions", "--markdown").Output()
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := os.ReadFile(filepath.Join(tools.Root(), "docs", "functions.md")); string(got) != string(want) {
		t.Error("docs/functions.md differs from the declarations: run make docs")
	}
}
