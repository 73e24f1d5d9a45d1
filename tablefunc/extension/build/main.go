// Command build makes a loadable DuckDB extension of a main package that calls
// extension.Register. It needs Go and a C compiler, and runs in any module that
// requires Gadwall:
//
//	go run github.com/gadwall-db/gadwall/tablefunc/extension/build [flags] [package]
//
// The package is the one in the current folder unless another is named. DuckDB takes
// an extension's name from its file, so the file may be moved but not renamed.
package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/gadwall-db/gadwall/internal/files"
)

const suffix = ".duckdb_extension"

type options struct {
	pkg, output, version string
	tags, ldflags        string
}

func main() {
	log.SetFlags(0)
	var o options
	flag.StringVar(&o.output, "o", "", "the `file` to write, NAME"+suffix+" (default: named after the package's folder)")
	flag.StringVar(&o.version, "version", "dev", "the `version` that duckdb_extensions() shows")
	flag.StringVar(&o.tags, "tags", "", "as for go build")
	flag.StringVar(&o.ldflags, "ldflags", "", "as for go build")
	flag.Parse()
	if flag.NArg() > 1 {
		log.Fatalf("expected flags and then one package, not %q", flag.Args())
	}
	o.pkg = cmp.Or(flag.Arg(0), ".")
	if err := build(o); err != nil {
		log.Fatal(err)
	}
}

func build(o options) error {
	// With this tag go-duckdb links no engine, and leaves its symbols to the entry.
	tags := "-tags=duckdb_use_static_lib," + o.tags
	found, err := goCommand("list", tags, "-f={{.Name}} {{.Dir}}", o.pkg)
	if err != nil {
		return err
	}
	dir, isMain := strings.CutPrefix(found, "main ")
	if !isMain || strings.Contains(dir, "\n") {
		return fmt.Errorf("%s must be one package, named main", o.pkg)
	}
	o.output = cmp.Or(o.output, strings.ToLower(strings.ReplaceAll(filepath.Base(dir), "-", "_"))+suffix)
	name, err := extensionName(o.output)
	if err != nil {
		return err
	}
	target, err := goCommand("env", "GOOS", "GOARCH")
	if err != nil {
		return err
	}
	goos, goarch, _ := strings.Cut(target, "\n")
	trailer, err := footer(goos, goarch, o.version)
	if err != nil {
		return err
	}

	scratch, err := os.MkdirTemp("", "gadwall-extension-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	overlay, err := writeOverlay(scratch, dir, name, tags)
	if err != nil {
		return err
	}
	library := filepath.Join(scratch, name+".so")
	args := []string{"build", "-buildmode=c-shared", tags, "-overlay=" + overlay, "-o=" + library}
	if o.ldflags != "" {
		args = append(args, "-ldflags="+o.ldflags)
	}
	if _, err := goCommand(append(args, o.pkg)...); err != nil {
		return err
	}
	return writeExtension(o.output, library, trailer)
}

var validName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

func extensionName(output string) (string, error) {
	name, ok := strings.CutSuffix(filepath.Base(output), suffix)
	if !ok || !validName.MatchString(name) {
		return "", fmt.Errorf("DuckDB cannot load a file named %q: give -o NAME%s, with a NAME of lower-case letters, digits and underscores", filepath.Base(output), suffix)
	}
	return name, nil
}

// writeOverlay returns a file that makes go build see the entry in the package's
// folder, which itself stays untouched.
func writeOverlay(scratch, dir, name, tags string) (string, error) {
	declared, err := declaredFunctions(tags)
	if err != nil {
		return "", err
	}
	source, err := entrySource(name, declared)
	if err != nil {
		return "", err
	}
	entry, overlay := filepath.Join(scratch, "entry.go"), filepath.Join(scratch, "overlay.json")
	replace, err := json.Marshal(map[string]map[string]string{"Replace": {filepath.Join(dir, "gadwall_extension_entry.go"): entry}})
	return overlay, errors.Join(err,
		os.WriteFile(entry, fmt.Appendf(nil, entryFile, source), 0o600),
		os.WriteFile(overlay, replace, 0o600))
}

const entryFile = `package main

/*
#cgo linux LDFLAGS: -Wl,--no-undefined
%s*/
import "C"

import _ "github.com/gadwall-db/gadwall/tablefunc/extension"
`

// footer returns what DuckDB reads at the end of an extension: eight fields of 32
// bytes, and room for a signature.
func footer(goos, goarch, version string) ([]byte, error) {
	const fieldSize, signatureSize, formatVersion = 32, 256, "4"
	if len(version) > fieldSize {
		return nil, fmt.Errorf("the version %q is longer than the %d bytes that DuckDB has for it", version, fieldSize)
	}
	platform := strings.Replace(goos, "darwin", "osx", 1) + "_" + goarch
	fields := []string{"", "", "", "C_STRUCT", version, apiVersion, platform, formatVersion}
	trailer := make([]byte, len(fields)*fieldSize+signatureSize)
	for i, field := range fields {
		copy(trailer[i*fieldSize:], field)
	}
	return trailer, nil
}

// writeExtension never writes over the old file, which a running DuckDB may have mapped.
func writeExtension(output, library string, trailer []byte) error {
	code, err := os.ReadFile(library)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(output), 0o777); err != nil {
		return err
	}
	return files.Write(output, append(code, trailer...))
}

func goCommand(args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w", args[0], err)
	}
	return strings.TrimSpace(string(output)), nil
}
