package sqldb

import (
	"context"
	"slices"

	"github.com/gadwall-db/gadwall/functions/sqldb/products"
	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// catalog lets databases be attached, and their tables be named after a connection.
func catalog() *tablefunc.Catalog {
	return &tablefunc.Catalog{
		Spec: tablefunc.Spec{
			Name: "sql",
			Doc:  "Attaches a PostgreSQL, MySQL, MariaDB or SQLite database.",
			Named: each.Where(valueParams, func(p tablefunc.Param) bool {
				return slices.Contains([]string{"numeric_type", "sample_size", "geometry_type"}, p.Name)
			}),
			External: true,
		},
		Schemes: schemes(),
		List:    listTables,
		Read: func(db tablefunc.Remote, table tablefunc.TableName) tablefunc.Call {
			return tablefunc.Call{Name: "sql_scan", Args: []string{db.Address, quoted(table)}, Named: db.Options.Given()}
		},
	}
}

// schemes returns the beginnings of the URLs that can be attached. DuckDB attaches its own files.
func schemes() (all []string) {
	for _, p := range products.All {
		if p.Dialect == dialect.DuckDB {
			continue
		}
		for _, scheme := range p.Schemes {
			if all = append(all, "jdbc:"+scheme+":"); p.Server {
				all = append(all, scheme+"://", scheme+"+")
			} else {
				all = append(all, scheme+":")
			}
		}
	}
	return all
}

// quoted returns a table's name as the functions take it.
func quoted(table tablefunc.TableName) string {
	if table.Schema == "" {
		return sqltext.Name(table.Name)
	}
	return sqltext.Name(table.Schema) + "." + sqltext.Name(table.Name)
}

func listTables(ctx context.Context, remote tablefunc.Remote) (*tablefunc.Listing, error) {
	db, err := databaseAt(ctx, remote.Address, rdbms.Login{}, nil)
	if err != nil {
		return nil, err
	}
	if db.joined == nil {
		return db.List(ctx)
	}
	session, err := db.open(ctx)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	return session.List(ctx)
}
