package export

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"github.com/gadwall-db/gadwall/internal/files"
	"github.com/gadwall-db/gadwall/internal/rdbms"
	"github.com/gadwall-db/gadwall/tablefunc"
)

type codec = compress.Codec

var codecs = map[string]codec{
	"snappy": &parquet.Snappy, "uncompressed": &parquet.Uncompressed, "gzip": &parquet.Gzip,
	"zstd": &parquet.Zstd, "brotli": &parquet.Brotli, "lz4": &parquet.Lz4Raw,
}

// A row group is held in memory until it is complete.
const (
	groupRows  = 1 << 19
	groupBytes = 48 << 20
	// dictionaryBytes of distinct texts make a column's further pages plain.
	dictionaryBytes = 256 << 10
)

// A starter starts to read a query.
type starter func(ctx context.Context, q *rdbms.Query, fields []int) (*rdbms.Reader, error)

// writeAll names the files only when all are complete, so that a failure leaves no mix
// of this snapshot and an earlier one.
func (e *exporter) writeAll(ctx context.Context, results []result, start starter) ([]File, error) {
	if err := os.MkdirAll(e.dir, 0o777); err != nil {
		return nil, err
	}
	written, pending := make([]File, len(results)), make([]*files.Output, len(results))
	source, err := openVectors(start)
	if err != nil {
		return nil, err
	}
	defer source.close()
	for i, r := range results {
		if pending[i], err = files.Create(r.path); err != nil {
			return nil, err
		}
		defer pending[i].Discard() //nolint:errcheck // the error that led here matters more
		written[i] = File{Path: r.path, Import: e.target.importStatement(r)}
		if written[i].Rows, err = e.write(ctx, pending[i], r, source); err != nil {
			return nil, fmt.Errorf("%s: %w", r, withCure(err))
		}
		if err := pending[i].Close(); err != nil {
			return nil, err
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	for _, file := range pending {
		if err := file.Commit(); err != nil {
			return nil, err
		}
	}
	return written, nil
}

func withCure(err error) error {
	if bad, ok := errors.AsType[*rdbms.ValueError](err); ok {
		return fmt.Errorf("%w; %s", bad, cure(bad.Column.Name, bad.Refuge()))
	}
	return err
}

func cure(column string, t tablefunc.Type) string {
	return fmt.Sprintf("give the column another type, as with --type %q", fmt.Sprint(column, "=", t))
}

func (e *exporter) write(ctx context.Context, out io.Writer, r result, source *vectors) (rows int64, err error) {
	schema, columns, err := layOut(r.query)
	if err != nil {
		return 0, err
	}
	options := []parquet.WriterOption{
		schema, parquet.Compression(e.codec), parquet.CreatedBy("gadwall", "1", "parquet-go"), parquet.DictionaryMaxBytes(dictionaryBytes),
		parquet.DataPageVersion(1), parquet.DataPageStatistics(false), parquet.WriteBufferSize(256 << 10),
	}
	for i, path := range schema.Columns() {
		if columns[i].unbounded {
			options = append(options, parquet.SkipPageBounds(path...))
		}
	}
	w := parquet.NewWriter(out, options...)
	var groupStart struct{ rows, bytes int64 }
	err = source.read(ctx, r.query, func(batch *tablefunc.Batch) error {
		for i, c := range columns {
			values, err := c.values(batch.Column(i), batch.Len(), rows)
			if err != nil {
				return err
			}
			if _, err := w.ColumnWriters()[i].WriteRowValues(values); err != nil {
				return err
			}
		}
		rows += int64(batch.Len())
		e.report(r, rows)
		if rows-groupStart.rows < groupRows && w.Size()-groupStart.bytes < groupBytes {
			return nil
		}
		err := w.Flush()
		groupStart.rows, groupStart.bytes = rows, w.Size()
		return err
	})
	if err != nil {
		return 0, err
	}
	return rows, w.Close()
}

func (e *exporter) report(r result, rows int64) {
	if e.progress == nil {
		return
	}
	p := tablefunc.Progress{Rows: rows}
	if r.query.Rows > 0 {
		p.Done = min(float64(rows)/float64(r.query.Rows), 1)
	}
	e.progress(r.String(), p)
}
