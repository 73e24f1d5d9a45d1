// Command demo joins orders in a throwaway MongoDB with a folder of CSV files.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/gadwall-db/gadwall/internal/testkit/mongotest"
	"github.com/gadwall-db/gadwall/internal/testkit/tools"
)

const lookup = `FROM mongo_query(
    'tab1',
    '{ "col1": "foo", "col2": { "$lt": 42 } }',
    columns = '["col1", "col2", "col3"]',
    hostname = 'localhost',
    port = %d,
    database = 'db1'
);`

const join = `SELECT
    c.region,
    count(*)                     AS orders,
    sum(o.amount::DECIMAL(10,2)) AS revenue
FROM %s AS o
JOIN 'customers/*.csv' AS c
  ON c.customer_id = o.customer_id
GROUP BY c.region;`

const shippedOrders = `mongo_query(
         'orders',
         '{ "status": "shipped" }',
         columns = '["customer_id", "amount"]',
         port = %d,
         database = 'app'
     )`

const customers = 400

var regions = []string{"north", "east", "south", "west"}

func main() {
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "gadwall-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := writeCustomers(filepath.Join(dir, "customers")); err != nil {
		return err
	}
	if _, err := tools.Find("mongod", "mongodb"); err != nil {
		fmt.Println("There is no mongod, so the join reads a generated dump instead of a server.")
		return joinDump(ctx, dir)
	}

	server, err := mongotest.Start()
	if err != nil {
		return err
	}
	defer server.Stop()
	fmt.Printf("Started a throwaway mongod on %s.\n", server.Address())
	type row struct {
		Col1 string
		Col2 int32
		Col3 string
	}
	_, rowsErr := server.Client.Database("db1").Collection("tab1").InsertMany(ctx,
		[]row{{"foo", 10, "match-a"}, {"foo", 41, "match-b"}, {"foo", 42, "too large"}, {"bar", 1, "not foo"}})
	_, err = server.Client.Database("app").Collection("orders").InsertMany(ctx, orders())
	if err = errors.Join(rowsErr, err); err != nil {
		return err
	}
	return show(ctx, dir, fmt.Sprintf(lookup, server.Port), fmt.Sprintf(join, fmt.Sprintf(shippedOrders, server.Port)))
}

func joinDump(ctx context.Context, dir string) error {
	var dump []byte
	for _, o := range orders() {
		doc, err := bson.Marshal(o)
		if err != nil {
			return err
		}
		dump = append(dump, doc...)
	}
	if err := os.WriteFile(filepath.Join(dir, "orders.bson"), dump, 0o600); err != nil {
		return err
	}
	return show(ctx, dir, fmt.Sprintf(join, "(FROM bson_read('orders.bson') WHERE status = 'shipped')"))
}

type order struct {
	Customer int32 `bson:"customer_id"`
	Status   string
	Amount   float64
}

func orders() []order {
	all := make([]order, 20000)
	for i := range all {
		all[i] = order{int32(i * 7 % customers), []string{"shipped", "shipped", "open"}[i%3], float64(500+i*37%20000) / 100}
	}
	return all
}

func writeCustomers(dir string) error {
	err := os.Mkdir(dir, 0o700)
	for first, region := range regions {
		var text strings.Builder
		text.WriteString("customer_id,region\n")
		for id := first; id < customers; id += len(regions) {
			fmt.Fprintf(&text, "%d,%s\n", id, region)
		}
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, region+".csv"), []byte(text.String()), 0o600))
	}
	return err
}

func show(ctx context.Context, dir string, statements ...string) error {
	gadwall, err := tools.Gadwall(dir)
	if err != nil {
		return err
	}
	for _, statement := range statements {
		fmt.Printf("\n%s\n\n", statement)
		cmd := exec.CommandContext(ctx, gadwall, "-c", statement)
		cmd.Dir, cmd.Stdout, cmd.Stderr = dir, os.Stdout, os.Stderr
		if err := cmd.Run(); err != nil {
			return err
		}
	}
	return nil
}
