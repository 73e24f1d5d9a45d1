// Package replica is gadwall sync: it keeps the tables of a DuckDB file or an SQL database equal
// to those of a source.
//
// A run is a round over the chosen tables. A table without a copy is loaded in parts. For any
// other, a way finds what has changed, and the target commits that together with the table's state.
package replica

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/internal/files"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// Options are the flags of gadwall sync. All but From and To are optional.
type Options struct {
	// From and To are each a URL, an @name or the path of a DuckDB file.
	From, To string
	// Tables has names, patterns and T=NAME, and Exclude names and patterns. With no Tables, all are chosen.
	Tables, Exclude []string
	// Key has the columns that tell rows apart, in place of the primary key or _id.
	Key []string
	// Cursor is a column that grows with each change.
	Cursor string
	// Log has PostgreSQL's changes read from a replication slot.
	Log bool
	// Full compares every table whatever its state says, and takes over tables that sync has not made.
	Full bool
	// Follow keeps going until the context ends.
	Follow bool
	// Interval is the pause under Follow between runs of a table that has no log. By default it is
	// five times as long as those runs took, and at least five seconds.
	Interval time.Duration
	// Explain, if set, is given a script of statements and comments, and nothing is changed.
	Explain func(line string)

	// Report hears of each table's run. Under Follow it hears of the first, and then of those that change something.
	Report func(Report)
	// Failed hears of each failure that sync goes on after. Without it they are joined in the error of Run.
	Failed func(error)
	// Notice hears of warnings. Without it they go to standard error.
	Notice func(tablefunc.Notice)
	// Progress is called as a table's rows are read.
	Progress func(table string, p tablefunc.Progress)
}

// A Report says what a run has committed to one table.
type Report struct {
	// From and To are the table's names at the two ends.
	From, To string
	// Way says how the changes were found, such as "change stream" or "comparison: the table has no key".
	Way                        string
	Inserted, Updated, Deleted int64
	// Drift has a sentence for each change to the copy's columns.
	Drift []string
}

// Run brings the target up to date. A table that fails is left as it was, and the others go on.
// Under Follow it outlasts every failure after the first round, and returns nil once ctx ends.
func Run(ctx context.Context, options Options) error {
	r, err := newRun(options)
	if err != nil {
		return err
	}
	ctx = tablefunc.WithObserver(ctx, tablefunc.Observer{Notice: r.Notice})
	if r.Follow && r.Explain == nil {
		return side.Plain(r.follow(ctx))
	}
	s, err := r.connect(ctx)
	if err == nil {
		err = s.first(ctx)
		err = errors.Join(err, s.close(ctx, err), r.verdict())
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return side.Plain(err)
}

// A run outlasts its sessions.
type run struct {
	Options
	choice side.Choice
	// histories are by the copy's name.
	histories map[side.Name]*history
	// lastListing and lastFailure keep --follow from repeating a message.
	lastListing, lastFailure string
	// failures are those of the first round. begun says that this has ended, and not all has failed.
	failures []error
	begun    bool
}

// A history is what a run knows of a table beyond its state.
type history struct {
	// reported says that a run of it has committed, so that Full has had its effect.
	reported bool
	// due is when Follow runs it next, and pause how long that waited after its last failure.
	due     time.Time
	pause   time.Duration
	failure string
}

func newRun(options Options) (r *run, err error) {
	r = &run{Options: options, histories: map[side.Name]*history{}}
	if r.Log && r.Cursor != "" {
		return nil, errors.New("--log and --cursor are two ways to find changes: give one")
	}
	r.choice, err = side.NewChoice(r.Tables, r.Exclude)
	return r, err
}

// sides reads the connections anew, so that --follow takes up a changed password.
func (r *run) sides() (from, to *side.Side, err error) {
	if from, err = side.Parse(r.From); err != nil {
		return nil, nil, fmt.Errorf("--from: %w", err)
	}
	if to, err = side.Parse(r.To); err != nil {
		return nil, nil, fmt.Errorf("--to: %w", err)
	}
	switch {
	case from.Kind == side.Files:
		err = fmt.Errorf("--from %v is no database: sync reads MongoDB, PostgreSQL, MySQL, SQLite and DuckDB; load files with COPY or CREATE TABLE AS", from)
	case to.Kind == side.Files:
		err = fmt.Errorf("--to %v is no database: give a DuckDB file, postgres://, mysql:// or sqlite:PATH; gadwall export writes Parquet files", to)
	case to.Kind == side.Mongo:
		err = errors.New("sync does not write to MongoDB: give --to a DuckDB file, postgres://, mysql:// or sqlite:PATH")
	case r.Log && from.Kind != side.Postgres && from.Kind != side.Mongo:
		err = fmt.Errorf("--log reads the log of PostgreSQL, and the source is %s: leave it out, or give --cursor", from.Kind)
	case from.Kind == side.DuckDB && to.Kind == side.DuckDB && files.Same(from.Path(), to.Path()):
		err = errors.New("--from and --to are the same file")
	}
	from.Into, to.Waits = to.Kind, r.Follow
	return from, to, err
}

// fail takes note of a failure that sync goes on after.
func (r *run) fail(err error) {
	if r.Failed != nil {
		r.Failed(side.Plain(err))
	}
	if !r.begun {
		r.failures = append(r.failures, err)
	}
}

// verdict is the error of a run that has come to its end.
func (r *run) verdict() error {
	switch {
	case len(r.failures) == 0:
		return nil
	case r.Failed == nil:
		return errors.Join(r.failures...)
	}
	return ErrIncomplete
}

// ErrIncomplete is the error of a run whose failures have gone to [Options.Failed].
var ErrIncomplete = errors.New("not every table was synced")

// comment adds a remark to the script of Explain.
func (r *run) comment(format string, args ...any) {
	if r.Explain != nil {
		r.Explain("-- " + oneLine(fmt.Sprintf(format, args...)))
	}
}
