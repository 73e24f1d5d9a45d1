package shell

import (
	"io"
	"os"

	"github.com/gadwall-db/gadwall/internal/files"
)

// An output is where results go. Printers append whole lines to buf, and flush it.
type output struct {
	buf      []byte
	w        io.Writer
	terminal bool
	palette
	progress *progressLine // set if w may share its screen

	// file is set if the output opened w.
	file *files.Output
	once bool
	// used says that a result, if only an empty one, has been sent here.
	used bool
}

func newOutput(w io.Writer, progress *progressLine) *output {
	o := &output{w: w, terminal: isTerminal(w), palette: paletteFor(w), progress: progress}
	if isRegular(w) {
		o.progress = nil
	}
	return o
}

func isRegular(w io.Writer) bool {
	if file, ok := w.(*os.File); ok {
		info, err := file.Stat()
		return err == nil && info.Mode().IsRegular()
	}
	return false
}

// createOutput opens the file of .output or .once. That of .once holds one result, and
// appears whole or not at all; that of .output can be read while the session goes on.
func createOutput(path string, once bool, progress *progressLine) (*output, error) {
	create := files.CreateInPlace
	if once {
		create = files.Create
	}
	file, err := create(path)
	if err != nil {
		return nil, err
	}
	o := &output{w: file}
	if live := file.InPlace(); live != nil {
		o = newOutput(live, progress)
	}
	o.file, o.once = file, once
	return o, nil
}

func (o *output) add(texts ...string) {
	for _, text := range texts {
		o.buf = append(o.buf, text...)
	}
}

// print writes lines of the shell's own, which may quote names from anywhere.
func (o *output) print(lines string) error {
	if o.terminal {
		lines = printableLines(lines)
	}
	o.add(lines)
	return o.flush()
}

func (o *output) flush() (err error) {
	switch {
	case len(o.buf) == 0:
	case o.progress != nil:
		_, err = o.progress.writeAbove(o.w, o.buf)
	default:
		_, err = o.w.Write(o.buf)
	}
	o.buf, o.used = o.buf[:0], true
	return err
}

// flushIfFull keeps the buffer small however wide the rows of a batch are.
func (o *output) flushIfFull() error {
	if len(o.buf) < 256<<10 {
		return nil
	}
	return o.flush()
}

// commit makes a pending file appear.
func (o *output) commit() error {
	if o.file == nil || !o.once {
		return nil
	}
	return o.file.Commit()
}

// close gives up a pending file that has not been committed.
func (o *output) close() error {
	if o.file == nil {
		return nil
	}
	return o.file.Discard()
}
