package shell

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/tools"
	"github.com/gadwall-db/gadwall/shell/internal/render"
	"github.com/gadwall-db/gadwall/shell/internal/tty"
)

func TestOutputIsThatOfTheDuckdbCommand(t *testing.T) {
	t.Parallel()
	script := string(must(os.ReadFile("testdata/values.sql"))(t))
	u := newUser(t)
	duckdb := must(tools.Find("duckdb", "duckdb-cli"))(t)
	for _, flags := range [][]string{
		{}, {"-box"}, {"-table"}, {"-markdown"}, {"-csv"}, {"-list"}, {"-line"}, {"-json"}, {"-jsonlines"},
		{"-csv", "-noheader", "-nullvalue", `\N`}, {"-list", "-separator", "::"},
	} {
		args := slices.Concat(flags, []string{"-c", script})
		theirs := u.finish(u.program(duckdb, args...), "")
		if theirs.code != 0 {
			t.Fatal(theirs.stderr)
		}
		u.prints(theirs.stdout, "", args...)
	}

	// The footers differ.
	long := []string{"-c", "SELECT range, 'some text' AS t FROM range(5000)"}
	theirs, _, _ := strings.Cut(u.finish(u.program(duckdb, long...), "").stdout, "┘\n")
	u.prints(theirs+"┘\n  5000 rows (40 shown)  2 columns\n", "", long...)
}

func TestEveryTypeReadsBack(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	const all = "FROM test_all_types()"
	table := must(csv.NewReader(strings.NewReader(u.run("", "-csv", "-c", all).stdout)).ReadAll())(t)
	var cast []map[string]*string
	noError(t, json.Unmarshal([]byte(u.run("", "-json", "-c", "SELECT COLUMNS(*)::VARCHAR "+all).stdout), &cast))
	if len(table) != 4 || len(cast) != 3 {
		t.Fatalf("got %d lines and %d objects", len(table), len(cast))
	}
	for row, object := range cast {
		for i, name := range table[0] {
			if got, want := table[row+1][i], object[name]; want == nil && got != "NULL" || want != nil && got != *want {
				t.Errorf("%s, row %d: got %q", name, row, got)
			}
		}
	}
	finite := regexp.MustCompile(`-?\b(NaN|Infinity)\b`).ReplaceAllString(u.run("", "-json", "-c", all).stdout, "0")
	if !json.Valid([]byte(finite)) {
		t.Errorf("not JSON: %s", finite)
	}
}

func TestDuckboxFitsItsWidth(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	var script strings.Builder
	for width := 12; width < 130; width += 7 {
		fmt.Fprintf(&script, ".print width %d\n.maxwidth %[1]d\nFROM test_all_types(); SELECT repeat('👍é', 99) a FROM range(50);\n", width)
	}
	limit, boxes := 0, 0
	for line := range strings.Lines(u.run(script.String()).stdout) {
		if _, err := fmt.Sscanf(line, "width %d\n", &limit); err != nil && line[0] != ' ' && tty.Width(strings.TrimSpace(line)) > limit {
			t.Fatalf("wider than %d: %s", limit, line)
		}
		boxes += strings.Count(line, "┘")
	}
	if boxes != 34 {
		t.Errorf("got %d boxes", boxes)
	}
}

func TestLongResultsKeepEveryRow(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	const query = "SELECT 'row ' || range || repeat('!', range // 5999 * 30) AS r FROM range(6000);"
	for _, mode := range render.ModeNames() {
		got := u.run(".maxrows -1\n"+query, "-"+mode).stdout
		if n := strings.Count(got, "row "); n != 6000 || strings.Count(got, "!") != 30 {
			t.Errorf("-%s prints %d rows, or cuts the last", mode, n)
		}
	}
	for rows, footer := range map[int]string{0: "  0 rows\n", 9: "┘\n", 43: "  43 rows\n", 44: "  44 rows (40 shown)\n", 2050: "  2050 rows (40 shown)\n"} {
		got := u.run(fmt.Sprintf("FROM range(%d)", rows)).stdout
		if !strings.HasSuffix(got, footer) || rows > 40 && !strings.Contains(got, fmt.Sprintf(" %d │", rows-20)) {
			t.Errorf("%d rows:\n%s", rows, got)
		}
	}
}
