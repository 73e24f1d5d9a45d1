package export

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding/thrift"

	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/tablefunc"
)

var codecs = map[string]compress.Codec{
	"snappy": &parquet.Snappy, "uncompressed": &parquet.Uncompressed, "gzip": &parquet.Gzip,
	"zstd": &parquet.Zstd, "brotli": &parquet.Brotli, "lz4": &parquet.Lz4Raw,
}

// A row group is held in memory until it is complete.
const (
	groupRows  = 1 << 19
	groupBytes = 16 << 20
	// dictionaryBytes of distinct texts make a column's further pages plain.
	dictionaryBytes = 256 << 10
)

// A parquetFile takes batches, and cuts them into row groups.
type parquetFile struct {
	out     *bufio.Writer
	sink    struct{ io.Writer } // out, until the footer comes
	writer  *parquet.GenericWriter[any]
	columns []*column

	rows       int64
	groupStart struct{ rows, bytes int64 }
	// texts has the bounds of each finished row group's columns.
	texts [][]bounds
}

func newParquetFile(out io.Writer, l layout, codec compress.Codec, origin side.Origin) *parquetFile {
	f := &parquetFile{out: bufio.NewWriterSize(out, 256<<10), columns: l.columns}
	options := []parquet.WriterOption{
		l.schema, parquet.Compression(codec), parquet.CreatedBy("gadwall", "1", "parquet-go"), parquet.DictionaryMaxBytes(dictionaryBytes),
		parquet.DataPageVersion(1), parquet.DataPageStatistics(false), parquet.WriteBufferSize(-1),
	}
	if origin.Tells() {
		options = append(options, parquet.KeyValueMetadata(side.OriginKey, origin.String()))
	}
	for i, path := range l.schema.Columns() {
		if l.columns[i].statistics != byLibrary {
			options = append(options, parquet.SkipPageBounds(path...))
		}
	}
	f.sink.Writer = f.out
	f.writer = parquet.NewGenericWriter[any](&f.sink, options...)
	return f
}

func (f *parquetFile) add(batch *tablefunc.Batch) (err error) {
	var values *tablefunc.Values
	for i, c := range f.columns {
		if i == 0 || c.place != f.columns[i-1].place {
			if values, err = batch.Column(c.place).Cast(c.stored); err != nil {
				return fmt.Errorf("column %q: %w; %s", c.Name, err, cure(c.Name, tablefunc.Varchar))
			}
		}
		if err := c.write(f.writer.ColumnWriters()[i], values, batch.Len(), f.rows); err != nil {
			return err
		}
	}
	if f.rows += int64(batch.Len()); f.rows-f.groupStart.rows < groupRows && f.writer.Size()-f.groupStart.bytes < groupBytes {
		return nil
	}
	return f.endGroup()
}

func (f *parquetFile) endGroup() error {
	if f.rows == f.groupStart.rows {
		return nil
	}
	texts := make([]bounds, len(f.columns))
	for i, c := range f.columns {
		texts[i], c.bounds, c.unflushed = c.bounds, bounds{}, 0
	}
	err := f.writer.Flush()
	f.texts, f.groupStart.rows, f.groupStart.bytes = append(f.texts, texts), f.rows, f.writer.Size()
	return err
}

// magic begins and ends a Parquet file.
const magic = "PAR1"

// close ends the file with a footer of our own, and no page index. Readers skip pages by that,
// and the library's is untrue of columns without bounds, and of 16-byte values.
func (f *parquetFile) close() error {
	if err := f.endGroup(); err != nil {
		return err
	}
	if f.writer.Size() == 0 {
		_, _ = f.out.WriteString(magic) // Flush has the error
	}
	f.sink.Writer = io.Discard
	if err := f.writer.Close(); err != nil {
		return err
	}
	metadata := f.writer.File().Metadata()
	for group, texts := range f.texts {
		for i, text := range texts {
			chunk := &metadata.RowGroups[group].Columns[i]
			chunk.ColumnIndexOffset, chunk.ColumnIndexLength, chunk.OffsetIndexOffset, chunk.OffsetIndexLength = 0, 0, 0, 0
			if text.least != nil {
				chunk.MetaData.Statistics.MinValue, chunk.MetaData.Statistics.MaxValue = text.least, text.greatest
			}
		}
	}
	footer, err := thrift.Marshal(new(thrift.CompactProtocol), metadata)
	if err != nil {
		return err
	}
	_, _ = f.out.Write(append(binary.LittleEndian.AppendUint32(footer, uint32(len(footer))), magic...))
	return f.out.Flush()
}

// bounds are the least and greatest text of a row group. The library would keep those of
// every page until the file ends, however long they are.
type bounds struct {
	least, greatest []byte
	tooLong         bool
}

func (b *bounds) include(values []parquet.Value) {
	const longest = 1 << 10
	if b.tooLong {
		return
	}
	least, greatest := b.least, b.greatest
	for _, value := range values {
		if value.IsNull() {
			continue
		}
		switch text := value.ByteArray(); {
		case least == nil:
			least = append([]byte{}, text...)
			greatest = least
		case bytes.Compare(text, greatest) > 0:
			greatest = text
		case len(text) == 0:
			least = []byte{}
		case bytes.Compare(text, least) < 0:
			least = text
		}
	}
	if *b = (bounds{tooLong: max(len(least), len(greatest)) > longest}); !b.tooLong {
		b.least, b.greatest = bytes.Clone(least), bytes.Clone(greatest)
	}
}
