package tablefunc

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/explain"
)

// A Function is a [*Table], a [*Scalar], a [*Format] or a [*Catalog].
type Function interface {
	// Describe returns the function's declaration.
	Describe() Spec
	check() error
}

// A Spec describes a function once. Errors about arguments, help, completion and
// reference pages all come from it.
type Spec struct {
	// Name is in lower case, with underscores.
	Name string
	// Doc says what the function does. Its first sentence stands alone in lists.
	Doc string
	// Params are the positional parameters, which are required unless they say otherwise.
	// Named are given as name = value, and are optional. A Format has only Named ones.
	Params, Named []Param
	// Examples are whole SQL statements.
	Examples []string
	// External says that the function reaches files or the network. It is then
	// refused where DuckDB's enable_external_access is false.
	External bool
}

// A Param describes a parameter.
type Param struct {
	Name string
	// Type is what the argument is converted to, exactly or not at all. A List also
	// takes a lone element, and an Enum takes any letter case. Nil takes any value
	// as it is.
	Type Type
	// Default is the text of the value that the parameter has when left out.
	Default string
	Doc     string
	// Secret keeps the argument out of errors, notices and history.
	Secret bool
	// Optional lets a call of a Table leave out this positional parameter and those after it.
	// It needs a database from [Open].
	Optional bool
}

// Describe returns s.
func (s Spec) Describe() Spec { return s }

var plainName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

func (s Spec) checkSpec(hasCallback bool) error {
	names := paramNames(slices.Concat(s.Params, s.Named))
	switch {
	case slices.ContainsFunc(append(names, s.Name), func(name string) bool { return !plainName.MatchString(name) }):
		return fmt.Errorf("function %q: names must be lower-case letters, digits and underscores", s.Name)
	case len(slices.Compact(slices.Sorted(slices.Values(names)))) < len(names):
		return fmt.Errorf("function %s: two parameters have the same name", s.Name)
	case !hasCallback:
		return fmt.Errorf("function %s: its callback is nil", s.Name)
	}
	for _, p := range slices.Concat(s.Params, s.Named) {
		if _, err := p.fallback(); err != nil {
			return fmt.Errorf("function %s: default of %s: %w", s.Name, p.Name, err)
		}
	}
	return nil
}

func paramNames(params []Param) []string {
	return each.Map(params, func(p Param) string { return p.Name })
}

// A Table is a table function.
type Table struct {
	Spec
	// Bind plans one call. It runs for EXPLAIN and DESCRIBE too, so it must have no
	// effects, and must leave nothing open. DuckDB binds a statement more than once;
	// a database from [Open] reuses the plan then. Each run of a prepared statement
	// binds anew.
	Bind func(ctx context.Context, args *Args) (*Plan, error)
	// Ordered says that the rows of a scan with several threads have an order, which
	// each Fill states through [Chunk.SetPart]. One thread's rows are always in order.
	Ordered bool
	// Close, if set, runs when a database that has the function closes.
	Close func() error
}

func (t *Table) check() error { return t.checkSpec(t.Bind != nil) }

// required returns how many positional arguments a call must give.
func (t *Table) required() int {
	if i := slices.IndexFunc(t.Params, func(p Param) bool { return p.Optional }); i >= 0 {
		return i
	}
	return len(t.Params)
}

// A Plan is a bound call. It may be executed many times, at once too, so nothing
// that it refers to may change.
type Plan struct {
	Columns []Column
	// Rows is an estimate for the planner, or 0 if there is none.
	Rows int64
	// Threads is the most threads that may scan at once. 0 means one.
	Threads int
	// WholeRows asks for every column, in order, whichever the query uses. It is for a
	// source that drops a row for a bad value, so that count(*) agrees with SELECT *.
	WholeRows bool
	// AsksFields makes [Request.Uses] tell which fields of STRUCT columns the query uses, at the
	// cost of planning it once more. That is not done in a transaction or a prepared statement,
	// nor outside a database from [Open].
	AsksFields bool
	// Effects says that an execution changes something, and so must not be repeated.
	Effects bool
	// Eager says that the scan uses a [Participant]'s connection, which does one thing at a time.
	// It then runs to its end before the statement's other such scans begin, and before its
	// [Sink] opens. The rows wait in a temporary file.
	Eager bool
	// Recheck is for a Plan that rests on a schema from an earlier statement. It runs if DuckDB
	// itself fails the statement, as for an unknown column. It looks at the source again, and
	// reports whether the next Bind may differ. The statement then runs once more, where it
	// would after a [Rebind].
	Recheck func(ctx context.Context) (changed bool)
	// Push, if set, asks for more than DuckDB tells a function: a join's keys and the conditions
	// that have no constant as hints, and a [Top] or a [Grouping]. It is shown each Request
	// before Init, and for EXPLAIN, so it must have no effects.
	//
	// It returns what the source would be sent, which EXPLAIN shows without secrets. Or it returns an
	// error that says why it cannot do the Top or the Grouping exactly, and is then shown the Request without.
	Push func(ctx context.Context, req Request) (sent string, refusal error)
	// Init starts an execution. Its context ends when the statement is cancelled or
	// fails, and just before the scan is closed.
	Init func(ctx context.Context, req Request) (*Scan, error)
}

// A Request is what one execution is asked for.
type Request struct {
	// Columns are indexes into the Plan's columns, one for each vector of a [Chunk].
	// There is at least one, even for count(*).
	Columns []int
	// Where holds hints, all of which are true of the rows that the query keeps.
	// The keys of a join come as In, with up to 100,000 values, or as a range.
	Where []Condition
	// At most one of Top and Grouping is set, and only if [Plan.Push] has agreed to it.
	// Where is then the query's whole condition, and no mere hint.
	Top      *Top
	Grouping *Grouping

	standIns *standIns // for the Grouping
	use      explain.Use
	kept     []string // says, for EXPLAIN, what DuckDB does itself and why
	later    []string // and what is known only once the statement runs
	// needless says that a join has no keys for the scan, which is then not started.
	needless bool
}

// Uses reports whether the query may use a field of a STRUCT column, which path names after
// the column's own name. It is true of all unless the Plan AsksFields.
func (r Request) Uses(path ...string) bool { return r.use.Field(path) }

// A Scan is one execution of a [Plan].
type Scan struct {
	// NewScanner runs once for each thread that DuckDB uses, which may be fewer than
	// the Plan allows. So scanners should take their work from a common queue.
	NewScanner func(ctx context.Context) (Scanner, error)
	// Progress, if set, returns the share that is done, from 0 to 1. Any goroutine may
	// call it. Without it the share is the rows so far, out of the Plan's estimate.
	Progress func() float64
	// Close, if set, runs once after every scanner has been closed. Its error is
	// a warning.
	Close func() error
}

// A Scanner produces rows for one thread. If it is an [io.Closer] it is closed
// once, however the scan ends.
type Scanner interface {
	// Fill writes up to ChunkRows rows and returns how many. 0 ends the scanner's work.
	// It must return soon after ctx ends.
	Fill(ctx context.Context, out *Chunk) (int, error)
}

// A FillFunc is a Scanner with nothing to close.
type FillFunc func(ctx context.Context, out *Chunk) (int, error)

// Fill calls f.
func (f FillFunc) Fill(ctx context.Context, out *Chunk) (int, error) { return f(ctx, out) }
