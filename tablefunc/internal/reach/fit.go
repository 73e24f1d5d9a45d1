package reach

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/files"
	"github.com/gadwall-db/gadwall/internal/localcopy"
	"github.com/gadwall-db/gadwall/internal/redact"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc/internal/intent"
)

// A Fitting is a statement with its arguments, changed so that DuckDB reaches all that it names.
// The methods of a nil Fitting do nothing.
type Fitting struct {
	intent.Statement
	Args []driver.NamedValue
	// Streams says that it reads a pipe as it runs, and so can be bound only once.
	Streams bool
	// Warnings are for the user.
	Warnings []string

	copies *localcopy.Folder
	draft  string
	object files.Output // nil unless the draft waits for its upload
}

// streamers are the readers that go through a pipe once, if they are bound once.
var streamers = regexp.MustCompile(`^read_(csv|json|ndjson)(_auto|_objects)?$`)

// Fit returns the Fitting of a statement, which must be closed, or nil if it needs none.
func Fit(ctx context.Context, c Session, s intent.Statement, args []driver.NamedValue, n Needs) (_ *Fitting, err error) {
	for _, p := range n.inputs {
		if runsLater(s) || p.Reader == "query" {
			return nil, fmt.Errorf("%s reads a pipe, which gives its rows only once: keep them first with CREATE TABLE ... AS", p.SQL)
		}
	}
	n, fetches, err := n.leftToUs(c, s)
	if err != nil || !n.Any() {
		return nil, err
	}
	if n.target == nil && len(n.inputs) == 1 && len(args) == 0 && canStream(s, n.inputs[0]) && files.Surrender(ctx, n.inputs[0].names[0]) {
		// DuckDB puts off binding a statement that has a parameter here.
		pipe := n.inputs[0]
		return &Fitting{Statement: s.With(pipe.Becomes("$1")), Args: []driver.NamedValue{{Ordinal: 1, Value: pipe.names[0]}}, Streams: true}, nil
	}
	f := &Fitting{Statement: s, Args: args}
	if f.copies, err = localcopy.New(""); err != nil {
		return nil, err
	}
	if err := f.edit(ctx, n, fetches); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func canStream(s intent.Statement, p place) bool {
	return len(p.names) == 1 && p.hasPipe() && s.Runs() && streamers.MatchString(p.Reader) &&
		!s.Pivots() && !s.Mentions("recursive", "union_by_name") && !s.InExpression(p.Path) && canOpen(p.names[0])
}

// canOpen is false of a socket, which some programs give their children as standard input.
func canOpen(pipe string) bool {
	info, err := os.Stat(pipe)
	return err == nil && info.Mode()&fs.ModeSocket == 0
}

// edit makes the statement use temporary files.
func (f *Fitting) edit(ctx context.Context, n Needs, fetchesRemote bool) (err error) {
	var edits []intent.Edit
	if n.target != nil {
		if f.object, err = files.Create(ctx, n.target.names[0]); err != nil {
			return err
		}
		if f.draft, err = f.copies.Draft(n.target.names[0]); err != nil {
			return err
		}
		edits = append(edits, n.target.Becomes(f.spell(*n.target, []string{f.draft})))
	}
	copies, err := f.fetch(ctx, n.inputs, fetchesRemote)
	if err != nil {
		return err
	}
	named := map[int]bool{} // the starts of expressions
	for _, p := range n.inputs {
		paths, origins := slices.Clone(p.names), map[string]string{}
		for i, name := range p.names {
			if c, ok := copies[p.request(name)]; ok {
				paths[i] = c.Path
				maps.Copy(origins, c.Files)
			}
		}
		edits = append(edits, disguised(f.Statement, p, f.spell(p, paths), origins))
		if expression, _ := f.Naming(p.Path); expression != nil && !named[expression[0].At] {
			last := expression[len(expression)-1:]
			edits = append(edits, intent.Edit{Of: last, SQL: last.In(f.Text) + " AS " + sqltext.Name(redact.Text(expression.In(f.Text)))})
			named[expression[0].At] = true
		}
	}
	f.Statement = f.With(edits...)
	return nil
}

// request returns that for one of the place's names. A pipe has the same for every reader.
func (p place) request(name string) localcopy.Request {
	if !files.InBucket(name) {
		return localcopy.Request{Path: name}
	}
	return localcopy.Request{Path: name, InFolder: readers[p.Reader].inFolder}
}

// fetch copies each pipe, and each remote file if it is told to, once.
func (f *Fitting) fetch(ctx context.Context, inputs []place, remote bool) (map[localcopy.Request]localcopy.Copy, error) {
	var requests []localcopy.Request
	copies := map[localcopy.Request]localcopy.Copy{}
	for _, p := range inputs {
		for _, name := range p.names {
			if _, seen := copies[p.request(name)]; !seen && (isPipe(name) || remote && files.IsRemote(name)) {
				requests, copies[p.request(name)] = append(requests, p.request(name)), localcopy.Copy{}
			}
		}
	}
	fetched, err := f.copies.Fetch(ctx, requests...)
	for i, c := range fetched {
		if copies[requests[i]] = c; c.PassedOver != "" {
			f.Warnings = append(f.Warnings, c.PassedOver)
		}
	}
	return copies, err
}

// spell returns the SQL of paths that take a place.
func (f *Fitting) spell(p place, paths []string) string {
	list := each.Join(paths, ", ", sqltext.String)
	switch {
	case len(paths) > 1:
		return "[" + list + "]"
	case f.Argument(p.Path, f.Args) >= 0: // which must still be used, and may be shown elsewhere
		return "(CASE WHEN " + p.SQL + "::VARCHAR IS NOT NULL THEN " + list + " END)"
	}
	return list
}

// Deliver uploads what the statement has written. It is for one that has run to its end.
func (f *Fitting) Deliver() error {
	if f == nil || f.object == nil {
		return nil
	}
	object := f.object
	f.object = nil
	return errors.Join(localcopy.Upload(f.draft, object), object.Discard())
}

// Reword returns DuckDB's message with the user's names in the place of temporary ones.
func (f *Fitting) Reword(message string) string {
	if f == nil || f.copies == nil {
		return message
	}
	if found := lacksFileName.FindStringIndex(message); found != nil {
		message = message[:found[1]] + " (for the name of a pipe or a remote file, give its reader filename = true)" + message[found[1]:]
	}
	return f.copies.Reword(message)
}

var lacksFileName = regexp.MustCompile(`(?i)column "filename" (?:was )?not found|have a column named "filename"`)

// Close removes the temporary files.
func (f *Fitting) Close() {
	if f != nil && f.object != nil {
		_ = f.object.Discard() // nothing has been sent
	}
	if f != nil && f.copies != nil {
		f.copies.Close()
	}
}
