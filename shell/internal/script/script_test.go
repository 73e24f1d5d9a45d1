package script

import (
	"slices"
	"strings"
	"testing"
)

var splitCases = []struct {
	script string
	want   []Statement
}{
	{"SELECT 1; SELECT 2", []Statement{{"SELECT 1;", 1}, {"SELECT 2", 1}}},
	{"\n\n ;; -- a;\n/* b;\n*/ FROM t;\n-- end", []Statement{{"FROM t;", 5}}},
	{`SELECT ';', 'it''s;', "a;""b", '\';x`, []Statement{{`SELECT ';', 'it''s;', "a;""b", '\';`, 1}, {"x", 1}}},
	{`SELECT E'\';', date'\';x`, []Statement{{`SELECT E'\';', date'\';`, 1}, {"x", 1}}},
	{"SELECT $$;$$, $a$ $$; $a$, $é$;$é$;x", []Statement{{"SELECT $$;$$, $a$ $$; $a$, $é$;$é$;", 1}, {"x", 1}}},
	{"SELECT $1, $name, a$b$;$2;", []Statement{{"SELECT $1, $name, a$b$;", 1}, {"$2;", 1}}},
	{"SELECT /* /* ; */ ; */ 1 -- it's;\n;", []Statement{{"SELECT /* /* ; */ ; */ 1 -- it's;\n;", 1}}},
	{"\uFEFFSELECT 'a\r\nb';\r\n.mode csv\r\n\uFEFFFROM t;\r\n", []Statement{{"SELECT 'a\nb';", 1}, {".mode csv", 3}, {"FROM t;", 4}}},
	{"#!/usr/bin/env gadwall\n  .print it's; on\nSELECT\n.5, #1;", []Statement{{".print it's; on", 2}, {"SELECT\n.5, #1;", 3}}},
	{"-- old Mac\rSELECT 1;", []Statement{{"SELECT 1;", 1}}},
	{"SELECT 'open;", []Statement{{"SELECT 'open;", 1}}},
	{"/* open; DROP TABLE t;", []Statement{{"/* open; DROP TABLE t;", 1}}},
}

func splitInPieces(script string, size int) (found []Statement) {
	var s Splitter
	for piece := range slices.Chunk([]byte(script), size) {
		found = append(found, s.Feed(string(piece))...)
	}
	return append(found, s.End()...)
}

func TestSplitter(t *testing.T) {
	for _, c := range splitCases {
		for size := 1; size <= len(c.script); size++ {
			if got := splitInPieces(c.script, size); !slices.Equal(got, c.want) {
				t.Fatalf("%q in pieces of %d: got %v, want %v", c.script, size, got, c.want)
			}
		}
	}
}

func TestComplete(t *testing.T) {
	for text, want := range map[string]bool{
		"": true, "FROM t;": true, "FROM t; -- done": true, ".tables": true, "-- note": true,
		"FROM t": false, "FROM t; FROM": false, "SELECT ';": false, "FROM t -- ;": false, "/*": false,
	} {
		if IsComplete(text) != want {
			t.Errorf("complete(%q) is not %v", text, want)
		}
	}
}

func FuzzSplitter(f *testing.F) {
	for _, c := range splitCases {
		f.Add(c.script, uint8(2))
	}
	f.Fuzz(func(t *testing.T, script string, size uint8) {
		whole := splitInPieces(script, len(script)+1)
		if pieces := splitInPieces(script, int(size)+1); !slices.Equal(pieces, whole) {
			t.Fatalf("in pieces %v, at once %v", pieces, whole)
		}
		rest := strings.ReplaceAll(script, "\r", "")
		for _, s := range whole {
			var found bool
			if _, rest, found = strings.Cut(rest, strings.ReplaceAll(s.Text, "\r", "")); !found {
				t.Fatalf("%q is not the next part of the script", s.Text)
			}
			if s.IsCommand() {
				_, _ = Words(s.Text) // must not panic
			}
		}
		joined := ""
		for token := range Tokens(script) {
			joined += token.Text
		}
		if joined != script {
			t.Fatalf("the tokens make %q", joined)
		}
	})
}
