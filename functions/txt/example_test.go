package txt_test

import (
	"fmt"
	"log"

	"github.com/gadwall-db/gadwall/functions/txt"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// The file has semicolons, dates such as 31.01.2024 and numbers such as 1.234,50.
func Example() {
	db, err := tablefunc.Open(tablefunc.Config{Functions: txt.Functions()})
	if err != nil {
		log.Print(err)
		return
	}
	defer db.Close()

	var total float64
	err = db.QueryRow("SELECT sum(total)::DOUBLE FROM txt_read('testdata/sales.csv') WHERE month(day) = 1").Scan(&total)
	fmt.Println(total, err)
	// Output: 1234.5 <nil>
}
