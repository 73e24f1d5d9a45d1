package target

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
)

type duckDB struct {
	*Target
	holding
}

// lock does not rely on DuckDB's own, since the file may be detached for a while so that others can read it.
func (d *duckDB) lock(ctx context.Context) error { return d.lockFile(ctx, d.Path()) }

func (d *duckDB) close() error {
	d.release()
	return nil
}

// of is a condition on DuckDB's lists of things that belong to a table.
func (d *duckDB) of(name side.Name) string {
	return fmt.Sprintf(" WHERE database_name = %s AND lower(schema_name) = lower(%s) AND lower(table_name) = lower(%s)",
		sqltext.String(d.Catalog), sqltext.String(d.SchemaOf(name)), sqltext.String(name.Table))
}

// describe does not ask duckdb_columns, which lists those of all tables each time. So it cannot tell which are generated.
func (d *duckDB) describe(ctx context.Context, name side.Name) (*rdbms.Target, error) {
	rows, err := d.Engine.Texts(ctx, "SELECT name, type, pk FROM pragma_table_info("+sqltext.String(d.SQL(name))+")")
	if failure, ok := errors.AsType[*duckdb.Error](err); ok && failure.Type == duckdb.ErrorTypeCatalog {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	found := new(rdbms.Target)
	for _, row := range rows {
		if found.Columns = append(found.Columns, &rdbms.Field{Name: row[0], Declared: row[1]}); row[2] == "true" {
			found.Primary = append(found.Primary, row[0])
		}
	}
	return found, nil
}

// isView is not a part of describe, since it lists all views.
func (d *duckDB) isView(ctx context.Context, name side.Name) (bool, error) {
	n, err := d.Engine.Count(ctx, "FROM (SELECT database_name, schema_name, view_name AS table_name FROM duckdb_views())"+d.of(name))
	return n > 0, err
}

// generated returns the columns that a table computes.
func (d *duckDB) generated(ctx context.Context, name side.Name) ([]string, error) {
	rows, err := d.Engine.Texts(ctx, "SELECT column_name FROM duckdb_columns()"+d.of(name)+" AND is_generated")
	return slices.Concat(rows...), err
}

func (d *duckDB) declare(c column) string { return c.Stored.String() }

func (d *duckDB) create(_ context.Context, name side.Name, l layout, hidden bool) (statements []string, _ error) {
	if name.Schema != "" {
		statements = append(statements, "CREATE SCHEMA IF NOT EXISTS "+d.Dialect.QuotePath(d.Catalog, name.Schema))
	}
	if hidden {
		l.Key = nil // an index is built quicker from all rows at once
	}
	return append(statements, d.createTable(name, l, l.Key)), nil
}

func (d *duckDB) publish(hidden, name side.Name, l layout) []string {
	return append([]string{d.rename(hidden, name)}, d.addKey(name, l.Key)...)
}

// inPlace is false where DuckDB refuses: for a column of the key, and in a table with other indexes or checks.
func (d *duckDB) inPlace(ctx context.Context, name side.Name, a alteration) (bool, error) {
	if !a.rebuilds() || a.touchesKey() {
		return !a.rebuilds(), nil
	}
	n, err := d.Engine.Count(ctx, "SELECT 1 FROM duckdb_indexes()"+d.of(name)+
		" UNION ALL SELECT 1 FROM duckdb_constraints()"+d.of(name)+" AND constraint_type NOT IN ('PRIMARY KEY', 'NOT NULL')")
	return n == 0, err
}

func (d *duckDB) alter(ctx context.Context, name side.Name, a alteration) (before, after []string, err error) {
	if !a.emptied {
		return append(d.addColumns(name, a.added), each.Map(a.retyped, func(c column) string {
			return fmt.Sprintf("ALTER TABLE %s ALTER %s TYPE %s", d.SQL(name), ownName(c), c.Stored)
		})...), nil, nil
	}
	rows, err := d.Engine.Texts(ctx, fmt.Sprintf(`SELECT 'definition', sql, '' FROM duckdb_tables() %s
		UNION ALL SELECT 'index', sql, index_name FROM duckdb_indexes() %[1]s
		UNION ALL SELECT 'table', comment, '' FROM duckdb_tables() %[1]s AND comment IS NOT NULL
		UNION ALL SELECT 'column', comment, column_name FROM duckdb_columns() %[1]s AND comment IS NOT NULL`, d.of(name)))
	for _, row := range rows {
		switch kind, text := row[0], row[1]; kind {
		case "definition":
			before = d.remake(name, text, a)
		case "index": // its text does not say which database has the table
			code := d.Dialect.Syntax.Code(text)
			on := code.Index("on")
			_, rest := code.From(on + 1).Name()
			after = append(after, text[:code[on].End()]+" "+d.SQL(name)+" "+text[rest[0].At:])
		case "table":
			after = append(after, "COMMENT ON TABLE "+d.SQL(name)+" IS "+sqltext.String(text))
		default:
			after = append(after, "COMMENT ON COLUMN "+d.SQL(name)+"."+sqltext.Name(row[2])+" IS "+sqltext.String(text))
		}
	}
	return before, after, err
}

// write is copy for a DuckDB file.
func (d *duckDB) write(ctx context.Context, name side.Name, l layout, mode, rows string) (int64, error) {
	matches := each.Join(l.key(), " AND ", func(c column) string { return fmt.Sprintf("own.%s = changed.%[1]s", ownName(c)) })
	switch mode {
	case deleteMode:
		return d.Engine.Change(ctx, fmt.Sprintf("DELETE FROM %s own USING (%s) changed WHERE %s", d.SQL(name), rows, matches))
	case updateMode:
		changed, err := d.differing(ctx, l, fmt.Sprintf("%s own JOIN (%s) changed ON %s", d.SQL(name), rows, matches))
		if len(changed) == 0 || err != nil {
			return 0, err
		}
		set := each.Join(changed, ", ", func(c column) string { return fmt.Sprintf("%s = changed.%[1]s", ownName(c)) })
		return d.Engine.Change(ctx, fmt.Sprintf("UPDATE %s own SET %s FROM (%s) changed WHERE %s", d.SQL(name), set, rows, matches))
	}
	return d.Engine.Change(ctx, fmt.Sprintf("INSERT INTO %s BY NAME %s", d.SQL(name), rows))
}

// differing returns the columns that differ in a join of own and changed rows. A checkpoint writes
// each column that an UPDATE has named again, for all rows of each row group that it has touched.
func (d *duckDB) differing(ctx context.Context, l layout, join string) (columns []column, err error) {
	others := each.Where(l.live(), func(c column) bool { return !l.isKey(c) })
	if d.explains() {
		return others, nil
	}
	differs, err := d.Engine.Texts(ctx, "SELECT "+each.Join(others, ", ", func(c column) string {
		return fmt.Sprintf("bool_or(%s <> %s)", d.exactly(c, "own."+ownName(c)), d.exactly(c, "changed."+ownName(c)))
	})+" FROM "+join)
	for i, c := range others {
		if err == nil && differs[0][i] == "true" {
			columns = append(columns, c)
		}
	}
	return columns, err
}

func (d *duckDB) exactly(c column, value string) string {
	return d.digest([]column{c}, func(column) string { return value })
}
