// Package near finds the name that a user probably meant.
package near

import (
	"fmt"
	"strings"

	"github.com/xrash/smetrics"
)

// Name returns the candidate closest to name, ignoring case, if it is close
// enough to be a slip of the hand.
func Name(name string, candidates []string) (best string, ok bool) {
	limit := max(2, len(name)/3) + 1
	for _, candidate := range candidates {
		distance := smetrics.WagnerFischer(strings.ToLower(name), strings.ToLower(candidate), 1, 1, 1)
		if distance < limit && distance < max(len(name), len(candidate)) {
			best, ok, limit = candidate, true, distance
		}
	}
	return best, ok
}

// Hint returns the end of a message about an unknown name: the near name, or
// else the choices, or nothing if there are none.
func Hint(name string, candidates []string) string {
	const shown = 20
	if best, ok := Name(name, candidates); ok {
		return fmt.Sprintf("; did you mean %q?", best)
	}
	switch {
	case len(candidates) == 0:
		return ""
	case len(candidates) > shown:
		return fmt.Sprintf("; there are %s and %d more", strings.Join(candidates[:shown], ", "), len(candidates)-shown)
	}
	return "; the choices are " + strings.Join(candidates, ", ")
}
