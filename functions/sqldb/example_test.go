package sqldb_test

import (
	"database/sql"
	"fmt"
	"log"

	"github.com/gadwall-db/gadwall/functions/sqldb"
	"github.com/gadwall-db/gadwall/tablefunc"
)

func ExampleOffer() {
	db, err := tablefunc.Open(tablefunc.Config{Functions: sqldb.Functions()})
	if err != nil {
		log.Print(err)
		return
	}
	defer db.Close()
	shop, err := sql.Open("sqlite3", ":memory:") // or any other driver
	if err != nil {
		log.Print(err)
		return
	}
	defer shop.Close()

	withdraw := sqldb.Offer("shop", shop)
	defer withdraw()
	var city string
	err = db.QueryRow(`FROM sql_query('go:shop', 'SELECT ''Oslo'' AS city')`).Scan(&city)
	fmt.Println(city, err)
	// Output: Oslo <nil>
}
