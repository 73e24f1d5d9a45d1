package tablefunc_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
	tf "github.com/gadwall-db/gadwall/tablefunc"
)

func TestSortedRowsStaySortedWithoutInsertionOrder(t *testing.T) {
	t.Parallel()
	db := sqltest.Open(t)
	const sorted, setting = "SELECT id FROM k ORDER BY id", "SELECT current_setting('preserve_insertion_order')"
	db.Exec(t, `SET threads = 4; SET preserve_insertion_order = false; CREATE TABLE k AS FROM range(400000) t(id);
		CREATE VIEW hidden AS `+sorted+"; PREPARE later AS "+sorted)
	for _, query := range []string{sorted, "FROM hidden", "EXECUTE later"} {
		var ids []int64
		check(t, tf.Stream(t.Context(), db.Conn, query, func(r *tf.Result) error {
			for b, err := range r.Batches {
				check(t, err)
				for row := range b.Len() {
					ids = append(ids, b.Column(0).Int(row))
				}
			}
			return nil
		}))
		if !slices.IsSorted(ids) {
			t.Errorf("Stream gives %s out of order", query)
		}
	}
	rows, err := db.Conn.QueryContext(t.Context(), sorted)
	check(t, err)
	defer rows.Close()
	for want, id := 0, ""; rows.Next(); want++ {
		if check(t, rows.Scan(&id)); id != strconv.Itoa(want) {
			t.Fatalf("database/sql gives %s in row %d", id, want)
		}
	}
	check(t, rows.Err())

	// The user's own setting stays, in its scope.
	const short = sorted + " LIMIT 1;"
	db.Want(t, setting, "false")
	db.WantError(t, "BEGIN; SELECT error('no') FROM k", "no")
	db.Want(t, "ROLLBACK; SELECT value FROM duckdb_settings() WHERE name = 'preserve_insertion_order' ORDER BY 1", "false")
	db.Want(t, short+"SET preserve_insertion_order = true;"+setting, "true")
	db.Want(t, "SET SESSION preserve_insertion_order = false;"+short+setting, "false")
	db.WantError(t, "SET lock_configuration = true;"+short, "would not keep the ORDER BY")
}
