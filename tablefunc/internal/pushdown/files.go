package pushdown

import (
	"regexp"
	"slices"

	"github.com/tidwall/gjson"
)

var fileRefusal = regexp.MustCompile(`^(CSVReaderSerialize|JSONScan Serialize) not implemented|^Operator 'LOGICAL_GET' does not support`)

// RefusesFile reports whether an error of [Parse] may be about a reader of files.
func RefusesFile(refusal error) bool { return fileRefusal.MatchString(refusal.Error()) }

// TextOf returns the value of a query that selects one constant text, from the answer to its [Query].
func TextOf(answer string) string { return gjson.Get(answer, "plans.0.expressions.0.value.value").Str }

// Calls reports whether o is the Get of a function whose first argument is a number.
func (o *Operator) Calls(function string, number int) bool {
	return o.Step == Get && o.Scan.Function == function && o.JSON.Get("parameters.0.value").Int() == int64(number)
}

// FirstCasts returns the casts of a Get's columns that are selected before its rows meet any others.
func (o *Operator) FirstCasts() (casts []*Expr) {
	for above := o.Parent; above != nil && (above.Step == Projection || above.Step == Filter); above = above.Parent {
		for _, e := range above.Output {
			if e.Kind == Cast && e.Operands[0].Origin().Of == o {
				casts = append(casts, e)
			}
		}
	}
	return casts
}

// ParsesAlike reports whether a Cast of a value that was read from text gives what the text would, read as its type.
func (e *Expr) ParsesAlike() bool {
	from, to := e.Operands[0].Type.ID, e.Type
	whole := slices.Contains(wholeTypes, from) && (to.isExact() || to.ID == "DOUBLE")
	return !e.Tries() && (whole || from == "VARCHAR" && (to.ID == "UUID" || slices.Contains(wholeTypes, to.ID)))
}

// IsOnlyCounted reports whether no expression has a column of a Get. It is then asked for its first one.
func (o *Operator) IsOnlyCounted() bool {
	var uses func(*Expr) bool
	uses = func(e *Expr) bool {
		return e.Kind == Ref && e.Origin().Of == o || slices.ContainsFunc(e.Operands, uses)
	}
	for above := o.Parent; above != nil; above = above.Parent {
		if slices.ContainsFunc(slices.Concat(above.Exprs, above.On, above.Groups), uses) {
			return false
		}
	}
	return slices.Equal(o.Scan.Columns, []int{0})
}

// Binds reports whether the answer to a [Query] is a plan.
func Binds(answer string) bool { return gjson.Get(answer, "plans").Exists() }
