package sqlite

import (
	"context"
	"fmt"
	"strconv"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/prose"
)

// foreignKeys is the FROM of a query for the foreign keys k of each table m. ?1 is the schema.
func (t *table) foreignKeys() string {
	return " FROM " + quote(t.schema) + ".sqlite_master m, pragma_foreign_key_list(m.name, ?1) k WHERE m.type = 'table'"
}

// dependents returns the keys k by which other tables refer to t, and that meet a condition.
func (t *table) dependents(ctx context.Context, c rdbms.Conn, condition string) (keys []rdbms.Dependent, err error) {
	parts, err := c.Texts(ctx, `SELECT m.name, k.seq, k."from"`+t.foreignKeys()+` AND k."table" = ?2 COLLATE NOCASE AND m.name <> ?2
		AND `+condition+` ORDER BY m.name, k.id, k.seq`, t.schema, t.name)
	for _, part := range parts {
		if part[1] == "0" {
			keys = append(keys, rdbms.Dependent{Table: dialect.SQLite.QuotePath(t.schema, part[0])})
		}
		last := &keys[len(keys)-1]
		last.Columns = append(last.Columns, part[2])
	}
	return keys, err
}

// guardForeignKeys has a load fail if it leaves more rows without their parent than there were. That
// is for a transaction in which SQLite does not see to it, since users' own SQL runs there too.
func (t *table) guardForeignKeys(ctx context.Context, c rdbms.Conn, l *rdbms.Load) error {
	count := func(ctx context.Context) (orphans int, where string, err error) {
		rows, err := c.Texts(ctx, `SELECT count(*), max(c."table") FROM (SELECT DISTINCT m.name`+t.foreignKeys()+
			` AND (m.name = ?2 OR k."table" = ?2 COLLATE NOCASE)) related, pragma_foreign_key_check(related.name, ?1) c`, t.schema, t.name)
		if err != nil {
			return 0, "", err
		}
		orphans, err = strconv.Atoi(rows[0][0])
		return orphans, rows[0][1], err
	}
	before, _, err := count(ctx)
	l.Publish = func(ctx context.Context) error {
		after, where, err := count(ctx)
		if after > before {
			return fmt.Errorf("%s of %s would break a foreign key; to allow that, add the session statement PRAGMA foreign_keys = OFF",
				prose.Count(after-before, "row"), quote(where))
		}
		return err
	}
	return err
}

// deferOwnKeys lets a row come before its parent in the same table.
func (t *table) deferOwnKeys(ctx context.Context, c rdbms.Conn) error {
	own, err := c.Texts(ctx, `SELECT 1 FROM pragma_foreign_key_list(?2, ?1) WHERE "table" = ?2 COLLATE NOCASE`, t.schema, t.name)
	if len(own) > 0 {
		_, err = c.Exec(ctx, "PRAGMA defer_foreign_keys = ON") // until the transaction ends
	}
	return err
}
