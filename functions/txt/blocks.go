package txt

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"

	"github.com/gadwall-db/gadwall/internal/coding"
	"github.com/gadwall-db/gadwall/internal/files"
)

// blockSize is about how much text a thread takes at a time. Tests lower it.
var blockSize = 1 << 20

const headSize = 64 << 10

// A block is a run of whole records from one entry.
type block struct {
	*frame
	data []byte
	line int64 // on which data starts
}

// An entryReader cuts the text of one file, or one entry of an archive, into blocks.
type entryReader struct {
	coding.Entry
	ahead []byte // has been read and not yet given out
	line  int64  // on which ahead starts
	ended bool
}

// fill reads until buffer has size bytes or the entry ends.
func (e *entryReader) fill(buffer []byte, size int) ([]byte, error) {
	buffer = slices.Grow(buffer, max(0, size-len(buffer)))
	// io.ReadFull would report a short entry and a truncated one alike.
	for len(buffer) < size && !e.ended {
		n, err := e.Read(buffer[len(buffer):size])
		buffer = buffer[:len(buffer)+n]
		if e.ended = errors.Is(err, io.EOF); err != nil && !e.ended {
			return nil, err
		}
	}
	return buffer, nil
}

// head returns the first lines of what is ahead, and perhaps part of one more.
func (e *entryReader) head() (head []byte, err error) {
	for size := headSize; ; size *= 2 {
		if e.ahead, err = e.fill(e.ahead, size); err != nil {
			return nil, err
		}
		if e.ended || size >= maxRecordBytes || countLineBreaks(e.ahead) > maxTitleRows {
			return e.ahead, nil
		}
	}
}

// lineOf returns the line on which a row of the head starts.
func (e *entryReader) lineOf(row headRow) int64 { return e.line + countLineBreaks(e.ahead[:row.start]) }

func (e *entryReader) discard(size int) {
	e.line += countLineBreaks(e.ahead[:size])
	e.ahead = e.ahead[size:]
}

// skipLines passes over lines, whatever quotes they hold.
func (e *entryReader) skipLines(n int64) (err error) {
	for e.line <= n && (len(e.ahead) > 0 || !e.ended) {
		i := bytes.IndexAny(e.ahead, "\r\n")
		if i >= 0 && (i+1 < len(e.ahead) || e.ended) {
			e.discard(i + lineBreakSize(e.ahead[i:]))
			continue
		}
		if i < 0 {
			e.ahead = nil
		}
		if e.ahead, err = e.fill(e.ahead, len(e.ahead)+headSize); err != nil {
			return err
		}
	}
	return nil
}

// next returns the next whole records in the memory of buffer, and none at the end.
func (e *entryReader) next(s *syntax, buffer []byte) (data []byte, err error) {
	data = buffer[:0]
	data = append(data, e.ahead...)
	for size := blockSize; ; size = min(2*max(size, len(data)), maxRecordBytes) {
		if data, err = e.fill(data, size); err != nil {
			return nil, err
		}
		whole := len(data)
		if !e.ended {
			whole = s.wholeRecords(data)
		}
		if whole > 0 || e.ended {
			e.ahead = append(e.ahead[:0], data[whole:]...)
			e.line += countLineBreaks(data[:whole])
			return data[:whole], nil
		}
		if len(data) >= maxRecordBytes {
			return nil, e.tooLong(s, data)
		}
	}
}

func (e *entryReader) tooLong(s *syntax, data []byte) error {
	problem := fault{reason: fmt.Sprintf("it is longer than the limit of %d MiB", maxRecordBytes>>20)}
	if _, end := s.split(data, new(record)); end == insideQuotes {
		problem = fault{reason: fmt.Sprintf("a quote is not closed within %d MiB", maxRecordBytes>>20), cure: quoteCure}
	}
	return problem.at(e.Name, e.line)
}

// A fileReader gives the blocks of each entry of one file.
type fileReader struct {
	file  *coding.File
	skip  int64
	entry *entryReader
	frame *frame
}

// open takes coding.Preview or coding.Open.
func (o *readOptions) open(open func(*files.Source, coding.Options) (*coding.File, error), source *files.Source, bytesRead *atomic.Int64) (*fileReader, error) {
	file, err := open(source, coding.Options{Codec: o.codec, Encoding: o.encoding, BytesRead: bytesRead})
	return &fileReader{file: file, skip: o.skip}, err
}

// nextEntry returns the next entry, past the lines to skip, or io.EOF.
func (f *fileReader) nextEntry() (*entryReader, error) {
	entry, err := f.file.Next()
	if err != nil {
		return nil, err
	}
	e := &entryReader{Entry: entry, line: 1}
	return e, e.skipLines(f.skip)
}

// nextBlock returns the next block of rows in the memory of buffer, or io.EOF. The
// first of an entry may be empty.
func (f *fileReader) nextBlock(p *readPlan, buffer []byte) (b block, err error) {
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
		b = block{frame: f.frame, line: f.entry.line}
		if b.data, err = f.entry.next(&p.syntax, buffer); err != nil || first || len(b.data) > 0 {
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
