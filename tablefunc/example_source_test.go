package tablefunc_test

import (
	"context"
	"fmt"
	"log"
	"slices"

	"github.com/gadwall-db/gadwall/tablefunc"
)

// A station stands for the client of a server.
type station struct{ readings []string }

// A stationAddress is of a type of our own, so that no other source can be given our pool.
type stationAddress string

func (*station) Secrets() []string { return nil }
func (*station) Close() error      { fmt.Println("closed"); return nil }

func dial() (*station, error) {
	fmt.Println("dialled")
	return &station{[]string{"21.5", "n/a", "19.0"}}, nil
}

var readings = &tablefunc.Table{
	Spec: tablefunc.Spec{
		Name:     "readings",
		Params:   []tablefunc.Param{{Name: "station", Type: tablefunc.Varchar}},
		Named:    tablefunc.LeniencyParams("on_error"),
		External: true,
	},
	Bind: func(_ context.Context, args *tablefunc.Args) (*tablefunc.Plan, error) {
		tolerance, err := tablefunc.ToleranceOf(args, "on_error")
		return &tablefunc.Plan{
			Columns:   []tablefunc.Column{{Name: "celsius", Type: tablefunc.Decimal{Width: 4, Scale: 1}}},
			WholeRows: tolerance.Leniency == tablefunc.DropRow,
			Init: func(ctx context.Context, _ tablefunc.Request) (*tablefunc.Scan, error) {
				return scanStation(ctx, args.String("station"), tolerance)
			},
		}, err
	},
}

func scanStation(ctx context.Context, name string, tolerance tablefunc.Tolerance) (*tablefunc.Scan, error) {
	server, err := tablefunc.Connect(ctx, stationAddress(name), dial)
	if err != nil {
		return nil, err
	}
	tally, err := tolerance.Start(ctx)
	left := slices.Clone(server.readings)
	return tablefunc.Serial(tablefunc.FillFunc(func(_ context.Context, out *tablefunc.Chunk) (rows int, err error) {
		for ; len(left) > 0 && rows < tablefunc.ChunkRows && err == nil; left = left[1:] {
			if err = out.Vector(0).SetString(rows, left[0]); err == nil {
				rows++
				continue
			}
			reject := tablefunc.Reject{Source: name, Reason: "no temperature", Text: left[0]}
			switch tolerance.Leniency {
			case tablefunc.SetNull:
				tally.Null(reject)
				rows, err = rows+1, nil
			case tablefunc.DropRow:
				err = tally.Drop(reject)
			case tablefunc.Fail: // with the setter's error
			}
		}
		return rows, err
	})), err
}

// A source that keeps one connection for each server, and is as lenient as its caller asks.
func Example_source() {
	db, err := tablefunc.Open(tablefunc.Config{
		Functions: []tablefunc.Function{readings},
		Observer:  tablefunc.Observer{Notice: func(n tablefunc.Notice) { fmt.Println(n) }},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	for _, leniency := range []string{"error", "null", "drop"} {
		var values string
		if err := db.QueryRow("SELECT list(celsius)::VARCHAR FROM readings('roof', on_error = ?)", leniency).Scan(&values); err != nil {
			values = err.Error()
		}
		fmt.Println(values)
	}
	// Output:
	// dialled
	// Invalid Input Error: readings: column "celsius" of type DECIMAL(4,1) cannot hold the value: not a number
	// Warning: readings: gave NULL for 1 bad value, such as roof: no temperature
	// [21.5, NULL, 19.0]
	// Warning: readings: dropped 1 bad row, such as roof: no temperature
	// [21.5, 19.0]
	// closed
}
