package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/tools"
)

func TestTheArchiveUnpacksAndVerifiesWithTheUsualTools(t *testing.T) {
	t.Chdir(tools.Root())
	dir := t.TempDir()
	program := filepath.Join(t.TempDir(), "gadwall")
	if err := os.WriteFile(program, []byte("#!/bin/sh\necho it runs\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := release(dir, "v1.2.3", []string{program}); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("sh", "-ec", `
		sha256sum -c gadwall-v1.2.3-*.tar.gz.sha256
		tar -xzf gadwall-v1.2.3-*.tar.gz
		cd gadwall-v1.2.3-*/
		sha256sum -c SHA256SUMS
		./gadwall
		cat NOTICES`)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for _, want := range []string{
		"gadwall: OK", "LICENSE: OK", "NOTICES: OK", "CHANGELOG.md: OK", "docs/install.md: OK", "it runs",
		"The Go Authors", "DuckDB Foundation", "github.com/tidwall/gjson@v",
	} {
		if !strings.Contains(string(output), want) {
			t.Errorf("%q is missing from:\n%.2000s", want, output)
		}
	}
}

func TestAModuleWithoutALicenceStopsTheRelease(t *testing.T) {
	if _, err := appendNotices(nil, "bare", t.TempDir()); err == nil {
		t.Error("got no error")
	}
}
