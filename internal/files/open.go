package files

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"unicode/utf8"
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
	stored  stored
	release func(stored) error
	options Options
	codec   *Codec
	entries archive
}

// An archive gives one file after another, and then io.EOF.
type archive interface {
	next() (name string, r io.Reader, err error)
	close()
}

// single is the archive of a file that is none. Its one entry has no name.
type single struct{ r io.Reader }

func (s *single) next() (name string, r io.Reader, err error) {
	if r, s.r = s.r, nil; r == nil {
		err = io.EOF
	}
	return "", r, err
}

func (*single) close() {}

func (s *Source) openFile(options Options, release func(stored) error) (*File, error) {
	stored, err := s.openStored()
	if err != nil {
		return nil, err
	}
	f := &File{source: s, stored: stored, release: release, options: options, codec: options.Codec}
	if f.entries, err = f.start(); err != nil {
		defer stored.Close()
		return nil, f.describe(s.Name, err)
	}
	return f, nil
}

// Close closes the file and its entries.
func (f *File) Close() error {
	f.entries.close()
	return f.release(f.stored)
}

// Next returns the next entry, or io.EOF. It ends the entry before. Directories and
// hidden files in an archive are left out, and links are followed.
func (f *File) Next() (Entry, error) {
	inner, r, err := f.entries.next()
	name := f.source.Name
	if inner != "" {
		if name += "/" + f.entryName(inner); err == nil {
			r, err = unpack(inner, r)
		}
	}
	if err != nil {
		return Entry{}, f.describe(name, err)
	}
	head, r, err := peek(&entryReader{r: r, file: f, name: name}, tarBlock)
	if err == nil && isTar(head) {
		err = f.describe(name, errNested)
	}
	if err = cmp.Or(err, f.options.Kind.check(name, kindOf(head))); err == nil && f.options.Kind == (Kind{}) {
		r, err = f.options.Encoding.decode(r)
	}
	return Entry{name, r}, err
}

// A refusal says why a sound file cannot be read. Its text follows the file's name.
type refusal string

func (r refusal) Error() string { return string(r) }

const errNested refusal = "is an archive inside an archive, which cannot be streamed: unpack the outer one"

// unpack undoes any compression of an entry's own.
func unpack(name string, r io.Reader) (io.Reader, error) {
	packed := bufio.NewReader(r)
	head, err := packed.Peek(headSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	codec := detect(name, head)
	if codec == zipCodec {
		return nil, errNested
	}
	r, err = codec.newReader(packed)
	return r, unexpected(err)
}

// headSize is enough of a file to show its codec or kind.
const headSize = 64

func (f *File) start() (archive, error) {
	metered := meter{f.stored, cmp.Or(f.options.BytesRead, new(atomic.Int64))}
	stored := bufio.NewReaderSize(metered, 64<<10)
	head, err := stored.Peek(headSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if f.codec == nil {
		f.codec = detect(f.source.Name, head)
	}
	switch {
	case f.codec != Plain && len(head) == 0:
		return nil, io.ErrUnexpectedEOF
	case f.codec == zipCodec:
		return newZipArchive(f, metered, bytes.HasPrefix(head, []byte("PK")))
	}
	stream, err := f.codec.newReader(stored)
	if err != nil {
		return nil, unexpected(err)
	}
	if head, stream, err = peek(stream, tarBlock); isTar(head) {
		return &tarArchive{file: f, entries: newTarStream(stream)}, err
	}
	return &single{stream}, err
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

// entryName returns a name as UTF-8. Old archives spell names as they do their text.
func (f *File) entryName(name string) string {
	if enc := f.options.Encoding.codec; enc != nil && !utf8.ValidString(name) {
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

func (f *File) describe(name string, err error) error {
	switch {
	case err == nil, err == io.EOF, errors.As(err, new(*os.PathError)), errors.As(err, new(*KindError)), errors.As(err, new(*changedError)): //nolint:errorlint // only a bare EOF is a clean end
		return err
	case errors.As(err, new(refusal)):
		return fmt.Errorf("%s %w", name, err)
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return cmp.Or(f.stored.check(), fmt.Errorf("%s is truncated: it ends in the middle of its data", name))
	}
	return cmp.Or(f.stored.check(), fmt.Errorf("%s is truncated, damaged or not %v data: %w", name, f.codec, err))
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

// A failure is a reader that could not start.
type failure struct{ err error }

func (f failure) Read([]byte) (int, error) { return 0, f.err }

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
