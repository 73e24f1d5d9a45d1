package coding

import (
	"bufio"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	bzip2writer "github.com/dsnet/compress/bzip2"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/ulikunitz/xz"
	"github.com/ulikunitz/xz/lzma"

	"github.com/gadwall-db/gadwall/internal/lzop"
	"github.com/gadwall-db/gadwall/internal/prose"
)

// A Codec is a kind of compression or archive. Where one is read, nil means whichever
// the file's suffix or first bytes show.
type Codec struct {
	// The first name and suffix are the usual ones.
	names, suffixes []string
	magic           string
	newReader       func(io.Reader) (io.Reader, error)
	// NewWriter compresses to w. An archive gets one entry of the given name. Close ends
	// the stream and leaves w open. A writer that is given up need not be closed.
	NewWriter func(w io.Writer, entry string) (io.WriteCloser, error)
}

// Plain is no compression.
var Plain = &Codec{
	names:     []string{"none", "uncompressed"},
	suffixes:  []string{""},
	newReader: func(r io.Reader) (io.Reader, error) { return r, nil },
	NewWriter: func(w io.Writer, _ string) (io.WriteCloser, error) { return nopCloser{w}, nil },
}

type nopCloser struct{ io.Writer }

func (nopCloser) Close() error { return nil }

// zipCodec has no reader of streams, since a zip's index is at its end.
var zipCodec = &Codec{names: []string{"zip"}, suffixes: []string{".zip"}, magic: "PK\x03\x04", NewWriter: newZipWriter}

func newGzipReader(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) }

const snappyMagic = "\xff\x06\x00\x00sNaPpY"

// An xzSource refuses to end anywhere but after a footer and its padding. The library
// takes a file that is cut between blocks for a whole one.
type xzSource struct {
	r    io.Reader
	last [2]byte // that are not zero
}

func (s *xzSource) Read(p []byte) (int, error) {
	n, err := s.r.Read(p)
	for _, c := range p[:n] {
		if c != 0 {
			s.last = [2]byte{s.last[1], c}
		}
	}
	if string(s.last[:]) != "YZ" {
		err = unexpected(err)
	}
	return n, err
}

// joined reads streams that follow one another, where the library stops after the first.
type joined struct {
	packed    *bufio.Reader // from which the library takes no more than it needs
	stream    io.Reader
	newReader func(io.Reader) (io.Reader, error)
}

func joining(newReader func(io.Reader) (io.Reader, error)) func(io.Reader) (io.Reader, error) {
	return func(r io.Reader) (_ io.Reader, err error) {
		j := &joined{packed: bufio.NewReader(r), newReader: newReader}
		j.stream, err = newReader(j.packed)
		return j, err
	}
}

func (j *joined) Read(p []byte) (int, error) {
	n, err := j.stream.Read(p)
	if !errors.Is(err, io.EOF) {
		return n, err
	}
	if _, err = j.packed.Peek(1); err == nil {
		j.stream, err = j.newReader(j.packed)
		err = unexpected(err)
	}
	if err != nil {
		j.stream = failure{err}
	}
	return n, err
}

