// Package tools finds and starts the programs that tests and benchmarks run. The
// Makefile installs them with need.sh.
package tools

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// start is the working directory before any test has changed it.
var start, _ = os.Getwd()

// Root returns the top of the checkout in which the program was started.
func Root() string {
	dir := start
	for dir != filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
		dir = filepath.Dir(dir)
	}
	return dir
}

// Find returns the path of a program that need.sh has made available from the
// package pkg.
func Find(program, pkg string) (string, error) {
	if path, err := exec.LookPath(filepath.Join(Root(), ".tools", pkg, "bin", program)); err == nil {
		return path, nil
	}
	path, err := exec.LookPath(program)
	if err != nil {
		return "", fmt.Errorf("%s is missing: put it on PATH, or let make install it (package %s)", program, pkg)
	}
	return path, nil
}

// Build compiles a main package of this module, such as "./shell/cmd/gadwall", into
// dir and returns the program's path.
func Build(pkg, dir string) (string, error) {
	path := filepath.Join(dir, filepath.Base(pkg))
	cmd := exec.Command("go", "build", "-o", path, pkg)
	cmd.Dir = Root()
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", pkg, err, output)
	}
	return path, nil
}

// Gadwall returns the path of the gadwall command: the one that make test has built,
// or else a fresh build in dir.
func Gadwall(dir string) (string, error) {
	if path := os.Getenv("GADWALL_BINARY"); path != "" {
		return path, nil
	}
	return Build("./shell/cmd/gadwall", dir)
}
