package tools

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestNoTestCanReachTheUsersConnections(t *testing.T) {
	const module = "github.com/gadwall-db/gadwall/"
	list := exec.Command("go", "list", "-test", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...")
	list.Dir = Root()
	packages, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(packages)) {
		names := strings.Fields(line)
		imports := func(pkg string) bool { return slices.Contains(names, module+pkg) }
		if strings.HasSuffix(names[0], ".test") && (imports("mongo") || imports("functions/sqldb")) && !imports("internal/testkit/tools") {
			t.Errorf("%s must import testkit/tools, which hides the user's connections", names[0])
		}
	}
}
