// Package stream declares the functions of one source.
package stream

import "github.com/gadwall-db/gadwall/tablefunc"

// Functions returns the package's functions, for one database.
func Functions() []tablefunc.Function { return nil }
