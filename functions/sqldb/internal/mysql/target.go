package mysql

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	gomysql "github.com/go-sql-driver/mysql"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/tablefunc"
)

var writer = &rdbms.Writer{
	Types: dialect.MySQLTypes, CommitsDDL: true, AnyKey: true,
	Describe: func(ctx context.Context, c rdbms.Conn, name []string) (*rdbms.Target, error) {
		return c.(*conn).describeTarget(ctx, name)
	},
	Create: func(ctx context.Context, c rdbms.Conn, d *rdbms.Definition) (*rdbms.Target, error) {
		return c.(*conn).create(ctx, d)
	},
	Start: func(ctx context.Context, c rdbms.Conn, l *rdbms.Load) (*rdbms.Loader, error) {
		return c.(*conn).startLoad(ctx, l)
	},
	DomainFor: func(f rdbms.Field, from tablefunc.Type) rdbms.Domain {
		if f.From = from; from == tablefunc.Varchar && slices.Contains(geometries, f.Native.(columnType).name) {
			return rdbms.Domain{} // WKT
		}
		encoderOf(&f, 0)
		return f.Domain
	},
}

// A table is the Native of a target.
type table struct {
	// schema is "" for the session's database.
	schema, name string
	// relays says that it is a view or has triggers, so that its rows may reach tables of any engine.
	relays bool
}

// sibling returns the name of a table beside t that nobody else has.
func (t table) sibling() []string {
	name := "gadwall_" + strings.ToLower(rand.Text())
	if t.schema != "" {
		return []string{t.schema, name}
	}
	return []string{name}
}

// The server's errors that need words of ours.
const (
	errDatabaseDenied = 1044
	errNoSuchTable    = 1146
)

func errorCode(err error) uint16 {
	if failure, ok := errors.AsType[*gomysql.MySQLError](err); ok {
		return failure.Number
	}
	return 0
}

// describeTarget asks by SHOW, which unlike information_schema sees temporary tables.
func (c *conn) describeTarget(ctx context.Context, name []string) (*rdbms.Target, error) {
	t, target := table{name: name[len(name)-1]}, &rdbms.Target{SQL: c.dialect.QuotePath(name...)}
	if len(name) > 1 {
		t.schema = name[0]
	}
	if err := checkNames(name); err != nil {
		return nil, err
	}
	columns, err := c.Texts(ctx, "SHOW FULL COLUMNS FROM "+target.SQL)
	if errorCode(err) == errNoSuchTable {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	target.Columns = each.Map(columns, c.fieldOf)
	if err := c.findKeys(ctx, target); err != nil {
		return nil, err
	}
	kind, err := c.Texts(ctx, `SELECT table_type = 'VIEW', (SELECT transactions = 'NO' FROM information_schema.engines e WHERE e.engine = t.engine),
		EXISTS (SELECT 1 FROM information_schema.triggers WHERE event_object_schema = COALESCE(NULLIF(?, ''), DATABASE()) AND event_object_table = ?)
		FROM information_schema.tables t`+ofTable, t.schema, t.name, t.schema, t.name)
	if len(kind) > 0 {
		target.View, target.Permanent = kind[0][0] == "1", kind[0][1] == "1"
		t.relays = target.View || kind[0][2] == "1"
	}
	target.Native = t
	target.Dependents = func(ctx context.Context) ([]rdbms.Dependent, error) {
		return c.foreignKeys(ctx, t, "r.delete_rule NOT IN ('RESTRICT', 'NO ACTION')")
	}
	return target, err
}

// checkNames refuses a character for which the server would silently put a question mark.
func checkNames(names []string) error {
	for _, name := range names {
		if strings.Map(maskBeyondBMP, name) != name {
			return fmt.Errorf("%q cannot be a name in MySQL, whose names have no characters beyond U+FFFF", name)
		}
	}
	return nil
}

// findKeys counts an index of prefixes too: rows with one key clash there, and an upsert tells
// them from those that only begin alike.
func (c *conn) findKeys(ctx context.Context, target *rdbms.Target) error {
	parts, err := c.Texts(ctx, "SHOW INDEX FROM "+target.SQL+" WHERE Non_unique = 0")
	const indexName, columnName = 2, 4
	for len(parts) > 0 {
		index := parts[0][indexName]
		var columns []string
		for ; len(parts) > 0 && parts[0][indexName] == index; parts = parts[1:] {
			columns = append(columns, parts[0][columnName])
		}
		if index == "PRIMARY" {
			target.Primary = columns
		}
		if !slices.Contains(columns, "") { // an expression
			target.Unique = append(target.Unique, columns)
		}
	}
	return err
}

// foreignKeys returns those by which other tables refer to t, and whose rule r meets a condition.
func (c *conn) foreignKeys(ctx context.Context, t table, condition string) (keys []rdbms.Dependent, err error) {
	parts, err := c.Texts(ctx, `SELECT k.table_schema, k.table_name, k.constraint_name, k.column_name
		FROM information_schema.referential_constraints r JOIN information_schema.key_column_usage k USING (constraint_schema, constraint_name, table_name)
		WHERE k.referenced_table_schema = COALESCE(NULLIF(?, ''), DATABASE()) AND k.referenced_table_name = ?
			AND (k.table_schema, k.table_name) <> (k.referenced_table_schema, k.referenced_table_name) AND `+condition+`
		ORDER BY 1, 2, 3, k.ordinal_position`, t.schema, t.name)
	for i, part := range parts {
		if i == 0 || !slices.Equal(part[:3], parts[i-1][:3]) {
			keys = append(keys, rdbms.Dependent{Table: c.dialect.QuotePath(part[:2]...)})
		}
		last := &keys[len(keys)-1]
		last.Columns = append(last.Columns, part[3])
	}
	return keys, err
}
