package txt

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/gadwall-db/gadwall/internal/coding"
	"github.com/gadwall-db/gadwall/internal/files"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// inspectAll is the key by which a scan that has met a value of another type tells the
// statement's next bind to look at every row.
type inspectAll struct{}

// traits are all that inference sees in a value, so that one value can stand for all
// that have the same. Text has the zero traits.
type traits struct {
	boolean, infinity bool
	form              timeForm
	point, comma      numberTraits
	gaps              gapKind
	// version is the value itself, if it may be one.
	version string
}

// traitsOf looks only for the kind of value that the first rows have.
func (c *column) traitsOf(text []byte) (t traits) {
	switch {
	case c.Type == tablefunc.Boolean:
		t.boolean = isBoolean(text)
	case c.patterns != nil:
		t.form = formByPatterns(c.patterns, text)
	case tablefunc.IsTemporal(c.Type):
		_, t.form = parseISO(text)
		t.infinity = isInfinity(text)
	default:
		var buffer [64]byte
		var point, comma bool
		t.point, point = decimalPoint.traitsOf(text)
		if t.comma, comma = decimalComma.traitsOf(text); point || comma {
			_, t.gaps = closeGaps(buffer[:], text)
		}
		if t.point.point && (t.point.whole <= 2 && t.point.fraction <= 2 && text[0] != '-' || c.isVersion != nil && c.isVersion(text)) {
			t.version = string(text[:min(len(text), len("99.99"))])
		}
	}
	return t
}

// chooseTypesByAllRows adds to the sample a value for each set of traits in the files, and
// infers the types again. Memory does not grow with the files.
func (p *readPlan) chooseTypesByAllRows(ctx context.Context, s *sample) error {
	seen := make([]map[traits]bool, len(p.columns)) // nil once a column is text
	for i, c := range p.columns {
		if c.inferred && c.Type != tablefunc.Varchar {
			seen[i] = map[traits]bool{}
		}
	}
	for _, file := range p.files {
		if !slices.ContainsFunc(seen, func(column map[traits]bool) bool { return column != nil }) {
			break
		}
		err := p.eachRow(ctx, file, func(c *cursor) {
			for i := range seen {
				text := c.value(i)
				if seen[i] == nil || len(text) == 0 {
					continue
				}
				if t := p.columns[i].traitsOf(text); !seen[i][t] {
					s.columns[i].values = append(s.columns[i].values, bytes.Clone(text))
					if seen[i][t] = true; t == (traits{}) {
						seen[i] = nil
					}
				}
			}
		})
		if err != nil {
			return err
		}
	}
	for _, c := range p.columns {
		if c.inferred {
			c.Type, c.conversion, c.warning = nil, conversion{}, ""
		}
	}
	return p.chooseTypes(s)
}

// eachRow visits the well-formed records of a file.
func (p *readPlan) eachRow(ctx context.Context, file *files.Source, visit func(*cursor)) error {
	f, err := p.open(coding.Preview, file, nil)
	if err != nil {
		return err
	}
	defer f.close()
	for c := (cursor{plan: p}); ctx.Err() == nil; {
		b, err := f.nextBlock(p, c.data)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		for c.reset(b); c.next(); {
			if c.check() == nil {
				visit(&c)
			}
		}
	}
	return ctx.Err()
}
