package export

import (
	"cmp"
	"context"
	"database/sql"
	"errors"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// vectors passes results through an empty DuckDB, so that an export converts values
// exactly as sql_query does.
type vectors struct {
	db   *sql.DB
	conn *sql.Conn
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
	if err != nil {
		return nil, err
	}
	if v.conn, err = v.db.Conn(context.Background()); err != nil {
		return nil, errors.Join(err, v.db.Close())
	}
	// DuckDB would let many chunks wait for the writer, since it does not count their texts.
	if _, err := v.conn.ExecContext(context.Background(), "SET streaming_buffer_size = '1KB'"); err != nil {
		v.close()
		return nil, err
	}
	return v, nil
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
	v.query = q
	err := tablefunc.Stream(ctx, v.conn, "FROM exported()", func(result *tablefunc.Result) error {
		for batch, err := range result.Batches {
			if err == nil {
				err = use(batch)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	return cmp.Or(v.failure, err) // DuckDB's message would name a function that the user never called
}

func (v *vectors) close() {
	// The database holds nothing.
	_ = v.conn.Close()
	_ = v.db.Close()
}
