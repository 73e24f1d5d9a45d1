package job

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gadwall-db/gadwall/host/job/internal/flow"
	"github.com/gadwall-db/gadwall/host/job/internal/gen"
	"github.com/gadwall-db/gadwall/host/job/internal/plugins"
	"github.com/gadwall-db/gadwall/internal/coding"
	"github.com/gadwall-db/gadwall/internal/files"
	"github.com/gadwall-db/gadwall/internal/grace"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// How many dirty rows are shown as warnings, and how much of each.
const shownRows, shownBytes = 100, 400

// A tally counts the rows of a run, which SQL hands to its functions, and holds the
// run to the job's speed and error limit.
type tally struct {
	job   *Job
	start time.Time
	warn  func(string)

	passed, bytes, filtered atomic.Int64

	mu      sync.Mutex
	dirty   int64
	byStage map[flow.Stage]int64
	file    files.Output
	rejects *bufio.Writer
	path    string
	// replaces is the file that had that path when the run began, if any.
	replaces fs.FileInfo
	// failure is why a statement was stopped from within.
	failure error
	// ifNone is the failure of a run that reads no row, if that is one.
	ifNone error
}

func (t *tally) functions() []tablefunc.Function {
	return []tablefunc.Function{
		&tablefunc.Scalar{
			Spec:    tablefunc.Spec{Name: "job_count", Doc: "Counts a clean row, and is true.", Params: []tablefunc.Param{{Name: "bytes", Type: tablefunc.BigInt}}},
			Returns: tablefunc.Boolean, Call: t.count,
		},
		&tablefunc.Scalar{
			Spec: tablefunc.Spec{Name: "job_reject", Doc: "Counts a dirty row, or a filtered one if the reason is empty, and is false.",
				Params: []tablefunc.Param{{Name: "reason", Type: tablefunc.Varchar}, {Name: "row", Type: tablefunc.Varchar}}},
			Returns: tablefunc.Boolean, Call: t.reject,
		},
	}
}

func (t *tally) count(ctx context.Context, in *tablefunc.Batch, out *tablefunc.Vector) error {
	sizes, bytes := in.Column(0), int64(0)
	for row := range in.Len() {
		bytes += sizes.Int(row)
		if err := out.SetBool(row, true); err != nil {
			return err
		}
	}
	due := max(timeFor(t.passed.Add(int64(in.Len())), t.job.speed.records), timeFor(t.bytes.Add(bytes), t.job.speed.bytes))
	return grace.Pause(ctx, due-time.Since(t.start))
}

func timeFor(amount, perSecond int64) time.Duration {
	if perSecond == 0 {
		return 0
	}
	return time.Duration(float64(amount) / float64(perSecond) * float64(time.Second))
}

func (t *tally) reject(_ context.Context, in *tablefunc.Batch, out *tablefunc.Vector) error {
	for row := range in.Len() {
		if reason := in.Column(0).Text(row); reason == "" {
			t.filtered.Add(1)
		} else if err := t.addDirty(reason, in.Column(1).Text(row)); err != nil {
			return err
		}
		if err := out.SetBool(row, false); err != nil {
			return err
		}
	}
	return nil
}

// addDirty takes a row as a JSON array, and returns an error if the run must stop.
func (t *tally) addDirty(reason, row string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.failure == nil {
		t.failure = t.report(reason, row)
	}
	return t.failure
}

// addDropped takes a row that a function of the reader has dropped.
func (t *tally) addDropped(r tablefunc.Reject) error {
	return t.addFrom(flow.StageReader, r.String(), "["+gen.JSON(r.Text)+"]")
}

func (t *tally) addFrom(from flow.Stage, reason, row string) error {
	return t.addDirty(string(from)+": "+reason, row)
}

