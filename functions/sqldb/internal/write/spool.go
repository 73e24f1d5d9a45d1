package write

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
)

// A spool holds pieces back in a temporary file.
type spool struct {
	file   *os.File
	out    *gob.Encoder
	pieces int
}

func newSpool() (*spool, error) {
	file, err := os.CreateTemp("", "gadwall-*.rows")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(file.Name()) // so that a kill leaves nothing, where the system allows it
	return &spool{file: file, out: gob.NewEncoder(file)}, nil
}

func (s *spool) add(p *piece) error {
	defer fullPieces.put(p)
	s.pieces++
	if err := s.out.Encode(p); err != nil {
		return fmt.Errorf("keeping the rows until the query has read them all: %w", err)
	}
	return nil
}

func (s *spool) each(use func(*piece) error) error {
	_, err := s.file.Seek(0, io.SeekStart)
	for in := gob.NewDecoder(s.file); err == nil && s.pieces > 0; s.pieces-- {
		p := fullPieces.get()
		if err = in.Decode(p); err == nil {
			err = use(p)
		}
	}
	return err
}

func (s *spool) close() error {
	if s == nil {
		return nil
	}
	return errors.Join(s.file.Close(), os.RemoveAll(s.file.Name()))
}
