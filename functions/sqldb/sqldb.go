// Package sqldb declares the functions of one source.
package sqldb

import "github.com/gadwall-db/gadwall/tablefunc"

// Functions returns the package's functions, for one database.
func Functions() []tablefunc.Function { return nil }
