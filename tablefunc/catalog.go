package tablefunc

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
)

// A Catalog lets a source's databases be attached, and their tables be named after a connection,
// as in FROM shop.orders. It moves no rows: it says which table function reads a table, and which
// format writes one. The Spec's Named parameters are the options of ATTACH, beside READ_ONLY.
type Catalog struct {
	Spec
	// Schemes are the beginnings of the URLs that it serves, such as "mongodb://", in lower case.
	Schemes []string
	// List returns the tables that the server has now. It runs for ATTACH, for a statement that
	// lists or writes tables, and after a name has not been found. It should not cost a round
	// trip for each table.
	List func(ctx context.Context, db Remote) (*Listing, error)
	// Read returns the call of a [Table] that gives all rows of a table. It may be asked about a
	// name that List has not given. The function's Bind must then fail with [ErrNoTable], unless
	// the server has a table that is spelt exactly so.
	Read func(db Remote, table TableName) Call
	// Write, if set, returns the [Format] that makes a change, with the COPY's target as its one
	// positional argument. It has no effects. For a kind that it lacks it returns [errors.ErrUnsupported].
	Write func(ctx context.Context, db Remote, table TableName, change Change) (Call, error)
	// Columns, if set, returns those of a table that take values, in order. Their Type is Varchar for
	// text, an integer type for integers, nil where it is not fixed, and else any other.
	// The format must then follow a Change's
	// Columns, and convert values exactly, text too. Otherwise it is given the names and types that Read shows.
	Columns func(ctx context.Context, db Remote, table TableName) ([]Column, error)
	// Key, if set, is the column that identifies a row in every table. Messages name it.
	Key string
	// Native, if set, returns the call of a [Table] by which the server runs a statement that has the
	// table's name between two texts. It is shown for what no Format can do, such as UPDATE.
	Native func(ctx context.Context, db Remote, before string, table TableName, after string) (Call, error)
	// Drop, if set, removes a table.
	Drop func(ctx context.Context, db Remote, table TableName) error
}

// ErrNoTable is matched by the error of a Bind whose table the server does not have.
var ErrNoTable = errors.New("there is no such table")

func (c *Catalog) check() error {
	if len(c.Schemes) == 0 {
		return fmt.Errorf("catalog %s: it has no Schemes", c.Name)
	}
	return c.checkSpec(c.List != nil && c.Read != nil)
}

// A Remote is a database that is attached, or that a connection names.
type Remote struct {
	// Address holds no secret, so SQL may. [Resolve] gives its URL.
	Address string
	// Options are those of ATTACH. A connection that is not attached has the defaults.
	Options *Args
}

// A TableName is spelt as on the server. The Schema "" is the database's default.
type TableName struct{ Schema, Name string }

// A Listing is what a database holds.
type Listing struct {
	// Tables has views too. Where a database has no schemas, each Schema is "".
	Tables []TableName
	// Default is the schema of a table that is named without one.
	Default string
	// Schemas may name those that hold no table.
	Schemas []string
}

// A Call is a function or a format with its arguments, which are given as text.
type Call struct {
	Name  string
	Args  []string
	Named map[string]string
	// Lists has a format's options that are lists.
	Lists map[string][]string
}

// query returns the SELECT of a table function's rows.
func (c Call) query() string {
	args := each.Map(c.Args, sqltext.String)
	for _, name := range slices.Sorted(maps.Keys(c.Named)) {
		args = append(args, sqltext.Name(name)+" := "+sqltext.String(c.Named[name]))
	}
	return "FROM system.main." + c.Name + "(" + strings.Join(args, ", ") + ")"
}

// Given returns the text of each argument that the call gave, by name.
func (a *Args) Given() map[string]string {
	given := map[string]string{}
	for name := range a.given {
		given[name] = a.String(name)
	}
	return given
}
