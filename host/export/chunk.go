package export

import (
	"errors"
	"hash/crc32"
	"math"
	"math/bits"
	"slices"

	reference "github.com/golang/snappy"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/compress/brotli"
	"github.com/parquet-go/parquet-go/compress/gzip"
	"github.com/parquet-go/parquet-go/compress/lz4"
	"github.com/parquet-go/parquet-go/compress/snappy"
	"github.com/parquet-go/parquet-go/compress/uncompressed"
	"github.com/parquet-go/parquet-go/compress/zstd"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

var codecs = map[string]compress.Codec{
	"snappy": new(quickSnappy), "uncompressed": new(uncompressed.Codec), "gzip": &gzip.Codec{Level: gzip.DefaultCompression},
	"zstd": new(zstd.Codec), "brotli": new(brotli.Codec), "lz4": &lz4.Codec{Level: lz4.DefaultLevel},
}

// quickSnappy takes half the time of parquet-go's own, for files that are a twentieth larger.
type quickSnappy struct{ snappy.Codec }

func (*quickSnappy) Encode(dst, src []byte) ([]byte, error) { return reference.Encode(dst, src), nil }

// dictionaryBytes of distinct texts make a chunk's further pages plain.
const dictionaryBytes = 256 << 10

// A chunk is one leaf of a row group, encoded and compressed.
type chunk struct {
	metadata format.ColumnMetaData
	pieces   [][]byte
	bounds   []byte

	dictionary []byte // in the plain encoding
	numbers    map[string]int32
	plain      bool // the dictionary has been given up
}

// A packer encodes pages. Its buffers serve one after another.
type packer struct {
	codec               compress.Codec
	body, runs, smaller []byte
	numbers             []int32
}

// pack adds a page of c to its chunk.
func (p *packer) pack(k *chunk, c *column, page page) (err error) {
	p.body = p.body[:0]
	if err := errors.Join(p.addLevels(page.repeated, c.deepest.repeated), p.addLevels(page.defined, c.deepest.defined)); err != nil {
		return err
	}
	if c.bounds != nil && len(page.values) > 0 {
		k.bounds = c.bounds(append(k.bounds, c.bounds(page.values)...))
	}
	encoding := format.Plain
	k.plain = k.plain || len(k.dictionary) >= dictionaryBytes || len(page.values) > 2*pageBytes
	switch {
	case c.repetitive && !k.plain:
		encoding, err = format.RLEDictionary, p.addNumbers(k, page.values)
	case c.physical == format.Boolean:
		p.addBits(page.values)
	default:
		p.body = append(p.body, page.values...)
	}
	if err != nil {
		return err
	}
	k.metadata.NumValues += int64(len(page.defined))
	k.metadata.Statistics.NullCount += int64(page.nulls)
	if !slices.Contains(k.metadata.Encoding, encoding) {
		k.metadata.Encoding = append(k.metadata.Encoding, encoding)
	}
	piece, err := p.seal(k, p.body, format.PageHeader{Type: format.DataPage, DataPageHeader: thrift.New(format.DataPageHeader{
		NumValues: int32(len(page.defined)), Encoding: encoding, DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
		Statistics: format.Statistics{NullCount: int64(page.nulls)},
	})})
	k.pieces = append(k.pieces, piece)
	return err
}

func (p *packer) addLevels(levels []byte, deepest byte) (err error) {
	if deepest > 0 {
		p.runs, err = (&rle.Encoding{BitWidth: bits.Len8(deepest)}).EncodeLevels(p.runs, levels)
		p.body = append(le.AppendUint32(p.body, uint32(len(p.runs))), p.runs...)
	}
	return err
}

func (p *packer) addBits(values []byte) {
	for eight := range slices.Chunk(values, 8) {
		var packed byte
		for i, bit := range eight {
			packed |= bit << i
		}
		p.body = append(p.body, packed)
	}
}

// addNumbers writes the texts as their places in the chunk's dictionary.
func (p *packer) addNumbers(k *chunk, values []byte) (err error) {
	if p.numbers = p.numbers[:0]; k.numbers == nil {
		k.numbers = map[string]int32{}
	}
	for len(values) > 0 {
		var text []byte
		text, values = cutPlain(values, 0)
		number, known := k.numbers[string(text)]
		if !known {
			number = int32(len(k.numbers))
			k.numbers[string(text)], k.dictionary = number, appendPlain(k.dictionary, text)
		}
		p.numbers = append(p.numbers, number)
	}
	p.runs, err = new(rle.DictionaryEncoding).EncodeInt32(p.runs, p.numbers)
	p.body = append(p.body, p.runs...)
	return err
}

// seal returns a page as the file has it.
func (p *packer) seal(k *chunk, body []byte, header format.PageHeader) (_ []byte, err error) {
	if len(body) > math.MaxInt32*3/4 { // a codec may make it longer
		return nil, errors.New("a value has more than 1.5 GiB, which a page of Parquet cannot hold")
	}
	if p.smaller, err = p.codec.Encode(p.smaller[:cap(p.smaller)], body); err != nil {
		return nil, err
	}
	header.UncompressedPageSize, header.CompressedPageSize, header.CRC = int32(len(body)), int32(len(p.smaller)), int32(crc32.ChecksumIEEE(p.smaller))
	start, err := thrift.Marshal(new(thrift.CompactProtocol), &header)
	k.metadata.TotalUncompressedSize += int64(len(start) + len(body))
	k.metadata.TotalCompressedSize += int64(len(start) + len(p.smaller))
	return append(start, p.smaller...), err
}

// finish completes a chunk of c that will begin at offset.
func (p *packer) finish(k *chunk, c *column, offset int64) error {
	m := &k.metadata
	m.Type, m.PathInSchema, m.Codec, m.DataPageOffset = c.physical, c.names, p.codec.CompressionCodec(), offset
	if m.Encoding = append(m.Encoding, format.RLE); k.bounds != nil {
		least, rest := cutPlain(k.bounds, c.width())
		if greatest, _ := cutPlain(rest, c.width()); max(len(least), len(greatest)) <= longestBound {
			m.Statistics.MinValue, m.Statistics.MaxValue = least, greatest
		}
	}
	if k.numbers == nil {
		return nil
	}
	if !slices.Contains(m.Encoding, format.Plain) {
		m.Encoding = append(m.Encoding, format.Plain)
	}
	piece, err := p.seal(k, k.dictionary, format.PageHeader{Type: format.DictionaryPage,
		DictionaryPageHeader: thrift.New(format.DictionaryPageHeader{NumValues: int32(len(k.numbers)), Encoding: format.Plain})})
	k.pieces, m.DictionaryPageOffset, m.DataPageOffset = slices.Insert(k.pieces, 0, piece), offset, offset+int64(len(piece))
	return err
}
