// Command gadwall runs DuckDB SQL over MongoDB, SQL databases and text files.
package main

import (
	"os"

	"github.com/gadwall-db/gadwall/shell"
)

func main() { os.Exit(shell.Main(os.Args)) }
