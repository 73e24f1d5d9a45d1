package txt

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/gadwall-db/gadwall/tablefunc"
)

// A report counts what a scan has given up, and keeps the lines that it dropped.
type report struct {
	ctx                   context.Context
	emptyRows, blankLines atomic.Int64
	// quotesMeant says that the call names its quote, or that a line break can only be
	// explained by one. Until then, a record of several lines may be rows that it joined.
	quotesMeant atomic.Bool

	mu                              sync.Mutex
	nulled, dropped, titles, joined tally
	path                            string
	rejects                         *rejectsWriter
	finished                        bool
}

// A tally is a count, with one case to show.
type tally struct {
	n       int64
	example string
}

func (t *tally) add(file string, line int64, problem fault) {
	if t.n++; t.example == "" {
		t.example = fault{reason: problem.reason}.at(file, line).Error()
	}
}

func newReport(ctx context.Context, rejects rejectsFile) (r *report, err error) {
	if r = (&report{ctx: ctx, path: rejects.path}); r.path != "" {
		r.rejects, err = rejects.open(ctx)
	}
	return r, err
}

func (r *report) noteTitle(b block) {
	if b.titleLines == 0 || b.titleNoted.Swap(true) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.titles.n += b.titleLines; r.titles.example == "" {
		r.titles.example = b.name
	}
}

// noteQuotes looks at a record that has quotes.
func (r *report) noteQuotes(c *cursor) {
	switch {
	case r.quotesMeant.Load() || !c.spansLines():
	case c.linesAreRows():
		r.mu.Lock()
		defer r.mu.Unlock()
		r.joined.add(c.name, c.lineNumber(), fault{reason: excerpt(c.text())})
	default:
		r.quotesMeant.Store(true)
	}
}

func (r *report) null(file string, line int64, problem fault) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.nulled.add(file, line, problem)
}

func (r *report) drop(file string, line int64, problem fault, text []byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.dropped.add(file, line, problem); r.rejects == nil {
		return nil
	}
	return r.rejects.add(spellInvalid([]byte(file)), strconv.FormatInt(line, 10), problem.reason, spellInvalid(text))
}

// finish saves the rejects and tells the user the counts, the first time it is called.
func (r *report) finish() (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.finished {
		return nil
	}
	r.finished = true
	kept := ""
	if r.rejects != nil {
		if err = r.rejects.close(); err == nil {
			kept = " (kept in " + r.path + ")"
		}
	}
	if t := r.titles; t.n > 0 {
		tablefunc.Warn(r.ctx, "skipped %s of title above a header, first in %s; give skip to decide yourself", plural(t.n, "line"), t.example)
	}
	if t := r.joined; t.n > 0 && !r.quotesMeant.Load() {
		tablefunc.Warn(r.ctx, `quotes joined lines that look like rows into %s, such as %s; give quote = '' or '"' to be sure`, plural(t.n, "row"), t.example)
	}
	if n := r.emptyRows.Load(); n > 0 {
		tablefunc.Warn(r.ctx, "skipped %s of nothing but delimiters; give header and delimiter to keep such rows", plural(n, "row"))
	}
	if n := r.blankLines.Load(); n > 0 {
		tablefunc.Warn(r.ctx, "skipped %s in a file of one column; give null_format = '' to read them as NULL", plural(n, "blank line"))
	}
	if t := r.nulled; t.n > 0 {
		tablefunc.Notify(r.ctx, tablefunc.Notice{Nulled: t.n, Text: fmt.Sprintf("gave NULL for %s, such as %s", plural(t.n, "bad value"), t.example)})
	}
	if t := r.dropped; t.n > 0 {
		tablefunc.Notify(r.ctx, tablefunc.Notice{Dropped: t.n, Text: fmt.Sprintf("dropped %s%s, such as %s", plural(t.n, "bad line"), kept, t.example)})
	}
	return err
}
