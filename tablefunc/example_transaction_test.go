package tablefunc_test

import (
	"context"
	"fmt"
	"log"

	"github.com/gadwall-db/gadwall/tablefunc"
)

// A ledgerTx stands for a transaction on a server.
type ledgerTx struct {
	url     string
	entries []string
}

func (tx *ledgerTx) Commit(context.Context) error   { fmt.Println("committed", tx.entries); return nil }
func (tx *ledgerTx) Rollback(context.Context) error { fmt.Println("undone", tx.entries); return nil }

func post(ctx context.Context, url, entry string) error {
	if !tablefunc.StatementOf(ctx).InTransaction {
		return (&ledgerTx{url, []string{entry}}).Commit(ctx)
	}
	tx, err := tablefunc.Enlist(ctx, func() (*ledgerTx, error) { return &ledgerTx{url: url}, nil })
	if err != nil {
		return err
	}
	if tx.url != url {
		return tablefunc.ErrSecondDatabase
	}
	tx.entries = append(tx.entries, entry)
	return nil
}

// A function whose writes follow COMMIT and ROLLBACK.
func ExampleEnlist() {
	ledger := &tablefunc.Table{
		Spec: tablefunc.Spec{Name: "post", Params: []tablefunc.Param{{Name: "entry", Type: tablefunc.Varchar}}},
		Bind: func(_ context.Context, args *tablefunc.Args) (*tablefunc.Plan, error) {
			return &tablefunc.Plan{
				Columns: []tablefunc.Column{{Name: "done", Type: tablefunc.Boolean}},
				Effects: true,
				Init: func(ctx context.Context, _ tablefunc.Request) (*tablefunc.Scan, error) {
					noRows := tablefunc.FillFunc(func(context.Context, *tablefunc.Chunk) (int, error) { return 0, nil })
					return tablefunc.Serial(noRows), post(ctx, "ledger://town", args.String("entry"))
				},
			}, nil
		},
	}
	db, err := tablefunc.Open(tablefunc.Config{Functions: []tablefunc.Function{ledger}})
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	_, err = db.Exec("FROM post('a'); BEGIN; FROM post('b'); ROLLBACK; BEGIN; FROM post('c'); FROM post('d'); COMMIT")
	fmt.Println(err)
	// Output:
	// committed [a]
	// undone [b]
	// committed [c d]
	// <nil>
}
