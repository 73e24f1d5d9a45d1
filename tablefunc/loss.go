package tablefunc

import (
	"context"
	"errors"

	"github.com/gadwall-db/gadwall/internal/files"
)

// A loss is a failure that must fail its statement, but comes when DuckDB takes no error.
type loss struct {
	call *call
	err  error
	// isPartial says that DuckDB has stored the statement's rows all the same.
	isPartial bool
}

// tooLate is the loss of a statement that has ended.
var tooLate = new(loss)

func (l *loss) Unwrap() error { return l.err }

func (l *loss) Error() string {
	if l.isPartial {
		return l.err.Error() + "; what DuckDB has already put in a table or a local file stays"
	}
	return l.err.Error()
}

// warn tells of a loss, if there is one, that can fail nothing any more.
func (l *loss) warn() {
	if l != nil && l != tooLate {
		l.call.warnOf(l.err)
	}
}

// finish is cleanUp for a step whose failure is a loss.
func (c *call) finish(step func() error) {
	if err := c.protect(step); err != nil && !c.statement.loss.CompareAndSwap(nil, &loss{call: c, err: err}) {
		c.warnOf(err)
	}
}

// takeLoss returns the loss, if any, of a statement that DuckDB has finished.
func (s *statement) takeLoss() error {
	l := s.loss.Swap(nil)
	if l == nil {
		return nil
	}
	l.isPartial = s.does.Stores() && s.target.Load() == nil && s.transaction == nil
	return l
}

// tellTraces warns of what a statement has left in a bucket, if it is cancelled and so does not show its error.
func (s *statement) tellTraces(err error) {
	if cause := context.Cause(s.ctx); cause != nil && !errors.As(cause, new(*callError)) && files.LeavesTraces(err) {
		Notify(s.ctx, Notice{Function: "files", Text: err.Error()})
	}
}
