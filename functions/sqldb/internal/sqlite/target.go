package sqlite

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// Without a write-ahead log, a writer whose pages overflow its cache waits for all readers, and keeps new ones out.
var writer = &rdbms.Writer{
	Types: dialect.SQLiteTypes, BlocksReaders: true, Describe: describeTarget, Create: create, Start: start,
	DomainFor: func(f rdbms.Field, from tablefunc.Type) rdbms.Domain {
		f.From = from
		return domainOf(&f)
	},
}

var quote = dialect.SQLite.Quote

// A table is the Native of a target.
type table struct {
	schema, name string
	view         bool
	// resolves says that it may have ON CONFLICT clauses of its own.
	resolves    bool
	hasTriggers bool
	// collations has those of columns in unique indexes, where they may take two different texts for one.
	collations map[string]string
}

func describeTarget(ctx context.Context, c rdbms.Conn, name []string) (*rdbms.Target, error) {
	schema := ""
	if len(name) > 1 {
		schema = name[0]
	}
	found, err := c.Texts(ctx, "SELECT schema, name, type, strict FROM pragma_table_list(?1) WHERE ?2 = '' OR schema = ?2 COLLATE NOCASE ORDER BY schema <> 'temp'",
		name[len(name)-1], schema)
	if err != nil || len(found) == 0 {
		return nil, err
	}
	t := &table{schema: found[0][0], name: found[0][1], view: found[0][2] == "view", collations: map[string]string{}}
	target := &rdbms.Target{SQL: dialect.SQLite.QuotePath(t.schema, t.name), View: t.view, Native: t}
	if err := t.readDefinition(ctx, c, found[0][2] == "virtual"); err != nil {
		return nil, err
	}
	columns, err := c.Texts(ctx, `SELECT name, type, "notnull" OR pk, dflt_value, hidden > 1 FROM pragma_table_xinfo(?, ?) WHERE hidden <> 1`, t.name, t.schema)
	if err != nil {
		return nil, err
	}
	for _, column := range columns {
		// NULL in a key would become the next rowid, or else be a key that no other equals.
		f := fieldOf(column[0], column[1], found[0][3] == "1")
		f.NotNull, f.Default, f.Generated = column[2] == "1", column[3], column[4] == "1"
		target.Columns = append(target.Columns, f)
	}
	target.Dependents = func(ctx context.Context) ([]rdbms.Dependent, error) {
		return t.dependents(ctx, c, "k.on_delete NOT IN ('RESTRICT', 'NO ACTION')")
	}
	return target, t.findKeys(ctx, c, target)
}

func (t *table) readDefinition(ctx context.Context, c rdbms.Conn, virtual bool) error {
	objects, err := c.Texts(ctx, "SELECT type, sql FROM "+quote(t.schema)+".sqlite_master WHERE tbl_name = ? COLLATE NOCASE AND type <> 'index'", t.name)
	for _, object := range objects {
		switch words := dialect.SQLite.Syntax.Code(object[1]); {
		case object[0] == "trigger":
			t.hasTriggers = true
		case virtual && words.Mentions("rtree", "rtree_i32", "geopoly"):
			return fmt.Errorf("%s is an R-tree, which rounds its values: write to another table, and copy the rows with sql_query", quote(t.name))
		default:
			t.resolves = words.Mentions("conflict")
		}
	}
	return err
}

func (t *table) findKeys(ctx context.Context, c rdbms.Conn, target *rdbms.Target) error {
	primary, err := c.Texts(ctx, "SELECT name FROM pragma_table_info(?, ?) WHERE pk ORDER BY pk", t.name, t.schema)
	if err != nil {
		return err
	}
	target.Primary = each.Map(primary, func(row []string) string { return row[0] })
	parts, err := c.Texts(ctx, `SELECT i.name, i.origin, c.name, upper(c.coll) FROM pragma_index_list(?1, ?2) i, pragma_index_xinfo(i.name, ?2) c
		WHERE i."unique" AND NOT i.partial AND c.key ORDER BY i.seq, c.seqno`, t.name, t.schema)
	isRowid := len(primary) == 1
	for i, part := range parts {
		if i == 0 || part[0] != parts[i-1][0] {
			target.Unique = append(target.Unique, nil)
		}
		last := &target.Unique[len(target.Unique)-1]
		*last, isRowid = append(*last, part[2]), isRowid && part[1] != "pk"
		if part[3] != "BINARY" {
			t.collations[part[2]] = part[3]
		}
	}
	target.Unique = slices.DeleteFunc(target.Unique, func(columns []string) bool { return slices.Contains(columns, "") }) // expressions
	if isRowid {
		target.Unique = append(target.Unique, target.Primary)
		for _, f := range target.Columns {
			f.Identity = f.Name == target.Primary[0]
		}
	}
	return err
}

// create replaces a table at once, since those who read it meanwhile have connections of their own.
func create(ctx context.Context, c rdbms.Conn, d *rdbms.Definition) (*rdbms.Target, error) {
	if d.Replaces != nil {
		if err := drop(ctx, c, d.Replaces); err != nil {
			return nil, err
		}
	}
	if _, err := c.Exec(ctx, "CREATE TABLE "+dialect.SQLite.QuotePath(d.Name...)+" "+d.Body(dialect.SQLite)); err != nil {
		return nil, err
	}
	return describeTarget(ctx, c, d.Name)
}

func drop(ctx context.Context, c rdbms.Conn, target *rdbms.Target) error {
	t := target.Native.(*table)
	if t.view {
		return fmt.Errorf("%s is a view, which a table cannot replace", target.SQL)
	}
	if dependents, err := t.dependents(ctx, c, "TRUE"); err != nil {
		return err
	} else if len(dependents) > 0 {
		return fmt.Errorf("%s cannot be replaced, since a foreign key of %s refers to it", target.SQL, dependents[0].Table)
	}
	// Pages that overflowed the cache would have to wait for those readers.
	if _, err := c.Exec(ctx, "PRAGMA cache_spill = OFF"); err != nil {
		return err
	}
	_, failure := c.Exec(ctx, "DROP TABLE "+target.SQL)
	_, err := c.Exec(ctx, "PRAGMA cache_spill = ON")
	return errors.Join(failure, err)
}
