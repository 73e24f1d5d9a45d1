package tablefunc

import (
	"context"
	"fmt"
	"os"
	"strings"
	"unicode"
)

// A Notice is something that a function tells the user beside its rows.
type Notice struct {
	// Function is filled in by Notify.
	Function string
	Text     string
	// Verbose marks a detail that is shown only on request. Any other is a warning.
	Verbose bool
	// Nulled and Dropped count the values and rows that were given up because the
	// user asked for leniency.
	Nulled, Dropped int64
}

// String returns the notice as one line that is safe to print on a terminal.
func (n Notice) String() string {
	text := strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, n.Function+": "+n.Text)
	if n.Verbose {
		return text
	}
	return "Warning: " + text
}

// Progress is how far a statement has come.
type Progress struct {
	// Rows counts the rows that Go functions have produced.
	Rows int64
	// Done is the share of the work, from 0 to 1. It stays 0 where that is unknown,
	// and unless the connection has set enable_progress_bar.
	Done float64
}

// An Observer hears about statements. Its functions may be nil, and any goroutine
// may call them.
type Observer struct {
	// Notice receives every notice. Without it warnings go to standard error.
	Notice func(Notice)
	// Progress is called about ten times a second, in a database from [Open].
	Progress func(Progress)
	// Bound hears of the columns that a table function has chosen. Its error fails the statement.
	Bound func(function string, columns []Column) error
	// Reject takes each row that a scan drops, in place of a warning with their count. Its
	// error fails the statement.
	Reject func(Reject) error
	// Commit runs after the last row of a COPY in a Go format, before the target changes for
	// good. Its error fails the statement.
	Commit func() error
}

type observerKey struct{}

// WithObserver returns a context whose statements are observed by o. For a nil
// function of o, the observer that ctx or the database already has stays in charge.
func WithObserver(ctx context.Context, o Observer) context.Context {
	return context.WithValue(ctx, observerKey{}, o.or(observerOf(ctx)))
}

func observerOf(ctx context.Context) Observer {
	o, _ := ctx.Value(observerKey{}).(Observer)
	return o
}

func (o Observer) or(fallback Observer) Observer {
	if o.Notice == nil {
		o.Notice = fallback.Notice
	}
	if o.Progress == nil {
		o.Progress = fallback.Progress
	}
	if o.Bound == nil {
		o.Bound = fallback.Bound
	}
	if o.Reject == nil {
		o.Reject = fallback.Reject
	}
	if o.Commit == nil {
		o.Commit = fallback.Commit
	}
	return o
}

// Notify gives n to the observer of the statement that ctx came from. The context
// may have ended, so a Close can report what it counted.
func Notify(ctx context.Context, n Notice) {
	if c, ok := ctx.Value(callKey{}).(*call); ok {
		n.Function, n.Text = c.name(), c.redact(n.Text)
		if !c.statement.admits(n) {
			return
		}
	}
	if notice := observerOf(ctx).Notice; notice != nil {
		notice(n)
	} else if !n.Verbose {
		fmt.Fprintln(os.Stderr, n)
	}
}

// Warn notifies the user of a warning.
func Warn(ctx context.Context, format string, args ...any) {
	Notify(ctx, Notice{Text: fmt.Sprintf(format, args...)})
}
