package job_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gadwall-db/gadwall/host/job"
	"github.com/gadwall-db/gadwall/internal/testkit/dbtest"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
	"github.com/gadwall-db/gadwall/tablefunc"
)

func TestMain(m *testing.M) {
	code := m.Run()
	dbtest.StopAll()
	stopMongo()
	removeBinary()
	os.Exit(code)
}

// A site is a folder that jobs know as ${dir}.
type site struct {
	*testing.T
	dir     string
	vars    map[string]string
	rejects string
}

func newSite(t *testing.T) *site {
	t.Parallel()
	dir := t.TempDir()
	return &site{T: t, dir: dir, vars: map[string]string{"dir": dir}}
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) write(name, content string) {
	s.Helper()
	if err := os.MkdirAll(filepath.Dir(s.path(name)), 0o777); err != nil {
		s.Fatal(err)
	}
	if err := os.WriteFile(s.path(name), []byte(content), 0o666); err != nil {
		s.Fatal(err)
	}
}

// read returns the one file that a pattern matches.
func (s *site) read(pattern string) string {
	s.Helper()
	paths, _ := filepath.Glob(s.path(pattern))
	if len(paths) != 1 {
		s.Fatalf("%s matches %q, want one file", pattern, paths)
	}
	return readFile(s.T, paths[0])
}

// fixture returns the SQL of a file in testdata.
func (s *site) fixture(name string) string {
	return readFile(s.T, filepath.Join("testdata", name+".sql"))
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func (s *site) files(folder string) (names []string) {
	entries, _ := os.ReadDir(s.path(folder))
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// sql runs statements on a DuckDB file, and returns the rows of the last.
func (s *site) sql(file, query string) []string {
	s.Helper()
	pool, err := tablefunc.Open(tablefunc.Config{Path: s.path(file)})
	if err != nil {
		s.Fatal(err)
	}
	db := sqltest.Wrap(s, pool)
	defer db.Close()
	return db.Rows(s, query)
}

func (s *site) wantRows(file, query string, want ...string) {
	s.Helper()
	if got := s.sql(file, query); !slices.Equal(got, want) {
		s.Errorf("%s\n got %q\nwant %q", query, got, want)
	}
}

type outcome struct {
	job.Summary
	stdout, warnings string
	err              error
}

func (s *site) tryAs(ctx context.Context, name, text string) (o outcome) {
	j, err := job.Parse(name, []byte(text), s.vars)
	if err != nil {
		return outcome{err: err}
	}
	var stdout bytes.Buffer
	var mu sync.Mutex
	ctx = tablefunc.WithObserver(ctx, tablefunc.Observer{Notice: func(n tablefunc.Notice) {
		mu.Lock()
		defer mu.Unlock()
		if !n.Verbose {
			o.warnings += n.Text + "\n"
		}
	}})
	rejects := s.rejects
	if rejects == "" && !strings.Contains(text, "errorLimit") {
		rejects = os.DevNull // so that dirty rows are counted, and do not fail the job
	}
	o.Summary, o.err = j.Run(ctx, job.Options{Stdout: &stdout, Rejects: rejects})
	o.stdout = stdout.String()
	return o
}

// run runs a job that must succeed.
func (s *site) run(text string) outcome {
	s.Helper()
	o := s.tryAs(s.Context(), "job.json", text)
	if o.err != nil {
		s.Fatalf("%s\nfailed: %v\n%s", text, o.err, o.warnings)
	}
	return o
}

// fails runs a job that must fail with a message that holds every one of parts.
func (s *site) fails(text string, parts ...string) outcome {
	s.Helper()
	o := s.tryAs(s.Context(), "job.json", text)
	if o.err == nil {
		s.Fatalf("%s\nsucceeded, want an error with %q", text, parts)
	}
	sqltest.Contains(s, o.err.Error(), parts...)
	return o
}

// prints checks what a streamwriter printed, with | for a tab, and how many rows were dirty.
func (s *site) prints(text string, dirty int64, lines ...string) outcome {
	s.Helper()
	o := s.run(text)
	var want string
	for _, line := range lines {
		want += line + "\n"
	}
	if got := strings.ReplaceAll(o.stdout, "\t", "|"); got != want || o.Dirty != dirty {
		s.Errorf("%s\n got %d dirty and\n%s\nwant %d dirty and\n%s\n%s", text, o.Dirty, got, dirty, want, o.warnings)
	}
	return o
}

func (s *site) wantCounts(o outcome, records, dirty int64) {
	s.Helper()
	if o.Records != records || o.Dirty != dirty {
		s.Errorf("%d records and %d dirty, want %d and %d\n%s", o.Records, o.Dirty, records, dirty, o.warnings)
	}
}

func (s *site) explain(text string) string {
	s.Helper()
	j, err := job.Parse("job.json", []byte(text), s.vars)
	if err != nil {
		s.Fatal(err)
	}
	script, err := j.Explain(s.Context())
	if err != nil {
		s.Fatal(err)
	}
	return script
}

func plugin(name string, parameters ...string) string {
	return fmt.Sprintf(`{"name": %q, "parameter": {%s}}`, name, strings.Join(parameters, ", "))
}

func jobOf(reader, writer string, transformers ...string) string {
	return fmt.Sprintf(`{"job": {"content": {"reader": %s, "writer": %s, "transformer": [%s]}}}`, reader, writer, strings.Join(transformers, ", "))
}

func withSetting(setting, text string) string {
	return strings.Replace(text, `{"job": {`, `{"job": {"setting": {`+setting+`}, `, 1)
}

func inZone(zone, text string) string {
	return `{"common": {"column": {"timeZone": "` + zone + `"}}, ` + text[1:]
}

var toStdout = plugin("streamwriter")

func fromQuery(queries ...string) string {
	return plugin("duckdbreader", fmt.Sprintf(`"connection": {"jdbcUrl": "jdbc:duckdb:", "querySql": %s}`, list(queries)))
}

func list(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = fmt.Sprintf("%q", text)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// intoT writes the table t of out.db.
func intoT(parameters ...string) string {
	if !strings.Contains(strings.Join(parameters, ""), `"column"`) {
		parameters = append(parameters, `"column": ["*"]`)
	}
	return plugin("duckdbwriter", append(parameters, `"connection": {"jdbcUrl": "jdbc:duckdb:${dir}/out.db", "table": ["t"]}`)...)
}

// intoFile writes a file in the folder out.
func intoFile(parameters ...string) string {
	return plugin("txtfilewriter", append(parameters, `"path": "${dir}/out", "fileName": "rows", "writeMode": "truncate"`)...)
}
