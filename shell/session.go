package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/urfave/cli/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gadwall-db/gadwall/internal/redact"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A session is one connection to a database, and the state that dot commands change.
type session struct {
	stdin    io.Reader
	stdout   *output
	stderr   io.Writer
	progress *progressLine
	settings map[string]string
	verbose  bool
	secrets  redact.Finder

	*database

	style style
	out   *output // stdout, or the file of .output or .once
	timer bool
	bail  bool
	// failed is set by an error that .bail off let pass.
	failed bool
	// depth counts the scripts that are being read, one within another.
	depth int
	// scriptPipe is the pipe that the running script comes from, if it does.
	scriptPipe fs.FileInfo
}

func newSession(app *cli.App, settings map[string]string, verbose bool) *session {
	s := &session{stdin: app.Reader, stderr: app.ErrWriter, settings: settings, verbose: verbose, style: defaultStyle, bail: true}
	s.progress = newProgressLine(app.ErrWriter)
	s.stdout = newOutput(app.Writer, s.progress)
	s.out = s.stdout
	var secretNames []string
	for _, f := range declared() {
		for _, p := range f.Describe().Named {
			if p.Secret {
				secretNames = append(secretNames, p.Name)
			}
		}
	}
	s.secrets = redact.NewFinder(secretNames...)
	return s
}

// open makes the database at path the session's. The caller closes the one it had.
func (s *session) open(ctx context.Context, path string, readOnly bool) error {
	db, err := openDatabase(ctx, path, readOnly, s.settings)
	if err != nil { // the path may be a server's URL, given as psql and mongosh take one
		secrets := s.secrets.Secrets(path)
		for name, value := range s.settings {
			if redact.IsSecret(name) {
				secrets = append(secrets, value)
			}
		}
		return redact.Error(err, redact.Known(err.Error(), secrets))
	}
	if s.database = db; s.progress.shown() {
		// With lock_configuration this fails, and the line goes without its percentage.
		_, _ = db.conn.ExecContext(ctx, trackProgress)
	}
	return nil
}

// finish closes the session, which ended with err, and returns the program's outcome.
func (s *session) finish(err error) error {
	if closing := errors.Join(s.redirect(s.stdout), s.close()); closing != nil {
		printError(s.stderr, closing)
		s.failed = true
	}
	if s.failed && (err == nil || errors.Is(err, exit(0))) {
		return exit(1)
	}
	return err
}

// redirect sends results to another output from now on.
func (s *session) redirect(to *output) error {
	old := s.out
	s.out = to
	return old.close()
}

// endsSession reports whether err is one that no script and no shell goes on after.
func endsSession(err error) bool {
	_, quit := errors.AsType[exit](err)
	return quit || readerLeft(err)
}

func (s *session) runText(ctx context.Context, text string) error {
	var split splitter
	return s.runAll(ctx, "", append(split.feed(text), split.end()...))
}

func (s *session) runFile(ctx context.Context, path string) error {
	const maxDepth = 32
	if s.depth == maxDepth {
		return fmt.Errorf("scripts are nested %d deep: does %s read itself?", maxDepth, path)
	}
	s.depth++
	defer func() { s.depth-- }()
	file, err := os.Open(expandHome(path))
	if err != nil {
		return err
	}
	defer file.Close()
	return s.runScript(ctx, path, file)
}

// runScript runs each statement as soon as it has been read.
func (s *session) runScript(ctx context.Context, name string, script io.Reader) error {
	if pipe := pipeOf(script); pipe != nil {
		defer func(outer fs.FileInfo) { s.scriptPipe = outer }(s.scriptPipe)
		s.scriptPipe = pipe
	}
	script = transform.NewReader(script, unicode.BOMOverride(transform.Nop))
	var split splitter
	for piece := make([]byte, 64<<10); ; {
		text, readErr := await(ctx, func() (string, error) {
			n, err := script.Read(piece)
			return string(piece[:n]), err
		})
		if err := s.runAll(ctx, name, split.feed(text)); err != nil {
			return err
		}
		if errors.Is(readErr, io.EOF) {
			return s.runAll(ctx, name, split.end())
		} else if readErr != nil {
			return readErr
		}
	}
}

// await returns what read returns, unless ctx ends first. A read from a pipe or a
// terminal cannot be cancelled, only left behind.
func await(ctx context.Context, read func() (string, error)) (string, error) {
	type result struct {
		text string
		err  error
	}
	done := make(chan result, 1)
	go func() {
		text, err := read()
		done <- result{text, err}
	}()
	select {
	case r := <-done:
		return r.text, r.err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

// runAll runs statements of the script called name, or of typed text if that is "".
func (s *session) runAll(ctx context.Context, name string, statements []statement) error {
	for _, st := range statements {
		err := s.run(ctx, st)
		if err == nil {
			continue
		}
		if endsSession(err) {
			return err
		}
		if err = locate(err, name, st.line); s.bail || ctx.Err() != nil {
			return err
		}
		printError(s.stderr, err)
		s.failed = true
	}
	return nil
}

func (s *session) run(ctx context.Context, st statement) error {
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case strings.Contains(st.text, "\x00") || !utf8.ValidString(st.text):
		// DuckDB would run the statement up to its first NUL.
		return errors.New("this is not UTF-8 text: save the script as UTF-8")
	case st.isCommand():
		return s.command(ctx, st.text)
	}
	start := time.Now()
	err := s.query(ctx, st.text)
	if s.timer {
		fmt.Fprintf(s.stderr, "Run Time (s): real %.3f\n", time.Since(start).Seconds())
	}
	return s.endOnce(err)
}

// endOnce closes the file of .once after a statement that wrote it or failed.
func (s *session) endOnce(err error) error {
	if !s.out.once || err == nil && !s.out.used {
		return err
	}
	if err == nil {
		err = s.out.commit()
	}
	return errors.Join(err, s.redirect(s.stdout))
}

// query runs one SQL statement and prints its result.
func (s *session) query(ctx context.Context, query string) error {
	if err := s.checkInput(query); err != nil {
		return err
	}
	ctx = tablefunc.WithObserver(ctx, s.progress.observe("", s.verbose))
	defer s.progress.clear()
	err := tablefunc.Stream(ctx, s.conn, query, func(r *tablefunc.Result) error {
		switch r.Kind {
		case tablefunc.PlanResult:
			return printPlan(s.out, r, s.secrets.Secrets(query))
		case tablefunc.RowsResult:
			r.Columns = slices.Clone(r.Columns)
			for i, c := range r.Columns {
				// A column without an alias is named by its expression, constants and all.
				if strings.Contains(c.Name, "'") {
					r.Columns[i].Name = s.secrets.Text(c.Name)
				}
			}
			return s.style.mode.print(s.out, s.style, r)
		}
		return nil
	})
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return clarify(err, query, s.secrets)
}

func expandHome(path string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, "~/") {
		return home + path[1:]
	}
	return path
}
