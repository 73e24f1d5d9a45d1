// Package job runs Addax job files.
//
// A job's reader becomes a SELECT over a table function, its transformers become
// expressions, and its writer becomes a COPY or an INSERT. [Parse] checks a job,
// [Job.Explain] shows its SQL, and [Job.Run] runs it and returns its counts.
//
// Warnings and the first dirty rows go to the [tablefunc.Observer] of the context, or
// without one to standard error.
package job

import (
	"context"
	"io"
	"time"

	"github.com/gadwall-db/gadwall/internal/redact"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A Job is a job file that has been checked. It may be run any number of times.
type Job struct {
	reader       reader
	transformers []transformer
	writer       writer

	channels   int64
	speed      speed
	errorLimit errorLimit
	dryRun     bool
	calendar   calendar
	databases  []*database
	// jsonToMongo says that the writer makes BSON of JSON.
	jsonToMongo bool

	warnings []string
	secrets  []string
}

// Parse reads a job from data, which is YAML if name ends in .yaml or .yml and JSON
// otherwise. Each ${key} or $key in it takes its value from the built-in dates or from
// variables. An error gives the JSON path of each mistake.
func Parse(name string, data []byte, variables map[string]string) (*Job, error) {
	doc := &document{variables: withDates(variables, time.Now())}
	text, err := toJSON(name, data, doc.variables)
	if err != nil {
		return nil, err
	}
	j := new(Job)
	j.parse(doc.root(text))
	if err := doc.finish(); err != nil {
		return nil, err
	}
	j.warnings, j.secrets = doc.warnings, doc.secrets
	return j, nil
}

func (j *Job) parse(root node) {
	j.calendar = parseCalendar(root.key("common").key("column"))
	job := root.key("job").required()
	j.parseSetting(job.key("setting"), root.key("core"))

	content := job.key("content").required().only("put each in a job file of its own")
	j.reader = parsePlugin(j, content.key("reader"), "reader", readers)
	j.writer = parsePlugin(j, content.key("writer"), "writer", writers)
	for _, n := range content.key("transformer").list() {
		j.transformers = append(j.transformers, parsePlugin(j, n, "transformer", transformers))
	}
}

// DryRun reports whether the job's setting dryRun is on. Run then checks the reader
// and the writer, and copies nothing.
func (j *Job) DryRun() bool { return j.dryRun }

// Options are the choices of one run.
type Options struct {
	// Stdout receives what a streamwriter prints. Nil means standard output.
	Stdout io.Writer
	// Rejects, if set, is a file that receives each dirty row as a line of JSON. It is
	// written even if the job then fails. Without it, a job that has no errorLimit fails
	// at its first dirty row.
	Rejects string
	// Progress, if set, is told about ten times a second how many rows have reached
	// the writer. Another goroutine calls it.
	Progress func(tablefunc.Progress)
}

// Run runs the job. If it fails or ctx ends, a DuckDB or file target is left as it
// was, and the summary has the counts so far.
func (j *Job) Run(ctx context.Context, options Options) (Summary, error) {
	s := newSession(ctx, j, options, j.dryRun)
	err := s.run()
	return s.tally.summary(), err
}

// Explain returns the SQL that Run would run, without passwords. It asks the source
// and the target for their columns, and changes nothing.
func (j *Job) Explain(ctx context.Context) (string, error) {
	s := newSession(ctx, j, Options{}, true)
	if err := s.run(); err != nil {
		return "", err
	}
	return redact.Known(s.script.String(), j.secrets), nil
}
