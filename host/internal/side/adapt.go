package side

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// Learnt is what a table's values have taught about how to read it. Sync keeps it from run to run.
type Learnt struct {
	// Types has the columns of an SQL table that are read as another type than the usual.
	Types map[string]string `json:"types,omitempty"`
	// Shape is what has been seen of a collection's documents.
	Shape string `json:"shape,omitempty"`
}

// Snapshot returns a copy that Adapt leaves alone.
func (l Learnt) Snapshot() Learnt {
	l.Types = maps.Clone(l.Types)
	return l
}

// An Adaptation says what to do about a failed read.
type Adaptation int

// The adaptations.
const (
	// Failed leaves the error as it is.
	Failed Adaptation = iota
	// Widened has the statement made anew from the table's Relation, and run again.
	Widened
	// Respelled is Widened, but what was read before is spelt otherwise now, and must be read again too.
	Respelled
)

// Adapt changes how the table is read, if a statement has failed at a value that another type would hold.
func (t *Table) Adapt(ctx context.Context, failure error) (Adaptation, error) {
	if t.Side.Kind == Mongo {
		return t.reshape(ctx, failure)
	}
	bad, ok := errors.AsType[*rdbms.ValueError](failure)
	if !ok {
		return Failed, failure
	}
	i := slices.IndexFunc(t.Columns, func(c tablefunc.Column) bool {
		return c.Name == bad.Column.Name && c.Type.String() == bad.Column.Type.String()
	})
	if i < 0 || t.Types[bad.Column.Name] == tablefunc.Blob.String() {
		return Failed, failure
	}
	t.Columns[i].Type, t.Types[bad.Column.Name] = bad.Refuge(), bad.Refuge().String()
	return Respelled, nil // the server's text of a value is not DuckDB's
}
