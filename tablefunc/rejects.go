package tablefunc

import (
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"sync"

	"github.com/gadwall-db/gadwall/internal/files"
)

// A rejectsFile is where a call keeps the rows that it drops. The first scan of a
// statement starts it anew, and each adds its own.
type rejectsFile struct {
	path string
	// old is the file that was there at bind, or nil. Any other is from a scan of this
	// statement, which is all that a scan in an extension can know of the others.
	old fs.FileInfo
}

func findRejects(path string) rejectsFile {
	f := rejectsFile{path: files.ExpandHome(path)}
	f.old, _ = os.Stat(f.path) // nil if there is none yet
	return f
}

const rejectsHeader = "file,line,reason,text\n"

var startingRejects sync.Mutex

func (f rejectsFile) start() (*files.Output, error) {
	out, err := files.Create(f.path)
	if err != nil {
		return nil, err
	}
	if _, err := out.Write([]byte(rejectsHeader)); err != nil {
		return nil, errors.Join(err, out.Discard())
	}
	if out.InPlace() != nil {
		return out, nil
	}
	startingRejects.Lock()
	defer startingRejects.Unlock()
	if now, statErr := os.Stat(f.path); statErr != nil || os.SameFile(now, f.old) {
		err = out.Commit()
	}
	if err = errors.Join(err, out.Discard()); err != nil {
		return nil, err
	}
	return files.Append(f.path)
}

// A rejectsWriter adds the rows of one scan, in whole records, so that scans do not mix.
type rejectsWriter struct {
	path    string
	out     *files.Output
	release func() error
	records *csv.Writer
	pending bytes.Buffer
}

func (f rejectsFile) open(ctx context.Context) (w *rejectsWriter, err error) {
	type key string
	w = &rejectsWriter{path: f.path}
	if w.out, w.release, err = Hold(ctx, key(files.Canonical(f.path)), f.start); err != nil {
		return nil, fmt.Errorf("rejects: %w", err)
	}
	w.records = csv.NewWriter(&w.pending)
	return w, nil
}

func (w *rejectsWriter) add(r Reject) error {
	line := ""
	if r.Line > 0 {
		line = strconv.FormatInt(r.Line, 10)
	}
	_ = w.records.Write([]string{r.Source, line, r.Reason, r.Text}) // to memory
	if w.pending.Len() < 64<<10 {
		return nil
	}
	return w.flush()
}

func (w *rejectsWriter) flush() error {
	w.records.Flush()
	if _, err := w.pending.WriteTo(w.out); err != nil {
		return fmt.Errorf("rejects: %w", err)
	}
	return nil
}
