package tablefunc_test

import (
	"context"
	"fmt"
	"iter"
	"log"

	"github.com/gadwall-db/gadwall/tablefunc"
)

func printOne(function tablefunc.Function, query string) {
	db, err := tablefunc.Open(tablefunc.Config{Functions: []tablefunc.Function{function}})
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	var answer string
	if err := db.QueryRow(query).Scan(&answer); err != nil {
		answer = err.Error()
	}
	fmt.Println(answer)
}

func ExampleFromSeq() {
	type planet struct {
		Name  string
		Moons []string
	}
	planets := tablefunc.FromSeq(tablefunc.Spec{Name: "planets"}, func(context.Context, *tablefunc.Args) iter.Seq2[planet, error] {
		return func(yield func(planet, error) bool) {
			_ = yield(planet{"Earth", []string{"Moon"}}, nil) && yield(planet{"Mars", []string{"Phobos", "Deimos"}}, nil)
		}
	})
	printOne(planets, "SELECT name FROM planets() WHERE 'Phobos' IN moons")
	// Output: Mars
}

func ExampleTable() {
	squares := &tablefunc.Table{
		Spec: tablefunc.Spec{
			Name:   "squares",
			Doc:    "Lists the first square numbers.",
			Params: []tablefunc.Param{{Name: "count", Type: tablefunc.BigInt}},
		},
		Bind: func(_ context.Context, args *tablefunc.Args) (*tablefunc.Plan, error) {
			count := args.Int("count")
			return &tablefunc.Plan{
				Columns: []tablefunc.Column{{Name: "square", Type: tablefunc.Integer}},
				Rows:    count,
				Init: func(context.Context, tablefunc.Request) (*tablefunc.Scan, error) {
					var n int64 // state belongs to the execution, not to the plan
					return tablefunc.Serial(tablefunc.FillFunc(func(_ context.Context, out *tablefunc.Chunk) (rows int, err error) {
						for ; rows < tablefunc.ChunkRows && n < count && err == nil; rows++ {
							n++
							err = out.Vector(0).SetInt(rows, n*n)
						}
						return rows, err
					})), nil
				},
			}, nil
		},
	}
	printOne(squares, "SELECT sum(square)::VARCHAR FROM squares(3)")
	printOne(squares, "SELECT sum(square)::VARCHAR FROM squares(50000)")
	// Output:
	// 14
	// Invalid Input Error: squares: column "square" of type INTEGER cannot hold the value: out of range
}
