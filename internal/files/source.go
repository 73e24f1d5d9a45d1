package files

import (
	"errors"
	"io"
	"io/fs"
)

// A Source is a file that has been found.
type Source struct {
	Name string
	// Size is in bytes, as the file is stored.
	Size int64

	open func() (stored, error)
	info fs.FileInfo
	set  *Set
}

// stored is an open file's bytes, with an error in place of their end if they have changed.
// It is also an io.ReaderAt where the store allows that.
type stored interface {
	io.ReadCloser
	// rewind replays what has been read.
	rewind() error
	// check fails if the file is no longer what has been read.
	check() error
}

// Open opens the file. Archives are streamed, never unpacked.
func (s *Source) Open(options Options) (*File, error) { return s.openFile(options, stored.Close) }

// Preview is Open for a look at the start of the file. The first source of a set then stays
// open, and the next Preview or Open replays that start. [Set.Close] ends the wait.
func (s *Source) Preview(options Options) (*File, error) {
	if s != s.set.Sources[0] { // a descriptor for each might be too many
		return s.Open(options)
	}
	return s.openFile(options, s.set.keep)
}

func (s *Source) openStored() (stored, error) {
	if s == s.set.Sources[0] {
		if kept := s.set.takeKept(); kept != nil {
			if err := kept.rewind(); err != nil {
				return nil, errors.Join(err, kept.Close())
			}
			return kept, nil
		}
	}
	return s.open()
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

// Close closes what a Preview has left open. The sources can still be opened.
func (s *Set) Close() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.kept != nil {
		err = s.kept.Close()
	}
	s.kept, s.closed = nil, true
	return err
}
