package mongo_test

import (
	"fmt"
	"log"

	"github.com/gadwall-db/gadwall/mongo"
	"github.com/gadwall-db/gadwall/tablefunc"
)

func Example() {
	db, err := tablefunc.Open(tablefunc.Config{Functions: mongo.Functions()})
	if err != nil {
		log.Print(err)
		return
	}
	defer db.Close()

	uri := server.URI("example") // such as mongodb://localhost/example
	if _, err := db.Exec("COPY (SELECT range AS n FROM range(10)) TO '" + uri + "' (FORMAT mongo, collection 'numbers')"); err != nil {
		log.Print(err)
		return
	}
	var total int
	err = db.QueryRow("SELECT sum(n) FROM mongo_query('numbers', '{n: {$gte: 8}}', uri = ?)", uri).Scan(&total)
	fmt.Println(total, err)
	// Output: 17 <nil>
}
