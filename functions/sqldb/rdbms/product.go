// Package rdbms reads SQL databases into vectors, for the sql_ functions, export and jobs.
// It serves this module's own packages, and may change with any release.
//
// A [Source] opens a [Session], which describes a [Query] without running it and then reads
// it through a [Reader]. It knows no database: each has a package that fills in a [Product].
package rdbms

import (
	"context"
	"database/sql"
	"time"

	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/outline"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A Product is all that differs between databases. What one has no need of may be left out.
type Product struct {
	*dialect.Dialect
	// Server says that its URLs have hosts and a login, and not a path.
	Server  bool
	Connect func(context.Context, *Address) (Conn, error)
	// Drivers are the Go types of its database/sql drivers, of whose pools Borrow takes a connection.
	Drivers []string
	Borrow  func(context.Context, *sql.DB) (Conn, error)
	// Snapshot does the work of [Session.Snapshot], where that takes more than a transaction.
	Snapshot func(context.Context, *Session, []*Query) error
	// Confine, if set, comes before a user's statement, whose effects on the session must end with it.
	Confine func(ctx context.Context, c Conn, statement string) error
	// OnlyPrepares says that describing a statement runs none of it.
	OnlyPrepares bool

	Catalog
	Conditions
	Pushdown
	Job Job
	// Writer is nil for a product that is only read.
	Writer       *Writer
	Transactions Transactions
}

// A Catalog says how to learn of a product's tables.
type Catalog struct {
	// Tables lists the schema, name, kind and estimated rows of every table and view.
	Tables string
	// Names lists the schema and name of every table and view, and each schema with NULL for a
	// name. A third column is 1 for the default schema.
	Names string
	// IsMissing reports whether an error says that there is no such table or schema.
	IsMissing func(error) bool
	// Facts returns a query for the name, NOT NULL (1 or 0) and Trust of each column of
	// a table, each with the table's estimated rows and its identity, and perhaps with its Key,
	// its Collation, and the most bytes that a statement may have.
	// The schema may be "".
	Facts func(schema, table string) (query string, params []any)
	// Stamp returns a cheap query for one row: a digest that changes with any of a table's columns,
	// whether the table is [Query.Plain] (1 or 0), and its estimated rows. It must wait for no lock.
	Stamp func(schema, table string) (query string, params []any)
	// Refine has the last word on a column of a table, whose name comes quoted.
	Refine func(ctx context.Context, c Conn, table string, column *Column)
	// HidesColumns says that SELECT * may leave out columns that Facts lists, in order.
	HidesColumns bool
	// ReportsNulls says that a result's metadata tells rightly which columns can be NULL.
	ReportsNulls bool
}

// A Job is what a job must know to read a product through sql_query, and to write it.
type Job struct {
	// Options are further ones for the call.
	Options []string
	// Loose reports whether a column of a type may hold what the type cannot.
	Loose func(tablefunc.Type) bool
	// Identity is a query of three texts: one that is the same for connections that can see the same
	// tables, the schema of a bare name, and the user.
	Identity string
	// Views is a query of their names.
	Views string
	// Functions is one of the names of those that users have written, or "" if they can write none.
	Functions string
	// ReadOnly are the statements after which a session's queries cannot write.
	ReadOnly []string
	// Opaque are the first words of the statements whose columns may show only when they run.
	Opaque []string
	// Zone is nil where sessions have none.
	Zone func(JobZone) (SessionZone, error)
}

// A JobZone asks for a session in a job's time zone.
type JobZone struct {
	// Name is that of the Location, which time.Local does not tell.
	Name     string
	Location *time.Location
	// Given has the URL and the session statements. A zone that they choose holds.
	Given string
	// Ask returns the rows of a small query.
	Ask func(query string) ([][]string, error)
}

// A SessionZone answers a JobZone.
type SessionZone struct {
	// Statement is "" if there is nothing to do.
	Statement string
	// Check, if set, refuses a query for which the Statement is not exact enough.
	Check func(query string) error
}

// A Conn is a connection to a product.
type Conn interface {
	// Dialect is the product's, under the settings that the session has now.
	Dialect() *dialect.Dialect
	// Describe returns the columns of a statement without its effects: none, if it has no result.
	Describe(ctx context.Context, s *outline.Statement, params []any) ([]Column, error)
	Open(ctx context.Context, q *Query) (Cursor, error)
	// Texts returns a small result. NULL is "".
	Texts(ctx context.Context, query string, params ...any) ([][]string, error)
	Exec(ctx context.Context, statement string, params ...any) (changed int64, err error)
	// Configure runs a statement whose effect on the session ends when the Conn is closed.
	Configure(ctx context.Context, statement string) error
	// Begin makes all further reads see the database as of one moment: that of the first
	// query after it. Called again, it gives up its transaction and begins another.
	Begin(ctx context.Context) error
	Transactor
	// Close stops whatever the connection is running, and ends it.
	Close() error
}

// A Cursor is a result that is being read.
type Cursor interface {
	// Next moves to the next row, and returns about how many bytes it has.
	Next() (size int, ok bool)
	Row
	// Keep returns a copy of the row.
	Keep() Row
	// Finish, called after the last row, returns what ended the result early.
	Finish() error
}

// A Row is a row of a result.
type Row interface {
	Set(field int, v *tablefunc.Vector, row int) error
	// Value returns a field as a database/sql driver would. It need not be quick.
	Value(field int) any
}
