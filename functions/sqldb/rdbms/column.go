package rdbms

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A Column is a column of a result.
type Column struct {
	// Name is the database's, and may be empty or equal another.
	Name    string
	Type    tablefunc.Type
	NotNull bool

	// Unsized marks a number whose type does not say how many digits it has.
	Unsized bool
	// Untyped marks a column that may hold anything, and inferred has the kinds of value that
	// agree with the type which its values have given it.
	Untyped  bool
	inferred kinds
	// Geometry marks a BLOB that is WKT when it is read as text.
	Geometry bool
	// Retyped says that the user has chosen another Type than the database's.
	Retyped bool
	// Computed marks a column of groups, which is not the table's own.
	Computed   bool
	Collation  Collation
	Comparison Comparison
	Trust      Trust
	Key        Key
	// Native is what the product's own package keeps about the type.
	Native any
}

// A Comparison says which conditions on a column the database answers as DuckDB would.
type Comparison int

// The comparisons.
const (
	NotCompared Comparison = iota
	AsInteger
	AsValue      // any, for a type other than text
	AsText       // any, once the collation is set aside
	AsPaddedText // likewise, but its type's own equality is loose too, as about spaces at the end
	AsLabel      // any, but only of its text, since its type refuses other constants than its own
)

func (c Column) isText() bool { return c.Comparison >= AsText }

// A Trust says which constants a column can be compared with.
type Trust string

// The kinds of trust.
const (
	TrustNone  Trust = ""
	TrustASCII Trust = "ascii" // others may not exist in its character set
	TrustAll   Trust = "all"
	// TrustComputed is for a view's column that the database compares by more or less than it
	// shows: a decimal by further digits, an instant by its clock time.
	TrustComputed Trust = "computed"
)

// UnsizedDecimal holds 20 digits before the point and 18 after it.
var UnsizedDecimal = tablefunc.Decimal{Width: tablefunc.MaxDecimalWidth, Scale: 18}

// UnsizedColumn is for a number without a precision.
func UnsizedColumn() Column { return Column{Type: UnsizedDecimal, Unsized: true, Comparison: AsValue} }

// DecimalColumn takes the scales that some products allow: below 0, and above the precision.
func DecimalColumn(precision, scale int) Column {
	t := tablefunc.Decimal{Width: max(precision-min(scale, 0), scale), Scale: max(scale, 0)}
	if t.Width > tablefunc.MaxDecimalWidth {
		return Column{Type: tablefunc.Varchar}
	}
	return Column{Type: t, Comparison: AsValue}
}

// PlainColumn returns a column whose values compare as those of its type usually do.
func PlainColumn(t tablefunc.Type) Column {
	c := Column{Type: t}
	switch t {
	case tablefunc.TinyInt, tablefunc.SmallInt, tablefunc.Integer, tablefunc.BigInt,
		tablefunc.UTinyInt, tablefunc.USmallInt, tablefunc.UInteger, tablefunc.UBigInt:
		c.Comparison = AsInteger
	case tablefunc.Boolean, tablefunc.Float, tablefunc.Double, tablefunc.UUID,
		tablefunc.Date, tablefunc.Time, tablefunc.Timestamp, tablefunc.TimestampTZ:
		c.Comparison = AsValue
	case tablefunc.Varchar:
		c.Comparison = AsText
	}
	return c
}

// Types are the user's choices of type.
type Types struct {
	// Numeric, if set, is for numbers without a precision.
	Numeric tablefunc.Type
	// Geometry, if set, is for geometries.
	Geometry tablefunc.Type
	Columns  []tablefunc.Column
}

