package files

import (
	"cmp"
	"errors"
	"io"
	"sync/atomic"
)

// A Source is a file that has been found.
type Source struct {
	Name string
	// Size is in bytes, as the file is stored.
	Size int64

	open func() (stored, error)
	set  *Set
}

// stored is an open file's bytes, with an error in place of their end if they have changed.
type stored interface {
	io.ReadCloser
	io.ReaderAt // only a zip needs it, so a store that has only a stream may fail
	// rewind replays what has been read.
	rewind() error
	// check fails if the file is no longer what has been read.
	check() error
}

// A Reader gives the bytes of a source.
type Reader struct {
	bytesRead *atomic.Int64
	stored    stored
	release   func(stored) error
}

func (r *Reader) Read(p []byte) (int, error) { return r.count(r.stored.Read(p)) }

// ReadAt reads from any place.
func (r *Reader) ReadAt(p []byte, at int64) (int, error) { return r.count(r.stored.ReadAt(p, at)) }

func (r *Reader) count(n int, err error) (int, error) {
	r.bytesRead.Add(int64(n))
	return n, err
}

// Check fails if the file is no longer what has been read. Read does so itself, at the end.
func (r *Reader) Check() error { return r.stored.check() }

// Close ends the reading.
func (r *Reader) Close() error { return r.release(r.stored) }

// Open opens the file. If bytesRead is set, it grows by what is read.
//
// A preview is a look at the start. The first source of a set then stays open, and the next
// Open replays that start. [Set.Close] ends the wait.
func (s *Source) Open(preview bool, bytesRead *atomic.Int64) (_ *Reader, err error) {
	r := &Reader{bytesRead: cmp.Or(bytesRead, new(atomic.Int64)), release: stored.Close}
	if s == s.set.Sources[0] { // a descriptor for each might be too many
		if r.stored = s.set.takeKept(); preview {
			r.release = s.set.keep
		}
	}
	if r.stored == nil {
		r.stored, err = s.open()
	} else if err = r.stored.rewind(); err != nil {
		err = errors.Join(err, r.stored.Close())
	}
	return r, err
}

// PassesOver reports whether an entry of an archive is hidden, and counts it if so.
func (s *Source) PassesOver(entry string) bool {
	if isHidden(entry) {
		s.set.passOver(s.Name + "/" + entry)
	}
	return isHidden(entry)
}

func (s *Set) keep(file stored) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || s.kept != nil {
		return file.Close()
	}
	s.kept = file
	return nil
}

func (s *Set) takeKept() (file stored) {
	s.mu.Lock()
	defer s.mu.Unlock()
	file, s.kept = s.kept, nil
	return file
}

// Close closes what a preview has left open. The sources can still be opened.
func (s *Set) Close() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.kept != nil {
		err = s.kept.Close()
	}
	s.kept, s.closed = nil, true
	return err
}
