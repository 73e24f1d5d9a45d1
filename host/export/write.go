package export

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/files"
	"github.com/gadwall-db/gadwall/tablefunc"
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
	defer source.db.Close()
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
	file := newParquetFile(out, schema, columns, e.codec)
	err = source.read(ctx, r.query, func(batch *tablefunc.Batch) error {
		err := file.add(batch)
		e.report(r, file.rows)
		return err
	})
	if err != nil {
		return 0, err
	}
	return file.rows, file.close()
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

// vectors passes results through an empty DuckDB, so that an export converts values
// exactly as sql_query does.
type vectors struct {
	db *sql.DB
	// query is the one that is being read, and failure is the source's own error.
	query   *rdbms.Query
	failure error
}

func openVectors(start starter) (v *vectors, err error) {
	v = new(vectors)
	v.db, err = tablefunc.Open(tablefunc.Config{
		Settings: map[string]string{"threads": "2"},
		Functions: []tablefunc.Function{&tablefunc.Table{
			Spec: tablefunc.Spec{Name: "exported"},
			Bind: func(context.Context, *tablefunc.Args) (*tablefunc.Plan, error) { return v.plan(start), nil },
		}},
	})
	return v, err
}

func (v *vectors) plan(start starter) *tablefunc.Plan {
	return &tablefunc.Plan{Columns: v.query.Declared(), Init: func(ctx context.Context, req tablefunc.Request) (*tablefunc.Scan, error) {
		var reader *rdbms.Reader
		if reader, v.failure = start(ctx, v.query, req.Columns); v.failure != nil {
			return nil, v.failure
		}
		return tablefunc.Serial(tablefunc.FillFunc(func(ctx context.Context, out *tablefunc.Chunk) (int, error) {
			rows, err := reader.Fill(ctx, out)
			if err != nil && ctx.Err() == nil {
				v.failure = err
			}
			return rows, err
		})), nil
	}}
}

func (v *vectors) read(ctx context.Context, q *rdbms.Query, use func(*tablefunc.Batch) error) error {
	conn, err := v.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	// DuckDB would let many chunks wait for the writer, since it does not count their texts.
	if _, err := conn.ExecContext(ctx, "SET streaming_buffer_size = '1KB'"); err != nil {
		return err
	}
	v.query = q
	err = tablefunc.Stream(ctx, conn, "FROM exported()", func(result *tablefunc.Result) error { return each.Drain(result.Batches, use) })
	return cmp.Or(v.failure, err) // DuckDB's message would name a function that the user never called
}
