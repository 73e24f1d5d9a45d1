package capi

import (
	"bytes"
	"fmt"
	"os"

	"github.com/duckdb/duckdb-go/v2/mapping"

	"github.com/gadwall-db/gadwall/internal/files"
)

// spoolMemory is how many bytes a Spool holds before it takes a file.
const spoolMemory = 4 << 20

// A Spool keeps chunks in a temporary file. Unlike [Rows], it does not first fill all the memory
// that the engine may use. Once they are all added, it may be read by many at once.
type Spool struct {
	columns Columns
	release func() // of the columns
	layouts []*layout
	chunks  []spooled
	rows    int64

	file    *os.File // nil while all fits in pending
	written int64
	pending []byte // follows what is written
}

// A spooled chunk has its i'th column between the offsets i and i+1.
type spooled struct {
	rows    int
	offsets []int64
}

// NewSpool takes over the columns.
func NewSpool(columns Columns) *Spool { return newSpool(columns, columns.Destroy) }

func newSpool(columns Columns, release func()) *Spool {
	s := &Spool{columns: columns, release: release}
	for _, t := range columns.Types {
		s.layouts = append(s.layouts, layoutOf(t))
	}
	return s
}

// Record adds the chunks that fill writes, until one is empty.
func (s *Spool) Record(fill func(mapping.DataChunk) error) error {
	return eachFilled(s.columns, fill, s.Add)
}

// Add copies a chunk.
func (s *Spool) Add(chunk mapping.DataChunk) (err error) {
	end := func() int64 { return s.written + int64(len(s.pending)) }
	kept := spooled{rows: int(mapping.DataChunkGetSize(chunk)), offsets: []int64{end()}}
	for i, l := range s.layouts {
		v := mapping.DataChunkGetVector(chunk, mapping.IdxT(i))
		Flatten(v)
		if s.pending, err = l.pack(s.pending, v, kept.rows); err != nil {
			return err
		}
		kept.offsets = append(kept.offsets, end())
	}
	s.rows += int64(kept.rows)
	if s.chunks = append(s.chunks, kept); len(s.pending) < spoolMemory {
		return nil
	}
	if err := s.flush(); err != nil {
		return fmt.Errorf("keeping rows in a temporary file, whose folder TMPDIR names: %w", err)
	}
	return nil
}

// Rows returns how many have been added.
func (s *Spool) Rows() int64 { return s.rows }

func (s *Spool) flush() (err error) {
	if s.file == nil {
		if s.file, err = files.Scratch(); err != nil {
			return err
		}
	}
	n, err := s.file.Write(s.pending)
	s.written, s.pending = s.written+int64(n), s.pending[:0]
	return err
}

// load writes some columns of a chunk to out.
func (s *Spool) load(chunk spooled, columns []int, out mapping.DataChunk) error {
	var buffer bytes.Buffer
	for i, column := range columns {
		from, to := chunk.offsets[column], chunk.offsets[column+1]
		var packed []byte
		if from >= s.written {
			packed = s.pending[from-s.written : to-s.written]
		} else {
			buffer.Grow(int(to - from))
			packed = buffer.AvailableBuffer()[:to-from]
			if _, err := s.file.ReadAt(packed, from); err != nil {
				return err
			}
		}
		if _, err := s.layouts[column].unpack(packed, mapping.DataChunkGetVector(out, mapping.IdxT(i)), chunk.rows); err != nil {
			return err
		}
	}
	mapping.DataChunkSetSize(out, mapping.IdxT(chunk.rows))
	return nil
}

// Each gives the chunks to take, in order, until that returns false. It must close them.
func (s *Spool) Each(take func(PinnedChunk) bool) error {
	all := make([]int, len(s.layouts))
	for i := range all {
		all[i] = i
	}
	for _, kept := range s.chunks {
		chunk := PinnedChunk{DataChunk: mapping.CreateDataChunk(s.columns.Types)}
		if err := s.load(kept, all, chunk.DataChunk); err != nil {
			chunk.Close()
			return err
		}
		if !take(chunk) {
			break
		}
	}
	return nil
}

// Close frees the rows.
func (s *Spool) Close() {
	s.release()
	if s.file != nil {
		files.Release(s.file)
	}
}

// Replay returns an execution that gives some columns of the rows, on one thread.
func (s *Spool) Replay(columns []int) Execution {
	left := s.chunks
	return serial{close: func() {}, fill: func(out mapping.DataChunk) error {
		if len(left) == 0 {
			return nil
		}
		next := left[0]
		left = left[1:]
		return s.load(next, columns, out)
	}}
}
