// Package job runs Addax and DataX job files.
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
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/gadwall-db/gadwall/host/job/internal/config"
	"github.com/gadwall-db/gadwall/host/job/internal/flow"
	"github.com/gadwall-db/gadwall/host/job/internal/plugins"
	"github.com/gadwall-db/gadwall/host/job/internal/transform"
	"github.com/gadwall-db/gadwall/internal/redact"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// MaxSize is the most bytes that a job may have, before and after its variables and
// YAML aliases are expanded.
const MaxSize = config.MaxSize

// A Job is a job file that has been checked. It may be run any number of times.
type Job struct {
	ends         *plugins.Ends
	transformers []transform.Transformer

	channels    int64
	speed       speed
	errorLimit  errorLimit
	dryRun      bool
	memoryLimit config.Node
	calendar    flow.Calendar

	warnings []string
	secrets  []string
}

// Parse reads a job from data, which is YAML if name ends in .yaml or .yml and JSON
// otherwise. Each ${key} or $key in it takes its value from the built-in dates or from
// variables, and ${key} otherwise from the environment. An error gives the JSON path of each mistake.
func Parse(name string, data []byte, variables map[string]string) (*Job, error) {
	j := new(Job)
	var err error
	if j.warnings, j.secrets, err = config.Read(name, data, variables, j.parse); err != nil {
		return nil, err
	}
	return j, nil
}

func (j *Job) parse(root config.Node) {
	j.calendar = flow.ParseCalendar(root.Key("common").Key("column"))
	job := root.Key("job").Required()
	j.parseSetting(job.Key("setting"), root.Key("core"))

	content := job.Key("content").Required().Only("put each in a job file of its own")
	j.ends, j.transformers = plugins.Parse(content, j.channels), transform.Parse(content.Key("transformer"))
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

// Run runs the job. If it fails or ctx ends, the target is left as it was, or the error
// says what stays. The summary then has the counts so far.
func (j *Job) Run(ctx context.Context, options Options) (Summary, error) {
	r := newRun(ctx, j, options, j.dryRun)
	err := r.all()
	return r.tally.summary(), err
}

// Explain returns the SQL that Run would run, without passwords. It asks the source
// and the target for their columns, and changes nothing.
func (j *Job) Explain(ctx context.Context) (string, error) {
	r := newRun(ctx, j, Options{}, true)
	if err := r.all(); err != nil {
		return "", err
	}
	return redact.Known(r.script, j.secrets), nil
}

// A Summary has the counts of a run.
type Summary struct {
	Start, End time.Time
	// Records counts the rows that were read and not filtered out. Dirty counts those
	// among them that were not written.
	Records, Dirty int64
	// Filtered counts the rows that dx_filter dropped.
	Filtered int64
	// Bytes is the size of the rows that reached the writer.
	Bytes int64

	transformers *transformerCounts
}

type transformerCounts struct{ succeeded, failed int64 }

// String returns the lines with which Addax ends a job.
func (s Summary) String() string {
	var out strings.Builder
	line := func(label string, value any) { fmt.Fprintf(&out, "%-26s: %19v\n", label, value) }
	took := int64(s.End.Sub(s.Start).Seconds())
	line("Job start  at", s.Start.Format(time.DateTime))
	line("Job end    at", s.End.Format(time.DateTime))
	line("Job took secs", fmt.Sprint(took, "s"))
	line("Total   bytes", s.Bytes)
	line("Average   bps", byteSize(s.Bytes/max(took, 1))+"/s")
	line("Average   rps", fmt.Sprint(s.Records/max(took, 1), "rec/s"))
	line("Number of rec", s.Records)
	line("Failed record", s.Dirty)
	if s.transformers != nil {
		line("Transformer success records", s.transformers.succeeded)
		line("Transformer failed records", s.transformers.failed)
		line("Transformer filter records", s.Filtered)
	}
	return out.String()
}

func byteSize(n int64) string {
	text := fmt.Sprint(n, "B")
	size := float64(n)
	for _, unit := range []string{"KB", "MB", "GB", "TB"} {
		if size /= 1024; size >= 1 {
			text = fmt.Sprintf("%.2f%s", size, unit)
		}
	}
	return text
}
