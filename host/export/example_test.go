package export_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/gadwall-db/gadwall/host"
	"github.com/gadwall-db/gadwall/host/export"
)

func ExampleQuery() {
	dir, err := os.MkdirTemp("", "export")
	if err != nil {
		log.Print(err)
		return
	}
	defer os.RemoveAll(dir)
	db, err := host.Open("") // or any other *sql.DB
	if err != nil {
		log.Print(err)
		return
	}
	defer db.Close()

	const days = "SELECT DATE '2024-02-28' + range::INT AS day FROM range(3)"
	file, err := export.Query(context.Background(), export.FromDB(db), dir, "days", days, export.Options{Codec: "zstd"})
	fmt.Println(filepath.Base(file.Path), file.Rows, err)
	// Output: days.parquet 3 <nil>
}
