// Package mongo declares the functions of one source.
package mongo

import "github.com/gadwall-db/gadwall/tablefunc"

// Functions returns the package's functions, for one database.
func Functions() []tablefunc.Function { return nil }
