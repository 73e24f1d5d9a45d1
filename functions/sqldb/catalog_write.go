package sqldb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/functions/sqldb/products"
	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/outline"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// writable lets INSERT, CREATE TABLE and their like change the catalog's tables.
func writable(c *tablefunc.Catalog) *tablefunc.Catalog {
	c.Write, c.Columns, c.Native, c.Drop = writeTable, listColumns, nativeCall, dropTable
	return c
}

// changes has the write_mode and the create_table of each kind.
var changes = map[tablefunc.ChangeKind][2]string{
	tablefunc.Insert:    {"insert", "never"},
	tablefunc.Upsert:    {"update", "never"},
	tablefunc.InsertNew: {"ignore", "never"},
	tablefunc.Truncate:  {"truncate", "never"},
	tablefunc.Create:    {"insert", "new"},
	tablefunc.Replace:   {"insert", "replace"},
}

func writeTable(ctx context.Context, remote tablefunc.Remote, table tablefunc.TableName, change tablefunc.Change) (tablefunc.Call, error) {
	call := tablefunc.Call{Name: "sql", Args: []string{remote.Address},
		Named: map[string]string{"table_name": quoted(table), "write_mode": "delete"},
		Lists: map[string][]string{"key": change.Key, "columns": change.Columns, "not_null": change.NotNull}}
	if how, ok := changes[change.Kind]; ok {
		call.Named["write_mode"], call.Named["create_table"] = how[0], how[1]
	}
	if change.ByPosition {
		call.Named["by_position"] = "true"
	}
	if change.Kind != tablefunc.InsertNew || change.Key == nil {
		return call, nil
	}
	target, err := describeTarget(ctx, remote, table)
	if err != nil {
		return call, err
	}
	return call, checkConflict(target, change.Key)
}

func listColumns(ctx context.Context, remote tablefunc.Remote, table tablefunc.TableName) (columns []tablefunc.Column, _ error) {
	target, err := describeTarget(ctx, remote, table)
	if err != nil {
		return nil, err
	}
	for _, f := range each.Where(target.Columns, func(f *rdbms.Field) bool { return !f.Generated }) {
		column := tablefunc.Column{Name: f.Name, Type: tablefunc.Other(f.Declared)}
		switch {
		case f.Untyped:
			column.Type = nil
		case f.Kind == rdbms.TextKind:
			column.Type = tablefunc.Varchar
		case f.Kind == rdbms.IntegerKind:
			column.Type = tablefunc.HugeInt // which holds those of every size
		}
		columns = append(columns, column)
	}
	return columns, nil
}

func describeTarget(ctx context.Context, remote tablefunc.Remote, table tablefunc.TableName) (*rdbms.Target, error) {
	db, err := databaseAt(ctx, remote.Address, rdbms.Login{}, nil)
	if err != nil {
		return nil, err
	}
	session, err := db.open(ctx)
	if err != nil {
		return nil, err
	}
	target, err := findTarget(ctx, session, table)
	return target, errors.Join(err, session.Close())
}

func findTarget(ctx context.Context, session *rdbms.Session, table tablefunc.TableName) (*rdbms.Target, error) {
	target, err := session.FindTarget(ctx, outline.ParseName(quoted(table)))
	if target == nil && err == nil {
		err = errors.New("it is no table")
	}
	return target, err
}

// checkConflict refuses a key unless skipping every clash, as write_mode 'ignore' does, means the same.
func checkConflict(target *rdbms.Target, key []string) error {
	isKey := func(index []string) bool {
		return rdbms.SameNames(each.Map(index, strings.ToLower), each.Map(key, strings.ToLower))
	}
	switch {
	case !slices.ContainsFunc(target.Unique, isKey):
		return fmt.Errorf("the table has no unique index on (%s)", strings.Join(key, ", "))
	case !each.Passes(target.Unique, isKey):
		return errors.New("the table has further unique indexes, whose clashes would be skipped too: if that is meant, write ON CONFLICT DO NOTHING")
	}
	return nil
}

func dropTable(ctx context.Context, remote tablefunc.Remote, table tablefunc.TableName) (err error) {
	db, err := databaseAt(ctx, remote.Address, rdbms.Login{}, nil)
	if err != nil {
		return err
	}
	w, err := db.write(ctx, outline.ParseName(quoted(table)))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.Close()) }()
	if w.Shared && w.Dialect().CommitsImplicitly {
		return errors.New("this database commits when it drops a table, so ROLLBACK could not undo it: drop it before BEGIN or after COMMIT")
	}
	target, err := findTarget(ctx, w.Session, table)
	if err != nil {
		return err
	}
	if target.Dependents != nil { // SQLite would delete their rows
		dependents, err := target.Dependents(ctx)
		if err != nil {
			return err
		}
		if len(dependents) > 0 {
			return fmt.Errorf("the table %s has a foreign key to it: drop that first", dependents[0].Table)
		}
	}
	if _, err := w.Exec(ctx, "DROP TABLE "+target.SQL); err != nil {
		return err
	}
	return w.Commit(ctx)
}

func nativeCall(ctx context.Context, remote tablefunc.Remote, before string, table tablefunc.TableName, after string) (tablefunc.Call, error) {
	resolved, err := tablefunc.Resolve(ctx, remote.Address)
	if err != nil {
		return tablefunc.Call{}, err
	}
	name, scheme := quoted(table), rdbms.ParseURL(resolved.URL, rdbms.Login{}).Scheme
	for _, p := range products.All {
		if parts := outline.ParseName(name); slices.Contains(p.Schemes, scheme) {
			if !p.Server { // where CREATE INDEX takes no schema before the table
				parts = parts[len(parts)-1:]
			}
			name = p.QuotePath(parts...)
		}
	}
	return tablefunc.Call{Name: "sql_query", Args: []string{remote.Address, before + name + after}}, nil
}
