package rdbms

import (
	"context"
	"iter"
	"strings"

	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A Writer is a product's part of FORMAT sql. Its functions run in an open transaction, which
// they do not end. The shared part matches columns, chooses the key, checks each value, empties
// the table for truncate, and finds the rows that the server refuses.
type Writer struct {
	Types dialect.Types
	// Describe returns nil if there is no table of exactly that name, of one or two parts.
	Describe func(ctx context.Context, c Conn, name []string) (*Target, error)
	// Create makes a table, or one that stands in for it until its Publish.
	Create func(ctx context.Context, c Conn, d *Definition) (*Target, error)
	// Start prepares a load. It sets the Encode of each column, and may change its Domain.
	Start func(ctx context.Context, c Conn, l *Load) (*Loader, error)
	// DomainFor, if set, returns the Domain that Start would give a column for values of a type.
	DomainFor func(f Field, from tablefunc.Type) Domain

	// CommitsDDL says that to make or drop a table ends the transaction, so that it cannot be
	// one that other statements share.
	CommitsDDL bool
	// BlocksReaders says that a statement which also reads the database must have read all
	// before it writes. Its rows then wait in a temporary file, and only Describe, Create and
	// Start run before the last has been read.
	BlocksReaders bool
	// AnyKey says that an Upsert may have no Key, and then matches rows by every unique index.
	AnyKey bool
}

// A Definition is a table to be made.
type Definition struct {
	Name []string
	// Columns and Types go together. Key, which may be empty, has some of the Columns.
	Columns, Types, Key []string
	// Replaces is the table that has the Name now, or nil. The statement may be reading it.
	Replaces *Target
}

// Body returns the columns and the key as in CREATE TABLE, with their brackets.
func (d *Definition) Body(in *dialect.Dialect) string {
	var parts []string
	for i, name := range d.Columns {
		parts = append(parts, in.Quote(name)+" "+d.Types[i])
	}
	if len(d.Key) > 0 {
		parts = append(parts, "PRIMARY KEY ("+in.QuoteList(d.Key...)+")")
	}
	return "(" + strings.Join(parts, ", ") + ")"
}

// A Target is a table to be written.
type Target struct {
	// SQL is its name in statements.
	SQL     string
	Columns []*Field
	// Primary is its primary key, if it has one. Unique are the columns of that and of every
	// other unique index which covers whole values of all rows.
	Primary []string
	Unique  [][]string
	// Dependents returns the foreign keys by which a DELETE would change another table.
	Dependents func(ctx context.Context) ([]Dependent, error)
	// Own, if set, stands after FROM for the table's rows without those that it inherits.
	Own string
	// Lock, if set, is a statement that keeps other writers out while truncate runs.
	Lock string
	// View says that its rows are those of other tables.
	View bool
	// Filtered says that the user may not see all of its rows.
	Filtered bool
	// Permanent says that ROLLBACK does not undo what is written.
	Permanent bool
	// Publish, if set, runs after the last row, when the statement reads no more.
	Publish func(ctx context.Context) error
	// Close, if set, always runs last, after the Loader's and before the transaction ends.
	Close func(ctx context.Context) error
	// Native is what the product's own package keeps.
	Native any
}

// A Dependent is a foreign key.
type Dependent struct {
	// Table is its name in statements.
	Table   string
	Columns []string
	// Filtered says that the user may not see all rows of the Table.
	Filtered bool
}

// A Field is a column of a Target.
type Field struct {
	Name string
	// Declared is its type as the database spells it, for messages.
	Declared string
	Domain
	// Untyped says that it keeps each value in the type that the value has.
	Untyped bool
	// NotNull has a NULL refused before it is sent.
	NotNull bool
	// Generated takes no values. Identity numbers the rows, so that replace leaves it alone.
	Generated, Identity bool
	// Default is the SQL of its default, where the product needs that.
	Default string
	Native  any

	// From is the type of the values that a Load has for it.
	From tablefunc.Type
	// Encode appends a value that its Domain holds, or says why it cannot. Many goroutines call it at once.
	Encode Encoder
}

// An Encoder appends a value that is not NULL.
type Encoder func(dst []byte, v *Value) ([]byte, error)

// FieldNames returns the names of the fields.
func FieldNames(fields []*Field) []string {
	return each.Map(fields, func(f *Field) string { return f.Name })
}

// A Mode is what a Load does with a row.
type Mode int

// The modes. Truncate is an Insert, after a DELETE.
const (
	Insert Mode = iota
	// Ignore inserts a row unless a unique index has its values already.
	Ignore
	// Upsert sets the Columns and resets the Reset of the row that has the Key, or else inserts one.
	// It deletes nothing, and a clash in another unique index is a Refusal. Of the rows with one
	// key the last wins.
	Upsert
	// Delete has only the Key as its Columns.
	Delete
)

// A Load is what one statement writes.
type Load struct {
	*Target
	Mode Mode
	// Columns are those that each row has, in order. Key is some of them, and is never NULL. That
	// of an Upsert is one of the target's Unique.
	Columns, Key []*Field
	// Reset go back to their defaults in an Upsert.
	Reset []*Field
}

// A Loader sends the rows of a Load.
type Loader struct {
	Layout
	// Write applies rows in order, and returns how many of them the table took, or for Delete how
	// many it lost. A row that changes nothing, or that a later one overwrites, is taken too.
	// After a [Refusal], what it has done is rolled back, and it may be called again.
	Write func(ctx context.Context, rows iter.Seq[Rows]) (int64, error)
	// Streams asks for all rows in one Write, unless bad rows are to be dropped. Otherwise each
	// has a few megabytes and a savepoint, and a Refusal without a Row is traced to one.
	Streams bool
	// Local says that a Write costs no round trip, so that it may have few rows.
	Local bool
	// Close, if set, always runs last, before the transaction ends.
	Close func(ctx context.Context) error
}

// A Layout has the bytes around the values of a row.
type Layout struct{ Before, Between, After, Null string }

// Rows are encoded rows, which last until the next are asked for.
type Rows struct {
	Data []byte
	// Starts has where each row begins in Data, and then where the last one ends.
	Starts []int
}

// Len returns the number of rows.
func (r Rows) Len() int { return len(r.Starts) - 1 }

// Bytes returns all the rows.
func (r Rows) Bytes() []byte { return r.Data[r.Starts[0]:r.Starts[r.Len()]] }

// Slice returns the rows from first up to end.
func (r Rows) Slice(first, end int) Rows { return Rows{r.Data, r.Starts[first : end+1]} }

// A Refusal is a server's error that is the fault of a row: a duplicate, a constraint, a bad value.
type Refusal struct {
	// Row counts from 1 in the call of Write. It is 0 if it is unknown.
	Row int64
	Err error
}

func (r *Refusal) Error() string { return r.Err.Error() }
func (r *Refusal) Unwrap() error { return r.Err }
