package textfile

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"sync/atomic"

	"github.com/klauspost/compress/zip"
)

// Options say how to read a file. The zero value detects compression, and reads UTF-8.
type Options struct {
	Codec    *Codec
	Encoding Encoding
	// Binary gives the bytes as they are, with no encoding or byte-order mark.
	Binary bool
	// BytesRead, if set, grows by what is read from the disk.
	BytesRead *atomic.Int64
}

// An Entry is the text of a file, or of one file in an archive. Its errors name it.
type Entry struct {
	// Name is the file's path, followed in an archive by a slash and the path there.
	Name string
	// Reader gives UTF-8 with no byte-order mark. Bytes that are wrong in the file's
	// encoding arrive as invalid UTF-8, so that the caller can say where they are.
	io.Reader
}

// A File is an open file, which holds one [Entry] or, if it is an archive, several.
type File struct {
	file    *os.File
	options Options
	codec   *Codec
	next    func() (name string, r io.Reader, err error)
}

// Open opens a file. Archives are streamed, never unpacked.
func Open(path string, options Options) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	f := &File{file: file, options: options, codec: options.Codec}
	if err := f.start(); err != nil {
		_ = file.Close() // it was only read
		return nil, f.describe(path, err)
	}
	return f, nil
}

// Close closes the file and its entries.
func (f *File) Close() error { return f.file.Close() }

// Compressed reports whether the file has a codec other than Plain.
func (f *File) Compressed() bool { return f.codec != Plain }

// Next returns the next entry, or io.EOF. It ends the entry before. Directories and
// hidden files in an archive are left out.
func (f *File) Next() (Entry, error) {
	inner, r, err := f.next()
	name := f.file.Name()
	if inner != "" {
		name += "/" + inner
		if codec := CodecOf(inner); err == nil && codec == zipCodec {
			err = errors.New("a zip inside an archive cannot be streamed: unpack the outer one")
		} else if err == nil {
			r, err = codec.newReader(r)
			err = unexpected(err)
		}
	}
	if err != nil {
		return Entry{}, f.describe(name, err)
	}
	r = &entryReader{r: r, file: f, name: name}
	if !f.options.Binary {
		r, err = f.options.Encoding.decode(r)
	}
	return Entry{name, r}, err
}

func (f *File) start() error {
	info, err := f.file.Stat()
	if err != nil {
		return err
	}
	disk := meter{f.file, cmp.Or(f.options.BytesRead, new(atomic.Int64))}
	if f.codec == nil {
		f.codec = f.detect()
	}
	switch {
	case f.codec != Plain && info.Size() == 0:
		return io.ErrUnexpectedEOF
	case f.codec == zipCodec:
		return f.startZip(disk, info.Size())
	}
	stream, err := f.codec.newReader(bufio.NewReaderSize(io.NewSectionReader(disk, 0, 1<<62), 64<<10))
	if err != nil {
		return unexpected(err)
	}
	head, stream, err := peek(stream, tarBlock)
	if err != nil {
		return err
	}
	if len(head) == tarBlock && (bytes.HasPrefix(head[257:], []byte("ustar\x00")) || bytes.HasPrefix(head[257:], []byte("ustar  \x00"))) {
		f.startTar(stream)
		return nil
	}
	f.next = func() (string, io.Reader, error) {
		f.next = func() (string, io.Reader, error) { return "", nil, io.EOF }
		return "", stream, nil
	}
	return nil
}

func (f *File) detect() *Codec {
	var head [16]byte
	n, _ := f.file.ReadAt(head[:], 0) // an error will come again
	for _, c := range codecs {
		if c.magic != "" && strings.HasPrefix(string(head[:n]), c.magic) {
			return c
		}
	}
	return CodecOf(f.file.Name())
}

func (f *File) startZip(disk io.ReaderAt, size int64) error {
	archive, err := zip.NewReader(disk, size)
	if err != nil {
		return err
	}
	rest := archive.File
	f.next = func() (string, io.Reader, error) {
		for len(rest) > 0 {
			entry := rest[0]
			if rest = rest[1:]; !entry.Mode().IsRegular() || isHidden(entry.Name) {
				continue
			}
			name := f.entryName(entry.Name)
			if entry.Flags&1 != 0 {
				return name, nil, errors.New("it is encrypted")
			}
			r, err := entry.Open()
			return name, r, unexpected(err)
		}
		return "", nil, io.EOF
	}
	return nil
}

func (f *File) startTar(stream io.Reader) {
	archive := tar.NewReader(endless{stream})
	f.next = func() (string, io.Reader, error) {
		for {
			header, err := archive.Next()
			if errors.Is(err, io.EOF) {
				// The checksum of the compression comes after the archive's end.
				_, err = io.Copy(io.Discard, stream)
				return "", nil, cmp.Or(err, io.EOF)
			}
			if err != nil {
				return "", nil, err
			}
			if header.FileInfo().Mode().IsRegular() && !isHidden(header.Name) {
				return f.entryName(header.Name), archive, nil
			}
		}
	}
}

// entryName returns a name as UTF-8. Old archives spell names as they do their text.
func (f *File) entryName(name string) string {
	if enc := f.options.Encoding.codec; enc != nil && strings.ToValidUTF8(name, "") != name {
		name, _ = enc.NewDecoder().String(name) // a decoder replaces what it cannot read
	}
	return strings.ToValidUTF8(name, "\uFFFD")
}

// isHidden also covers the ._ files that macOS adds to archives.
func isHidden(name string) bool { return strings.HasPrefix(path.Base(name), ".") }

func (f *File) describe(name string, err error) error {
	var fromDisk *os.PathError
	switch {
	case err == nil, err == io.EOF, errors.As(err, &fromDisk): //nolint:errorlint // only a bare EOF is a clean end
		return err
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return fmt.Errorf("%s is truncated: it ends in the middle of its data", name)
	}
	return fmt.Errorf("%s is truncated, damaged or not %v data: %w", name, f.codec, err)
}

type entryReader struct {
	r    io.Reader
	file *File
	name string
}

func (e *entryReader) Read(p []byte) (int, error) {
	n, err := e.r.Read(p)
	if err != nil {
		err = e.file.describe(e.name, err)
	}
	return n, err
}

func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// endless is a stream whose format has an end mark, so that running dry is an error.
type endless struct{ r io.Reader }

func (e endless) Read(p []byte) (int, error) {
	n, err := e.r.Read(p)
	if n > 0 && errors.Is(err, io.EOF) {
		return n, nil
	}
	return n, unexpected(err)
}

type meter struct {
	file  *os.File
	bytes *atomic.Int64
}

func (m meter) ReadAt(p []byte, offset int64) (int, error) {
	n, err := m.file.ReadAt(p, offset)
	m.bytes.Add(int64(n))
	return n, err
}

// peek returns up to n bytes from the start of r, and a reader of all of r.
func peek(r io.Reader, n int) (head []byte, whole io.Reader, err error) {
	head, err = io.ReadAll(io.LimitReader(r, int64(n)))
	if len(head) < n {
		return head, bytes.NewReader(head), err
	}
	return head, io.MultiReader(bytes.NewReader(head), r), err
}
