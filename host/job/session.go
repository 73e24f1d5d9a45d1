package job

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/gadwall-db/gadwall/host"
	"github.com/gadwall-db/gadwall/internal/redact"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A session is one run of a job, on one connection to a database in memory. The
// job's DuckDB files are attached to that.
type session struct {
	ctx     context.Context
	job     *Job
	options Options
	tally   *tally
	conn    *sql.Conn

	// A rehearsal writes the script, and runs only what changes nothing.
	rehearsal bool
	script    strings.Builder

	scratch  string // a folder that ends with the session
	catalogs map[*database]string
	created  string // a database file that did not exist before
	// searchPath is where a duckdbreader's queries look for names.
	searchPath string
	stages     int
	begun      bool // the job's transaction
	plans      plans
	// inWriterSQL is set while ddl, preSql or postSql runs, whose rows are not the job's.
	inWriterSQL bool
	// scalars names the functions made for this run by what they do. DuckDB has yet to
	// hear of those in pending.
	scalars map[string]string
	pending []tablefunc.Function
}

func newSession(ctx context.Context, j *Job, options Options, rehearsal bool) *session {
	if options.Stdout == nil {
		options.Stdout = os.Stdout
	}
	s := &session{ctx: ctx, job: j, options: options, rehearsal: rehearsal, catalogs: map[*database]string{}, scalars: map[string]string{}}
	s.tally = &tally{job: j, start: time.Now(), warn: s.warn, byStage: map[stage]int64{}}
	return s
}

func (s *session) warn(text string) {
	tablefunc.Notify(s.ctx, tablefunc.Notice{Function: "job", Text: redact.Known(text, s.job.secrets)})
}

func (s *session) run() (err error) {
	for _, warning := range s.job.warnings {
		s.warn(warning)
	}
	if s.options.Rejects != "" && !s.rehearsal {
		if err := s.tally.saveTo(s.options.Rejects); err != nil {
			return err
		}
	}
	err = s.connected(s.copyRows)
	unsaved := s.tally.close(err != nil)
	if err == nil && unsaved != nil {
		unsaved = fmt.Errorf("the clean rows were written, but the dirty ones could not be saved: %w", unsaved)
	}
	if err = errors.Join(err, unsaved); err != nil {
		return redact.Error(err, redact.Known(err.Error(), s.job.secrets))
	}
	return nil
}

// connected runs work with the database open. Closing it rolls back what work has not
// committed.
func (s *session) connected(work func() error) (err error) {
	if s.scratch, err = os.MkdirTemp("", "gadwall-job-"); err != nil {
		return err
	}
	defer os.RemoveAll(s.scratch)
	functions := host.Functions()
	for _, f := range functions {
		if format, ok := f.(*tablefunc.Format); ok && format.Name == "txt" {
			commitAfter(format, s.settle)
		} else if table, ok := f.(*tablefunc.Table); ok {
			s.watchPlans(table)
		}
	}
	db, err := tablefunc.Open(tablefunc.Config{Settings: s.engineSettings(), Functions: append(slices.Concat(functions, s.tally.functions()), jsonFiles)})
	if err != nil {
		return s.job.blameSettings(err)
	}
	defer db.Close()
	if s.conn, err = db.Conn(s.ctx); err != nil {
		return err
	}
	defer s.conn.Close()
	if err = work(); err != nil && s.created != "" {
		// The file is still locked, so no other job can have put rows in it.
		_, _ = os.Remove(s.created+".wal"), os.Remove(s.created) // the log may never have appeared
	}
	return err
}

// observed returns the context of the session's statements. It takes in the notices by
// which sources give up rows, and reports progress in rows of the job.
func (s *session) observed() context.Context {
	reading := !s.inWriterSQL
	o := tablefunc.Observer{Notice: func(n tablefunc.Notice) {
		if n.Dropped > 0 && reading {
			if _, err := os.Stat(s.droppedLines()); err == nil {
				s.tally.fail(s.countDropped())
				return
			}
			s.tally.addDropped(n)
		}
		tablefunc.Notify(s.ctx, n)
	}}
	if s.options.Progress != nil {
		o.Progress = func(p tablefunc.Progress) {
			s.options.Progress(tablefunc.Progress{Rows: s.tally.passed.Load(), Done: p.Done})
		}
	}
	return tablefunc.WithObserver(s.ctx, o)
}

func (s *session) copyRows() error {
	if zone := s.job.calendar.zone; zone != time.Local {
		if err := s.set("SET TimeZone = " + sqltext.String(zone.String())); err != nil {
			return err
		}
	}
	if s.options.Progress != nil {
		if _, err := s.exec("SET enable_progress_bar = true; SET enable_progress_bar_print = false"); err != nil {
			return err
		}
	}
	if err := s.attachAll(); err != nil {
		return err
	}
	flows, err := s.job.reader(s)
	if err != nil {
		return err
	}
	for _, f := range flows {
		f.asRead, f.stage = slices.Clone(f.row), stageTransformer
		for _, transform := range s.job.transformers {
			if err := transform(f); err != nil {
				return err
			}
		}
		f.stage = stageWriter
	}
	return s.job.writer(s, flows)
}

// spare refuses a rejects file that would replace one of the job's own files.
func (s *session) spare(paths ...string) error {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && os.SameFile(info, s.tally.replaces) {
			return errReplacing(path)
		}
	}
	return nil
}

// settle is the last chance to fail, after the last row and before the target changes.
func (s *session) settle() error {
	if err := context.Cause(s.ctx); err != nil {
		return err
	}
	return s.tally.settle()
}

// commitAfter makes a format ask check before each of its COPY statements commits.
func commitAfter(format *tablefunc.Format, check func() error) {
	bind := format.Bind
	format.Bind = func(ctx context.Context, target tablefunc.Target) (*tablefunc.CopyPlan, error) {
		plan, err := bind(ctx, target)
		if err != nil {
			return nil, err
		}
		checked := *plan
		checked.Open = func(ctx context.Context, path string) (tablefunc.Sink, error) {
			sink, err := plan.Open(ctx, path)
			return checkedSink{sink, check}, err
		}
		return &checked, nil
	}
}

type checkedSink struct {
	tablefunc.Sink
	check func() error
}

func (s checkedSink) Commit(ctx context.Context) error {
	if err := s.check(); err != nil {
		return err
	}
	return s.Sink.Commit(ctx)
}
