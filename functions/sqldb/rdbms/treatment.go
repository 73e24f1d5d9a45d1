package rdbms

import (
	"cmp"
	"fmt"

	"github.com/gadwall-db/gadwall/tablefunc"
)

// Pushdown says how to ask a product for the first rows of an order, and for groups.
type Pushdown struct {
	// Treat corrects how a column of its type is usually treated. Without it the product is
	// asked for neither. The name comes quoted.
	Treat func(name string, column Column, usual *Treatment)
	// Nulls is where its indexes have NULL.
	Nulls NullOrder
	// Branch is the format of a part of a UNION that has its own ORDER BY and LIMIT.
	Branch string
	// GivesUp reports whether an error is of a sort or a sum that DuckDB could still do.
	GivesUp func(error) bool
}

// A NullOrder says how NULL compares with values in an ORDER BY.
type NullOrder int

// The orders.
const (
	NullsAnywhere NullOrder = iota
	NullsLeast
	NullsGreatest
)

// A Collation says how far a text column's own comparisons are those of its bytes.
type Collation string

// The collations. Any other may take different texts for equal.
const (
	EqualsBytewise Collation = "equals"
	SortsBytewise  Collation = "sorts"
)

// A Treatment has the expressions by which a server handles a column as DuckDB would.
// Each is "" where there is none.
type Treatment struct {
	// Value compares and sorts as the column does in DuckDB.
	Value string
	// Indexed sorts the usual values so, and lets an index serve.
	Indexed string
	// Usual and Unusual are conditions that split the values, if not all are usual.
	Usual, Unusual string
	// Beyond, if set, returns a condition that an index serves, and that holds of each unusual value
	// that is not less than a usual one. That comes as SQL, and if it is NULL all are wanted.
	Beyond func(usual string) string
	// Strays says that a condition on the column lets all unusual values pass.
	Strays bool
	// Seeks says that only ORDER BY and LIMIT find its least or greatest value in an index.
	Seeks bool

	Group, Count, Min, Max, Sum Form
	// Why completes "the server", for whatever is missing.
	Why string
}

// A Form is a column of a result of groups.
type Form struct {
	SQL string
	// Native is that of the result's column.
	Native any
	// Doubt, if set, is true of a row that would make the result wrong.
	Doubt string
	// MayFail says that the server may give up on it, even after some groups.
	MayFail bool
}

// By makes value the expression that is sorted, grouped and totalled.
func (t *Treatment) By(value string, native any) {
	t.Value, t.Indexed, t.Group = value, value, Form{SQL: value, Native: native}
	t.Min, t.Max = Form{SQL: "MIN(" + value + ")", Native: native}, Form{SQL: "MAX(" + value + ")", Native: native}
	t.Sum = Form{SQL: "SUM(" + value + ")"}
}

// Unsorted leaves only what needs no order.
func (t *Treatment) Unsorted(why string) {
	t.Value, t.Indexed, t.Min, t.Max, t.Sum, t.Why = "", "", Form{}, Form{}, Form{}, why
}

func (t *Treatment) total(of tablefunc.Aggregate) Form {
	switch of {
	case tablefunc.Count:
		return t.Count
	case tablefunc.Min:
		return t.Min
	case tablefunc.Max:
		return t.Max
	case tablefunc.Sum:
		return t.Sum
	}
	return Form{}
}

func (q *Query) treat(i int) Treatment {
	column := q.Columns[i]
	name := q.product.Quote(column.Name)
	if q.mayBeNulled(column) {
		return Treatment{Why: "does not know which values on_error makes NULL"}
	}
	t := Treatment{Count: Form{SQL: "COUNT(" + name + ")"}, Why: q.whyNotCompared(column)}
	switch {
	case column.Retyped, column.Trust == TrustNone, q.product.Treat == nil:
		return t
	case column.Comparison == NotCompared:
	case !column.isText():
		t.By(name, column.Native)
	default:
		if t.By(q.bytewise(name, column), nil); column.Collation == EqualsBytewise || column.Collation == SortsBytewise {
			t.Group = Form{SQL: name, Native: column.Native}
		}
		if column.Trust != TrustAll && !q.product.Recodes {
			t.Unsorted("sorts text in another encoding than UTF-8")
		}
	}
	q.product.Treat(name, column, &t)
	return t
}

// mayBeNulled reports whether on_error may read a value as NULL that is none on the server.
func (q *Query) mayBeNulled(c Column) bool {
	loose := q.product.Job.Loose
	return q.Leniency == tablefunc.SetNull && (c.Comparison != AsInteger || loose != nil && loose(c.Type))
}

func (q *Query) whyNotCompared(c Column) string {
	switch {
	case c.Retyped:
		return fmt.Sprintf("has it in another type than the %v that it is read as", c.Type)
	case c.Trust == TrustNone && q.product.Facts != nil:
		return "does not hold its values to a type"
	}
	return "does not compare its type as DuckDB does"
}

// refusal says why the server cannot do something with a column.
func (q *Query) refusal(what string, column int, why string) error {
	return fmt.Errorf("%s %s stays in DuckDB, as the server %s", what, q.Columns[column].Name, cmp.Or(why, "would give another result"))
}
