package target

import (
	"context"
	"fmt"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
)

// Values of write_mode.
const (
	insertMode   = "insert"
	updateMode   = "update"
	deleteMode   = "delete"
	truncateMode = "truncate"
)

// copy writes the rows of a query in a write_mode, and returns their count.
func (t *Target) copy(ctx context.Context, name side.Name, l layout, mode, rows string) (int64, error) {
	if rows == "" {
		return 0, nil
	}
	if d, ok := t.product.(*duckDB); ok {
		return d.write(ctx, name, l, mode, rows)
	}
	options := fmt.Sprintf("table_name %s, create_table 'never', write_mode '%s'", sqltext.String(name.Quoted()), mode)
	if mode == updateMode || mode == deleteMode {
		options += ", key [" + each.Join(l.Key, ", ", sqltext.String) + "]"
	}
	return t.Engine.Change(ctx, fmt.Sprintf("COPY (%s) TO %s (FORMAT sql, %s)", rows, sqltext.String(t.Address), options))
}

// empty deletes all rows, unless that would change another table.
func (t *Target) empty(ctx context.Context, name side.Name) error {
	if t.Kind == side.DuckDB {
		return t.run(ctx, "DELETE FROM "+t.SQL(name))
	}
	found, err := t.product.describe(ctx, name)
	if found == nil {
		return err
	}
	first := each.Where(found.Columns, func(f *rdbms.Field) bool { return !f.Generated })[0]
	_, err = t.copy(ctx, name, layout{}, truncateMode, "SELECT NULL::VARCHAR AS "+sqltext.Name(first.Name)+" WHERE false")
	return err
}