// Apply changes the types of q's columns.
func (t Types) Apply(q *Query) {
	for i, declared := range q.Declared() {
		c, chosen := &q.Columns[i], declared.Type
		if c.Unsized && t.Numeric != nil {
			if chosen = t.Numeric; tablefunc.Is[tablefunc.List](c.Type) {
				chosen = tablefunc.List{Elem: t.Numeric}
			}
		}
		if c.Geometry && t.Geometry != nil {
			chosen = t.Geometry
		}
		for _, choice := range t.Columns {
			if strings.EqualFold(choice.Name, declared.Name) {
				chosen, c.Untyped = choice.Type, false
			}
		}
		if chosen.String() != c.Type.String() {
			c.Type, c.Comparison, c.Retyped = chosen, NotCompared, true
		}
	}
}

// Check fails if a type is chosen for a column that none of the queries has.
func (t Types) Check(queries ...*Query) error {
	var names []string
	for _, q := range queries {
		names = append(names, tablefunc.UniqueNames(q.Names())...)
	}
	for _, choice := range t.Columns {
		if !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, choice.Name) }) {
			return fmt.Errorf("a type is given for %q, but there is no such column%s", choice.Name, prose.Hint(choice.Name, names))
		}
	}
	return nil
}

// kinds is a set of the kinds of value that a column without a type may hold.
type kinds uint8

const (
	shortInteger kinds = 1 << iota // a DOUBLE holds it too
	longInteger
	realKind
	textKind
	blobKind

	anyKind = 1<<iota - 1
)

func kindOf(value any) kinds {
	switch x := value.(type) {
	case []byte:
		return blobKind
	case nil:
		return 0
	case int64:
		if -1<<53 <= x && x <= 1<<53 {
			return shortInteger
		}
		return longInteger
	case float64:
		return realKind
	}
	return textKind
}

// fit returns the type for values of these kinds, and all the kinds that have that type.
func (k kinds) fit() (tablefunc.Type, kinds) {
	for _, choice := range []struct {
		tablefunc.Basic
		kinds
	}{
		{tablefunc.Varchar, textKind}, {tablefunc.BigInt, shortInteger | longInteger},
		{tablefunc.Double, shortInteger | realKind}, {tablefunc.Blob, blobKind},
	} {
		if k&^choice.kinds == 0 {
			return choice.Basic, choice.kinds
		}
	}
	return tablefunc.Varchar, anyKind
}

// AllRows asks [Session.Infer] to look at every row.
const AllRows = -1

// Infer gives types to the columns that have none, from their values in the first rows. It
// leaves a statement alone that does more than read.
func (s *Session) Infer(ctx context.Context, q *Query, rows int64) error {
	var untyped []int
	for i, c := range q.Columns {
		if c.Untyped && q.onlyReads {
			untyped = append(untyped, i)
		}
	}
	if len(untyped) == 0 || rows == 0 {
		return nil
	}
	sample, fields, _ := q.Narrow(tablefunc.Request{Columns: untyped}) // only a Top or a Grouping is refused
	result, err := s.Open(ctx, sample)
	if err != nil {
		return err
	}
	seen := make([]kinds, len(fields))
	for ; rows != 0; rows-- {
		if _, ok := result.Next(); !ok {
			err = result.Finish()
			break
		}
		for i, field := range fields {
			seen[i] |= kindOf(result.Value(field))
		}
	}
	for i, column := range untyped {
		q.Columns[column].Type, q.Columns[column].inferred = seen[i].fit()
	}
	return err
}

// A MisfitError is a value of another kind than those that gave its column a type.
type MisfitError struct{ Column tablefunc.Column }

func (e *MisfitError) Error() string {
	return fmt.Sprintf("column %q is %v by its earlier values, but the next is of another kind", e.Column.Name, e.Column.Type)
}

// misfit looks in a row for a value that its inferred column would convert, such as the text '007'.
func (q *Query) misfit(row Row) error {
	for i := range q.Columns {
		if allowed := q.Columns[i].inferred; allowed != 0 && kindOf(row.Value(i))&^allowed != 0 {
			return &MisfitError{q.Declared()[i]}
		}
	}
	return nil
}
