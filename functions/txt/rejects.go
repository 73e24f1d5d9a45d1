package txt

import (
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"unicode/utf8"

	"github.com/gadwall-db/gadwall/internal/files"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A rejectsFile is where a call keeps the lines that it drops. The first scan of a
// statement starts it anew, and each adds its lines.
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

// A rejectsWriter adds the lines of one scan, in whole records, so that scans do not mix.
type rejectsWriter struct {
	out     *files.Output
	release func() error
	records *csv.Writer
	pending bytes.Buffer
}

func (f rejectsFile) open(ctx context.Context) (w *rejectsWriter, err error) {
	type key string
	w = new(rejectsWriter)
	if w.out, w.release, err = tablefunc.Hold(ctx, key(files.Canonical(f.path)), f.start); err != nil {
		return nil, fmt.Errorf("rejects: %w", err)
	}
	w.records = csv.NewWriter(&w.pending)
	return w, nil
}

func (w *rejectsWriter) add(record ...string) error {
	_ = w.records.Write(record) // to memory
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

func (w *rejectsWriter) close() error { return errors.Join(w.flush(), w.release()) }

// spellInvalid writes bytes that are not UTF-8 as \xAB, so that the rejects can be read.
func spellInvalid(text []byte) string {
	valid := make([]byte, 0, len(text))
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if r == utf8.RuneError && size == 1 {
			valid = fmt.Appendf(valid, `\x%02X`, text[0])
		} else {
			valid = append(valid, text[:size]...)
		}
		text = text[size:]
	}
	return string(valid)
}
