package files

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"os"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zip"
)

type zipWriter struct {
	io.Writer // the entry
	io.Closer // the archive
}

func newZipWriter(w io.Writer, name string) (io.WriteCloser, error) {
	archive := zip.NewWriter(w)
	entry, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Now()})
	return zipWriter{entry, archive}, err
}

const tarBlock = 512

// A tgzWriter streams an entry whose size is not known, though tar puts the size
// first. The header is a gzip member of its own, stored and thus of fixed length, which
// Close writes again.
type tgzWriter struct {
	file   io.WriterAt
	header tar.Header
	body   *gzip.Writer
}

func newTgzWriter(w io.Writer, name string) (io.WriteCloser, error) {
	out, ok := w.(interface {
		io.WriterAt
		InPlace() *os.File
	})
	if !ok || out.InPlace() != nil {
		return nil, errors.New("tgz can be written only to a file; gzip suits a stream")
	}
	t := &tgzWriter{file: out, body: gzip.NewWriter(w)}
	// The GNU format has room for any size in the one block.
	t.header = tar.Header{Name: name, Mode: 0o644, ModTime: time.Now(), Format: tar.FormatGNU}
	return t, t.writeHeader(w)
}

func (t *tgzWriter) writeHeader(w io.Writer) error {
	var header bytes.Buffer
	if err := tar.NewWriter(&header).WriteHeader(&t.header); err != nil {
		return err
	}
	member, _ := gzip.NewWriterLevel(w, gzip.NoCompression) // the level is valid
	_, err := member.Write(header.Bytes())
	return errors.Join(err, member.Close())
}

func (t *tgzWriter) Write(p []byte) (int, error) {
	t.header.Size += int64(len(p))
	return t.body.Write(p)
}

func (t *tgzWriter) Close() error {
	padding := -t.header.Size & (tarBlock - 1)
	if _, err := t.body.Write(make([]byte, padding+2*tarBlock)); err != nil {
		return err
	}
	if err := t.body.Close(); err != nil {
		return err
	}
	return t.writeHeader(io.NewOffsetWriter(t.file, 0))
}
