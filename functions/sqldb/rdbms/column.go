package rdbms

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gadwall-db/gadwall/internal/near"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A Column is a column of a result.
type Column struct {
	// Name is the database's, and may be empty or equal another.
	Name    string
	Type    tablefunc.Type
	NotNull bool

	// unsized marks a number whose type does not say how many digits it has.
	unsized bool
	// untyped marks a column that may hold anything, and inferred has the kinds of value that
	// agree with the type which its values have given it.
	untyped  bool
	inferred kinds
	// narrowed marks a DECIMAL of fewer digits than the database declares.
	narrowed bool
	// geometry marks a BLOB that is WKT when it is read as text.
	geometry bool
	// native is the database's name for the type, where reading depends on it.
	native string
	// tick is the step between two times, where the database rounds a finer constant to it.
	tick       time.Duration
	comparison comparison
	trust      trust
	wire       wireType
	// fromBytes, if set, stores the bytes that a database/sql driver gives.
	fromBytes decoder
}

// A comparison says which conditions on a column the database answers as DuckDB would.
type comparison int

const (
	notCompared comparison = iota
	asInteger
	asValue      // any, for a type other than text
	asClockTime  // any, but the database takes a constant as a time in the session's zone
	asText       // any, once the collation is set aside
	asPaddedText // only equality, since the database ignores spaces at the end
)

// A trust says which constants a column can be compared with.
type trust string

const (
	trustNone  trust = ""
	trustASCII trust = "ascii" // others may not exist in its character set
	trustAll   trust = "all"
	// trustComputed is for a view's column that the database compares by more or less than it
	// shows: a decimal by further digits, an instant by its clock time.
	trustComputed trust = "computed"
)

// unsizedDecimal holds 20 digits before the point and 18 after it.
var unsizedDecimal = tablefunc.Decimal{Width: tablefunc.MaxDecimalWidth, Scale: 18}

func unsizedColumn() Column { return Column{Type: unsizedDecimal, unsized: true, comparison: asValue} }

// decimalColumn takes the scales that some products allow: below 0, and above the precision.
func decimalColumn(precision, scale int) Column {
	t := tablefunc.Decimal{Width: max(precision-min(scale, 0), scale), Scale: max(scale, 0)}
	if t.Width > tablefunc.MaxDecimalWidth {
		return Column{Type: tablefunc.Varchar}
	}
	return Column{Type: t, comparison: asValue}
}

// plainColumn returns a column whose values compare as those of its type usually do.
func plainColumn(t tablefunc.Type) Column {
	c := Column{Type: t}
	switch t {
	case tablefunc.TinyInt, tablefunc.SmallInt, tablefunc.Integer, tablefunc.BigInt,
		tablefunc.UTinyInt, tablefunc.USmallInt, tablefunc.UInteger, tablefunc.UBigInt:
		c.comparison = asInteger
	case tablefunc.Boolean, tablefunc.Float, tablefunc.Double, tablefunc.UUID,
		tablefunc.Date, tablefunc.Time, tablefunc.Timestamp, tablefunc.TimestampTZ:
		c.comparison = asValue
	case tablefunc.Varchar:
		c.comparison = asText
	}
	return c
}

// Types are the user's choices of type.
type Types struct {
	// Numeric, if set, is for numbers without a precision.
	Numeric tablefunc.Type
	// Geometry, if set, is for MySQL's geometries.
	Geometry tablefunc.Type
	Columns  []tablefunc.Column
}

// Apply changes the types of q's columns.
func (t Types) Apply(q *Query) {
	for i, declared := range q.Declared() {
		c, chosen := &q.Columns[i], declared.Type
		if c.unsized && t.Numeric != nil {
			if chosen = t.Numeric; isList(c.Type) {
				chosen = tablefunc.List{Elem: t.Numeric}
			}
		}
		if c.geometry && t.Geometry != nil {
			chosen = t.Geometry
		}
		for _, choice := range t.Columns {
			if strings.EqualFold(choice.Name, declared.Name) {
				chosen, c.untyped = choice.Type, false
			}
		}
		if chosen.String() != c.Type.String() {
			c.Type, c.comparison, c.wire.binary = chosen, notCompared, nil
		}
	}
}

// Check fails if a type is chosen for a column that none of the queries has.
func (t Types) Check(queries ...*Query) error {
	var names []string
	for _, q := range queries {
		for _, c := range q.Declared() {
			names = append(names, c.Name)
		}
	}
	for _, choice := range t.Columns {
		if !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, choice.Name) }) {
			return fmt.Errorf("a type is given for %q, but there is no such column%s", choice.Name, near.Hint(choice.Name, names))
		}
	}
	return nil
}

func isList(t tablefunc.Type) bool {
	_, ok := t.(tablefunc.List)
	return ok
}

// innermost returns the type of the values in a list of any depth, and any other type as it is.
func innermost(t tablefunc.Type) tablefunc.Type {
	if list, ok := t.(tablefunc.List); ok {
		return innermost(list.Elem)
	}
	return t
}
