package jsonfile

import (
	"encoding/json"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/tidwall/gjson"

	"github.com/gadwall-db/gadwall/internal/prose"
)

// FuzzSplit holds the splitter to the standard library, wherever a read may end.
func FuzzSplit(f *testing.F) {
	for _, text := range []string{
		`[1, "a\"]", {"b": [{}, "\\"]},null ,[ ]]`, "[\r\n{\"a\":\r\n1},\r-1.5e3\n]", `[]`, `[1`, `["a\`, `[{]}]`, `[,]`, "[\"a\nb\"]", `[}]`, `[1"a"]`,
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var elements []json.RawMessage
		isArray := json.Unmarshal([]byte(text), &elements) == nil && elements != nil
		var want []string
		for _, e := range elements {
			want = append(want, string(e))
		}
		for _, r := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
			var got []string
			s := newSplitter("f", r, true)
			for s.Scan() {
				if got = append(got, s.Text()); !gjson.Valid(s.Text()) {
					if err := s.diagnose(s.Bytes()); err == nil || isArray {
						t.Errorf("%q was refused with %v", s.Text(), err)
					}
					return
				}
			}
			if isArray && (s.Err() != nil || !slices.Equal(got, want) || s.lastLine != 1+prose.LineEnds([]byte(text))) {
				t.Errorf("got %q and %v after %d lines, want %q", got, s.Err(), s.lastLine, want)
			}
		}
	})
}
