// Package extension makes functions written with [tablefunc] into a file that stock
// DuckDB loads. The file has no engine inside, and uses only the stable C API.
//
// An extension is a main package that calls [Register]:
//
//	func init() {
//		extension.Register(func() []tablefunc.Function { return []tablefunc.Function{primes} })
//	}
//
//	func main() {}
//
// This command, in the package's folder, builds it:
//
//	go run github.com/gadwall-db/gadwall/tablefunc/extension/build -o primes.duckdb_extension
//
// The functions give the same rows as in a database from [tablefunc.Open], but:
//
//   - A table function sees no conditions, and a [tablefunc.Format] is left out.
//   - A context ends when its scan fails or closes, not when the user interrupts.
//     DuckDB acts on an interruption once Fill has returned.
//   - Warnings go to standard error.
//   - The code cannot open a DuckDB database of its own.
//
// A panic in a callback is an SQL error. One in an init function, or in a goroutine
// that the code starts, ends the host's process.
package extension

import (
	"github.com/gadwall-db/gadwall/tablefunc"
	"github.com/gadwall-db/gadwall/tablefunc/internal/capi"
)

// Register adds functions to the extension. Call it from an init function, since
// DuckDB never runs main. Each database that loads the extension calls functions once.
func Register(functions func() []tablefunc.Function) {
	capi.Offers = append(capi.Offers, functions)
}
