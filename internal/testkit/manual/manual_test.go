package manual_test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/manual"
	"github.com/gadwall-db/gadwall/internal/testkit/tools"
)

var checkout = os.DirFS(tools.Root())

// read returns the files that match any of the patterns, by their paths.
func read(t *testing.T, patterns ...string) map[string]string {
	t.Helper()
	files := map[string]string{}
	for _, pattern := range patterns {
		names, _ := fs.Glob(checkout, pattern)
		if len(names) == 0 {
			t.Fatalf("no file matches %s", pattern)
		}
		for _, name := range names {
			text, err := fs.ReadFile(checkout, name)
			if err != nil {
				t.Fatal(err)
			}
			files[name] = string(text)
		}
	}
	return files
}

// To link DuckDB takes seconds, so a page quotes a program that another test links and runs.
func TestEachBlockOfGoIsFromAnExampleThatRuns(t *testing.T) {
	words := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	var programs []string
	for name, code := range read(t, "examples/*/main.go", "*/example*_test.go", "*/*/example*_test.go") {
		if strings.HasSuffix(name, "_test.go") && strings.Count(code, "\nfunc Example") != strings.Count(code, "// Output:") {
			t.Errorf("%s has an Example with no output, which go test does not run", name)
		}
		programs = append(programs, words(code))
	}
	for page := range read(t, "*.md", "docs/*.md") {
		blocks, err := manual.Blocks(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, b := range blocks {
			if b.Language == "" {
				t.Errorf("%s does not name the language of:\n%s", page, b.Text)
			}
			if b.Language == "go" && !slices.ContainsFunc(programs, func(code string) bool { return strings.Contains(code, words(b.Text)) }) {
				t.Errorf("%s has Go that is in no example:\n%s", page, b.Text)
			}
		}
	}
}

func TestEachLinkLeadsToAFileAndAHeading(t *testing.T) {
	link, heading := regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`), regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation := regexp.MustCompile(`[^\w -]`)
	pages := read(t, "*.md", "docs/*.md")
	for page, text := range pages {
		for _, to := range link.FindAllStringSubmatch(text, -1) {
			file, anchor := page, to[2]
			if to[1] != "" {
				file = path.Join(path.Dir(page), to[1])
			}
			_, err := fs.Stat(checkout, file)
			if err != nil || anchor != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(pages[file], -1), func(h []string) bool {
				return anchor == strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-")
			}) {
				t.Errorf("%s links to %s#%s, which is missing", page, file, anchor)
			}
		}
	}
}

func TestAnExampleThatNamesAHostIsNotGivenOut(t *testing.T) {
	if _, err := manual.Script(manual.Block{Language: "sql", Text: "ATTACH 'postgres://ann@localhost/crm'"}); err == nil {
		t.Error("Script takes it")
	}
	if _, err := manual.Find("docs/connections.md", "version: 1"); err == nil || !strings.Contains(err.Error(), "a server of the test") {
		t.Errorf("Find gives %v", err)
	}
}
