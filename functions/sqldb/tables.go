package sqldb

import (
	"context"
	"errors"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/tablefunc"
)

var tableColumns = []tablefunc.Column{
	{Name: "table_schema", Type: tablefunc.Varchar},
	{Name: "table_name", Type: tablefunc.Varchar},
	{Name: "table_type", Type: tablefunc.Varchar},
	{Name: "estimated_rows", Type: tablefunc.BigInt},
}

func bindTables(ctx context.Context, args *tablefunc.Args) (*tablefunc.Plan, error) {
	db, err := databaseOf(ctx, args)
	if err != nil {
		return nil, err
	}
	return &tablefunc.Plan{Columns: tableColumns, Init: func(ctx context.Context, req tablefunc.Request) (*tablefunc.Scan, error) {
		session, err := db.open(ctx)
		if err != nil {
			return nil, err
		}
		tables, err := session.Tables(ctx)
		return tablefunc.Serial(&tableScanner{tables, req.Columns}), errors.Join(err, session.Close())
	}}, nil
}

type tableScanner struct {
	rest    []rdbms.Table
	columns []int
}

func (s *tableScanner) Fill(_ context.Context, out *tablefunc.Chunk) (rows int, err error) {
	for ; rows < min(len(s.rest), tablefunc.ChunkRows); rows++ {
		t, kind := s.rest[rows], "table"
		if t.View {
			kind = "view"
		}
		texts := []string{t.Schema, t.Name, kind}
		for i, column := range s.columns {
			if column < len(texts) {
				err = errors.Join(err, out.Vector(i).SetString(rows, texts[column]))
			} else if t.Rows > 0 {
				err = errors.Join(err, out.Vector(i).SetInt(rows, t.Rows))
			}
		}
	}
	s.rest = s.rest[rows:]
	return rows, err
}