func (t *tally) report(reason, row string) error {
	from, reason, _ := strings.Cut(reason, ": ")
	t.byStage[flow.Stage(from)]++
	if flow.Stage(from) == flow.StageKey {
		from = string(flow.StageWriter)
	}
	switch t.dirty++; {
	case t.dirty <= shownRows:
		t.warn(fmt.Sprintf("dirty row in the %s: %s: %s", from, prose.Shorten(reason, shownBytes), prose.Shorten(row, shownBytes)))
	case t.dirty == shownRows+1:
		t.warn("further dirty rows are not shown; --rejects saves them all")
	}
	if t.rejects != nil {
		if _, err := fmt.Fprintf(t.rejects, `{"stage":%q,"reason":%s,"row":%s}`+"\n", from, gen.JSON(reason), row); err != nil {
			return fmt.Errorf("saving the dirty rows: %w", err)
		}
	}
	switch limit := t.job.errorLimit; {
	case limit.records >= 0 && t.dirty > limit.records:
		return limit.place.Errorf("%s dirty, and the limit is %d; the last was in the %s: %s",
			prose.Count(t.dirty, "row is|rows are"), limit.records, from, prose.Shorten(reason, shownBytes))
	case limit.allowsNone(t.rejects != nil):
		return fmt.Errorf("a row is dirty in the %s: %s; mend it, %s", from, prose.Shorten(reason, shownBytes), plugins.AllowDirty)
	}
	return nil
}

// explain returns the job's own reason in place of DuckDB's report of it.
func (t *tally) explain(err error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err != nil && t.failure != nil {
		return t.failure
	}
	return err
}

func (t *tally) saveTo(ctx context.Context, path string) (err error) {
	t.path = files.ExpandHome(path)
	if t.replaces, err = os.Stat(t.path); err == nil && t.replaces.Mode().IsRegular() && (coding.Kind{}).Check(path) != nil {
		return errReplacing(path)
	}
	if t.file, err = files.Create(ctx, path); err == nil {
		t.rejects = bufio.NewWriter(t.file)
	}
	return err
}

// spare refuses a file of the job that the dirty rows would replace.
func (t *tally) spare(path string) error {
	if files.Same(path, t.path) {
		return errReplacing(path)
	}
	return nil
}

func errReplacing(path string) error {
	return errors.New("the dirty rows would replace " + files.Shown(path) + ": name another file for them")
}

// settle checks what can be known only after the last row.
func (t *tally) settle() error {
	counts := t.summary()
	t.mu.Lock()
	defer t.mu.Unlock()
	if counts.Records+counts.Filtered == 0 {
		t.failure = cmp.Or(t.failure, t.ifNone)
	}
	t.failure = cmp.Or(t.failure, t.job.errorLimit.checkShare(counts.Dirty, counts.Records))
	if t.failure == nil && t.rejects != nil {
		if err := errors.Join(t.rejects.Flush(), t.file.Sync()); err != nil {
			t.failure = fmt.Errorf("saving the dirty rows: %w", err)
		}
	}
	return t.failure
}

// close gives the file of dirty rows its name. A run that failed before it met any
// leaves the file of an earlier run alone.
func (t *tally) close(failed bool) error {
	if t.file == nil {
		return nil
	}
	defer func() {
		if err := t.file.Discard(); err != nil {
			t.warn(err.Error())
		}
	}()
	if failed && t.dirty == 0 {
		return nil
	}
	if err := t.rejects.Flush(); err != nil {
		return fmt.Errorf("saving the dirty rows: %w", err)
	}
	if now, err := os.Stat(t.path); err != nil || os.SameFile(now, t.replaces) || t.file.InPlace() != nil {
		return t.file.Commit()
	}
	// The job's writer, a function in its SQL or another job has written that file meanwhile.
	for n := 2; t.dirty > 0; n++ {
		other := fmt.Sprint(t.path, ".", n)
		if err := t.file.CommitNew(other); !errors.Is(err, fs.ErrExist) {
			t.warn(fmt.Sprintf("%s was written while the job ran, so the dirty rows go to %s", t.path, other))
			return err
		}
	}
	return nil
}

func (t *tally) summary() Summary {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := Summary{
		Start: t.start, End: time.Now(),
		Records: t.passed.Load() + t.dirty - t.byStage[flow.StageKey],
		Dirty:   t.dirty, Filtered: t.filtered.Load(), Bytes: t.bytes.Load(),
	}
	if len(t.job.transformers) > 0 {
		failed := t.byStage[flow.StageTransformer]
		s.transformers = &transformerCounts{s.Records + s.Filtered - t.byStage[flow.StageReader] - failed, failed}
	}
	return s
}
