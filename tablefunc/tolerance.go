package tablefunc

import (
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/gadwall-db/gadwall/internal/files"
	"github.com/gadwall-db/gadwall/internal/grace"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/tablefunc/internal/rejects"
)

// A Leniency says what becomes of a value that its column cannot hold.
type Leniency string

// The leniencies.
const (
	Fail    Leniency = "error"
	SetNull Leniency = "null"
	DropRow Leniency = "drop"
)

// LeniencyParams declares the parameter that chooses a Leniency, such as on_error, and rejects.
func LeniencyParams(name string) []Param {
	return []Param{
		{Name: name, Type: Enum{string(Fail), string(SetNull), string(DropRow)}, Default: string(Fail),
			Doc: "What becomes of a value that its column cannot hold: an error, NULL, or a dropped row. The last two are counted in a warning."},
		{Name: "rejects", Type: Varchar, Doc: "A CSV file to write the dropped rows to, with the columns file, line, reason and text."},
	}
}

// A Tolerance is how lenient a call has asked to be. With DropRow its Plan should ask for WholeRows.
type Tolerance struct {
	Leniency Leniency
	rejects  rejects.File
}

// ToleranceOf reads, in Bind, the parameters that LeniencyParams(name) has declared.
func ToleranceOf(args *Args, name string) (Tolerance, error) {
	t := Tolerance{Leniency(args.String(name)), rejects.Find(args.String("rejects"))}
	if t.rejects.Path != "" && t.Leniency == Fail {
		return t, fmt.Errorf("rejects keeps the rows that are dropped, so it needs %s = 'drop'", name)
	}
	return t, files.CheckTarget(t.rejects.Path)
}

// A Reject is a row with a bad value.
type Reject struct {
	// Source names its file, table or collection. Line is its number there, or 0 if it has none.
	Source string
	Line   int64
	Reason string
	// Text is the row as the source has it. Only Drop needs it.
	Text string
}

// String returns the place and the reason.
func (r Reject) String() string {
	if r.Line == 0 {
		return r.Source + ": " + r.Reason
	}
	return fmt.Sprintf("%s, line %d: %s", r.Source, r.Line, r.Reason)
}

// A Tally counts what one scan gives up, and keeps the rows that it drops. Any goroutine may
// use it. When the scan has ended, the SDK saves the rejects and tells the user the counts.
type Tally struct {
	ctx context.Context

	mu              sync.Mutex
	nulled, dropped losses
	rejects         *rejects.Writer // nil unless they are kept
	path            string
}

type losses struct {
	count int64
	first Reject
}

func (l *losses) add(r Reject) {
	if l.count++; l.count == 1 {
		l.first = r
	}
}

// Start returns the tally of the scan whose Init was given ctx.
func (t Tolerance) Start(ctx context.Context) (*Tally, error) {
	tally := &Tally{ctx: ctx, path: files.Shown(t.rejects.Path)}
	if t.rejects.Path != "" {
		type key string
		out, err := Hold(ctx, key(files.Canonical(t.rejects.Path)), func() (io.WriteCloser, error) {
			if err := callOf(ctx).checkExternal(); err != nil {
				return nil, err
			}
			return t.rejects.Start(ctx, StatementOf(ctx).Known)
		})
		if err != nil {
			return nil, fmt.Errorf("rejects: %w", err)
		}
		tally.rejects = rejects.NewWriter(out)
	}
	callOf(ctx).tally = tally
	return tally, nil
}

// Null counts a value that the scan has left NULL.
func (t *Tally) Null(r Reject) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.nulled.add(r)
}

// Drop counts a row that the scan has left out. Its error must end the scan.
func (t *Tally) Drop(r Reject) error {
	r.Source, r.Reason, r.Text = prose.Spell(r.Source), callOf(t.ctx).redact(r.Reason), prose.Spell(r.Text)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.rejects != nil {
		if err := t.rejects.Add(r.Source, r.Line, r.Reason, r.Text); err != nil {
			return err
		}
	}
	if take := observerOf(t.ctx).Reject; take != nil {
		callOf(t.ctx).statement.irreversible.Store(true) // another run would give it the row again
		return take(r)
	}
	t.dropped.add(r)
	return nil
}

// flush saves the rejects so far, while a failure to do so can still fail the statement.
func (t *Tally) flush() error {
	if t == nil || t.rejects == nil {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	s := callOf(t.ctx).statement
	ctx, cancel := grace.After(s.ctx, files.Grace) // the scan's own has ended if the scan has
	defer cancel()
	err := t.rejects.Save(ctx)
	s.tellTraces(err)
	return err
}

func (t *Tally) close() (err error) {
	if t == nil {
		return nil
	}
	kept := ""
	if err = t.flush(); err == nil && t.rejects != nil {
		kept = " (kept in " + t.path + ")"
	}
	if l := t.nulled; l.count > 0 {
		Notify(t.ctx, Notice{Nulled: l.count, Text: fmt.Sprintf("gave NULL for %s, such as %v", prose.Count(l.count, "bad value"), l.first)})
	}
	if l := t.dropped; l.count > 0 {
		Notify(t.ctx, Notice{Dropped: l.count, Text: fmt.Sprintf("dropped %s%s, such as %v", prose.Count(l.count, "bad row"), kept, l.first)})
	}
	return err
}

// forget drops the count of a scan that will start again.
func (t *Tally) forget() {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.nulled = losses{}
}
