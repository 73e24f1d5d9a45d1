// Package way is the contract between sync and its ways of finding what has changed in a source.
// A way reads the source and stages rows in the engine. It never writes the target.
package way

import (
	"context"
	"errors"
	"os"
	"strconv"

	"github.com/gadwall-db/gadwall/host/internal/side"
)

// A Position is a way's own text for what the copy of a table has had. It commits with the rows,
// comes back only to a way of the same Name, and holds no password.
type Position string

// A Way finds changes. One serves all tables of a source for as long as it stays connected.
type Way interface {
	// Name is what a run prints, such as "change stream".
	Name() string
	// Mark returns the present position. It is called BEFORE a table is first loaded or read whole,
	// so that Changes from there has all that is written meanwhile.
	Mark(ctx context.Context, t *side.Table) (Position, error)
	// Changes finds what has happened to a table that has a key. It fails with [ErrLost] if it cannot tell.
	// It is called again, with the same position, if [side.Table.Adapt] mends its error.
	Changes(ctx context.Context, t *side.Table, since Position, copied Copy) (Changes, error)
}

// A Copy is a table in the target. It gives what stands after FROM, with the source's names for the columns.
type Copy interface {
	// Keys has the key's columns.
	Keys() string
	// KeysIn is Keys where the first column lies in one of some ranges, which do not overlap.
	KeysIn([]Range) string
	// Lookup is Keys among those that a query gives, and costs about as much as those.
	Lookup(ctx context.Context, keys string) (string, error)
}

// A Range has ends that are SQL constants: whole numbers, or dates, times or UUIDs in quotes. An open end is "".
type Range struct{ From, Before string }

// Condition returns the SQL that tests a column.
func (r Range) Condition(column string) string {
	switch {
	case r.From == "" && r.Before == "":
		return "1 = 1"
	case r.From == "":
		return column + " < " + r.Before
	case r.Before == "":
		return column + " >= " + r.From
	}
	return column + " >= " + r.From + " AND " + column + " < " + r.Before
}

// A Reader is a Way whose position must come from the same statement as the rows.
type Reader interface {
	// Read takes the place of Mark where a table is compared whole. It stages all rows, and sets Rows and Next.
	Read(ctx context.Context, t *side.Table) (Changes, error)
}

// A Finisher is a Way that amends its position once a first load, or a comparison of the whole table, has committed.
// A kill may come first, so the old position must serve too.
type Finisher interface {
	Finish(ctx context.Context, t *side.Table, at Position, copied Copy) (Position, error)
}

// ErrLost has sync call Mark, compare the whole table, and go on.
var ErrLost = errors.New("comparing it whole")

// Lost is [ErrLost] with a reason to print, such as "the table was truncated".
type Lost string

func (l Lost) Error() string { return string(l) }
func (Lost) Unwrap() error   { return ErrLost }

// Changes bring a copy to a position. Each query may be "", and may be read more than once, so it
// reads tables from [side.Engine.Stage]. Those are dropped when the table's run ends.
type Changes struct {
	// Rows gives whole rows, one for each key. They may be ones that the copy has already.
	Rows string
	// Gone gives the key columns of rows to delete. A key that is also in Rows stays.
	Gone string
	Next Position
	// Overdue has Next committed at once, also if nothing has changed.
	Overdue bool
}

// A Log is a Way whose cost is that of the changes, so that --follow asks it twice a second.
type Log interface {
	Way
	// Begin comes first in each round, with every table that it serves, so that one read may serve them all.
	// What it stages lasts until the round ends.
	Begin(ctx context.Context, tables []Followed) error
	// Committed ends a round, with the position that each of those tables has in the target now. One
	// that has failed still has its old one.
	Committed(ctx context.Context, tables []Followed) error
}

// A Followed is a table with its position, which is "" if Mark is yet to be called.
type Followed struct {
	*side.Table
	Position Position
}

// A Place is how far a first load has come.
type Place struct {
	// Position starts as that of Mark. A Cutter may keep it, or add what it learns from each part.
	Position Position
	// After is the Cutter's own text for the end of the last part, and "" before the first.
	After string
}

// A Cutter returns the next part of a first load of a table that has a key. The parts together have
// each key at most once. A Way that is also a Cutter, by its method Cut, cuts its own tables.
type Cutter interface {
	Cut(ctx context.Context, t *side.Table, at Place) (Part, error)
}

// A Part is some seconds' worth of a first load. It commits by itself, and what it has staged is then dropped.
type Part struct {
	// Rows is a query that is read once, so it may stream from the source. Its columns may differ from the last part's.
	Rows string
	Next Place
	Last bool
}

// A Surveyor is a Way that looks at all chosen tables at once, before it is asked whether it serves each.
type Surveyor interface {
	Survey(ctx context.Context, tables []side.Name) error
}

// PartRows is the most rows that a Part should have.
func PartRows() int64 {
	if rows, err := strconv.ParseInt(os.Getenv("GADWALL_SYNC_PART_ROWS"), 10, 32); err == nil && rows > 0 {
		return rows
	}
	return 1_000_000
}

// A Choosy is a Way that serves only some tables. The others go to the next way.
type Choosy interface {
	Serves(t *side.Table) bool
}
