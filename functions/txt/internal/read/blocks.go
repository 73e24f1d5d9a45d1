package read

import (
	"context"
	"errors"
	"io"
	"sync/atomic"

	"github.com/gadwall-db/gadwall/functions/txt/internal/record"
	"github.com/gadwall-db/gadwall/internal/coding"
	"github.com/gadwall-db/gadwall/internal/files"
)

// A block is a run of whole records from one entry.
type block struct {
	*frame
	data []byte
	line int64 // on which data starts
}

// A fileReader gives the blocks of each entry of one file.
type fileReader struct {
	file  *coding.File
	skip  int64
	entry *record.Reader
	frame *frame
}

// open takes coding.Preview or coding.Open.
func (p *plan) open(open func(*files.Source, coding.Options) (*coding.File, error), source *files.Source, bytesRead *atomic.Int64) (*fileReader, error) {
	file, err := open(source, coding.Options{Codec: p.codec, Encoding: p.charset, BytesRead: bytesRead})
	return &fileReader{file: file, skip: p.skip}, err
}

// nextEntry returns the next entry, past the lines to skip, or io.EOF.
func (f *fileReader) nextEntry() (*record.Reader, error) {
	entry, err := f.file.Next()
	if err != nil {
		return nil, err
	}
	return record.NewReader(entry.Name, entry, f.skip)
}

// nextBlock returns the next block of rows in the memory of buffer, or io.EOF. The
// first of an entry may be empty.
func (f *fileReader) nextBlock(p *plan, buffer []byte) (b block, err error) {
	for {
		first := f.entry == nil
		if first {
			if f.entry, err = f.nextEntry(); err != nil {
				return b, err
			}
			if f.frame, err = p.enter(f.entry); err != nil {
				return b, err
			}
		}
		b = block{frame: f.frame, line: f.entry.LineAt(0)}
		if b.data, err = f.entry.Next(&p.Syntax, buffer); err != nil || first || len(b.data) > 0 {
			return b, err
		}
		f.entry = nil
	}
}

func (f *fileReader) close() {
	if f != nil && f.file != nil {
		_ = f.file.Close() // it was only read
	}
}

func (p *plan) detectLayout() error {
	for _, file := range p.found.Sources {
		if found, err := p.detectIn(file); found || err != nil {
			return err
		}
	}
	// No file has anything to go by.
	if p.Width = max(1, len(p.declared.columns)); p.Delimiter == nil {
		p.Delimiter = []byte(",")
	}
	return nil
}

func (p *plan) detectIn(file *files.Source) (found bool, err error) {
	f, err := p.open(coding.Preview, file, nil)
	if err != nil {
		return false, err
	}
	defer f.close()
	for {
		entry, err := f.nextEntry()
		if errors.Is(err, io.EOF) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		if err := p.Detect(entry); err != nil || p.Width > 0 {
			return true, err
		}
	}
}

// preview visits the blocks of a file until visit returns false. A block lasts until the next.
func (p *plan) preview(ctx context.Context, file *files.Source, bytesRead *atomic.Int64, visit func(block) bool) error {
	f, err := p.open(coding.Preview, file, bytesRead)
	if err != nil {
		return err
	}
	defer f.close()
	for b := (block{}); ctx.Err() == nil; {
		if b, err = f.nextBlock(p, b.data); errors.Is(err, io.EOF) {
			break
		} else if err != nil || !visit(b) {
			return err
		}
	}
	return ctx.Err()
}
