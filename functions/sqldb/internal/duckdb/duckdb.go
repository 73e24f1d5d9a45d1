// Package duckdb reads a DuckDB file as a foreign database, in an engine of its own.
package duckdb

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/gadwall-db/gadwall/functions/sqldb/internal/generic"
	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/coding"
	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/outline"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// Product is DuckDB.
var Product = &rdbms.Product{
	Dialect: dialect.DuckDB, Connect: connect,
	Drivers: []string{"duckdb.Driver"}, Borrow: driver.Borrow,
	Conditions: rdbms.Conditions{Bytewise: "encode(%s)", UTCSuffix: "+00"},
	Pushdown: rdbms.Pushdown{Treat: func(name string, c rdbms.Column, t *rdbms.Treatment) {
		if c.Comparison == rdbms.AsText {
			t.By("decode(encode("+name+"))", nil) // which has no collation
		}
	}},
	Catalog: catalog,
}

var catalog = rdbms.Catalog{
	Tables: `SELECT schema_name, table_name, 'table', estimated_size FROM duckdb_tables() WHERE database_name = current_database()
		UNION ALL SELECT schema_name, view_name, 'view', NULL FROM duckdb_views() WHERE database_name = current_database() AND NOT internal`,
	Facts: func(schema, table string) (string, []any) {
		return `SELECT column_name, (NOT is_nullable)::INTEGER, 'all', estimated_size, c.table_oid
			FROM duckdb_columns() c LEFT JOIN duckdb_tables() t USING (database_name, schema_name, table_name)
			WHERE database_name = current_database() AND lower(table_name) = lower($2)
				AND lower(schema_name) = lower(if($1 IN ('', current_database()), current_schema(), $1))`, []any{schema, table}
	},
}

var driver = &generic.Driver{
	Dialect: dialect.DuckDB,
	Column: func(t *sql.ColumnType) rdbms.Column {
		c := rdbms.PlainColumn(typeNamed(t.DatabaseTypeName()))
		if tablefunc.Is[tablefunc.Decimal](c.Type) {
			c.Comparison = rdbms.AsValue
		} else if c.Type == tablefunc.Varchar && t.DatabaseTypeName() != "VARCHAR" {
			c.Comparison = rdbms.NotCompared
		}
		return c
	},
	Probe: func(s *outline.Statement) (string, error) {
		if !s.IsQuery() && !s.Begins("describe", "show", "summarize", "pivot", "unpivot") {
			return "", errors.New("a DuckDB file takes only queries here: ATTACH it for other statements")
		}
		return "SELECT * FROM " + rdbms.Subquery(s.Text) + " LIMIT 0", nil
	},
	Rewrite: func(q *rdbms.Query) string {
		casts := make([]string, len(q.Columns))
		for i, c := range q.Columns {
			column := fmt.Sprint("#", i+1)
			if c.Type == tablefunc.JSON {
				column += "::JSON"
			}
			casts[i] = fmt.Sprintf("%s::%v", column, unharmed(c.Type))
		}
		return "SELECT " + strings.Join(casts, ", ") + " FROM " + rdbms.Subquery(q.SQL)
	},
}

// typeNamed reads an array as a list, and what no vector holds as text.
func typeNamed(name string) tablefunc.Type {
	if strings.HasSuffix(name, "]") {
		return tablefunc.List{Elem: typeNamed(name[:strings.LastIndexByte(name, '[')])}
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
		return tablefunc.Struct(each.Map(t, func(f tablefunc.Column) tablefunc.Column {
			return tablefunc.Column{Name: f.Name, Type: unharmed(f.Type)}
		}))
	}
	if t == tablefunc.Blob || t == tablefunc.Interval {
		return t
	}
	return tablefunc.Varchar
}

func connect(ctx context.Context, a *rdbms.Address) (rdbms.Conn, error) {
	address, err := dialect.ParseDuckDB(rdbms.FilePath(a.Rest))
	if err != nil {
		return nil, err
	}
	settings, path := url.Values{}, ""
	for name, value := range address.Settings {
		settings.Set(name, value)
	}
	asItIs := "?" + settings.Encode()
	if address.Path != "" {
		if path, err = rdbms.ExistingFile(address.Path); err != nil {
			return nil, err
		}
		if strings.ContainsAny(path, "?#") {
			return nil, fmt.Errorf("cannot open %s, whose path has a ? or #: ATTACH it instead", address.Path)
		}
		settings.Set("access_mode", "read_only")
	}
	connector, err := duckdb.NewConnector(path+"?"+settings.Encode(), nil)
	// A file that this process has open for writing can be opened only in that way again.
	if err != nil && !address.ReadOnly && strings.Contains(err.Error(), "different configuration") {
		connector, err = duckdb.NewConnector(path+asItIs, nil)
	}
	if err != nil {
		// Only now, since closing a file gives up the locks that this process has on it.
		return nil, cmp.Or(coding.DuckDB.Check(address.Path), fmt.Errorf("cannot open %s: %w", address.Path, err))
	}
	c, err := driver.Connect(ctx, connector)
	if err != nil {
		return nil, err
	}
	if err := c.Configure(ctx, "SET TimeZone = 'UTC'"); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}
