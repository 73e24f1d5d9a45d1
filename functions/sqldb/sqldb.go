// Package sqldb reads SQL databases through the table functions sql_query, sql_scan and
// sql_tables: PostgreSQL, MySQL, MariaDB, SQLite and DuckDB by URL, and any other that
// a program hands to [Offer]. sql_changes reads PostgreSQL's log.
package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/functions/sqldb/products"
	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/tablefunc"
)

var (
	urlParam = tablefunc.Param{Name: "url", Type: tablefunc.Varchar,
		Doc: "The database: @name, postgres://user:password@host/database, mysql://..., sqlite:PATH, duckdb:PATH, or one of their jdbc: forms."}
	connectionParams = []tablefunc.Param{
		{Name: "username", Type: tablefunc.Varchar, Doc: "The user, in place of the URL's."},
		{Name: "password", Type: tablefunc.Varchar, Secret: true, Doc: "The password, in place of the URL's."},
		{Name: "session", Type: tablefunc.List{Elem: tablefunc.Varchar}, Doc: "Statements that run first on each connection, such as SET."},
	}
	valueParams = append([]tablefunc.Param{
		{Name: "types", Doc: "Other types for some columns, such as {'born': 'VARCHAR'}."},
		{Name: "numeric_type", Type: tablefunc.Varchar, Default: "DECIMAL(38,18)", Doc: "The type of numbers that have no declared precision. VARCHAR holds them all."},
		{Name: "sample_size", Type: tablefunc.BigInt, Default: "20480", Doc: "Rows inspected for the types of SQLite's expressions and untyped columns. -1 is all."},
		{Name: "geometry_type", Type: tablefunc.Enum{"BLOB", "VARCHAR"}, Default: "BLOB", Doc: "The type of MySQL's geometries: the bytes that it stores, or WKT."},
	}, tablefunc.LeniencyParams("on_error")...)
)

// Functions returns sql_query, sql_scan, sql_tables and sql_changes, and the catalog that ATTACH uses.
func Functions() []tablefunc.Function {
	return []tablefunc.Function{
		&tablefunc.Table{
			Spec: tablefunc.Spec{
				Name:   "sql_query",
				Doc:    "Runs a statement on an SQL database and returns its rows. The statement is in that database's own dialect.",
				Params: []tablefunc.Param{urlParam, {Name: "query", Type: tablefunc.Varchar, Doc: "One statement."}},
				Named: slices.Concat([]tablefunc.Param{
					{Name: "params", Doc: "The values of the statement's parameters ($1 or ?): one value, a list, or (1, 'a') where their types differ."},
					autocommitParam,
				}, connectionParams, valueParams),
				Examples: []string{
					"FROM sql_query('postgres://ann@localhost/shop', 'SELECT city, count(*) FROM customers GROUP BY city')",
					"FROM sql_query('sqlite:shop.db', 'SELECT * FROM orders WHERE city = ? AND total > ?', params = ('Oslo', 100))",
				},
				External: true,
			},
			Bind: binder(beside(planQuery, queryArgument)),
		},
		&tablefunc.Table{
			Spec: tablefunc.Spec{
				Name:     "sql_scan",
				Doc:      "Reads a table or view of an SQL database. Only the columns that are used are fetched, and the database applies what it can of WHERE.",
				Params:   []tablefunc.Param{urlParam, {Name: "table", Type: tablefunc.Varchar, Doc: "The table, perhaps as schema.table."}},
				Named:    slices.Concat(connectionParams, valueParams),
				Examples: []string{"SELECT id, total FROM sql_scan('mysql://ann@localhost/shop', 'orders') WHERE city = 'Oslo'"},
				External: true,
			},
			Bind: binder(beside(planTable, tableArgument)),
		},
		&tablefunc.Table{
			Spec: tablefunc.Spec{
				Name:     "sql_tables",
				Doc:      "Lists the tables and views of an SQL database.",
				Params:   []tablefunc.Param{urlParam},
				Named:    connectionParams,
				Examples: []string{"FROM sql_tables('sqlite:shop.db')"},
				External: true,
			},
			Bind: bindTables,
		},
		changesFunction(),
		format(),
		writable(catalog()),
	}
}

