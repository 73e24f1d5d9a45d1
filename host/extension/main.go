// Command extension is Gadwall's functions as a loadable DuckDB extension. Build it
// with make extension.
package main

import (
	"github.com/gadwall-db/gadwall/host"
	"github.com/gadwall-db/gadwall/tablefunc/extension"
)

func init() { extension.Register(host.Functions) }

func main() {}
