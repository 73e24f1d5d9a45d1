package export

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/gadwall-db/gadwall/internal/files"
	"github.com/gadwall-db/gadwall/internal/grace"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A draft names its files only when all are complete, so that a failure leaves no mix
// of this export and an earlier one.
type draft struct {
	export context.Context
	// ctx ends with that, unless detach has come first.
	ctx     context.Context
	cancel  func()
	detach  func() bool
	written []File
	pending []files.Output
}

// newDraft returns one whose discard must be called.
func newDraft(ctx context.Context) *draft {
	own, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	follow := func() { cancel(context.Cause(ctx)) }
	return &draft{export: ctx, ctx: own, cancel: follow, detach: context.AfterFunc(ctx, follow)}
}

// add writes a file. If that fails, the draft is as it was.
func (d *draft) add(path string, write func(io.Writer) (File, error)) error {
	if err := files.MakeFolderOf(path); err != nil {
		return err
	}
	out, err := files.Create(d.ctx, path)
	if err != nil {
		return err
	}
	file, err := write(out)
	if err == nil {
		err = out.Close()
	}
	if err != nil {
		d.remove(out)
		return err
	}
	d.written, d.pending = append(d.written, file), append(d.pending, out)
	return nil
}

// commit goes on after an interruption, for as long as the server answers promptly.
func (d *draft) commit() ([]File, error) {
	if !d.detach() {
		<-d.ctx.Done()
		return nil, context.Cause(d.ctx)
	}
	commits, failed := errgroup.WithContext(context.Background())
	commits.SetLimit(16)
	outcomes := slices.Repeat([]error{errNotTried}, len(d.pending))
	for i, out := range d.pending {
		commits.Go(func() error {
			if failed.Err() != nil {
				return nil
			}
			patience, cancel := grace.After(d.export, files.Grace)
			defer cancel()
			defer context.AfterFunc(patience, d.cancel)()
			outcomes[i] = out.Commit()
			return outcomes[i]
		})
	}
	err := commits.Wait()
	if err == nil {
		return d.written, nil
	}
	if err = d.account(err, outcomes); d.export.Err() != nil { // an interrupted export does not show its error
		d.warn(err)
	}
	return nil, err
}

var errNotTried = errors.New("not tried")

// account adds to the error of a commit which files it has replaced.
func (d *draft) account(err error, outcomes []error) error {
	var fresh, doubtful []string
	for i, file := range d.written {
		if outcomes[i] == nil {
			fresh = append(fresh, file.Path)
		} else if files.LeavesTraces(outcomes[i]) {
			doubtful = append(doubtful, file.Path)
		}
	}
	if fresh != nil {
		err = fmt.Errorf("%w; only %d of the %d files are new (%s)", err, len(fresh), len(outcomes), prose.Some(fresh))
	}
	if doubtful != nil {
		err = fmt.Errorf("%w; %s may be new (%s)", err, prose.Count(int64(len(doubtful)), "file"), prose.Some(doubtful))
	}
	if fresh != nil || doubtful != nil {
		err = fmt.Errorf("%w, so export again", err)
	}
	return err
}

// discard removes the files, unless they are committed.
func (d *draft) discard() {
	d.detach()
	d.remove(d.pending...)
}

// remove only warns, since the error that led here matters more.
func (d *draft) remove(outs ...files.Output) {
	var removals errgroup.Group
	removals.SetLimit(256) // each may wait for a server that is gone
	failures := make([]error, len(outs))
	for i, out := range outs {
		removals.Go(func() error {
			failures[i] = out.Discard()
			return nil
		})
	}
	_ = removals.Wait() // none fails
	for _, err := range failures {
		if err != nil {
			d.warn(err)
		}
	}
}

func (d *draft) warn(err error) {
	tablefunc.Notify(d.ctx, tablefunc.Notice{Function: "export", Text: err.Error()})
}
