package tablefunc_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
	"github.com/gadwall-db/gadwall/tablefunc"
)

func TestACatalogOfAProgramTakesWrites(t *testing.T) {
	var heard string
	functions := newToy().functions()
	functions[0].(*tablefunc.Catalog).Write = func(_ context.Context, _ tablefunc.Remote, table tablefunc.TableName, change tablefunc.Change) (tablefunc.Call, error) {
		if change.Kind == tablefunc.InsertNew {
			return tablefunc.Call{}, errors.ErrUnsupported
		}
		return tablefunc.Call{Name: "summing", Args: []string{fmt.Sprint(table.Name, " ", change.Kind, change.Key)}}, nil
	}
	db := sqltest.Open(t, append(functions, &tablefunc.Format{
		Spec:   tablefunc.Spec{Name: "summing"},
		Target: tablefunc.Server,
		Bind: func(_ context.Context, target tablefunc.Target) (*tablefunc.CopyPlan, error) {
			sink := &summingSink{commit: func(sum int64) { heard = fmt.Sprint(target.Path, target.Columns, sum) }}
			return &tablefunc.CopyPlan{Open: func(context.Context, string) (tablefunc.Sink, error) { return sink, nil }}, nil
		},
	})...)
	db.Exec(t, "SET autoinstall_known_extensions = false; ATTACH 'toy://host' AS toy")
	for statement, want := range map[string]string{
		"INSERT INTO toy.orders VALUES (1, 'a'), (2, 'b')":         "orders 0 [][{id INTEGER} {status VARCHAR}] 3",
		"INSERT OR REPLACE INTO toy.ORDERS BY NAME SELECT 4 AS ID": "orders 1 [][{id INTEGER}] 4",
		"CREATE TABLE toy.made (n BIGINT PRIMARY KEY)":             "made 5 [n][{n BIGINT}] 0",
	} {
		if db.Exec(t, statement); heard != want {
			t.Errorf("%s gave %q, not %q", statement, heard, want)
		}
	}
	db.WantError(t, "INSERT INTO toy.orders SELECT 1", "INSERT INTO toy.orders: each row has 1 value, for 2 columns")
	db.WantError(t, "INSERT OR IGNORE INTO toy.people VALUES (1)", "ANTI JOIN")
	db.WantError(t, "UPDATE toy.orders SET status = 'c'", "INSERT OR REPLACE INTO toy.orders")
	db.WantError(t, "DROP TABLE toy.orders", "DROP TABLE toy.orders")
	db.WantError(t, "BEGIN; INSERT INTO toy.people VALUES (1)", "cannot be part of a transaction")
}
