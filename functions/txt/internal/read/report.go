package read

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"github.com/gadwall-db/gadwall/functions/txt/internal/record"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A report counts what a scan has taken for decoration, or has guessed.
type report struct {
	emptyRows, blankLines atomic.Int64
	// quotesMeant says that the call names its quote, or that a line break can only be
	// explained by one. Until then, a record of several lines may be rows that it joined.
	quotesMeant atomic.Bool

	mu             sync.Mutex
	titles, joined sighting
}

// A sighting is a count, with one case to show.
type sighting struct {
	n       int64
	example string
}

func (s *sighting) add(n int64, example string) { s.n, s.example = s.n+n, cmp.Or(s.example, example) }

func (r *report) noteTitle(b block) {
	if b.titleLines == 0 || b.titleNoted.Swap(true) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.titles.add(b.titleLines, b.name)
}

// noteQuotes looks at a record that has quotes.
func (r *report) noteQuotes(c *cursor) {
	switch {
	case r.quotesMeant.Load() || !c.spansLines():
	case c.linesAreRows():
		r.mu.Lock()
		defer r.mu.Unlock()
		r.joined.add(1, c.reject(record.Fault{Reason: record.Excerpt(c.text())}).String())
	default:
		r.quotesMeant.Store(true)
	}
}

// warn tells the user the counts, once the scan has ended.
func (r *report) warn(ctx context.Context) {
	if t := r.titles; t.n > 0 {
		tablefunc.Warn(ctx, "skipped %s of title above a header, first in %s; give skip to decide yourself", prose.Count(t.n, "line"), t.example)
	}
	if t := r.joined; t.n > 0 && !r.quotesMeant.Load() {
		tablefunc.Warn(ctx, `quotes joined lines that look like rows into %s, such as %s; give quote = '' or '"' to be sure`, prose.Count(t.n, "row"), t.example)
	}
	if n := r.emptyRows.Load(); n > 0 {
		tablefunc.Warn(ctx, "skipped %s of nothing but delimiters; give header and delimiter to keep such rows", prose.Count(n, "row"))
	}
	if n := r.blankLines.Load(); n > 0 {
		tablefunc.Warn(ctx, "skipped %s in a file of one column; give null_format = '' to read them as NULL", prose.Count(n, "blank line"))
	}
}
