package ranges

import (
	"fmt"
	"strings"

	"github.com/gadwall-db/gadwall/internal/dialect"
)

var sqlite = &product{
	facts: func(t *table) (string, []string) { return sqliteFacts, []string{t.Table.Table} },
	text:  textOf(dialect.SQLite),
	countEach: func(t *table, p placing, l ledger, from, to int, digest string) string {
		var rows []string
		for n := from; n < to; n++ {
			rows = append(rows, fmt.Sprintf("(%d,%d,%d)", n, l[n].first, l[n+1].first))
		}
		return fmt.Sprintf("SELECT _gadwall.column1, (SELECT %s%s) FROM (VALUES %s) _gadwall",
			digest, t.from(p.lead.sql+" >= _gadwall.column2 AND "+p.lead.sql+" < _gadwall.column3"), strings.Join(rows, ","))
	},
}

// In sqliteFacts, a primary key that is the rowid has no index of its own, and is never NULL.
// A table that is made again may get its old pages, so any DDL counts as new storage.
const sqliteFacts = `WITH columns AS (
	SELECT *, pk = 1 AND NOT EXISTS (SELECT 1 FROM pragma_index_list(?1) WHERE origin = 'pk') AS is_rowid FROM pragma_table_xinfo(?1) WHERE hidden <> 1
)
SELECT 'column' AS fact, name, '' AS value, cid AS place FROM columns
UNION ALL SELECT 'layout', name, type, 0 FROM columns
UNION ALL SELECT 'required', name, '', 0 FROM columns WHERE "notnull" OR is_rowid
UNION ALL SELECT 'indexed', name, '', 0 FROM columns WHERE is_rowid
UNION ALL SELECT 'indexed', c.name, '', 0 FROM pragma_index_list(?1) i, pragma_index_info(i.name) c WHERE c.seqno = 0 AND NOT i.partial
UNION ALL SELECT 'storage', '', CAST(schema_version AS TEXT), 0 FROM pragma_schema_version
ORDER BY place`
