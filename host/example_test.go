package host_test

import (
	"fmt"
	"log"

	"github.com/gadwall-db/gadwall/host"
)

func ExampleOpen() {
	db, err := host.Open("", host.WithSettings(map[string]string{"threads": "2"}))
	if err != nil {
		log.Print(err)
		return
	}
	defer db.Close()

	var total int
	err = db.QueryRow("SELECT sum(id) FROM stream_read([{name: 'id', type: 'long', incr: '1'}], rows = ?)", 4).Scan(&total)
	fmt.Println(total, err)
	// Output: 10 <nil>
}
