package redact

import (
	"math/rand/v2"
	"strings"
	"testing"
)

// mayName only saves time, so it must pass every text in which the patterns find something.
func TestNoSecretIsMissedForWantOfAName(t *testing.T) {
	pieces := strings.Split("pass|word|PW|d|2|_|-|.|key|api|encryption|Token|secret|x|é|mine|add_parquet|identified by|set |role r |ATTACH |host=h |a://h?|&|=| |: |'v'|(|,|)|$$v$$", "|")
	p, random, found := compile([]string{"mine"}), rand.New(rand.NewPCG(1, 2)), 0
	for range 5000 {
		var text string
		for range 2 + random.IntN(7) {
			text += pieces[random.IntN(len(pieces))]
		}
		if len(p.assignments(traced(text), text))+len(matches(p.inQuotedQuery, traced(text), text, always)) == 0 {
			continue
		}
		if found++; !p.mayName(text) {
			t.Errorf("%q has a secret, and is taken for having no name of one", text)
		}
	}
	if found < 25 {
		t.Errorf("only %d texts had a secret", found)
	}
}
