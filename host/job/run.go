package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/gadwall-db/gadwall/functions/jsonfile"
	"github.com/gadwall-db/gadwall/host"
	"github.com/gadwall-db/gadwall/host/job/internal/engine"
	"github.com/gadwall-db/gadwall/host/job/internal/flow"
	"github.com/gadwall-db/gadwall/host/job/internal/plugins"
	"github.com/gadwall-db/gadwall/host/job/internal/transform"
	"github.com/gadwall-db/gadwall/internal/files"
	"github.com/gadwall-db/gadwall/internal/grace"
	"github.com/gadwall-db/gadwall/internal/redact"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A run takes a job through its steps, and alone knows their order.
type run struct {
	ctx       context.Context
	job       *Job
	options   Options
	tally     *tally
	rehearsal bool
	script    string // of a rehearsal
	stays     error  // what a failure has left in the target
}

func newRun(ctx context.Context, j *Job, options Options, rehearsal bool) *run {
	options.Stdout = cmp.Or[io.Writer](options.Stdout, os.Stdout)
	r := &run{job: j, options: options, rehearsal: rehearsal}
	r.tally = &tally{job: j, start: time.Now(), warn: r.warn, byStage: map[flow.Stage]int64{}}
	o := tablefunc.Observer{Notice: func(n tablefunc.Notice) {
		n.Text = redact.Known(n.Text, j.secrets)
		tablefunc.Notify(ctx, n)
	}}
	if options.Progress != nil { // in rows of the job
		o.Progress = func(p tablefunc.Progress) {
			options.Progress(tablefunc.Progress{Rows: r.tally.passed.Load(), Done: p.Done})
		}
	}
	r.ctx = tablefunc.WithObserver(ctx, o)
	return r
}

func (r *run) warn(text string) {
	tablefunc.Notify(r.ctx, tablefunc.Notice{Function: "job", Text: text})
}

func (r *run) all() (err error) {
	var endTask func(failed bool)
	r.ctx, endTask = files.Task(r.ctx)
	defer func() { endTask(err != nil) }()
	for _, warning := range r.job.warnings {
		r.warn(warning)
	}
	if r.options.Rejects != "" && !r.rehearsal {
		ctx, cancel := grace.After(r.ctx, files.Grace) // an interrupted run keeps its dirty rows too
		defer cancel()
		if err := r.tally.saveTo(ctx, r.options.Rejects); err != nil {
			return err
		}
	}
	if r.job.ends.NeedsTrial() && !r.rehearsal {
		err = r.connected(tablefunc.WithObserver(r.ctx, tablefunc.Observer{Notice: func(tablefunc.Notice) {}}), true, r.try)
	}
	if err == nil {
		err = r.tally.explain(r.connected(r.ctx, false, r.copyRows))
	}
	unsaved := r.tally.close(err != nil)
	if err == nil && unsaved != nil {
		unsaved = fmt.Errorf("the clean rows were written, but the dirty ones could not be saved: %w", unsaved)
	}
	if err = errors.Join(err, r.stays, unsaved); err != nil {
		return redact.Error(err, redact.Known(err.Error(), r.job.secrets))
	}
	return nil
}

// connected runs work in an engine of its own.
func (r *run) connected(ctx context.Context, trial bool, work func(*plugins.Env) error) (err error) {
	setup := tablefunc.Config{Functions: slices.Concat(host.Functions(), jsonfile.Functions(), r.tally.functions())}
	if r.rehearsal {
		setup.Settings = map[string]string{"autoinstall_known_extensions": "false"}
	}
	db, err := engine.Open(ctx, setup, r.job.ends.Databases, r.rehearsal || trial)
	if err != nil {
		return err
	}
	defer func() {
		r.script = db.Script.String()
		db.Close(err != nil)
	}()
	if limit := r.job.memoryLimit; !limit.Blank() {
		err = limit.Wrap(db.Set("SET memory_limit = " + sqltext.String(limit.Text())))
	}
	if zone := r.job.calendar.Zone; err == nil && zone != time.Local {
		err = db.Set("SET TimeZone = " + sqltext.String(zone.String()))
	}
	if err == nil && r.options.Progress != nil {
		err = db.Exec("SET enable_progress_bar = true; SET enable_progress_bar_print = false")
	}
	for _, d := range r.job.ends.Databases {
		err = cmp.Or(err, d.Place.Wrap(r.tally.spare(d.Path)))
	}
	if err == nil {
		err = db.AttachAll()
	}
	if err != nil {
		return err
	}
	return work(&plugins.Env{
		DB: db, Compiler: flow.NewCompiler(r.job.calendar, db.Declare), Stdout: r.options.Stdout, Spare: r.tally.spare,
		Dirty: r.tally.addFrom, Dropped: r.tally.addDropped, Settle: r.tally.settle, NeedRows: func(err error) { r.tally.ifNone = err },
		Strict: r.job.errorLimit.allowsNone(false) && r.options.Rejects == "", Trial: trial,
	})
}

// try finds, before the reader's preSql, whatever mistakes that cannot mend.
func (r *run) try(e *plugins.Env) (err error) {
	var flows []*flow.Flow
	if !r.job.ends.Opaque {
		flows, err = r.flows(e)
	}
	var w plugins.Steps
	if err == nil {
		w, err = r.job.ends.Writer(e, flows)
	}
	if err == nil && w.Discard != nil {
		w.Discard()
	}
	if e.DB.Skipped {
		return nil
	}
	return err
}

func (r *run) flows(e *plugins.Env) ([]*flow.Flow, error) {
	flows, err := r.job.ends.Reader(e)
	for _, f := range flows {
		if err == nil {
			err = transform.Apply(f, r.job.transformers)
		}
	}
	return flows, err
}

func (r *run) copyRows(e *plugins.Env) error {
	// Only what the reader's functions drop is dirty, and not what those in preSql or postSql do.
	reading := tablefunc.WithObserver(r.ctx, tablefunc.Observer{Reject: r.tally.addDropped, Bound: e.DB.Plans.Bound})
	loading := tablefunc.WithObserver(reading, tablefunc.Observer{Commit: func() error {
		return cmp.Or(context.Cause(r.ctx), r.tally.settle())
	}})
	e.DB.Context = reading
	flows, err := r.flows(e)
	if err != nil {
		return err
	}
	e.DB.Context = r.ctx
	w, err := r.job.ends.Writer(e, flows)
	if err != nil {
		return err
	}
	if w.Discard != nil {
		defer w.Discard()
	}
	type step struct {
		ctx context.Context
		do  func() error
	}
	steps := []step{{reading, w.Read}}
	for part := &w; part != nil; part = part.Next {
		steps = append(steps, step{r.ctx, part.Prepare}, step{loading, part.Load})
		if part.Next == nil {
			steps = append(steps, step{r.ctx, r.tally.settle})
		}
		steps = append(steps, step{r.ctx, part.Commit})
	}
	for _, step := range steps {
		if e.DB.Context = step.ctx; step.do != nil {
			err = step.do()
		}
		if err != nil && w.Failed != nil {
			r.stays = w.Failed()
		}
		if err != nil {
			return err
		}
	}
	return nil
}
