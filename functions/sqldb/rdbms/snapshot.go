package rdbms

import (
	"context"

	"github.com/gadwall-db/gadwall/internal/outline"
)

// Snapshot makes the queries, which the session reads next, see one state of the database,
// and those of whole tables every row. Call release before the session is closed.
func (s *Session) Snapshot(ctx context.Context, queries ...*Query) (release func(), err error) {
	if s.dialect.snapshot != nil {
		return s.dialect.snapshot(ctx, s, queries)
	}
	if err := s.conn.snapshot(ctx); err != nil {
		return nil, err
	}
	// TRUNCATE and ALTER may get past a snapshot, but wait for those who have touched the table.
	for _, q := range queries {
		if q.Table != nil {
			if _, err := s.conn.texts(ctx, s.touch(q.Table)); err != nil {
				return nil, err
			}
		}
	}
	return func() {}, nil
}

func (s *Session) touch(table []string) string {
	return "SELECT 1 FROM " + s.dialect.quoteName(table) + " WHERE 1 = 0"
}

// tablesIn returns the tables that a statement names, as far as that can be told.
func (s *Session) tablesIn(sql string) (tables [][]string) {
	if statement, err := outline.Parse(sql, s.dialect.flavor); err == nil {
		for _, name := range statement.Tables() {
			tables = append(tables, name.Texts())
		}
	}
	return tables
}
