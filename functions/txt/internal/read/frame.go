package read

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"github.com/gadwall-db/gadwall/functions/txt/internal/record"
	"github.com/gadwall-db/gadwall/functions/txt/internal/sniff"
	"github.com/gadwall-db/gadwall/internal/near"
)

// A frame says where the plan's columns are in the rows of one entry.
type frame struct {
	name string
	// filename is the name as a value of the column.
	filename []byte
	// places holds the index of each column's field.
	places []int
	// A row has from least to most fields. If padded, empty ones may follow.
	least, most int
	padded      bool
	// titleLines were passed over, though the call did not ask for it.
	titleLines int64
	titleNoted atomic.Bool
}

// enter reads an entry up to its first row.
func (p *plan) enter(entry *record.Reader) (*frame, error) {
	f := &frame{name: entry.Name, filename: bytes.ToValidUTF8([]byte(entry.Name), []byte("\uFFFD")), least: p.Width, most: p.Width, padded: p.Trailing}
	for _, c := range p.columns {
		f.places = append(f.places, c.place)
	}
	if p.Header || p.declared.needsNames() {
		h, err := p.ReadHeading(entry)
		if err != nil {
			return nil, err
		}
		if f.titleLines = h.TitleLines; h.Names != nil && p.declared.form != starColumns {
			if err := p.lineUp(f, h.Names); err != nil {
				return nil, record.Fault{Reason: err.Error()}.At(entry.Name, h.Line)
			}
			f.padded = f.padded || h.Padded
		}
	}
	switch p.declared.form {
	case addaxColumns:
		f.least, f.most = slices.Max(f.places)+1, math.MaxInt
	case starColumns:
		f.least, f.most = 0, p.Widest
	}
	return f, nil
}

// lineUp finds the plan's columns in an entry's header.
func (p *plan) lineUp(f *frame, names []string) error {
	f.least, f.most = len(names), len(names)
	taken := make([]bool, len(names))
	for i, c := range p.columns {
		if c.heading == "" {
			continue
		}
		// Most files have the order of the first.
		if c.place >= len(names) || names[c.place] != c.heading {
			f.places[i] = sniff.IndexOfName(names, c.heading)
		}
		// Two names may differ only in the case of a letter such as É.
		if f.places[i] < 0 || taken[f.places[i]] && p.declared.form == inferredColumns {
			return fmt.Errorf("the header lacks the column %q of %s%s", c.heading, p.FirstEntry, near.Hint(c.heading, names))
		}
		taken[f.places[i]] = true
	}
	if extra := slices.Index(taken, false); extra >= 0 && p.declared.form == inferredColumns {
		return fmt.Errorf("the header has the column %q, which %s lacks; name the shared ones in columns", names[extra], p.FirstEntry)
	}
	return nil
}
