package mongo

import (
	"errors"
	"testing"
)

// FuzzParseValue requires that whatever parses is well-formed BSON.
func FuzzParseValue(f *testing.F) {
	for _, seed := range []string{`{a: [1, -.5e3, 'x\'', /a[/]\//i], "b": {$date: "2024-01-02"}, c: new Date(2024, 0), d: BinData(0, "AA=="),}`, `Timestamp({t: 1, i: 2}) // c`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		v, err := parseValue(text)
		if err == nil && (valueSize(v.kind, v.data) != len(v.data) || errors.Is(v.check(0, false), errCorrupt)) {
			t.Errorf("%q gave the malformed %x", text, v.data)
		}
	})
}
