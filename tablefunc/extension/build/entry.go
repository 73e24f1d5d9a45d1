package main

import (
	_ "embed"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/template"
)

// apiVersion is the oldest stable C API, which every later DuckDB offers too.
const apiVersion = "v1.2.0"

var (
	//go:embed slots.txt
	slots string
	//go:embed entry.c.tmpl
	entryTemplate string
)

// stableFunctions returns the functions of the host's table, in order.
func stableFunctions() (names []string) {
	for line := range strings.Lines(slots) {
		line, _, _ = strings.Cut(line, "#")
		for name := range strings.FieldsSeq(line) {
			names = append(names, "duckdb_"+name)
		}
	}
	return names
}

var declaration = regexp.MustCompile(`\b(duckdb_\w+)\(`)

// declaredFunctions returns every function of DuckDB that the Go code could refer to,
// from the headers of the versions that the module is built with.
func declaredFunctions(tags string) (names []string, err error) {
	for pkg, headers := range map[string][]string{
		"github.com/duckdb/duckdb-go-bindings":                  {"include/duckdb.h"},
		"github.com/gadwall-db/gadwall/tablefunc/internal/capi": {"capi.h", "entry.c"},
	} {
		dir, err := goCommand("list", tags, "-f={{.Dir}}", pkg)
		if err != nil {
			return nil, err
		}
		for _, header := range headers {
			text, err := os.ReadFile(filepath.Join(dir, header))
			if err != nil {
				return nil, err
			}
			for _, match := range declaration.FindAllSubmatch(text, -1) {
				names = append(names, string(match[1]))
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// entrySource returns the C code of the extension's entry.
func entrySource(name string, declared []string) (string, error) {
	entry := template.Must(template.New("entry").Funcs(template.FuncMap{
		// The template defines a few functions itself.
		"replaced": func(name string) bool {
			return slices.Contains([]string{"duckdb_open_ext", "duckdb_get_or_create_from_cache", "duckdb_create_instance_cache", "duckdb_vector_size"}, name)
		},
	}).Parse(entryTemplate))
	stable := stableFunctions()
	unavailable := slices.DeleteFunc(slices.Clone(declared), func(name string) bool { return slices.Contains(stable, name) })

	var source strings.Builder
	err := entry.Execute(&source, struct {
		Name, API           string
		Stable, Unavailable []string
	}{name, apiVersion, stable, unavailable})
	return source.String(), err
}
