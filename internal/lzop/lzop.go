// Package lzop reads and writes the files of the lzop command: a header, then blocks
// of LZO1X data with their sizes and checksums.
package lzop

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/adler32"
	"hash/crc32"
	"io"
	"slices"
	"time"

	"github.com/anchore/go-lzo"
)

// Magic starts every lzop file.
const Magic = "\x89LZO\x00\r\n\x1a\n"

const (
	blockSize    = 256 << 10
	maxBlockSize = 64 << 20
	// Headers have had their present form since version 0.94.
	oldestVersion = 0x0940
)

// Flags of a header.
const (
	adlerOfPlain  = 1 << 0
	adlerOfPacked = 1 << 1
	hasExtraField = 1 << 6
	crcOfPlain    = 1 << 8
	crcOfPacked   = 1 << 9
	hasFilter     = 1 << 11
	crcOfHeader   = 1 << 12
	madeOnUnix    = 3 << 24
)

// A header is followed by NameLength bytes and a checksum.
type header struct {
	Version, LibraryVersion, VersionNeeded uint16
	Method, Level                          uint8
	Flags, Mode, TimeLow, TimeHigh         uint32
	NameLength                             uint8
}

// A Writer compresses into an lzop file.
type Writer struct {
	w      io.Writer
	packed []byte
}

// NewWriter writes the header to w.
func NewWriter(w io.Writer) (*Writer, error) {
	head, _ := binary.Append([]byte(Magic), binary.BigEndian, header{ // its size is fixed
		Version: 0x1040, LibraryVersion: 0x20a0, VersionNeeded: oldestVersion, Method: 1, Level: 5,
		Flags: madeOnUnix | adlerOfPlain, Mode: 0o100644, TimeLow: uint32(time.Now().Unix()),
	})
	_, err := w.Write(binary.BigEndian.AppendUint32(head, adler32.Checksum(head[len(Magic):])))
	return &Writer{w: w}, err
}

// Write makes blocks of its own of p, which should therefore not be short.
func (w *Writer) Write(p []byte) (written int, err error) {
	for plain := range slices.Chunk(p, blockSize) {
		w.packed = compress(w.packed, plain)
		data := w.packed
		if len(data) >= len(plain) {
			data = plain // equal sizes mean that it is stored
		}
		if err = binary.Write(w.w, binary.BigEndian, []uint32{uint32(len(plain)), uint32(len(data)), adler32.Checksum(plain)}); err == nil {
			_, err = w.w.Write(data)
		}
		if err != nil {
			break
		}
		written += len(plain)
	}
	return written, err
}

// Close writes the end mark.
func (w *Writer) Close() error { return binary.Write(w.w, binary.BigEndian, uint32(0)) }

var errChecksum = errors.New("lzop: wrong checksum")

// A Reader decompresses lzop files, one after another.
type Reader struct {
	r                     *bufio.Reader
	flags                 uint32
	plain, packed, unread []byte
	err                   error
}

// NewReader reads the first header from r.
func NewReader(r io.Reader) (*Reader, error) {
	z := &Reader{r: bufio.NewReader(r)}
	z.readHeader()
	return z, z.err
}

func (z *Reader) Read(p []byte) (int, error) {
	for len(z.unread) == 0 {
		if z.err != nil {
			return 0, z.err
		}
		z.readBlock()
	}
	n := copy(p, z.unread)
	z.unread = z.unread[n:]
	return n, nil
}

// fail keeps the first error. Reads after it give zeros.
func (z *Reader) fail(err error) { z.err = cmp.Or(z.err, err) }

func (z *Reader) fill(p []byte) []byte {
	if z.err == nil {
		if _, z.err = io.ReadFull(z.r, p); errors.Is(z.err, io.EOF) {
			z.err = io.ErrUnexpectedEOF
		}
	}
	return p
}

func (z *Reader) uint32() uint32 { return binary.BigEndian.Uint32(z.fill(make([]byte, 4))) }

func (z *Reader) readHeader() {
	if string(z.fill(make([]byte, len(Magic)))) != Magic {
		z.fail(errors.New("lzop: invalid header"))
	}
	var h header
	raw := z.fill(make([]byte, binary.Size(h)))
	_, _ = binary.Decode(raw, binary.BigEndian, &h) // raw has its size
	if h.Version < oldestVersion || h.Method < 1 || h.Method > 3 || h.Flags&(hasFilter|hasExtraField) != 0 {
		z.fail(errors.New("lzop: its version, method or filter is not supported"))
	}
	raw = append(raw, z.fill(make([]byte, h.NameLength))...)
	checksum := adler32.Checksum
	if z.flags = h.Flags; z.flags&crcOfHeader != 0 {
		checksum = crc32.ChecksumIEEE
	}
	if z.uint32() != checksum(raw) {
		z.fail(errChecksum)
	}
}

func (z *Reader) readBlock() {
	size := int(z.uint32())
	if size == 0 {
		if _, err := z.r.Peek(1); err != nil {
			z.fail(err)
		}
		z.readHeader()
		return
	}
	packedSize := int(z.uint32())
	if size > maxBlockSize || packedSize > size {
		z.fail(errors.New("lzop: invalid block size"))
		return
	}
	var adler, crc uint32
	if z.flags&adlerOfPlain != 0 {
		adler = z.uint32()
	}
	if z.flags&crcOfPlain != 0 {
		crc = z.uint32()
	}
	for _, flag := range [...]uint32{adlerOfPacked, crcOfPacked} {
		if z.flags&flag != 0 && packedSize < size {
			z.uint32() // the sum of the plain bytes tells as much
		}
	}
	z.packed = z.fill(slices.Grow(z.packed[:0], packedSize)[:packedSize])
	plain := z.packed
	if z.err == nil && packedSize < size {
		z.plain = slices.Grow(z.plain[:0], size)[:size]
		plain = z.plain
		if n, err := lzo.Decompress(z.packed, plain); err != nil {
			z.fail(err)
		} else if n != size {
			z.fail(fmt.Errorf("lzop: a block of %d bytes gave %d", size, n))
		}
	}
	if z.flags&adlerOfPlain != 0 && adler != adler32.Checksum(plain) || z.flags&crcOfPlain != 0 && crc != crc32.ChecksumIEEE(plain) {
		z.fail(errChecksum)
	}
	if z.err == nil {
		z.unread = plain
	}
}
