package convert

import (
	"bytes"

	"github.com/gadwall-db/gadwall/tablefunc"
)

// traits are all that inference sees in a value, so that one value can stand for all
// that have the same. Text has the zero traits.
type traits struct {
	boolean, infinity, version bool
	form                       timeForm
	point, comma               numberTraits
	gaps                       gapKind
}

// traitsOf looks only for the kind of value that the first rows have.
func (c *Column) traitsOf(text []byte) (t traits) {
	switch {
	case c.Type == tablefunc.Boolean:
		t.boolean = IsBoolean(text)
	case c.Patterns != nil:
		t.form = formByPatterns(c.Patterns, text)
	case tablefunc.IsTemporal(c.Type):
		_, t.form = parseISO(text)
		t.infinity = isInfinity(text)
	default:
		var buffer [64]byte
		var point, comma bool
		t.point, point = DecimalPoint.traitsOf(text)
		if t.comma, comma = DecimalComma.traitsOf(text); point || comma {
			_, t.gaps = closeGaps(buffer[:], text)
		}
		t.version = c.versions && t.point.point && losesZero(text)
	}
	return t
}

// Survey returns a function that takes all the column's values, and adds to the sample one for
// each set of traits, so that memory does not grow with the files. It reports whether more
// could change the type. It is nil if none could.
func (s *Sample) Survey() func(text []byte) (more bool) {
	if !s.inferred || s.Type == tablefunc.Varchar {
		return nil
	}
	seen := map[traits]bool{}
	return func(text []byte) bool {
		t := s.traitsOf(text)
		if !seen[t] {
			seen[t], s.Values = true, append(s.Values, bytes.Clone(text))
		}
		return t != traits{}
	}
}
