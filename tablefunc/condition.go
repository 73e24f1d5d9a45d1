package tablefunc

import (
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
)

// An Op is the operator of a [Condition].
type Op string

// The operators. More may come, so treat an unknown one as true.
const (
	Equal        Op = "="
	NotEqual     Op = "<>"
	Less         Op = "<"
	LessEqual    Op = "<="
	Greater      Op = ">"
	GreaterEqual Op = ">="
	In           Op = "IN"
	NotIn        Op = "NOT IN"
	IsNull       Op = "IS NULL"
	IsNotNull    Op = "IS NOT NULL"
	// Prefix is LIKE 'text%', with the plain text as its value.
	Prefix Op = "^@"
	And    Op = "AND"
	Or     Op = "OR"
)

// A Condition is true of every row that the query will keep, by SQL's rules: a
// comparison with NULL is not true, text compares byte by byte, and NaN is the
// greatest number and equals itself.
//
// It is a hint. DuckDB checks every row itself, so a source may ignore a condition or
// return more rows than match it, but never fewer.
type Condition struct {
	Op Op
	// Column is an index into the Plan's columns, and Path names the STRUCT fields
	// that lead from there to the value. And and Or have neither.
	Column int
	Path   []string
	// Values are of the same type as what they are compared with, and not NULL. There
	// is one, except that In and NotIn have several and the NULL tests none.
	Values []Value
	// Terms are the operands of And and Or.
	Terms []Condition
}

// String returns the condition in a form like SQL, with columns as #0, #1, and so on.
func (c Condition) String() string {
	if c.Op == And || c.Op == Or {
		return "(" + each.Join(c.Terms, " "+string(c.Op)+" ", Condition.String) + ")"
	}
	place := strings.Join(append([]string{"#" + strconv.Itoa(c.Column)}, c.Path...), ".")
	return strings.TrimSpace(place + " " + string(c.Op) + " " + each.Join(c.Values, ", ", Value.String))
}
