package rdbms

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/gadwall-db/gadwall/internal/files"
	"github.com/gadwall-db/gadwall/internal/outline"
	"github.com/gadwall-db/gadwall/tablefunc"
)

var duck = &dialect{
	schemes:   []string{"duckdb"},
	drivers:   []string{"duckdb.Driver"},
	flavor:    outline.DuckDB,
	connector: duckConnector,
	quote:     doubleQuote,
	numbered:  true,
	bytewise:  "encode(%s)",
	utcSuffix: "+00",
	tables: `SELECT schema_name, table_name, 'table', estimated_size FROM duckdb_tables() WHERE database_name = current_database()
		UNION ALL SELECT schema_name, view_name, 'view', NULL FROM duckdb_views() WHERE database_name = current_database() AND NOT internal`,
	facts: func(schema, table string) (string, []any) {
		return `SELECT column_name, (NOT is_nullable)::INTEGER, 'all', estimated_size, c.table_oid
			FROM duckdb_columns() c LEFT JOIN duckdb_tables() t USING (database_name, schema_name, table_name)
			WHERE database_name = current_database() AND lower(table_name) = lower($2)
				AND lower(schema_name) = lower(if($1 IN ('', current_database()), current_schema(), $1))`, []any{schema, table}
	},
	column: func(_ *driverConn, t *sql.ColumnType) Column {
		c := plainColumn(duckType(t.DatabaseTypeName()))
		if _, isDecimal := c.Type.(tablefunc.Decimal); isDecimal {
			c.comparison = asValue
		} else if c.Type == tablefunc.Varchar && t.DatabaseTypeName() != "VARCHAR" {
			c.comparison = notCompared
		}
		return c
	},
	probe: func(s *outline.Statement) (string, error) {
		if !s.IsQuery() && !s.Begins("describe", "show", "summarize", "pivot", "unpivot") {
			return "", errors.New("a DuckDB file takes only queries here: ATTACH it for other statements")
		}
		return "SELECT * FROM " + subquery(s.Text) + " LIMIT 0", nil
	},
	rewrite: func(q *Query) string {
		casts := make([]string, len(q.Columns))
		for i, c := range q.Columns {
			column := fmt.Sprint("#", i+1)
			if c.Type == tablefunc.JSON {
				column += "::JSON"
			}
			casts[i] = fmt.Sprintf("%s::%v", column, unharmed(c.Type))
		}
		return "SELECT " + strings.Join(casts, ", ") + " FROM " + subquery(q.sql)
	},
}

// duckType reads an array as a list, and what no vector holds as text.
func duckType(name string) tablefunc.Type {
	if strings.HasSuffix(name, "]") {
		return tablefunc.List{Elem: duckType(name[:strings.LastIndexByte(name, '[')])}
	}
	if t, err := tablefunc.ParseType(name); err == nil {
		return t
	}
	return tablefunc.Varchar
}

// unharmed returns the type as which values of t cross go-duckdb exactly. It would
// round the numbers in JSON, and has no infinite dates.
func unharmed(t tablefunc.Type) tablefunc.Type {
	switch t := t.(type) {
	case tablefunc.List:
		return tablefunc.List{Elem: unharmed(t.Elem)}
	case tablefunc.Map:
		return tablefunc.Map{Key: tablefunc.Varchar, Value: unharmed(t.Value)}
	case tablefunc.Struct:
		fields := make(tablefunc.Struct, len(t))
		for i, f := range t {
			fields[i] = tablefunc.Column{Name: f.Name, Type: unharmed(f.Type)}
		}
		return fields
	}
	if t == tablefunc.Blob || t == tablefunc.Interval {
		return t
	}
	return tablefunc.Varchar
}

func duckConnector(a *address) (func(context.Context) (conn, error), error) {
	name, options, _ := strings.Cut(filePath(a.rest), ";")
	settings := url.Values{}
	for option := range strings.SplitSeq(options, ";") {
		if name, value, _ := strings.Cut(option, "="); name != "" && !strings.HasPrefix(name, "jdbc_") {
			settings.Set(name, value)
		}
	}
	dsns := []string{"?" + settings.Encode()}
	if name != "" && name != ":memory:" {
		path, err := existingFile(name)
		if err != nil {
			return nil, err
		}
		if strings.ContainsAny(path, "?#") {
			return nil, fmt.Errorf("cannot open %s, whose path has a ? or #: ATTACH it instead", name)
		}
		// A file that this process has open for writing can be opened only in that way again.
		settings.Set("access_mode", "read_only")
		dsns = []string{path + "?" + settings.Encode(), path + dsns[0]}
	}
	return func(ctx context.Context) (conn, error) {
		connector, err := duckdb.NewConnector(dsns[0], nil)
		if err != nil && len(dsns) > 1 && strings.Contains(err.Error(), "different configuration") {
			connector, err = duckdb.NewConnector(dsns[1], nil)
		}
		if err != nil {
			// Only now, since closing a file gives up the locks that this process has on it.
			return nil, cmp.Or(files.DuckDB.Check(name), fmt.Errorf("cannot open %s: %w", name, err))
		}
		return connectAlone(ctx, connector, a.dialect, "SET TimeZone = 'UTC'")
	}, nil
}
