// Package host opens DuckDB with all of Gadwall's functions in it.
package host

import (
	"database/sql"
	"maps"
	"slices"

	"github.com/gadwall-db/gadwall/functions/sqldb"
	"github.com/gadwall-db/gadwall/functions/stream"
	"github.com/gadwall-db/gadwall/functions/txt"
	"github.com/gadwall-db/gadwall/mongo"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// Functions returns a new set of the built-in functions, for one database.
func Functions() []tablefunc.Function {
	return slices.Concat(mongo.Functions(), txt.Functions(), sqldb.Functions(), stream.Functions())
}

// An Option changes how [Open] opens a database.
type Option func(*tablefunc.Config)

// WithFunctions adds a program's own functions.
func WithFunctions(functions ...tablefunc.Function) Option {
	return func(c *tablefunc.Config) { c.Functions = append(c.Functions, functions...) }
}

// WithSettings sets DuckDB's own options, such as "threads" and "access_mode".
func WithSettings(settings map[string]string) Option {
	return func(c *tablefunc.Config) { maps.Copy(c.Settings, settings) }
}

// WithObserver sends warnings and progress to o. Without it, warnings go to
// standard error.
func WithObserver(o tablefunc.Observer) Option {
	return func(c *tablefunc.Config) { c.Observer = o }
}

// Open opens the database file at path, or a new database in memory if path is "".
// It is [tablefunc.Open] with the built-in functions.
func Open(path string, options ...Option) (*sql.DB, error) {
	config := tablefunc.Config{Path: path, Settings: map[string]string{}, Functions: Functions()}
	for _, option := range options {
		option(&config)
	}
	return tablefunc.Open(config)
}
