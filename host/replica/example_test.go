package replica_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/gadwall-db/gadwall/host"
	"github.com/gadwall-db/gadwall/host/replica"
)

func ExampleRun() {
	dir, err := os.MkdirTemp("", "replica")
	if err != nil {
		log.Print(err)
		return
	}
	defer os.RemoveAll(dir)
	source, target := filepath.Join(dir, "shop.duckdb"), filepath.Join(dir, "copy.sqlite")
	if err := makeShop(source); err != nil {
		log.Print(err)
		return
	}

	err = replica.Run(context.Background(), replica.Options{
		From: source, To: target, // as for --from and --to
		Report: func(r replica.Report) { fmt.Println(r.To, r.Inserted, r.Updated, r.Deleted) },
	})
	fmt.Println(err)
	// Output:
	// orders 2 0 0
	// <nil>
}

func makeShop(path string) error {
	db, err := host.Open(path)
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.Exec("CREATE TABLE orders (id INTEGER PRIMARY KEY); INSERT INTO orders VALUES (1), (2)")
	return err
}
