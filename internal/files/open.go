package files

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"

	"github.com/klauspost/compress/zip"
)

// Options say how to read a file. The zero value detects compression, and reads UTF-8.
type Options struct {
	Codec    *Codec
	Encoding Encoding
	// Kind is what the reader takes; another known kind is an error. Only text is decoded.
	Kind Kind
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
	source  *Source
	stored  io.ReadCloser
	options Options
	codec   *Codec
	next    func() (name string, r io.Reader, err error)
}

// Open opens the file. Archives are streamed, never unpacked.
func (s *Source) Open(options Options) (*File, error) {
	stored, err := s.open()
	if err != nil {
		return nil, err
	}
	f := &File{source: s, stored: stored, options: options, codec: options.Codec}
	if err := f.start(); err != nil {
		defer f.Close()
		return nil, f.describe(s.Name, err)
	}
	return f, nil
}

// Close closes the file and its entries.
func (f *File) Close() error { return f.stored.Close() }

// Next returns the next entry, or io.EOF. It ends the entry before. Directories and
// hidden files in an archive are left out.
func (f *File) Next() (Entry, error) {
	inner, r, err := f.next()
	name := f.source.Name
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
	head, r, err := peek(&entryReader{r: r, file: f, name: name}, 64)
	if err = cmp.Or(err, f.options.Kind.check(name, kindOf(head))); err == nil && f.options.Kind == (Kind{}) {
		r, err = f.options.Encoding.decode(r)
	}
	return Entry{name, r}, err
}

func (f *File) start() error {
	bytesRead := cmp.Or(f.options.BytesRead, new(atomic.Int64))
	stored := bufio.NewReaderSize(meter{f.stored, bytesRead}, 64<<10)
	head, err := stored.Peek(64)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if f.codec == nil {
		f.codec = detect(f.source.Name, head)
	}
	switch {
	case f.codec != Plain && len(head) == 0:
		return io.ErrUnexpectedEOF
	case f.codec == zipCodec:
		return f.startZip(meter{f.stored, bytesRead}, f.source.Size)
	}
	stream, err := f.codec.newReader(stored)
	if err != nil {
		return unexpected(err)
	}
	head, stream, err = peek(stream, tarBlock)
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

func detect(name string, head []byte) *Codec {
	// The length of a first BSON document can look like any signature.
	for _, c := range codecs {
		if c.magic != "" && bytes.HasPrefix(head, []byte(c.magic)) && kindOf(head) != BSON {
			return c
		}
	}
	return CodecOf(name)
}

func (f *File) startZip(disk io.ReaderAt, size int64) error {
	archive, err := zip.NewReader(disk, size)
	if err != nil {
		return err
	}
	if err := f.options.Kind.check(f.source.Name, kindOfZip(archive.File)); err != nil {
		return err
	}
	rest := archive.File
	f.next = func() (string, io.Reader, error) {
		for len(rest) > 0 {
			entry := rest[0]
			if rest = rest[1:]; !entry.Mode().IsRegular() || f.passesOver(entry.Name) {
				continue
			}
			name := f.entryName(entry.Name)
			if entry.Flags&1 != 0 {
				return name, nil, errors.New("it is encrypted")
			}
			r, err := entry.Open()
			return name, r, unexpected(err)
		}
		return "", nil, cmp.Or(f.changed(), io.EOF)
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
			if header.FileInfo().Mode().IsRegular() && !f.passesOver(header.Name) {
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

// passesOver reports whether an entry is hidden, and counts it if so.
func (f *File) passesOver(entry string) bool {
	if isHidden(entry) {
		f.source.set.passOver(f.source.Name + "/" + f.entryName(entry))
	}
	return isHidden(entry)
}

// changed returns an error if the file is no longer what has been read.
func (f *File) changed() error {
	if disk, ok := f.stored.(*diskFile); ok {
		return disk.check()
	}
	return nil
}

func (f *File) describe(name string, err error) error {
	switch {
	case err == nil, err == io.EOF, errors.As(err, new(*os.PathError)), errors.As(err, new(*KindError)): //nolint:errorlint // only a bare EOF is a clean end
		return err
	case f.changed() != nil:
		return f.changed()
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
	stored io.Reader
	bytes  *atomic.Int64
}

func (m meter) Read(p []byte) (int, error) {
	n, err := m.stored.Read(p)
	m.bytes.Add(int64(n))
	return n, err
}

func (m meter) ReadAt(p []byte, offset int64) (int, error) {
	at, ok := m.stored.(io.ReaderAt)
	if !ok {
		return 0, errors.New("a zip has its index at its end, so it cannot be streamed")
	}
	n, err := at.ReadAt(p, offset)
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
