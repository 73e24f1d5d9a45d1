package tablefunc_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/gadwall-db/gadwall/tablefunc"
)

// tickets stands for a server that has a billion tickets, and can send the newest first.
var tickets = &tablefunc.Table{
	Spec: tablefunc.Spec{Name: "tickets"},
	Bind: func(context.Context, *tablefunc.Args) (*tablefunc.Plan, error) {
		return &tablefunc.Plan{
			Columns: []tablefunc.Column{{Name: "number", Type: tablefunc.BigInt}},
			Push:    pushTickets,
			Init:    scanTickets,
		}, nil
	},
}

func pushTickets(_ context.Context, req tablefunc.Request) (sent string, refusal error) {
	switch {
	case req.Grouping != nil:
		return "", errors.New("the server has no totals")
	case req.Top == nil:
		return "GET /tickets", nil
	case len(req.Where) > 0:
		return "", errors.New("the server cannot filter")
	case len(req.Top.Order) > 0 && !req.Top.Order[0].Descending:
		return "", errors.New("the server sends the newest first")
	}
	return fmt.Sprintf("GET /tickets?newest=%d", req.Top.Rows), nil
}

func scanTickets(_ context.Context, req tablefunc.Request) (*tablefunc.Scan, error) {
	next, last := int64(1e9), int64(1)
	if req.Top != nil {
		last = max(1, next-req.Top.Rows+1)
	}
	return tablefunc.Serial(tablefunc.FillFunc(func(_ context.Context, out *tablefunc.Chunk) (rows int, err error) {
		for ; next >= last && rows < tablefunc.ChunkRows && err == nil; next, rows = next-1, rows+1 {
			err = out.Vector(0).SetInt(rows, next)
		}
		return rows, err
	})), nil
}

// A source that fetches only the rows that a LIMIT needs.
func Example_push() {
	db, err := tablefunc.Open(tablefunc.Config{Functions: []tablefunc.Function{tickets}})
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	var third int64
	err = db.QueryRow("FROM tickets() ORDER BY number DESC LIMIT 1 OFFSET 2").Scan(&third)
	fmt.Println(third, err)
	// Output: 999999998 <nil>
}
