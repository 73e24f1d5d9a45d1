package tty

import (
	"strings"
	"testing"
)

func FuzzWrap(f *testing.F) {
	f.Add(`{'a': [1, 2, 3], 'b': {'c': 'x, ]y', 'd': [{'e': 中文}, {}]}}`, uint8(16), uint8(20))
	f.Add("e\u0301 👨‍👩‍👧 \x1b[2J ]]{", uint8(0), uint8(1))
	f.Fuzz(func(t *testing.T, text string, extraWidth, extraHeight uint8) {
		text = Printable(text)
		width, height := 4+int(extraWidth), 1+int(extraHeight)
		lines, whole := Wrap(text, width, height, true)
		if len(lines) > height || strings.ContainsFunc(text, Steers) {
			t.Fatalf("got %q", lines)
		}
		for _, line := range lines {
			if Width(line) > width {
				t.Fatalf("%q is wider than %d", line, width)
			}
		}
		squeeze := func(text string) string { return strings.Join(strings.Fields(text), "") }
		if whole && squeeze(strings.Join(lines, "")) != squeeze(text) {
			t.Fatalf("%q is not all of %q", lines, text)
		}
	})
}
