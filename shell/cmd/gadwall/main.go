// Command gadwall runs DuckDB SQL over MongoDB, SQL databases and text files.
package main

import (
	"log"
	"os"

	"github.com/gadwall-db/gadwall/shell"
)

func main() {
	if err := shell.Main(os.Args); err != nil {
		log.Fatal(err)
	}
}
