package mongo_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/mongotest"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
	"github.com/gadwall-db/gadwall/mongo"
)

func TestExamplesRun(t *testing.T) {
	server := mongotest.Named(t, "mongo-busy") // which has change streams
	f := openOn(t, server)
	f.database = "app"
	const order = `{"customer_id": 7, "status": "shipped", "amount": 19.99, "placed": {"$date": "2024-02-03T00:00:00Z"}, "address": {"city": "Oslo"}}`
	f.insert("orders", order, `{"customer_id": 12, "status": "open", "amount": "5.00"}`)
	t.Cleanup(func() { f.run(`{"dropDatabase": 1}`) })
	examples := slices.Concat(
		sqltest.Examples(t, "mongodb.md"), sqltest.Examples(t, "mongodb-files.md"), sqltest.Examples(t, "mongodb-writing.md"),
		sqltest.Examples(t, "mongodb-sync.md", mongo.Functions()...))

	t.Setenv("MONGODB_URI", server.URI("app"))
	t.Setenv("GADWALL_CONNECTION_SHOP", server.URI("app"))
	t.Chdir(t.TempDir())
	if err := os.MkdirAll("dump/app", 0o700); err != nil {
		t.Fatal(err)
	}
	bsonFile(t, "dump/app/orders.bson", mongotest.Document(t, order))
	bsonFile(t, "orders.json", []byte(order))
	f.tool("mongodump", "--archive=backup.archive.gz", "--gzip")
	toServer := strings.NewReplacer("mongodb://localhost/app", server.URI("app"), "mongodb://localhost", server.URI(""))
	for _, example := range examples {
		f.Exec(t, toServer.Replace(example))
	}
	f.Want(t, `SELECT amount, "address.city" FROM 'orders.parquet'`, "19.99|Oslo", "5.00|NULL")
}
