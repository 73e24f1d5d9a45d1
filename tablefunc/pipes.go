package tablefunc

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc/internal/capi"
	"github.com/gadwall-db/gadwall/tablefunc/internal/intent"
)

// DuckDB's own readers lose rows of a pipe. Each bind takes a sample, and a statement is bound
// when it is prepared and again when it runs. Some readers also take a pipe for an empty file.

// A pipeInput is an argument that names a pipe, perhaps among files.
type pipeInput struct {
	intent.Path
	names []string
}

func isPipe(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket|fs.ModeCharDevice) != 0 && path != os.DevNull
}

// pipesOf returns the pipes that a statement gives to DuckDB's readers.
func (c *conn) pipesOf(s intent.Statement, args []driver.NamedValue) (pipes []pipeInput) {
	for _, path := range s.Inputs() {
		if _, ours := c.connector.db.tables.Load(path.Reader); ours || !capi.CallerOf(c.inside.Handle).ExternalAccess {
			continue
		}
		names := c.evaluate(s, path, args)
		if slices.ContainsFunc(names, isPipe) || path.Reader == "query" && len(names) == 1 && len(c.pipesOf(intent.Split(names[0])[0], nil)) > 0 {
			pipes = append(pipes, pipeInput{path, names})
		}
	}
	return pipes
}

// evaluate returns the file names that path stands for. If it cannot, DuckDB will say why.
func (c *conn) evaluate(s intent.Statement, path intent.Path, args []driver.NamedValue) []string {
	if name, ok := path.Literal(); ok {
		return []string{name}
	}
	if i := s.Argument(path, args); i >= 0 {
		name, _ := args[i].Value.(string)
		return []string{name}
	}
	if !path.Constant() { // and a failure would end the user's transaction
		return nil
	}
	names, _ := ask(c.inside.Handle, fmt.Sprintf("SELECT unnest([%s], recursive := true)", path.SQL))
	return names
}

func (c *conn) copiesToPipe(s intent.Statement, args []driver.NamedValue) bool {
	statement := s.Copy()
	if statement == nil {
		return false
	}
	if kind, _ := c.connector.db.formats.Load(statement.Format); kind == Server { // to evaluate its URL would put that in a profile
		return false
	}
	// Standard output may be a file, which cannot be written again either.
	return slices.ContainsFunc(c.evaluate(s, statement.Target, args), func(name string) bool {
		return isPipe(name) || strings.HasPrefix(name, "/dev/std")
	})
}

// streamers are the readers that go through a pipe once, if they are bound once.
var streamers = regexp.MustCompile(`^read_(csv|json|ndjson)(_auto|_objects)?$`)

// takePipes changes a request so that every row of its pipes arrives.
func (c *conn) takePipes(ctx context.Context, r *request, m *memory) (cleanUp func(), err error) {
	cleanUp = func() {}
	pipes := c.pipesOf(r.Statement, r.args)
	kind, _, _ := r.Creates()
	switch {
	case len(pipes) == 0:
		return cleanUp, nil
	case r.Prepares != "" || kind != "" && kind != "table" || slices.ContainsFunc(pipes, func(p pipeInput) bool { return p.Reader == "query" }):
		return cleanUp, fmt.Errorf("%s reads a pipe, which gives its rows only once: keep them first with CREATE TABLE ... AS", pipes[0].SQL)
	case len(pipes) == 1 && len(pipes[0].names) == 1 && len(r.args) == 0 && r.Runs() && streamers.MatchString(pipes[0].Reader) &&
		!pivots(r.Statement) && !r.Mentions("recursive", "union_by_name") && canOpen(pipes[0].names[0]):
		// DuckDB puts off binding a statement that has a parameter here.
		r.Statement, r.args = r.With([]intent.Path{pipes[0].Path}, []string{"$1"}), []driver.NamedValue{{Ordinal: 1, Value: pipes[0].names[0]}}
		m.irreversible.Store(true)
		return cleanUp, nil
	}
	dir, err := os.MkdirTemp("", "gadwall-pipe-")
	if err != nil {
		return cleanUp, err
	}
	return func() { _ = os.RemoveAll(dir) }, spoolPipes(ctx, r, pipes, dir)
}

// canOpen is false of a socket, which some programs give their children as standard input.
func canOpen(pipe string) bool {
	info, err := os.Stat(pipe)
	return err == nil && info.Mode()&fs.ModeSocket == 0
}

// spoolPipes copies each pipe to a file in dir, and makes the request read that.
func spoolPipes(ctx context.Context, r *request, pipes []pipeInput, dir string) error {
	var paths []intent.Path
	var replacements []string
	copies := map[string]string{}
	r.args = slices.Clone(r.args)
	for _, p := range pipes {
		for i, name := range p.names {
			if copies[name] == "" && isPipe(name) {
				// The name's ending tells DuckDB the format and the compression.
				copies[name] = filepath.Join(dir, strconv.Itoa(len(copies)), filepath.Base(name))
				if err := spool(ctx, name, copies[name]); err != nil {
					return fmt.Errorf("keeping what the pipe %s gives in a temporary file: %w", name, err)
				}
			}
			if copies[name] != "" {
				name = copies[name]
			}
			if arg := r.Argument(p.Path, r.args); arg >= 0 {
				r.args[arg].Value = name
			}
			p.names[i] = sqltext.String(name)
		}
		switch {
		case r.Argument(p.Path, r.args) >= 0:
		case len(p.names) == 1:
			paths, replacements = append(paths, p.Path), append(replacements, p.names[0])
		default:
			paths, replacements = append(paths, p.Path), append(replacements, "["+strings.Join(p.names, ", ")+"]")
		}
	}
	r.Statement = r.With(paths, replacements)
	return nil
}

func spool(ctx context.Context, pipe, path string) error {
	if err := os.Mkdir(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	to, err := os.Create(path)
	if err != nil {
		return err
	}
	done := make(chan error, 1)
	go func() { done <- drain(pipe, to) }() // a read from a pipe cannot be cancelled, only left behind
	select {
	case err = <-done:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	return errors.Join(err, to.Close())
}

func drain(pipe string, to io.Writer) (err error) {
	from := os.Stdin
	if pipe != "/dev/stdin" {
		if from, err = os.Open(pipe); err != nil {
			return err
		}
		defer from.Close()
	}
	_, err = io.Copy(to, from)
	return err
}
