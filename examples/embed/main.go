// Command embed opens DuckDB with Gadwall's functions and one of its own. It builds
// unchanged in a module of your own: see docs/install.md.
package main

import (
	"context"
	"fmt"
	"iter"
	"log"
	"strings"

	"github.com/gadwall-db/gadwall/host"
	"github.com/gadwall-db/gadwall/tablefunc"
)

type word struct{ Word string }

var words = tablefunc.FromSeq(tablefunc.Spec{
	Name:   "words",
	Doc:    "The words of a text.",
	Params: []tablefunc.Param{{Name: "text", Type: tablefunc.Varchar}},
}, func(_ context.Context, args *tablefunc.Args) iter.Seq2[word, error] {
	return func(yield func(word, error) bool) {
		for w := range strings.FieldsSeq(args.String("text")) {
			if !yield(word{w}, nil) {
				return
			}
		}
	}
})

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	db, err := host.Open("", host.WithFunctions(words))
	if err != nil {
		return err
	}
	defer db.Close()

	var commonest string
	if err := db.QueryRow("SELECT mode(word) FROM words(?)", "duck duck goose").Scan(&commonest); err != nil {
		return err
	}
	fmt.Println(commonest)
	return nil
}
