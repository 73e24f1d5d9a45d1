package tablefunc

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/gadwall-db/gadwall/internal/redact"
	"github.com/gadwall-db/gadwall/tablefunc/internal/capi"
)

// A site is a place in a statement that calls a function.
type site struct {
	db      *database
	spec    *Spec
	caller  capi.Caller
	secrets []string
}

// A call is one run of a function's Go code for a statement: a bind, a scan or a
// COPY. It gives that code a context, and makes its failures fit to show.
type call struct {
	site
	statement *statement
	ctx       context.Context
	stop      context.CancelCauseFunc
	tally     *Tally // of a scan that has started one
	// attachment is the last that it has resolved.
	attachment atomic.Pointer[attachment]
}

type callKey struct{}

// callOf panics outside a callback.
func callOf(ctx context.Context) *call { return ctx.Value(callKey{}).(*call) }

// A poolSecret is one that a function has come to know. It may outlast the call, in a Plan.
type poolSecret struct {
	function *Spec
	text     string
}

func (c *call) hide(secrets ...string) {
	for _, text := range secrets {
		c.db.poolSecrets.Store(poolSecret{c.spec, text}, true)
	}
}

// redact takes the secrets of the call's arguments and pools out of a message.
func (c *call) redact(message string) string {
	secrets := slices.Clone(c.secrets)
	for key := range c.db.poolSecrets.Range {
		if secret := key.(poolSecret); secret.function == c.spec {
			secrets = append(secrets, secret.text)
		}
	}
	return redact.Known(message, secrets)
}

func (s site) begin() *call {
	if s.db.host != nil {
		capi.FollowEnvironment()
	}
	return s.beginIn(s.db.statement(s.caller))
}

func (s site) beginIn(statement *statement) *call {
	c := &call{site: s, statement: statement}
	c.ctx, c.stop = context.WithCancelCause(context.WithValue(c.statement.ctx, callKey{}, c))
	return c
}

// end ends the statement too, if the call has it to itself.
func (c *call) end() {
	if c.stop(nil); c.statement.connector == nil {
		c.cleanUp(c.statement.end)
	}
}

// bindWith runs bind with checked arguments. Its failure does not fail the
// statement, since DuckDB may bind again another way.
func (s *site) bindWith(given capi.Args, bind func(*call, *Args) error) error {
	c := s.begin()
	defer c.end()
	err := c.protect(func() error {
		if err := c.checkAccess(); err != nil {
			return err
		}
		args, err := s.spec.bindArgs(given)
		if err != nil {
			return err
		}
		s.secrets, c.secrets = args.secrets, args.secrets
		return bind(c, args)
	})
	c.record(err)
	return err
}

func (c *call) checkAccess() error {
	if !c.spec.External {
		return nil
	}
	return c.checkExternal()
}

func (c *call) checkExternal() error {
	switch allowed, err := c.db.allowsExternal(c.caller); {
	case err != nil:
		return fmt.Errorf("reading enable_external_access: %w", err)
	case !allowed:
		return errNoAccess
	}
	return nil
}

var errNoAccess = errors.New("files and servers are out of reach, because enable_external_access is false")

// run runs a step of an execution. Its failure stops the statement's other steps,
// which DuckDB would otherwise wait for.
func (c *call) run(step func() error) error {
	err := c.protect(step)
	if err == nil {
		return nil
	}
	// Report what stopped the step, not that it was stopped.
	if cause := context.Cause(c.ctx); errors.As(cause, new(*callError)) {
		return cause
	}
	c.record(err)
	c.statement.stop(err)
	c.stop(err)
	return err
}

func (c *call) record(err error) {
	if failed, ok := errors.AsType[*callError](err); ok {
		c.statement.failure.Store(failed)
		c.db.failure.Store(failed)
	}
}

// cleanUp runs a step for which DuckDB takes no error.
func (c *call) cleanUp(step func() error) {
	if err := c.protect(step); err != nil {
		c.warnOf(err)
	}
}

func (c *call) warnOf(err error) { Warn(c.ctx, "closing: %v", errors.Unwrap(err)) }

// A callError is the failure of a function's Go code.
type callError struct {
	function string
	err      error
}

func (e *callError) Error() string { return e.function + ": " + e.err.Error() }
func (e *callError) Unwrap() error { return e.err }

func (c *call) protect(step func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = panicError(r)
		}
		if err != nil {
			err = &callError{c.name(), redact.Error(err, c.redact(err.Error()))}
		}
	}()
	return step()
}

// panicError, called from a deferred function, describes a panic and its place.
func panicError(r any) error {
	callers := make([]uintptr, 32)
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers)])
	for {
		frame, more := frames.Next()
		if !more || !strings.HasPrefix(frame.Function, "runtime.") && !strings.Contains(frame.Function, "/tablefunc.") {
			return fmt.Errorf("panic at %s:%d: %v", frame.File, frame.Line, r)
		}
	}
}
