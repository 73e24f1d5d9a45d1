package tablefunc

import "github.com/gadwall-db/gadwall/tablefunc/internal/rewrite"

// A Change is what a statement asks of a [Catalog]'s table.
type Change struct {
	Kind ChangeKind
	// Key has the columns by which rows are matched, or a new table's primary key. It may be nil.
	Key []string
	// NotNull has the columns of a new table that are to take no NULL.
	NotNull []string
	// Columns names the table's column for each of the query's, and ByPosition means all in
	// their order. Both are only for a Catalog that has Columns. Without them the names match.
	Columns    []string
	ByPosition bool
}

// A ChangeKind says what becomes of a table and of the rows that it has.
type ChangeKind int

// The kinds of change. All but the last two are for a table that exists.
const (
	// Insert adds the rows.
	Insert ChangeKind = iota
	// Upsert sets the given columns of the row that has the key, or else adds one.
	Upsert
	// InsertNew leaves out each row whose key the table has.
	InsertNew
	// Delete removes the rows that have the keys.
	Delete
	// Truncate puts the rows, which may be none, in the place of the table's.
	Truncate
	// Create makes a table that does not exist, even for no rows.
	Create
	// Replace is Create, after dropping a table of that name.
	Replace
)

// CarrierColumn is the name for a column that a [Format]'s Study adds to the query for its own
// use. An INSERT does not count it. It has no letter, so that no pattern for COLUMNS is likely to pick it.
const CarrierColumn = rewrite.Carrier
