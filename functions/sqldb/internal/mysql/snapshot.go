package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/each"
)

// snapshot holds off TRUNCATE and ALTER before the first row fixes the snapshot. Where a
// table's engine has no snapshots, as MyISAM has none, it holds off every writer instead.
func snapshot(ctx context.Context, s *rdbms.Session, queries []*rdbms.Query) error {
	if len(queries) < 2 { // a statement sees to its own locks
		return s.Begin(ctx)
	}
	unversioned, err := withoutSnapshots(ctx, s, each.Map(queries, func(q *rdbms.Query) []string { return q.Table }))
	if err != nil {
		return err
	}
	if unversioned == nil {
		if err := s.Begin(ctx); err != nil {
			return err
		}
		// One statement has all its locks before it reads anything, and gives way in a deadlock.
		_, err := s.Texts(ctx, each.Join(queries, " UNION ALL ", (*rdbms.Query).Touch))
		return err
	}
	// The locks end with the connection, which after this returns to no pool.
	locks := each.Join(queries, ", ", func(q *rdbms.Query) string { return s.Dialect().QuotePath(q.Table...) + " READ" })
	if _, err := s.Exec(ctx, "LOCK TABLES "+locks); err != nil {
		return fmt.Errorf("%s has no snapshots, so the tables must be locked: %w; grant LOCK TABLES, or export one table at a time",
			strings.Join(unversioned, "."), err)
	}
	return nil
}

// withoutSnapshots returns one of the tables, or one below a view, whose engine has no
// transactions. A view whose definition is hidden is taken to read all tables of its schema.
func withoutSnapshots(ctx context.Context, s *rdbms.Session, tables [][]string) ([]string, error) {
	for _, table := range tables {
		name := slices.Concat([]string{""}, table)[len(table)-1:]
		views, err := s.Texts(ctx, "SELECT view_definition FROM information_schema.views"+ofTable, name[0], name[1])
		if err != nil {
			return nil, err
		}
		if len(views) > 0 && views[0][0] != "" {
			if found, err := withoutSnapshots(ctx, s, s.TablesIn(views[0][0])); found != nil || err != nil {
				return found, err
			}
			continue
		}
		where, params := ofTable, []any{name[0], name[1]}
		if len(views) > 0 {
			where, params = inSchema, params[:1]
		}
		rows, err := s.Texts(ctx, "SELECT table_schema, table_name FROM information_schema.tables"+where+` AND table_type = 'BASE TABLE'
			AND engine IN (SELECT engine FROM information_schema.engines WHERE transactions = 'NO' AND engine <> 'PERFORMANCE_SCHEMA')`, params...)
		if err != nil {
			return nil, err
		} else if len(rows) > 0 {
			return rows[0], nil
		}
	}
	return nil, nil
}
