package coding

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

// An Encoding is a character encoding. The zero value is UTF-8.
type Encoding struct {
	name  string
	codec encoding.Encoding // nil for UTF-8; it neither reads nor writes a byte-order mark
	bom   bool              // a file that is written starts with one
}

const byteOrderMark = "\uFEFF"

var (
	utf16LE = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	utf16BE = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	utf32LE = utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	utf32BE = utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)

	// spellings holds the Unicode forms, and usual names that no registry has.
	spellings = map[string]Encoding{
		"": {}, "utf8": {}, "utf8bom": {bom: true}, "utf8sig": {bom: true},
		"utf16": {codec: utf16BE, bom: true}, "csutf16": {codec: utf16BE, bom: true}, "utf16le": {codec: utf16LE}, "utf16be": {codec: utf16BE},
		"utf32": {codec: utf32BE, bom: true}, "utf32le": {codec: utf32LE}, "utf32be": {codec: utf32BE},
		"latin1": {codec: charmap.ISO8859_1}, "macroman": {codec: charmap.Macintosh}, "cp874": {codec: charmap.Windows874},
		"cp932": {codec: japanese.ShiftJIS}, "cp949": {codec: korean.EUCKR}, "cp950": {codec: traditionalchinese.Big5},
	}
	punctuation = regexp.MustCompile(`[^a-z0-9]`)
)

// EncodingNamed returns an encoding by its IANA, WHATWG or golang.org/x/text name.
func EncodingNamed(name string) (Encoding, error) {
	plain := func(name string) string { return punctuation.ReplaceAllString(strings.ToLower(name), "") }
	if e, ok := spellings[plain(name)]; ok {
		e.name = name
		return e, nil
	}
	if plain(name) == "ascii" { // which WHATWG takes for Windows-1252
		name = "US-ASCII"
	}
	for _, codec := range slices.Concat(charmap.All, japanese.All, korean.All, simplifiedchinese.All, traditionalchinese.All) {
		if plain(fmt.Sprint(codec)) == plain(name) {
			return Encoding{name: name, codec: codec}, nil
		}
	}
	codec, _ := ianaindex.IANA.Encoding(name) // nil if unknown
	if codec == nil {
		codec, _ = htmlindex.Get(name)
	}
	if codec == nil || codec == encoding.Replacement {
		return Encoding{}, fmt.Errorf("unknown encoding %q; examples are UTF-8, UTF-16, GBK, GB18030, Big5, Shift_JIS and windows-1252", name)
	}
	return Encoding{name: name, codec: codec}, nil
}

func (e Encoding) String() string { return cmp.Or(e.name, "UTF-8") }

// IsForExcel reports whether it is UTF-8 with a byte-order mark, which little else wants.
func (e Encoding) IsForExcel() bool { return e.bom && e.codec == nil }

// decode returns r as UTF-8. A byte-order mark overrides the encoding, and is removed.
func (e Encoding) decode(r io.Reader) (io.Reader, error) {
	head, r, err := peek(r, 4)
	if err != nil {
		return nil, err
	}
	codec := e.codec
	for _, candidate := range []encoding.Encoding{encoding.Nop, utf32LE, utf32BE, utf16LE, utf16BE, simplifiedchinese.GB18030} {
		if mark := spell(candidate, byteOrderMark); bytes.HasPrefix(head, mark) {
			codec = candidate
			_, _ = io.CopyN(io.Discard, r, int64(len(mark))) // from head
			break
		}
	}
	if codec == nil || codec == encoding.Nop {
		return r, nil
	}
	return transform.NewReader(r, &strictDecoder{Transformer: codec.NewDecoder(), codec: codec, genuine: spell(codec, replacement)}), nil
}

// Decode converts one value, such as a database's field. Bad input gives invalid UTF-8.
func (e Encoding) Decode(value []byte) []byte {
	if e.codec == nil {
		return value
	}
	text, _ := e.codec.NewDecoder().Bytes(value) // it marks bad input, and does not fail
	return bytes.ReplaceAll(text, []byte(replacement), []byte{0xFF})
}

// spell returns text in an encoding, or nil if that has no way to write it.
func spell(codec encoding.Encoding, text string) []byte {
	encoded, _ := codec.NewEncoder().Bytes([]byte(text))
	return encoded
}

const replacement = "\uFFFD"

// A strictDecoder turns each U+FFFD that stands for bad input into invalid UTF-8. The
// library's decoders report bad input in no other way.
type strictDecoder struct {
	transform.Transformer
	codec encoding.Encoding
	// genuine is U+FFFD in the encodings that have it, all of which are stateless.
	genuine []byte
}

func (d *strictDecoder) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	nDst, nSrc, err = d.Transformer.Transform(dst, src, atEOF)
	for out := dst[:nDst]; ; {
		i := bytes.Index(out, []byte(replacement))
		if i < 0 {
			return nDst, nSrc, err
		}
		end, bad := i+len(replacement), true
		if d.genuine != nil {
			// Decoding again into exactly as much room shows which bytes became U+FFFD.
			again := d.codec.NewDecoder()
			_, before, _ := again.Transform(out[:i], src, atEOF)
			_, size, _ := again.Transform(out[i:end], src[before:], atEOF)
			bad, src = !bytes.HasPrefix(src[before:], d.genuine), src[before+size:]
		}
		if bad {
			copy(out[i:], "\xff\xff\xff")
		}
		out = out[end:]
	}
}

// An UnencodableError is a character that an encoding lacks, or that would read back as another.
type UnencodableError struct {
	Encoding Encoding
	Char     rune
}

func (e *UnencodableError) Error() string {
	if e.Encoding.codec == simplifiedchinese.GB18030 { // which has every character
		return fmt.Sprintf("the private-use character %U cannot be written as %v", e.Char, e.Encoding)
	}
	return fmt.Sprintf("the encoding %v has no %#U", e.Encoding, e.Char)
}

// Start returns what a file starts with: a byte-order mark, or nothing.
func (e Encoding) Start() []byte {
	if !e.bom {
		return nil
	}
	return spell(cmp.Or(e.codec, encoding.Nop), byteOrderMark)
}

// Encode converts whole characters of UTF-8. It returns text itself, or else uses the memory of buffer.
func (e Encoding) Encode(buffer, text []byte) ([]byte, error) {
	if e.codec == nil {
		return text, nil
	}
	encoded, n, err := transform.Append(e.codec.NewEncoder(), buffer[:0], text)
	if err != nil {
		return nil, &UnencodableError{e, bytes.Runes(text[n:min(n+4, len(text))])[0]}
	}
	return encoded, e.checkDoubtful(text)
}

// doubtful has the first byte of the characters that the library encodes wrongly, not
// with an error: some of the private-use area, and the escape that shifts ISO 2022.
var doubtful = map[encoding.Encoding]byte{simplifiedchinese.GB18030: 0xEE, japanese.ISO2022JP: 0x1B}

func (e Encoding) checkDoubtful(text []byte) error {
	first, found := doubtful[e.codec]
	for at := 0; found; at++ {
		skip := bytes.IndexByte(text[at:], first)
		if skip < 0 {
			break
		}
		at += skip
		char, _ := utf8.DecodeRune(text[at:])
		if back, _ := e.codec.NewDecoder().Bytes(spell(e.codec, string(char))); string(back) != string(char) {
			return &UnencodableError{e, char}
		}
	}
	return nil
}
