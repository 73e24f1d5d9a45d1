// Command embed makes a table function of a Go iterator, and queries it. It builds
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

type word struct {
	Position int
	Text     string
}

var words = tablefunc.FromSeq(
	tablefunc.Spec{Name: "words", Doc: "Splits text into words.", Params: []tablefunc.Param{{Name: "text", Type: tablefunc.Varchar}}},
	func(_ context.Context, args *tablefunc.Args) iter.Seq2[word, error] {
		return func(yield func(word, error) bool) {
			for i, text := range strings.Fields(args.String("text")) {
				if !yield(word{i + 1, text}, nil) {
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

	var text string
	var uses int
	err = db.QueryRow("SELECT text, count(*) FROM words(?) GROUP BY text ORDER BY 2 DESC, min(position)", "to be or not to be").Scan(&text, &uses)
	fmt.Println(text, uses)
	return err
}