// Offer lets the functions reach db under the URL "go:" + name, in every database of
// this process, until withdraw is called. It takes the place of an earlier offer of that
// name. Each scan borrows one of db's connections, and db is never closed.
func Offer(name string, db *sql.DB) (withdraw func()) {
	return tablefunc.OfferPool("go:"+name, products.FromDB(db))
}

// A database is the one that a call names.
type database struct {
	*rdbms.Source
	setup []string
	// joined is DuckDB's open transaction, if it has written here.
	joined *transaction
	// named says that the call gave a name, and not a URL, and stored that a view or a macro did.
	named, stored bool
}

// An address is the key of a source among a database's pools.
type address struct {
	url   string
	login rdbms.Login
}

func databaseOf(ctx context.Context, args *tablefunc.Args) (database, error) {
	d, err := databaseAt(ctx, args.String("url"), rdbms.Login{User: args.String("username"), Password: args.String("password")}, args.Strings("session"))
	if err == nil && d.stored && len(d.setup) > 0 {
		err = errStoredSession
	}
	return d, err
}

// A database file from somebody else must not change a server with this user's login.
var (
	errStoredWrite   = errors.New("a view or a macro may only read from a named connection: call sql_query in the statement itself")
	errStoredSession = errors.New("a view or a macro may not give session statements to a named connection: put the settings in the connection's URL")
)

// databaseAt takes a URL or a name.
func databaseAt(ctx context.Context, text string, login rdbms.Login, setup []string) (d database, err error) {
	resolved, err := tablefunc.Resolve(ctx, text)
	if err != nil {
		return d, err
	}
	a := address{resolved.URL, login}
	d.setup, d.named, d.stored = setup, resolved.Name != "", resolved.Stored
	if name, isOffered := strings.CutPrefix(a.url, "go:"); !isOffered {
		d.Source, err = tablefunc.Connect(ctx, a, func() (*rdbms.Source, error) {
			source, err := products.FromURL(a.url, a.login)
			if err != nil {
				return nil, err
			}
			return source.Keeping(), nil
		})
	} else if d.Source, isOffered = tablefunc.PoolNamed[*rdbms.Source](ctx, a.url); !isOffered {
		err = fmt.Errorf("this program offers no database named %q", name)
	}
	return d.within(ctx), err
}

func typesOf(args *tablefunc.Args) (types rdbms.Types, err error) {
	if types.Numeric, err = tablefunc.ParseType(args.String("numeric_type")); err != nil {
		return types, fmt.Errorf("numeric_type: %w", err)
	}
	if args.String("geometry_type") == "VARCHAR" {
		types.Geometry = tablefunc.Varchar
	}
	types.Columns, err = args.Columns("types")
	return types, err
}

// parameters takes a list, a struct or a lone value.
func parameters(v tablefunc.Value) (params []any) {
	switch v.Type().(type) {
	case nil:
	case tablefunc.List:
		return each.Map(v.Elems(), parameter)
	case tablefunc.Struct:
		for _, field := range v.Fields() {
			params = append(params, parameter(field))
		}
	default:
		params = []any{parameter(v)}
	}
	return params
}

func parameter(v tablefunc.Value) any {
	if v.IsNull() {
		return nil
	}
	switch t := v.Type(); {
	case tablefunc.Is[tablefunc.List](t):
		return parameters(v)
	case tablefunc.Is[tablefunc.Decimal](t):
		return rdbms.Number(v.String())
	case t == tablefunc.Boolean:
		return v.String() == "true"
	case tablefunc.IsInteger(t):
		if x, ok := v.Int(); ok {
			return x
		}
		return rdbms.Number(v.String())
	case tablefunc.IsFloat(t):
		x, _ := v.Float()
		return x
	case t == tablefunc.Blob:
		return []byte(v.String())
	case t == tablefunc.TimestampTZ:
		if t, ok := v.Time(); ok {
			return t
		}
	}
	return v.String()
}
