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
	view         bool
	// relays says that it is a view or has triggers, so that its rows may reach tables of any engine.
	relays bool
}

// sibling returns the name of a table beside t that nobody else has.
func (t table) sibling() string {
	name := quote("gadwall_" + strings.ToLower(rand.Text()))
	if t.schema != "" {
		return quote(t.schema) + "." + name
	}
	return name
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
		t.view, target.Permanent = kind[0][0] == "1", kind[0][1] == "1"
		t.relays = t.view || kind[0][2] == "1"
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

// create makes a temporary table, which ends with the connection however that ends. DDL cannot be
// rolled back, so the real one is made last, with its rows, in one statement.
func (c *conn) create(ctx context.Context, d *rdbms.Definition) (*rdbms.Target, error) {
	if err := checkNames(d.Columns); err != nil {
		return nil, err
	}
	if d.Replaces != nil {
		if err := c.checkReplaceable(ctx, d.Replaces); err != nil {
			return nil, err
		}
	}
	name, body := c.dialect.QuotePath(d.Name...), c.body(d)
	if _, err := c.Conn.Exec(ctx, "CREATE TEMPORARY TABLE "+name+body); errorCode(err) == errDatabaseDenied {
		return nil, fmt.Errorf("%w: the rows of a new table wait in a temporary one, so grant CREATE TEMPORARY TABLES, or make the table first", err)
	} else if err != nil {
		return nil, err
	}
	target, err := c.describeTarget(ctx, d.Name)
	if err != nil {
		return nil, err
	}
	t := target.Native.(table)
	target.Permanent, t.relays = false, false // those were said of the table that it hides
	target.Native = t
	target.Close = func(ctx context.Context) error { return c.dropTemporary(ctx, name) }
	target.Publish = func(ctx context.Context) error {
		if d.Replaces == nil {
			return c.publish(ctx, "CREATE TABLE "+name+body+" SELECT * FROM "+name)
		}
		fresh, old := t.sibling(), t.sibling()
		err := c.publish(ctx, "CREATE TABLE "+fresh+body+" SELECT * FROM "+name, "DROP TEMPORARY TABLE "+name,
			"RENAME TABLE "+name+" TO "+old+", "+fresh+" TO "+name, "DROP TABLE "+old)
		if err != nil {
			return errors.Join(err, c.dropLeftovers(ctx, fresh, old))
		}
		return nil
	}
	return target, nil
}

// checkReplaceable refuses what RENAME would move aside, and DROP TABLE then leave there.
func (c *conn) checkReplaceable(ctx context.Context, target *rdbms.Target) error {
	t := target.Native.(table)
	if t.view {
		return fmt.Errorf("%s is a view, which a table cannot replace", target.SQL)
	}
	keys, err := c.foreignKeys(ctx, t, "TRUE")
	if len(keys) > 0 {
		return fmt.Errorf("%s cannot be replaced, since a foreign key of %s refers to it", target.SQL, keys[0].Table)
	}
	return err
}

// body returns all that follows the name in CREATE TABLE. Its key tells all texts apart. An index
// takes only the beginning of a long value, so each gets an equal share of the room.
func (c *conn) body(d *rdbms.Definition) string {
	const (
		indexBytes = 3072
		// widestFixed is the room that any other type takes at most: a UUID or an interval as ASCII.
		widestFixed = 100
	)
	exact := "utf8mb4_0900_bin"
	if c.mariadb {
		exact = "utf8mb4_nopad_bin"
	} else if slices.Compare(c.version[:], []int{8, 0, 17}) < 0 {
		exact = "utf8mb4_bin" // under which 'a' and 'a ' clash, with an error
	}
	types := slices.Clone(d.Types)
	typeOf := func(column string) *string { return &types[slices.Index(d.Columns, column)] }
	long := len(each.Where(d.Key, func(column string) bool { return strings.HasPrefix(*typeOf(column), "LONG") }))
	share := (indexBytes - widestFixed*(len(d.Key)-long)) / max(long, 1)
	key := each.Join(d.Key, ", ", func(column string) string {
		switch t := typeOf(column); {
		case strings.HasPrefix(*t, "LONGTEXT"):
			*t += " COLLATE " + exact
			return fmt.Sprintf("%s(%d)", quote(column), share/4)
		case strings.HasPrefix(*t, "LONGBLOB"):
			return fmt.Sprintf("%s(%d)", quote(column), share)
		}
		return quote(column)
	})
	body := (&rdbms.Definition{Columns: d.Columns, Types: types}).Body(&c.dialect)
	if key != "" {
		body = strings.TrimSuffix(body, ")") + ", PRIMARY KEY (" + key + "))"
	}
	return " " + body + " ENGINE = InnoDB ROW_FORMAT = DYNAMIC DEFAULT CHARSET = utf8mb4"
}

// publish sends statements in one packet, so that the server runs them all even if we are killed.
func (c *conn) publish(ctx context.Context, statements ...string) error {
	err := c.allowSeveral(ctx, len(statements) > 1)
	if c.several { // which a program's pool may not allow
		statements = []string{strings.Join(statements, "; ")}
	}
	for i := 0; i < len(statements) && err == nil; i++ {
		_, err = c.Conn.Exec(ctx, statements[i])
	}
	if err != nil && errorCode(err) == 0 {
		return fmt.Errorf("%w, while the server was making the table: it has made it with all the rows or not at all, so look before you write again", err)
	}
	return err
}

// dropLeftovers takes another connection, since this one may be lost.
func (c *conn) dropLeftovers(ctx context.Context, tables ...string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), rdbms.ConnectTimeout)
	defer cancel()
	if _, err := c.DB.ExecContext(ctx, "DROP TABLE IF EXISTS "+strings.Join(tables, ", ")); err != nil {
		return fmt.Errorf("%s may remain, and can be dropped: %w", strings.Join(tables, " or "), err)
	}
	return nil
}

func (c *conn) dropTemporary(ctx context.Context, name string) error {
	return c.tidy(ctx, "DROP TEMPORARY TABLE IF EXISTS "+name)
}

// tidy takes back a change to the session. Failing that, the change ends with the connection.
func (c *conn) tidy(ctx context.Context, statement string) error {
	_, err := c.Texts(ctx, statement)
	c.Spent = c.Spent || err != nil
	if errorCode(err) == 0 { // the connection is gone, which whoever uses it next will say
		return nil
	}
	return err
}

func (c *conn) Rollback(ctx context.Context) error {
	if err := c.Conn.Rollback(ctx); err != nil {
		return err
	}
	return c.checkRollback(ctx)
}

// checkRollback tells by the server's warning whether a table without transactions keeps its changes.
func (c *conn) checkRollback(ctx context.Context) error {
	const incomplete = "1196"
	warnings, err := c.Texts(ctx, "SHOW WARNINGS")
	if slices.ContainsFunc(warnings, func(w []string) bool { return w[1] == incomplete }) {
		return fmt.Errorf("%w: they are in a table without transactions, such as MyISAM", rdbms.ErrStays)
	}
	return err
}