var codecs = []*Codec{
	zipCodec,
	{
		names: []string{"tgz", "tar.gz"}, suffixes: []string{".tgz", ".tar.gz"},
		newReader: newGzipReader,
		NewWriter: newTgzWriter,
	},
	{
		names: []string{"gzip", "gz"}, suffixes: []string{".gz", ".gzip"}, magic: "\x1f\x8b\x08",
		newReader: newGzipReader,
		NewWriter: func(w io.Writer, _ string) (io.WriteCloser, error) { return gzip.NewWriter(w), nil },
	},
	{
		names: []string{"bzip2", "bz2"}, suffixes: []string{".bz2", ".bzip2"}, magic: "BZh91AY&SY",
		newReader: func(r io.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil },
		NewWriter: func(w io.Writer, _ string) (io.WriteCloser, error) {
			return bzip2writer.NewWriter(w, &bzip2writer.WriterConfig{Level: bzip2writer.BestCompression})
		},
	},
	{
		names: []string{"zstd", "zst"}, suffixes: []string{".zst", ".zstd"}, magic: "\x28\xb5\x2f\xfd",
		// With one thread neither side starts a goroutine, so neither has to be closed.
		newReader: func(r io.Reader) (io.Reader, error) { return zstd.NewReader(r, zstd.WithDecoderConcurrency(1)) },
		NewWriter: func(w io.Writer, _ string) (io.WriteCloser, error) {
			return zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithZeroFrames(true))
		},
	},
	{
		names: []string{"xz"}, suffixes: []string{".xz"}, magic: "\xfd7zXZ\x00",
		newReader: func(r io.Reader) (io.Reader, error) { return xz.NewReader(&xzSource{r: r}) },
		NewWriter: func(w io.Writer, _ string) (io.WriteCloser, error) { return xz.NewWriter(w) },
	},
	{
		names: []string{"lz4", "lz4-framed"}, suffixes: []string{".lz4"}, magic: "\x04\x22\x4d\x18",
		newReader: func(r io.Reader) (io.Reader, error) { return lz4.NewReader(r), nil },
		NewWriter: func(w io.Writer, _ string) (io.WriteCloser, error) { return lz4.NewWriter(w), nil },
	},
	{
		names: []string{"lzop", "lzo"}, suffixes: []string{".lzo", ".lzop"}, magic: lzop.Magic,
		newReader: func(r io.Reader) (io.Reader, error) { return lzop.NewReader(r) },
		NewWriter: func(w io.Writer, _ string) (io.WriteCloser, error) { return lzop.NewWriter(w) },
	},
	{
		names: []string{"lzma"}, suffixes: []string{".lzma"},
		newReader: joining(func(r io.Reader) (io.Reader, error) { return lzma.NewReader(r) }),
		NewWriter: func(w io.Writer, _ string) (io.WriteCloser, error) { return lzma.NewWriter(w) },
	},
	{
		names: []string{"deflate"}, suffixes: []string{".deflate"},
		newReader: joining(func(r io.Reader) (io.Reader, error) { return zlib.NewReader(r) }),
		NewWriter: func(w io.Writer, _ string) (io.WriteCloser, error) { return zlib.NewWriter(w), nil },
	},
	{
		names: []string{"snappy-framed"}, suffixes: []string{".sz", ".snappy-framed"}, magic: snappyMagic,
		newReader: func(r io.Reader) (io.Reader, error) { return snappy.NewReader(r), nil },
		NewWriter: func(w io.Writer, _ string) (io.WriteCloser, error) {
			_, err := io.WriteString(w, snappyMagic) // or no text would give no file; it may repeat
			return snappy.NewBufferedWriter(w), err
		},
	},
	Plain, // last, since its suffix ends every name
}

// CodecNamed returns a codec by its name in any letter case, and nil for "" and "auto".
func CodecNamed(name string) (*Codec, error) {
	if name = strings.ToLower(name); name == "" || name == "auto" {
		return nil, nil
	}
	var names []string
	for _, c := range codecs {
		if slices.Contains(c.names, name) {
			return c, nil
		}
		names = append(names, c.String())
	}
	return nil, fmt.Errorf("unknown compression %q%s", name, prose.Hint(name, names))
}

// CodecOf returns the codec that the suffix of path names, or Plain.
func CodecOf(path string) *Codec {
	return codecs[slices.IndexFunc(codecs, func(c *Codec) bool { return c == Plain || c.TrimSuffix(path) != path })]
}

func (c *Codec) String() string { return c.names[0] }

// Suffix returns the usual end of a file's name, such as ".gz".
func (c *Codec) Suffix() string { return c.suffixes[0] }

// TrimSuffix returns name without any suffix of the codec.
func (c *Codec) TrimSuffix(name string) string {
	for _, suffix := range c.suffixes {
		if cut := len(name) - len(suffix); cut >= 0 && strings.EqualFold(name[cut:], suffix) {
			return name[:cut]
		}
	}
	return name
}
