package mongo_test

import (
	"errors"
	"testing"

	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/mongo/internal/mongosh"
)

// FuzzParseValue requires that whatever parses is well-formed BSON.
func FuzzParseValue(f *testing.F) {
	for _, seed := range []string{`{a: [1, -.5e3, 'x\'', /a[/]\//i], "b": {$date: "2024-01-02"}, c: new Date(2024, 0), d: BinData(0, "AA=="),}`, `Timestamp({t: 1, i: 2}) // c`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		v, err := mongosh.Value(text)
		if err == nil && (bsonval.Size(v.Kind, v.Data) != len(v.Data) || errors.Is(v.Check(0, false), bsonval.ErrCorrupt)) {
			t.Errorf("%q gave the malformed %x", text, v.Data)
		}
	})
}
