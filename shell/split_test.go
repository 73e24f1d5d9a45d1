package shell

import (
	"slices"
	"strings"
	"testing"
)

var splitCases = []struct {
	script string
	want   []statement
}{
	{"SELECT 1; SELECT 2", []statement{{"SELECT 1;", 1}, {"SELECT 2", 1}}},
	{"\n\n ;; -- a;\n/* b;\n*/ FROM t;\n-- end", []statement{{"FROM t;", 5}}},
	{`SELECT ';', 'it''s;', "a;""b", '\';x`, []statement{{`SELECT ';', 'it''s;', "a;""b", '\';`, 1}, {"x", 1}}},
	{`SELECT E'\';', date'\';x`, []statement{{`SELECT E'\';', date'\';`, 1}, {"x", 1}}},
	{"SELECT $$;$$, $a$ $$; $a$, $é$;$é$;x", []statement{{"SELECT $$;$$, $a$ $$; $a$, $é$;$é$;", 1}, {"x", 1}}},
	{"SELECT $1, $name, a$b$;$2;", []statement{{"SELECT $1, $name, a$b$;", 1}, {"$2;", 1}}},
	{"SELECT /* /* ; */ ; */ 1 -- it's;\n;", []statement{{"SELECT /* /* ; */ ; */ 1 -- it's;\n;", 1}}},
	{"\uFEFFSELECT 'a\r\nb';\r\n.mode csv\r\n\uFEFFFROM t;\r\n", []statement{{"SELECT 'a\nb';", 1}, {".mode csv", 3}, {"FROM t;", 4}}},
	{"#!/usr/bin/env gadwall\n  .print it's; on\nSELECT\n.5, #1;", []statement{{".print it's; on", 2}, {"SELECT\n.5, #1;", 3}}},
	{"-- old Mac\rSELECT 1;", []statement{{"SELECT 1;", 1}}},
	{"SELECT 'open;", []statement{{"SELECT 'open;", 1}}},
	{"/* open; DROP TABLE t;", []statement{{"/* open; DROP TABLE t;", 1}}},
}

func splitInPieces(script string, size int) (found []statement) {
	var s splitter
	for piece := range slices.Chunk([]byte(script), size) {
		found = append(found, s.feed(string(piece))...)
	}
	return append(found, s.end()...)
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
		if complete(text) != want {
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
			if _, rest, found = strings.Cut(rest, strings.ReplaceAll(s.text, "\r", "")); !found {
				t.Fatalf("%q is not the next part of the script", s.text)
			}
			if s.isCommand() {
				_, _ = commandWords(s.text) // must not panic
			}
		}
		if got := highlight(script, nil, false); got != script {
			t.Fatalf("highlighting changed the text to %q", got)
		}
		phraseOf(script).sources(nil)
	})
}

func FuzzWrap(f *testing.F) {
	f.Add(`{'a': [1, 2, 3], 'b': {'c': 'x, ]y', 'd': [{'e': 中文}, {}]}}`, uint8(16), uint8(20))
	f.Add("e\u0301 👨‍👩‍👧 \x1b[2J ]]{", uint8(0), uint8(1))
	f.Fuzz(func(t *testing.T, text string, extraWidth, extraHeight uint8) {
		text = printable(text)
		width, height := 4+int(extraWidth), 1+int(extraHeight)
		lines, whole := wrap(text, width, height, true)
		if len(lines) > height || strings.ContainsFunc(text, steersTerminal) {
			t.Fatalf("got %q", lines)
		}
		for _, line := range lines {
			if widthOf(line) > width {
				t.Fatalf("%q is wider than %d", line, width)
			}
		}
		squeeze := func(text string) string { return strings.Join(strings.Fields(text), "") }
		if whole && squeeze(strings.Join(lines, "")) != squeeze(text) {
			t.Fatalf("%q is not all of %q", lines, text)
		}
	})
}
