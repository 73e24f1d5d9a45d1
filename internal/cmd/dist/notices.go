package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// The Go modules of DuckDB and SQLite carry only their own licences.
const preamble = `Gadwall includes the work of others. Their licences and notices follow.

The source of each Go module is at https://pkg.go.dev/MODULE@VERSION, and is used unchanged.

SQLite, which github.com/mattn/go-sqlite3 includes, is in the public domain.

The gadwall program, but not the extension, includes DuckDB's official static library. That
holds further libraries, among them Apache Parquet and Thrift, Brotli, concurrentqueue,
cpp-httplib, fast_float, FastPFor, fmt, FSST, ICU, LZ4, Mbed TLS, miniz, RE2, Snappy, utf8proc,
yyjson, Zstandard, and the TPC's data generators. Their terms are with their source, under
third_party and extension in https://github.com/duckdb/duckdb.
`

var noticeName = regexp.MustCompile(`(?i)^(licen[sc]e|copying|notice|patents|third-party-notices)`)

// notices returns the licences of Go and of every module that the packages link in.
func notices(packages ...string) ([]byte, error) {
	const format = "{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}}\t{{.Dir}}{{end}}{{end}}"
	modules, err := goLines(append([]string{"list", "-deps", "-f", format}, packages...)...)
	if err != nil {
		return nil, err
	}
	root, err := goLines("env", "GOVERSION", "GOROOT")
	if err != nil {
		return nil, err
	}
	slices.Sort(modules)
	text := []byte(preamble)
	for _, module := range slices.Insert(slices.Compact(modules), 0, strings.Join(root, "\t")) {
		name, dir, _ := strings.Cut(module, "\t")
		if text, err = appendNotices(text, name, dir); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return text, nil
}

func appendNotices(text []byte, module, dir string) ([]byte, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool {
		return e.IsDir() || !noticeName.MatchString(e.Name()) || filepath.Ext(e.Name()) == ".go"
	})
	if len(entries) == 0 {
		return nil, errors.New("no licence is in " + dir)
	}
	for _, e := range entries {
		notice, err := os.ReadFile(filepath.Join(dir, e.Name()))
		if err != nil {
			return nil, err
		}
		text = fmt.Appendf(text, "\n%s\n%s: %s\n\n%s\n", strings.Repeat("=", 80), module, e.Name(), notice)
	}
	return text, nil
}

func goLines(args ...string) ([]string, error) {
	cmd := exec.Command("go", args...)
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	return strings.FieldsFunc(string(output), func(r rune) bool { return r == '\n' }), err
}
