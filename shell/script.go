package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gadwall-db/gadwall/internal/files"
	"github.com/gadwall-db/gadwall/shell/internal/cmdline"
	"github.com/gadwall-db/gadwall/shell/internal/script"
)

func (s *session) runText(ctx context.Context, text string) error {
	var split script.Splitter
	return s.runAll(ctx, "", append(split.Feed(text), split.End()...))
}

func (s *session) runFile(ctx context.Context, path string) error {
	const maxDepth = 32
	if s.depth == maxDepth {
		return fmt.Errorf("scripts are nested %d deep: does %s read itself?", maxDepth, path)
	}
	s.depth++
	defer func() { s.depth-- }()
	file, err := os.Open(files.ExpandHome(path))
	if err != nil {
		return err
	}
	defer file.Close()
	return s.runScript(ctx, path, file)
}

// runScript runs each statement as soon as it has been read.
func (s *session) runScript(ctx context.Context, name string, input io.Reader) error {
	if pipe := script.PipeOf(input); pipe != nil {
		defer func(outer fs.FileInfo) { s.scriptPipe = outer }(s.scriptPipe)
		s.scriptPipe = pipe
	}
	input = transform.NewReader(input, unicode.BOMOverride(transform.Nop))
	var split script.Splitter
	for piece := make([]byte, 64<<10); ; {
		text, readErr := await(ctx, func() (string, error) {
			n, err := input.Read(piece)
			return string(piece[:n]), err
		})
		if err := s.runAll(ctx, name, split.Feed(text)); err != nil {
			return err
		}
		if errors.Is(readErr, io.EOF) {
			return s.runAll(ctx, name, split.End())
		} else if readErr != nil {
			return readErr
		}
	}
}

// await returns what read returns, unless ctx ends first. A read from a pipe or a
// terminal cannot be cancelled, only left behind.
func await(ctx context.Context, read func() (string, error)) (string, error) {
	var text string
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return text, err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

// runAll runs statements of the script called name, or of typed text if that is "".
func (s *session) runAll(ctx context.Context, name string, statements []script.Statement) error {
	for _, st := range statements {
		err := s.run(ctx, st)
		if err == nil {
			continue
		}
		if cmdline.IsFinal(err) {
			return err
		}
		if err = cmdline.Locate(err, name, st.Line); s.bail || ctx.Err() != nil {
			return err
		}
		cmdline.PrintError(os.Stderr, err)
		s.failed = true
	}
	return nil
}
