package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
)

// snapshot holds off TRUNCATE and ALTER before the first row fixes the snapshot. Where a
// table's engine has no snapshots, as MyISAM has none, it holds off every writer instead.
func snapshot(ctx context.Context, s *rdbms.Session, queries []*rdbms.Query) (release func(), err error) {
	if len(queries) < 2 { // a statement sees to its own locks
		return func() {}, s.Begin(ctx)
	}
	var touches, locks []string
	var unversioned []string
	for _, q := range queries {
		touches, locks = append(touches, q.Touch()), append(locks, s.Dialect().QuotePath(q.Table...)+" READ")
		if unversioned == nil {
			if unversioned, err = withoutSnapshots(ctx, s, q.Table); err != nil {
				return nil, err
			}
		}
	}
	if unversioned == nil {
		if err := s.Begin(ctx); err != nil {
			return nil, err
		}
		// One statement has all its locks before it reads anything, and gives way in a deadlock.
		_, err := s.Texts(ctx, strings.Join(touches, " UNION ALL "))
		return func() {}, err
	}
	if _, err := s.Exec(ctx, "LOCK TABLES "+strings.Join(locks, ", ")); err != nil {
		return nil, fmt.Errorf("%s has no snapshots, so the tables must be locked: %w; grant LOCK TABLES, or export one table at a time",
			strings.Join(unversioned, "."), err)
	}
	return func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), rdbms.CancelTimeout)
		defer cancel()
		_, _ = s.Exec(ctx, "UNLOCK TABLES") // a connection that is broken has lost its locks
	}, nil
}

// withoutSnapshots returns the table, or one below it if it is a view, whose engine has no
// transactions. A view whose definition is hidden is taken to read all tables of its schema.
func withoutSnapshots(ctx context.Context, s *rdbms.Session, table []string) ([]string, error) {
	name := slices.Concat([]string{""}, table)[len(table)-1:]
	const inSchema = " WHERE table_schema = COALESCE(NULLIF(?, ''), DATABASE())"
	views, err := s.Texts(ctx, "SELECT view_definition FROM information_schema.views"+inSchema+" AND table_name = ?", name[0], name[1])
	if err != nil {
		return nil, err
	}
	if len(views) > 0 && views[0][0] != "" {
		for _, below := range s.TablesIn(views[0][0]) {
			if found, err := withoutSnapshots(ctx, s, below); found != nil || err != nil {
				return found, err
			}
		}
		return nil, nil
	}
	query, params := "SELECT table_schema, table_name FROM information_schema.tables"+inSchema+` AND table_type = 'BASE TABLE'
		AND engine IN (SELECT engine FROM information_schema.engines WHERE transactions = 'NO' AND engine <> 'PERFORMANCE_SCHEMA')`, []any{name[0]}
	if len(views) == 0 {
		query, params = query+" AND table_name = ?", append(params, name[1])
	}
	rows, err := s.Texts(ctx, query, params...)
	if len(rows) == 0 {
		return nil, err
	}
	return rows[0], err
}
