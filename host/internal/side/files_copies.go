package side

import (
	"bytes"
	"context"
	"io"
	"net/url"
	"os"
	"regexp"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/files"
	"github.com/gadwall-db/gadwall/internal/localcopy"
	"github.com/gadwall-db/gadwall/internal/redact"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// isCopied reports whether a side of files is read from temporary copies. A table takes several
// passes, which a pipe cannot give, and between which a remote file may change.
func (s *Side) isCopied() bool { return files.IsRemote(s.URL) || files.IsPipe(s.URL) }

// Local returns the path at which a listed side that is one table of files is read.
func (s *Side) Local() string { return s.local }

// fileName returns the side's path, without the query of a URL.
func (s *Side) fileName() string {
	if address, err := url.Parse(s.URL); err == nil && files.IsRemote(s.URL) && !files.InBucket(s.URL) {
		return address.Path
	}
	return files.Bare(s.URL)
}

// onDisk returns where some of the side's paths can be read.
func (s *Side) onDisk(ctx context.Context, paths ...string) (_ []string, err error) {
	if !s.isCopied() {
		return paths, nil
	}
	e := s.Engine
	if e.copies == nil {
		if e.copies, err = localcopy.New(e.scratch.path()); err != nil {
			return nil, err
		}
	}
	copies, err := e.copies.Fetch(ctx, each.Map(paths, func(path string) localcopy.Request { return localcopy.Request{Path: path, InFolder: "*"} })...)
	return each.Map(copies, func(c localcopy.Copy) string {
		if c.PassedOver != "" {
			tablefunc.Notify(ctx, tablefunc.Notice{Function: "files", Text: c.PassedOver})
		}
		return c.Path
	}), err
}

// findOneTable finds where the files are read, and their format.
func (s *Side) findOneTable(ctx context.Context) error {
	paths, err := s.onDisk(ctx, s.URL)
	if err != nil {
		return err
	}
	if s.local, s.ending = paths[0], s.fileName(); s.isCopied() && !dataFile.MatchString(s.ending) {
		s.ending = endingFor(s.local)
	}
	return nil
}

// endingFor tells Parquet and JSON by their first bytes. It returns "" for anything else.
func endingFor(path string) string {
	file, err := os.Open(path)
	if err != nil { // it is a glob
		return ""
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, 256))
	switch code := bytes.Join(bytes.Fields(head), nil); {
	case bytes.HasPrefix(head, []byte("PAR1\x15")):
		return parquetEnding
	case bytes.HasPrefix(bytes.TrimPrefix(code, []byte("[")), []byte(`{"`)):
		return ".json"
	}
	return ""
}

// textAdvice matches a message of txt_read that names one of its options as the cure.
var textAdvice = regexp.MustCompile(`(?m)^.*txt_read: .*[;:] give .*$`)

const noOptions = " (that is for txt_read: COPY its rows to a Parquet file, and compare that)"

func (e *Engine) reword(message string) string {
	if e.copies == nil {
		return message
	}
	return e.copies.Reword(message)
}

// Reword returns an error, or nil, with what each temporary copy stands for in the place of its
// path, and with the way to give a reader's options.
func (e *Engine) Reword(err error) error {
	if err == nil {
		return nil
	}
	return redact.Error(err, textAdvice.ReplaceAllString(e.reword(err.Error()), "$0"+noOptions))
}

// Rewording returns a context whose warnings are reworded as well.
func (e *Engine) Rewording(ctx context.Context) context.Context {
	return tablefunc.WithObserver(ctx, tablefunc.Observer{Notice: func(n tablefunc.Notice) {
		if n.Text = e.reword(n.Text); textAdvice.MatchString(n.Function + ": " + n.Text) {
			n.Text += noOptions
		}
		tablefunc.Notify(ctx, n)
	}})
}
